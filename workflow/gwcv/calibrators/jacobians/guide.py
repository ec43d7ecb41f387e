"""The real programs as the nearest built-in model, plus their measured difference from it.

That difference is far closer to linear than either model. A real run gives its value, and each
further run refines its slopes, which are the `correction` (Broyden's update).
"""

from contextlib import suppress

import numpy as np

from gwcv.calibrators.jacobians.differences import Differences
from gwcv.calibrators.objective import strides
from gwcv.calibrators.response import OutOfRuns
from gwcv.errors import RunError
from gwcv.simulators.protocol import Approximation

# Slopes that are out by a share e cost a fit about e squared for each parameter that its samples
# decide, so rough ones lose a negligible part of the loss. A band's width is out by e itself.
ROUGH, CLOSE, _USELESS = 0.25, 0.03, 0.6
_CHECKS = 3
# A parameter that lies this many strides from its start has its slopes measured.
_FAR = 4
# In a check, a parameter moves by the first share, to stand clear of the solver's closure error, or
# by up to the second if it is weak.
_NEAREST, _FARTHEST = 0.1, 0.5
# Measured slopes hold for this many increments.
_STRETCH = 5


class UselessGuide(RunError):
    """The nearest model misleads so far that finite differences alone are the cheaper way."""


class Guide:
    """A corrected nearest model of some rows. Methods take parameters and the real values there.

    Its slopes are good enough if they give each variable's change to within the share `tolerance`.
    It raises RunError where the nearest model does not run or, if that model `is_borrowed` from
    other parameters, where one made on the spot is the cheaper cure for bad slopes.
    """

    def __init__(
        self,
        differences: Differences,
        model: Approximation,
        parameters: np.ndarray,
        values: np.ndarray,
        tolerance: float,
        is_borrowed: bool = False,
    ) -> None:
        self._is_borrowed = is_borrowed
        self._differences, self._model, self._tolerance = differences, model, tolerance
        self.candidate = differences.response.candidate
        self.scatters = differences.response.simulator.scatters
        self._correction = np.zeros((len(values), len(parameters)))
        self._known: dict[bytes, np.ndarray] = {}
        # Where the nearest model's slopes were last found, and those slopes.
        self.latest: np.ndarray | None = None
        self._latest_slopes = self._correction
        self._stretch = min(_STRETCH, _FARTHEST / differences.increment)
        self._variable = np.unique(model.variables, return_inverse=True)[1]
        # The squares of what real runs have shown in each variable: the surprises and the changes.
        self._record = np.zeros((2, self._variable.max(initial=0) + 1))
        self._unmeasured_inputs = np.arange(len(self.candidate.blocks[0].names), len(parameters))
        self._trials = 0
        self._measured_at: np.ndarray | None = None
        self._values(parameters)
        with suppress(OutOfRuns):
            self._fill_in(parameters, values)

    def _values(self, parameters: np.ndarray) -> np.ndarray:
        if (key := parameters.tobytes()) not in self._known:
            self._known[key] = self._model.values(self.candidate.properties(parameters))
        return self._known[key]

    def _slopes(self, parameters: np.ndarray) -> np.ndarray:
        if self.latest is None or not np.array_equal(parameters, self.latest):
            given = self.candidate.properties(parameters), self.candidate.directions(parameters)
            self.latest, self._latest_slopes = parameters, self._model.sensitivities(*given)
        return self._latest_slopes

    def jacobian(self, parameters: np.ndarray) -> np.ndarray:
        return np.asarray(self._slopes(parameters) + self._correction)

    def _fill_in(self, parameters: np.ndarray, values: np.ndarray) -> None:
        """Measure the slopes of which the nearest model says nothing."""
        silent = np.logical_not(self._slopes(parameters).any(axis=0))
        # A dry row has no slope to find.
        if not (self._model.reports | np.isnan(values)).all():
            silent[:] = True
        elif self._model.is_exact:
            return
        elif silent.sum() > 2:
            # Most often these parameters do nothing in the real model either, as one run shows.
            point = parameters + silent * self._differences.steps(parameters)
            (found,) = self._differences.response.values([point], self._differences.rows)
            if isinstance(found, np.ndarray) and np.array_equal(found, values, equal_nan=True):
                return
        self._measure(parameters, values, np.flatnonzero(silent))

    def _measure(self, parameters: np.ndarray, values: np.ndarray, columns: np.ndarray) -> None:
        """Set these columns of the correction by finite differences."""
        for n, point, found in self._differences.nudged(parameters, columns):
            surprise = self._surprise(parameters, values, point, found)
            self._correction[:, n] += surprise / (point[n] - parameters[n])
        if len(columns) == len(parameters):
            self._measured_at, self._record[:] = parameters, 0

    def _surprise(
        self, parameters: np.ndarray, values: np.ndarray, point: np.ndarray, found: np.ndarray
    ) -> np.ndarray:
        """Return the part of the real change from `values` to `found` that was not foreseen."""
        try:
            expected = self.foreseen(parameters, values, point)
        except RunError:
            expected = values + self.jacobian(parameters) @ (point - parameters)
        # A row that is dry at either end teaches nothing.
        return np.nan_to_num(found - expected)

    def foreseen(self, parameters: np.ndarray, values: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return what the real programs are expected to give at `point`."""
        change = self._values(point) - self._values(parameters)
        if (is_dry := np.isnan(change)).any():
            # A well may be dry in the nearest model alone, and its row must still be checked.
            change = np.where(is_dry, self._latest_slopes @ (point - parameters), change)
        return np.asarray(values + change + self._correction @ (point - parameters))

    def _squares(self, by_row: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self._variable, np.nan_to_num(by_row * weights) ** 2)

    def learn(
        self,
        parameters: np.ndarray,
        values: np.ndarray,
        point: np.ndarray,
        found: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        """Refine the correction from a trial at `point`. A tiny move is noisy, and counts less."""
        sizes = np.abs(self._differences.steps(parameters))
        move, surprise = (
            (point - parameters) / sizes,
            self._surprise(parameters, values, point, found),
        )
        self._record += [self._squares(own, weights) for own in (surprise, found - values)]
        self._trials += 1
        # An exact model is surprised only by a jump, as when MODFLOW's iteration dries a cell.
        if self._model.is_exact and self._measured_at is None:
            return
        for n, share in enumerate(move / sizes / (move @ move + 1)):
            self._correction[:, n] += share * surprise

    def measure_far(self, parameters: np.ndarray, values: np.ndarray) -> bool:
        """Measure the slopes of any parameters that a simplified model has moved far, and say so.

        A wrong slope may have sent them to where they do so little that no test would show it.
        """
        start = self.candidate.start
        far = np.flatnonzero(np.abs(parameters - start) > _FAR * strides(self.candidate, start))
        if self._model.is_exact or self.scatters or not len(far):
            return False
        self._measure(parameters, values, far)
        return True

    def confirm(self, parameters: np.ndarray, values: np.ndarray, weights: np.ndarray) -> bool:
        """Tell whether real runs bear the slopes out. If they do not, measure the slopes."""
        if self._measured_at is not None:
            reach = self._stretch * np.abs(self._differences.steps(self._measured_at))
            if (np.abs(parameters - self._measured_at) <= reach).all():
                return True
        surprises, changes = self._record
        # The fit's own trials are evidence enough, with a margin if they are few.
        margin = 1 if self._trials >= _CHECKS else 2
        if changes.any() and _is_within(self._record, self._tolerance / margin):
            return True
        is_doubtful = not _is_within(self._record, self._tolerance)
        # A check that will probably fail is worth its runs only if measuring takes many more.
        is_dear = len(parameters) > _CHECKS * (3 if is_doubtful else 1)
        is_simplified = not self._model.is_exact
        if (self.scatters or is_dear or not is_simplified) and self._agrees(
            parameters, values, weights
        ):
            return True
        # A stand-in is most often wrong in a few inputs, such as a stream's bed, and right in K.
        others, self._unmeasured_inputs = self._unmeasured_inputs, np.zeros(0, int)
        if is_simplified and 0 < len(others) < len(parameters) / 2:
            self._measure(parameters, values, others)
            self._record[:] = 0
            return False
        if is_simplified and self._is_borrowed and len(parameters) > 3 * _CHECKS:
            raise RunError("the nearest model was made too far from here")
        self._differences.response.afford(len(parameters))
        if is_simplified and (surprises > _USELESS**2 * changes).all():
            raise UselessGuide("the nearest model is too far from the real one")
        self._measure(parameters, values, np.arange(len(parameters)))
        return False

    def _agrees(self, parameters: np.ndarray, values: np.ndarray, weights: np.ndarray) -> bool:
        """Test the slopes along directions that mix all the parameters, leaving out dry rows."""
        steps = np.abs(self._differences.steps(parameters))
        strengths = np.array(
            [self._squares(column, weights) for column in (self.jacobian(parameters) * steps).T]
        )
        # Each parameter is judged in the variable that it bears on most.
        strength = (strengths / (strengths.max(axis=0) + 1e-300)).max(axis=1) ** 0.5 + 1e-150
        increment = self._differences.increment
        least = max(_NEAREST, increment) / increment
        # A weak parameter can cost a fit little, so only a close test stretches its move.
        most = _FARTHEST / increment if self._tolerance <= CLOSE else least
        sizes = steps * np.minimum(least * strength.max() / strength, most)
        scatter: list[np.ndarray] = []

        def tried(move: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
            (found,) = self._differences.response.values(
                [parameters + move], self._differences.rows
            )
            if isinstance(found, RunError):
                return None
            return self._surprise(parameters, values, parameters + move, found), found - values

        def record_of(direction: np.ndarray) -> np.ndarray | None:
            move = np.clip(parameters + direction * sizes, *self.candidate.bounds) - parameters
            if not (found := tried(move)):
                return None
            record = np.array([self._squares(own, weights) for own in found])
            if self.scatters and not scatter and (near := tried(move / 10)):
                # A true error shrinks with the move, and scatter does not.
                scatter.append(self._squares(near[0] - found[0] / 10, weights))
            # Finite differences would do no better: each of their columns has all the scatter.
            record[0] = np.maximum(record[0] - sum(scatter) * np.sum((move / steps) ** 2), 0)
            return record

        total = np.zeros(self._record.shape)
        for signs in np.random.default_rng(0).choice([-1, 1], (_CHECKS, len(sizes))):
            record = record_of(signs)
            # A fit often ends beside a jump or a failure, which says nothing of the slopes.
            if record is None or not _is_within(record, _USELESS):
                record = record_of(-signs)
            if record is not None:
                total += record
                if self._tolerance > CLOSE and _is_within(total, self._tolerance / 4):
                    break
        # Where no run nearby succeeds, finite differences would show no more.
        if has_passed := _is_within(total, self._tolerance):
            self._record = total
        return has_passed


def _is_within(record: np.ndarray, share: float) -> bool:
    """Tell whether the surprises are within this share of the changes, in every variable."""
    return bool((record[0] <= share**2 * record[1]).all())
