"""Several species, source histories and mass removed, against decks that FloPy builds."""

import re
import subprocess
from dataclasses import replace

import flopy
import numpy as np
import pytest
from helpers.random_decks import builtin_simulator, named_probes, probes_at, values_from

from gwcv.calibrators.pest_forward import quantity_named
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError
from gwcv.simulators.programs.executables import find_program
from gwcv.simulators.programs.simulator import ProgramSimulator

SHAPE, LENGTH = (2, 11, 20), 100.0
INJECTOR, EXTRACTOR, HELD, SPILL = (0, 5, 4), (1, 5, 9), (0, 2, 3), (0, 8, 3)
NAMES = ("concentration", "concentration:2")
OWN = {
    **{"source": 1.0, "initial_plume": 1.0, "sorption": 1.0, "decay": 1.0},
    **{"source:2": 1.0, "initial_plume:2": 1.0, "sorption:2": 1.0, "decay:2": 1.0},
}
real = pytest.mark.programs("mf2005", "mt3dms", "mt3dusgs")
either_program = pytest.mark.parametrize("version", ["mt3dms", "mt3d-usgs"])


def number(cell):
    return int(np.ravel_multi_index(cell, SHAPE))


def flow_model(folder):
    packages, model = flopy.modflow, flopy.modflow.Modflow("flow", model_ws=folder, exe_name=None)
    packages.ModflowDis(model, *SHAPE, 3, 10, 10, top=0, botm=[-5, -10], perlen=LENGTH, nstp=2)
    status = np.ones(SHAPE, int)
    status[..., [0, -1]] = -1
    packages.ModflowBas(model, ibound=status, strt=np.broadcast_to(np.linspace(3, 1, 20), SHAPE))
    packages.ModflowLpf(model, hk=5.0)
    packages.ModflowRch(model, rech={0: 1e-3, 1: 2e-3})
    rates = {n: [[*INJECTOR, 8.0], [*EXTRACTOR, rate]] for n, rate in enumerate((-10, -30, 5))}
    packages.ModflowWel(model, stress_period_data=rates)
    packages.ModflowPcg(model, hclose=1e-7, rclose=1e-5)
    packages.ModflowLmt(model, output_file_name="f.ftl")
    return model


def site(folder, version="mt3dms", factors=OWN, history=(1, 1, 1), saves=(), step=5.0, scheme=0):
    """Two species. `history` scales the second one's sources; without one, SSM reuses them."""
    packages, flow = flopy.mt3d, flow_model(folder)
    model = packages.Mt3dms(
        "transport", version=version, modflowmodel=flow, model_ws=folder, ftlfilename="f.ftl",
        exe_name=None,
    )  # fmt: skip
    status, plume = np.ones(SHAPE, int), np.zeros(SHAPE)
    status[HELD], plume[:, 4:7, 6:9] = -1, 1.0
    first, second = (
        plume * strength * factors[f"initial_plume{n}"]
        + (status < 0) * held * factors[f"source{n}"]
        for n, strength, held in (("", 30, 20), (":2", 50, 10))
    )
    packages.Mt3dBtn(
        model, ncomp=2, mcomp=2, icbund=status, sconc=first, sconc2=second, dt0=step,
        nprs=len(saves), timprs=list(saves) or None,
    )  # fmt: skip
    packages.Mt3dAdv(model, mixelm=scheme)
    packages.Mt3dDsp(model, al=5.0, dmcoef=0.0)
    packages.Mt3dRct(
        model, isothm=1, ireact=1, igetsc=0, rhob=1.5,
        sp1=0.1 * factors["sorption"], sp12=0.3 * factors["sorption:2"],
        rc1=1e-3 * factors["decay"], rc12=4e-3 * factors["decay:2"],
        rc2=1e-3 * factors["decay"], rc22=2e-3 * factors["decay:2"],
    )  # fmt: skip
    given = dict(enumerate(history[:1] if len(set(history)) == 1 else history))
    one, two = factors["source"], factors["source:2"]
    packages.Mt3dSsm(
        model,
        crch=dict.fromkeys(given, 4.0 * one),
        crch2={n: 6.0 * two * share for n, share in given.items()},
        stress_period_data={
            n: [
                [*INJECTOR, 0, 2, 100 * one, 40 * two * share],
                [*SPILL, 0, -1, -1, 60 * two * share],
            ]
            for n, share in given.items()
        },
        mxss=200,
    )
    packages.Mt3dGcg(model, iter1=200, ncrs=1, cclose=1e-7)
    flow.write_input()
    model.write_input()
    return read_deck(folder / "flow.nam", folder / "transport.nam")


def plain_run(folder, version):
    """Each species' [cell, time] concentrations at the ends of the periods, without gwcv."""
    for program, name in (("mf2005", "flow.nam"), (version.replace("-", ""), "transport.nam")):
        subprocess.run([find_program(program), name], cwd=folder, capture_output=True, check=True)
    found = []
    for species in (1, 2):
        with flopy.utils.UcnFile(folder / f"MT3D00{species}.UCN") as grids:
            ends = [grids.get_data(totim=LENGTH * n).ravel() for n in (1, 2, 3)]
        found.append(np.transpose(ends))
    return np.array(found)


def everywhere(deck, properties, simulator=ProgramSimulator):
    probes = probes_at(range(deck.grid.size), **dict.fromkeys(NAMES, LENGTH * np.arange(1, 4)))
    return values_from(simulator(deck, probes), properties).reshape(2, -1, 3)


def scaled(deck, factors):
    return {name: deck.properties[name].values * factor for name, factor in factors.items()}


@real
@either_program
def test_each_species_takes_its_own_properties(tmp_path, version):
    factors = dict(zip(OWN, (0.5, 2, 1.5, 3, 1.25, 0.25, 0.5, 0.75), strict=True))
    deck = site(tmp_path / "own", version)
    site(tmp_path / "other", version, factors)
    expected = plain_run(tmp_path / "other", version)
    assert deck.commands(frozenset(map(quantity_named, NAMES[1:])))[1][0] == version.replace(
        "-", ""
    )
    assert everywhere(deck, scaled(deck, factors)) == pytest.approx(expected, abs=1e-3)
    assert np.abs(everywhere(deck, {}) - expected).max(axis=(1, 2)).min() > 10


@real
@either_program
def test_a_source_history_has_a_strength_for_each_period(tmp_path, version):
    history, reused = np.array([1, 0.25, 2]), site(tmp_path / "own", version)
    site(tmp_path / "other", version, history=history)
    deck = reused.by_period("source:2")
    source = deck.properties["source:2"]
    assert set(reused.properties["source:2"].lasting) == {3}
    assert set(source.lasting[source.cells != number(HELD)]) == {1}
    assert deck.by_period("source:2") is deck
    found = everywhere(deck, {"source:2": source.values * history[source.periods]})
    assert found == pytest.approx(plain_run(tmp_path / "other", version), abs=1e-3)


def test_a_fixed_cell_is_a_source_until_it_is_fixed_again(tmp_path):
    site(tmp_path, history=(1, 2, 3))
    lines = (tmp_path / "transport.ssm").read_text().splitlines()
    second = [n for n, line in enumerate(lines) if line.split()[4:5] == ["-1"]][1]
    lines[second - 2 : second + 1] = [f"{1:10}", lines[second - 1]]
    (tmp_path / "transport.ssm").write_text("\n".join([*lines, ""]))
    properties = read_deck(tmp_path / "flow.nam", tmp_path / "transport.nam").properties

    def entries(name, cell):
        found = properties[name]
        table = np.column_stack([found.values, found.periods, found.lasting])
        # The recharge has entries in these cells too, and they are all below 20.
        return table[
            (found.cells == number(cell)) & np.isin(found.values, (10, 20, 60, 180))
        ].tolist()

    assert entries("source:2", SPILL) == [[60, 0, 2], [180, 2, 1]]
    assert entries("source", SPILL) == []
    assert entries("source", HELD) == [[20, 0, 3]]
    assert number(HELD) not in properties["initial_plume"].cells


@real
@pytest.mark.parametrize("simulator", [ProgramSimulator, builtin_simulator])
def test_early_samples_start_from_the_changed_plume(tmp_path, simulator):
    deck = site(tmp_path)
    probes = probes_at([number((0, 5, 7))], **{"concentration:2": [0, 2.5, 5]})
    start, middle, end = values_from(simulator(deck, probes), scaled(deck, {"initial_plume:2": 3}))
    assert (start, middle) == pytest.approx((150, (150 + end) / 2))
    assert 100 < end < 150


def removed_by_wells(cells, times):
    """The mass of each species that wells have taken from these cells by each time."""
    time = np.tile(times, 2).astype(float)
    zeros, names = np.zeros(len(time), int), tuple(f"removed:WEL:{name}" for name in NAMES)
    cells = np.array([cells])
    variable = np.repeat(names, len(times))
    return named_probes(variable, zeros, time, np.array(["all"]), cells, np.ones(cells.shape))


EVERY_CELL = list(range(np.prod(SHAPE)))


@real
@pytest.mark.parametrize(
    ("version", "cells", "options"),
    [
        ("mt3dms", [number(EXTRACTOR)], {}),
        ("mt3dms", [number(EXTRACTOR)], {"scheme": -1, "step": 0.0}),
        ("mt3d-usgs", EVERY_CELL, {}),
        ("mt3dms", EVERY_CELL, {"step": 0.0}),
        ("mt3dms", EVERY_CELL, {"saves": [33.0, 171.0]}),
    ],
)
def test_mass_removed_is_that_of_the_program_s_own_budget(tmp_path, version, cells, options):
    deck = site(tmp_path, version, **options)
    plain_run(tmp_path, version)
    listing = (tmp_path / "transport.list").read_text()
    budgets = re.findall(r"MASS BUDGETS AT.*?\n +WELLS: +\S+ +(\S+)", listing, re.DOTALL)
    by_time = -np.array(budgets, float).reshape(-1, 2)
    times = np.union1d(options.get("saves", []), LENGTH * np.arange(1, 4))
    probes = removed_by_wells(cells, times)
    for simulator in (ProgramSimulator, builtin_simulator)[: 1 + (version == "mt3dms")]:
        found = values_from(simulator(deck, probes))
        print(simulator.__name__, np.abs(found / by_time.T.ravel() - 1).max())
        assert found == pytest.approx(by_time.T.ravel(), rel=2e-4)


@real
def test_too_many_cells_for_every_step_are_refused(tmp_path):
    deck = site(tmp_path, saves=[33.0], step=0.0)
    with pytest.raises(InputError, match=r"at most 200 cells at every step.*NPRS"):
        values_from(ProgramSimulator(deck, removed_by_wells(EVERY_CELL, [300])))


@real
@either_program
def test_the_solute_error_is_the_worst_species(tmp_path, version):
    site(tmp_path, version)
    # A slack closure loses mass.
    gcg = tmp_path / "transport.gcg"
    gcg.write_text("1 200 1 0\n1.0 0.2 0\n")
    plain_run(tmp_path, version)
    ends = [np.loadtxt(tmp_path / f"MT3D00{n}.MAS", skiprows=2)[-1] for n in (1, 2)]
    expected = max((2 * (row[1] + row[2]) / (row[1] - row[2]) for row in ends), key=abs)
    deck = read_deck(tmp_path / "flow.nam", tmp_path / "transport.nam")
    probes = replace(probes_at([0], concentration=[300]), required=0)
    assert abs(expected) > 1e-3
    assert ProgramSimulator(deck, probes).budget({}, 300).solute_error == pytest.approx(
        expected, rel=0.05
    )


def test_the_longest_step_is_known_only_where_the_deck_fixes_it(tmp_path):
    assert site(tmp_path, step=80.0).longest_transport_step == pytest.approx(50)
    assert site(tmp_path, step=0.0).longest_transport_step is None
    assert site(tmp_path, scheme=-1).longest_transport_step is None
