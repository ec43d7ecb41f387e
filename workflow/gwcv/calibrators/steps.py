"""The step that minimises a quadratic within bounds and within a reach (Levenberg-Marquardt)."""

import numpy as np
from scipy import linalg

# The damping is sought over this many powers of ten, and a step this near its reach will do.
_DECADES, _NEAR_REACH, _HALVINGS = 9, 0.7, 8
_MOST_SWAPS = 12


def bounded_step(
    curvature: np.ndarray, gradient: np.ndarray, bounds: tuple[np.ndarray, np.ndarray], reach: float
) -> tuple[np.ndarray, bool]:
    """Return the step s that minimises 2 g's + s'Hs, and whether it had to be damped.

    It is damped until no parameter moves by more than `reach`.
    """
    if not gradient.any():
        return np.zeros(len(gradient)), False

    def within_reach(damping: float) -> np.ndarray | None:
        try:
            step = _within_bounds(curvature, gradient, bounds, damping)
        except linalg.LinAlgError:
            return None
        descends = step @ (2 * gradient + curvature @ step) <= 0
        return step if descends and np.abs(step).max() <= reach else None

    if (whole := within_reach(0.0)) is not None:
        return whole, False
    # So much damping keeps any step within reach.
    enough = float(np.linalg.norm(gradient)) / reach
    too_little, best = enough / 10**_DECADES, None
    for _ in range(_HALVINGS):
        damping = (too_little * enough) ** 0.5
        if (step := within_reach(damping)) is None:
            too_little = damping
            continue
        enough, best = damping, step
        if np.abs(step).max() > _NEAR_REACH * reach:
            break
    if best is None:
        best = within_reach(enough)
    if best is None:
        best = np.clip(-gradient / (enough + np.trace(curvature)), *bounds)
    return best, True


def _within_bounds(
    curvature: np.ndarray,
    gradient: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    damping: float,
) -> np.ndarray:
    """Hold the parameters that press on a bound, and solve for the rest, until those sets agree."""
    lower, upper = bounds
    # A parameter that nothing bears on stays where it is, and twins share a move.
    diagonal = damping + 1e-14 * np.diag(curvature) + 1e-200
    low, high = (lower >= 0) & (gradient > 0), (upper <= 0) & (gradient < 0)
    for _ in range(_MOST_SWAPS):
        step = np.where(low, lower, np.where(high, upper, 0.0))
        if len(free := np.flatnonzero(~(low | high))):
            matrix = curvature[np.ix_(free, free)]
            matrix[np.diag_indices(len(free))] += diagonal[free]
            factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
            pull = (gradient + curvature @ step)[free]
            step[free] = -linalg.cho_solve(factor, pull, check_finite=False)
        slope = gradient + curvature @ step + damping * step
        pressing = (low & (slope > 0)) | (step < lower), (high & (slope < 0)) | (step > upper)
        if np.array_equal(pressing, (low, high)):
            break
        low, high = pressing
    return np.clip(step, lower, upper)
