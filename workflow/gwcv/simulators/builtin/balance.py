"""A linear balance over the cells, which serves both water and solute:

storage * (new - old) / dt + implicit @ new + explicit @ old = source
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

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
    Cells are renumbered here so that the factors stay sparse or, if they are not to be
    `complete`, so that neighbours lie close.
    """

    def __init__(
        self, faces: Faces, stencils: Sequence[sparse.csr_array], complete: bool = True
    ) -> None:
        self.complete = complete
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


class SlopeBlock:
    """As many of a march's directions as the vector lanes hold."""

    def __init__(
        self, lanes: slice, terms: Sequence[Dual], state: Dual, watched: np.ndarray, kept: int
    ) -> None:
        self.lanes, self.watched = lanes, watched
        self._width = width = lanes.stop - lanes.start
        self.slopes = tuple(
            packed(np.zeros((0, width)) if t.slope is None else t.slope[:, lanes]) for t in terms
        )
        self.current, self.work, self.seen = (
            packed(np.broadcast_to(0.0, (*shape, width)))
            for shape in (state.value.shape, state.value.shape, (kept, len(watched)))
        )
        if state.slope is not None:
            self.unpacked(self.current)[:] = state.slope[:, lanes]

    def unpacked(self, items: np.ndarray) -> np.ndarray:
        return items["lanes"][..., : self._width]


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
        self._factors: dict[float, Any] = {}
        self._lanes = 0

    def _factorised(self, length: float, steps: int) -> Any:
        pattern, rate = self.pattern, self._storage.value / length
        return kernels.factorise(pattern.rows, self._implicit.value, rate, pattern.factor_rows)

    def _factor(self, step: float, steps: int = 1) -> Any:
        if step not in self._factors:
            # Save times interrupt a run of equal steps only briefly; other lengths do not recur.
            if len(self._factors) == 3:
                del self._factors[next(iter(self._factors))]
            self._factors[step] = self._factorised(step, steps)
        self._factors[step] = self._factors.pop(step)
        return self._factors[step]

    def _step(self, factor: Any, length: float) -> tuple[Any, ...]:
        rows, shape = self.pattern.rows, self.pattern.factor_rows
        return rows, factor, shape, self._storage.value, 1 / length, self._explicit.value

    def _advance(self, factor: Any, length: float, source: np.ndarray, states: np.ndarray) -> None:
        kernels.advance(*self._step(factor, length), source, states)

    def _advance_slopes(
        self, factor: Any, length: float, states: np.ndarray, block: SlopeBlock, places: np.ndarray
    ) -> None:
        vectors = states, block.current, block.work, block.watched, places, block.seen
        kernels.advance_slopes(*self._step(factor, length), block.slopes, *vectors)
        if len(places) % 2:
            block.current, block.work = block.work, block.current

    def march(
        self,
        start: Dual,
        source: Dual,
        steps: np.ndarray,
        watched: np.ndarray,
        kept: np.ndarray | None = None,
    ) -> tuple[Dual, Dual]:
        """The final state, and [step, cell] for the watched cells after the kept steps, or all."""
        pattern = self.pattern
        state, source = start[pattern.order], (source * self._free)[pattern.order]
        watched, kept = pattern.position[watched], np.arange(len(steps)) if kept is None else kept
        places = np.full(len(steps), -1)
        places[kept] = np.arange(len(kept))
        terms = (self._storage, self._implicit, self._explicit, source)
        widths = [part.slope.shape[1] for part in (state, *terms) if part.slope is not None]
        by_block = [
            SlopeBlock(lanes, terms, state, watched, len(kept))
            for lanes in blocks(max([self._lanes, *widths]))
        ]
        value, seen = state.value, np.empty((len(kept), len(watched)))
        for first, last in _equal_runs(steps, max(_STATE_BUDGET // len(value), 1)):
            length = float(f"{steps[first]:.9g}")
            factor = self._factor(length, int(np.sum(abs(steps - length) < 1e-8 * length)))
            states = np.empty((last - first + 1, len(value)))
            states[0] = value
            self._advance(factor, length, source.value, states)
            value, wanted = states[-1], np.flatnonzero(places[first:last] >= 0)
            seen[places[first + wanted]] = states[1 + wanted[:, None], watched]
            for block in by_block:
                self._advance_slopes(factor, length, states, block, places[first:last])
        if not by_block:
            return Dual(value[pattern.position]), Dual(seen)
        final = np.concatenate([block.unpacked(block.current) for block in by_block], axis=-1)
        slopes = np.concatenate([block.unpacked(block.seen) for block in by_block], axis=-1)
        return Dual(value, final)[pattern.position], Dual(seen, slopes)

    def advected(self, state: np.ndarray, length: float) -> np.ndarray:
        """The state after any advection that comes before a step's balance."""
        return state

    def outflow(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The implicit and explicit terms of each cell."""
        pattern, total = self.pattern, np.zeros(len(old))
        for entries, state in ((self._implicit, new), (self._explicit, old)):
            inflow = np.empty(len(state))
            kernels.carry(pattern.rows, 0 * state, entries.value, state[pattern.order], inflow)
            total -= inflow
        return total[pattern.position]


def _equal_runs(steps: np.ndarray, longest: int) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.abs(np.diff(steps)) > 1e-9 * steps[1:]) + 1
    bounds = np.union1d(np.append(changes, len(steps)), np.arange(0, len(steps), longest)).tolist()
    return list(pairwise(bounds))
