"""Solve a large matrix by iteration, with estimates from ever coarser grids.

A coarser grid gives the smooth part of each estimate, and incomplete factors give the rest. Those
factors are the matrix's own entries with new pivots, so they cost almost nothing to make.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gwcv.simulators.builtin.numerics import kernels, lanes
from gwcv.simulators.builtin.numerics.coarsening import Coarsening
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.kernels import ONE, FactorRows, Rows, less_product, less_row
from gwcv.simulators.builtin.numerics.krylov import iterated
from gwcv.simulators.builtin.numerics.lanes import larger, load, numbers, store
from gwcv.simulators.builtin.numerics.pattern import Places

# A change that is level within each group is too stiff, so a coarse grid's answer is too small.
_STRETCH = 1.4
# A grid with this many times fewer unknowns than the one above is cheap enough to visit twice.
_SHRINKAGE = 3
# Iteration on rounded vectors can reduce an error to the first share. A finer answer is found in
# stages, each of which reduces the error to the second.
_FINEST, _STAGE = 1e-6, 1e-4
# A stage leaves mainly the errors that a cycle sees least, so the next one's tolerance is cut.
_CAUTION = 0.2
# Rounded numbers lose their digits a little below this.
_TINY = 1e-30

# A cycle takes a right-hand side, a guess, and the vector to fill with a better guess, which may
# be the guess itself. None stands for zeros.
Cycle = Callable[[np.ndarray | None, np.ndarray | None, np.ndarray], None]


class Multigrid:
    """A matrix with its incomplete factors, and the same for each of its coarser grids."""

    def __init__(self, places: Places, entries: np.ndarray, steps: Sequence[Coarsening]) -> None:
        self._rows, self._entries, self._step = places.rows, entries, steps[0]
        self._shape, self._per_pivot = (*places.rows, places.diagonal), np.empty(len(places.order))
        _find_pivots(self._shape, places.mirror, entries, self._per_pivot)
        coarse, summed = self._step.coarse, self._step.summed(entries)
        self._below = Multigrid(coarse, summed, steps[1:]) if steps[1:] else None
        if not self._below:
            nothing = np.zeros(len(coarse.order))
            self._factor = kernels.factorise(coarse.rows, summed, nothing, coarse.factor_rows)

    def solution(
        self, right: np.ndarray, guess: np.ndarray | None, reduction: float, small: float
    ) -> np.ndarray | None:
        """Solve for a plain or a wide vector, or return None if the iteration fails.

        The largest error is about `reduction` times the largest value of the `guess` or of the
        change from it, or else `small`. The guess is overwritten.
        """
        if right.dtype != float and reduction < _FINEST:
            guess = self.solution(right, guess, max(reduction, 1e-15) / _STAGE, small)
            if guess is None:
                return None
            reduction *= _CAUTION
        allowed = np.array(max(small, _TINY))
        if guess is None:
            x, residual = lanes.like(right, len(right)), right
        else:
            x, residual = guess, lanes.like(right, len(right))
            _find_residual(self._rows, self._entries, right, x, residual)
            _find_largest_square(x, square := lanes.like(right, 1))
            allowed = np.maximum(allowed, reduction * np.sqrt(numbers(square)[0]))
        first, work = lanes.rounded(right, 2, len(right))
        cycle = self._cycle(work)
        cycle(residual, None, first)
        # With no right-hand side, a cycle takes an error to what it would leave of that error.
        change = iterated(partial(cycle, None), first, reduction, allowed)
        if change is None:
            return None
        numbers(x)[:] += change
        return x

    def _cycle(self, work: np.ndarray) -> Cycle:
        """Return a cycle through this grid and the coarser ones, with its own working space."""
        step, entries = self._step, self._entries
        summed, smooth = lanes.like(work, 2, len(step.coarse.order))
        below = self._below and self._below._cycle(lanes.like(work, len(smooth)))

        def cycle(right: np.ndarray | None, guess: np.ndarray | None, x: np.ndarray) -> None:
            sums = summed if below else smooth
            _sum_residuals(self._rows, entries, step.group, step.spare, right, guess, sums)
            if not below:
                kernels.solve(self._factor, step.coarse.factor_rows, smooth)
            else:
                below(summed, None, smooth)
                if len(smooth) * _SHRINKAGE <= len(work):
                    below(summed, smooth, smooth)
            _spread(step.group, smooth, guess, x)
            _smooth(self._shape, entries, self._per_pivot, right, x, work)

        return cycle


@compiled
def _find_pivots(
    shape: FactorRows, mirror: np.ndarray, entries: np.ndarray, per_pivot: np.ndarray
) -> None:
    """Find the reciprocals of the pivots with which the factors give the matrix's diagonal."""
    starts, columns, diagonal = shape
    for i in range(len(per_pivot)):
        pivot = entries[diagonal[i]]
        for k in range(starts[i], diagonal[i]):
            pivot -= entries[k] * entries[mirror[k]] * per_pivot[columns[k]]
        per_pivot[i] = 1 / pivot


@compiled
def _find_residual(rows: Rows, entries: np.ndarray, right: Any, x: Any, residual: Any) -> None:
    for i in range(len(x)):
        store(residual, i, less_product(load(right, i), rows, entries, i, x))


@compiled
def _find_largest_square(x: Any, found: Any) -> None:
    largest = load(found, 0)
    for i in range(len(x)):
        largest = larger(largest, load(x, i) * load(x, i))
    store(found, 0, largest)


@compiled
def _sum_residuals(
    rows: Rows, entries: np.ndarray, group: np.ndarray, spare: int, right: Any, x: Any, sums: Any
) -> None:
    """Sum the residuals over each group. They are never stored, since rounding would spoil them."""
    zero = load(sums, spare) * 0.0
    for i in range(len(sums)):
        store(sums, i, zero)
    for i in range(len(group)):
        left = zero if right is None else load(right, i)
        if x is not None:
            left = less_product(left, rows, entries, i, x)
        store(sums, group[i], load(sums, group[i]) + left)
    store(sums, spare, zero)


@compiled
def _spread(group: np.ndarray, coarse: Any, guess: Any, x: Any) -> None:
    """Set `x` to the guess plus the change of each cell's group."""
    for i in range(len(x)):
        change = load(coarse, group[i]) * _STRETCH
        store(x, i, change if guess is None else change + load(guess, i))


@compiled
def _smooth(
    shape: FactorRows, entries: np.ndarray, per_pivot: np.ndarray, right: Any, x: Any, work: Any
) -> None:
    """Correct `x` with the incomplete factors.

    Moving `x` during the first sweep finds the residual and applies the lower factor in one pass.
    """
    starts, columns, diagonal = shape
    zero = load(x, 0) * 0.0
    for i in range(len(x)):
        left = zero if right is None else load(right, i)
        change = less_product(left, (starts, columns), entries, i, x) * load(per_pivot, i)
        store(work, i, change)
        store(x, i, load(x, i) + change)
    for i in range(len(x) - 1, -1, -1):
        first, stop = load(diagonal, i) + ONE, load(starts, i + 1)
        change = less_row(zero, entries, columns, first, stop, work) * load(per_pivot, i)
        store(work, i, load(work, i) + change)
        store(x, i, load(x, i) + change)
