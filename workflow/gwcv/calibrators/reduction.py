"""A least-squares problem in no more rows than it has parameters, plus one.

SciPy holds about eight copies of the Jacobian that it is given. Its steps depend only on the sum
of squares, J'r and J'J, and none of those changes when the rows are rotated. It is therefore given
the triangular factor of [r, J], whose size does not depend on the number of samples.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import qr

# How many numbers of the Jacobian are copied at a time, unless it is very wide.
_NUMBERS_AT_ONCE = 2_000_000


class Reduced:
    """A least-squares problem that is rotated so that SciPy sees about one row per parameter.

    `jacobians` gives the Jacobian in parts, whose rows together match the residuals.
    """

    def __init__(
        self,
        residuals: Callable[[np.ndarray], np.ndarray],
        jacobians: Callable[[np.ndarray], Sequence[np.ndarray]],
    ) -> None:
        self._residuals, self._jacobians = residuals, jacobians
        self._latest = np.zeros(0)

    def residuals(self, parameters: np.ndarray) -> np.ndarray:
        self._latest = self._residuals(parameters)
        rotated = np.zeros(min(len(self._latest), len(parameters) + 1))
        rotated[0] = np.linalg.norm(self._latest)
        return rotated

    def jacobian(self, parameters: np.ndarray) -> np.ndarray:
        """Return the rotated Jacobian at the point whose residuals SciPy asked for last."""
        width, parts = len(parameters) + 1, self._jacobians(parameters)
        triangle, step = np.zeros((0, width)), max(_NUMBERS_AT_ONCE // width, 2 * width)
        by_part = np.split(self._latest, np.cumsum([len(part) for part in parts])[:-1])
        for residuals, part in zip(by_part, parts, strict=True):
            for first in range(0, len(part), step):
                rows = slice(first, first + step)
                triangle = np.vstack([triangle, np.column_stack([residuals[rows], part[rows]])])
                # NumPy's own returns wrong numbers, and no error, when memory runs out.
                triangle = qr(triangle, mode="raw", check_finite=False)[1]
        # The first row must have the sign that makes its residual positive.
        triangle[0] *= np.copysign(1, triangle[0, 0])
        return triangle[:, 1:]
