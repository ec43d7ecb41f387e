"""Compiled loops that factorise a sparse matrix and take time steps, with their derivatives.

Matrices are stored as compressed rows. `Rows` holds each row's start and each entry's column, and
`FactorRows` adds the position of each row's pivot. A row of an LU factor holds L's entries, then
the reciprocal of the pivot, then U's entries. No compiled loop here makes an array, because
loading such a loop from the cache imports much of numba.
"""

from typing import Any

import numpy as np
from numba import njit

from gwcv.simulators.builtin.numerics.compiling import compiled, small
from gwcv.simulators.builtin.numerics.lanes import NARROW, load, store, zeros

Rows = tuple[np.ndarray, np.ndarray]
FactorRows = tuple[np.ndarray, np.ndarray, np.ndarray]
# Unsigned indices spare numba's check for negative ones.
ONE = np.uint64(1)


def summed(places: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Return the sum of the values at each place, in half the time that `np.bincount` takes."""
    assert len(places) == len(values)
    sums = np.zeros(size)
    _add_at(places, values, sums)
    return sums


@compiled
def _add_at(places: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for k in range(len(places)):
        sums[np.uint64(places[k])] += values[k]


def filled(rows: Rows) -> FactorRows:
    """Return the places of the entries in the complete factors of a symmetric pattern."""
    size = len(rows[0]) - 1
    parent, seen = np.full((2, size), -1)
    lower, upper = np.zeros((2, size), np.int64)
    _fill(rows, parent, seen, lower, upper, np.empty(0, np.uint32))
    starts = np.append(0, np.cumsum(lower + 1 + upper))
    pivots, columns = starts[:-1] + lower, np.empty(starts[-1], np.uint32)
    columns[pivots], seen[:] = np.arange(size), -1
    _fill(rows, parent, seen, starts[:-1].copy(), pivots + 1, columns)
    _mirror(starts, pivots, starts[:-1].copy(), columns)
    return starts.astype(np.uint64), columns, pivots.astype(np.uint64)


@compiled
def _fill(
    rows: Rows,
    parent: np.ndarray,
    seen: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    found: np.ndarray,
) -> None:
    """Count each row's entries in L and U, and list those of U if `found` has room for them.

    Row i of L holds every unknown on the way up the elimination tree from a neighbour to i.
    """
    starts, columns = rows
    for i in range(len(parent)):
        for k in range(starts[i], starts[i + 1]):
            j = np.int64(columns[k])
            while j < i and seen[j] != i:
                if len(found):
                    found[upper[j]] = i
                if parent[j] < 0:
                    parent[j] = i
                lower[i] += 1
                upper[j] += 1
                seen[j], j = i, parent[j]


@compiled
def _mirror(starts: np.ndarray, pivots: np.ndarray, lower: np.ndarray, columns: np.ndarray) -> None:
    """List the columns of L, in order, from those of U."""
    for j in range(len(pivots)):
        for i in columns[pivots[j] + 1 : starts[j + 1]]:
            columns[lower[i]] = j
            lower[i] += 1


def factorise(rows: Rows, entries: np.ndarray, extra: np.ndarray, shape: FactorRows) -> np.ndarray:
    """Return the complete LU factor of the matrix with `extra` added to its diagonal.

    The matrix is diagonally dominant, so it needs no pivoting.
    """
    factor, work = np.empty(len(shape[1])), zeros(len(extra), NARROW)
    seen, needed = np.full((2, len(extra)), -1)
    _factorise(rows, entries, extra, shape, factor, work, work["lanes"], seen, needed)
    return factor


@small
def _eliminate(factor: np.ndarray, shape: FactorRows, j: int, work: Any) -> None:
    """Subtract from each row in `work` the multiple of row j of U that clears its column j."""
    starts, columns, pivots = shape
    multiple = load(work, j) * factor[pivots[j]]
    store(work, j, multiple)
    for m in range(pivots[j] + ONE, starts[j + 1]):
        store(work, columns[m], load(work, columns[m]) - multiple * factor[m])


@small
def _are_nested(shape: FactorRows, j: int) -> bool:
    """Tell whether each of the four rows of U from j on has the next one's pivot and columns."""
    starts, columns, pivots = shape
    nested = True
    for i in range(j, j + 3):
        count, following = starts[i + 1] - pivots[i], starts[i + 2] - pivots[i + 1]
        nested = nested and count == following + ONE and columns[pivots[i] + ONE] == i + 1
    return nested


@small
def _eliminate_four(factor: np.ndarray, shape: FactorRows, j: int, work: Any) -> None:
    """Eliminate four nested rows from j on, in one pass over the columns that they share."""
    starts, columns, pivots = shape
    a, b = np.int64(pivots[j]), np.int64(pivots[j + 1])
    c, d = np.int64(pivots[j + 2]), np.int64(pivots[j + 3])
    first = load(work, j) * load(factor, a)
    second = (load(work, j + 1) - first * load(factor, a + 1)) * load(factor, b)
    third = load(work, j + 2) - first * load(factor, a + 2) - second * load(factor, b + 1)
    third = third * load(factor, c)
    fourth = load(work, j + 3) - first * load(factor, a + 3) - second * load(factor, b + 2)
    fourth = (fourth - third * load(factor, c + 1)) * load(factor, d)
    store(work, j, first)
    store(work, j + 1, second)
    store(work, j + 2, third)
    store(work, j + 3, fourth)
    for m in range(1, np.int64(starts[j + 4]) - d):
        column = load(columns, d + m)
        left = load(work, column) - first * load(factor, a + 3 + m)
        left = left - second * load(factor, b + 2 + m) - third * load(factor, c + 1 + m)
        store(work, column, left - fourth * load(factor, d + m))


@compiled
def _factorise(
    rows: Rows,
    entries: np.ndarray,
    extra: np.ndarray,
    shape: FactorRows,
    factor: np.ndarray,
    work: Any,
    by_lane: np.ndarray,
    seen: np.ndarray,
    needed: np.ndarray,
) -> None:
    """Factorise a block of rows at a time, with one row in each lane of `work`.

    Neighbouring rows need mostly the same earlier rows, so they share each pass over one.
    `by_lane` is the same memory as `work`, indexed by [column, lane].
    """
    starts, columns = rows
    factor_starts, factor_columns, pivots = shape
    for first in range(0, len(pivots), NARROW):
        block, count = range(first, min(first + NARROW, len(pivots))), 0
        for i in block:
            for k in range(starts[i], starts[i + 1]):
                by_lane[columns[k], i - first] = entries[k]
            by_lane[i, i - first] += extra[i]
            # Each row is listed after all the rows that it changes, and the list is used backwards.
            for k in range(np.int64(pivots[i]) - 1, np.int64(factor_starts[i]) - 1, -1):
                j = load(factor_columns, k)
                if j < first and seen[j] != first:
                    seen[j], needed[count] = first, j
                    count += 1
        while count:
            j = needed[count - 1]
            # A row of L that needs the first of some nested rows needs them all, one after another.
            if count > 3 and needed[count - 4] == j + 3 and _are_nested(shape, j):
                _eliminate_four(factor, shape, j, work)
                count -= 4
            else:
                _eliminate(factor, shape, j, work)
                count -= 1
        for i in block:
            for k in range(factor_starts[i], factor_starts[i + 1]):
                factor[k] = by_lane[factor_columns[k], i - first]
                by_lane[factor_columns[k], i - first] = 0.0
            factor[pivots[i]] = 1 / factor[pivots[i]]
            _eliminate(factor, shape, i, work)


@njit(inline="always")
def less_row(total: Any, entries: Any, columns: Any, start: Any, stop: Any, x: Any) -> Any:
    """Return `total` minus the product of `x` and the row stored from `start` to `stop`."""
    for k in range(start, stop):
        total = total - load(x, columns[k]) * np.float64(entries[k])
    return total


@njit(inline="always")
def less_product(total: Any, rows: Rows, entries: Any, i: Any, x: Any) -> Any:
    """Return `total` minus the product of `x` and row i. `load` is quicker than indexing here."""
    return less_row(total, entries, rows[1], load(rows[0], i), load(rows[0], i + 1), x)


@njit(inline="always")
def _less_long_row(total: Any, entries: Any, columns: Any, start: Any, stop: Any, x: Any) -> Any:
    """Return what `less_row` does, using three sums so that no term waits for the one before."""
    second = third = total * 0.0
    for k in range(start, stop):
        total, second, third = second, third, total - load(x, columns[k]) * entries[k]
    return total + second + third


@compiled
def solve(factor: np.ndarray, shape: FactorRows, x: np.ndarray) -> None:
    """Replace the right-hand side `x`, which may be packed, with the solution."""
    starts, columns, pivots = shape
    for i in range(len(x)):
        store(x, i, _less_long_row(load(x, i), factor, columns, starts[i], pivots[i], x))
    for i in range(len(x) - 1, -1, -1):
        total = _less_long_row(load(x, i), factor, columns, pivots[i] + ONE, starts[i + 1], x)
        store(x, i, total * factor[pivots[i]])


@compiled
def carry(rows: Rows, rate: np.ndarray, explicit: np.ndarray, old: Any, new: Any) -> None:
    """Set `new` to `rate * old - explicit @ old`, the old state's part of a right-hand side."""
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


@small
def _add_changes(
    rows: Rows,
    per_time: float,
    slopes: tuple[np.ndarray, ...],
    old: np.ndarray,
    new: np.ndarray,
    i: int,
    total: Any,
) -> Any:
    """Return `total` plus what the derivatives of the four terms add to row i in one step."""
    starts, columns = rows
    d_storage, d_implicit, d_explicit, d_source = slopes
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
    return total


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
    """Set `right` to the right-hand side for one step's derivatives, by the product rule.

    `old` and `new` are the states around the step, and `current` holds the derivatives of `old`.
    `slopes` holds those of the balance's four terms, where an empty array stands for zeros.
    """
    carry(rows, rate, explicit, current, right)
    for i in range(len(new)):
        store(right, i, _add_changes(rows, per_time, slopes, old, new, i, load(right, i)))


@small
def _lessen_four(
    rows: Rows, entries: Any, states: np.ndarray, first: int, i: int, totals: tuple[Any, ...]
) -> tuple[Any, ...]:
    """Subtract row i's product with each of four states, from the `first` on, from its total."""
    (starts, columns), (a, b, c, d), size = rows, totals, states.shape[1]
    for k in range(load(starts, i), load(starts, i + 1)):
        entry, at = load(entries, k), first * size + load(columns, k)
        a, b = a - entry * load(states, at), b - entry * load(states, at + size)
        c, d = c - entry * load(states, at + 2 * size), d - entry * load(states, at + 3 * size)
    return a, b, c, d


@small
def _four_changes(
    rows: Rows,
    per_time: float,
    slopes: tuple[np.ndarray, ...],
    states: np.ndarray,
    step: int,
    changes: Any,
) -> None:
    """Fill `changes` with what `_add_changes` adds in each of four steps, from this one on."""
    d_storage, d_implicit, d_explicit, d_source = slopes
    size = states.shape[1]
    for i in range(size):
        given = load(d_source, i) if len(d_source) else load(changes, 0) * 0.0
        totals = given, given, given, given
        if len(d_implicit):
            totals = _lessen_four(rows, d_implicit, states, step + 1, i, totals)
        if len(d_explicit):
            totals = _lessen_four(rows, d_explicit, states, step, i, totals)
        for n, total in enumerate(totals):
            if len(d_storage):
                fall = states[step + n, i] - states[step + n + 1, i]
                total = total + load(d_storage, i) * (fall * per_time)
            store(changes, n * size + i, total)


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
    changes: np.ndarray,
    watched: np.ndarray,
    places: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Carry the derivatives in `current` through the steps of `advance`, with the same factor.

    `current` and `work` swap at every step, so an odd number of steps ends in `work`. After each
    step, the watched cells' derivatives go to `seen[places[step]]`, unless that place is negative.

    The terms' derivatives outgrow the fast cache, so each pass over them fills `changes` for four
    steps, as long as that many are left.
    """
    size = len(current)
    for step in range(len(places)):
        if step < len(places) // 4 * 4:
            if step % 4 == 0:
                _four_changes(rows, per_time, slopes, states, step, changes)
            carry(rows, rate, explicit, current, work)
            for i in range(size):
                store(work, i, load(work, i) + load(changes, step % 4 * size + i))
        else:
            old, new = states[step], states[step + 1]
            carry_slopes(rows, rate, per_time, explicit, slopes, old, new, current, work)
        current, work = work, current
        solve(factor, shape, current)
        if places[step] >= 0:
            for w in range(len(watched)):
                store(seen[places[step]], w, load(current, watched[w]))
