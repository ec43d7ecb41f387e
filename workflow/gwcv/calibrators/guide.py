"""The real programs' Jacobian as that of the nearest built-in model, plus a correction.

The correction is the Jacobian of the gap between the two models. That gap is far closer to linear
than either model, so every real run can refine it (Broyden's update).
"""

from contextlib import suppress

import numpy as np

from gwcv.calibrators.response import Response
from gwcv.errors import RunError
from gwcv.simulators.protocol import Guided

# The Jacobian is trusted if it gives the change along this many directions to within this share.
_CHECKS, _TOLERANCE = 3, 0.03
# In a check, a weak parameter moves by up to this many increments, so that it counts too.
_STRETCH = 5


class Guide:
    """For one fit's training rows. Each method takes parameters and the real values there.

    Making one raises RunError if no built-in model is near, as `jacobian` does if it stops running.
    """

    def __init__(self, response: Response, rows: np.ndarray, parameters: np.ndarray) -> None:
        assert isinstance(response.simulator, Guided)
        self.response, self.rows, self.candidate = response, rows, response.candidate
        properties = self.candidate.properties(parameters)
        self._model = response.simulator.nearest(properties, rows, response.other_run)
        self._correction = np.zeros((len(rows), len(parameters)))
        self._known: dict[bytes, np.ndarray] = {}
        self._latest = b"", self._correction
        self._begun = False
        # Where real runs last bore the Jacobian out, or set it.
        self.proved_at: np.ndarray | None = None

    def _values(self, parameters: np.ndarray) -> np.ndarray:
        if (key := parameters.tobytes()) not in self._known:
            self._known[key] = self._model.values(self.candidate.properties(parameters))
        return self._known[key]

    def _slopes(self, parameters: np.ndarray) -> np.ndarray:
        if (key := parameters.tobytes()) != self._latest[0]:
            given = self.candidate.properties(parameters), self.candidate.directions(parameters)
            self._latest = key, self._model.sensitivities(*given)
        return self._latest[1]

    def jacobian(self, parameters: np.ndarray, values: np.ndarray) -> np.ndarray:
        slopes = self._slopes(parameters)
        if not self._begun:
            # Where the nearest model is silent, only the real programs can say.
            self._begun = True
            self.measure(parameters, values, ~slopes.any(axis=0) | ~self._model.reports.all())
        return slopes + self._correction

    def measure(
        self, parameters: np.ndarray, values: np.ndarray, wanted: np.ndarray | None = None
    ) -> None:
        """Set these columns of the correction, or all of them, by finite differences."""
        columns = np.arange(len(parameters)) if wanted is None else np.flatnonzero(wanted)
        for n, point, found in self.response.nudged(parameters, self.rows, columns):
            surprise = self._surprise(parameters, values, point, found)
            self._correction[:, n] += surprise / (point[n] - parameters[n])
        if len(columns) == len(parameters):
            self.proved_at = parameters

    def _surprise(
        self, parameters: np.ndarray, values: np.ndarray, point: np.ndarray, found: np.ndarray
    ) -> np.ndarray:
        """The part of the real change from `values` to `found` that was not foreseen."""
        move = point - parameters
        try:
            foreseen = self._values(point) - self._values(parameters)
        except RunError:
            foreseen = self._slopes(parameters) @ move
        return np.asarray(found - values - foreseen - self._correction @ move)

    def learn(
        self, parameters: np.ndarray, values: np.ndarray, point: np.ndarray, found: np.ndarray
    ) -> None:
        """From a trial at `point`. A move of about an increment shows mostly noise, so counts less."""
        sizes = np.abs(self.response.increments(parameters))
        move = (point - parameters) / sizes
        with suppress(RunError):
            surprise = self._surprise(parameters, values, point, found)
            self._correction += np.outer(surprise, move / sizes) / (move @ move + 1)

    def agrees(self, parameters: np.ndarray, values: np.ndarray, weights: np.ndarray) -> bool:
        """Whether real runs bear the Jacobian out, along directions that mix all the parameters."""
        if len(parameters) <= _CHECKS:
            return False
        strength = np.linalg.norm(weights[:, None] * self.jacobian(parameters, values), axis=0)
        sizes = np.abs(self.response.increments(parameters))
        strength = np.maximum(strength * sizes, 1e-300)
        sizes = sizes * np.minimum(strength.max() / _STRETCH / strength, 1) * _STRETCH
        for signs in np.random.default_rng(0).choice([-1, 1], (_CHECKS, len(sizes))):
            point = np.clip(parameters + signs * sizes, *self.candidate.bounds)
            try:
                found = self.response.needed(point, self.rows)
            except RunError:
                return False
            error = np.linalg.norm(weights * self._surprise(parameters, values, point, found))
            if error > _TOLERANCE * np.linalg.norm(weights * (found - values)):
                return False
        self.proved_at = parameters
        return True
