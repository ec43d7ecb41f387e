"""The same selection for any Python function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwcv.calibrators.builtin import BuiltinCalibrator
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.rungs import Rung
from gwcv.comparison import tables, verdict
from gwcv.comparison.contest import Contest, Workshop
from gwcv.comparison.fits import fit_all
from gwcv.comparison.folds import Splitter
from gwcv.comparison.scores import Comparison, ScoredRung, compare
from gwcv.errors import InputError
from gwcv.execution.graph import Progress
from gwcv.forecast.uncertainty import mcmc
from gwcv.forecast.uncertainty.sloppiness import Sloppiness
from gwcv.noise.residuals import Noise, Observed
from gwcv.simulators.function import FunctionSimulator
from gwcv.spreadsheet import from_records
from gwcv.study.calendar import Calendar
from gwcv.study.schema import ErrorModel, Validation
from gwcv.study.tables import validated


@dataclass(frozen=True)
class Model:
    """`function(parameters, x)` returns one value for each row of x."""

    function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    start: Sequence[float]
    bounds: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf)


@dataclass(frozen=True)
class Selection:
    """`parameters` holds each model's fit to all the data, and `held_out` its predictions in each
    fold.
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
        """By the selected model, unless another is named."""
        name = model or self.selected
        return self.models[name].function(self.parameters[name], np.asarray(x))

    def _entry(self, model: str | None) -> ScoredRung:
        return {entry.name: entry for entry in self._comparison.entries}[model or self.selected]

    def surface(self, first: int = 0, second: int = 1, model: str | None = None) -> pd.DataFrame:
        """The mean squared residual over two parameters, with the others as fitted."""
        around = Sloppiness(self._comparison, self._entry(model))
        return pd.DataFrame(around.surface_records(first, second, side=61))

    def sample(self, model: str | None = None, steps: int = 10_000) -> pd.DataFrame:
        """Posterior draws by MCMC, with the factor on the assumed noise in the last column.

        Raises RunError if the chains have not converged within `steps`.
        """
        mcmc.require_emcee()
        entry = self._entry(model)
        chain = mcmc.sample(self._comparison, entry, steps, Progress())
        names = entry.rung.candidate.blocks[0].names
        return pd.DataFrame(chain.parameters, columns=names).assign(noise=chain.noise_factors)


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
    order = np.asarray(
        inputs if time is None and inputs.ndim == 1 else rows if time is None else time, float
    )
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
        tuple(Rung.plain(_candidate(name, model)) for name, model in models.items()),
        {name: FunctionSimulator(model.function, inputs) for name, model in models.items()},
        observed,
        splitter.folds(rows),
        {"": Noise(level.absolute, level.relative) if noise or not robust else None},
        splitter.inner,
        refit=rows,
        robust=robust,
        most_iterations=500,
        seed=settings.seed,
    )
    comparison = compare(contest, fit_all(contest, Workshop(BuiltinCalibrator(gain=1e-12))))
    rungs = tables.rung_records(comparison, comparison.weights(average=False))
    predictions = [
        {
            "candidate": entry.name,
            "fold": fold.name,
            "row": row,
            "y": values[row],
            "predicted": value,
        }
        for entry in comparison.entries
        for fold, fit in zip(contest.folds, entry.fits, strict=False)
        for row, value in zip(fold.test, fit.held_out_values, strict=True)
    ]
    return Selection(
        comparison.winner.name,
        verdict.headline(comparison, {}),
        verdict.cautions(comparison),
        pd.DataFrame(from_records(tables.candidate_records(comparison, rungs))),
        pd.DataFrame(predictions),
        {entry.name: entry.final.parameters for entry in comparison.entries},
        models,
        comparison,
    )


def _candidate(name: str, model: Model) -> Candidate:
    start = np.atleast_1d(np.asarray(model.start, float))
    lower, upper = (
        np.broadcast_to(np.asarray(bound, float), start.shape) for bound in model.bounds
    )
    if not (len(start) and ((lower <= start) & (start <= upper) & (lower < upper)).all()):
        raise InputError(f'Model "{name}" needs starting values that lie within its bounds.')
    index = np.arange(len(start))
    names = tuple(f"p{n + 1}" for n in index)
    basis = index[:, None], np.ones((len(start), 1))
    return Candidate(
        name,
        (Block("parameters", names, False, np.zeros(len(start)), *basis, start, lower, upper),),
        {},
    )
