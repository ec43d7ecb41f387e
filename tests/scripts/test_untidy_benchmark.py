"""The untidy sites are reproducible, and their forecasts are scored correctly."""

import importlib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers.places import ROOT

import gwcv


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module("untidy_benchmark")


def contents(study):
    files = (path for path in study.parent.rglob("*") if path.is_file())
    return {path.relative_to(study.parent).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("seed", range(3))
def test_a_seed_always_makes_the_same_site_which_the_builtin_simulator_runs(
    benchmark, seed, tmp_path
):
    study = benchmark.make(seed, tmp_path / "first")
    assert contents(study) == contents(benchmark.make(seed, tmp_path / "again"))
    other = contents(benchmark.make(seed + 27, tmp_path / "other"))
    assert other["truth.csv"] != contents(study)["truth.csv"]
    assert gwcv.simulate(gwcv.load_study(study), simulator="builtin")["value"].notna().all()


def test_any_27_seeds_hold_every_design(benchmark):
    assert len({benchmark.Design.of(seed) for seed in range(5, 32)}) == 27


def test_the_scores_of_a_worked_case(benchmark, tmp_path):
    header = "well,time,variable,value\n"
    (tmp_path / "truth.csv").write_text(header + "A,0,concentration,0\nA,40,concentration,40\n")
    (tmp_path / "true_changes.csv").write_text(header + "A,0,head,0\nA,100,head,-1\n")
    # The first row is too small to score. The second is scored for its forecast alone.
    forecast = {
        "time": [1, 5, 20, 40],
        "value": [9, 12, 21, 38],
        "lower": [8, 7, 18, 36],
        "upper": [10, 15, 24, 40],
    }
    changes = {
        "time": [1, 50, 100],
        "change": [-0.015, -0.5, -0.8],
        "change_lower": [-0.02, -0.6, -0.9],
        "change_upper": [-0.012, -0.4, -0.7],
    }
    results = SimpleNamespace(
        forecast=pd.DataFrame({"well": "A", "variable": "concentration", **forecast}),
        scenarios=pd.DataFrame({"well": "A", "variable": "head", **changes}),
    )
    found = benchmark.scores(results, tmp_path).set_index("quantity")
    assert list(found) == ["rows", "rms", "interval_score", "coverage"]
    assert found.loc["concentration"].tolist() == pytest.approx(
        [3, np.sqrt((49 + 1 + 4) / 3), (8 + 20 * 2 + 6 + 4) / 3, 2 / 3]
    )
    assert found.loc["head change"].tolist() == pytest.approx(
        [2, np.sqrt(0.04 / 2), (0.2 + 0.2 + 20 * 0.1) / 2, 1 / 2]
    )


def test_a_failed_study_counts_once_with_no_coverage(benchmark, monkeypatch):
    def fail(*given, **settings):
        raise RuntimeError("no fit")

    monkeypatch.setattr(gwcv, "run", fail)
    failed = benchmark.measure(2)
    assert failed["quantity"].tolist() == ["flow", "head", "flow change", "head change"]
    assert "FAILED, RuntimeError: no fit" in benchmark.site_line(failed)
    sound = failed[:1].assign(seed=5, rms=1.0, interval_score=2.0, coverage=0.8, failure="")
    lines = benchmark.summary(pd.concat([failed, sound]))
    assert lines[1].split()[:2] == ["all", "40%"]
    assert lines[-1].endswith(": 2")


def test_a_plume_that_is_gone_is_not_scored(benchmark, tmp_path):
    rows = pd.DataFrame({"well": "A", "time": [0, 9], "variable": "concentration", "value": 1.0})
    rows.to_csv(tmp_path / "truth.csv", index=False)
    found = benchmark.scores(SimpleNamespace(forecast=rows.assign(lower=0, upper=2)), tmp_path)
    assert found["rows"].tolist() == [0]
    assert found[["rms", "interval_score", "coverage"]].isna().all(axis=None)
