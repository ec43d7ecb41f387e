"""The built-in simulator on hand-built aquifers of hexagons, which no two colours can chequer."""

import pickle
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers.random_decks import probes_at, values_from
from scipy.optimize import root

from gwcv.aquifer.boundaries import (
    Boundary,
    FixedHeadSetting,
    RechargeBoundary,
    RiverBoundary,
    WellBoundary,
)
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.mesh import Mesh
from gwcv.aquifer.model import Aquifer, FlowRules
from gwcv.aquifer.properties import Drawn, Property
from gwcv.aquifer.quantities import CONCENTRATION, HEAD
from gwcv.aquifer.timing import Period, Stepping
from gwcv.aquifer.transport import (
    Advection,
    SoluteSources,
    SourceCells,
    Species,
    Spreading,
    TransportMedium,
)
from gwcv.execution.records import fingerprint
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator

SIDE, ROWS, COLUMNS = 10.0, 4, 5
PLAN, SIZE = ROWS * COLUMNS, 2 * ROWS * COLUMNS
SPACING, AREA = np.sqrt(3) * SIDE, 1.5 * np.sqrt(3) * SIDE**2
ROW, COLUMN = np.divmod(np.arange(PLAN), COLUMNS)
CENTRES = SPACING * (COLUMN + ROW % 2 / 2) + 1.5j * SIDE * ROW
TOP, BOTTOM = np.repeat([20.0, 5.0], PLAN), np.repeat([5.0, -5.0], PLAN)
WEST, EAST, WELL = np.flatnonzero(COLUMN == 0), np.flatnonzero(COLUMN == COLUMNS - 1), PLAN + 7
STEP, BED = 3.0, np.array([13.0, 13.0, 15.9, 15.9])
EVERY = np.arange(SIZE)
# No water would move between equal fixed heads, and its direction has a kink if they part.
LAKE = np.linspace(14, 14.6, ROWS)


def hexagons():
    corners = CENTRES[:, None] + SIDE * np.exp(1j * np.pi * (np.arange(6) / 3 + 1 / 6))
    _, first, rings = np.unique(corners.round(6), return_index=True, return_inverse=True)
    vertices, middles = (np.column_stack([z.real, z.imag]) for z in (corners.flat[first], CENTRES))
    layers = (a.reshape(2, 1, PLAN) for a in (TOP, BOTTOM, np.ones(SIZE, bool)))
    return Mesh(*layers, vertices, rings.reshape(PLAN, 6), middles)


def site():
    """A water table over a confined layer. A steady period comes before a step of pumping."""
    mesh, rng = hexagons(), np.random.default_rng(0)
    given = {
        "conductivity": (rng.lognormal(0, 0.5, SIZE), EVERY),
        "anisotropy": (rng.uniform(2, 9, SIZE), EVERY),
        "specific_storage": (rng.uniform(1e-4, 1e-3, SIZE), EVERY),
        "specific_yield": (rng.uniform(0.1, 0.2, PLAN), EVERY[:PLAN]),
        "recharge": (rng.uniform(0, 0.01, PLAN), EVERY[:PLAN]),
        "level:lake": (LAKE, WEST),
        "level:brook": (np.full(ROWS, 16.0), EAST),
        "conductance:brook": (rng.uniform(5, 9, ROWS), EAST),
        "pumping:supply": (np.array([-500.0]), np.array([WELL])),
    }
    drawn = {name: Drawn(name, np.arange(len(cells))) for name, (_, cells) in given.items()}
    river = RiverBoundary(EAST, drawn["level:brook"], drawn["conductance:brook"], BED)
    upper = np.array([True, False])[:, None, None]
    return Aquifer(
        (Period(np.ones(1), steady=True), Period(np.array([STEP]), steady=False)),
        Cells.of(mesh, starting_head=13.0, thins=upper, converts=upper),
        mesh.connections(),
        {name: Property(*own) for name, own in given.items()},
        {
            "rain": [RechargeBoundary(EVERY[:PLAN], drawn["recharge"])] * 2,
            "brook": [river] * 2,
            "supply": [
                WellBoundary(np.array([WELL]), rate)
                for rate in (np.array([-20.0]), drawn["pumping:supply"])
            ],
        },
        {"lake": [FixedHeadSetting(WEST, drawn["level:lake"])] * 2},
        rules=FlowRules(vertical_thins=True),
    )


def saturated(head):
    return np.append(head[:PLAN], TOP[PLAN:]) - BOTTOM


def dense_flows(own, head):
    """The flow from each cell to each other, from the hexagons' geometry and not the mesh's."""
    sideways = SPACING / 2 / (own["conductivity"] * saturated(head) * SIDE)
    upright = saturated(head) / 2 * own["anisotropy"] / (own["conductivity"] * AREA)
    beside = np.kron(np.eye(2), np.isclose(abs(CENTRES[:, None] - CENTRES), SPACING))
    stacked = np.kron(1 - np.eye(2), np.eye(PLAN))
    conductance = beside / np.add.outer(sideways, sideways) + stacked / np.add.outer(
        upright, upright
    )
    return conductance * np.subtract.outer(head, head)


def dense_heads(own, pumping, before=None):
    def surplus(head):
        found = -dense_flows(own, head).sum(axis=1)
        found[:PLAN] += own["recharge"] * AREA
        found[EAST] += own["conductance:brook"] * (16.0 - np.maximum(head[EAST], BED))
        found[WELL] += pumping
        if before is not None:
            storage = np.append(own["specific_yield"], own["specific_storage"][PLAN:] * 10)
            found += storage * AREA * (before - head) / STEP
        found[WEST] = head[WEST] - LAKE
        return found

    found = root(surplus, np.full(SIZE, 15.0), tol=1e-12)
    assert np.abs(found.fun).max() < 1e-9
    return found.x


def own_values(aquifer):
    return {name: own.values for name, own in aquifer.properties.items()}


def test_three_hexagons_meet_at_a_corner():
    links = hexagons().connections()
    assert {(0, 1), (0, COLUMNS), (1, COLUMNS)} <= set(zip(links.first, links.second, strict=True))
    assert links.lattice is None


def test_heads_under_a_water_table_are_those_of_a_dense_solve():
    aquifer = site()
    assert uncovered(aquifer, {HEAD}) == []
    found = values_from(BuiltinSimulator(aquifer, probes_at(EVERY, head=[1, 1 + STEP])))
    steady = dense_heads(own_values(aquifer), -20)
    pumped = dense_heads(own_values(aquifer), -500, steady)
    # The river is on both sides of its bend.
    assert (pumped[EAST] > BED).tolist() == [True, True, False, False]
    assert found == pytest.approx(np.column_stack([steady, pumped]).ravel(), abs=1e-8)


def test_a_uniform_gradient_crosses_the_mesh_undisturbed():
    mesh, plane = hexagons(), np.tile(30 - 0.02 * CENTRES.real + 0.03 * CENTRES.imag, 2)
    edge = np.flatnonzero(np.tile((ROW % (ROWS - 1) == 0) | (COLUMN % (COLUMNS - 1) == 0), 2))
    aquifer = Aquifer(
        (Period(np.ones(1), steady=True),),
        Cells.of(mesh, starting_head=0.0),
        mesh.connections(),
        dict.fromkeys(("conductivity", "anisotropy"), Property(np.full(SIZE, 3.0), EVERY)),
        fixed_heads={"edge": [FixedHeadSetting(edge, plane[edge])]},
    )
    found = values_from(BuiltinSimulator(aquifer, probes_at(EVERY, head=[1])))
    assert found == pytest.approx(plane, abs=1e-11)


def with_solute(aquifer, **changes):
    """The lake's water has a concentration of 10. Transport takes one step in each period."""
    lake = SoluteSources(inflows={"lake": SourceCells(WEST, np.arange(ROWS))})
    medium = TransportMedium(
        tuple(replace(period, steady=False) for period in aquifer.periods),
        (Stepping(STEP, 1000, 1.0, 0.0),) * 2,
        (Species((lake, lake)),),
        np.ones(SIZE, bool),
        TOP - BOTTOM,
        aquifer.cells.thins,
        Advection("upstream", 1.0),
    )
    more = {
        "porosity": Property(np.linspace(0.1, 0.3, SIZE), EVERY),
        "initial_plume": Property(np.linspace(5, 1, SIZE), EVERY),
        "source": Property(np.full(ROWS, 10.0), WEST),
    }
    return replace(
        aquifer, transport=replace(medium, **changes), properties=aquifer.properties | more
    )


def test_upstream_advection_is_that_of_a_dense_solve():
    aquifer = with_solute(site())
    assert uncovered(aquifer, {CONCENTRATION}) == []
    own = own_values(aquifer)
    head = dense_heads(own, -20)
    flows, pores = dense_flows(own, head), own["porosity"] * AREA * saturated(head)
    entering, lake = np.maximum(-flows, 0), np.zeros(SIZE)
    lake[WEST] = np.maximum(flows[WEST].sum(axis=1), 0)
    # What leaves a cell is what enters it, since the flow is steady.
    leaving = entering.sum(axis=1) + lake
    leaving[:PLAN] += own["recharge"] * AREA * (COLUMN > 0)
    leaving[EAST] += own["conductance:brook"] * (16 - np.maximum(head[EAST], BED))
    matrix = np.diag(pores + leaving) - entering
    expected = np.linalg.solve(matrix, pores * own["initial_plume"] + 10 * lake)
    found = values_from(BuiltinSimulator(aquifer, probes_at(EVERY, concentration=[1])))
    assert found == pytest.approx(expected, abs=1e-8)


def test_steps_may_follow_the_courant_number_on_a_mesh():
    stepping = (Stepping(0.0, 1000, 1.0, 0.0),) * 2
    found = []
    for courant in (1.0, 0.1, 0.01):
        aquifer = with_solute(site(), stepping=stepping, advection=Advection("upstream", courant))
        simulator = BuiltinSimulator(aquifer, probes_at(EVERY, concentration=[1 + STEP]))
        assert abs(simulator.budget({}, 1 + STEP).solute_error) < 1e-8
        found.append(values_from(simulator))
    coarse, fine = np.linalg.norm(np.diff(found, axis=0), axis=1)
    assert 0 < fine < coarse / 5


def taylor_ratios(aquifer, name, **times):
    """For each variable, the factor by which a halved step cuts the remainder."""
    probes, own = probes_at(EVERY, **times), aquifer.properties[name].values
    along = own * np.random.default_rng(1).uniform(0.2, 1, len(own))
    simulator = BuiltinSimulator(aquifer, probes)
    slopes = simulator.sensitivities({}, {name: along[:, None]}, np.arange(len(probes)))[:, 0]
    start = values_from(simulator)
    coarse, fine = (
        values_from(simulator, {name: own + h * along}) - start - h * slopes for h in (4e-4, 2e-4)
    )
    for mine in probes.variable == np.array(list(times))[:, None]:
        assert np.linalg.norm(coarse[mine]) < 0.05 * np.linalg.norm(4e-4 * slopes[mine])
        yield np.linalg.norm(coarse[mine]) / np.linalg.norm(fine[mine])


@pytest.mark.parametrize("name", site().properties)
def test_the_taylor_remainder_is_second_order(name):
    times = dict.fromkeys(("head", "flow:lake", "concentration"), (1, 1 + STEP))
    assert list(taylor_ratios(with_solute(site()), name, **times)) == pytest.approx(
        [4] * 3, rel=0.03
    )


@dataclass(frozen=True)
class Weir(Boundary):
    crest: float

    def inflow(self, properties, area):
        return lambda head: (head - self.crest).power(1.5) * -4.0


def test_a_new_type_of_boundary_needs_only_its_equation():
    aquifer = site()
    aquifer = replace(aquifer, boundaries=aquifer.boundaries | {"weir": [Weir(EVERY[2:3], 11)] * 2})
    simulator = BuiltinSimulator(aquifer, probes_at([2], head=[1], **{"flow:weir": [1]}))
    head, flow = values_from(simulator)
    assert flow == pytest.approx(-4 * (head - 11) ** 1.5) and flow < -1
    budget = simulator.budget({}, 1)
    assert sum(budget.inflow.values()) == pytest.approx(sum(budget.outflow.values()), rel=1e-9)
    assert list(taylor_ratios(aquifer, "conductivity", head=[1])) == pytest.approx([4], rel=0.03)


@pytest.mark.parametrize(
    ("changes", "gap"),
    [
        ({"advection": Advection("TVD", 1.0)}, "advection by TVD without rows and columns"),
        ({"spreading": Spreading(*np.ones((2, SIZE)))}, "dispersion without rows and columns"),
    ],
)
def test_schemes_that_need_rows_and_columns_are_refused(changes, gap):
    aquifer = with_solute(site(), **changes)
    assert uncovered(aquifer, {HEAD, CONCENTRATION}) == [gap]
    assert uncovered(aquifer, {HEAD}) == []


def test_iteration_on_a_mesh_gives_the_values_of_complete_factors(monkeypatch):
    aquifer, probes = with_solute(site()), probes_at(EVERY, head=[4], concentration=[4])
    expected = values_from(BuiltinSimulator(aquifer, probes))
    monkeypatch.setattr("gwcv.simulators.builtin.flow.head_solver._MOST_WORK", 0)
    monkeypatch.setattr("gwcv.simulators.builtin.transport.stepwise._LARGEST_FACTORISED", 0)
    found = values_from(BuiltinSimulator(aquifer, probes))
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-6)
    assert not np.array_equal(found, expected)


def test_an_aquifer_without_a_deck_is_its_own_identity():
    probes = probes_at(EVERY, head=[1])
    first, other = (
        BuiltinSimulator(a, probes) for a in (site(), replace(site(), rules=FlowRules()))
    )
    sent = pickle.loads(pickle.dumps(first))
    assert fingerprint(sent.identity) == fingerprint(first.identity) != fingerprint(other.identity)
    assert np.array_equal(values_from(sent), values_from(first))


@pytest.mark.parametrize(
    ("module", "unwanted"), [("coverage", "numba"), ("simulator", "gwcv.decks")]
)
def test_imports_stay_light(module, unwanted):
    check = f"import sys, gwcv.simulators.builtin.{module}; assert '{unwanted}' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
