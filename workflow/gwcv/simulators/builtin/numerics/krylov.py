"""Van der Vorst's BiCGSTAB iteration, for one right-hand side or a block of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gwcv.simulators.builtin.numerics import lanes
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.lanes import larger, load, store

_MOST_ITERATIONS = 100


def iterated(
    lessen: Callable[[np.ndarray, np.ndarray], None],
    left: np.ndarray,
    reduction: float,
    small: np.ndarray,
) -> np.ndarray | None:
    """Solve `x - lessen(x) = left`, and overwrite `left`. Return None if the iteration fails.

    `lessen(x, out)` is linear and should leave little of x, so that what is `left` measures the
    error of x. In each lane, the largest error must fall below `reduction` times the largest
    value of x, or below `small`.
    """
    x, shadow, direction, image, second = lanes.rounded(left, 5, len(left))
    sums, weights = lanes.like(left, 3), lanes.like(left, 2)
    found, weight = sums.view(float).reshape(3, -1), weights.view(float).reshape(2, -1)
    shadow[:] = direction[:] = left
    going = np.ones(found.shape[1], bool)

    def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        """Divide in the lanes that have not converged. The others stand still."""
        return np.divide(above, below, out=np.zeros(len(going)), where=going & (below != 0))

    def moved(along: np.ndarray, its_image: np.ndarray, length: np.ndarray) -> bool:
        weight[0] = length
        _move(x, left, along, its_image, shadow, weights, sums)
        going[found[1] <= np.maximum(reduction**2 * found[2], small**2)] = False
        return bool(going.any())

    # A move of no length measures what is left at the start.
    moved(direction, image, np.zeros(len(going)))
    for _ in range(_MOST_ITERATIONS):
        if not going.any():
            break
        overlap = found[0].copy()
        lessen(direction, image)
        _complete(image, direction, shadow, sums)
        first_length = ratio(overlap, found[0])
        if not moved(direction, image, first_length):
            break
        lessen(left, second)
        _complete(second, left, left, sums)
        second_length = ratio(found[0], found[1])
        if not (moved(left, second, second_length) and np.isfinite(found).all()):
            break
        weight[:] = ratio(found[0] * first_length, overlap * second_length), second_length
        _turn(direction, left, image, weights)
    if going.any() or not np.isfinite(found).all():
        return None
    # What is left is the best estimate of the remaining error.
    x += left
    return x


@compiled
def _complete(image: Any, x: Any, other: Any, sums: Any) -> None:
    """Replace `image` with x less it, and set the first sums to image·other and image·image."""
    mixed = square = load(x, 0) * 0.0
    for i in range(len(x)):
        value = load(x, i) - load(image, i)
        store(image, i, value)
        mixed, square = mixed + value * load(other, i), square + value * value
    store(sums, 0, mixed)
    store(sums, 1, square)


@compiled
def _move(x: Any, left: Any, along: Any, image: Any, shadow: Any, weights: Any, sums: Any) -> None:
    """Move x by the first weight. Find left·shadow, and the largest squares in `left` and x."""
    length = load(weights, 0)
    overlap = error = size = length * 0.0
    for i in range(len(x)):
        new, rest = load(x, i) + load(along, i) * length, load(left, i) - load(image, i) * length
        store(x, i, new)
        store(left, i, rest)
        overlap = overlap + rest * load(shadow, i)
        error, size = larger(error, rest * rest), larger(size, new * new)
    store(sums, 0, overlap)
    store(sums, 1, error)
    store(sums, 2, size)


@compiled
def _turn(direction: Any, left: Any, image: Any, weights: Any) -> None:
    """Set the next direction of search."""
    kept, length = load(weights, 0), load(weights, 1)
    for i in range(len(left)):
        store(direction, i, load(left, i) + (load(direction, i) - load(image, i) * length) * kept)
