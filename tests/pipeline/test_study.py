"""Whole studies, from the study file to the results folder."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers.sites import fitted, resample, run, samples, save

import gwcv
from gwcv.decks.reading import read_deck
from gwcv.site.modflow.site import ModflowSite

BASELINE_TRAIN_RMS = [119.40, 49.11, 43.19, 40.79]
REAL = pytest.mark.programs("mf2005", "mt3dms")
PEST = pytest.mark.programs("mf2005", "mt3dms", "pestpp-glm")


@pytest.mark.shared
@pytest.mark.parametrize(
    ("simulator", "calibrator"),
    [
        ("builtin", "builtin"),
        pytest.param("modflow", "builtin", marks=[REAL, pytest.mark.slow]),
        pytest.param("modflow", "pestpp", marks=[PEST, pytest.mark.slow]),
    ],
)
def test_the_reference_study_selects_twelve_zones(shared, simulator, calibrator):
    results = run(shared / "reference", options={"simulator": simulator, "calibrator": calibrator})
    train = results.candidates["train_rms_concentration"].to_numpy()
    assert results.selected == "12 zones"
    assert (np.diff(train) <= 0).all()
    assert (train <= 1.01 * np.array(BASELINE_TRAIN_RMS)).all()


def test_a_run_keeps_the_public_contract(site, gwcv_cli):
    before = {path: path.read_bytes() for path in site.rglob("*") if path.is_file()}
    finished = gwcv_cli("run", site / "study.toml", "--out", "out", "--simulator", "builtin")
    out = site.parent / "out"
    summary = json.loads((out / "summary.json").read_text())
    assert finished.status == 0
    assert '"6 zones" predicts the held-out samples best' in finished.out.splitlines()[-1]
    assert (summary["format_version"], summary["selected"]) == (1, "6 zones")
    assert (summary["simulator"], summary["calibrator"]) == ("builtin", "builtin")
    assert [(c["name"], c["n_parameters"]) for c in summary["candidates"]] == [
        ("1 zone", 1),
        ("6 zones", 6),
    ]
    forecast = pd.read_csv(out / "forecast.csv")
    assert list(forecast)[:4] == ["well", "time", "variable", "value"]
    assert sorted(set(forecast["time"])) == list(range(7300, 18251, 1825))
    assert "6 zones" in (out / "report.html").read_text("utf-8")
    assert {path: path.read_bytes() for path in site.rglob("*") if path.is_file()} == before


def test_the_calibrated_deck_gives_the_reported_fit(site):
    results = run(site, site / "out")
    deck = {"flow": "out/deck/flow.nam", "transport": "out/deck/transport.nam"}
    again = gwcv.simulate(gwcv.load_study(site / "study.toml", model=deck))
    np.testing.assert_allclose(again["value"], results.samples["simulated"], atol=1e-4)
    zones = read_deck(site / deck["flow"]).properties["conductivity"].values
    assert len(np.unique(zones)) == 6


def test_scores_are_the_rms_of_the_held_out_predictions(site):
    results = run(site, validation=None)
    error = results.held_out["simulated"] - results.held_out["value"]
    rms = (error**2).groupby(results.held_out["candidate"], sort=False).mean() ** 0.5
    np.testing.assert_allclose(results.candidates["test_rms_concentration"], rms, rtol=1e-8)


def test_exact_samples_recover_the_true_zones(site):
    resample(site, ["concentration"], relative=0, absolute=0)
    results = run(site, candidates=[{"zones": [3, 4]}])
    np.testing.assert_allclose(
        fitted(results), [3, 9, 4, 12, 6, 2.5, 10, 4, 10, 5, 2, 7], rtol=0.01
    )


def test_a_nested_zonation_never_fits_worse(site):
    ladder = [{"zones": shape} for shape in ([1, 1], [3, 2], [3, 4], [9, 4])]
    assert (np.diff(run(site, candidates=ladder).candidates["train_loss"]) <= 0).all()


def test_bounds_hold_and_are_reported(site):
    results = run(site, parameters={"k": {"bounds": [4.5, 5.5]}})
    assert fitted(results).min() >= 4.5 - 1e-6
    assert fitted(results).max() <= 5.5 + 1e-6
    assert "bounds" in results.summary["cautions"]


def test_results_do_not_depend_on_the_number_of_jobs(site):
    default = {"errors": None, "candidates": None, "validation": None, "forecast": {"method": None}}
    one, three = (run(site, options={"jobs": jobs}, **default) for jobs in (1, 3))
    assert one.forecast.equals(three.forecast)
    assert one.parameters.equals(three.parameters)


def test_a_second_run_reuses_fits_until_the_samples_change(site):
    first = run(site, site / "out")
    assert run(site, site / "out").fits.equals(first.fits)
    save(site, samples(site).assign(value=lambda table: table["value"] * 1.2))
    assert not np.allclose(fitted(run(site, site / "out")), fitted(first))


def test_the_demo_runs_afresh_and_scores_against_the_truth(gwcv_cli, tmp_path):
    summaries = []
    for seed in (0, 1):
        assert gwcv_cli("demo", "--grid", "small", "--seed", seed, "--no-report").status == 0
        summaries.append(gwcv.read_results(tmp_path / "demo-results").summary)
    one_zone, *_ = candidates = summaries[0]["candidates"]
    assert [c["n_parameters"] for c in candidates] == [1, 6, 12, 36]
    assert summaries[0]["forecast_rms"]["concentration"] < one_zone["forecast_rms"]["concentration"]
    assert summaries[0]["forecast_rms"] != summaries[1]["forecast_rms"]


@REAL
def test_the_real_programs_check_the_builtin_simulator(site):
    check = run(site, site / "out", options={"report": True}).summary["program_check"]
    assert 0 < check["first_run"]["concentration"] < 1e-3
    assert 0 < check["chosen_model"]["concentration"] < 1e-3
    assert "Largest difference" in (site / "out" / "report.html").read_text("utf-8")


def test_the_headline_gives_the_larger_of_the_two_gaps(site, monkeypatch):
    monkeypatch.setattr(ModflowSite, "check_start", lambda *_: {"concentration": 0.22})
    monkeypatch.setattr(ModflowSite, "check_forecast", lambda *_: {"concentration": 0.011})
    results = run(site, site / "out", options={"report": True}, candidates=[{"zones": [1, 1]}])
    assert "the built-in simulator by 22.0%" in results.summary["cautions"]["programs"]


def test_the_report_is_redrawn_from_the_results_folder_alone(site, gwcv_cli):
    run(site, site.parent / "out")
    site.rename(site.with_name("moved"))
    assert gwcv_cli("report", "out").status == 0
    assert (site.parent / "out" / "figures" / "complexity.png").stat().st_size > 1000
