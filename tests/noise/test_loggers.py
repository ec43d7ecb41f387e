"""A logger has a scatter of its own, and counts only for what its readings add."""

import numpy as np
import pytest
from helpers.linear_samples import noise_about, observed

from gwcv.noise.loggers import logger_noise
from gwcv.noise.outliers import suspects


def beside_dips(wave):
    """A logger with 3 mm of noise and a smooth wave, and eight wells dipped with 3 cm of noise."""
    generator = np.random.default_rng(0)
    logged, dipped = np.linspace(0, 720, 20_000), np.arange(0.0, 721, 60)
    site = np.append(np.zeros(len(logged), int), np.repeat(np.arange(1, 9), len(dipped)))
    time = np.append(logged, np.tile(dipped, 8))
    errors = np.where(site, 0.03, 0.003) * generator.standard_normal(len(site))
    truth = 20.0 + site
    values = truth + errors + (site == 0) * wave * np.sin(time / 20)
    return noise_about(observed(values, site, time), truth), site


def test_a_precise_logger_does_not_set_the_noise_of_the_dips():
    noise, site = beside_dips(wave=0)
    assert noise.absolute == pytest.approx(0.03, rel=0.2)
    assert not len(suspects({"c": noise}))
    assert np.isnan(noise.readings.scatter[site > 0]).all()
    assert noise.readings.scatter[0] < 0.01 and (noise.readings.worth == 1).all()


def test_readings_that_repeat_a_smooth_misfit_count_as_a_few_a_round():
    noise, site = beside_dips(wave=0.05)
    # The wave is a drift, and the dips are too far apart to tell a drift from their own noise.
    assert np.hypot(noise.absolute, noise.drift) > 0.03 and not len(suspects({"c": noise}))
    assert (
        noise.readings.worth[site == 0].sum() < 300 and (noise.readings.worth[site > 0] == 1).all()
    )


def test_a_spike_does_not_change_a_loggers_scatter():
    time, gaps = np.arange(4000.0), np.random.default_rng(1).normal(0, 0.01, 4000)
    gaps[100] = 50
    scatter, effective = logger_noise(np.zeros(4000, int), time // 100, time, gaps)
    assert (scatter[0], effective[0]) == pytest.approx((0.01, 0.01), rel=0.05)
