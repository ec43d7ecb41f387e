"""The race drops only rungs that do not matter, and changes no fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers.described import VALLEY, WELLS, Case, known
from typer.testing import CliRunner

import gwcv
from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.cli.commands import app
from gwcv.comparison.contest import Contest
from gwcv.comparison.fits import Fitter, fit_all
from gwcv.comparison.scores import compare
from gwcv.comparison.splits import Fold
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Noise, Observed
from gwcv.site.function import FunctionSite

KEYS = ["candidate", "weight", "fold", "property", "parameter"]
PLACES = [(f"W{x}-{y}", x, y, 1) for x in range(50, 900, 100) for y in range(50, 600, 100)]


def patchy(folder, **study):
    """Many exact heads in an aquifer whose K no simple candidate can match."""
    wells = pd.DataFrame(PLACES, columns=WELLS.columns)
    case = Case(folder, VALLEY, wells=wells, parameters=known("recharge"), **study)
    zones = np.random.default_rng(0).lognormal(1.6, 0.9, (3, 4)).tolist()
    case.sample(case.rows("head", [1000]), {"head": 0.005}, conductivity={"zones": zones})
    return case


def test_the_race_changes_no_fit_and_hardly_the_forecast(tmp_path):
    case = patchy(tmp_path, candidates=None)
    raced, whole = case.run(), case.run(validation={"race": False})
    dropped = set(raced.dropped["name"])
    assert "1 zone" in dropped and whole.dropped.empty
    assert dropped | {*raced.candidates["name"]} == {*whole.candidates["name"]}
    assert not dropped & {*raced.candidates["name"]}
    assert (
        raced.selected == whole.selected and raced.summary["headline"] == whole.summary["headline"]
    )
    assert raced.fits.query("candidate == '1 zone'")["fold"].tolist() == ["fold 4", "fold 5"]
    both = raced.rung_parameters.merge(whole.rung_parameters, on=KEYS)
    assert len(both) == len(raced.rung_parameters) and both["value_x"].equals(both["value_y"])
    assert whole.candidates.set_index("name").loc[list(dropped), "forecast_weight"].sum() < 0.02
    assert (raced.dropped["test_loss"] > raced.dropped["best_test_loss"]).all()
    again = case.run({"jobs": 3})
    assert again.rung_parameters.equals(raced.rung_parameters)
    assert again.forecast.equals(raced.forecast)


def test_a_listed_candidate_is_scored_but_not_at_every_weight(tmp_path):
    ladder = [
        {"zones": [1, 1]},
        {"name": "halves", "zones": [1, 2], "weights": [1, 0.5, 0.25]},
        {"name": "true", "zones": [3, 4]},
    ]
    study = {"errors": {"head": {"absolute": 0.005}}, "validation": {"scheme": "shuffle-split"}}
    results = patchy(tmp_path, candidates=ladder, **study).run()
    assert results.candidates["name"].tolist() == ["1 zone", "halves", "true"]
    assert results.selected == "true" and len(results.rungs) == 3
    assert results.dropped[["name", "weight"]].values.tolist() == [
        ["halves", 0.5],
        ["halves", 0.25],
    ]


def test_dropped_rungs_are_shown_as_dropped(tmp_path):
    case, out = patchy(tmp_path, candidates=None), tmp_path / "out"
    printed = CliRunner().invoke(app, ["run", str(case.path), "--out", str(out)]).output
    assert "Dropped after 2 folds" in printed and '"1 zone"' in printed
    assert "best of 5 candidates" in printed
    page = (out / "report.html").read_text("utf-8")
    assert "Dropped after 2 of the 5 folds" in page
    assert ("an average of the candidates" in page) == (len(gwcv.read_results(out).rungs) > 1)
    assert "1 zone" in set(gwcv.read_results(out).dropped["name"])


def test_a_refit_takes_a_better_optimum_from_a_fold():
    """From its start, the whole record leads to a wrong frequency, and its first part does not."""
    x, rows = np.linspace(0, 30, 120), np.arange(120)
    models = {"wave": gwcv.Model(lambda p, x: np.sin(p[0] * x), [1.3])}
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.05, 120)
    site = FunctionSite(models, x, Observed(np.full(120, ""), y, np.zeros(120, bool), rows))
    folds = (Fold("fold 1", rows[:20], rows[20:]),)
    contest = Contest(site, folds, {"": Noise(0.05)}, None, refit=rows)
    fitter = Fitter(contest, BuiltinCalibrator(), Runtime())
    whole = contest.training_sets[-1]
    assert fitter.first(0, whole, fitter.estimates(whole)).history[-1, 0] > 100
    assert compare(contest, fit_all(fitter)).final.parameters == pytest.approx([1], abs=0.01)


@pytest.mark.parametrize("extrapolates", [False, True])
def test_a_dropped_model_returns_if_its_rival_fails_in_a_later_fold(extrapolates):
    """A line loses to a polynomial between the samples, and beats it far beyond them."""
    x = np.append(np.linspace(-1, 1, 200), np.linspace(2, 3, 50) if extrapolates else np.zeros(50))
    y = x + 0.3 * np.sin(4 * x) + np.random.default_rng(0).normal(0, 0.02, 250)
    rows = np.arange(250)
    tests = [rows[200:], rows[:200:2], rows[1:200:2]]
    folds = [Fold(f"fold {n}", np.setdiff1d(rows[:200], t), t) for n, t in enumerate(tests)]
    folds[0] = replace(folds[0], train=rows[:200:3])
    models = {
        name: gwcv.Model(lambda p, x: np.polyval(p, x), np.zeros(size))
        for name, size in {"line": 2, "curve": 8}.items()
    }
    site = FunctionSite(models, x, Observed(np.full(250, ""), y, np.zeros(250, bool), rows))
    contest = Contest(site, tuple(folds), {"": Noise(0.02)}, None, races=True)
    found = compare(contest, fit_all(Fitter(contest, BuiltinCalibrator(), Runtime())))
    assert found.winner.name == ("line" if extrapolates else "curve")
    assert [own.rung.candidate.name for own in found.dropped] == ([] if extrapolates else ["line"])
