"""The water balance of one flow step, and the heads that meet it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.boundaries import Boundary, BoundaryEntries
from gwcv.aquifer.dual import Dual, Duals
from gwcv.simulators.builtin.flow.conductance import Conductances
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.head_solver import HeadSolver, PreparedMatrix
from gwcv.simulators.builtin.numerics.stencils import into_cells
from gwcv.simulators.protocol import NotCovered

# The heads have converged once they change by less than this share of the largest.
_CLOSURE = 1e-10
_MOST_ITERATIONS = 200
# A change of this share of a saturated thickness is too large for Newton's method.
_FAR = 0.2
# Factors from other heads serve while each change is at most this share of the one before.
_QUICK = 0.1


class BoundaryTerm:
    """A boundary's equation with one run's properties. Nothing enters a cell that is not `free`."""

    def __init__(
        self, boundary: BoundaryEntries, properties: Duals, area: np.ndarray, free: np.ndarray
    ) -> None:
        assert isinstance(boundary, Boundary)
        self.cells, self.is_given = boundary.cells, boundary.is_given
        self._acts = None if (acts := free[self.cells]).all() else acts
        self._inflow = boundary.inflow(properties, area[self.cells])
        if isinstance(self._inflow, Dual):
            self._inflow = self._inflow * acts

    def inflow(self, head: Dual) -> Dual:
        """Return each entry's flow into the aquifer, given the head in every cell."""
        if isinstance(self._inflow, Dual):
            return self._inflow
        inflow = self._inflow(head[self.cells])
        return inflow if self._acts is None else inflow * self._acts


@dataclass(frozen=True)
class Equations:
    """The balance of each `free` cell over a step of this `length`.

    `before` is the head at the start of the step, and None in a steady period.
    """

    conductances: Conductances
    terms: Mapping[str, BoundaryTerm]
    free: np.ndarray
    before: Dual | None
    length: float

    def released(self, head: Dual) -> Dual | None:
        """Return the rate at which each cell's storage gives water, or None if it is steady."""
        if self.before is None:
            return None
        return self.conductances.released(self.before, head) * (self.free / self.length)

    def _gains(self, head: Dual, with_given: bool) -> Dual:
        total = self.released(head) or Dual(np.zeros(len(self.free)))
        for term in self.terms.values():
            if with_given or not term.is_given:
                total += into_cells(term.inflow(head), term.cells, len(self.free))
        return total

    def surplus(self, head: Dual) -> Dual:
        """Return what enters each free cell less what leaves it."""
        outflow = self.conductances.flows(head).mapped(self.conductances.geometry.net_outflow)
        return self._gains(head, with_given=True) - outflow * self.free

    def matrix(self, head: np.ndarray, lagged: bool) -> tuple[np.ndarray, ...]:
        """Return how each connection's flow follows its two heads, and each cell's loss its own.

        If the conductances are `lagged`, their change with the heads is left out.
        """
        by_own_head = Dual(head, np.ones((len(head), 1)))
        gains = self._gains(by_own_head, with_given=False).slope
        loss = np.zeros(len(head)) if gains is None else -gains[:, 0]
        if lagged or self.conductances.geometry.is_linear:
            conductance = self.conductances.conductance(Dual(head)).value
            return conductance, -conductance, loss
        return *np.asarray(self.conductances.flows(by_own_head, by_end=True).slope).T, loss


class Newton:
    """The solver of one run's steps, which keeps its factors for as long as they serve."""

    def __init__(self, geometry: FlowGeometry, solver: HeadSolver, linear: bool) -> None:
        self.geometry, self.solver, self.linear = geometry, solver, linear
        self._matrix: tuple[np.ndarray, ...] = ()
        self._prepared: PreparedMatrix

    def solved(self, values: Equations, slopes: Equations | None, start: Dual) -> Dual:
        """Find the heads and, if the equations are also given with `slopes`, the heads' slopes."""
        head = Dual(self._heads(values, start.value), start.slope)
        surplus = slopes.surplus(head).slope if slopes else None
        if surplus is None:
            return head
        # The slopes' equations are linear, so one of Newton's steps solves them from any start.
        if not self.linear:
            self._factorise(values, head.value)
        return head + Dual(np.zeros(len(head.value)), self._prepared.solve(surplus, 1e-9, 0.0))

    def _factorise(self, equations: Equations, head: np.ndarray, lagged: bool = False) -> None:
        matrix = (*equations.matrix(head, lagged), equations.free)
        if not (self._matrix and all(map(_same, matrix, self._matrix))):
            by_first, by_second, loss, free = self._matrix = matrix
            values = np.concatenate([by_first, by_second, -by_first, -by_second, loss])
            self._prepared = self.solver.prepared(values, ~free)

    def _heads(self, equations: Equations, head: np.ndarray) -> np.ndarray:
        """Find the heads by Newton's method, starting from these.

        Far from the answer, conductances lag as in MODFLOW, so that the same cells go dry.
        """
        small = _CLOSURE * max(np.abs(head).max(), self.geometry.thickness.max())
        far, fresh, last, damping = False, True, np.inf, 1.0
        for _ in range(_MOST_ITERATIONS):
            wet = self._wet(head)
            if fresh:
                self._factorise(equations, head, lagged=far)
            change = self._prepared.solve(equations.surplus(Dual(head)).value, 1e-9, small)
            size, lagged = np.abs(change).max(), far
            far = wet is not None and not (np.abs(change) < _FAR * wet).all()
            if far and not lagged:
                fresh = True
                continue
            if not np.isfinite(size):
                break
            if self.linear or size <= small:
                return head + change
            # Heads can swing for ever across the bends in storage, rivers and evaporation.
            damping = min(damping * 1.5, 1.0) if size < 0.9 * last else max(damping / 2, 0.05)
            fresh = far or lagged or size > _QUICK * last
            head, last = head + damping * change, size
        raise NotCovered("the built-in simulator's heads do not converge")

    def _wet(self, head: np.ndarray) -> np.ndarray | None:
        """Return the saturated thickness of each cell that thins, if any does and none is dry."""
        shape = self.geometry
        if not shape.has_water_table:
            return None
        wet = np.where(shape.thins, head - shape.cells.bottom, np.inf)
        if wet.min() <= 0:
            layer, row, column = np.add(np.unravel_index(wet.argmin(), shape.cells.shape), 1)
            raise NotCovered(f"the cell in layer {layer}, row {row}, column {column} goes dry")
        return np.asarray(np.where(shape.thins, shape.saturated(Dual(head)).value, np.inf))


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or np.array_equal(first, second)
