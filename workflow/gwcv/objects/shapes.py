"""Bring GeoDataFrames into the grid's coordinates, and write them as layers or as tables.

GeoPandas is never imported: a user who holds a GeoDataFrame has it, and no other needs it.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from gwcv.decks.mf2005.placement import REFERENCE_FILE, read_map_system
from gwcv.decks.text.files import as_text, find_file
from gwcv.errors import InputError
from gwcv.monitoring.headers import usual
from gwcv.objects import frames
from gwcv.study.snapshots import Snapshot


def has_shapes(value: object) -> bool:
    """Tell whether a value is a GeoSeries, or a GeoDataFrame that has a geometry column."""
    is_geographic = isinstance(value, pd.DataFrame | pd.Series) and hasattr(type(value), "to_crs")
    return is_geographic and hasattr(value, "geometry")


def map_system(
    model: Mapping[str, Any], grid_crs: str | None, layers: Mapping[str, Any], folder: Path
) -> Any:
    """Give the map's coordinate system: the study's, or else the grid's, or else the layers'."""
    if model.get("crs"):
        return model["crs"]
    systems = {key: layer.crs for key, layer in layers.items() if layer.crs is not None}
    # A study that places the grid itself may do so in any system.
    if not model.get("origin"):
        noted = _noted_crs(model.get("flow"), folder) if systems else None
        if grid_crs or noted:
            return grid_crs or noted
    remedy = (
        'Set model.crs to the coordinate system of the grid, such as "EPSG:32615", and gwcv will '
        "project the shapes to it."
    )
    first = next(iter(systems), "")
    for key, crs in systems.items():
        if crs.is_geographic:
            raise InputError(f"{key} is in degrees, and the grid's system is unknown. {remedy}")
        if crs != systems[first]:
            raise InputError(f"{first} and {key} are in different coordinate systems. {remedy}")
    return systems[first].to_string() if systems else None


def _noted_crs(flow: object, folder: Path) -> str | None:
    """Give the coordinate system that the notes of a MODFLOW-2005 deck name."""
    if not (isinstance(flow, str | Path) and (name_file := find_file(folder, str(flow)))):
        return None
    files = {name_file.name: name_file, REFERENCE_FILE: find_file(name_file.parent, REFERENCE_FILE)}
    texts = {name: as_text(path.read_bytes()) for name, path in files.items() if path}
    noted = read_map_system(texts, name_file.name)
    return noted.crs if noted else None


def projected(layer: Any, crs: Any, key: str) -> Any:
    """Return the layer in this system. One that names no system is taken to be in it already."""
    if layer.crs is None:
        return layer
    try:
        moved = layer.to_crs(crs)
    except RuntimeError as error:
        raise InputError(
            f"{key} cannot be projected to {crs} ({error}). Set model.crs to the coordinate "
            'system of the grid, such as "EPSG:32615".'
        ) from None
    if np.isinf(moved.total_bounds).any():
        raise InputError(
            f"The coordinates of {key} do not fit its coordinate system, {layer.crs.name}. Give it "
            "the right one, with set_crs(..., allow_override=True)."
        )
    return moved


def _attributes(layer: Any) -> pd.DataFrame:
    if isinstance(layer, pd.Series):
        return pd.DataFrame(index=layer.index)
    return pd.DataFrame(layer).select_dtypes(exclude="geometry")


def as_table(layer: Any, key: str, with_places: bool) -> pd.DataFrame:
    """Return a layer's attributes and, `with_places`, the x and y of its points."""
    table, points = _attributes(layer), np.asarray(layer.geometry)
    if not with_places:
        return table
    counts = shapely.get_num_coordinates(points)
    if (counts > 1).any():
        raise InputError(
            f"{key} holds a {points[counts.argmax()].geom_type}, where a point is needed. Pass "
            "single points, such as table.set_geometry(table.centroid)."
        )
    places = np.full((len(points), 2), np.nan)
    places[counts == 1] = shapely.get_coordinates(points)
    # The columns from which the points were made are out of date once those are projected or moved.
    is_kept = [usual(frames.as_text(name))[0] not in ("x", "y") for name in table.columns]
    return table.loc[:, is_kept].assign(x=places[:, 0], y=places[:, 1])


def write_shapes(layer: Any, key: str, stem: str) -> Snapshot:
    """Write a layer as GeoJSON, which keeps every digit and holds no date of writing."""
    if not len(layer):
        raise InputError(f"{key} is empty. Pass a GeoDataFrame that has shapes.")
    columns = frames.named_columns(_attributes(layer), key)
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shape) if shape else None,
            "properties": {header: frames.as_text(cells[n]) for header, cells in columns},
        }
        for n, shape in enumerate(layer.geometry)
    ]
    path = Snapshot.named(f"{stem}.geojson")
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
