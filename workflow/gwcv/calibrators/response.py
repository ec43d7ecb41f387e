"""A candidate's simulated values at given parameters, with a count of the runs spent."""

import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.candidates.blocks import Candidate
from gwcv.errors import RunError
from gwcv.execution.memory import hand_back_freed_memory
from gwcv.execution.runtime import Runtime
from gwcv.simulators.protocol import Approximation, NotCovered, RunOutcome, Simulator, persist

# With more numbers than this in a Jacobian, memory matters more than the time to get it again.
_LARGE_JACOBIAN = 25_000_000


class OutOfRuns(Exception):
    """The runs that were asked for are more than the budget has left, so none was made."""


class Response:
    """A response simulates a candidate at given parameters, counting `runs` and `failures`.

    It raises OutOfRuns rather than make more than `most_runs`, and then it `ran_out`.
    """

    def __init__(
        self,
        candidate: Candidate,
        simulator: Simulator,
        runtime: Runtime,
        most_runs: int | None = None,
    ) -> None:
        self.candidate, self.simulator, self._runtime = candidate, simulator, runtime
        self._most_runs, self.ran_out = most_runs, False
        self.runs = self.failures = 0
        self._began = time.perf_counter()

    @property
    def cost(self) -> tuple[int, int, float]:
        """The runs, the failures and the seconds that have been spent so far."""
        return self.runs, self.failures, time.perf_counter() - self._began

    def spend(self, runs: int) -> None:
        self.runs += runs
        self._runtime.count_runs(runs)

    def can_afford(self, runs: int) -> bool:
        return self._most_runs is None or self.runs + runs <= self._most_runs

    def afford(self, runs: int) -> None:
        if not self.can_afford(runs):
            self.ran_out = True
            raise OutOfRuns(
                f"the budget allows it {self._most_runs} runs, which leaves too few to find the "
                f"slopes of its {self.candidate.size} parameters"
            )

    def counted(
        self, simulator: Simulator, runs: Sequence[Properties], rows: np.ndarray
    ) -> list[RunOutcome]:
        """Run the candidate's simulator or any other, and count the runs."""
        self.afford(len(runs))
        self.spend(len(runs))
        outcomes = simulator.run(runs, rows)
        self.failures += sum(isinstance(outcome, RunError) for outcome in outcomes)
        return outcomes

    def values(self, points: Sequence[np.ndarray], rows: np.ndarray) -> list[RunOutcome]:
        return self.counted(self.simulator, [self.candidate.properties(x) for x in points], rows)

    def needed(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the values of a run that has to succeed."""
        return persist(lambda: self.values([parameters], rows)[0])

    def nearest(self, parameters: np.ndarray, rows: np.ndarray) -> Approximation:
        """Return a cheap model that is close to the simulator around these parameters."""
        return self.simulator.nearest(self.candidate.properties(parameters), rows, self.counted)

    def shared_nearest(self, rows: np.ndarray) -> Approximation:
        """Return the cheap model around the starting values, which all fits to these rows share."""

        def run(own: Simulator, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
            # Which fit asks first is chance, so none is charged.
            self._runtime.count_runs(len(runs))
            return own.run(runs, rows)

        start = self.candidate.properties(self.candidate.start)
        return self.simulator.nearest_once(start, rows, run)

    def exact(self, parameters: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
        """Return the simulator's own Jacobian, or None if it has none at these parameters."""
        if self.simulator.has_sensitivities:
            with suppress(NotCovered):
                properties = self.candidate.properties(parameters)
                directions = self.candidate.directions(parameters)
                if is_large := len(rows) * len(parameters) > _LARGE_JACOBIAN:
                    hand_back_freed_memory()
                found = self.simulator.sensitivities(properties, directions, rows)
                if is_large:
                    hand_back_freed_memory()
                self.spend(1)
                return found
        return None
