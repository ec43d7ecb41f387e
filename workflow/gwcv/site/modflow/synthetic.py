"""Sample a known truth, with noise."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.errors import InputError
from gwcv.monitoring.samples import Samples
from gwcv.site.protocol import StudySite
from gwcv.study.variables import Variable, spoken


def schedule(wells: Mapping[Variable, np.ndarray], every: float, until: float) -> Samples:
    """Return a sample of each variable at each of its wells in every round, with no value yet."""
    times = every * np.arange(1, int(until / every * (1 + 1e-9)) + 1)
    parts = [np.meshgrid(name, numbers, times, indexing="ij") for name, numbers in wells.items()]
    variable, well, time = (np.concatenate(part, axis=None) for part in zip(*parts, strict=True))
    return Samples(well, time, variable, np.zeros(len(time)), np.zeros(len(time), bool))


def sampled_truth(site: StudySite, grid: Grid, truth: np.ndarray) -> Samples:
    """Give each sample the value truth x (1 + relative z1) + absolute z2, or record it as dry.

    No concentration falls below zero.
    """
    samples, settings, exact = site.samples, site.study.synthetic, truth[site.sample_rows]
    assert settings
    first, second = np.random.default_rng(settings.seed).standard_normal((2, len(samples)))
    values = exact
    for variable in site.study.variables.values():
        if level := settings.noise.of(variable):
            noisy = exact * (1 + level.relative * first) + level.absolute * second
            floor = 0 if variable.dimension == "concentration" else -np.inf
            values = np.where(samples.variable == variable, np.maximum(noisy, floor), values)
    dry = np.isnan(values)
    for row in np.flatnonzero(dry & (samples.variable != "head")):
        raise InputError(
            f"{site.wells.names[samples.well[row]]} is dry at time {samples.time[row]:g}, so it "
            f"gives no {spoken(samples.variable[row])} to sample. Deepen its screen, or list it in "
            "observations.exclude."
        )
    values = np.where(dry, site.wells.dry_levels(grid)[samples.well], values)
    return replace(samples, value=values, censored=dry)
