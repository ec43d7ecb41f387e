"""Draw the members of a rung's prior."""

import numpy as np
from scipy import linalg

from gwcv.candidates.rungs import Rung


def prior_draws(rung: Rung, count: int, seed: int) -> np.ndarray:
    """Return up to `count` members within the bounds, as [member, parameter].

    A rung without draws of its own takes its penalty as its prior. As in PEST, the bounds then
    count too, as spanning four standard deviations.
    """
    candidate = rung.candidate
    lower, upper = candidate.bounds
    if rung.draws is not None:
        return np.clip(rung.draws[:count], lower, upper)
    departures, slopes = rung.penalty(rung.weight).with_slopes(candidate.start)
    precision = slopes.T @ slopes
    precision[np.diag_indices(candidate.size)] += (4 / (upper - lower)) ** 2
    root = linalg.cholesky(precision, overwrite_a=True, check_finite=False)
    centre = candidate.start - linalg.cho_solve((root, False), departures @ slopes)
    normal = np.random.default_rng(seed).standard_normal((count, candidate.size))
    normal -= normal.mean(axis=0)
    return np.clip(centre + linalg.solve_triangular(root, normal.T).T, lower, upper)
