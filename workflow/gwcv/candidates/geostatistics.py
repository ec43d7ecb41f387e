"""A prior for zones or pilot points whose spread and reach can be set by the samples."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gwcv.candidates.blocks import Penalty

# One layer's K says this much of another's at the same place, as a correlation.
_BETWEEN_LAYERS = 0.5
# A little variance of its own keeps two parameters at one place from being the same one.
_NUGGET = 1e-3


@dataclass(frozen=True)
class Variogram:
    """An exponential variogram of log10 K. The correlation falls by 1/e over `reach`."""

    spread: float
    reach: float


@dataclass(frozen=True)
class RandomField:
    """Some of a candidate's parameters, taken as a random field about their `preferred` values.

    They are the `columns` among `size`. Each has a place, a layer and a zone. The field's mean has
    the standard deviation `mean_spread`. Zones are unrelated, and layers are partly alike.
    """

    columns: np.ndarray
    size: int
    places: np.ndarray
    layer: np.ndarray
    zone: np.ndarray
    preferred: np.ndarray
    mean_spread: float

    def penalty(self, variogram: Variogram) -> Penalty:
        apart = np.linalg.norm(self.places[:, None] - self.places, axis=-1)
        covariance = np.exp(-apart / variogram.reach) + _NUGGET * np.eye(len(apart))
        covariance = variogram.spread**2 * covariance + self.mean_spread**2
        covariance *= np.where(self.layer[:, None] == self.layer, 1, _BETWEEN_LAYERS)
        covariance *= self.zone[:, None] == self.zone
        root = linalg.cholesky(covariance, lower=True, check_finite=False)
        matrix = np.zeros((len(root), self.size))
        matrix[:, self.columns] = linalg.solve_triangular(root, np.eye(len(root)), lower=True)
        return Penalty(matrix, matrix[:, self.columns] @ self.preferred, np.zeros(len(root), bool))
