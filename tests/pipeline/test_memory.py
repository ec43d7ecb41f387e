"""Memory stays flat over a study, and a study that cannot fit is told so."""

import gc
import os
import pickle
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from helpers.sites import edit, fitted, run

import gwcv
from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.execution import memory
from gwcv.execution.file_transfer import gathered, keep
from gwcv.forecast.uncertainty.assessment import Assessor

LINUX = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this limit")


@pytest.fixture
def traced():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.parametrize("iterative", [False, True])
def test_no_fit_leaves_arrays_for_the_collector(site, monkeypatch, iterative):
    if iterative:
        monkeypatch.setattr("gwcv.simulators.builtin.flow.head_solver._MOST_WORK", 0)
        monkeypatch.setattr("gwcv.simulators.builtin.transport.stepwise._LARGEST_FACTORISED", 0)
    # Compiling leaves garbage of its own.
    run(site)
    left, fit = [], BuiltinCalibrator.fit

    def watched(*arguments):
        gc.collect()
        gc.set_debug(gc.DEBUG_SAVEALL)
        try:
            found = fit(*arguments)
            gc.collect()
            left.append(sum(isinstance(part, np.ndarray) for part in gc.get_referents(*gc.garbage)))
        finally:
            gc.set_debug(0)
            gc.garbage.clear()
        return found

    monkeypatch.setattr(BuiltinCalibrator, "fit", watched)
    run(site, options={"jobs": 1})
    assert set(left) == {0}


def test_a_fit_holds_about_one_copy_of_its_jacobian(site, monkeypatch):
    monkeypatch.setattr("gwcv.simulators.builtin.simulator._VALUE_BUDGET", 1)
    copies, fit = [], BuiltinCalibrator.fit

    def watched(self, problem, *others):
        fit(self, problem, *others)
        tracemalloc.start()
        try:
            found = fit(self, problem, *others)
            jacobian = 8 * len(problem.training.rows) * problem.rung.candidate.size
            copies.append(tracemalloc.get_traced_memory()[1] / jacobian)
        finally:
            tracemalloc.stop()
        return found

    monkeypatch.setattr(BuiltinCalibrator, "fit", watched)
    run(
        site,
        # Each further core holds a pass of its own, at moments that vary from run to run.
        options={"jobs": 1},
        observations={"samples": None},
        synthetic={"every": 2, "until": 6205, "noise": {"concentration": {"absolute": 2}}},
        candidates=[{"zones": [9, 12], "weights": [1]}],
        calibration={"iterations": 1},
        uncertainty={"method": "none"},
    )
    assert max(copies) < 2.5


def test_the_bands_hold_about_one_copy_of_the_jacobian(site, monkeypatch):
    monkeypatch.setattr("gwcv.noise.slices._NUMBERS_AT_ONCE", 50_000)
    monkeypatch.setattr("gwcv.forecast.uncertainty.spread._VALUES_AT_ONCE", 50_000)
    monkeypatch.setattr("gwcv.simulators.builtin.simulator._VALUE_BUDGET", 1)
    copies, assess = [], Assessor.assess

    def watched(self, *others):
        tracemalloc.start()
        try:
            found = assess(self, *others)
            jacobian = 8 * len(self.site.probes) * self.comparison.final.candidate.size
            copies.append(tracemalloc.get_traced_memory()[1] / jacobian)
        finally:
            tracemalloc.stop()
        return found

    monkeypatch.setattr(Assessor, "assess", watched)
    run(
        site,
        options={"jobs": 1},
        observations={"samples": None},
        synthetic={"every": 2, "until": 6205, "noise": {"concentration": {"absolute": 2}}},
        candidates=[{"zones": [9, 12], "weights": [1]}],
        validation={"scheme": "train-test"},
        calibration={"iterations": 1},
    )
    # The bands' own parameters make their Jacobian a quarter wider than the fit's.
    assert max(copies) < 2.5


def test_slices_change_no_result(site, monkeypatch):
    whole = run(site, errors=None)
    monkeypatch.setattr("gwcv.noise.slices._NUMBERS_AT_ONCE", 400)
    sliced = run(site, errors=None)
    for table, column in (("forecast", "upper"), ("worth", "variance_increase")):
        found, right = (getattr(results, table)[column] for results in (sliced, whole))
        np.testing.assert_allclose(found, right, rtol=1e-3, atol=1e-6)
    assert sliced.summary["bands"] == whole.summary["bands"]


def test_a_file_of_any_size_is_kept_without_being_held_in_memory(tmp_path, traced):
    (scratch := tmp_path / "scratch" / "deck").mkdir(parents=True)
    with (scratch / "case.jcb").open("wb") as file:
        file.truncate(201_000_000)
    kept = keep(gathered(scratch.parent), tmp_path / "kept") / "deck" / "case.jcb"
    assert traced() < 20_000_000
    assert kept.stat().st_size == 201_000_000
    kept.unlink()


def test_gathered_files_travel_to_another_machine_and_leave_no_scratch_folder(tmp_path):
    (tmp_path / "case.rec").write_bytes(b"record")
    files = gathered(tmp_path)
    folder = files.folder
    assert pickle.loads(pickle.dumps(files)) == {"case.rec": b"record"}
    del files
    assert not folder.exists()


def allow(monkeypatch, room):
    allowance = memory.Allowance(10**8 + int(room), 10**8, "this machine has")
    monkeypatch.setattr("gwcv.footprint.tightest_allowance", lambda: allowance)


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_study_that_cannot_fit_is_refused_at_once(site, gwcv_cli, monkeypatch, command):
    allow(monkeypatch, 1000)
    monkeypatch.setattr(
        "gwcv.simulators.composing.DeckSimulator.run", lambda *_: pytest.fail("it ran")
    )
    finished = gwcv_cli(command, site / "study.toml")
    assert finished.status == 2
    assert re.search(
        r"needs up to about \d+ MB.*has 100 MB.*6 zones.*fewer pilot points", finished.err
    )


def test_fits_that_would_not_fit_side_by_side_run_in_turn(site, monkeypatch):
    together = run(site, options={"jobs": 2})
    allow(monkeypatch, 10**6)
    with pytest.warns(UserWarning, match="1 at a time"):
        assert np.array_equal(fitted(run(site, options={"jobs": 2})), fitted(together))


@LINUX
def test_ulimit_is_seen():
    code = "from gwcv.execution.memory import *; print(tightest_allowance().limit)"
    command = ["sh", "-c", f'ulimit -v 200000; "{sys.executable}" -c "{code}"']
    assert subprocess.check_output(command).strip() == b"204800000"


@LINUX
@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/memory.max": 4096, "job/memory.swap.max": 0}),
        ("0::/", {"memory.max": 4096, "memory.swap.max": 0}),
        ("0::/a", {"a/memory.max": "max", "memory.max": 4096, "memory.swap.max": 0}),
        ("4:memory:/job", {"memory/job/memory.memsw.limit_in_bytes": 4096}),
    ],
)
def test_a_control_groups_limit_is_seen(tmp_path, monkeypatch, line, files):
    for name, value in (files | {"own": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.tightest_allowance().limit == 4096


@LINUX
def test_the_estimate_is_near_the_real_peak(site):
    edit(site / "study.toml", "zones = [3, 2]", "zones = [9, 12]\nweights = [1]")
    # The first run compiles the simulator, which takes memory that later runs do not.
    run(site, calibration={"iterations": 1})
    code = (
        "import atexit, gwcv.cli\n"
        "atexit.register(lambda: print(open('/proc/self/status').read()))\n"
        "gwcv.cli.main()"
    )
    checked, ran = (
        subprocess.check_output([sys.executable, "-c", code, command, "study.toml"], cwd=site)
        for command in ("check", "run")
    )
    estimate = int(re.search(rb"about (\d+) MB of memory", checked)[1])
    assert 0.6 < estimate / (int(re.search(rb"VmHWM:\s+(\d+)", ran)[1]) / 1000) < 1.6


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't start new thread")])
def test_running_out_is_a_plain_message(site, gwcv_cli, monkeypatch, error):
    def exhausted(*_):
        raise error

    monkeypatch.setattr(BuiltinCalibrator, "fit", exhausted)
    finished = gwcv_cli("run", site / "study.toml")
    assert (finished.status, "Memory ran out. Use fewer --jobs" in finished.err) == (1, True)
    with pytest.raises(gwcv.RunError, match="Memory ran out"):
        run(site)


SHORT_OF_MEMORY = """
import numpy as np, psutil
from gwcv.forecast.uncertainty import matrices

square, process = 2 * np.eye(2500), psutil.Process()
matrices.inverse(square[:300, :300])
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 70_000_000, psutil.RLIM_INFINITY))
for work in (matrices.inverse, matrices.eigenpairs, matrices.lower_root):
    try:
        print(round(work(square)[0].flat[0], 3))
    except MemoryError:
        print("refused")
"""


@LINUX
def test_linear_algebra_that_runs_short_of_memory_gives_no_wrong_number():
    command, one_thread = [sys.executable, "-c", SHORT_OF_MEMORY], {"OPENBLAS_NUM_THREADS": "1"}
    found = subprocess.check_output(command, text=True, env=os.environ | one_thread).split()
    for printed, right in zip(found, ("0.5", "2.0", "1.414"), strict=True):
        assert printed in ("refused", right)
