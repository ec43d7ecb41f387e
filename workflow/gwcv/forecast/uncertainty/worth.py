"""Work out what each well, or one more, is worth to the forecast, and what no well settles."""

import numpy as np

from gwcv.forecast.uncertainty.matrices import eigenpairs, inverse, lower_root, solve
from gwcv.forecast.uncertainty.posterior import Posterior

_NUMBERS_AT_ONCE = 2_000_000


class Worth:
    """The worth of samples to the forecast values whose `slopes` are given.

    `kinds` groups those values by their units, and each kind counts alike.
    """

    def __init__(self, posterior: Posterior, slopes: np.ndarray, kinds: np.ndarray) -> None:
        self._jacobian = posterior.jacobian
        self._precision = posterior.precision(posterior.typical)
        self._covariance = inverse(self._precision)
        by_kind = (slopes[kinds == kind] for kind in np.unique(kinds))
        parts = [own.T @ own for own in by_kind]
        parts = [part / now for part in parts if (now := np.sum(part * self._covariance)) > 0]
        # The trace of its product with a covariance is the forecast's variance, over today's.
        self._concern = np.mean(parts, axis=0) if parts else np.full(self._precision.shape, np.nan)

    def without(self, samples: np.ndarray) -> float:
        """Return the share by which the variance grows without these training samples."""
        own = self._jacobian[samples]
        return float(np.trace(solve(self._precision - own.T @ own, self._concern)) - 1)

    def of_new(self, weighted_slopes: np.ndarray) -> np.ndarray:
        """Return the share of the variance that each of these new samples alone would remove."""
        shares = []
        for slopes in _in_blocks(weighted_slopes):
            gain = slopes @ self._covariance
            removed = (gain @ self._concern * gain).sum(axis=1)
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
    for block in _in_blocks(slopes):
        parts = (block @ directions) ** 2 / (1 + np.maximum(strengths, 0))
        found.append([parts[:, strengths < 1].sum(axis=1), parts.sum(axis=1)])
    return np.hstack(found)


def _in_blocks(slopes: np.ndarray) -> list[np.ndarray]:
    """Split the rows into blocks, so that no product is as large as the whole Jacobian."""
    return np.array_split(slopes, slopes.size // _NUMBERS_AT_ONCE + 1)
