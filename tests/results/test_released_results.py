"""A results folder that an earlier gwcv wrote opens whole, and its report can be redrawn.

Under the scenario of 0.1.0, W0, W1 and W6 go dry, and that release gave them no chance of passing
the limit.
"""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers.places import RECORDINGS
from helpers.report_text import text_of

import gwcv


def test_a_folder_of_the_first_release_opens_and_is_redrawn(tmp_path, gwcv_cli):
    shutil.unpack_archive(RECORDINGS / "results-0.1.0.zip", tmp_path / "old")
    results, stored = gwcv.read_results(tmp_path / "old"), pd.read_csv("old/answers.csv")
    kept = stored.columns.drop(["chance", "scenario", "well", "variable"])
    pd.testing.assert_frame_equal(results.answers[kept], stored[kept])
    answers = results.answers.query("scenario == 'more pumping'").set_index("well")
    assert answers.index[answers["chance"].isna()].tolist() == ["W0", "W1", "W6"]
    assert answers.loc[["W4", "W2"], "verdict"].tolist() == ["passes", "within"]
    assert results.dry_wells.empty and results.lost_pumping.empty
    assert gwcv_cli("report", "old").status == 0
    assert "did not record how far W0, W1 and W6 fell" in text_of(tmp_path / "old")


def test_a_folder_from_before_the_shared_errors_opens_and_is_redrawn(tmp_path, gwcv_cli):
    shutil.unpack_archive(RECORDINGS / "results-0.2.0-independent-errors.zip", tmp_path / "old")
    results = gwcv.read_results(tmp_path / "old")
    for name in ("noise", "samples", "answers"):
        stored = pd.read_csv(f"old/{name}.csv").select_dtypes("number").dropna(axis="columns")
        pd.testing.assert_frame_equal(getattr(results, name)[stored.columns], stored)
    assert not results.samples["suspect"].any() and not results.noise["well_offset"].any()
    assert results.summary["bands"]["held_out"] == {}
    assert gwcv_cli("report", "old").status == 0
    said = text_of(tmp_path / "old")
    assert said.count("from an earlier version of gwcv") == 1
    assert "errors that samples share" not in said and "marginal likelihood" not in said


@pytest.mark.programs("mf6")
def test_a_pest_folder_of_the_first_release_still_runs(tmp_path):
    shutil.unpack_archive(RECORDINGS / "pest-folder-0.1.0.zip", tmp_path)
    subprocess.run([sys.executable, "forward_run.py"], cwd=tmp_path, check=True)
    found, then = (np.loadtxt(tmp_path / f"{own}residuals.txt") for own in ("", "recorded-"))
    np.testing.assert_allclose(found, then, atol=1e-3)
