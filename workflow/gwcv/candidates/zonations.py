"""Make zones from the user's own geology: an array, a polygon layer, or the deck's K values."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.nodes import NodeGrid
from gwcv.candidates.layouts import Zonation
from gwcv.errors import InputError
from gwcv.study.snapshots import Snapshot
from gwcv.study.tables import read_text

GIS_FILES = (".shp", ".gpkg", ".geojson", ".json", ".zip")
_MOST_DISTINCT, _USUAL_BINS = 20, 5


def read_zonation(path: Path, grid: Grid, field: str | None, layer: str | None) -> Zonation:
    """Read zones from an array, or from a GIS layer whose attribute `field` names them."""
    if path.suffix.lower() in GIS_FILES:
        grid.require_map(f"The GIS layer {path.name}", "Use a text file of a zone for each node")
        # GDAL is slow to load, and most studies have no use for it.
        from gwcv.candidates.polygons import polygon_zonation

        return polygon_zonation(path, grid, field, layer)
    return _array_zonation(path, grid)


def _fields(line: str) -> list[str]:
    # Where something else separates the cells, a comma between digits is a decimal mark.
    if re.search(r'\d"?[\s;]+"?\d|"\d+,\d', line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    return re.findall(r'[^\s,;"]+', line)


def _is_zone_number(text: str) -> bool:
    is_number = re.fullmatch(r"\d+(\.\d*)?([eE][+-]?\d+)?", text)
    return bool(is_number) and float(text).is_integer() and float(text) < 1e15


def _array_zonation(path: Path, grid: Grid) -> Zonation:
    """Read a whole number for each cell of one layer or of all, with the north row first.

    A zero means that the cell is in no zone.
    """
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = _fields(line.partition("#")[0])
        if wrong := [text for text in dict.fromkeys(fields) if not _is_zone_number(text)]:
            raise InputError(
                f"{path.name}, line {number}: '{wrong[0]}' is not a zone number. The file must "
                "hold only whole numbers, with no headings."
            )
        if fields:
            rows.append(fields)
    zone = np.array([text for row in rows for text in row], float).astype(int)
    layers, *plan = grid.shape
    is_transposed = plan[0] != plan[1] and len(rows) == plan[1] and len(rows[0]) == plan[0] > 1
    # A file may wrap its rows, but the lines of an array's snapshot are its last axis.
    if isinstance(path, Snapshot) and rows and not isinstance(grid, NodeGrid):
        is_transposed = len(rows[0]) not in (1, plan[1], grid.plan_size)
    if isinstance(grid, NodeGrid) and zone.size != grid.size:
        raise InputError(
            f"{path.name} holds {zone.size:,} numbers, but the grid has {grid.size:,} nodes. Give "
            "a number for each node in order, with 0 for a node in no zone."
        )
    if zone.size not in (grid.plan_size, grid.size) or is_transposed:
        raise InputError(
            f"{path.name} holds {zone.size:,} numbers on {len(rows):,} lines, but the grid has "
            f"{plan[0]} rows of {plan[1]} cells in each of {layers} layers. Give a number for "
            "each cell of one layer, or of all, with 0 for a cell in no zone."
        )
    return Zonation(zone.reshape(-1, *plan), {n: str(n) for n in np.unique(zone).tolist() if n})


def deck_zonation(conductivity: np.ndarray, grid: Grid, bins: int | None) -> Zonation:
    """Make a zone of each distinct K in the deck, numbered from the lowest up.

    Where there are too many values, they are put in bins of about equal numbers of cells. Equal
    values always share a bin.
    """
    values = conductivity.reshape(grid.shape)
    # Values that a deck's writer rounded differently are still one zone.
    logs = np.round(np.log10(np.where(values > 0, values, 1e-300)), 5)
    used = logs[grid.active & (values > 0)]
    bin_limits = np.unique(used)
    if len(bin_limits) > (bins or _MOST_DISTINCT):
        shares = np.linspace(0, 1, (bins or _USUAL_BINS) + 1)[1:]
        bin_limits = np.unique(np.quantile(used, shares, method="lower"))
    zone = np.where(values > 0, np.searchsorted(bin_limits, logs), -1)
    return Zonation(zone, {n: f"k{n + 1}" for n in range(len(bin_limits))})


def grouped(zonation: Zonation, groups: Mapping[str, Sequence[str]], owner: str) -> Zonation:
    """Merge the zones of each group into one. Zones in no group stay as they are."""
    members = [member for group in groups.values() for member in group]
    known = list(zonation.names.values())
    for member in members:
        if member not in known or members.count(member) > 1:
            raise InputError(
                f"The groups of {owner} name the zone {member} twice, or it does not exist. "
                f"The zones are {listed(known)}."
            )
    group_of = {member: group for group, inside in groups.items() for member in inside}
    zone, numbers = np.full(zonation.zone.shape, -1), dict[str, int]()
    for number, name in zonation.names.items():
        zone[zonation.zone == number] = numbers.setdefault(group_of.get(name, name), len(numbers))
    return Zonation(zone, {number: name for name, number in numbers.items()})


def listed(names: Sequence[str]) -> str:
    """List the first 20 names, each in full, for a message."""
    return ", ".join(names[:20]) + (" and more" if len(names) > 20 else "")
