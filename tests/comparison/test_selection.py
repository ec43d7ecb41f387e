"""Residuals, splits, criteria and the choice, without any groundwater."""

import numpy as np
import pytest
from helpers.linear_samples import noise_about
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from gwcv.comparison import choice, splits
from gwcv.comparison.criteria import criteria, effective_parameters
from gwcv.noise.residuals import Misfit, Noise, Observed, errors


def observed(values, censored=False, site=None):
    values = np.asarray(values, float)
    site = np.arange(len(values)) if site is None else np.asarray(site)
    return Observed(np.full(len(values), "c"), values, np.broadcast_to(censored, len(values)), site)


def misfit(table, noise, robust=False):
    return Misfit.of(table, np.arange(len(table.value)), {"c": noise}, robust)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("relative", [0, 0.3])
def test_slopes_are_the_derivatives_of_the_residuals(robust, relative):
    rng = np.random.default_rng(0)
    table = observed(rng.uniform(0, 50, 40), rng.random(40) < 0.4)
    found, at = misfit(table, Noise(4, relative), robust), rng.uniform(0, 60, 40)
    numeric = (found.residuals(at + 1e-6) - found.residuals(at - 1e-6)) / 2e-6
    np.testing.assert_allclose(found.gaps(at)[1], numeric, rtol=1e-4, atol=1e-7)


def test_the_transform_gives_unit_spread_at_every_level():
    for level in (0, 20, 5000):
        values = level + np.hypot(2, 0.1 * level) * np.random.default_rng(0).normal(size=4000)
        loss = misfit(observed(values), Noise(2, 0.1)).loss(np.full(4000, float(level)))
        assert loss == pytest.approx(1, abs=0.08)


def test_a_non_detect_is_censored_and_never_half_its_limit():
    table, simulated = observed([10] * 4, True), np.array([0, 5, 10, 14.0])
    losses = misfit(table, Noise(1)).residuals(simulated) ** 2
    np.testing.assert_allclose(losses, -2 * norm.logcdf(10 - simulated), atol=1e-9)
    assert errors(table, np.arange(4), simulated).tolist() == [0, 0, 0, 4]


def test_the_robust_loss_grows_linearly_far_out():
    found = misfit(observed([0, 0, 0]), Noise(1), True).residuals(np.array([0.1, 100, 200])) ** 2
    assert found[0] == pytest.approx(0.01, rel=0.01)
    assert found[2] / found[1] == pytest.approx(2, rel=0.02)


def test_a_logger_does_not_drown_the_other_wells():
    site = np.repeat(range(5), [10_000, 10, 10, 10, 10])
    shares = observed(np.zeros(len(site)), site=site).shares(np.arange(len(site)))
    assert np.bincount(site, shares) == pytest.approx([20, 10, 10, 10, 10])


def test_the_noise_is_recovered_from_residuals():
    rng = np.random.default_rng(0)
    truth = rng.exponential(1, 3000) ** 3 * 30
    values = truth * (1 + 0.15 * rng.normal(size=3000)) + 5 * rng.normal(size=3000)
    found = noise_about(observed(values), truth, proportional=True)
    assert (found.absolute, found.relative) == pytest.approx((5, 0.15), rel=0.2)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 30), min_size=2, max_size=60, unique=True), st.integers(1, 5))
def test_rolling_origins_only_look_forward_and_test_once(times, count):
    time = np.array(times * 2, float)
    origins = splits.cut_times(time, np.ones(len(time)), np.linspace(0.5, 0.9, count))
    folds = splits.rolling_origin(time, origins)
    assert all(time[fold.train].max() < time[fold.test].min() for fold in folds)
    tested = np.sort(np.concatenate([fold.test for fold in folds]))
    assert tested.tolist() == np.flatnonzero(time > origins[0]).tolist()


def test_spatial_groups_are_equal_and_compact():
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(8.0), np.arange(6.0)))
    group = splits.spatial_groups(x, y, 4)
    assert np.bincount(group).tolist() == [12] * 4
    assert all((np.ptp(x[group == n]), np.ptp(y[group == n])) == (3, 2) for n in range(4))


def test_the_paired_error_ignores_what_all_models_share():
    common = np.random.default_rng(0).exponential(10, 20)
    wobble = np.tile([1, -0.9], 10)
    held_out = choice.HeldOut(np.array([common, common + 0.5, common + wobble]), np.ones(20))
    assert choice.within_one_error(held_out, 0).tolist() == [True, False, True]
    assert choice.win_shares(held_out, 0)[1] == 0


def test_effective_parameters_fall_with_the_penalty():
    information = np.diag([100, 1, 0.0])
    assert effective_parameters(information, np.zeros((3, 3))) == pytest.approx(2)
    assert effective_parameters(information, np.eye(3)) == pytest.approx(100 / 101 + 0.5)


def test_criteria_follow_their_formulas():
    found = criteria(misfit=20.0, samples=20, effective=2, information=np.diag([4.0, 9]))
    expected = {"aic": 6, "aicc": 7.5, "bic": 3 * np.log(20), "kic": np.log(36 / 4 / np.pi**2)}
    assert found == pytest.approx(expected)
