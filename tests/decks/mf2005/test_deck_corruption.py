"""A damaged MODFLOW-2005 or MT3D deck gives a deck or an InputError, and nothing else."""

import re

import pytest
from helpers.corrupting import survey
from helpers.family_decks import write_site
from helpers.random_decks import random_models
from helpers.random_transport import EVERYTHING, WATER_TABLE, mixed_deck
from helpers.typed_decks import NAMED, small_deck

from gwcv.aquifer.quantities import CONCENTRATION, HEAD
from gwcv.decks.builders.build import build_deck
from gwcv.decks.reading import read_deck
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.study.aquifer import read_aquifer
from gwcv.study.shipped import shipped

LISTS = {
    "wel": "PARAMETER 1 2\n4 0 AUX tag\npump Q 2 1 INSTANCES 2\nlow\n1 1 2 -1 7\nhigh\n2 2 3 -3 8\n"
    "1 1\nEXTERNAL 50\npump low\n-1 1\npump high\n0 0\n",
    "chd": "2\n1\nSFAC 2\n2 2 3 1 2\n-1\n0\n",
    "hfb6": "1 1 1\nwall HFB 0.1 1\n1 1 2 1 3 1\n2 1 2 2 2 0.5\n1\nwall\n",
    "sfr": "2 1 0 0 86400 0.001 0 0\n1 1 2 1 1 10\n1 1 3 1 2 10\n",
    "oc": "0 0 0 0\n" + "0 1 0 0\n1 0 0 0\n" * 3,
}


def with_every_process(folder, **flow):
    packages = [*WATER_TABLE["packages"], "HFB"]
    mixed_deck(folder, 1, WATER_TABLE | {"packages": packages} | flow, **EVERYTHING, saves=True)


def with_notes_and_parameters(folder):
    small_deck(folder, ["1 2 2 -5 0\n"], **NAMED, **LISTS)
    (folder / "usgs.model.reference").write_text("xul 100\nyul 200\nrotation 9\nepsg 3070\n")


def from_the_template(folder):
    build_deck(read_aquifer(shipped("models") / "small.toml")).write(folder, {})


BUILDERS = {
    "free LPF": lambda folder: with_every_process(folder, package="LPF", free=True),
    "fixed BCF": lambda folder: with_every_process(folder, package="BCF", free=False),
    "UPW and MT3D-USGS": lambda folder: write_site(folder, usgs={"MFStyleArr": True}),
    "arrays in files": lambda folder: write_site(folder, "lpf"),
    "one flow period": lambda folder: random_models(folder, 0, one_flow_period=True, periods=3),
    "named parameters": with_notes_and_parameters,
    "template": from_the_template,
}


def read_everything(name_files, copy):
    """Much of a deck is read only when it is first needed."""
    deck = read_deck(*name_files)
    for lazy in ("flow_packages", "fixed_head", "source_cells", "longest_transport_step"):
        getattr(deck, lazy)
    for lazy in ("assumed_program", "map_system"):
        getattr(deck, lazy)
    uncovered(deck.aquifer, frozenset({HEAD, CONCENTRATION}))
    deck.write(copy, {name: own.values * 1.5 for name, own in deck.properties.items()})
    deck.extended(3 * deck.end("concentration"))


def surveyed(tmp_path, name, seeds):
    folder = tmp_path / "deck"
    BUILDERS[name](folder)
    name_files = sorted(folder.glob("*.nam"))
    read_everything(name_files, tmp_path / "copy")
    return survey(folder, lambda: read_everything(name_files, tmp_path / "copy"), seeds)


@pytest.mark.parametrize("name", BUILDERS)
def test_a_few_damaged_decks(tmp_path, name):
    tally = surveyed(tmp_path, name, range(25))
    assert not tally.failures, tally
    assert tally.counts["read"]
    assert tally.counts["refused"]
    for message in tally.messages:
        assert re.search(r"\w\.[a-zA-Z]", message), f"no file is named: {message}"


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILDERS)
def test_many_damaged_decks(tmp_path, name):
    tally = surveyed(tmp_path, name, range(100_000, 101_500))
    print(name, tally)
    assert not tally.failures, tally
