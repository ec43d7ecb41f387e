"""Decide what each FloPy object of a study stands for, and have it written."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from flopy.mf6 import MFModel, MFSimulation
from flopy.modflow import Modflow
from flopy.mt3d import Mt3dms

from gwcv.arguments import wrong_argument
from gwcv.errors import InputError
from gwcv.objects.models import mf6, mf2005
from gwcv.objects.settings import HeldObject

_WANTED = {
    "flow": "a FloPy Modflow model, a MODFLOW 6 simulation or one of its models",
    "transport": "a FloPy Mt3dms model, or a MODFLOW 6 transport model or its simulation",
}


def write_models(held: Sequence[HeldObject]) -> str | None:
    """Put a name file in each model's place. Return the coordinate system of the base grid."""
    wholes = {own.key: _whole(own) for own in held}
    crs = None
    for own in held:
        whole, flow = wholes[own.key], wholes.get(own.key.removesuffix(own.name) + "flow")
        if own.name == "transport" and whole is flow:
            continue
        with _quietly(own.key):
            if isinstance(whole, MFSimulation):
                path, grid = mf6.write_simulation(whole, own.key)
            elif isinstance(whole, Mt3dms):
                path, grid = mf2005.write_transport(whole, flow, own.key), None
            else:
                path, grid = mf2005.write_flow(whole, own.key)
        own.table[own.name] = path
        if own.key == "model.flow" and grid is not None:
            # Without pyproj, FloPy keeps only the code.
            crs = grid.crs.to_string() if grid.crs else grid.epsg and f"EPSG:{grid.epsg}"
    return crs


def _whole(own: HeldObject) -> Any:
    """Return what is written for an object. A MODFLOW 6 model brings its whole simulation."""
    if isinstance(own.value, MFModel):
        return own.value.simulation
    if isinstance(own.value, (MFSimulation, Modflow if own.name == "flow" else Mt3dms)):
        return own.value
    if isinstance(own.value, Modflow | Mt3dms):
        raise InputError(
            f"{own.key} is given a {type(own.value).__name__} model. Pass the Modflow model as "
            "flow, and the Mt3dms model as transport."
        )
    raise wrong_argument(own.key, f"{_WANTED[own.name]}, or the path of a name file", own.value)


@contextmanager
def _quietly(key: str) -> Iterator[None]:
    """Hide what FloPy says about gwcv's copy, and explain any failure to write it."""
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    # FloPy raises every kind of error, and often the bare Exception.
    except Exception as error:
        raise InputError(
            f"FloPy could not write {key} ({type(error).__name__}: {error}). Pass a complete "
            "model, with its external files in place, or the path of its name file."
        ) from error
