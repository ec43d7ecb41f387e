"""Check the bands against the held-out samples, and find how much they must be widened.

A sample's predictive band holds what its fold's fit left unknown, and the sample's own noise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from gwcv.comparison.splits import Fold
from gwcv.forecast.blending import Forecast, wet_average
from gwcv.forecast.uncertainty.linear import Linearisation
from gwcv.forecast.uncertainty.matrices import inverse
from gwcv.noise.outliers import typos
from gwcv.noise.residuals import Misfit, NoiseLevels, Observed, stabilised
from gwcv.noise.slices import slices, variances_along
from gwcv.site.protocol import StudySite
from gwcv.study.variables import Variable

_SHARE, _DEVIATIONS = 0.9, 1.645
# A share that is short by fewer standard errors than this may be only chance.
_TOLERANCE = 1.0
# Bands that even the largest of these factors cannot mend belong to a model that is wrong.
FACTORS = np.round(np.geomspace(1, 5, 65), 2)


class BandCheck(TypedDict):
    """How one variable's held-out samples fell in their predictive bands.

    `inside` is the share before the bands were widened by `factor`, and `inside_widened` that
    after. `final_inside` is the share of the final hold-out in the widened bands, if any.
    """

    samples: int
    inside: float
    factor: float
    inside_widened: float
    final_samples: int
    final_inside: float


@dataclass(frozen=True)
class Predictions:
    """Each held-out row's error, and the variances that the model and the noise give it."""

    rows: np.ndarray
    error: np.ndarray
    of_model: np.ndarray
    of_noise: np.ndarray

    def among(self, kept: np.ndarray) -> "Predictions":
        return Predictions(*(part[kept] for part in vars(self).values()))

    @classmethod
    def of(cls, testing: Misfit, error: np.ndarray, of_model: np.ndarray) -> "Predictions":
        """Gather a fold's predictions, given errors and variances on the stabilised scale."""
        found = cls(testing.rows, error, of_model, testing.variances)
        # A dry well has no band, and a non-detect that was foreseen would pass any test.
        return found.among(~np.isnan(error) & ~(testing.censored & (error * testing.side <= 0)))

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def inside(self, factor: float) -> np.ndarray:
        return self.error**2 <= _DEVIATIONS**2 * (factor**2 * self.of_model + self.of_noise)


def check_bands(
    site: StudySite, linear: Linearisation, base: Forecast, hold_out: np.ndarray, widen: bool
) -> dict[str, BandCheck]:
    """Return each variable's check. The final hold-out is scored, but never widens anything."""
    comparison, observed = linear.comparison, site.observed
    contest, used = comparison.contest, np.flatnonzero(base.weights)

    def fitted_under(own: NoiseLevels) -> NoiseLevels:
        """Return a fit's own noise, which allows for its misfit, except where noise was stated."""
        return {**linear.noise, **{name: own[name] for name in own if not contest.noise[name]}}

    parts = []
    for f, fold in enumerate(contest.folds):
        fits = [comparison.entries[n].fits[f] for n in used]
        values = np.array([np.append(fit.training_values, fit.held_out_values) for fit in fits])
        noise = fitted_under(comparison.fits.estimates[f].noise)
        parts.append(_predictions(linear, fold, noise, values, base.weights[used]))
    last = Fold("", comparison.final.rows, hold_out)
    values = np.array([base.by_entry[n][np.append(last.train, last.test)] for n in used])
    noise = fitted_under(comparison.final.noise)
    final = _predictions(linear, last, noise, values, base.weights[used])
    return band_checks(observed, linear.noise, Predictions.joined(parts), final, widen)


def band_checks(
    observed: Observed, noise: NoiseLevels, tested: Predictions, final: Predictions, widen: bool
) -> dict[str, BandCheck]:
    """Check each variable, given the predictions of the folds and of the final hold-out."""
    tested, found = tested.among(~np.isin(tested.rows, typos(observed, noise))), {}
    for name in np.unique(observed.variable[tested.rows]).tolist():
        mine, clean = (own.among(observed.variable[own.rows] == name) for own in (tested, final))
        counts = observed.shares(mine.rows)
        shares = np.array([np.average(mine.inside(factor), weights=counts) for factor in FACTORS])
        enough = shares >= _SHARE - _TOLERANCE * np.sqrt(_SHARE * (1 - _SHARE) / counts.sum())
        n = 0 if not widen else int(enough.argmax()) if enough.any() else len(FACTORS) - 1
        found[name] = BandCheck(
            samples=len(mine.rows),
            inside=float(shares[0]),
            factor=float(FACTORS[n]),
            inside_widened=float(shares[n]),
            final_samples=len(clean.rows),
            final_inside=float(clean.inside(FACTORS[n]).mean()) if len(clean.rows) else np.nan,
        )
    return found


def _predictions(
    linear: Linearisation, fold: Fold, noise: NoiseLevels, values: np.ndarray, weights: np.ndarray
) -> Predictions:
    """Predict a fold's test samples from its fits' `values`, as [fit, training then test row].

    The slopes are those of the final fit, which saves a Jacobian for each fold.
    """
    observed, count = linear.comparison.final.observed, len(fold.train)
    training = Misfit.of(observed, fold.train, noise)
    trained, predicted = np.split(wet_average(values, weights), [count])
    unknown, slopes = Misfit.of(observed, fold.test, noise), linear.base_slopes
    testing, known = unknown.known_offsets(training, training.gaps(trained)[0][:, None])
    information = training.normal_equations(linear.values[fold.train], slopes, fold.train)[0]
    prior = linear.posterior.priors[linear.posterior.typical]
    covariance = inverse(information + prior.matrix.T @ prior.matrix)

    scale = testing.absolute, testing.relative
    stretch = np.hypot(scale[0], scale[1] * np.nan_to_num(linear.values[fold.test]))
    moves, row_weights = slopes[fold.test], training.gaps(linear.values[fold.train])[1]
    moves /= stretch[:, None]
    for some in slices(slopes.shape[1], count):
        gaps = slopes[fold.train, some] * row_weights[:, None]
        moves[:, some] -= unknown.known_offsets(training, gaps)[1]
    centre = stabilised(predicted, *scale)
    among_fits = weights @ np.nan_to_num(stabilised(values[:, count:], *scale) - centre) ** 2
    error = centre - stabilised(testing.observed, *scale) - known[:, 0]
    of_model = variances_along(moves, covariance) + among_fits
    return Predictions.of(testing, error, of_model)


def widening_by_variable(
    variables: Mapping[str, Variable], checks: Mapping[str, BandCheck]
) -> dict[str, float]:
    """Give each variable its own factor, or else the largest of those that share its basis."""
    found = {}
    for name, variable in variables.items():
        alike = (
            [name]
            if name in checks
            else [n for n in checks if variables[n].basis == variable.basis]
        )
        found[name] = max((checks[n]["factor"] for n in alike or checks), default=1.0)
        if variable.dimension == "unknown" and checks and name not in checks:
            # Among a PEST setup's many small groups, chance alone would make the largest large.
            factors, counts = zip(
                *((c["factor"], c["samples"]) for c in checks.values()), strict=True
            )
            found[name] = float(np.exp(np.average(np.log(factors), weights=counts)))
    return found
