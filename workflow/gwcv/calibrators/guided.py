"""Converge on the nearest model plus its measured difference, and renew that with real runs."""

import numpy as np

from gwcv.calibrators.descent import FIRST_REACH, SHORT_REACH, Descent, Surface
from gwcv.calibrators.jacobians.guide import Guide, UselessGuide
from gwcv.calibrators.objective import Objective, Quadratic, distance
from gwcv.errors import RunError

# After this many real runs in a row have been worse, the guide itself is put to the test.
_MISSES = 3
# It is also tested after one leap for every two parameters, but no more than this many.
_MOST_LEAPS = 10
# After a miss, the next leap may be this share as long.
_SHORTER = 0.4
# A step of any length shows what lies beyond a plateau. This share of a standard error is too much.
_ANY_REACH, _STRANDED = 100.0, 0.25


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
        self._real, self._objective, self._guide = real, objective, guide
        self.iterations = 0
        # While there is a reach, each leap is a single step within it.
        self._reach = self._first_reach = SHORT_REACH if stepwise else None

    def converge(self, most_iterations: int) -> bool:
        """Leap until no more is to be gained. Return False if the iterations ran out first."""
        real, misfit = self._real, self._objective.misfit
        while True:
            has_ended = self._leaps(most_iterations)
            if not has_ended and self.iterations >= most_iterations:
                return False
            # A wrong guide has its least squares in the wrong place, however well a leap went.
            if not self._guide.confirm(real.parameters, real.trained, misfit.gaps(real.trained)[1]):
                self._reach = self._first_reach
            elif has_ended:
                self._refuse_stranding()
                return True

    def _refuse_stranding(self) -> None:
        """Give the guide up if measured slopes show a gain to which its own curve bars the way."""
        real, objective = self._real, self._objective
        if self._guide.measure_far(real.parameters, real.trained):
            jacobian = self._guide.jacobian(real.parameters)
            step = Quadratic(objective, real.parameters, real.trained, jacobian).step(_ANY_REACH)
            value = objective.of(real.parameters, real.trained)
            if value - step.value > _STRANDED * objective.standard_error(value):
                raise UselessGuide("the nearest model has stranded a parameter")

    def _leaps(self, most_iterations: int) -> bool:
        """Make a few leaps, and tell whether the guide then shows no more gain."""
        real, objective, misses = self._real, self._objective, 0
        leaps = np.clip(objective.candidate.size // 2, _MISSES, _MOST_LEAPS)
        while misses < _MISSES:
            leaps, left, reach = leaps - 1, most_iterations - self.iterations, self._reach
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
                self._reach = FIRST_REACH
                continue
            length = distance(objective.candidate, real.parameters, point)
            found = self._run(point)
            if found is None or (value := objective.of(point, found)) >= before:
                # A run that fails says nothing against the guide.
                misses += found is not None
                self._reach = min(_SHORTER * length, FIRST_REACH)
                continue
            real.move(point, found)
            misses, self.iterations = 0, self.iterations + descent.iterations
            surprise = objective.misfit.gaps(found)[0] - objective.misfit.gaps(stand_in.trained)[0]
            if is_done and not reach and objective.squares(surprise) < negligible:
                return True
            if reach and before - value > expected / 2:
                is_short = length < SHORT_REACH / 2
                self._reach = 2 * length if is_short else self._first_reach
        # Where real runs scatter, shorter steps would only be lost in the noise.
        return self._guide.scatters

    def _run(self, point: np.ndarray) -> np.ndarray | None:
        """Run the real model, and let the guide learn from it."""
        real = self._real
        if (found := real.tried(point)) is not None:
            weights = self._objective.misfit.gaps(real.trained)[1]
            self._guide.learn(real.parameters, real.trained, point, found, weights)
        return found
