"""Descend a sum of squares within bounds, by SciPy's trust-region method."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.optimize import least_squares

from gwcv.calibrators.jacobians.source import JacobianSource
from gwcv.calibrators.protocol import CONVERGED, ITERATION_LIMIT, Problem
from gwcv.calibrators.reduction import Reduced
from gwcv.calibrators.response import Response
from gwcv.candidates.blocks import Penalty
from gwcv.errors import RunError

# A descent has stalled once this many iterations together gain too little.
_PATIENCE = 3
# An estimated Jacobian is put to the test once this many trials in a row have failed to gain.
_MISSES = 3
# How many runs of a smooth stand-in may go into a leap. If one fails, a shorter is tried.
_LEAPS = (12, 6)


class Descent:
    """A search for the least squares, at its best `parameters` and their simulated `values`.

    `gain` is the share of the objective that further steps must save to be worth their runs.
    """

    def __init__(
        self, problem: Problem, response: Response, jacobians: JacobianSource, gain: float
    ) -> None:
        self.problem, self.response, self._jacobians, self.gain = problem, response, jacobians, gain
        self.parameters = problem.start
        self.values = response.needed(problem.start, problem.rows)
        self.history = [problem.losses(self.values)]
        self._jacobian: np.ndarray | None = None
        self._is_estimate = False
        self._penalty = Penalty.none(len(problem.start))
        self._objectives: list[float] = []
        self._stride = 1.0

    @property
    def _trained(self) -> np.ndarray:
        return self.problem.split(self.values)[0]

    @property
    def _weights(self) -> np.ndarray:
        return self.problem.training.gaps(self._trained)[1]

    def data_jacobian(self) -> np.ndarray:
        """Return the Jacobian of the training residuals at the present point."""
        if self._jacobian is None:
            found, self._is_estimate = self._jacobians.estimate(self.parameters, self._trained)
            self._jacobian = self.problem.training.weigh(self._trained, found)
        return self._jacobian

    def settle(self) -> bool:
        """If the Jacobian is only an estimate, check it by real runs. Return True if it changed."""
        self.data_jacobian()
        if not (self._is_estimate and self._jacobians.needs_proof(self.parameters)):
            return False
        self._jacobian = None
        return not self._jacobians.prove(self.parameters, self._trained, self._weights)

    def approach(self, weight: float | None) -> float:
        """Descend without checking an estimated Jacobian, and return the objective reached."""
        self._penalty = self.problem.rung.penalty(weight)
        first = self._residuals(self.parameters, self._trained)
        self._objectives, self._stride = [first @ first], 1.0
        self._while_it_helps()
        return self._objectives[-1]

    def minimise(self, weight: float | None) -> str:
        """Descend from the present point, and say why the descent ended."""
        most = self.problem.most_iterations
        self.approach(weight)
        while len(self._objectives) <= most and self.settle():
            measured = self.parameters, self.values, self.data_jacobian(), list(self.history)
            objective = self._objectives[-1]
            self._while_it_helps()
            if self._objectives[-1] > (1 - self.gain) * objective:
                # So small a gain is not worth another set of finite differences.
                self.parameters, self.values, self._jacobian, self.history = measured
                self._is_estimate = False
                return CONVERGED
        return ITERATION_LIMIT if len(self._objectives) > most else CONVERGED

    def _while_it_helps(self) -> None:
        """Descend again and again while that gains, since each miss improves the Jacobian."""
        while len(self._objectives) <= self.problem.most_iterations:
            objective = self._objectives[-1]
            if not self._descend():
                return
            self._jacobian = None
            self._leap()
            if self._objectives[-1] > (1 - self.gain) * objective:
                return

    def _residuals(self, parameters: np.ndarray, trained: np.ndarray) -> np.ndarray:
        found = self.problem.training.residuals(trained)
        return np.append(found, self._penalty.with_slopes(parameters)[0])

    def _tried(self, parameters: np.ndarray) -> np.ndarray:
        """Return the residuals of a real run, and move there if it is the best point so far."""
        problem = self.problem
        (values,) = self.response.values([parameters], problem.rows)
        if isinstance(values, RunError):
            return self._failure
        trained = problem.split(values)[0]
        found = self._residuals(parameters, trained)
        self._jacobians.learn(self.parameters, self._trained, parameters, trained)
        if found @ found < self._objectives[-1]:
            self._stride = float(np.linalg.norm((parameters - self.parameters) / self._scale))
            self.parameters, self.values, self._jacobian = parameters, values, None
            self.history.append(problem.losses(values))
            self._objectives.append(found @ found)
        return found

    @property
    def _failure(self) -> np.ndarray:
        """The residuals of a failed run, which make SciPy shorten its step."""
        return np.full(len(self.problem.training.rows) + len(self._penalty), np.nan)

    @property
    def _scale(self) -> np.ndarray:
        candidate = self.problem.rung.candidate
        sizes = np.maximum(np.abs(self.parameters), candidate.units)
        return np.where(candidate.logarithmic, 0.3, sizes)

    def _descend(self) -> bool:
        """Take steps until they stop helping. Return True if a misleading Jacobian may be why."""
        objectives, before = self._objectives, len(self._objectives) - 1
        first, misses = [self._residuals(self.parameters, self._trained)], 0

        def residuals(parameters: np.ndarray) -> np.ndarray:
            nonlocal misses
            if first:
                return first.pop()
            found = self._tried(parameters)
            doubtful = self._is_estimate and self._jacobians.may_mislead(self.parameters)
            if self.parameters is parameters:
                misses = 0
            elif doubtful and np.isfinite(found).all():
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

    def _leap(self) -> None:
        """Take one long step that is planned on the guide, if the real runs are noisy.

        Their noise hides the small gain of a short step along a valley.
        """
        origin, trained, guide = self.parameters, self._trained, self._jacobians.smooth_model()
        if guide is None:
            return

        def residuals(parameters: np.ndarray) -> np.ndarray:
            try:
                return self._residuals(parameters, guide.foreseen(origin, trained, parameters))
            except RunError:
                return self._failure

        def jacobian(parameters: np.ndarray) -> np.ndarray:
            values = guide.foreseen(origin, trained, parameters)
            return self.problem.training.weigh(values, guide.jacobian(parameters, values))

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
        """Run SciPy on moves from the present point, as it sizes its first step by the start."""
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
