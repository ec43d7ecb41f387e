"""Find the public programs, run one, and judge whether it succeeded."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gwcv.errors import InputError, RunError
from gwcv.execution.children import Children


@dataclass(frozen=True)
class Program:
    title: str
    success_text: str


PROGRAMS = {
    "mf2005": Program("MODFLOW-2005", "normal termination"),
    "mfnwt": Program("MODFLOW-NWT", "normal termination"),
    "mf6": Program("MODFLOW 6", "normal termination"),
    "mt3dms": Program("MT3DMS", "program completed"),
    "mt3dusgs": Program("MT3D-USGS", "program completed"),
    "pestpp-glm": Program("PESTPP-GLM", "analysis complete"),
}
_NOT_CONVERGED = re.compile(
    r"failed to (converge|meet solver convergence)|convergence failure", re.IGNORECASE
)


def install_folder() -> Path:
    """Where `gwcv programs --install` puts the programs."""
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
    """Changes when the program is replaced."""
    status = require_program(name).stat()
    return name, status.st_size, status.st_mtime_ns


def run_program(
    command: Sequence[str],
    folder: Path,
    time_limit: float | None,
    environment: Mapping[str, str] | None = None,
    children: Children | None = None,
) -> str:
    """Run in `folder` and return what was printed. The exit code alone proves nothing."""
    name, *arguments = command
    program, log = PROGRAMS[name], folder / f"{name}.log"
    with log.open("wb") as console:
        try:
            code = (children or Children()).run(
                [require_program(name), *arguments], folder, console, time_limit, environment or {}
            )
        except OSError as error:
            raise RunError(f"{program.title} could not be started ({error})") from None
    if code is None:
        raise RunError(
            f"{program.title} was stopped after {time_limit:.3g} s. If the model needs longer, "
            "raise [model] time_limit"
        )
    printed = log.read_text("latin-1")
    finished = program.success_text in printed[-4000:].lower()
    if code == 0 and finished:
        return printed
    if _NOT_CONVERGED.search(printed):
        raise not_converged(program.title)
    raise RunError(f"{program.title} failed: {_last_words(folder, log)}")


def not_converged(title: str) -> RunError:
    return RunError(
        f"{title} did not converge. Allow more iterations or loosen the closure criteria in the "
        "deck's solver package"
    )


def _last_words(folder: Path, log: Path) -> str:
    """The end of the console and of the listing, since either may hold the reason."""
    written = [
        path for path in folder.iterdir() if path.suffix.lower() in (".list", ".lst", ".m3d")
    ]
    endings = []
    for path in [log, *sorted(written, key=lambda path: path.stat().st_mtime_ns)[-1:]]:
        text = path.read_text("latin-1")[-4000:].split("Error termination")[0]
        endings += [" ".join(line.split()) for line in text.splitlines() if line.strip()][-2:]
    return " / ".join(endings) or "it printed nothing"
