"""The broadest patterns over a grid, found from its connections where it has no coordinates."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from gwcv.aquifer.grid import Grid


def breadth(grid: Grid) -> float:
    """Return the side of a square that has the area of the largest layer's active cells."""
    area = np.resize(grid.area, grid.size) * grid.active.ravel()
    return float(np.sqrt(np.bincount(grid.layer, area).max()))


def broadest_waves(grid: Grid, count: int, across_layers: float) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` standing waves as [cell, wave], and their wavenumbers, lowest first.

    They are the modes of the Laplacian over the active cells, which on a rectangle are cosines.
    `across_layers` is the wavenumber of a single change of sign from the top to the bottom.
    """
    active = grid.active.ravel()
    links, number, size = grid.connections().among(active), np.cumsum(active) - 1, active.sum()
    gap = (2 * np.sin(np.pi / (2 * grid.layer_count)) / across_layers) ** 2
    distance = np.where(links.vertical, gap, links.lengths.sum(axis=0))
    weight = np.divide(links.width, distance, out=np.zeros(len(links)), where=distance > 0)
    joined = sparse.csc_array((weight, (number[links.first], number[links.second])), (size, size))
    laplacian = sparse.csgraph.laplacian(joined + joined.T)
    scale = sparse.diags_array(np.resize(grid.area, grid.size)[active] ** -0.5)
    matrix = sparse.csc_array(scale @ laplacian @ scale)
    if size <= 2 * count + 1:
        squares, modes = np.linalg.eigh(matrix.toarray())
    else:
        start = np.random.default_rng(0).standard_normal(size)
        squares, modes = eigsh(matrix, count, sigma=-(breadth(grid) ** -2), v0=start)
    kept = np.argsort(squares)[:count]
    waves = np.zeros((grid.size, len(kept)))
    waves[active] = scale @ modes[:, kept]
    return waves, np.sqrt(np.abs(squares[kept]))


def cell_places(grid: Grid) -> np.ndarray:
    """Return each cell's x and y on the map, or with no map two numbers that stand in for them.

    Those are alike in cells that lie near each other, and the same in cells that are stacked.
    """
    if grid.has_map:
        return grid.placement.to_map(np.column_stack([centre.ravel() for centre in grid.centres]))
    # The first wave is level, and changes of sign between layers are made too short to count.
    waves, numbers = broadest_waves(grid, 3, 10 / breadth(grid))
    places = np.zeros((grid.size, 2))
    places[:, : len(numbers) - 1] = waves[:, 1:] / np.maximum(numbers[1:], 1e-3 / breadth(grid))
    return places[grid.uppermost(np.arange(grid.size))]
