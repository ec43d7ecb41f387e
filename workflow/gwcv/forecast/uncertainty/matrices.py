"""Dense linear algebra through SciPy, which raises MemoryError when memory runs out.

NumPy's `solve`, `inv`, `cholesky` and `eigh` then return wrong numbers and raise nothing.
"""

import numpy as np
from scipy import linalg


def solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    factors = linalg.lu_factor(matrix, check_finite=False)
    return np.asarray(linalg.lu_solve(factors, right, check_finite=False))


def inverse(matrix: np.ndarray) -> np.ndarray:
    return solve(matrix, np.eye(len(matrix)))


def lower_root(matrix: np.ndarray) -> np.ndarray:
    """Return the lower triangle of the Cholesky factorisation."""
    return np.asarray(linalg.cholesky(matrix, lower=True, check_finite=False))


def eigenpairs(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues in rising order, and their vectors as columns."""
    values, vectors = linalg.eigh(symmetric, driver="evd", check_finite=False)
    return values, vectors
