"""Compiled code that different processes left in numba's cache."""

import os
import subprocess
import sys

LOOPS = """
from gwcv.simulators.builtin.compiling import compiled
from gwcv.simulators.builtin.lanes import load, store

@compiled
def double(items):
    store(items, 0, load(items, 0) * 2.0)
"""
RUN = """
import sys, numpy as np, loops
from gwcv.simulators.builtin.lanes import packed
for width in map(int, sys.argv[1:]):
    items = packed(np.ones((1, width)))
    loops.double(items)
    print(items["lanes"].sum() / width)
"""


def test_lane_widths_cached_by_different_processes_stay_apart(tmp_path):
    (tmp_path / "loops.py").write_text(
        LOOPS + "\n@compiled\ndef outer(items):\n    double(items)\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(function, *widths):
        command = [sys.executable, "-c", RUN.replace("double", function), *widths]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, check=True
        )
        return done.stdout.split()

    assert run("double", "8") == run("double", "16") == [b"2.0"]
    assert run("outer", "8", "16") == [b"2.0", b"2.0"]
