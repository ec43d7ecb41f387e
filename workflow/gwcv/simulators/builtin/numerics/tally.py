"""Add up the terms of a balance in place, since their slopes are too large to copy for each."""

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.numerics.compiling import compiled


class Tally(Dual):
    """A sum for each unknown, which starts at zero. It owns its arrays, and changes them.

    Each term goes to the unknowns at its `places`, or else to the first ones in order.
    """

    __slots__ = ()

    def __init__(self, size: int) -> None:
        super().__init__(np.zeros(size))

    def add(self, amounts: Dual, places: np.ndarray | None = None) -> None:
        if places is None:
            self.value[: len(amounts.value)] += amounts.value
        else:
            np.add.at(self.value, places, amounts.value)
        if amounts.slope is not None:
            self.follow(amounts, np.ones(len(amounts.value)), places)

    def follow(self, cause: Dual, rates: np.ndarray, places: np.ndarray | None = None) -> None:
        """Add the slopes of a term that changes at these `rates` with each value of its `cause`."""
        if cause.slope is None:
            return
        places = np.arange(len(rates)) if places is None else places.astype(np.int64, copy=False)
        rows = np.ascontiguousarray(cause.slope)
        assert len(rows) == len(places) == len(rates)
        _add_rows(rows, rates, places, self._slopes(rows.shape[1]))

    def exchange(self, cause: Dual, lanes: slice, ends: np.ndarray, rates: np.ndarray) -> None:
        """Add the slopes of the flows along connections, from the first of their `ends`.

        Each flow changes at these `rates`, as [connection, end], with the cause in its two cells.
        Outside these `lanes`, the cause has no slopes.
        """
        assert cause.slope is not None and rates.shape == ends.shape[::-1]
        rows, rates = np.ascontiguousarray(cause.slope), np.ascontiguousarray(rates)
        _exchange_rows(rows, lanes.start, lanes.stop, ends, rates, self._slopes(rows.shape[1]))

    def _slopes(self, width: int) -> np.ndarray:
        if self.slope is None:
            self.slope = np.zeros((len(self.value), width))
        assert self.slope.shape[1] == width
        return self.slope

    def clear(self, places: np.ndarray) -> None:
        """Set the sums at these places back to zero."""
        self.value[places] = 0
        if self.slope is not None:
            self.slope[places] = 0


@compiled
def _add_rows(rows: np.ndarray, rates: np.ndarray, places: np.ndarray, sums: np.ndarray) -> None:
    for k in range(len(rates)):
        rate, place = rates[k], np.uint64(places[k])
        if rate:
            for lane in range(rows.shape[1]):
                sums[place, lane] += rate * rows[k, lane]


@compiled
def _exchange_rows(
    rows: np.ndarray, start: int, stop: int, ends: np.ndarray, rates: np.ndarray, sums: np.ndarray
) -> None:
    for k in range(len(rates)):
        first, second = np.uint64(ends[0, k]), np.uint64(ends[1, k])
        by_first, by_second = rates[k, 0], rates[k, 1]
        if by_first or by_second:
            for lane in range(np.uint64(start), np.uint64(stop)):
                flow = by_first * rows[first, lane] + by_second * rows[second, lane]
                sums[first, lane] -= flow
                sums[second, lane] += flow
