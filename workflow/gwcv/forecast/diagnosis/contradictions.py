"""Find where the reported model plainly disagrees with the samples.

These tests use no estimate of the noise, since a large estimate could hide any bias.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.site.protocol import StudySite
from gwcv.study.variables import Variable

# A bias needs this many samples, with this share of them on one side of the model.
_FEWEST_SAMPLES, _ONE_SIDED = 10, 0.85
# It must also matter: as a share of the value, or for a level as a share of the measured range.
_OF_VALUE, _OF_RANGE = 0.2, 0.05
# The wells must agree on it beyond this chance, or it must be this many times their scatter.
_CHANCE, _TIMES_SCATTER = 0.01, 3
# A well's samples contradict the model if this many pass a limit while it is this many telling gaps
# away, or if the longer run does so while it is one such gap away.
_SHORT_RUN, _FAR_OFF, _LONG_RUN = 3, 2.5, 8
# A well is missed if its latest samples differ from the model by this factor, or for a level by
# this many telling gaps. The latter means little unless the range comes from several wells.
_MISSED_FACTOR, _MISSED_GAPS, _FEWEST_WELLS = 3, 5, 4


@dataclass(frozen=True)
class Bias:
    """The model lies on one side of `count` of a variable's `total` samples, by a median `gap`."""

    variable: str
    is_low: bool
    count: int
    total: int
    gap: float


@dataclass(frozen=True)
class Contradiction:
    """At a well, `count` of `total` samples pass a limit that the model does not pass there."""

    variable: str
    well: str
    limit: float
    count: int
    total: int


@dataclass(frozen=True)
class MissedWell:
    """A well whose latest samples read about `measured` where the model gives `simulated`."""

    variable: str
    well: str
    measured: float
    simulated: float


@dataclass(frozen=True)
class Disagreement:
    """Everything that should stop a reader from trusting the forecast's chances.

    It is true if the whole model is in doubt. The `missed` wells cast doubt only on themselves.
    """

    biases: list[Bias]
    contradictions: list[Contradiction]
    missed: list[MissedWell]

    def __bool__(self) -> bool:
        return bool(self.biases or self.contradictions)


def disagreement(site: StudySite, rows: np.ndarray, reported: np.ndarray) -> Disagreement:
    """Compare the reported values with the samples in `rows`."""
    # These tests take every censored sample for an upper bound.
    rows, samples = rows[~np.isnan(reported[rows]) & (site.observed.side(rows) > 0)], site.samples
    rows = rows[np.lexsort([samples.time[rows], samples.well[rows]])]
    found = Disagreement([], [], [])
    for variable in site.sampled_variables:
        mine = rows[samples.variable[rows] == variable]
        found.biases.extend(_bias(site, variable, mine, reported))
        by_well = (
            np.split(mine, np.flatnonzero(np.diff(samples.well[mine])) + 1) if len(mine) else []
        )
        tests = _WellTests(site, variable, mine, reported)
        for own in by_well:
            if contradictions := list(tests.contradictions(own)):
                found.contradictions.extend(contradictions)
            else:
                found.missed.extend(tests.miss(own))
    return found


def _telling_gap(site: StudySite, variable: str, rows: np.ndarray, values: np.ndarray) -> float:
    """Return the least gap that would matter at some measured values, among those in `rows`."""
    dimension = site.study.variables[variable].dimension
    of_value = _OF_VALUE * float(np.median(np.abs(values)))
    if dimension not in ("length", "unknown"):
        return of_value
    spread = float(np.ptp(np.quantile(site.samples.value[rows], [0.02, 0.98], method="nearest")))
    # A value of unknown kind may be a level, for which a share of the value means nothing.
    return _OF_RANGE * spread if dimension == "length" else min(of_value, spread or np.inf)


def _bias(site: StudySite, variable: str, rows: np.ndarray, reported: np.ndarray) -> Iterator[Bias]:
    observed = site.observed
    # A non-detect is on a known side of the model only if the model is well over its limit.
    limit = np.where(observed.value[rows] > 0, observed.value[rows], _least_detection(site, rows))
    clear = reported[rows] > 2 * limit
    rows = rows[~observed.censored[rows] | (clear & (variable != "head"))]
    gap, shares = reported[rows] - observed.value[rows], observed.shares(rows)
    if shares.sum() < _FEWEST_SAMPLES:
        return
    sign = np.sign(typical := float(np.median(gap)))
    if np.average(gap * sign > 0, weights=shares) < _ONE_SIDED:
        return
    if abs(typical) <= _telling_gap(site, variable, rows, observed.value[rows]):
        return
    if site.study.variables[variable].dimension != "length":
        gap = gap / (np.abs(reported[rows]) + np.abs(observed.value[rows]) + 1e-300)
    # These are slow to import, and most studies have no bias to get this far.
    from scipy import ndimage
    from scipy.special import stdtr

    _, well = np.unique(site.samples.well[rows], return_inverse=True)
    # Each well speaks by its median, or one typo could hide the bias of them all.
    gaps = np.asarray(ndimage.median(gap, well, np.arange(well.max() + 1)))
    scatter = np.median(np.abs(gap - gaps[well]))
    stands_out = bool((gaps * sign > _TIMES_SCATTER * scatter).all())
    if len(gaps) > 2 and not stands_out:
        error = gaps.std(ddof=1) / np.sqrt(len(gaps))
        stands_out = 2 * stdtr(len(gaps) - 1, -abs(gaps.mean()) / (error or 1e-300)) < _CHANCE
    if stands_out:
        yield Bias(variable, sign < 0, int((gap * sign > 0).sum()), len(rows), abs(typical))


def _least_detection(site: StudySite, rows: np.ndarray) -> float:
    """Return the least value that was detected, which stands in for the limit of a zero."""
    return float(site.observed.value[rows[~site.observed.censored[rows]]].min(initial=np.inf))


class _WellTests:
    """Tests of one well at a time, among a variable's `rows`. Each takes a well's rows by time."""

    def __init__(
        self, site: StudySite, variable: Variable, rows: np.ndarray, reported: np.ndarray
    ) -> None:
        self._site, self._variable, self._rows, self._reported = site, variable, rows, reported
        sides = (1, site.study.limits), (-1, site.study.lower_limits)
        self._limits = [(sign, own[variable]) for sign, own in sides if variable in own]

    def _name(self, mine: np.ndarray) -> str:
        return str(self._site.wells.names[self._site.samples.well[mine[0]]])

    def _unforeseen(self, mine: np.ndarray, sign: int, limit: float) -> tuple[np.ndarray, int]:
        """Mark the samples that pass a limit when the model does not, and count all that pass."""
        samples = self._site.samples
        passes = (sign * (samples.value[mine] - limit) > 0) & ~(samples.censored[mine] & (sign > 0))
        return passes & (sign * (self._reported[mine] - limit) <= 0), int(passes.sum())

    def _gaps_away(self, rows: np.ndarray) -> float:
        """Return the median gap between some samples and the model, in gaps that would matter."""
        measured = self._site.samples.value[rows]
        telling = _telling_gap(self._site, self._variable, self._rows, measured)
        return float(np.median(np.abs(measured - self._reported[rows]))) / (telling or 1e-300)

    def contradictions(self, mine: np.ndarray) -> Iterator[Contradiction]:
        for sign, limit in self._limits:
            unseen, passing = self._unforeseen(mine, sign, limit)
            count = int(unseen.sum())
            is_latest = (
                len(mine) > 1 and unseen[-2:].all() and self._gaps_away(mine[-2:]) > _FAR_OFF
            )
            is_usual = count >= max(_SHORT_RUN, passing / 2)
            least = 1 if count >= _LONG_RUN else _FAR_OFF
            if is_latest or (is_usual and self._gaps_away(mine[unseen]) > least):
                yield Contradiction(self._variable, self._name(mine), limit, count, len(mine))

    def miss(self, mine: np.ndarray) -> Iterator[MissedWell]:
        """Yield the well if its latest samples pass a limit unforeseen, or are far off."""
        latest = mine[-_SHORT_RUN:]
        marks = (self._unforeseen(latest, sign, limit)[0] for sign, limit in self._limits)
        if any(unseen.sum() > 1 for unseen in marks) or self._is_far_off(latest):
            values = self._site.samples.value[latest], self._reported[latest]
            yield MissedWell(
                self._variable, self._name(mine), *map(float, np.median(values, axis=1))
            )

    def _is_far_off(self, latest: np.ndarray) -> bool:
        samples, simulated = self._site.samples, self._reported[latest]
        measured = samples.value[latest]
        gap = np.where(
            samples.censored[latest], np.maximum(simulated - measured, 0), simulated - measured
        )
        if len(latest) < _SHORT_RUN or abs(np.sign(gap).sum()) < len(gap):
            return False
        if self._variable.dimension == "length":
            least = _MISSED_GAPS * _telling_gap(self._site, self._variable, self._rows, measured)
            return self._wells >= _FEWEST_WELLS and bool((np.abs(gap) > least).all())
        least = np.maximum(
            (1 - 1 / _MISSED_FACTOR) * np.maximum(abs(measured), abs(simulated)), self._faint
        )
        return bool((np.abs(gap) > least).all())

    @cached_property
    def _wells(self) -> int:
        return len(np.unique(self._site.samples.well[self._rows]))

    @cached_property
    def _faint(self) -> float:
        """A value that is small beside those that were measured, and beside any limit."""
        high = float(np.quantile(np.abs(self._site.samples.value[self._rows]), 0.9)) or np.inf
        return min([_OF_RANGE * high, *(_OF_VALUE * abs(limit) for _, limit in self._limits)])
