"""The chosen model for other tools: K as arrays and as a GIS layer, and its PEST++ folder."""

from pathlib import Path

import numpy as np
import shapely

from gwcv.aquifer.nodes import NodeGrid
from gwcv.gis import write_layer
from gwcv.results.contours import write_contours
from gwcv.results.finished import FinishedStudy
from gwcv.results.pest_folder.writing import write_pest_folder
from gwcv.site.map import SiteMap


def write_handover(folder: Path, finished: FinishedStudy) -> None:
    folder.mkdir()
    if finished.site.map:
        _write_maps(folder, finished.site.map, finished)
    models = finished.comparison.final.properties, finished.assessment.members
    if not finished.site.hand_over(folder / "pest", *models):
        write_pest_folder(folder / "pest", finished)


def _write_maps(folder: Path, site_map: SiteMap, finished: FinishedStudy) -> None:
    site, grid = finished.site, site_map.grid
    conductivity = site_map.conductivity(finished.comparison.final.properties)
    crs = site.study.model.crs
    if isinstance(grid, NodeGrid):
        np.savetxt(folder / "conductivity.txt", conductivity.ravel(), "%.9g")
        shown = np.flatnonzero(grid.active)
        columns = {"node": shown + 1, "layer": grid.layer[shown] + 1, "k": conductivity.flat[shown]}
    else:
        for layer, values in enumerate(conductivity, 1):
            np.savetxt(folder / f"conductivity-layer-{layer}.txt", values, "%.9g")
        shown = np.flatnonzero(grid.active.any(axis=0))
        row, column = np.divmod(shown, grid.shape[2])
        by_layer = np.where(grid.active, conductivity, np.nan).reshape(grid.shape[0], -1)[:, shown]
        columns = {"row": row + 1, "column": column + 1}
        columns |= {f"k_layer_{layer}": values for layer, values in enumerate(by_layer, 1)}
    if grid.has_map:
        polygons = shapely.polygons(grid.placement.to_map(grid.corners[shown]))
        write_layer(folder / "conductivity.gpkg", polygons, columns, crs)
        write_contours(folder / "contours.gpkg", grid, finished.forecasts.fields, crs)
