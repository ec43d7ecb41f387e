"""A Pattern records where a balance's matrix and its factors have entries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.dual import Dual, joined
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.march_cache import RecentMarches


class Places:
    """The places of the entries in a matrix and its factors, which are the same in every run.

    Unknowns are renumbered so that complete factors stay sparse, unless their new `position` is
    given. `entry_rows` holds the row of each entry in that numbering, and `entry` holds the entry
    that each given place adds to.
    """

    def __init__(
        self, size: int, row: np.ndarray, column: np.ndarray, position: np.ndarray | None = None
    ) -> None:
        if position is None:
            position, self.factor_rows = _factor_pattern(row, column, size)
        self.position, self.order = position, np.argsort(position)
        keys, self.entry = np.unique(position[row] * size + position[column], return_inverse=True)
        self.entry_rows, entry_columns = np.divmod(keys, size)
        starts = np.searchsorted(self.entry_rows, np.arange(size + 1))
        self.rows = starts.astype(np.uint64), entry_columns.astype(np.uint32)

    def matrix(self, entries: np.ndarray) -> Any:
        """Make a SciPy matrix of these entries."""
        starts, columns = (part.astype(np.int32) for part in self.rows)
        return sparse.csr_array((entries, columns, starts), (len(self.order),) * 2)


class Pattern(Places):
    """The places of a balance's entries.

    The flux along a connection is a sum of terms, each a coefficient times a stencil over cells.
    If the factors are not to be `complete`, neighbours in a lattice are numbered close together.
    """

    def __init__(
        self, links: Connections, stencils: Sequence[sparse.csr_array], complete: bool = True
    ) -> None:
        self.complete = complete
        self.recent = RecentMarches()
        size = links.cell_count
        terms = sparse.coo_array(sparse.vstack(stencils))
        link = terms.row % max(len(links), 1)
        cells = np.arange(size)
        row = np.concatenate([links.first[link], links.second[link], cells])
        column = np.concatenate([terms.col, terms.col, cells])
        position = None
        if not complete:
            shape = links.lattice.shape if links.lattice else (size,)
            longest_first = cells.reshape(shape).transpose(np.argsort(shape)[::-1])
            position = np.argsort(longest_first.ravel())
        super().__init__(size, row, column, position)
        coefficient = np.concatenate([terms.row, terms.row, terms.shape[0] + cells])
        weight = np.concatenate([terms.data, -terms.data, np.ones(size)])
        self._assembly = sparse.csr_array((weight, (self.entry, coefficient)))

    def assemble(self, coefficients: Sequence[Dual], loss: Dual, held: np.ndarray) -> Dual:
        """Sum the terms and each cell's loss into entries. The rows of `held` cells are zero."""
        entries = joined([*coefficients, loss]).mapped(self._assembly)
        unused = np.flatnonzero(held[self.order][self.entry_rows])
        entries.value[unused] = 0
        if entries.slope is not None:
            entries.slope[unused] = 0
        return entries


def _factor_pattern(
    row: np.ndarray, column: np.ndarray, size: int
) -> tuple[np.ndarray, kernels.FactorRows]:
    """Let SuperLU order the cells and find the fill, on a matrix in which nothing cancels."""
    links = sparse.csc_array((np.ones(len(row)), (row, column)), shape=(size, size))
    links = ((links + links.T) > 0).astype(float)
    laplacian = sparse.csc_array(sparse.diags_array(links.sum(axis=0) + 1e-6) - links)
    lu = splu(laplacian, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    filled = sparse.csr_array(abs(lu.L) + abs(lu.L.T))
    filled.sort_indices()
    pivots = np.flatnonzero(filled.indices == np.repeat(np.arange(size), np.diff(filled.indptr)))
    rows = filled.indptr.astype(np.uint64), filled.indices.astype(np.uint32)
    return lu.perm_c.astype(np.int64), (*rows, pivots.astype(np.uint64))
