"""Reading, patching and building decks."""

from functools import cached_property

import flopy
import numpy as np
import pytest
from helpers.random_decks import random_deck, random_models
from helpers.sites import coarse_aquifer, edit
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gwcv.decks.builders.build import build_deck
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.reading import read_deck
from gwcv.decks.text.arrays import Array, Units, stacked
from gwcv.decks.text.files import NameFileEntry
from gwcv.decks.text.fortran import Cursor, Span, fit_field, number
from gwcv.errors import InputError
from gwcv.study.aquifer import AquiferDescription
from gwcv.study.shipped import shipped
from gwcv.study.tables import read_toml


@pytest.mark.parametrize(
    ("form", "text", "values"),
    [
        ("(3F5.0)", "  1.5     -2.25", [1.5, 0, -2.25]),
        ("(2F6.2)", "   314  3.14", [3.14, 3.14]),
        ("(3E8.0)", "   1.d30 1.0-100  2.5E+1", [1e30, 1e-100, 25]),
        ("(1P2E8.0)", "    25.0   2.5E1", [2.5, 25]),
        ("(3X,2F4.1)", "abc 1.0 2.0\nabc 3.0", [1, 2, 3]),
        ("(2(1X,I2))", "x11x-2", [11, -2]),
        ("(3I10)", "1,2,3\r\n", [1, 2, 3]),
        ("(3I2)", " 7\n", [7, 0, 0]),
    ],
)
def test_fixed_fields_read_as_in_fortran(form, text, values):
    assert Cursor("a", text).fixed(form, len(values)).tolist() == values


def test_a_free_read_repeats_runs_over_lines_and_drops_the_rest():
    cursor = Cursor("a", "2*1.5, 3\n4d0 ignored\n5\n")
    assert cursor.free(4).tolist() == [1.5, 1.5, 3, 4]
    assert cursor.free(1).tolist() == [5]


@pytest.mark.parametrize(
    ("form", "text", "message"),
    [
        ("(2F4.0)", " 1.0 2.0\n 3.O", "line 2: expected a number but found '3.O'"),
        ("(2F4.0)", " 1.0 2.0\n", "line 1: the file ends too soon"),
        ("(3A4)", "1", r"line 1: cannot read the format \(3A4\)"),
    ],
)
def test_an_unreadable_field_names_its_file_and_line(form, text, message):
    with pytest.raises(InputError, match=f"site.lpf, {message}"):
        Cursor("site.lpf", text).fixed(form, 3)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.floats(1e-37, 1e38), st.sampled_from([1, -1]))
@example(9999999999.5, 1)
def test_a_fitted_field_fills_ten_columns_and_reads_back(size, sign):
    field = fit_field(sign * size)
    assert len(field) == 10
    # A sign and an exponent such as e-12 leave room for five digits.
    digits = 5 + (sign > 0) + (1e-2 <= size < 1e9)
    assert number(field) == pytest.approx(sign * size, rel=5 * 10.0**-digits, abs=0)


@pytest.mark.parametrize(
    ("reader", "text", "values"),
    [
        ("modflow_array", "CONSTANT 2.5\n", [[2.5, 2.5], [2.5, 2.5]]),
        ("modflow_array", "INTERNAL 2 (FREE) 0\n1 2\n3 4\n", [[2, 4], [6, 8]]),
        ("modflow_array", "INTERNAL 0 (2I2) 0\n 1 2\n 3 4\n", [[1, 2], [3, 4]]),
        ("modflow_array", "EXTERNAL 50 1 (FREE) 0\n", [[5, 6], [7, 8]]),
        ("modflow_array", "OPEN/CLOSE k.ref 1 (FREE) 0\n", [[5, 6], [7, 8]]),
        ("modflow_array", f"{50:10}{10:10}(2F2.0)\n", [[50, 60], [70, 80]]),
        ("mt3d_array", f"{101:10}{0:10}\n1\n2 2 1 2 9.\n", [[0, 0], [9, 9]]),
        ("mt3d_array", f"{102:10}{0:10}(2I2)\n2\n.1 .2\n 1 2\n 2 0\n", [[0.1, 0.2], [0.2, 0]]),
        ("mt3d_array", f"{103:10}{2:10}\n1 3*2\n", [[2, 4], [4, 4]]),
    ],
)
def test_each_form_of_array(reader, text, values):
    units = Units("a.nam", [NameFileEntry("DATA", 50, "k.ref")], {"k.ref": " 5 6\n 7 8\n"})
    assert getattr(units, reader)(Cursor("a", text), (2, 2)).values.tolist() == values


def contents(thing, path="deck"):
    """Every value that was read from a deck, by name, without its place in the text."""
    if isinstance(thing, Array):
        return {path: thing.values}
    if isinstance(thing, Span):
        return {}
    if isinstance(thing, tuple | list):
        parts = dict(enumerate(thing))
    elif isinstance(thing, dict):
        parts = thing
    elif isinstance(thing, Mf2005Deck | Mt3dModel):
        read = "layout layers transport basic advection dispersion sources solver"
        parts = {name: getattr(thing, name) for name in read.split() if hasattr(thing, name)}
    elif hasattr(thing, "__dict__"):
        # A cached property is not read from the deck, and is present only once it has been used.
        cached = {n for n, own in vars(type(thing)).items() if isinstance(own, cached_property)}
        parts = {name: part for name, part in vars(thing).items() if name not in cached}
    else:
        return {path: thing}
    return {
        k: v for name, part in parts.items() for k, v in contents(part, f"{path}.{name}").items()
    }


def differences(first, second):
    first, second = contents(first), contents(second)
    assert first.keys() == second.keys()
    return {name for name in first if not np.array_equal(first[name], second[name])}


@pytest.mark.parametrize("seed", range(6))
def test_the_reader_agrees_with_flopy(tmp_path, seed):
    deck = random_deck(tmp_path, seed, one_flow_period=False)
    flow = flopy.modflow.Modflow.load("flow.nam", model_ws=tmp_path, exe_name=None, check=False)
    solute = flopy.mt3d.Mt3dms.load(
        "transport.nam", model_ws=tmp_path, modflowmodel=flow, exe_name=None
    )
    basic, dispersion = deck.transport.basic, deck.transport.dispersion
    pairs = [
        (deck.grid.column_widths, flow.dis.delr),
        (deck.grid.row_heights, flow.dis.delc),
        (deck.grid.top[0], flow.dis.top),
        (deck.grid.bottom, flow.dis.botm),
        (deck.grid.active - 2 * deck.fixed_head, flow.bas6.ibound),
        (deck.layout.starting_head, flow.bas6.strt),
        ([period.length for period in deck.periods], flow.dis.perlen),
        (deck.layers.conductivity, flow.lpf.hk),
        (stacked(deck.layers.vertical), flow.lpf.vka),
        (stacked(basic.porosity), solute.btn.prsity),
        (basic.thickness, solute.btn.dz),
        (basic.initial[0], solute.btn.sconc[0]),
        ([period.stepping.first for period in basic.periods], solute.btn.dt0),
        (stacked(dispersion.longitudinal), solute.dsp.al),
        (dispersion.vertical_ratio[:, 0, 0], solute.dsp.trpv),
    ]
    for n, sources in enumerate(deck.transport.sources):
        pairs += [(deck.boundaries.recharge[n].rate.values, flow.rch.rech[n])]
        pairs += [(sources.recharge.values, solute.ssm.crch[0][n])]
        wells, points = flow.wel.stress_period_data[n], solute.ssm.stress_period_data[n]
        for cells, listed in (
            (deck.boundaries.listed("WEL").periods[n].cells, wells),
            (sources.cells, points),
        ):
            indices = [listed[axis] for axis in "kij"]
            assert np.array_equal(np.unravel_index(cells, deck.grid.shape), indices)
        assert deck.boundaries.listed("WEL").periods[n].values[:, 0] == pytest.approx(wells["flux"])
        assert sources.strengths == pytest.approx(points["css"])
        assert np.array_equal(sources.kinds, points["itype"])
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs.array, rtol=2e-7)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("seed", range(3))
def test_a_patched_copy_changes_only_conductivity(tmp_path, seed):
    deck = random_deck(tmp_path / "own", seed, shape=(3, 5, 6))
    before = files_in(tmp_path / "own")
    wanted = np.random.default_rng(seed).lognormal(0, 5, deck.grid.size)
    deck.write(tmp_path / "plain", {})
    deck.write(tmp_path / "patched", {"conductivity": wanted})
    copy = read_deck(*(tmp_path / "patched" / name for name in deck.name_files))

    np.testing.assert_allclose(copy.properties["conductivity"].values, wanted, rtol=1e-8)
    np.testing.assert_allclose(copy.layers.anisotropy, deck.layers.anisotropy, rtol=2e-8)
    following = np.flatnonzero(~deck.layers.vertical_is_ratio)
    assert differences(deck, copy) == {
        f"deck.layers.stacks.conductivity.arrays.{n}" for n in range(3)
    } | {f"deck.layers.vertical.{n}" for n in following}
    plain, changed = files_in(tmp_path / "plain"), files_in(tmp_path / "patched")
    assert {name for name in plain if plain[name] != changed[name]} == {"flow.lpf"}
    assert all(plain[name] == before[name] for name in before if not name.endswith(".nam"))
    assert files_in(tmp_path / "own") == before


def test_a_deck_names_its_missing_file_and_forgives_letter_case(tmp_path):
    random_models(tmp_path, 0)
    edit(tmp_path / "flow.nam", "flow.lpf", ".\\FLOW.LPF")
    assert "LPF" in read_deck(tmp_path / "flow.nam").packages
    (tmp_path / "flow.rch").unlink()
    with pytest.raises(InputError, match=r"flow.nam names the file flow.rch.*correct the name"):
        read_deck(tmp_path / "flow.nam")


def shipped_deck(name):
    return build_deck(read_toml(shipped("models") / f"{name}.toml", AquiferDescription))


@pytest.mark.parametrize(("name", "cell"), [("small", 50), ("standard", 25)])
def test_a_shipped_aquifer_builds(name, cell):
    deck = shipped_deck(name)
    assert deck.grid.shape == (1, 900 // cell, 1200 // cell)
    corners = [deck.grid.locate(x, y) for x, y in ((1, 899), (1199, 899), (1, 1), (1199, 1))]
    assert deck.properties["conductivity"].values[corners].tolist() == [3, 12, 10, 7]
    leak, clean = (
        (recharge.rate.values * sources.recharge.values).sum() * cell**2
        for recharge, sources in zip(deck.boundaries.recharge, deck.transport.sources, strict=True)
    )
    assert (leak, clean) == pytest.approx((100 * 200 * 2e-3 * 3000, 0))
    assert deck.end("concentration") == 50 * 365


@pytest.mark.shared
def test_the_standard_aquifer_is_the_reference_deck(shared):
    folder = shared / "reference" / "deck"
    reference = read_deck(folder / "flow.nam", folder / "transport.nam")
    built = shipped_deck("standard")
    # The first guess at steady heads, the cap on steps and the reference's half-yearly saves.
    assert differences(built, reference) <= {
        "deck.layout.starting_head",
        "deck.layout.starting_arrays.0",
        *(f"deck.transport.basic.periods.{n}.stepping.most_steps" for n in range(2)),
        "deck.transport.basic.save_times",
    }
    fixed = [deck.layout.starting_head[deck.fixed_head] for deck in (built, reference)]
    assert np.array_equal(*fixed)
    assert set(built.transport.basic.save_times) <= set(reference.transport.basic.save_times)


@pytest.mark.parametrize("year", [365.25, 31_557_600])
def test_times_reach_the_transport_deck_unrounded(year):
    periods = [{"length": 5 * year}, {"length": 45 * year, "steps": 3}]
    aquifer = coarse_aquifer(periods=periods, transport={"step": year / 2, "save_every": year})
    basic = build_deck(aquifer).transport.basic
    assert [p.length / year for p in basic.periods] == pytest.approx([5, 45], rel=1e-9)
    assert [p.stepping.first for p in basic.periods] == [year / 2] * 2
    assert basic.save_times == pytest.approx(year * np.arange(1, 51), rel=1e-9)


def test_wells_layers_and_patches_land_in_their_cells():
    patch = {"x": [0, 100], "y": [800, 900], "value": 77, "layers": [2]}
    well = {"x": 250, "y": 750, "layer": 2, "rate": 9, "concentration": 1.234567e-4, "periods": [2]}
    deck = build_deck(
        coarse_aquifer(
            grid={"cell": 100, "bottoms": [10, 0]},
            conductivity={"layer_factors": [1, 2], "patches": [patch]},
            wells=[well],
        )
    )
    assert deck.layers.conductivity[:, 0, :2].tolist() == [[3, 3], [77, 6]]
    cell = np.ravel_multi_index((1, 1, 2), deck.grid.shape)
    assert [(w.cells.item(), w.values.item()) for w in deck.boundaries.listed("WEL").periods] == [
        (cell, 0),
        (cell, 9),
    ]
    sources = deck.transport.sources[1]
    assert (sources.cells.item(), sources.kinds.item()) == (cell, 2)
    assert sources.strengths == pytest.approx([1.234567e-4], rel=5e-5)


POND = {"x": [100, 200], "y": [350, 550], "infiltration": 1e-3, "concentration": 1}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": {"cel": 50}}, "unknown key grid.cel. Did you mean cell"),
        ({"grid": {"cell": 70}}, "grid: the cells add up to 1190, but size gives 1200"),
        ({"grid": {"cell": None}}, "give cell, or both"),
        ({"grid": {"bottoms": [5, 10]}}, "each bottom must lie below"),
        ({"conductivity": {"zones": [[1, 2], [3]]}}, "every row of zones"),
        ({"conductivity": {"zones": [[1, -2]]}}, r"conductivity.zones\[1\]\[2\].*greater than 0"),
        ({"conductivity": {"layer_factors": [1, 2]}}, "layer_factors needs one value for each"),
        ({"boundaries": [{"side": "west", "head": 1, "kind": "drain"}]}, "need a conductance"),
        ({"periods": None}, "periods is missing"),
        ({"wells": [{"x": 1300, "y": 5, "rate": 1}]}, "x = 1300, y = 5 .* off the grid"),
        ({"wells": [{"x": 5, "y": 5, "rate": 1}]}, "x = 5, y = 5 .* fixed-head cell"),
        ({"wells": [{"x": 500, "y": 5, "rate": 1, "layer": 2}]}, "layer 2 is named"),
        ({"sources": [POND | {"periods": [3]}]}, "period 3 is named"),
        ({"sources": [POND | {"x": [101, 102]}]}, "holds no cell centre"),
        ({"transport": {"save_every": 1}}, "transport.save_every gives 18,250 save times"),
    ],
)
def test_a_fault_in_an_aquifer_description_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        build_deck(coarse_aquifer(**changes))
