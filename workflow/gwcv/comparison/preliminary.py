"""What one flexible fit to a training set shows of the noise and of K's variogram.

Every rung is then fitted to that set under the same estimates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwcv.calibrators.descent import Descent
from gwcv.calibrators.jacobians.source import JacobianSource
from gwcv.calibrators.protocol import Problem
from gwcv.calibrators.response import Response
from gwcv.candidates.geostatistics import Variogram
from gwcv.candidates.rungs import Rung
from gwcv.comparison.contest import Contest
from gwcv.comparison.final_fit import prior_at
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.noise.estimation import (
    PriorFamily,
    UnknownNoise,
    estimate_noise,
    first_guess,
    gauging_noise,
)
from gwcv.noise.residuals import Misfit, NoiseLevels, Observed
from gwcv.simulators.protocol import Simulator

# A fit passes through fewer samples than this, and leaves no scatter to measure.
_FEWEST_FOR_NOISE = 8
_FLEXIBLE = 6
# The fit and the estimates take turns. Each fit need only come near its least misfit.
_TURNS, _ITERATIONS, _GAIN = 3, 4, 0.01
# Beforehand, the variogram's spread and reach are thought to be this near the usual, in logs.
_VARIOGRAM_DOUBT = np.array([0.6, 0.6])


@dataclass(frozen=True)
class Estimates:
    """The noise and the variogram of one training set, and the `parameters` that showed them."""

    noise: NoiseLevels
    variogram: Variogram | None = None
    parameters: np.ndarray | None = None


def preliminary_rung(rungs: tuple[Rung, ...], samples: int, may_grow: bool) -> int:
    """Pick a rung that is flexible enough to leave mostly noise, yet too stiff to fit it.

    In a ladder that may grow it is the first such, so that adding a candidate undoes no fit.
    """
    paths: dict[str, list[int]] = {}
    needs_variogram = any(rung.fields for rung in rungs)
    for r, rung in enumerate(rungs):
        if rung.fields or not needs_variogram:
            paths.setdefault(rung.candidate.name, []).append(r)
    middles = [path[len(path) // 2] for path in paths.values()]
    sizes = {r: len(rungs[r].candidate.blocks[0].names) for r in middles}
    safe = [r for r, size in sizes.items() if rungs[r].weight or size <= samples / 4]
    flexible = [r for r in safe if sizes[r] >= _FLEXIBLE]
    if may_grow and flexible:
        return flexible[0]
    return max(safe, key=sizes.__getitem__) if safe else min(sizes, key=sizes.__getitem__)


def starting_noise(
    contest: Contest, rows: np.ndarray
) -> tuple[NoiseLevels, dict[str, UnknownNoise]]:
    """Return each variable's noise as stated or guessed, and name those that were guessed."""
    observed, levels, unsettled = contest.site.observed, {}, {}
    for variable, given in contest.noise.items():
        values = observed.value[rows[observed.variable[rows] == variable]]
        proportional = variable in contest.proportional
        if not len(values):
            continue
        if given:
            levels[variable] = given
        elif proportional and len(values) < _FEWEST_FOR_NOISE:
            levels[variable] = gauging_noise(values)
        else:
            levels[variable] = first_guess(values, proportional)
            unsettled[variable] = UnknownNoise(
                proportional, None, contest.usual_offsets.get(variable, 0)
            )
    return levels, unsettled


def estimate(
    simulator: Simulator,
    observed: Observed,
    problems: Sequence[Problem],
    noise: NoiseLevels,
    unsettled: Mapping[str, UnknownNoise],
    runtime: Runtime,
) -> Estimates:
    """Fit and estimate in turn. The `problems` differ only in their starts, and the best goes on.

    The steps are gwcv's own whatever the study's calibrator, since each turn needs the Jacobian.
    """
    usual, rows, robust = problems[0].rung, problems[0].training.rows, problems[0].training.robust
    response, most = Response(usual.candidate, simulator, runtime), problems[0].most_iterations
    source, weight = JacobianSource(response, rows), usual.weight or 1.0

    def approached(problem: Problem) -> tuple[float, Descent]:
        descent = Descent(
            replace(problem, most_iterations=min(most, _ITERATIONS)), response, source, _GAIN
        )
        return descent.approach(weight), descent

    # Until the outliers are known, none may drag the fit.
    problems = [replace(own, training=replace(own.training, robust=True)) for own in problems]
    for _ in range(_TURNS):
        tries, failures = [], []
        for problem in problems:
            try:
                tries.append(approached(problem))
            except RunError as failure:
                failures.append(failure)
        if not tries:
            raise failures[0]
        fit = min(tries, key=lambda tried: tried[0])[1]
        linear = fit.values, source.estimate(fit.parameters, fit.values)[0]
        priors = _priors(usual, fit.parameters, weight)
        noise, sizes = estimate_noise(observed, rows, *linear, noise, unsettled, priors)
        variogram = Variogram(*sizes.tolist()) if usual.fields else None
        start = np.clip(fit.parameters, *usual.candidate.bounds)
        training = Misfit.of(observed, rows, noise, robust)
        problems = [
            replace(fit.problem, rung=usual.under(variogram), training=training, start=start)
        ]
    return Estimates(noise, variogram, start)


def _priors(rung: Rung, parameters: np.ndarray, weight: float) -> PriorFamily:
    def penalty(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = rung.under(Variogram(*sizes) if rung.variogram else None)
        return prior_at(own, parameters, weight).with_slopes(parameters)

    if rung.variogram is None:
        return PriorFamily(penalty, np.zeros(0), np.zeros(0))
    usual = np.array([rung.variogram.spread, rung.variogram.reach])
    return PriorFamily(penalty, usual, _VARIOGRAM_DOUBT)
