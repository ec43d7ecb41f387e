"""Error models, non-detects and the one residual function that every fit and score uses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

# Residuals beyond this many standard deviations grow only linearly under the robust loss.
_ROBUST_LIMIT = 2.0
# Readings close in time share their error, so one series counts as no more than this many.
_MOST_READINGS = 30
# A dry model's stand-in lies at least this many standard deviations beyond the measured values.
_DRY_MARGIN = 5.0
_erfc = np.vectorize(math.erfc, otypes=[float])


@dataclass(frozen=True)
class Noise:
    """A variable's noise, whose standard deviation is hypot(absolute, relative x value)."""

    absolute: float
    relative: float = 0.0


NoiseLevels = Mapping[str, Noise]


@dataclass(frozen=True)
class Observed:
    """Measured values. A censored one is only known to lie below `value`.

    `site` groups the samples whose errors may be related, such as those of one well. `error` is
    each sample's own standard deviation, or NaN, and adds to its variable's noise. `floor` is
    the most that a simulated value can be when the model is dry there, or NaN if none is known.
    """

    variable: np.ndarray
    value: np.ndarray
    censored: np.ndarray
    site: np.ndarray
    error: np.ndarray | None = None
    floor: np.ndarray | None = None

    def floors(self, rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), np.nan) if self.floor is None else self.floor[rows]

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


@dataclass(frozen=True)
class Misfit:
    """A comparison of simulated values with the samples in `rows`.

    Where the model is dry, its value is NaN, and `if_dry` is compared in its place.
    """

    rows: np.ndarray
    observed: np.ndarray
    censored: np.ndarray
    absolute: np.ndarray
    relative: np.ndarray
    shares: np.ndarray
    robust: bool = False
    if_dry: np.ndarray | float = np.nan

    @classmethod
    def of(
        cls, observed: Observed, rows: np.ndarray, noise: NoiseLevels, robust: bool = False
    ) -> "Misfit":
        absolute, relative = np.ones(len(rows)), np.zeros(len(rows))
        for variable, level in noise.items():
            mine = observed.variable[rows] == variable
            absolute[mine], relative[mine] = level.absolute, level.relative
        absolute, shares = np.hypot(absolute, observed.own_error(rows)), observed.shares(rows)
        values, censored = observed.value[rows], observed.censored[rows]
        if_dry = _dry_stand_ins(observed, rows, absolute, relative)
        return cls(rows, values, censored, absolute, relative, shares, robust, if_dry)

    def with_noise(self, generator: np.random.Generator) -> "Misfit":
        """Return the misfit with fresh noise added, as if every sample had been taken again."""
        noise = generator.standard_normal(len(self.rows)) / np.sqrt(self.shares) * ~self.censored
        moved = stabilised(self.observed, self.absolute, self.relative) + noise
        safe = np.where(self.relative > 0, self.relative, 1.0)
        stretched = np.sinh(moved * self.relative) / safe
        return replace(self, observed=self.absolute * np.where(self.relative > 0, stretched, moved))

    def residuals(self, simulated: np.ndarray) -> np.ndarray:
        """Return the weighted residuals, whose sum of squares a fit minimises."""
        return self.with_slopes(simulated)[0]

    def with_slopes(self, simulated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals, and the derivative of each by its simulated value."""
        noise, dry = (self.absolute, self.relative), np.isnan(simulated)
        simulated = np.where(dry, self.if_dry, simulated)
        residual = stabilised(simulated, *noise) - stabilised(self.observed, *noise)
        slope = ~dry / np.hypot(self.absolute, self.relative * simulated)
        if self.censored.any():
            loss, loss_slope = below_limit(residual[self.censored])
            residual[self.censored] = root = np.sqrt(loss)
            slope[self.censored] *= loss_slope / (2 * root)
        if self.robust:
            softening = np.hypot(1, residual / _ROBUST_LIMIT)
            factor = np.sqrt(2 / (1 + softening))
            residual, slope = residual * factor, slope / (softening * factor)
        scale = np.sqrt(self.shares)
        return residual * scale, slope * scale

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
    return np.where(observed.censored[rows], np.maximum(difference, 0), difference)


def known_mean(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    known = ~np.isnan(values)
    if not known.any():
        return np.nan
    return float(np.average(values[known], weights=None if weights is None else weights[known]))


def known_rms(values: np.ndarray) -> float:
    """Return the root mean square of the values that are not NaN, or NaN if there are none."""
    return float(known_mean(values**2) ** 0.5)


def first_guess(values: np.ndarray, proportional: bool) -> Noise:
    """Guess a noise to weight the preliminary fit, whose residuals then give the true one."""
    scale = float(np.quantile(np.abs(values), 0.9) if proportional else np.std(values))
    scale = scale or float(np.abs(values).max()) or 1.0
    return Noise(0.02 * scale, 0.2) if proportional else Noise(0.2 * scale)


def gauging_noise(values: np.ndarray) -> Noise:
    """Assume a tenth of the value, as in stream gauging, where samples are too few to tell."""
    return Noise(first_guess(values, True).absolute / 2, 0.1)


def estimate_noise(
    observed: Observed, rows: np.ndarray, simulated: np.ndarray, proportional: bool, freedom: float
) -> Noise:
    """Return the likeliest noise about a fit that left a share `freedom` of samples unspent."""
    guess = first_guess(observed.value[rows], proportional)
    # A dry model is a fault in the model, and says nothing of the noise.
    rows, simulated = rows[~np.isnan(simulated)], simulated[~np.isnan(simulated)]
    values, censored = observed.value[rows], observed.censored[rows]
    if censored.all():
        return guess
    shares, measured = observed.shares(rows), values[~censored]
    candidates = [0.0]
    if proportional:
        # Relative over absolute noise. At the top, noise is relative above 0.1% of the scale.
        candidates += list(guess.relative / guess.absolute * np.logspace(-2, 2, 25))
    best = (np.inf, guess)
    for ratio in candidates:
        shape = np.ones(1), np.full(1, ratio)
        gap = stabilised(simulated, *shape) - stabilised(values, *shape)
        gap = np.where(censored, np.maximum(gap, 0), gap)
        counted = ~censored | (gap > 0)
        variance = np.average(gap[counted] ** 2, weights=shares[counted])
        variance = max(variance, (1e-3 * guess.absolute) ** 2)
        stretch = np.average(np.log1p((ratio * measured) ** 2), weights=shares[~censored])
        spread = math.sqrt(variance / freedom)
        if math.log(variance) + stretch < best[0]:
            best = math.log(variance) + stretch, Noise(spread, spread * ratio)
    # The samples' own errors explain a part of the scatter, but never all of it.
    total, known = best[1].absolute ** 2, float(np.median(observed.own_error(rows))) ** 2
    return Noise(math.sqrt(max(total - known, total / 100)), float(best[1].relative))
