"""Judge a model at its starting values, and find a second place to start if it is dry there.

A dry well gives a fit no slope to follow, and a pump that has dried lets the heads about it
recover, so a fit that starts there can settle on a false answer. The search for a second start
uses only where and when the samples were taken, and never their values.
"""

from collections.abc import Callable

import numpy as np

from gwcv.candidates.blocks import Candidate
from gwcv.errors import InputError, RunError
from gwcv.sentences import joined
from gwcv.site.protocol import StudySite
from gwcv.site.supply import SupplyWatch

# A higher K lifts the head at a pump, and a lower one lifts the mound under the recharge.
_FACTORS = (2, 1 / 2, 4, 1 / 4, 10, 1 / 10)
# The most runs that the search takes: for each factor, one of the samples and one of the pumps.
WETTER_RUNS = 2 * len(_FACTORS)


def check_signs(site: StudySite, starting: np.ndarray) -> None:
    """Refuse flows whose sign opposes the model's, as a record of baseflow opposes MODFLOW's."""
    samples = site.samples
    for n, gauge in zip(site.wells.features, site.study.gauges, strict=False):
        mine = (samples.well == n) & (samples.variable == "flow")
        opposed = samples.value[mine].sum() * np.nansum(starting[mine]) < 0
        if opposed and "positive" not in gauge.model_fields_set:
            raise InputError(
                f'The flows of gauge "{gauge.name}" average {samples.value[mine].mean():.4g}, but '
                f"the deck gives {np.nanmean(starting[mine]):.4g}, with flow into the aquifer "
                'positive. Set positive = "out" if yours are positive out of it, or "in" to '
                "confirm."
            )


def scaled_start(candidate: Candidate, factor: float) -> np.ndarray:
    """Return the starting parameters with K multiplied by `factor`, as far as the bounds allow."""
    start = candidate.start.copy()
    for block, part in candidate.parts:
        if block.property == "conductivity":
            start[part] += np.log10(factor)
    return np.clip(start, *candidate.bounds)


def dry_samples(site: StudySite, values: np.ndarray) -> str:
    """Write a sentence that names the wells at which these simulated samples are dry, if any."""
    wells = site.samples.well[np.isnan(values)]
    if not len(wells):
        return ""
    names = joined(site.wells.names[np.unique(wells)].tolist())
    return f"The model is dry at {names}, so it has no value for {len(wells):,} of the samples."


def wetter_factor(
    site: StudySite, starting: np.ndarray, may_search: Callable[[], bool] = lambda: True
) -> float | None:
    """Return the mildest factor on K that leaves the fewest samples and pumps dry in the record.

    `starting` holds the starting model's value for each sample. The result is None if nothing is
    dry there, if no factor helps, or if `may_search` forbids the runs.
    """
    if not (site.map and site.map.base.can_dry.any()):
        return None
    candidate, until = site.rungs[0].candidate, site.samples.time.max()
    watch = SupplyWatch(site.map.base, site.wells, until) if until else None
    pumps = site.base.watching(watch.probes) if watch and len(watch.cells) else None

    def dryness(factor: float) -> float:
        properties = candidate.properties(scaled_start(candidate, factor))
        (values,) = (
            [starting] if factor == 1 else site.simulator.run([properties], site.sample_rows)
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
    for factor in _FACTORS if least and may_search() else ():
        if least and (found := dryness(factor)) < least:
            best, least = factor, found
    return best
