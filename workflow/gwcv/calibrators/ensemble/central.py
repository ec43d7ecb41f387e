"""Find one model that stands for an ensemble, to score, to report and to hand over."""

import numpy as np
from scipy import linalg

from gwcv.calibrators.ensemble.gain import EnsembleAxes
from gwcv.calibrators.ensemble.members import Members
from gwcv.calibrators.ensemble.size import CENTRAL_RUNS
from gwcv.calibrators.protocol import Problem
from gwcv.calibrators.response import Response
from gwcv.errors import RunError

# A step is not worth a run if it would gain less than this share of the misfit's standard error.
_NEGLIGIBLE = 0.1
# This keeps a step within reach of the members, where their regression holds.
_DAMPING = 0.1


def central_model(
    problem: Problem,
    response: Response,
    of_prior: EnsembleAxes,
    members: Members,
    start: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the model's parameters and its values.

    The last step moved the mean of the `members` to `start`. Where the model is not linear, that
    fits worse than it could. It is improved by a few Gauss-Newton steps on the misfit and on the
    distance along the prior's axes. The members' regression is the Jacobian, and each
    run corrects it.
    """
    training, bounds = problem.training, problem.rung.candidate.bounds
    residuals, axes = members.residuals(training), EnsembleAxes.of(members.parameters)
    slopes = axes.slopes(members.parameters, residuals)
    count = training.shares.sum()
    straying = of_prior.inverse @ axes.directions.T
    damping = np.sqrt(_DAMPING) * np.eye(slopes.shape[1])
    # With more parameters than members, fitting closer than the noise only follows chance patterns.
    enough = count * (problem.rung.candidate.size >= len(members))
    # Should every run fail, the member that last fitted best is a model that is known to run.
    nearest = int(np.argmin((residuals**2).sum(axis=1)))
    point, values, found = members.parameters[nearest], members.values[nearest], residuals[nearest]
    trial, least, reach = start, np.inf, 1.0
    for _ in range(CENTRAL_RUNS):
        (outcome,), place = response.values([trial], problem.rows), axes.places(trial)
        value = np.inf
        if not isinstance(outcome, RunError):
            tried, move = training.residuals(problem.split(outcome)[0]), place - axes.places(point)
            if np.isfinite(least) and move.any():
                slopes += np.outer(tried - found - slopes @ move, move / (move @ move))
            if (value := np.sum(of_prior.places(trial) ** 2) + tried @ tried) < least:
                point, values, found = trial, outcome, tried
        least, reach = min(value, least), min(2 * reach, 1) if value < least else reach / 2
        if np.isinf(least):
            trial = (trial + point) / 2
            continue
        # The normal equations would square a range of slopes that may already be vast.
        rows = np.vstack([slopes, straying, damping])
        gaps = np.concatenate([found, of_prior.places(point), np.zeros(len(damping))])
        step = -linalg.lstsq(rows, gaps, lapack_driver="gelsy")[0]
        is_settled = -gaps @ rows @ step < _NEGLIGIBLE * least * np.sqrt(2 / max(count, 2))
        if is_settled or found @ found <= enough:
            break
        trial = np.clip(point + axes.move(reach * step), *bounds)
    return point, values
