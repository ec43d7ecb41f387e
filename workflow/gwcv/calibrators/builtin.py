"""Bounded least squares with SciPy's trust-region method."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from gwcv.calibrators.guide import Guide
from gwcv.candidates.blocks import Penalty
from gwcv.calibrators.protocol import CONVERGED, ITERATION_LIMIT, Fit, Problem
from gwcv.calibrators.response import Response
from gwcv.candidates.rungs import Rung
from gwcv.errors import RunError
from gwcv.execution.graph import Progress
from gwcv.simulators.protocol import Guided, Simulator

_PATIENCE = 3
# A guide's Jacobian is put to the test once this many trials in a row have failed to gain.
_MISSES = 3
# Finite differences are taken again only if the last ones gained this many times `gain`.
_ROUND = 5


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
        descent.settle()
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
        self._guide: Guide | None = None
        self._may_guide = isinstance(response.simulator, Guided)
        self._from_guide = False

    @property
    def _may_mislead(self) -> bool:
        """Whether a shorter step could fail too, as the Jacobian may be wrong or the runs noisy."""
        guide = self._guide if self._from_guide else None
        return bool(guide and (guide.scatters or guide.proved_at is not self.parameters))

    @property
    def _trained(self) -> np.ndarray:
        return self.problem.split(self.values)[0]

    @property
    def _weights(self) -> np.ndarray:
        return self.problem.training.with_slopes(self._trained)[1]

    def data_jacobian(self) -> np.ndarray:
        if self._jacobian is None:
            rows = self.problem.training.rows
            found = self.response.exact(self.parameters, rows)
            self._from_guide = found is None
            found = self._guided() if found is None else found
            if found is None:
                found = self.response.differences(self.parameters, self._trained, rows)
            self._jacobian = found * self._weights[:, None]
        return self._jacobian

    def _guided(self) -> np.ndarray | None:
        """A guide that stops running gives way to one that is made here, if there can be one."""
        while self._may_guide:
            guide, self._guide = self._guide, None
            try:
                made = guide or Guide(self.response, self.problem.training.rows, self.parameters)
                found = made.jacobian(self.parameters, self._trained)
            except RunError:
                self._may_guide = guide is not None
            else:
                self._guide = made
                return found
        return None

    def settle(self) -> bool:
        """Make the Jacobian here the real programs' own, and say whether that changed it."""
        self.data_jacobian()
        if not (self._guide and self._from_guide) or self._guide.is_proved(self.parameters):
            return False
        self._jacobian = None
        return not self._guide.prove(self.parameters, self._trained, self._weights)

    def minimise(self, weight: float | None) -> str:
        """Descend from the present point, and say why the descent ended."""
        penalty, most = self.problem.rung.penalty(weight), self.problem.most_iterations
        first = self._residuals(penalty, self.parameters, self.values)
        objectives, reach, measured = [first @ first], 1.0, np.inf
        while len(objectives) <= most:
            before = objectives[-1]
            reach, misled = self._descend(penalty, objectives, reach)
            if misled and objectives[-1] < (1 - self.gain) * before:
                # The misses have corrected the guide, so give it another try.
                self._jacobian = None
                continue
            if objectives[-1] > (1 - _ROUND * self.gain) * measured or not self.settle():
                break
            measured = objectives[-1]
        return ITERATION_LIMIT if len(objectives) > most else CONVERGED

    def _residuals(
        self, penalty: Penalty, parameters: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        found = self.problem.training.residuals(self.problem.split(values)[0])
        return np.append(found, penalty.with_slopes(parameters)[0])

    def _descend(
        self, penalty: Penalty, objectives: list[float], reach: float
    ) -> tuple[float, bool]:
        """Until steps stop helping. `reach` scales the first step.

        Returns the reach for another descent, and whether a guide's misses ended this one.
        """
        problem, origin, before = self.problem, self.parameters, len(objectives) - 1
        scale = np.where(problem.rung.candidate.logarithmic, 0.3, np.maximum(np.abs(origin), 1))
        begun, misses, stride = False, 0, reach

        def residuals(move: np.ndarray) -> np.ndarray:
            nonlocal begun, misses, stride
            if not begun:
                begun = True
                return self._residuals(penalty, origin, self.values)
            parameters = origin + move
            (values,) = self.response.values([parameters], problem.rows)
            if isinstance(values, RunError):
                # SciPy answers this by shortening the step.
                return np.full(len(problem.training.rows) + len(penalty), np.nan)
            found = self._residuals(penalty, parameters, values)
            if self._guide:
                trial = parameters, problem.split(values)[0]
                self._guide.learn(self.parameters, self._trained, *trial)
            if found @ found < objectives[-1]:
                misses, stride = 0, float(np.linalg.norm((parameters - self.parameters) / scale))
                self.parameters, self.values, self._jacobian = parameters, values, None
                self.history.append(problem.losses(values))
                objectives.append(found @ found)
            elif self._may_mislead and (misses := misses + 1) == _MISSES:
                raise StopIteration
            return found

        def jacobian(move: np.ndarray) -> np.ndarray:
            return np.vstack([self.data_jacobian(), penalty.with_slopes(self.parameters)[1]])

        def check(move: np.ndarray) -> None:
            stalled = (
                len(objectives) - before > _PATIENCE
                and objectives[-1] > (1 - self.gain) * objectives[-1 - _PATIENCE]
            )
            if stalled or len(objectives) > problem.most_iterations:
                raise StopIteration

        lower, upper = problem.rung.candidate.bounds
        # SciPy sizes its first step by the starting point, so measure moves from there.
        with suppress(StopIteration):
            least_squares(
                residuals,
                np.zeros(len(origin)),
                jacobian,
                bounds=(lower - origin - 1e-9, upper - origin + 1e-9),
                x_scale=reach * scale,
                ftol=self.gain / 20,
                xtol=1e-9,
                gtol=None,
                max_nfev=4 * problem.most_iterations + 20,
                callback=check,
            )
        return float(np.clip(stride, 0.1, 1.0)), misses == _MISSES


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
