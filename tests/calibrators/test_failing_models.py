"""Models that crash, hang or write nonsense now and then."""

import os
import sys

import numpy as np
import pytest
from helpers.sites import run

import gwcv
from gwcv.simulators.programs.executables import find_program

# One run in four fails, by turns in each of three ways.
WRAPPER = """#!/bin/sh
echo >> "{tally}"
case $(( $(wc -l < "{tally}") % 12 )) in
  3) exit 139 ;;
  7) exec sleep 600 ;;
  11) "{real}" "$@"; for f in MT3D001.UCN MT3D001.OBS; do head -c 700 $f > cut; mv cut $f; done ;;
  *) exec "{real}" "$@" ;;
esac
"""


@pytest.fixture
def unreliable(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the wrapper is a shell script")
    wrapper = tmp_path / "bin" / "mt3dms"
    wrapper.parent.mkdir()
    wrapper.write_text(WRAPPER.format(tally=tmp_path / "tally", real=find_program("mt3dms")))
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.programs("mf2005", "mt3dms")
def test_failures_are_survived_counted_and_kept(site, unreliable):
    options = {"simulator": "modflow", "report": True, "jobs": 1}
    folds = {"validation": {"scheme": "rolling-origin", "train_until": None, "folds": 4}}
    results = run(site, site / "out", options=options, model={"time_limit": 1}, **folds)
    sound = run(site, **folds).candidates["train_loss"]
    np.testing.assert_allclose(results.candidates["train_loss"], sound, rtol=0.02)
    failed = results.candidates["failed_runs"].sum()
    assert failed > 3
    assert f"of which {failed} failed" in (site / "out" / "report.html").read_text("utf-8")
    assert (site / "out" / "failed-run" / "mt3dms.log").exists()


@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.programs("mf2005", "mt3dms")
def test_the_reference_study_still_selects_twelve_zones(shared, unreliable):
    results = run(
        shared / "reference", options={"simulator": "modflow", "jobs": 1}, model={"time_limit": 2}
    )
    failed, runs = results.candidates[["failed_runs", "model_runs"]].sum()
    assert results.selected == "12 zones"
    assert 0.125 < failed / runs < 0.375


def test_a_failed_trial_shortens_the_step_and_a_failed_derivative_changes_sides():
    x = np.arange(1.0, 11.0)

    def cliff(p, x):
        return x * np.exp(p[0]) if p[0] <= 2 else np.full(len(x), np.nan)

    for start in (-1.0, 2.0):
        found = gwcv.select({"cliff": gwcv.Model(cliff, [start])}, x, x * np.exp(1.9))
        assert found.parameters["cliff"] == pytest.approx([1.9])
        assert found.candidates["failed_runs"][0] > 0
