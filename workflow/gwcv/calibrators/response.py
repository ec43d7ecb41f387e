"""Parameters to simulated values, and their Jacobian, with a count of the runs spent."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.guide import Guide
from gwcv.candidates.blocks import Candidate
from gwcv.errors import RunError
from gwcv.execution.graph import Progress
from gwcv.simulators.protocol import (
    Differentiable,
    Guided,
    NotCovered,
    RunOutcome,
    Simulator,
    persist,
)

# The direction of each try at a finite difference.
_SIDES = (1, 1, -1)


class Response:
    def __init__(
        self,
        candidate: Candidate,
        simulator: Simulator,
        progress: Progress,
        least_increment: float = 0.0,
    ) -> None:
        self.increment = max(simulator.increment, least_increment)
        self.candidate = candidate
        self.simulator = simulator
        self.progress = progress
        self.runs = 0
        self.failures = 0

    def _spend(self, runs: int) -> None:
        self.runs += runs
        self.progress.model_runs(runs)

    def values(self, points: Sequence[np.ndarray], rows: np.ndarray) -> list[RunOutcome]:
        return self._counted(self.simulator, [self.candidate.properties(x) for x in points], rows)

    def _counted(
        self, simulator: Simulator, runs: Sequence[Properties], rows: np.ndarray
    ) -> list[RunOutcome]:
        self._spend(len(runs))
        outcomes = simulator.run(runs, rows)
        self.failures += sum(isinstance(outcome, RunError) for outcome in outcomes)
        return outcomes

    def needed(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The values of a run that has to succeed."""
        return persist(lambda: self.values([parameters], rows)[0])

    def other_run(
        self, simulator: Simulator, properties: Properties, rows: np.ndarray
    ) -> RunOutcome:
        """A run for something other than the samples, counted all the same."""
        return self._counted(simulator, [properties], rows)[0]

    def jacobian(self, parameters: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """[row, parameter], given the values already simulated at these parameters."""
        found = self.exact(parameters, rows)
        if found is None and isinstance(self.simulator, Guided) and self.simulator.scatters:
            with suppress(RunError):
                found = Guide(self, rows, parameters).proved(parameters, values)
        return self.differences(parameters, values, rows) if found is None else found

    def exact(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
        """The simulator's own sensitivities, if it has them here."""
        if isinstance(self.simulator, Differentiable):
            with suppress(NotCovered):
                properties = self.candidate.properties(parameters)
                directions = self.candidate.directions(parameters)
                found = self.simulator.sensitivities(properties, directions, rows)
                self._spend(1)
                return found
        return None

    def differences(
        self, parameters: np.ndarray, values: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Find the Jacobian by finite differences. Dry rows and columns whose runs fail are zero.

        A well that dries under the increment takes its slope from the other side.
        """
        jacobian, wet = np.zeros((len(rows), len(parameters))), ~np.isnan(values)
        for n, point, found in self.nudged(parameters, rows, np.arange(len(parameters))):
            jacobian[wet, n] = (found - values)[wet] / (point[n] - parameters[n])
        with_dry_rows = np.flatnonzero(np.isnan(jacobian).any(axis=0))
        for n, point, found in self.nudged(parameters, rows, with_dry_rows, sides=(-1,)):
            dried = np.isnan(jacobian[:, n])
            jacobian[dried, n] = (found - values)[dried] / (point[n] - parameters[n])
        return np.nan_to_num(jacobian, copy=False)

    def increments(self, parameters: np.ndarray) -> np.ndarray:
        """Each parameter's step for a finite difference, away from a bound that is close."""
        lower, upper = self.candidate.bounds
        share = self.increment
        room = np.minimum(np.nan_to_num(upper - lower, posinf=0) / 2, 30)
        size = np.maximum(np.abs(parameters), np.maximum(room, 1))
        steps = np.where(self.candidate.logarithmic, np.log10(1 + share), share * size)
        return np.where(upper - parameters < np.minimum(steps, parameters - lower), -steps, steps)

    def nudged(
        self,
        parameters: np.ndarray,
        rows: np.ndarray,
        columns: np.ndarray,
        sides: Sequence[int] = _SIDES,
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each of these columns, the point one increment along it, and the values there.

        A failed run is retried, then taken from the other side, then left out.
        """
        steps, wanted = np.diag(self.increments(parameters)), columns.tolist()
        for side in sides:
            if not wanted:
                break
            points = np.clip(parameters + side * steps[wanted], *self.candidate.bounds)
            outcomes, failed = self.values(list(points), rows), []
            for n, point, outcome in zip(wanted, points, outcomes, strict=True):
                if isinstance(outcome, RunError):
                    failed.append(n)
                elif point[n] != parameters[n]:
                    yield n, point, outcome
            wanted = failed
