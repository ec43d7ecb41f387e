"""Converge on the nearest model plus its measured difference, and renew that with real runs."""

import numpy as np

from gwcv.calibrators.descent import Descent, Surface
from gwcv.calibrators.jacobians.guide import Guide
from gwcv.calibrators.objective import Objective, strides
from gwcv.errors import RunError

# After this many real runs in a row have failed to gain, the guide itself is put to the test.
_MISSES = 3
# After a miss, the next leap may be this share as long.
_SHORTER = 0.4


class StandIn:
    """The guide, shifted to agree with the real model where that stands. It fails beyond reach."""

    def __init__(self, guide: Guide, real: Surface, reach: float = np.inf) -> None:
        self._guide, self._reach = guide, reach
        self.parameters, self.trained = self._origin = real.parameters, real.trained

    def distance(self, point: np.ndarray) -> float:
        origin = self._origin[0]
        return float(np.abs((point - origin) / strides(self._guide.candidate, origin)).max())

    def tried(self, point: np.ndarray) -> np.ndarray | None:
        if self.distance(point) > 1.001 * self._reach:
            return None
        try:
            return self._guide.foreseen(*self._origin, point)
        except RunError:
            return None

    def move(self, point: np.ndarray, values: np.ndarray) -> None:
        self.parameters, self.trained = point, values

    def jacobian(self) -> np.ndarray:
        return self._guide.jacobian(self.parameters)


class GuidedDescent:
    """A descent whose every real run is at the end of a whole descent of the stand-in.

    `iterations` counts the stand-in's steps that led to a real gain.
    """

    def __init__(self, real: Surface, objective: Objective, guide: Guide, stepwise: bool) -> None:
        self._real, self._objective, self._guide, self._stepwise = real, objective, guide, stepwise
        self.iterations, self._reach = 0, np.inf

    def converge(self, most_iterations: int) -> bool:
        """Leap until no more is to be gained. Return False if the iterations ran out first."""
        real, misfit = self._real, self._objective.misfit
        while self._leaps(most_iterations):
            # A wrong guide has its least squares in the wrong place, however well a leap went.
            if self._guide.confirm(real.parameters, real.trained, misfit.gaps(real.trained)[1]):
                return True
            self._reach = np.inf
        return False

    def _leaps(self, most_iterations: int) -> bool:
        """Leap until the guide shows no gain or keeps missing. False if the iterations ran out."""
        real, objective, misses = self._real, self._objective, 0
        while misses < _MISSES:
            if self.iterations >= most_iterations:
                return False
            stand_in = StandIn(self._guide, real, self._reach)
            is_free = np.isinf(self._reach)
            descent = Descent(stand_in, objective, *([] if is_free else [self._reach]))
            before = descent.value
            left = 1 if self._stepwise or not is_free else most_iterations - self.iterations
            has_converged = descent.converge(left)
            expected, negligible = before - descent.value, objective.negligible(descent.value)
            if expected <= negligible / 2 and (has_converged or not is_free):
                return True
            point, length = stand_in.parameters, stand_in.distance(stand_in.parameters)
            gained = 0.0
            if (found := real.tried(point)) is not None:
                weights = objective.misfit.gaps(real.trained)[1]
                self._guide.learn(real.parameters, real.trained, point, found, weights)
                gained = before - objective.of(point, found)
            if found is None or gained <= 0:
                misses, self._reach = misses + 1, _SHORTER * length
                continue
            real.move(point, found)
            misses, self.iterations = 0, self.iterations + descent.iterations
            if gained > expected / 2:
                self._reach = np.inf if length > 1 else 2 * self._reach
            surprise = objective.misfit.gaps(found)[0] - objective.misfit.gaps(stand_in.trained)[0]
            if has_converged and is_free and objective.squares(surprise) < negligible:
                return True
        return True
