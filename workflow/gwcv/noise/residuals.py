"""Error models, non-detects and the one residual function that every fit and score uses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gwcv.noise.loggers import DENSE
from gwcv.noise.shared import SharedErrors, Visits, Whitening, sampling_rounds
from gwcv.noise.slices import slices

# Residuals beyond this many standard deviations grow only linearly under the robust loss.
_ROBUST_LIMIT = 2.0
# Where shared errors are not modelled, one series counts as no more than this many readings.
_MOST_READINGS = 30
# A dry model's stand-in lies at least this many standard deviations beyond the measured values.
_DRY_MARGIN = 5.0
# A large Jacobian is weighted in at most this many slices. With more, the products would be slower.
_COLUMN_SLICES = 24
_erfc = np.vectorize(math.erfc, otypes=[float])


@dataclass(frozen=True)
class Readings:
    """What a fit showed of each of the `rows`, which are in rising order.

    Shared errors that are relative are shares of a row's `likely` value. To take them as shares of
    the reading would let its own error set its weight, which biases a fit. A logger's reading has
    its own `scatter`, which is otherwise NaN, and is `worth` a share of an independent one.
    """

    rows: np.ndarray
    likely: np.ndarray
    scatter: np.ndarray
    worth: np.ndarray


@dataclass(frozen=True)
class Noise:
    """A variable's noise. Each sample's own part has the spread hypot(absolute, relative x value).

    `offset`, `shift` and `drift` are the standard deviations of the parts that samples share, and
    `memory` is the drift's correlation time. They are shares of the value if there is a relative
    part, and otherwise in the value's units. The rows in `outliers` count only by their `trust`.

    `readings` holds what a fit showed of each of its samples.
    """

    absolute: float
    relative: float = 0.0
    offset: float = 0.0
    shift: float = 0.0
    drift: float = 0.0
    memory: float = 0.0
    outliers: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    trust: np.ndarray = field(default_factory=lambda: np.zeros(0))
    readings: Readings | None = None

    @property
    def is_shared(self) -> bool:
        return self.memory > 0

    @property
    def total(self) -> tuple[float, float]:
        """The absolute and the relative noise of one sample, with the shared parts included."""
        shared = self.offset, self.shift, self.drift
        if self.relative:
            return self.absolute, math.hypot(self.relative, *shared)
        return math.hypot(self.absolute, *shared), 0.0

    def trust_in(self, rows: np.ndarray) -> np.ndarray:
        """Return how much each of these rows counts, which is 1 unless it is an outlier."""
        return _looked_up(rows, self.outliers, self.trust, np.ones(len(rows)))


def _looked_up(
    rows: np.ndarray, known: np.ndarray, values: np.ndarray, otherwise: np.ndarray
) -> np.ndarray:
    """Give each row the value that it has among the `known` rows, which are in rising order."""
    if not len(known):
        return otherwise
    place = np.minimum(np.searchsorted(known, rows), len(known) - 1)
    return np.where(known[place] == rows, values[place], otherwise)


NoiseLevels = Mapping[str, Noise]


@dataclass(frozen=True)
class Observed:
    """Measured values. A censored one is only known to lie below `value`.

    `site` groups the samples whose errors may be related, such as those of one well. `error` is
    each sample's own standard deviation, or NaN, and adds to its variable's noise. `floor` is
    the most that a simulated value can be when the model is dry there, or NaN if none is known.
    Without a `time` for each sample, no errors are taken to be shared.

    `scale` multiplies each sample's absolute noise, where samples come with relative weights. A
    censored value that `is_floor` is known to lie above `value` instead.
    """

    variable: np.ndarray
    value: np.ndarray
    censored: np.ndarray
    site: np.ndarray
    error: np.ndarray | None = None
    floor: np.ndarray | None = None
    time: np.ndarray | None = None
    scale: np.ndarray | None = None
    is_floor: np.ndarray | None = None

    @cached_property
    def round_time(self) -> np.ndarray:
        """The time at which each sample's round began. Each variable has rounds of its own."""
        found = np.zeros(len(self.value))
        if self.time is not None:
            for variable in np.unique(self.variable):
                mine = self.variable == variable
                found[mine] = sampling_rounds(self.site[mine], self.time[mine])
        return found

    def floors(self, rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), np.nan) if self.floor is None else self.floor[rows]

    def scales(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.scale is None else self.scale[rows]

    def side(self, rows: np.ndarray) -> np.ndarray | float:
        """Return 1 where a censored value is an upper bound, and -1 where it is a lower one."""
        return 1.0 if self.is_floor is None else np.where(self.is_floor[rows], -1.0, 1.0)

    def own_error(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(len(rows)) if self.error is None else np.nan_to_num(self.error[rows])

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """Return how much each row counts: 1, or less in a series far denser than is usual."""
        shares = np.ones(len(rows))
        for variable in np.unique(self.variable[rows]):
            mine = self.variable[rows] == variable
            _, series, counts = np.unique(
                self.site[rows[mine]], return_inverse=True, return_counts=True
            )
            most = min(2 * int(np.quantile(counts, 0.5, method="lower")), _MOST_READINGS)
            shares[mine] = np.minimum(1, most / counts)[series]
        return shares


def stabilised(values: np.ndarray, absolute: np.ndarray, relative: np.ndarray) -> np.ndarray:
    """Apply the asinh transform, under which the noise has unit spread at every level."""
    safe = np.where(relative > 0, relative, 1.0)
    return np.where(relative > 0, np.arcsinh(values * safe / absolute) / safe, values / absolute)


def unstabilised(values: np.ndarray, absolute: np.ndarray, relative: np.ndarray) -> np.ndarray:
    """Undo `stabilised`."""
    stretched = np.sinh(values * relative) / np.where(relative > 0, relative, 1.0)
    return absolute * np.where(relative > 0, stretched, values)


def below_limit(margin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the loss of a non-detect that is simulated `margin` deviations over its limit.

    The loss is minus twice the log of its chance. Its slope is returned too.
    """
    near = np.clip(margin, -8, 30)
    tail = _erfc(np.abs(near) / math.sqrt(2)) / 2
    chance = np.where(near < 0, 1 - tail, tail)
    loss = -2 * np.where(near < 0, np.log1p(-tail), np.log(tail))
    loss += np.where(margin > 30, margin**2 - near**2, 0)
    slope = 2 * np.exp(-(near**2) / 2) / (math.sqrt(2 * math.pi) * chance)
    return loss, np.where(margin > 30, 2 * margin, slope)


def softened(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return residuals whose squares grow only linearly when they are large, and their slopes."""
    softening = np.hypot(1, residual / _ROBUST_LIMIT)
    factor = np.sqrt(2 / (1 + softening))
    return residual * factor, 1 / (softening * factor)


@dataclass(frozen=True)
class Misfit:
    """A comparison of simulated values with the samples in `rows`.

    `absolute` and `relative` are each sample's whole noise. The part `independent` of its variance
    is the sample's own, and the rest is `shared`. Where the model is dry, its value is NaN, and
    `if_dry` is compared in its place. `expected` is the residual that a well's known offset gives.
    A censored value is broken by a model above it if its `side` is 1, and below it if that is -1.
    """

    rows: np.ndarray
    observed: np.ndarray
    censored: np.ndarray
    absolute: np.ndarray
    relative: np.ndarray
    shares: np.ndarray
    robust: bool = False
    if_dry: np.ndarray | float = np.nan
    independent: np.ndarray | float = 1.0
    shared: Mapping[str, SharedErrors] = field(default_factory=dict)
    expected: np.ndarray | float = 0.0
    side: np.ndarray | float = 1.0

    @classmethod
    def of(
        cls, observed: Observed, rows: np.ndarray, noise: NoiseLevels, robust: bool = False
    ) -> "Misfit":
        values, censored = observed.value[rows], observed.censored[rows]
        ones = np.ones(len(rows))
        misfit = cls(rows, values, censored, ones, ones, observed.shares(rows), robust)
        misfit = misfit.under(observed, noise)
        if_dry = _dry_stand_ins(observed, rows, misfit.absolute, misfit.relative)
        return replace(misfit, if_dry=if_dry, side=observed.side(rows))

    def under(self, observed: Observed, noise: NoiseLevels) -> "Misfit":
        """Return a misfit of the same rows with this noise, given one that has no outliers."""
        rows, own, scale = self.rows, observed.own_error(self.rows), observed.scales(self.rows)
        absolute, relative = np.hypot(1, own), np.zeros(len(rows))
        independent, shares, shared = np.ones(len(rows)), self.shares.copy(), {}
        for variable, level in noise.items():
            mine = observed.variable[rows] == variable
            absolute[mine] = np.hypot(level.total[0] * scale[mine], own[mine])
            relative[mine] = level.total[1]
            # A limit says little of a well's offset, so a censored sample stands by itself.
            if level.is_shared and len(at := np.flatnonzero(mine & ~self.censored)):
                visits = Visits.of(at, observed.site[rows[at]], observed.round_time[rows[at]])
                at, value = visits.members, self.observed[visits.members]
                # Until a fit shows more, a logger's visit counts as only a few readings.
                logged, worth = np.full(len(at), np.nan), np.minimum(1, (DENSE - 1) / visits.sizes)
                if known := level.readings:
                    value = _looked_up(rows[at], known.rows, known.likely, value)
                    logged = _looked_up(rows[at], known.rows, known.scatter, logged)
                    worth = _looked_up(rows[at], known.rows, known.worth, worth)
                whole = np.hypot(absolute[at], relative[at] * value)
                alone = np.hypot(level.absolute * scale[at], level.relative * value)
                alone = np.hypot(np.where(np.isnan(logged), alone, logged), own[at])
                independent[at], shares[at] = (alone / whole) ** 2, worth
                sizes = np.full(len(visits.sites), level.offset), level.shift, level.drift
                loading = (value if level.relative else scale[at]) / whole
                shared[variable] = SharedErrors(visits, loading, *sizes, level.memory)
            if len(level.outliers):
                shares *= level.trust_in(rows)
        weighted = replace(self, absolute=absolute, relative=relative, shares=shares)
        return replace(weighted, independent=independent, shared=shared)

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.sqrt(self.shares / self.independent)

    @cached_property
    def whitenings(self) -> dict[str, Whitening]:
        return {name: Whitening(own, self._weights) for name, own in self.shared.items()}

    @property
    def variances(self) -> np.ndarray:
        """Each row's variance on the stabilised scale. It is 1 unless an offset is partly known."""
        found = np.ones(len(self.rows)) * self.independent
        for own in self.shared.values():
            shared = own.offset[own.visits.well] ** 2 + own.shift**2 + own.drift**2
            found[own.visits.members] += own.loading**2 * shared
        return found

    def inflated(self, factor: float) -> "Misfit":
        """Return the misfit with the variance of every error multiplied by a factor."""
        shared = {n: replace(s, loading=s.loading * factor**0.5) for n, s in self.shared.items()}
        return replace(self, shares=self.shares / factor, shared=shared)

    def with_noise(self, generator: np.random.Generator) -> "Misfit":
        """Return the misfit with fresh noise added, as if every sample had been taken again."""
        # An outlier stays where it is, since its vast noise would overflow.
        noise = generator.standard_normal(len(self.rows)) / np.maximum(self._weights, 1e-2)
        for own in self.shared.values():
            noise[own.visits.members] += own.draw(generator)
        moved = stabilised(self.observed, self.absolute, self.relative) + noise * ~self.censored
        return replace(self, observed=unstabilised(moved, self.absolute, self.relative))

    def gaps(self, simulated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's residual taken by itself, and its slope by the simulated value."""
        noise, dry = (self.absolute, self.relative), np.isnan(simulated)
        simulated = np.where(dry, self.if_dry, simulated)
        residual = stabilised(simulated, *noise) - stabilised(self.observed, *noise) - self.expected
        slope = ~dry / np.hypot(self.absolute, self.relative * simulated)
        if self.censored.any():
            loss, loss_slope = below_limit((residual * self.side)[self.censored])
            slope *= np.where(self.censored, self.side, 1)
            residual[self.censored] = root = np.sqrt(loss)
            slope[self.censored] *= loss_slope / (2 * root)
        if self.robust:
            residual, softening = softened(residual)
            slope = slope * softening
        return residual * self._weights, slope * self._weights

    def whitened(self, values: np.ndarray, twice: bool = False) -> np.ndarray:
        """Undo the shared errors in `gaps`, or in their Jacobian, in place."""
        for whitening in self.whitenings.values():
            whitening.apply(values, twice)
        return values

    def residuals(self, simulated: np.ndarray) -> np.ndarray:
        """Return the weighted residuals, whose sum of squares a fit minimises."""
        return self.whitened(self.gaps(simulated)[0])

    def weigh(self, simulated: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
        """Turn the Jacobian of the simulated values into that of the residuals, in place."""
        jacobian *= self.gaps(simulated)[1][:, None]
        return self.whitened(jacobian)

    def normal_equations(
        self, simulated: np.ndarray, jacobian: np.ndarray, places: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return J'J and J'r of the residuals, with no whole copy of a large `jacobian` of values.

        If that has other rows too, these rows' `places` in it are given.
        """
        places = np.arange(len(jacobian)) if places is None else places
        size = jacobian.shape[1]
        width = max(slices(size, len(jacobian))[0].stop, -(-size // _COLUMN_SLICES))
        if width >= size:
            weighted = self.weigh(simulated, jacobian[places])
            return weighted.T @ weighted, weighted.T @ self.residuals(simulated)
        gaps, scale = self.gaps(simulated)

        def weighted_twice(columns: np.ndarray) -> np.ndarray:
            self.whitened(columns, twice=True)
            columns *= scale[:, None]
            found = np.zeros((len(jacobian), columns.shape[1]))
            found[places] = columns
            return found

        upper = np.zeros((size, size))
        for first in range(0, size, width):
            some, end = slice(first, first + width), first + width
            pulls = weighted_twice(jacobian[places, some] * scale[:, None])
            upper[:end, some] = jacobian[:, :end].T @ pulls
        information = np.triu(upper)
        information += np.triu(upper, 1).T
        return information, weighted_twice(gaps[:, None])[:, 0] @ jacobian

    def known_offsets(self, training: "Misfit", gaps: np.ndarray) -> tuple["Misfit", np.ndarray]:
        """Work out what the training samples' `gaps`, as [row, column], show of each well's offset.

        Return this misfit with only what is still unknown of the offsets, and the part of each
        row's residual that is known.
        """
        shared, expected = dict(self.shared), np.zeros((len(self.rows), gaps.shape[1]))
        for name in self.shared.keys() & training.shared.keys():
            own, theirs = shared[name], training.shared[name].visits.sites
            _, here, there = np.intersect1d(own.visits.sites, theirs, return_indices=True)
            pull, information = training.whitenings[name].offset_evidence(gaps)
            mean, variance = np.zeros((len(own.offset), gaps.shape[1])), own.offset**2
            mean[here] = variance[here, None] * pull[there]
            variance[here] *= np.maximum(1 - variance[here] * information[there], 0)
            expected[own.visits.members] = own.loading[:, None] * mean[own.visits.well]
            shared[name] = replace(own, offset=np.sqrt(variance))
        return replace(self, shared=shared), expected

    def tested(self, simulated: np.ndarray, training: "Misfit", trained: np.ndarray) -> np.ndarray:
        """Return the residuals of held-out samples, given the model's values in training.

        The offset that a well showed in training is allowed for, so no model gains by fitting it.
        Where errors are shared, large residuals count only linearly.
        """
        if not self.shared:
            return self.residuals(simulated)
        misfit, expected = self.known_offsets(training, training.gaps(trained)[0][:, None])
        found = replace(misfit, expected=expected[:, 0]).residuals(simulated)
        return softened(found)[0]

    def loss(self, simulated: np.ndarray) -> float:
        """Return the mean squared residual, which is about 1 where only noise is left."""
        return self.mean_square(self.residuals(simulated))

    def mean_square(self, residuals: np.ndarray) -> float:
        return float(residuals @ residuals / self.shares.sum()) if len(self.rows) else np.nan


def _dry_stand_ins(
    observed: Observed, rows: np.ndarray, absolute: np.ndarray, relative: np.ndarray
) -> np.ndarray:
    """Return what a dry model is scored as, so that no fit gains by drying an awkward well.

    A head has its floor. Any other value is taken to lie well beyond the far end of the range
    that was measured.
    """
    found, values = observed.floors(rows), observed.value[rows]
    for variable in np.unique(observed.variable[rows[np.isnan(found)]]):
        mine = observed.variable[rows] == variable
        own, noise = values[mine], (absolute[mine], relative[mine])
        reach = np.ptp(own) + _DRY_MARGIN * absolute[mine]
        low, high = own.min() - reach, own.max() + reach
        middle = (stabilised(low, *noise) + stabilised(high, *noise)) / 2
        is_low = (stabilised(own, *noise) < middle) | observed.censored[rows[mine]]
        found[mine] = np.where(np.isnan(found[mine]), np.where(is_low, high, low), found[mine])
    return found


def errors(observed: Observed, rows: np.ndarray, simulated: np.ndarray) -> np.ndarray:
    """Return simulated minus observed, in the user's units, or zero below a non-detect's limit.

    Where the model is dry, a head is out by at least its height above the floor. Any other error
    is then unknown, and NaN.
    """
    simulated = np.where(np.isnan(simulated), observed.floors(rows), simulated)
    difference = simulated - observed.value[rows]
    is_kept = observed.censored[rows] & (difference * observed.side(rows) < 0)
    return np.where(is_kept, 0.0, difference)


def known_mean(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    known = ~np.isnan(values)
    if not known.any():
        return np.nan
    return float(np.average(values[known], weights=None if weights is None else weights[known]))


def known_rms(values: np.ndarray) -> float:
    """Return the root mean square of the values that are not NaN, or NaN if there are none."""
    return float(known_mean(values**2) ** 0.5)
