"""Sample a known truth, with noise."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gwcv.monitoring.samples import Samples
from gwcv.noise.residuals import Noise
from gwcv.study.variables import dimension


def schedule(wells: Mapping[str, np.ndarray], every: float, until: float) -> Samples:
    """Each variable's wells at every round, with no values yet."""
    times = every * np.arange(1, int(until / every * (1 + 1e-9)) + 1)
    parts = [np.meshgrid(name, numbers, times, indexing="ij") for name, numbers in wells.items()]
    variable, well, time = (np.concatenate(part, axis=None) for part in zip(*parts, strict=True))
    return Samples(well, time, variable, np.zeros(len(time)), np.zeros(len(time), bool))


def with_noise(plan: Samples, truth: np.ndarray, noise: Mapping[str, Noise], seed: int) -> Samples:
    """truth x (1 + relative z1) + absolute z2; no concentration falls below zero."""
    first, second = np.random.default_rng(seed).standard_normal((2, len(plan)))
    values = truth.copy()
    for variable, level in noise.items():
        noisy = truth * (1 + level.relative * first) + level.absolute * second
        floor = 0 if dimension(variable) == "concentration" else -np.inf
        values = np.where(plan.variable == variable, np.maximum(noisy, floor), values)
    return replace(plan, value=values)
