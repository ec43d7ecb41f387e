"""Information criteria for least squares with an unknown noise scale. Lower is better."""

import numpy as np
from scipy import linalg


def effective_parameters(information: np.ndarray, penalty: np.ndarray) -> float:
    """Return the trace of the resolution matrix, given J'J and the penalty's own curvature."""
    # NumPy's eigensolver returns wrong numbers, and no error, when memory runs out.
    values, vectors = linalg.eigh(information + penalty, driver="evd")
    kept = np.abs(values) > 1e-12 * np.abs(values).max()
    return float(((information @ vectors) * vectors).sum(axis=0)[kept] @ (1 / values[kept]))


def criteria(
    misfit: float, samples: float, effective: float, information: np.ndarray | None
) -> dict[str, float]:
    """Return the criteria, given the sum of squared residuals without any penalty.

    KIC needs J'J, and is left out without it.
    """
    log_variance = np.log(max(misfit, 1e-300) / samples)
    # The noise scale is one more parameter.
    fit, count = samples * log_variance, effective + 1
    spare = samples - count - 1
    found = {
        "aic": fit + 2 * count,
        "aicc": fit + 2 * count + 2 * count * (count + 1) / spare if spare > 0 else np.inf,
        "bic": fit + count * np.log(samples),
    }
    if information is not None:
        strongest = np.sort(linalg.eigvalsh(information))[::-1]
        counted = np.clip(effective - np.arange(len(strongest)), 0, 1)
        log_information = counted @ np.log(np.maximum(strongest, 1e-300))
        found["kic"] = fit - effective * (log_variance + np.log(2 * np.pi)) + log_information
    return found


def r_squared(errors: np.ndarray, observed: np.ndarray) -> float:
    """Return R squared, leaving out the errors that are unknown because the model is dry."""
    errors, observed = errors[~np.isnan(errors)], observed[~np.isnan(errors)]
    spread = np.var(observed) if len(observed) else 0.0
    return float(1 - np.mean(errors**2) / spread) if spread > 0 else np.nan
