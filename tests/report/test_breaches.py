"""What the first page says of curves that are made by hand, so that the right words are known."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers.sites import run

from gwcv.forecast.uncertainty.answers import crossing
from gwcv.report.focus import Focus
from gwcv.report.sections import answer, first_page, trust
from gwcv.report.spotlight import Spotlight

# The record ends at day 100.
TIMES = np.arange(0.0, 1001, 100)


@pytest.fixture(scope="module")
def plain(pristine_site):
    return run(pristine_site, forecast={"limits": {"concentration": 100}})


def focus_on(plain, curves, chances=(), named=(), limit=10.0, lower_limit=np.nan, **summary):
    """`curves` and `chances` are by scenario and well. A curve has a value for each time."""
    parts, answers, chances = [], [], dict(chances)
    for (scenario, well), values in curves.items():
        values, labels = np.array(values, float), {"scenario": scenario or None, "well": well}
        labels["variable"], times = "concentration", TIMES[: len(values)]
        parts.append(pd.DataFrame(labels | {"time": times, "value": values, "change": 1.0}))
        row = {"peak": np.nanmax(values), "peak_time": times[np.nanargmax(values)]}
        for side, sign, own in (("above", 1, limit), ("below", -1, lower_limit)):
            for end, step in (("first", 1), ("last", -1)):
                (time,) = crossing(
                    times[::step], sign * values[None, ::step], np.array([sign * own])
                )
                row[f"{end}_{side}"] = time if np.isfinite(time) else np.nan
        ahead = values[min(2, len(values) - 1) :]
        passes = (ahead > limit).any() or (ahead < lower_limit).any()
        row["verdict"] = (
            None if np.isnan([limit, lower_limit]).all() else ["within", "passes"][int(passes)]
        )
        chance = chances.get((scenario, well), float(passes))
        answers.append(labels | row | dict.fromkeys(("chance", "chance_upper"), chance))
    every, wells = pd.concat(parts, ignore_index=True), list(dict.fromkeys(w for _, w in curves))
    names = every["scenario"].dropna().unique()
    summary |= {
        "limits": {} if np.isnan(limit) else {"concentration": limit},
        "lower_limits": {} if np.isnan(lower_limit) else {"concentration": lower_limit},
        "scenarios": [{"name": name, "unseen_stresses": []} for name in names],
        "report": {"title": "", "author": "", "wells": list(named)},
    }
    futures = every[every["scenario"].notna()]
    results = replace(
        plain,
        summary=plain.summary | summary,
        curve=every[every["scenario"].isna()].drop(columns=["scenario", "change"]),
        scenario_curves=futures,
        scenarios=futures,
        answers=pd.DataFrame(answers).reindex(columns=plain.answers.columns),
        samples=plain.samples[: len(wells)].assign(well=wells, time=100.0, value=5.0),
        wells=plain.wells[: len(wells)].assign(well=wells),
    )
    return Focus(Spotlight(results))


def page(focus):
    rows = [row for table in answer.tables(focus) for row in table.rows]
    return " ".join(answer.sentences(focus)), rows


def test_between_two_limits_the_date_is_that_of_the_first_breach_and_not_of_the_worst(plain):
    text, rows = page(focus_on(plain, {("", "A"): [5, 5, 3, 1, 5, 30, 5]}, lower_limit=2.0))
    assert "is forecast to fall below 2 at day 250, and it breaks the other limit too." in text
    assert rows[0][1].startswith("both sides, from day 250") and rows[0][3] == "1.00"


def test_a_breach_that_comes_each_year_is_not_said_to_end(plain):
    text, rows = page(focus_on(plain, {("", "A"): [5, 5, 5, 15, 5, 15, 5, 15, 5]}))
    assert "exceed 10 at day 250, and 2 more times after that" in text
    assert rows[0][1] == "from day 250, and 2 more times"


@pytest.mark.parametrize(
    ("values", "words", "cell"),
    [
        (
            [15, 15, 15, 5, 5],
            "is already above 10, and stays so until day 250",
            "already, until day 250",
        ),
        ([15, 15, 15, 15], "stays so to the end of the forecast", "already, and still at day 300"),
        ([15, 5, 5, 15, 15], "is forecast to exceed 10 again at day 250", "again from day 250"),
        ([15, 5, 5, 5], "was last above 10 at day 50", "not after day 50"),
        ([5, 5, 5, 5], "is not forecast to exceed 10 by day 300", "not by day 300"),
        ([5, 7], "at day 100 is 7.00, which is not above 10", "no"),
    ],
)
def test_each_course_has_its_sentence_and_its_cell(plain, values, words, cell):
    text, rows = page(focus_on(plain, {("", "A"): values}))
    assert words in text and rows[0][1] == cell


def test_a_forecast_that_ends_with_the_samples_says_so(plain):
    focus = focus_on(plain, {("", "A"): [5, 7]})
    assert "no future" in [doubt.key for doubt in trust.all_doubts(focus)]


def test_a_safe_named_well_hides_no_risk_elsewhere(plain):
    curves = {(scenario, well): [5, 5, 5] for scenario in ("", "s", "t", "u") for well in "ABC"}
    text, _ = page(focus_on(plain, curves, {("t", "C"): 0.37, ("", "B"): 0.2}, named=["A"]))
    assert text.startswith("At A,") and 'C under "t" is most at risk, at 37%' in text


def test_scenarios_that_have_no_row_are_still_counted(plain):
    curves = {("", "A"): [5, 5, 5]} | {(f"s{n}", "A"): [5, 5, 11 + n] for n in range(14)}
    text, rows = page(focus_on(plain, curves))
    assert len(rows) == 5 and "A breach is forecast under 14 of the 14 scenarios." in text


def test_every_well_in_the_sentences_has_its_row(plain):
    names = ["", "s", "t", "u", "v", "w"]
    curves = {(s, w): [5, 5, 15 if (s, w) == ("u", "B") else 5] for s in names for w in "AB"}
    focus = focus_on(plain, curves, {("", "A"): 0.3})
    text, rows = page(focus)
    assert re.match(r'At A, .* Under "s", at B, .* Under "u", it is forecast to exceed', text)
    assert {("Base forecast", "A"), ("s", "B"), ("u", "B")} <= {tuple(row[:2]) for row in rows}


def test_at_steady_state_a_breach_comes_before_a_near_miss(plain):
    curves = {("", well): [9, 9] for well in "ABCDEF"} | {("", "G"): [11, 11]}
    text, rows = page(focus_on(plain, curves, dict.fromkeys(curves, 0.6), steady=True))
    assert text.startswith("At G,") and rows[0][:2] == ["G", "yes"]


def test_a_well_that_dries_gives_no_highest_value_and_no_past_peak(plain):
    curves = {("", "A"): [1, 1, 8, np.nan], ("", "B"): [1, 1, 2, 3]}
    text, rows = page(focus_on(plain, curves, limit=np.nan))
    assert re.search("highest forecast concentration is 3.00, at B .* wells that hold water", text)
    assert "During the record" not in text and rows[0] == ["A", "\N{EN DASH}", "goes dry"]


def test_a_crowded_page_is_printed_smaller(plain):
    few = {("", "A"): [5, 5, 15]}
    many = {(f"scenario {n} " * 5 * bool(n), "A"): [5, 5, 15] for n in range(12)}
    small, full = (first_page.first_page(focus_on(plain, curves)).scale for curves in (many, few))
    assert small < full == 1


def test_a_breach_in_the_first_step_is_not_called_already(plain):
    text, _ = page(focus_on(plain, {("", "A"): [15, 1, 11, 11]}))
    assert "is forecast to exceed 10 again at day 190" in text


def test_a_breach_is_not_said_to_end_or_to_return_where_the_well_dries(plain):
    for values in ([15, 15, 20, np.nan, np.nan], [15, 15, 20, np.nan, 20]):
        text, rows = page(focus_on(plain, {("", "A"): values}))
        assert (
            "has already been above 10, and is so after the last sample too, and the well" in text
        )
        assert rows[0][1] == "already; goes dry"


def test_the_end_of_one_breach_does_not_hide_that_of_the_other_limit(plain):
    _, rows = page(focus_on(plain, {("", "A"): [5, 5, 5, 15, 5, 1, 1]}, lower_limit=2.0))
    assert rows[0][1] == "both sides, from day 250"


def test_the_likeliest_breach_among_many_scenarios_is_on_the_page(plain):
    curves = {(name, "A"): [5, 5, 5] for name in ["", *(f"s{n}" for n in range(13))]}
    text, rows = page(focus_on(plain, curves, {("s12", "A"): 0.45}))
    assert "45%" in text and "s12" in [row[0] for row in rows]


def test_a_scenario_that_dries_every_well_is_not_taken_for_the_base_forecast(plain):
    curves = {("", "A"): [1, 1, 2], ("wet", "A"): [1, 1, 3], ("dry", "A"): [1, 1, np.nan]}
    text, _ = page(focus_on(plain, curves, limit=np.nan))
    assert text.startswith('Under "dry", the change in concentration is unknown, as every well')
    assert 'Under "wet", concentration at A is up to 1.00 higher' in text
