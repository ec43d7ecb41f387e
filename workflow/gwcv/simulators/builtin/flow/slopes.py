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
    return is_fewer and 0 < watched * unknowns <= _MOST_RESPONSES


class Responses:
    """The rise of the head in some `cells` for a unit of inflow anywhere, which is the adjoint.

    Each cell takes one solve with the transposed matrix.
    """

    def __init__(self, cells: np.ndarray) -> None:
        self.cells = cells
        self._blocks: dict[int, np.ndarray] = {}

    def renew(self, prepared: PreparedMatrix, held: np.ndarray, error: float) -> None:
        """Find the responses under this matrix. Any earlier ones serve as first guesses."""
        transposed = prepared.transposed()
        for n, part in enumerate(blocks(len(self.cells))):
            cells = self.cells[part]
            pulses = np.zeros((len(held), len(cells)))
            pulses[cells, np.arange(len(cells))] = ~held[cells]
            self._blocks[n] = transposed.solve(pulses, error, 0.0, self._blocks.get(n))

    def to(self, surplus: np.ndarray) -> np.ndarray:
        """Return the change that meets this surplus in the cells, and zero elsewhere."""
        change = np.zeros(surplus.shape)
        change[self.cells] = np.vstack([block.T @ surplus for block in self._blocks.values()])
        return change


class OneStepSlopeSolver(SlopeSolver):
    """The solver of a Jacobian that needs only one step, whose matrix all the passes share.

    Given `responses`, it renews them, and finds the slopes of their cells alone.
    """

    def __init__(self, newton: Newton, responses: Responses | None) -> None:
        super().__init__(newton)
        self._responses, self._lock = responses, threading.Lock()
        self._shared: tuple[Linearised, PreparedMatrix] | None = None

    def _tangent(self, values: Equations, state: np.ndarray) -> tuple[Linearised, PreparedMatrix]:
        with self._lock:
            if self._shared is None:
                matrix, prepared = super()._tangent(values, state)
                if self._responses:
                    held = self._newton.unknowns.held(values.stresses.free)
                    self._responses.renew(prepared, held, self._newton.slope_error)
                self._shared = matrix, prepared
            return self._shared

    def _solved(self, prepared: PreparedMatrix, surplus: np.ndarray) -> np.ndarray:
        if self._responses:
            return self._responses.to(surplus)
        return prepared.solve(surplus, self._newton.slope_error, 0.0)
