"""Read zones from a GIS layer of polygons."""

from pathlib import Path

import numpy as np
import shapely

from gwcv.aquifer.grid import Grid
from gwcv.candidates.layouts import Zonation
from gwcv.errors import InputError
from gwcv.gis import read_layer

_USUAL_FIELDS = ("zone", "name", "unit")


def polygon_zonation(path: Path, grid: Grid, field: str | None, layer: str | None) -> Zonation:
    """Put each cell in the zone of the smallest polygon that holds its centre."""
    polygons, labels = _read(path, field, layer)
    centres = grid.placement.to_map(np.column_stack([c[0].ravel() for c in grid.centres]))
    # Numbers come first, padded so that 2 sorts before 10.
    names = sorted(set(labels), key=lambda t: (0, t.zfill(20)) if t.isdigit() else (1, t))
    zone = np.full(len(centres), -1)
    for n in np.argsort(-shapely.area(polygons), kind="stable"):
        zone[shapely.intersects_xy(polygons[n], *centres.T)] = names.index(labels[n])
    zone = zone.reshape(grid.shape[1:])
    if not (grid.active & (zone >= 0)).any():
        x, y = shapely.total_bounds(polygons)[:2]
        raise InputError(
            f"No polygon of {path.name} covers an active cell: they start at ({x:.10g}, {y:.10g}) "
            f"and the grid at ({centres[:, 0].min():.10g}, {centres[:, 1].min():.10g}). Save the "
            "layer in the grid's coordinates, or set [model] origin and rotation."
        )
    return Zonation(zone, dict(enumerate(names)))


def _read(path: Path, field: str | None, layer: str | None) -> tuple[np.ndarray, list[str]]:
    """Return the layer's polygons, and the name of each one's zone."""
    shapes, attributes = read_layer(path, layer)
    # Until it is mended, the two loops of an outline that crosses itself cancel in its area.
    polygons = shapely.make_valid(shapes)
    if not (len(polygons) and (shapely.area(polygons) > 0).all()):
        raise InputError(f"{path.name} must hold polygons and nothing else. Remove the rest.")
    fields = {name.lower(): column for name, column in attributes.items()}
    if not (fields or field):
        return polygons, [str(n + 1) for n in range(len(polygons))]
    likely = [name for name in fields if name in _USUAL_FIELDS or len(fields) == 1]
    field = field.lower() if field else likely[0] if len(likely) == 1 else None
    if field not in fields:
        raise InputError(
            f"{path.name} has the attributes {', '.join(attributes)}. Set zone_field to the "
            "one that names the zones."
        )
    if "" in fields[field]:
        number = fields[field].index("") + 1
        raise InputError(f"Polygon {number} of {path.name} has no {field}. Fill it in.")
    return polygons, fields[field]
