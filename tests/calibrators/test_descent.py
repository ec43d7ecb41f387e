"""The built-in calibrator's steps, and when it stops."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares, lsq_linear, minimize

from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.calibrators.protocol import BLOCKED, CONVERGED, OUT_OF_RUNS, Problem
from gwcv.calibrators.steps import bounded_step
from gwcv.candidates.blocks import Block, Candidate, Penalty
from gwcv.candidates.rungs import Rung
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Misfit, Noise, Observed
from gwcv.simulators.protocol import Approximation, Simulator

SAMPLES, SIZE, NOISE = 60, 8, 0.02


@pytest.mark.parametrize("seed", range(20))
def test_a_step_is_the_least_squares_within_the_bounds(seed):
    generator = np.random.default_rng(seed)
    jacobian, residuals = generator.normal(size=(25, 12)), 3 * generator.normal(size=25)
    # Some parameters start on a bound.
    room = generator.uniform(0, 1, (2, 12)) * (np.arange(12) % 4 != [[0], [1]])
    bounds, normal = (-room[0], room[1]), (jacobian.T @ jacobian, jacobian.T @ residuals)
    step, is_damped = bounded_step(*normal, bounds, np.inf)
    expected = lsq_linear(jacobian, -residuals, bounds, "bvls").x
    assert not is_damped and step == pytest.approx(expected, abs=1e-8)
    short, is_damped = bounded_step(*normal, bounds, reach := np.abs(step).max() / 3)
    assert is_damped and reach / 2 < np.abs(short).max() <= reach
    assert np.linalg.norm(residuals + jacobian @ short) < np.linalg.norm(residuals)


def test_an_idle_parameter_stays_and_twins_share_a_step():
    jacobian = np.array([[1.0, 1.0, 0.0]])
    bounds = np.full(3, -9.0), np.full(3, 9.0)
    step, _ = bounded_step(jacobian.T @ jacobian, jacobian[0] * -2, bounds, 5.0)
    assert step == pytest.approx([1, 1, 0], abs=0.02)


class Mounds(Simulator):
    """Heads that fall as K rises, and so hardly respond to a K that is far too high."""

    identity, has_sensitivities = None, True

    def __init__(self, seed):
        self.mixing = np.random.default_rng(seed).uniform(0, 1, (SAMPLES, SIZE)) ** 4

    def run(self, runs, rows):
        return [1 / (self.mixing @ own["k"])[rows] for own in runs]

    def sensitivities(self, properties, directions, rows):
        heads = self.run([properties], rows)[0]
        return -(heads[:, None] ** 2) * (self.mixing[rows] @ directions["k"])


def problem_of(simulator, seed, start=0.0):
    generator, rows = np.random.default_rng([seed, 1]), np.arange(SAMPLES)
    zones = np.arange(SIZE)[:, None], np.ones((SIZE, 1))
    limits = np.full(SIZE, start), np.full(SIZE, -4.0), np.full(SIZE, 4.0)
    block = Block("k", tuple("abcdefgh"), True, np.ones(SIZE), *zones, *limits)
    candidate = Candidate("zones", (block,), {})
    (values,) = simulator.run([candidate.properties(generator.normal(0, 0.3, SIZE))], rows)
    values += generator.normal(0, NOISE, SAMPLES)
    observed = Observed(np.full(SAMPLES, "head"), values, np.zeros(SAMPLES, bool), rows)
    misfits = (Misfit.of(observed, own, {"head": Noise(NOISE)}) for own in (rows, rows[:0]))
    return Problem(Rung.plain(candidate), *misfits, candidate.start, 50)


def solved(problem, simulator):
    return BuiltinCalibrator().fit(problem, simulator, "", Runtime())


def least_sum(problem, simulator):
    def residuals(parameters):
        properties = problem.rung.candidate.properties(parameters)
        return problem.training.residuals(simulator.run([properties], problem.rows)[0])

    return 2 * least_squares(residuals, np.zeros(SIZE), ftol=1e-12, bounds=(-4, 4)).cost


@pytest.mark.parametrize("start", [0.0, 3.0, -2.0])
@pytest.mark.parametrize(("is_final", "share"), [(True, 0.02), (False, 0.1)])
def test_a_fit_ends_within_its_share_of_the_losses_standard_error(start, is_final, share):
    """From a K that is a thousand times too high, the first steps gain almost nothing."""
    for seed in range(10):
        problem = replace(problem_of(simulator := Mounds(seed), seed, start), is_final=is_final)
        fit, least = solved(problem, simulator), least_sum(problem, simulator)
        assert fit.stop_reason == CONVERGED
        assert SAMPLES * fit.history[-1, 0] - least < share * least * (2 / SAMPLES) ** 0.5


class RealMounds(Mounds):
    """It has no slopes, its guide is out by `error`, and it fails where `fails` says."""

    has_sensitivities, count = False, 0

    def __init__(self, seed, error=0.0, fails=lambda count, k: False):
        super().__init__(seed)
        self.guide, self.fails = Mounds(seed), fails
        self.guide.mixing = self.mixing * np.random.default_rng(seed).lognormal(0, error, (60, 8))

    def run(self, runs, rows):
        found = []
        for own in runs:
            self.count += 1
            has_failed = self.fails(self.count, own["k"])
            found += [RunError("no convergence")] if has_failed else super().run([own], rows)
        return found

    def nearest(self, properties, rows, run):
        return Approximation(self.guide, rows, np.ones(len(rows), bool), np.zeros(len(rows)))


def excess(fit, problem, seed):
    """In standard errors."""
    return (SAMPLES * fit.history[-1, 0] / least_sum(problem, Mounds(seed)) - 1) * 30**0.5


def test_failed_runs_only_shorten_a_guided_fits_leaps():
    problem = problem_of(Mounds(0), 0)
    fit = solved(problem, RealMounds(0, fails=lambda count, k: 2 <= count <= 5))
    assert fit.stop_reason == CONVERGED and fit.failed_runs == 4 and excess(fit, problem, 0) < 0.02


@pytest.mark.parametrize("guided", [True, False])
def test_a_fit_that_meets_a_wall_of_failures_does_not_claim_to_have_converged(guided, monkeypatch):
    if not guided:
        monkeypatch.delattr(RealMounds, "nearest")
    simulator = RealMounds(0, fails=lambda count, k: np.abs(np.log10(k)).max() > 0.08)
    assert solved(problem_of(Mounds(0), 0), simulator).stop_reason == BLOCKED


def test_a_jump_in_the_real_model_is_no_reason_for_finite_differences():
    class Drying(RealMounds):
        def run(self, runs, rows):
            found = zip(runs, super().run(runs, rows), strict=True)
            return [heads + 5 * (np.log10(own["k"]).min() < -0.1) for own, heads in found]

        def nearest(self, properties, rows, run):
            return replace(super().nearest(properties, rows, run), is_exact=True)

    fit = solved(replace(problem_of(Mounds(0), 0), is_final=False), simulator := Drying(0))
    assert fit.stop_reason == BLOCKED and fit.history[-1, 0] < 0.7 * fit.history[0, 0]
    simulator.nearest = super(RealMounds, simulator).nearest
    assert fit.model_runs < solved(problem_of(Mounds(0), 0), simulator).model_runs / 2


def test_a_rough_guide_strands_no_parameter():
    for seed in range(40):
        problem = replace(problem_of(Mounds(seed), seed), is_final=False)
        assert excess(solved(problem, RealMounds(seed, error=0.5)), problem, seed) < 1


def test_a_jacobian_that_fails_ends_the_fit_with_its_reason():
    def fails(*_):
        raise RunError("the solver broke down")

    problem = problem_of(simulator := Mounds(0), 0)
    simulator.sensitivities = fails
    with pytest.raises(RunError, match="broke down"):
        solved(problem, simulator)


def test_a_penalty_on_sizes_merges_parameters():
    problem = problem_of(simulator := Mounds(0), 0)
    differences = Penalty(np.diff(np.eye(SIZE), axis=0), np.zeros(7), np.ones(7, bool))
    rung = replace(problem.rung, regularisation=differences, weight=300.0)
    fit = solved(problem := replace(problem, rung=rung), simulator)

    def objective(parameters):
        (values,) = simulator.run([rung.candidate.properties(parameters)], problem.rows)
        return problem.objective(parameters, values, 300.0)

    least = minimize(objective, fit.parameters, method="BFGS").fun
    assert objective(fit.parameters) < least * (1 + 0.02 * (2 / SAMPLES) ** 0.5)
    assert np.abs(np.diff(fit.parameters)).min() < 0.005


@pytest.mark.parametrize("most_runs", [9, 12, 20])
def test_a_fit_keeps_to_its_runs_and_ends_at_a_point_that_it_ran(most_runs):
    problem = problem_of(simulator := Mounds(0), 0, start=1.0)
    simulator.has_sensitivities = False
    fit = solved(replace(problem, most_runs=most_runs), simulator)
    assert fit.stop_reason == OUT_OF_RUNS and fit.model_runs <= most_runs
    properties = problem.rung.candidate.properties(fit.parameters)
    assert np.array_equal(fit.training_values, simulator.run([properties], problem.rows)[0])
    with pytest.raises(RunError, match="too few to find the slopes of its 8 parameters"):
        solved(replace(problem, most_runs=SIZE), simulator)
