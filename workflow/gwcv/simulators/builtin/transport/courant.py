"""The transport steps that divide one flow step, chosen as MT3DMS chooses them."""

from dataclasses import replace

import numpy as np

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.dual import Duals
from gwcv.aquifer.properties import of_species
from gwcv.aquifer.timing import transport_step_ends
from gwcv.aquifer.transport import Advection, TransportMedium
from gwcv.errors import RunError


def least_retardation(medium: TransportMedium, properties: Duals) -> float:
    """Return the least retardation of any species in any cell, since all share their steps."""
    names = [of_species("sorption", n) for n in range(len(medium.species))]
    if medium.bulk_density is None or not all(name in properties for name in names):
        return 1.0
    solids = medium.bulk_density[medium.active] / properties["porosity"].value[medium.active]
    return 1 + float(np.min([solids * properties[name].value[medium.active] for name in names]))


def courant_step(
    advection: Advection,
    links: Connections,
    flows: np.ndarray,
    pores: np.ndarray,
    active: np.ndarray,
) -> float:
    """Return the longest step without sorption. `links` and `flows` are the flow model's."""
    courant = min(advection.courant, 1) if advection.scheme == "TVD" else advection.courant
    if links.lattice:
        sides, axis = np.zeros((2, 3, links.cell_count)), links.axis
        sides[0, axis, links.first] = sides[1, axis, links.second] = flows
        # MT3DMS leaves out the first cell along each axis.
        by_axis = sides.reshape(2, 3, *links.lattice.shape)
        by_axis[:, 0, 0] = by_axis[:, 1, :, 0] = by_axis[:, 2, :, :, 0] = 0
        if advection.scheme == "TVD":
            through = np.abs(sides).max(axis=0).sum(axis=0)
        else:
            through = np.abs(sides.mean(axis=0)).max(axis=0)
    else:
        through = np.bincount(
            np.where(flows > 0, links.first, links.second), abs(flows), len(pores)
        )
    fastest = np.max(through[active] / pores[active], initial=0)
    return float(courant / fastest) if fastest else np.inf


def step_ends_within(
    medium: TransportMedium, period: int, span: tuple[float, float], longest: float
) -> np.ndarray:
    """Return the ends of the steps in a span of time. The Courant number allows the `longest`."""
    if medium.periods[period].steady:
        return np.array(span[1:] if span[1] > span[0] else ())
    stepping = medium.stepping[period]
    first = stepping.first or longest
    if medium.advection and medium.advection.scheme == "TVD":
        first, stepping = min(first, longest), replace(stepping, growth=1.0)
    ends = transport_step_ends(*span, first, stepping, medium.save_times)
    if ends is None:
        raise RunError(
            f"period {period + 1} needs more than the deck's {stepping.most_steps} "
            "transport steps. Raise MXSTRN, or set DT0, in the BTN package"
        )
    return np.array(ends)
