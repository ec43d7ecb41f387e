"""DISU grids, with and without vertices, from the deck to the report."""

import re

import numpy as np
import pandas as pd
import pytest
from flopy import mf6
from flopy.mf6.utils import MfGrdFile
from flopy.utils import CellBudgetFile
from helpers import disu_decks
from helpers.disu_decks import ORIGIN, boxes, build
from helpers.mf6_decks import gap, opened, plain_run, run_mf6
from helpers.sites import edit

import gwcv
from gwcv.aquifer.waves import breadth, broadest_waves, cell_places
from gwcv.errors import InputError
from gwcv.monitoring.construction import Construction
from gwcv.monitoring.wells import place_wells
from gwcv.results.overlay import common_plan
from gwcv.study.observations import Observations

NODES = [1, 8, 10, 13, 16, 19, 23, 25, 29, 34, 39, 44, 45, 48]
BY_NODE = {"well": [f"W{n}" for n in NODES], "node": NODES}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return opened(build(tmp_path_factory.mktemp("disu"))).grid


def placed(grid, x=np.nan, y=np.nan, layer=np.nan, interpolate=False, **screen):
    """The weight of each node in one well, which is placed by the grid's own x and y."""
    well = Construction("W", "line 2", "", *(ORIGIN + np.array([x, y])), layer, **screen)
    given = Observations.model_construct(interpolate=interpolate)
    wells, _ = place_wells([well], grid, np.ones(grid.size), given)
    weights = np.bincount(wells.cells[0], wells.weights[0])
    return {n + 1: pytest.approx(weights[n]) for n in np.flatnonzero(weights).tolist()}


def test_connections_are_as_stated(grid):
    links = grid.connections()
    table = zip(links.vertical, links.width, *links.lengths, np.degrees(links.angle), strict=True)
    found = dict(zip(zip(links.first + 1, links.second + 1, strict=True), table, strict=True))
    assert found[8, 9] == (False, 50, 50, 25, 0)
    assert found[3, 10] == (False, 50, 50, 25, 270)
    assert found[9, 34] == (True, 2500, 0, 0, 0)
    assert links.staggered is None and np.flatnonzero(~grid.active).tolist() == [5]


def test_layers_follow_from_the_connections_across_a_pinch_out(grid):
    assert grid.has_layers and grid.layer.tolist() == ((30 - boxes()[:, 5]) / 10).tolist()
    assert grid.passed_down(np.array([4, 8]), np.ones(49, bool)).tolist() == [4, 8, 33, 44, 45]


def test_a_cell_cut_in_two_levels_leaves_no_layers(tmp_path):
    given = disu_decks.discretisation(boxes())
    # Nodes 1 and 2 are said to be stacked, though both lie in the top sheet.
    for own, other in (0, 1), (1, 0):
        start = given["iac"][:own].sum()
        given["ihc"][start + given["ja"][start:].tolist().index(other)] = 0
    grid = opened(build(tmp_path, ihc=given["ihc"])).grid
    assert placed(grid, 50, 50, top=8, bottom=2) == {47: 1}
    with pytest.raises(InputError, match="do not fall into layers"):
        placed(grid, 50, 50, layer=3)


def test_wells_are_placed_by_layer_elevation_or_node(grid):
    assert placed(grid, 280, 280, layer=1) == {10: 1}
    assert placed(grid, 280, 280, top=24, bottom=8) == {10: 0.25, 34: 0.625, 45: 0.125}
    assert placed(grid, 450, 350, layer=3) == {46: 1}
    assert placed(grid, 450, 350, layer=1, last_layer=3) == {5: 2 / 3, 46: 1 / 3}
    assert placed(grid, node=34, interpolate=True) == {34: 1}
    assert placed(grid, 300, 300, node=10) == {10: 1}
    assert placed(grid, 150, 300, layer=3, interpolate=True) == {44: 0.75, 45: 0.25}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"x": 450, "y": 350, "layer": 2}, "layer 2, which has no cell at that place"),
        ({"x": 280, "y": 280, "node": 9}, "lie in node 10, 34 and 45"),
        ({"x": 280, "y": 280}, "needs a layer"),
        ({"node": 6}, "inactive cell"),
    ],
)
def test_a_well_that_cannot_be_placed_is_refused(grid, where, message):
    with pytest.raises(InputError, match=message):
        placed(grid, **where)


def test_a_map_shows_the_cells_that_lie_under_each_polygon(grid):
    corners, shown = common_plan(grid)
    assert len(corners) == 6 + 24 + 4 and set(shown.ravel()) == set(range(-1, 49))
    under = {tuple(c.mean(axis=0)): tuple(own) for c, own in zip(corners, shown.T + 1, strict=True)}
    assert under[275, 275] == (10, 34, 45) and under[450, 350] == (5, 0, 46)
    assert (np.diff(np.ptp(corners[..., 0], axis=1)) <= 0).all()


def test_the_connections_stand_in_for_a_missing_map(tmp_path):
    grid = opened(build(tmp_path, vertices=False)).grid
    _, numbers = broadest_waves(grid, 3, 0.01)
    assert numbers == pytest.approx([0, np.pi / 600, np.pi / 400], rel=0.15, abs=1e-6)
    assert breadth(grid) == pytest.approx(np.sqrt(600 * 400))
    places, upper = cell_places(grid), np.setdiff1d(range(27), 5)
    assert abs(np.corrcoef(places[upper, 0], boxes()[upper, 0])[0, 1]) > 0.95
    assert (places[[27, 43]] == places[0]).all()


@pytest.mark.parametrize(
    ("array", "place", "value", "message"),
    [
        ("ja", 1, 70, "node 1 and then its neighbours"),
        ("ja", 1, 2, "under both of its nodes"),
        ("ihc", 1, 3, "0, 1 or 2"),
    ],
)
def test_faulty_connections_are_refused(tmp_path, array, place, value, message):
    values = disu_decks.discretisation(boxes())[array]
    values[place] = value
    with pytest.raises(InputError, match=message):
        opened(build(tmp_path, **{array: values}))


def test_counts_that_do_not_add_up_are_refused(tmp_path):
    edit(build(tmp_path) / "flow.disu", "NJA  ", "NJA  1")
    with pytest.raises(InputError, match="add up to NJA"):
        opened(tmp_path)


@pytest.mark.programs("mf6")
@pytest.mark.parametrize("binary", [False, True])
def test_a_patched_copy_runs_as_a_deck_built_with_those_values(tmp_path, binary):
    deck = opened(build(tmp_path / "own", binary=binary))
    factors = {"conductivity": 1.7, "recharge": 0.6, "porosity": 1.3}
    changed = {name: deck.properties[name].values * by for name, by in factors.items()}
    expected = plain_run(build(tmp_path / "other", k=1.7, recharge=0.6, porosity=1.3))
    assert gap(deck, changed, expected) < 1e-6
    assert [column.cells.tolist() for column in deck.columns.values()] == [[44]]


@pytest.mark.programs("mf6")
def test_disv_cells_that_share_several_edges_are_joined_as_in_modflow(tmp_path):
    points = [(0, 9), (4, 9), (6, 7), (3, 2), (5, 0), (0, 0), (11, 9), (11, 0)]
    cells = [[0, 1.0, 6.0, 6, 2, 3, 4, 5, 0, 1], [1, 9.0, 3.0, 6, 1, 6, 7, 4, 3, 2]]
    simulation = mf6.MFSimulation(sim_ws=tmp_path, verbosity_level=0)
    mf6.ModflowTdis(simulation), mf6.ModflowIms(simulation)
    flow = mf6.ModflowGwf(simulation, modelname="flow", save_flows=True)
    vertices = [[n, *point] for n, point in enumerate(points)]
    mf6.ModflowGwfdisv(flow, nlay=2, ncpl=2, top=2, botm=[1, 0], vertices=vertices, cell2d=cells)
    mf6.ModflowGwfic(flow), mf6.ModflowGwfnpf(flow)
    heads = [[(0, 0), 6.0], [(0, 1), 5.0], [(1, 0), 5.0], [(1, 1), 4.0]]
    mf6.ModflowGwfchd(flow, stress_period_data=heads)
    mf6.ModflowGwfoc(flow, budget_filerecord="flow.cbc", saverecord=[("budget", "all")])
    simulation.write_simulation(silent=True)
    run_mf6(tmp_path)
    with CellBudgetFile(tmp_path / "flow.cbc", precision="double") as budget:
        flows = budget.get_data(text="FLOW-JA-FACE")[0].ravel()
    saved, links = MfGrdFile(tmp_path / "flow.disv.grb"), opened(tmp_path).grid.connections()
    pairs = zip(np.repeat(range(4), np.diff(saved.ia)), saved.ja, strict=True)
    theirs = dict(zip(pairs, -flows, strict=True))
    own = links.width / (links.lengths.sum(axis=0) + links.vertical)
    assert own == pytest.approx([theirs[p] for p in zip(links.first, links.second, strict=True)])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("[[candidates]]\nzones = [2, 2]", '"4 zones" needs a map.*no vertices'),
        ("[[candidates]]\npilot_points = [2, 2]", "needs a map"),
        ('[[candidates]]\nzones = "deck"\nregularisation = "geostatistical"', "needs a map"),
        ('[[gauges]]\nname = "G"\npackage = "CHD"\nx = [0, 9]', 'x of gauge "G" needs a map'),
        ('[[forecast.points]]\nname = "P"\nx = 1\ny = 1', "P has no node"),
        ('[[forecast.points]]\nname = "P"\nnode = 50', "nodes run from 1 to 49"),
        ("[forecast]\nmaps = [100]", "forecast.maps needs a map"),
    ],
)
def test_what_needs_a_map_is_declined_without_vertices(gwcv_cli, tmp_path, more, message):
    done = gwcv_cli("check", disu_decks.study(tmp_path, BY_NODE, more, vertices=False))
    assert done.status and re.search(message, " ".join(done.err.split())), done.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("W1,1\n", "W1,0\n", "one more than in FloPy"), ("node", "place", "node")],
)
def test_a_wrong_or_missing_node_is_refused(tmp_path, old, new, message):
    study = disu_decks.study(tmp_path, BY_NODE, vertices=False)
    edit(tmp_path / "wells.csv", old, new)
    with pytest.raises(InputError, match=message):
        gwcv.simulate(gwcv.load_study(study))


@pytest.mark.programs("mf6")
@pytest.mark.parametrize("vertices", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_default_study_runs_to_a_report(gwcv_cli, tmp_path, vertices):
    more = '[[gauges]]\nname = "G"\npackage = "CHD"\ncells = [[15]]\n'
    more += '[[forecast.points]]\nname = "P"\nnode = 30'
    study = disu_decks.study(tmp_path, BY_NODE, more, vertices=vertices)
    true = plain_run(build(tmp_path / "true", k=1.5))["head"][1][-1, np.array(NODES) - 1]
    noisy = true + 0.005 * np.random.default_rng(0).standard_normal(len(true))
    table = pd.DataFrame({"well": BY_NODE["well"], "head": noisy})
    table.to_csv(tmp_path / "samples.csv", index=False)
    for command in ("check", "run"):
        done = gwcv_cli(command, study, "--out", "out")
        assert done.status == 0, done.err
    out = tmp_path / "out"
    results, page = gwcv.read_results(out), (out / "report.html").read_text()
    assert {"1 zone", "the deck's zones", "1 zone per layer"} <= set(results.candidates["name"])
    assert (len(results.candidates) > 3) == results.wells["x"].notna().all() == vertices
    assert (out / "figures/conductivity-layer-3.png").exists() == vertices
    assert (out / "handover/contours.gpkg").exists() == (out / "check.png").exists() == vertices
    assert ("no vertices" in page) != vertices
    fitted = plain_run(out / "deck")["head"][1][-1, np.array(NODES) - 1]
    assert fitted == pytest.approx(true, abs=0.02)
    by_node = np.loadtxt(out / "handover/conductivity.txt")
    assert by_node == pytest.approx(opened(out / "deck").properties["conductivity"].values)
