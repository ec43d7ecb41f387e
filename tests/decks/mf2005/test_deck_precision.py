"""A rewritten copy gives a single-precision program the very numbers that the original did."""

import numpy as np
import pytest
from helpers.plain_runs import own_values
from helpers.typed_decks import LAYERS, PLAIN, small_deck

from gwcv.decks.reading import read_deck
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import Cursor
from gwcv.decks.text.precision import free_field, free_rows

single = np.float32
GIVEN = np.array([1.1, 2.7, 9.0, 13.0, 0.7, 18.0])
ROWS = "1.1 2.7 9\n13 0.7 18\n"
# This is just below halfway from 1 to the next single, and its first nine digits are just above.
NEARLY_HALFWAY = 1.000000059


def wells(extra=""):
    return "".join(f"2 {n // 3 + 1} {n % 3 + 1} {rate}{extra}\n" for n, rate in enumerate(GIVEN))


def rewritten(deck, folder, monkeypatch, name):
    deck.write(folder, own_values(deck, monkeypatch))
    return single(read_deck(folder / "flow.nam").properties[name].values[:6]).tolist()


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("modflow_array", f"INTERNAL 0.2 (FREE) 0\n{ROWS}"),
        ("mt3d_array", f"{103:10}{0.2:10}\n{ROWS}"),
        ("mt3d_array", f"{100:10}{0.2:10}(3F4.1)\n 1.1 2.7 9.0\n13.0 0.718.0\n"),
    ],
)
def test_an_array_takes_its_multiplier_in_single_precision(form, text):
    read = getattr(Units("a.nam", [], {}), form)
    array = read(Cursor("a", text), (2, 3))
    # Nine times 0.2 is not the single nearest to 1.8, but the next one up.
    assert single(array.values[0, 2]) == single(1.80000007) != single(1.8)
    # A product on which the two precisions agree keeps its plain digits.
    assert array.values[0, 1] == 2.7 * 0.2
    for scale in (1, 2):
        again = read(Cursor("a", array.text_for(scale * array.values)), (2, 3))
        assert (single(again.values).ravel() == single(GIVEN) * single(0.2 * scale)).all()


@pytest.mark.parametrize(
    ("name", "packages", "held"),
    [
        (
            "pumping:WEL",
            {"wel": f"6 0\n6\nSFAC 0.2\n{wells()}-1\n-1\n"},
            single(GIVEN) * single(0.2),
        ),
        (
            "pumping:WEL",
            {"wel": f"6 0 AUX AUXSFAC\n6\nSFAC 0.2\n{wells(' 0.3')}-1\n-1\n"},
            single(GIVEN) * single(0.2) * single(0.3),
        ),
        (
            "pumping:WEL",
            {"wel": f"PARAMETER 1 6\n6 0\nq Q 0.2 6\n{wells()}" + "0 1\nq\n" * 3},
            single(GIVEN) * single(0.2),
        ),
        (
            "recharge",
            {"rch": "PARAMETER 1\n1 0\nr RCH 0.2 1\nramp ALL\n1\nr\n-1\n-1\n"},
            single(GIVEN) * single(0.2),
        ),
        (
            "conductivity",
            {
                "lpf": f"0 -1e30 2\n{LAYERS}a HK 0.7 2\n1 NONE ALL\n2 NONE ALL\n"
                "b HK 0.2 2\n1 ramp ALL\n1 square ALL\n" + "0\nCONSTANT 1\n" * 2
            },
            single(0.7) + single(GIVEN) * single(0.2) + single(GIVEN) ** 2 * single(0.2),
        ),
    ],
    ids=["SFAC", "AUXSFAC", "list parameter", "array parameter", "sum of parameters"],
)
def test_factors_and_named_parameters_are_rewritten_as_the_program_forms_them(
    tmp_path, monkeypatch, name, packages, held
):
    mult = f"2\nramp\nINTERNAL 1 (FREE) 0\n{ROWS}square FUNCTION\nramp * ramp\n"
    deck = small_deck(tmp_path / "own", mult=mult, **packages)
    assert rewritten(deck, tmp_path / "copy", monkeypatch, name) == held.tolist()


@pytest.mark.parametrize(
    ("name", "packages"),
    [
        ("recharge", {"rch": f"1 0\n1\nCONSTANT {NEARLY_HALFWAY}\n-1\n-1\n"}),
        (
            "recharge",
            {"rch": f"1 0\n1\nINTERNAL 1 (FREE) 0\n{NEARLY_HALFWAY} 2 3\n4 5 6\n-1\n-1\n"},
        ),
        ("pumping:WEL", {"wel": f"1 0\n1\n2 1 2 {NEARLY_HALFWAY}\n-1\n-1\n"}),
    ],
)
def test_a_long_number_is_not_rounded_twice(tmp_path, monkeypatch, name, packages):
    deck = small_deck(tmp_path / "own", **packages)
    assert single(f"{NEARLY_HALFWAY:.9g}") != 1
    assert rewritten(deck, tmp_path / "copy", monkeypatch, name)[0] == 1


def test_any_number_is_written_so_that_it_reads_as_its_own_single():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, 40)) * 10.0 ** rng.integers(-30, 30, (50, 40))
    values[0, :5] = 0, 0.3, np.nan, np.inf, 1e300
    fields = [line.split() for line in free_rows(values)]
    assert fields[0][:5] == ["0", "0.3", "nan", "inf", "1e+300"]
    assert fields == [list(map(free_field, row)) for row in values.tolist()]
    assert (single(np.array(fields[1:], float)) == single(values[1:])).all()


def test_cell_widths_keep_their_exact_multiples(tmp_path):
    dis = PLAIN["dis"].replace("CONSTANT 10", "INTERNAL 0.2 (FREE) 0\n9 9 9")
    assert small_deck(tmp_path, dis=dis).grid.column_widths.tolist() == [9 * 0.2] * 3
