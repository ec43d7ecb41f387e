"""Flows, masses, drawdowns and differences, as samples and as forecasts."""

import numpy as np
import pandas as pd
import pytest
from helpers.described import PROGRAMS, STREAM, VALLEY, WELLS, Case, refitted
from helpers.sites import edit

import gwcv
from gwcv.decks.builders.build import build_deck
from gwcv.errors import InputError
from gwcv.monitoring.units import factor
from gwcv.site.reading import read_site
from gwcv.study.aquifer import read_aquifer

PERIOD = VALLEY["periods"][0]
UNKNOWN = {"k": {"initial": 15.0}, "recharge": {"initial": 1.5e-4}}


def by_well(table):
    return table.set_index("well")["value"].to_dict()


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("parameters", [UNKNOWN, {"recharge": {}}], ids=["values", "multipliers"])
def test_one_baseflow_separates_k_from_recharge(tmp_path, parameters, program):
    """The deck has K = 15 and recharge 1.5e-4; the truth 5 and 4e-4."""
    deck = {"conductivity": {"zones": [[15]]}, "periods": [PERIOD | {"recharge": 1.5e-4}]}
    deck |= {"rivers": [], "boundaries": [{"side": "east", "head": 22}]}
    gauges = [STREAM | {"package": "CHD"}]
    case = Case(tmp_path, VALLEY | deck, program, gauges=gauges, parameters=parameters)
    rows = [*case.rows("head", [1000]), ("stream", 1000, "flow")]
    table = case.sample(
        rows, {"head": 0.02, "flow": 5}, conductivity=VALLEY["conductivity"], periods=[PERIOD]
    )
    results = case.run()
    assert "inseparable" not in results.summary["cautions"]
    k, recharge = np.array(list(refitted(results).values()))
    if parameters is not UNKNOWN:
        k, recharge = 15 * k, 1.5e-4 * recharge
    assert (k, recharge) == pytest.approx((5, 4e-4), rel=0.1)
    case.save(table.query("variable == 'head'"))
    assert "cannot separate K from recharge" in case.run().summary["cautions"]["inseparable"]


def test_three_properties_that_only_trade_off_together_are_named(tmp_path):
    case = Case(tmp_path, parameters=UNKNOWN | {"conductance": {"RIV": {"initial": 50}}})
    case.sample(case.rows("head", [1000]), {"head": 0.005})
    caution = case.run().summary["cautions"]["inseparable"]
    assert "cannot separate K from recharge and conductance of RIV" in caution


@pytest.mark.parametrize("scheme", [None, "rolling-origin"])
def test_one_late_baseflow_joins_only_the_final_fit_of_a_rolling_origin(tmp_path, scheme):
    case = Case(tmp_path, gauges=[STREAM], parameters=UNKNOWN)
    case.sample(
        [*case.rows("head", range(100, 1000, 200)), ("stream", 900, "flow")], {"head": 0.02}
    )
    results = case.run(validation={"scheme": scheme})
    assert results.summary["scheme"] == (scheme or "wells-and-times")
    assert set(results.held_out["variable"]) == {"head"}
    assert list(refitted(results).values()) == pytest.approx([5, 4e-4], rel=0.1)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_gauge_sums_its_own_cells(tmp_path, program):
    """Each of the six rows drains 40 m3/d."""
    np.savetxt(tmp_path / "reaches.txt", np.repeat([[1], [2], [2], [2], [2], [0]], 10, 1), "%d")
    limits = {
        "all": ({}, 240),
        "inward": ({"positive": "in"}, -240),
        "cells": ({"cells": [[1, 1, 10], [1, 4, 10]]}, 80),
        "area": ({"x": [0, 1000], "y": [0, 300]}, 120),
        "zone": ({"zones": "reaches.txt", "zone": 2}, 160),
        "zones": ({"zones": "reaches.txt"}, 200),
        "rain": ({"package": "RCH", "positive": "in", "x": [0, 100]}, 24),
    }
    gauges = [STREAM | {"name": name} | given for name, (given, _) in limits.items()]
    case = Case(tmp_path, program=program, gauges=gauges)
    found = by_well(case.sample([(name, 1000, "flow") for name in limits]))
    assert found == pytest.approx({name: flow for name, (_, flow) in limits.items()}, rel=1e-4)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"package": "DRN"}, "takes in nothing of DRN"),
        ({"x": [0, 500]}, "takes in nothing of RIV"),
        ({"cells": [[1, 7, 10]]}, "outside the grid"),
        ({"cells": [[1, 10]]}, r"Give each as \[layer, row, column\]"),
        ({"cells": [[1, 1, 10], [1, 1, 9]]}, r"\[1, 1, 9\], which has no RIV"),
        ({"name": "w1"}, "Rename one"),
    ],
)
def test_a_wrong_gauge_is_refused(tmp_path, given, words):
    case = Case(tmp_path)
    case.sample(case.rows("head", [1000]))
    with pytest.raises(InputError, match=words):
        read_site(case.study(gauges=[STREAM | given]))


def test_check_states_the_sign_and_converts_flows(tmp_path, gwcv_cli):
    flows = {"more": [{"samples": "flows.csv"}]}
    case = Case(tmp_path, gauges=[STREAM])
    case.sample(case.rows("head", [1000]))
    (tmp_path / "flows.csv").write_text("Station,Time,Baseflow (L/s)\nStream,1000,2.5\n")
    case = Case(tmp_path, gauges=[STREAM], observations=flows)
    said = gwcv_cli("check", case.path).out
    assert "stream: 6 cells of RIV; flow out of the aquifer is positive" in said
    assert "216 to 216 m³/day; the starting model's mean error is +24 " in said
    edit(case.path, ', "positive" = "out"', "")
    finished = gwcv_cli("check", case.path)
    assert finished.status == 2
    assert 'Set positive = "out"' in finished.err


@pytest.mark.parametrize(
    ("unit", "cubic_metres_a_day"),
    [
        *((unit, 86.4) for unit in ("L/s", "l/sec", "L s-1", "lps", "litres per second")),
        *((unit, 86400) for unit in ("m³/s", "m^3/s", "cumecs")),
        *((unit, 1000) for unit in ("ML/d", "Ml/day", "megalitres/day")),
        ("mL/min", 1.44e-3),
        ("ml/min", 1.44e-3),
        ("mL/d", 1e-6),
        ("cfs", 2446.576),
        ("gpm", 5.450993),
        ("ac-ft/yr", 3.377089),
    ],
)
def test_flow_units(unit, cubic_metres_a_day):
    assert factor(unit, "m³/day") == pytest.approx(cubic_metres_a_day, rel=1e-6)


@pytest.mark.programs("mf6")
def test_a_column_of_an_observation_file_is_sampled(tmp_path):
    case = Case(tmp_path)
    heads = by_well(case.sample(case.rows("head", [1000])))
    build_deck(read_aquifer(tmp_path / "base.toml"), "modflow6").write(tmp_path / "deck", {})
    edit(tmp_path / "deck/flow.nam", "END packages", "  OBS6 flow.obs\nEND packages")
    (tmp_path / "deck/flow.obs").write_text(
        "BEGIN continuous FILEOUT pond.csv\n  pond HEAD 1 6 1\nEND continuous\n"
    )
    # A stage may stand among the heads.
    case.save(pd.DataFrame({"well": ["W1", "lake"], "time": 1000, "head": 25}))
    table = gwcv.simulate(
        case.study(
            model={"aquifer": None, "program": None, "flow": "deck/mfsim.nam"},
            gauges=[{"name": "lake", "column": "pond"}],
        )
    )
    assert list(table["variable"]) == ["head", "stage"]
    np.testing.assert_allclose(table["value"], heads["W1"], rtol=1e-6)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("reference", [0, 1200])
def test_drawdown_change_and_difference_follow_from_the_heads(tmp_path, reference, program):
    aquifer = VALLEY | {
        "specific_storage": 1e-3,
        "grid": VALLEY["grid"] | {"bottoms": [10, 0]},
        "periods": [PERIOD, PERIOD | {"steady": False, "steps": 10}],
        "wells": [{"x": 450, "y": 350, "layer": 2, "rate": -100, "periods": [2]}],
    }
    wells = pd.concat([WELLS[4:5], WELLS[4:5].assign(well="deep", layer=2)])
    study = {"differences": [{"name": "nest", "well": "W5", "minus": "deep"}]}
    case = Case(
        tmp_path, aquifer, program, wells, observations={"reference_time": reference}, **study
    )
    rows = [("W5", 1650, variable) for variable in ("head", "drawdown", "head_change")]
    rows += [("W5", reference, "head"), ("deep", 1650, "head"), ("nest", 1650, "head_difference")]
    head, drawdown, change, before, deep, difference = case.sample(rows)["value"]
    assert min(drawdown, difference) > 0.005
    expected = before - head, head - before, head - deep
    assert (drawdown, change, difference) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_mass_removed_ends_as_all_that_was_there(tmp_path, program):
    aquifer = VALLEY | {
        "periods": [PERIOD | {"length": 100_000}],
        "wells": [{"x": 650, "y": 250, "rate": -60}],
        "plumes": [{"x": [200, 400], "y": [200, 400], "concentration": 5}],
        "transport": {"porosity": 0.1, "dispersivity": [30, 6, 1], "step": 1000},
    }
    gauges = [{"name": n, "package": n, "measures": ["mass_removed"]} for n in ("RIV", "WEL")]
    case = Case(tmp_path, aquifer, program, gauges=gauges)
    removed = case.sample([(name, 100_000, "mass_removed") for name in ("RIV", "WEL")])["value"]
    assert removed.min() > 50
    assert removed.sum() == pytest.approx(200 * 200 * 20 * 0.1 * 5e-3, rel=1e-3)
