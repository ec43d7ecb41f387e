"""The survey of decks measures what it says, and the public decks agree with their programs."""

import importlib
import sys
from dataclasses import replace

import pytest
from helpers.mf6_advanced import advanced
from helpers.mf6_decks import build
from helpers.mf6_typed import blocks, listed, typed
from helpers.places import ROOT

from gwcv.aquifer.quantities import HEAD
from gwcv.decks.mf6.deck import Mf6Deck
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.coverage import uncovered


@pytest.fixture
def survey(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module("deck_survey")


@pytest.mark.programs("mf6")
def test_each_deck_in_a_folder_has_a_row(survey, tmp_path, monkeypatch, capsys):
    build(tmp_path / "plain", "newton")
    build(tmp_path / "soil", extra=advanced)
    monkeypatch.setattr(sys, "argv", ["deck_survey.py", str(tmp_path)])
    survey.main()
    headings, _, *rows = (row[2:-2].split(" | ") for row in capsys.readouterr().out.splitlines())
    plain, soil = (dict(zip(headings, row, strict=False)) for row in rows)
    assert (plain["Deck"], plain["Active cells"]) == ("plain/mfsim.nam", "103")
    assert plain["Covered"] == "yes"
    assert float(plain["Heads"]) < 1e-6
    assert plain["K x 10"] == "converges"
    assert float(plain["Jacobian, times faster"].replace(",", "")) > 0
    assert "UZF" in soil["Covered"] and "MVR" in soil["Covered"]
    assert "Heads" not in soil


@pytest.mark.programs("mf6")
def test_a_deck_that_is_covered_wrongly_does_not_agree(survey, tmp_path, monkeypatch):
    build(tmp_path)
    deck = read_deck(tmp_path / "mfsim.nam")
    own = deck.aquifer.properties
    leakier = replace(own["conductance:RIV_0"], values=1.1 * own["conductance:RIV_0"].values)
    wrong = replace(deck.aquifer, properties=own | {"conductance:RIV_0": leakier})
    monkeypatch.setattr(Mf6Deck, "aquifer", wrong)
    found = survey.agreement(deck)
    assert found.heads > 1e-3
    assert 0.01 < found.flows["RIV_0"] < 0.1
    assert found.flows["WELLS"] == 0


@pytest.mark.programs("mf6")
def test_cells_that_go_dry_in_both_are_told_from_a_failure(survey, tmp_path, monkeypatch):
    typed(tmp_path, convertible=1, flow_wel=listed("1 3 6 -5000"))

    def outcomes():
        return list(survey.surveyed(tmp_path / "mfsim.nam", ["range"], 60))[2:]

    dry = "left to the real program, in which cells go dry"
    assert outcomes() == [dry, "converges"]
    monkeypatch.setattr(survey.BuiltinSimulator, "run", lambda *_: [RunError("it gave up")])
    assert outcomes() == [dry, "only the real program converges (it gave up)"]


@pytest.mark.programs("mf6")
def test_a_deck_that_writes_into_an_empty_folder_is_timed(survey, tmp_path):
    (tmp_path / "output").mkdir()
    typed(tmp_path, flow_oc=blocks(OPTIONS="HEAD FILEOUT output/flow.hds"))
    *_, bare, run, jacobian = survey.surveyed(tmp_path / "mfsim.nam", ["speed"], 60)
    assert all(isinstance(figure, float) for figure in (bare, run, jacobian))


def public(name, program, *marks):
    return pytest.param(name, marks=[pytest.mark.programs(program), *marks])


@pytest.mark.shared
@pytest.mark.parametrize(
    "name",
    [
        public("etsdrt", "mf2005"),
        public("plainfield", "mfnwt"),
        public("pleasant_nwt", "mfnwt"),
        public("advgw_tidal", "mf6"),
        public("class_voronoi", "mf6"),
        public("freyberg_pest_setup", "mf6"),
        public("nested_disu", "mf6"),
        public("maw_ts", "mf6", pytest.mark.slow),
        public("hatari_hillslope", "mf6", pytest.mark.slow),
        public("shellmound", "mf6", pytest.mark.slow),
    ],
)
def test_a_public_deck_is_covered_and_agrees_with_its_program(survey, shared, name):
    (path,) = survey.name_files(shared / "decks" / name)
    deck = read_deck(path)
    assert uncovered(deck.aquifer, [HEAD, *deck.outputs]) == []
    found = survey.agreement(deck)
    assert found.heads < 1e-4
    assert max(found.flows.values()) < 1e-3
    has_streams = any(package.kind == "SFR" for package in deck.flow_packages.values())
    assert found.streams < 1e-3 if has_streams else found.streams is None


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.programs("mf6")
def test_pleasant_lake_is_covered_with_all_its_columns_and_agrees(survey, shared):
    deck = read_deck(shared / "decks/mf6_pleasant_lake/model/mfsim.nam")
    assert uncovered(deck.aquifer, [HEAD, *deck.outputs]) == []
    found = survey.agreement(deck)
    assert found.heads < 1e-4
    assert max(found.streams, *found.flows.values()) < 1e-3
