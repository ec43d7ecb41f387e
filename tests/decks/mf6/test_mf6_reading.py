"""MODFLOW 6 input that is easily misread, each with the value that MODFLOW takes from it."""

import struct
from datetime import datetime

import numpy as np
import pytest
from helpers.mf6_typed import (
    PLAN,
    SOLVER,
    arrays,
    blocks,
    grid,
    listed,
    recharge,
    reopened,
    simulated,
    timing,
    typed,
)
from helpers.sites import edit

from gwcv.errors import InputError
from gwcv.execution.records import fingerprint
from gwcv.study.solver import Solver

real = pytest.mark.programs("mf6")
EAST = [PLAN + 20]


def binary_array(value):
    header = struct.pack("<2i2d16s3i", 1, 1, 1, 1, b"ARRAY", 7, 5, 1)
    return header + np.full(PLAN, value, "<f8").tobytes()


def total(deck, package, times, properties=None):
    cells = deck.flow_packages[package].cells
    return simulated(deck, f"flow:{package}", cells, times, properties).sum(axis=1)


@real
@pytest.mark.parametrize("name", ["iron", "14C", "end-member", "\u00b5g"])
def test_an_auxiliary_array_may_have_any_name(tmp_path, name):
    period = f"{arrays(recharge=5e-4)}\n{name}\nOPEN/CLOSE aux.bin (BINARY)"
    deck = typed(
        tmp_path / "named",
        "coupled",
        flow_rch=recharge(period, auxiliary=name),
        solute_ssm=blocks(SOURCES=f"RCH-1 AUX {name}"),
        aux_bin=binary_array(50),
    )
    source = deck.properties["source"].values
    assert source.tolist() == [50] * PLAN
    expected = simulated(typed(tmp_path / "plain", "coupled"), "concentration", EAST, [200])
    found = simulated(deck, "concentration", EAST, [200], {"source": 2 * source})
    assert found == pytest.approx(expected)


def test_an_auxiliary_column_may_share_a_name_with_the_packages_own(tmp_path):
    deck = typed(tmp_path, flow_drn=listed("1 1 7 3 50 99", options="AUXILIARY elev"))
    assert deck.properties["level:DRN-1"].values.tolist() == [3]


@real
@pytest.mark.parametrize(("opened", "cells"), [("", [6, 34]), ("END PERIOD\n1 2 7 1 1", [6])])
def test_lines_after_an_opened_file_stay(tmp_path, opened, cells):
    lines = listed("OPEN/CLOSE ghb.txt", "1 5 7 4 50")
    deck = typed(tmp_path, flow_ghb=lines, ghb_txt=f"1 1 7 12 50\n{opened}")
    own = deck.properties["conductance:GHB-1"]
    assert own.cells.tolist() == cells
    nudged = {"conductance:GHB-1": own.values * (1 + 1e-9)}
    assert total(deck, "GHB-1", [200], nudged) == pytest.approx(total(deck, "GHB-1", [200]))
    deck.write(tmp_path / "copy", nudged)
    assert reopened(tmp_path / "copy").properties["conductance:GHB-1"].cells.tolist() == cells


def test_a_word_may_touch_a_file_names_closing_quote(tmp_path):
    period = "recharge\nOPEN/CLOSE 'rain.bin'(BINARY)"
    deck = typed(tmp_path, flow_rch=recharge(period), rain_bin=binary_array(1e-3))
    assert set(deck.properties["recharge"].values) == {1e-3}


def test_settings_after_an_opened_file_stay(tmp_path):
    clock = timing((1, 1), options="OPEN/CLOSE unit.txt\nSTART_DATE_TIME 2020-01-01")
    deck = typed(tmp_path, clock_tdis=clock, unit_txt="TIME_UNITS days")
    assert (deck.time_unit, deck.start) == ("days", datetime(2020, 1, 1))


@pytest.fixture
def omitting(tmp_path):
    """One layer, whose second period gives new recharge but not its salt."""
    upper = grid("idomain LAYERED\nCONSTANT 1\nCONSTANT 0")
    return typed(
        tmp_path,
        "coupled",
        flow_dis=upper,
        solute_dis=upper,
        flow_chd=listed(*(f"1 {row} 1 10" for row in range(1, 6))),
        flow_rch=recharge(arrays(recharge=1e-3, salt=50), arrays(recharge=1.2e-3)),
        clock_tdis=timing((1000, 5), (1000, 5)),
    )


def test_an_omitted_auxiliary_array_is_stated_for_versions_that_would_zero_it(tmp_path, omitting):
    omitting.write(tmp_path / "copy", {})
    second = (tmp_path / "copy" / "flow.rch").read_text().split("BEGIN PERIOD 2")[1]
    assert arrays(salt=50) in second


@real
def test_an_omitted_auxiliary_array_keeps_its_values(omitting):
    assert simulated(omitting, "concentration", [18], [2000]) == pytest.approx(28.48, abs=0.005)


@real
@pytest.mark.parametrize("domain", [0, -1])
def test_recharge_on_an_inactive_cell_goes_nowhere(tmp_path, domain):
    upper = f"1 1 1 1 {domain} {domain} {domain}\n" * 5
    deck = typed(
        tmp_path,
        flow_dis=grid(f"idomain LAYERED\nINTERNAL\n{upper}CONSTANT 1"),
        flow_rch=recharge(arrays(recharge=1e-3), arrays(irch=2)),
        clock_tdis=timing((1, 1), (1, 1)),
    )
    own = deck.properties["recharge"]
    first = own.periods == 0
    assert own.values[first].sum() * 100**2 == pytest.approx(200)
    assert own.cells[first].max() < PLAN <= own.cells[~first].min()
    # In the lower layer, the five fixed heads take none.
    assert total(deck, "RCH-1", [1, 2]) == pytest.approx([200, 300])
    assert total(deck, "RCH-1", [1, 2], {"recharge": 2 * own.values}) == pytest.approx([400, 600])


@real
def test_an_inactive_cell_may_hold_nan(tmp_path):
    files = {"flow_dis": grid("idomain\nINTERNAL\n0 69*1")}
    heads = []
    for first in ("nan", "50"):
        conductivity = blocks(GRIDDATA=f"{arrays(icelltype=0)}\nk\nINTERNAL\n{first} 69*50")
        deck = typed(tmp_path / first, flow_npf=conductivity, **files)
        doubled = {"conductivity": 2 * deck.properties["conductivity"].values}
        heads.append(simulated(deck, "head", EAST, [200], doubled))
    assert heads[0] == pytest.approx(heads[1])


def test_a_zero_order_rate_is_not_taken_for_a_first_order_one(tmp_path, gwcv_cli):
    medium = blocks(OPTIONS="ZERO_ORDER_DECAY", GRIDDATA=arrays(porosity=0.25, decay=1e-3))
    typed(tmp_path, "coupled", solute_mst=medium)
    rows = "".join(f"W{n},{n}50,250,1,200,10\n" for n in range(1, 6))
    (tmp_path / "samples.csv").write_text(f"well,x,y,layer,time,concentration\n{rows}")
    (tmp_path / "study.toml").write_text(
        '[model]\nflow = "mfsim.nam"\n[observations]\nsamples = "samples.csv"\n[parameters.decay]\n'
    )
    finished = gwcv_cli("check", "study.toml")
    assert finished.status == 2
    assert "zero-order" in finished.err


@real
def test_keywords_that_only_some_versions_know_do_not_stop_a_run(tmp_path):
    old = {name: body.replace("DVCLOSE", "hclose") for name, body in SOLVER.items()}
    old["NONLINEAR"] += "\nOUTER_RCLOSEBND 0.1"
    deck = typed(
        tmp_path / "old",
        water_ims=blocks(OPTIONS="CSV_OUTPUT FILEOUT solver.csv", **old),
        flow_dis=grid(options="CRS EPSG:3070"),
    )
    assert "OUTER_DVCLOSE 1e-9" in deck.texts["water.ims"]
    expected = simulated(typed(tmp_path / "new"), "head", EAST, [200])
    assert simulated(deck, "head", EAST, [200]) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("2020-03-04t00:00:00", datetime(2020, 3, 4)),
        ("2020-03-04T06:30:15.5+01:00", datetime(2020, 3, 4, 6, 30, 15, 500000)),
        ("2020-03-04T06:30Z", datetime(2020, 3, 4, 6, 30)),
        ("'2020-03-04 06:30:00'", datetime(2020, 3, 4, 6, 30)),
        ("2020-03-04 6:30 # UTC", datetime(2020, 3, 4, 6, 30)),
        ("20200304", datetime(2020, 3, 4)),
        ("2020/3/4", datetime(2020, 3, 4)),
        ("2020-03", datetime(2020, 3, 1)),
        ("2020", datetime(2020, 1, 1)),
        ("1/1/2020", datetime(2020, 1, 1)),
        ('"3/14/2020 6:30:00 PM"', datetime(2020, 3, 14, 18, 30)),
        ("14.03.2020", datetime(2020, 3, 14)),
        ("4-Mar-2020", datetime(2020, 3, 4)),
        ("3/4/2020", None),
        ("1/1/20", None),
        ("2020-02-30", None),
        ("spring", None),
        ("", None),
    ],
)
def test_the_start_date_is_read_where_it_has_one_meaning(tmp_path, text, start):
    deck = typed(tmp_path, clock_tdis=timing((1, 1), options=f"START_DATE_TIME {text}"))
    assert deck.start == start


def test_a_separate_transport_simulation_takes_the_flows_calendar_if_it_has_none(tmp_path):
    clock = timing((1, 1), options="TIME_UNITS days\nSTART_DATE_TIME 2020-01-01")
    deck = typed(tmp_path, "apart", clock_tdis=clock)
    assert (deck.time_unit, deck.start) == ("days", datetime(2020, 1, 1))


@real
@pytest.mark.parametrize("quote", "'\"")
def test_file_names_may_be_quoted_and_files_start_with_a_byte_order_mark(tmp_path, quote):
    expected = simulated(typed(tmp_path), "head", EAST, [200])
    (tmp_path / "flow.npf").rename(tmp_path / "the K.npf")
    edit(tmp_path / "flow.nam", "flow.npf", f"{quote}the K.npf{quote}")
    for path in tmp_path.iterdir():
        path.write_text(path.read_text(), "utf-8-sig")
    assert simulated(reopened(tmp_path), "head", EAST, [200]) == pytest.approx(expected)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accented_file_name_is_found_in_either_encoding(tmp_path, encoding):
    name = "perm\u00e9abilit\u00e9 \u00e0 1.npf"
    typed(tmp_path)
    (tmp_path / "flow.npf").rename(tmp_path / name)
    names = (tmp_path / "flow.nam").read_text().replace("flow.npf", f'"{name}"')
    (tmp_path / "flow.nam").write_text(names, encoding)
    assert set(reopened(tmp_path).properties["conductivity"].values) == {50}


def pumped(*rates):
    periods = {f"PERIOD_{n + 1}": f"2 3 7 {rate}" for n, rate in enumerate(rates)}
    return blocks(DIMENSIONS="MAXBOUND 1", **periods)


@real
@pytest.mark.parametrize("until", [0, 3650])
def test_a_steady_period_of_no_length_has_its_heads_and_can_be_held(tmp_path, until):
    expected = simulated(typed(tmp_path / "long"), "head", EAST, [200])
    deck = typed(tmp_path / "none", clock_tdis=timing((0, 1))).extended(until)
    assert deck.end("head") == until
    assert simulated(deck, "head", EAST, [until]) == pytest.approx(expected)


@real
def test_flows_of_a_period_of_no_length_are_not_added_to_its_neighbours(tmp_path):
    clock = timing((10, 1), (0, 1), (10, 1), (0, 1))
    deck = typed(tmp_path, clock_tdis=clock, flow_wel=pumped(-1, -20, -300, -4000)).extended(50)
    assert total(deck, "WEL-1", [10, 15, 20, 50]) == pytest.approx([-1, -300, -300, -4000])


@real
@pytest.mark.parametrize("periods", [[(1, 1)] * 10_001, [(10_000, 10_000), (1, 1)]])
def test_periods_and_steps_may_number_ten_thousand_and_more(tmp_path, periods):
    wells = pumped(-1) + blocks(**{f"PERIOD_{len(periods)}": "2 3 7 -2"})
    deck = typed(tmp_path, clock_tdis=timing(*periods), flow_wel=wells)
    assert total(deck, "WEL-1", [10_000, 10_001]) == pytest.approx([-1, -2])


def test_a_list_in_place_of_a_solver_is_left_for_modflow_to_refuse(tmp_path):
    deck = typed(tmp_path, water_ims=listed("OPEN/CLOSE a.txt"), a_txt="1 1 1 5")
    assert "OPEN/CLOSE a.txt" in deck.texts["water.ims"]


def test_the_identity_changes_with_anything_that_a_run_is_written_from(tmp_path):
    period = "recharge\nOPEN/CLOSE rain.bin (BINARY)"
    files = {"flow_rch": recharge(period), "flow_drn": listed("1 1 7 3 50")}
    deck = typed(tmp_path / "first", rain_bin=binary_array(1e-3), **files)
    same = typed(tmp_path / "second", rain_bin=binary_array(1e-3), **files)
    assert fingerprint(deck.identity) == fingerprint(same.identity)
    wetter = typed(tmp_path / "third", rain_bin=binary_array(2e-3), **files)
    edit(tmp_path / "second" / "flow.nam", "DRN6", "GHB6")
    changed = [wetter, reopened(tmp_path / "second"), deck.extended(300)]
    changed.append(deck.with_solver(Solver(head_closure=0.1)))
    assert len({fingerprint(each.identity) for each in (deck, *changed)}) == 5


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"clock_tdis": timing((1, 1), (1, 2.5))}, "clock.tdis, line 9: .* whole number"),
        ({"clock_tdis": timing((1, 999_999_999))}, "clock.tdis, line 8: .* at most"),
        ({"flow_wel": listed("1 1 1 5", "1 9 1 5")}, "flow.wel, line 9: .*'1 9 1 5'"),
        ({"flow_wel": listed("OPEN/CLOSE a.txt"), "a_txt": "1 1 1 5\n1 1 2 x"}, "a.txt, line 2"),
        ({"flow_rch": recharge(arrays(irch=3))}, "flow.rch, line 6: .* irch names a layer"),
        ({"flow_npf": blocks(GRIDDATA="k\nINTERNAL\n69*1 nan")}, "flow.npf, line 2: .* NaN"),
        ({"flow_ic": blocks(OPTIONS="OPEN/CLOSE a.txt"), "a_txt": "OPEN/CLOSE a.txt"}, "another"),
        ({"flow_ic": blocks(GRIDDATA="").encode("utf-16")}, "flow.ic, line 1: .* UTF-16"),
        (
            {"flow_wel": blocks(OPTIONS="TS6 FILEIN flow.nam")},
            "flow.wel names flow.nam, which leads",
        ),
    ],
)
def test_a_refusal_names_the_file_and_the_line(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        assert typed(tmp_path, **files).properties
