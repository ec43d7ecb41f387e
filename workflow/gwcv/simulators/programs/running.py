"""Make one run of the real programs, in a folder that holds no earlier output."""

import errno
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.aquifer.outputs import Budget, Request, Requests
from gwcv.aquifer.properties import Properties, kind_of
from gwcv.aquifer.quantities import BUDGET, Quantity
from gwcv.decks.deck import Deck
from gwcv.decks.text.fortran import number
from gwcv.errors import RunError
from gwcv.execution.children import Children
from gwcv.execution.file_transfer import Files, gathered
from gwcv.execution.records import fingerprint
from gwcv.execution.run_folders import RunFolders
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.executables import PROGRAMS, find_program, run_program
from gwcv.simulators.programs.failures import last_step_begun, not_converged

_ITERATION = re.compile(r"Outer Iter\.\s*\S+\s+Inner Iter\.\s*\S+:\s+Max\. DC =\s*(\S+)")
_OF_TRANSPORT = ("porosity", "dispersivity", "decay", "sorption", "source", "initial_plume")
# The flow runs that are kept for transport to reuse may take this much memory together.
_FLOW_BYTES = 200_000_000
# With less room than this, a failure is the disk's and not the model's.
_FULL_DISK = 1_000_000


def installed_commands(deck: Deck, quantities: frozenset[Quantity]) -> list[tuple[str, ...]]:
    """Return the deck's commands, with a stand-in for each absent program that has one."""
    commands, stand_ins = [], deck.stand_ins
    for name, *arguments in deck.commands(quantities):
        if name in stand_ins and not find_program(name) and find_program(stand_ins[name]):
            name = stand_ins[name]
        commands.append((name, *arguments))
    return commands


@dataclass(frozen=True)
class Run:
    """A finished run, which `found` the values at some rows or else a budget."""

    found: np.ndarray | Budget
    seconds: float


@dataclass(frozen=True)
class Failure:
    """The reason why a run failed, and its files if they were asked for."""

    reason: str
    files: Files


@dataclass(frozen=True)
class Order:
    """A run to be made. What is `wanted` is some rows of the probes, or the time of a budget."""

    properties: Properties
    wanted: np.ndarray | float
    time_limit: float | None
    keep_failure: bool


class Runner:
    """A runner makes one deck's runs, and it can be sent to another machine."""

    def __init__(self, deck: Deck, probes: Probes) -> None:
        self.deck, self.probes = deck, probes
        self._flows: dict[str, Files] = {}

    def __reduce__(self) -> tuple[type, tuple[Deck, Probes]]:
        return Runner, (self.deck, self.probes)

    def run(
        self, order: Order, children: Children | None = None, folders: RunFolders | None = None
    ) -> Run | Failure:
        requests = self._requests(order.wanted)
        if not requests:
            return Run(np.zeros(np.size(order.wanted)), 0.0)
        folders, began = folders or RunFolders(), time.perf_counter()
        folder = folders.holding(self.deck.files(order.properties, requests))
        try:
            self._execute(folder.path, order, requests, children)
            seconds = time.perf_counter() - began
            found = self._read(folder.path, order.wanted, requests)
        except RunError as failure:
            check_room(folder.path)
            return Failure(str(failure), gathered(folder.path) if order.keep_failure else {})
        # After a failure, a program that is being killed might yet write in the folder.
        folders.take_back(folder)
        return Run(found, seconds)

    def _read(
        self, folder: Path, wanted: np.ndarray | float, requests: Requests
    ) -> np.ndarray | Budget:
        if isinstance(wanted, np.ndarray):
            return self.probes.sample(wanted, requests, self.deck.read_output(folder, requests))
        return self.deck.read_budget(folder, requests)

    def _requests(self, wanted: np.ndarray | float) -> dict[Quantity, Request]:
        if isinstance(wanted, np.ndarray):
            return self.probes.requests(wanted)
        times = np.array([wanted])
        requests = {BUDGET: Request(np.zeros(0, int), times, times)}
        for name, request in self.probes.requests(np.arange(len(self.probes))).items():
            if name.kind == "concentration":
                requests[name] = Request(request.cells[:1], times, times)
        return requests

    def _execute(
        self, folder: Path, order: Order, requests: Requests, children: Children | None
    ) -> None:
        deck, properties = self.deck, order.properties
        flow, *transport = installed_commands(deck, frozenset(requests))
        of_flow = {name: v for name, v in properties.items() if kind_of(name) not in _OF_TRANSPORT}
        reusable = transport and len(of_flow) < len(properties)
        key = fingerprint((of_flow, list(requests.items()))) if reusable else ""
        if (outputs := self._flows.get(key)) is None:
            inputs = set(folder.rglob("*")) if reusable else set()
            run_program(flow, folder, order.time_limit, None, children)
            outputs = _new_files(folder, inputs) if reusable else {}
        else:
            for name, content in outputs.items():
                (folder / name).write_bytes(content)
        for command in transport:
            printed = run_program(command, folder, order.time_limit, None, children)
            assert deck.transport_program
            _check_last_steps(printed, deck.transport_program.closure, command[0])
        if outputs:
            # Only now is it known to be whole.
            deck.read_output(folder, requests)
            self._remember(key, outputs)

    def _remember(self, key: str, outputs: Files) -> None:
        """Keep a flow run as the latest, in a copy because other threads may be reading."""
        flows = {other: files for other, files in self._flows.items() if other != key}
        flows[key] = outputs
        while sum(sum(map(len, files.values())) for files in flows.values()) > _FLOW_BYTES:
            del flows[next(iter(flows))]
        self._flows = flows


def _new_files(folder: Path, inputs: set[Path]) -> Files:
    """Return the files that a flow run made, or none if they are too large to keep."""
    made = [path for path in folder.rglob("*") if path.is_file() and path not in inputs]
    if sum(path.stat().st_size for path in made) > _FLOW_BYTES:
        return {}
    return {str(path.relative_to(folder)): path.read_bytes() for path in made}


def check_room(folder: Path) -> None:
    if shutil.disk_usage(folder).free < _FULL_DISK:
        raise OSError(errno.ENOSPC, "No space left on device", str(folder.parent))


def _check_last_steps(printed: str, closure: float, program: str) -> None:
    """Raise if the last transport step of a flow step did not converge. MT3D does not say so."""
    parts = printed.split("TIME STEP NO.")
    for n, flow_step in enumerate(parts[1:], 1):
        last = _ITERATION.match(flow_step, max(flow_step.rfind("Outer Iter."), 0))
        # The change is printed to four digits.
        if last and _size(last[1]) > closure * 1.001:
            # The next period's heading, if any, follows this step's last iteration.
            so_far = "TIME STEP NO.".join([*parts[:n], flow_step[: last.end()]])
            raise not_converged(PROGRAMS[program].title, last_step_begun(so_far))


def _size(printed: str) -> float:
    """Read a printed number's absolute value. NaN or a row of stars counts as infinite."""
    try:
        return abs(number(printed))
    except ValueError:
        return np.inf
