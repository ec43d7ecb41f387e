"""What a simulator does. It never hears of zones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.errors import RunError

RunOutcome = np.ndarray | RunError


class NotCovered(RunError):
    """The run needs something, such as a dry cell, that only the real programs simulate."""


class Simulator(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> object:
        """Plain values that change whenever the simulator's answers could."""

    @property
    def increment(self) -> float:
        """The relative change of a parameter that stands clear of the output's rounding."""

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        """For each set of properties, the values at these rows or the reason for failure.

        A value is NaN where its well is dry.
        """


class AquiferSimulator(Simulator, Protocol):
    def budget(self, properties: Properties, until: float) -> Budget:
        """Raises RunError if the run fails."""


@runtime_checkable
class Differentiable(Protocol):
    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        """[row, direction], given each property's change as [value, direction]."""


# Makes one run of the real programs, and counts it.
RealRun = Callable[[Simulator, Properties, np.ndarray], RunOutcome]


class Approximation(Protocol):
    """A cheap model of some rows. Its methods raise RunError where it does not run."""

    @property
    def reports(self) -> np.ndarray:
        """Which rows it knows anything of. It gives zero for the others."""

    @property
    def variables(self) -> np.ndarray:
        """Each row's, so that like is compared with like."""

    def values(self, properties: Properties) -> np.ndarray: ...

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray]
    ) -> np.ndarray: ...


@runtime_checkable
class Guided(Protocol):
    @property
    def scatters(self) -> bool:
        """Whether its values are too noisy for finite differences to be the best estimate."""

    def nearest(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        """A model that is close around these properties. Raises NotCovered if there is none."""


def persist(attempt: Callable[[], RunOutcome], tries: int = 3) -> np.ndarray:
    """The values of a run that has to succeed. Some failures are chance, so it is repeated."""
    outcome = attempt()
    if not isinstance(outcome, RunError):
        return outcome
    if tries == 1:
        raise outcome
    return persist(attempt, tries - 1)


def needed_run(
    simulator: Simulator, properties: Properties, rows: np.ndarray, tries: int = 3
) -> np.ndarray:
    return persist(lambda: simulator.run([properties], rows)[0], tries)
