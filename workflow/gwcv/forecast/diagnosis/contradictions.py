"""Find where the reported model plainly disagrees with the samples.

These tests use no estimate of the noise, since a large estimate could hide any bias.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import stdtr

from gwcv.site.protocol import StudySite

# A bias needs this many samples, with this share of them on one side of the model.
_FEWEST_SAMPLES, _ONE_SIDED = 10, 0.85
# It must also matter: as a share of the value, or for a level as a share of the measured range.
_OF_VALUE, _OF_RANGE = 0.2, 0.05
# The wells must agree on it beyond this chance, or it must be this many times their scatter.
_CHANCE, _TIMES_SCATTER = 0.01, 3
# A well's samples contradict the model if this share of a run of them pass a limit and it does not.
_PASSING_SHARE = 0.75
# The run must be this long, or the shorter length if the model is far off.
_LONG_RUN, _SHORT_RUN, _FAR_OFF = 8, 3, 2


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
class Disagreement:
    """Everything that should stop a reader from trusting the forecast's chances."""

    biases: list[Bias]
    contradictions: list[Contradiction]

    def __bool__(self) -> bool:
        return bool(self.biases or self.contradictions)


def disagreement(site: StudySite, rows: np.ndarray, reported: np.ndarray) -> Disagreement:
    """Compare the reported values with the samples in `rows`."""
    rows, samples = rows[~np.isnan(reported[rows])], site.samples
    biases, contradictions = list[Bias](), list[Contradiction]()
    for variable in site.sampled_variables:
        mine = rows[samples.variable[rows] == variable]
        biases += _bias(site, variable, mine, reported)
        for sign, limits in ((1, site.study.limits), (-1, site.study.lower_limits)):
            if variable in limits:
                contradictions += _missed(site, variable, mine, reported, limits[variable], sign)
    return Disagreement(biases, contradictions)


def _telling_gap(site: StudySite, variable: str, rows: np.ndarray, values: np.ndarray) -> float:
    """Return the least gap that would matter at some measured values, among those in `rows`."""
    if site.study.variables[variable].dimension != "length":
        return _OF_VALUE * float(np.median(np.abs(values)))
    measured = site.samples.value[rows]
    return _OF_RANGE * float(np.ptp(np.quantile(measured, [0.02, 0.98], method="nearest")))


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


def _missed(
    site: StudySite, variable: str, rows: np.ndarray, reported: np.ndarray, limit: float, sign: int
) -> Iterator[Contradiction]:
    """Yield the wells whose samples pass a limit, upwards if `sign` is 1, unlike the model."""
    samples = site.samples
    rows = rows[np.lexsort([samples.time[rows], samples.well[rows]])]
    for mine in np.split(rows, np.flatnonzero(np.diff(samples.well[rows])) + 1):
        measured = samples.value[mine]
        passes = (sign * (measured - limit) > 0) & ~(samples.censored[mine] & (sign > 0))
        if passes.sum() < _SHORT_RUN or (sign * (reported[mine] - limit) > 0).any():
            continue
        at = np.flatnonzero(passes)
        if len(at) < _PASSING_SHARE * (at[-1] - at[0] + 1):
            continue
        gap = np.median(sign * (measured - reported[mine])[at])
        telling = _telling_gap(site, variable, rows, measured[at])
        if len(at) >= _LONG_RUN or gap > _FAR_OFF * telling:
            well = str(site.wells.names[samples.well[mine[0]]])
            yield Contradiction(variable, well, limit, len(at), len(mine))
