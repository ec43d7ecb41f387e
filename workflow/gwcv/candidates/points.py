"""Read pilot points from a table, from PEST's pilot-point file, or from a GIS layer."""

import re
from pathlib import Path

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.candidates.zonations import GIS_FILES
from gwcv.errors import InputError
from gwcv.monitoring.contents import as_number, is_figure
from gwcv.monitoring.files import WORKBOOKS
from gwcv.monitoring.headers import Wanted, needing, usual
from gwcv.monitoring.layout import TableFiles
from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.numbers import numbers
from gwcv.monitoring.sheets import well_key
from gwcv.monitoring.wells import off_the_grid
from gwcv.study.tables import read_text

# These are the points' names, where each stands in its file, and their map coordinates.
_Points = tuple[list[str], list[str], np.ndarray]


def read_points(path: Path, grid: Grid, layer: str | None = None) -> tuple[list[str], np.ndarray]:
    """Give the points' names, and their places in grid coordinates.

    Points may ring the grid, as they often do to steady the kriging at its edge.
    """
    if path.suffix.lower() in GIS_FILES:
        names, sources, on_map = _from_layer(path, layer)
    else:
        names, sources, on_map = _from_pest_file(path) or _from_table(path)
    places, seen = grid.placement.to_grid(on_map), {""}
    corners = grid.corners.reshape(-1, 2)
    low, high = corners.min(axis=0), corners.max(axis=0)
    beyond = np.maximum(low - places, places - high).max(axis=1)
    for n, name in enumerate(names):
        if well_key(name) in seen:
            raise InputError(
                f"{sources[n]}: the name '{name}' is empty or used twice. Give each point its own."
            )
        seen.add(well_key(name))
        if beyond[n] > (high - low).max():
            raise InputError(
                f"{sources[n]}: {name} {off_the_grid(grid, *on_map[n])}. It is further out than "
                "the grid is long, so correct its position or remove it."
            )
    if len(np.unique(places, axis=0)) < len(places):
        raise InputError(f"{path.name} has two points at the same place. Remove one.")
    is_one_place = len(names) > 1 and np.ptp(places, axis=0).max() < 0.01 * (high - low).max()
    if is_one_place and np.abs(on_map).max() <= 180:
        raise InputError(
            f"The points of {path.name} lie almost at one place, and look like degrees. Project "
            "them to the grid's coordinates."
        )
    if len(names) > 4 and (beyond > 0).all():
        raise InputError(
            f"No point of {path.name} is in the model: {names[0]} "
            f"{off_the_grid(grid, *on_map[0])}. Check the coordinates and the grid's origin."
        )
    return names, places


def _from_table(path: Path) -> _Points:
    roles = ("well", "x", "y")
    sheet = TableFiles().read(path, Wanted(dict.fromkeys(roles), needing(roles)), Ledger())
    on_map = np.column_stack([numbers(sheet, "x"), numbers(sheet, "y")])
    for role, values in zip("xy", on_map.T, strict=True):
        sheet.refuse(role, np.isnan(values), "but a point needs one. Fill it in or remove the row.")
    sources = [sheet.where(row) for row in range(len(sheet))]
    return sheet["well"].each(str, object).tolist(), sources, on_map


def _from_pest_file(path: Path) -> _Points | None:
    """Read PEST's pilot-point file.

    Each line has a name, an easting, a northing, a zone and a value. Give None for a table.
    """
    if path.suffix.lower() in WORKBOOKS:
        return None
    lines = enumerate(read_text(path).lstrip("\ufeff").splitlines(), 1)
    rows = {
        n: text.split()
        for n, text in lines
        if not re.match(r"(?i)\s*(#|ptf\b|name +x +y\b|$)", text)
    }
    if not _is_point(next(iter(rows.values()), [])):
        return None
    for line, row in rows.items():
        if not _is_point(row):
            raise InputError(
                f"{path.name}, line {line} must start with a name, an easting and a northing. "
                "Correct it."
            )
    on_map = np.array([[as_number(text) for text in row[1:3]] for row in rows.values()])
    return [row[0] for row in rows.values()], [f"{path.name}, line {n}" for n in rows], on_map


def _is_point(row: list[str]) -> bool:
    # Three bare numbers are more likely an easting, a northing and a value.
    is_named = len(row) >= 5 or (len(row) >= 3 and not is_figure(row[0]))
    return is_named and bool(np.isfinite([as_number(text) for text in row[1:3]]).all())


def _from_layer(path: Path, layer: str | None) -> _Points:
    # GDAL is slow to load, and most studies have no use for it.
    import shapely

    from gwcv.gis import read_layer

    shapes, fields = read_layer(path, layer)
    on_map = shapely.get_coordinates(shapes)
    if not (len(shapes) and (shapely.get_num_coordinates(shapes) == 1).all()):
        raise InputError(f"{path.name} must hold single points and nothing else. Remove the rest.")
    named = sorted((usual(field)[1], field) for field in fields if usual(field)[0] == "well")
    distinct = [fields[f] for _, f in named if len({*fields[f], ""}) == len(shapes) + 1]
    numbered = range(1, len(shapes) + 1)
    names = distinct[0] if distinct else [f"point-{n}" for n in numbered]
    return names, [f"{path.name}, point {n}" for n in numbered], on_map
