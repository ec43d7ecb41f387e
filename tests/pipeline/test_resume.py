"""Studies that are interrupted, changed or run twice at once."""

import errno
import os
import signal
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from helpers.described import VALLEY, Case, refitted
from helpers.sites import edit, run, samples, save
from helpers.wrappers import same_results, start, wait_for, wrap

import gwcv
from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.decks.builders.build import build_deck
from gwcv.errors import RunError
from gwcv.results.folder import ResultsFolder
from gwcv.simulators.programs import running
from gwcv.study.aquifer import read_aquifer

REAL = pytest.mark.programs("mf2005", "mt3dms")
PEST = pytest.mark.programs("mf2005", "mt3dms", "pestpp-glm")
SLOW = pytest.mark.slow


def finished(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("cache/*.npz")}


@pytest.fixture
def fits(monkeypatch):
    """The candidate of every fit that is really made."""
    made, fit = [], BuiltinCalibrator.fit

    def recording(self, problem, *others):
        made.append(problem.rung.candidate.name)
        return fit(self, problem, *others)

    monkeypatch.setattr(BuiltinCalibrator, "fit", recording)
    return made


@pytest.mark.parametrize(
    ("options", "kills"),
    [
        pytest.param(["--simulator=modflow"], 2, marks=REAL),
        pytest.param(["--simulator=builtin"], 20, marks=SLOW),
        pytest.param(["--simulator=modflow"], 20, marks=[REAL, SLOW]),
        pytest.param(["--calibrator=pestpp"], 20, marks=[PEST, SLOW]),
    ],
)
def test_a_killed_study_resumes_to_the_same_results(site, monkeypatch, options, kills):
    external, jobs = options != ["--simulator=builtin"], 2
    starts = wrap(site, monkeypatch, "mt3dms") if external else list
    if options == ["--calibrator=pestpp"]:
        edit(site / "study.toml", "[forecast]", "[calibration]\niterations = 3\n[forecast]")
    elif kills > 2:
        edit(site / "study.toml", "train_until = 5110", f"folds = {3 if external else 12}")
        edit(site / "study.toml", "[3, 2]", "[3, 2]\nweights = [8, 4, 2, 1]")
    options = [*options, f"--jobs={jobs}"]
    assert start(site, site / "whole", *options).wait() == 0
    needed, total, out = len(starts()), len(finished(site / "whole")), site / "broken"
    generator, kept = np.random.default_rng(0), {}
    for moment in np.sort(generator.integers(1, total, kills)):
        study = start(site, out, *options)
        goal = min(max(moment, len(kept) + 1), total)
        wait_for(lambda: len(finished(out)) >= goal or study.poll() is not None)  # noqa: B023
        time.sleep(generator.uniform(0, 0.02))
        if study.poll() is None:
            study.kill()
        study.communicate()
        assert finished(out).items() >= kept.items()
        kept = finished(out)
    assert start(site, out, *options).wait() == 0
    same_results(gwcv.read_results(out), gwcv.read_results(site / "whole"))
    assert len(starts()) - needed <= needed + kills * jobs
    assert not list(out.rglob("*partial*"))


@REAL
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", pytest.param("SIGTERM", marks=SLOW)])
def test_no_program_or_scratch_folder_outlives_gwcv(site, monkeypatch, name):
    wrap(site, monkeypatch, "mt3dms", "sleep 600")
    (scratch := site / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    study = start(site, site / "out", "--simulator=modflow")

    def sleeping():
        with suppress(psutil.NoSuchProcess):
            return any(child.name() == "sleep" for child in study.children(recursive=True))

    wait_for(sleeping)
    family = study.children(recursive=True)
    study.send_signal(getattr(signal, name))
    assert b"Traceback" not in study.communicate()[1]
    wait_for(lambda: not any(map(is_running, family)) and not list(scratch.iterdir()), 30)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_change_repeats_only_the_fits_that_it_affects(site, fits):
    ladder = [{"zones": [1, 1]}, {"zones": [3, 2]}]
    settings = {"errors": None, "validation": {"train_until": None, "folds": 2}}

    def repeated(**changes):
        fits.clear()
        run(site, site / "out", **settings | changes)
        return set(fits)

    assert repeated(candidates=ladder) == {"1 zone", "6 zones"}
    assert repeated(candidates=[*ladder, {"zones": [3, 4]}]) == {"12 zones"}
    assert repeated(forecast={"every": 365, "limits": {"concentration": 5}}) == set()
    assert repeated(forecast={"points": [{"name": "spring", "x": 900, "y": 100}]}) == set()
    bounded = {"zones": [1, 1], "parameters": {"k": {"bounds": [1, 9]}}}
    assert "1 zone" in repeated(candidates=[bounded, ladder[1]])
    save(site, samples(site).assign(value=lambda table: table["value"] + 1))
    assert repeated() == {"1 zone", "6 zones"}
    with (site / "deck" / "flow.dis").open("a") as deck:
        deck.write("\n")
    assert repeated() == {"1 zone", "6 zones"}


@REAL
def test_a_new_program_repeats_its_runs_but_no_builtin_fit(site, monkeypatch, fits):
    starts = wrap(site, monkeypatch, "mt3dms")
    small = {"candidates": [{"zones": [1, 1]}], "uncertainty": {"method": "none"}}

    def costs(simulator):
        before = len(starts()), len(fits)
        run(site, site / "out", options={"simulator": simulator}, **small)
        return len(starts()) - before[0], len(fits) - before[1]

    first, _ = costs("modflow"), costs("auto")
    assert costs("modflow") == (0, 0)
    os.utime(site / "bin" / "mt3dms", (1, 1))
    assert (costs("modflow"), costs("auto")) == (first, (0, 0))


@REAL
def test_flow_is_not_run_again_for_transport_parameters(site, monkeypatch):
    flows, plumes = (wrap(site, monkeypatch, name) for name in ("mf2005", "mt3dms"))
    changes = {"candidates": [{"zones": [1, 1]}], "uncertainty": {"method": "none"}}
    changes["parameters"] = {"k": {"fixed": True}, "porosity": {}}
    # Without a guide, the fit needs many runs.
    monkeypatch.delattr("gwcv.simulators.composing.DeckSimulator.nearest")
    real = run(site, options={"simulator": "modflow"}, **changes)
    assert len(flows()) <= 4 < len(plumes())
    np.testing.assert_allclose(
        real.parameters["value"], run(site, **changes).parameters["value"], 0.01
    )


def test_a_full_disk_loses_nothing(site, gwcv_cli, monkeypatch):
    command = "run", site / "study.toml", "--no-report", "--out", site / "out"
    whole, written, savez = run(site), [], np.savez

    def filling(file, *arrays, **named):
        if written:
            file.write(b"PK")
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(savez(file, *arrays, **named))

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", filling)
        stopped = gwcv_cli(*command, "--jobs=1")
    assert (stopped.status, len(list((site / "out" / "cache").iterdir()))) == (1, 1)
    assert "Free some space" in stopped.err
    assert gwcv_cli(*command).status == 0
    same_results(gwcv.read_results(site / "out"), whole)


@REAL
def test_a_run_that_a_full_disk_breaks_is_not_the_models_failure(site, monkeypatch):
    def broken(*arguments):
        raise RunError("cut short")

    monkeypatch.setattr(running, "run_program", broken)
    monkeypatch.setattr(running.shutil, "disk_usage", lambda folder: SimpleNamespace(free=0))
    with pytest.raises(OSError, match="No space left"):
        run(site, options={"simulator": "modflow"})


def test_a_damaged_cache_is_computed_again_and_holds_no_pickle(site):
    first = run(site, site / "out")
    for path in (site / "out").rglob("*.npz"):
        with np.load(path, allow_pickle=False) as arrays:
            assert all(arrays[name].dtype != object for name in arrays)
        if path.parent.name == "cache":
            path.write_bytes(path.read_bytes()[:200])
    same_results(run(site, site / "out"), first)


def test_a_second_run_is_kept_out_of_a_folder_in_use(site):
    with ResultsFolder(site / "out").claimed():
        study = start(site, site / "out")
        assert b"Another run of gwcv is using" in study.communicate()[1]
    assert study.returncode == 2
    assert run(site, site / "out").selected == "6 zones"


@pytest.mark.parametrize("simulator", ["builtin", pytest.param("modflow", marks=REAL)])
def test_a_change_in_the_name_file_alone_repeats_the_fits(tmp_path, simulator):
    """The same lines are a drain that stays idle, or a boundary that feeds the valley."""
    drain = {"side": "west", "kind": "drain", "head": 30, "conductance": 0.01}
    case = Case(tmp_path, VALLEY | {"boundaries": [drain]})
    case.sample(case.rows("head", [1000]), {"head": 0.02})
    build_deck(read_aquifer(tmp_path / "base.toml")).write(tmp_path / "deck", {})
    model = {"flow": "deck/flow.nam", "aquifer": None, "program": None}

    def fitted_in(folder):
        options = {"out": tmp_path / folder, "report": False, "simulator": simulator}
        return refitted(case.run(options, model=model))

    drained = fitted_in("out")
    edit(tmp_path / "deck" / "flow.nam", "DRN", "GHB")
    assert fitted_in("out") == fitted_in("fresh") != drained
