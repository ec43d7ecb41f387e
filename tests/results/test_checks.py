"""The named checks, the fit statistics and the input hashes."""

import hashlib

import numpy as np
import pytest
from helpers.sites import edit, resample, run, samples, save

from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.outputs import Budget
from gwcv.errors import InputError
from gwcv.forecast.checks import patterns, water_error
from gwcv.forecast.grid_numbers import grid_numbers
from gwcv.results.writing import fit_statistics

TRUE_ZONES = {"candidates": [{"zones": [3, 4]}], "uncertainty": {"method": "none"}}
ONE_ZONE = TRUE_ZONES | {"candidates": [{"zones": [1, 1]}]}


def checked(site, **changes):
    return run(site, **changes).checks.set_index("check")


@pytest.mark.parametrize(("along", "length"), [(0, 20), (1, 5)])
def test_grid_numbers_in_uniform_flow(along, length):
    shape = (1, 4, 5)
    grid = StructuredGrid(
        np.ones(shape), np.zeros(shape), np.ones(shape, bool), np.full(5, 20.0), np.full(4, 5.0)
    )
    values = {"conductivity": 8.0, "porosity": 0.25, "dispersivity": 4.0}
    properties = {name: np.full(grid.size, value) for name, value in values.items()}
    peclet, courant = grid_numbers(grid, properties, -0.01 * grid.centres[along].ravel(), 30)
    flowing = np.isfinite(peclet)
    assert flowing.sum() == grid.size - (4, 5)[along]
    np.testing.assert_allclose(peclet[flowing], length / 4)
    np.testing.assert_allclose(courant[flowing], 8 * 0.01 / 0.25 * 30 / length)


def test_the_water_error_is_over_the_mean_flow():
    assert water_error(Budget({"RCH": 60, "CHD": 41}, {"RCH": 0, "CHD": 99})) == 0.02


def test_fit_statistics_by_hand():
    found = fit_statistics(np.array([1.0, -1, 3, 1]), np.array([0.0, 4, 4, 8]), 8)
    expected = {"n": 4, "mean_error": 1, "mae": 1.5, "rms": 3**0.5, "r2": 1 - 3 / 8}
    assert found == pytest.approx(expected | {"scaled_rms": 3**0.5 / 8})


def test_each_pattern_is_found_and_noise_has_none():
    well, time = (a.ravel() for a in np.meshgrid(np.arange(20), np.arange(100.0)))
    noise = np.random.default_rng(0).standard_normal(len(well))

    def measured(residual):
        return [value for value, _ in patterns(residual, well, time, np.ones(len(well))).values()]

    assert measured(noise) == pytest.approx([0, 0, 0], abs=0.06)
    assert measured(noise + 1) == pytest.approx([0.5**0.5, 0, 0], abs=0.06)
    assert measured(noise + (time - time.mean()) / time.std())[1] == pytest.approx(0.71, abs=0.03)
    assert measured(noise + (-1.0) ** well) == pytest.approx([0, 0, 0.5], abs=0.06)


def test_the_right_model_passes_the_residual_checks_and_a_wrong_one_does_not(site):
    # Noise about the clean wells is cut off at zero, which must not pass for a bias.
    resample(site, ["concentration"], relative=0, absolute=25)
    keys = ["bias", "trend", "autocorrelation"]
    assert set(checked(site, **TRUE_ZONES).loc[keys, "status"]) == {"passed"}
    assert checked(site, **ONE_ZONE).loc["autocorrelation", "status"] == "warning"


def test_heads_from_a_wrong_datum_are_biased(site):
    resample(site, ["head"])
    save(site, samples(site).assign(value=lambda table: table["value"] - 5))
    found = checked(site, errors=None, **ONE_ZONE)
    assert (found.loc["bias", "status"], found.loc["bias", "variable"]) == ("warning", "head")
    assert found.loc["bias", "value"] > 0.9
    assert not {"peclet", "courant", "solute_balance", "forecast_length"} & set(found.index)


def test_the_study_sets_the_thresholds(site):
    usual = checked(site, **ONE_ZONE).loc["forecast_length"]
    assert usual["value"] == pytest.approx((18250 - 5110) / (5110 - 365))
    assert usual["status"] == "warning"
    lenient = checked(site, checks={"forecast_length": 3}, **ONE_ZONE).loc["forecast_length"]
    assert (lenient["threshold"], lenient["status"]) == (3, "passed")
    with pytest.raises(InputError, match=r"checks\.bias"):
        run(site, checks={"bias": 25})


def test_a_check_that_was_not_made_does_not_pass(site):
    found = checked(site, **ONE_ZONE).loc[["water_balance", "solute_balance", "peclet", "courant"]]
    assert set(found["status"]) == {"not run"}


def test_fits_cut_short_are_counted(site):
    found = checked(site, calibration={"iterations": 1}, **TRUE_ZONES).loc["unconverged_fits"]
    assert (found["value"], found["status"]) == (1, "warning")
    assert "12 zones" in found["detail"]


def test_a_forecast_arrival_that_training_never_saw_is_named(site):
    results = run(site, validation={"train_until": 1825}, **TRUE_ZONES)
    found = results.checks.set_index("check").loc["unreached_wells"]
    clean = samples(site).query("time <= 1825").groupby("well")["value"].max() <= 75
    reached = results.curve.query("time > 1825").groupby("well")["value"].max() > 75
    names = clean.index[clean & reached].tolist()
    assert (found["value"], found["status"]) == (len(names), "warning")
    assert ", ".join(names) in found["detail"]


def test_statistics_agree_with_the_scores_and_leave_out_what_was_not_fitted(site):
    results = run(site, **ONE_ZONE)
    table, (scores,) = results.statistics, results.summary["candidates"]
    overall = table[table["well"].isna()].set_index("samples")
    assert overall["n"].to_dict() == {"fitted": 140, "held out": 30}
    assert overall["rms"].tolist() == pytest.approx(
        [scores[key]["concentration"] for key in ("train_rms", "test_rms")]
    )
    by_well = table.query("samples == 'fitted'").dropna(subset="well").set_index("well")
    residuals = results.residuals.query("fitted").groupby("well")["residual"]
    np.testing.assert_allclose(by_well["mean_error"], residuals.mean())


def test_hashes_are_those_of_the_files_and_follow_the_settings(site):
    def hashes():
        return run(site, **ONE_ZONE).inputs.drop_duplicates("file").set_index("file")["sha256"]

    first = hashes()
    for path in (site / "samples.csv", site / "deck" / "flow.nam", site / "deck" / "flow.lpf"):
        assert first[path.name] == hashlib.sha256(path.read_bytes()).hexdigest()
    edit(site / "study.toml", "absolute = 25.0", "absolute = 20.0")
    assert first.index[hashes() != first].tolist() == ["(all, with their defaults)"]
