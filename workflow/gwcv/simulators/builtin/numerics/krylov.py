"""Van der Vorst's BiCGSTAB iteration, for one right-hand side or a packed block of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gwcv.simulators.builtin.numerics import lanes
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.lanes import load, store

_MOST_ITERATIONS = 100


def iterated(
    apply: Callable[[np.ndarray, np.ndarray], None],
    left: np.ndarray,
    reduction: float,
    small: float,
) -> np.ndarray | None:
    """Return the x that `apply` maps to `left`, or None if it cannot be found.

    `apply(x, out)` should be near the identity, so that what is `left` measures the error of x.
    That must fall below `reduction` times the size of x, or below `small`, in every lane.
    """
    x, shadow, direction, image, second = lanes.like(left, 5, len(left))
    sums, weights = lanes.like(left, 3), lanes.like(left, 2)
    found, weight = sums.view(float).reshape(3, -1), weights.view(float).reshape(2, -1)
    shadow.view(float)[:] = direction.view(float)[:] = left.view(float)
    _products(left, shadow, sums)
    overlap, going = found[0].copy(), ~(found[0] <= small**2)

    def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        """Divide in the lanes that have not converged. The others stand still."""
        return np.divide(above, below, out=np.zeros(len(going)), where=going & (below != 0))

    def moved(along: np.ndarray, its_image: np.ndarray, length: np.ndarray) -> bool:
        weight[0] = length
        _move(x, left, along, its_image, shadow, weights, sums)
        going[found[1] <= np.maximum(reduction**2 * found[2], small**2)] = False
        return bool(going.any())

    if not going.any():
        return left
    for _ in range(_MOST_ITERATIONS):
        apply(direction, image)
        _products(image, shadow, sums)
        first_length = ratio(overlap, found[0])
        if not moved(direction, image, first_length):
            break
        apply(left, second)
        _products(second, left, sums)
        second_length = ratio(found[0], found[1])
        if not moved(left, second, second_length):
            break
        if not np.isfinite(found).all():
            return None
        weight[:] = ratio(found[0] * first_length, overlap * second_length), second_length
        overlap = found[0].copy()
        _turn(direction, left, image, weights)
    else:
        return None
    # What is left is the best estimate of the remaining error.
    x.view(float)[:] += left.view(float)
    return x


@compiled
def _products(a: Any, b: Any, sums: Any) -> None:
    """Set the first two sums to a·b and a·a."""
    mixed = square = load(a, 0) * 0.0
    for i in range(len(a)):
        mixed, square = mixed + load(a, i) * load(b, i), square + load(a, i) * load(a, i)
    store(sums, 0, mixed)
    store(sums, 1, square)


@compiled
def _move(x: Any, left: Any, along: Any, image: Any, shadow: Any, weights: Any, sums: Any) -> None:
    """Move x by the first weight, and set the sums to left·shadow, left·left and x·x."""
    length = load(weights, 0)
    overlap = error = size = length * 0.0
    for i in range(len(x)):
        new, rest = load(x, i) + load(along, i) * length, load(left, i) - load(image, i) * length
        store(x, i, new)
        store(left, i, rest)
        overlap, error, size = (
            overlap + rest * load(shadow, i),
            error + rest * rest,
            size + new * new,
        )
    store(sums, 0, overlap)
    store(sums, 1, error)
    store(sums, 2, size)


@compiled
def _turn(direction: Any, left: Any, image: Any, weights: Any) -> None:
    """Set the next direction of search."""
    kept, length = load(weights, 0), load(weights, 1)
    for i in range(len(left)):
        store(direction, i, load(left, i) + (load(direction, i) - load(image, i) * length) * kept)
