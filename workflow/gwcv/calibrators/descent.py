"""Descend an objective by damped Gauss-Newton steps, on the real model or on a stand-in for it."""

from typing import Protocol

import numpy as np

from gwcv.calibrators.objective import Objective, Quadratic, Step, distance

# No parameter moves by more than this many strides at first, or by more than this ever.
FIRST_REACH, _LONGEST_REACH = 2.5, 6.0
# A fit that is to be stopped early takes short steps, whose number then measures how far it went.
SHORT_REACH = 1.0
# A run costs far less than a Jacobian, so a step is tried for this share of a negligible gain.
_WORTH_A_RUN = 0.1
# A step has gone well, badly or too badly to keep if it gained these shares of what was expected.
_WELL, _BADLY, _REFUSED = 0.7, 0.25, 0.1
# A descent by damped steps has stalled once this many together gain too little.
_PATIENCE = 2
_SHORTEST = 1e-10


class Surface(Protocol):
    """A model of the training samples, standing at its best `parameters` so far."""

    parameters: np.ndarray

    @property
    def trained(self) -> np.ndarray:
        """The values at `parameters`."""

    def tried(self, point: np.ndarray) -> np.ndarray | None:
        """Return the values at a point, or None if the model fails there."""

    def move(self, point: np.ndarray, values: np.ndarray) -> None:
        """Stand at a point that was tried."""

    def jacobian(self) -> np.ndarray:
        """Return the Jacobian of the values at `parameters`."""


class Descent:
    """One descent of an objective. It moves its surface, and counts its `iterations`.

    Given a `reach`, no step is ever longer.
    """

    def __init__(self, surface: Surface, objective: Objective, reach: float | None = None) -> None:
        self._surface, self._objective = surface, objective
        self._reach, self._longest = reach or FIRST_REACH, reach or _LONGEST_REACH
        self._values = [objective.of(surface.parameters, surface.trained)]

    @property
    def iterations(self) -> int:
        return len(self._values) - 1

    @property
    def value(self) -> float:
        return self._values[-1]

    @property
    def _negligible(self) -> float:
        return self._objective.negligible(self.value)

    def converge(self, most_iterations: int) -> bool:
        """Step until no more is to be gained. Return False if the iterations ran out first."""
        while self.iterations < most_iterations:
            if not self._iterate():
                return True
        return False

    def _iterate(self) -> bool:
        """Take one Jacobian and the best step that it shows. Tell whether to take another."""
        surface, before, negligible = self._surface, self.value, self._negligible
        model = Quadratic(self._objective, surface.parameters, surface.trained, surface.jacobian())
        while True:
            step = model.step(self._reach)
            expected = before - step.value
            if step.length < _SHORTEST or not expected > _WORTH_A_RUN * negligible:
                # On a plateau, the gain lies beyond the reach of the first steps.
                is_plateau = step.is_damped and step.length > min(FIRST_REACH, self._longest) / 2
                if not (is_plateau and expected > 1e-3 * negligible):
                    return False
            surprise = self._try(model, step)
            gained = before - self.value
            self._reach = self._next_reach(step, expected, gained, surprise)
            if gained:
                break
        negligible = self._negligible
        if not step.is_damped:
            # Where residuals are large, even a slight bend misjudges the gain, and leaves some.
            left = 2 * max(surprise, (gained - expected) ** 2 / expected)
            if expected > negligible and left > negligible:
                return True
            # The linear model was borne out, so a new Jacobian would show nothing that this does
            # not. The samples may weigh otherwise here, as a non-detect does below its limit.
            here = Quadratic(self._objective, surface.parameters, surface.trained, model.jacobian)
            return self.value - here.step(self._reach).value > negligible
        if self._objective.is_rough and step.length < FIRST_REACH / 2:
            return gained > negligible
        if self.iterations < _PATIENCE:
            return True
        gains = -np.diff(self._values[-1 - _PATIENCE :])
        return bool(gains.sum() > negligible or gains[-1] > 2 * gains[-2])

    def _next_reach(self, step: Step, expected: float, gained: float, surprise: float) -> float:
        """Return about the reach at which the model's bend would cost as much as a step gains."""
        # The bend grows with the square of a step, and so its sum of squares with the fourth power.
        factor = (expected / max(surprise, 1e-300)) ** 0.25
        if gained <= _WELL * expected:
            return step.length * min(max(factor, 0.25), 0.5 if gained < _BADLY * expected else 1.0)
        longer = step.length * min(max(factor, 1.2), 3.0)
        return min(longer if step.is_damped else max(longer, self._reach), self._longest)

    def _try(self, model: Quadratic, step: Step) -> float:
        """Try a step, then its correction for the model's bend, and move to the better if it gains.

        Return the sum of squares of what the linear model did not foresee.
        """
        surface, objective = self._surface, self._objective
        if (found := surface.tried(step.point)) is None:
            return np.inf
        bend = objective.misfit.gaps(found)[0] - step.gaps
        point, value = step.point, objective.of(step.point, found)
        surprise, worth = objective.squares(bend), objective.negligible(min(value, self.value))
        if surprise > worth:
            second = model.step(self._reach, bend)
            # The bend holds only near the point at which it was seen.
            is_near = distance(objective.candidate, point, second.point) < step.length
            worth = max(worth, _BADLY * (self.value - step.value))
            if is_near and second.value < min(value, self.value) - worth:
                again = surface.tried(second.point)
                if again is not None and (better := objective.of(second.point, again)) < value:
                    point, found, value = second.point, again, better
        if self.value - value > _REFUSED * (self.value - step.value):
            surface.move(point, found)
            self._values.append(value)
        return surprise
