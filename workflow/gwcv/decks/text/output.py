"""Read the programs' result files with NumPy alone."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from gwcv.errors import RunError

# A program's build decides its type of real number, and whether a record has a length marker
# at each end (1) or none (0).
BINARY_FORMS = tuple(product(("<f4", "<f8"), (0, 1)))


def grid_record(header: Sequence[tuple], real: str, marker: int, size: int) -> np.dtype:
    """Return the type of a saved array of `size` values, with these fields before its label."""
    return np.dtype(
        [
            ("before", "<i4", (marker,)),
            *header,
            ("label", "S16"),
            ("extent", "<i4", 3),
            ("between", "<i4", (2 * marker,)),
            ("values", real, (size,)),
            ("after", "<i4", (marker,)),
        ]
    )


def read_grids(
    path: Path, shape: tuple[int, ...], cells: np.ndarray, transport: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Read the times, and the values at some cells, from a file of heads or concentrations."""
    size = path.stat().st_size if path.exists() else 0
    # Under XSECTION, MODFLOW saves a grid of one row as a single record whose rows are the layers.
    shapes = [shape, (1, shape[0], shape[2])] if shape[1] == 1 else [shape]
    for (layers, rows, columns), (real, marker) in product(shapes, BINARY_FORMS):
        counters = [("counters", "<i4", 3)] if transport else [("n", "<i4", 2), ("t", real)]
        record = grid_record([*counters, ("time", real)], real, marker, rows * columns)
        if size == 0 or size % (layers * record.itemsize):
            continue
        records = np.memmap(path, record, "r").reshape(-1, layers)
        if (records["extent"][..., :2] == (columns, rows)).all():
            layer, place = np.divmod(cells, rows * columns)
            values = records["values"][:, layer, place]
            return np.array(records["time"][:, 0], float), _checked(path, np.array(values, float))
    raise RunError(f"{path.name} is missing or cut short")


def read_observation_file(path: Path, cell_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Read the times and values from MT3D's table of observation cells, which wraps after 16."""
    try:
        text = path.read_text("latin-1")
        # The heading lists the cells, 16 to a line, in fields that touch from 1,000 upward.
        *_, rows = text.split("\n", 1 + math.ceil(cell_count / 16))
        table = np.array(rows.split()).reshape(-1, cell_count + 2)[:, 1:].astype(float)
    except (OSError, ValueError):
        raise RunError(f"{path.name} is missing or cut short") from None
    if not (len(table) and text.endswith("\n")):
        raise RunError(f"{path.name} is cut short")
    return table[:, 0], _checked(path, table[:, 1:])


def _checked(path: Path, values: np.ndarray) -> np.ndarray:
    """Refuse output that holds NaN or infinity, since NaN would later pass for a dry cell."""
    if not np.isfinite(values).all():
        raise RunError(f"{path.name} holds values that are not numbers, so the solver broke down")
    return values
