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
        if self.slope is None:
            self.slope = np.zeros((len(self.value), cause.slope.shape[1]))
        places = np.arange(len(rates)) if places is None else places.astype(np.int64, copy=False)
        assert cause.slope.shape == (len(rates), self.slope.shape[1]) and len(places) == len(rates)
        _add_rows(np.ascontiguousarray(cause.slope), rates, places, self.slope)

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
