"""The linear solver against SuperLU, on matrices like those of Newton's method."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import Delaunay

from gwcv.simulators.builtin.flow import head_solver
from gwcv.simulators.builtin.flow.head_solver import HeadSolver
from gwcv.simulators.builtin.numerics import coarsening, krylov
from gwcv.simulators.protocol import NotCovered

PLAN, LAYERS, REACHES = 900, 3, 20
CELLS = PLAN * LAYERS


@dataclass
class System:
    solver: HeadSolver
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    held: np.ndarray

    def surplus(self, *directions):
        found = np.random.default_rng(1).normal(size=(len(self.held), *directions))
        found[self.held] = 0
        return found

    def exact(self, surplus, values=None):
        values = (self.values if values is None else values) * ~self.held[self.rows]
        matrix = sparse.csc_array((values, (self.rows, self.columns)))
        return splu(matrix + sparse.diags_array(1.0 * self.held)).solve(surplus)


def system(seed=0, spread=2.0):
    """A layered Voronoi mesh with inactive and fixed cells, a lake and a one-way stream."""
    generator = np.random.default_rng(seed)
    corners = Delaunay(generator.random((PLAN, 2))).simplices
    pairs = np.unique(np.sort([corners.ravel(), np.roll(corners, 1, 1).ravel()], 0), axis=1)
    number = np.arange(CELLS).reshape(LAYERS, PLAN)
    lake, reaches, size = CELLS, CELLS + 1 + np.arange(REACHES), CELLS + 1 + REACHES
    first = np.concatenate([number[:, pairs[0]], number[:-1], number[0, :300], reaches], None)
    second = np.concatenate([number[:, pairs[1]], number[1:], [lake] * 300, reaches % PLAN], None)
    inactive = np.append(generator.random(CELLS) < 0.03, np.zeros(size - CELLS, bool))
    first, second = (end[~inactive[first] & ~inactive[second]] for end in (first, second))
    k = np.exp(generator.normal(0, spread, size))
    conductance = 2 / (1 / k[first] + 1 / k[second]) * np.where(second - first == PLAN, 30, 1)
    by_first, by_second = conductance * generator.uniform(1, 1.3, (2, len(first)))
    every, loss = np.arange(size), np.where(np.arange(size) < CELLS, 1e-5, 1.0)
    rows = np.concatenate([first, first, second, second, every, reaches[1:]])
    columns = np.concatenate([first, second, first, second, every, reaches[:-1]])
    values = np.concatenate([by_first, -by_second, -by_first, by_second, loss, -loss[reaches[1:]]])
    held = inactive | (generator.random(size) < 0.002)
    # One cell is joined to no other, and yet is free.
    held[np.flatnonzero(inactive)[0]] = False
    solver = HeadSolver(size, rows, columns, CELLS)
    return System(solver, rows, columns, values, held)


def error(found, expected):
    # The lone cell's change is too large to leave among the others'.
    usual = np.abs(expected) < np.abs(expected).max(axis=0)
    assert found[~usual] == pytest.approx(expected[~usual], rel=1e-2)
    gap, size = (np.abs(part * usual).max(axis=0) for part in (found - expected, expected))
    return np.max(gap / size)


@pytest.fixture
def iterating(monkeypatch):
    """Use three grids, and forbid the last resort of complete factors."""
    monkeypatch.setattr(head_solver, "_MOST_WORK", 0)
    monkeypatch.setattr(head_solver, "_UTMOST_WORK", 0)
    monkeypatch.setattr(coarsening, "_COARSEST", 100)


@pytest.mark.parametrize("directions", [(), (3,), (20,)])
def test_complete_factors_are_exact(directions):
    given = system()
    prepared, surplus = (
        given.solver.prepared(given.values, given.held, uses=1000),
        given.surplus(*directions),
    )
    assert prepared.grids is None
    assert error(prepared.solve(surplus, 1e-3, 0.0), given.exact(surplus)) < 1e-10


@pytest.mark.parametrize("directions", [(), (3,), (20,)])
@pytest.mark.parametrize("reduction", [1e-3, 1e-8])
@pytest.mark.parametrize("spread", [0.0, 2.0, 4.0])
def test_iteration_leaves_about_the_error_that_is_allowed(iterating, directions, reduction, spread):
    given = system(spread=spread)
    prepared, surplus = given.solver.prepared(given.values, given.held), given.surplus(*directions)
    found = prepared.solve(surplus, reduction, 0.0)
    assert len(prepared.grids.steps) > 1
    assert error(found, given.exact(surplus)) < 3 * reduction
    assert not found[given.held].any()


@pytest.mark.parametrize("directions", [(), (20,)])
def test_a_good_guess_saves_iterations_and_a_poor_one_does_no_harm(
    iterating, monkeypatch, directions
):
    given = system()
    prepared, surplus = given.solver.prepared(given.values, given.held), given.surplus(*directions)
    exact = given.exact(surplus)
    found = prepared.solve(surplus, 1e-6, 0.0, np.ones(surplus.shape) - exact)
    # This guess is wrong by twice the answer.
    assert error(found, exact) < 2 * 3e-6
    assert not found[given.held].any()
    monkeypatch.setattr(krylov, "_MOST_ITERATIONS", 3)
    assert error(prepared.solve(surplus, 1e-6, 0.0, exact * (1 + 1e-5)), exact) < 3e-6
    with pytest.raises(NotCovered, match="do not converge"):
        prepared.solve(surplus, 1e-6, 0.0)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_directions_of_any_likely_size_survive_single_precision(iterating, scale):
    given = system()
    surplus = scale * given.surplus(3)
    found = given.solver.prepared(given.values, given.held).solve(surplus, 1e-8, 0.0)
    assert error(found, given.exact(surplus)) < 3e-8


def test_a_direction_does_not_depend_on_its_neighbours_or_on_earlier_solves(iterating):
    given = system()
    prepared, surplus = given.solver.prepared(given.values, given.held), given.surplus(4)
    together = prepared.solve(surplus, 1e-4, 0.0)
    surplus[:, 1], surplus[:, 2] = 0, 1e9 * surplus[:, 3]
    found = prepared.solve(surplus, 1e-4, 0.0)
    assert np.array_equal(found[:, [0, 3]], together[:, [0, 3]])
    assert not found[:, 1].any()


def test_coarse_grids_are_kept_only_while_they_suit(iterating):
    given, other = system(), system(spread=0.0)
    solver, surplus = given.solver, given.surplus()
    earlier = solver.prepared(given.values, given.held)
    similar = solver.prepared(2 * given.values, given.held, earlier)
    assert similar.grids is earlier.grids
    assert error(similar.solve(surplus, 1e-8, 0.0), given.exact(surplus) / 2) < 3e-8
    assert solver.prepared(other.values, given.held, earlier).grids is not earlier.grids
    more_held = given.held | (np.arange(len(surplus)) < 10)
    assert solver.prepared(given.values, more_held, earlier).grids is not earlier.grids


def test_storage_that_outweighs_every_link_needs_no_coarse_cells(iterating):
    given = system()
    values = given.values.copy()
    values[given.rows == given.columns] += 1e6
    found = given.solver.prepared(values, given.held).solve(given.surplus(), 1e-8, 0.0)
    assert error(found, given.exact(given.surplus(), values)) < 3e-8


def test_factors_take_over_where_iteration_fails(monkeypatch):
    monkeypatch.setattr(head_solver, "_MOST_WORK", 0)
    monkeypatch.setattr(krylov, "_MOST_ITERATIONS", 1)
    given = system()
    prepared, surplus = given.solver.prepared(given.values, given.held), given.surplus()
    assert error(prepared.solve(surplus, 1e-9, 0.0), given.exact(surplus)) < 1e-10
    monkeypatch.setattr(head_solver, "_UTMOST_WORK", 0)
    with pytest.raises(NotCovered, match="do not converge"):
        prepared.solve(surplus, 1e-9, 0.0)


@pytest.mark.parametrize("scale", [0.0, np.nan])
@pytest.mark.parametrize("uses", [0, 1000])
def test_a_matrix_with_no_solution_is_refused(scale, uses):
    given = system()
    with pytest.raises(NotCovered, match="do not converge"):
        given.solver.prepared(scale * given.values, given.held, uses=uses).solve(
            given.surplus(), 1e-6, 0.0
        )
