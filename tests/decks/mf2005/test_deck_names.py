"""Name files as users save them, and the notes that place a deck on the map."""

import codecs
import unicodedata

import numpy as np
import pytest
from helpers.random_decks import probes_at, values_from
from helpers.sites import edit
from helpers.strip_decks import write_study
from helpers.typed_decks import PLAIN, small_deck

import gwcv
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.site.modflow.model import placed_grid


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("name", ["rivière", "voilà", '"GRÖßE à part"', "'a b'", '"a b"'])
def test_file_names_may_have_accents_and_quotes(tmp_path, encoding, form, name):
    small_deck(tmp_path)
    stored = unicodedata.normalize(form, name.strip("'\"").lower())
    (tmp_path / "k").mkdir()
    (tmp_path / "k" / stored).write_text("7 7 7\n7 7 7\n")
    array = name[0] + "k\\" + name[1:] if name[0] in "'\"" else "k\\" + name
    layers = PLAIN["lpf"].replace("CONSTANT 1", f"OPEN/CLOSE {array} 1 (FREE) 0", 1)
    (tmp_path / stored).write_text(layers, encoding)
    names = (tmp_path / "flow.nam").read_text().replace("flow.lpf", name)
    (tmp_path / "flow.nam").write_text(names, encoding)
    read_deck(tmp_path / "flow.nam").write(tmp_path / "copy", {})
    copy = read_deck(tmp_path / "copy" / "flow.nam")
    assert copy.properties["conductivity"].values.tolist() == [7] * 6 + [1] * 6
    assert all(text.isascii() and '"' not in text for text in copy.texts.values())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("LIST 2 a.lst\nDIS 11 слой.dis\n".encode("cp1251"), "save flow.nam as UTF-8"),
        (codecs.BOM_UTF16_LE + "LIST 2 a.lst\n".encode("utf-16-le"), "not as UTF-16"),
        (b"LIST 2 a.lst\nDISU 11 a.disu\n", "lists DISU, so it is a MODFLOW-USG deck.*MODFLOW 6"),
        (b"LIST 2 a.lst\nDIS 11 a.dis\nSMS 12 a.sms\n", "MODFLOW-USG"),
        (b"LIST 2 a.lst\nDIS 11 a.dis\nVDF 12 a.vdf\n", "lists VDF, so it is a SEAWAT deck"),
        (b"LIST 2 a.lst\nDIS 11 a.dis\nBTN 12 a.btn\n", "SEAWAT.*separate name files"),
        (b"GLOBAL 2 a.glo\nDIS 11 a.dis\nSEN 12 a.sen\n", "MODFLOW-2000"),
    ],
)
def test_a_name_file_that_cannot_be_used_is_explained(tmp_path, content, message):
    (tmp_path / "flow.nam").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_deck(tmp_path / "flow.nam")


@pytest.mark.programs("mf2005")
@pytest.mark.parametrize("opening", ["GLOBAL 3 flow.glo\nLIST", "GLOBAL"])
def test_a_modflow_2000_listing_is_replaced(tmp_path, opening):
    plain, probes = small_deck(tmp_path), probes_at([1, 2], head=[1])
    edit(tmp_path / "flow.nam", "LIST", opening)
    found = values_from(ProgramSimulator(read_deck(tmp_path / "flow.nam"), probes))
    assert found == pytest.approx(values_from(BuiltinSimulator(plain.aquifer, probes)), rel=1e-5)


def placed(folder, file, note, model="", length_code=1):
    """The deck is 30 by 40 feet."""
    small_deck(folder, dis=PLAIN["dis"].replace("4 2\n", f"4 {length_code}\n", 1))
    (folder / file).touch()
    (folder / file).write_text(note + (folder / file).read_text())
    study = gwcv.load_study(write_study(folder, model))
    return placed_grid(study.model, read_deck(folder / "flow.nam")).placement


CORNER = "xul 500000\nyul 4900000\nrotation -90\n"


@pytest.mark.parametrize(
    ("note", "model", "length_code", "scale"),
    [
        ("epsg 26915\n", "", 1, 0.3048),
        ("epsg 26915\nlength_units feet\n", "", 0, 0.3048),
        ("", 'map_unit = "m"', 1, 0.3048),
        ("epsg 26915\n", 'crs = "EPSG:26915"', 1, 0.3048),
        ("", 'crs = "EPSG:2263"', 1, 1),
        ("epsg 2263\n", "", 2, 3937 / 1200),
        ("epsg 26915\n", 'map_unit = "ft"', 1, 1),
        ("epsg 4326\n", "", 1, 1),
    ],
)
def test_the_grid_is_scaled_about_its_stated_corner(tmp_path, note, model, length_code, scale):
    placement = placed(tmp_path, "usgs.model.reference", CORNER + note, model, length_code)
    corners = placement.to_map(np.array([[0, 40], [30, 0]])) - [500_000, 4_900_000]
    assert corners == pytest.approx(np.array([[0, 0], [-40, -30]]) * scale, abs=1e-6)


@pytest.mark.parametrize(
    ("file", "note", "message"),
    [
        ("flow.nam", "#xll:5; yll:5; rotation:0; crs:EPSG:3070;\n", r"set \[model\] map_unit"),
        ("usgs.model.reference", "epsg 3070\nlength_units meters\n", "Correct one of them"),
        ("usgs.model.reference", "yul 200\n", "corner without xul"),
        ("usgs.model.reference", "epsg 1\n", "EPSG:1.* is unknown"),
    ],
)
def test_a_map_unit_in_doubt_is_asked_for(tmp_path, file, note, message):
    with pytest.raises(InputError, match=message):
        placed(tmp_path, file, note)


@pytest.mark.parametrize(
    ("note", "model"), [("", 'crs = "EPSG:26915"'), ("epsg 26915\n", "origin = [0, 0]")]
)
def test_neither_a_label_nor_a_replaced_note_rescales_the_grid(tmp_path, note, model):
    with pytest.raises(InputError, match="map_unit to the unit of the wells"):
        placed(tmp_path, "usgs.model.reference", CORNER + note, model)
