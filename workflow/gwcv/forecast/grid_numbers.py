"""Grid Peclet and Courant numbers along the layers, from heads by Darcy's law."""

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import Properties


def grid_numbers(
    grid: Grid, properties: Properties, heads: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's Peclet and Courant numbers, or NaN if no water leaves it sideways.

    Neither diffusion nor retardation is counted, and both would lower them.
    """
    links = grid.connections()
    sides = links.first, links.second, links.width, links.lengths.sum(axis=0)
    first, second, edge, distance = (own[~links.vertical] for own in sides)
    conductivity, drop = properties["conductivity"], heads[first] - heads[second]
    upstream = np.where(drop > 0, first, second)
    with np.errstate(divide="ignore", invalid="ignore"):
        between = 2 / (1 / conductivity[first] + 1 / conductivity[second])
        # For each unit of thickness.
        flow = np.nan_to_num(between * np.abs(drop) / distance * edge)
        outflow = np.bincount(upstream, flow, grid.size)
        outflow[outflow == 0] = np.nan
        length = np.bincount(upstream, flow * distance, grid.size) / outflow
        pores = np.resize(grid.area, grid.size) * properties["porosity"]
        return length / properties.get("dispersivity", 0.0), outflow * step / pores
