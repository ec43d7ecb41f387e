"""The real programs as a simulator."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gwcv import __version__
from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.decks.deck import Deck
from gwcv.errors import RunError
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Runtime
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.executables import program_identity
from gwcv.simulators.programs.outside import OutsideSimulator, TimeLimits
from gwcv.simulators.programs.running import Runner, installed_commands
from gwcv.simulators.protocol import RunOutcome


class ProgramSimulator(OutsideSimulator):
    """A simulator that runs patched copies of a deck on its own programs, and caches each run."""

    def __init__(
        self,
        deck: Deck,
        probes: Probes,
        runtime: Runtime | None = None,
        limits: TimeLimits | None = None,
    ) -> None:
        super().__init__(Runner(deck, probes), runtime, limits)
        self.deck, self.probes = deck, probes

    def watching(self, probes: Probes, deck: Deck | None = None) -> "ProgramSimulator":
        """Return a simulator of other probes for the same study, in this deck or in another."""
        return ProgramSimulator(deck or self.deck, probes, self.runtime, self._limits)

    @cached_property
    def identity(self) -> object:
        commands = installed_commands(self.deck, self.probes.quantities)
        programs = [program_identity(command[0]) for command in commands]
        return fingerprint((__version__, programs, self.deck.identity, self.probes.identity))

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        # Folds that hold out different wells can then share a run.
        covered = self.probes.passed_on_the_way(rows)
        return self.runtime.side_by_side(lambda own: self._attempt(own, rows, covered), runs)

    def budget(self, properties: Properties, until: float) -> Budget:
        found = self._cached_run(properties, until).found
        assert isinstance(found, Budget)
        return found

    def _attempt(self, properties: Properties, rows: np.ndarray, covered: np.ndarray) -> RunOutcome:
        try:
            run = self._cached_run(properties, covered)
        except RunError as failure:
            return failure
        # Later runs may go on for longer.
        longer = self.probes.time.max() / max(self.probes.time[rows].max(), 1e-300)
        self._limit_later_runs(run.seconds, longer)
        return np.asarray(run.found)[np.searchsorted(covered, rows)]
