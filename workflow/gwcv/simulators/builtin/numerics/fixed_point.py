"""Find the vector that a function leaves unchanged, by Anderson's acceleration."""

from collections.abc import Callable

import numpy as np

# This many of the latest tries are combined.
_DEPTH = 8
_MOST_TRIES = 400


def fixed_point(
    update: Callable[[np.ndarray], np.ndarray], start: np.ndarray, tolerance: float
) -> tuple[np.ndarray, bool]:
    """Return the vector, and whether its last change was within `tolerance` of its largest value.

    Each try is the mixture of the latest results whose changes most nearly cancel.
    """
    results, changes = np.zeros((2, _DEPTH, len(start)))
    products = np.zeros((_DEPTH, _DEPTH))
    guess = start
    for count in range(_MOST_TRIES):
        slot, used = count % _DEPTH, min(count + 1, _DEPTH)
        results[slot] = result = update(guess)
        changes[slot] = change = result - guess
        size = np.abs(change).max()
        if not size > tolerance * np.abs(result).max():
            return result, bool(np.isfinite(size))
        products[slot, :used] = products[:used, slot] = changes[:used] @ change
        scale = 1 / np.sqrt(products.diagonal()[:used])
        # The small addition keeps the mixture sound when the changes are nearly alike.
        cosines = products[:used, :used] * scale * scale[:, None] + 1e-8 * np.eye(used)
        shares = np.linalg.solve(cosines, scale) * scale
        guess = shares / shares.sum() @ results[:used]
    return result, False
