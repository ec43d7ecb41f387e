"""Where a balance's matrix and its factors have entries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.dual import Dual, joined
from gwcv.simulators.builtin.numerics.faces import Faces
from gwcv.simulators.builtin.numerics.march_cache import RecentMarches


class Pattern:
    """What stays the same from run to run: where the matrix and its factors have entries.

    The flux across a face is a sum of terms, each a coefficient times a stencil over cells.
    Cells are renumbered here so that the factors stay sparse or, if they are not to be
    `complete`, so that neighbours lie close.
    """

    def __init__(
        self, faces: Faces, stencils: Sequence[sparse.csr_array], complete: bool = True
    ) -> None:
        self.complete = complete
        self.recent = RecentMarches()
        size = faces.cell_count
        terms = sparse.coo_array(sparse.vstack(stencils))
        face = terms.row % max(faces.count, 1)
        cells = np.arange(size)
        row = np.concatenate([faces.first[face], faces.second[face], cells])
        column = np.concatenate([terms.col, terms.col, cells])
        if complete:
            self.position, self.factor_rows = _factor_pattern(row, column, size)
        else:
            longest_first = np.argsort(faces.shape)[::-1]
            self.position = np.argsort(cells.reshape(faces.shape).transpose(longest_first).ravel())
        self.order = np.argsort(self.position)
        keys, entry = np.unique(
            self.position[row] * size + self.position[column], return_inverse=True
        )
        entry_rows, entry_columns = np.divmod(keys, size)
        self.entry_cells = self.order[entry_rows]
        self.rows = (
            np.searchsorted(entry_rows, np.arange(size + 1)).astype(np.uint64),
            entry_columns.astype(np.uint32),
        )
        coefficient = np.concatenate([terms.row, terms.row, terms.shape[0] + cells])
        weight = np.concatenate([terms.data, -terms.data, np.ones(size)])
        self._assembly = sparse.csr_array((weight, (entry, coefficient)))

    def matrix(self, entries: np.ndarray) -> Any:
        starts, columns = (part.astype(np.int32) for part in self.rows)
        return sparse.csr_array((entries, columns, starts), (len(self.order),) * 2)

    def assemble(self, coefficients: Sequence[Dual], loss: Dual, held: np.ndarray) -> Dual:
        """Matrix entries for these terms plus a loss from each cell; none in `held` cells."""
        entries = joined([*coefficients, loss]).mapped(self._assembly)
        unused = np.flatnonzero(held[self.entry_cells])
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
    rows = (
        filled.indptr.astype(np.uint64),
        filled.indices.astype(np.uint32),
        pivots.astype(np.uint64),
    )
    return lu.perm_c.astype(np.int64), rows
