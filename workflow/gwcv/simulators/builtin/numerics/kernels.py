"""Compiled loops: factorise on a fixed pattern, and step with all sensitivities side by side.

Patterns are compressed rows. A factor's rows hold L's entries, then the reciprocal of the
pivot, then U's. No loop here makes an array, since loading one that does imports much of numba.
"""

from typing import Any

import numpy as np
from numba import njit

from gwcv.simulators.builtin.numerics.compiling import compiled, small
from gwcv.simulators.builtin.numerics.lanes import load, store

Rows = tuple[np.ndarray, np.ndarray]
FactorRows = tuple[np.ndarray, np.ndarray, np.ndarray]
# Unsigned indices spare numba's check for negative ones.
ONE = np.uint64(1)


@small
def _nested(shape: FactorRows, j: int) -> bool:
    """Whether four long rows of U, from this one on, have the same columns beyond their own.

    Only complete factors have long rows. In those, a row's fill passes to its first column's row.
    """
    starts, columns, pivots = shape
    length = starts[j + 1] - pivots[j]
    return (
        length > 8
        and columns[pivots[j] + np.uint64(3)] == j + 3
        and starts[j + 2] - pivots[j + 1] + ONE == length
        and starts[j + 3] - pivots[j + 2] + np.uint64(2) == length
        and starts[j + 4] - pivots[j + 3] + np.uint64(3) == length
    )


@small
def _less_four_rows(factor: np.ndarray, shape: FactorRows, j: int, work: np.ndarray) -> None:
    """Nested rows share one pass over the scattered columns, which is most of the cost."""
    starts, columns, pivots = shape
    count = starts[j + 4] - pivots[j + 3] - ONE
    a, b, c, d = work[j], work[j + 1], work[j + 2], work[j + 3]
    p, q, r, s = (
        starts[j + 1] - count,
        starts[j + 2] - count,
        starts[j + 3] - count,
        pivots[j + 3] + ONE,
    )
    for m in range(count):
        work[columns[p + m]] -= (a * factor[p + m] + b * factor[q + m]) + (
            c * factor[r + m] + d * factor[s + m]
        )


def factorise(rows: Rows, entries: np.ndarray, extra: np.ndarray, shape: FactorRows) -> np.ndarray:
    """LU of the matrix with `extra` added to its diagonal. Diagonal dominance spares pivoting."""
    factor = np.empty(len(shape[1]))
    _factorise(rows, entries, extra, shape, factor, np.zeros(len(extra)))
    return factor


@compiled
def _factorise(
    rows: Rows,
    entries: np.ndarray,
    extra: np.ndarray,
    shape: FactorRows,
    factor: np.ndarray,
    work: np.ndarray,
) -> None:
    starts, columns = rows
    factor_starts, factor_columns, pivots = shape
    for i in range(len(pivots)):
        for k in range(starts[i], starts[i + 1]):
            work[columns[k]] = entries[k]
        work[i] += extra[i]
        k, stop = int(np.int64(factor_starts[i])), np.int64(pivots[i])
        while k < stop:
            j = np.int64(factor_columns[k])
            together = k + 3 < stop and _nested(shape, j) and factor_columns[k + 3] == j + 3
            for n in range(4 if together else 1):
                pivot = pivots[j + n]
                multiple = work[j + n] = work[j + n] * factor[pivot]
                end = pivot + np.uint64(4 - n) if together else factor_starts[j + 1]
                for m in range(pivot + ONE, end):
                    work[factor_columns[m]] -= multiple * factor[m]
            if together:
                _less_four_rows(factor, shape, j, work)
            k += 4 if together else 1
        work[i] = 1 / work[i]
        for k in range(factor_starts[i], factor_starts[i + 1]):
            factor[k] = work[factor_columns[k]]
            work[factor_columns[k]] = 0.0


@njit(inline="always")
def less_row(total: Any, entries: Any, columns: Any, start: Any, stop: Any, x: Any) -> Any:
    for k in range(start, stop):
        total = total - load(x, columns[k]) * np.float64(entries[k])
    return total


@njit(inline="always")
def _less_long_row(total: Any, entries: Any, columns: Any, start: Any, stop: Any, x: Any) -> Any:
    """Three sums take turns, so that no product waits for the one before."""
    second = third = total * 0.0
    for k in range(start, stop):
        total, second, third = second, third, total - load(x, columns[k]) * entries[k]
    return total + second + third


@compiled
def solve(factor: np.ndarray, shape: FactorRows, x: np.ndarray) -> None:
    starts, columns, pivots = shape
    for i in range(len(x)):
        store(x, i, _less_long_row(load(x, i), factor, columns, starts[i], pivots[i], x))
    for i in range(len(x) - 1, -1, -1):
        total = _less_long_row(load(x, i), factor, columns, pivots[i] + ONE, starts[i + 1], x)
        store(x, i, total * factor[pivots[i]])


@compiled
def carry(rows: Rows, rate: np.ndarray, explicit: np.ndarray, old: Any, new: Any) -> None:
    """The part of a step's right-hand side that comes from the step before."""
    starts, columns = rows
    for i in range(len(old)):
        total = load(old, i) * rate[i]
        if len(explicit):
            total = less_row(total, explicit, columns, starts[i], starts[i + 1], old)
        store(new, i, total)


@compiled
def advance(
    rows: Rows,
    factor: np.ndarray,
    shape: FactorRows,
    rate: np.ndarray,
    explicit: np.ndarray,
    source: np.ndarray,
    states: np.ndarray,
) -> None:
    """Fill each row of `states` after the first with one more time step."""
    for step in range(1, len(states)):
        new = states[step]
        carry(rows, rate, explicit, states[step - 1], new)
        for i in range(len(new)):
            new[i] += source[i]
        solve(factor, shape, new)


@compiled
def carry_slopes(
    rows: Rows,
    rate: np.ndarray,
    per_time: float,
    explicit: np.ndarray,
    slopes: tuple[np.ndarray, ...],
    old: np.ndarray,
    new: np.ndarray,
    current: np.ndarray,
    right: np.ndarray,
) -> None:
    """The right-hand side that the product rule gives a step's slopes. Empty slopes are zero."""
    starts, columns = rows
    d_storage, d_implicit, d_explicit, d_source = slopes
    carry(rows, rate, explicit, current, right)
    for i in range(len(new)):
        total = load(right, i)
        if len(d_source):
            total = total + load(d_source, i)
        if len(d_storage):
            total = total + load(d_storage, i) * ((old[i] - new[i]) * per_time)
        if len(d_implicit):
            for k in range(starts[i], starts[i + 1]):
                total = total - load(d_implicit, k) * new[columns[k]]
        if len(d_explicit):
            for k in range(starts[i], starts[i + 1]):
                total = total - load(d_explicit, k) * old[columns[k]]
        store(right, i, total)


@compiled
def advance_slopes(
    rows: Rows,
    factor: np.ndarray,
    shape: FactorRows,
    rate: np.ndarray,
    explicit: np.ndarray,
    per_time: float,
    slopes: tuple[np.ndarray, ...],
    states: np.ndarray,
    current: np.ndarray,
    work: np.ndarray,
    watched: np.ndarray,
    places: np.ndarray,
    seen: np.ndarray,
) -> None:
    """The slopes of `advance`, on the same factor. `current` and `work` swap at every step.

    A step's watched cells go to its place in `seen`, unless that is negative.
    """
    for step in range(len(places)):
        old, new = states[step], states[step + 1]
        carry_slopes(rows, rate, per_time, explicit, slopes, old, new, current, work)
        current, work = work, current
        solve(factor, shape, current)
        if places[step] >= 0:
            for w in range(len(watched)):
                store(seen[places[step]], w, load(current, watched[w]))
