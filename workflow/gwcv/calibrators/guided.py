"""Converge on the nearest model plus its measured difference, and renew that with real runs."""

import numpy as np

from gwcv.calibrators.descent import FIRST_REACH, SHORT_REACH, Descent, Surface
from gwcv.calibrators.jacobians.guide import Guide
from gwcv.calibrators.objective import Objective, distance
from gwcv.errors import RunError

# After this many real runs in a row have failed to gain, the guide itself is put to the test.
_MISSES = 3
# It is also tested after one leap for every two parameters, but no more than this many.
_MOST_LEAPS = 10
# After a miss, the next leap may be this share as long.
_SHORTER = 0.4


class StandIn:
    """The guide, shifted to agree with the real model where that stands.

    If it `extrapolates`, it follows the guide's slopes to a point where the guide does not run.
    """

    def __init__(self, guide: Guide, real: Surface, extrapolates: bool = False) -> None:
        self._guide, self._extrapolates = guide, extrapolates
        self.parameters, self.trained = self._origin = real.parameters, real.trained
        self._moves_since_failure = np.inf

    @property
    def is_blocked(self) -> bool:
        """Tell whether its last steps were cut short where the real model may well run."""
        return self._moves_since_failure <= _MISSES

    def tried(self, point: np.ndarray) -> np.ndarray | None:
        try:
            return self._guide.foreseen(*self._origin, point)
        except RunError:
            if self._extrapolates:
                return np.asarray(self.trained + self.jacobian() @ (point - self.parameters))
            self._moves_since_failure = 0
            return None

    def move(self, point: np.ndarray, values: np.ndarray) -> None:
        self.parameters, self.trained = point, values
        self._moves_since_failure += 1

    def jacobian(self) -> np.ndarray:
        return self._guide.jacobian(self.parameters)


class GuidedDescent:
    """A descent whose every real run is at the end of a whole descent of the stand-in.

    `iterations` counts the stand-in's steps that led to a real gain.
    """

    def __init__(self, real: Surface, objective: Objective, guide: Guide, stepwise: bool) -> None:
        self._real, self._objective, self._guide, self._stepwise = real, objective, guide, stepwise
        self.iterations = 0

    def converge(self, most_iterations: int) -> bool:
        """Leap until no more is to be gained. Return False if the iterations ran out first."""
        real, misfit = self._real, self._objective.misfit
        while True:
            has_ended = self._leaps(most_iterations)
            if not has_ended and self.iterations >= most_iterations:
                return False
            # A wrong guide has its least squares in the wrong place, however well a leap went.
            weights = misfit.gaps(real.trained)[1]
            if self._guide.confirm(real.parameters, real.trained, weights) and has_ended:
                return True

    def _leaps(self, most_iterations: int) -> bool:
        """Make a few leaps, and tell whether the guide shows no more gain or keeps missing."""
        real, objective, misses = self._real, self._objective, 0
        # While there is a reach, each leap is a single step within it.
        reach = SHORT_REACH if self._stepwise else None
        leaps = np.clip(objective.candidate.size // 2, _MISSES, _MOST_LEAPS)
        while misses < _MISSES:
            leaps, left = leaps - 1, most_iterations - self.iterations
            if left <= 0 or (leaps < 0 and not misses):
                return False
            stand_in = StandIn(self._guide, real, extrapolates=bool(reach))
            descent = Descent(stand_in, objective, reach)
            before = descent.value
            is_done = descent.converge(1 if reach else left) and not stand_in.is_blocked
            point, negligible = stand_in.parameters, objective.negligible(descent.value)
            if (expected := before - descent.value) <= negligible / 2:
                if reach or not stand_in.is_blocked:
                    return True
                reach = FIRST_REACH
                continue
            length = distance(objective.candidate, real.parameters, point)
            if (found := self._gainful(point, before)) is None:
                misses, reach = misses + 1, min(_SHORTER * length, FIRST_REACH)
                continue
            real.move(point, found)
            misses, self.iterations = 0, self.iterations + descent.iterations
            surprise = objective.misfit.gaps(found)[0] - objective.misfit.gaps(stand_in.trained)[0]
            if is_done and not reach and objective.squares(surprise) < negligible:
                return True
            if reach and before - objective.of(point, found) > expected / 2:
                reach = 2 * reach if length < SHORT_REACH else None
                if self._stepwise:
                    reach = min(reach or np.inf, SHORT_REACH)
        return True

    def _gainful(self, point: np.ndarray, before: float) -> np.ndarray | None:
        """Run the real model, learn from it, and return its values if they are better."""
        real, objective = self._real, self._objective
        if (found := real.tried(point)) is None:
            return None
        weights = objective.misfit.gaps(real.trained)[1]
        self._guide.learn(real.parameters, real.trained, point, found, weights)
        return found if objective.of(point, found) < before else None
