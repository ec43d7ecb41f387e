"""Fit an aquifer's boundaries to the cells that stay wet, and stand in for the omitted ones."""

from dataclasses import replace

import numpy as np

from gwcv.aquifer.boundaries import (
    Boundary,
    BoundaryEntries,
    GeneralHeadBoundary,
    RiverBoundary,
    WellBoundary,
)
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.properties import Drawn
from gwcv.simulators.nearest.survey import Survey

# A stand-in's conductance as a multiple of its cell's transmissivity. A lake's stage follows the
# aquifer, so it hardly holds the heads at all. Boundaries of other natures give a fixed flow.
_GRIP = {"fixed head": 100.0, "general head": 1.0, "river": 1.0, "lake": 0.001}


def simpler_label(aquifer: Aquifer, label: str) -> str:
    """Return the label under which the simpler aquifer has this boundary, or its stand-in.

    A stand-in takes over the label, and so any sources of solute, only if it is of the same type.
    """
    omitted = aquifer.omitted_boundaries.get(label)
    is_alike = not omitted or omitted.nature in ("well", "general head")
    return label if is_alike else f"stand-in for {label}"


def with_simpler_boundaries(
    aquifer: Aquifer, survey: Survey, wet: np.ndarray, transmissivity: np.ndarray
) -> Aquifer:
    """Return the aquifer with no omitted boundaries, and with the rest fitted to the wet cells."""
    boundaries = {
        label: [_fitted(boundary, aquifer, wet) for boundary in periods]
        for label, periods in aquifer.boundaries.items()
    }
    # Each period takes the first survey that was made at its end or later, or else the last.
    moments = np.searchsorted(survey.periods[:-1], np.arange(len(aquifer.periods)))
    for label, omitted in aquifer.omitted_boundaries.items():
        stand_ins = [
            _stand_in(flows, heads, transmissivity, _GRIP.get(omitted.nature))
            for flows, heads in zip(survey.flows[label], survey.heads, strict=True)
        ]
        boundaries[simpler_label(aquifer, label)] = [stand_ins[moment] for moment in moments]
    return replace(aquifer, boundaries=boundaries, omitted_boundaries={})


def _stand_in(
    flows: np.ndarray, heads: np.ndarray, transmissivity: np.ndarray, grip: float | None
) -> Boundary:
    """Make a boundary that gives the surveyed flows at the surveyed heads."""
    cells = np.flatnonzero((flows != 0) & np.isfinite(heads) & (transmissivity > 0))
    if grip is None:
        return WellBoundary(cells, flows[cells])
    conductance = grip * transmissivity[cells]
    return GeneralHeadBoundary(cells, heads[cells] + flows[cells] / conductance, conductance)


def _fitted(boundary: BoundaryEntries, aquifer: Aquifer, wet: np.ndarray) -> BoundaryEntries:
    if isinstance(boundary, RiverBoundary) and isinstance(level := boundary.level, Drawn):
        own = aquifer.properties.get(level.name)
        if own and own.floor is not None:
            # The least stage that a fit may try is a hair above the bed, and serves as its bottom.
            floor, stage = own.floor[level.slots], own.values[level.slots]
            return replace(boundary, bottom=np.where(np.isfinite(floor), floor, stage))
    if not boundary.sinks:
        return boundary
    by_layer = wet.reshape(aquifer.cells.shape[0], -1)
    layer, place = np.divmod(boundary.cells, by_layer.shape[1])
    below = by_layer[:, place] & (np.arange(len(by_layer))[:, None] >= layer)
    layer = np.where(below.any(axis=0), below.argmax(axis=0), layer)
    return replace(boundary, cells=layer * by_layer.shape[1] + place)
