"""gwcv's patched copies of the public MODFLOW-2005 decks, on the real programs."""

import numpy as np
import pytest
from helpers.plain_runs import (
    contents,
    gap,
    own_values,
    plain_run,
    read_only_copy,
    scale_records,
    writable_copy,
)
from helpers.public_decks import DECKS, folder_of
from helpers.sites import edit

import gwcv
from gwcv.aquifer.quantities import CONCENTRATION, HEAD
from gwcv.decks.reading import read_deck

pytestmark = [pytest.mark.shared, pytest.mark.programs("mf2005", "mfnwt", "mt3dms")]


SLOW = ("mt3dms_p04", "mt3dms_p06", "mt3dms_p08", "mt3dms_p10_field_plume")
every_deck = pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in DECKS]
)


def opened(folder, name):
    names = [file for file in DECKS[name][:2] if file]
    deck = read_deck(*(folder / file for file in names))
    commands = list(zip(("mf2005", "mt3dms"), names, strict=False))
    # This deck's name file says that it was written for MODFLOW-NWT.
    flow = "mfnwt" if name == "transient_transport_6layer" else "mf2005"
    assert deck.commands(frozenset({HEAD, CONCENTRATION})) == [(flow, names[0]), *commands[1:]]
    return deck, commands


def test_no_public_deck_with_recorded_output_is_left_out(shared):
    recorded = {path.parent for path in (shared / "decks").glob("*/recorded.npz")}
    assert recorded and recorded <= {folder_of(shared, name) for name in DECKS}


@pytest.mark.slow
def test_pleasant_lake_under_nwt_runs_through_to_its_report(shared, tmp_path):
    study = gwcv.load_study(
        shared / "decks" / "pleasant_nwt" / "study.toml",
        candidates=[{"zones": [1, 1]}],
        validation={"scheme": "train-test"},
        calibration={"iterations": 1},
    )
    results = gwcv.run(study, tmp_path)
    assert results.forecast["value"].notna().all() and (tmp_path / "report.html").exists()
    assert results.lost_pumping.empty and "unchecked_pumping" not in results.summary["cautions"]
    # A quarter of its cells are dry.
    heads = results.maps["fields"][results.maps["field_kind"] == "value"][-1]
    assert np.isnan(heads[results.maps["active"]]).sum() > 1000


@every_deck
def test_a_rewritten_copy_reproduces_the_deck_and_leaves_its_folder_alone(
    shared, tmp_path, monkeypatch, name
):
    folder = read_only_copy(folder_of(shared, name), tmp_path)
    before = contents(folder)
    deck, commands = opened(folder, name)
    expected, own = plain_run(folder, commands, deck), own_values(deck, monkeypatch)
    assert gap(deck, own, expected) < 1e-5
    assert contents(folder) == before
    deck.write(tmp_path / "copy", own)
    (holder,) = folder.glob(DECKS[name][2])
    written = (tmp_path / "copy" / holder.name).read_bytes()
    assert written.decode("latin-1") != deck.texts[holder.name]


@every_deck
def test_doubled_conductivity_matches_an_edited_copy(shared, tmp_path, name):
    deck, commands = opened(folder_of(shared, name), name)
    edited = writable_copy(folder_of(shared, name), tmp_path / "edited")
    (holder,), label = edited.glob(DECKS[name][2]), DECKS[name][3]
    if label:
        scale_records(holder, label, 2)
    else:
        edit(holder, "3.3E-4", "6.6E-4")
        edit(holder, "4.3E-5", "8.6E-5")
    doubled = {"conductivity": 2 * deck.properties["conductivity"].values}
    assert gap(deck, doubled, plain_run(edited, commands, deck)) < 1e-5


@pytest.mark.parametrize(
    ("key", "name", "files", "change"),
    [
        ("anisotropy", "mt3dms_p08", "*.bc6", (r"\*/VCONT", 0.5)),
        ("anisotropy", "transient_5layer", "*.LPF", ("VKA", 0.5)),
        ("specific_storage", "tc1_transient_hob", "*.mlt", ("CONSTANT   0.02", 2)),
        ("specific_yield", "transient_5layer", "*.LPF", ("SY", 2)),
        ("recharge", "tc1_transient_hob", "*.mlt", ("3.170979E-10", "6.341958E-10")),
        ("recharge", "freyberg_pest_pilot_points", "*.rch", ("#rech", 2)),
        ("porosity", "mt3dms_p07", "*.btn", ("PRSITY", 2)),
        ("dispersivity", "mt3dms_p07", "*.dsp", (" AL", 2)),
        ("decay", "mt3dms_p01d", "*.rct", ("RC[12]", 2)),
        ("sorption", "mt3dms_p02_freundlich", "*.rct", ("SP1", 2)),
        ("source", "mt3dms_p07", "*.ssm", ("100.", "200.")),
        ("source", "transient_transport_6layer", "*.ssm", ("# crch", 2)),
    ],
)
def test_each_other_property_doubled_matches_an_edited_copy(
    shared, tmp_path, key, name, files, change
):
    deck, commands = opened(folder_of(shared, name), name)
    edited = writable_copy(folder_of(shared, name), tmp_path / "edited")
    (holder,) = edited.glob(files)
    (edit if isinstance(change[1], str) else scale_records)(holder, *change)
    if (key, name) == ("source", "transient_transport_6layer"):
        # Its only starting concentration is that of a fixed cell, which is a source too.
        scale_records(*edited.glob("*.btn"), "(?i)sconc", 2)
    expected = plain_run(edited, commands, deck)
    assert gap(deck, {key: 2 * deck.properties[key].values}, expected) < 1e-5
    assert gap(deck, {}, expected) > 1e-3


@pytest.mark.parametrize("name", ["tc1_transient_hob", "transient_5layer", "mt3dms_p07"])
def test_a_run_cut_short_gives_the_same_first_results(shared, name):
    deck, commands = opened(folder_of(shared, name), name)
    expected = plain_run(folder_of(shared, name), commands, deck)
    assert gap(deck, {}, expected, first_time_only=True) < 1e-5


@every_deck
def test_nwt_is_a_true_stand_in(shared, monkeypatch, name):
    deck, commands = opened(folder_of(shared, name), name)
    expected = plain_run(folder_of(shared, name), commands[:1], deck)
    monkeypatch.setattr(deck, "commands", lambda _: [(deck.stand_ins["mf2005"], commands[0][1])])
    assert gap(deck, {}, expected) < 1e-5


def test_transmissivity_becomes_conductivity_and_listed_heads_are_fixed(shared):
    name = "mt3dms_p10_field_plume"
    blocks, layers = (opened(folder_of(shared, name), n)[0] for n in (name, f"{name}:lpf"))
    assert blocks.layers.conductivity == pytest.approx(layers.layers.conductivity)
    strip, _ = opened(folder_of(shared, "mt3dms_p01b"), "mt3dms_p01b")
    assert np.flatnonzero(strip.fixed_head).tolist() == [0, 100]
    assert strip.grid.placement.to_map(np.array([0, 1])).tolist() == [0, 0]
