"""Find the state that meets one step's balance, by Newton's method."""

from contextlib import suppress

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.head_solver import NO_CONVERGENCE, PreparedMatrix
from gwcv.simulators.builtin.flow.step import Equations, Linearised
from gwcv.simulators.builtin.flow.unknowns import Unknowns
from gwcv.simulators.protocol import NotCovered

# The heads have converged once they change by less than the first share of their range, or the
# second of their size. That last change is still made, so a good deal less error is left.
_CLOSURE, _ROUNDING = 1e-7, 1e-10
# A cell's balance may be out by what an error of head would cause, up to this times the closure.
_SLACK = 10
_MOST_ITERATIONS = 200
# A change of this share of a saturated thickness is too large for Newton's method.
_FAR = 0.2
# Factors from other heads serve while each change is at most this share of the one before.
_QUICK = 0.1
# A first guess moves a water table by at most this share of the saturated thickness.
_SAFE_MOVE = 0.1
# A step is easy if it takes at most this many iterations.
_EASY = 3
# The errors allowed in the answer to linear equations, as shares of that answer: if it is final,
# and if a further iteration will correct it.
_FINAL, _ROUGH = 1e-9, 1e-3


class Newton:
    """The solver of one run's steps, which keeps its factors for as long as they serve.

    It stops at the first cell that goes dry. Each matrix is expected to have about `uses` solves,
    which are for blocks of slopes if it has a `slope_error`. `latest` is the last matrix that
    it prepared, or one that it was lent, whose coarse grids may serve again.
    """

    def __init__(
        self,
        geometry: FlowGeometry,
        unknowns: Unknowns,
        linear: bool,
        uses: int,
        slope_error: float,
    ) -> None:
        self.geometry, self.unknowns, self.linear, self._uses = geometry, unknowns, linear, uses
        self._matrix: tuple[np.ndarray, ...] = ()
        self.latest: PreparedMatrix | None = None
        self.slope_error = slope_error
        # Linear equations may be left with this many times the usual error.
        self.leeway = 1.0
        # These cells have no way to lose water once they are dry.
        self._strands = geometry.thins.copy()
        self._thickest = geometry.thickness.max()
        # This is the last step, if it was so easy that its factors should serve the next one too.
        self._easy: Equations | None = None

    def carried_on(self, state: np.ndarray, move: np.ndarray) -> np.ndarray:
        """Guess that each head makes this move, unless that might dry a cell for good."""
        bottom, guess = self.geometry.cells.bottom, state.copy()
        head, move = guess[: len(bottom)], move[: len(bottom)]
        head += move * (~self._strands | (np.abs(move) < _SAFE_MOVE * (head - bottom)))
        return guess

    def from_guess(self, equations: Equations, guess: np.ndarray) -> np.ndarray | None:
        """Find the state from another run's guess, or None if the start might decide the answer."""
        if not all(body.term.has_one_answer for body in equations.stresses.bodies.values()):
            return None
        with suppress(NotCovered):
            return self._from_guess(equations, guess)
        return None

    def _from_guess(self, equations: Equations, guess: np.ndarray) -> np.ndarray | None:
        # Which cells go dry in MODFLOW depends on the way from its own starting heads.
        return None if self.geometry.has_water_table else self.solved(equations, guess)

    def tangent(self, equations: Equations, state: np.ndarray) -> tuple[Linearised, PreparedMatrix]:
        """Return the matrix at a solved state, both as it stands and ready to be solved with."""
        matrix = self._regular(equations, state, equations.linearised(state))
        return matrix, self._prepare(equations, matrix)

    def _regular(self, equations: Equations, state: np.ndarray, matrix: Linearised) -> Linearised:
        """Return the matrix with whatever it needs to have an inverse."""
        return matrix

    def _prepare(self, equations: Equations, matrix: Linearised) -> PreparedMatrix:
        free = equations.stresses.free
        parts = matrix.loss, matrix.by_first, matrix.by_second, matrix.couplings, free
        if not (self.latest and self._matrix and all(map(np.array_equal, parts, self._matrix))):
            self.latest = self.unknowns.prepared(
                matrix, free, self.latest, self._uses, self.slope_error
            )
            self._matrix = parts
        return self.latest

    @staticmethod
    def _balances(equations: Equations, surplus: np.ndarray, error: float) -> bool:
        """Tell whether each cell's surplus is no more than this error of head would cause.

        A small change of head proves little without this. A drain of huge conductance, for one,
        lets the head move just far enough to switch it off.
        """
        grip = equations.conductances.grip
        return bool((np.abs(surplus[: len(grip)]) <= error * grip).all())

    def _closure(self, head: np.ndarray, free: np.ndarray) -> float:
        """Return the change of head below which the iteration has converged."""
        highest = head.max(where=free, initial=-np.inf)
        lowest = head.min(where=free, initial=np.inf)
        size = max(highest, -lowest, self._thickest)
        return float(max(_CLOSURE * (highest - lowest), _ROUNDING * size))

    def _inherited(self, equations: Equations) -> PreparedMatrix | None:
        """Return the factors of the last step, if that was easy and this one is like it."""
        easy, prepared = self._easy, self.latest
        if not (easy and prepared and easy.storage and equations.storage) or prepared.grids:
            return None
        is_alike = easy.length == equations.length and easy.stresses.free is equations.stresses.free
        return prepared if is_alike else None

    def solved(self, equations: Equations, state: np.ndarray) -> np.ndarray:
        """Find the state, starting from this one.

        Far from the answer, conductances lag as in MODFLOW, so that the same cells go dry.
        """
        cells = len(self.geometry.cells)
        prepared, far, last, damping = self._inherited(equations), False, np.inf, 1.0
        fresh = prepared is None
        for iteration in range(_MOST_ITERATIONS):
            wet, state = self._wet(state[:cells]), equations.settled(state)
            small = self._closure(state[:cells], equations.stresses.free)
            if fresh or prepared is None:
                matrix = equations.linearised(state, lagged=far)
                prepared = self._prepare(equations, matrix)
            surplus = matrix.surplus if fresh else equations.surplus(Dual(state)).value
            reduction, leeway = (_FINAL, self.leeway) if self.linear else (_ROUGH, 1.0)
            change = prepared.solve(surplus, reduction, leeway * small / 3)
            size, lagged = np.abs(change[:cells]).max(), far
            far = wet is not None and not (np.abs(change[:cells]) < _FAR * wet).all()
            if far and not lagged:
                fresh = True
                continue
            if not np.isfinite(size):
                break
            if self.linear:
                return equations.settled(state + change)
            if size <= small:
                if (fresh and last <= small) or self._balances(equations, surplus, _SLACK * small):
                    self._easy = equations if iteration < _EASY else None
                    return equations.settled(state + change)
                state, last, fresh = state + change, size, True
                continue
            # Heads can swing for ever across the bends in storage, rivers and evaporation.
            damping = min(damping * 1.5, 1.0) if size < 0.9 * last else max(damping / 2, 0.05)
            fresh = far or lagged or size > _QUICK * last
            state, last = state + damping * change, size
        raise NotCovered(NO_CONVERGENCE)

    def _wet(self, head: np.ndarray) -> np.ndarray | None:
        """Return the saturated thickness of each cell that thins, if any does and none is dry."""
        shape = self.geometry
        if not shape.has_water_table:
            return None
        wet = np.where(shape.thins, head - shape.cells.bottom, np.inf)
        if (dry := wet <= shape.cells.film).any():
            cell = shape.cells.numbering.address(int(np.where(dry, wet, np.inf).argmin()))
            raise NotCovered(f"the cell in {cell} goes dry")
        return np.asarray(np.where(shape.thins, shape.saturated(Dual(head)).value, np.inf))
