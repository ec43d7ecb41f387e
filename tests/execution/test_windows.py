"""What differs on Windows, brought about on any system."""

import _thread
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from helpers.sites import edit

from gwcv.execution.cache import cached
from gwcv.execution.children import Children
from gwcv.execution.cluster import Cluster
from gwcv.execution.cores import Cores
from gwcv.execution.graph import Job
from gwcv.execution.runtime import Runtime


class Blocker:
    """Work that presses Ctrl-C, and then lasts until it is stopped or gives up.

    Like Ctrl-C on Windows, `interrupt_main` wakes no wait.
    """

    def __init__(self):
        self.runtime, self.began, self.gave_up = Runtime(2), threading.Event(), False

    def __call__(self, *_):
        if not self.began.is_set():
            self.began.set()
            threading.Timer(0.1, _thread.interrupt_main).start()
        self.gave_up |= not self.runtime.stopping.wait(20)

    def in_background(self, work):
        threading.Thread(target=work).start()
        self.began.wait()


def for_a_graph(blocker, _):
    blocker.runtime.run_graph("", {0: Job(blocker)})


def for_runs_side_by_side(blocker, _):
    blocker.runtime.side_by_side(lambda n: n or blocker(), [0, 1])


def for_a_core(blocker, _):
    cores = Cores(1)
    blocker.in_background(cores.one()(blocker))
    with cores.one():
        pass


def for_a_cached_job(blocker, folder):
    blocker.in_background(lambda: cached(folder, 0, int, blocker))
    cached(folder, 0, int, int)


def for_a_cluster(blocker, _):
    class Future:
        result = blocker

    Cluster(SimpleNamespace(submit=lambda *_, **__: Future())).call(int, None)


def for_a_program(blocker, folder):
    with (folder / "log").open("wb") as log:
        threading.Timer(0.5, _thread.interrupt_main).start()
        code = "import time; time.sleep(20); open('gave up', 'w')"
        try:
            Children().run([sys.executable, "-c", code], folder, log, None, {})
        finally:
            blocker.gave_up = (folder / "gave up").exists()


@pytest.mark.parametrize(
    "wait",
    [
        for_a_graph,
        for_runs_side_by_side,
        for_a_core,
        for_a_cached_job,
        for_a_cluster,
        for_a_program,
    ],
)
def test_ctrl_c_interrupts_the_wait(wait, tmp_path):
    blocker = Blocker()
    with pytest.raises(KeyboardInterrupt):
        wait(blocker, tmp_path)
    blocker.runtime.stop()
    assert not blocker.gave_up


@pytest.mark.parametrize(
    ("command", "status"), [("check", 0), ("simulate", 0), ("run", 0), ("report", 2)]
)
def test_a_character_that_the_code_page_lacks_is_escaped(site, command, status):
    edit(site / "study.toml", "zones = [3, 2]", 'zones = [3, 2]\nname = "Ω"')
    out = site / "Ω"
    arguments = [out] if command == "report" else [site / "study.toml", "--out", out]
    finished = subprocess.run(
        [sys.executable, "-m", "gwcv", command, *arguments, *["--no-report"] * (command == "run")],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1250"},
    )
    assert finished.returncode == status, finished.stderr
    assert rb"\u03a9" in (finished.stderr if status else finished.stdout)
