"""Parameters to simulated values, and their Jacobian, with a count of the runs spent."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gwcv.candidates.blocks import Candidate
from gwcv.errors import RunError
from gwcv.execution.graph import Progress
from gwcv.simulators.protocol import Differentiable, NotCovered, Outcome, Simulator, persist


class Response:
    def __init__(self, candidate: Candidate, simulator: Simulator, progress: Progress) -> None:
        self.candidate = candidate
        self.simulator = simulator
        self.progress = progress
        self.runs = 0
        self.failures = 0

    def _spend(self, runs: int) -> None:
        self.runs += runs
        self.progress.model_runs(runs)

    def values(self, points: Sequence[np.ndarray], rows: np.ndarray) -> list[Outcome]:
        self._spend(len(points))
        outcomes = self.simulator.run([self.candidate.properties(x) for x in points], rows)
        self.failures += sum(isinstance(outcome, RunError) for outcome in outcomes)
        return outcomes

    def needed(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The values of a run that has to succeed."""
        return persist(lambda: self.values([parameters], rows)[0])

    def jacobian(self, parameters: np.ndarray, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """[row, parameter], given the values already simulated at these parameters."""
        if isinstance(self.simulator, Differentiable):
            with suppress(NotCovered):
                properties = self.candidate.properties(parameters)
                directions = self.candidate.directions(parameters)
                found = self.simulator.sensitivities(properties, directions, rows)
                self._spend(1)
                return found
        return self._differences(parameters, values, rows)

    def _differences(
        self, parameters: np.ndarray, values: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """A failed run is retried, then taken from the other side; failing that, the column is
        zero.
        """
        lower, upper = self.candidate.bounds
        share = self.simulator.increment
        room = np.minimum(np.nan_to_num(upper - lower, posinf=0) / 2, 30)
        size = np.maximum(np.abs(parameters), np.maximum(room, 1))
        steps = np.where(self.candidate.logarithmic, np.log10(1 + share), share * size)
        steps = np.where(upper - parameters < np.minimum(steps, parameters - lower), -steps, steps)
        jacobian, wanted = np.zeros((len(rows), len(parameters))), list(range(len(parameters)))
        for side in (1, 1, -1):
            points = np.clip(parameters + side * np.diag(steps)[wanted], lower, upper)
            failed = []
            for n, point, outcome in zip(
                wanted, points, self.values(list(points), rows), strict=True
            ):
                if isinstance(outcome, RunError):
                    failed.append(n)
                elif point[n] != parameters[n]:
                    jacobian[:, n] = (outcome - values) / (point[n] - parameters[n])
            wanted = failed
            if not wanted:
                break
        return jacobian
