"""The built-in calibrator: bounded least squares, with a Jacobian from the cheapest source."""

from dataclasses import dataclass

import numpy as np

from gwcv.calibrators.descent import Descent
from gwcv.calibrators.jacobians.source import JacobianSource
from gwcv.calibrators.protocol import Calibrator, Fit, Problem
from gwcv.calibrators.response import Response
from gwcv.execution.runtime import Runtime
from gwcv.simulators.protocol import Simulator


@dataclass(frozen=True)
class BuiltinCalibrator(Calibrator):
    """A calibrator that stops once three iterations gain less than `gain` of the objective."""

    gain: float = 2e-3
    name = "builtin"

    @property
    def identity(self) -> object:
        return self

    def fit(self, problem: Problem, simulator: Simulator, label: str, runtime: Runtime) -> Fit:
        if runtime.cluster and simulator.has_sensitivities:
            # Such a simulator's runs are too short to send one by one, so the whole fit goes.
            runtime.raise_if_stopped()
            fit = runtime.cluster.call(_fit, simulator, problem, self.gain, runtime)
            runtime.count_runs(fit.model_runs)
            return fit
        return _fit(simulator, problem, self.gain, runtime)


def _fit(simulator: Simulator, problem: Problem, gain: float, runtime: Runtime) -> Fit:

    response = Response(problem.rung.candidate, simulator, runtime)
    descent = Descent(problem, response, JacobianSource(response, problem.training.rows), gain)
    weight = problem.rung.weight
    if problem.rung.target_misfit is None:
        reason = descent.minimise(weight)
    else:
        weight, reason = _meet_target(descent, problem.rung.target_misfit)
    descent.settle()
    jacobian = descent.data_jacobian()
    training_values, held_out_values = problem.split(descent.values)
    return Fit(
        descent.parameters,
        training_values,
        held_out_values,
        np.array(descent.history),
        jacobian.T @ jacobian,
        weight,
        reason,
        *response.cost,
    )


def _meet_target(descent: Descent, target: float) -> tuple[float, str]:
    """Find the strongest regularisation that lets the training loss come down to the target."""
    weight, too_strong, weak_enough = 30.0, np.inf, 0.0
    for _ in range(16):
        reason = descent.minimise(weight)
        loss = descent.history[-1][0]
        if abs(loss / target - 1) < 0.01:
            break
        too_strong, weak_enough = (weight, weak_enough) if loss > target else (too_strong, weight)
        if weight > 1e3 or too_strong < 1.02 * weak_enough:
            break
        if weight < 0.03:
            return weight, "target misfit out of reach"
        if weak_enough and np.isfinite(too_strong):
            weight = np.sqrt(too_strong * weak_enough)
        else:
            weight *= 1 / 3 if loss > target else 3
    return float(weight), reason
