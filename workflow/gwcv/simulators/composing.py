"""Choose what a study runs a deck on, and join the built-in simulator to the real programs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import Quantity, concentrations
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.execution.cores import Cores
from gwcv.execution.once import Once
from gwcv.execution.records import fingerprint
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.executables import find_program, require_program
from gwcv.simulators.programs.running import installed_commands
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import Approximation, NotCovered, RealRun, RunOutcome, Simulator
from gwcv.simulators.transfer import Transfer
from gwcv.study.choices import SimulatorName

# Particles scatter the concentrations by more than a change of several percent moves them.
_PARTICLE_INCREMENT = 0.25

SimulatorMaker = Callable[[Probes], Simulator]


def _builtin(deck: Deck, all_probes: Probes, cores: Cores | None) -> SimulatorMaker:
    # The compiled code is slow to load.
    from gwcv.simulators.builtin.simulator import BuiltinSimulator

    return BuiltinSimulator(deck.aquifer, all_probes, cores).watching


# The simulators that run in gwcv's own process. Each entry is called once for a deck, and returns
# a function that makes a simulator of any probes in that deck.
IN_PROCESS: dict[SimulatorName, Callable[[Deck, Probes, Cores | None], SimulatorMaker]] = {
    "builtin": _builtin,
}


def programs_installed(deck: Deck, quantities: frozenset[Quantity]) -> bool:
    return all(find_program(command[0]) for command in installed_commands(deck, quantities))


def choose_simulator(
    asked: SimulatorName, deck: Deck, quantities: frozenset[Quantity], under_pest: bool
) -> tuple[SimulatorName, str]:
    """Return the simulator's name and the reason for it. Raises InputError if it cannot run."""
    reason = "it was asked for"
    if asked in ("auto", "builtin"):
        # PEST++ loads this module for every run, and should not pay for the built-in simulator.
        from gwcv.simulators.builtin.coverage import uncovered

        gaps = uncovered(deck.aquifer, quantities)
        reason = f"the built-in simulator does not cover {', '.join(gaps)}"
        if gaps and asked == "builtin":
            raise InputError(f"For {deck.name_files[0]}, {reason}. Use --simulator modflow.")
        if not gaps:
            # PEST++ starts a process for every run, and loading the compiled code outlasts the run.
            if not (asked == "auto" and under_pest and programs_installed(deck, quantities)):
                return "builtin", "it covers everything in the deck"
            reason = "the real programs start faster under PEST++"
    elif asked != "modflow":
        return asked, reason
    commands = zip(deck.commands(quantities), installed_commands(deck, quantities), strict=True)
    why = "" if asked == "modflow" else f"{reason[0].upper()}{reason[1:]}. "
    for own, used in commands:
        try:
            require_program(used[0])
        except InputError as missing:
            raise InputError(f"{why}{missing}") from None
        if own != used:
            reason += f"; {used[0]} stands in for {own[0]}, which is not installed"
    return "modflow", reason


class DeckSimulator(Simulator):
    """A simulator that runs `in_process`, or on the real `programs` if that is absent or refuses.

    Given a `transfer`, it takes the base deck's properties and carries them over to this deck.
    `refusals` collects the reasons why runs went to the real programs.
    """

    def __init__(
        self,
        in_process: Simulator | None,
        programs: ProgramSimulator | None,
        transfer: Transfer | None = None,
        refusals: set[str] | None = None,
    ) -> None:
        first, last = in_process or programs, programs or in_process
        assert first and last
        self.in_process, self.programs = in_process, programs
        self._first, self._transfer = first, transfer
        self._fallback = programs if in_process else None
        self._refusals = set() if refusals is None else refusals
        self._nearest: Once[Approximation] = Once()
        self.has_sensitivities = first.has_sensitivities
        if programs and not in_process and (transport := programs.deck.transport_program):
            solutes = concentrations(programs.probes.quantities)
            self.scatters = transport.tracks_particles and bool(solutes)
        self.increment = _PARTICLE_INCREMENT if self.scatters else last.increment

    @property
    def identity(self) -> object:
        if self._fallback and self._first.may_refuse:
            return self._first.identity, self._fallback.identity
        return self._first.identity

    def for_one_fit(self, rough: bool = False) -> "DeckSimulator":
        in_process = self.in_process and self.in_process.for_one_fit(rough)
        programs = self.programs and self.programs.for_one_fit()
        own = DeckSimulator(in_process, programs, self._transfer, self._refusals)
        own._nearest = self._nearest
        return own

    def _carried(self, properties: Properties) -> Properties:
        return self._transfer.properties(properties) if self._transfer else properties

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        runs = list(map(self._carried, runs))
        outcomes = self._first.run(runs, rows)
        refused = [n for n, outcome in enumerate(outcomes) if isinstance(outcome, NotCovered)]
        if refused and self._fallback:
            self._refusals.update(str(outcomes[n]) for n in refused)
            real = self._fallback.run([runs[n] for n in refused], rows)
            for n, outcome in zip(refused, real, strict=True):
                outcomes[n] = outcome
        return outcomes

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        if self._transfer:
            directions = self._transfer.directions(properties, directions)
        return self._first.sensitivities(self._carried(properties), directions, rows)

    def nearest(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        if not self.programs:
            return super().nearest(properties, rows, run)
        # The compiled code is slow to load.
        from gwcv.simulators.nearest.model import nearest_model

        model = nearest_model(self.programs, self._carried(properties), rows, run)
        return replace(model, simulator=DeckSimulator(model.simulator, None, self._transfer))

    def nearest_once(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        if not self.programs:
            return self.nearest(properties, rows, run)
        # Folds that end at the same time share one, however many wells they leave out.
        probes = self.programs.probes
        is_alike = np.isin(probes.variable, probes.variable[rows])
        is_alike &= probes.time <= probes.time[rows].max()
        every = np.union1d(rows, np.flatnonzero(is_alike[: probes.required]))
        key = fingerprint((properties, every))
        model = self._nearest.made(key, lambda: self.nearest(properties, every, run))
        reports = model.reports[np.searchsorted(every, rows)]
        if not reports.any():
            raise NotCovered("no built-in model is near these samples")
        own = model.simulator.for_one_fit()
        return Approximation(own, rows[reports], reports, probes.variable[rows], model.is_exact)

    def budget(self, properties: Properties, until: float) -> Budget:
        try:
            return self._first.budget(self._carried(properties), until)
        except NotCovered:
            if not self._fallback:
                raise
            return self._fallback.budget(self._carried(properties), until)


@dataclass(frozen=True)
class DeckSimulators:
    """This class makes one deck's simulators, and sets up each only when it is needed.

    `programs` holds the deck, and the probes of everything that the study asks of it.
    """

    programs: ProgramSimulator
    asked: SimulatorName
    under_pest: bool
    transfer: Transfer | None = None
    refusals: set[str] = field(default_factory=set)

    @cached_property
    def choice(self) -> tuple[SimulatorName, str]:
        """The name of the simulator that runs the deck, and the reason for it."""
        deck, quantities = self.programs.deck, self.programs.probes.quantities
        return choose_simulator(self.asked, deck, quantities, self.under_pest)

    def of_scenario(self, deck: Deck, probes: Probes) -> "DeckSimulators":
        """Return the simulators of another deck, which take properties that were fitted to this."""
        transfer = Transfer(self.programs.deck, deck)
        for name in transfer.needs_periods():
            # A list that is too long to write out keeps its mean share.
            with suppress(InputError):
                deck = deck.by_period(name)
            transfer = Transfer(self.programs.deck, deck)
        programs = self.programs.watching(probes, deck)
        return DeckSimulators(programs, self.asked, self.under_pest, transfer)

    @cached_property
    def _in_process(self) -> SimulatorMaker | None:
        make, programs = IN_PROCESS.get(self.choice[0]), self.programs
        return make(programs.deck, programs.probes, programs.runtime.cores) if make else None

    def watching(self, probes: Probes) -> DeckSimulator:
        """Return the simulator of these probes, which must need no solute that the study lacks."""
        programs = self.programs.watching(probes)
        if not self._in_process:
            return DeckSimulator(None, programs, self.transfer)
        installed = programs_installed(programs.deck, self.programs.probes.quantities)
        fallback = programs if self.asked == "auto" and installed else None
        return DeckSimulator(self._in_process(probes), fallback, self.transfer, self.refusals)
