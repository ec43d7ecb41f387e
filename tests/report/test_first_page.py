"""The first page answers the client's question, and agrees with the tables behind it."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers.report_text import first_page_of, text_of
from helpers.sites import coarse_aquifer, resample, run

import gwcv
from gwcv.decks.builders.build import build_deck
from gwcv.decks.reading import read_deck
from gwcv.report.focus import Focus
from gwcv.report.sections import answer, trust
from gwcv.report.spotlight import Spotlight
from gwcv.results.doubts import DOUBTS
from gwcv.results.reading import read_table

TITLE, AUTHOR = "<b>Mill</b> Lane & $x^2$", "<script>A. Firm</script>"
POINTS = [{"name": "fence", "x": 950, "y": 550}, {"name": "farm", "x": 150, "y": 50}]


@pytest.fixture(scope="module")
def permit(pristine_site, tmp_path_factory):
    """A limit, two points with no samples, and a scenario that stops most of the source."""
    site = shutil.copytree(pristine_site, tmp_path_factory.mktemp("first") / "site")
    deck = read_deck(site / "deck" / "flow.nam", site / "deck" / "transport.nam")
    deck.write(site / "tenth", {"source": deck.properties["source"].values / 10})
    run(
        site,
        site / "out",
        options={"report": True},
        model={"start": "1990-01-01", "concentration_unit": "mg/L"},
        scenarios=[{"name": "tenth", "flow": "tenth/flow.nam", "transport": "tenth/transport.nam"}],
        forecast={"limits": {"concentration": 100}, "points": POINTS},
        report={"title": TITLE, "author": AUTHOR, "analyte": "Boron"},
    )
    return site / "out"


def said(results, **report):
    summary = results.summary | {"report": results.summary["report"] | report}
    return answer.sentences(Focus(Spotlight(replace(results, summary=summary))))


def test_the_title_and_the_author_head_the_page_as_text(permit, opened):
    assert first_page_of(permit).startswith(f"{TITLE} {AUTHOR} 10 wells")
    assert "<script>" not in (permit / "report.html").read_text("utf-8")
    page = opened(permit)
    assert page.title() == page.inner_text("header h1") == TITLE


def test_the_page_says_where_and_when_with_the_band_and_the_chance(permit):
    row = gwcv.read_results(permit).answers.query("well == 'fence'").iloc[0]
    first, lower, upper = (row[f"first_above_date{end}"] for end in ("", "_lower", "_upper"))
    assert first.year > 2007 and 0.5 < row["chance"] < 0.95 and pd.isna(upper)
    assert (
        f"At fence, Boron is forecast to exceed 100 mg/L in {first:%b %Y} (90% band {lower:%b %Y} "
        f"or later). The chance of a breach is {row['chance']:.0%}. Under "
        '"tenth", it is not forecast to exceed 100 mg/L by 2039. The chance of a breach is '
        "under 1%."
    ) in first_page_of(permit)
    assert "candidate" not in first_page_of(permit)


def test_the_table_has_every_future_and_the_numbers_of_the_answers(permit):
    table = read_table(permit / "tables" / "first-page-concentration.csv")
    answers = gwcv.read_results(permit).answers.fillna({"scenario": "Base forecast"})
    assert table["Scenario"].value_counts().to_dict() == {"Base forecast": 3, "tenth": 3}
    own = answers.set_index(["scenario", "well"]).loc[
        zip(table["Scenario"], table["Well"], strict=True)
    ]
    highest = [f"Highest, mg/L (90% band){end}" for end in ("", ", from", ", to")]
    ahead = [f"peak_ahead{end}" for end in ("", "_lower", "_upper")]
    np.testing.assert_allclose(table[["Chance", *highest]], own[["chance", *ahead]], rtol=1e-9)


def test_the_extremes_ahead_leave_out_the_record_and_agree_with_the_chance(permit):
    results = gwcv.read_results(permit)
    answers = results.answers[results.answers["scenario"].isna()].set_index("well")
    ahead = results.curve.query("time > 6205").groupby("well")["value"]
    np.testing.assert_allclose(answers["peak_ahead"], ahead.max()[answers.index], rtol=1e-9)
    np.testing.assert_allclose(answers["lowest_ahead"], ahead.min()[answers.index], rtol=1e-9)
    assert (answers["peak"] > 2 * answers["peak_ahead"]).any()
    assert (answers.query("peak_ahead_lower > 100")["chance"] >= 0.95).all()
    assert (answers.query("peak_ahead_upper < 100")["chance"] <= 0.05).all()


def test_never_is_not_by_the_end_of_the_forecast(permit):
    text = text_of(permit)
    assert "not by 2039" in text
    assert not re.search(r"\bnever\b(?! (saw|seen|stood|chosen|widen))", text)


def test_a_named_well_leads_and_one_that_is_past_says_until_when(permit):
    results = gwcv.read_results(permit)
    answers = results.answers[results.answers["scenario"].isna()].set_index("well")
    past = answers.query("first_above < 6205 and verdict == 'passes'").iloc[0]
    assert said(results, wells=[past.name])[0].startswith(
        f"At {past.name}, Boron is already above 100 mg/L, and stays so until "
        f"{past['last_above_date']:%b %Y}."
    )
    over = answers.query("first_above < 6205 and verdict == 'within'").iloc[0]
    assert said(results, wells=[over.name])[0].startswith(
        f"At {over.name}, Boron was last above 100 mg/L in {over['last_above_date']:%b %Y}, and"
    )


def test_a_sample_beyond_the_limit_is_owned_up_to(permit):
    results = gwcv.read_results(permit)
    safe = results.answers[results.answers["scenario"].isna()].query("first_above.isna()")
    well = next(well for well in safe["well"] if well.startswith("MW"))
    samples = results.samples.copy()
    samples.loc[samples["well"] == well, "value"] = [101.0] + [1.0] * 16
    first = said(replace(results, samples=samples), wells=[well])[0]
    assert "Of 17 samples there, 1 was already beyond the limit." in first


def test_with_no_limit_the_highest_ahead_is_set_beside_the_peak(permit):
    results = gwcv.read_results(permit)
    results = replace(
        results,
        summary=results.summary | {"limits": {}, "scenarios": []},
        scenario_curves=results.scenario_curves[:0],
    )
    base = results.answers[results.answers["scenario"].isna()]
    (text,) = said(results)
    assert f"the highest forecast Boron is {base['peak_ahead'].max():.0f} mg/L" in text
    assert f"During the record the model reached {base['peak'].max():.0f} mg/L" in text


def test_the_figure_has_the_limit_and_the_nearest_samples(permit):
    figure = (permit / "figures" / "first-page-forecast.svg").read_text("utf-8")
    for words in ("Boron at fence", "Boron at MW-10", "Limit", "Sample", "90% band", "tenth"):
        assert f">{words}<" in figure


def test_every_doubt_is_spelt_out_or_named_and_the_rest_is_in_the_appendix(permit):
    results = gwcv.read_results(permit)
    keys = [
        key
        for key in DOUBTS
        if " " not in key and key not in ("contradiction", "bias", "unsettled")
    ]
    cautions = {key: f"This is the text of {key}." for key in keys} | {"new": "Of a later gwcv."}
    results = replace(results, summary=results.summary | {"cautions": cautions})
    shown = trust.trust(focus := Focus(Spotlight(results))).within(25, 110)
    listed = [doubt.key for doubt in (*shown.spelt_out, *shown.named)]
    assert listed[0] == "loose_members" and shown.is_grave and set(listed) >= cautions.keys()
    given = " ".join(doubt.finding for doubt in shown.spelt_out)
    later = " ".join(doubt.finding for doubt in trust.in_full(focus, shown, given))
    assert all((given + later).count(text) == 1 for text in cautions.values())


def test_a_well_that_has_no_forecast_is_refused_before_any_fit(site):
    with pytest.raises(gwcv.InputError, match=r'report.wells names "MW-11".*MW-01, MW-02'):
        run(site, report={"wells": ["MW-11"]})
    assert run(site, report={"wells": [" mw-03"]}).summary["report"]["wells"] == ["MW-03"]


@pytest.mark.parametrize("program", ["modflow-2005", "modflow6"])
def test_the_map_has_the_water_the_wells_the_source_a_scale_and_north(site, program):
    features = {
        "boundaries": [
            {"side": "west", "head": 40},
            {"side": "east", "kind": "general-head", "head": 34, "conductance": 0.1},
            {"side": "north", "kind": "drain", "head": 39, "conductance": 0.01},
        ],
        "rivers": [{"x": [600, 700], "y": [0, 300], "stage": 37, "bed": 30, "conductance": 1e-3}],
    }
    wells = [{"x": 950, "y": 150, "rate": -20}, {"x": 350, "y": 750, "rate": 5}]
    for name, own in (("deck", wells), ("more", [*wells, {"x": 550, "y": 450, "rate": -9}])):
        build_deck(coarse_aquifer(**features, wells=own), program).write(site / name, {})
    files = {"flow": "mfsim.nam", "transport": None}
    if program == "modflow-2005":
        files = {"flow": "flow.nam", "transport": "transport.nam"}
    decks = [
        {key: file and f"{name}/{file}" for key, file in files.items()} for name in ("deck", "more")
    ]
    if program == "modflow-2005":
        resample(site, ["concentration"])
    changes = {"model": decks[0], "scenarios": [{"name": "more", **decks[1]}]}
    maps = run(
        site, site / "out", options={"report": True}, candidates=[{"zones": [1, 1]}], **changes
    ).maps

    def places(name):
        cells = maps["corners"][maps[name].max(axis=0).ravel()]
        return sorted(map(tuple, cells.mean(axis=1).tolist()))

    assert places("river") == [(650, 50), (650, 150), (650, 250)]
    assert (places("pumping"), places("injection")) == ([(950, 150)], [(350, 750)])
    assert places("scenario_wells") == [(550, 450)]
    assert {y for _, y in places("drain")} == {850}
    assert {x for x, _ in places("boundary")} == {1150}
    for name in ("first-page-map", "site"):
        drawn = (site / "out" / "figures" / f"{name}.svg").read_text("utf-8")
        for words in ("River", "Drain", "Fixed head", "Other boundary", "Pumping well", "Source"):
            assert f">{words}<" in drawn
        assert ">N<" in drawn and ">200 m<" in drawn


def test_a_steady_table_spans_the_range_of_heads(gwcv_cli, tmp_path):
    assert gwcv_cli("init", "heads-only", "site").status == 0
    results = run(tmp_path / "site")
    (table,) = answer.tables(Focus(Spotlight(results)))
    heads = results.forecast.sort_values("value", ascending=False)["well"].tolist()
    places = [heads.index(well) for well, _ in table.rows]
    assert places[0] == 0 and places[-1] == 39 and pd.Series(places).diff().max() <= 10
