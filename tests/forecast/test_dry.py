"""Wells that dry and pumps that fall short, in fits and in forecasts."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers.described import known, refitted
from helpers.dry_sites import FAMILIES, SHALLOW_PUMP, WELLS, DrySite
from helpers.report_text import text_of

import gwcv
from gwcv.forecast.drying import Drying
from gwcv.site.supply import Supply

EVERY_FAMILY = list(FAMILIES.values())
# The built-in simulator keeps dry cells in the solution where the real program does.
EVERY_SIMULATOR = [
    *(pytest.param(name, None, marks=family.marks) for name, family in FAMILIES.items()),
    ("newton", "builtin"),
]
RECORD = [50, 100, 150]
# From the deep layer, this takes the head at NEAR from 20 m to below its cell's bottom at 16 m.
HEAVY = 500


def answers(results, variable, scenario=""):
    table = results.answers.fillna({"scenario": ""})
    return table.query("variable == @variable and scenario == @scenario").set_index("well")


def pumping_factor(results):
    (factor,) = (value for (name, _), value in refitted(results).items() if "pumping" in name)
    return factor


@pytest.mark.parametrize(("family", "simulator"), EVERY_SIMULATOR)
def test_a_well_that_dries_passes_the_limits_that_its_bottom_passes(tmp_path, family, simulator):
    site = DrySite(tmp_path, family, [0, 100, 150, 150], simulator=simulator)
    more = [{"name": "more", "flow": site.deck("more", [0, 100, 150, HEAVY])}]
    limits = {"limits": {"drawdown": 3.9}, "lower_limits": {"head": 15}}
    exact = known("pumping.WEL", "head_offset.CHD")
    results = site.run(report=family == "newton", scenarios=more, forecast=limits, parameters=exact)
    assert results.dry_wells[["scenario", "well", "period"]].values.tolist() == [
        ["more", "NEAR", 4]
    ]
    assert results.summary["cautions"]["dry_wells"] == (
        'Under "more", NEAR goes dry in period 4 (time 300 to 400).'
    )
    assert results.scenarios.query("well == 'NEAR'")["value"].isna().all()
    drawdown, head = (answers(results, v, "more") for v in ("drawdown", "head"))
    assert drawdown.loc["NEAR", ["verdict", "chance"]].tolist() == ["passes", 1]
    assert drawdown.loc["NEAR", "peak"] == pytest.approx(4)
    assert drawdown.loc["NEAR", "first_above"] == drawdown.loc["NEAR", "first_dry"] > 300
    assert drawdown.loc["FAR", ["verdict", "chance"]].tolist() == ["within", 0]
    assert head.loc["NEAR", "verdict"] == "dries before the limit"
    assert head.loc["NEAR", ["chance", "chance_lower", "chance_upper"]].isna().all()
    assert (answers(results, "drawdown")["verdict"] == "within").all()
    if family == "newton":
        page = text_of(tmp_path / "out")
        passing = (drawdown["verdict"] == "passes").sum()
        assert f'exceed 3.9 m at 0 of 5 wells ({passing} under "more")' in page
        assert "NEAR goes dry in period 4" in page and "dries before the limit" in page
        assert "at least 4.00" in page and not re.search(r"\b(nan|None|inf)\b", page)


@pytest.mark.programs("mf2005")
def test_a_well_that_dries_still_passes_when_every_input_is_uncertain(tmp_path):
    site = DrySite(tmp_path, "lpf", [0, 100, 150, 150])
    more = [{"name": "more", "flow": site.deck("more", [0, 100, 150, HEAVY])}]
    results = site.run(scenarios=more, forecast={"limits": {"drawdown": 3.9}})
    drawdown = answers(results, "drawdown", "more")
    assert drawdown.loc["NEAR", ["verdict", "chance", "chance_dry"]].tolist() == ["passes", 1, 1]
    assert drawdown.loc["FAR", ["verdict", "chance"]].tolist() == ["within", 0]
    # MIDDLE keeps 0.7 m of water, and the future level of the boundary is known only to 0.5 m.
    assert 0.05 < drawdown.loc["MIDDLE", "chance_dry"] <= drawdown.loc["MIDDLE", "chance"] < 0.35
    assert results.summary["cautions"]["dry_wells"].startswith(
        'Under "more", NEAR goes dry in period 4 (time 300 to 400). Under "more", there is a '
        "chance of going dry at MIDDLE"
    )


@pytest.mark.parametrize("family", [FAMILIES["lpf"], FAMILIES["mf6"]])
def test_a_dry_base_forecast_has_a_report(tmp_path, family):
    DrySite(tmp_path, family, [*RECORD, HEAVY]).run(report=True)
    page = text_of(tmp_path / "out")
    assert "In the forecast, NEAR goes dry in period 4" in page
    assert "among the wells that hold water" in page


@pytest.mark.programs("mf6")
def test_a_well_is_dry_below_its_screen_though_its_cell_is_wet(tmp_path):
    wells = WELLS.assign(top=[25, 25, 25, 10, 10], bottom=[17, 18.2, 16, 5, 5]).drop(
        columns="layer"
    )
    results = DrySite(tmp_path, "mf6", [*RECORD, 230], wells).run()
    last = results.forecast.groupby("well")["value"].last()
    assert 16 < last["NEAR"] < 17 and last["MIDDLE"] > 18.2
    assert results.dry_wells[["well", "level"]].values.tolist() == [["NEAR", 17]]


@pytest.mark.programs("mf6")
def test_interpolation_takes_no_value_for_a_well_whose_own_cell_is_dry(tmp_path):
    wells = pd.DataFrame(
        [("OFF CENTRE", 305, 125, 1), ("DEEP", 275, 125, 2)], columns=WELLS.columns
    )
    site = DrySite(tmp_path, "mf6", [10, 20, 5000], wells, pump=SHALLOW_PUMP)
    table = gwcv.simulate(gwcv.load_study(site.path, observations={"interpolate": True}))
    assert table["value"].isna().tolist() == [False, False, True, False, False, False]


@pytest.mark.parametrize(("family", "simulator"), EVERY_SIMULATOR)
def test_pumping_that_is_not_delivered_is_named_and_measured(tmp_path, family, simulator):
    deck = {"pump": SHALLOW_PUMP, "leakance": 0.1}
    site = DrySite(tmp_path, family, [10, 20, 30, 900], simulator=simulator, **deck)
    gauge = {"name": "pump", "package": "WEL", "positive": "out"}
    results = site.run(report=family == "mf6", gauges=[gauge])
    (lost,) = results.lost_pumping.itertuples()
    assert (lost.layer, lost.row, lost.column, lost.period) == (1, 3, 7, 4)
    # The deck's rate is calibrated too, and what is asked follows it.
    rate = 900 * pumping_factor(results)
    assert lost.asked == pytest.approx(100 * rate, rel=1e-6) and abs(rate - 900) < 2
    delivered = results.forecast.query("well == 'pump'")["value"].iloc[-1]
    assert lost.undelivered == pytest.approx(100 * (rate - delivered), rel=1e-5)
    cut = family in ("upw", "newton")
    assert lost.dries != cut and (delivered > 100 if cut else delivered == 0)
    what = "has its rate cut" if cut else "dries and stops pumping"
    said = results.summary["cautions"]["lost_pumping"]
    assert f"layer 1, row 3, column 7 {what} in period 4" in said
    assert f"{lost.undelivered:,.0f} m³ of the {lost.asked:,.0f} m³" in said
    assert family != "mf6" or said in text_of(tmp_path / "out")


@pytest.mark.programs("mf6")
def test_a_dry_cell_that_newton_keeps_pumping_is_named(tmp_path):
    results = DrySite(tmp_path, "newton", [10, 20, 30, 400], pump=SHALLOW_PUMP, reduce=None).run()
    assert results.lost_pumping[["dries", "period", "undelivered"]].values.tolist() == [
        [True, 4, 0]
    ]
    assert "still takes its full rate" in results.summary["cautions"]["lost_pumping"]


@pytest.mark.programs("mf6")
def test_a_rate_that_the_deck_itself_scales_is_not_lost(tmp_path):
    results = DrySite(tmp_path, "mf6", [*RECORD, 150], multiplier=0.5).run()
    assert results.lost_pumping.empty and results.dry_wells.empty
    assert not {"lost_pumping", "dry_wells", "unchecked_pumping"} & {*results.summary["cautions"]}


@pytest.mark.parametrize("family", EVERY_FAMILY)
@pytest.mark.parametrize("pump", ["deep", "shallow"])
def test_a_model_that_starts_dry_is_calibrated(tmp_path, family, pump):
    deck = {"pump": SHALLOW_PUMP} if pump == "shallow" else {}
    site = DrySite(tmp_path, family, [40, 80, 120], **deck)
    assert site.samples["value"].notna().all()
    start = {"flow": site.deck("start", [40, 80, 120], k=1.0, **deck)}
    dry = gwcv.simulate(gwcv.load_study(site.path, model=start))["value"].isna()
    assert dry.any() or family in ("upw", "newton")
    results = site.run(model=start)
    # Steady heads show only the ratio of K to the pumping, which their priors share out.
    k, pumping = refitted(results)["conductivity", "r1c1"], pumping_factor(results)
    assert k / pumping == pytest.approx(5, rel=0.01) and 0.9 < pumping < 1
    assert results.dry_wells.empty and results.lost_pumping.empty


@pytest.mark.programs("mf6")
def test_a_well_that_is_dry_whatever_the_parameters_is_named_and_spoils_no_fit(tmp_path):
    site = DrySite(tmp_path, "newton", [HEAVY, HEAVY + 50, HEAVY + 100])
    assert site.samples.query("well == 'NEAR'")["value"].isna().all()
    site.save(site.samples.fillna({"value": 25}))
    model = {"flow": site.deck("start", [HEAVY, HEAVY + 50, HEAVY + 100], k=4.0)}
    results = site.run(report=True, model=model, parameters={"k": {"bounds": [0.5, 1.3]}})
    assert refitted(results)["conductivity", "r1c1"] == pytest.approx(1.25, rel=0.003)
    assert "dry at NEAR, where 3 of the samples" in results.summary["cautions"]["dry_samples"]
    near = results.residuals.query("well == 'NEAR'")
    assert near["simulated"].isna().all() and (near["residual"] == 16 - 25).all()


@pytest.mark.programs("mf6")
def test_a_reading_of_dry_holds_the_head_below_the_screen(tmp_path):
    wells = WELLS.assign(top=[25, 25, 25, 10, 10], bottom=[17.5, 16, 16, 5, 5]).drop(
        columns="layer"
    )
    site = DrySite(tmp_path, "mf6", [0, 0, 200], wells)
    # Without pumping, the other samples say nothing of K.
    table = site.samples.query("time < 300 or well == 'NEAR'").copy()
    table.loc[table["time"] == 300, "value"] = np.nan
    site.save(table)
    model = {"flow": site.deck("start", [0, 0, 200], k=10.0)}
    heads = [
        site.run(
            report=not ignored, model=model, validation=None, observations={"missing": ignored}
        )
        .curve.query("well == 'NEAR'")["value"]
        .iloc[-1]
        for ignored in (["dry"], [])
    ]
    assert heads[0] > 18 and 17 < heads[1] < 17.5
    assert "1 dry reading" in text_of(tmp_path / "out")


@pytest.mark.programs("mf6")
def test_the_commands_name_a_well_that_is_dry_at_the_start(tmp_path, gwcv_cli):
    site = DrySite(tmp_path, "mf6", [40, 80, 120])
    site.deck("deck", [40, 80, 120], k=2.0)
    for command in ("simulate", "check"):
        finished = gwcv_cli(command, site.path)
        assert finished.status == 0 and "nan" not in finished.out
        assert "dry at NEAR, so it has no value for 1 of the samples" in finished.out
    assert pd.read_csv("study-results/simulated.csv")["value"].isna().sum() == 1


@pytest.mark.programs("mf6")
def test_no_limit_is_kept_by_a_pump_that_has_stopped(tmp_path):
    site = DrySite(tmp_path, "mf6", [10, 20, 30, 900], pump=SHALLOW_PUMP)
    found = answers(site.run(forecast={"lower_limits": {"head": 19}}), "head")
    # The shallow wells may dry with the pump. In the deep ones, the head recovers.
    found = found.loc[["DEEP", "EDGE"]]
    assert set(found["verdict"]) == {"unknown, as a pump stops"} and found["chance"].isna().all()


@pytest.mark.parametrize(
    ("family", "simulator"),
    [pytest.param("upw", None, marks=FAMILIES["upw"].marks), ("newton", "builtin")],
)
def test_no_limit_is_kept_by_a_pump_that_is_cut_back(tmp_path, family, simulator):
    deck = {"pump": SHALLOW_PUMP, "leakance": 0.1}
    site = DrySite(tmp_path, family, [10, 20, 30, 30], simulator=simulator, **deck)
    more = [{"name": "more", "flow": site.deck("more", [10, 20, 30, 900], **deck)}]
    limits = {"limits": {"drawdown": 3}}
    results = site.run(report=family == "newton", scenarios=more, forecast=limits)
    assert results.lost_pumping["dries"].tolist() == [False]
    assert set(answers(results, "drawdown")["verdict"]) == {"within"}
    deep = answers(results, "drawdown", "more").loc["DEEP"]
    assert deep["verdict"] == "unknown, as a pump stops" and np.isnan(deep["chance_upper"])
    assert family != "newton" or "since a pump stops or is cut back" in text_of(tmp_path / "out")


@pytest.mark.parametrize(
    ("withheld", "short"), [([0, 7], True), ([20, 0], True), ([5, 0.5], False)]
)
def test_a_small_pump_that_falls_short_is_not_hidden_by_a_large_one(withheld, short):
    watched = SimpleNamespace(watch=SimpleNamespace(times=np.ones(1)), _ahead=np.array([True]))
    rates = np.array([[1000, 10]]), np.array([withheld])
    supply = Supply(None, None, np.zeros((1, 2), bool), *rates)
    assert Drying._shortage(watched, supply) == (short, False)


@pytest.mark.programs("mf6")
def test_ensemble_members_whose_pump_stops_are_counted(tmp_path):
    site = DrySite(tmp_path, "mf6", [10, 20, 30, 210], pump=SHALLOW_PUMP)
    results = site.run(
        errors={"head": {"absolute": 0.05}},
        forecast={"lower_limits": {"head": 19}},
        uncertainty={"method": "ensemble", "members": 20},
    )
    assert results.lost_pumping.empty
    stopped, deep = (
        results.summary["bands"]["stopped_members"][""],
        answers(results, "head").loc["DEEP"],
    )
    # They are left out of the band only while they are a minority.
    assert 0 < stopped < 10
    assert (deep["chance_lower"], deep["chance_upper"]) == pytest.approx((1 - stopped / 20, 1))
    assert deep["lowest_upper"] < 19 and "stopped_members" in results.summary["cautions"]


@pytest.mark.programs("mf6")
def test_a_well_that_may_dry_within_the_bands_is_named(tmp_path):
    site = DrySite(tmp_path, "newton", [10, 20, 30, 250])
    results = site.run(
        errors={"head": {"absolute": 0.05}}, forecast={"lower_limits": {"head": 15.9}}
    )
    near = answers(results, "head").loc["NEAR"]
    assert near["lowest"] > 16 == near["lowest_lower"] and 0.05 < near["chance_dry"] < 0.5
    assert (near["chance_lower"], near["chance_upper"]) == (0, near["chance_dry"])
    assert "chance of going dry at NEAR" in results.summary["cautions"]["dry_wells"]


@pytest.mark.programs("mf6")
def test_a_well_that_is_dry_at_the_reference_time_has_no_drawdown(tmp_path):
    site = DrySite(tmp_path, "newton", [HEAVY, 20, 30, 40])
    results = site.run(forecast={"limits": {"drawdown": 1}})
    assert answers(results, "drawdown").loc["NEAR", "verdict"] == "dry at the reference time"
    assert (
        "at NEAR, where the model is dry at observations"
        in results.summary["cautions"]["dry_wells"]
    )


@pytest.mark.programs("mf6")
def test_a_reading_of_dry_that_the_model_contradicts_is_named(tmp_path):
    site = DrySite(tmp_path, "mf6", [20, 30, 40])
    table = site.samples
    site.save(
        table.assign(value=table["value"].mask((table["well"] == "DEEP") & (table["time"] == 300)))
    )
    assert "water at DEEP (first at time 300)" in site.run().summary["cautions"]["dry_samples"]
