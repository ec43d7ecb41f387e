"""Write a fit's prior for PEST++, as an uncertainty file and as prior equations."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from gwcv.candidates.blocks import Candidate, Penalty
from gwcv.comparison.final_fit import FinalFit

UNCERTAINTY_FILE = "prior.unc"
# At these sizes, a covariance matrix and the prior equations each take up to 50 MB of text.
MOST_CORRELATED, MOST_TERMS = 1500, 600_000
# Sparse products are slower than dense ones where more than this share of the entries is filled.
_DENSE = 0.05


def fitted_penalties(final: FinalFit) -> dict[str, Penalty]:
    """Return the penalties of a fit by PEST's group, at the weight that the fit ended with."""
    rung, found = final.rung, {"regul_prior": final.rung.prior}
    if final.fit.weight:
        found["regul_tikhonov"] = rung.regularisation * final.fit.weight
    return {
        group: own.quadratic_at(final.parameters) if own.absolute.any() else own
        for group, own in found.items()
    }


def fit_in_control_file(penalties: Mapping[str, Penalty]) -> bool:
    """Tell whether these penalties are small enough to be written out as equations."""
    return sum((own.matrix != 0).sum() for own in penalties.values()) <= MOST_TERMS


def write_covariance(
    folder: Path, candidate: Candidate, penalties: Mapping[str, Penalty], names: Sequence[str]
) -> int:
    """Write the covariance that the penalties and the bounds give, as `FinalFit.prior` has them.

    Each set of correlated parameters has a matrix in a file of its own. A set that is too large has
    only its standard deviations, and the number of parameters in such sets is returned.
    """
    lower, upper = candidate.bounds
    rows = [sparse.csr_array(own.matrix) for own in penalties.values()]
    stacked = sparse.vstack([*rows, sparse.diags_array(4 / (upper - lower))])
    # PEST++ holds each parameter in its own unit.
    matrix = sparse.csc_array(stacked @ sparse.diags_array(candidate.units * 1.0))
    variance, has_matrix = 1 / matrix.power(2).sum(axis=0), np.zeros(candidate.size, bool)
    blocks, uncorrelated = list[str](), 0
    for members in _correlated_sets(matrix):
        covariance = _covariance(matrix[:, members])
        variance[members] = covariance.diagonal()
        if len(members) > MOST_CORRELATED:
            uncorrelated += len(members)
            continue
        has_matrix[members], file = True, f"prior-{len(blocks) + 1}.cov"
        _write_matrix(folder / file, covariance, [names[n] for n in members])
        blocks.append(_block("COVARIANCE_MATRIX", [f"file {file}"]))
    if alone := [f"{names[n]} {variance[n] ** 0.5:.10e}" for n in np.flatnonzero(~has_matrix)]:
        blocks.append(_block("STANDARD_DEVIATION", alone))
    (folder / UNCERTAINTY_FILE).write_text("".join(blocks))
    return uncorrelated


def _correlated_sets(matrix: sparse.csc_array) -> Iterator[np.ndarray]:
    """Yield each set of two or more parameters that the rows of a penalty join."""
    graph = sparse.block_array([[None, matrix.T], [matrix, None]])
    number = connected_components(graph, directed=False)[1][: matrix.shape[1]]
    for own in np.flatnonzero(np.bincount(number) > 1):
        yield np.flatnonzero(number == own)


def _covariance(matrix: sparse.csc_array) -> np.ndarray:
    """Return the covariance that a penalty's matrix gives. Only its lower triangle is filled."""
    matrix = matrix[np.unique(matrix.indices)]
    if matrix.nnz > _DENSE * np.prod(matrix.shape):
        precision = (dense := matrix.toarray()).T @ dense
    else:
        precision = (matrix.T @ matrix).toarray()
    # One square of a large candidate takes gigabytes, so it is inverted where it lies.
    precision = precision if precision.flags.f_contiguous else precision.T
    root = linalg.cholesky(precision, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.lapack.dpotri(root, lower=True, overwrite_c=True)[0])


def _write_matrix(path: Path, lower_triangle: np.ndarray, names: Sequence[str]) -> None:
    np.savetxt(
        path,
        lower_triangle + np.tril(lower_triangle, -1).T,
        "%.10e",
        header=f"{len(names)} {len(names)} 1",
        footer="\n".join(["* row and column names", *names]),
        comments="",
    )


def _block(kind: str, lines: Sequence[str]) -> str:
    return "\n".join([f"START {kind}", *(f"  {line}" for line in lines), f"END {kind}", ""])
