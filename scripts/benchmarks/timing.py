"""Clocks, and the tables that their readings go into."""

import multiprocessing
import os
import platform
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import TypeVar

from gwcv.execution.runtime import available_cores

Result = TypeVar("Result")


def machine() -> str:
    return f"{available_cores()} cores, {platform.platform()}, Python {platform.python_version()}"


@contextmanager
def keeping_bytecode() -> Iterator[None]:
    """Let new processes keep bytecode, without which each compiles all its libraries again."""
    with tempfile.TemporaryDirectory() as bytecode:
        if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
            os.environ.setdefault("PYTHONPYCACHEPREFIX", bytecode)
        yield


def writable_copy(source: Path, target: Path) -> Path:
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for path in (target, *target.rglob("*")):
        path.chmod(0o755)
    return target


def elapsed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return clock() - began


def typical(measure: Callable[[], float], most: int = 5, patience: float = 5.0) -> float:
    """The median of as many readings as fit into `patience` seconds."""
    readings = [measure()]
    while len(readings) < most and sum(readings) + readings[0] < patience:
        readings.append(measure())
    return median(readings)


def programs_time() -> float:
    """The processor time of the programs that this process has waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def apart(work: Callable[..., Result], *arguments: object) -> Result:
    """In a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def seconds(*command: object, folder: Path | None = None) -> float:
    """A whole process's wall time. Without a folder it gets a new one."""
    with tempfile.TemporaryDirectory() as scratch:
        began = time.perf_counter()
        ended = subprocess.run(
            list(map(str, command)), cwd=folder or scratch, capture_output=True, text=True
        )
        if ended.returncode:
            sys.exit(f"{' '.join(ended.args)} failed:\n{ended.stdout}{ended.stderr}")
        return time.perf_counter() - began


def command_line(*arguments: object, folder: Path | None = None) -> float:
    return seconds(sys.executable, "-m", "gwcv", *arguments, folder=folder)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table_row(cells: Sequence[object]) -> str:
    return "| " + " | ".join(figure(c) if isinstance(c, float) else str(c) for c in cells) + " |"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(map(table_row, (headings, ["---"] * len(headings), *rows)))
