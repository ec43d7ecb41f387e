"""A study's bands, answers, sloppiness and data worth, gathered for the results folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.comparison.contest import Workshop
from gwcv.comparison.scores import Comparison
from gwcv.comparison.tables import Record
from gwcv.errors import RunError
from gwcv.execution.graph import Job, run_graph
from gwcv.forecast.fields import Field, as_fields
from gwcv.forecast.forecasts import Course, Forecasts
from gwcv.forecast.uncertainty import mcmc
from gwcv.forecast.uncertainty.ensemble import ensemble
from gwcv.forecast.uncertainty.judging import Judge
from gwcv.forecast.uncertainty.linear import Linearisation
from gwcv.forecast.uncertainty.posterior import DETAIL_SPREADS
from gwcv.forecast.uncertainty.sloppiness import Sloppiness
from gwcv.forecast.uncertainty.spread import SampledSpread, Spread, band, chance_of_passing
from gwcv.forecast.uncertainty.worth import Worth, variances
from gwcv.noise.residuals import Noise
from gwcv.simulators.protocol import needed_run
from gwcv.site.engine import Engine
from gwcv.spreadsheet import Columns

Result = TypeVar("Result")
# A new well is valued as this many readings at the time of the last sample.
_NEW_READINGS = 4


@dataclass
class Assessment:
    """`bands` holds further columns for each scenario's rows; the base forecast's name is blank.

    `members` are the models of an ensemble or a chain, less those whose fit failed.
    """

    summary: Record
    bands: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    answers: list[Columns] = field(default_factory=list)
    tables: dict[str, list[Record]] = field(default_factory=dict)
    fields: list[Field] = field(default_factory=list)
    members: Sequence[Properties] = ()
    refusal: str = ""


def assess(
    engine: Engine, comparison: Comparison, outlook: Forecasts, workshop: Workshop, full: bool
) -> Assessment:
    """The maps of chance and of worth serve only the report, and are made only if `full`."""
    settings = engine.site.study.uncertainty
    found = Assessment(
        {
            "method": settings.method,
            "members": 0,
            "failed_members": {},
            "stopped_members": {},
            "detail_spread": None,
            "surface": None,
        }
    )
    _add_sloppiness(found, engine, comparison)
    if settings.method == "none":
        for name, course in outlook.courses.items():
            unknown = np.zeros((2, len(course.probes)))
            found.answers += _judge(engine, outlook, name).answers(None, unknown)
        return found
    workshop.progress.stage("Finding the bands")
    linear = Linearisation(engine, comparison, outlook.base, workshop)
    _add_members(found, engine, linear, workshop)
    bands = _Bands(engine, linear, found.members, workshop)
    worth = bands.add_to(found, outlook)
    wells = engine.site.samples.well[linear.misfit.rows]
    found.tables["worth"] = [
        {"well": engine.site.wells.names[n], "variance_increase": worth.without(wells == n)}
        for n in np.unique(wells)
    ]
    if full:
        found.fields += [*bands.chance_maps(outlook), *_worth_maps(engine, linear, worth)]
    return found


def _add_sloppiness(found: Assessment, engine: Engine, comparison: Comparison) -> None:
    each = {n: Sloppiness(comparison, comparison.entries[n]) for n in comparison.leaders}
    chosen, site = each[comparison.chosen], engine.site
    found.tables["spectrum"] = [r for own in each.values() for r in own.spectrum_records()]
    found.tables["identifiability"] = [r for own in each.values() for r in own.parameter_records()]
    found.tables["correlations"] = list(chosen.correlation_records())
    for kind, values in chosen.on_cells().items():
        found.fields.append(Field("", "conductivity", 0.0, kind, values.reshape(site.grid.shape)))
    if site.study.uncertainty.surface:
        pair = list(map(chosen.numbered, site.study.uncertainty.surface))
        found.summary["surface"] = [chosen.names[n] for n in pair]
        found.tables["surface"] = list(chosen.surface_records(*pair))


def _add_members(
    found: Assessment, engine: Engine, linear: Linearisation, workshop: Workshop
) -> None:
    settings, comparison = engine.site.study.uncertainty, linear.comparison
    if linear.refined.added.any():
        found.summary["detail_spread"] = DETAIL_SPREADS[linear.posterior.typical]
    if settings.method == "ensemble":
        found.members = ensemble(linear, settings.members, workshop)
    if settings.method == "mcmc":
        workshop.progress.stage("Sampling the posterior")
        try:
            chain = mcmc.sample(comparison, comparison.winner, settings.steps, workshop.progress)
        except RunError as refusal:
            found.summary["method"] = "linear"
            found.refusal = f"The bands are the linear ones, not MCMC's: {refusal}."
            return
        draws = np.linspace(0, len(chain.parameters) - 1, settings.members).astype(int)
        found.members = list(
            map(comparison.winner.rung.candidate.properties, chain.parameters[draws])
        )
        found.summary |= {"detail_spread": None, "noise_factor": np.median(chain.noise_factors)}


def _judge(engine: Engine, outlook: Forecasts, name: str) -> Judge:
    return Judge(engine.site, name, outlook.courses[name], outlook.drying[name])


@dataclass(frozen=True)
class _Bands:
    engine: Engine
    linear: Linearisation
    members: Sequence[Properties]
    workshop: Workshop
    _stopped: dict[str, np.ndarray] = field(default_factory=dict)

    def _slopes(self, course: Course) -> np.ndarray:
        anchor = course.forecast.by_entry[self.linear.comparison.chosen]
        return self.linear.slopes(course.simulator, anchor)

    def _for_each_member(self, run: Callable[[Properties], Result]) -> list[Result]:
        progress = self.workshop.progress

        def counted(member: Properties) -> Result:
            progress.model_runs(1)
            return run(member)

        progress.stage("Running the members", len(self.members))
        jobs = {n: Job(partial(counted, member)) for n, member in enumerate(self.members)}
        done = run_graph(jobs, self.workshop.jobs, progress)
        return [done[n] for n in jobs]

    def _spread(self, judge: Judge, slopes: np.ndarray | None = None) -> Spread:
        course = judge.course
        if not self.members:
            return self.linear.spread(judge, self._slopes(course) if slopes is None else slopes)
        # The members whose fit failed have no run, but they count all the same.
        rows, count = np.arange(len(course.probes)), self.engine.site.study.uncertainty.members
        values, failed = np.full((count, len(rows)), np.nan), np.ones(count, bool)
        runs = self._for_each_member(lambda member: course.simulator.run([member], rows)[0])
        for n, outcome in enumerate(runs):
            if not isinstance(outcome, RunError):
                values[n], failed[n] = outcome, False
        if judge.name not in self._stopped:
            stops = self._for_each_member(judge.drying.pumps_stop_under)
            self._stopped[judge.name] = np.pad(stops, (0, count - len(stops)))
        return SampledSpread(values, failed, self._stopped[judge.name] & ~failed)

    def add_to(self, found: Assessment, outlook: Forecasts) -> Worth:
        site, linear = self.engine.site, self.linear
        base = self._spread(_judge(self.engine, outlook, ""), linear.base_slopes)
        found.summary["members"] = len(base)
        concerns = []
        for scenario in (None, *site.scenarios):
            name = scenario.name if scenario else ""
            judge, slopes, spread = _judge(self.engine, outlook, name), linear.base_slopes, base
            if scenario:
                slopes = self._slopes(judge.course)
                spread = self._spread(judge, slopes)
            probes, reported = judge.course.probes, judge.course.forecast.reported
            rows, ahead = np.arange(probes.required, len(probes)), site.is_ahead(probes)
            for key, marked in (("failed", spread.failed), ("stopped", spread.stopped)):
                if marked.any():
                    found.summary[f"{key}_members"][name] = int(marked.sum())
            edges = band(spread, reported, rows, judge.limits.if_dry)
            found.bands[name] = dict(zip(("lower", "upper"), edges, strict=True))
            found.answers += judge.answers(spread, variances(linear.posterior, slopes))
            if scenario:
                change = scenario.change(reported, outlook.base.reported)
                dry = judge.limits.if_dry.less(outlook.base.reported[scenario.base_rows])
                edges = band(spread.less(base, scenario.base_rows), change, rows, dry)
                found.bands[name] |= dict(zip(("change_lower", "change_upper"), edges, strict=True))
                slopes = slopes - linear.base_slopes[scenario.base_rows]
                ahead &= scenario.base_rows >= 0
            concerns.append((slopes[ahead], np.char.add(probes.variable[ahead], f" {name}")))
        return Worth(linear.posterior, *map(np.concatenate, zip(*concerns, strict=True)))

    def chance_maps(self, outlook: Forecasts) -> Iterator[Field]:
        site = self.engine.site
        limited = {*site.study.limits, *site.study.lower_limits}
        for name, course in outlook.mapped.items():
            judge = Judge(site, name, course, outlook.drying[name], mapped=True)
            if judge.limits.apply.any():
                chance = chance_of_passing(self._spread(judge), judge.limits)
                maps = as_fields(site, name, "chance", course.probes, chance)
                yield from (one for one in maps if one.variable in limited)


def _worth_maps(engine: Engine, linear: Linearisation, worth: Worth) -> list[Field]:
    site, comparison = engine.site, linear.comparison
    noise: dict[str, Noise] = dict(comparison.fits.noise[comparison.contest.final])
    variables = [variable for variable in ("head", *site.study.solutes) if variable in noise]
    if not variables:
        return []
    now = site.samples.time.max() or site.probes.time.max()
    probes = site.network.everywhere(site.deck, variables, np.array([now]))
    simulator = engine.watching(probes)
    values = needed_run(simulator, comparison.winner.properties, np.arange(len(probes)))
    error = np.empty(len(probes))
    for variable in variables:
        mine, level = probes.variable == variable, noise[variable]
        own = np.median(
            linear.misfit.absolute[site.samples.variable[linear.misfit.rows] == variable]
        )
        error[mine] = np.hypot(own, level.relative * values[mine]) / np.sqrt(_NEW_READINGS)
    gains = worth.of_new(linear.slopes(simulator, values) / np.nan_to_num(error, nan=1)[:, None])
    gains[np.isnan(values)] = np.nan
    return as_fields(site, "", "worth", probes, gains)
