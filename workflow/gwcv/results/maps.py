"""Gather the arrays of maps.npz: the grid in map coordinates, and the fields on it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gwcv.aquifer.grid import Grid, StructuredGrid
from gwcv.aquifer.nodes import NodeGrid
from gwcv.results.finished import FinishedStudy
from gwcv.site.landmarks import landmarks
from gwcv.site.map import SiteMap


def site_maps(site_map: SiteMap) -> dict[str, np.ndarray]:
    maps = _plan(site_map.grid)
    marked = {
        "active": site_map.grid.active,
        "fixed_head": site_map.base.fixed_head,
        "source": site_map.base.source_cells,
    }
    return maps | {name: in_plan(maps, cells, False) for name, cells in marked.items()}


def _landmarks(site_map: SiteMap, maps: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    marked, unplaced = landmarks(site_map)
    found = {name: in_plan(maps, cells, False) for name, cells in marked.items()}
    return found | {"unplaced": np.array(unplaced, str)}


def _plan(grid: Grid) -> dict[str, np.ndarray]:
    """Give the polygons of the maps and, on a grid of nodes, which node each shows in a layer."""
    plan = {"structured": np.array(isinstance(grid, StructuredGrid))}
    if not isinstance(grid, NodeGrid):
        return plan | {"corners": grid.placement.to_map(grid.corners)}
    if not grid.has_map:
        return plan | {"nodes": np.arange(grid.size).reshape(grid.shape) + 1}
    # Only a grid of nodes needs Shapely, which is slow to import.
    from gwcv.results.overlay import common_plan

    corners, cells = common_plan(grid)
    return plan | {"corners": grid.placement.to_map(corners), "nodes": cells[:, None] + 1}


def in_plan(maps: Mapping[str, np.ndarray], values: np.ndarray, absent: float) -> np.ndarray:
    """Lay values that have the grid's shape over the maps' polygons, layer by layer."""
    if "nodes" not in maps:
        return values
    return np.where(maps["nodes"] > 0, values.ravel()[maps["nodes"] - 1], absent)


def study_maps(finished: FinishedStudy) -> dict[str, Any]:
    maps = {}
    if site_map := finished.site.map:
        fitted = [{}, *(entry.final.properties for entry in finished.comparison.leading)]
        maps = site_maps(site_map)
        maps |= _landmarks(site_map, maps)
        own, *others = (in_plan(maps, site_map.conductivity(each), np.nan) for each in fitted)
        maps |= {"deck_conductivity": own, "conductivity": np.array(others)}
    fields = finished.forecasts.fields + finished.assessment.fields
    for part in ("scenario", "variable", "time", "kind"):
        maps[f"field_{part}"] = np.array([getattr(field, part) for field in fields])
    values = [in_plan(maps, field.values, np.nan) for field in fields]
    return maps | {"fields": np.array(values, np.float32)}
