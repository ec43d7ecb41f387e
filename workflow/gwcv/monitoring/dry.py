"""A water level recorded as "dry" says that the head is below the bottom of the well."""

from dataclasses import replace

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.samples import Samples
from gwcv.monitoring.wells import Wells


def with_dry_bounds(
    samples: Samples, wells: Wells, grid: Grid, ledger: Ledger, from_earlier_levels: bool
) -> Samples:
    """Give each dry reading, whose value is NaN so far, the highest head that it allows.

    That is the bottom of the screen. Where the wells table does not give it, the well may end
    anywhere in its layer, so the layer's bottom would claim far too much. All that is known then
    is that the well reaches into the layer, and reaches every level that was measured in it.
    """
    dry = np.isnan(samples.value)
    if not dry.any():
        return samples
    unknown = np.isnan(wells.screen_bottom)
    bounds = np.where(unknown, grid.top.flat[wells.lowest_cells], wells.screen_bottom)
    value = np.where(dry, bounds[samples.well], samples.value)
    guessed = np.unique(samples.well[dry & unknown[samples.well]])
    for well in guessed if from_earlier_levels else ():
        rows = np.flatnonzero((samples.well == well) & (samples.variable == "head"))
        rows = rows[np.argsort(samples.time[rows])]
        value[rows] = np.where(dry[rows], np.minimum.accumulate(value[rows]), value[rows])
    ledger.note(f'Water levels recorded as "dry", each an upper bound on the head: {dry.sum():,}.')
    if len(guessed):
        ledger.note(
            f"The wells table gives no screen for {', '.join(wells.names[guessed])}, so the bound "
            "there is the top of the well's lowest layer"
            + (", or the lowest level measured before" if from_earlier_levels else "")
            + ". Give the bottom of each screen for a better one."
        )
    return replace(samples, value=value)
