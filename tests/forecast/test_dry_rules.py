"""How dry wells and failed members count in tables, scores, bands and chances."""

import re

import numpy as np
import pytest
from helpers.described import STREAM, VALLEY, Case, known
from helpers.linear_samples import noise_about
from helpers.report_text import text_of

from gwcv.aquifer.outputs import Series
from gwcv.aquifer.quantities import CONCENTRATION, Quantity
from gwcv.calibrators.jacobians.differences import Differences
from gwcv.calibrators.response import Response
from gwcv.candidates.blocks import Block, Candidate
from gwcv.errors import InputError, RunError
from gwcv.execution.runtime import Runtime
from gwcv.forecast.uncertainty.answers import answers
from gwcv.forecast.uncertainty.limits import DryRange, Limits
from gwcv.forecast.uncertainty.spread import SampledSpread, Scale, band, chance_of_passing
from gwcv.noise.residuals import Misfit, Noise, Observed
from gwcv.report.focus import Focus
from gwcv.report.sections.answer import sentences
from gwcv.report.spotlight import Spotlight
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.probes import Probes, Terms
from gwcv.simulators.protocol import Simulator

SCREENS = "well,x,y,top,bottom,toc\nA,50,150,19,14,21.5\nB,150,50,8,2,22.5\n"
NAN = np.nan


@pytest.mark.parametrize(
    ("header", "cell", "settings"),
    [
        *[("head", cell, {}) for cell in ("dry", "DRY", "Well dry", "dry well", "12.5 dry")],
        ("DTW", "Dry", {}),
        ("head\tqualifier", "\tdry", {}),
        ("head\tqualifier", "-9999\tD", {"qualifiers": {"D": "dry"}}),
    ],
)
def test_a_dry_level_is_below_the_screen(read, header, cell, settings):
    found = read(f"well\ttime\t{header}\nA\t1\t{cell}\n", SCREENS, **settings)
    assert (found.value.tolist(), found.censored.tolist()) == ([14], [True])
    assert not found.left_out and "non-detect" not in found.notes


def test_without_a_screen_a_dry_level_claims_only_what_is_known(read):
    cells = [("A", "dry"), ("A", 17), ("A", 16), ("A", "dry"), ("A", 12), ("B", "dry")]
    found = read("well,time,head\n" + "".join(f"{w},{n},{v}\n" for n, (w, v) in enumerate(cells)))
    assert found.value[found.censored].tolist() == [20, 16, 10]
    assert "gives no screen for A, B" in found.notes


def test_a_measured_level_outranks_dry_and_other_variables_have_no_reading(read):
    rows = "A,1,head,dry\nA,1,head,15\nA,1,concentration,dry\nA,2,concentration,3\n"
    found = read(f"well,time,variable,value\n{rows}", SCREENS)
    assert found.value.tolist() == [15, 3] and not found.censored.any()
    assert found.left_out["the well was dry"] == 1


@pytest.mark.parametrize("noise", [Noise(0.5), Noise(0.5, 0.2)])
def test_drying_a_well_never_scores_better_than_a_bad_fit(noise):
    values, censored = np.array([1, 0.5, 20, 300.0]), np.array([False, True, False, False])
    observed = Observed(np.full(4, "concentration"), values, censored, np.arange(4))
    misfit = Misfit.of(observed, np.arange(4), {"concentration": noise})
    dry, slopes = misfit.gaps(np.full(4, NAN))
    assert not slopes.any()
    for simulated in (0, 10, 300):
        assert (np.abs(dry) > np.abs(misfit.residuals(np.full(4, simulated)))).all()


def test_a_dry_head_is_scored_at_its_cells_bottom_and_is_not_noise():
    rows, values = np.arange(9), np.full(9, 12.0)
    observed = Observed(np.full(9, "head"), values, values < 0, rows, None, np.full(9, 10.0))
    simulated = np.append(12 + 0.1 * (-1.0) ** rows[:8], NAN)
    assert Misfit.of(observed, rows, {"head": Noise(0.1)}).residuals(simulated)[-1] == -20
    wet = Observed(observed.variable[:8], values[:8], values[:8] < 0, rows[:8])
    found, without = noise_about(observed, simulated), noise_about(wet, simulated[:8])
    assert found.absolute == without.absolute == pytest.approx(0.1, rel=0.05)
    assert not len(found.outliers)


def test_a_well_that_an_increment_dries_takes_its_slope_from_the_other_side():
    class Drying(Simulator):
        increment, identity = 0.1, None

        def run(self, runs, rows):
            levels = [run["level"][0] for run in runs]
            return [np.array([2 * v, 3 * v if v <= 0 else NAN, NAN]) for v in levels]

    one, column = np.ones(1), np.zeros((1, 1), int)
    block = Block("level", ("all",), False, 0 * one, column, one[None], 0 * one, -one, one)
    response = Response(Candidate("", (block,), {}), Drying(), Runtime())
    found = Differences(response, np.arange(3)).jacobian(np.zeros(1), np.array([0, 0, NAN]))
    assert found[:, 0] == pytest.approx([2, 3, 0])


def test_the_mass_removed_from_a_dry_cell_is_unknown_unless_its_pump_has_stopped():
    times, cells = np.arange(4.0), np.arange(2)
    columns = (np.reshape(a, (3, 1)) for a in ([0] * 3, [0] * 3, times[1:], [1.0] * 3))
    terms = Terms((Quantity("removed", "WEL"),), *columns)
    rows = np.full(3, "mass_removed"), np.zeros(3, int), times[1:]
    probes = Probes(*rows, np.array(["pumps"]), cells[None], np.ones((1, 2)), 0, terms)
    requests, strength = probes.requests(np.arange(3)), np.array([[5, 5], [5, 5], [5, NAN], [5, 5]])
    for while_dry, expected in ((0, [10, 15, 25]), (-1, [10, NAN, NAN])):
        flows = np.array([[-1, -1], [-1, -1], [-1, while_dry], [-1, -1.0]])
        output = {
            Quantity("flow", "WEL"): Series(times, flows),
            CONCENTRATION: Series(times, strength),
        }
        np.testing.assert_array_equal(probes.sample(np.arange(3), requests, output), expected)


def judged(
    members,
    reported,
    variable="concentration",
    upper=NAN,
    lower=NAN,
    failed=0,
    stopped=0,
    cut=0,
    screen=False,
):
    """The answer, the band and the mapped chance at a well that dries at 10 m, down from 14 m."""
    names = np.full(2, variable)
    probes = Probes(names, np.zeros(2, int), np.arange(2.0), np.array(["A"]), None, None, 0, None)
    start = 14.0 if variable == "head" else 0.0
    values = np.array([[start, value] for value in members] + [[NAN, NAN]] * failed)
    number, scale = np.arange(len(values)), Scale(names, np.full(2, -np.inf), values[0], np.ones(2))
    shortage = number < stopped + cut, number < stopped
    spread = SampledSpread(number >= len(members), *shortage, scale, values)
    dry = DryRange.of(names, np.full(2, 10.0), np.full(2, 14.0))
    limits = Limits(np.full(2, upper), np.full(2, lower), dry, np.full(2, screen))
    reported, ahead = np.array([start, reported]), np.array([False, True])
    (found,) = answers(probes, reported, spread, ahead, limits, np.zeros((2, 2)))
    edges = [edge[1] for edge in band(spread, reported, np.arange(2), dry)]
    mapped = chance_of_passing(spread, limits)[1]
    return {key: own[0] for key, own in found.items()} | {"band": edges, "mapped": mapped}


@pytest.mark.parametrize(("passing", "verdict"), [(19, "likely to pass"), (12, "within")])
def test_a_forecast_is_not_called_within_against_nearly_all_its_members(passing, verdict):
    found = judged([300] * passing + [100] * (20 - passing), 200, upper=250)
    assert (found["verdict"], found["chance"]) == (verdict, passing / 20)


def test_failed_members_are_not_counted_as_below_the_limit():
    found = judged([300] * 6, 300, upper=250, failed=4)
    assert np.isnan([found["chance"], found["mapped"]]).all()
    assert (found["chance_lower"], found["chance_upper"], found["band"]) == (0.6, 1, [300, 300])
    assert found["first_above_upper"] == pytest.approx(250 / 300)


def test_a_failure_too_rare_to_move_the_chance_counts_against_the_well():
    found = judged([300] * 50 + [0] * 149, 100, upper=250, failed=1)
    assert found["chance"] == found["mapped"] == 0.255


@pytest.mark.parametrize(
    ("variable", "wet", "limit", "chances"),
    [
        ("drawdown", 2, {"upper": 3}, (0.3, 0.3)),
        ("drawdown", 2, {"upper": 5}, (0, 0.3)),
        ("head", 12, {"lower": 11}, (0.3, 0.3)),
        ("head", 12, {"lower": 9}, (0, 0.3)),
        ("head", 12, {"upper": 15}, (0, 0)),
        ("head_change", -2, {"lower": -3}, (0.3, 0.3)),
        ("concentration", 2, {"upper": 3}, (0, 0.3)),
    ],
)
def test_dry_members_count_at_the_bottom_of_the_screen(variable, wet, limit, chances):
    found = judged([wet] * 7 + [NAN] * 3, wet, variable, **limit)
    assert (found["chance_lower"], found["chance_upper"]) == chances
    assert np.isnan(found["chance"]) == (chances[0] != chances[1])
    farthest = {"drawdown": 4, "head": 10, "head_change": -4, "concentration": wet}[variable]
    assert found["band"] == sorted([wet, farthest])


def test_members_whose_pump_stops_are_not_counted_as_within_the_limit():
    found = judged([0.1] * 2 + [3] * 8, 3, "drawdown", upper=1, stopped=2)
    assert (found["chance_lower"], found["chance_upper"], found["band"]) == (0.8, 1, [3, 3])


def test_members_whose_pump_is_cut_back_are_undecided_but_stay_in_the_band():
    found = judged([3] * 2 + [1] * 8, 1, "drawdown", upper=4, cut=2)
    assert (found["chance_lower"], found["chance_upper"], found["band"]) == (0, 0.2, [1, 3])


@pytest.mark.parametrize(("limit", "verdict"), [(4.5, "passes"), (6, "dries before the limit")])
def test_a_well_that_is_dry_in_a_wet_cell_passes_only_what_the_cell_shows(limit, verdict):
    found = judged([5] * 10, 5, "drawdown", upper=limit, screen=True)
    assert (found["verdict"], found["first_dry"], found["chance_dry"]) == (verdict, 1, 1)
    assert judged([5] * 10, 5, "drawdown", upper=6)["verdict"] == "within"


def test_a_dry_well_that_the_wells_table_lacks_is_left_out(read):
    found = read("well,time,head\nA,1,15\nOLD,1,dry\n")
    assert found.names == ["A"] and sum(found.left_out.values()) == 1


def test_a_peak_between_the_evenly_spaced_times_is_found(tmp_path):
    """Every fiftieth of the forecast falls in a winter, and the well pumps only in summer."""
    seasons = [{"length": 100, "recharge": 4e-4}] * 100
    pump = {"x": 50, "y": 50, "rate": -100, "periods": list(range(21, 100, 2))}
    aquifer = VALLEY | {"periods": seasons, "wells": [pump]}
    case = Case(tmp_path, aquifer, parameters=known("recharge", "head_offset.RIV"))
    case.sample(case.rows("head", [1000]), {"head": 0.02})
    results = case.run(forecast={"variables": ["drawdown"], "limits": {"drawdown": 1}})
    assert results.forecast["value"].abs().max() < 1e-6
    assert results.answers.set_index("well").loc["W1", ["verdict", "chance"]].tolist() == [
        "passes",
        1,
    ]


@pytest.fixture
def valley(tmp_path):
    """Its recharge halves after the record, and the baseflow falls from 240 to 120 m3/d."""
    case = Case(tmp_path, gauges=[STREAM], parameters={"k": {"initial": 3}} | known("recharge"))
    case.sample(case.rows("head", [1000]), {"head": 0.02})
    drought = case.variant("drought", periods=[{"length": 1000, "recharge": 2e-4}])
    return case, drought


def test_lower_limits_of_head_and_flow(valley, tmp_path):
    case, drought = valley
    heads = case.run().forecast.query("variable == 'head'").set_index("well")["value"]
    least = 22 + (heads["W5"] + heads["W6"] - 44) / 2
    forecast = {"lower_limits": {"head": least, "flow": 200}}
    results = case.run({"out": tmp_path / "out"}, scenarios=[drought], forecast=forecast)
    found = results.answers.fillna({"scenario": ""}).set_index(["scenario", "well"])
    assert found.loc[("", "stream"), ["lowest", "chance"]].tolist() == pytest.approx([240, 0])
    assert found.loc[("drought", "stream"), ["lowest", "chance"]].tolist() == pytest.approx(
        [120, 1]
    )
    passing = found.loc[""].query("verdict == 'passes'")
    assert passing.index.tolist() == ["W6", "W7", "W8", "W9"]
    assert (passing["chance"] > 0.9).all() and (passing["first_below"] == 0).all()
    page = text_of(tmp_path / "out")
    assert 'Under "drought", it is forecast to be 120 m³/day' in page
    assert re.findall(r"which is (?:not )?below 200 m³/day", page) == [
        "which is not below 200 m³/day",
        "which is below 200 m³/day",
    ]
    assert f"fall below {least:g} m at 4 of 9 wells" in page
    assert "Chance below" in page and "The chance that head will fall below" in page
    assert "flow_sign" not in results.summary["cautions"]


def test_heads_alone_give_no_assurance_of_a_least_flow(valley):
    """Only a known recharge makes the baseflow known, since heads show just its ratio to K."""
    changes = {"parameters": {"recharge": None}, "forecast": {"lower_limits": {"flow": 200}}}
    (stream,) = valley[0].run(**changes).answers.query("well == 'stream'").itertuples()
    assert stream.lowest == pytest.approx(240) and 0.2 < stream.chance < 0.45


def test_between_two_limits_the_answer_quotes_the_one_that_is_passed(valley):
    results = valley[0].run(forecast={"limits": {"head": 40}, "lower_limits": {"head": 23}})
    said = sentences(Focus(Spotlight(results)))[0]
    assert said.startswith("At W9, head is forecast to be") and "which is below 23 m" in said


def test_a_limit_brings_its_variable_into_the_forecast(valley):
    results = valley[0].run(forecast={"variables": ["flow"], "lower_limits": {"head": 23}})
    assert results.summary["reported"] == ["flow", "head"]


def test_a_least_flow_of_the_wrong_sign_is_pointed_out(valley):
    gauge = {"name": "stream", "package": "RIV"}
    results = valley[0].run(gauges=[gauge], forecast={"lower_limits": {"flow": 200}})
    assert 'positive = "out"' in results.summary["cautions"]["flow_sign"]


def test_limits_that_cross_are_refused(valley):
    with pytest.raises(InputError, match="lower limit of head is not below"):
        valley[0].study(forecast={"limits": {"head": 20}, "lower_limits": {"head": 21}})


def test_members_whose_forecast_fails_are_counted_openly(valley, tmp_path, monkeypatch):
    case, drought = valley
    real = BuiltinSimulator.run
    usual = case.run().maps["conductivity"].mean()

    def failing(self, runs, rows):
        """In the drought, where the first cell's K strays above the calibrated value."""
        is_drought = self.aquifer.properties["recharge"].values.max() < 3e-4
        return [
            RunError("no convergence")
            if is_drought and np.ptp(run["conductivity"]) and run["conductivity"][0] > usual
            else outcome
            for run, outcome in zip(runs, real(self, runs, rows), strict=True)
        ]

    monkeypatch.setattr(BuiltinSimulator, "run", failing)
    results = case.run(
        {"out": tmp_path / "out"},
        scenarios=[drought],
        forecast={"lower_limits": {"flow": 200}},
        uncertainty={"method": "ensemble", "members": 20},
    )
    failed = results.summary["bands"]["failed_members"]["drought"]
    assert 2 < failed < 18
    assert f'{failed} under "drought"' in results.summary["cautions"]["failed_members"]
    base, dry = results.answers.query("well == 'stream'").itertuples()
    assert base.chance == 0 and np.isnan(dry.chance)
    assert (dry.chance_lower, dry.chance_upper) == pytest.approx((1 - failed / 20, 1))
    assert f"{1 - failed / 20:.0%} to 100%" in text_of(tmp_path / "out")
