"""An iterative solver for transport on grids that are too large to factorise completely.

It uses incomplete LU factors, which leave out their small entries. Storage makes a transport
matrix so diagonally dominant that those entries fall off fast. A time step that starts from the
trend of the steps before then needs only one or two corrections.
"""

from typing import Any

import numpy as np

from gwcv.errors import RunError
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.kernels import Rows, less_row
from gwcv.simulators.builtin.numerics.lanes import load, store

# A step may leave this much error, relative to the norm of the values or of each derivative.
VALUE_TOLERANCE, SLOPE_TOLERANCE = 1e-8, 1e-6
# Entries below this share of their row's diagonal are left out. The finer factors cost more to
# make, which only many steps repay.
_FINE, _COARSE, _MANY_STEPS = 1e-4, 3e-3, 8
# The factors are made finer until a correction leaves at most this share of an error.
_SLOWEST_CONTRACTION = 0.3
_MOST_CORRECTIONS = 100


class Trend:
    """A vector's rate of change in the last step, and how much that rate changed."""

    def __init__(self, like: np.ndarray) -> None:
        self.rate, self.change, self.work = (np.zeros_like(like) for _ in range(3))


class Incomplete:
    """A matrix with incomplete factors that are fine enough for corrections to converge fast."""

    def __init__(self, rows: Rows, entries: np.ndarray, extra: np.ndarray, steps: int) -> None:
        """Factorise the matrix with `extra` added to its diagonal, for about this many steps."""
        self._matrix = rows, entries, extra
        smallest, room = _FINE if steps >= _MANY_STEPS else _COARSE, 4 * len(entries)
        while True:
            halves = [
                (
                    np.zeros(len(extra) + 1, np.uint64),
                    np.empty(room, np.uint32),
                    np.empty(room, "f4"),
                )
                for _ in range(2)
            ]
            self._factors = *halves, np.empty(len(extra))
            if not _factorise(*self._matrix, smallest, *self._factors):
                room *= 4
                continue
            self._contraction = self._measured_contraction()
            if self._contraction <= _SLOWEST_CONTRACTION:
                return
            if not np.isfinite(entries).all() or smallest < 1e-12:
                raise RunError("the transport equations have no solution for these properties")
            smallest /= 20

    def _measured_contraction(self) -> float:
        """Return the largest share of a random error that is left after one correction."""
        error = np.random.default_rng(0).random(len(self._matrix[2]))
        trend, nothing = Trend(error), np.zeros_like(error)
        sizes = np.sqrt([self._correct(nothing, error, trend, 1.0)[0, 0] for _ in range(4)])
        return float(np.max(sizes[1:] / np.maximum(sizes[:-1], 1e-12 * sizes[0])))

    def _correct(self, right: np.ndarray, x: np.ndarray, trend: Trend, length: float) -> np.ndarray:
        """Correct `x` once, and return each lane's sums of squares of the correction and of `x`."""
        sizes = np.zeros(2, x.dtype)
        vectors = right, x, trend.rate, trend.change, trend.work, sizes
        _correct(*self._matrix, *self._factors, 1 / length, *vectors)
        return sizes.view(float).reshape(2, -1)

    def solve(self, right: np.ndarray, x: np.ndarray, trend: Trend, length: float) -> None:
        """Move `x` in place from the start of a time step to its end, and update its trend."""
        tolerance = VALUE_TOLERANCE if x.dtype == float else SLOPE_TOLERANCE
        left_over = self._contraction / (1 - self._contraction)
        _predict(x, trend.rate, trend.change, length)
        for _ in range(_MOST_CORRECTIONS):
            correction, result = np.sqrt(self._correct(right, x, trend, length))
            # The tiny term ends the corrections when the vector is so small that it underflows.
            if (left_over * correction <= tolerance * result + 1e-100).all():
                return
        raise RunError("the transport equations do not converge for these properties")


@compiled
def _factorise(
    rows: Rows,
    entries: np.ndarray,
    extra: np.ndarray,
    smallest: float,
    lower: Any,
    upper: Any,
    per_pivot: np.ndarray,
) -> bool:
    """Fill `lower`, `upper` and `per_pivot` with the factors, and return whether they had room.

    An entry that is left out is added to the diagonal, which keeps the row's sum. The rows of both
    L and U are divided by their pivots, so that their entries suit single precision.
    """
    (starts, columns), size = rows, len(extra)
    # `following` links a row's columns in order, in a list that starts and ends at `size`.
    work, following = np.zeros(size), np.empty(size + 1, np.int64)
    used_lower = used_upper = 0
    for i in range(size):
        last: Any = size
        for k in range(starts[i], starts[i + 1]):
            j = np.int64(columns[k])
            if entries[k] != 0 or j == i:
                work[j], following[last], last = entries[k], j, j
        following[last] = size
        work[i] += extra[i]
        least, first_lower, first_upper = smallest * abs(work[i]), used_lower, used_upper
        j = following[size]
        while j < size:
            if max(used_lower, used_upper) == len(lower[1]):
                return False
            entry = work[j]
            if j != i:
                work[j] = 0.0
                if abs(entry) <= least:
                    work[i] += entry
                elif j > i:
                    upper[1][used_upper], work[j] = j, entry
                    used_upper += 1
                else:
                    lower[1][used_lower], work[j] = j, entry
                    used_lower += 1
                    last = j
                    for m in range(upper[0][j], upper[0][j + 1]):
                        column = np.int64(upper[1][m])
                        while following[last] <= column:
                            last = following[last]
                        if last != column:
                            following[column], following[last] = following[last], column
                            last = column
                        work[column] -= entry * upper[2][m]
            j = following[j]
        per_pivot[i], work[i] = 1 / work[i], 0.0
        for half, start, stop in (
            (lower, first_lower, used_lower),
            (upper, first_upper, used_upper),
        ):
            half[0][i + 1] = stop
            for m in range(start, stop):
                half[2][m], work[half[1][m]] = work[half[1][m]] * per_pivot[i], 0.0
    return True


@compiled
def _predict(x: Any, rate: Any, change: Any, length: float) -> None:
    """Extrapolate `x` and its rate of change over one time step."""
    for i in range(len(x)):
        store(rate, i, load(rate, i) + load(change, i))
        store(x, i, load(x, i) + load(rate, i) * length)


@compiled
def _correct(
    rows: Rows,
    entries: np.ndarray,
    extra: np.ndarray,
    lower: Any,
    upper: Any,
    per_pivot: np.ndarray,
    per_time: float,
    right: Any,
    x: Any,
    rate: Any,
    change: Any,
    work: Any,
    sizes: Any,
) -> None:
    """Solve for the residual with the factors, and add that correction to `x` and its trend."""
    starts, columns = rows
    for i in range(len(x)):
        left = load(right, i) - load(x, i) * extra[i]
        left = less_row(left, entries, columns, starts[i], starts[i + 1], x) * per_pivot[i]
        store(work, i, less_row(left, lower[2], lower[1], lower[0][i], lower[0][i + 1], work))
    moved, reached = load(sizes, 0), load(sizes, 1)
    for i in range(len(x) - 1, -1, -1):
        step = load(work, i)
        # The nearest column goes last, since the row before has only just given its value.
        for k in range(np.int64(upper[0][i + 1]) - 1, np.int64(upper[0][i]) - 1, -1):
            step = step - load(work, load(upper[1], k)) * np.float64(load(upper[2], k))
        new = load(x, i) + step
        store(work, i, step)
        store(x, i, new)
        store(rate, i, load(rate, i) + step * per_time)
        store(change, i, load(change, i) + step * per_time)
        moved, reached = moved + step * step, reached + new * new
    store(sizes, 0, moved)
    store(sizes, 1, reached)
