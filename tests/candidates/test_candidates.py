"""Zones, pilot points, priors and regularisation."""

import numpy as np
import pandas as pd
import pytest
from helpers.sites import fitted, resample, run, samples, save

import gwcv
from gwcv.candidates import layouts
from gwcv.decks.reading import read_deck


@pytest.fixture
def grid(pristine_site):
    return read_deck(pristine_site / "deck" / "flow.nam").grid


def test_kriging_honours_its_points_and_a_uniform_field(grid):
    cells = [3, 20, 50, 77, 100]
    places = np.column_stack([centre.ravel()[cells] for centre in grid.centres])
    layout = layouts.pilot_points(grid, list("abcde"), places)
    field = (layout.weights * np.arange(5.0)[layout.columns]).sum(axis=1)
    np.testing.assert_allclose(field[cells], range(5), atol=1e-9)
    np.testing.assert_allclose(layout.weights.sum(axis=1), 1)


def test_pilot_points_come_from_a_file(site):
    (site / "points.csv").write_text("name,x,y\nnorth,300,700\nsouth,300,200\neast,900,450\n")
    results = run(site, candidates=[{"pilot_points": "points.csv", "weights": [1]}])
    assert results.parameters["parameter"].tolist() == ["north", "south", "east"]


def test_weaker_regularisation_fits_better_with_more_effective_parameters(site):
    rungs = run(site, candidates=[{"pilot_points": [3, 4], "weights": [300, 30, 3]}]).rungs
    assert (np.diff(rungs["train_loss"]) < 0).all()
    assert (np.diff(rungs["effective_parameters"]) > 0).all()


def test_the_target_misfit_is_met(site):
    candidate = {"zones": [3, 4], "regularisation": "target-misfit", "target_misfit": 2.0}
    assert run(site, candidates=[candidate]).fits["train_loss"][0] == pytest.approx(2, rel=0.02)


def test_l1_merges_zones_where_tikhonov_only_smooths(site):
    def distinct(**candidate):
        logs = np.log10(fitted(run(site, candidates=[{"zones": [9, 4], **candidate}])))
        return 1 + (np.diff(np.sort(logs)) > 2e-3).sum()

    assert distinct(regularisation="l1", weights=[8]) < distinct(weights=[3]) - 10


def test_early_stopping_stops_short_of_a_full_fit(site):
    ladder = [{"zones": [9, 4]}, {"name": "e", "zones": [9, 4], "regularisation": "early-stopping"}]
    full, early = run(site, candidates=ladder).fits.itertuples()
    assert early.stop_reason == "stopped early"
    assert early.train_loss > 1.01 * full.train_loss


def test_a_named_zone_can_be_fixed_or_bounded(site):
    def fit(**bounded):
        zones = {"r1c1": {"preferred": 3.0, "fixed": True}, **bounded}
        results = run(site, candidates=[{"zones": [3, 2]}], parameters={"k": {"zones": zones}})
        return results, results.parameters.set_index("parameter")["value"]

    results, values = fit(r2c1={"bounds": [4.9, 5.1]})
    assert "r1c1" not in values
    assert fit()[1]["r2c1"] > 10
    assert values["r2c1"] == pytest.approx(5.1, abs=1e-3)
    assert values["r2c1"] <= 5.1 + 1e-6
    assert results.maps["conductivity"][0].ravel()[0] == pytest.approx(3)


def test_an_unknown_zone_is_named(site):
    with pytest.raises(gwcv.InputError, match="r9c9 is not a zone"):
        run(site, parameters={"k": {"zones": {"r9c9": {"fixed": True}}}})


def test_multipliers_carry_a_prior_unless_it_is_turned_off(site):
    def spread(**settings):
        k = {"initial": None, "bounds": None, **settings}
        results = run(site, candidates=[{"zones": [9, 4]}], parameters={"k": k})
        return np.abs(np.log10(fitted(results))).max()

    assert spread() < np.log10(2) < spread(prior=False)


def test_a_winner_that_does_not_beat_the_starting_model_says_so(site):
    k = {"initial": None, "bounds": None, "prior": False}
    summary = run(site, candidates=[{"zones": [9, 4]}], parameters={"k": k}).summary
    assert "does not beat the starting model" in summary["cautions"]["yardstick"]


def test_heads_and_concentrations_are_fitted_together(site):
    resample(site, ["head", "concentration"])
    results = run(site, errors=None, candidates=[{"zones": [3, 4]}])
    noise = results.noise.set_index("variable")
    assert noise.loc["head", "absolute"] == pytest.approx(0.02, rel=0.5)
    assert noise.loc["concentration", "relative"] == pytest.approx(0.1, rel=0.5)
    assert 0.2 < results.summary["candidates"][0]["train_share"]["head"] < 0.8


def test_single_readings_leave_wells_out_with_their_screens_together(site):
    wells = pd.read_csv(site / "wells.csv")
    deeper = wells.assign(well=wells["well"] + "b")
    pd.concat([wells, deeper]).to_csv(site / "wells.csv", index=False)
    resample(site, ["head"], times=[1825])
    results = run(site, errors=None, validation=None)
    folds = results.held_out.groupby(results.held_out["well"].str.removesuffix("b"))["fold"]
    assert results.summary["scheme"] == "leave-wells-out"
    assert (folds.nunique() == 1).all()


def test_the_robust_loss_resists_an_outlier(site):
    def moved(robust):
        curves = []
        for table in (clean, clean.assign(value=clean["value"].mask(clean.index == 40, 5000))):
            save(site, table)
            curves.append(run(site, errors={"robust": robust}).samples["simulated"])
        return np.linalg.norm(curves[1] - curves[0])

    clean = samples(site)
    assert moved(True) < moved(False) / 3
