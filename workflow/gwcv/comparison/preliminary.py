"""What one flexible fit to a training set shows of the noise and of K's variogram.

Every rung is then fitted to that set under the same estimates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwcv.calibrators.jacobians.source import JacobianSource
from gwcv.calibrators.objective import Objective
from gwcv.calibrators.protocol import Problem
from gwcv.calibrators.response import OutOfRuns, Response
from gwcv.calibrators.search import CLOSE_BY, Search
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
    ranges_widely,
)
from gwcv.noise.residuals import Misfit, NoiseLevels, Observed
from gwcv.simulators.protocol import Simulator

# A fit passes through fewer samples than this, and leaves no scatter to measure.
_FEWEST_FOR_NOISE = 8
# Fewer values than this show nothing of their own range.
_FEWEST_FOR_A_GUESS = 4
_FLEXIBLE = 6
# The fit and the estimates take turns. Each fit need only come near its least misfit.
_TURNS, _ITERATIONS, _PRECISION = 3, 4, 0.3
# Under a budget, the preliminary fit may spend as many runs as this many other fits.
PRELIMINARY_SHARE = 2
# Beforehand, the variogram's spread and reach are thought to be this near the usual, in logs.
_VARIOGRAM_DOUBT = np.array([0.6, 0.6])


@dataclass(frozen=True)
class Estimates:
    """The noise and the variogram of one training set, and the `parameters` that showed them."""

    noise: NoiseLevels
    variogram: Variogram | None = None
    parameters: np.ndarray | None = None
    model_runs: int = 0
    ran_out: bool = False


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
    with_priors = {r: rungs[r].candidate.size for r in middles if rungs[r].draws is not None}
    sizes |= with_priors
    safe = [r for r, n in sizes.items() if rungs[r].weight or r in with_priors or n <= samples / 4]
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
        mine = rows[observed.variable[rows] == variable]
        values, measured = observed.value[mine], (~observed.censored[mine]).sum()
        proportional = variable in contest.proportional
        if not len(values):
            continue
        if given:
            levels[variable] = given
        elif variable in contest.noise_guesses and measured < _FEWEST_FOR_A_GUESS:
            levels[variable] = contest.noise_guesses[variable]
            unsettled[variable] = UnknownNoise(False)
        elif variable in contest.noise_guesses and ranges_widely(values[~observed.censored[mine]]):
            levels[variable] = first_guess(values / observed.scales(mine), True)
            unsettled[variable] = UnknownNoise(True)
        elif proportional and len(values) < _FEWEST_FOR_NOISE:
            levels[variable] = gauging_noise(values)
        else:
            levels[variable] = first_guess(values, proportional)
            unsettled[variable] = UnknownNoise(
                proportional, None, contest.usual_offsets.get(variable, 0)
            )
    return levels, unsettled


def unknown_noise(contest: Contest, rows: np.ndarray) -> dict[str, UnknownNoise]:
    """Name every variable whose noise the bands estimate, with any stated noise as its least."""
    unstated = replace(contest, noise=dict.fromkeys(contest.noise))
    unsettled = starting_noise(unstated, rows)[1]
    return {name: replace(own, least=contest.noise[name]) for name, own in unsettled.items()}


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
    most_runs = problems[0].most_runs and PRELIMINARY_SHARE * problems[0].most_runs
    response = Response(usual.candidate, simulator.for_one_fit(rough=True), runtime, most_runs)
    weight, iterations = usual.weight or 1.0, min(problems[0].most_iterations, _ITERATIONS)

    def approached(search: Search, rung: Rung, training: Misfit) -> float:
        objective = Objective(
            rung.candidate, training, rung.penalty(weight), _PRECISION, is_rough=True
        )
        search.minimise(objective, iterations)
        return objective.of(search.parameters, search.trained)

    # Until the outliers are known, none may drag the fit.
    training, tries, failures = replace(problems[0].training, robust=True), [], []
    for problem in problems:
        try:
            search = Search(problem, response, JacobianSource(response, rows))
            tries.append((approached(search, usual, training), search))
        except (RunError, OutOfRuns) as failure:
            failures.append(str(failure))
    if not tries:
        raise RunError(failures[0])
    search = min(tries, key=lambda tried: tried[0])[1]
    tries.clear()
    for turn in range(1, _TURNS + 1):
        try:
            linear = search.values, search.recent_jacobian(CLOSE_BY)
        except OutOfRuns as shortage:
            raise RunError(f"The noise cannot be estimated: {shortage}") from None
        priors = _priors(usual, search.parameters, weight)
        noise, sizes = estimate_noise(observed, rows, *linear, noise, unsettled, priors)
        variogram = Variogram(*sizes.tolist()) if usual.fields else None
        del linear
        if turn < _TURNS:
            approached(search, usual.under(variogram), Misfit.of(observed, rows, noise, robust))
    return Estimates(noise, variogram, search.parameters, response.runs, response.ran_out)


def _priors(rung: Rung, parameters: np.ndarray, weight: float) -> PriorFamily:
    def penalty(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = rung.under(Variogram(*sizes) if rung.variogram else None)
        return prior_at(own, parameters, weight).with_slopes(parameters)

    if rung.variogram is None:
        return PriorFamily(penalty, np.zeros(0), np.zeros(0))
    usual = np.array([rung.variogram.spread, rung.variogram.reach])
    return PriorFamily(penalty, usual, _VARIOGRAM_DOUBT)
