"""Work through a Jacobian a slice at a time, so that no product is as large as the whole."""

import numpy as np

_NUMBERS_AT_ONCE = 1_000_000


def slices(count: int, across: int) -> list[slice]:
    """Split `count` rows or columns, each of `across` numbers, into slices cheap to copy."""
    step = max(_NUMBERS_AT_ONCE // max(across, 1), 1)
    return [slice(first, first + step) for first in range(0, count or 1, step)]


def variances_along(slopes: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the variance of each row that moves along its `slopes` with the parameters."""
    parts = (slopes[rows] for rows in slices(*slopes.shape))
    return np.concatenate([(part @ covariance * part).sum(axis=1) for part in parts])
