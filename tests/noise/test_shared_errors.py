"""Errors that samples share, against a dense covariance that is built by hand."""

import tracemalloc

import numpy as np
import pytest
from helpers.linear_samples import network, observed, shared_covariance
from scipy.stats import norm

from gwcv.noise.residuals import Misfit, Noise, Readings
from gwcv.noise.shared import sampling_rounds

ABSOLUTE = Noise(0.3, 0, offset=0.5, shift=0.2, drift=0.4, memory=200)
RELATIVE = Noise(0.3, 0.1, offset=0.15, shift=0.05, drift=0.08, memory=200)
EITHER = pytest.mark.parametrize("noise", [ABSOLUTE, RELATIVE], ids=["absolute", "relative"])


class Ragged:
    """Six wells in seven rounds, shuffled, with gaps, duplicates and some errors of their own.

    `covariance` is that of the errors in the values, and `whole` is each one's standard deviation.
    """

    def __init__(self, noise, censored_share=0.0):
        self.generator = generator = np.random.default_rng(0)
        picked = generator.integers(0, 42, 60)
        self.site, self.time = (column[picked] for column in network(6, 7))
        self.values = values = generator.uniform(1, 30, 60)
        own = np.where(generator.random(60) < 0.3, 0.4, np.nan)
        self.censored = generator.random(60) < censored_share
        self.table = observed(values, self.site, self.time, self.censored, own)
        self.noise, self.loading = noise, values if noise.relative else np.ones(60)
        alone = noise.absolute**2 + np.nan_to_num(own) ** 2 + (noise.relative * values) ** 2
        shared = shared_covariance(self.site, self.time, noise)
        self.covariance = np.diag(alone) + np.outer(self.loading, self.loading) * shared
        self.whole, self.alone = np.sqrt(np.diag(self.covariance)), np.sqrt(alone)

    def misfit(self, rows=None, robust=False):
        rows = np.arange(60) if rows is None else rows
        return Misfit.of(self.table, rows, {"c": self.noise}, robust)

    @property
    def of_gaps(self):
        """The covariance of the errors after each is divided by the part that is its own."""
        return self.covariance / np.outer(self.alone, self.alone)


@EITHER
def test_the_sum_of_squares_is_that_under_the_dense_covariance(noise):
    case = Ragged(noise)
    # The errors are small, so that the transform of relative noise is linear.
    error = 1e-5 * case.generator.standard_normal(60)
    found = case.misfit().residuals(case.values + error)
    assert found @ found == pytest.approx(error @ np.linalg.solve(case.covariance, error), 1e-4, 0)


@EITHER
def test_the_determinant_and_the_inverse_are_the_dense_ones(noise):
    case = Ragged(noise)
    misfit, inverse = case.misfit(), np.linalg.inv(case.of_gaps)
    whitening, members = misfit.whitenings["c"], misfit.shared["c"].visits.members
    assert whitening.log_determinant == pytest.approx(np.linalg.slogdet(case.of_gaps)[1])
    np.testing.assert_allclose(whitening.precisions, np.diag(inverse)[members])
    np.testing.assert_allclose(misfit.whitened(np.eye(60), twice=True), inverse, atol=1e-10)
    once = misfit.whitened(np.eye(60))
    np.testing.assert_allclose(once.T @ once, inverse, atol=1e-10)
    np.testing.assert_allclose(misfit.variances, 1)


def test_a_non_detect_stands_by_itself_under_the_whole_noise():
    case = Ragged(ABSOLUTE, censored_share=0.3)
    error, below = case.generator.standard_normal(60), case.censored
    found = case.misfit().residuals(case.values + error) ** 2
    np.testing.assert_allclose(found[below], -2 * norm.logcdf(-error / case.whole)[below])
    covariance = case.covariance[np.ix_(~below, ~below)]
    squares = error[~below] @ np.linalg.solve(covariance, error[~below])
    assert found[~below].sum() == pytest.approx(squares)


@EITHER
@pytest.mark.parametrize("at_once", [150, 10**6])
def test_the_normal_equations_are_the_same_in_slices(noise, at_once, monkeypatch):
    case = Ragged(noise, censored_share=0.3)
    misfit, slopes = case.misfit(), case.generator.standard_normal((70, 7))
    at = case.values + case.whole * case.generator.standard_normal(60)
    places, given = case.generator.permutation(70)[:60], slopes.copy()
    weighted = misfit.weigh(at, slopes[places])
    monkeypatch.setattr("gwcv.noise.slices._NUMBERS_AT_ONCE", at_once)
    information, gradient = misfit.normal_equations(at, given, places)
    np.testing.assert_allclose(information, weighted.T @ weighted)
    np.testing.assert_allclose(gradient, weighted.T @ misfit.residuals(at))
    assert np.array_equal(given, slopes)


@EITHER
def test_fresh_noise_has_the_dense_covariance(noise):
    case = Ragged(noise)
    misfit = case.misfit()
    draws = [misfit.gaps(misfit.with_noise(case.generator).observed)[0] for _ in range(1500)]
    scale = case.alone / case.whole
    correlation = case.covariance / np.outer(case.whole, case.whole)
    np.testing.assert_allclose(np.cov((draws * scale).T), correlation, atol=0.15)


@EITHER
def test_a_known_offset_is_the_dense_conditional_mean(noise):
    case = Ragged(noise)
    is_trained = (case.time < 400) & (case.site != 2)
    train, test = np.flatnonzero(is_trained), np.flatnonzero(~is_trained)
    error = case.generator.standard_normal((len(train), 2))
    gaps = error / case.alone[train, None]
    left, expected = case.misfit(test).known_offsets(case.misfit(train), gaps)

    # This is the covariance of each well's offset with each training sample.
    crossed = noise.offset**2 * (np.arange(6)[:, None] == case.site[train]) * case.loading[train]
    gain = crossed @ np.linalg.inv(case.covariance[np.ix_(train, train)])
    felt = (case.loading / case.whole)[test, None]
    np.testing.assert_allclose(expected, felt * (gain @ error)[case.site[test]], atol=1e-10)
    unknown = np.sqrt(noise.offset**2 - (gain * crossed).sum(axis=1))
    shared = left.shared["c"]
    np.testing.assert_allclose(shared.offset, unknown[shared.visits.sites])
    assert unknown[2] == noise.offset and not expected[case.site[test] == 2].any()


@EITHER
@pytest.mark.parametrize("robust", [False, True])
def test_the_weighed_jacobian_is_that_of_the_residuals(noise, robust):
    case = Ragged(noise, censored_share=0.3)
    misfit, slopes = case.misfit(robust=robust), case.generator.standard_normal((60, 3))
    at = case.values + 2 * case.whole * case.generator.standard_normal(60)
    numeric = [
        (misfit.residuals(at + 1e-6 * one) - misfit.residuals(at - 1e-6 * one)) / 2e-6
        for one in slopes.T
    ]
    np.testing.assert_allclose(misfit.weigh(at, slopes.copy()).T, numeric, atol=1e-6)


def test_a_thousand_readings_weigh_as_one_on_the_level_and_fully_on_its_changes():
    site, time = np.zeros(1000, int), np.arange(1000.0)
    # A fit has shown that each of the logger's readings is independent.
    readings = Readings(np.arange(1000), np.zeros(1000), np.full(1000, 0.01), np.ones(1000))
    noise = {"c": Noise(0.01, offset=0.05, memory=100, readings=readings)}
    many = Misfit.of(observed(np.zeros(1000), site, time), np.arange(1000), noise)
    one = Misfit.of(observed(np.zeros(1), site[:1], time[:1]), np.arange(1), noise)

    def weight(misfit, change):
        return (misfit.residuals(change) ** 2).sum()

    assert weight(many, np.ones(1000)) == pytest.approx(1 / (0.05**2 + 0.01**2 / 1000))
    assert weight(many, np.ones(1000)) == pytest.approx(weight(one, np.ones(1)), rel=0.05)
    assert weight(many, np.where(time < 500, -1.0, 1)) == pytest.approx(1000 / 0.01**2)


def test_the_memory_for_a_logger_grows_no_faster_than_its_readings():
    def peak(readings):
        site, time = network(8, 12)
        site = np.append(site, np.full(readings, 8))
        time = np.append(time, np.linspace(0, 990, readings))
        rows, slopes = np.arange(len(site)), np.ones((len(site), 2))
        table, simulated = observed(np.zeros(len(site)), site, time), np.ones(len(site))
        tracemalloc.start()
        try:
            misfit = Misfit.of(table, rows, {"c": ABSOLUTE})
            misfit.weigh(simulated, slopes)
            misfit.tested(simulated, misfit, simulated)
            assert len(misfit.whitenings["c"].precisions) == len(site)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few, many = peak(10_000), peak(100_000)
    assert many < 11 * few and many < 50 * 8 * 100_000


def test_a_round_that_takes_a_few_days_is_one_round():
    site, time = network(10, 8)
    taken = time + site // 3
    assert sampling_rounds(site, taken).tolist() == time.tolist()


def test_wells_that_were_each_read_once_are_one_round():
    assert sampling_rounds(np.arange(4), np.array([30.0, 10, 900, 20])).tolist() == [10] * 4


def test_a_logger_does_not_split_the_rounds_of_the_other_wells():
    site, time = network(10, 8)
    hours = np.arange(0, 630, 1 / 24)
    found = sampling_rounds(np.append(site, np.full(len(hours), 10)), np.append(time, hours))
    assert len(np.unique(found[:80])) == 8 and len(np.unique(found)) <= 64


def test_a_logger_alone_is_taken_in_a_few_long_rounds():
    time = np.arange(100_000.0)
    found = sampling_rounds(np.zeros(len(time), int), time)
    sizes = np.unique(found, return_counts=True)[1]
    assert 40 <= len(sizes) <= 64 and np.ptp(sizes[:-1]) == 0
    assert (found <= time).all() and (np.diff(found) >= 0).all()


def test_a_model_that_fits_each_wells_offset_scores_no_better_than_the_true_one():
    site, time = network(30, 16)
    generator, scores = np.random.default_rng(0), []
    train, test = np.flatnonzero(time < 1000), np.flatnonzero(time > 1000)
    for _ in range(20):
        values = generator.normal(0, 0.05, 30)[site] + generator.normal(0, 0.03, len(site))
        table = observed(values, site, time)
        models = np.zeros(len(site)), (np.bincount(site[train], values[train]) / 12)[site]
        for noise in (Noise(0.03, offset=0.05, memory=100), Noise(np.hypot(0.03, 0.05))):
            training, held_out = (Misfit.of(table, rows, {"c": noise}) for rows in (train, test))
            tested = (held_out.tested(own[test], training, own[train]) for own in models)
            scores.append([held_out.mean_square(own) for own in tested])
    (true, fitting), (true_if_alone, fitting_if_alone) = np.reshape(scores, (20, 2, 2)).mean(axis=0)
    assert true <= fitting < 1.05 * true
    # Errors that are taken as independent would reward that model.
    assert fitting_if_alone < true_if_alone / 2
