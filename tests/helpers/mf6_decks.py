"""MODFLOW 6 decks built by FloPy, and plain runs of them that owe nothing to gwcv."""

import subprocess
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from flopy import mf6
from flopy.utils import HeadFile

from gwcv.aquifer.properties import kind_of
from gwcv.decks.reading import read_deck
from gwcv.simulators.programs.executables import find_program
from gwcv.simulators.programs.simulator import ProgramSimulator
from helpers.plain_runs import writable_copy
from helpers.random_decks import probes_at, values_from

LAYERS, ROWS, COLUMNS, SIDE = 3, 5, 7, 50.0
ORIGIN, ROTATION = (552400.0, 387200.0), 30.0
CLOCK = [(200.0, 2, 1.0), (300.0, 4, 1.3), (100.0, 1, 1.0), (400.0, 3, 1.2)]
SUFFIXES = {"head": ".hds", "concentration": ".ucn", "concentration:2": ".uc2"}


def mixed_cells(rows, columns, side):
    """Vertices and cells of a DISV grid: squares, of which every third is cut into triangles."""
    points = [(c * side, (rows - r) * side) for r in range(rows + 1) for c in range(columns + 1)]
    rings = []
    for n, (row, column) in enumerate(np.ndindex(rows, columns)):
        a = row * (columns + 1) + column
        b, c, d = a + 1, a + columns + 2, a + columns + 1
        rings += [[a, b, c], [a, c, d]] if n % 3 == 1 else [[a, b, c, d]]
    cells = [[n, *np.array(points)[ring].mean(0), len(ring), *ring] for n, ring in enumerate(rings)]
    return {
        "ncpl": len(cells),
        "vertices": [[n, *point] for n, point in enumerate(points)],
        "cell2d": cells,
    }


def build(folder, form="", clock=CLOCK, extra=None, **factors):
    """Flow and transport with every property in play, each scaled by its factor.

    `form` holds words that choose among the ways of writing such a deck. A level is raised
    by its factor less one. `extra(flow, cell)` may add packages to the flow model.
    """
    form, scale = set(form.split()), defaultdict(lambda: 1.0, factors)
    plan = mixed_cells(ROWS, COLUMNS, SIDE) if "disv" in form else None
    shape = (LAYERS, plan["ncpl"]) if plan else (LAYERS, ROWS, COLUMNS)
    random = np.random.default_rng(3)

    def varied(typical, name, shape=shape):
        return typical * random.uniform(0.5, 1.5, shape) * scale[name]

    def cell(layer, place):
        return (layer, *np.unravel_index(place, shape[1:]))

    def started(where):
        simulation = mf6.MFSimulation(sim_ws=where, verbosity_level=0)
        simulation.simulation_data.float_precision = 13
        simulation.simulation_data.set_sci_note_lower_thres(1.0)
        timing = mf6.ModflowTdis(simulation, time_units="days", nper=len(clock), perioddata=clock)
        if "ats" in form:
            timing.ats.initialize(maxats=2, perioddata=[(n, 9, 1, 80, 2, 5) for n in (1, 3)])
        return simulation

    def model(simulation, kind, name, **options):
        made = getattr(mf6, f"Modflow{kind}")(simulation, modelname=name, **options)
        domain = np.ones(shape, int)
        domain[cell(0, 24)], domain[cell(1, 25)] = 0, -1
        getattr(mf6, f"Modflow{kind}{'disv' if plan else 'dis'}")(
            made,
            length_units="meters",
            xorigin=ORIGIN[0],
            yorigin=ORIGIN[1],
            angrot=ROTATION,
            nlay=LAYERS,
            top=30.0,
            botm=[15.0, 8.0, 0.0],
            idomain=domain,
            **(plan or {"nrow": ROWS, "ncol": COLUMNS, "delr": SIDE, "delc": SIDE}),
        )
        solver = mf6.ModflowIms(
            simulation,
            filename=f"{name}.ims",
            outer_maximum=100,
            outer_dvclose=1e-8,
            inner_maximum=100,
            inner_dvclose=1e-9,
            rcloserecord=1e-6,
            linear_acceleration="bicgstab",
        )
        if kind == "Gwt" and flow.get_package("mvr"):
            mf6.ModflowGwtmvt(made)
        simulation.register_ims_package(solver, [name])
        return made

    flows = started(folder)
    flow = model(
        flows, "Gwf", "flow", save_flows=True, newtonoptions="newton" if "newton" in form else None
    )
    mf6.ModflowGwfic(flow, strt=24.0)
    k, share = varied(4.0, "conductivity"), varied(0.1, "") / scale["anisotropy"]
    directions = {"k22": 0.6 * k, "k33": share * k}
    if "ratios" in form:
        directions = {"k22": 0.6, "k22overk": True, "k33": share, "k33overk": True}
    if "isotropic" in form:
        directions = {"k33": k / scale["anisotropy"]} if "anisotropy" in factors else {}
    mf6.ModflowGwfnpf(
        flow,
        icelltype=[1, 0, 0],
        k=k,
        save_specific_discharge=True,
        save_saturation=True,
        **directions,
    )
    thickness = np.reshape([15, 7, 8], (-1, *[1] * len(shape[1:]))) if "ratios" in form else 1
    mf6.ModflowGwfsto(
        flow,
        iconvert=[1, 0, 0],
        storagecoefficient="ratios" in form,
        ss=varied(2e-3, "specific_storage") * thickness,
        sy=varied(0.1, "specific_yield"),
        steady_state={0: True},
        transient={1: True},
    )
    last = np.prod(shape[1:]) - 1
    rise = defaultdict(float, {name: factor - 1 for name, factor in factors.items()})
    heads = [(cell(0, at), head + rise["level:CHD_0"]) for at, head in ((0, 25.0), (last, 23.0))]
    mf6.ModflowGwfchd(flow, stress_period_data=heads)
    river = cell(0, 13), 23.5 + rise["level:RIV_0"], 20.0 * scale["conductance:RIV_0"], 22.0
    mf6.ModflowGwfriv(flow, stress_period_data=[river])
    for kind, level in (("drn", 21.0), ("ghb", 26.0)) if "bounded" in form else ():
        name = kind.upper()
        values = level + rise[f"level:{name}"], 15.0 * scale[f"conductance:{name}"]
        listed = {1: [(cell(0, 5), *values)], 3: [(cell(1, 29), *values), (cell(0, 5), *values)]}
        getattr(mf6, f"ModflowGwf{kind}")(flow, pname=kind, stress_period_data=listed)
    strength, rate = 100.0 * scale["source"], scale["pumping:WELLS"]
    wells = {0: [(cell(2, 19), -30 * rate, 0.0)], 1: [(cell(1, 9), 25 * rate, strength)], 2: []}
    wells[3] = [(cell(1, 9), 10 * rate, strength / 2), (cell(2, 19), -60 * rate, 0.0)]
    mf6.ModflowGwfwel(flow, pname="wells", auxiliary="salt", stress_period_data=wells)
    if extra:
        extra(flow, cell)
    # The third period keeps the second's recharge.
    rates = {n: varied(4e-4 * (n + 1), "recharge", shape[1:]) for n in (0, 1, 3)}
    salt = {n: varied(20.0, "source", shape[1:]) for n in rates}
    if plan:
        listed = {
            n: [(cell(0, at), rates[n][at], salt[n][at]) for at in range(1, 24)] for n in rates
        }
        mf6.ModflowGwfrch(flow, pname="rain", auxiliary="salt", stress_period_data=listed)
    else:
        salt = {n: [values] for n, values in salt.items()}
        mf6.ModflowGwfrcha(flow, pname="rain", auxiliary="salt", recharge=rates, aux=salt)
    mf6.ModflowGwfoc(
        flow,
        head_filerecord="flow.hds",
        budget_filerecord="flow.cbc",
        saverecord=[("head", "all"), ("budget", "all")],
    )

    solutes = started(folder / "solute") if "apart" in form else flows
    solute = model(solutes, "Gwt", "flow" if "apart" in form else "solute")
    mf6.ModflowGwtic(solute, strt=scale["initial_plume"])
    mf6.ModflowGwtadv(solute, scheme="upstream")
    decay, spread = varied(1e-3, "decay"), varied(10.0, "dispersivity")
    porosity = varied(0.2, "porosity")
    mf6.ModflowGwtmst(
        solute,
        porosity=porosity,
        first_order_decay=True,
        decay=decay,
        decay_sorbed=decay / 2,
        sorption="linear",
        bulk_density=1.7,
        distcoef=varied(0.1, "sorption"),
    )
    mf6.ModflowGwtdsp(solute, alh=spread, ath1=spread / 5, atv=spread / 20, diffc=1e-4)
    mf6.ModflowGwtssm(solute, sources=[("wells", "aux", "salt"), ("rain", "aux", "salt")])
    mf6.ModflowGwtcnc(solute, stress_period_data={1: [(cell(0, 8), strength)], 3: []})
    mf6.ModflowGwtsrc(solute, stress_period_data=[(cell(2, 16), 3 * strength)])
    mf6.ModflowGwtoc(
        solute, concentration_filerecord="solute.ucn", saverecord=[("concentration", "all")]
    )
    if "apart" in form:
        mf6.ModflowGwtfmi(
            solute, packagedata=[("gwfhead", "../flow.hds"), ("gwfbudget", "../flow.cbc")]
        )
    else:
        mf6.ModflowGwfgwt(flows, exgtype="GWF6-GWT6", exgmnamea="flow", exgmnameb="solute")
    if "two" in form:
        dye = model(flows, "Gwt", "dye")
        mf6.ModflowGwtic(dye, strt=varied(8.0, "initial_plume:2"))
        mf6.ModflowGwtadv(dye, scheme="upstream")
        mf6.ModflowGwtmst(
            dye,
            porosity=0.8 * porosity,
            first_order_decay=True,
            decay=varied(3e-3, "decay:2"),
            decay_sorbed=0.0,
            sorption="linear",
            bulk_density=1.7,
            distcoef=varied(0.3, "sorption:2"),
        )
        mf6.ModflowGwtdsp(dye, alh=spread, ath1=spread / 10)
        mf6.ModflowGwtssm(dye)
        mf6.ModflowGwtcnc(dye, stress_period_data=[(cell(1, 18), 40.0 * scale["source:2"])])
        mf6.ModflowGwtoc(
            dye, concentration_filerecord="dye.uc2", saverecord=[("concentration", "all")]
        )
        mf6.ModflowGwfgwt(
            flows, exgtype="GWF6-GWT6", exgmnamea="flow", exgmnameb="dye", filename="dye.gwfgwt"
        )
    for simulation in {id(s): s for s in (flows, solutes)}.values():
        if form & {"external", "binary"}:
            simulation.set_all_data_external(external_data_folder="in", binary="binary" in form)
        simulation.write_simulation(silent=True)
    return folder


def opened(folder):
    return read_deck(folder / "mfsim.nam", *folder.glob("solute/mfsim.nam"))


def scaled(deck, **factors):
    """The properties that `build` would give with these factors."""
    own = {name: deck.properties[name].values for name in factors}
    return {
        name: own[name] + factor - 1 if kind_of(name) == "level" else own[name] * factor
        for name, factor in factors.items()
    }


def own_values(deck, monkeypatch):
    """Every property as the deck has it, with gwcv made to write each out all the same."""
    for module in ("materials", "boundaries"):
        monkeypatch.setattr(f"gwcv.decks.mf6.{module}.differs", lambda *_: True)
    return {name: found.values for name, found in deck.properties.items()}


def run_mf6(folder):
    return subprocess.run(
        [find_program("mf6")], cwd=folder, capture_output=True, text=True, timeout=300
    )


def plain_run(folder):
    """Times and [time, cell] values of each variable, as the untouched deck saves them."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, found = writable_copy(folder, Path(scratch) / "deck"), {}
        for names in [folder / "mfsim.nam", *folder.glob("*/mfsim.nam")]:
            printed = run_mf6(names.parent).stdout
            assert "Normal termination" in printed, printed[-1500:]
        for variable, suffix in SUFFIXES.items():
            for path in (p for p in folder.rglob("*") if p.suffix.lower() == suffix):
                with HeadFile(path, text=kind_of(variable), precision="double") as saved:
                    times = np.array(saved.get_times())
                    found[variable] = times, saved.get_alldata().reshape(len(times), -1)
    return found


def difference(found, expected):
    """The worst difference between two plain runs, as a share of the range."""
    assert found.keys() == expected.keys()
    for variable, (times, _) in expected.items():
        np.testing.assert_allclose(found[variable][0], times, rtol=1e-9)
    return max(_share(found[v][1], values) for v, (_, values) in expected.items())


def gap(deck, properties, expected, kept=slice(None)):
    """The same between gwcv's run and a plain one, over all active cells and the times kept."""
    cells = np.flatnonzero(deck.active("head"))
    probes = probes_at(cells, **{v: times[kept] for v, (times, _) in expected.items()})
    found = values_from(ProgramSimulator(deck, replace(probes, required=0)), properties)
    assert np.nanmax(np.abs(found)) < 1e29
    saved, heads = expected["head"]
    dry = wet_heads(deck, heads) == -1e30
    expected = {
        v: (times, np.where(dry[np.searchsorted(saved, times * (1 - 1e-9))], -1e30, values))
        for v, (times, values) in expected.items()
    }
    worst = max(
        _share(found[probes.variable == variable], values[kept, cells].T.ravel())
        for variable, (_, values) in expected.items()
    )
    print(f"gap {worst:.1e}")
    return worst


def wet_heads(deck, heads):
    """Under Newton, MODFLOW saves a head below a dry cell's bottom in place of its flag."""
    if "NEWTON" not in deck.flow.options:
        return heads
    return np.where(heads < deck.grid.bottom.ravel(), -1e30, heads)


def _share(ours, theirs):
    wet = np.abs(theirs) < 1e29
    assert np.array_equal(np.abs(ours) < 1e29, wet)
    return np.abs(ours - theirs)[wet].max() / np.ptp(theirs[wet])
