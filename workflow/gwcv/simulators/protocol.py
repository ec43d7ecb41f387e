"""What a simulator does: it takes properties and returns values. It never hears of zones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.errors import RunError

# Some failures are chance, so a run that has to succeed is tried this many times.
TRIES = 3

RunOutcome = np.ndarray | RunError
# Makes runs of the real programs, and counts them.
RealRun = Callable[["Simulator", Sequence[Properties], np.ndarray], list[RunOutcome]]


class NotCovered(RunError):
    """The simulator cannot do what was asked, such as let a cell go dry, though another may."""


@dataclass(frozen=True)
class Approximation:
    """A cheap model of some rows. Its methods raise RunError where it does not run.

    `reports` marks the rows that it knows anything of, which are the `known` rows of its
    `simulator`. It gives zero for the others. `variables` names each row's variable. It `is_exact`
    if nothing had to be left out of it or simplified.
    """

    simulator: "Simulator"
    known: np.ndarray
    reports: np.ndarray
    variables: np.ndarray
    is_exact: bool = False

    def values(self, properties: Properties) -> np.ndarray:
        found = np.zeros(len(self.reports))
        found[self.reports] = needed_run(self.simulator, properties, self.known, tries=1)
        return found

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        found = np.zeros((len(self.reports), next(iter(directions.values())).shape[1]))
        found[self.reports] = self.simulator.sensitivities(properties, directions, self.known)
        return found


class Simulator(ABC):
    """A model that reports a fixed list of rows. A subclass needs only `identity` and `run`."""

    # The relative change of a parameter that stands clear of the rounding in the output.
    increment = 0.01
    # Whether `sensitivities` is implemented, which makes a Jacobian cost only a few runs.
    has_sensitivities = False
    # Whether the values are too noisy for finite differences to be the best Jacobian.
    scatters = False
    # Whether a run may reach a state that it does not cover, which another simulator then takes.
    may_refuse = False

    @property
    @abstractmethod
    def identity(self) -> object:
        """Plain values that change whenever the simulator's answers could, or None.

        They key the cache, and the fits of a simulator that has none are not cached.
        """

    @abstractmethod
    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        """For each set of properties, return the values at these rows or the reason for failure.

        A value is NaN where its well is dry.
        """

    def for_one_fit(self, rough: bool = False) -> Self:
        """Return a simulator whose runs may take a first guess from its own earlier ones.

        It shares no guess with any other, so a fit's result does not depend on what runs beside it.
        A fit that will not forecast may ask for `rough` iteration, still far within any noise.
        """
        return self

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        """Return slopes as [row, direction], given each property's change as [value, direction]."""
        raise NotCovered("this simulator gives no sensitivities")

    def nearest(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        """Return a cheap model that is close to this one around these properties."""
        raise NotCovered("no cheaper model is near this one")

    def nearest_once(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        """Return `nearest`, which need not be made again for another fit that asks the same."""
        return self.nearest(properties, rows, run)

    def budget(self, properties: Properties, until: float) -> Budget:
        """Return the budgets of water and solute up to a time. Raises RunError if the run fails."""
        raise NotCovered("this simulator keeps no budget")


def persist(attempt: Callable[[], RunOutcome], tries: int = TRIES) -> np.ndarray:
    """Repeat an attempt until it succeeds, since some failures are chance, or raise the last."""
    outcome = attempt()
    if not isinstance(outcome, RunError):
        return outcome
    if tries == 1:
        raise outcome
    return persist(attempt, tries - 1)


def needed_run(
    simulator: Simulator, properties: Properties, rows: np.ndarray, tries: int = TRIES
) -> np.ndarray:
    """Return the values of a run that has to succeed."""
    return persist(lambda: simulator.run([properties], rows)[0], tries)
