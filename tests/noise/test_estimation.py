"""The sizes of the errors and the outliers, found about a linear model with known noise."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.linear_samples import drawn_errors, network, noise_about, observed

from gwcv.noise.outliers import suspects
from gwcv.noise.residuals import Misfit, Noise

TRUE = Noise(0.03, offset=0.06, shift=0.04, drift=0.05, memory=400)
PARTS = ("absolute", "offset", "shift", "drift")


def sizes(noise):
    return np.array([getattr(noise, part) for part in PARTS])


class Linear:
    """Heads that follow three parameters, which the model has not yet found."""

    def __init__(self, seed, noise=TRUE, wells=24, rounds=20):
        generator = np.random.default_rng(seed)
        self.site, self.time = site, time = network(wells, rounds)
        place = generator.uniform(-1, 1, wells)[site]
        self.slopes = np.column_stack([np.ones(len(site)), place, place * time / time.max()])
        self.simulated = 20 + place
        self.values = self.simulated + self.slopes @ [0.1, -0.1, 0.1]
        self.values += drawn_errors(site, time, noise, generator)

    @property
    def table(self):
        return observed(self.values, self.site, self.time)

    def noise(self, **settings):
        return noise_about(self.table, self.simulated, self.slopes, **settings)

    def answer(self, noise):
        """The parameters that fit best under this noise."""
        misfit = Misfit.of(self.table, np.arange(len(self.site)), {"c": noise})
        slopes = misfit.weigh(self.simulated, self.slopes.copy())
        return np.linalg.lstsq(slopes, -misfit.residuals(self.simulated))[0]


def test_the_offset_the_shift_and_the_drift_are_recovered():
    found = [Linear(seed).noise() for seed in range(6)]
    np.testing.assert_allclose(np.mean([sizes(own) for own in found], axis=0), sizes(TRUE), 0.15)
    assert np.mean([own.memory for own in found]) == pytest.approx(400, rel=0.3)


def test_errors_that_are_not_there_are_not_found():
    found = Linear(0, Noise(0.03, memory=1)).noise()
    assert found.absolute == pytest.approx(0.03, rel=0.08)
    assert sizes(found)[1:].max() < 0.01


def test_an_offset_alone_is_not_taken_for_a_shift_or_a_drift():
    found = Linear(0, Noise(0.03, offset=0.05, memory=1)).noise()
    assert (found.absolute, found.offset) == pytest.approx((0.03, 0.05), rel=0.25)
    assert max(found.shift, found.drift) < found.offset / 2


def test_the_offsets_of_concentrations_are_shares_of_the_value():
    generator, (site, time) = np.random.default_rng(0), network(40, 40)
    truth = 10 ** generator.uniform(1, 3, 40)[site]
    shares = drawn_errors(site, time, Noise(0.08, offset=0.12, shift=0.05, memory=1), generator)
    found = noise_about(observed(truth * np.exp(shares), site, time), truth, proportional=True)
    assert (found.relative, found.offset, found.shift) == pytest.approx((0.08, 0.12, 0.05), rel=0.2)


def test_noise_that_is_stated_is_a_lower_limit():
    assert Linear(0).noise(least=Noise(0.1)).absolute == pytest.approx(0.1)


@pytest.mark.parametrize("seed", range(4))
def test_clean_samples_have_no_suspects(seed):
    assert not len(suspects({"c": Linear(seed).noise()}))


@pytest.mark.parametrize("slip", [0.5, -10, 100, 20_000])
def test_one_typo_is_the_only_suspect_and_moves_neither_the_noise_nor_the_answer(slip):
    case = Linear(1)
    clean = case.noise()
    answer = case.answer(clean)
    case.values[130] += slip
    found = case.noise()
    assert suspects({"c": found}).tolist() == [130]
    np.testing.assert_allclose(sizes(found), sizes(clean), rtol=0.04)
    np.testing.assert_allclose(case.answer(found), answer, atol=0.002)
    trusting = replace(found, outliers=found.outliers[:0], trust=found.trust[:0])
    assert abs(slip) < 10 or np.abs(case.answer(trusting) - answer).max() > 0.01


def test_the_worst_suspect_comes_first():
    case = Linear(2)
    case.values[[40, 200, 333]] += [1, -30, 5]
    assert suspects({"c": case.noise()}).tolist() == [200, 333, 40]
