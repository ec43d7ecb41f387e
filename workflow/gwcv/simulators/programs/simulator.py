"""The public programs as a simulator."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gwcv import __version__
from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.decks.deck import Deck
from gwcv.errors import RunError
from gwcv.execution.cache import cached
from gwcv.execution.graph import side_by_side
from gwcv.execution.records import fingerprint
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.executables import program_identity
from gwcv.simulators.programs.running import Order, Run, Runner, installed_commands
from gwcv.simulators.programs.workplace import Workplace
from gwcv.simulators.protocol import RunOutcome


class ProgramSimulator:
    name = "modflow"
    increment = 0.01

    def __init__(self, deck: Deck, probes: Probes, workplace: Workplace | None = None) -> None:
        self.deck = deck
        self.probes = probes
        self.workplace = workplace or Workplace()
        # Unless the study gives one, the first run that succeeds sets it.
        self.time_limit = self.workplace.time_limit
        self._runner = Runner(deck, probes)

    def watching(self, probes: Probes) -> "ProgramSimulator":
        """Return a simulator of other probes in the same deck."""
        return ProgramSimulator(self.deck, probes, self.workplace)

    @cached_property
    def identity(self) -> object:
        commands = installed_commands(self.deck, self.probes.quantities)
        programs = [program_identity(command[0]) for command in commands]
        return fingerprint((__version__, programs, self.deck.identity, self.probes.identity))

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        # Folds that hold out different wells can then share a run.
        covered, place = self.probes.passed_on_the_way(rows), self.workplace
        return side_by_side(
            lambda own: self._attempt(own, rows, covered), runs, place.jobs, place.progress
        )

    def budget(self, properties: Properties, until: float) -> Budget:
        found = self._finished(properties, until).found
        assert isinstance(found, Budget)
        return found

    def _finished(self, properties: Properties, wanted: np.ndarray | float) -> Run:
        place = self.workplace

        def run() -> Run:
            limit = self.time_limit or place.patience
            return place.carry_out(
                self._runner, Order(properties, wanted, limit, place.wants_failure)
            )

        inputs = place.cache and (self.identity, properties, wanted)
        return cached(place.cache, inputs, Run, run, Budget)

    def _attempt(self, properties: Properties, rows: np.ndarray, covered: np.ndarray) -> RunOutcome:
        try:
            run = self._finished(properties, covered)
        except RunError as failure:
            return failure
        if self.time_limit is None:
            # Later runs may go on for longer.
            longer = self.probes.time.max() / max(self.probes.time[rows].max(), 1e-300)
            self.time_limit = max(60, 30 * run.seconds * min(longer, 100))
            self.workplace.patience = self.workplace.patience or max(600, 3000 * run.seconds)
        return np.asarray(run.found)[np.searchsorted(covered, rows)]
