"""The real programs behind a script that records each start, and gwcv as a process of its own."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from gwcv.simulators.programs.executables import find_program


def wrap(folder, monkeypatch, name, before=""):
    """Returns a function that lists the working folder of every start so far."""
    if sys.platform == "win32":
        pytest.skip("the wrapper is a shell script")
    tally, wrapper = folder / f"{name}.tally", folder / "bin" / name
    tally.touch()
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\npwd >> "{tally}"\n{before}\nexec "{find_program(name)}" "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    return lambda: tally.read_text().splitlines()


def start(site, out, *options):
    command = [sys.executable, "-m", "gwcv", "run", site / "study.toml", "--out", out]
    pipe = subprocess.PIPE
    return psutil.Popen([*map(str, command), "--no-report", *options], stdout=pipe, stderr=pipe)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def same_results(first, second):
    """Every table but for the seconds that the fits took."""
    for name in ("forecast", "parameters", "candidates", "held_out", "history", "answers"):
        tables = (
            getattr(r, name).drop(columns="seconds", errors="ignore") for r in (first, second)
        )
        assert next(tables).equals(next(tables)), name
