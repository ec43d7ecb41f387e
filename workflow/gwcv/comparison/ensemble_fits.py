"""The fits of an ensemble calibrator, for which one wide ensemble gives the noise and the bands."""

from dataclasses import dataclass, replace

from gwcv import __version__
from gwcv.calibrators.ensemble.smoother import EnsembleCalibrator
from gwcv.calibrators.protocol import Fit, Problem
from gwcv.candidates.rungs import Rung
from gwcv.comparison.contest import Contest
from gwcv.comparison.ensemble_noise import NoiseLearner
from gwcv.comparison.fits import Fitter
from gwcv.comparison.preliminary import Estimates, starting_noise, unknown_noise
from gwcv.comparison.race import Attempt
from gwcv.comparison.splits import Fold
from gwcv.errors import RunError
from gwcv.execution.cache import cached
from gwcv.execution.graph import ExpectedRuns
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Noise, NoiseLevels, Readings


@dataclass(frozen=True)
class WideFit:
    """The fit of the widest rung to one training set, and the noise that it showed."""

    fit: Fit
    noise: NoiseLevels


class EnsembleFitter(Fitter):
    """A fitter that first fits the `widest` rung, in which everything uncertain is free.

    Every fit starts from its prior, so none starts from another. `wide_fits` go by the name of
    their training set.
    """

    def __init__(
        self, contest: Contest, calibrator: EnsembleCalibrator, runtime: Runtime, widest: Rung
    ) -> None:
        super().__init__(contest, calibrator, runtime)
        self.smoother, self.widest = calibrator, widest
        self.wide_fits: dict[str, WideFit] = {}

    def expected_runs(self, f: int) -> tuple[ExpectedRuns, list[ExpectedRuns]]:
        contest, size, is_final = self.contest, self.smoother.size, f == self.contest.final

        def runs(members: int, steps: int) -> ExpectedRuns:
            # The first fit runs the prior members for all the others.
            return ExpectedRuns(size.runs_of_steps(members, steps) + members * (f == 0))

        return runs(size.members, size.widest_steps(is_final)), [
            ExpectedRuns(0)
            if is_fitted_once(contest, rung, self.widest)
            else runs(size.members_for(rung.candidate.size), size.steps(is_final))
            for rung in contest.site.rungs
        ]

    def estimates(self, fold: Fold) -> Estimates:
        contest, simulator = (
            self.contest,
            self._simulators[self.contest.site.rungs[0].candidate.name],
        )
        noise, observed = starting_noise(contest, fold.train)[0], contest.site.observed
        unsettled = unknown_noise(contest, fold.train)
        problem = self._problem(0, fold, Estimates(noise))
        # Until the outliers are known, none may drag the fit.
        training = replace(problem.training, robust=contest.robust or bool(unsettled))
        problem = Problem(
            self.widest,
            training,
            problem.held_out,
            self.widest.candidate.start,
            0,
            problem.is_final,
        )

        def work() -> WideFit:
            learner = NoiseLearner(observed, problem, noise, unsettled, contest.robust)
            label = f"widest-{fold.name.replace(' ', '-')}"
            fit = self.smoother.fit(problem, simulator, label, self.runtime, learner)
            self.runtime.raise_if_stopped()
            return WideFit(fit, learner.noise)

        key, rows = self._keys.get(id(simulator)), problem.rows
        layout = observed.site[rows], observed.round_time[rows], observed.own_error(rows)
        inputs = __version__, self.calibrator.identity, key, problem, unsettled, layout
        try:
            wide = cached(
                self.runtime.cache if key else None, inputs, WideFit, work, Fit, Noise, Readings
            )
        except RunError as failure:
            raise RunError(f"The model cannot be calibrated: {failure}.") from None
        self.wide_fits[fold.name] = wide
        self.runs.append(wide.fit.model_runs)
        levels = {name: contest.noise[name] or own for name, own in wide.noise.items()}
        return Estimates(levels, model_runs=wide.fit.model_runs)

    def first(
        self, r: int, fold: Fold, known: Estimates, earlier: Attempt | None = None
    ) -> Attempt:
        if is_fitted_once(self.contest, self.contest.site.rungs[r], self.widest):
            return self.wide_fits[fold.name].fit
        return self.solve(self._problem(r, fold, known), r, fold.name)

    def best(
        self,
        r: int,
        fold: Fold,
        parents: list[int],
        known: Estimates,
        own: Attempt,
        *coarser: Attempt,
    ) -> Attempt:
        return own

    def refit(self, r: int, known: Estimates, own: Attempt, *of_folds: Attempt) -> Attempt:
        return own


def is_fitted_once(contest: Contest, rung: Rung, widest: Rung) -> bool:
    """Tell whether the widest rung's fit serves this rung, being of it and under its noise."""
    return rung is widest and not any(contest.noise.values())
