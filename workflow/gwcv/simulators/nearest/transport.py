"""Replace the features of a transport medium that the built-in simulator lacks."""

from dataclasses import replace

import numpy as np

from gwcv.aquifer.boundaries import WellBoundary
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.transport import TransportMedium

# A flushed cell's water is replaced this many times in the shortest step.
_FLUSHES = 1e4
_FLUSHING_IN, _FLUSHING_OUT = "flushing in", "flushing out"


def with_simpler_transport(aquifer: Aquifer) -> Aquifer:
    """Return the aquifer with TVD in the place of particles, and with no least saturation."""
    near = replace(aquifer, transport_omissions=(), identity=None)
    if not (medium := aquifer.transport):
        return near
    if medium.advection and medium.advection.scheme == "particle tracking":
        # TVD's steps are the shorter.
        stepping = tuple(replace(rule, most_steps=10 * rule.most_steps) for rule in medium.stepping)
        advection = replace(medium.advection, scheme="TVD")
        medium = replace(medium, advection=advection, stepping=stepping)
    # Flushing would wash out any other species.
    if medium.frees_cells and len(medium.species) == 1:
        near, medium = _flushed(near, medium)
    return replace(near, transport=replace(medium, thinnest=0.0, frees_cells=False))


def _flushed(aquifer: Aquifer, medium: TransportMedium) -> tuple[Aquifer, TransportMedium]:
    """Flush each cell that is fixed for only a time with a pair of wells, one in and one out.

    The built-in simulator never frees a fixed cell. Wells cannot act where the head is fixed.
    """
    (species,), omitted = medium.species, aquifer.omitted_boundaries.values()
    held = [aquifer.fixed_cells, *(own.cells for own in omitted if own.nature == "fixed head")]
    staying = np.concatenate([species.sources[-1].fixed.cells, *held])
    steps = np.concatenate([period.steps for period in aquifer.periods])
    volume = medium.thickness * aquifer.cells.area
    rate = _FLUSHES * volume / steps[steps > 0].min(initial=np.inf)
    sources, flushed = [], []
    for given in species.sources:
        stays = np.isin(given.fixed.cells, staying)
        inflows = {**given.inflows, _FLUSHING_IN: given.fixed[~stays]}
        sources.append(replace(given, fixed=given.fixed[stays], inflows=inflows))
        flushed.append(given.fixed.cells[~stays])
    wells = {
        label: [WellBoundary(cells, sign * rate[cells]) for cells in flushed]
        for label, sign in ((_FLUSHING_IN, 1), (_FLUSHING_OUT, -1))
    }
    medium = replace(medium, species=(replace(species, sources=tuple(sources)),))
    return replace(aquifer, boundaries={**wells, **aquifer.boundaries}), medium
