"""Read where each well is and how it is built, from a table with one row or many for each."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.nodes import NodeGrid
from gwcv.errors import InputError
from gwcv.monitoring.numbers import converted, numbers
from gwcv.monitoring.sheets import Sheet, well_key
from gwcv.monitoring.units import factor, measured_below

LEVELS = ("top", "bottom", "top_depth", "bottom_depth", "ground", "datum")
# A new survey may move a well by this much on the map.
_SAME_PLACE = 1


@dataclass(frozen=True)
class Construction:
    """One well's position, screen and reference levels.

    Levels are elevations in the model's unit, and what the table does not give is NaN. For
    messages, `where` names the well's row and `columns_key` the setting that names its columns.
    """

    name: str
    where: str
    columns_key: str
    x: float
    y: float
    layer: float
    last_layer: float = np.nan
    top: float = np.nan
    bottom: float = np.nan
    ground: float = np.nan
    datum: float = np.nan
    node: float = np.nan

    def check_same(self, other: "Construction") -> None:
        """Refuse a second well of this name that has another position or screen."""
        is_moved = max(abs(self.x - other.x), abs(self.y - other.y)) > _SAME_PLACE
        is_apart = self.bottom > other.top or other.bottom > self.top
        if (
            is_moved
            or is_apart
            or abs(self.layer - other.layer) > 0
            or abs(self.node - other.node) > 0
        ):
            raise InputError(
                f"{other.where}: {other.name} is a name used twice, for another position or screen "
                f"than at {self.where}. Give each its own."
            )


def read_levels(sheet: Sheet, role: str, unit: str) -> np.ndarray:
    """Return a column of levels in `unit`, which is the model's."""
    # A column called "datum" often names one, such as NAVD88, and gives no level.
    if not any(text.lstrip("+-.,\u2212")[:1].isdigit() for text in sheet[role].texts):
        return np.full(len(sheet), np.nan)
    return converted(sheet, role, sheet.table.elevation_unit, unit, "length")


def _coordinates(sheet: Sheet, role: str, unit: str, map_scale: float) -> np.ndarray:
    """Return a column of coordinates in the map's unit."""
    values = numbers(sheet, role)
    size = factor(sheet[role].unit, unit) if sheet[role].unit else None
    # Survey feet and international feet differ by less than this.
    if size is None or abs(size * map_scale - 1) < 1e-4:
        return values
    sheet.note(f"{sheet[role].header} converted to the map's unit.")
    return values * size * map_scale


def read_construction(sheet: Sheet, unit: str, grid: Grid) -> dict[str, Construction]:
    """Return each well's construction by its key, in the table's order.

    A well's rows may differ a little, as after a new survey. `unit` is the model's length unit.
    """
    sheet.refuse("well", sheet["well"].each(lambda name: not name), "but needs a name. Give one.")
    by_node, blank = isinstance(grid, NodeGrid), np.full(len(sheet), np.nan)
    values = {role: _coordinates(sheet, role, unit, grid.placement.scale) for role in "xy"}
    values["node"] = _nodes(sheet, grid.size) if by_node else blank
    values |= {role: numbers(sheet, role) for role in ("layer", "last_layer")}
    values |= {role: read_levels(sheet, role, unit) for role in ("ground", "datum")}
    for end in ("top", "bottom"):
        values[end] = _screen_end(sheet, end, unit, values)
    sheet.refuse(
        "top" if "top" in sheet else "top_depth",
        (values["top"] < values["bottom"]) & _is_by_screen(values),
        "which is below the bottom of the screen. Correct it. Depths belong in "
        f"{sheet.columns_key}.top_depth and bottom_depth, and elevations in top and bottom.",
    )
    well = sheet.well_numbers()
    low = {role: np.full(well.max(initial=-1) + 1, np.nan) for role in values}
    high = {role: lowest.copy() for role, lowest in low.items()}
    for role, column in values.items():
        np.fmin.at(low[role], well, column)
        np.fmax.at(high[role], well, column)
    spread = {role: high[role] - low[role] for role in values}
    conflicting = np.fmax(spread["x"], spread["y"]) > _SAME_PLACE
    conflicting |= np.fmax.reduce([spread[role] for role in ("layer", "last_layer", "node")]) > 0
    conflicting |= (high["bottom"] >= low["top"]) & (spread["top"] > 0)
    sheet.refuse(
        "well",
        conflicting[well],
        "a name used twice for different positions or screens. Give each its own, or name the "
        f"column that tells them apart in {sheet.columns_key}.screen.",
    )
    if resurveyed := int((np.nansum(list(spread.values()), axis=0) > 0).sum()):
        sheet.note(
            f"the rows of {resurveyed} wells differ in position or level; the middle is used."
        )
    built = {}
    for row in np.sort(np.unique(well, return_index=True)[1]).tolist():
        name, n = sheet["well"].at(row), well[row]
        middle = {role: float(low[role][n] + high[role][n]) / 2 for role in values}
        if np.isnan(middle["node"]) and np.isnan(middle["x"] + middle["y"]) and grid.has_map:
            raise InputError(
                f"{sheet.where(row)}: {name} has no x or no y{', and no node' if by_node else ''}. "
                "Fill them in, or list it in observations.exclude."
            )
        built[well_key(name)] = Construction(name, sheet.where(row), sheet.columns_key, **middle)
    return built


def _nodes(sheet: Sheet, count: int) -> np.ndarray:
    nodes = numbers(sheet, "node")
    sheet.refuse(
        "node",
        (nodes < 1) | (nodes > count) | (nodes % 1 > 0),
        f"but the grid's nodes run from 1 to {count}. Number them as MODFLOW does, which is one "
        "more than in FloPy.",
    )
    return nodes


def _is_by_screen(values: dict[str, np.ndarray]) -> np.ndarray:
    """Mark the rows that have only their screen's levels to say how deep they are."""
    return np.isnan(values["layer"]) & np.isnan(values["node"])


def _screen_end(sheet: Sheet, end: str, unit: str, values: dict[str, np.ndarray]) -> np.ndarray:
    """Return the elevation of each screen's top or bottom, from its depth if need be."""
    role = f"{end}_depth"
    elevation, depth = read_levels(sheet, end, unit), read_levels(sheet, role, unit)
    reference = measured_below(sheet[role].unit) or "ground"
    needed = np.isnan(elevation) & ~np.isnan(depth) & _is_by_screen(values)
    sheet.refuse(
        role,
        needed & np.isnan(values[reference]),
        f"a depth, but the row has no {reference} level. Fill it in, or name its column in "
        f"{sheet.columns_key}.{reference}.",
    )
    if needed.any():
        sheet.note(f"screen depths are measured from '{sheet[reference].header}'.")
    return np.where(needed, values[reference] - depth, elevation)
