"""What a whole study costs, counted in bare runs of its deck's own programs."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil

import gwcv
from benchmarks.timing import apart, elapsed, programs_time, seconds, typical, writable_copy
from gwcv.execution.runtime import available_cores
from gwcv.simulators.programs.executables import PROGRAMS, find_program, require_program

# The model runs of the reference study's four calibrations, set up by hand for PESTPP-GLM.
BASELINE_RUNS = 1072


@dataclass(frozen=True)
class Cost:
    """What one process took. The `processor` seconds include those of its `programs`."""

    wall: float
    processor: float
    programs: float
    peak_megabytes: float
    launches: Counter[str]


def bare_run(study: Path) -> float:
    """Return the processor seconds of the deck's own programs, on an untouched copy of it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "deck"
        commands = apart(_copy_deck, study, folder)
        return _typical_run([(require_program(name), *rest) for name, *rest in commands], folder)


def _copy_deck(study: Path, folder: Path) -> list[tuple[str, ...]]:
    """Copy the study's deck, or write the one that gwcv builds. Return the commands that run it."""
    from gwcv.aquifer.quantities import Quantity
    from gwcv.decks.reading import read_deck
    from gwcv.site.modflow.model import open_deck

    settings = gwcv.load_study(study)
    model, everything = settings.model, frozenset({Quantity("head"), Quantity("concentration")})
    if not model.flow:
        deck = open_deck(settings, model)
        folder.mkdir()
        deck.write(folder, {})
        return deck.commands(everything)
    writable_copy(model.flow.parent, folder)
    programs = [name for name, *_ in read_deck(model.flow, model.transport).commands(everything)]
    if programs == ["mf6"]:
        return [("mf6",)]
    name_files = [path.name for path in (model.flow, model.transport) if path]
    return list(zip(programs, name_files, strict=True))


def _typical_run(commands: list[tuple[object, ...]], folder: Path) -> float:
    def run() -> None:
        for command in commands:
            seconds(*command, folder=folder)

    return typical(lambda: elapsed(run, programs_time), most=9, patience=4)


def baseline_run(reference: Path) -> float:
    """Return the processor seconds of one of the baseline's model runs."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = writable_copy(reference / "pestpp" / "zones12", Path(scratch) / "case")
        # PEST++ would write this file from its template.
        shutil.copyfile(reference / "deck" / "flow.lpf", folder / "flow.lpf")
        for name in ("mf2005", "mt3dms"):
            if not shutil.which(name):
                sys.exit(f"The baseline needs {name} on PATH.")
        return _typical_run([("sh", "run.sh")], folder)


def baseline_alone(one_run: float) -> float:
    """Return the wall seconds of the baseline's model runs alone, with every core busy."""
    return BASELINE_RUNS * one_run / available_cores()


def study_cost(study: Path, options: tuple[str, ...], out: Path) -> Cost:
    """Measure `gwcv run --no-report` into a new folder, again if it had to compile its loops."""
    while True:
        shutil.rmtree(out, ignore_errors=True)
        before = _compiled_loops()
        cost = _measured("run", str(study), "--no-report", f"--out={out}", *options)
        if _compiled_loops() == before:
            return cost


def _compiled_loops() -> dict[Path, int]:
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(gwcv.__file__).parent)
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nbc")}


def _measured(*arguments: str) -> Cost:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as console:
        tally = _counting_programs(Path(scratch))
        environment = {**os.environ, "PATH": scratch + os.pathsep + os.environ["PATH"]}
        command, began = [sys.executable, "-m", "gwcv", *arguments], time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=console, stderr=console) as child:
            # Until the process is reaped, its own time can be told from its programs'.
            os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
            wall, times = time.perf_counter() - began, psutil.Process(child.pid).cpu_times()
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            console.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{console.read().decode()}")
        return Cost(
            wall,
            usage.ru_utime + usage.ru_stime,
            times.children_user + times.children_system,
            usage.ru_maxrss * 1024 / 1e6,
            Counter(tally.read_text().split()),
        )


def _counting_programs(folder: Path) -> Path:
    """Fill a folder with stand-ins that note each launch in a file, then start the program."""
    tally = folder / "launches"
    tally.touch()
    for name in PROGRAMS:
        if program := find_program(name):
            note, start = shlex.quote(str(tally)), shlex.quote(str(program))
            (folder / name).write_text(f'#!/bin/sh\necho {name} >>{note}\nexec {start} "$@"\n')
            (folder / name).chmod(0o755)
    return tally
