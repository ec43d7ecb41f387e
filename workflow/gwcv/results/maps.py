"""Gather the arrays of maps.npz: the grid in map coordinates, and the fields on it."""

from collections.abc import Sequence

import numpy as np

from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.properties import Properties
from gwcv.forecast.fields import Field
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


def conductivity_maps(site_map: SiteMap, fitted: Sequence[Properties]) -> dict[str, np.ndarray]:
    return {
        "deck_conductivity": site_map.conductivity({}),
        "conductivity": np.array([site_map.conductivity(properties) for properties in fitted]),
    }


def field_maps(fields: Sequence[Field]) -> dict[str, np.ndarray]:
    found = {
        f"field_{part}": np.array([getattr(field, part) for field in fields])
        for part in ("scenario", "variable", "time", "kind")
    }
    return found | {"fields": np.array([field.values for field in fields], np.float32)}
