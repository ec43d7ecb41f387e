"""Solve a large matrix by iteration, with estimates from ever coarser grids.

A coarser grid gives the smooth part of each estimate, and incomplete factors give the rest. Those
factors are the matrix's own entries with new pivots, so they cost almost nothing to make.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gwcv.simulators.builtin.numerics import kernels, lanes
from gwcv.simulators.builtin.numerics.coarsening import Coarsening
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.kernels import ONE, FactorRows, Rows, less_row
from gwcv.simulators.builtin.numerics.krylov import iterated
from gwcv.simulators.builtin.numerics.lanes import load, store
from gwcv.simulators.builtin.numerics.pattern import Places

# A change that is level within each group is too stiff, so a coarse grid's answer is too small.
_STRETCH = 1.4
# A grid with this many times fewer unknowns than the one above is cheap enough to visit twice.
_SHRINKAGE = 3

# An estimate takes a right-hand side, which it may overwrite, and the vector to fill.
Estimate = Callable[[np.ndarray, np.ndarray], None]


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

    def solution(self, right: np.ndarray, reduction: float, small: float) -> np.ndarray | None:
        """Solve for a vector, which may be packed, or return None if the iteration fails.

        With the estimate applied first, the residual that must close is an error of the solution.
        """
        estimate = self._estimator(right)
        image, first = lanes.like(right, 2, len(right))

        def apply(x: np.ndarray, out: np.ndarray) -> None:
            _multiply(self._rows, self._entries, x, image)
            estimate(image, out)

        estimate(right, first)
        return iterated(apply, first, reduction, small)

    def _estimator(self, like: np.ndarray) -> Estimate:
        """Return an estimate with working space of its own, for vectors like this one."""
        step, work = self._step, lanes.like(like, len(self._per_pivot))
        summed, smooth = lanes.like(like, 2, len(step.coarse.order))
        below = self._coarse_estimator(smooth)

        def estimate(right: np.ndarray, x: np.ndarray) -> None:
            _sum_groups(step.group, step.spare, right, summed)
            below(summed, smooth)
            _spread(step.group, smooth, x)
            _smooth(self._shape, self._entries, self._per_pivot, right, x, work)

        return estimate

    def _coarse_estimator(self, like: np.ndarray) -> Estimate:
        if not (below := self._below):
            return self._solve_coarsest
        once = below._estimator(like)
        if len(like) * _SHRINKAGE > len(self._per_pivot):
            return once
        rest, more = lanes.like(like, 2, len(like))

        def twice(right: np.ndarray, x: np.ndarray) -> None:
            once(right, x)
            _multiply(below._rows, below._entries, x, rest)
            np.subtract(right.view(float), rest.view(float), out=rest.view(float))
            once(rest, more)
            np.add(x.view(float), more.view(float), out=x.view(float))

        return twice

    def _solve_coarsest(self, right: np.ndarray, x: np.ndarray) -> None:
        x.view(float)[:] = right.view(float)
        kernels.solve(self._factor, self._step.coarse.factor_rows, x)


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
def _multiply(rows: Rows, entries: np.ndarray, x: Any, product: Any) -> None:
    starts, columns = rows
    zero = load(x, 0) * 0.0
    for i in range(len(x)):
        store(product, i, zero - less_row(zero, entries, columns, starts[i], starts[i + 1], x))


@compiled
def _sum_groups(group: np.ndarray, spare: int, fine: Any, coarse: Any) -> None:
    zero = load(fine, 0) * 0.0
    for i in range(len(coarse)):
        store(coarse, i, zero)
    for i in range(len(fine)):
        store(coarse, group[i], load(coarse, group[i]) + load(fine, i))
    store(coarse, spare, zero)


@compiled
def _spread(group: np.ndarray, coarse: Any, fine: Any) -> None:
    for i in range(len(fine)):
        store(fine, i, load(coarse, group[i]) * _STRETCH)


@compiled
def _smooth(
    shape: FactorRows, entries: np.ndarray, per_pivot: np.ndarray, right: Any, x: Any, work: Any
) -> None:
    """Correct `x` with the incomplete factors.

    Moving `x` during the first sweep finds the residual and applies the lower factor in one pass.
    """
    starts, columns, diagonal = shape
    for i in range(len(x)):
        left = less_row(load(right, i), entries, columns, starts[i], starts[i + 1], x)
        store(work, i, left * per_pivot[i])
        store(x, i, load(x, i) + load(work, i))
    zero = load(x, 0) * 0.0
    for i in range(len(x) - 1, -1, -1):
        left = less_row(zero, entries, columns, diagonal[i] + ONE, starts[i + 1], work)
        store(work, i, load(work, i) + left * per_pivot[i])
        store(x, i, load(x, i) + left * per_pivot[i])
