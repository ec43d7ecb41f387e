"""What a fit minimises, how closely, and its quadratic model about one point."""

from dataclasses import dataclass

import numpy as np

from gwcv.calibrators.steps import bounded_step
from gwcv.candidates.blocks import Candidate, Penalty
from gwcv.noise.residuals import Misfit

# A stride in a logarithmic parameter is a factor of two.
_LOG_STRIDE = 0.3
# A penalty on sizes is approached by penalties on squares, until they agree to this many strides.
_MOST_REWEIGHTINGS, _SETTLED = 100, 1e-4


def strides(candidate: Candidate, parameters: np.ndarray) -> np.ndarray:
    """Return a sizeable change in each parameter, which is the unit that steps are measured in."""
    sizes = np.maximum(np.abs(parameters), candidate.units)
    return np.where(candidate.logarithmic, _LOG_STRIDE, sizes)


def distance(candidate: Candidate, origin: np.ndarray, point: np.ndarray) -> float:
    """Return the farthest that any parameter moves from one point to another, in strides."""
    return float(np.abs((point - origin) / strides(candidate, origin)).max())


@dataclass(frozen=True)
class Objective:
    """The training samples' sum of squares, plus a penalty on the candidate's parameters.

    A gain is negligible if it is less than `precision` times the standard error of that sum. If it
    `is_rough`, one such gain ends a descent, and a Jacobian from close by serves for a step.
    """

    candidate: Candidate
    misfit: Misfit
    penalty: Penalty
    precision: float
    is_rough: bool = False

    def of(self, parameters: np.ndarray, trained: np.ndarray) -> float:
        return self.of_gaps(parameters, self.misfit.gaps(trained)[0])

    def of_gaps(self, parameters: np.ndarray, gaps: np.ndarray) -> float:
        return self.squares(gaps) + float(np.sum(self.penalty.with_slopes(parameters)[0] ** 2))

    def squares(self, gaps: np.ndarray) -> float:
        return float(np.sum(self.misfit.whitened(gaps.copy()) ** 2))

    def standard_error(self, value: float) -> float:
        """Return that of a sum of n squared normal errors, which is sqrt(2 / n) times its size."""
        return float(value * (2 / max(self.misfit.shares.sum(), 2)) ** 0.5)

    def negligible(self, value: float) -> float:
        """Return the gain that is not worth a step, where the objective has this value."""
        return self.precision * self.standard_error(value)


@dataclass(frozen=True)
class Step:
    """A `point` to try, with the `gaps` and the objective's `value` that are expected there.

    `length` is the farthest that any parameter moves, in strides.
    """

    point: np.ndarray
    gaps: np.ndarray
    value: float
    length: float
    is_damped: bool


class Quadratic:
    """The objective with the model taken as linear about `origin`, where it gave `trained`."""

    def __init__(
        self, objective: Objective, origin: np.ndarray, trained: np.ndarray, jacobian: np.ndarray
    ) -> None:
        self._objective, self.origin, self.jacobian = objective, origin, jacobian
        self._gaps, self._slopes = objective.misfit.gaps(trained)
        self._curvature = objective.misfit.normal_equations(trained, jacobian)[0]

    def step(self, reach: float, bend: np.ndarray | float = 0.0) -> Step:
        """Plan the best step within reach. `bend` is what a trial near it added to the gaps."""
        objective, origin, gaps = self._objective, self.origin, self._gaps + bend
        pull = objective.misfit.whitened(gaps.copy(), twice=True) * self._slopes @ self.jacobian
        (lower, upper), unit = objective.candidate.bounds, strides(objective.candidate, origin)
        room, point = (
            (np.minimum(lower - origin, 0) / unit, np.maximum(upper - origin, 0) / unit),
            origin,
        )
        for _ in range(_MOST_REWEIGHTINGS if objective.penalty.absolute.any() else 1):
            departures, rows = objective.penalty.quadratic_at(point).with_slopes(origin)
            curvature = rows.T @ rows
            curvature += self._curvature
            curvature *= unit
            curvature *= unit[:, None]
            move, is_damped = bounded_step(
                curvature, (pull + departures @ rows) * unit, room, reach
            )
            last, point = point, np.clip(origin + move * unit, lower, upper)
            if distance(objective.candidate, last, point) < _SETTLED:
                break
        gaps = gaps + self._slopes * (self.jacobian @ (point - origin))
        length = float(np.abs(move).max())
        return Step(point, gaps, objective.of_gaps(point, gaps), length, is_damped)
