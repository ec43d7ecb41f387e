"""The built-in iterative ensemble smoother, which takes in the samples a share at a time.

The method is Emerick and Reynolds's ensemble smoother with multiple data assimilation. It works on
whitened residuals, so shared errors, non-detects and outliers count as in any other fit.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gwcv.calibrators.ensemble import gain
from gwcv.calibrators.ensemble.central import central_model
from gwcv.calibrators.ensemble.draws import prior_draws
from gwcv.calibrators.ensemble.members import Members, run_members
from gwcv.calibrators.ensemble.size import EnsembleSize
from gwcv.calibrators.protocol import LAST_STEP, Calibrator, Fit, Problem
from gwcv.calibrators.response import Response
from gwcv.candidates.rungs import Rung
from gwcv.execution.once import Once
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import stabilised, unstabilised
from gwcv.simulators.protocol import Simulator
from gwcv.study.choices import CalibratorName

# Takes the prior's parameters and the present members, and returns the problem newly weighted.
Reweighing = Callable[[np.ndarray, Members], Problem]
# The samples are weighed afresh before each of this many last steps, which take in most of them.
_REWEIGHED_STEPS = 3
_FARTHEST = 50


class EnsembleCalibrator(Calibrator):
    """A calibrator whose prior members are run once, to all the `rows`, for every fold."""

    name: CalibratorName = "ensemble"

    def __init__(self, size: EnsembleSize, rows: np.ndarray, seed: int) -> None:
        self.size, self._rows, self._seed = size, rows, seed
        self._priors: Once[tuple[Members, int]] = Once()

    @property
    def identity(self) -> object:
        return self.name, self.size, self._rows, self._seed

    def moved(
        self,
        members: np.ndarray,
        residuals: np.ndarray,
        noise: np.ndarray,
        inflation: float,
        label: str,
        runtime: Runtime,
    ) -> np.ndarray:
        """Return the members' parameters after one step. `label` names the step."""
        return gain.moved(members, residuals, noise, inflation)

    def fit(
        self,
        problem: Problem,
        simulator: Simulator,
        label: str,
        runtime: Runtime,
        reweigh: Reweighing | None = None,
    ) -> Fit:
        """Return the fit. One that may `reweigh` the samples is for the bands, and has members."""
        rung, bounds = problem.rung, problem.rung.candidate.bounds
        count = self.size.members if reweigh else self.size.members_for(rung.candidate.size)
        response = Response(rung.candidate, simulator, runtime)
        prior, drawn = self._prior(rung, count, simulator, runtime)
        if problem.is_final:
            response.runs, response.failures = drawn, drawn - len(prior)
        prior = replace(prior, values=prior.values[:, np.searchsorted(self._rows, problem.rows)])
        members = prior = prior.without_wild_ones(problem.training)
        generator, history, untaken = np.random.default_rng(self._seed + 1), [], 1.0
        steps = self.size.steps(problem.is_final)
        if reweigh:
            # Only the widest fit adds steps, since an estimate of the noise can be very small.
            plain = replace(problem.training, robust=False)
            steps = self.size.widest_steps(
                problem.is_final, _typical_misfit(prior.residuals(plain))
            )
        runtime.expect_runs(self.size.runs_of_steps(count, steps))
        for left in range(steps, 0, -1):
            if reweigh and left <= _REWEIGHED_STEPS:
                problem = reweigh(prior.parameters, members)
            history.append(problem.losses(_middle(members.values)))
            residuals = members.residuals(problem.training)
            share = _share(untaken, left, _typical_misfit(residuals))
            # With a mean of zero, the noise spreads the members but moves no forecast.
            noise = generator.standard_normal(residuals.shape) / np.sqrt(share)
            noise -= noise.mean(axis=0)
            step = f"{label}-step-{len(history)}"
            points = self.moved(members.parameters, residuals, noise, 1 / share, step, runtime)
            points, untaken = np.clip(points, *bounds), untaken - share
            if left > 1:
                members = run_members(response, points, problem.rows, runtime)
                members = members.without_wild_ones(problem.training)
        axes = gain.EnsembleAxes.of(prior.parameters)
        parameters, values = central_model(problem, response, axes, members, points.mean(axis=0))
        slopes = axes.slopes(prior.parameters, prior.residuals(problem.training))
        trained, predicted = problem.split(values)
        fit = Fit(
            parameters,
            trained,
            predicted,
            np.array([*history, problem.losses(values)]),
            None,
            rung.weight,
            LAST_STEP,
            *response.cost,
            effective=gain.settled_patterns(slopes),
        )
        if reweigh and problem.is_final:
            fit = replace(fit, members=points)
        if reweigh and len(problem.held_out.rows):
            fit = replace(fit, member_values=_foreseen(problem, members, noise, 1 / share))
        return fit

    def _prior(
        self, rung: Rung, count: int, simulator: Simulator, runtime: Runtime
    ) -> tuple[Members, int]:
        """Return the prior members that ran, and the number that were drawn."""

        def run() -> tuple[Members, int]:
            points = prior_draws(rung, count, self._seed)
            response = Response(rung.candidate, simulator, runtime)
            return run_members(response, points, self._rows, runtime), len(points)

        return self._priors.made(fingerprint((rung, count)), run)


def _middle(values: np.ndarray) -> np.ndarray:
    """Return each column's median, which is NaN where most members are dry."""
    return np.sort(values, axis=0)[len(values) // 2]


def _typical_misfit(residuals: np.ndarray) -> float:
    return float(np.median(np.mean(residuals**2, axis=1)))


def _share(untaken: float, steps: int, misfit: float) -> float:
    """Return the share of the samples' weight for the next step, so that each shrinks alike.

    The first shares are small, since the model is far from linear over a wide ensemble.
    """
    misfit = max(misfit, 1e-6)
    return untaken if steps == 1 else ((1 + misfit * untaken) ** (1 / steps) - 1) / misfit


def _foreseen(
    problem: Problem, members: Members, noise: np.ndarray, inflation: float
) -> np.ndarray:
    """Return the members' values as the last step would leave them, without running them."""
    absolute, relative = (
        np.append(getattr(problem.training, part), getattr(problem.held_out, part))
        for part in ("absolute", "relative")
    )
    scaled = stabilised(members.values, absolute, relative)
    is_dry = np.isnan(scaled)
    usual = np.nansum(scaled, axis=0) / np.maximum((~is_dry).sum(axis=0), 1)
    residuals = members.residuals(problem.training)
    scaled = gain.moved(np.where(is_dry, usual, scaled), residuals, noise, inflation, False)
    # A wild extrapolation along a logarithmic scale would overflow.
    farthest = _FARTHEST / np.maximum(relative, 1e-300)
    scaled = np.clip(scaled, -farthest, farthest)
    return np.where(is_dry, np.nan, unstabilised(scaled, absolute, relative))
