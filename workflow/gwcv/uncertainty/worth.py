"""What each well, or one more, is worth to the forecast, and what no well settles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.uncertainty.posterior import Posterior


@dataclass(frozen=True)
class Worth:
    """`slopes` are those of the values that matter, and `kinds` groups them by their units."""

    posterior: Posterior
    slopes: np.ndarray
    kinds: np.ndarray

    @cached_property
    def _precision(self) -> np.ndarray:
        return self.posterior.precision(self.posterior.typical)

    @cached_property
    def _covariance(self) -> np.ndarray:
        return np.linalg.inv(self._precision)

    @cached_property
    def _concern(self) -> np.ndarray:
        """Its product with a covariance has the trace of the forecast's variance, now 1.

        Each kind of value counts alike.
        """
        parts = [
            self.slopes[self.kinds == k].T @ self.slopes[self.kinds == k]
            for k in np.unique(self.kinds)
        ]
        parts = [part / now for part in parts if (now := np.sum(part * self._covariance)) > 0]
        return np.mean(parts, axis=0) if parts else np.full(self._precision.shape, np.nan)

    def without(self, samples: np.ndarray) -> float:
        """The share by which the variance grows without these training samples."""
        own = self.posterior.jacobian[samples]
        return float(np.trace(np.linalg.solve(self._precision - own.T @ own, self._concern)) - 1)

    def of_new(self, weighted_slopes: np.ndarray) -> np.ndarray:
        """The share of the variance that each of these samples alone would remove."""
        gain = weighted_slopes @ self._covariance
        return (gain @ self._concern * gain).sum(axis=1) / (
            1 + (gain * weighted_slopes).sum(axis=1)
        )


def variances(posterior: Posterior, slopes: np.ndarray) -> np.ndarray:
    """Each value's variance from the directions in which the prior outweighs the samples, and
    its whole variance.
    """
    prior = posterior.priors[posterior.typical].matrix
    whitening = np.linalg.inv(np.linalg.cholesky(prior.T @ prior)).T
    strengths, vectors = np.linalg.eigh(whitening.T @ posterior.information @ whitening)
    parts = (slopes @ (whitening @ vectors)) ** 2 / (1 + np.maximum(strengths, 0))
    return np.array([parts[:, strengths < 1].sum(axis=1), parts.sum(axis=1)])
