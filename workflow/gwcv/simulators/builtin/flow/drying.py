"""Newton's method where cells dry and fill again, with each cell's moves kept within bounds.

A cell's equation bends sharply at its bottom and at its top, and a full step from one side of a
bend can land far beyond the answer on the other. So each cell has a limit of its own on its move,
which tightens whenever the cell turns back and loosens while it goes on.
"""

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.head_solver import NO_CONVERGENCE
from gwcv.simulators.builtin.flow.newton import Newton
from gwcv.simulators.builtin.flow.step import Equations, Linearised
from gwcv.simulators.builtin.flow.unknowns import Unknowns
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.protocol import NotCovered

# The heads have converged once the error left is below this share of the aquifer's relief.
_CLOSURE = 1e-7
# A step gets this many bold iterations, and then starts again with this many cautious ones.
_BOLD, _CAUTIOUS = 40, 150
# An attempt has at least this many iterations left whenever it halves its smallest change so far.
_GRACE = 10
# A cautious water table falls and rises by at most these shares of its depth, since a cell that is
# nearly drained by mistake dams the water above it. It may also rise by a share of the thickness.
_FALL, _RISE, _FREE_RISE = 0.7, 2.0, 0.1
# A step that is harder still is approached in stages. These limit their number and their work.
_MOST_STAGES, _MOST_FAILURES, _STAGE_ITERATIONS, _STAGE_CLOSURE = 60, 12, 25, 1e-4
# The added storage falls by the first factor after a stage, or rises by the second if that fails.
_FASTER, _SLOWER = 4.0, 8.0
# Heads that stray by this many times the aquifer's relief show that the equations have no answer.
_RUNAWAY = 1e4
# The error allowed in each iteration's linear equations, as a share of their answer.
_ROUGH = 1e-2
# The factors on a cell's limit. Their product is below one, so that no swing lasts.
_TIGHTER, _LOOSER = 0.3, 2.0
# A limit is at least this share of the least of the cell's change, its depth and its thickness.
_LEAST_LIMIT = 0.01
# A cell that fills again stops at first at this share of its thickness.
_FIRST_FILL = 0.003
# A head falls below the base of its stack of cells only after asking to this many times.
_PLEAS = 6
# These shares of a cell's conductances keep the matrix regular where no water can leave it.
_WET_LEAK, _DRY_LEAK = 1e-13, 1e-10
# A lowest cell with less than this share of its thickness wet may cut others off.
_DAMMING = 0.01


class DryingNewton(Newton):
    """The solver of one run's steps under the Newton formulation."""

    def __init__(
        self,
        geometry: FlowGeometry,
        unknowns: Unknowns,
        linear: bool,
        uses: int,
        slope_error: float,
    ) -> None:
        super().__init__(geometry, unknowns, linear, uses, slope_error)
        links, cells = geometry.connections, geometry.cells
        assert geometry.rules.upstream
        self._smoothing = geometry.rules.upstream.smoothing
        upper, lower = geometry.ends[:, links.vertical & geometry.open]
        # A dry cell passes water down, so only the lowest of each stack can be stranded.
        self._strands[upper] = False
        self._bottom = np.where(geometry.thins, cells.bottom, -np.inf)
        # Each cell's base is the bottom of the deepest cell into which its water can sink.
        base = self._bottom.copy()
        while (base[lower] < base[upper]).any():
            np.minimum.at(base, upper, base[lower])
        self._cells = self._bottom, geometry.thickness, self._strands, base
        self._relief = float(cells.top[cells.active].max() - cells.bottom[cells.active].min())

    def _regular(self, equations: Equations, state: np.ndarray, matrix: Linearised) -> Linearised:
        grip = equations.conductances.grip
        _add_leaks(state, matrix.surplus, grip, self._cells, self._smoothing, matrix.loss)
        return matrix

    def solved(self, equations: Equations, state: np.ndarray) -> np.ndarray:
        found = self._iterated(equations, state, _BOLD, is_cautious=False)
        if found is None:
            found = self._iterated(equations, state, _CAUTIOUS)
        return self._eased(equations, state) if found is None else found

    def _from_guess(self, equations: Equations, guess: np.ndarray) -> np.ndarray | None:
        # In a steady state, a hollow behind dry cells keeps whatever water it started with.
        if not equations.storage and self._has_dams(guess):
            return None
        found = self._iterated(equations, guess, _BOLD, is_cautious=False)
        return None if found is None or (not equations.storage and self._has_dams(found)) else found

    def _has_dams(self, state: np.ndarray) -> bool:
        depth = state[: len(self._bottom)] - self._bottom
        return bool((self._strands & (depth < _DAMMING * self.geometry.thickness)).any())

    def _eased(self, equations: Equations, state: np.ndarray) -> np.ndarray:
        """Approach the answer as the aquifer would in time, with a storage that fades away.

        Each stage starts near its own answer, so it converges where the whole step does not.
        """
        cells, free, failures = self.geometry.cells, equations.stresses.free, 0
        surplus = equations.surplus(Dual(equations.settled(state))).value[: len(cells)]
        # At first, the cells that are furthest from balance move by about their thickness.
        storage = cells.area * free * np.abs(surplus / (cells.area * cells.thickness)).max()
        for _ in range(_MOST_STAGES):
            found = self._iterated(equations, state, _STAGE_ITERATIONS, storage)
            if found is None:
                storage, failures = storage * _SLOWER, failures + 1
            else:
                moved, state, storage = self._size(state, found - state), found, storage / _FASTER
                if moved < _STAGE_CLOSURE * self._relief:
                    if (found := self._iterated(equations, state, _BOLD)) is not None:
                        return found
                    failures += 1
            astray = np.abs(state[: len(cells)] - cells.top).max(where=free, initial=0)
            if failures > _MOST_FAILURES or astray > _RUNAWAY * self._relief:
                break
        raise NotCovered(NO_CONVERGENCE)

    def _size(self, state: np.ndarray, step: np.ndarray) -> float:
        return float(_largest_change(state, step, self._cells, self._smoothing))

    def _iterated(
        self,
        equations: Equations,
        start: np.ndarray,
        most: int,
        storage: np.ndarray | None = None,
        is_cautious: bool = True,
    ) -> np.ndarray | None:
        """Return the state that about `most` iterations find, or None if they find none.

        A stage has an added `storage`, which is each cell's inflow for a unit fall of its head
        from the start. Its answer is only roughly converged.
        """
        count, is_stage = len(self._bottom), storage is not None
        closure = self._relief * (_STAGE_CLOSURE if is_stage else _CLOSURE)
        state, last, moves = equations.settled(start), 0.0, np.zeros((4, count))
        moves[0], seems_solved, least, left = self._relief, False, np.inf, most
        while left:
            matrix = equations.linearised(state)
            if storage is not None:
                matrix.surplus[:count] += storage * (start - state)[:count]
                matrix.loss[:] += storage
            try:
                prepared = self._prepare(equations, self._regular(equations, state, matrix))
                step = prepared.solve(matrix.surplus, _ROUGH, closure)
            except NotCovered:
                return None
            size, left = self._size(state, step), left - 1
            if closure < size < least / 2:
                least, left = size, max(left, _GRACE)
            # Rounding can upset a balance for good, so a further change of next to nothing will do.
            is_confirming = seems_solved and np.abs(step).max() <= closure
            # The next change would shrink at least as this one did.
            seems_solved = size * min(1.0, max(size / last, _ROUGH) if last else 1.0) <= closure
            was_limited = not seems_solved and _limit(
                state, step, self._cells, self._smoothing, self._relief, moves, is_cautious
            )
            state, last = equations.settled(state + step), 0.0 if was_limited else size
            if seems_solved and (
                is_confirming
                or is_stage
                or self._balances(equations, equations.surplus(Dual(state)).value, closure)
            ):
                return state
        return None


@compiled
def _add_leaks(
    head: np.ndarray,
    surplus: np.ndarray,
    grip: np.ndarray,
    cells: tuple[np.ndarray, ...],
    smoothing: float,
    loss: np.ndarray,
) -> None:
    """Add a little to the `loss` of each cell with nothing beneath it. No flow changes."""
    bottom, thickness, is_lowest, _ = cells
    for i in range(len(bottom)):
        depth = head[i] - bottom[i]
        if is_lowest[i] and depth < smoothing * thickness[i]:
            # A dry cell that gains water has no way to lose it yet, and would rise without end.
            loss[i] += _DRY_LEAK * grip[i] + max(surplus[i], 0.0) / (thickness[i] + abs(depth))
        elif is_lowest[i]:
            loss[i] += _WET_LEAK * grip[i]


@compiled
def _largest_change(
    head: np.ndarray, change: np.ndarray, cells: tuple[np.ndarray, ...], smoothing: float
) -> float:
    """Return the largest change of head. It counts for less in a cell that is all but empty."""
    bottom, thickness, is_lowest, _ = cells
    largest = 0.0
    for i in range(len(bottom)):
        depth = head[i] + max(change[i], 0.0) - bottom[i]
        weight = min(max(depth / (smoothing * thickness[i]), 0.0), 1.0)
        # A well that draws on a dry cell drags its head down, and must not pass for settled.
        if is_lowest[i] and change[i] < -thickness[i]:
            weight = 1.0
        largest = max(largest, abs(change[i]) * weight)
    return largest


@compiled
def _limit(
    head: np.ndarray,
    change: np.ndarray,
    cells: tuple[np.ndarray, ...],
    smoothing: float,
    relief: float,
    moves: np.ndarray,
    is_cautious: bool,
) -> bool:
    """Cut each cell's `change` down to what it may move, and tell whether any wet cell's was cut.

    `moves` keeps each cell's limit, its last move, whether it has ever turned back, and how many
    times in a row it has asked to fall below its base.
    """
    bottom, thickness, is_lowest, base = cells
    limit, last, has_turned, pleas = moves[0], moves[1], moves[2], moves[3]
    was_limited = False
    for i in range(len(bottom)):
        if change[i] * last[i] < 0:
            limit[i], has_turned[i] = _TIGHTER * min(limit[i], relief), 1.0
        else:
            limit[i] = min(_LOOSER * limit[i], 1e3 * relief)
        # The swings of its neighbours must not pin a cell down.
        reach = min(abs(change[i]), abs(head[i] - bottom[i]), thickness[i])
        limit[i] = max(limit[i], _LEAST_LIMIT * reach)
        move = min(max(change[i], -limit[i]), limit[i])
        if bottom[i] > -np.inf:
            depth, height = head[i] - bottom[i], head[i] - base[i]
            is_drawn_down = height < 0.01 * thickness[i] and change[i] < -3 * max(height, 0.0)
            pleas[i] = pleas[i] + 1 if is_drawn_down else 0.0
            # Water that gathers in a hollow can ask for any rise.
            move = min(move, abs(thickness[i] - depth) + 0.1 * relief)
            if depth < smoothing * thickness[i] and (is_lowest[i] or has_turned[i]):
                move = min(move, max(_FIRST_FILL, 2 * smoothing) * thickness[i] - depth)
            if is_cautious and _FIRST_FILL / 3 < depth / thickness[i] < 1:
                move = min(max(move, -_FALL * depth), _RISE * depth + _FREE_RISE * thickness[i])
            if depth > thickness[i] and has_turned[i]:
                move = max(move, thickness[i] / 2 - depth)
            if pleas[i] < _PLEAS:
                move = max(move, -0.9 * max(height, 0.0))
            else:
                move = max(move, min(height, 0.0) - thickness[i])
        was_limited |= move != change[i] and head[i] + max(change[i], 0.0) > bottom[i]
        change[i] = last[i] = move
    return was_limited
