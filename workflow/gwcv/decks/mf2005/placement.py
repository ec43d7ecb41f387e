"""Read where a MODFLOW-2005 grid lies on the map, from the notes of FloPy and ModelMuse."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.grid import Placement
from gwcv.decks.text.fortran import number
from gwcv.errors import InputError

REFERENCE_FILE = "usgs.model.reference"
_NUMBERS = ("xll", "yll", "xul", "yul", "rotation", "length_multiplier")
_KEYS = "|".join((*_NUMBERS, "epsg", "crs", "proj4_str", "length_units"))
_EPSG = re.compile(r"(?:(?:\+init=)?epsg:)?0*([1-9][0-9]*)", re.I)
_LENGTH_UNITS = {"feet": "ft", "meters": "m", "metres": "m", "centimeters": "cm"}
# Pasted text may have no-break spaces, whose bytes in UTF-8 are C2 A0.
_GAP = " \t\xc2\xa0"
_IN_REFERENCE = re.compile(
    rf"(?:^|\r)[{_GAP}]*({_KEYS})[{_GAP}]+['\"]?([^\s{_GAP}#'\"]+)", re.I | re.M
)
_IN_HEADER = re.compile(rf"\b({_KEYS}):[ \t]*([^\s;,]+)", re.I)
_CORNER = re.compile(r"^# *Lower left corner: *\((.*?), (.*?)\)", re.I | re.M)
_ANGLE = re.compile(r"^# *Grid angle \(in degrees counterclockwise\): *(\S+)", re.I | re.M)


@dataclass(frozen=True)
class MapSystem:
    """The coordinate system that a `file` names, and the model's length unit if it gives that."""

    crs: str
    file: str
    length_unit: str


def read_placement(texts: Mapping[str, str], name_file: str, dis: str, height: float) -> Placement:
    """Read the first note that places the grid. `height` is the grid's, from south to north."""
    comments = re.match(r"(?:#.*\n)*", texts[dis])
    assert comments
    corner, angle = _CORNER.search(comments[0]), _ANGLE.search(comments[0])
    notes = {
        REFERENCE_FILE: _IN_REFERENCE.findall(texts.get(REFERENCE_FILE, "")),
        name_file: _IN_HEADER.findall(texts.get(name_file, "")),
        dis: [("xll", corner[1]), ("yll", corner[2]), ("rotation", angle[1] if angle else "0")]
        if corner
        else [],
    }
    placements = (_placement(file, pairs, height) for file, pairs in notes.items())
    return next((found for found in placements if found != Placement()), Placement())


def _placement(file: str, pairs: list[tuple[str, str]], height: float) -> Placement:
    try:
        given = {
            key.lower(): number(value)
            for key, value in pairs
            if key.lower() in _NUMBERS and value != "None"
        }
    except ValueError as wrong:
        raise InputError(
            f"{file} places the grid with '{wrong}', which is not a number. Correct or remove it."
        ) from None
    rotation, scale = given.get("rotation", 0.0), given.get("length_multiplier", 1.0)
    if scale <= 0:
        raise InputError(f"{file} gives a length_multiplier of {scale:g}. Make it positive.")
    for pair in ({"xul", "yul"}, {"xll", "yll"}):
        if len(lacking := pair - set(given)) == 1:
            raise InputError(f"{file} gives the grid's corner without {min(lacking)}. Add it.")
    if not {"xul", "yul"} <= set(given):
        return Placement(given.get("xll", 0.0), given.get("yll", 0.0), rotation, scale)
    x, y = given["xul"], given["yul"]
    # Older FloPy wrote one of these corners, to six digits, when it was given none.
    if x == rotation == 0 and (y == 0 or np.isclose(y, height * scale, rtol=1e-5, atol=0)):
        return Placement(scale=scale)
    x, y = Placement(x, y, rotation, scale).to_map(np.array([0, -height])).tolist()
    return Placement(x, y, rotation, scale, pinned_y=height)


def read_map_system(texts: Mapping[str, str], name_file: str) -> MapSystem | None:
    """Read the map's coordinate system from the notes.

    Return None if no note names one, or if the note gives the map's scale itself.
    """
    for file, pattern in ((REFERENCE_FILE, _IN_REFERENCE), (name_file, _IN_HEADER)):
        given = {key.lower(): value for key, value in pattern.findall(texts.get(file, ""))}
        if "length_multiplier" in given:
            return None
        named = (_EPSG.fullmatch(given.get(key, "")) for key in ("epsg", "crs", "proj4_str"))
        if code := next(filter(None, named), None):
            unit = _LENGTH_UNITS.get(given.get("length_units", "").lower(), "")
            return MapSystem(f"EPSG:{code[1]}", file, unit)
    return None
