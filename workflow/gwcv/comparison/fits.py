"""The graph of fits. Nothing that a fold's fit uses may come from its held-out samples."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gwcv import __version__
from gwcv.calibrators.protocol import OUT_OF_RUNS, Calibrator, Fit, Problem, Unaffordable
from gwcv.candidates.geostatistics import Variogram
from gwcv.candidates.rungs import Rung
from gwcv.comparison.contest import Contest
from gwcv.comparison.preliminary import (
    PRELIMINARY_SHARE,
    Estimates,
    estimate,
    preliminary_rung,
    starting_noise,
)
from gwcv.comparison.race import Attempt, Race, opening_folds
from gwcv.comparison.splits import Fold
from gwcv.comparison.testing import Examiner
from gwcv.comparison.usual_work import PRELIMINARY, usual_jacobians, usual_runs
from gwcv.errors import RunError
from gwcv.execution.cache import cached
from gwcv.execution.graph import ExpectedRuns, Job, still_needed
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Noise, Readings
from gwcv.site.starting import scaled_start

_Key = tuple[Any, ...]
# Training losses are as good as equal within this share of their standard error.
_SLACK = 0.2
# Few fits have to be started again.
_SELDOM = ExpectedRuns(0, is_guess=True)


@dataclass(frozen=True)
class Fits:
    """Each training set's estimates, and the attempts that were made, by rung and training set."""

    estimates: tuple[Estimates, ...]
    attempts: dict[tuple[int, int], Attempt]


def fit_all(fitter: "Fitter") -> Fits:
    """Fit every rung to the opening folds, and the contenders to every training set."""
    contest, done = fitter.contest, dict[_Key, Any]()
    jobs, sets = _jobs(fitter), range(len(contest.training_sets))

    def make(title: str, rungs: Iterable[int], folds: Iterable[int]) -> Fits:
        wanted = [("noise", f) for f in sets] + [("best", r, f) for r in rungs for f in folds]
        # One thread each keeps the cores for the fits, and the results the same on any number.
        with threadpool_limits(1):
            done.update(fitter.runtime.run_graph(title, still_needed(jobs, wanted, done)))
        attempts = {(key[1], key[2]): done[key] for key in jobs if key[0] == "best" and key in done}
        return Fits(tuple(done["noise", f] for f in sets), dict(sorted(attempts.items())))

    fits = make("Fitting", range(len(contest.site.rungs)), opening := opening_folds(contest))
    if len(opening) == len(sets):
        return fits
    race = Race(Examiner(contest, fits.estimates))
    # The contenders' later folds may show that a rung was dropped too soon.
    while left := [
        r for r in race.contenders(fits.attempts) if any((r, f) not in fits.attempts for f in sets)
    ]:
        fits = make("Fitting the contenders", sorted(left), sets)
    return fits


def _jobs(fitter: "Fitter") -> dict[_Key, Job]:
    """Return the jobs that would fit every rung to every training set."""
    rungs, jobs = fitter.contest.site.rungs, dict[_Key, Job]()
    nested_in = [_parents(rungs, r) for r in range(len(rungs))]
    for f, fold in enumerate(fitter.contest.training_sets):
        for_noise, for_rungs = fitter.expected_runs(f)
        jobs["noise", f] = Job(partial(fitter.estimates, fold), cost=np.inf, runs=for_noise)
        for r, (rung, parents) in enumerate(zip(rungs, nested_in, strict=True)):
            # A regularised rung starts from the fit of the same candidate's stiffer one.
            follows = rung.weight is not None and r > 0 and rungs[r - 1].candidate is rung.candidate
            needs = (("noise", f), *([("best", r - 1, f)] if follows else []))
            cost = rung.candidate.size * (1 + (fold.name != "refit"))
            jobs["first", r, f] = Job(partial(fitter.first, r, fold), needs, cost, for_rungs[r])
            needs = (("noise", f), ("first", r, f), *(("best", p, f) for p in parents))
            nested = Job(partial(fitter.best, r, fold, parents), needs, np.inf, _SELDOM)
            jobs["best", r, f] = nested
            if f == len(fitter.contest.folds):
                jobs["nested", r, f] = nested
                needs = (("noise", f), ("nested", r, f), *(("best", r, n) for n in range(f)))
                jobs["best", r, f] = Job(partial(fitter.refit, r), needs, np.inf, _SELDOM)
    return jobs


def _parents(rungs: tuple[Rung, ...], r: int) -> list[int]:
    """Return the rungs that are unregularised zonations, and that this one refines."""
    plain = [n for n, rung in enumerate(rungs) if not (len(rung.regularisation) or rung.stop_early)]
    if r not in plain:
        return []
    return [n for n in plain if rungs[r].candidate.inherits(rungs[n].candidate) is not None]


class Fitter:
    """A fitter makes a contest's fits and caches each by its inputs. `r` is a rung's number."""

    def __init__(self, contest: Contest, calibrator: Calibrator, runtime: Runtime) -> None:
        self.contest, self.calibrator, self.runtime = contest, calibrator, runtime
        site = contest.site
        # The runs of every fit so far, cached or not. One that failed counts all that it had.
        self.runs: list[int] = []
        self._simulators = {r.candidate.name: site.simulator_of(r.candidate) for r in site.rungs}
        # An identity can be as large as a deck, so each simulator's is hashed only once.
        distinct = {id(s): s for s in self._simulators.values() if runtime.cache}
        self._keys = {n: fingerprint(s.identity) for n, s in distinct.items() if s.identity}

    def _problem(
        self, r: int, fold: Fold, known: Estimates, start: np.ndarray | None = None
    ) -> Problem:
        contest, noise = self.contest, known.noise
        rung = contest.site.rungs[r].under(known.variogram)
        training, held_out = contest.misfit(fold.train, noise), contest.misfit(fold.test, noise)
        start = rung.candidate.start if start is None else np.clip(start, *rung.candidate.bounds)
        is_final = fold.name == contest.training_sets[contest.final].name
        limits = contest.most_iterations, is_final, contest.runs_a_fit
        return Problem(rung, training, held_out, start, *limits)

    def solve(self, problem: Problem, r: int, step: str) -> Attempt:
        """Solve one problem, or take its fit from the cache. `step` goes into the fit's label."""
        name = problem.rung.candidate.name
        simulator = self._simulators[name]
        label = re.sub(r"[^A-Za-z0-9]+", "-", f"{r + 1} {name[:40]} {step}").lower()
        key = self._keys.get(id(simulator))
        inputs = __version__, self.calibrator.identity, key, problem

        def work() -> Fit:
            fit = self.calibrator.fit(problem, simulator, label, self.runtime)
            # A fit whose runs were cut short by a stop must not be kept.
            self.runtime.raise_if_stopped()
            return fit

        try:
            fit = cached(self.runtime.cache if key else None, inputs, Fit, work)
        except RunError as failure:
            self.runs.append(problem.most_runs or 0)
            # Its traceback would keep the failed fit's Jacobian until the study ends.
            return (Unaffordable if isinstance(failure, Unaffordable) else RunError)(str(failure))
        self.runs.append(fit.model_runs)
        return fit

    def fit(self, problem: Problem, r: int, step: str) -> Attempt:
        """Solve a problem. If its start is dry, try a wetter one too, and keep the better fit."""
        candidate, factor = problem.rung.candidate, self.contest.wetter_factor
        if not factor or not np.array_equal(problem.start, candidate.start):
            return self._past_dry_samples(problem, r, step)
        first = self._past_dry_samples(_halved(problem), r, step)
        wetter = replace(_halved(problem), start=scaled_start(candidate, factor))
        attempts = first, self._past_dry_samples(wetter, r, f"{step} wetter")
        fits = [attempt for attempt in attempts if isinstance(attempt, Fit)]
        # A fit that found its own weight is judged without its regularisation.
        weight = problem.rung.weight
        fits.sort(key=lambda fit: problem.objective(fit.parameters, fit.training_values, weight))
        if not fits:
            return first
        return _charged(fits[0], attempts[fits[0] is first])

    def _past_dry_samples(self, problem: Problem, r: int, step: str) -> Attempt:
        """Solve a problem, then carry on without the samples at which the model stays dry.

        Those samples add a large constant to the loss, and a fit stops once it gains only a small
        share of the loss.
        """
        fit = self.solve(problem, r, step)
        if isinstance(fit, RunError) or problem.rung.stop_early:
            return fit
        wet = ~np.isnan(fit.training_values)
        if wet.all() or not wet.any():
            return fit
        training = replace(problem.training, shares=problem.training.shares * wet)
        rest = replace(_after(fit, problem), training=training, start=fit.parameters)
        again = self.solve(rest, r, f"{step} wet")
        if isinstance(again, RunError):
            return _charged(fit, again)
        losses = problem.losses(np.append(again.training_values, again.held_out_values))
        return _charged(replace(again, history=np.vstack([fit.history, losses])), fit)

    def _preliminary(self, fold: Fold) -> int:
        contest = self.contest
        return preliminary_rung(contest.site.rungs, len(fold.train), contest.lists_candidates)

    def expected_runs(self, f: int) -> tuple[ExpectedRuns, list[ExpectedRuns]]:
        """Return the runs that a training set's noise may take, and those of each rung's fit."""
        contest, rungs, most = self.contest, self.contest.site.rungs, self.contest.runs_a_fit
        first, simulators = rungs[self._preliminary(contest.training_sets[f])], self._simulators
        for_noise = ExpectedRuns(0)
        if first.fields or not all(contest.noise.values()):
            own = simulators[first.candidate.name]
            for_noise = usual_runs(first, own, PRELIMINARY, most and PRELIMINARY_SHARE * most)
        usual, is_outside = (
            usual_jacobians(rungs, first, contest.lists_candidates),
            bool(self.calibrator.programs),
        )
        return for_noise, [
            usual_runs(rung, simulators[rung.candidate.name], jacobians, most, is_outside)
            for rung, jacobians in zip(rungs, usual, strict=True)
        ]

    def estimates(self, fold: Fold) -> Estimates:
        """Return the noise as stated, or else as a preliminary fit to the training set shows it."""
        contest, observed, r = self.contest, self.contest.site.observed, self._preliminary(fold)
        noise, unsettled = starting_noise(contest, fold.train)
        if not (unsettled or contest.site.rungs[r].fields):
            return Estimates(noise)
        first = self._problem(r, replace(fold, test=fold.test[:0]), Estimates(noise))
        simulator = self._simulators[first.rung.candidate.name]

        problems = [first]
        if factor := contest.wetter_factor:
            problems.append(replace(first, start=scaled_start(first.rung.candidate, factor)))

        def work() -> Estimates:
            given = simulator, observed, problems, noise, unsettled, self.runtime
            cluster = self.runtime.cluster if simulator.has_sensitivities else None
            found = cluster.call(estimate, *given) if cluster else estimate(*given)
            self.runtime.raise_if_stopped()
            return found

        key, rows = self._keys.get(id(simulator)), fold.train
        layout = observed.site[rows], observed.round_time[rows], observed.own_error(rows)
        inputs = __version__, key, problems, unsettled, layout
        known = cached(
            self.runtime.cache if key else None, inputs, Estimates, work, Noise, Readings, Variogram
        )
        self.runs.append(known.model_runs)
        return known

    def resumed(self, r: int, known: Estimates, short: Fit, most_runs: int) -> Fit:
        """Give further runs to a rung's final fit, which a budget had stopped."""
        fold = self.contest.training_sets[self.contest.final]
        problem = replace(self._problem(r, fold, known, short.parameters), most_runs=most_runs)
        if problem.rung.stop_early:
            return short
        again = self._past_dry_samples(problem, r, f"{fold.name} resumed")
        if isinstance(again, RunError):
            return short
        history = np.vstack([short.history, again.history[1:]])
        both = _charged(replace(again, history=history), short)
        return replace(both, stop_reason=again.stop_reason)

    def first(
        self, r: int, fold: Fold, known: Estimates, earlier: Attempt | None = None
    ) -> Attempt:
        """Make a rung's first fit, starting from that of the `earlier` rung if there is one."""
        start = earlier.parameters if isinstance(earlier, Fit) else None
        rungs, p = self.contest.site.rungs, self._preliminary(fold)
        # The default ladder's candidates differ only in K, so all can start near their answers.
        if known.parameters is not None and not self.contest.lists_candidates and rungs[p].fields:
            start = rungs[r].candidate.imitating(rungs[p].candidate, known.parameters)
        problem = self._problem(r, fold, known, start)
        if not problem.rung.stop_early:
            return self.fit(problem, r, fold.name)
        inner = self._problem(r, self.contest.inner_split(fold.train), known)
        trial = self.fit(_halved(inner), r, f"{fold.name} inner")
        if isinstance(trial, RunError):
            return trial
        iterations = int(trial.history[:, 1].argmin())
        fit = self.fit(replace(_halved(problem), most_iterations=iterations), r, fold.name)
        if isinstance(fit, RunError):
            return fit
        reason = OUT_OF_RUNS if fit.stop_reason == OUT_OF_RUNS else "stopped early"
        return _charged(replace(fit, stop_reason=reason), trial)

    def best(
        self,
        r: int,
        fold: Fold,
        parents: list[int],
        known: Estimates,
        own: Attempt,
        *coarser: Attempt,
    ) -> Attempt:
        """Keep a rung's own fit, or start again from a coarser zonation that fits better."""
        fitted = {p: fit for p, fit in zip(parents, coarser, strict=True) if isinstance(fit, Fit)}
        if isinstance(own, RunError) or not fitted:
            return own
        p, parent = min(fitted.items(), key=lambda entry: entry[1].history[-1, 0])
        # The default ladder's fits all start near their answers, so a small gap is only slack.
        slack = 0 if self.contest.lists_candidates else _slack(fold)
        if parent.history[-1, 0] >= own.history[-1, 0] * (1 - slack):
            return own
        source = self.contest.site.rungs[r].candidate.inherits(self.contest.site.rungs[p].candidate)
        problem = self._problem(r, fold, known, parent.parameters[source])
        again = self.fit(_after(own, problem), r, f"{fold.name} restart")
        if isinstance(again, RunError) or again.history[-1, 0] >= own.history[-1, 0]:
            return _charged(own, again)
        return _charged(again, own)

    def refit(self, r: int, known: Estimates, own: Attempt, *of_folds: Attempt) -> Attempt:
        """Keep a refit, or start it again from a fold's fit that matches all the samples better.

        Transport can have several optima, and a fold's fit may have found a better one.
        """
        *folds, whole = self.contest.training_sets
        problem = self._problem(r, whole, known)
        rung = problem.rung
        if isinstance(own, RunError) or rung.stop_early or rung.target_misfit:
            return own
        least = problem.objective(own.parameters, own.training_values, rung.weight)
        better = {}
        for fold, fit in zip(folds, of_folds, strict=True):
            rows = np.append(fold.train, fold.test)
            if isinstance(fit, Fit) and np.isin(whole.train, rows).all():
                values = np.empty(rows.max() + 1)
                values[rows] = np.append(fit.training_values, fit.held_out_values)
                better[problem.objective(fit.parameters, values[whole.train], rung.weight)] = fit
        if min(better, default=np.inf) >= least * (1 - _slack(whole)):
            return own
        problem = self._problem(r, whole, known, better[min(better)].parameters)
        again = self.fit(_after(own, problem), r, f"{whole.name} from a fold")
        return _charged(own, again) if isinstance(again, RunError) else _charged(again, own)


def _slack(fold: Fold) -> float:
    return float(_SLACK * (2 / len(fold.train)) ** 0.5)


def _halved(problem: Problem) -> Problem:
    """Return the problem with half of its budget of runs, if it has one."""
    return replace(problem, most_runs=problem.most_runs and problem.most_runs // 2)


def _after(spent: Fit, problem: Problem) -> Problem:
    """Return the problem with what an earlier fit has left of its budget of runs."""
    return replace(problem, most_runs=problem.most_runs and problem.most_runs - spent.model_runs)


def _charged(fit: Fit, spent: Attempt) -> Fit:
    """Add to a fit the cost of another that was spent on the way to it, and any lack of runs."""
    if isinstance(spent, RunError):
        return replace(fit, stop_reason=OUT_OF_RUNS) if isinstance(spent, Unaffordable) else fit
    return replace(
        fit,
        stop_reason=OUT_OF_RUNS if spent.stop_reason == OUT_OF_RUNS else fit.stop_reason,
        model_runs=fit.model_runs + spent.model_runs,
        failed_runs=fit.failed_runs + spent.failed_runs,
        seconds=fit.seconds + spent.seconds,
    )
