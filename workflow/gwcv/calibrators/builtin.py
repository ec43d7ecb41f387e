"""Bounded least squares with SciPy's trust-region method."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from gwcv.calibrators.protocol import CONVERGED, ITERATION_LIMIT, Fit, Problem
from gwcv.calibrators.response import Response
from gwcv.candidates.rungs import Rung
from gwcv.errors import RunError
from gwcv.execution.graph import Progress
from gwcv.simulators.protocol import Simulator

_PATIENCE = 3


@dataclass(frozen=True)
class BuiltinCalibrator:
    """A fit ends once three iterations together gain less than `gain` of the objective."""

    gain: float = 2e-3
    name = "builtin"

    @property
    def identity(self) -> object:
        return self

    def check(self, rungs: Sequence[Rung]) -> None:
        """It can fit every kind of rung."""

    def fit(self, problem: Problem, simulator: Simulator, label: str, progress: Progress) -> Fit:
        began = time.perf_counter()
        response = Response(problem.rung.candidate, simulator, progress)
        descent = _Descent(problem, response, self.gain)
        weight = problem.rung.weight
        if problem.rung.target_misfit is None:
            reason = descent.minimise(weight)
        else:
            weight, reason = _meet_target(descent, problem.rung.target_misfit)
        jacobian = descent.data_jacobian()
        training_values, held_out_values = problem.split(descent.values)
        return Fit(
            descent.parameters,
            training_values,
            held_out_values,
            np.array(descent.history),
            jacobian.T @ jacobian,
            weight,
            reason,
            response.runs,
            response.failures,
            time.perf_counter() - began,
        )


class _Descent:
    """The best point so far, and what has been simulated there."""

    def __init__(self, problem: Problem, response: Response, gain: float) -> None:
        self.gain = gain
        self.problem = problem
        self.response = response
        self.parameters = problem.start
        self.values = response.needed(problem.start, problem.rows)
        self.history = [problem.losses(self.values)]
        self._jacobian: np.ndarray | None = None

    def data_jacobian(self) -> np.ndarray:
        if self._jacobian is None:
            training, values = self.problem.training, self.problem.split(self.values)[0]
            jacobian = self.response.jacobian(self.parameters, values, training.rows)
            self._jacobian = jacobian * training.with_slopes(values)[1][:, None]
        return self._jacobian

    def minimise(self, weight: float | None) -> str:
        """Descend from the present point, and say why the descent ended."""
        problem, penalty, origin = self.problem, self.problem.rung.penalty(weight), self.parameters
        objectives: list[float] = []

        def residuals(move: np.ndarray) -> np.ndarray:
            parameters, values = self.parameters, self.values
            if objectives:
                parameters = origin + move
                (outcome,) = self.response.values([parameters], problem.rows)
                if isinstance(outcome, RunError):
                    # SciPy answers this by shortening the step.
                    return np.full(len(problem.training.rows) + len(penalty), np.nan)
                values = outcome
            found = problem.training.residuals(problem.split(values)[0])
            found = np.append(found, penalty.with_slopes(parameters)[0])
            if objectives and found @ found < objectives[-1]:
                self.parameters, self.values, self._jacobian = parameters, values, None
                self.history.append(problem.losses(values))
            if not objectives or found @ found < objectives[-1]:
                objectives.append(found @ found)
            return found

        def jacobian(move: np.ndarray) -> np.ndarray:
            return np.vstack([self.data_jacobian(), penalty.with_slopes(self.parameters)[1]])

        def check(move: np.ndarray) -> None:
            stalled = (
                len(objectives) > _PATIENCE
                and objectives[-1] > (1 - self.gain) * objectives[-1 - _PATIENCE]
            )
            if stalled or len(objectives) > problem.most_iterations:
                raise StopIteration

        if problem.most_iterations:
            lower, upper = problem.rung.candidate.bounds
            # SciPy sizes its first step by the starting point, so measure moves from there.
            least_squares(
                residuals,
                np.zeros(len(origin)),
                jacobian,
                bounds=(lower - origin - 1e-9, upper - origin + 1e-9),
                x_scale=np.where(
                    problem.rung.candidate.logarithmic, 0.3, np.maximum(np.abs(origin), 1)
                ),
                ftol=self.gain / 20,
                xtol=1e-9,
                gtol=None,
                max_nfev=4 * problem.most_iterations + 20,
                callback=check,
            )
        return ITERATION_LIMIT if len(objectives) > problem.most_iterations else CONVERGED


def _meet_target(descent: _Descent, target: float) -> tuple[float, str]:
    """Find the strongest regularisation that lets the training loss come down to the target."""
    weight, too_strong, weak_enough = 30.0, np.inf, 0.0
    for _ in range(16):
        reason = descent.minimise(weight)
        loss = descent.history[-1][0]
        if abs(loss / target - 1) < 0.01:
            break
        too_strong, weak_enough = (weight, weak_enough) if loss > target else (too_strong, weight)
        if weight > 1e3 or too_strong < 1.02 * weak_enough:
            break
        if weight < 0.03:
            return weight, "target misfit out of reach"
        bracketed = weak_enough and np.isfinite(too_strong)
        weight = (
            np.sqrt(too_strong * weak_enough)
            if bracketed
            else weight * (1 / 3 if loss > target else 3)
        )
    return float(weight), reason
