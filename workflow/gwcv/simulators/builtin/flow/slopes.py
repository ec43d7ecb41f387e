"""Find the slopes of a solved step. Their equations are linear, and have Newton's matrix."""

import threading

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.flow.head_solver import PreparedMatrix
from gwcv.simulators.builtin.flow.newton import Newton
from gwcv.simulators.builtin.flow.step import Equations, Linearised
from gwcv.simulators.builtin.numerics.lanes import blocks

# The most numbers that the responses of the watched cells may take.
_MOST_RESPONSES = 24_000_000


class SlopeSolver:
    """The solver of one pass's steps, in order."""

    def __init__(self, newton: Newton) -> None:
        self._newton = newton
        self._last: np.ndarray | None = None

    def sloped(
        self,
        values: Equations,
        sloped: Equations,
        state: np.ndarray,
        fixed: np.ndarray,
        levels: Dual,
    ) -> Dual:
        """Return a solved state with its slopes, given the `levels` of its `fixed` cells."""
        # The matrix comes first, so that the adjoint's work and the terms' slopes do not pile up.
        matrix, prepared = self._tangent(values, state)
        gains = sloped.surplus(Dual(state))
        if gains.slope is None and levels.slope is None:
            return Dual(state)
        if levels.slope is not None:
            self._newton.unknowns.pull(matrix, fixed, levels, gains)
            gains.clear(values.stresses.unsolved)
        assert gains.slope is not None
        slopes = self._solved(prepared, gains.slope)
        if levels.slope is not None:
            slopes[fixed] = levels.slope
        return Dual(state, slopes)

    def _tangent(self, values: Equations, state: np.ndarray) -> tuple[Linearised, PreparedMatrix]:
        return self._newton.tangent(values, state)

    def _solved(self, prepared: PreparedMatrix, surplus: np.ndarray) -> np.ndarray:
        self._last = prepared.solve(surplus, self._newton.slope_error, 0.0, guess=self._last)
        return self._last


def goes_backwards(watched: int, directions: int, unknowns: int) -> bool:
    """Tell whether a solve for each watched cell is less work than one for each direction."""
    is_fewer = len(blocks(watched)) < len(blocks(directions))
    return is_fewer and watched * unknowns <= _MOST_RESPONSES


class OneStepSlopeSolver(SlopeSolver):
    """The solver of a Jacobian that needs only one step, whose matrix all the passes share.

    Given `watched` cells, it finds their slopes alone, by the adjoint: one solve with the
    transposed matrix tells how a cell's head responds to water that is added anywhere.
    """

    def __init__(self, newton: Newton, watched: np.ndarray | None) -> None:
        super().__init__(newton)
        self._watched, self._lock = watched, threading.Lock()
        self._shared: tuple[Linearised, PreparedMatrix] | None = None
        self._responses: list[np.ndarray] = []

    def _tangent(self, values: Equations, state: np.ndarray) -> tuple[Linearised, PreparedMatrix]:
        with self._lock:
            if self._shared is None:
                matrix, prepared = super()._tangent(values, state)
                if (cells := self._watched) is not None:
                    transposed, free = prepared.transposed(), values.stresses.free
                    self._responses = [
                        self._responded(transposed, cells[part], free)
                        for part in blocks(len(cells))
                    ]
                self._shared = matrix, prepared
            return self._shared

    def _solved(self, prepared: PreparedMatrix, surplus: np.ndarray) -> np.ndarray:
        if self._watched is None:
            return prepared.solve(surplus, self._newton.slope_error, 0.0)
        slopes = np.zeros(surplus.shape)
        slopes[self._watched] = np.vstack([block.T @ surplus for block in self._responses])
        return slopes

    def _responded(
        self, transposed: PreparedMatrix, cells: np.ndarray, free: np.ndarray
    ) -> np.ndarray:
        """Return the rise of each cell's head for a unit of inflow anywhere, as [unknown, cell]."""
        pulses = np.zeros((len(self._newton.unknowns.start), len(cells)))
        pulses[cells, np.arange(len(cells))] = free[cells]
        return transposed.solve(pulses, self._newton.slope_error, 0.0)
