"""Small seeded decks written by FloPy, and probes into them."""

import flopy
import numpy as np

from gwcv.calibrators.pest_forward import quantity_named
from gwcv.decks.reading import read_deck
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.probes import Probes, Terms


def random_models(folder, seed, **chosen):
    """FloPy's flow and transport models, written to `folder`. Keywords override the draws."""
    rng = np.random.default_rng(seed)
    plans = [(5, 6), (4, 7), (6, 5), (1, 9), (8, 1)]
    drawn = {
        "shape": (int(rng.integers(1, 4)), *plans[rng.integers(5)]),
        "periods": int(rng.integers(1, 4)),
        "one_flow_period": rng.random() < 0.3,
        "flow_steps": int(rng.integers(1, 4)),
        "recharge_option": int(rng.integers(1, 4)),
        "weighting": int(rng.integers(1, 3)),
        "cross_terms": int(rng.integers(2)),
        "first_step": float(rng.choice([0, 7, -11])),
        "growth": float(rng.choice([1, 1.2])),
        "longest": float(rng.choice([0, 25])),
        "save_times": [[], [33.0, 90.0, 171.5]][rng.integers(2)],
        "diffusion": float(rng.choice([0, 0.05])),
        "free": bool(rng.integers(2)),
    }
    options = drawn | chosen
    lengths = rng.choice([100.0, 150.0, 240.0], options["periods"])
    flow, wells = _flow(folder, rng, options, lengths)
    transport = _transport(flow, rng, options, lengths, wells)
    flow.write_input()
    transport.write_input()
    return flow, transport


def random_deck(folder, seed, **chosen):
    random_models(folder, seed, **chosen)
    return read_deck(folder / "flow.nam", folder / "transport.nam")


def _pick(rng, where, count):
    return rng.permutation(np.argwhere(where))[:count].tolist()


def _flow(folder, rng, options, lengths):
    packages, shape = flopy.modflow, options["shape"]
    lengths = lengths[:1] if options["one_flow_period"] else lengths
    model = packages.Modflow("flow", model_ws=folder, exe_name=None)
    packages.ModflowDis(
        model,
        *shape,
        nper=len(lengths),
        delr=rng.uniform(10, 30, shape[2]).round(1),
        delc=rng.uniform(10, 30, shape[1]).round(1),
        top=0,
        botm=-rng.uniform(3, 8, shape).round(1).cumsum(axis=0),
        perlen=lengths,
        nstp=options["flow_steps"],
        tsmult=rng.choice([1, 1.5]),
    )
    status, head = np.ones(shape, int), np.full(shape, 1.0)
    first, last = (np.s_[..., 0], np.s_[..., -1]) if shape[2] > 1 else (np.s_[:, 0], np.s_[:, -1])
    status[first] = status[last] = -1
    head[first], head[last] = 2, 0
    if min(shape[1:]) > 1 or shape[0] > 2:
        for cell in _pick(rng, status > 0, 2 if min(shape[1:]) > 1 else 1):
            status[tuple(cell)] = 0
    packages.ModflowBas(model, ibound=status, strt=head, ifrefm=options["free"])
    packages.ModflowLpf(
        model,
        hk=rng.lognormal(1, 0.6, shape),
        chani=rng.choice([1, 0.5, -1], shape[0]),
        hani=rng.uniform(0.5, 2, shape),
        layvka=rng.integers(2, size=shape[0]),
        vka=rng.uniform(1, 5, shape),
    )
    packages.ModflowRch(
        model,
        nrchop=options["recharge_option"],
        rech={n: rng.uniform(-2e-4, 1e-3, shape[1:]) for n in range(len(lengths))},
        irch=rng.integers(shape[0], size=shape[1:]),
    )
    wells = _pick(rng, status > 0, 2) + _pick(rng, status <= 0, 1)
    rates = {
        n: [
            [*cell, round(sign * rng.uniform(1, 4), 2)]
            for cell, sign in zip(wells, (1, -1, 1), strict=True)
        ]
        for n in range(len(lengths))
    }
    packages.ModflowWel(model, stress_period_data=rates)
    packages.ModflowPcg(model, mxiter=200, iter1=200, hclose=1e-8, rclose=1e-6)
    packages.ModflowOc(model)
    return model, wells


def _transport(flow, rng, options, lengths, wells):
    packages, shape, status = flopy.mt3d, options["shape"], flow.bas6.ibound.array
    model = packages.Mt3dms(
        "transport", modflowmodel=flow, model_ws=flow.model_ws, ftlfilename="f.ftl", exe_name=None
    )
    packages.Mt3dBtn(
        model,
        nper=len(lengths),
        perlen=lengths,
        nstp=options["flow_steps"],
        tsmult=flow.dis.tsmult.array[0],
        prsity=rng.uniform(0.15, 0.35, shape),
        sconc=rng.uniform(0, 10, shape),
        dt0=options["first_step"],
        ttsmult=options["growth"],
        ttsmax=options["longest"],
        mxstrn=options.get("most_steps", 50_000),
        nprs=len(options["save_times"]),
        timprs=options["save_times"] or None,
    )
    packages.Mt3dAdv(model, mixelm=0, nadvfd=options["weighting"], percel=0.75)
    packages.Mt3dDsp(
        model,
        al=rng.uniform(5, 15, shape),
        trpt=rng.uniform(0.1, 0.4, shape[0]),
        trpv=rng.uniform(0.02, 0.1, shape[0]),
        dmcoef=options["diffusion"],
    )
    points = {}
    for n in range(len(lengths)):
        held, loaded = _pick(rng, status > 0, 2)
        if n == 0 or not options["one_flow_period"]:
            inlet = _pick(rng, status < 0, 1)[0]
            kinds = [kind for kind in (-1, 15, 1, 2) if kind == 2 or rng.random() < 0.6]
        # Under one flow period MT3DMS needs each source to keep its place; the last may stop.
        listed = kinds[: rng.integers(1, 6)] if n and options["one_flow_period"] else kinds
        cells = {-1: held, 15: loaded, 1: inlet, 2: wells[0]}
        points[n] = [[*cells[kind], round(rng.uniform(20, 100), 1), kind] for kind in listed]
    if options.get("reorder_sources"):
        points[1] = [[*loaded, 0.0, 15], *points[0]]
    packages.Mt3dSsm(
        model,
        crch={n: rng.uniform(0, 50, shape[1:]) for n in range(len(lengths))},
        stress_period_data=points,
        mxss=4 * status.size,
    )
    packages.Mt3dGcg(
        model,
        mxiter=1,
        iter1=options.get("iterations", 500),
        isolve=options.get("preconditioner", 3),
        ncrs=options["cross_terms"],
        cclose=1e-7,
    )
    return model


def probes_at(cells, **times):
    """Every cell at every time given for a variable."""
    rows = [(v, well, t) for v in times for well in range(len(cells)) for t in times[v]]
    variable, well, time = map(np.array, zip(*rows, strict=True))
    cells = np.array(cells)[:, None]
    names = np.array([f"W{n}" for n in range(len(cells))])
    return named_probes(variable, well, time.astype(float), names, cells, np.ones(cells.shape))


def named_probes(variable, well, time, *wells):
    """Probes whose variables name their quantities, as "flow:RIV" does. All count as samples."""
    names, codes = np.unique(variable, return_inverse=True)
    columns = (column[:, None] for column in (codes, well, time, np.ones(len(time))))
    terms = Terms(tuple(map(quantity_named, names.tolist())), *columns)
    return Probes(variable, well, time, *wells, len(time), terms)


def probes_throughout(deck):
    """All active cells at time zero, at the ends of periods, and between steps."""
    ends = np.cumsum([period.length for period in deck.transport.basic.periods])
    times = np.union1d(ends, ends[-1] * np.array([0, 0.013, 0.37, 0.81]))
    return probes_at(np.flatnonzero(deck.grid.active), head=times, concentration=times)


def builtin_simulator(deck, probes):
    """The built-in simulator, made from a deck as a ProgramSimulator is."""
    return BuiltinSimulator(deck.aquifer, probes)


def values_from(simulator, properties=None, rows=None):
    rows = np.arange(len(simulator.probes)) if rows is None else rows
    (outcome,) = simulator.run([properties or {}], rows)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
