"""Nothing that a fold's fit uses may come from the samples that it holds out."""

import numpy as np
import pytest
from helpers.sites import fitted, run, samples, save

from gwcv.comparison.plan import make_plan
from gwcv.site.reading import read_site
from gwcv.study.loading import load_study

SCHEMES = {
    "train-test": {},
    "rolling-origin": {"folds": 2},
    "leave-wells-out": {"folds": 2},
    "blocked-k-fold": {"folds": 2},
    "shuffle-split": {"folds": 2},
}
# Nested restarts, a warm-started path, PHIMLIM, L1 and early stopping.
LADDER = [
    {"zones": [1, 1]},
    {"zones": [1, 2]},
    {"name": "path", "pilot_points": [2, 2], "weights": [4, 1]},
    {"name": "target", "zones": [2, 2], "regularisation": "target-misfit", "target_misfit": 1.5},
    {"name": "merged", "zones": [2, 2], "regularisation": "l1", "weights": [4]},
    {"name": "stopped", "zones": [2, 2], "regularisation": "early-stopping"},
]


def spoil(site, rows):
    table = samples(site)
    table.loc[rows, "value"] = table.loc[rows, "value"] * 3 + 50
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
    before = run(site, **changes)
    spoil(site, np.setdiff1d(samples(site).index, fold.train))
    after = run(site, **changes)

    def same(table, columns):
        old, new = (of_fold(getattr(r, table), fold.name, columns) for r in (before, after))
        return len(old) > 0 and old.equals(new)

    assert same("rung_parameters", ["candidate", "weight", "value"])
    assert same("noise", ["absolute", "relative"])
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


def test_reuse_of_the_final_hold_out_is_counted(site):
    def uses(**changes):
        summary = run(site, site / "out", validation={"hold_out_after": 5840}, **changes).summary
        return summary["hold_out"]["uses"], "hold_out" in summary["cautions"]

    assert uses() == uses() == (1, False)
    assert uses(candidates=[{"zones": [2, 2]}]) == (2, True)
