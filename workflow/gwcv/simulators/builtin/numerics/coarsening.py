"""Make coarser grids by grouping the cells that a matrix joins tightly.

The groups come from the matrix alone, so they suit any mesh, and follow thin layers and contrasts
of conductivity. They are pairs of pairs, as in Notay's aggregation-based multigrid.
"""

import numpy as np
from scipy import sparse

from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.pattern import Places, compressed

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
        row, column = fine.entry_rows, fine.rows[1].astype(np.int64)
        strength = np.abs(entries + entries[fine.mirror]) / 2
        strength[fine.diagonal] = 0
        weight = np.bincount(row, strength)
        takes_part = apart | (_DOMINANT * weight > np.abs(entries[fine.diagonal]))
        strength[apart[row] | apart[column]] = 0
        group = _groups(fine.matrix(strength), np.where(apart, 1.0, weight * takes_part))
        spare = int(group[takes_part].max(initial=-1)) + 1
        self.is_last = spare <= _COARSEST + apart.sum() or spare > 0.8 * len(group)
        kept = takes_part[row] & takes_part[column]
        ends = (np.append(group[end[kept]], spare) for end in (row, column))
        position = None if self.is_last else np.arange(spare + 1)
        self.coarse = coarse = Places(spare + 1, next(ends), next(ends), position)
        self.group, self.spare = coarse.position[group].astype(np.uint32), coarse.position[spare]
        self.apart = np.bincount(self.group, apart, spare + 1) > 0
        self._entry = np.full(len(entries), coarse.entry[-1])
        self._entry[kept] = coarse.entry[:-1]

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


def _groups(links: sparse.csr_array, weight: np.ndarray) -> np.ndarray:
    """Number each cell's group. The cells of no weight share a group after the others."""
    group = np.arange(len(weight))
    for pairing in range(_PAIRINGS):
        pair, summed = np.full(len(weight), -1), np.zeros(len(weight) + 1)
        count = _pair(compressed(links), links.data, weight, pair, summed)
        pair[pair < 0] = count
        group, weight = pair[group], summed[: count + 1]
        if pairing + 1 < _PAIRINGS:
            parts = np.ones(len(pair)), pair, np.arange(len(pair) + 1)
            members = sparse.csr_array(parts, (len(pair), count + 1))
            links = members.T.tocsr() @ (links @ members)
    return group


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
