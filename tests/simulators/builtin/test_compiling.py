"""What gwcv needs of numba beyond its public interface, and that it leaves numba unchanged."""

import runpy
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from filelock import FileLock
from numba.core.caching import FunctionCache

from gwcv.simulators.builtin.numerics.compiling import small

LOOPS = """
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.lanes import load, store

@compiled
def double(x):
    for i in range(len(x)):
        store(x, i, load(x, i) * 2.0)
"""

DOUBLE = """
import sys, numpy as np
from gwcv.simulators.builtin.numerics.lanes import packed
from loops import double

for width in map(int, sys.argv[1:]):
    x = packed(np.ones((3, width)))
    double(x)
    assert (x["lanes"] == 2).all(), x
print(len(double.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""

NAME = """
import sys, numba, numpy as np
from numba.core.itanium_mangler import mangle_type
from gwcv.simulators.builtin.numerics.lanes import packed

print(mangle_type(numba.typeof(packed(np.ones((1, int(sys.argv[1])))))))
"""

CHANGED_CLASSES = """
import sys, numba.extending, numba.core.caching

before = {
    kind: dict(vars(kind))
    for name, module in list(sys.modules.items()) if name.startswith("numba")
    for kind in vars(module).values()
    if isinstance(kind, type) and kind.__module__.startswith("numba")
}
assert numba.types.Record in before
import gwcv.simulators.builtin.simulator

for kind, members in before.items():
    for name in members.keys() | vars(kind).keys():
        if members.get(name) is not vars(kind).get(name):
            print(kind, name)
"""


def _python(code, *arguments, folder=None):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


@pytest.fixture
def loops(tmp_path):
    path = tmp_path / "loops.py"
    path.write_text(LOOPS)
    return path


def test_importing_the_simulator_leaves_numbas_classes_unchanged():
    assert _python(CHANGED_CLASSES) == ""


def test_lane_widths_have_their_own_names_whichever_a_process_meets_first():
    # Each process gives its one record the same serial number.
    assert _python(NAME, "8") != _python(NAME, "16")


def test_widths_cached_by_different_processes_load_together_without_the_compiler(loops):
    # The output is the number of loads from the cache, and whether the compiler was imported.
    assert _python(DOUBLE, "8", folder=loops.parent) == "0 True"
    assert _python(DOUBLE, "16", folder=loops.parent) == "0 True"
    assert _python(DOUBLE, "8", "16", folder=loops.parent) == "2 False"


def test_the_cache_is_read_and_written_only_under_its_lock(loops, monkeypatch):
    double, steps = runpy.run_path(str(loops))["double"], []
    lock = FileLock(Path(double.stats.cache_path, "gwcv.lock"))

    def recording(step):
        def record(*_):
            with pytest.raises(TimeoutError):
                lock.acquire(timeout=0)
            steps.append(step)

        return record

    monkeypatch.setattr(FunctionCache, "_load_overload", recording("read"))
    monkeypatch.setattr(FunctionCache, "_save_overload", recording("write"))
    double(np.ones(2))
    assert set(steps) == {"read", "write"}


def test_small_functions_are_compiled_without_reference_counts():
    # Numba cannot make an array without counting references to it.
    with pytest.raises(numba.TypingError, match="NRT"):
        small(lambda: np.empty(1))()
