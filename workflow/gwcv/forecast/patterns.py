"""Measures of pattern in residuals, which would be absent if they were only noise."""

import numpy as np


def patterns(
    residual: np.ndarray, well: np.ndarray, time: np.ndarray, share: np.ndarray
) -> dict[str, tuple[float, float]]:
    """Return the bias, trend and autocorrelation, each from -1 to 1 and with its sample count."""
    order = np.lexsort([time, well])
    residual, time, share = residual[order], time[order], share[order]
    well = np.unique(well[order], return_inverse=True)[1]
    follows = np.flatnonzero(well[1:] == well[:-1])
    pairs = float(share[follows].sum())

    def cosine(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
        size = np.sqrt((weights @ first**2) * (weights @ second**2))
        return float(weights @ (first * second) / size) if size else 0.0

    def within_wells(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(well, values) / np.bincount(well))[well]

    about_mean = residual - np.average(residual, weights=share)
    return {
        "bias": (cosine(residual, np.ones(len(residual)), share), float(share.sum())),
        "trend": (cosine(within_wells(residual), within_wells(time), share), pairs),
        "autocorrelation": (
            cosine(about_mean[follows], about_mean[follows + 1], share[follows]),
            pairs,
        ),
    }
