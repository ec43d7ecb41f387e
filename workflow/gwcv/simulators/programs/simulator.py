"""The real programs as a simulator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv import __version__
from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.decks.deck import Deck
from gwcv.errors import RunError
from gwcv.execution.cache import cached
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Runtime
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.executables import program_identity
from gwcv.simulators.programs.running import Failure, Order, Run, Runner, installed_commands
from gwcv.simulators.protocol import RunOutcome, Simulator


@dataclass
class TimeLimits:
    """The seconds that a study allows each run, shared by all its simulators.

    If none were `given`, a simulator that has yet to see a run succeed has the `provisional` limit.
    """

    given: float | None = None
    provisional: float | None = None


class ProgramSimulator(Simulator):
    """A simulator that runs patched copies of a deck on its own programs, and caches each run."""

    def __init__(
        self,
        deck: Deck,
        probes: Probes,
        runtime: Runtime | None = None,
        limits: TimeLimits | None = None,
    ) -> None:
        self.deck, self.probes = deck, probes
        self.runtime, self._limits = runtime or Runtime(), limits or TimeLimits()
        # Unless the study gives a limit, the first run that succeeds sets it.
        self.time_limit = self._limits.given
        self._runner = Runner(deck, probes)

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

    def _cached_run(self, properties: Properties, wanted: np.ndarray | float) -> Run:
        cache = self.runtime.cache
        self.runtime.meter.ask()
        inputs = cache and (self.identity, properties, wanted)
        return cached(cache, inputs, Run, lambda: self._new_run(properties, wanted), Budget)

    def _new_run(self, properties: Properties, wanted: np.ndarray | float) -> Run:
        runtime, limit = self.runtime, self.time_limit or self._limits.provisional
        runtime.raise_if_stopped()
        runtime.meter.launch()
        order = Order(properties, wanted, limit, bool(runtime.folder and not runtime.kept_failure))
        if runtime.cluster:
            ending = runtime.cluster.call(Runner.run, self._runner, order)
        else:
            with runtime.cores.one():
                ending = self._runner.run(order, runtime.children, runtime.run_folders)
        if not isinstance(ending, Failure):
            return ending
        runtime.keep_failure(ending.files)
        if kept := runtime.kept_failure:
            raise RunError(f"{ending.reason}. The first failed run is kept in {kept}")
        raise RunError(ending.reason)

    def _attempt(self, properties: Properties, rows: np.ndarray, covered: np.ndarray) -> RunOutcome:
        try:
            run = self._cached_run(properties, covered)
        except RunError as failure:
            return failure
        if self.time_limit is None:
            # Later runs may go on for longer.
            longer = self.probes.time.max() / max(self.probes.time[rows].max(), 1e-300)
            self.time_limit = max(60, 30 * run.seconds * min(longer, 100))
            self._limits.provisional = self._limits.provisional or max(600, 3000 * run.seconds)
        return np.asarray(run.found)[np.searchsorted(covered, rows)]
