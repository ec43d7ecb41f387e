"""Choose among plain Python functions, in the same way as among a deck's candidates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.comparison import tables, verdict
from gwcv.comparison.contest import Contest
from gwcv.comparison.final_fit import FinalFit
from gwcv.comparison.fits import Fitter, fit_all
from gwcv.comparison.folds import Splitter
from gwcv.comparison.scores import Comparison, compare
from gwcv.errors import InputError
from gwcv.execution.runtime import Runtime
from gwcv.forecast.uncertainty import mcmc
from gwcv.forecast.uncertainty.sloppiness import Sloppiness
from gwcv.noise.residuals import Noise, Observed
from gwcv.site.function import FunctionSite, Model
from gwcv.spreadsheet import from_records
from gwcv.study.calendar import Calendar
from gwcv.study.schema import ErrorModel, Validation
from gwcv.study.tables import validated


@dataclass(frozen=True)
class Selection:
    """The outcome of `select`.

    `parameters` holds each model's fit to all the data, and `held_out` its predictions by fold.
    """

    selected: str
    headline: str
    cautions: dict[str, str]
    candidates: pd.DataFrame
    held_out: pd.DataFrame
    parameters: dict[str, np.ndarray]
    models: Mapping[str, Model]
    _comparison: Comparison = field(repr=False)

    def predict(self, x: ArrayLike, model: str | None = None) -> np.ndarray:
        """Return the values at x of the selected model, or of the one that is named."""
        name = model or self.selected
        return self.models[name].function(self.parameters[name], np.asarray(x))

    def _final(self, model: str | None) -> FinalFit:
        finals = {entry.name: entry.final for entry in self._comparison.entries}
        return finals[model or self.selected]

    def surface(self, first: int = 0, second: int = 1, model: str | None = None) -> pd.DataFrame:
        """Return the mean squared residual over two parameters, with the others as fitted."""
        around = Sloppiness(self._final(model))
        return pd.DataFrame(around.surface_records(first, second, side=61))

    def sample(self, model: str | None = None, steps: int = 10_000) -> pd.DataFrame:
        """Return posterior draws by MCMC, with the factor on the assumed noise in the last column.

        Raises RunError if the chains have not converged within `steps`.
        """
        mcmc.require_emcee()
        final = self._final(model)
        draws, noise_factors = mcmc.sample(final, steps, self._comparison.contest.seed, Runtime())
        names = final.candidate.blocks[0].names
        return pd.DataFrame(draws, columns=names).assign(noise=noise_factors)


def select(
    models: Mapping[str, Model],
    x: ArrayLike,
    y: ArrayLike,
    *,
    time: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    noise: Mapping[str, float] | None = None,
    robust: bool = False,
    **validation: Any,
) -> Selection:
    """Fit every model to every fold and choose by held-out error.

    `time` orders the rows: by default x if it is a vector, and otherwise the row number.
    `groups` labels related rows, as wells do. `noise` has the keys of `[errors.head]`, and
    further keywords are those of `[validation]`.
    """
    inputs, values = np.asarray(x), np.asarray(y, float)
    rows = np.arange(values.size)
    if time is None:
        time = inputs if inputs.ndim == 1 else rows
    order = np.asarray(time, float)
    site = rows if groups is None else np.unique(groups, return_inverse=True)[1]
    if (
        values.ndim != 1
        or {len(inputs), len(order), len(site)} != {len(values)}
        or not np.isfinite(values).all()
    ):
        raise InputError(
            "y must be a vector of finite values, with one row of x, time and groups for each."
        )
    if not models:
        raise InputError("Give at least one model.")
    settings = validated(Validation, validation, Path(), "select")
    if settings.hold_out_wells or settings.hold_out_after is not None:
        raise InputError("select has no final hold-out. Keep those rows back and use predict.")
    if not (settings.scheme or settings.implied_scheme):
        settings = settings.model_copy(update={"scheme": "rolling-origin"})
    level = validated(ErrorModel, dict(noise or {"absolute": 1.0}), Path(), "noise")
    observed = Observed(np.full(len(rows), ""), values, np.zeros(len(rows), bool), site)
    splitter = Splitter(settings, Calendar(None, ""), observed, order, site, np.zeros(len(rows)))
    contest = Contest(
        FunctionSite(models, inputs, observed),
        splitter.folds(rows),
        {"": Noise(level.absolute, level.relative) if noise or not robust else None},
        splitter.inner,
        refit=rows,
        robust=robust,
        most_iterations=500,
        seed=settings.seed,
    )
    fitter = Fitter(contest, BuiltinCalibrator(precision=1e-12), Runtime())
    comparison = compare(contest, fit_all(fitter))
    rungs = tables.rung_records(comparison, comparison.weights(average=False))
    predictions = [
        (entry.name, fold.name, row, values[row], value)
        for entry in comparison.entries
        for fold, fit in zip(contest.folds, entry.fits, strict=False)
        for row, value in zip(fold.test, fit.held_out_values, strict=True)
    ]
    return Selection(
        comparison.winner.name,
        verdict.headline(comparison, {}),
        verdict.cautions(comparison),
        pd.DataFrame(from_records(tables.candidate_records(comparison, rungs))),
        pd.DataFrame(predictions, columns=["candidate", "fold", "row", "y", "predicted"]),
        {entry.name: entry.final.parameters for entry in comparison.entries},
        models,
        comparison,
    )
