"""Read and write GIS layers.

pyogrio reads every path as a URL, in which characters such as `!`, `;` and `?` have a meaning. It
is therefore only ever given a plain name in a scratch folder, and files are copied to or from it.
"""

import io
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import CRSError, DataLayerError, DataSourceError

from gwcv.errors import InputError
from gwcv.execution.children import scratch_folder


def _plain_name(path: Path) -> str:
    return re.sub(r"[^\w .()-]", "_", path.name)


def _copy_parts(source: Path, target: Path) -> None:
    """Copy a GIS file with its companions, such as a shapefile's .dbf or a GeoPackage's log."""
    for part in source.parent.iterdir():
        if part.stem.casefold() == source.stem.casefold() and part.is_file():
            shutil.copyfile(part, target.with_suffix(part.suffix))


@contextmanager
def readable(path: Path) -> Iterator[Path]:
    """Yield a copy of a GIS file that pyogrio can open, whatever the original's path holds."""
    with scratch_folder() as scratch:
        copy = scratch / _plain_name(path)
        _copy_parts(path, copy)
        yield copy


def read_layer(path: Path, layer: str | None) -> tuple[np.ndarray, dict[str, list[str]]]:
    """Give a layer's shapes, and each of its attributes as text, with "" for a null."""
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
    texts = (list(map(_as_text, column.tolist())) for column in columns)
    return shapely.from_wkb(shapes), dict(zip(meta["fields"], texts, strict=True))


def _as_text(value: object) -> str:
    text = f"{value:.10g}" if isinstance(value, float) else str(value).strip()
    return "" if text in ("None", "nan") else text


def write_layer(
    path: Path, shapes: np.ndarray, fields: Mapping[str, np.ndarray], crs: str | None
) -> None:
    """Write shapes and their attributes, in the format that the file's ending names."""
    with scratch_folder() as scratch:
        draft = scratch / _plain_name(path)
        _write(draft, shapes, fields, crs)
        _copy_parts(draft, path)


def _write(
    path: Path | io.BytesIO, shapes: np.ndarray, fields: Mapping[str, np.ndarray], crs: str | None
) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            path,
            shapely.to_wkb(shapes),
            list(fields.values()),
            list(fields),
            driver=None if isinstance(path, Path) else "GeoJSON",
            geometry_type=shapes[0].geom_type if len(shapes) else "Unknown",
            crs=crs,
        )


def is_known(crs: str) -> bool:
    """Tell whether GDAL knows this coordinate system."""
    try:
        _write(io.BytesIO(), shapely.points([[0, 0]]), {}, crs)
    except CRSError:
        return False
    return True
