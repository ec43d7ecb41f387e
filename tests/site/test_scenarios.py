"""Scenarios take the calibration, keep their own stresses, and are compared with the base."""

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from helpers.described import PROGRAMS, RIVER, STREAM, VALLEY, Case, write_toml
from helpers.dry_sites import DrySite
from helpers.report_text import text_of
from scipy.special import exp1

import gwcv
from gwcv.aquifer.timing import period_ends
from gwcv.decks.builders.build import build_deck
from gwcv.errors import InputError
from gwcv.forecast.fields import map_times
from gwcv.site.reading import read_site
from gwcv.study.aquifer import read_aquifer
from gwcv.study.shipped import shipped

PERIOD = VALLEY["periods"][0]
POND = {"x": [100, 200], "y": [200, 400], "infiltration": 1e-3, "concentration": 800}
LEAKING = VALLEY | {
    "periods": [PERIOD, PERIOD],
    "sources": [POND],
    "transport": {"porosity": 0.1, "dispersivity": [30, 6, 1], "step": 100},
}
WELL = {"x": 450, "y": 250, "rate": -50}
SOURCES = {"given": None, "multiplier": {}, "value": {"initial": 300.0}}


def heads_case(folder, aquifer=VALLEY, program="modflow-2005", **study):
    case = Case(folder, aquifer, program, **study)
    case.sample(case.rows("head", [1000]), {"head": 0.01})
    return case


def assert_halved(results):
    base, half = results.forecast["value"], results.scenarios
    assert base.max() > 10
    np.testing.assert_allclose(half["value"], base / 2, atol=1e-5 * base.max())
    np.testing.assert_allclose(half["change"], -base / 2, atol=1e-5 * base.max())


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("source", SOURCES)
def test_half_the_source_halves_the_forecast(tmp_path, source, program):
    case = Case(tmp_path, LEAKING, program, validation={"train_until": 700})
    truth = {"sources": [POND | {"concentration": 1200}]} if source != "given" else {}
    case.sample(case.rows("concentration", [300, 600, 900]), {"concentration": 1}, **truth)
    half = case.variant("half", sources=[POND | {"concentration": 400}])
    results = case.run(scenarios=[half], parameters={"source": SOURCES[source]})
    assert_halved(results)
    if source != "given":
        fitted = results.parameters.query("property == 'source'")["value"].iloc[-1]
        assert fitted == pytest.approx(1200 if source == "value" else 1.5, rel=0.03)
    assert results.summary["scenarios"][0]["unseen_stresses"] == [
        "source differs from the record in 2 cells"
    ]


@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.parametrize("source", SOURCES)
def test_half_the_source_halves_the_reference_forecast(shared, tmp_path, source):
    path = shared / "reference" / "study.toml"
    deck = read_site(gwcv.load_study(path)).deck
    deck.write(tmp_path, {"source": deck.properties["source"].values / 2})
    files = dict(zip(("flow", "transport"), (tmp_path / n for n in deck.name_files), strict=True))
    study = gwcv.load_study(
        path,
        scenarios=[{"name": "half", **files}],
        parameters={"source": SOURCES[source]},
        candidates=[{"zones": [1, 1]}, {"zones": [3, 2]}],
    )
    assert_halved(gwcv.run(study, jobs=1))


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_new_well_draws_down_as_theis_says(tmp_path, program):
    """The deck's K and storage are wrong, so the scenario has to take them from the fit."""
    outer = np.round(20 * 1.3 ** np.arange(1, 19)).tolist()
    widths = [*outer[::-1], *[20] * 21, *outer]
    side, middle = sum(widths), sum(widths) / 2
    offsets = {"A": (100, 0), "B": (0, 160), "C": (-140, -140), "D": (-200, 60)}
    wells = pd.DataFrame(
        [(name, middle + x, middle + y, 1) for name, (x, y) in offsets.items()],
        columns=["well", "x", "y", "layer"],
    )
    test = {"x": middle, "y": middle, "rate": -200, "periods": [1]}
    grid = {"size": [side, side], "column_widths": widths, "row_heights": widths}
    aquifer = {
        "specific_storage": 2e-4,
        "grid": grid | {"top": 20, "bottoms": [0]},
        "conductivity": {"zones": [[6]]},
        "boundaries": [{"side": "west", "head": 50}],
        "periods": [{"length": days, "steady": False, "steps": 40} for days in (2, 10)],
        "wells": [test],
    }

    def theis(well, days, rate):
        radius = np.hypot(*np.array([offsets[name] for name in well]).T)
        return rate / (4 * np.pi * 200) * exp1(radius**2 * 2e-3 / (4 * 200 * days))

    case = Case(tmp_path, aquifer, program, wells, validation={"train_until": 1.5})
    record = pd.DataFrame(case.rows("drawdown", [1, 1.5, 2]), columns=["well", "time", "variable"])
    case.save(record.assign(value=theis(record["well"], record["time"], 200)))
    results = case.run(
        scenarios=[case.variant("permit", wells=[test, test | {"rate": -1000, "periods": [2]}])],
        parameters={"k": {"initial": 6}, "specific_storage": {"initial": 2e-4}},
        errors={"drawdown": {"absolute": 0.002}},
        forecast={"every": 1},
    )
    later = results.scenarios.query("time >= 5")
    assert len(later) == 4 * 8
    expected = theis(later["well"], later["time"] - 2, 1000)
    np.testing.assert_allclose(later["change"], expected, rtol=0.02)
    # With the true properties too, so that the fit hides no error of the grid.
    truth = {"conductivity": {"zones": [[10]]}, "specific_storage": 1e-4}
    rows = case.rows("drawdown", range(5, 13))
    exact = case.sample(rows, wells=[test | {"rate": -1000, "periods": [2]}], **truth)
    np.testing.assert_allclose(exact["value"], theis(exact["well"], exact["time"] - 2, 1000), 0.02)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"grid": {"cell": 50}}, "1 x 12 x 20 cells, not 1 x 6 x 10"),
        ({"grid": {"row_heights": [50, 150, 100, 100, 100, 100]}}, "other sizes"),
        ({"grid": {"bottoms": [5]}}, "other bottoms"),
        ({"length_unit": "ft"}, "units differ"),
    ],
)
def test_another_grid_is_refused(tmp_path, changes, fault):
    case = heads_case(tmp_path)
    with pytest.raises(InputError, match=f'"other" is on another grid: .*{fault}'):
        read_site(case.study(scenarios=[case.variant("other", **changes)]))


@pytest.mark.parametrize("program", PROGRAMS)
def test_stresses_that_the_record_never_saw_are_named(tmp_path, program):
    case = heads_case(tmp_path, VALLEY | {"wells": [WELL], "periods": [PERIOD] * 2}, program)
    changes = {
        "": {},
        "recharge differs from the record in 60 cells": {
            "periods": [PERIOD, PERIOD | {"recharge": 1e-4}]
        },
        "pumping of": {"wells": [WELL, WELL]},
        "level of": {"rivers": [RIVER | {"stage": 21}]},
        "package is new": {"boundaries": [{"side": "west", "head": 25}]},
        "package is gone": {"wells": []},
        "K differs from the record in 30 cells": {"conductivity": {"zones": [[5, 1]]}},
    }
    scenarios = [case.variant(f"s{n}", **change) for n, change in enumerate(changes.values())]
    for words, scenario in zip(
        changes, read_site(case.study(scenarios=scenarios)).scenarios, strict=True
    ):
        assert len(scenario.unseen_stresses) == bool(words), scenario.unseen_stresses
        assert words in "".join(scenario.unseen_stresses)


@pytest.mark.parametrize("program", PROGRAMS)
def test_scenarios_have_their_own_periods_and_length(tmp_path, program):
    study = {"gauges": [STREAM], "forecast": {"every": 250}, "parameters": {}}
    case = heads_case(tmp_path, program=program, **study)
    periods = [PERIOD | {"length": days} for days in (400, 1100, 1500)]
    results = case.run(
        scenarios=[
            case.variant("long", periods=periods, wells=[WELL | {"periods": [3]}]),
            case.variant("short", periods=periods[:1], wells=[WELL]),
        ]
    )
    flows = results.scenario_curves.query("variable == 'flow'").set_index(["scenario", "time"])
    long, short = flows.loc["long"], flows.loc["short"]
    assert (long.index.max(), short.index.max(), results.curve["time"].max()) == (3000, 400, 1000)
    # In a steady state, the stream gives up all that is pumped.
    np.testing.assert_allclose(long["change"], -50.0 * (long.index > 1500), atol=0.01)
    np.testing.assert_allclose(short["value"], 240 - 50, atol=0.01)


@pytest.mark.slow
def test_a_plume_has_no_change_beyond_the_base_forecast_unless_that_is_held(tmp_path):
    case = Case(tmp_path, LEAKING, validation={"train_until": 700})
    case.sample(case.rows("concentration", [600, 900]), {"concentration": 1})
    scenarios = [case.variant("longer", periods=[PERIOD] * 3)]
    results = case.run(scenarios=scenarios)
    assert (results.scenarios["change"].isna() == (results.scenarios["time"] > 2000)).all()
    assert "outlasts" in results.summary["cautions"]["scenario_end"]
    held = case.run(scenarios=scenarios, forecast={"hold_last_period": True}).scenarios
    assert held["time"].max() == 3000
    np.testing.assert_allclose(held["change"], 0, atol=1e-3)


@pytest.mark.parametrize("program", PROGRAMS)
def test_an_unchanged_scenario_changes_nothing(tmp_path, program):
    """Not even where two reaches share cells, and one value replaces their conductances."""
    rivers = [RIVER, RIVER | {"stage": 23, "conductance": 0.001}]
    case = heads_case(tmp_path, VALLEY | {"rivers": rivers}, program)
    results = case.run(
        scenarios=[case.variant("same")],
        parameters={"conductance": {"RIV": {"initial": 30}}, "head_offset": {"RIV": {}}},
    )
    np.testing.assert_allclose(results.scenarios["change"], 0, atol=1e-5)


def test_a_scenario_cannot_merge_periods_that_are_calibrated_apart(tmp_path):
    case = Case(tmp_path, LEAKING, parameters={"source": {"layout": "periods"}})
    case.sample(case.rows("concentration", [900, 1800]))
    with pytest.raises(InputError, match="runs across the change at time 1000"):
        read_site(case.study(scenarios=[case.variant("one", periods=[PERIOD | {"length": 2000}])]))


@pytest.mark.parametrize("program", PROGRAMS)
def test_drawdown_is_not_measured_from_a_head_that_the_scenario_has_lowered(tmp_path, program):
    case = heads_case(tmp_path, VALLEY | {"periods": [PERIOD] * 2}, program)
    asked = {"forecast": {"variables": ["drawdown"]}}
    read_site(case.study(scenarios=[case.variant("b", wells=[WELL | {"periods": [2]}])], **asked))
    with pytest.raises(InputError, match=r"pumping of .* already differs"):
        read_site(case.study(scenarios=[case.variant("a", wells=[WELL])], **asked))


@pytest.mark.slow
def test_forecast_points_and_contours_agree_with_the_wells(tmp_path):
    origin = np.array([500_000, 4_000_000])
    case = heads_case(tmp_path)
    wells = pd.read_csv(tmp_path / "wells.csv")
    wells[["x", "y"]] += origin
    wells.to_csv(tmp_path / "wells.csv", index=False)
    results = case.run(
        {"out": tmp_path / "out"},
        parameters={},
        model={"origin": origin.tolist(), "crs": "EPSG:32615"},
        scenarios=[case.variant("dry", periods=[PERIOD | {"recharge": 2e-4}])],
        forecast={"points": [{"name": "spring", "x": 500_250, "y": 4_000_450}]},
    )
    assert "spring" not in set(results.samples["well"])
    last = results.scenarios.set_index("well")
    # Heads vary only from west to east, and rise above the river in step with the recharge.
    assert last["value"]["spring"] == pytest.approx(last["value"]["W3"], abs=1e-5)
    np.testing.assert_allclose(last["change"], 22 - last["value"], atol=1e-4)

    layer, _, shapes, columns = pyogrio.raw.read(tmp_path / "out/handover/contours.gpkg")
    lines = pd.DataFrame(dict(zip(layer["fields"], columns, strict=True)))
    lines["x"] = shapely.get_x(shapely.centroid(shapely.from_wkb(shapes)))
    assert layer["crs"] == "EPSG:32615"
    profiles = {
        ("", "value"): results.forecast.set_index("well")["value"],
        ("dry", "value"): last["value"],
        ("dry", "change"): last["change"],
    }
    for key, profile in profiles.items():
        mine = lines.groupby(["scenario", "kind"]).get_group(key).query("x < 500_850")
        assert len(mine) >= 5
        expected = np.interp(mine["x"], wells["x"], profile[wells["well"]])
        np.testing.assert_allclose(mine["level"], expected, atol=1e-3)


def test_a_description_extends_another(tmp_path):
    cover = read_aquifer(shipped("templates") / "closure" / "cover.toml")
    base = read_aquifer(shipped("models") / "closure.toml")
    assert cover.model_copy(update={"covers": []}).model_dump() == base.model_dump()
    bare, covered = (build_deck(a).properties["recharge"].values for a in (base, cover))
    np.testing.assert_allclose(covered[covered != bare], [4e-5] * 6)
    for name, other in ("ab", "ba"):
        write_toml(tmp_path / f"{name}.toml", {"like": f"{other}.toml"})
    with pytest.raises(InputError, match="like itself"):
        read_aquifer(tmp_path / "a.toml")


def test_times_that_differ_only_by_rounding_are_one_time(tmp_path):
    def periods(steps):
        return [{"length": n, "steady": False, "steps": steps} for n in (100.1, 200.3, 699.6)]

    aquifer = VALLEY | {"specific_storage": 1e-4, "periods": periods(7)}
    case = heads_case(tmp_path, aquifer, "modflow6", calibration={"simulator": "builtin"})
    others = [case.variant(f"in {n}", periods=periods(n)) for n in (3, 11, 13, 21)]
    site = read_site(case.study(scenarios=others))
    ends = [period_ends(future.periods) for future in site.futures]
    assert 0 < np.ptp(ends, axis=0)[-1] < 1e-9
    for future in site.futures:
        times = np.unique(future.probes.time[future.probes.required :])
        assert [np.isclose(times, end, 1e-9).sum() for end in (100.1, 300.4, 1000)] == [1, 1, 1]
        assert np.diff(times).min() > 1e-6 and (future.base_rows >= 0).all()
    assert map_times(site) == pytest.approx([1000])


@pytest.mark.programs("mf6")
def test_the_real_program_checks_each_scenario_at_the_chosen_fit(tmp_path):
    site = DrySite(tmp_path, "newton", [50, 100, 150, 150], simulator="auto")
    # Every deck's K is wrong, so the real program agrees only if it is given the fit.
    base = {"flow": site.deck("start", [50, 100, 150, 150], k=8.0)}
    decks = {n: site.deck(n, [50, 100, 150, 250], k=8.0) for n in ("sound", "loose", "stuck")}
    for name, closure, most in (("loose", 100, 500), ("stuck", 1e-7, 1)):
        (solver,) = (tmp_path / name).glob("*.ims")
        solver.write_text(
            f"BEGIN nonlinear\nOUTER_DVCLOSE {closure}\nOUTER_MAXIMUM {most}\nEND nonlinear\n"
            f"BEGIN linear\nINNER_DVCLOSE {closure}\nINNER_RCLOSE 1e9\n"
            "LINEAR_ACCELERATION bicgstab\nEND linear\n"
        )
    scenarios = [{"name": name, "flow": flow} for name, flow in decks.items()]
    summary = site.run(report=True, model=base, scenarios=scenarios).summary
    checks, said = summary["scenario_checks"], summary["cautions"]["scenario_programs"]
    assert checks["sound"]["head"] < 1e-5 and "sound" not in said
    assert (
        f'"loose", the real programs differ from the forecast by {checks["loose"]["head"]:.1%}'
        in said
    )
    assert 'could not run the chosen model under "stuck"' in said
    assert list(summary["program_check"]) == ["first_run", "chosen_model"]
    assert "programs" not in summary["cautions"]
    assert 'Chosen model under "sound"' in text_of(tmp_path / "out")
