"""Write each of a study's objects as the file that its key takes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwcv.arguments import wrong_argument
from gwcv.errors import InputError
from gwcv.monitoring.advice import as_toml
from gwcv.objects import frames, shapes
from gwcv.objects.settings import HeldObject, plain_table
from gwcv.study.aquifer import AquiferDescription
from gwcv.study.parameters import CANDIDATE_KINDS
from gwcv.study.snapshots import Snapshot

_MODELS = ("flow", "transport")
_ZONES = ("zones", "within", "layout")
# The tables that hold the keys of a model's source. Elsewhere, a file is a table by default.
_SOURCES = ("model.", "scenarios[")
_TABLE_COLUMNS = {"wells": "well_columns"}


def write_objects(held: Sequence[HeldObject], settings: dict[str, Any], folder: Path) -> None:
    """Put the path of a snapshot in each object's place. Other paths start from `folder`."""
    model = settings["model"] if isinstance(settings.get("model"), dict) else {}
    models = [own for own in held if own.name in _MODELS]
    grid_crs = None
    if models:
        # FloPy takes a second to import, which a study with its own deck need not pay.
        from gwcv.objects.models.pairing import write_models

        grid_crs = write_models(models)
    layers = {own.key: own.value for own in held if shapes.has_shapes(own.value)}
    if crs := shapes.map_system(model, grid_crs, layers, folder):
        model["crs"] = crs
    uses = Counter[str]()
    for own in (own for own in held if own.name not in _MODELS):
        value, stem = own.value, own.key
        if own.key in layers:
            value = shapes.projected(value, crs, own.key)
        is_shape = own.key.startswith("candidates[") and own.name in CANDIDATE_KINDS
        # A candidate with no name is called after its file, as in "given zones".
        if is_shape and not own.table.get("name"):
            uses[own.name] += 1
            stem = "given" if uses[own.name] == 1 else f"given-{uses[own.name]}"
        own.table[own.name] = _written(own, value, stem, folder)


def _written(own: HeldObject, value: Any, stem: str, folder: Path) -> Snapshot:
    if own.name == "aquifer":
        return _write_aquifer(value, own.key, folder)
    if own.key.startswith(_SOURCES):
        raise wrong_argument(own.key, "the path of a file", value)
    if own.name in (*_ZONES, "pilot_points") and shapes.has_shapes(value):
        return shapes.write_shapes(value, own.key, stem)
    if own.name in _ZONES:
        return _write_zone_array(value, own.key, stem)
    if own.name == "pilot_points" and not isinstance(value, pd.DataFrame):
        value = _as_points(value, own.key)
    if not isinstance(value, pd.DataFrame | pd.Series):
        raise wrong_argument(own.key, "a DataFrame or the path of a table", value)
    if shapes.has_shapes(value):
        columns = own.table.get(_TABLE_COLUMNS.get(own.name, "columns"))
        is_placed = isinstance(columns, dict) and bool(columns.get("x") or columns.get("y"))
        value = shapes.as_table(value, own.key, with_places=not is_placed)
    return frames.write_frame(value, own.key, stem)


def _array(value: Any) -> np.ndarray:
    """Return an array of numbers with zero for any that are masked, or else an empty one."""
    try:
        return np.ma.asarray(getattr(value, "array", value), float).filled(0)
    except (TypeError, ValueError):
        return np.zeros(0)


def _write_zone_array(value: Any, key: str, stem: str) -> Snapshot:
    zones = _array(value)
    # A short tuple is a slip for rows and columns, and not a zone for each of three cells.
    if not zones.ndim or zones.size <= 3:
        is_blocks = key.startswith("candidates[") and key.endswith("].zones")
        blocks = "rows and columns such as (3, 2), " if is_blocks else ""
        wanted = f"{blocks}a GeoDataFrame of polygons, an array of zone numbers, or a path"
        raise wrong_argument(key, wanted, value)
    is_zone = np.isfinite(zones) & (zones >= 0) & (zones == np.round(zones))
    if not is_zone.all():
        raise InputError(
            f"{key} holds {zones[~is_zone][0]:g}, which is not a zone number. Pass whole numbers, "
            "with 0 for a cell in no zone."
        )
    path = Snapshot.named(f"{stem}.txt")
    np.savetxt(path, zones.reshape(-1, zones.shape[-1] if zones.ndim > 1 else 1), "%d")
    return path


def _as_points(value: Any, key: str) -> pd.DataFrame:
    places = _array(value)
    if places.ndim != 2 or places.shape[1] != 2:
        wanted = "rows and columns such as (4, 3), a DataFrame, a GeoDataFrame, pairs of x and y"
        raise wrong_argument(key, f"{wanted}, or a path", value)
    names = [f"point-{n + 1}" for n in range(len(places))]
    return pd.DataFrame({"name": names, "x": places[:, 0], "y": places[:, 1]})


def _write_aquifer(value: Any, key: str, folder: Path) -> Snapshot:
    if not isinstance(value, Mapping):
        wanted = "an aquifer description, as a dict or a path (a FloPy model goes in flow)"
        raise wrong_argument(key, wanted, value)
    settings = plain_table(value, AquiferDescription, key, [])
    if isinstance(settings.get("like"), str | Path):
        settings["like"] = str(folder / Path(settings["like"]).expanduser())
    path = Snapshot.named(f"{key}.toml")
    try:
        lines = [f"{as_toml(name)} = {as_toml(own)}\n" for name, own in settings.items()]
    except TypeError as error:
        raise InputError(f"{key} takes only numbers, text, lists and dicts. {error}.") from None
    path.write_text("".join(lines), "utf-8")
    return path
