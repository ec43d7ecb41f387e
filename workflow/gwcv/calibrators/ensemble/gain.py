"""Move an ensemble towards the samples, by a regression of its parameters on its residuals.

A small ensemble finds patterns that are only chance, and shrinks its spread to fit them. Two things
prevent that. Weak correlations are damped, which is localisation that needs no map. And each member
is moved by a regression among other members, so no chance pattern of its own can narrow it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

# The members are moved in this many groups, each by a regression among all the rest.
_GROUPS = 10
# A correlation is halved where its square is this many times what chance alone would give.
_CHANCE = 0.5
# A pattern of residuals with less variance than this share of the noise's moves nothing.
_LEAST_SIGNAL = 1e-3


def anomalies(members: np.ndarray) -> np.ndarray:
    """Return departures from the mean, as [member, column], whose products are the covariance."""
    return (members - members.mean(axis=0)) / np.sqrt(len(members) - 1)


@dataclass(frozen=True)
class EnsembleAxes:
    """The `directions` in which some members vary, each one standard deviation long."""

    centre: np.ndarray
    directions: np.ndarray
    inverse: np.ndarray

    @classmethod
    def of(cls, members: np.ndarray) -> "EnsembleAxes":
        spread = np.where(np.ptp(members, axis=0) > 0, members.std(axis=0), 1)
        _, sizes, directions = linalg.svd(
            anomalies(members / spread), full_matrices=False, lapack_driver="gesvd"
        )
        kept = sizes > 1e-6 * sizes[0] + 1e-9
        sizes, directions = sizes[kept, None], directions[kept]
        return cls(members.mean(axis=0), directions * sizes * spread, directions / sizes / spread)

    def places(self, parameters: np.ndarray) -> np.ndarray:
        """Give parameters along the axes, where the members are standard normal."""
        return (parameters - self.centre) @ self.inverse.T

    def slopes(self, members: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Regress the residuals of the members that made these axes, as [row, axis]."""
        return anomalies(residuals).T @ anomalies(self.places(members))

    def move(self, step: np.ndarray) -> np.ndarray:
        return step @ self.directions


@dataclass(frozen=True)
class Gain:
    """How far to move each column of a member for each of the `patterns` of residuals."""

    patterns: np.ndarray
    moves: np.ndarray

    @classmethod
    def of(
        cls,
        members: np.ndarray,
        residuals: np.ndarray,
        inflation: float,
        localised: bool,
        least: float,
    ) -> "Gain":
        """Find the gain, given whitened residuals whose noise has the variance `inflation`.

        A pattern with less than `least` times that variance moves nothing.
        """
        mixtures, sizes, patterns = linalg.svd(
            anomalies(residuals), full_matrices=False, lapack_driver="gesvd"
        )
        kept, departures = sizes**2 > least * inflation, anomalies(members)
        moves = mixtures[:, kept].T @ departures
        if localised:
            chance = _CHANCE * (departures**2).sum(axis=0) / len(members)
            moves *= moves**2 / np.maximum(moves**2 + chance, 1e-300)
        return cls(patterns[kept], moves * (sizes / (sizes**2 + inflation))[kept, None])

    def __call__(self, residuals: np.ndarray) -> np.ndarray:
        return -(residuals @ self.patterns.T) @ self.moves


def moved(
    members: np.ndarray,
    residuals: np.ndarray,
    noise: np.ndarray,
    inflation: float,
    localised: bool = True,
    least: float = _LEAST_SIGNAL,
) -> np.ndarray:
    """Return the members after one step, each towards the samples plus its own draw of `noise`."""
    found, group = members.copy(), np.arange(len(members)) % _GROUPS
    for own in (group == n for n in np.unique(group)):
        gain = Gain.of(members[~own], residuals[~own], inflation, localised, least)
        found[own] += gain(residuals[own] + noise[own])
    return found


def settled_patterns(slopes: np.ndarray) -> float:
    """Count the combinations of parameters that the samples settle, from the prior's `slopes`."""
    variances = linalg.svdvals(slopes) ** 2
    return float(np.sum(variances / (1 + variances)))
