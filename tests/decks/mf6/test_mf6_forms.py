"""MODFLOW 6 decks as people type them, their solvers, and what gwcv refuses."""

import re

import numpy as np
import pytest
from helpers.mf6_decks import CLOCK, build, gap, opened, own_values, plain_run, run_mf6
from helpers.plain_runs import writable_copy
from helpers.sites import edit

from gwcv.decks.reading import read_deck
from gwcv.errors import InputError, RunError
from gwcv.study.solver import Solver

real = pytest.mark.programs("mf6")


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    return build(tmp_path_factory.mktemp("mf6"))


@pytest.fixture
def folder(pristine, tmp_path):
    return writable_copy(pristine, tmp_path / "deck")


def add_option(path, line):
    edit(path, "BEGIN options\n", f"BEGIN options\n  {line}\n")


def set_k(folder, records):
    (folder / "flow.npf").write_text(
        "BEGIN options\nSAVE_SPECIFIC_DISCHARGE\nEND options\n"
        f"BEGIN griddata\nicelltype\nCONSTANT 0\n{records}\nEND griddata\n"
    )


def set_recharge(folder, *periods, options=""):
    (folder / "flow.rcha").write_text(
        f"BEGIN options\nREADASARRAYS\nAUXILIARY salt share\n{options}\nEND options\n"
        + "".join(f"BEGIN period {n + 1}\n{text}\nEND period\n" for n, text in enumerate(periods))
    )


def windows_text(folder):
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes().upper().replace(b"\n", b"\r\n").replace(b"  ", b"\t"))
        if path.name != "mfsim.nam":
            path.rename(folder / path.name.upper())


def comments(folder):
    for path in folder.iterdir():
        text = re.sub(r"(?m)^(BEGIN.*)", r"\1 # why\n! OPEN/CLOSE old\n// END\n", path.read_text())
        path.write_text(re.sub(r"(FACTOR  1.0|LAYERED|CONSTANT.*)", r"\1 # FACTOR 3", text))


def accents_in_names(folder):
    name = "voil\u00e0 \u00c5/d\u00e9j\u00e0.npf"
    (folder / name).parent.mkdir()
    (folder / "flow.npf").rename(folder / name)
    (folder / "flow.sto").rename(folder / "d\u00e9j\u00e0.sto")
    names = (folder / "flow.nam").read_bytes().replace(b"flow.npf", f"'{name}'".encode())
    (folder / "flow.nam").write_bytes(names.replace(b"flow.sto", "d\u00e9j\u00e0.sto".encode()))


def repeat_counts(folder):
    set_k(folder, "k\nINTERNAL FACTOR 2 IPRN 1\n40*1.5d0, 3,\n64*2.5")


def repeat_counts_across_rows(folder):
    set_recharge(folder, "recharge\nINTERNAL\n10*1e-4 20*9e-4\n5*3e-4\nsalt\nCONSTANT 5")


def repeat_counts_in_layers(folder):
    set_k(folder, "k LAYERED" + ("\nINTERNAL" + "\n3*1 4*9 99 spare" * 5) * 3)


def commas_across_rows(folder):
    rates = "\n".join(",".join(f"{n}e-5" for n in range(at, at + 10)) for at in range(0, 40, 10))
    set_recharge(folder, f"recharge\nINTERNAL\n{rates}\nsalt\nCONSTANT 5")


def zero_factor(folder):
    set_recharge(folder, f"recharge\nINTERNAL FACTOR 0\n{'1e-3 ' * 35}\nsalt\nCONSTANT 5")


def one_file_for_two_arrays(folder):
    np.savetxt(folder / "k.txt", np.linspace(1, 9, 105).reshape(-1, 5))
    set_k(folder, "k\nOPEN/CLOSE k.txt\nk33\nOPEN/CLOSE k.txt FACTOR 0.01")


def arrays_left_out(folder):
    first = "irch\nCONSTANT 2\nrecharge\nCONSTANT 1e-3\nsalt\nCONSTANT 50"
    set_recharge(folder, first, "recharge\nCONSTANT 2e-3", "salt\nCONSTANT 20", "")


def auxiliary_multiplier(folder):
    arrays = "recharge\nCONSTANT 1e-3\nsalt\nCONSTANT 50\nshare\nCONSTANT 0.5"
    set_recharge(folder, arrays, options="AUXMULTNAME share")


def unnamed_packages(folder):
    edit(folder / "flow.nam", "  wells\n", "\n")
    edit(folder / "flow.nam", "  rain\n", "\n")
    edit(folder / "solute.ssm", "wells", "WEL-1")
    edit(folder / "solute.ssm", "rain", "RCH-1")


def observations_and_names(folder):
    (folder / "out").mkdir()
    (folder / "wells.obs").write_text(
        "BEGIN continuous FILEOUT out/q.csv\nq WEL pump\nEND continuous"
    )
    add_option(folder / "flow.wel", "BOUNDNAMES\nOBS6 FILEIN wells.obs")
    edit(folder / "flow.wel", "0.0000000000000E+00", "0.0 pump")
    edit(folder / "flow.wel", "E+02\n", "E+02 'well #2'\n")
    add_option(folder / "flow.nam", "LIST out/flow.txt")


@real
@pytest.mark.parametrize(
    "retype",
    [
        windows_text,
        comments,
        accents_in_names,
        repeat_counts,
        repeat_counts_across_rows,
        repeat_counts_in_layers,
        commas_across_rows,
        zero_factor,
        one_file_for_two_arrays,
        arrays_left_out,
        auxiliary_multiplier,
        unnamed_packages,
        observations_and_names,
    ],
)
def test_a_typed_deck_is_read_as_modflow_reads_it(folder, monkeypatch, retype):
    retype(folder)
    expected, deck = plain_run(folder), opened(folder)
    assert len(deck.properties) == 15
    assert gap(deck, own_values(deck, monkeypatch), expected) < 1e-5


def test_arrays_left_out_are_written_in_every_period(folder, tmp_path):
    arrays_left_out(folder)
    deck = opened(folder)
    doubled = {name: 2 * deck.properties[name].values for name in ("recharge", "source")}
    deck.write(tmp_path / "copy", doubled)
    assert (tmp_path / "copy" / "flow.rcha").read_text().count("INTERNAL") == 2 * len(CLOCK)
    for name, values in doubled.items():
        assert opened(tmp_path / "copy").properties[name].values == pytest.approx(values)


def with_series(folder):
    (folder / "salt.ts").write_text(
        "BEGIN attributes\nNAME leak\nMETHOD linear\nEND attributes\n"
        "BEGIN timeseries\n0 10\n1000 90\nEND timeseries\n"
    )
    add_option(folder / "flow.wel", "TS6 FILEIN salt.ts")
    edit(folder / "flow.wel", "1.0000000000000E+02", "leak")


@real
def test_a_source_that_follows_a_series_runs_but_is_not_calibrated_or_extended(folder, monkeypatch):
    with_series(folder)
    deck = opened(folder)
    assert "source" not in deck.properties
    assert gap(deck, own_values(deck, monkeypatch), plain_run(folder)) < 1e-5
    with pytest.raises(InputError, match=r"flow\.wel follows a time series"):
        deck.extended(2000)


@real
@pytest.mark.parametrize(
    ("holder", "kind", "change", "name"),
    [
        ("flow.npf", "TVK6", "K 9", "conductivity"),
        ("flow.sto", "TVS6", "SS 1e-3", "specific_storage"),
    ],
)
def test_a_property_that_changes_in_time_runs_but_is_not_replaced(
    folder, holder, kind, change, name
):
    (folder / "later.txt").write_text(f"BEGIN period 2\n2 2 3 {change}\nEND period\n")
    add_option(folder / holder, f"{kind} FILEIN later.txt")
    deck, expected = opened(folder), plain_run(folder)
    assert gap(deck, {name: deck.properties[name].values}, expected) < 1e-5
    with pytest.raises(InputError, match=kind[:3]):
        gap(deck, {name: 2 * deck.properties[name].values}, expected)


@real
@pytest.mark.parametrize("carries_on", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("model", ["flow", "solute"])
def test_a_run_that_does_not_converge_fails_even_with_continue(pristine, folder, model, carries_on):
    edit(folder / f"{model}.ims", "OUTER_MAXIMUM  100", "OUTER_MAXIMUM  2")
    edit(folder / f"{model}.ims", "INNER_MAXIMUM  100", "INNER_MAXIMUM  1")
    if carries_on:
        add_option(folder / "mfsim.nam", "continue")
        plain = run_mf6(folder)
        assert (plain.returncode, "Normal termination" in plain.stdout) == (0, True)
    deck, expected = opened(folder), plain_run(pristine)
    with pytest.raises(RunError, match="converge"):
        gap(deck, {}, expected)
    sturdier = Solver(outer_iterations=100, inner_iterations=100, transport_iterations=100)
    assert gap(deck.with_solver(sturdier), {}, expected) < 1e-5


@real
@pytest.mark.slow
@pytest.mark.parametrize("complexity", [None, "simple", "moderate", "complex"])
def test_solver_settings_mend_a_loose_solution(pristine, folder, complexity):
    (folder / "flow.ims").write_text(
        "BEGIN nonlinear\nOUTER_DVCLOSE 9\nEND nonlinear\n"
        "BEGIN linear\nINNER_DVCLOSE 9\nINNER_RCLOSE 1e4\nEND linear\n"
    )
    deck, expected = opened(folder), plain_run(pristine)
    assert gap(deck, {}, expected) > 1e-2
    tight = Solver(complexity=complexity, head_closure=1e-8, residual_closure=1e-6)
    assert gap(deck.with_solver(tight), {}, expected) < 1e-5


@real
@pytest.mark.parametrize("form", ["", "newton"])
def test_a_dry_cell_is_never_a_number(tmp_path, form):
    folder = build(tmp_path, form, CLOCK[:3])
    for name in ("flow.dis", "solute.dis"):
        layer = "INTERNAL\n3*15 29 3*15 north row" + "\n7*15" * 4
        edit(folder / name, "CONSTANT  15.0000000000000", layer)
    expected = plain_run(folder)
    assert (expected["head"][1][:, 3] < 29).all()
    assert gap(opened(folder), {}, expected) < 1e-5


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("flow.nam", "flow.npf", "lost.npf", "lost.npf, which is not in"),
        ("flow.nam", "SAVE_FLOWS", "NETCDF FILEIN flow.nc", "NetCDF"),
        ("mfsim.nam", "gwt6", "gwf6", "several flow models"),
        ("mfsim.nam", "GWF6-GWT6", "# ", "No exchange joins"),
        ("flow.dis", "NROW  5", "NROW  50000000", "takes at most"),
        ("solute.dis", "NROW  5", "NROW  6", "transport grid"),
        ("flow.npf", "END griddata", "", "no END"),
        ("sim.tdis", "NPER  4", "NPER  5", "NPER is 5"),
        ("flow.wel", "3 3 6", "3 3 60", "a cell of the grid"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(InputError, match=message):
        assert opened(folder).properties


def test_a_models_name_file_is_not_the_simulations(pristine):
    with pytest.raises(InputError, match=r"mfsim\.nam instead"):
        read_deck(pristine / "flow.nam")
