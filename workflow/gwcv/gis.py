"""Write GIS layers."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import CRSError


def write_layer(
    path: Path | io.BytesIO, shapes: np.ndarray, fields: Mapping[str, np.ndarray], crs: str | None
) -> None:
    """The file's ending gives its format."""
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
    try:
        write_layer(io.BytesIO(), shapely.points([[0, 0]]), {}, crs)
    except CRSError:
        return False
    return True
