"""Choose among plain Python functions, in the same way as among a deck's candidates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwcv.arguments import as_count, as_flag, as_numbers, wrong_argument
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
from gwcv.objects.settings import plain_table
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
        name = self._name(model)
        return self.models[name].function(self.parameters[name], _inputs(x))

    def _name(self, model: str | None) -> str:
        if model is None:
            return self.selected
        if not (isinstance(model, str) and model in self.parameters):
            raise wrong_argument("model", f"one of {', '.join(map(repr, self.parameters))}", model)
        return model

    def _final(self, model: str | None) -> FinalFit:
        finals = {entry.name: entry.final for entry in self._comparison.entries}
        return finals[self._name(model)]

    def surface(self, first: int = 0, second: int = 1, model: str | None = None) -> pd.DataFrame:
        """Return the mean squared residual over two parameters, with the others as fitted."""
        count = len(self.parameters[self._name(model)])
        first = as_count(first, "first", -count, "a parameter's position")
        second = as_count(second, "second", -count, "a parameter's position")
        if max(first, second) >= count or first % count == second % count:
            raise InputError(
                f"A surface needs two different parameters, and the model has {count}. Pass their "
                "positions, counted from 0, as first and second."
            )
        around = Sloppiness(self._final(model))
        return pd.DataFrame(around.surface_records(first, second, side=61))

    def sample(self, model: str | None = None, steps: int = 10_000) -> pd.DataFrame:
        """Return posterior draws by MCMC, with the factor on the assumed noise in the last column.

        Raises RunError if the chains have not converged within `steps`.
        """
        final, steps = self._final(model), as_count(steps, "steps", 1, "the length of a chain")
        mcmc.require_emcee()
        draws, noise_factors = mcmc.sample(final, steps, self._comparison.contest.seed, Runtime())
        names = final.candidate.blocks[0].names
        return pd.DataFrame(draws, columns=names).assign(noise=noise_factors)


def _inputs(x: ArrayLike) -> np.ndarray:
    wanted = "an array with a row for each value"
    if x is None or isinstance(x, str | Mapping):
        raise wrong_argument("x", wanted, x)
    try:
        return np.asarray(x)
    except ValueError:
        raise wrong_argument("x", wanted, x) from None


def _group_numbers(groups: ArrayLike) -> np.ndarray:
    try:
        return np.unique(groups, return_inverse=True)[1]
    except (TypeError, ValueError):
        raise wrong_argument("groups", "a label for each row, all of one type", groups) from None


def _check_models(models: Mapping[str, Model]) -> None:
    example = "gwcv.Model(function, start)"
    if not isinstance(models, Mapping):
        raise wrong_argument("models", f'a dict such as {{"line": {example}}}', models)
    if not models:
        raise InputError("Give at least one model.")
    for name, model in models.items():
        if not isinstance(name, str):
            raise wrong_argument("models", "names that are text", name)
        if not isinstance(model, Model):
            raise wrong_argument(f'models["{name}"]', f"a {example}", model)
        if not callable(model.function):
            raise wrong_argument(f'Model "{name}"', "a function(parameters, x)", model.function)
        start = as_numbers(model.start, f'The start of "{name}"', "a vector of numbers")
        if start.ndim > 1:
            raise wrong_argument(f'The start of "{name}"', "a vector of numbers", model.start)
        try:
            lower, upper = model.bounds
            for bound in (lower, upper):
                np.broadcast_to(np.asarray(bound, float), start.size)
        except (TypeError, ValueError):
            wanted = "bounds of (lower, upper), each a number or one for each parameter"
            raise wrong_argument(f'Model "{name}"', wanted, model.bounds) from None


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
    _check_models(models)
    if not (noise is None or isinstance(noise, Mapping)):
        raise wrong_argument("noise", 'a dict such as {"absolute": 0.1}', noise)
    robust = as_flag(robust, "robust")
    inputs, values = _inputs(x), as_numbers(y, "y", "a vector of numbers")
    rows = np.arange(values.size)
    if time is None:
        time = inputs if inputs.ndim == 1 else rows
    order = as_numbers(time, "time", "a number for each row (by default x, if that is a vector)")
    site = rows if groups is None else _group_numbers(groups)
    if (
        values.ndim != 1
        or {inputs.shape[:1], order.shape, site.shape} != {values.shape}
        or not np.isfinite(values).all()
    ):
        raise InputError(
            "y must be a vector of finite values, with one row of x, time and groups for each."
        )
    if not np.isfinite(order).all():
        raise InputError("time, which by default is x, needs a finite number for each row.")
    settings = validated(Validation, plain_table(validation, Validation, "", []), Path(), "select")
    if settings.hold_out_wells or settings.hold_out_after is not None:
        raise InputError("select has no final hold-out. Keep those rows back and use predict.")
    if not (settings.scheme or settings.implied_scheme):
        settings = settings.model_copy(update={"scheme": "rolling-origin"})
    stated = plain_table(noise or {"absolute": 1.0}, ErrorModel, "noise", [])
    level = validated(ErrorModel, stated, Path(), "noise")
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
