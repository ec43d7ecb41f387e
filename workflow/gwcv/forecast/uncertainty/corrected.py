"""Run a linearisation's members on the model itself, for forecasts of which nothing is known.

A PEST setup's forecast may be a travel time or a count, which no straight line describes.
"""

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.response import Response
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.forecast.uncertainty.linear import Linearisation
from gwcv.forecast.uncertainty.matrices import solve

# A member is run once, once more if it is corrected, and once for its forecast, which is cached.
RUNS_A_MEMBER = 3


def corrected_members(linear: Linearisation, count: int, runtime: Runtime) -> list[Properties]:
    """Draw members, and move back towards the samples any that the model's bend takes away."""
    candidate, misfit, posterior = linear.refined.candidate, linear.misfit, linear.posterior
    rows, centre = misfit.rows, linear.refined.parameters
    response = Response(candidate, linear.final.simulator, runtime)
    points = np.clip(centre + linear.departures[:count], *candidate.bounds)
    slopes = misfit.weigh(linear.values[rows], linear.base_slopes[rows])
    foreseen = misfit.residuals(linear.values[rows]) + (points - centre) @ slopes.T

    def bends(points: np.ndarray, foreseen: np.ndarray) -> np.ndarray:
        outcomes = zip(response.values(list(points), rows), foreseen, strict=True)
        failed = np.full(len(rows), np.nan)
        found = [
            failed if isinstance(v, RunError) else misfit.residuals(v) - f for v, f in outcomes
        ]
        return np.reshape(found, foreseen.shape)

    # About half of the members are run again.
    runtime.expect_runs(1.5 * count)
    bend = bends(points, foreseen)
    # Chance alone moves a sum of squares by about this much.
    astray = np.flatnonzero((bend**2).sum(axis=1) > np.sqrt(2 * len(rows)))
    moves = solve(posterior.precision(posterior.typical), slopes.T @ bend[astray].T).T
    again = np.clip(points[astray] - moves, *candidate.bounds)
    runtime.expect_runs(len(astray))
    is_better = (bends(again, foreseen[astray]) ** 2).sum(axis=1) < (bend[astray] ** 2).sum(axis=1)
    points[astray[is_better]] = again[is_better]
    return list(map(candidate.properties, points))
