"""A study's bands, answers, sloppiness and data worth, gathered for the results folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict, TypeVar

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.comparison.fits import Fitter
from gwcv.comparison.scores import Comparison
from gwcv.comparison.tables import Record
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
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
from gwcv.simulators.protocol import needed_run
from gwcv.site.map import SiteMap
from gwcv.site.protocol import StudySite
from gwcv.spreadsheet import Columns
from gwcv.study.uncertainty import BandMethod

Result = TypeVar("Result")
# A new well is valued as this many readings at the time of the last sample.
_NEW_READINGS = 4


class BandSummary(TypedDict):
    """How the bands were made, as summary.json records it. Counts of members are by scenario."""

    method: BandMethod
    members: int
    failed_members: dict[str, int]
    stopped_members: dict[str, int]
    detail_spread: float | None
    surface: list[str] | None
    noise_factor: NotRequired[float]


@dataclass
class Assessment:
    """What is known of the forecast's uncertainty.

    `bands` holds further columns for each scenario's rows, and the base forecast's name is blank.
    `members` are the models of an ensemble or a chain, less those whose fit failed.
    """

    summary: BandSummary
    bands: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    answers: list[Columns] = field(default_factory=list)
    tables: dict[str, list[Record]] = field(default_factory=dict)
    fields: list[Field] = field(default_factory=list)
    members: Sequence[Properties] = ()
    refusal: str = ""


def assess(
    site: StudySite, comparison: Comparison, forecasts: Forecasts, fitter: Fitter, for_report: bool
) -> Assessment:
    """Find the bands and the answers. Maps of chance and of worth are made only `for_report`."""
    settings = site.study.uncertainty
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
    if comparison.final.fit.curvature is not None:
        _add_sloppiness(found, site, comparison)
    if settings.method == "none":
        for name, course in forecasts.courses.items():
            unknown = np.zeros((2, len(course.probes)))
            found.answers += _judge(site, forecasts, name).answers(None, unknown)
        return found
    fitter.runtime.progress.stage("Finding the bands")
    linear = Linearisation(site, comparison, forecasts.base, fitter.runtime)
    _add_members(found, site, linear, fitter)
    bands = _Bands(site, linear, found.members, fitter.runtime)
    worth = bands.add_to(found, forecasts)
    wells = site.samples.well[linear.misfit.rows]
    found.tables["worth"] = [
        {"well": site.wells.names[n], "variance_increase": worth.without(wells == n)}
        for n in np.unique(wells)
    ]
    if for_report and site.map:
        found.fields += bands.chance_maps(site.map, forecasts)
        found.fields += _worth_maps(site, site.map, linear, worth)
    return found


def _add_sloppiness(found: Assessment, site: StudySite, comparison: Comparison) -> None:
    each = {n: Sloppiness(comparison.entries[n].final) for n in comparison.leaders}
    chosen = each[comparison.chosen]
    found.tables["spectrum"] = [r for own in each.values() for r in own.spectrum_records()]
    found.tables["identifiability"] = [r for own in each.values() for r in own.parameter_records()]
    found.tables["correlations"] = list(chosen.correlation_records())
    if site.map:
        found.fields += [
            Field("", "conductivity", 0.0, kind, values.reshape(site.map.grid.shape))
            for kind, values in chosen.on_cells().items()
        ]
    if site.study.uncertainty.surface:
        pair = list(map(chosen.numbered, site.study.uncertainty.surface))
        found.summary["surface"] = [chosen.names[n] for n in pair]
        found.tables["surface"] = list(chosen.surface_records(*pair))


def _add_members(found: Assessment, site: StudySite, linear: Linearisation, fitter: Fitter) -> None:
    settings, comparison = site.study.uncertainty, linear.comparison
    if linear.refined.added.any():
        found.summary["detail_spread"] = DETAIL_SPREADS[linear.posterior.typical]
    if settings.method == "ensemble":
        found.members = ensemble(linear, settings.members, fitter)
    if settings.method == "mcmc":
        fitter.runtime.progress.stage("Sampling the posterior")
        try:
            chain = mcmc.sample(
                comparison.final, settings.steps, comparison.contest.seed, fitter.runtime
            )
        except RunError as refusal:
            found.summary["method"] = "linear"
            found.refusal = f"The bands are the linear ones, not MCMC's: {refusal}."
            return
        draws = np.linspace(0, len(chain.parameters) - 1, settings.members).astype(int)
        found.members = list(map(comparison.final.candidate.properties, chain.parameters[draws]))
        found.summary["detail_spread"] = None
        found.summary["noise_factor"] = float(np.median(chain.noise_factors))


def _judge(site: StudySite, forecasts: Forecasts, name: str) -> Judge:
    return Judge(site, name, forecasts.courses[name], forecasts.drying.get(name))


@dataclass(frozen=True)
class _Bands:
    """A finder of each scenario's spread, from the `members` or else from the linearisation."""

    site: StudySite
    linear: Linearisation
    members: Sequence[Properties]
    runtime: Runtime
    _stopped: dict[str, np.ndarray] = field(default_factory=dict)

    def _slopes(self, course: Course) -> np.ndarray:
        anchor = course.forecast.by_entry[self.linear.comparison.chosen]
        return self.linear.slopes(course.simulator, anchor)

    def _for_each_member(self, run: Callable[[Properties], Result]) -> list[Result]:
        return self.runtime.run_models("Running the members", run, self.members)

    def _spread(self, judge: Judge, slopes: np.ndarray | None = None) -> Spread:
        course = judge.course
        if not self.members:
            return self.linear.spread(judge, self._slopes(course) if slopes is None else slopes)
        # The members whose fit failed have no run, but they count all the same.
        rows, count = np.arange(len(course.probes)), self.site.study.uncertainty.members
        values, failed = np.full((count, len(rows)), np.nan), np.ones(count, bool)
        runs = self._for_each_member(lambda member: course.simulator.run([member], rows)[0])
        for n, outcome in enumerate(runs):
            if not isinstance(outcome, RunError):
                values[n], failed[n] = outcome, False
        if judge.name not in self._stopped:
            stops = (
                self._for_each_member(judge.drying.pumps_stop_under) if judge.drying else [False]
            )
            self._stopped[judge.name] = np.pad(stops, (0, count - len(stops)))
        return SampledSpread(values, failed, self._stopped[judge.name] & ~failed)

    def add_to(self, found: Assessment, forecasts: Forecasts) -> Worth:
        site, linear = self.site, self.linear
        base = self._spread(_judge(self.site, forecasts, ""), linear.base_slopes)
        found.summary["members"] = len(base)
        concerns = []
        for scenario in site.futures:
            name = scenario.name
            judge, slopes, spread = _judge(self.site, forecasts, name), linear.base_slopes, base
            if name:
                slopes = self._slopes(judge.course)
                spread = self._spread(judge, slopes)
            probes, reported = judge.course.probes, judge.course.forecast.reported
            rows, ahead = np.arange(probes.required, len(probes)), site.is_ahead(probes)
            if spread.failed.any():
                found.summary["failed_members"][name] = int(spread.failed.sum())
            if spread.stopped.any():
                found.summary["stopped_members"][name] = int(spread.stopped.sum())
            edges = band(spread, reported, rows, judge.limits.if_dry)
            found.bands[name] = dict(zip(("lower", "upper"), edges, strict=True))
            found.answers += judge.answers(spread, variances(linear.posterior, slopes))
            if name:
                change = scenario.change(reported, forecasts.base.reported)
                dry = judge.limits.if_dry.less(forecasts.base.reported[scenario.base_rows])
                edges = band(spread.less(base, scenario.base_rows), change, rows, dry)
                found.bands[name] |= dict(zip(("change_lower", "change_upper"), edges, strict=True))
                slopes = slopes - linear.base_slopes[scenario.base_rows]
                ahead &= scenario.base_rows >= 0
            concerns.append((slopes[ahead], np.char.add(probes.variable[ahead], f" {name}")))
        return Worth(linear.posterior, *map(np.concatenate, zip(*concerns, strict=True)))

    def chance_maps(self, site_map: SiteMap, forecasts: Forecasts) -> Iterator[Field]:
        site = self.site
        limited = {*site.study.limits, *site.study.lower_limits}
        for name, course in forecasts.mapped.items():
            judge = Judge(site, name, course, forecasts.drying[name], mapped=True)
            if judge.limits.apply.any():
                chance = chance_of_passing(self._spread(judge), judge.limits)
                maps = as_fields(site_map.grid, name, "chance", course.probes, chance)
                yield from (one for one in maps if one.variable in limited)


def _worth_maps(
    site: StudySite, site_map: SiteMap, linear: Linearisation, worth: Worth
) -> list[Field]:
    final, noise = linear.comparison.final, linear.comparison.final.noise
    variables = [site.study.variables[v] for v in ("head", *site.study.solutes) if v in noise]
    if not variables:
        return []
    now = site.samples.time.max() or site.probes.time.max()
    probes = site_map.everywhere("", variables, np.array([now]))
    simulator = site.base.watching(probes)
    values = needed_run(simulator, final.properties, np.arange(len(probes)))
    error = np.empty(len(probes))
    for variable in variables:
        mine, level = probes.variable == variable, noise[variable]
        own = np.median(
            linear.misfit.absolute[site.samples.variable[linear.misfit.rows] == variable]
        )
        error[mine] = np.hypot(own, level.relative * values[mine]) / np.sqrt(_NEW_READINGS)
    gains = worth.of_new(linear.slopes(simulator, values) / np.nan_to_num(error, nan=1)[:, None])
    gains[np.isnan(values)] = np.nan
    return as_fields(site_map.grid, "", "worth", probes, gains)
