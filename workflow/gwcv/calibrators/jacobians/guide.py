"""The real programs' Jacobian as that of the nearest built-in model, plus a correction.

The correction is the Jacobian of the gap between the two models. That gap is far closer to linear
than either model, so every real run can refine it (Broyden's update).
"""

from contextlib import suppress

import numpy as np

from gwcv.calibrators.jacobians.differences import Differences
from gwcv.errors import RunError

# The Jacobian is trusted if it gives the change along this many directions to within this share.
_CHECKS, _TOLERANCE = 3, 0.03
# In a check, a weak parameter moves by up to this many increments, within this share.
_STRETCH, _FARTHEST = 5, 0.5


class Guide:
    """A corrected nearest model of some rows. Methods take parameters and the real values there.

    Making one raises RunError if no built-in model is near, as `jacobian` does if it stops running.
    """

    def __init__(self, differences: Differences, parameters: np.ndarray) -> None:
        response, rows = differences.response, differences.rows
        self._differences, self.candidate = differences, response.candidate
        properties = self.candidate.properties(parameters)
        self._model = response.simulator.nearest(properties, rows, response.counted)
        self._correction = np.zeros((len(rows), len(parameters)))
        self._known: dict[bytes, np.ndarray] = {}
        self._latest = b"", self._correction
        self._begun = False
        self.scatters = response.simulator.scatters
        self._stretch = min(_STRETCH, _FARTHEST / differences.increment)
        # Where real runs last bore the Jacobian out, or set it.
        self.proved_at: np.ndarray | None = None

    def _values(self, parameters: np.ndarray) -> np.ndarray:
        if (key := parameters.tobytes()) not in self._known:
            self._known[key] = self._model.values(self.candidate.properties(parameters))
        return self._known[key]

    def _slopes(self, parameters: np.ndarray) -> np.ndarray:
        if (key := parameters.tobytes()) != self._latest[0]:
            given = self.candidate.properties(parameters), self.candidate.directions(parameters)
            # The old slopes are let go first, so that two sets are never held.
            self._latest = b"", self._correction
            self._latest = key, self._model.sensitivities(*given)
        return self._latest[1]

    def jacobian(self, parameters: np.ndarray, values: np.ndarray) -> np.ndarray:
        slopes = self._slopes(parameters)
        if not self._begun:
            # Where the nearest model is silent, only the real programs can say.
            self._begun = True
            silent = np.logical_not(slopes.any(axis=0))
            # A dry row has no slope to find.
            knows_rows = (self._model.reports | np.isnan(values)).all()
            self.measure(parameters, values, silent if knows_rows else None)
        return slopes + self._correction

    def measure(
        self, parameters: np.ndarray, values: np.ndarray, wanted: np.ndarray | None = None
    ) -> None:
        """Set these columns of the correction, or all of them, by finite differences."""
        columns = np.arange(len(parameters)) if wanted is None else np.flatnonzero(wanted)
        for n, point, found in self._differences.nudged(parameters, columns):
            surprise = self._surprise(parameters, values, point, found)
            self._correction[:, n] += surprise / (point[n] - parameters[n])
        if len(columns) == len(parameters):
            self.proved_at = parameters

    def _surprise(
        self, parameters: np.ndarray, values: np.ndarray, point: np.ndarray, found: np.ndarray
    ) -> np.ndarray:
        """Return the part of the real change from `values` to `found` that was not foreseen."""
        try:
            expected = self.foreseen(parameters, values, point)
        except RunError:
            expected = values + (self._slopes(parameters) + self._correction) @ (point - parameters)
        # A row that is dry at either end teaches nothing.
        return np.nan_to_num(found - expected)

    def foreseen(self, parameters: np.ndarray, values: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return what the real programs are expected to give at `point`."""
        change = self._values(point) - self._values(parameters)
        if (is_dry := np.isnan(change)).any():
            # A well may be dry in the nearest model alone, and its row must still be checked.
            change = np.where(is_dry, self._slopes(parameters) @ (point - parameters), change)
        return np.asarray(values + change + self._correction @ (point - parameters))

    def learn(
        self, parameters: np.ndarray, values: np.ndarray, point: np.ndarray, found: np.ndarray
    ) -> None:
        """Refine the correction from a trial at `point`. A tiny move is noisy, and counts less."""
        sizes = np.abs(self._differences.steps(parameters))
        move = (point - parameters) / sizes
        with suppress(RunError):
            surprise = self._surprise(parameters, values, point, found)
            for n, share in enumerate(move / sizes / (move @ move + 1)):
                self._correction[:, n] += share * surprise

    def is_proved(self, parameters: np.ndarray) -> bool:
        """Tell whether real runs have confirmed the Jacobian at a point close to this one."""
        if self.proved_at is None:
            return False
        reach = self._stretch * np.abs(self._differences.steps(self.proved_at))
        return bool((np.abs(parameters - self.proved_at) <= reach).all())

    def prove(self, parameters: np.ndarray, values: np.ndarray, weights: np.ndarray) -> bool:
        """Check the Jacobian against real runs, and measure it if it fails. True if it passed."""
        worth_checking = self.scatters or len(parameters) > _CHECKS
        passed = worth_checking and self._agrees(parameters, values, weights)
        if not passed:
            self.measure(parameters, values)
        self.proved_at = parameters
        return passed

    def proved(self, parameters: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Prove the Jacobian, with each variable given the same weight, and return it."""
        strength = np.nansum(self.jacobian(parameters, values) ** 2, axis=1)
        variable = np.unique(self._model.variables, return_inverse=True)[1]
        if not self.is_proved(parameters):
            scale = np.sqrt(np.bincount(variable, strength))[variable]
            self.prove(parameters, values, 1 / np.where(scale > 0, scale, np.inf))
        return self.jacobian(parameters, values)

    def _agrees(self, parameters: np.ndarray, values: np.ndarray, weights: np.ndarray) -> bool:
        """Test the Jacobian along directions that mix all the parameters, leaving out dry rows."""

        def length(by_row: np.ndarray) -> np.ndarray:
            return np.asarray(np.linalg.norm(np.nan_to_num(by_row.T * weights), axis=-1))

        def tried(move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = self._differences.response.needed(parameters + move, self._differences.rows)
            return self._surprise(parameters, values, parameters + move, found), found - values

        steps = np.abs(self._differences.steps(parameters))
        strength = length(self.jacobian(parameters, values)) * steps + 1e-150
        sizes = steps * np.minimum(strength.max() / strength, self._stretch)
        scatter = None
        for signs in np.random.default_rng(0).choice([-1, 1], (_CHECKS, len(sizes))):
            move = np.clip(parameters + signs * sizes, *self.candidate.bounds) - parameters
            try:
                error, change = tried(move)
                if self.scatters and scatter is None:
                    # A true error shrinks with the move, and scatter does not.
                    scatter = length(tried(move / 10)[0] - error / 10)
            except RunError:
                return False
            # Finite differences would do no better: each of their columns has all the scatter.
            unavoidable = (scatter or 0.0) * np.linalg.norm(move / steps)
            if length(error) > max(_TOLERANCE * length(change), unavoidable):
                return False
        return True
