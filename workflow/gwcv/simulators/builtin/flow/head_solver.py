"""Solve for a change of head, by complete factors or by multigrid, whichever should be quicker.

The choice depends only on the sizes and on what is asked, so every run can be repeated exactly.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import EllipsisType

import numpy as np

from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.coarsening import Coarsening, coarsenings
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.lanes import WIDE, blocks, gathered, numbers, scatter
from gwcv.simulators.builtin.numerics.multigrid import Multigrid
from gwcv.simulators.builtin.numerics.pattern import Places, banded_numbering
from gwcv.simulators.protocol import NotCovered

# These measured costs are in nanoseconds, but only their ratios matter. Complete factors cost this
# for each unknown, and this times the cube of the width of a front that sweeps across the mesh.
_FACTOR_WORK, _FRONT_WORK = 60, 3.5
# That can be several times too much. Where it is below the first figure, the factors' entries and
# the products that make them are counted, and cost the other two.
_WORTH_COUNTING, _ENTRY_WORK, _PRODUCT_WORK = 5e7, 2.3, 0.035
# Each digit that iteration gains costs this in Python, and this for each unknown of a vector or of
# a packed block.
_DIGIT_WORK, _VECTOR_WORK, _BLOCK_WORK = 100_000, 35, 110
# A solve with ready factors costs about one digit, and more where they are large: each counted
# entry adds this share of an unknown's cost.
_ENTRY_SHARE = 0.01
# Iteration on a packed block costs more than on this many plain vectors.
_FEW = 2
# Factors that cost more than the first take too much memory, except as a last resort.
_MOST_WORK, _UTMOST_WORK = 2e8, 2e10
# Coarse grids are not made if factors are quicker even for a solve as rough as this.
_ROUGH = 1e-3
# Cells are grouped afresh once this share of the entries has changed by this factor.
_DRIFTED_SHARE, _DRIFT = 0.05, 4.0
NO_CONVERGENCE = "the built-in simulator's heads do not converge"


@dataclass(frozen=True)
class _Grids:
    """The coarser grids, with the entries and the held unknowns that they were made for."""

    steps: list[Coarsening]
    entries: np.ndarray
    held: np.ndarray

    def suit(self, entries: np.ndarray, held: np.ndarray) -> bool:
        return _drifted(self.entries, entries) <= _DRIFTED_SHARE and np.array_equal(held, self.held)


class HeadSolver:
    """The linear solver for one aquifer's heads.

    The matrix has entries at these `rows` and `columns`, which include each diagonal. Entries at
    one place add up. Unknowns after the first `cell_count` belong to streams, lakes and wells.
    """

    def __init__(self, size: int, rows: np.ndarray, columns: np.ndarray, cell_count: int) -> None:
        # Unknowns that are joined to no other, as inactive cells are, stay out of the work.
        joined, across = np.zeros(size, bool), rows != columns
        joined[rows[across]] = joined[columns[across]] = joined[0] = True
        self._alone, unknowns = np.flatnonzero(~joined), np.flatnonzero(joined)
        inside, number = joined[rows], np.cumsum(joined) - 1
        row, column = number[rows[inside]], number[columns[inside]]
        # Bodies come last, since a lake would join cells that lie far apart.
        cells = int(joined[:cell_count].sum())
        between = np.maximum(row, column) < cells
        position, width = banded_numbering(cells, row[between], column[between])
        position = np.append(position, np.arange(cells, len(unknowns)))
        self._places = places = Places(len(unknowns), row, column, position, symmetric=True)
        self._unknowns, self._is_body = unknowns[places.order], places.order >= cells
        # The diagonals of the lone unknowns are summed after the entries of the others.
        entry = len(places.entry_rows) + np.cumsum(~joined)[rows] - 1
        entry[inside] = places.entry
        self._entry = entry.astype(np.uint32)
        self._work = _FACTOR_WORK * len(unknowns) + _FRONT_WORK * width**3
        self._counted = 0
        if self._work < _WORTH_COUNTING:
            starts, entries, pivots = self._sparsest[0].factor_rows
            products = np.sum((starts[1:] - pivots) ** 2.0)
            self._work = _ENTRY_WORK * len(entries) + _PRODUCT_WORK * float(products)
            self._counted = len(entries)

    def prepared(
        self,
        values: np.ndarray,
        held: np.ndarray,
        earlier: "PreparedMatrix | None" = None,
        uses: int = 1,
        slope_error: float = 0.0,
    ) -> "PreparedMatrix":
        """Prepare to solve with these entries, in about this many `uses`.

        The `held` unknowns keep their values. The coarse grids of a similar, `earlier` matrix are
        used again while they suit. Given a `slope_error`, a use is a block of directions.
        """
        places, count = self._places, len(self._places.entry_rows)
        sums = kernels.summed(self._entry, values, count + len(self._alone))
        entries, lone = sums[:count], sums[count:]
        lone[held[self._alone]] = 1.0
        held = held[self._unknowns]
        _hold(places.rows, places.mirror, held, entries)
        if not math.isfinite(entries.sum()):
            raise _unsolved()
        asked = (_BLOCK_WORK, slope_error) if slope_error else (_VECTOR_WORK, _ROUGH)
        if self._factors_pay(uses, *asked):
            return PreparedMatrix(self, entries, lone, uses, None)
        grids = earlier.grids if earlier else None
        if not (grids and grids.suit(entries, held)):
            grids = _Grids(coarsenings(places, entries, self._is_body & ~held), entries, held)
        return PreparedMatrix(self, entries, lone, uses, grids)

    def _factors_pay(self, solves: int, work: float, reduction: float) -> bool:
        """Return whether complete factors are quicker than iteration that costs this `work`."""
        digits = -math.log10(max(reduction, 1e-16)) - 1
        iterating = digits * (_DIGIT_WORK + work * len(self._unknowns))
        saving = solves * (iterating - work * _ENTRY_SHARE * self._counted)
        return self._work < min(saving, _MOST_WORK)

    @cached_property
    def _sparsest(self) -> tuple[Places, np.ndarray]:
        """The same places renumbered for complete factors, and the unknowns in that order."""
        places = Places(len(self._unknowns), self._places.entry_rows, self._places.rows[1])
        return places, self._unknowns[places.order]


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
        self._multigrid: Multigrid | None = None
        self._factor: np.ndarray | None = None

    def transposed(self) -> "PreparedMatrix":
        entries = self._entries[self._solver._places.mirror]
        return PreparedMatrix(self._solver, entries, self._lone, self._uses, self.grids)

    def solve(
        self, surplus: np.ndarray, reduction: float, small: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the change that meets a surplus, which is a vector or [unknown, direction].

        Its largest error is about `reduction` times its largest value, or `small` in units of head.
        A `guess` of about the right size saves work.
        """
        solver, change = self._solver, np.empty(surplus.shape)
        parts: Sequence[EllipsisType | tuple[EllipsisType, slice | int]] = [...]
        work = _VECTOR_WORK
        if surplus.ndim == 2:
            parts, work = [(..., part) for part in blocks(surplus.shape[1])], _BLOCK_WORK
        iterate = self.grids and not solver._factors_pay(self._uses, work, reduction)
        if iterate and surplus.ndim == 2 and 0 < (rest := surplus.shape[1] % WIDE) <= _FEW:
            parts = [*parts[:-1], *((..., lane) for lane in range(-rest, 0))]
        with np.errstate(all="ignore"):
            if len(self._lone):
                change[solver._alone] = (surplus[solver._alone].T / self._lone).T
            for part in parts:
                right, x, start = (
                    surplus[part],
                    change[part],
                    None if guess is None else guess[part],
                )
                if not (iterate and self._iterated(right, x, start, reduction, small)):
                    self._substitute(right, x)
            if not math.isfinite(change.sum()):
                raise _unsolved()
        return change

    def _iterated(
        self,
        right: np.ndarray,
        x: np.ndarray,
        guess: np.ndarray | None,
        reduction: float,
        small: float,
    ) -> bool:
        """Fill in `x` by multigrid. Return False if factors should be tried instead."""
        assert self.grids
        if self._multigrid is None:
            self._multigrid = Multigrid(self._solver._places, self._entries, self.grids.steps)
        unknowns = self._solver._unknowns
        if guess is not None:
            guess = gathered(guess, unknowns, WIDE)
            # A guess must not move an unknown that is held.
            numbers(guess)[self.grids.held] = 0
        found = self._multigrid.solution(gathered(right, unknowns, WIDE), guess, reduction, small)
        if found is not None:
            scatter(found, unknowns, x)
        elif self._solver._work > _UTMOST_WORK:
            raise _unsolved()
        return found is not None

    def _substitute(self, right: np.ndarray, x: np.ndarray) -> None:
        """Fill in `x` with complete factors, which are made when they are first needed."""
        places, unknowns = self._solver._sparsest
        if self._factor is None:
            entries = np.empty(len(self._entries))
            entries[places.entry] = self._entries
            self._factor = kernels.factorise(
                places.rows, entries, np.zeros(len(unknowns)), places.factor_rows
            )
        found = gathered(right, unknowns)
        kernels.solve(self._factor, places.factor_rows, found)
        scatter(found, unknowns, x)


@compiled
def _drifted(old: np.ndarray, new: np.ndarray) -> float:
    """Return the share of the entries that have changed greatly."""
    # A sample is enough. Its stride is a prime, so that it meets every kind of entry.
    sample, count = range(0, len(old), 13), 0
    for k in sample:
        count += max(abs(old[k]), abs(new[k])) > _DRIFT * min(abs(old[k]), abs(new[k]))
    return count / len(sample)


@compiled
def _hold(rows: kernels.Rows, mirror: np.ndarray, held: np.ndarray, entries: np.ndarray) -> None:
    """Give each held unknown the row and the column of an identity matrix."""
    starts, columns = rows
    for i in range(len(held)):
        if held[i]:
            for k in range(starts[i], starts[i + 1]):
                entries[k] = entries[mirror[k]] = 1.0 if columns[k] == i else 0.0


def _unsolved() -> NotCovered:
    return NotCovered(NO_CONVERGENCE)
