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
    """A weighted sum of the values at each connection's two ends, which can tell them apart."""

    def __init__(self, links: Connections, first: Weights, second: Weights) -> None:
        self.matrix, self._second = at_ends(links, first, second), links.second

    @cached_property
    def _by_end(self) -> sparse.csr_array:
        """The same operator with two rows for each connection, one for each end."""
        terms, (count, columns) = self.matrix.tocoo(), self.matrix.shape
        rows = 2 * terms.row + (terms.col == self._second[terms.row])
        return sparse.csr_array((terms.data, (rows, terms.col)), shape=(2 * count, columns))

    def __call__(self, values: Dual, by_end: bool = False) -> Dual:
        """Sum the values. If `by_end`, their one slope must be by each cell's own head.

        The sum then has two slopes: by the first cell's head, and by the second's. They are the
        derivatives of one connection alone, so they hold however the cells are arranged.
        """
        if not by_end or values.slope is None:
            return values.mapped(self.matrix)
        return Dual(self.matrix @ values.value, (self._by_end @ values.slope[:, 0]).reshape(-1, 2))


def into_cells(amounts: Dual, cells: np.ndarray, size: int) -> Dual:
    """Add each amount into its cell."""
    if amounts.slope is None:
        return Dual(np.bincount(cells, amounts.value, size).astype(float))
    count = len(cells)
    return amounts.mapped(
        sparse.csc_array((np.ones(count), cells, np.arange(count + 1)), (size, count))
    )
