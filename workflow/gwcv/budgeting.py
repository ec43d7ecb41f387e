"""Share out a budget of real runs before the fits, so that --jobs cannot change who gets them.

The first runs, the forecasts and the plainest bands are set aside, and the fits may have the rest.
What the fits leave goes to the bands, and what the bands leave goes to the optional extras.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.calibrators.protocol import OUT_OF_RUNS, Calibrator, Fit, Unaffordable
from gwcv.candidates.blocks import Candidate
from gwcv.comparison.fits import Fits, Fitter, fit_all
from gwcv.comparison.plan import Plan, make_contest, make_plan
from gwcv.comparison.preliminary import PRELIMINARY_SHARE, starting_noise
from gwcv.comparison.scores import Comparison
from gwcv.errors import InputError, RunError
from gwcv.execution.graph import Job
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Runtime
from gwcv.forecast.forecasts import runs_a_forecast
from gwcv.forecast.run_budget import LEAST_RUNS_A_FIT, RunBudget, runs_programs
from gwcv.forecast.uncertainty.corrected import RUNS_A_MEMBER
from gwcv.forecast.uncertainty.linear import WAVES
from gwcv.sentences import joined
from gwcv.simulators.protocol import RunOutcome, Simulator
from gwcv.site.protocol import StudySite
from gwcv.site.starting import WETTER_RUNS, wetter_factor
from gwcv.study.choices import FEWEST_MEMBERS
from gwcv.study.schema import Calibration

# The runs from which a nearest model with stand-ins is usually made, and those that check it.
_USUAL_SURVEYS, _GUIDE_CHECKS = 2, 4
# The default folds are cut to the first number before any candidate goes, and last to the second.
_FEWER_FOLDS, _FEWEST_FOLDS = 3, 2


class _NeedsSurvey(Exception):
    """A nearest model cannot be made without real runs."""


@dataclass(frozen=True)
class Guidance:
    """Whether a nearest model can guide every sample, and the `surveys` that it is made from."""

    guides: bool
    surveys: int

    @classmethod
    def of(cls, site: StudySite, plan: Plan, may_run: bool) -> "Guidance":
        """Try to make the nearest model. Unless it `may_run`, one that needs runs is assumed."""
        made: list[Properties] = []

        def run(own: Simulator, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
            if not may_run:
                raise _NeedsSurvey
            made.extend(runs)
            return own.run(runs, rows)

        if not runs_programs(site.base):
            return cls(True, 0)
        try:
            model = site.simulator.nearest(site.starting_properties, plan.usable, run)
        except _NeedsSurvey:
            return cls(True, _USUAL_SURVEYS)
        except RunError:
            return cls(False, len(made))
        return cls(bool(model.reports.all()), len(made))


@dataclass(frozen=True)
class Workload:
    """The real runs that some candidates and folds need, supposing that the race drops no rung."""

    site: StudySite
    plan: Plan
    guidance: Guidance
    wetter_factor: float | None = None

    @property
    def candidates(self) -> list[Candidate]:
        return list({rung.candidate.name: rung.candidate for rung in self.site.rungs}.values())

    @property
    def has_preliminary_fits(self) -> bool:
        site, plan = self.site, self.plan
        unsettled = starting_noise(make_contest(site, plan), plan.usable)[1]
        return bool(unsettled) or any(rung.fields for rung in site.rungs)

    @property
    def shares(self) -> int:
        """How many fits make real runs, with a preliminary one counted as several."""
        sets = len(make_contest(self.site, self.plan).training_sets)
        each = len(self.site.rungs) + PRELIMINARY_SHARE * self.has_preliminary_fits
        return sets * each * runs_programs(self.site.base)

    @property
    def least_a_fit(self) -> int:
        """The fewest runs that let every fit take a step, from each start and in each pass."""
        each = [
            (LEAST_RUNS_A_FIT + (0 if self.guidance.guides else rung.candidate.size))
            * (1 + rung.stop_early)
            for rung in self.site.rungs
        ]
        return max(each) * (2 if self.wetter_factor else 1)

    @property
    def surveys(self) -> int:
        """The runs for the fits' nearest models, from each start to each training set's end."""
        if not self.guidance.surveys:
            return 0
        starts = {fingerprint(own.properties(own.start)) for own in self.candidates}
        sets = make_contest(self.site, self.plan).training_sets
        ends = {self.site.samples.time[fold.train].max() for fold in sets}
        return self.guidance.surveys * len(starts) * len(ends)

    @property
    def band_parameters(self) -> int:
        """The most parameters whose slopes the bands may need."""
        held = self.site.held_inputs
        sizes = (c.size + sum(len(one.block.names) for one in held(c)) for c in self.candidates)
        return max(sizes) + WAVES

    @property
    def least_a_member(self) -> int:
        """The fewest runs for a fit of one member of an ensemble."""
        return LEAST_RUNS_A_FIT + (0 if self.guidance.guides else self.band_parameters)

    @property
    def least_bands(self) -> int:
        if self.site.study.uncertainty.method == "none":
            return 0
        slopes = _GUIDE_CHECKS if self.guidance.guides else self.band_parameters
        members = FEWEST_MEMBERS * RUNS_A_MEMBER * bool(self.site.named)
        return (
            sum(map(runs_programs, self.site.futures)) * (self.guidance.surveys + slopes) + members
        )

    @property
    def set_aside(self) -> int:
        """The runs that the fits must leave."""
        return self.surveys + len(self.site.rungs) * runs_a_forecast(self.site) + self.least_bands

    @property
    def least(self) -> int:
        return self.set_aside + self.shares * self.least_a_fit

    @property
    def member_costs(self) -> tuple[int, int]:
        """The fewest runs for a fit of one member of the bands, and those of a nearest model."""
        return self.least_a_member, self.guidance.surveys

    def fit(
        self, calibrator: Calibrator, runtime: Runtime, budget: RunBudget
    ) -> tuple[Fitter, Fits]:
        contest = make_contest(self.site, self.plan, self.wetter_factor)
        contest = replace(contest, runs_a_fit=budget.each_of(self.shares, self.set_aside))
        fitter = Fitter(contest, calibrator, runtime)
        return fitter, fit_within(fitter, self, budget)

    def ever_leaner(self) -> Iterator["Workload"]:
        """Yield this, and then with fewer and fewer of the folds and candidates that gwcv chose."""
        yield self
        yield (lean := self._with_folds(_FEWER_FOLDS))
        if not self.site.study.candidates:
            others = sorted(self.candidates, key=lambda candidate: candidate.size)[1:]
            # With a guide, detail costs no runs and can imitate the rest. Without, it costs most.
            for spared in (others if self.guidance.guides else others[::-1])[:-1]:
                names = {own.name for own in lean.candidates} - {spared.name}
                yield (lean := replace(lean, site=lean.site.with_candidates(names)))
        yield lean._with_folds(_FEWEST_FOLDS)

    def _with_folds(self, count: int) -> "Workload":
        given = self.site.study.validation
        if len(self.plan.folds) > count and not (given.folds or given.origins):
            fewer = given.model_copy(update={"scheme": self.plan.scheme, "folds": count})
            with suppress(InputError):
                return replace(self, plan=make_plan(self.site, fewer))
        return self


def check_budget(site: StudySite, calibration: Calibration, runtime: Runtime) -> None:
    """Refuse, before any real run, a budget that nothing could enforce."""
    if calibration.budget is None:
        return
    is_real = runs_programs(site.base)
    if calibration.calibrator == "pestpp":
        raise InputError(
            "PEST++ decides for itself how many runs to make, so it cannot keep a budget. Use "
            "--calibrator builtin, or leave out the budget and lower calibration.iterations."
        )
    if is_real and site.study.uncertainty.method == "mcmc":
        raise InputError(
            "MCMC runs the model until its chains converge, so it cannot keep a budget of real "
            'runs. Use uncertainty.method = "linear" or "ensemble", or leave out the budget.'
        )
    if runtime.cluster and not is_real and calibration.simulator == "auto":
        raise InputError(
            "A cluster's workers may pass runs from the built-in simulator to the real programs, "
            "where a budget cannot count them. Add --simulator builtin or --simulator modflow."
        )


def check_least_squares(site: StudySite, plan: Plan, most: int) -> None:
    """Refuse a budget that is too small for even the leanest study by least squares."""
    workload = Workload(site, plan, Guidance.of(site, plan, may_run=False))
    _first_within(workload, most, opening_runs(site) + workload.guidance.surveys)


def opening_runs(site: StudySite) -> int:
    """Count the runs of a truth or a trial, of the starting model, and of pumps that can dry."""
    can_dry, trial = bool(site.map and site.map.base.can_dry.any()), 2 * bool(site.named)
    return runs_programs(site.base) * (1 + bool(site.study.synthetic) + can_dry + trial)


def _first_within(workload: Workload, most: int, spent: int) -> Workload:
    """Return the fullest form of a workload that the budget allows, or raise InputError."""
    options = []
    for option in workload.ever_leaner():
        if spent + option.least <= most:
            return option
        options.append(option)
    lean = min(options, key=lambda option: option.least)
    folds, names = len(lean.plan.folds), len(lean.candidates)
    why = "" if lean.guidance.guides else " No built-in model can guide these fits."
    raise InputError(
        f"A budget of {most:,} real runs is too small: this study needs at least "
        f"{spent + lean.least:,}, for {names} candidate{'s' * (names > 1)} on {folds} "
        f"fold{'s' * (folds > 1)} with their forecasts.{why} Raise the budget, or list fewer "
        "candidates, weights, folds or scenarios."
    )


def share_out(site: StudySite, plan: Plan, starting: np.ndarray, budget: RunBudget) -> Workload:
    """Settle the candidates, the folds and any second start, given the starting model's values."""
    if budget.most is None or not any(map(runs_programs, site.futures)):
        return Workload(site, plan, Guidance(True, 0), wetter_factor(site, starting))
    whole = Workload(site, plan, Guidance.of(site, plan, may_run=True))

    def may_search() -> bool:
        needed = replace(whole, wetter_factor=2.0).least + WETTER_RUNS
        what = "the search for a start that is less dry"
        return not runs_programs(site.base) or bool(budget.tries_or_give_up(needed, what))

    whole = replace(whole, wetter_factor=wetter_factor(site, starting, may_search))
    kept = _first_within(whole, budget.most, int(budget.most - budget.left))
    if (folds := len(kept.plan.folds)) < len(plan.folds):
        budget.give_up(
            f"{len(plan.folds) - folds} of the {len(plan.folds)} folds", sways_choice=True
        )
    names = {own.name for own in kept.candidates}
    if lost := [f'"{own.name}"' for own in whole.candidates if own.name not in names]:
        budget.give_up(
            f"the default candidate{'s' * (len(lost) > 1)} {joined(lost)}", sways_choice=True
        )
    return kept


def fit_within(fitter: Fitter, work: Workload, budget: RunBudget) -> Fits:
    """Make the fits, and then give what they left to any refit that its share had stopped.

    A fold's fit gets no more, since what the others left depends on its held-out samples.
    """
    with budget.charging(fitter, work.surveys):
        fits = fit_all(fitter)
    final, short = fitter.contest.final, {}
    for (r, f), fit in fits.attempts.items():
        if f == final and isinstance(fit, Fit) and fit.stop_reason == OUT_OF_RUNS:
            short[r] = fit
    each = budget.each_of(len(short), work.set_aside - work.surveys)
    if fitter.contest.refit is None or not each or each < work.least_a_fit:
        return fits
    jobs = {
        (r, final): Job(partial(fitter.resumed, r, fits.estimates[final], fit, each))
        for r, fit in short.items()
    }
    with budget.charging(fitter, 0):
        resumed = fitter.runtime.run_graph("Finishing the final fits", jobs)
    return replace(fits, attempts=fits.attempts | resumed)


def record_short_fits(comparison: Comparison, budget: RunBudget) -> None:
    """Say how many fits the budget stopped, and whether the chosen candidate's last was one."""
    fits, most = comparison.fits, comparison.contest.runs_a_fit
    reasons = [fit.stop_reason for fit in fits.attempts.values() if isinstance(fit, Fit)]
    if count := reasons.count(OUT_OF_RUNS):
        is_chosen = comparison.final.fit.stop_reason == OUT_OF_RUNS
        budget.give_up(
            f"the full convergence of {count} of the {len(reasons)} fits, at {most} runs a fit"
            + (", the chosen candidate's final fit among them" if is_chosen else ""),
            sways_choice=True,
        )
    rungs = comparison.contest.site.rungs
    lost = [r for (r, _), attempt in fits.attempts.items() if isinstance(attempt, Unaffordable)]
    if names := list(dict.fromkeys(f'"{rungs[r].candidate.name}"' for r in lost)):
        budget.give_up(f"the fits of {joined(names)}, which had no guide", sways_choice=True)
    if any(known.ran_out for known in fits.estimates):
        budget.give_up("the last steps of the fits that estimate the noise")
