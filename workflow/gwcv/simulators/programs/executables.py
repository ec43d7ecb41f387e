"""Find the public programs, run one, and judge whether it succeeded."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gwcv.errors import InputError, RunError
from gwcv.execution.children import Children
from gwcv.simulators.programs.failures import explained, read_listing, stopped_late


@dataclass(frozen=True)
class Program:
    """An outside program. `name_file` is set if it reads only a name file of that name."""

    title: str
    success_text: str
    name_file: str = ""


PROGRAMS = {
    "mf2005": Program("MODFLOW-2005", "normal termination"),
    "mfnwt": Program("MODFLOW-NWT", "normal termination"),
    "mf6": Program("MODFLOW 6", "normal termination", "mfsim.nam"),
    "mt3dms": Program("MT3DMS", "program completed"),
    "mt3dusgs": Program("MT3D-USGS", "program completed"),
    "pestpp-glm": Program("PESTPP-GLM", "analysis complete"),
    "pestpp-ies": Program("PESTPP-IES", "analysis complete"),
}


def install_folder() -> Path:
    """Return the folder in which `gwcv programs --install` puts the programs."""
    return Path(os.environ.get("GWCV_PROGRAMS") or Path.home() / ".gwcv" / "bin")


def find_program(name: str) -> Path | None:
    found = shutil.which(name) or shutil.which(name, path=install_folder())
    return Path(found).absolute() if found else None


def require_program(name: str) -> Path:
    found = find_program(name)
    if found is None:
        raise InputError(
            f"{PROGRAMS[name].title} is needed, but {name} is not on PATH or in "
            f"{install_folder()}. Run `gwcv programs --install`, or put {name} on PATH."
        )
    return found


def program_identity(name: str) -> tuple[str, int, int]:
    """Return plain values that change when the program is replaced."""
    status = require_program(name).stat()
    return name, status.st_size, status.st_mtime_ns


def run_program(
    command: Sequence[str],
    folder: Path,
    time_limit: float | None,
    environment: Mapping[str, str] | None = None,
    children: Children | None = None,
) -> str:
    """Run a program in `folder`, and return what it printed.

    The printed text is checked, since several programs fail with an exit code of zero. MODFLOW 6
    takes no arguments, so its arguments here are name files, which it runs in turn.
    """
    name, *arguments = command
    program, log = PROGRAMS[name], folder / f"{name}.log"
    if program.name_file and arguments:
        printed = ""
        for name_file in arguments:
            shutil.copyfile(folder / name_file, folder / program.name_file)
            printed += run_program([name], folder, time_limit, environment, children)
        return printed
    with log.open("wb") as console:
        try:
            code = (children or Children()).run(
                [require_program(name), *arguments], folder, console, time_limit, environment or {}
            )
        except OSError as error:
            raise RunError(f"{program.title} could not be started ({error})") from None
    if code is None:
        raise stopped_late(program.title, time_limit)
    printed = log.read_text("latin-1")
    finished = program.success_text in printed[-4000:].lower()
    if code == 0 and finished:
        return printed
    raise explained(program.title, printed, code, read_listing(folder, arguments))
