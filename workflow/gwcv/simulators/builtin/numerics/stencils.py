"""Constant sparse operators that carry values between cells and their connections."""

from functools import cached_property

import numpy as np
from scipy import sparse

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.dual import Dual

Weights = np.ndarray | float


def stencil(count: int, columns: int, *terms: tuple[np.ndarray, Weights]) -> sparse.csr_array:
    """Make an operator of `count` rows. Each term gives a column and a weight for every row."""
    weights = np.concatenate([np.broadcast_to(weight, count) for _, weight in terms])
    cells = np.concatenate([cell for cell, _ in terms])
    rows, used = np.tile(np.arange(count), len(terms)), weights != 0
    return sparse.csr_array((weights[used], (rows[used], cells[used])), shape=(count, columns))


def at_ends(links: Connections, first: Weights, second: Weights) -> sparse.csr_array:
    """Make the operator that sums, with these weights, the values at each connection's ends."""
    return stencil(len(links), links.cell_count, (links.first, first), (links.second, second))


class EndSum:
    """A weighted sum of the values at each connection's two ends, which can tell them apart.

    `places` and `weights` are [end, connection]. The places are among `size` values.
    """

    def __init__(self, places: np.ndarray, weights: np.ndarray, size: int) -> None:
        self._places, self._weights, self._size = places, weights, size

    @cached_property
    def matrix(self) -> sparse.csr_array:
        starts = np.arange(0, self._places.size + 1, 2)
        parts = self._weights.T.ravel(), self._places.T.ravel(), starts
        return sparse.csr_array(parts, (len(starts) - 1, self._size))

    def __call__(self, values: Dual, by_end: bool = False) -> Dual:
        """Sum the values. If `by_end`, their one slope must be by something of each cell's own.

        The sum then has two slopes: by the first cell's head, say, and by the second's. They are
        the derivatives of one connection alone, so they hold however the cells are arranged.
        """
        first, second = self._terms(values.value)
        if values.slope is None:
            return Dual(first + second)
        slope = self._terms(values.slope[:, 0]).T if by_end else self.matrix @ values.slope
        return Dual(first + second, slope)

    def _terms(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self._weights * values.take(self._places, mode="clip"))


def at_end(values: Dual, ends: np.ndarray, end: int, by_end: bool) -> Dual:
    """Return the cells' values at one end of each connection. `EndSum` explains `by_end`."""
    found = values[ends[end]]
    if by_end and found.slope is not None:
        return Dual(found.value, found.slope * np.eye(2)[end])
    return found


def into_cells(amounts: Dual, cells: np.ndarray, size: int) -> Dual:
    """Add each amount into its cell."""
    if amounts.slope is None:
        return Dual(np.bincount(cells, amounts.value, size).astype(float, copy=False))
    count = len(cells)
    return amounts.mapped(
        sparse.csc_array((np.ones(count), cells, np.arange(count + 1)), (size, count))
    )
