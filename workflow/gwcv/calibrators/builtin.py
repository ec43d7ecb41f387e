"""Bounded least squares with SciPy's trust-region method."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from gwcv.calibrators.guide import Guide
from gwcv.calibrators.protocol import CONVERGED, ITERATION_LIMIT, Fit, Problem
from gwcv.calibrators.reduction import Reduced
from gwcv.calibrators.response import Response
from gwcv.candidates.blocks import Penalty
from gwcv.candidates.rungs import Rung
from gwcv.errors import RunError
from gwcv.execution.graph import Progress
from gwcv.simulators.protocol import Guided, Simulator

_PATIENCE = 3
# A guide's Jacobian is put to the test once this many trials in a row have failed to gain.
_MISSES = 3
# How many runs of the guide alone may go into a leap. If one fails, a shorter is tried.
_LEAPS = (12, 6)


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
        self._penalty = Penalty.none(len(problem.start))
        self._objectives: list[float] = []
        self._stride = 1.0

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
            found *= self._weights[:, None]
            self._jacobian = found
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
        self._penalty, most = self.problem.rung.penalty(weight), self.problem.most_iterations
        first = self._residuals(self.parameters, self._trained)
        self._objectives, self._stride = [first @ first], 1.0
        self._while_it_helps()
        while len(self._objectives) <= most and self.settle():
            measured = self.parameters, self.values, self.data_jacobian(), list(self.history)
            objective = self._objectives[-1]
            self._while_it_helps()
            if self._objectives[-1] > (1 - self.gain) * objective:
                # So small a gain is not worth another set of finite differences.
                self.parameters, self.values, self._jacobian, self.history = measured
                self._from_guide = False
                return CONVERGED
        return ITERATION_LIMIT if len(self._objectives) > most else CONVERGED

    def _while_it_helps(self) -> None:
        """Misses correct the guide, so it gets another try for as long as it gains."""
        while len(self._objectives) <= self.problem.most_iterations:
            objective = self._objectives[-1]
            if not self._descend():
                return
            self._jacobian = None
            if self._guide and self._guide.scatters:
                self._leap(self._guide)
            if self._objectives[-1] > (1 - self.gain) * objective:
                return

    def _residuals(self, parameters: np.ndarray, trained: np.ndarray) -> np.ndarray:
        found = self.problem.training.residuals(trained)
        return np.append(found, self._penalty.with_slopes(parameters)[0])

    def _tried(self, parameters: np.ndarray) -> np.ndarray:
        """The residuals of a real run, whose point is kept if it is the best so far."""
        problem = self.problem
        (values,) = self.response.values([parameters], problem.rows)
        if isinstance(values, RunError):
            return self._failure
        trained = problem.split(values)[0]
        found = self._residuals(parameters, trained)
        if self._guide:
            self._guide.learn(self.parameters, self._trained, parameters, trained)
        if found @ found < self._objectives[-1]:
            self._stride = float(np.linalg.norm((parameters - self.parameters) / self._scale))
            self.parameters, self.values, self._jacobian = parameters, values, None
            self.history.append(problem.losses(values))
            self._objectives.append(found @ found)
        return found

    @property
    def _failure(self) -> np.ndarray:
        """SciPy answers this by shortening the step."""
        return np.full(len(self.problem.training.rows) + len(self._penalty), np.nan)

    @property
    def _scale(self) -> np.ndarray:
        logarithmic = self.problem.rung.candidate.logarithmic
        return np.where(logarithmic, 0.3, np.maximum(np.abs(self.parameters), 1))

    def _descend(self) -> bool:
        """Until steps stop helping. True if that was through a guide's misses."""
        objectives, before = self._objectives, len(self._objectives) - 1
        first, misses = [self._residuals(self.parameters, self._trained)], 0

        def residuals(parameters: np.ndarray) -> np.ndarray:
            nonlocal misses
            if first:
                return first.pop()
            found = self._tried(parameters)
            if self.parameters is parameters:
                misses = 0
            elif self._may_mislead and np.isfinite(found).all():
                misses += 1
            if misses == _MISSES:
                raise StopIteration
            return found

        def check(move: np.ndarray) -> None:
            stalled = (
                len(objectives) - before > _PATIENCE
                and objectives[-1] > (1 - self.gain) * objectives[-1 - _PATIENCE]
            )
            if stalled or len(objectives) > self.problem.most_iterations:
                raise StopIteration

        reach = float(np.clip(self._stride, 0.1, 1.0))
        with suppress(StopIteration):
            self._solve(residuals, lambda _: self.data_jacobian(), reach, check)
        return misses == _MISSES

    def _leap(self, guide: Guide) -> None:
        """Scatter hides the gain of short steps along a valley, so follow it in the guide alone."""
        origin, trained = self.parameters, self._trained

        def residuals(parameters: np.ndarray) -> np.ndarray:
            try:
                return self._residuals(parameters, guide.foreseen(origin, trained, parameters))
            except RunError:
                return self._failure

        def jacobian(parameters: np.ndarray) -> np.ndarray:
            values = guide.foreseen(origin, trained, parameters)
            weights = self.problem.training.with_slopes(values)[1]
            found = guide.jacobian(parameters, values)
            found *= weights[:, None]
            return found

        for runs in _LEAPS:
            with suppress(RunError):
                self._tried(self._solve(residuals, jacobian, 1.0, runs=runs))
            if self.parameters is not origin:
                return

    def _solve(
        self,
        residuals: Callable[[np.ndarray], np.ndarray],
        data_jacobian: Callable[[np.ndarray], np.ndarray],
        reach: float,
        check: Callable[[np.ndarray], None] | None = None,
        runs: int | None = None,
    ) -> np.ndarray:
        """SciPy sizes its first step by the starting point, so it is given moves from there."""
        origin, (lower, upper) = self.parameters, self.problem.rung.candidate.bounds
        reduced = Reduced(
            lambda move: residuals(origin + move),
            lambda move: (
                data_jacobian(origin + move),
                self._penalty.with_slopes(origin + move)[1],
            ),
        )
        found = least_squares(
            reduced.residuals,
            np.zeros(len(origin)),
            reduced.jacobian,
            bounds=(lower - origin - 1e-9, upper - origin + 1e-9),
            x_scale=reach * self._scale,
            ftol=self.gain / 20,
            xtol=1e-9,
            gtol=None,
            max_nfev=runs or 4 * self.problem.most_iterations + 20,
            callback=check,
        )
        return np.asarray(origin + found.x)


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
