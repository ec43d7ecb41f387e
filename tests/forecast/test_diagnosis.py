"""What the headline and the cautions say of a wrong deck, a wrong sample and narrow bands."""

import numpy as np
import pandas as pd
import pytest
from helpers.described import VALLEY, Case, known, refitted

from gwcv.forecast.uncertainty import coverage
from gwcv.forecast.uncertainty.limits import CONTRADICTED

PERIOD = VALLEY["periods"][0]
POND = {"x": [100, 200], "y": [200, 400], "infiltration": 1e-3, "concentration": 800}
LEAKING = VALLEY | {
    "periods": [PERIOD | {"length": 4000}, PERIOD],
    "sources": [POND],
    "transport": {"porosity": 0.02, "dispersivity": [30, 6, 1], "step": 200},
}
# All of these lie in the plume.
WELLS = pd.DataFrame(
    [(f"W{n + 1}", 250 + 100 * n, 250 + 100 * (n % 2), 1) for n in range(7)],
    columns=["well", "x", "y", "layer"],
)
TIMES = range(400, 4001, 400)
DIAGNOSES = {"contradiction", "bias", "suspect_inputs", "corrected_inputs", "suspect_samples"}
DIAGNOSES |= {"missed_wells"}
ALL_KNOWN = known(
    *("recharge", "conductance.RIV", "head_offset.RIV"),
    *("source", "source_start", "porosity", "dispersivity"),
)


def sampled(folder, strength=800):
    """A study whose samples come from a source of this strength, with 2 cm and 5% of noise."""
    case = Case(folder, LEAKING, wells=WELLS)
    rows = [*case.rows("concentration", TIMES), *case.rows("head", TIMES[::3])]
    table = case.sample(rows, {"head": 0.02}, sources=[POND | {"concentration": strength}])
    is_solute = table["variable"] == "concentration"
    table["value"] *= 1 + 0.05 * is_solute * np.random.default_rng(1).standard_normal(len(table))
    case.save(table)
    return case, table


def test_a_source_that_is_twice_too_low_is_named_with_its_remedy(tmp_path, gwcv_cli):
    case, _ = sampled(tmp_path, strength=1600)
    summary = case.run(parameters={}).summary
    said = "The samples suggest that the source looks about twice too low; add [parameters.source]."
    assert summary["cautions"]["suspect_inputs"] == said and said in summary["headline"]

    mended = case.run(parameters={"source": {}})
    assert refitted(mended)["source", "all"] == pytest.approx(2, rel=0.05)
    assert not DIAGNOSES & {*mended.summary["cautions"]}

    case.path.write_text(case.path.read_text() + "parameters = {}\n")
    printed = " ".join(gwcv_cli("run", case.path, "--no-report", "--jobs", 1).out.split())
    assert printed.count(said) == 1


def test_with_no_table_a_wrong_source_is_calibrated_and_named(tmp_path):
    results = sampled(tmp_path, strength=2400)[0].run()
    cautions = results.summary["cautions"]
    assert DIAGNOSES & {*cautions} == {"corrected_inputs"}
    assert refitted(results)["source", "all"] == pytest.approx(3, rel=0.1)
    assert "the source looks about" in cautions["corrected_inputs"]


@pytest.mark.parametrize("changes", [{}, {"parameters": {}}])
def test_a_true_deck_gets_no_diagnosis(tmp_path, changes):
    results = sampled(tmp_path)[0].run(forecast={"limits": {"concentration": 100}}, **changes)
    assert not (DIAGNOSES | {"widened"}) & {*results.summary["cautions"]}
    assert results.summary["headline"].startswith('"1 zone"')
    assert results.answers.query("variable == 'concentration'")["chance"].notna().all()


def test_a_model_that_misses_measured_exceedances_says_so_first_and_quotes_no_chance(tmp_path):
    case, table = sampled(tmp_path, strength=2400)
    limit = 1.5 * table.query("variable == 'concentration'")["value"].max() / 3
    forecast = {"limits": {"concentration": limit}, "variables": ["concentration"]}
    results = case.run({"out": tmp_path / "out"}, parameters=ALL_KNOWN, forecast=forecast)
    summary, cautions = results.summary, results.summary["cautions"]
    assert list(cautions)[:2] == ["contradiction", "bias"] and "suspect_inputs" not in cautions
    assert summary["headline"].startswith("The model contradicts the samples")
    over = (table.query("variable == 'concentration' and well == 'W1'")["value"] > limit).sum()
    assert f"at W1 (where {over} of 10 samples do not)" in cautions["contradiction"]
    answers = pd.read_csv(tmp_path / "out" / "answers.csv").set_index("well")
    assert answers.filter(like="chance").isna().all(axis=None)
    assert answers.loc["W1", "verdict"] == CONTRADICTED
    assert "chance" not in results.maps["field_kind"]


def with_one_well_changed(folder, times, factor, limit_over_peak):
    """Run a true deck whose samples at W7 are multiplied by a factor at these times."""
    case, table = sampled(folder)
    mine = (table["well"] == "W7") & (table["variable"] == "concentration")
    limit = limit_over_peak * table.loc[mine, "value"].max()
    table.loc[mine & table["time"].isin(times), "value"] *= factor
    case.save(table)
    forecast = {"limits": {"concentration": limit}, "variables": ["concentration"]}
    results = case.run(parameters=ALL_KNOWN, forecast=forecast)
    return results, results.answers.set_index("well")


@pytest.mark.parametrize("times", [TIMES[-2:], TIMES[-5::2]])
def test_exceedances_are_not_set_aside_as_typos(tmp_path, times):
    results, answers = with_one_well_changed(tmp_path, times, 20, 3)
    assert f"at W7 (where {len(times)} of 10" in results.summary["cautions"]["contradiction"]
    assert answers.loc["W7", "verdict"] == CONTRADICTED and answers["chance"].isna().all()


def test_a_well_that_the_model_misses_loses_its_chance_and_the_others_keep_theirs(tmp_path):
    results, answers = with_one_well_changed(tmp_path, TIMES[-3:], 8, 100)
    assert results.summary["headline"].startswith("The model misses the latest samples of ")
    assert "at W7" in results.summary["cautions"]["missed_wells"]
    assert answers.loc["W7", "verdict"] == CONTRADICTED
    assert answers.index[answers["chance"].isna()].tolist() == ["W7"]


def test_a_datum_error_is_not_called_a_correction(tmp_path):
    case = Case(tmp_path)
    table = case.sample(case.rows("head", range(100, 1001, 100)), {"head": 0.02})
    case.save(table.assign(value=table["value"] - 3))
    said = case.run(parameters=None).summary["cautions"]["corrected_inputs"]
    assert "check the datums" in said and "has corrected" not in said


def test_estimated_noise_does_not_hide_a_bias(tmp_path):
    case, _ = sampled(tmp_path, strength=400)
    results = case.run(parameters=ALL_KNOWN, forecast={"limits": {"concentration": 100}})
    assert results.summary["headline"].startswith("The model is plainly biased: it is above ")
    assert "of 70 samples of concentration" in results.summary["cautions"]["bias"]
    assert results.answers.filter(like="chance").isna().all(axis=None)


def test_a_typo_does_not_hide_a_bias(tmp_path):
    case = Case(tmp_path, parameters=known("k", "recharge") | {"conductance": {"RIV": {}}})
    lower = [VALLEY["rivers"][0] | {"stage": 21}]
    table = case.sample(case.rows("head", range(100, 1001, 100)), {"head": 0.02}, rivers=lower)
    table.loc[3, "value"] *= 100
    case.save(table)
    assert "above 89 of 90 samples of head" in case.run().summary["cautions"]["bias"]


@pytest.mark.parametrize("is_stated", [False, True])
def test_a_typo_is_named_by_file_and_line(tmp_path, is_stated):
    case, table = sampled(tmp_path)
    errors = {"head": {"absolute": 0.02}, "concentration": {"absolute": 1, "relative": 0.05}}
    changes = {"parameters": {}, "errors": errors if is_stated else None}
    clean = case.run(**changes)
    table.loc[24, "value"] *= 10
    case.save(table)
    results = case.run(**changes)
    said = results.summary["cautions"]["suspect_samples"]
    assert "samples.csv" in said and "line 26 (W3, " in said and said.count("line") == 1
    assert results.samples.index[results.samples["suspect"]].tolist() == [24]
    assert ("did not set every one aside" if is_stated else "counts for almost nothing") in said
    if not is_stated:
        for column in ("value", "lower", "upper"):
            np.testing.assert_allclose(results.forecast[column], clean.forecast[column], rtol=0.02)


def test_bands_that_fall_short_of_the_held_out_samples_are_widened(tmp_path, monkeypatch):
    """K is far more patchy than one zone and its detail allow, and whole wells are held out."""
    places = [(f"W{x}-{y}", x, y, 1) for x in range(50, 900, 100) for y in range(50, 600, 200)]
    study = {"parameters": known("recharge"), "errors": {"head": {"absolute": 0.01}}}
    case = Case(tmp_path, wells=pd.DataFrame(places, columns=WELLS.columns), **study)
    patches = 5 * 10 ** np.random.default_rng(0).normal(0, 0.5, (6, 10))
    case.sample(case.rows("head", [1000]), {"head": 0.01}, conductivity={"zones": patches.tolist()})
    results = case.run()
    check = results.summary["bands"]["held_out"]["head"]
    assert check["samples"] == 27 and check["inside"] < 0.75 < check["inside_widened"]
    assert results.summary["cautions"]["widened"].startswith(
        f"The 90% bands held {check['inside']:.0%} of the held-out samples of head, so they were "
        f"widened {check['factor']:.2g} times"
    )
    monkeypatch.setattr(coverage, "FACTORS", np.ones(1))
    wide, narrow = results.forecast, case.run().forecast
    assert wide["value"].equals(narrow["value"]) and check["factor"] > 1.2
    ratio = (wide["upper"] - wide["lower"]) / (narrow["upper"] - narrow["lower"])
    assert ratio.median() == pytest.approx(check["factor"], rel=0.01)
