"""Find the samples that neither the model nor their neighbours bear out."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from gwcv.noise.residuals import Misfit, Noise, NoiseLevels, Observed
from gwcv.noise.slices import slices

# A sample that is out by more standard deviations than this starts to lose its weight.
_ORDINARY = 3.0
# One that is out by more than this is named to the user.
_SUSPECT = 5.0
_PASSES = 4
_LEAST_TRUST = 1e-12


def trust(surprise: np.ndarray) -> np.ndarray:
    """Return a sample's weight, given how many standard deviations it is out.

    The weight falls so fast that a sample pulls less on a fit the further out it is.
    """
    return np.maximum((_ORDINARY / np.maximum(np.abs(surprise), _ORDINARY)) ** 4, _LEAST_TRUST)


def suspects(noise: NoiseLevels) -> np.ndarray:
    """Return the rows that are so far out that the user should check them, the worst first."""
    rows = np.concatenate([level.outliers for level in noise.values()])
    weights = np.concatenate([level.trust for level in noise.values()])
    order = np.argsort(weights, kind="stable")
    return rows[order][weights[order] < trust(np.array(_SUSPECT))]


def typos(observed: Observed, noise: NoiseLevels) -> np.ndarray:
    """Return the suspects that stand alone. Two in a row at a well may be a fault in the model."""
    rows = suspects(noise)
    if observed.time is None or not len(rows):
        return rows
    order = np.lexsort([observed.time, observed.site, observed.variable])
    site, variable, is_suspect = (
        observed.site[order],
        observed.variable[order],
        np.isin(order, rows),
    )
    pairs = (
        is_suspect[1:] & is_suspect[:-1] & (site[1:] == site[:-1]) & (variable[1:] == variable[:-1])
    )
    return np.setdiff1d(rows, [order[1:][pairs], order[:-1][pairs]])


def doubting(level: Noise, rows: np.ndarray, weights: np.ndarray) -> Noise:
    """Return the noise with these weights for these rows, in place of its own outliers."""
    doubted = np.flatnonzero(weights < 1)[np.argsort(rows[weights < 1])]
    return replace(level, outliers=rows[doubted], trust=weights[doubted])


def alike_in_outliers(noise: NoiseLevels, other: NoiseLevels) -> NoiseLevels:
    """Return the noise with the outliers of another, for each variable that both have."""
    theirs = {name: other.get(name, level) for name, level in noise.items()}
    return {name: doubting(noise[name], own.outliers, own.trust) for name, own in theirs.items()}


def with_outliers(
    observed: Observed,
    rows: np.ndarray,
    noise: NoiseLevels,
    simulated: np.ndarray,
    slopes: np.ndarray,
    root: np.ndarray,
    departure: np.ndarray,
) -> NoiseLevels:
    """Return the noise with each variable's outliers found afresh.

    The model moves by its `slopes` along parameters whose prior's precision has this lower `root`,
    and is now at a whitened `departure`. Each sample is compared with what the model and all other
    samples predict for it.
    """
    variable, weights = observed.variable[rows], np.ones(len(rows))
    for level in noise.values():
        weights *= level.trust_in(rows)
    for _ in range(_PASSES):
        misfit = Misfit.of(observed, rows, noise)
        earlier, weights = weights, trust(_surprises(misfit, simulated, slopes, root, departure))
        noise = {
            name: doubting(level, rows[variable == name], weights[variable == name])
            for name, level in noise.items()
        }
        if np.allclose(weights, earlier, 0.1, 0):
            break
    return noise


def _surprises(
    misfit: Misfit,
    simulated: np.ndarray,
    slopes: np.ndarray,
    root: np.ndarray,
    departure: np.ndarray,
) -> np.ndarray:
    """Return each sample's error when it is left out of the fit, in standard deviations."""
    gaps, scale = misfit.gaps(simulated)
    information, gradient = misfit.normal_equations(simulated, slopes)
    upper = linalg.cholesky(information + root @ root.T, check_finite=False)
    # The covariance of the parameters is this times its transpose.
    spread = linalg.solve_triangular(upper, np.eye(len(upper)), check_finite=False)
    gaps -= scale * (slopes @ (spread @ (spread.T @ (gradient + root @ departure))))
    precision = np.ones(len(gaps))
    for name, shared in misfit.shared.items():
        precision[shared.visits.members] = misfit.whitenings[name].precisions
    for some in slices(len(spread), len(slopes)):
        pulls = misfit.whitened(slopes @ spread[:, some] * scale[:, None], twice=True)
        precision -= (pulls**2).sum(axis=1)
    precision = np.maximum(precision, 1e-12)
    error = misfit.whitened(gaps, twice=True) / precision
    # A sample's lost weight has inflated its own variance, which is put back for this test.
    return error / np.sqrt(np.maximum(1 / precision - 1, 0) + misfit.shares)
