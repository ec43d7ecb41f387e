"""Solve for a change of head, by complete factors or by multigrid, whichever should be quicker.

The choice depends only on the sizes and on what is asked, so every run can be repeated exactly.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.aquifer.connections import Connections
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.coarsening import Coarsening, coarsenings
from gwcv.simulators.builtin.numerics.lanes import blocks, packed
from gwcv.simulators.builtin.numerics.multigrid import Multigrid
from gwcv.simulators.builtin.numerics.pattern import Places, banded_numbering
from gwcv.simulators.protocol import NotCovered

# Work is counted in the multiplications of a complete factorisation, some 3e9 to the second.
# Below the least, iteration saves nothing. Above the most, the factors take too much memory.
_LEAST_WORK, _MOST_WORK = 3e6, 1e9
# Where iteration fails, factors are the last resort up to this much work.
_UTMOST_WORK = 1e11
# This is what iteration costs for each unknown, beyond what a solve with ready factors does.
_WORK_A_VECTOR, _WORK_A_BLOCK = 400, 2000
# Cells are grouped afresh once this share of the entries has changed by this factor.
_DRIFTED_SHARE, _DRIFT = 0.05, 4.0


@dataclass(frozen=True)
class _Grids:
    """The coarser grids, with the entries and the held unknowns that they were made for."""

    steps: list[Coarsening]
    entries: np.ndarray
    held: np.ndarray

    def suit(self, entries: np.ndarray, held: np.ndarray) -> bool:
        # A sample is enough. Its stride is a prime, so that it meets every kind of entry.
        old, new = np.abs(self.entries[::13]), np.abs(entries[::13])
        drifted = np.maximum(old, new) > _DRIFT * np.minimum(old, new)
        return np.array_equal(held, self.held) and bool(drifted.mean() <= _DRIFTED_SHARE)


class HeadSolver:
    """The linear solver for one aquifer's heads.

    The matrix has entries at these `rows` and `columns`, which include each diagonal. Entries at
    one place add up. Unknowns after the cells of `links` belong to streams, lakes and wells.
    """

    def __init__(
        self, size: int, rows: np.ndarray, columns: np.ndarray, links: Connections
    ) -> None:
        # Unknowns that are joined to no other, as inactive cells are, stay out of the work.
        joined, across = np.zeros(size, bool), rows != columns
        joined[rows[across]] = joined[columns[across]] = joined[0] = True
        self._alone, unknowns = np.flatnonzero(~joined), np.flatnonzero(joined)
        inside, number = joined[rows], np.cumsum(joined) - 1
        row, column = number[rows[inside]], number[columns[inside]]
        # Bodies come last, since a lake would join cells that lie far apart.
        cells = int(joined[: links.cell_count].sum())
        between = np.maximum(row, column) < cells
        position, width = banded_numbering(cells, row[between], column[between])
        position = np.append(position, np.arange(cells, len(unknowns)))
        ends = np.append(row, column), np.append(column, row)
        self._places = places = Places(len(unknowns), *ends, position)
        self._unknowns, self._is_body = unknowns[places.order], places.order >= cells
        # The diagonals of the lone unknowns are summed after the entries of the others.
        self._entry = len(places.entry_rows) + np.cumsum(~joined)[rows] - 1
        self._entry[inside] = places.entry[: len(row)]
        # The factor is measured, on one and many layers of lattices and Voronoi meshes.
        self._work = 30 * width**3

    def prepared(
        self,
        values: np.ndarray,
        held: np.ndarray,
        earlier: "PreparedMatrix | None" = None,
        uses: int = 1,
    ) -> "PreparedMatrix":
        """Prepare to solve with these entries, in about this many `uses`.

        The `held` unknowns keep their values. The coarse grids of a similar, `earlier` matrix are
        used again while they suit.
        """
        places, sums = self._places, np.bincount(self._entry, values)
        entries, lone = np.split(sums, [len(places.entry_rows)])
        lone[held[self._alone]] = 1.0
        if (held := held[self._unknowns]).any():
            own = np.flatnonzero(held[places.entry_rows])
            entries[own] = entries[places.mirror[own]] = 0.0
            entries[places.diagonal[held]] = 1.0
        if not np.isfinite(entries).all():
            raise _unsolved()
        if self._factors_pay(uses * _WORK_A_VECTOR):
            return PreparedMatrix(self, entries, lone, uses, None)
        grids = earlier.grids if earlier else None
        if not (grids and grids.suit(entries, held)):
            grids = _Grids(coarsenings(places, entries, self._is_body & ~held), entries, held)
        return PreparedMatrix(self, entries, lone, uses, grids)

    def _factors_pay(self, saving: float) -> bool:
        """Return whether complete factors are worth making, if they save this for each unknown."""
        return self._work < min(_LEAST_WORK + saving * len(self._unknowns), _MOST_WORK)

    @cached_property
    def _sparsest(self) -> Places:
        """The same places, renumbered for complete factors."""
        return Places(len(self._unknowns), self._places.entry_rows, self._places.rows[1])


class PreparedMatrix:
    """A matrix that is ready to be solved with.

    Threads may share it, since no answer depends on what it was asked before.
    """

    def __init__(
        self,
        solver: HeadSolver,
        entries: np.ndarray,
        lone: np.ndarray,
        uses: int,
        grids: _Grids | None,
    ) -> None:
        self._solver, self._entries, self._lone, self._uses = solver, entries, lone, uses
        self.grids = grids
        self._multigrid = Multigrid(solver._places, entries, grids.steps) if grids else None
        self._factor: np.ndarray | None = None

    def solve(self, surplus: np.ndarray, reduction: float, small: float) -> np.ndarray:
        """Return the change that meets a surplus, which is a vector or [unknown, direction].

        Its error is about `reduction` times its size at most, or `small` in units of head.
        """
        solver, change = self._solver, np.zeros(surplus.shape)
        unknowns, alone = solver._unknowns, solver._alone
        with np.errstate(all="ignore"):
            change[alone] = (surplus[alone].T / self._lone).T
            if surplus.ndim == 1:
                change[unknowns] = self._solution(surplus[unknowns], True, reduction, small)
            else:
                parts = blocks(surplus.shape[1])
                iterate = not solver._factors_pay(self._uses * len(parts) * _WORK_A_BLOCK)
                for part in parts:
                    found = self._solution(
                        packed(surplus[unknowns, part]), iterate, reduction, small
                    )
                    change[unknowns, part] = found["lanes"][:, : part.stop - part.start]
        if not np.isfinite(change).all():
            raise _unsolved()
        return change

    def _solution(
        self, right: np.ndarray, iterate: bool, reduction: float, small: float
    ) -> np.ndarray:
        """Solve for one vector or packed block of the joined unknowns."""
        if iterate and self._multigrid:
            if (found := self._multigrid.solution(right, reduction, small)) is not None:
                return found
            if self._solver._work > _UTMOST_WORK:
                raise _unsolved()
        places = self._solver._sparsest
        if self._factor is None:
            entries, nothing = np.bincount(places.entry, self._entries), np.zeros(len(right))
            self._factor = kernels.factorise(places.rows, entries, nothing, places.factor_rows)
        x = right.take(places.order)
        kernels.solve(self._factor, places.factor_rows, x)
        return x.take(places.position)


def _unsolved() -> NotCovered:
    return NotCovered("the built-in simulator's heads do not converge")
