"""Work out what each well, or one more, is worth to the forecast, and what no well settles."""

import numpy as np

from gwcv.forecast.uncertainty.matrices import eigenpairs, inverse, lower_root, solve
from gwcv.forecast.uncertainty.posterior import Posterior
from gwcv.noise.slices import slices, variances_along


class Worth:
    """The worth of samples to the forecast values that have been added."""

    def __init__(self, posterior: Posterior) -> None:
        self._precision = posterior.precision(posterior.typical)
        self._covariance = inverse(self._precision)
        # The trace of its product with a covariance is the forecast's variance, over today's.
        self._concern, self._kinds = np.full(self._precision.shape, np.nan), 0

    def add(self, slopes: np.ndarray) -> None:
        """Add the slopes of one kind of forecast value, all in one unit. Each kind counts alike."""
        part = slopes.T @ slopes
        if (now := np.sum(part * self._covariance)) > 0:
            total = np.nan_to_num(self._concern) * self._kinds + part / now
            self._kinds += 1
            self._concern = total / self._kinds

    def without(self, weighted_slopes: np.ndarray) -> float:
        """Return the share by which the variance grows without these training samples."""
        own = weighted_slopes
        if len(own) > len(self._precision):
            return float(np.trace(solve(self._precision - own.T @ own, self._concern)) - 1)
        # Woodbury's identity gives the same from a system only as large as the samples are many.
        gain = own @ self._covariance
        return float(
            np.trace(solve(np.eye(len(own)) - gain @ own.T, gain @ self._concern @ gain.T))
        )

    def of_new(self, weighted_slopes: np.ndarray) -> np.ndarray:
        """Return the share of the variance that each of these new samples alone would remove."""
        shares = []
        for slopes in (weighted_slopes[some] for some in slices(*weighted_slopes.shape)):
            gain = slopes @ self._covariance
            removed = variances_along(gain, self._concern)
            shares.append(removed / (1 + (gain * slopes).sum(axis=1)))
        return np.concatenate(shares)


def variances(posterior: Posterior, slopes: np.ndarray) -> np.ndarray:
    """Return each value's unconstrained variance, and then its whole variance.

    The first comes from the directions in which the prior outweighs the samples.
    """
    prior = posterior.priors[posterior.typical].matrix
    whitening = inverse(lower_root(prior.T @ prior)).T
    strengths, vectors = eigenpairs(whitening.T @ posterior.information @ whitening)
    directions, found = whitening @ vectors, []
    for some in slices(*slopes.shape):
        parts = (slopes[some] @ directions) ** 2 / (1 + np.maximum(strengths, 0))
        found.append([parts[:, strengths < 1].sum(axis=1), parts.sum(axis=1)])
    return np.hstack(found)
