"""The forms in which MODFLOW-2005 decks give their arrays, their files and their place."""

import struct

import flopy
import numpy as np
import pytest
from helpers.plain_runs import contents, gap, own_values, plain_run, writable_copy
from helpers.random_decks import (
    builtin_simulator,
    probes_at,
    random_deck,
    random_models,
    values_from,
)
from helpers.sites import edit
from helpers.typed_decks import LAYERS, NAMED, PLAIN, STATUS, small_deck

from gwcv.aquifer.quantities import HEAD
from gwcv.decks.reading import read_deck
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.files import NameFileEntry, units_named
from gwcv.decks.text.fortran import Cursor
from gwcv.errors import InputError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator

real = pytest.mark.programs("mf2005", "mt3dms")
FLOW = [("mf2005", "flow.nam")]


def test_named_parameters_become_values(tmp_path):
    deck = small_deck(tmp_path, **NAMED)
    found = {name: own.values for name, own in deck.properties.items()}
    assert found["conductivity"] == pytest.approx([12.5, 15, 0.1, 20, 0.1, 0.1, 5, 5, 8, 5, 10, 11])
    spring = 0.001 + 0.02 * np.arange(1, 7)
    assert found["recharge"] == pytest.approx([*spring, 0, 0, 0.02, 0, 0.02, 0.02])
    assert uncovered(deck.aquifer, frozenset({HEAD})) == []


@real
def test_named_parameters_give_way_to_arrays(tmp_path, monkeypatch):
    deck = small_deck(tmp_path / "own", **NAMED)
    expected, own = plain_run(tmp_path / "own", FLOW, deck), own_values(deck, monkeypatch)
    for names in (["conductivity"], ["anisotropy"], ["recharge"], own):
        assert gap(deck, {name: own[name] for name in names}, expected) < 1e-5


@real
def test_one_layer_changed_under_named_parameters(tmp_path):
    deck = small_deck(tmp_path / "own", **NAMED)
    changed = NAMED | {"lpf": NAMED["lpf"].replace("HK 0.1", "HK 3")}
    wanted = small_deck(tmp_path / "edited", **changed).properties
    properties = {name: wanted[name].values for name in ("conductivity", "anisotropy")}
    assert gap(deck, properties, plain_run(tmp_path / "edited", FLOW, deck)) < 1e-5


@real
@pytest.mark.parametrize("record", ["EXTERNAL 50 1 (FREE) 0", "OPEN/CLOSE 51.dat 1 (FREE) 0"])
def test_one_layer_changes_where_all_arrays_share_a_file(tmp_path, record):
    rows = "".join(f"{n} {n + 1} {n + 2}\n" for n in range(1, 11))
    packages = {
        "lpf": f"0 -1e30 0\n{LAYERS}" + f"{record}\n" * 4,
        "rch": f"1 0\n1\n{record}\n-1\n-1\n",
    }
    small_deck(tmp_path / "own", [rows, rows], **packages)
    edit(tmp_path / "own" / "flow.nam", "DATA 51 51.dat", "")
    deck = read_deck(tmp_path / "own" / "flow.nam")
    edited = writable_copy(tmp_path / "own", tmp_path / "edited")
    tripled = record.replace(" 1 (", " 3 (")
    (edited / "flow.lpf").write_text(
        f"0 -1e30 0\n{LAYERS}" + f"{tripled}\n" * 2 + f"{record}\n" * 2
    )
    wanted = deck.properties["conductivity"].values * np.repeat([3, 1], 6)
    assert gap(deck, {"conductivity": wanted}, plain_run(edited, FLOW, deck)) < 1e-5


@real
def test_recharge_read_by_turns_with_another_stress_is_left_to_modflow(tmp_path, monkeypatch):
    record = "EXTERNAL 50 1 (FREE) 0\n"
    evt = f"1 0\n1 1 1\nCONSTANT 9\n{record}CONSTANT 20\n" + "-1 -1 -1\n" * 2
    data = ["1e-3 " * 3 + "\n"] * 2 + ["1e-2 " * 3 + "\n"] * 2
    deck = small_deck(tmp_path, ["".join(data)], rch=f"1 0\n1\n{record}-1\n-1\n", evt=evt)
    assert "recharge" not in deck.properties
    assert gap(deck, own_values(deck, monkeypatch), plain_run(tmp_path, FLOW, deck)) < 1e-5


def test_recharge_may_start_after_the_first_period(tmp_path):
    deck = small_deck(tmp_path, rch="1 0\n-1\n1\nCONSTANT 1e-2\n-1\n")
    assert deck.properties["recharge"].periods.tolist() == [1] * 6
    before, after = values_from(BuiltinSimulator(deck.aquifer, probes_at([2], head=[1, 2])))
    assert before == 0 < after


@real
def test_a_cell_dropped_for_having_no_conductivity_has_no_head(tmp_path):
    closed = "INTERNAL 1 (FREE) 0\n1 1 0\n1 1 1\n"
    deck = small_deck(tmp_path, lpf=f"0 -1e30 0\n{LAYERS}" + closed * 4)
    closed, flowing = values_from(ProgramSimulator(deck, probes_at([2, 1], head=[1])))
    assert np.isnan(closed) and np.isfinite(flowing)


@real
def test_a_cross_section_has_the_heads_of_the_same_deck_in_layers(tmp_path):
    dis = PLAIN["dis"].replace("2 2 3", "2 1 3")
    row = "INTERNAL 1 (FREE) 0\n-1 1 1\n"
    layered = small_deck(tmp_path / "a", dis=dis, bas6=f"FREE\n{row * 2}-9\n" + "CONSTANT 0\n" * 2)
    section = small_deck(tmp_path / "b", dis=dis, bas6=f"XSECTION FREE\n{STATUS}-9\nCONSTANT 0\n")
    assert gap(section, {}, plain_run(tmp_path / "a", FLOW, layered)) < 1e-5


def test_units_are_found_in_each_form_of_control_record():
    records = ["external 50 1 (FREE)", f"{51:10}{1:10}(3F4.0)", f"{-52:10}{1:10}", f"{53:10}" * 4]
    assert units_named("\n".join([*records, f"{54:10}1234567890(3F4.0)"])) == {50, 51, 52, 54}


@pytest.mark.parametrize(("real_type", "marked"), [("f", False), ("f", True), ("d", False)])
def test_a_binary_array_of_any_build(real_type, marked):
    records = (
        struct.pack(f"<2i2{real_type}16s3i", 1, 1, 1, 1, b"K", 3, 2, 1),
        struct.pack(f"<6{real_type}", *range(6)),
    )
    data = b"".join((marker := struct.pack("<i", len(r)) * marked) + r + marker for r in records)
    units = Units(
        "a.nam", [NameFileEntry("DATA(BINARY)", 50, "k")], {"k": data.decode("latin-1") * 2}
    )
    for _ in range(2):
        array = units.modflow_array(Cursor("a", "EXTERNAL 50 1 (BINARY) 0\n"), (2, 3))
        assert array.values.ravel().tolist() == list(range(6))


@pytest.mark.parametrize(
    ("form", "text", "values"),
    [
        ("(2F4.1)", " 1.5  25\n 3.5\n", [1.5, 2.5, 3.5]),
        ("(1P3E6.0)", "  25.0 2.5E1  1.d1\n", [2.5, 25, 10]),
        ("(3F4.0)", "   1       3 x\n", [1, 0, 3]),
        ("(2X,2(F2.0))", "xx 1 2\n 3\n", [1, 2, 3]),
    ],
)
def test_the_quick_path_reads_as_fortran_does(form, text, values):
    assert Cursor("a", text * 2).fixed_rows(form, 2, 3).tolist() == values * 2


@real
def test_old_results_stay_behind_but_a_restart_file_comes_along(tmp_path):
    flow, _ = random_models(tmp_path / "own", 0, shape=(1, 5, 6))
    flopy.modflow.ModflowLmt(flow, output_file_name="f.ftl")
    flow.write_input()
    folder = tmp_path / "own"
    header = struct.pack("<3if16s3i", 1, 1, 1, 1, b"CONCENTRATION", 6, 5, 1)
    (folder / "earlier").mkdir()
    (folder / "earlier" / "MT3D001.UCN").write_bytes(header + np.arange(30, dtype="<f4").tobytes())
    lines = (folder / "transport.btn").read_text().splitlines(keepends=True)
    first = next(n for n, line in enumerate(lines) if "#sconc" in line)
    lines[first : first + 6] = [f"{-77:10}{1:10}\n"]
    (folder / "transport.btn").write_text("".join(lines))
    with (folder / "transport.nam").open("a") as names:
        names.write("DATA(BINARY) 77 earlier/MT3D001.UCN\n")
    with (folder / "flow.nam").open("a") as names:
        names.write("DATA(BINARY) 78 old.cbc\n")
    (folder / "old.cbc").write_bytes(b"stale")
    deck, before = read_deck(folder / "flow.nam", folder / "transport.nam"), contents(folder)
    assert "old.cbc" not in deck.texts
    assert deck.transport.basic.initial.ravel().tolist() == list(range(30))
    commands = [*FLOW, ("mt3dms", "transport.nam")]
    assert gap(deck, {}, plain_run(folder, commands, deck)) < 1e-5
    assert contents(folder) == before


def test_files_named_inside_other_packages_stay_inside_the_copy(tmp_path):
    (tmp_path / "loads").mkdir()
    (tmp_path / "loads" / "spill.dat").write_text("0 1 5\n")
    deck = small_deck(
        tmp_path, hss="1 1 1 NoRun\nloads\\spill.dat 60\n", mnw1="FILE:C:\\site\\a.wl1 WEL1:91\n"
    )
    assert deck.texts["flow.hss"] == "1 1 1 NoRun\nspill.dat 60\n"
    assert deck.texts["spill.dat"] == "0 1 5\n"
    assert deck.texts["flow.mnw1"] == "FILE:a.wl1 WEL1:91\n"


@real
@pytest.mark.parametrize("size", [1.23456789e-12, 1.23456789e-4, 1.23456789e11])
def test_source_strengths_keep_their_digits_in_ten_columns(tmp_path, size):
    deck = random_deck(tmp_path / "own", 0, periods=1, shape=(1, 5, 6))
    cell = int(np.flatnonzero(deck.grid.active & ~deck.fixed_head)[8])
    points = "".join(f"{field:10}" for field in (1, cell // 6 + 1, cell % 6 + 1, 1, 15))
    (tmp_path / "own" / "transport.ssm").write_text(
        f"# ModelMuse\n{99:10}\n{-1:10}\n{1:10}\n{points}\n"
    )
    deck = read_deck(*(tmp_path / "own" / name for name in deck.name_files))
    deck.write(tmp_path / "copy", {"source": np.array([size])})
    copy = read_deck(*(tmp_path / "copy" / name for name in deck.name_files))
    assert copy.properties["source"].values == pytest.approx([size], rel=5e-6, abs=0)
    assert copy.transport.sources[0].kinds.tolist() == [15]
    probes = probes_at([cell], concentration=[deck.end("concentration")])
    real, builtin = (
        values_from(s(deck, probes), {"source": np.array([size])})
        for s in (ProgramSimulator, builtin_simulator)
    )
    assert real == pytest.approx(builtin, rel=1e-4)


MUSE = "# Lower left corner: (5.0E5, 4100000.5)\n# Grid angle (in degrees counterclockwise): 30\n"


@pytest.mark.parametrize(
    ("file", "note", "place"),
    [
        ("flow.nam", "#xll:0.0; yll:0.0; rotation:0.0; units:meters\n", (0, 0, 0, 1)),
        ("flow.nam", "#xul:0; yul:40; rotation:0; length_multiplier:1.0 ;start\n", (0, 0, 0, 1)),
        ("flow.nam", "#xul:0, yul:0, rotation:0\n", (0, 0, 0, 1)),
        ("flow.nam", "#xul:None; yul:None; rotation:0.0\n", (0, 0, 0, 1)),
        ("flow.nam", "#xll:7.5; yll:-3e2; rotation:12; crs:EPSG:3070\n", (7.5, -300, 12, 1)),
        (
            "flow.nam",
            "#xul:100; yul:200; rotation:90; length_multiplier:0.5\n",
            (120, 200, 90, 0.5),
        ),
        ("usgs.model.reference", "# xul 9\nxul 100 # m\nyul 200\nrotation 0\n", (100, 160, 0, 1)),
        ("usgs.model.reference", "xul\xa0 100\xa0 # m\nyul\xa0200\n", (100, 160, 0, 1)),
        ("usgs.model.reference", "\ufeffrotation 90\r\nxul 100\r\nyul 200\r\n", (140, 200, 90, 1)),
        ("usgs.model.reference", "xul 100\ryul 200\r", (100, 160, 0, 1)),
        ("flow.dis", MUSE, (5e5, 4100000.5, 30, 1)),
    ],
)
def test_the_place_on_the_map_is_read_and_kept_in_a_copy(tmp_path, file, note, place):
    small_deck(tmp_path)
    (tmp_path / file).touch()
    (tmp_path / file).write_text(note + (tmp_path / file).read_text())
    read_deck(tmp_path / "flow.nam").write(tmp_path / "copy", {})
    for folder in (tmp_path, tmp_path / "copy"):
        found = read_deck(folder / "flow.nam").grid.placement
        assert (found.x, found.y, found.rotation, found.scale) == pytest.approx(place)


def test_placed_cells_lie_where_flopy_puts_them(tmp_path):
    flow, _ = random_models(tmp_path, 0, shape=(1, 5, 6))
    (tmp_path / "usgs.model.reference").write_text("xul 552400\nyul 391200\nrotation -23\n")
    flow.modelgrid.read_usgs_model_reference_file(tmp_path / "usgs.model.reference")
    for _ in range(2):
        grid = read_deck(tmp_path / "flow.nam").grid
        centres = grid.placement.to_map(np.stack(grid.centres, axis=-1)[0])
        theirs = np.stack([flow.modelgrid.xcellcenters, flow.modelgrid.ycellcenters], axis=-1)
        np.testing.assert_allclose(centres, theirs, atol=0.1, rtol=0)
        (tmp_path / "usgs.model.reference").unlink(missing_ok=True)
        flow.write_name_file()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"dis": "30 1000 1000 1 4 2\nOPEN/CLOSE absent\n"},
            "30,000,000 cells.*at most 20,000,000",
        ),
        (
            NAMED | {"zone": "0\n"},
            "flow.lpf, line 8: the ZONE package defines no array named 'ROCK'",
        ),
        (
            {"dis": "# Lower left corner: (1,5, 2,5)\n" + PLAIN["dis"]},
            "flow.dis places the grid with '1,5'",
        ),
    ],
)
def test_a_fault_in_a_deck_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        small_deck(tmp_path, **changes)


def test_a_flow_package_that_cannot_be_calibrated_is_named(tmp_path):
    small_deck(tmp_path)
    edit(tmp_path / "flow.nam", "lpf 14", "huf2 14")
    with pytest.raises(InputError, match=r"no LPF, UPW or BCF6 package.*HUF2"):
        read_deck(tmp_path / "flow.nam")
