"""What a study will fit: its rungs, folds and final hold-out."""

from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.timing import first_reaching, period_ends
from gwcv.candidates.ladder import build_ladder
from gwcv.candidates.rungs import Rung
from gwcv.comparison.contest import Contest
from gwcv.comparison.folds import Splitter, final_hold_out
from gwcv.comparison.splits import Fold
from gwcv.errors import InputError
from gwcv.noise.residuals import Noise
from gwcv.simulators.protocol import Simulator
from gwcv.site.engine import Engine
from gwcv.site.modflow.reading import Site
from gwcv.site.modflow.synthetic import with_noise
from gwcv.study.variables import basis, dimension, spoken

MOST_FITS = 100_000


@dataclass(frozen=True)
class Plan:
    """`usable` are the rows of the samples outside the final hold-out."""

    rungs: tuple[Rung, ...]
    splitter: Splitter
    folds: tuple[Fold, ...]
    usable: np.ndarray
    hold_out: np.ndarray

    @property
    def scheme(self) -> str:
        return self.splitter.scheme(self.usable)

    @property
    def starting_properties(self) -> dict[str, np.ndarray]:
        candidate = self.rungs[0].candidate
        return candidate.properties(candidate.start)


def make_plan(site: Site) -> Plan:
    study, samples, wells = site.study, site.samples, site.wells
    held = final_hold_out(study.validation, site.calendar, samples.time, wells.names[samples.well])
    splitter = Splitter(
        study.validation,
        site.calendar,
        site.observed,
        _time_for_folds(site),
        wells.x[samples.well],
        wells.y[samples.well],
    )
    usable = np.flatnonzero(~held)
    if len(unseen := np.setdiff1d(samples.variable, samples.variable[usable])):
        raise InputError(
            f"The final hold-out in [validation] takes every {unseen[0]} sample. Make it smaller."
        )
    folds = splitter.folds(usable)
    rungs = build_ladder(
        site.deck, site.grid, study.parameters, study.candidates, site.network.species
    )
    if len(rungs) * len(folds) > MOST_FITS:
        raise InputError(
            f"The study needs {len(rungs) * len(folds):,} fits; the limit is {MOST_FITS:,}. Use "
            "fewer candidates, weights or folds."
        )
    return Plan(rungs, splitter, folds, usable, np.flatnonzero(held))


def _time_for_folds(site: Site) -> np.ndarray:
    """Return the time by which each sample is placed in the folds.

    A steady state holds for the whole of its period, whatever day its one round was taken on.
    Beside samples that do vary in time, such a round belongs to the period's start.
    """
    samples, periods = site.samples, site.deck.periods
    starts = np.append(0.0, period_ends(periods))
    period, steady = first_reaching(starts[1:], samples.time), np.zeros(len(samples), bool)
    for variable in np.unique(samples.variable).tolist():
        mine = samples.variable == variable
        one_round = len(np.unique(samples.well[mine])) == mine.sum() and not np.ptp(period[mine])
        steady[mine] = one_round and basis(variable) == "head" and periods[period[mine][0]].steady
    return samples.time if steady.all() else np.where(steady, starts[period], samples.time)


def sampled(site: Site, engine: Engine) -> Site:
    """A synthetic study's site once its truth has been run; any other as it is."""
    settings = site.study.synthetic
    if settings is None:
        return site
    truth = engine.first_run({}, np.arange(len(site.probes)), engine.forecaster)
    levels = {name: settings.noise.of(name) for name in site.study.variables}
    noise = {name: Noise(level.absolute, level.relative) for name, level in levels.items() if level}
    samples = with_noise(site.samples, truth[site.sample_rows], noise, settings.seed)
    dry = np.isnan(samples.value)
    for row in np.flatnonzero(dry & (samples.variable != "head")):
        raise InputError(
            f"{site.wells.names[samples.well[row]]} is dry at time {samples.time[row]:g}, so it "
            f"gives no {spoken(samples.variable[row])} to sample. Deepen its screen, or list it in "
            "observations.exclude."
        )
    value = np.where(dry, site.wells.dry_levels(site.grid)[samples.well], samples.value)
    return replace(site, samples=replace(samples, value=value, censored=dry), truth=truth)


def check_signs(site: Site, starting: np.ndarray) -> None:
    """Baseflow is positive in a gauge's record and negative in MODFLOW."""
    samples = site.samples
    for n, gauge in zip(site.wells.features, site.study.gauges, strict=False):
        mine = (samples.well == n) & (samples.variable == "flow")
        opposed = samples.value[mine].sum() * np.nansum(starting[mine]) < 0
        if opposed and "positive" not in gauge.model_fields_set:
            raise InputError(
                f'The flows of gauge "{gauge.name}" average {samples.value[mine].mean():.4g}, but '
                f"the deck gives {np.nanmean(starting[mine]):.4g}, with flow into the aquifer "
                'positive. Set positive = "out" if yours are positive out of it, or "in" to '
                "confirm."
            )


def make_contest(
    site: Site, plan: Plan, simulator: Simulator, wetter_factor: float | None = None
) -> Contest:
    study = site.study
    given = {v: study.errors.of(v) for v in np.unique(site.samples.variable).tolist()}
    return Contest(
        plan.rungs,
        {rung.candidate.name: simulator for rung in plan.rungs},
        site.observed,
        plan.folds,
        {
            variable: Noise(level.absolute, level.relative) if level else None
            for variable, level in given.items()
        },
        plan.splitter.inner,
        None if study.forecast.method == "training-fit" else plan.usable,
        frozenset(variable for variable in given if dimension(variable) != "length"),
        study.errors.robust,
        study.calibration.iterations,
        study.validation.seed,
        bool(study.candidates),
        wetter_factor,
    )
