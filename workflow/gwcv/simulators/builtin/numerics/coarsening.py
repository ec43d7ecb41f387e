"""Make coarser grids by grouping the cells that a matrix joins tightly.

The groups come from the matrix alone, so they suit any mesh, and follow thin layers and contrasts
of conductivity. They are pairs of pairs, as in Notay's aggregation-based multigrid.
"""

import numpy as np

from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.pattern import Places

# A grid of this many groups is factorised completely.
_COARSEST = 600
# Cells are paired this many times, which makes groups of about eight.
_PAIRINGS = 3
# A link that is weaker than this, beside all the links of the cells that it joins, makes no pair.
_WEAKEST = 0.1
# A neighbour that has a partner already must be joined this many times as tightly as a single one.
_TAKEN = 3.0
# A cell whose diagonal is this many times its links hardly follows its neighbours.
_DOMINANT = 5.0


class Coarsening:
    """The `group` of each unknown of a matrix, and the `coarse` places of the groups' matrix.

    The matrix's places must be symmetric. Each unknown that stands `apart` is a group by itself.
    Cells that hardly follow their neighbours share the `spare` group, which takes no part.
    """

    def __init__(self, fine: Places, entries: np.ndarray, apart: np.ndarray) -> None:
        strength = np.abs(entries + entries[fine.mirror]) / 2
        strength[fine.diagonal] = 0
        weight = kernels.summed(fine.entry_rows, strength, len(apart))
        weight[_DOMINANT * weight <= np.abs(entries[fine.diagonal])] = 0
        if apart.any():
            strength[apart[fine.entry_rows] | apart[fine.rows[1]]], weight[apart] = 0, 1
        rows, group, entry = fine.rows, np.arange(len(apart)), None
        for _ in range(_PAIRINGS):
            pair, weight = _pairs(rows, strength, weight)
            rows, merged = _merged(rows, pair, len(weight))
            strength = kernels.summed(merged, strength, len(rows[1]))
            group, entry = pair[group], merged if entry is None else merged[entry]
        count, spare = len(weight), len(weight) - 1
        self.is_last = spare <= _COARSEST + apart.sum() or spare > 0.8 * len(group)
        ends = np.stack([np.repeat(np.arange(count), np.diff(rows[0]).astype(int)), rows[1]])
        # Every link of the spare group is sent to its diagonal, which `summed` overwrites.
        ends[:, (ends == spare).any(axis=0)] = spare
        row, column = (np.append(end, spare) for end in ends)
        position = None if self.is_last else np.arange(count)
        self.coarse = coarse = Places(count, row, column, position)
        self.group, self.spare = coarse.position[group].astype(np.uint32), coarse.position[spare]
        self.apart = np.bincount(self.group, apart, count) > 0
        self._entry = coarse.entry.astype(np.uint32)[entry]

    def summed(self, entries: np.ndarray) -> np.ndarray:
        """Return the entries of the groups' matrix, given those of the fine one."""
        sums = kernels.summed(self._entry, entries, len(self.coarse.entry_rows))
        sums[self.coarse.diagonal[self.spare]] = 1.0
        return sums


def coarsenings(fine: Places, entries: np.ndarray, apart: np.ndarray) -> list[Coarsening]:
    """Coarsen a matrix again and again, until its grid is small enough to factorise."""
    first = Coarsening(fine, entries, apart)
    if first.is_last:
        return [first]
    return [first, *coarsenings(first.coarse, first.summed(entries), first.apart)]


def _pairs(
    rows: kernels.Rows, strength: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's pair and each pair's weight. The last takes the cells of no weight."""
    pair, summed = np.full(len(weight), -1), np.zeros(len(weight) + 1)
    count = _pair(rows, strength, weight, pair, summed)
    pair[pair < 0] = count
    return pair, summed[: count + 1]


def _merged(rows: kernels.Rows, group: np.ndarray, count: int) -> tuple[kernels.Rows, np.ndarray]:
    """Return the places of the groups' matrix, and the one of them that each entry adds to."""
    starts, (columns, entry) = (
        np.zeros(count + 1, np.uint64),
        np.empty((2, len(rows[1])), np.uint32),
    )
    _merge(
        rows, group, np.argsort(group, kind="stable"), (starts, columns), entry, np.full(count, -1)
    )
    starts = np.maximum.accumulate(starts)
    return (starts, columns[: starts[-1]]), entry


@compiled
def _merge(
    rows: kernels.Rows,
    group: np.ndarray,
    order: np.ndarray,
    merged: kernels.Rows,
    entry: np.ndarray,
    latest: np.ndarray,
) -> None:
    """Fill in `merged` and `entry`, taking the cells in an `order` that keeps groups together.

    `latest` holds the newest place in each merged column, so that no row lists a column twice.
    """
    (starts, columns), (merged_starts, merged_columns), count = rows, merged, 0
    for i in order:
        first = np.int64(merged_starts[group[i]])
        for k in range(starts[i], starts[i + 1]):
            other = np.uint64(group[columns[k]])
            if latest[other] < first:
                latest[other], merged_columns[count] = count, other
                count += 1
            entry[k] = latest[other]
        merged_starts[group[i] + 1] = count


@compiled
def _pair(
    rows: kernels.Rows,
    strength: np.ndarray,
    weight: np.ndarray,
    pair: np.ndarray,
    summed: np.ndarray,
) -> int:
    """Put each cell in a `pair` with its tightest neighbour, and return the number of pairs.

    A cell may also stay single, or join a pair. `summed` takes the weight of each pair.
    """
    starts, columns = rows
    count = 0
    for i in range(len(weight)):
        if pair[i] >= 0 or not weight[i] > 0:
            continue
        best, partner = 0.0, i
        for k in range(starts[i], starts[i + 1]):
            j = int(np.int64(columns[k]))
            other = weight[j] if pair[j] < 0 else summed[pair[j]]
            if j != i and other > 0:
                tightness = strength[k] * (1 / weight[i] + 1 / other)
                merit = tightness if pair[j] < 0 else tightness / _TAKEN
                # Near ties go to the first neighbour, so that an even lattice gives even groups.
                if tightness >= _WEAKEST and merit > best * 1.01:
                    best, partner = merit, j
        if pair[partner] < 0:
            pair[partner], summed[count] = count, weight[partner]
            count += 1
        if partner != i:
            pair[i] = pair[partner]
            summed[pair[i]] += weight[i]
    return count
