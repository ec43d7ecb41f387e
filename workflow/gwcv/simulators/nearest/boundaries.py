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
from gwcv.aquifer.model import Aquifer, Nature
from gwcv.simulators.nearest.survey import GIVEN, Survey

# A stand-in's conductance where no survey shows it, as a multiple of its cell's transmissivity. A
# lake's stage follows the aquifer, so it hardly holds the heads at all.
_GRIP = {"fixed head": 100.0, "general head": 1.0, "river": 1.0, "lake": 0.001, "other": 1e-6}
# A head shows little if it moves by less than this share of the usual, or of the heads' range.
_OF_USUAL, _OF_RANGE = 0.03, 1e-4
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
    """Stand in for each omitted boundary with one that gives its surveyed flows at those heads."""
    cells, boundaries = aquifer.cells, dict(aquifer.boundaries)
    levels = np.where(np.isfinite(survey.heads), survey.heads, cells.bottom)
    # Each period takes the first survey that was made at its end or later, or else the last.
    moments = np.searchsorted(survey.periods[:-1], np.arange(len(aquifer.periods)))
    for label, omitted in aquifer.omitted_boundaries.items():
        flows, stand_ins = survey.flows[label] * cells.active, list[Boundary]()
        for moment, own in enumerate(map(np.flatnonzero, flows)):
            flow = flows[moment, own]
            if omitted.nature == "well":
                stand_ins.append(WellBoundary(own, flow))
                continue
            conductance = _conductance(survey, label, omitted.nature, moment, transmissivity)[own]
            level = levels[moment, own] + flow / conductance
            stand_ins.append(GeneralHeadBoundary(own, level, conductance))
        boundaries[simpler_label(aquifer, label)] = [stand_ins[moment] for moment in moments]
    return replace(aquifer, boundaries=boundaries, omitted_boundaries={})


def _conductance(
    survey: Survey, label: str, nature: Nature, moment: int, transmissivity: np.ndarray
) -> np.ndarray:
    """Return how fast an omitted boundary's flow into each cell falls as the head there rises."""
    usual, heads = _GRIP[nature] * transmissivity, survey.heads[moment]
    if nature in GIVEN or not survey.nudged:
        return usual
    flows = survey.flows[label][moment]
    rise = np.nan_to_num(survey.nudged.heads[moment] - heads)
    fall = flows - survey.nudged.flows[label][moment]
    if nature == "other":
        # What the soil lets through follows the weather, and only what it draws follows the head.
        fall *= flows < 0
    wet = np.isfinite(heads)
    doubt = _OF_USUAL**2 * np.mean(rise[wet] ** 2) + (_OF_RANGE * np.ptp(heads[wet])) ** 2 + 1e-30
    found = (fall * rise + doubt * usual) / (rise**2 + doubt)
    return np.clip(found, *(limit(_GRIP.values()) * transmissivity for limit in (min, max)))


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
