"""Make one run of a PEST setup: fill its templates, run its commands, and read its output."""

import os
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.errors import RunError
from gwcv.execution.children import Children
from gwcv.execution.file_transfer import gathered
from gwcv.execution.run_folders import RunFolders
from gwcv.simulators.pest.copies import SetupCopy, SetupFiles, in_any_case
from gwcv.simulators.pest.instructions import Instructions
from gwcv.simulators.pest.parameters import SetupParameters
from gwcv.simulators.pest.templates import Template
from gwcv.simulators.programs.executables import install_folder
from gwcv.simulators.programs.failures import ended_unconverged, explained, last_words, stopped_late
from gwcv.simulators.programs.running import Failure, Order, Run, check_room

_CONSOLE = "gwcv-console.log"
# The shell exits with this code when it cannot find a program.
_NOT_FOUND = 9009 if sys.platform == "win32" else 127


def _search_path() -> str:
    """Return where programs are sought after the setup's own folder."""
    places = Path(sys.executable).parent, os.environ.get("PATH", ""), install_folder()
    return os.pathsep.join(map(str, places))


def outside_program(name: str) -> Path | None:
    found = name == Path(name).name and shutil.which(name, path=_search_path())
    return Path(found) if found else None


@dataclass(frozen=True)
class SetupRunner:
    """A maker of one setup's runs, which can be sent to another machine.

    `templates` and `instructions` are paired with the model's files. A run gives the values of
    the `observations`, in their order. The commands also name the files `outside` the setup.
    """

    files: SetupFiles
    parameters: SetupParameters
    templates: tuple[tuple[Template, str], ...]
    commands: tuple[str, ...]
    instructions: tuple[tuple[Instructions, str], ...]
    observations: tuple[str, ...]
    outside: tuple[Path, ...]
    _idle: list[SetupCopy] = field(default_factory=list, init=False)

    def __getstate__(self) -> Mapping[str, object]:
        return {**vars(self), "_idle": []}

    def write_inputs(self, folder: Path, properties: Properties) -> None:
        values = self.parameters.for_model(properties)
        for template, name in self.templates:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(template.filled(values))

    def run(
        self, order: Order, children: Children | None = None, folders: RunFolders | None = None
    ) -> Run | Failure:
        copy, began = self._fresh_copy(), time.perf_counter()
        try:
            self.write_inputs(copy.path, order.properties)
            printed = [self._execute(own, copy.path, order, children) for own in self.commands]
            found = self._read(copy.path, printed[-1])
        except RunError as failure:
            check_room(copy.path)
            return Failure(str(failure), gathered(copy.path) if order.keep_failure else {})
        # After a failure, a program that is being killed might yet write in the folder.
        self._idle.append(copy)
        return Run(found, time.perf_counter() - began)

    def _fresh_copy(self) -> SetupCopy:
        # An old output that cannot be removed must not be read as new.
        with suppress(IndexError, OSError):
            (copy := self._idle.pop()).restore()
            return copy
        (copy := SetupCopy(self.files)).restore()
        return copy

    def _execute(self, command: str, folder: Path, order: Order, children: Children | None) -> str:
        """Run a command in the shell, as PEST does, and return what it printed."""
        title = f"the command `{command}`"
        shell = ["cmd", "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
        environment = {"PATH": os.pathsep.join([os.curdir, _search_path()])}
        with (folder / _CONSOLE).open("wb") as console:
            code = (children or Children()).run(
                [*shell, command], folder, console, order.time_limit, environment
            )
        if code is None:
            raise stopped_late(title, order.time_limit)
        printed = (folder / _CONSOLE).read_text("latin-1") if (folder / _CONSOLE).exists() else ""
        if code == _NOT_FOUND:
            raise RunError(
                f"{title} names a program that was not found ({last_words(printed)}). Put that "
                "beside the control file or on PATH"
            )
        if code or ended_unconverged(printed):
            raise explained(title, printed, code, "")
        return printed

    def _read(self, folder: Path, printed: str) -> np.ndarray:
        found: dict[str, float] = {}
        for instructions, name in self.instructions:
            path = in_any_case(folder, name)
            content = path.read_bytes() if path.is_file() else None
            if not content:
                raise RunError(
                    f"the command `{self.commands[-1]}` ended, but "
                    + (f"did not write {name}" if content is None else f"left {name} empty")
                    + (f". It printed: {last_words(printed)}" if last_words(printed) else "")
                )
            values = instructions.values(name, content)
            found.update(zip(instructions.observations, values, strict=True))
        return np.array([found[name] for name in self.observations])
