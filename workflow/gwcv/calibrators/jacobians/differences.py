"""A Jacobian by finite differences, which every simulator can fall back on."""

from collections.abc import Iterator, Sequence

import numpy as np

from gwcv.calibrators.response import Response
from gwcv.errors import RunError

# The direction of each try at a finite difference.
_SIDES = (1, 1, -1)


class Differences:
    """Finite differences of some rows. `increment` is the relative change of each parameter."""

    def __init__(self, response: Response, rows: np.ndarray, least_increment: float = 0.0) -> None:
        self.response, self.rows, self._candidate = response, rows, response.candidate
        self.increment = max(response.simulator.increment, least_increment)

    def jacobian(self, parameters: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the Jacobian, which is zero in dry rows and in columns whose runs fail.

        A well that dries under the increment takes its slope from the other side.
        """
        jacobian, wet = np.zeros((len(self.rows), len(parameters))), ~np.isnan(values)
        for n, point, found in self.nudged(parameters, np.arange(len(parameters))):
            jacobian[wet, n] = (found - values)[wet] / (point[n] - parameters[n])
        with_dry_rows = np.flatnonzero(np.isnan(jacobian).any(axis=0))
        for n, point, found in self.nudged(parameters, with_dry_rows, sides=(-1,)):
            dried = np.isnan(jacobian[:, n])
            jacobian[dried, n] = (found - values)[dried] / (point[n] - parameters[n])
        return np.nan_to_num(jacobian, copy=False)

    def steps(self, parameters: np.ndarray) -> np.ndarray:
        """Return each parameter's step, which leads away from any bound that is close."""
        (lower, upper), share = self._candidate.bounds, self.increment
        room = np.minimum(np.nan_to_num(upper - lower, posinf=0) / 2, 30 * self._candidate.units)
        size = np.maximum(np.abs(parameters), np.maximum(room, self._candidate.units))
        steps = np.where(self._candidate.logarithmic, np.log10(1 + share), share * size)
        return np.where(upper - parameters < np.minimum(steps, parameters - lower), -steps, steps)

    def nudged(
        self, parameters: np.ndarray, columns: np.ndarray, sides: Sequence[int] = _SIDES
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each of these columns, the point one step along it, and the values there.

        A failed run is retried, then taken from the other side, then left out.
        """
        steps, wanted = np.diag(self.steps(parameters)), columns.tolist()
        for side in sides:
            if not wanted:
                break
            points = np.clip(parameters + side * steps[wanted], *self._candidate.bounds)
            outcomes, failed = self.response.values(list(points), self.rows), []
            for n, point, outcome in zip(wanted, points, outcomes, strict=True):
                if isinstance(outcome, RunError):
                    failed.append(n)
                elif point[n] != parameters[n]:
                    yield n, point, outcome
            wanted = failed
