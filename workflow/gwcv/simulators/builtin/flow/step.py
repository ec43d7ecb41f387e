"""The water balance of one flow step, and the heads that meet it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gwcv.simulators.builtin.flow.conductance import Conductances, Geometry
from gwcv.simulators.builtin.flow.head_solver import HeadSolver, Solve
from gwcv.simulators.builtin.flow.inflows import Boundary, Specified
from gwcv.simulators.builtin.numerics.dual import Dual, into_cells
from gwcv.simulators.protocol import NotCovered

# As a share of the largest head.
_CLOSURE = 1e-10
_MOST_ITERATIONS = 200
# A change of this share of a saturated thickness is too large for Newton's method.
_FAR = 0.2
# Factors from other heads serve while each change is at most this share of the one before.
_QUICK = 0.1


@dataclass(frozen=True)
class Equations:
    """`before` is the head at the start of a step of this `length`; None in a steady period."""

    aquifer: Conductances
    boundaries: Mapping[str, Boundary]
    free: np.ndarray
    before: Dual | None
    length: float

    def released(self, head: Dual) -> Dual | None:
        if self.before is None:
            return None
        return self.aquifer.released(self.before, head) * (self.free / self.length)

    def _gains(self, head: Dual) -> Dual:
        total = self.released(head) or Dual(np.zeros(len(self.free)))
        for boundary in self.boundaries.values():
            total += into_cells(boundary.inflow(head), boundary.cells, len(self.free))
        return total

    def surplus(self, head: Dual) -> Dual:
        """What enters each free cell less what leaves it."""
        outflow = self.aquifer.across_faces(head).mapped(self.aquifer.geometry.net_outflow)
        return self._gains(head) - outflow * self.free

    def matrix(self, head: np.ndarray, colour: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """How each face's flow follows its two heads, and each cell's loss its own.

        Neighbours differ in `colour`, so two directions give every derivative. Without colours,
        the conductances are held still.
        """
        leaky = {name: b for name, b in self.boundaries.items() if not isinstance(b, Specified)}
        gains = replace(self, boundaries=leaky)._gains(Dual(head, np.ones((len(head), 1)))).slope
        loss = np.zeros(len(head)) if gains is None else -gains[:, 0]
        if colour is None:
            conductance = self.aquifer.conductance(Dual(head)).value
            return conductance, -conductance, loss
        even, odd = np.asarray(self.aquifer.across_faces(Dual(head, np.eye(2)[colour])).slope).T
        first = colour[self.aquifer.geometry.faces.first] == 0
        return np.where(first, even, odd), np.where(first, odd, even), loss


class Newton:
    """Solves one run's steps in turn, and keeps its factors for as long as they serve."""

    def __init__(self, geometry: Geometry, solver: HeadSolver, linear: bool) -> None:
        self.geometry, self.solver, self.linear = geometry, solver, linear
        self._colour = None
        if not geometry.is_linear:
            self._colour = np.indices(geometry.faces.shape).sum(axis=0).ravel() % 2
        self._matrix: tuple[np.ndarray, ...] = ()
        self._solve: Solve

    def _factorise(self, equations: Equations, head: np.ndarray, lagged: bool = False) -> None:
        matrix = (*equations.matrix(head, None if lagged else self._colour), equations.free)
        if not (self._matrix and all(map(_same, matrix, self._matrix))):
            self._matrix, self._solve = matrix, self.solver.factorised(*matrix)

    def heads(self, equations: Equations, head: np.ndarray) -> np.ndarray:
        """Far from the answer, conductances lag as in MODFLOW, so that the same cells go dry."""
        small = _CLOSURE * max(np.abs(head).max(), self.geometry.thickness.max())
        far, fresh, last, damping = False, True, np.inf, 1.0
        for _ in range(_MOST_ITERATIONS):
            wet = self._wet(head)
            if fresh:
                self._factorise(equations, head, lagged=far)
            change = self._solve(equations.surplus(Dual(head)).value, small)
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

    def slopes(self, equations: Equations, head: np.ndarray, surplus: np.ndarray) -> np.ndarray:
        """The change of the converged heads that removes a change of their surplus."""
        if not self.linear:
            self._factorise(equations, head)
        return self._solve(surplus, 0.0)

    def _wet(self, head: np.ndarray) -> np.ndarray | None:
        shape = self.geometry
        if not shape.has_water_table:
            return None
        wet = np.where(shape.thins, head - shape.bottom, np.inf)
        if wet.min() <= 0:
            layer, row, column = np.add(np.unravel_index(wet.argmin(), shape.faces.shape), 1)
            raise NotCovered(f"the cell in layer {layer}, row {row}, column {column} goes dry")
        return np.asarray(np.where(shape.thins, shape.saturated(Dual(head)).value, np.inf))


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or np.array_equal(first, second)
