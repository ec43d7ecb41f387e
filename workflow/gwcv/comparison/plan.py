"""Turn a study's settings into its folds, its final hold-out and its contest."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.timing import first_reaching, period_ends
from gwcv.comparison.contest import Contest
from gwcv.comparison.folds import Splitter, final_hold_out
from gwcv.comparison.splits import Fold
from gwcv.errors import InputError
from gwcv.noise.residuals import Noise
from gwcv.site.protocol import StudySite
from gwcv.study.schema import Scheme, Validation
from gwcv.study.variables import Variable

MOST_FITS = 100_000
# A well's level is usually out by 5 cm, which is this much in other units, and other values by 5%.
_SURVEY_ERROR, _RELATIVE_OFFSET = {"ft": 0.16, "cm": 5.0}, 0.05


@dataclass(frozen=True)
class Plan:
    """How a study divides its samples. The `usable` rows are those outside the final hold-out."""

    splitter: Splitter
    folds: tuple[Fold, ...]
    usable: np.ndarray
    hold_out: np.ndarray

    @property
    def scheme(self) -> Scheme:
        return self.splitter.scheme(self.usable)


def make_plan(site: StudySite, validation: Validation | None = None) -> Plan:
    """Divide the samples as the study says, or else by another `validation` of its folds."""
    study, samples, wells = site.study, site.samples, site.wells
    held = final_hold_out(study.validation, site.calendar, samples.time, wells.names[samples.well])
    until = study.model.calibrated_until
    splitter = Splitter(
        validation or study.validation,
        site.calendar,
        site.observed,
        _time_for_folds(site),
        wells.x[samples.well],
        wells.y[samples.well],
        -np.inf if until is None else site.calendar.model_time(until, "model.calibrated_until"),
        site.named.are_placed if site.named else None,
    )
    usable = np.flatnonzero(~held)
    if len(unseen := np.setdiff1d(samples.variable, samples.variable[usable])):
        raise InputError(
            f"The final hold-out in [validation] takes every {unseen[0]} sample. Make it smaller."
        )
    folds = splitter.folds(usable)
    if (fits := len(site.rungs) * len(folds)) > MOST_FITS:
        raise InputError(
            f"The study needs {fits:,} fits; the limit is {MOST_FITS:,}. Use "
            "fewer candidates, weights or folds."
        )
    return Plan(splitter, folds, usable, np.flatnonzero(held))


def _time_for_folds(site: StudySite) -> np.ndarray:
    """Return the time by which each sample is placed in the folds.

    A steady state holds for the whole of its period, whatever day its one round was taken on.
    Beside samples that do vary in time, such a round belongs to the period's start.
    """
    samples, periods = site.samples, site.base.periods
    starts = np.append(0.0, period_ends(periods))
    period, steady = first_reaching(starts[1:], samples.time), np.zeros(len(samples), bool)
    for variable in site.sampled_variables:
        mine = samples.variable == variable
        one_round = len(np.unique(samples.well[mine])) == mine.sum() and not np.ptp(period[mine])
        steady[mine] = one_round and not variable.solute and periods[period[mine][0]].steady
    return samples.time if steady.all() else np.where(steady, starts[period], samples.time)


def make_contest(site: StudySite, plan: Plan, wetter_factor: float | None = None) -> Contest:
    study = site.study
    given = {v: study.errors.of(v) for v in site.sampled_variables}
    return Contest(
        site,
        plan.folds,
        {
            variable: Noise(level.absolute, level.relative) if level else None
            for variable, level in given.items()
        },
        plan.splitter.inner,
        None if study.forecast.method == "training-fit" else plan.usable,
        frozenset(
            variable for variable in given if variable.dimension not in ("length", "unknown")
        ),
        study.errors.robust,
        study.calibration.iterations,
        study.validation.seed,
        bool(study.candidates),
        wetter_factor,
        {variable: _usual_offset(variable, site.model_units.length) for variable in given},
        races=study.validation.race,
        noise_guesses=site.noise_guesses,
    )


def _usual_offset(variable: Variable, length_unit: str) -> float:
    """Return the size of a well's own offset. A change in level has none, since it cancels."""
    if variable.dimension != "length":
        return 0.0 if variable.dimension == "unknown" else _RELATIVE_OFFSET
    return 0.0 if variable in ("drawdown", "head_change") else _SURVEY_ERROR.get(length_unit, 0.05)
