"""The graph of fits. Nothing that a fold's fit uses may come from its held-out samples."""

import re
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from threadpoolctl import threadpool_limits

from gwcv import __version__
from gwcv.calibrators.protocol import Calibrator, Fit, Problem
from gwcv.candidates.rungs import Rung
from gwcv.comparison.contest import Contest
from gwcv.comparison.final_fit import effective_size
from gwcv.comparison.splits import Fold
from gwcv.errors import RunError
from gwcv.execution.cache import cached
from gwcv.execution.graph import Job
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import NoiseLevels, estimate_noise, first_guess, gauging_noise
from gwcv.site.starting import scaled_start

Attempt = Fit | RunError
# A fit passes through fewer samples than this, and leaves no scatter to measure.
_FEWEST_FOR_NOISE = 8
_FLEXIBLE = 6


@dataclass(frozen=True)
class Fits:
    """The noise of each training set, and each rung's fit to it as [rung][training set]."""

    noise: tuple[NoiseLevels, ...]
    attempts: tuple[tuple[Attempt, ...], ...]


def fit_all(fitter: "Fitter") -> Fits:
    """Fit every rung to every training set."""
    rungs, sets = fitter.contest.site.rungs, fitter.contest.training_sets
    jobs: dict[tuple[object, ...], Job] = {}
    for f, fold in enumerate(sets):
        jobs["noise", f] = Job(partial(fitter.noise, fold), cost=np.inf)
        for r, rung in enumerate(rungs):
            # A regularised rung starts from the fit of the same candidate's stiffer one.
            follows = rung.weight is not None and r > 0 and rungs[r - 1].candidate is rung.candidate
            needs = (("noise", f), *([("best", r - 1, f)] if follows else []))
            cost = rung.candidate.size * (1 + (fold.name != "refit"))
            jobs["first", r, f] = Job(partial(fitter.first, r, fold), needs, cost)
            parents = _parents(rungs, r)
            needs = (("noise", f), ("first", r, f), *(("best", p, f) for p in parents))
            jobs["best", r, f] = Job(partial(fitter.best, r, fold, parents), needs, np.inf)

    # One thread each keeps the cores for the fits, and the results the same whatever their number.
    with threadpool_limits(1):
        done = fitter.runtime.run_graph("Fitting", jobs)
    attempts = (tuple(done["best", r, f] for f in range(len(sets))) for r in range(len(rungs)))
    return Fits(tuple(done["noise", f] for f in range(len(sets))), tuple(attempts))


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
        self._simulators = {r.candidate.name: site.simulator_of(r.candidate) for r in site.rungs}
        # An identity can be as large as a deck, so each simulator's is hashed only once.
        distinct = {id(s): s for s in self._simulators.values() if runtime.cache}
        self._keys = {n: fingerprint(s.identity) for n, s in distinct.items() if s.identity}

    def _problem(
        self, r: int, fold: Fold, noise: NoiseLevels, start: np.ndarray | None = None
    ) -> Problem:
        contest, rung = self.contest, self.contest.site.rungs[r]
        training, held_out = contest.misfit(fold.train, noise), contest.misfit(fold.test, noise)
        start = rung.candidate.start if start is None else np.clip(start, *rung.candidate.bounds)
        return Problem(rung, training, held_out, start, contest.most_iterations)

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
            return cached(self.runtime.cache if key else None, inputs, Fit, work)
        except RunError as failure:
            # Its traceback would keep the failed fit's Jacobian until the study ends.
            return RunError(str(failure))

    def fit(self, problem: Problem, r: int, step: str) -> Attempt:
        """Solve a problem. If its start is dry, try a wetter one too, and keep the better fit."""
        candidate, factor = problem.rung.candidate, self.contest.wetter_factor
        first = self._past_dry_samples(problem, r, step)
        if not factor or not np.array_equal(problem.start, candidate.start):
            return first
        wetter = replace(problem, start=scaled_start(candidate, factor))
        attempts = first, self._past_dry_samples(wetter, r, f"{step} wetter")
        fits = [attempt for attempt in attempts if isinstance(attempt, Fit)]
        # A fit that found its own weight is judged without its regularisation.
        weight = problem.rung.weight
        fits.sort(key=lambda fit: problem.objective(fit.parameters, fit.training_values, weight))
        return reduce(_charged, fits) if fits else first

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
        rest = replace(problem, training=training, start=fit.parameters)
        again = self.solve(rest, r, f"{step} wet")
        if isinstance(again, RunError):
            return fit
        losses = problem.losses(np.append(again.training_values, again.held_out_values))
        return _charged(replace(again, history=np.vstack([fit.history, losses])), fit)

    def noise(self, fold: Fold) -> NoiseLevels:
        """Return the noise as stated, or else as one preliminary fit to the training set shows."""
        contest, observed = self.contest, self.contest.site.observed
        levels, guessed = {}, {}
        for variable, given in contest.noise.items():
            if not (mine := observed.variable[fold.train] == variable).any():
                continue
            values = observed.value[fold.train[mine]]
            if given:
                levels[variable] = given
            elif variable in contest.proportional and len(values) < _FEWEST_FOR_NOISE:
                levels[variable] = gauging_noise(values)
            else:
                levels[variable] = first_guess(values, variable in contest.proportional)
                guessed[variable] = mine
        if not guessed:
            return levels
        r = _preliminary(contest.site.rungs, len(fold.train), contest.ladder_may_grow)
        problem = self._problem(r, replace(fold, test=fold.test[:0]), levels)
        fit = self.fit(problem, r, f"{fold.name} noise")
        if isinstance(fit, RunError):
            raise fit
        freedom = max(1 - effective_size(contest.site.rungs[r], fit) / len(fold.train), 0.25)
        for variable, mine in guessed.items():
            rows, fitted = fold.train[mine], fit.training_values[mine]
            proportional = variable in contest.proportional
            levels[variable] = estimate_noise(observed, rows, fitted, proportional, freedom)
        return levels

    def first(
        self, r: int, fold: Fold, noise: NoiseLevels, earlier: Attempt | None = None
    ) -> Attempt:
        """Make a rung's first fit, starting from that of the `earlier` rung if there is one."""
        start = earlier.parameters if isinstance(earlier, Fit) else None
        problem = self._problem(r, fold, noise, start)
        if not problem.rung.stop_early:
            return self.fit(problem, r, fold.name)
        inner = self._problem(r, self.contest.inner_split(fold.train), noise)
        trial = self.fit(inner, r, f"{fold.name} inner")
        if isinstance(trial, RunError):
            return trial
        iterations = int(trial.history[:, 1].argmin())
        fit = self.fit(replace(problem, most_iterations=iterations), r, fold.name)
        if isinstance(fit, RunError):
            return fit
        return _charged(replace(fit, stop_reason="stopped early"), trial)

    def best(
        self,
        r: int,
        fold: Fold,
        parents: list[int],
        noise: NoiseLevels,
        own: Attempt,
        *coarser: Attempt,
    ) -> Attempt:
        """Keep a rung's own fit, or start again from a coarser zonation that fits better."""
        fitted = {p: fit for p, fit in zip(parents, coarser, strict=True) if isinstance(fit, Fit)}
        if isinstance(own, RunError) or not fitted:
            return own
        p, parent = min(fitted.items(), key=lambda entry: entry[1].history[-1, 0])
        if parent.history[-1, 0] >= own.history[-1, 0]:
            return own
        source = self.contest.site.rungs[r].candidate.inherits(self.contest.site.rungs[p].candidate)
        problem = self._problem(r, fold, noise, parent.parameters[source])
        again = self.fit(problem, r, f"{fold.name} restart")
        if isinstance(again, RunError) or again.history[-1, 0] >= own.history[-1, 0]:
            return own
        return _charged(again, own)


def _preliminary(rungs: tuple[Rung, ...], samples: int, may_grow: bool) -> int:
    """Pick a rung that is flexible enough to leave mostly noise, yet too stiff to fit it.

    In a ladder that may grow it is the first such, so that adding a candidate undoes no fit.
    """
    paths: dict[str, list[int]] = {}
    for r, rung in enumerate(rungs):
        paths.setdefault(rung.candidate.name, []).append(r)
    sizes = {path[len(path) // 2]: rungs[path[0]].candidate.size for path in paths.values()}
    safe = [r for r, size in sizes.items() if rungs[r].weight or size <= samples / 4]
    flexible = [r for r in safe if sizes[r] >= _FLEXIBLE]
    if may_grow and flexible:
        return flexible[0]
    return max(safe, key=sizes.__getitem__) if safe else min(sizes, key=sizes.__getitem__)


def _charged(fit: Fit, spent: Fit) -> Fit:
    """Add to a fit the cost of another that was spent on the way to it."""
    return replace(
        fit,
        model_runs=fit.model_runs + spent.model_runs,
        failed_runs=fit.failed_runs + spent.failed_runs,
        seconds=fit.seconds + spent.seconds,
    )
