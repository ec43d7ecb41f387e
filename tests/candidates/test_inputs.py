"""Which of a deck's inputs are uncertain, which are calibrated, and what that does to the bands."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers.described import STREAM, VALLEY, Case, known, refitted

from gwcv.errors import InputError
from gwcv.site.reading import read_site

PERIOD = VALLEY["periods"][0]
WELL = {"x": 450, "y": 250, "rate": -50}
POND = {"x": [100, 200], "y": [200, 400], "infiltration": 1e-3, "concentration": 800}
PUMPED = VALLEY | {"periods": [PERIOD, PERIOD], "wells": [WELL]}
LEAKING = PUMPED | {
    "sources": [POND],
    "transport": {"porosity": 0.1, "dispersivity": [30, 6, 1], "step": 100},
}
OF_FLOW = {"recharge", "conductance of RIV", "level of RIV", "pumping of WEL"}
OF_SOLUTE = {"porosity", "dispersivity", "source", "start of the source"}
FUTURE = {"future recharge", "future level of RIV"}
SEEN = OF_FLOW | OF_SOLUTE


def unsimulated(folder, aquifer, variable, times=(500, 1000)):
    case = Case(folder, aquifer)
    rows = pd.DataFrame(case.rows(variable, times), columns=["well", "time", "variable"])
    case.save(rows.assign(value=23 + 0.1 * np.arange(len(rows))))
    return case


def words(inputs):
    return {own.words for own in inputs}


def roles(site, number=0):
    """A candidate's calibrated blocks other than K, by property, and its held inputs in words."""
    candidate = site.rungs[number].candidate
    blocks = [b.property + " start" * (b.names == ("start",)) for b in candidate.blocks[1:]]
    assert len(set(blocks)) == len(blocks)
    return set(blocks), words(site.held_inputs(candidate))


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    """The site of a study with these changes. Its samples end with the first of two periods."""
    case = unsimulated(tmp_path_factory.mktemp("leaking"), LEAKING, "concentration")
    return lambda **changes: read_site(case.study(**changes))


EVERY_BLOCK = {
    *("recharge", "conductance:RIV", "level:RIV", "pumping:WEL"),
    *("porosity", "dispersivity", "source", "source start"),
}


def test_every_input_is_listed_with_its_key_and_its_prior(leaking):
    inputs = leaking().inputs
    assert words(inputs) == SEEN | FUTURE and words(o for o in inputs if not o.seen) == FUTURE
    found = {o.key: 10**o.spread if o.block.logarithmic else o.spread for o in inputs if o.seen}
    assert found == pytest.approx(
        {
            "recharge": 1.5,
            "conductance.RIV": 3,
            "head_offset.RIV": 0.5,
            "pumping.WEL": 1.15,
            "porosity": 1.3,
            "dispersivity": 2,
            "source": 2,
            "source_start": 0.15 * 1000,
        }
    )


@pytest.mark.parametrize(
    ("changes", "calibrated", "held"),
    [
        ({}, EVERY_BLOCK, FUTURE),
        ({"parameters": {}}, set(), SEEN | FUTURE),
        ({"parameters": {"calibrate_rest": True}}, EVERY_BLOCK, FUTURE),
        ({"parameters": {"source": {}}}, {"source"}, (SEEN | FUTURE) - {"source"}),
        ({"parameters": {"recharge": {}}}, {"recharge"}, (SEEN | FUTURE) - {"recharge"}),
        (
            {"parameters": {"source_start": {}, "pumping": {"WEL": {}}}},
            {"source start", "pumping:WEL"},
            (SEEN | FUTURE) - {"start of the source", "pumping of WEL"},
        ),
        (
            {"parameters": known("recharge", "source_start")},
            set(),
            (SEEN | FUTURE) - {"recharge", "future recharge", "start of the source"},
        ),
        (
            {"parameters": known("porosity", "pumping.WEL") | {"calibrate_rest": True}},
            EVERY_BLOCK - {"porosity", "pumping:WEL"},
            FUTURE,
        ),
        ({"parameters": {"porosity": {"spread": 2}, "calibrate_rest": True}}, EVERY_BLOCK, FUTURE),
    ],
)
def test_the_table_decides_what_is_calibrated_held_or_fixed(leaking, changes, calibrated, held):
    assert roles(leaking(**changes)) == (calibrated, held)


def test_a_candidates_own_table_holds_the_inputs_of_every_candidate(leaking):
    own = {"porosity": {}} | known("dispersivity")
    site = leaking(candidates=[{"zones": [1, 1]}, {"zones": [1, 2], "parameters": own}])
    assert roles(site, 0) == (set(), SEEN | FUTURE)
    assert roles(site, 1) == ({"porosity"}, (SEEN | FUTURE) - {"porosity", "dispersivity"})


def test_an_input_that_only_the_forecast_feels_is_held_and_not_calibrated(tmp_path):
    case = unsimulated(tmp_path, LEAKING, "head")
    site = read_site(case.study(forecast={"variables": ["concentration"]}))
    of_flow = {"recharge", "conductance:RIV", "level:RIV", "pumping:WEL"}
    assert roles(site) == (of_flow, OF_SOLUTE | FUTURE)
    assert words(read_site(case.study(forecast={"variables": ["head"]})).inputs) == OF_FLOW | FUTURE


def test_storage_and_anisotropy_are_listed_where_they_act(tmp_path):
    layered = PUMPED | {"grid": VALLEY["grid"] | {"bottoms": [10, 0]}}
    layered["periods"] = [PERIOD, PERIOD | {"steady": False}]
    for end, is_seen in ((1000, False), (2000, True)):
        inputs = read_site(unsimulated(tmp_path, layered, "head", [500, end]).study()).inputs
        seen = {own.key: own.seen for own in inputs}
        assert seen["anisotropy"] and seen["specific_storage"] == is_seen
        assert "specific_yield" not in seen


def test_a_start_cannot_be_calibrated_without_a_source(tmp_path):
    case = unsimulated(tmp_path, PUMPED, "head")
    with pytest.raises(InputError, match=r"Remove \[parameters.source_start\]"):
        len(read_site(case.study(parameters={"source_start": {}})).rungs)


def test_a_wrong_pumping_rate_is_recovered(tmp_path):
    case = Case(tmp_path, PUMPED, parameters=known("k") | {"pumping": {"WEL": {}}})
    case.sample(case.rows("head", [1000]), {"head": 0.002}, wells=[WELL | {"rate": -60}])
    assert refitted(case.run()) == pytest.approx({("pumping:WEL", "all"): 1.2}, rel=0.01)


@pytest.mark.parametrize("delay", [-200, 200])
def test_a_wrong_start_of_the_source_is_recovered(tmp_path, delay):
    def starting(period):
        """The pond infiltrates throughout, and is dirty from this period on."""
        clean = POND | {"concentration": 0, "periods": list(range(1, period))}
        return [clean, POND | {"periods": list(range(period, 11))}]

    aquifer = LEAKING | {"periods": [PERIOD | {"length": 200}] * 10, "sources": starting(3)}
    case = Case(tmp_path, aquifer, parameters=known("k") | {"source_start": {}})
    rows = case.rows("concentration", range(800, 2001, 200))
    case.sample(rows, {"concentration": 0.01}, sources=starting(3 + delay // 200))
    results = case.run(errors={"concentration": {"absolute": 0.01}})
    assert refitted(results) == pytest.approx({("source", "start"): delay}, abs=2)


def test_future_recharge_widens_the_bands_but_a_well_that_a_scenario_adds_is_exact(tmp_path):
    study = {"gauges": [STREAM], "forecast": {"every": 500}}
    study["errors"] = {"head": {"absolute": 0.01}, "flow": {"absolute": 1}}
    case = Case(tmp_path, PUMPED, **study)
    case.sample([*case.rows("head", [500, 1000]), ("stream", 1000, "flow")], {"head": 0.01})
    added = {"x": 750, "y": 450, "rate": -30, "periods": [2]}
    results = case.run(scenarios=[case.variant("more", wells=[WELL, added])])

    def widths(results):
        curve = results.curve.query("well == 'W1'").set_index("time")
        return (curve["upper"] - curve["lower"])[[1000, 2000]]

    # The mound at W1 is in proportion to the recharge, whose prior is a factor of 1.5.
    past, future = widths(results)
    assert past < 0.1 and future > 2
    settled = known("recharge", "head_offset.RIV") | {"calibrate_rest": True}
    past, future = widths(case.run(parameters=settled))
    assert future == pytest.approx(past, rel=1e-3)
    # In a steady state the stream gives up all that is pumped, whatever the other inputs are.
    last = results.scenarios.query("well == 'stream' and time == 2000")
    np.testing.assert_allclose(last[["change_lower", "change", "change_upper"]], -30, atol=0.01)


@pytest.mark.programs("mf6")
@pytest.mark.parametrize(
    ("holder", "kind", "change", "name"),
    [("npf", "TVK6", "K 9", "conductivity"), ("sto", "TVS6", "SS 1e-3", "specific_storage")],
)
def test_a_property_that_the_deck_changes_in_time_stays_fixed(tmp_path, holder, kind, change, name):
    periods = [{"length": 500, "recharge": 4e-4, "steady": steady} for steady in (True, False)]
    case = Case(tmp_path, VALLEY | {"periods": periods, "specific_storage": 1e-3}, "modflow6")
    case.sample(case.rows("head", [500, 1000]), {"head": 0.02})
    read_site(case.study()).deck.write(tmp_path / "deck", {})
    (package,) = (tmp_path / "deck").glob(f"*.{holder}")
    (tmp_path / "deck" / "later.txt").write_text(f"BEGIN period 2\n1 2 3 {change}\nEND period\n")
    option = f"BEGIN options\n{kind} FILEIN later.txt"
    package.write_text(re.sub("(?i)BEGIN options", option, package.read_text()))
    model = {"aquifer": None, "program": None, "flow": str(tmp_path / "deck" / "mfsim.nam")}
    results = case.run(model=model, parameters=None)
    assert name not in {*results.parameters["property"]} and len(results.parameters)
    assert f"the {name.replace('_', ' ')} that changes" in results.summary["cautions"]["unvaried"]
