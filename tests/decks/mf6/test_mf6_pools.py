"""What the translation of lakes and multi-aquifer wells expresses, and what it refuses."""

import re

import numpy as np
import pytest
from helpers.mf6_typed import arrays, blocks, timing, typed

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.quantities import HEAD
from gwcv.simulators.builtin.coverage import uncovered

WELL = {
    "DIMENSIONS": "NMAWWELLS 1",
    "PACKAGEDATA": "1 0.5 -20 10 THIEM 1",
    "CONNECTIONDATA": "1 1 1 3 4 0 0 0 0",
}
LAKES = {
    "DIMENSIONS": "NLAKES 2\nNOUTLETS 0\nNTABLES 0",
    "PACKAGEDATA": "2 11 1\n1 12 2",
    "CONNECTIONDATA": "2 1 1 3 6 VERTICAL 0.03 0 0 0 0\n"
    "1 2 1 3 5 HORIZONTAL 0.02 0 0 50 100\n1 1 1 3 4 VERTICAL 0.01 0 0 0 0",
}
THREE_PERIODS = timing(*[(10, 1)] * 3)


def reasons(folder, **files):
    return uncovered(typed(folder, **files).aquifer, [HEAD])


def test_every_reason_is_given_at_once_beside_a_near_translation(tmp_path):
    period = "1 RATE rates\n1 HEAD_LIMIT 3\n1 SHUT_OFF 1 2\n1 FLOWING_WELL 9 5 1\n1 NOVEL 4"
    files = {
        "flow_maw": blocks(OPTIONS="NON_VERTICAL_WELLS\nPRINT_HEAD", **WELL, PERIOD_1=period),
        "flow_lak": blocks(OPTIONS="IMPLICIT\nSURFDEP 1", **LAKES, PERIOD_1="2 RUNOFF -1"),
    }
    of_wells = [
        "the NON_VERTICAL_WELLS option",
        "the NOVEL setting",
        "a RATE with no value in some time steps",
        "the SHUT_OFF setting",
        "flowing wells with a HEAD_LIMIT",
        "flowing wells without the FLOWING_WELLS option",
    ]
    assert reasons(tmp_path, **files) == [
        *(f"{reason} in the MAW package" for reason in of_wells),
        "the IMPLICIT option in the LAK package",
        "negative flows in the LAK package",
    ]
    assert typed(tmp_path, **files).aquifer.boundaries.keys() >= {"MAW-1", "LAK-1"}


def test_a_mover_is_refused_only_if_there_is_one(tmp_path):
    lakes = blocks(OPTIONS="MOVER", **LAKES)
    assert reasons(tmp_path, flow_lak=lakes) == []
    assert reasons(tmp_path, flow_lak=lakes, flow_mvr=blocks(OPTIONS="")) == ["the MVR package"]


@pytest.mark.parametrize(("second", "is_refused"), [("STEADY-STATE", True), ("TRANSIENT", False)])
def test_a_level_is_not_carried_over_a_steady_period(tmp_path, second, is_refused):
    periods = {"PERIOD_1": "TRANSIENT", "PERIOD_2": second, "PERIOD_3": "TRANSIENT"}
    found = reasons(
        tmp_path,
        clock_tdis=THREE_PERIODS,
        flow_sto=blocks(GRIDDATA=arrays(iconvert=0, ss=1e-3), **periods),
        flow_lak=blocks(**LAKES, PERIOD_2="1 STATUS INACTIVE", PERIOD_3="1 STATUS ACTIVE"),
    )
    assert bool(found) == is_refused


def test_connections_take_their_own_leakance_in_the_order_of_their_numbers(tmp_path):
    deck = typed(tmp_path, flow_lak=blocks(**LAKES))
    (lakes,) = deck.aquifer.boundaries["LAK-1"]
    assert (lakes.cells.tolist(), lakes.owner.tolist()) == ([17, 18, 19], [0, 0, 1])
    assert lakes.start.tolist() == [12, 11]
    own = {name: Dual(found.values) for name, found in deck.properties.items()}
    expected = (1 / np.array([0.01, 0.02, 0.03]) + np.array([5, 50, 5]) / 50) / [1e4, 1e3, 1e4]
    assert lakes.resistance(own).value == pytest.approx(expected)


def test_a_connection_without_a_bed_has_only_the_aquifers_resistance(tmp_path):
    deck = typed(tmp_path, flow_lak=blocks(**LAKES).replace("0.02", "NONE").replace("0.03", "0"))
    own = {name: Dual(found.values) for name, found in deck.properties.items()}
    resistance = deck.aquifer.boundaries["LAK-1"][0].resistance(own).value
    assert resistance == pytest.approx([100.1 / 1e4, 1 / 1e3, 0])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"PACKAGEDATA": "1 11 1\n1 12 2"}, "one line for each number from 1 to 2"),
        ({"CONNECTIONDATA": "3 1 1 3 6 VERTICAL 0.03 0 0 0 0"}, "has no number 3"),
        ({"PERIOD_1": "3 RAINFALL 0.1"}, "not a whole setting"),
        ({"PERIOD_1": "1 RAINFALL"}, "not a whole setting"),
    ],
)
def test_input_that_cannot_be_followed_is_a_reason_with_its_line(tmp_path, wrong, message):
    (reason,) = reasons(tmp_path, flow_lak=blocks(**LAKES | wrong))
    assert re.match(f"LAK input that gwcv cannot follow .*flow.lak.*line.*{message}", reason)


def test_a_well_that_cannot_be_followed_hides_no_other_reason(tmp_path):
    files = {
        "flow_maw": blocks(**WELL, PERIOD_1="2 RATE -5"),
        "flow_lak": blocks(OPTIONS="IMPLICIT", **LAKES),
    }
    of_well, of_lake = reasons(tmp_path, **files)
    assert of_well.startswith("MAW input that gwcv cannot follow")
    assert of_lake == "the IMPLICIT option in the LAK package"
    assert typed(tmp_path, **files).aquifer.omitted_boundaries.keys() == {"MAW-1"}
