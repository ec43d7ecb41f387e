"""A study's bands, answers, sloppiness and data worth, gathered for the results folder."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NotRequired, TypedDict

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.response import OutOfRuns
from gwcv.comparison.ensemble_fits import EnsembleFitter
from gwcv.comparison.fits import Fitter
from gwcv.comparison.scores import Comparison
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.forecast.diagnosis.contradictions import Disagreement, disagreement
from gwcv.forecast.diagnosis.inputs import SuspectInput, suspect_inputs
from gwcv.forecast.fields import Field, as_fields
from gwcv.forecast.forecasts import Forecasts, runs_a_forecast
from gwcv.forecast.run_budget import RunBudget, runs_programs
from gwcv.forecast.uncertainty import mcmc
from gwcv.forecast.uncertainty.bands import Bands
from gwcv.forecast.uncertainty.corrected import RUNS_A_MEMBER, corrected_members
from gwcv.forecast.uncertainty.coverage import BandCheck, check_bands, widening_by_variable
from gwcv.forecast.uncertainty.ensemble import ensemble
from gwcv.forecast.uncertainty.judging import Judge
from gwcv.forecast.uncertainty.limits import CONTRADICTED, OUTVOTED, WITHIN
from gwcv.forecast.uncertainty.linear import Linearisation
from gwcv.forecast.uncertainty.posterior import DETAIL_SPREADS
from gwcv.forecast.uncertainty.sloppiness import SURFACE_SIDE, Sloppiness
from gwcv.forecast.uncertainty.wide_ensemble import WideEnsemble
from gwcv.forecast.uncertainty.worth import Worth
from gwcv.noise.outliers import suspects
from gwcv.noise.slices import slices
from gwcv.simulators.protocol import needed_run
from gwcv.site.map import SiteMap
from gwcv.site.protocol import StudySite
from gwcv.spreadsheet import Columns, from_records, stacked
from gwcv.study.choices import FEWEST_MEMBERS
from gwcv.study.uncertainty import BandMethod

# A new well is valued as this many readings at the time of the last sample.
_NEW_READINGS = 4
# A large Jacobian is gone through this often, each time for one group of the wells.
_MOST_GROUPS = 6
_BANDS = "Finding the bands"


class BandSummary(TypedDict):
    """How the bands were made, as summary.json records it. Counts of members are by scenario."""

    method: BandMethod
    members: int
    failed_members: dict[str, int]
    stopped_members: dict[str, int]
    detail_spread: float | None
    surface: list[str] | None
    noise_factor: NotRequired[float]
    held_out: dict[str, BandCheck]


@dataclass
class Assessment:
    """What is known of the forecast's uncertainty, and what the samples cast doubt on.

    `bands` holds further columns for each scenario's rows, and the base forecast's name is blank.
    `members` are the models of an ensemble or a chain, less those whose fit failed. An ensemble
    calibrator has dropped its `lost_members` on the way. A typical one of the rest has the
    `member_loss` as it ran. Its `independent_loss` is for its values in the bands, with every
    sample's error taken as independent.
    """

    summary: BandSummary
    disagreement: Disagreement
    suspect_samples: np.ndarray
    suspect_inputs: list[SuspectInput] = field(default_factory=list)
    bands: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    answers: list[Columns] = field(default_factory=list)
    tables: dict[str, Columns] = field(default_factory=dict)
    fields: list[Field] = field(default_factory=list)
    members: Sequence[Properties] = ()
    refusal: str = ""
    lost_members: int = 0
    member_loss: float = 0.0
    independent_loss: float = 0.0


@dataclass(frozen=True)
class Assessor:
    """A maker of a study's assessment, within its budget of runs.

    A fit is given at least `least_a_fit` runs, and a nearest model takes `surveys` to make.
    """

    site: StudySite
    comparison: Comparison
    fitter: Fitter
    budget: RunBudget
    least_a_fit: int
    surveys: int

    def assess(self, forecasts: Forecasts, hold_out: np.ndarray) -> tuple[Assessment, Bands | None]:
        """Find the bands and the answers. Return them with the means to map them, if any."""
        site, comparison, bands = self.site, self.comparison, None
        plain = Assessment(
            {
                "method": "none",
                "members": 0,
                "failed_members": {},
                "stopped_members": {},
                "detail_spread": None,
                "surface": None,
                "held_out": {},
            },
            disagreement(site, np.setdiff1d(site.sample_rows, hold_out), forecasts.base.reported),
            suspects(comparison.final.noise),
        )
        if site.study.uncertainty.method != "none":
            self.fitter.runtime.progress.stage(_BANDS)
            add = self._add_members if isinstance(self.fitter, EnsembleFitter) else self._add_bands
            try:
                bands = add(found := deepcopy(plain), forecasts, hold_out)
            except OutOfRuns:
                self.budget.give_up("the bands, the chances and the test of the deck's inputs")
        if bands is None:
            found = plain
            for future in site.futures:
                unknown = np.zeros((2, len(future.probes)))
                found.answers += Judge(site, forecasts, future.name).answers(None, unknown)
        if comparison.final.fit.curvature is not None:
            _add_sloppiness(found, site, comparison)
        return _without_false_comfort(found), bands

    def _add_members(self, found: Assessment, forecasts: Forecasts, hold_out: np.ndarray) -> Bands:
        """Take the bands from the ensemble that an ensemble calibrator fitted first."""
        site, fitter = self.site, self.fitter
        assert isinstance(fitter, EnsembleFitter)
        wide = WideEnsemble(site, self.comparison, fitter)
        found.members, found.suspect_inputs = wide.members, wide.suspect_inputs()
        found.suspect_samples, found.summary["method"] = suspects(wide.noise), "ensemble"
        found.summary["detail_spread"], found.lost_members = wide.detail_spread, wide.lost
        bands = Bands(site, wide.members, len(wide.members), {}, fitter.runtime)
        values, failed = bands.values_of(forecasts.base)
        if failed.all():
            raise RunError("Every member of the ensemble failed in the run of the forecast.")
        found.member_loss = wide.typical_loss(values[~failed])
        if site.named:
            # A deck's members also make maps, scenarios and drying wells, so they stay as they ran.
            values[~failed] = wide.settled(values[~failed])
        checks = found.summary["held_out"] = wide.checks(values[~failed], hold_out)
        found.independent_loss = wide.typical_loss(values[~failed], independent=True)
        bands = replace(bands, widening=widening_by_variable(site.study.variables, checks))
        _add_spreads(found, bands, forecasts)
        return bands

    def _add_bands(self, found: Assessment, forecasts: Forecasts, hold_out: np.ndarray) -> Bands:
        site, budget, runtime = self.site, self.budget, self.fitter.runtime
        method = found.summary["method"] = site.study.uncertainty.method
        jacobians, for_members = sum(map(runs_programs, site.futures)), 0
        if method == "ensemble":
            fits = site.study.uncertainty.members * runs_programs(site.base)
            for_members = self._beside_member_fits + fits * self.least_a_fit
            slopes = jacobians * (self.surveys + self.least_a_fit + 1)
            what = "the ensemble, so the bands are the linear ones"
            if not budget.tries_or_give_up(for_members, what, slopes):
                found.summary["method"], for_members = "linear", 0
        runs_members = bool(site.named) and found.summary["method"] == "linear"
        for_members += runs_members * FEWEST_MEMBERS * RUNS_A_MEMBER
        most_runs = budget.each_of(jacobians, for_members)
        linear = Linearisation(site, self.comparison, forecasts.base, runtime, most_runs)
        found.suspect_samples = suspects(linear.noise)
        found.suspect_inputs = suspect_inputs(linear, site.inputs)
        if linear.refined.has_detail:
            found.summary["detail_spread"] = DETAIL_SPREADS[linear.posterior.typical]
        if found.summary["method"] == "ensemble":
            found.members = self._ensemble(linear)
        if method == "mcmc":
            _add_draws(found, site, linear, runtime)
        count = site.study.uncertainty.members
        if site.named and found.summary["method"] == "linear":
            wanted = site.study.members(site.study.calibration)
            count = max(min(wanted, budget.each_of(RUNS_A_MEMBER) or wanted), FEWEST_MEMBERS)
            if count < wanted:
                budget.give_up(f"{wanted - count} of the {wanted} models behind the bands")
            runtime.progress.stage("Drawing the members")
            found.members = corrected_members(linear, count, runtime)
            count = len(found.members)
        runtime.progress.stage(_BANDS)
        checks = check_bands(site, linear, forecasts.base, hold_out, widen=method != "fosm")
        found.summary["held_out"] = checks
        widening = widening_by_variable(site.study.variables, checks)
        worth = Worth(linear.posterior)
        bands = Bands(site, found.members, count, widening, runtime, linear, worth)
        _add_spreads(found, bands, forecasts)
        found.tables["worth"] = _worth_of_wells(site, linear, worth)
        if linear.ran_out:
            budget.give_up(
                "the real runs that confirm or correct the bands' slopes, so their widths rest on "
                "the nearest built-in model"
            )
        return bands

    @property
    def _member_surveys(self) -> int:
        return self.surveys * len(self.comparison.entries)

    @property
    def _beside_member_fits(self) -> int:
        """Count the real runs that an ensemble needs for anything but its fits."""
        return self._member_surveys + self.site.study.uncertainty.members * runs_a_forecast(
            self.site
        )

    def _ensemble(self, linear: Linearisation) -> list[Properties]:
        site, budget, count = self.site, self.budget, self.site.study.uncertainty.members
        slopes = (linear.most_runs or 0) * sum(map(runs_programs, site.scenarios))
        each = budget.each_of(count * runs_programs(site.base), self._beside_member_fits + slopes)
        with budget.charging(self.fitter, self._member_surveys):
            members, stopped = ensemble(linear, count, self.fitter, each)
        if stopped:
            budget.give_up(f"the full convergence of {stopped} of the ensemble's {count} fits")
        return members

    def add_surface(self, found: Assessment) -> None:
        """Map the misfit over two parameters, if the study asks for that."""
        names, final = self.site.study.uncertainty.surface, self.comparison.final
        if names and final.fit.curvature is not None:
            chosen, runs = Sloppiness(final), SURFACE_SIDE**2 * runs_programs(self.site.base)
            pair = list(map(chosen.numbered, names))
            if self.budget.tries_or_give_up(runs, "the misfit surface"):
                found.summary["surface"] = [chosen.names[n] for n in pair]
                found.tables["surface"] = from_records(list(chosen.surface_records(*pair)))

    def add_maps(
        self, found: Assessment, bands: Bands, site_map: SiteMap, forecasts: Forecasts
    ) -> None:
        """Map the chance of passing each limit, and the worth of a new well."""
        site, budget, linear, worth = self.site, self.budget, bands.linear, bands.worth
        mapped = sum(runs_programs(own) for own in site.futures if own.name in forecasts.mapped)
        if not found.disagreement:
            what, has_limits = "the maps of chance", site.study.limits or site.study.lower_limits
            if has_limits and budget.tries_or_give_up(mapped * len(bands.members), what):
                maps = partial(bands.chance_maps, site_map, forecasts)
                if linear:
                    linear.most_runs = budget.each_of(mapped)
                found.fields += self._if_affordable(linear, maps, what) if linear else maps()
        is_real, what = runs_programs(site.base), "the map of a new well's worth"
        if linear and worth and (tries := budget.tries_or_give_up(is_real, what)):
            linear.most_runs = budget.each_of(is_real, tries)
            found.fields += self._if_affordable(
                linear, lambda: _worth_maps(site, site_map, linear, worth, tries), what
            )

    def _if_affordable(
        self, linear: Linearisation, maps: Callable[[], Iterable[Field]], what: str
    ) -> list[Field]:
        """Make some maps, unless the runs are too few to find their slopes and confirm them."""
        linear.ran_out = False
        with suppress(OutOfRuns):
            made = list(maps())
            if not linear.ran_out:
                return made
        self.budget.give_up(what)
        return []


def _worth_of_wells(site: StudySite, linear: Linearisation, worth: Worth) -> Columns:
    """Weight the slopes for a few wells at a time. Shared errors tie each row to all the rest."""
    misfit, slopes, increases = linear.misfit, linear.base_slopes, list[float]()
    rows, size = misfit.rows, slopes.shape[1]
    sampled = np.unique(wells := site.samples.well[rows])
    scale = misfit.gaps(linear.values[rows])[1][:, None]
    for group in np.array_split(sampled, min(len(slices(len(rows), size)), _MOST_GROUPS)):
        mine = np.isin(wells, group)
        weighted = np.empty((mine.sum(), size))
        for some in slices(size, len(rows)):
            weighted[:, some] = misfit.whitened(slopes[rows, some] * scale)[mine]
        increases += [worth.without(weighted[wells[mine] == n]) for n in group]
        del weighted
    return {"well": site.wells.names[sampled], "variance_increase": increases}


def _without_false_comfort(found: Assessment) -> Assessment:
    """Withdraw the chances of a model that is plainly wrong, and the verdicts that samples deny."""
    doubts = found.disagreement
    denied = {(own.well, own.variable) for own in doubts.contradictions}
    denied |= {(own.well, own.variable) for own in doubts.missed}
    for n, part in enumerate(found.answers):
        said = np.asarray(part["verdict"])
        places = zip(part["well"], part["variable"], strict=True)
        is_denied = np.array([place in denied for place in places], bool)
        is_denied &= np.isin(said, (WITHIN, OUTVOTED))
        chances = {
            key: np.where(is_denied | bool(doubts), np.nan, part[key])
            for key in part
            if key.startswith("chance")
        }
        found.answers[n] = {**part, **chances, "verdict": np.where(is_denied, CONTRADICTED, said)}
    return found


def _add_sloppiness(found: Assessment, site: StudySite, comparison: Comparison) -> None:
    each = {n: Sloppiness(comparison.entries[n].final) for n in comparison.leaders}
    chosen = each[comparison.chosen]
    found.tables["spectrum"] = stacked([own.spectrum_table() for own in each.values()])
    found.tables["identifiability"] = stacked([own.parameter_table() for own in each.values()])
    found.tables["correlations"] = chosen.correlation_table()
    if site.map:
        found.fields += [
            Field("", "conductivity", 0.0, kind, values.reshape(site.map.grid.shape))
            for kind, values in chosen.on_cells().items()
        ]


def _add_draws(found: Assessment, site: StudySite, linear: Linearisation, runtime: Runtime) -> None:
    settings, comparison = site.study.uncertainty, linear.comparison
    runtime.progress.stage("Sampling the posterior")
    try:
        chain, factors = mcmc.sample(
            comparison.final, settings.steps, comparison.contest.seed, runtime
        )
    except RunError as refusal:
        found.summary["method"] = "linear"
        found.refusal = f"The bands are the linear ones, not MCMC's: {refusal}."
        return
    draws = np.linspace(0, len(chain) - 1, settings.members).astype(int)
    found.members = linear.with_held_inputs(chain[draws])
    found.summary["detail_spread"] = None
    found.summary["noise_factor"] = float(np.median(factors))


def _add_spreads(found: Assessment, bands: Bands, forecasts: Forecasts) -> None:
    for name, spread, edges, answers in bands.by_scenario(forecasts):
        found.summary["members"], found.bands[name] = len(spread), edges
        found.answers += answers
        if spread.failed.any():
            found.summary["failed_members"][name] = int(spread.failed.sum())
        if spread.short.any():
            found.summary["stopped_members"][name] = int(spread.short.sum())


def _worth_maps(
    site: StudySite, site_map: SiteMap, linear: Linearisation, worth: Worth, tries: int
) -> list[Field]:
    final = linear.final
    noise, misfit = linear.noise, linear.misfit
    variables = [site.study.variables[v] for v in ("head", *site.study.solutes) if v in noise]
    if not variables:
        return []
    now = site.samples.time.max() or site.probes.time.max()
    probes = site_map.everywhere("", variables, np.array([now]))
    simulator = site.base.watching(probes)
    values = needed_run(simulator, final.properties, np.arange(len(probes)), tries)
    error = np.empty(len(probes))
    for variable in variables:
        mine, level = probes.variable == variable, noise[variable]
        own = np.median(misfit.absolute[site.samples.variable[misfit.rows] == variable])
        whole = np.hypot(own, level.total[1] * values[mine])
        # More readings do not average away a new well's own offset.
        offset = level.offset * (values[mine] if level.relative else 1)
        error[mine] = np.sqrt(offset**2 + (whole**2 - offset**2) / _NEW_READINGS)
    slopes = linear.slopes(simulator, values)
    slopes /= np.nan_to_num(error, nan=1)[:, None]
    gains = worth.of_new(slopes)
    gains[np.isnan(values)] = np.nan
    return as_fields(site_map.grid, "", "worth", probes, gains)
