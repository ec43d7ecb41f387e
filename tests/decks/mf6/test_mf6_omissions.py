"""What the translation of a MODFLOW 6 deck leaves out, it names."""

import subprocess

import pytest
from helpers.mf6_typed import arrays, blocks, listed, typed
from helpers.plain_runs import writable_copy
from helpers.random_mf6 import PACKAGES, random_mf6_deck
from helpers.sites import edit

from gwcv.aquifer.quantities import HEAD
from gwcv.decks.reading import read_deck
from gwcv.simulators.builtin.coverage import uncovered

OPTIONS = "BEGIN options\n"


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mf6")
    chosen = {"grid": "dis", "layers": 1, "steady": [True, False], "series": False}
    random_mf6_deck(folder, 0, packages=PACKAGES, **chosen)
    return folder


@pytest.fixture
def folder(pristine, tmp_path):
    return writable_copy(pristine, tmp_path / "deck")


def reasons(folder):
    omitted = read_deck(folder / "mfsim.nam", None).aquifer.omissions
    return [*omitted.parts, *omitted.options, *omitted.inputs]


def add_package(folder, kind, *blocks):
    """Each block is its heading and then its lines."""
    text = "".join(f"BEGIN {head}\n{chr(10).join(lines)}\nEND {head}\n" for head, *lines in blocks)
    (folder / "added").write_text(text)
    edit(folder / "flow.nam", "END packages", f"{kind} added X\nEND packages")


def test_options_that_only_print_or_save_are_no_reason(folder):
    edit(folder / "flow.npf", OPTIONS, f"{OPTIONS}SAVE_SPECIFIC_DISCHARGE\nsave_flows\n")
    edit(folder / "flow.dis", OPTIONS, f"{OPTIONS}NOGRB\nEXPORT_ARRAY_ASCII\n")
    edit(folder / "mfsim.nam", OPTIONS, f"{OPTIONS}MEMORY_PRINT_OPTION all\n")
    assert reasons(folder) == []


def test_every_reason_is_given_at_once(folder):
    add_package(folder, "CSUB6", ["options"])
    edit(folder / "flow.npf", OPTIONS, f"{OPTIONS}XT3D RHS\nREWET WETFCT 1 IWETIT 1 IHDWET 0\n")
    edit(folder / "flow.npf", "END griddata", "K44\nCONSTANT 1\nEND griddata")
    edit(folder / "flow.wel", OPTIONS, f"{OPTIONS}MOVER\n")
    edit(folder / "flow.sto", OPTIONS, f"{OPTIONS}DEV_OLDSTORAGEFORMULATION\n")
    edit(folder / "flow.ic", "BEGIN griddata", "BEGIN later\nEND later\nBEGIN griddata")
    (folder / "steps").write_text("BEGIN perioddata\n2 1 1 9 2 5\nEND perioddata\n")
    edit(next(folder.glob("*.tdis")), OPTIONS, f"{OPTIONS}ATS6 FILEIN steps\n")
    assert sorted(reasons(folder)) == [
        "adaptive time steps (ATS)",
        "the CSUB package",
        "the DEV_OLDSTORAGEFORMULATION option of STO",
        "the K44 array of NPF",
        "the LATER block of IC",
        "the MOVER option of WEL",
        "the REWET option of NPF",
        "the XT3D option of NPF",
    ]


def test_only_a_model_that_may_act_on_the_flow_is_a_reason(folder):
    (folder / "empty").write_text("BEGIN options\nEND options\n")
    edit(folder / "mfsim.nam", "END models", "gwe6 empty heat\nchf6 empty canal\nEND models")
    joins = "gwf6-gwe6 empty flow heat\nchf6-gwf6 empty canal flow\n"
    edit(folder / "mfsim.nam", "END exchanges", f"{joins}END exchanges")
    assert reasons(folder) == ["the CHF model", "the CHF-GWF exchange"]


@pytest.mark.parametrize(
    ("kind", "options", "lines", "reason"),
    [
        ("WEL6", ["TS6 FILEIN short"], ["1 1 1 q"], "values that are not given for the whole run"),
        ("CHD6", ["TS6 FILEIN short"], ["1 1 1 q"], "values that are not given for the whole run"),
        ("CHD6", [], ["1 2 3 22", "1 2 3 23"], "cells that are fixed twice"),
        ("GHB6", [], ["1 1 1 22 -1"], "negative conductances"),
        ("RIV6", [], ["1 1 1 22 1 23"], "stages below the riverbed"),
        (
            "EVT6",
            ["SURF_RATE_SPECIFIED"],
            ["1 1 1 22 0.01 2 0.5"],
            "a rate at the surface with only one segment",
        ),
    ],
)
def test_entries_that_cannot_be_followed_are_named(folder, kind, options, lines, reason):
    (folder / "short").write_text(
        "BEGIN attributes\nNAME q\nMETHOD linear\nEND attributes\n"
        "BEGIN timeseries\n0 22\n1 23\nEND timeseries\n"
    )
    add_package(folder, kind, ["options", *options], ["period 1", *lines])
    assert reasons(folder) == [f"{reason} in X"]


def test_an_array_over_the_whole_grid_must_be_in_every_block(folder):
    level, conductance = "BHEAD\nCONSTANT 22", "COND\nCONSTANT 1"
    blocks = ["period 1", level, conductance], ["period 2", level]
    add_package(folder, "GHB6", ["options", "READARRAYGRID"], *blocks)
    assert reasons(folder) == ["arrays that are not repeated in every period block in X"]


def barrier(line):
    return blocks(DIMENSIONS="MAXHFB 1", PERIOD_1=line)


def conductivity(options):
    return blocks(OPTIONS=options, GRIDDATA=arrays(icelltype=1, k=50))


def storage(**given):
    return blocks(GRIDDATA=arrays(**given), PERIOD_1="TRANSIENT")


def test_a_barrier_between_layers_is_left_to_modflow(tmp_path):
    typed(tmp_path, flow_hfb=barrier("1 2 3 2 2 3 1e-4"))
    assert reasons(tmp_path) == ["barriers between stacked cells"]


@pytest.mark.programs("mf6")
@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"flow_hfb": barrier("1 2 3 1 2 5 1")}, "barriers between cells that are not joined"),
        ({"newton": True, "flow_npf": conductivity("PERCHED")}, "PERCHED with NEWTON"),
        ({"newton": True, "flow_npf": conductivity("VARIABLECV")}, "VARIABLECV with NEWTON"),
        ({"flow_npf": conductivity("K33OVERK")}, "K33OVERK with no K33 array"),
        ({"flow_sto": storage(iconvert=1, ss=1e-5)}, "STO with no SY array"),
        ({"flow_sto": storage(iconvert=1, sy=0.1)}, "STO with no SS array"),
        ({"flow_sto": storage(iconvert=1, ss=1e-5, sy=-0.1)}, "a negative SY in STO"),
        ({"flow_chd_more": listed("2 1 1 10")}, "cells that two CHD packages fix"),
        ({"flow_wel": listed(*["1 1 2 -1"] * 10)}, "more entries than MAXBOUND in WEL-1"),
    ],
)
def test_a_deck_at_which_modflow_stops_is_not_answered(tmp_path, files, reason):
    deck = typed(tmp_path, **files)
    assert reasons(tmp_path) == [reason]
    assert subprocess.run(["mf6"], cwd=tmp_path, capture_output=True, check=False).returncode
    assert uncovered(deck.aquifer, [HEAD]) == [reason]


def test_sorbed_solute_that_decays_needs_a_rate_of_its_own(tmp_path):
    given = arrays(porosity=0.25, decay=1e-3, bulk_density=1.6, distcoef=0.1)
    mst = blocks(OPTIONS="FIRST_ORDER_DECAY\nSORPTION linear", GRIDDATA=given)
    deck = typed(tmp_path, "coupled", solute_mst=mst)
    assert deck.aquifer.transport_omissions == ["MST with no DECAY_SORBED array"]
