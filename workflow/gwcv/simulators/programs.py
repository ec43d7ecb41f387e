"""The public programs as a simulator. Every run has a new folder, so no output is stale."""

import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from gwcv.decks.deck import Balance, Deck, Properties, Request
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.decks.quantities import BALANCE, kind_of
from gwcv.errors import RunError
from gwcv.execution.cache import cached
from gwcv.execution.records import fingerprint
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


@dataclass(frozen=True)
class Run:
    values: np.ndarray
    seconds: float


class Workplace:
    """What all of a study's runs share: the cores, the cache, and the first failure's folder."""

    def __init__(
        self,
        jobs: int = 1,
        time_limit: float | None = None,
        failure_folder: Path | None = None,
        cache: Path | None = None,
    ) -> None:
        self.jobs = jobs
        self.time_limit = time_limit
        self.failure_folder = failure_folder
        self.cache = cache
        # For a simulator that has yet to see a run of its own succeed.
        self.patience: float | None = None
        self.slots = threading.Semaphore(jobs)
        self.first_failure = threading.Lock()


class ProgramSimulator:
    name = "modflow"
    increment = 0.01

    def __init__(self, deck: Deck, probes: Probes, workplace: Workplace | None = None) -> None:
        self.deck = deck
        self.probes = probes
        self.workplace = workplace or Workplace()
        # Unless the study gives one, the first run that succeeds sets it.
        self.time_limit = self.workplace.time_limit

    @cached_property
    def identity(self) -> object:
        commands = installed_commands(self.deck, self.probes.quantities)
        programs = [program_identity(command[0]) for command in commands]
        return fingerprint((programs, self.deck.texts, self.probes))

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[Outcome]:
        if len(runs) == 1:
            return [self._attempt(runs[0], rows)]
        with ThreadPoolExecutor(self.workplace.jobs) as pool:
            return list(pool.map(lambda properties: self._attempt(properties, rows), runs))

    def _attempt(self, properties: Properties, rows: np.ndarray) -> Outcome:
        # Folds that hold out different wells can then share a run.
        covered = self.probes.passed_on_the_way(rows)
        inputs = self.workplace.cache and (self.identity, properties, covered)
        try:
            run = cached(
                self.workplace.cache, inputs, Run, partial(self._run_afresh, properties, covered)
            )
        except RunError as failure:
            return failure
        if self.time_limit is None:
            # Later runs may go on for longer.
            longer = self.probes.time.max() / max(self.probes.time[rows].max(), 1e-300)
            self.time_limit = max(60, 30 * run.seconds * min(longer, 100))
            self.workplace.patience = self.workplace.patience or max(600, 3000 * run.seconds)
        values = run.values[np.searchsorted(covered, rows)]
        for row in rows[~np.isfinite(values) & (rows < self.probes.required)]:
            return RunError(
                f"the model has no value for {self.probes.describe(row)}, whose cell is dry. Move "
                "the screen to a wet layer or leave the well out"
            )
        return values

    def _run_afresh(self, properties: Properties, rows: np.ndarray) -> Run:
        if not (requests := self.probes.requests(rows)):
            return Run(np.zeros(len(rows)), 0.0)
        with self._finished(properties, requests) as (folder, seconds):
            output = self.deck.read_output(folder, requests)
            return Run(self.probes.sample(rows, requests, output), seconds)

    def balance(self, properties: Properties, until: float) -> Balance:
        times = np.array([until])
        requests = {BALANCE: Request(np.zeros(0, int), times, times)}
        for name, request in self.probes.requests(np.arange(len(self.probes))).items():
            if kind_of(name) == "concentration":
                requests[name] = Request(request.cells[:1], times, times)

        def run() -> Balance:
            with self._finished(properties, requests) as (folder, _):
                return self.deck.read_balance(folder, requests)

        inputs = self.workplace.cache and (self.identity, properties, requests)
        return cached(self.workplace.cache, inputs, Balance, run)

    @contextmanager
    def _finished(
        self, properties: Properties, requests: Mapping[str, Request]
    ) -> Iterator[tuple[Path, float]]:
        """The folder of a run, and the seconds that it took."""
        with self.workplace.slots, tempfile.TemporaryDirectory(prefix="gwcv-") as scratch:
            began, folder = time.perf_counter(), Path(scratch)
            try:
                self.deck.write(folder, properties, requests)
                for command in installed_commands(self.deck, frozenset(requests)):
                    printed = run_program(
                        command, folder, self.time_limit or self.workplace.patience
                    )
                    if isinstance(self.deck, Mf2005Deck) and self.deck.transport:
                        _check_last_steps(printed, self.deck.transport.solver.closure, command[0])
                yield folder, time.perf_counter() - began
            except RunError as failure:
                if not self.workplace.failure_folder:
                    raise
                if self.workplace.first_failure.acquire(blocking=False):
                    shutil.copytree(scratch, self.workplace.failure_folder, dirs_exist_ok=True)
                kept = f"The first failed run is kept in {self.workplace.failure_folder}"
                raise RunError(f"{failure}. {kept}") from None


def _check_last_steps(printed: str, closure: float, program: str) -> None:
    """MT3D does not report a solver failure in the last transport step of a flow step."""
    for flow_step in printed.split("TIME STEP NO.")[1:]:
        last = _ITERATION.match(flow_step, max(flow_step.rfind("Outer Iter."), 0))
        # The change is printed to four digits; NaN fails the comparison too.
        if last and not abs(float(re.sub(r"(?<=\d)-", "e-", last[1]))) <= closure * 1.001:
            raise not_converged(PROGRAMS[program].title)
