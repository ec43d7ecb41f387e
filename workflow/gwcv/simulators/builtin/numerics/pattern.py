"""A Pattern records where a balance's matrix and its factors have entries."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import spilu

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.dual import Dual, joined
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.panels import Panels
from gwcv.simulators.builtin.numerics.recent import Recent

# The factors and states of the latest runs of equal time steps hold at most this many numbers.
_KEPT_NUMBERS = 4_000_000


class Places:
    """The places of the entries in a matrix and its factors, which are the same in every run.

    Unknowns are renumbered so that complete factors stay sparse, unless their new `position` is
    given. `entry_rows` holds the row of each entry in that numbering, and `entry` holds the entry
    that each given place adds to. Every diagonal must be among the places. If they are to be
    `symmetric`, the mirror image of each is added.
    """

    def __init__(
        self,
        size: int,
        row: np.ndarray,
        column: np.ndarray,
        position: np.ndarray | None = None,
        symmetric: bool = False,
    ) -> None:
        self.position = sparsest_numbering(size, row, column) if position is None else position
        self.order = np.argsort(self.position)
        row, column = self.position[row], self.position[column]
        numbered = _graph(size, row, column)
        numbered = numbered + numbered.T if symmetric else numbered
        numbered.data = np.arange(numbered.nnz)
        self.entry = numbered[row, column]
        self.entry_rows = np.repeat(np.arange(size), np.diff(numbered.indptr))
        self.rows = compressed(numbered)

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The entry on each row's diagonal."""
        return np.flatnonzero(self.entry_rows == self.rows[1]).astype(np.uint64)

    @cached_property
    def mirror(self) -> np.ndarray:
        """The entry opposite each one across the diagonal, if the places are symmetric."""
        return np.asarray(self.matrix(np.arange(len(self.entry_rows))).tocsc().data, np.uint32)

    @cached_property
    def factor_rows(self) -> kernels.FactorRows:
        """The places of the entries in complete factors."""
        graph = self.matrix(np.ones(len(self.entry_rows), bool))
        return kernels.filled(compressed(graph + graph.T))

    @cached_property
    def panels(self) -> Panels:
        """The places of the complete factors' entries, arranged for many steps."""
        return Panels(self.factor_rows)

    def matrix(self, entries: np.ndarray) -> Any:
        """Make a SciPy matrix of these entries."""
        starts, columns = (part.astype(np.int32) for part in self.rows)
        return sparse.csr_array((entries, columns, starts), (len(self.order),) * 2)


class Pattern(Places):
    """The places of a balance's entries.

    The flux along a connection is a sum of terms, each a coefficient times a stencil over cells.
    If the factors are not to be `complete`, neighbours are numbered close together.
    """

    def __init__(
        self, links: Connections, stencils: Sequence[sparse.csr_array], complete: bool = True
    ) -> None:
        self.complete = complete
        self.recent = Recent[tuple[np.ndarray, np.ndarray]](_KEPT_NUMBERS)
        size = links.cell_count
        terms = sparse.coo_array(sparse.vstack(stencils))
        link = terms.row % max(len(links), 1)
        cells = np.arange(size)
        row = np.concatenate([links.first[link], links.second[link], cells])
        column = np.concatenate([terms.col, terms.col, cells])
        super().__init__(size, row, column, None if complete else _close_numbering(links))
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


def _graph(size: int, row: np.ndarray, column: np.ndarray) -> Any:
    return sparse.csr_array((np.ones(len(row), bool), (row, column)), shape=(size, size))


def sparsest_numbering(size: int, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Return a position for each unknown that keeps complete factors sparse.

    SciPy gives SuperLU's ordering only with factors, so it is asked for ones that hold nothing.
    """
    graph = _graph(size, row, column)
    stand_in = sparse.csc_array(graph + graph.T, dtype=float)
    stand_in.setdiag(1e9)
    settings = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}, "panel_size": 1}
    factors = spilu(stand_in, 1.0, 1.0, permc_spec="MMD_AT_PLUS_A", relax=1, **settings)
    return np.asarray(factors.perm_c, np.int64)


def banded_numbering(size: int, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, float]:
    """Number the unknowns as a front sweeps across the mesh. Also return the front's mean width."""
    position = np.argsort(reverse_cuthill_mckee(_graph(size, row, column)))
    earliest = np.arange(size)
    ends = position[row], position[column]
    np.minimum.at(earliest, np.maximum(*ends), np.minimum(*ends))
    return position, float(np.mean(np.arange(size) - earliest))


def _close_numbering(links: Connections) -> np.ndarray:
    """Number the cells so that neighbours lie close. On a lattice, its own order is quickest."""
    if not links.lattice:
        return banded_numbering(links.cell_count, links.first, links.second)[0]
    shape = links.lattice.shape
    longest_first = np.arange(links.cell_count).reshape(shape).transpose(np.argsort(shape)[::-1])
    return np.argsort(longest_first.ravel())


def compressed(matrix: sparse.csr_array) -> kernels.Rows:
    """Return the places of a SciPy matrix's entries, as the compiled loops take them."""
    return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
