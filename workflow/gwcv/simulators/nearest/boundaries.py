"""Fit an aquifer's boundaries to its dry cells, and stand in for the omitted ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gwcv.aquifer.boundaries import (
    Boundary,
    BoundaryEntries,
    GeneralHeadBoundary,
    ReducedWellBoundary,
    WaterBody,
    WellBoundary,
)
from gwcv.aquifer.model import Aquifer
from gwcv.simulators.nearest.survey import Survey

# A stand-in's conductance as a multiple of its cell's transmissivity. A lake's stage follows the
# aquifer, so it hardly holds the heads at all. Boundaries of other natures give a fixed flow.
_GRIP = {"fixed head": 100.0, "general head": 1.0, "river": 1.0, "lake": 0.001}
# A well that stops when its cell dries is taken to slow down over this share of the cell.
_RAMP = 0.02


def simpler_label(aquifer: Aquifer, label: str) -> str:
    """Return the label under which the simpler aquifer has this boundary, or its stand-in.

    A stand-in takes over the label, and so any sources of solute, only if it is of the same type.
    """
    omitted = aquifer.omitted_boundaries.get(label)
    is_alike = not omitted or omitted.nature in ("well", "general head")
    return label if is_alike else f"stand-in for {label}"


def with_stand_ins(aquifer: Aquifer, survey: Survey, transmissivity: np.ndarray) -> Aquifer:
    """Return the aquifer with a stand-in for each of its omitted boundaries."""
    cells, boundaries = aquifer.cells, dict(aquifer.boundaries)
    levels = np.where(np.isfinite(survey.heads), survey.heads, cells.bottom)
    # Each period takes the first survey that was made at its end or later, or else the last.
    moments = np.searchsorted(survey.periods[:-1], np.arange(len(aquifer.periods)))
    for label, omitted in aquifer.omitted_boundaries.items():
        stand_ins = [
            _stand_in(flows * cells.active, heads, transmissivity, _GRIP.get(omitted.nature))
            for flows, heads in zip(survey.flows[label], levels, strict=True)
        ]
        boundaries[simpler_label(aquifer, label)] = [stand_ins[moment] for moment in moments]
    return replace(aquifer, boundaries=boundaries, omitted_boundaries={})


def _stand_in(
    flows: np.ndarray, heads: np.ndarray, transmissivity: np.ndarray, grip: float | None
) -> Boundary:
    """Make a boundary that gives the surveyed flows at the surveyed heads."""
    cells = np.flatnonzero(np.nan_to_num(flows))
    if grip is None:
        return WellBoundary(cells, flows[cells])
    conductance = grip * transmissivity[cells]
    return GeneralHeadBoundary(cells, heads[cells] + flows[cells] / conductance, conductance)


def sunk(aquifer: Aquifer, wet: np.ndarray) -> Aquifer:
    """Move the boundaries that sink, and water bodies, from dry cells to the first wet one below.

    An entry with no wet cell beneath it stays where it is.
    """
    links, target = aquifer.connections, np.arange(len(wet))
    upper, lower = links.first[links.vertical], links.second[links.vertical]
    while (falls := ~wet[target[upper]] & wet[target[lower]]).any():
        target[upper[falls]] = target[lower[falls]]

    def moved(boundary: BoundaryEntries) -> BoundaryEntries:
        if boundary.sinks or isinstance(boundary, WaterBody):
            return replace(boundary, cells=target[boundary.cells])
        return boundary

    return _with_each(aquifer, moved)


def with_reduced_wells(aquifer: Aquifer) -> Aquifer:
    """Make the wells stop pumping as their cells dry, which under Newton they otherwise do not."""
    bottom, ramp = aquifer.cells.bottom, _RAMP * aquifer.cells.thickness * aquifer.cells.thins

    def reduced(well: BoundaryEntries) -> BoundaryEntries:
        if type(well) is WellBoundary:
            return ReducedWellBoundary(well.cells, well.rate, bottom[well.cells], ramp[well.cells])
        return well

    return _with_each(aquifer, reduced)


def _with_each(aquifer: Aquifer, change: Callable[[BoundaryEntries], BoundaryEntries]) -> Aquifer:
    """Change every boundary, in every period and step."""
    boundaries = {
        label: [replace(change(own), later=tuple(map(change, own.later))) for own in periods]
        for label, periods in aquifer.boundaries.items()
    }
    return replace(aquifer, boundaries=boundaries)
