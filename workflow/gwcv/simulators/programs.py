"""The public programs as a simulator. Every run has a new folder, so no output is stale."""

import re
import shutil
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from gwcv.decks.deck import Deck, Properties
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.errors import RunError
from gwcv.monitoring.probes import Probes
from gwcv.simulators.executables import (
    PROGRAMS,
    find_program,
    not_converged,
    program_identity,
    run_program,
)
from gwcv.simulators.protocol import Outcome

_ITERATION = re.compile(r"Outer Iter\.\s*\S+\s+Inner Iter\.\s*\S+:\s+Max\. DC =\s*(\S+)")


def installed_commands(deck: Deck, variables: frozenset[str]) -> list[tuple[str, ...]]:
    """The deck's commands, with a stand-in for each absent program that has one installed."""
    stand_ins = deck.stand_ins if isinstance(deck, Mf2005Deck) else {}
    commands = []
    for name, *arguments in deck.commands(variables):
        if name in stand_ins and not find_program(name) and find_program(stand_ins[name]):
            name = stand_ins[name]
        commands.append((name, *arguments))
    return commands


class ProgramSimulator:
    name = "modflow"
    increment = 0.01

    def __init__(
        self,
        deck: Deck,
        probes: Probes,
        time_limit: float | None = None,
        jobs: int = 1,
        failure_folder: Path | None = None,
    ) -> None:
        self.deck = deck
        self.probes = probes
        self.time_limit = time_limit
        self.jobs = jobs
        self.failure_folder = failure_folder
        self._slots = threading.Semaphore(jobs)
        self._first_failure = threading.Lock()

    @property
    def identity(self) -> object:
        commands = installed_commands(
            self.deck, frozenset(np.unique(self.probes.variable).tolist())
        )
        programs = [program_identity(command[0]) for command in commands]
        return programs, self.deck.texts, self.probes

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[Outcome]:
        if len(runs) == 1:
            return [self._attempt(runs[0], rows)]
        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(lambda properties: self._attempt(properties, rows), runs))

    def _attempt(self, properties: Properties, rows: np.ndarray) -> Outcome:
        with self._slots, tempfile.TemporaryDirectory(prefix="gwcv-") as scratch:
            try:
                return self._run_in(Path(scratch), properties, rows)
            except RunError as failure:
                if self.failure_folder and self._first_failure.acquire(blocking=False):
                    shutil.copytree(scratch, self.failure_folder, dirs_exist_ok=True)
                kept = f". The first failed run is kept in {self.failure_folder}"
                return RunError(f"{failure}{kept}") if self.failure_folder else failure

    def _run_in(self, folder: Path, properties: Properties, rows: np.ndarray) -> np.ndarray:
        requests = self.probes.requests(rows)
        self.deck.write(folder, properties, requests)
        for command in installed_commands(self.deck, frozenset(requests)):
            printed = run_program(command, folder, self.time_limit)
            if isinstance(self.deck, Mf2005Deck) and self.deck.transport:
                _check_last_steps(printed, self.deck.transport.solver.closure, command[0])
        values = self.probes.sample(rows, requests, self.deck.read_output(folder, requests))
        unusable = np.flatnonzero(~np.isfinite(values) & (rows < self.probes.required))
        if len(unusable):
            raise RunError(
                f"the model has no value for {self.probes.describe(rows[unusable[0]])}, whose cell "
                "is dry. Move the screen to a wet layer or leave the well out"
            )
        return values


def _check_last_steps(printed: str, closure: float, program: str) -> None:
    """MT3D does not report a solver failure in the last transport step of a flow step."""
    for flow_step in printed.split("TIME STEP NO.")[1:]:
        last = _ITERATION.match(flow_step, max(flow_step.rfind("Outer Iter."), 0))
        # The change is printed to four digits; NaN fails the comparison too.
        if last and not abs(float(re.sub(r"(?<=\d)-", "e-", last[1]))) <= closure * 1.001:
            raise not_converged(PROGRAMS[program].title)
