"""A linear balance over the cells, which serves both water and solute:

storage * (new - old) / dt + implicit @ new + explicit @ old = source
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gwcv.simulators.builtin import kernels
from gwcv.simulators.builtin.dual import Dual, joined
from gwcv.simulators.builtin.faces import Faces
from gwcv.simulators.builtin.lanes import blocks, packed

# Bounds the states held at once, in numbers.
_STATE_BUDGET = 4_000_000


class Pattern:
    """What stays the same from run to run: where the matrix and its factors have entries.

    The flux across a face is a sum of terms, each a coefficient times a stencil over cells.
    Cells are renumbered here so that the factors stay sparse.
    """

    def __init__(self, faces: Faces, stencils: Sequence[sparse.csr_array]) -> None:
        size = faces.cell_count
        terms = sparse.coo_array(sparse.vstack(stencils))
        face = terms.row % max(faces.count, 1)
        cells = np.arange(size)
        row = np.concatenate([faces.first[face], faces.second[face], cells])
        column = np.concatenate([terms.col, terms.col, cells])
        self.position, self.factor_rows = _factor_pattern(row, column, size)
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


class Balance:
    """The balance with its coefficients set. Held cells keep the value that they have."""

    def __init__(
        self,
        pattern: Pattern,
        held: np.ndarray,
        storage: Dual,
        implicit: Dual,
        explicit: Dual | None = None,
    ) -> None:
        self.pattern = pattern
        self._free = ~held
        self._storage = (storage * self._free + held)[pattern.order]
        self._implicit = implicit
        self._explicit = explicit or Dual(np.zeros(0))
        self._factors: dict[float, np.ndarray] = {}

    def _factor(self, step: float) -> np.ndarray:
        if step not in self._factors:
            # Save times interrupt a run of equal steps only briefly; other lengths do not recur.
            if len(self._factors) == 3:
                del self._factors[next(iter(self._factors))]
            self._factors[step] = kernels.factorise(
                self.pattern.rows,
                self._implicit.value,
                self._storage.value / step,
                self.pattern.factor_rows,
            )
        self._factors[step] = self._factors.pop(step)
        return self._factors[step]

    def march(
        self, start: Dual, source: Dual, steps: np.ndarray, watched: np.ndarray
    ) -> tuple[Dual, Dual]:
        """The final state, and the watched cells after each step as [step, cell]."""
        pattern = self.pattern
        state, source = start[pattern.order], (source * self._free)[pattern.order]
        watched = pattern.position[watched]
        parts = (state, self._storage, self._implicit, self._explicit, source)
        lanes = max((part.slope.shape[1] for part in parts if part.slope is not None), default=0)

        value = state.value
        final = np.zeros((len(value), lanes)) if state.slope is None else state.slope
        seen = np.empty((len(steps), len(watched)))
        seen_slope = np.empty((*seen.shape, lanes))
        given = (self._storage, self._implicit, self._explicit, source)
        slopes = [np.zeros((0, lanes)) if part.slope is None else part.slope for part in given]
        by_block = [
            (block, [packed(slope[:, block]) for slope in slopes]) for block in blocks(lanes)
        ]
        for first, last in _equal_runs(steps, max(_STATE_BUDGET // len(value), 1)):
            length = float(f"{steps[first]:.9g}")
            factor = self._factor(length)
            step = (
                pattern.rows,
                factor,
                pattern.factor_rows,
                self._storage.value,
                1 / length,
                self._explicit.value,
            )
            states = np.empty((last - first + 1, len(value)))
            states[0] = value
            kernels.advance(*step, source.value, states)
            value, seen[first:last] = states[-1], states[1:, watched]
            for block, packed_slopes in by_block:
                current, out = packed(final[:, block]), packed(seen_slope[first:last, :, block])
                kernels.advance_slopes(*step, tuple(packed_slopes), states, current, watched, out)
                width = block.stop - block.start
                final[:, block] = current["lanes"][:, :width]
                seen_slope[first:last, :, block] = out["lanes"][..., :width]
        end = Dual(value, final if lanes else None)[pattern.position]
        return end, Dual(seen, seen_slope if lanes else None)


def _equal_runs(steps: np.ndarray, longest: int) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.abs(np.diff(steps)) > 1e-9 * steps[1:]) + 1
    bounds = np.union1d(np.append(changes, len(steps)), np.arange(0, len(steps), longest)).tolist()
    return list(pairwise(bounds))
