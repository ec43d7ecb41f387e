"""Work out how long the deck's length unit is on the map."""

import math
import re
import tempfile
from pathlib import Path

from gwcv.decks.deck import Deck
from gwcv.decks.mf2005.placement import REFERENCE_FILE
from gwcv.errors import InputError
from gwcv.study.schema import ModelSettings

_METRES = {"m": 1.0, "cm": 0.01, "ft": 0.3048, "us-ft": 1200 / 3937}
# In a .prj file, the last unit of a projection is that of its coordinates.
_PROJECTED_UNIT = re.compile(r'PROJCS\[.*?PROJECTION\[.*?UNIT\["[^"]*",([^\],]+)')


def map_scale(settings: ModelSettings, deck: Deck) -> float | None:
    """Return the map units in one unit of the deck, or None to keep the deck's own scale."""
    noted = deck.map_system
    unit = deck.length_unit or (noted.length_unit if noted else "")
    labelled = _metres_in_unit(settings.crs, "model.crs") if settings.crs else None
    if unit not in _METRES:
        if settings.map_unit:
            raise InputError(
                "model.map_unit needs the deck's length unit, which is undefined. Set it in the "
                "deck's DIS package."
            )
        return None
    if noted and noted.length_unit not in ("", unit):
        raise InputError(
            f"{noted.file} gives the model's lengths in {noted.length_unit}, but the DIS package "
            f"gives them in {unit}. Correct one of them."
        )
    if settings.map_unit:
        return _METRES[unit] / _METRES[settings.map_unit]
    # A deck's length unit is often a default that nobody set. Only the reference file vouches for
    # it, and only while the study keeps that file's place on the map.
    on_map, systems = _METRES[unit], {"[model] crs": labelled}
    if noted:
        systems[noted.file] = _metres_in_unit(noted.crs, f"{noted.file}'s coordinate system")
        if noted.file == REFERENCE_FILE and not settings.origin:
            on_map = systems[noted.file] or on_map
    for source, metres in systems.items():
        if metres and not math.isclose(metres, on_map, rel_tol=1e-4):
            raise InputError(
                f"The deck gives its lengths in {unit}, but {source} names a coordinate system "
                f"with another unit. If the deck's lengths are not in {unit}, correct its DIS "
                "package. If they are, set [model] map_unit to the unit of the wells' coordinates."
            )
    return _METRES[unit] / on_map if on_map != _METRES[unit] else None


def _metres_in_unit(crs: str, subject: str) -> float | None:
    """Return the metres in one unit of a coordinate system, or None if it is in degrees."""
    # The GIS libraries are slow to import, and most studies name no coordinate system.
    import shapely

    from gwcv.gis import is_known, write_layer

    if not is_known(crs):
        raise InputError(f'{subject} "{crs}" is unknown. Give a code such as "EPSG:3070".')
    with tempfile.TemporaryDirectory(prefix="gwcv-") as scratch:
        write_layer(Path(scratch, "point.shp"), shapely.points([[0, 0]]), {}, crs)
        found = _PROJECTED_UNIT.search("".join(map(Path.read_text, Path(scratch).glob("*.prj"))))
    return float(found[1]) if found else None
