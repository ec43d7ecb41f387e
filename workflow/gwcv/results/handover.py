"""The chosen model for other tools: K as arrays and as a GIS layer, and its PEST++ folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from gwcv.calibrators.pest.glm import PestCalibrator
from gwcv.calibrators.protocol import Problem
from gwcv.gis import write_layer
from gwcv.noise.residuals import Misfit
from gwcv.results.contours import write_contours
from gwcv.results.outcome import FinishedStudy
from gwcv.simulators.nearest.simulator import GuidedSimulator


def write_handover(folder: Path, outcome: FinishedStudy) -> None:
    site, grid = outcome.site, outcome.site.grid
    folder.mkdir()
    conductivity = site.conductivity(outcome.comparison.winner.properties)
    for layer, values in enumerate(conductivity, 1):
        np.savetxt(folder / f"conductivity-layer-{layer}.txt", values, "%.9g")
    shown = np.flatnonzero(grid.active.any(axis=0))
    row, column = np.divmod(shown, grid.shape[2])
    by_layer = np.where(grid.active, conductivity, np.nan).reshape(grid.shape[0], -1)[:, shown]
    write_layer(
        folder / "conductivity.gpkg",
        shapely.polygons(grid.placement.to_map(grid.corners[shown])),
        {"row": row + 1, "column": column + 1}
        | {f"k_layer_{layer}": values for layer, values in enumerate(by_layer, 1)},
        site.study.model.crs,
    )
    write_contours(folder / "contours.gpkg", grid, outcome.outlook.fields, site.study.model.crs)
    _write_pest_case(folder / "pest", outcome)


def _write_pest_case(folder: Path, outcome: FinishedStudy) -> None:
    """The final fit's problem, on the real programs, starting from its answer."""
    comparison, contest = outcome.comparison, outcome.comparison.contest
    rung, fit = comparison.winner.rung, comparison.winner.final
    fold, noise = contest.training_sets[contest.final], comparison.fits.noise[contest.final]
    training, held_out = (
        Misfit.of(contest.observed, rows, noise, contest.robust) for rows in (fold.train, fold.test)
    )
    rung = replace(rung, regularisation=rung.regularisation.quadratic_at(fit.parameters))
    start = np.clip(fit.parameters, *rung.candidate.bounds)
    PestCalibrator(
        folder, outcome.site.deck, outcome.engine.programs.probes, outcome.engine.workplace
    ).write(
        folder,
        Problem(rung, training, held_out, start, contest.most_iterations),
        GuidedSimulator(outcome.engine.programs),
    )
