"""Decide whether a study is calibrated by an ensemble, and how large that may be."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gwcv.budgeting import Guidance, Workload, opening_runs, share_out
from gwcv.calibrators.ensemble.size import EnsembleSize
from gwcv.calibrators.ensemble.smoother import EnsembleCalibrator
from gwcv.calibrators.protocol import Calibrator
from gwcv.candidates.rungs import Rung
from gwcv.comparison.contest import Contest
from gwcv.comparison.ensemble_fits import EnsembleFitter, is_fitted_once
from gwcv.comparison.fits import Fits, Fitter, fit_all
from gwcv.comparison.plan import Plan, make_contest
from gwcv.errors import InputError
from gwcv.execution.runtime import Runtime
from gwcv.forecast.forecasts import runs_a_forecast
from gwcv.forecast.run_budget import RunBudget, runs_programs
from gwcv.forecast.uncertainty.wide_ensemble import widest_rung
from gwcv.site.protocol import StudySite
from gwcv.study.choices import ENSEMBLE_CALIBRATORS, FEWEST_MEMBERS, USUAL_MEMBERS
from gwcv.study.schema import Calibration

# On outside programs, whose runs are costly, the folds are scored from the prior's runs alone. For
# the same runs, a model that is far from linear gains more from steps than from members.
_CHEAP = EnsembleSize(USUAL_MEMBERS, final_steps=6, fold_steps=3)
_COSTLY = EnsembleSize(130, final_steps=3, fold_steps=1, further_steps=2)
# Least squares makes about this many Jacobians for a rung, and as many again to find the noise.
_JACOBIANS = 4
# It gives more for its runs, such as the worth of each well, so it may cost this many times more.
_WORTH_OF_JACOBIANS = 2
_FEW_PARAMETERS = 10


@dataclass(frozen=True)
class EnsembleWork:
    """The runs that a study makes with an ensemble of some `size`."""

    site: StudySite
    plan: Plan
    size: EnsembleSize

    @classmethod
    def usual(cls, site: StudySite, plan: Plan, calibration: Calibration) -> "EnsembleWork":
        """Return the work with the size that the study asks for, or else with the usual one."""
        size = _COSTLY if runs_programs(site.base) else _CHEAP
        members, own = site.study.members(calibration, size.members), site.widest_rung
        if own and own.draws is not None:
            members = min(members, len(own.draws))
        if steps := calibration.steps:
            return cls(site, plan, EnsembleSize(members, steps, steps))
        may_add_steps = calibration.budget is None
        return cls(site, plan, replace(size, members=members, may_add_steps=may_add_steps))

    @cached_property
    def contest(self) -> Contest:
        # A rung's prior runs are most of its cost, so a race would save little.
        return replace(make_contest(self.site, self.plan), races=False)

    @cached_property
    def widest(self) -> Rung:
        return widest_rung(self.site)

    def fitting_runs(self, size: EnsembleSize) -> int:
        contest, sets = self.contest, len(self.contest.training_sets)
        others = [own for own in self.site.rungs if not is_fitted_once(contest, own, self.widest)]
        counts = (size.members_for(rung.candidate.size) for rung in others)
        return size.widest_runs(sets) + sum(size.runs(count, sets) for count in counts)

    def forecasts(self, size: EnsembleSize) -> int:
        """Count the models that are run through every future."""
        has_bands = self.site.study.uncertainty.method != "none"
        return len(self.site.rungs) + size.members * has_bands

    def real_runs(self, size: EnsembleSize) -> int:
        """Return the most real runs that the choice, the forecasts and their bands can take."""
        fitting = self.fitting_runs(size) * runs_programs(self.site.base)
        return opening_runs(self.site) + fitting + self.forecasts(size) * runs_a_forecast(self.site)

    @property
    def least(self) -> int:
        return self.real_runs(self.size)

    @property
    def least_bands(self) -> int:
        return (self.forecasts(self.size) - len(self.site.rungs)) * runs_a_forecast(self.site)

    @property
    def member_costs(self) -> tuple[int, int]:
        """Nothing, since the members behind the bands are fitted already."""
        return 0, 0

    def fit(
        self, calibrator: Calibrator, runtime: Runtime, budget: RunBudget
    ) -> tuple[Fitter, Fits]:
        assert isinstance(calibrator, EnsembleCalibrator)
        fitter = EnsembleFitter(self.contest, calibrator, runtime, self.widest)
        with budget.charging(fitter, 0):
            return fitter, fit_all(fitter)

    def within(self, most: int | None) -> EnsembleSize:
        """Return the size with as many members as a budget allows, or raise InputError."""
        size = self.size
        while most is not None and (needed := self.real_runs(size)) > most:
            if size.members <= FEWEST_MEMBERS:
                raise InputError(
                    f"A budget of {most:,} real runs is too small: this study needs at least "
                    f"{needed:,}, with {size.members} members. Raise the budget, or list fewer "
                    "candidates or scenarios."
                )
            size = replace(size, members=size.members - 1, given_up=size.given_up + 1)
        return size


def schedule_fits(
    site: StudySite, plan: Plan, calibrator: Calibrator, starting: np.ndarray, budget: RunBudget
) -> Workload | EnsembleWork:
    """Settle the work of a study's fits, given the starting model's values."""
    if not isinstance(calibrator, EnsembleCalibrator):
        return share_out(site, plan, starting, budget)
    if lost := calibrator.size.given_up:
        budget.give_up(
            f"{lost} of the ensemble's {calibrator.size.members + lost} "
            "members, which makes the bands wider and less exact"
        )
    return EnsembleWork(site, plan, calibrator.size)


def ensemble_work(site: StudySite, plan: Plan, calibration: Calibration) -> EnsembleWork | None:
    """Return the work of an ensemble if one is asked for, or if Jacobians would cost too much."""
    is_asked, obstacle = calibration.calibrator in ENSEMBLE_CALIBRATORS, site.study.needs_jacobians
    if is_asked and obstacle:
        raise InputError(
            f"{obstacle} needs Jacobians, which an ensemble does not have. Remove it, or use "
            "--calibrator builtin."
        )
    work = EnsembleWork.usual(site, plan, calibration)
    if is_asked:
        return work
    if calibration.calibrator != "auto" or obstacle or not runs_programs(site.base):
        return None
    sizes = [rung.candidate.size for rung in site.rungs]
    # Rounding swamps the slopes of many weak parameters, but averages out of a regression.
    if not site.has_penalties or (site.has_coarse_output and max(sizes) > _FEW_PARAMETERS):
        return work
    sets = len(work.contest.training_sets)
    differences = _JACOBIANS * sets * (sum(sizes) + max(sizes))
    usual = work.size.widest_runs(sets) + work.size.members
    others = (rung.candidate.size for rung in site.rungs if rung is not site.widest_rung)
    usual += sum(work.size.runs(work.size.members_for(size), sets) for size in others)
    if differences <= _WORTH_OF_JACOBIANS * usual or Guidance.of(site, plan, may_run=False).guides:
        return None
    return work
