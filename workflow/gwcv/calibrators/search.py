"""A fit's search for its best parameters, which moves only to points that it has really run."""

import numpy as np

from gwcv.calibrators.descent import FIRST_REACH, SHORT_REACH, Descent
from gwcv.calibrators.guided import GuidedDescent
from gwcv.calibrators.jacobians.source import JacobianSource, OnlyGuided
from gwcv.calibrators.objective import Objective, Quadratic, distance
from gwcv.calibrators.protocol import BLOCKED, CONVERGED, ITERATION_LIMIT, OUT_OF_RUNS, Problem
from gwcv.calibrators.response import OutOfRuns, Response
from gwcv.errors import RunError

# For rough work, a Jacobian from this many strides away will do.
CLOSE_BY = 0.5
# A failed run this few steps from the end has blocked a search, if it left this much of a standard
# error to gain.
_LAST_STEPS, _SIZEABLE = 3, 0.5


class Search:
    """A search that stands at its best `parameters`, whose simulated `values` are real.

    `history` has the training and held-out loss at the start and after each move.
    """

    def __init__(self, problem: Problem, response: Response, source: JacobianSource) -> None:
        self.problem, self._response, self.source = problem, response, source
        self.parameters = problem.start
        self.values = response.needed(problem.start, problem.rows)
        self.history = [problem.losses(self.values)]
        self._within, self._failed_at = 0.0, -np.inf
        self._trials: dict[bytes, np.ndarray] = {}
        self._latest: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def trained(self) -> np.ndarray:
        return self.problem.split(self.values)[0]

    def tried(self, point: np.ndarray) -> np.ndarray | None:
        (values,) = self._response.values([point], self.problem.rows)
        if isinstance(values, RunError):
            self._failed_at = len(self.history)
            return None
        self._trials[point.tobytes()] = values
        return self.problem.split(values)[0]

    def move(self, point: np.ndarray, values: np.ndarray) -> None:
        self.parameters, self.values = point, self._trials[point.tobytes()]
        self._trials.clear()
        self.history.append(self.problem.losses(self.values))

    def jacobian(self) -> np.ndarray:
        """Return the real model's own Jacobian. Raises OnlyGuided if a guide stands in for it."""
        return self._own_jacobian(self._within)

    def _own_jacobian(self, within: float) -> np.ndarray:
        if not (self._latest and self._distance(self._latest[0]) <= within):
            self.source.check_runs(len(self.parameters))
            # The old one is let go first, so that two are never held.
            self._latest = None
            self._latest = self.parameters, self.source.direct(self.parameters, self.trained)
        return self._latest[1]

    def _distance(self, point: np.ndarray) -> float:
        return distance(self.problem.rung.candidate, self.parameters, point)

    def recent_jacobian(self, within: float) -> np.ndarray:
        """Return a Jacobian from no more than this many strides away, or the last affordable."""
        while True:
            try:
                return self._own_jacobian(within)
            except OnlyGuided as only:
                guide = only.guide
            except OutOfRuns:
                if self._latest:
                    return self._latest[1]
                if self.source.last_resort is None:
                    raise
                return self.source.last_resort
            latest = guide.latest
            try:
                if latest is not None and self._distance(latest) <= within:
                    return guide.jacobian(latest)
                return guide.jacobian(self.parameters)
            except RunError as failure:
                self.source.recover(failure)

    def _is_blocked(self, objective: Objective, is_guided: bool) -> bool:
        """Tell whether failures or jumps in the last steps kept the search from a sizeable gain."""
        # A guide that has passed its test misleads only where the real model jumps.
        has_jumped = is_guided and self._trials and not self._response.simulator.scatters
        if not has_jumped and len(self.history) - self._failed_at > _LAST_STEPS:
            return False
        model = Quadratic(objective, self.parameters, self.trained, self.recent_jacobian(np.inf))
        value = objective.of(self.parameters, self.trained)
        return value - model.step(FIRST_REACH).value > _SIZEABLE * objective.standard_error(value)

    def minimise(self, objective: Objective, most_iterations: int, stepwise: bool = False) -> str:
        """Descend from the present point, and say why the descent ended.

        A `stepwise` descent takes short steps, and runs the real model after each.
        """
        self._within = CLOSE_BY if objective.is_rough else 0.0
        reach = SHORT_REACH if stepwise else None
        descent: Descent | GuidedDescent = Descent(self, objective, reach)
        while True:
            try:
                if not descent.converge(most_iterations):
                    return ITERATION_LIMIT
                is_blocked = self._is_blocked(objective, isinstance(descent, GuidedDescent))
                return BLOCKED if is_blocked else CONVERGED
            except OutOfRuns:
                return OUT_OF_RUNS
            except OnlyGuided as only:
                most_iterations -= descent.iterations
                descent = GuidedDescent(self, objective, only.guide, stepwise)
            except RunError as failure:
                # Another guide takes the place of one that fails, or else finite differences do.
                self.source.recover(failure)
                most_iterations -= descent.iterations
                descent = Descent(self, objective, reach)
