"""The built-in calibrator: bounded least squares, with a Jacobian from the cheapest source."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gwcv.calibrators.descent import Descent, Surface
from gwcv.calibrators.guided import StandIn
from gwcv.calibrators.jacobians.guide import CLOSE, ROUGH
from gwcv.calibrators.jacobians.source import JacobianSource, OnlyGuided
from gwcv.calibrators.objective import Objective
from gwcv.calibrators.protocol import OUT_OF_RUNS, Calibrator, Fit, Problem, Unaffordable
from gwcv.calibrators.response import OutOfRuns, Response
from gwcv.calibrators.search import Search
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.simulators.protocol import Simulator

# A fit that only scores a fold may stop this many times sooner than one that forecasts.
_FOLD_LEEWAY = 5
# The curvature of a fit that forecasts is taken within this many strides of its parameters.
_CURVATURE_WITHIN = 0.05
# With no more parameters than this, finite differences cost too little to do without.
_FEW_PARAMETERS = 8
_STRONG_WEIGHT = 30.0


@dataclass(frozen=True)
class BuiltinCalibrator(Calibrator):
    """A calibrator that stops once a step would gain under `precision` of the loss's own error."""

    precision: float = 0.02
    name = "builtin"

    @property
    def identity(self) -> object:
        return self

    def fit(self, problem: Problem, simulator: Simulator, label: str, runtime: Runtime) -> Fit:
        if runtime.cluster and simulator.has_sensitivities:
            # Such a simulator's runs are too short to send one by one, so the whole fit goes.
            runtime.raise_if_stopped()
            fit = runtime.cluster.call(_fit, simulator, problem, self.precision, runtime)
            runtime.count_runs(fit.model_runs)
            return fit
        return _fit(simulator, problem, self.precision, runtime)


def _fit(simulator: Simulator, problem: Problem, precision: float, runtime: Runtime) -> Fit:
    rung, is_final = problem.rung, problem.is_final
    own = simulator.for_one_fit(rough=not is_final)
    response = Response(rung.candidate, own, runtime, problem.most_runs)
    tolerance = CLOSE if is_final and rung.candidate.size <= _FEW_PARAMETERS else ROUGH
    source = JacobianSource(response, problem.training.rows, tolerance=tolerance)

    def objective(weight: float | None) -> Objective:
        leeway = 1 if is_final else _FOLD_LEEWAY
        return Objective(rung.candidate, problem.training, rung.penalty(weight), precision * leeway)

    try:
        search, weight = Search(problem, response, source), rung.weight
        if rung.target_misfit is None:
            reason = search.minimise(objective(weight), problem.most_iterations, rung.stop_early)
        else:
            weight, reason = _meet_target(search, objective, rung.target_misfit)
        jacobian = search.recent_jacobian(_CURVATURE_WITHIN if is_final else np.inf)
    except OutOfRuns as shortage:
        raise Unaffordable(str(shortage)) from None
    training_values, held_out_values = problem.split(search.values)
    return Fit(
        search.parameters,
        training_values,
        held_out_values,
        np.array(search.history),
        problem.training.normal_equations(training_values, jacobian)[0],
        weight,
        OUT_OF_RUNS if response.ran_out else reason,
        *response.cost,
    )


def _meet_target(
    search: Search, objective: Callable[[float], Objective], target: float
) -> tuple[float, str]:
    """Fit under the strongest regularisation that lets the training loss come down to the target.

    Where there is a guide, the weight is sought on that first, and real runs only adjust it.
    """
    problem, reasons = search.problem, []

    def loss_on(surface: Surface, weight: float) -> float:
        Descent(surface, objective(weight)).converge(problem.most_iterations)
        return problem.training.loss(surface.trained)

    def real_loss(weight: float) -> float:
        reasons.append(search.minimise(objective(weight), problem.most_iterations))
        return target if reasons[-1] == OUT_OF_RUNS else search.history[-1][0]

    weight, factor = _STRONG_WEIGHT, 3.0
    try:
        search.jacobian()
    except OnlyGuided as only:
        stand_in = StandIn(only.guide, search)
        with suppress(RunError):
            weight, factor = _weight_for(lambda w: loss_on(stand_in, w), target, weight, 3)[0], 1.5
    weight, is_met = _weight_for(real_loss, target, weight, factor)
    return weight, reasons[-1] if is_met else "target misfit out of reach"


def _weight_for(
    loss_under: Callable[[float], float], target: float, weight: float, factor: float
) -> tuple[float, bool]:
    """Return the last weight that was tried, and False if the target is out of reach."""
    too_strong, weak_enough = np.inf, 0.0
    for _ in range(24):
        tried, loss = weight, loss_under(weight)
        if abs(loss / target - 1) < 0.01:
            break
        too_strong, weak_enough = (weight, weak_enough) if loss > target else (too_strong, weight)
        if weight > 1e3 or too_strong < 1.02 * weak_enough:
            break
        if weight < 0.03:
            return weight, loss < target
        if weak_enough and np.isfinite(too_strong):
            weight = float(np.sqrt(too_strong * weak_enough))
        else:
            weight *= 1 / factor if loss > target else factor
    return tried, True
