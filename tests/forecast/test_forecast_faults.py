"""Each study in shared/faults/forecasts gives the right answer, as does transient Freyberg."""

import shutil

import numpy as np
import pandas as pd
import pytest

import gwcv

pytestmark = pytest.mark.shared


@pytest.fixture
def cases(shared):
    return shared / "faults" / "forecasts"


def run(path, **changes):
    return gwcv.run(gwcv.load_study(path, **changes), report=False, jobs=1)


@pytest.mark.slow
def test_a_wrong_source_is_not_called_clear(cases):
    results = run(cases / "wrong-source-called-clear" / "study.toml")
    answers = results.answers.query("variable == 'concentration'").set_index("well")
    # In truth POC passes the limit of 0.07 mg/L and reaches 0.115, and MW-5 is always over it.
    assert answers.loc["POC", "peak_lower"] < 0.115 < answers.loc["POC", "peak_upper"]
    assert answers.loc["POC", "chance"] > 0.5
    assert answers.loc[["POC", "MW-5"], "verdict"].tolist() == ["passes", "passes"]
    assert not {"bias", "contradiction"} & {*results.summary["cautions"]}


def test_one_typo_is_named_and_leaves_the_drawdown_alone(cases):
    results = run(cases / "one-typo-doubles-drawdown" / "study.toml")
    said = results.summary["cautions"]["suspect_samples"]
    assert "levels.csv" in said and "line 22 " in said and said.count("line") == 1
    farm = results.scenarios.query("well == 'farm well' and variable == 'drawdown'")
    assert farm["change"].max() == pytest.approx(1.02, rel=0.05)


def test_a_column_of_deviations_widens_the_bands_as_stated_noise_does(cases):
    tables = (run(cases / "stdev-not-in-bands" / n).forecast for n in ("study.toml", "errors.toml"))
    by_column, stated = ((table["upper"] - table["lower"]).mean() for table in tables)
    assert 0.9 * stated <= by_column <= 1.2 * stated and stated > 0.1


def survey_outcome(folder):
    """The share of the true heads in their bands, and whether the true model stays in the race."""
    truth = pd.read_csv(folder / "true_heads.csv").set_index("well")["value"]
    results = run(folder / "study.toml")
    last, summary = results.forecast.groupby("well").last().loc[truth.index], results.summary
    is_close = '"1 zone"' in summary["cautions"].get("unclear", "")
    inside = truth.between(last["lower"], last["upper"]).mean()
    return inside, summary["selected"] == "1 zone" or is_close


def test_errors_of_survey_are_not_taken_for_detail(cases):
    inside, is_parsimonious = survey_outcome(cases / "survey-error")
    assert inside >= 0.8 and is_parsimonious


@pytest.mark.slow
def test_bands_hold_the_true_heads_over_fresh_errors_of_survey(cases, tmp_path):
    folder = shutil.copytree(
        cases / "survey-error", tmp_path / "case", copy_function=shutil.copyfile
    )
    truth = pd.read_csv(folder / "true_heads.csv").set_index("well")["value"]
    table, generator, outcomes = pd.read_csv(folder / "samples.csv"), np.random.default_rng(0), []
    for _ in range(20):
        surveyed = truth + generator.normal(0, 0.05, len(truth))
        table["head"] = table["well"].map(surveyed) + generator.normal(0, 0.03, len(table))
        table.to_csv(folder / "samples.csv", index=False)
        outcomes.append(survey_outcome(folder))
    inside, is_parsimonious = np.transpose(outcomes)
    assert inside.mean() >= 0.8 and is_parsimonious.sum() >= 17


def test_samples_that_are_all_zero_give_a_band_near_zero(cases):
    results = run(cases / "all-zeros-band" / "study.toml")
    assert results.forecast[["lower", "upper"]].abs().max(axis=None) < 1


@pytest.mark.slow
@pytest.mark.programs("mf6")
def test_the_bands_hold_the_second_year_of_transient_freyberg(shared):
    results = run(shared / "decks" / "freyberg_pest_setup" / "study.toml")
    keys = ["well", "time", "variable"]
    both = results.truth.merge(results.curve, on=keys, suffixes=("_true", ""))
    both = both[(both["time"] > results.samples["time"].max()) & (both["time"] % 1 == 0)]
    true = both["value_true"]
    miss = np.maximum(both["lower"] - true, true - both["upper"]).clip(lower=0)
    held = (miss == 0).groupby(both["variable"]).mean()
    score = (both["upper"] - both["lower"] + 20 * miss).groupby(both["variable"]).mean()
    print(held, score)
    assert len(held) == 2 and (held >= 0.7).all()
    # These are the scores of a study that calibrates K alone, under independent errors.
    assert score["flow"] < 4730 and score["head"] < 1.31
