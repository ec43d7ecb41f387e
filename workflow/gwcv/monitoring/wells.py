"""Wells and other named points, placed on the grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwcv.decks.grid import Grid
from gwcv.errors import InputError
from gwcv.monitoring.sheets import Sheet, read_sheet


@dataclass(frozen=True)
class Wells:
    """A well's value is a weighted sum over its `cells`, padded with zero weights."""

    names: np.ndarray
    x: np.ndarray
    y: np.ndarray
    cells: np.ndarray
    weights: np.ndarray

    @property
    def sites(self) -> np.ndarray:
        """The same number for all the screens at one place."""
        return np.unique(np.column_stack([self.x, self.y]), axis=0, return_inverse=True)[1].ravel()


def _places(sheet: Sheet, column: str, grid: Grid) -> tuple[list[str], np.ndarray, list[int]]:
    names, places = sheet.columns[column], np.column_stack([sheet.numbers("x"), sheet.numbers("y")])
    cells, seen = [], set()
    for row, (name, (x, y)) in enumerate(zip(names, places, strict=True)):
        if name in seen or not name:
            raise InputError(
                f"{sheet.where(row)}: the name '{name}' is empty or used twice. Give each row its "
                "own."
            )
        seen.add(name)
        cell = grid.locate(x, y)
        if cell is None:
            raise InputError(
                f"{sheet.where(row)}: {name} at x = {x:.10g}, y = {y:.10g} is off the grid, which "
                f"runs from (0, 0) to ({grid.x_edges[-1]:g}, {grid.y_edges[0]:g}). Correct its "
                "position or remove it."
            )
        cells.append(cell)
    return names, places, cells


def read_points(path: Path, grid: Grid) -> tuple[list[str], np.ndarray]:
    names, places, _ = _places(read_sheet(path, ("name", "x", "y")), "name", grid)
    if len(np.unique(places, axis=0)) < len(places):
        raise InputError(f"{path.name} has two points at the same place. Remove one.")
    return names, places


def read_wells(path: Path, grid: Grid, interpolate: bool = False) -> Wells:
    sheet = read_sheet(path, ("well", "x", "y") + ("layer",) * (grid.shape[0] > 1))
    names, places, tops = _places(sheet, "well", grid)
    layers = sheet.numbers("layer") if "layer" in sheet.columns else np.ones(len(names))
    cells, weights = [], []
    for row, (name, layer, top) in enumerate(zip(names, layers, tops, strict=True)):
        if layer not in range(1, grid.shape[0] + 1):
            raise InputError(
                f"{sheet.where(row)}: {name} is in layer {layer:g}, but layers run from 1 to "
                f"{grid.shape[0]}. Correct it."
            )
        offset = int(layer - 1) * grid.active[0].size
        if not grid.active.flat[offset + top]:
            raise InputError(
                f"{sheet.where(row)}: {name} lies in an inactive cell. Correct its position or "
                "remove it."
            )
        around, shares = (
            grid.surrounding(*places[row]) if interpolate else (np.array([top]), np.ones(1))
        )
        shares = shares * grid.active.flat[offset + around]
        cells.append(offset + np.where(shares > 0, around, top))
        weights.append(shares / shares.sum())
    return Wells(np.array(names), places[:, 0], places[:, 1], np.array(cells), np.array(weights))
