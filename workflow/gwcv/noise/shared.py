"""Errors that samples share: an offset for each well, a shift for each round, and drift in time.

The readings of one well in one round share all three, so the errors act only on a table of means,
as [well, round]. The cost of undoing them is therefore linear in the number of samples.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.noise.slices import slices

# The work on the table grows as wells x rounds^3, so longer records are taken in longer rounds.
_MOST_ROUNDS, _FEWEST_ROUNDS, _MOST_WORK = 64, 8, 4e6


def sampling_rounds(site: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Return the time at which each sample's round began.

    A round lasts a third of the usual time between two visits to a well. It is lengthened where
    that would give too many rounds, as it does for loggers.
    """
    order = np.lexsort([time, site])
    gaps, owner = np.diff(time[order]), site[order]
    is_revisit = (np.diff(owner) == 0) & (gaps > 0)
    if not is_revisit.any():
        return np.full(len(time), time.min())
    by_site = np.split(gaps[is_revisit], np.flatnonzero(np.diff(owner[1:][is_revisit])) + 1)
    length, times = np.median([np.median(own) for own in by_site]) / 3, np.unique(time)
    most = np.clip((_MOST_WORK / len(np.unique(site))) ** (1 / 3), _FEWEST_ROUNDS, _MOST_ROUNDS)
    while True:
        starts = [times[0]]
        while len(starts) <= most and starts[-1] + length < times[-1]:
            starts.append(times[np.searchsorted(times, starts[-1] + length, "right")])
        if len(starts) <= most:
            return np.array(starts)[np.searchsorted(starts, time, "right") - 1]
        length *= 1.5


@dataclass(frozen=True)
class Visits:
    """Some samples of one variable, arranged by well and round.

    `members` are their positions among a misfit's rows, in the order of the table's entries, and
    `entry` is the place of each in the flattened table. `sites` and `times` label its two axes.
    """

    members: np.ndarray
    entry: np.ndarray
    sites: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, members: np.ndarray, site: np.ndarray, round_time: np.ndarray) -> "Visits":
        sites, well = np.unique(site, return_inverse=True)
        times, number = np.unique(round_time, return_inverse=True)
        entry = well * len(times) + number
        order = np.argsort(entry, kind="stable")
        return cls(members[order], entry[order], sites, times)

    @cached_property
    def well(self) -> np.ndarray:
        return self.entry // len(self.times)

    @cached_property
    def firsts(self) -> np.ndarray:
        """The position of the first member of each entry that has any."""
        return np.flatnonzero(np.diff(self.entry, prepend=-1))

    @property
    def sizes(self) -> np.ndarray:
        """The number of members in each member's entry."""
        return np.bincount(self.entry)[self.entry]

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Add up values that are given as [member, column], into [well, round, column]."""
        table = np.zeros((len(self.sites) * len(self.times), values.shape[1]))
        is_single = len(self.firsts) == len(values)
        table[self.entry[self.firsts]] = (
            values if is_single else np.add.reduceat(values, self.firsts)
        )
        return table.reshape(len(self.sites), len(self.times), -1)

    def spread(self, table: np.ndarray) -> np.ndarray:
        """Give each member the values of its entry in the table."""
        return table.reshape(-1, table.shape[2])[self.entry]


@dataclass(frozen=True)
class SharedErrors:
    """The errors that one variable's samples share. Each member feels them times its `loading`.

    `offset` has a standard deviation for each well. `shift` is that of a round, and `drift` is that
    of a wander at each well whose correlation falls by 1/e in the time `memory`.
    """

    visits: Visits
    loading: np.ndarray
    offset: np.ndarray
    shift: float
    drift: float
    memory: float

    @property
    def within_wells(self) -> np.ndarray:
        """The covariance of each well's offset and drift, as [well, round, round]."""
        apart = np.abs(self.visits.times[:, None] - self.visits.times)
        return self.offset[:, None, None] ** 2 + self.drift**2 * np.exp(-apart / self.memory)

    def draw(self, generator: np.random.Generator) -> np.ndarray:
        """Draw the shared error of each member."""
        count = len(self.visits.times)
        root = np.linalg.cholesky(self.within_wells + 1e-12 * self.drift**2 * np.eye(count))
        table = root @ generator.standard_normal((len(self.offset), count, 1))
        table += self.shift * generator.standard_normal((count, 1))
        return self.loading * self.visits.spread(table)[:, 0]


class Whitening:
    """A linear map that makes residuals with shared errors independent, and keeps their number.

    It takes residuals that were already multiplied by `weights`, under which the part of each error
    that is the sample's own has unit spread.
    """

    def __init__(self, shared: SharedErrors, weights: np.ndarray) -> None:
        self._visits = visits = shared.visits
        self._felt = felt = (shared.loading * weights[visits.members])[:, None]
        strength = np.sqrt(visits.summed(felt**2))
        self._direction = felt / np.maximum(visits.spread(strength), 1e-300)
        identity = np.eye(len(visits.times))
        covariance = identity + strength * shared.within_wells * strength.transpose(0, 2, 1)
        root = np.linalg.cholesky(covariance)
        self._by_well = np.linalg.inv(root)
        self._shifts = shared.shift * self._by_well * strength.transpose(0, 2, 1)
        stacked = self._shifts.reshape(-1, len(identity))
        sizes, vectors = np.linalg.eigh(stacked.T @ stacked)
        growth = np.sqrt(1 + np.maximum(sizes, 0))
        self._by_round = vectors / (growth * (growth + 1)) @ vectors.T
        self._round_covariance = vectors / growth**2 @ vectors.T
        diagonal = np.diagonal(root, axis1=1, axis2=2)
        self.log_determinant = 2 * float(np.log(diagonal).sum() + np.log(growth).sum())

    def _without_shifts(self, table: np.ndarray, among_rounds: np.ndarray) -> np.ndarray:
        stacked = self._shifts.reshape(-1, table.shape[1])
        shifts = among_rounds @ (stacked.T @ table.reshape(len(stacked), -1))
        return table - (stacked @ shifts).reshape(table.shape)

    def apply(self, values: np.ndarray, twice: bool = False) -> None:
        """Whiten the members among some residuals, or the rows of a Jacobian, in place.

        With `twice`, the map's transpose follows, which multiplies by the inverse covariance.
        """
        visits, columns = self._visits, values.reshape(len(values), -1)
        for part in (columns[:, some] for some in slices(columns.shape[1], len(visits.members))):
            means = visits.summed(self._direction * part[visits.members])
            among_rounds = self._round_covariance if twice else self._by_round
            table = self._without_shifts(self._by_well @ means, among_rounds)
            if twice:
                table = self._by_well.transpose(0, 2, 1) @ table
            part[visits.members] += self._direction * visits.spread(table - means)

    @property
    def precisions(self) -> np.ndarray:
        """The members' entries on the diagonal of the inverse covariance."""
        crossed = self._by_well.transpose(0, 2, 1) @ self._shifts
        table = (self._by_well**2).sum(axis=1)
        table -= (crossed @ self._round_covariance * crossed).sum(axis=2)
        return 1 + (self._direction**2 * self._visits.spread(table[..., None] - 1))[:, 0]

    def offset_evidence(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how hard the values pull on each well's offset, and that offset's information.

        `values` are [row, column], and the pull is [well, column].
        """
        pulled = values.copy()
        self.apply(pulled, twice=True)
        pull = self._visits.summed(self._felt * pulled[self._visits.members]).sum(axis=1)
        unit = self._by_well @ np.sqrt(self._visits.summed(self._felt**2))
        crossed = (self._shifts * unit).sum(axis=1)
        lost = (crossed @ self._round_covariance * crossed).sum(axis=1)
        return pull, (unit**2).sum(axis=(1, 2)) - lost
