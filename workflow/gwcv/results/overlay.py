"""Lay the cells of a grid of nodes over one another, since its layers need not share a plan."""

import numpy as np
import shapely

from gwcv.aquifer.grid import Grid


def cells_holding(grid: Grid, points: np.ndarray) -> np.ndarray:
    """Return each point's number and that of a polygon which holds it, as [point or cell, pair]."""
    return shapely.STRtree(shapely.polygons(grid.corners)).query(
        shapely.points(points), "intersects"
    )


def common_plan(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of every distinct polygon, and the cell that each shows in each layer.

    The largest come first, so that finer cells are drawn over them. A polygon shows its own cells,
    and in other layers any coarser cell that holds its middle. Where there is none, it has -1.
    """
    shapes = shapely.normalize(shapely.remove_repeated_points(shapely.polygons(grid.corners)))
    _, first, own = np.unique(shapely.to_wkb(shapes), return_index=True, return_inverse=True)
    area = shapely.area(shapes)
    middles = shapely.get_coordinates(shapely.point_on_surface(shapes[first]))
    polygon, cell = cells_holding(grid, middles)
    coarser = area[cell] >= area[first[polygon]] * (1 - 1e-6)
    shown = np.full((grid.layer_count, len(first)), -1)
    shown[grid.layer[cell[coarser]], polygon[coarser]] = cell[coarser]
    shown[grid.layer, own] = np.arange(grid.size)
    order = np.lexsort([first, -area[first]])
    return grid.corners[first[order]], shown[:, order]
