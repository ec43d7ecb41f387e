"""An ensemble's members, with the values that the model gave for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.response import Response
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Misfit
from gwcv.simulators.protocol import RunOutcome, Simulator
from gwcv.study.choices import FEWEST_MEMBERS

# Runs are asked for this many at a time, so that progress shows and a stop is soon heard.
_BATCH = 64
# A member this many times further from the rest than is usual has run, but given nonsense.
_WILD = 20


@dataclass(frozen=True)
class Members:
    """The `parameters` of the members that ran, and their `values`, with a row for each."""

    parameters: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.parameters)

    def among(self, kept: np.ndarray) -> "Members":
        return Members(self.parameters[kept], self.values[kept])

    def residuals(self, misfit: Misfit) -> np.ndarray:
        """Return each member's whitened residuals, for a misfit of the first of its values."""
        gaps = [misfit.gaps(own[: len(misfit.rows)])[0] for own in self.values]
        return misfit.whitened(np.column_stack(gaps)).T

    def without_wild_ones(self, misfit: Misfit) -> "Members":
        """Leave out the members that would swamp a regression, as a value of 1e30 would."""
        residuals = self.residuals(misfit)
        distance = np.linalg.norm(residuals - np.median(residuals, axis=0), axis=1)
        usual = max(np.quantile(distance, 0.7, method="lower"), np.sqrt(len(misfit.rows)))
        return self.among(distance <= _WILD * usual)


def _simulate(
    simulator: Simulator, runs: Sequence[Properties], rows: np.ndarray
) -> list[RunOutcome]:
    return simulator.for_one_fit(rough=True).run(runs, rows)


def run_members(
    response: Response, parameters: np.ndarray, rows: np.ndarray, runtime: Runtime
) -> Members:
    """Run the members, and leave out those that fail. Raises RunError if too few are left."""
    outcomes: list[RunOutcome] = []
    spare = max(len(parameters) - max(len(parameters) // 3, FEWEST_MEMBERS // 2), 0)
    for batch in np.array_split(parameters, -(-len(parameters) // _BATCH)):
        runs, simulator = list(map(response.candidate.properties, batch)), response.simulator
        response.spend(len(runs))
        if runtime.cluster and simulator.has_sensitivities:
            # Such a simulator's runs are too short to send one by one.
            outcomes += runtime.cluster.call(_simulate, simulator, runs, rows)
        else:
            outcomes += _simulate(simulator, runs, rows)
        failures = [own for own in outcomes if isinstance(own, RunError)]
        if len(failures) > spare:
            raise RunError(
                f"{len(failures)} of {len(outcomes)} members of its ensemble failed, so its prior "
                f"may be wider than the model can bear. The first: {failures[0]}"
            )
    response.failures += len(failures)
    ran = np.array([not isinstance(own, RunError) for own in outcomes])
    values = np.array([own for own in outcomes if not isinstance(own, RunError)])
    return Members(parameters[ran], values)
