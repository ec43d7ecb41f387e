"""How long the deck's length unit is on the map."""

import math
import re
import tempfile
from pathlib import Path

from gwcv.decks.deck import Deck
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.decks.placement import REFERENCE_FILE
from gwcv.errors import InputError
from gwcv.study.schema import Model

_METRES = {"m": 1.0, "cm": 0.01, "ft": 0.3048, "us-ft": 1200 / 3937}
# In a .prj file, the last unit of a projection is that of its coordinates.
_PROJECTED_UNIT = re.compile(r'PROJCS\[.*?PROJECTION\[.*?UNIT\["[^"]*",([^\],]+)')


def map_scale(settings: Model, deck: Deck) -> float | None:
    """None where neither the study nor the deck says what unit the map is in."""
    noted = deck.map_system if isinstance(deck, Mf2005Deck) else None
    unit = deck.length_unit or (noted.length_unit if noted else "")
    on_map = _metres_in_unit(settings.crs, "model.crs") if settings.crs else None
    if settings.map_unit:
        if unit not in _METRES:
            raise InputError(
                "model.map_unit needs the deck's length unit, which is undefined. Set it in the "
                "deck's DIS package."
            )
        on_map = _METRES[settings.map_unit]
    if unit not in _METRES:
        return None
    if noted and noted.length_unit not in ("", unit):
        raise InputError(
            f"{noted.file} gives the model's lengths in {noted.length_unit}, but the DIS package "
            f"gives them in {unit}. Correct one of them."
        )
    if on_map is None and noted:
        on_map = _metres_in_unit(noted.crs, f"{noted.file}'s coordinate system")
        # FloPy draws a grid unscaled whatever system it names, so either unit may be the wrong one.
        unscaled = noted.file != REFERENCE_FILE
        if on_map and unscaled and not math.isclose(on_map, _METRES[unit], rel_tol=1e-4):
            raise InputError(
                f"The deck's lengths are in {unit}, but {noted.file} places it in {noted.crs}, "
                "which has another unit. Set [model] map_unit to the unit of the wells' "
                "coordinates, or correct LENUNI in the DIS package."
            )
    return _METRES[unit] / on_map if on_map else None


def _metres_in_unit(crs: str, subject: str) -> float | None:
    """None for a system in degrees."""
    # The GIS libraries are slow to import, and most studies name no coordinate system.
    import shapely

    from gwcv.gis import is_known, write_layer

    if not is_known(crs):
        raise InputError(f'{subject} "{crs}" is unknown. Give a code such as "EPSG:3070".')
    with tempfile.TemporaryDirectory(prefix="gwcv-") as scratch:
        write_layer(Path(scratch, "point.shp"), shapely.points([[0, 0]]), {}, crs)
        found = _PROJECTED_UNIT.search("".join(map(Path.read_text, Path(scratch).glob("*.prj"))))
    return float(found[1]) if found else None
