"""Sample a known truth, with noise."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.monitoring.samples import Samples
from gwcv.monitoring.wells import Wells
from gwcv.site.modflow.horizon import MOST_CURVE_VALUES
from gwcv.site.modflow.network import at_every_time
from gwcv.site.protocol import StudySite
from gwcv.study.calendar import Calendar
from gwcv.study.schema import Study
from gwcv.study.variables import Variable, spoken


def schedule(
    study: Study, deck: Deck, wells: Wells, calendar: Calendar, ends: Mapping[Variable, float]
) -> Samples:
    """Return a sample of each variable at each of its wells in every round, with no value yet."""
    assert study.synthetic
    every = study.synthetic.every
    until = calendar.model_time(study.synthetic.until, "synthetic.until")
    if not 1 <= until / every <= MOST_CURVE_VALUES / len(wells.names):
        raise InputError(
            f"synthetic.every gives no samples, or over {MOST_CURVE_VALUES:,}. Change it or "
            "synthetic.until."
        )
    if until > min(ends.values()) * (1 + TIME_TOLERANCE):
        raise InputError(
            f"synthetic.until is time {until:g}, but the deck ends at {min(ends.values()):g}. "
            "Make it earlier."
        )
    unsampled = [wells.number(point.name, "forecast.points") for point in study.forecast.points]
    places = {v: np.setdiff1d(wells.simulated(deck, v), unsampled) for v in ends}
    times = every * np.arange(1, int(until / every * (1 + 1e-9)) + 1)
    variable, well, time = at_every_time(places, times)
    unknown = np.full(len(time), np.nan)
    return Samples(well, time, variable, np.zeros(len(time)), np.zeros(len(time), bool), unknown)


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
