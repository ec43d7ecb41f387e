"""The report's content, and the page in a real browser."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers.report_text import first_page_of, text_of
from helpers.sites import coarse_aquifer, resample, run, samples, save

import gwcv
from gwcv.decks.builders.build import build_deck
from gwcv.decks.reading import read_deck
from gwcv.report.drawing.forecast_maps import strongest
from gwcv.report.formatting import Table, chance, number, span
from gwcv.report.page import write_report
from gwcv.report.sections import choice
from gwcv.results.reading import read_table

DRAWN = {"options": {"report": True}}


def drawn(site, **changes):
    run(site, site / "out", **DRAWN, **changes)
    assert not re.search(r"\b(nan|None|NaT|inf)\b", text_of(site / "out"))
    return site / "out"


@pytest.fixture(scope="module")
def full(pristine_site, tmp_path_factory):
    """Dates, a unit, a limit, non-detects, a misfit surface, and a scenario of half the source."""
    site = shutil.copytree(pristine_site, tmp_path_factory.mktemp("report") / "site")
    table = samples(site).assign(
        value=lambda t: t["value"].astype(object).mask(t["value"] < 5, "<5")
    )
    save(site, table)
    deck = read_deck(site / "deck" / "flow.nam", site / "deck" / "transport.nam")
    deck.write(site / "half", {"source": deck.properties["source"].values / 2})
    return drawn(
        site,
        model={"start": "1990-01-01", "concentration_unit": "mg/L"},
        scenarios=[{"name": "half", "flow": "half/flow.nam", "transport": "half/transport.nam"}],
        forecast={"limits": {"concentration": 100}},
        uncertainty={"surface": ["r2c1", "r2c2"]},
    )


def test_a_browser_shows_the_sections_in_order_with_no_errors_or_requests(full, opened):
    page = opened(full)
    assert page.locator("h2").all_inner_texts() == [
        *("What will happen", "How far to trust it", "How the model was chosen"),
        *("Cautions in full", "Forecasts", "Maps", "Checks", "More on the choice", "Folds"),
        *("Fit statistics", "Residuals", "Sloppiness and data worth", "Method"),
    ]
    assert page.locator("header img").count() == 2


def test_every_figure_and_table_is_also_a_file(full):
    page = (full / "report.html").read_text("utf-8")
    named = re.findall(r'class="file">([^<]*)', page)
    assert len(set(named)) == page.count("<figure>") + page.count("<table>")
    named += [name.replace(".png", ".svg") for name in named]
    assert set(named) == {
        f"{kind}/{path.name}" for kind in ("figures", "tables") for path in (full / kind).iterdir()
    }
    for figure in ("chance", "map", "residual-map", "scenarios", "change-map-scenario-1"):
        assert f"figures/{figure}-concentration.png" in named
    assert {"figures/surface.png", "figures/worth-map.png", "figures/spectrum.png"} <= set(named)
    curves = (full / "figures" / "forecast-concentration.svg").read_text("utf-8")
    for words in ("Concentration (mg/L)", "Date", "90% band", "Limit", "Training non-detect"):
        assert f">{words}<" in curves


def test_the_choice_is_given_with_its_clarity(full):
    results = gwcv.read_results(full)
    _, winner, clarity = choice.sentences(results)
    assert winner.startswith('"6 zones"')
    assert clarity.startswith("The choice is clear: it comes first in")
    doubted = results.summary | {"cautions": {"unclear": "The data cannot tell them apart."}}
    *_, clarity = choice.sentences(replace(results, summary=doubted))
    assert re.fullmatch(
        "The choice is not clear: .*, and the data cannot tell them apart.", clarity
    )


def test_the_wells_beyond_a_limit_are_counted_from_the_curves(full):
    results = gwcv.read_results(full)
    curve, scenario = (t.query("time > 6205") for t in (results.curve, results.scenario_curves))
    base, half = (table.query("value > 100")["well"].nunique() for table in (curve, scenario))
    # One well passes the limit between the times of the forecast table.
    assert base > results.forecast.query("value > 100")["well"].nunique()
    assert f'exceed 100 mg/L at {base} of 10 wells ({half} under "half")' in first_page_of(full)


def test_a_scenario_shows_each_candidates_change_and_its_unseen_stresses(full):
    results = gwcv.read_results(full)
    table = read_table(full / "tables" / "change-scenario-1-concentration.csv").set_index("Well")
    own = results.candidate_curves.query("time > 6205").set_index(["candidate", "well", "date"])
    for name, heading in (("1 zone", "1 zone"), ("6 zones", "6 zones (chosen)")):
        base = [own.loc[(name, w, pd.Timestamp(d)), "value"] for w, d in table["Date"].items()]
        np.testing.assert_allclose(table[heading], -0.5 * np.array(base), rtol=1e-3, atol=1e-3)
    assert "The record never saw these stresses: source differs" in text_of(full)
    assert results.checks.set_index("scenario").loc["half", "status"] == "warning"


def test_budgets_stand_side_by_side_and_the_checks_that_need_runs_are_made(full):
    table = read_table(full / "tables" / "budgets.csv").set_index(["Direction", "Term"])
    assert list(table) == ["The deck's own", "1 zone", "6 zones (chosen)"]
    np.testing.assert_allclose(table.loc["In", "Total"], table.loc["Out", "Total"], rtol=1e-5)
    checks = gwcv.read_results(full).checks.set_index("check")
    assert set(checks.loc[["water_balance", "solute_balance"], "status"]) == {"passed"}
    deck = read_deck(full / "deck" / "flow.nam", full / "deck" / "transport.nam")
    peclet = 100 / deck.properties["dispersivity"].values[0]
    assert checks.loc["peclet", "value"] == pytest.approx(peclet)
    assert checks.loc["courant", "value"] > 0


def test_results_show_as_tables_in_a_notebook(full):
    shown = gwcv.read_results(full)._repr_html_()
    assert shown.count("<table") == 3
    assert all(words in shown for words in ("6 zones", "MW-10", "water_balance"))


def test_a_saved_table_keeps_its_numbers_whole(tmp_path):
    row = ["=A1", number(-1234.5678), span(number(0.123456), number(2)), chance(0.001)]
    assert row[1:] == ["-1,235", "0.123 to 2.00", "<1%"]
    assert chance(1.0, members=10) == ">90%"
    Table("t", "", ["Well", "@x", "Band", "Well"], [row]).save(tmp_path)
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        """Well,'@x,"Band, from","Band, to",Well (2)""",
        "'=A1,-1234.5678,0.123456,2,0.001",
    ]


def test_a_map_shows_the_layer_furthest_from_zero():
    layers = np.array([[[1, np.nan, np.nan]], [[-3, 2, np.nan]]])
    np.testing.assert_array_equal(strongest(layers), [[-3, 2, np.nan]])


@pytest.mark.slow
def test_a_report_without_bands_maps_or_budgets(site, opened):
    run(
        site,
        site / "out",
        uncertainty={"method": "none"},
        forecast={"limits": {"concentration": 9}},
    )
    write_report(site / "out", site / "out")
    assert "90% band" not in text_of(site / "out")
    assert "The forecast has no bands" in first_page_of(site / "out")
    assert "not run" in opened(site / "out").inner_text("main")


@pytest.mark.slow
def test_one_well_and_one_candidate(site, opened):
    wells = pd.read_csv(site / "wells.csv").query("well == 'MW-04'")
    wells.to_csv(site / "wells.csv", index=False)
    save(site, samples(site).query("well == 'MW-04'"))
    out = drawn(site, candidates=[{"zones": [1, 1]}], errors=None)
    page = opened(out)
    assert "With no other candidate" in page.inner_text("#choice")
    assert "More on the choice" not in page.locator("h2").all_inner_texts()
    assert not (out / "figures" / "complexity.svg").exists()


@pytest.mark.slow
def test_two_hundred_wells(site, request, gwcv_cli):
    x, y = np.random.default_rng(0).uniform([150, 50], [1050, 850], (200, 2)).T
    wells = pd.DataFrame({"well": [f"MW-{n:03}" for n in range(200)], "x": x, "y": y})
    wells.to_csv(site / "wells.csv", index=False)
    resample(site, ["concentration"])
    out = drawn(site, errors=None, forecast={"limits": {"concentration": 100}})
    assert len(pd.read_csv(out / "tables" / "answers-concentration.csv")) == 200
    assert len(drawn_wells(out, wells)) == 24
    assert "drawn at 24 of the 200 wells" in text_of(out)
    results = gwcv.read_results(out)
    highest = results.answers.nlargest(3, "peak")["well"]
    worst = results.statistics.dropna(subset="well").nlargest(3, "rms")["well"]
    assert {*highest, *worst} <= drawn_wells(out, wells)
    assert gwcv_cli("report", out, "--all").status == 0
    assert drawn_wells(out, wells) == set(wells["well"])
    assert "of the 200 wells" not in text_of(out)
    # The browser is asked for last, so that all the rest is tested without one.
    assert "first 40 of 200 rows" in request.getfixturevalue("opened")(out).inner_text("main")


def drawn_wells(out, wells):
    curves = "".join(path.read_text("utf-8") for path in out.glob("figures/forecast-*.svg"))
    return {well for well in wells["well"] if well in curves}


def test_of_many_scenarios_all_have_tables_and_the_gravest_have_figures(site, gwcv_cli):
    deck = read_deck(site / "deck" / "flow.nam", site / "deck" / "transport.nam")
    scenarios = []
    for n, factor in enumerate([1.01, 5, 3, 1.02, 4, 2], 1):
        deck.write(site / f"s{n}", {"source": deck.properties["source"].values * factor})
        files = {kind: f"s{n}/{kind}.nam" for kind in ("flow", "transport")}
        scenarios.append({"name": f"times {factor}", **files})
    out = drawn(site, scenarios=scenarios, candidates=[{"zones": [1, 1]}])

    def numbers(pattern):
        return sorted(int(re.search(r"\d", path.name)[0]) for path in out.glob(pattern))

    assert numbers("tables/change-scenario-*") == [1, 2, 3, 4, 5, 6]
    assert numbers("figures/change-*scenario-*.svg") == [2, 2, 3, 3, 5, 5, 6, 6]
    assert "Other scenarios" in (out / "figures" / "scenarios-concentration.svg").read_text("utf-8")
    assert "It shows 4 of the 6 scenarios" in text_of(out)
    assert gwcv_cli("report", out, "--all").status == 0
    assert numbers("figures/change-scenario-*.svg") == [1, 2, 3, 4, 5, 6]


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        pytest.param("modflow6", marks=pytest.mark.programs("mf6")),
        "own-deck",
        "closure",
        "pump-and-treat",
        "drawdown-permit",
        "contaminated-site",
        "heads-only",
        "pest",
    ],
)
def test_the_templates_reports(template, gwcv_cli, tmp_path, opened):
    assert gwcv_cli("init", template, "site").status == 0
    page = opened(drawn(tmp_path / "site"))
    assert "90% band" in page.inner_text(".answer") and page.locator("header img").count() == 2


@pytest.mark.slow
def test_a_steady_state_is_drawn_well_by_well_and_not_against_time(gwcv_cli, tmp_path, opened):
    assert gwcv_cli("init", "heads-only", "site").status == 0
    out = drawn(tmp_path / "site", scenarios=[{"name": "same", "flow": "deck/flow.nam"}])
    assert "head is the same as in the base forecast" in opened(out).inner_text(".answer")
    for name in (
        "first-page-forecast",
        "forecast-head",
        "scenarios-head",
        "change-scenario-1-head",
    ):
        assert "Model time" not in (out / "figures" / f"{name}.svg").read_text("utf-8")


@pytest.mark.slow
def test_layers_species_a_hold_out_and_an_ensemble(site, opened):
    pond = {"x": [100, 200], "y": [350, 550], "infiltration": 2e-3, "concentration": [3000, 30]}
    aquifer = coarse_aquifer(grid={"cell": 100, "bottoms": [10, 0]}, sources=[pond])
    build_deck(aquifer).write(site / "deck", {})
    pd.read_csv(site / "wells.csv").assign(layer=1).to_csv(site / "wells.csv", index=False)
    noise = {"concentration": {"absolute": 0.5, "relative": 0.1}, "head": {"absolute": 0.02}}
    out = drawn(
        site,
        model={"species": {"cis-1,2-DCE": 1, "../<b>Cl": 2}},
        observations={"samples": None},
        synthetic={"every": 730, "until": 6570, "noise": noise},
        errors=noise,
        # Coarser zones miss a well's exceedances, and a contradicted model has no map of chance.
        candidates=[{"zones": [1, 1]}, {"zones": [3, 4]}],
        validation={"train_until": 4380, "hold_out_after": 5840},
        forecast={"limits": {"../<b>Cl": 1, "head": 38}},
        uncertainty={"method": "ensemble", "members": 10},
    )
    shown = opened(out).inner_text("body")
    assert "../<b>Cl is forecast to exceed 1 at" in shown
    assert "cis-1,2-DCE in the reported forecast in the layer where it is strongest" in shown
    assert {"map-solute-1.png", "chance-solute-2.png"} <= {p.name for p in out.glob("figures/*")}
