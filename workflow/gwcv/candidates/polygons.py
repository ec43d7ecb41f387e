"""Zones from a GIS layer. A cell belongs to the smallest polygon that holds its centre."""

from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from gwcv.candidates.layouts import Zonation
from gwcv.decks.grid import Grid
from gwcv.errors import InputError
from gwcv.gis import readable

_USUAL_FIELDS = ("zone", "name", "unit")


def polygon_zonation(path: Path, grid: Grid, field: str | None, layer: str | None) -> Zonation:
    polygons, labels = _read(path, field, layer)
    centres = grid.placement.to_map(np.column_stack([c[0].ravel() for c in grid.centres]))
    names = sorted(
        set(labels), key=lambda name: (not name.isdigit(), name.zfill(20 * name.isdigit()))
    )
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
    try:
        with readable(path) as copy:
            layers = [name for name, geometry in pyogrio.list_layers(copy) if geometry]
            if layer not in layers and (layer or len(layers) != 1):
                raise InputError(
                    f"{path.name} has the layers {', '.join(layers)}. Set zone_layer to one of "
                    "them."
                )
            meta, _, shapes, columns = pyogrio.raw.read(copy, layer=layer or layers[0])
    except (DataSourceError, DataLayerError) as error:
        raise InputError(
            f"Cannot read {path.name} as a GIS layer ({error}). Save it again."
        ) from None
    polygons = shapely.from_wkb(shapes)
    if not (len(polygons) and (shapely.area(polygons) > 0).all()):
        raise InputError(f"{path.name} must hold polygons and nothing else. Remove the rest.")
    fields = {name.lower(): column for name, column in zip(meta["fields"], columns, strict=True)}
    if not (fields or field):
        return polygons, [str(n + 1) for n in range(len(polygons))]
    likely = [name for name in fields if name in _USUAL_FIELDS or len(fields) == 1]
    field = field.lower() if field else likely[0] if len(likely) == 1 else None
    if field not in fields:
        raise InputError(
            f"{path.name} has the attributes {', '.join(meta['fields'])}. Set zone_field to the "
            "one that names the zones."
        )
    labels = [
        f"{v:.10g}" if isinstance(v, float) else str(v).strip() for v in fields[field].tolist()
    ]
    for n, label in enumerate(labels):
        if label in ("", "None", "nan"):
            raise InputError(f"Polygon {n + 1} of {path.name} has no {field}. Fill it in.")
    return polygons, labels
