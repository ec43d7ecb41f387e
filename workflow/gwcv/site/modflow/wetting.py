"""A second place to start the fits, for a model that is dry at its starting values.

A dry well gives a fit no slope to follow, and a pump that has dried lets the heads about it
recover, so a fit that starts there can settle on a false answer. The search uses only where and
when the samples were taken, and never their values.
"""

import numpy as np

from gwcv.candidates.blocks import Candidate
from gwcv.comparison.fits import scaled_start
from gwcv.comparison.verdict import joined
from gwcv.errors import RunError
from gwcv.site.engine import Engine
from gwcv.site.modflow.reading import Site
from gwcv.site.modflow.supply import SupplyWatch

# A higher K lifts the head at a pump, and a lower one lifts the mound under the recharge.
_FACTORS = (2, 1 / 2, 4, 1 / 4, 10, 1 / 10)


def dry_samples(site: Site, values: np.ndarray) -> str:
    """A sentence that names the wells at which these simulated samples are dry, if any are."""
    wells = site.samples.well[np.isnan(values)]
    if not len(wells):
        return ""
    names = joined(site.wells.names[np.unique(wells)].tolist())
    return f"The model is dry at {names}, so it has no value for {len(wells):,} of the samples."


def wetter_factor(engine: Engine, candidate: Candidate, starting: np.ndarray) -> float | None:
    """The mildest factor on K that leaves the fewest dry samples and pumps during the record.

    `starting` holds the starting model's value for each sample. The result is None if nothing is
    dry there, or if no factor helps.
    """
    site = engine.site
    if not site.deck.can_dry.any():
        return None
    until = site.samples.time.max()
    watch = SupplyWatch(site.deck, site.wells, until) if until else None
    pumps = engine.watching(watch.probes) if watch and len(watch.cells) else None

    def dryness(factor: float) -> float:
        properties = candidate.properties(scaled_start(candidate, factor))
        (values,) = (
            [starting] if factor == 1 else engine.simulator.run([properties], site.sample_rows)
        )
        if isinstance(values, RunError):
            return np.inf
        count = np.isnan(values).sum()
        if watch and pumps:
            (values,) = pumps.run([properties], np.arange(len(watch.probes)))
            if isinstance(values, RunError):
                return np.inf
            supply = watch.read(values, properties)
            count += (supply.shortfall > supply.asked / 2).any(axis=0).sum()
        return float(count)

    best, least = None, dryness(1)
    for factor in _FACTORS:
        if least and (found := dryness(factor)) < least:
            best, least = factor, found
    return best
