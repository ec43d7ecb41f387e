"""The built-in simulator reports a deck's own observation columns as MODFLOW 6 does."""

import re

import numpy as np
import pytest
from flopy import mf6
from helpers.mf6_decks import build
from helpers.random_decks import values_from
from helpers.random_mf6 import RandomSimulation, changed_properties, random_mf6_deck
from helpers.random_pools import random_pool_deck
from helpers.random_streams import add_streams

from gwcv.aquifer.quantities import HEAD
from gwcv.aquifer.timing import step_ends
from gwcv.decks.reading import read_deck
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered
from gwcv.study.solver import Solver

needs_mf6 = pytest.mark.programs("mf6")


def observed(folder, lines):
    """Read a deck after giving OBS files with these lines to the files that are their keys."""
    for file, own in lines.items():
        body = "".join(f"  c{n} {line}\n" for n, line in enumerate(own))
        text = f"BEGIN CONTINUOUS FILEOUT {file}.csv\n{body}END CONTINUOUS\n"
        (folder / f"{file}.own").write_text(text)
        block, entry = ("packages", "") if file.endswith(".nam") else ("options", "FILEIN")
        text = re.sub(r"(?im)^ *OBS6 .*\n", "", (folder / file).read_text())
        text = re.sub(f"(?i)BEGIN {block}\n", rf"\g<0>  OBS6 {entry} {file}.own\n", text)
        (folder / file).write_text(text)
    return read_deck(folder / "mfsim.nam")


def column_probes(deck):
    """Every column at time zero, and at the end of each step and part of the way through it."""
    ends = np.append(0.0, step_ends(deck.periods))
    times = np.union1d(ends, ends[:-1] + 0.3 * np.diff(ends))
    column = np.repeat(range(len(deck.outputs)), len(times))
    return Probes.in_cells(deck.outputs, column, 0 * column, np.tile(times, len(deck.outputs)))


def both(deck, properties):
    """The built-in values and MODFLOW's, as [column, time]."""
    assert uncovered(deck.aquifer, deck.outputs) == []
    probes = column_probes(deck)
    simulators = BuiltinSimulator(deck.aquifer, probes), ProgramSimulator(deck, probes)
    return [values_from(one, properties).reshape(len(deck.outputs), -1) for one in simulators]


def assert_agree(deck, properties=None, share=1e-5):
    ours, theirs = both(deck, properties)
    for quantity, own, real in zip(deck.outputs, ours, theirs, strict=True):
        allowed = share * np.nan_to_num(abs(real)).max() + 1e-6
        line = " ".join(deck.columns[quantity].line)
        np.testing.assert_allclose(own, real, rtol=0, atol=allowed, err_msg=line)
    return theirs


def assert_exact_slopes(deck):
    simulator = BuiltinSimulator(deck.aquifer, column_probes(deck))
    own = {name: found.values for name, found in deck.properties.items()}
    along = {name: values - own[name] for name, values in changed_properties(deck, 0).items()}
    rows = np.arange(len(simulator.probes))
    slopes = simulator.sensitivities(own, {name: a[:, None] for name, a in along.items()}, rows)
    up, down = (
        values_from(simulator, {name: own[name] + step * along[name] for name in own})
        for step in (1e-4, -1e-4)
    )
    differences = np.nan_to_num(up - down) / 2e-4
    np.testing.assert_allclose(slopes[:, 0], differences, rtol=1e-3, atol=1e-3)
    assert abs(differences).max() > 0.1


def randomly_observed(folder, seed, **chosen):
    """A random deck that observes cells, connections and the entries of every listed package."""
    RandomSimulation(folder, seed, **chosen).simulation.write_simulation(silent=True)
    deck, rng = read_deck(folder / "mfsim.nam"), np.random.default_rng(seed)

    def ids(cells, count=4):
        chosen = cells[rng.choice(len(cells), min(count, len(cells)), replace=False)]
        places = np.stack(np.unravel_index(chosen, deck.grid.index_shape), axis=-1) + 1
        return [" ".join(map(str, place.ravel())) for place in places]

    active, links = np.flatnonzero(deck.grid.active), deck.aquifer.connections
    pairs = np.column_stack([links.first, links.second])
    lines = {
        "flow.nam": [f"{kind} {cell}" for kind in ("head", "drawdown") for cell in ids(active, 12)]
        + [f"flow-ja-face {pair}" for pair in ids(pairs) + ids(pairs[:, ::-1])]
    }
    for boundary in deck.boundaries.values():
        package, cells = boundary.package, ids(np.unique(boundary.cells)) + ids(active, 1)
        lines[package.file] = [f"{package.kind[:3]} {cell}" for cell in cells]
    return observed(folder, lines)


@needs_mf6
@pytest.mark.parametrize("grid", ["dis", "disv"])
@pytest.mark.parametrize("seed", range(3))
def test_cells_connections_and_listed_packages_read_as_in_modflow(seed, grid, tmp_path):
    deck = randomly_observed(tmp_path, seed, grid=grid)
    assert_agree(deck, changed_properties(deck, seed))


@needs_mf6
def test_a_dry_cell_has_no_head_or_drawdown(tmp_path):
    deck = randomly_observed(tmp_path, 1, grid="dis", newton=True, dry=True, layers=2)
    assert np.isnan(assert_agree(deck)).any()


def named_entries(flow, cell):
    drains = {
        1: [(cell(0, 5), 21.0, 9.0, 1.0, "East_Ditch"), (cell(0, 5), 20.0, 4.0, 1.0, "tile")],
        2: [(cell(0, 6), 20.0, 5.0, 1.0, "tile"), (cell(1, 29), 19.0, 3.0, 1.0, "Tile")],
        3: [(cell(0, 4), 20.0, 5.0, 1.0, "2nd_ditch"), (cell(0, 6), 20.0, 5.0, 1.0)],
    }
    mf6.ModflowGwfdrn(flow, auxiliary="age", boundnames=True, stress_period_data=drains)
    heads = [(cell(2, 30), 22.0, "south"), (cell(2, 2), 24.5, "north"), (cell(2, 1), 25.0, "north")]
    mf6.ModflowGwfchd(
        flow, pname="edge", filename="edge.chd", boundnames=True, stress_period_data=heads
    )


NAMED = {
    "flow.drn": ["drn east_ditch", "DRN TILE", "drn '2nd_ditch'", "drn absent", "drn 1 1 6"],
    "edge.chd": ["chd south", "chd north", "chd 3 1 3"],
}


@needs_mf6
def test_a_boundary_name_sums_the_entries_that_bear_it_in_each_period(tmp_path):
    build(tmp_path, extra=named_entries)
    theirs = assert_agree(observed(tmp_path, NAMED))
    assert np.count_nonzero(theirs.any(axis=1)) == len(theirs) - 1


def named_bodies(folder, file, kinds, single):
    """Observe each body by its number and its name. The first is named "one", and others "rest".

    `single` are the kinds that take only one body.
    """
    start, lines, end = re.split("(?i)(?:BEGIN|END) PACKAGEDATA\n", (folder / file).read_text())
    numbers = [line.split()[0] for line in lines.splitlines()]
    names = ["One" if number == "1" else "rest" for number in numbers]
    lines = "".join(map("{} {}\n".format, lines.splitlines(), names))
    start = re.sub("(?i)BEGIN OPTIONS\n", r"\g<0>  BOUNDNAMES\n", start)
    (folder / file).write_text(f"{start}BEGIN PACKAGEDATA\n{lines}END PACKAGEDATA\n{end}")
    # A kind that is not of a connection ignores the connection's number.
    ids = [*(f"{number} 1" for number in numbers), "one"]
    own = [f"{kind} {place}" for kind in (*kinds, *single) for place in ids]
    return own + [f"{kind} rest" for kind in kinds if "rest" in names]


def observed_pools(folder, seed):
    deck = random_pool_deck(folder, seed, "MAW", "LAK", grid="dis", layers=2, dry=False)
    wells = ["maw", "conductance", "rate", "fw-rate"]
    wells += ["storage"] * ("NO_WELL_STORAGE" not in deck.flow.package("MAW6").options)
    lakes = "lak conductance rainfall evaporation runoff withdrawal storage volume surface-area"
    lakes += " inflow ext-inflow outlet-inflow wetted-area"
    lines = {
        "flow.maw": [*named_bodies(folder, "flow.maw", wells, ["head"]), "maw 2 2"],
        "flow.lak": named_bodies(folder, "flow.lak", lakes.split(), ["stage"]),
    }
    outlets = deck.aquifer.boundaries["LAK"][0].outlets
    for n, target in enumerate(outlets.target, 1):
        lines["flow.lak"] += [f"outlet {n}", *[f"ext-outflow {n}"] * int(target < 0)]
    lines["flow.lak"] += ["outlet one"] * (0 in outlets.source)
    return observed(folder, lines)


@needs_mf6
@pytest.mark.parametrize("seed", range(3))
def test_lakes_and_multi_aquifer_wells_read_as_in_modflow(seed, tmp_path):
    assert_agree(observed_pools(tmp_path, seed), share=1e-4)


def observed_streams(folder, seed, features=("diversions", "forks", "weather", "changes"), **given):
    """A deck that observes the flows of every reach, and the level in the first, which is fed."""
    random_mf6_deck(folder, seed, perched=False)
    add_streams(folder, seed, features, **given)
    kinds = ["sfr", "inflow", "ext-inflow", "outflow", "ext-outflow"]
    kinds += ["upstream-flow", "downstream-flow"]
    kinds += ["runoff", "evaporation"] * ("status" not in features)
    fed = re.search(r"(\d+) INFLOW", (folder / "streams.sfr").read_text())[1]
    lines = [f"stage {fed}", f"depth {fed}", *named_bodies(folder, "streams.sfr", kinds, [])]
    return observed(folder, {"streams.sfr": lines})


@needs_mf6
@pytest.mark.parametrize("features", [["diversions", "weather"], ["forks", "sections", "status"]])
@pytest.mark.parametrize("seed", range(2))
def test_streams_read_as_in_modflow(seed, features, tmp_path):
    assert_agree(observed_streams(tmp_path, seed, features), share=5e-4)


def test_what_modflow_reports_by_chance_of_empty_and_inactive_reaches_is_left_to_it(tmp_path):
    observed_streams(tmp_path, 0, [], settings=["1 RUNOFF -1e6", "2 STATUS INACTIVE"])
    deck = observed(tmp_path, {"streams.sfr": ["stage 1", "runoff 1", "runoff 2"]})
    assert uncovered(deck.aquifer, deck.outputs) == ["the column C2 of streams.sfr.csv"]
    stage = Probes.in_cells(deck.outputs[:1], *np.zeros((2, 1), int), np.ones(1))
    with pytest.raises(NotCovered, match="reach 1, which runs empty"):
        values_from(BuiltinSimulator(deck.aquifer, stage))


@pytest.mark.parametrize("make", [randomly_observed, observed_pools, observed_streams])
def test_the_columns_have_exact_sensitivities(make, tmp_path):
    assert_exact_slopes(make(tmp_path, 1))


def test_only_a_study_that_needs_an_untranslated_column_is_refused(tmp_path):
    build(tmp_path)
    lines = {
        "flow.wel": ["wel 2 2 3", "wel-reduction 2 2 3"],
        "solute.nam": ["concentration 1 1 2"],
    }
    deck = observed(tmp_path, lines)
    assert uncovered(deck.aquifer, [HEAD, deck.outputs[0]]) == []
    assert uncovered(deck.aquifer, deck.outputs) == [
        "the column C1 of flow.wel.csv",
        "the column C0 of solute.nam.csv",
    ]


@needs_mf6
@pytest.mark.shared
def test_freybergs_gauges_read_as_in_modflow(shared):
    (names,) = (shared / "decks" / "freyberg_pest_setup").rglob("mfsim.nam")
    tight = Solver(head_closure=1e-8, residual_closure=1e-6, outer_iterations=500)
    assert_agree(read_deck(names).with_solver(tight))
