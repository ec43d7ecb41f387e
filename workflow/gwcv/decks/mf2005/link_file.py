"""Tell where the link file does not give MT3DMS the flows that the flow model found."""

from dataclasses import replace

import numpy as np

from gwcv.aquifer.cells import Cells
from gwcv.aquifer.properties import Property
from gwcv.aquifer.transport import TransportMedium
from gwcv.decks.mf2005.boundaries import Boundaries
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.layers import LayerProperties

# The link file has a saturated thickness that UPW has not smoothed. In a cell that is saturated to
# this many times the smoothing, the two differ by a thousandth.
_CLEAR_OF_SMOOTHING = 500


def link_omissions(
    packages: frozenset[str],
    layout: Discretisation,
    layers: LayerProperties,
    stresses: Boundaries,
    cells: Cells,
) -> list[str]:
    """Name each case in which transport would not run on the flow model's own flows."""
    drains, timed, is_upw = stresses.listed("DRT"), stresses.flows_and_heads, "UPW" in packages
    starts_dry = (cells.active & cells.are_dry(cells.starting_head)).any()
    held = [period.steady and len(period.steps) > 1 for period in layout.periods]
    ramps = [setting.end is not None for setting in stresses.fixed_heads.settings]
    cases = {
        "with the SFR package": "SFR" in packages,
        "with the MNW2 package": "MNW2" in packages,
        "with NOVFC, which the link file ignores": (
            "NOVFC" in layers.options and layers.converts[1:].any()
        ),
        "under fixed heads that move within a steady period": np.logical_and(held, ramps).any(),
        "under FHB tables and a steady period of several steps": (
            timed and timed.varies and any(held)
        ),
        "with confining beds among three or more UPW layers, which the link file misplaces": (
            is_upw and layout.confining_beds.any() and len(layers.thins) > 2
        ),
        "with UPW cells that start a transient model dry": (
            is_upw and starts_dry and not layout.periods[0].steady
        ),
        "with WEL tables, which the link file ignores": stresses.well_tables,
        "with DRT's return flows": drains and len(drains.returns(drains.entries)[0]),
        "with ETS, whose flows the link file has out of order": "ETS" in packages,
    }
    return [f"transport {case}" for case, is_met in cases.items() if is_met]


def clear_of_drying(
    medium: TransportMedium, cells: Cells, smoothing: float, rates: Property | None, ramp: float
) -> TransportMedium:
    """Raise the medium's least saturation to where UPW's link file is true to its flows.

    The link file reduces any injection among the wells' `rates` below the share `ramp` of its cell,
    although the flow model reduces only pumping.
    """
    least = np.full(len(cells), min(_CLEAR_OF_SMOOTHING * smoothing, 1.0))
    if rates:
        injected = rates.cells[rates.values > 0]
        least[injected] = np.maximum(least[injected], ramp)
    return replace(medium, thinnest=np.maximum(medium.thinnest, least * cells.thins))
