"""The chosen model for other tools: K as arrays and as a GIS layer, and its PEST++ folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from gwcv.aquifer.nodes import NodeGrid
from gwcv.calibrators.pest.files import write_case
from gwcv.calibrators.protocol import Problem
from gwcv.comparison.scores import Comparison
from gwcv.gis import write_layer
from gwcv.results.contours import write_contours
from gwcv.results.finished import FinishedStudy
from gwcv.site.map import SiteMap


def write_handover(folder: Path, finished: FinishedStudy) -> None:
    folder.mkdir()
    if finished.site.map:
        _write_maps(folder, finished.site.map, finished)
    problem = _final_problem(finished.comparison)
    write_case(folder / "pest", problem, finished.site, on_programs=True)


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


def _final_problem(comparison: Comparison) -> Problem:
    """Return the problem that the chosen fit solved, starting from its answer."""
    final = comparison.final
    regularisation = final.rung.regularisation.quadratic_at(final.parameters)
    rung = replace(final.rung, regularisation=regularisation)
    start = np.clip(final.parameters, *final.candidate.bounds)
    held_out = final.misfit_of(final.fold.test)
    return Problem(rung, final.misfit, held_out, start, comparison.contest.most_iterations)
