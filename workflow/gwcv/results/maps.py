"""Gather the arrays of maps.npz: the grid in map coordinates, and the fields on it."""

from typing import Any

import numpy as np

from gwcv.aquifer.grid import StructuredGrid
from gwcv.results.finished import FinishedStudy
from gwcv.site.map import SiteMap


def site_maps(site_map: SiteMap) -> dict[str, np.ndarray]:
    grid = site_map.grid
    return {
        "corners": grid.placement.to_map(grid.corners),
        "structured": np.array(isinstance(grid, StructuredGrid)),
        "active": grid.active,
        "fixed_head": site_map.base.fixed_head,
        "source": site_map.base.source_cells,
    }


def study_maps(finished: FinishedStudy) -> dict[str, Any]:
    maps = {}
    if site_map := finished.site.map:
        fitted = [entry.final.properties for entry in finished.comparison.leading]
        maps = site_maps(site_map)
        maps["deck_conductivity"] = site_map.conductivity({})
        maps["conductivity"] = np.array([site_map.conductivity(own) for own in fitted])
    fields = finished.forecasts.fields + finished.assessment.fields
    for part in ("scenario", "variable", "time", "kind"):
        maps[f"field_{part}"] = np.array([getattr(field, part) for field in fields])
    return maps | {"fields": np.array([field.values for field in fields], np.float32)}
