"""Nothing that a fold's fit uses may come from the samples that it holds out."""

import numpy as np
import pandas as pd
import pytest
from helpers.described import VALLEY, WELLS, Case, known
from helpers.pest_setups import SmallSetup
from helpers.sites import fitted, run, samples, save

from gwcv.comparison.plan import make_plan
from gwcv.objects.studies import load_study
from gwcv.site.reading import read_site

SCHEMES = {
    "wells-and-times": {"folds": 2},
    "train-test": {},
    "rolling-origin": {"folds": 2},
    "leave-wells-out": {"folds": 2},
    "blocked-k-fold": {"folds": 2},
    "shuffle-split": {"folds": 2},
}
# Nested restarts, a warm-started path, PHIMLIM, L1, early stopping and an estimated variogram.
LADDER = [
    {"zones": [1, 1]},
    {"zones": [1, 2]},
    {"name": "path", "pilot_points": [2, 2], "weights": [4, 1]},
    {"name": "target", "zones": [2, 2], "regularisation": "target-misfit", "target_misfit": 1.5},
    {"name": "merged", "zones": [2, 2], "regularisation": "l1", "weights": [4]},
    {"name": "stopped", "zones": [2, 2], "regularisation": "early-stopping"},
    {"name": "field", "zones": [2, 2], "regularisation": "geostatistical"},
]
NOISE = ["absolute", "relative", "well_offset", "round_shift", "drift", "drift_time", "outliers"]


def spoil(site, rows):
    table = samples(site)
    table.loc[rows, "value"] = table.loc[rows, "value"] * 3 + 50
    save(site, table)


def mistype(site, row, slip=5000):
    table = samples(site)
    table.loc[row, "value"] += slip
    save(site, table)


def of_fold(table, fold, columns):
    return table.loc[table["fold"] == fold, columns].reset_index(drop=True)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_held_out_values_change_nothing_in_their_fold(site, scheme):
    changes = {
        "errors": None,
        "candidates": LADDER,
        "validation": {"scheme": scheme, "train_until": None, **SCHEMES[scheme]},
        "calibration": {"iterations": 4},
    }
    fold = make_plan(read_site(load_study(site / "study.toml", **changes))).folds[0]
    mistype(site, fold.train[len(fold.train) // 8])
    before = run(site, **changes)
    spoil(site, np.setdiff1d(samples(site).index, fold.train))
    assert_alike_in(fold, before, run(site, **changes))


@pytest.mark.parametrize(("number", "race"), [(0, False), (-1, True)])
def test_the_default_study_takes_nothing_from_a_folds_held_out_values(tmp_path, number, race):
    """Every input is calibrated, and each candidate starts from the preliminary fit."""
    changes = {"candidates": None, "calibration": {"iterations": 3}, "validation": {"race": race}}
    case = Case(tmp_path, VALLEY | {"periods": VALLEY["periods"] * 2})
    rows = case.rows("head", range(100, 1001, 100))
    case.sample(rows, {"head": 0.02}, conductivity={"zones": [[3, 6], [8, 4]]})
    fold = make_plan(read_site(case.study(candidates=None))).folds[number]
    mistype(tmp_path, fold.train[7])
    before = case.run(**changes)
    assert before.summary["scheme"] == "wells-and-times"
    assert of_fold(before.fits, fold.name, "candidate").nunique() == 5
    assert {"recharge", "level:RIV"} < set(before.parameters["property"])
    table = samples(tmp_path)
    held_out = ~table.index.isin(fold.train)
    table["value"] += held_out * np.random.default_rng(1).normal(0.5, 0.3, len(table))
    save(tmp_path, table)
    assert_alike_in(fold, before, case.run(**changes))


def test_an_ensemble_takes_nothing_from_a_folds_held_out_values(site):
    changes = {
        "errors": None,
        "candidates": LADDER[1:3],
        "validation": {"scheme": "wells-and-times", "train_until": None, "folds": 2},
        "calibration": {"calibrator": "ensemble", "members": 20, "steps": 2},
    }
    fold = make_plan(read_site(load_study(site / "study.toml", **changes))).folds[0]
    mistype(site, fold.train[len(fold.train) // 8])
    before = run(site, **changes)
    spoil(site, np.setdiff1d(samples(site).index, fold.train))
    assert_alike_in(fold, before, run(site, **changes))


@pytest.mark.parametrize("calibrator", ["builtin", "ensemble"])
def test_a_group_that_is_left_out_changes_no_fit_of_its_fold(tmp_path, calibrator):
    setup = SmallSetup(tmp_path / "setup")
    for own in list(setup.observations.values())[:48:2]:
        own[2] = "early"
    changes = {
        "validation": {"scheme": "leave-groups-out", "race": False},
        "calibration": {"calibrator": calibrator, "members": 20},
    }
    before = setup.write().run(**changes)
    for own in list(setup.observations.values())[:48:2]:
        own[0] += 0.3
    after = setup.write().run(**changes)
    assert set(of_fold(before.held_out, "fold 1", "variable")) == {"early"}
    for table, columns in (("rung_parameters", ["value"]), ("noise", NOISE)):
        old, new = (of_fold(getattr(r, table), "fold 1", columns) for r in (before, after))
        assert len(old) and old.equals(new)


def assert_alike_in(fold, before, after):
    def same(table, columns):
        old, new = (of_fold(getattr(r, table), fold.name, columns) for r in (before, after))
        return len(old) > 0 and old.equals(new)

    assert same("rung_parameters", ["candidate", "weight", "value"])
    assert set(before.noise) == {"fold", "variable", "estimated", *NOISE}
    assert same("noise", NOISE) and (of_fold(before.noise, fold.name, NOISE)["outliers"] > 0).all()
    assert same("history", ["train_loss"])
    assert not same("fits", ["test_loss"])


@pytest.mark.programs("mf2005", "mt3dms", "pestpp-glm")
@pytest.mark.slow
def test_pestpp_gives_held_out_values_no_say(site):
    changes = {"candidates": [{"zones": [1, 2]}], "calibration": {"iterations": 1}}
    before = run(site, options={"calibrator": "pestpp"}, **changes)
    spoil(site, samples(site)["time"] > 5110)
    after = run(site, options={"calibrator": "pestpp"}, **changes)
    assert (fitted(before) == fitted(after)).all()
    assert (fitted(before) != 5).all()


def test_the_final_hold_out_changes_no_fit_score_or_forecast(site):
    changes = {
        "errors": None,
        "validation": {"train_until": None, "hold_out_after": 5475, "hold_out_wells": ["MW-03"]},
        "forecast": {"method": "average"},
    }
    before, table = run(site, **changes), samples(site)
    spoil(site, (table["time"] > 5475) | (table["well"] == "MW-03"))
    after = run(site, **changes)
    assert before.forecast.equals(after.forecast)
    assert before.candidates["test_loss"].equals(after.candidates["test_loss"])
    assert after.summary["hold_out"]["samples"] == 17 + 9 * 2
    assert after.summary["hold_out"]["loss"] > 3 * before.summary["hold_out"]["loss"]


@pytest.mark.parametrize("errors", [None, {"head": {"absolute": 0.01}}])
def test_the_final_hold_out_changes_no_band_weight_or_diagnosis(tmp_path, errors):
    """The deck's pumping is too low, its K is too smooth, and one sample is mistyped."""
    places = [(f"W{x}-{y}", x, y, 1) for x in range(50, 900, 200) for y in range(50, 600, 200)]
    wells, pump = pd.DataFrame(places, columns=WELLS.columns), {"x": 450, "y": 250, "rate": -50}
    periods = [VALLEY["periods"][0] | {"length": 300}] * 4
    study = {
        "candidates": [{"zones": [1, 1]}, {"zones": [1, 2], "regularisation": "geostatistical"}],
        "parameters": known("recharge"),
        "validation": {"hold_out_after": 800, "hold_out_wells": ["W250-250"]},
        "forecast": {"limits": {"head": 24}},
    }
    aquifer = VALLEY | {"periods": periods, "wells": [pump | {"periods": [2, 4]}]}
    case = Case(tmp_path, aquifer, wells=wells, **study)
    truth = {
        "conductivity": {"zones": np.random.default_rng(0).lognormal(1.6, 0.8, (6, 10)).tolist()},
        "wells": [pump | {"rate": -100, "periods": [2, 4]}],
    }
    table = case.sample(case.rows("head", range(100, 1001, 100)), {"head": 0.01}, **truth)
    mistype(tmp_path, 3, slip=1)
    before = case.run(errors=errors)
    said = {"suspect_inputs", "suspect_samples", "widened", "missed_wells" if errors else "bias"}
    assert said <= {*before.summary["cautions"]}
    spoil(tmp_path, (table["time"] > 800) | (table["well"] == "W250-250"))
    after = case.run(errors=errors)
    for name in ("forecast", "curve", "answers", "noise", "parameters", "worth"):
        assert getattr(before, name).equals(getattr(after, name)), name
    assert before.candidates["forecast_weight"].equals(after.candidates["forecast_weight"])
    assert before.samples["suspect"].equals(after.samples["suspect"])
    for key in ("headline", "cautions"):
        assert before.summary[key] == after.summary[key]
    old, new = (results.summary["bands"]["held_out"]["head"] for results in (before, after))
    inside = old.pop("final_inside")
    assert new.pop("final_inside") == 0 < inside and old == new
    # Estimated noise allows for the wrong pumping, in the final hold-out as in the folds.
    assert errors or inside > 0.8


def test_reuse_of_the_final_hold_out_is_counted(site):
    def uses(**changes):
        summary = run(site, site / "out", validation={"hold_out_after": 5840}, **changes).summary
        return summary["hold_out"]["uses"], "hold_out" in summary["cautions"]

    assert uses() == uses() == (1, False)
    assert uses(candidates=[{"zones": [2, 2]}]) == (2, True)
