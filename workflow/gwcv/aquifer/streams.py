"""Streams that carry water from reach to reach, and exchange it with the cells beneath them.

The reaches, their links and the shapes of their channels are tables with named columns, which
compiled loops can read as they stand.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter

import numpy as np

from gwcv.aquifer.boundaries import WaterBody
from gwcv.aquifer.dual import Duals
from gwcv.aquifer.properties import Values, evaluated

REACH = np.dtype(
    [
        # A closed reach carries nothing and leaks nothing.
        ("closed", bool),
        ("bed_top", float),
        # The reach leaks no faster once the head has fallen below this.
        ("bed_bottom", float),
        # The bed's conductance is this, times its conductivity and its wetted perimeter.
        ("length_over_thickness", float),
        # This is NaN wherever the depth follows the flow.
        ("held_depth", float),
        # The channel is these rows of the stream's facets if it is surveyed, or else of its
        # ratings. It carries `flow_factor` times the flow that they give.
        ("surveyed", bool),
        ("first_row", int),
        ("row_count", int),
        ("flow_factor", float),
        # These are volumes in each unit of time. Runoff may be negative.
        ("rainfall", float),
        ("evaporation", float),
        ("runoff", float),
    ],
    align=True,
)
# Above `from_depth`, the flow and the width are each a coefficient times a power of the depth.
RATING = np.dtype(
    [(name, float) for name in ("from_depth", "flow", "flow_power", "width", "width_power")]
)
# A facet is a straight piece of a cross-section. Manning's equation is applied to each run of
# facets, which ends with one that has a `roughness`.
FACET = np.dtype([(name, float) for name in ("width", "low", "high", "roughness")])
LINK = np.dtype([("source", int), ("target", int), ("rule", int), ("amount", float)])


class Taking(IntEnum):
    """The rule by which a link takes water from what earlier links have left of an outflow."""

    UP_TO = 0
    ALL_OR_NOTHING = 1
    EXCESS_OVER = 2
    FRACTION = 3
    # The shares come last, and divide what the diversions leave.
    SHARE = 4


@dataclass(frozen=True)
class Stream(WaterBody):
    """A network of `reaches`. Each has one unknown, which is its inflow from the others.

    The entries are the reaches that are `touching` a cell, and each has a `bed_conductivity`.
    Every reach has a specified `inflow` at its head. `order` lists the reaches so that each comes
    after those that feed it, and the `links` follow the order of their sources. The entries and
    the ends of the links are the same in every period.

    Programs differ over a reach that is asked for more water than it has. If the stream
    `draws_shortfall`, such a reach takes the rest from an aquifer that stands above its bed, and a
    held depth falls to zero while no water arrives. If its program `misplaces_trickles`, a reach
    with almost no depth may give the aquifer more water than it loses. If it `blurs_trickles`, its
    search for such a depth stops short.
    """

    touching: np.ndarray
    bed_conductivity: Values
    inflow: Values
    reaches: np.ndarray
    ratings: np.ndarray
    facets: np.ndarray
    order: np.ndarray
    links: np.ndarray
    draws_shortfall: bool = False
    misplaces_trickles: bool = False
    blurs_trickles: bool = False

    def anchors(self, properties: Duals) -> np.ndarray:
        leaks = evaluated(self.bed_conductivity, properties).value > 0
        return self.cells[leaks & ~self.reaches["closed"][self.touching]]


def table(kind: np.dtype, count: int, **columns: np.ndarray | float) -> np.ndarray:
    """Make a table of this kind from its columns. Any that is not given is zero."""
    made = np.zeros(count, kind)
    for name, values in columns.items():
        made[name] = values
    return made


def rectangles(widths: np.ndarray) -> np.ndarray:
    """Return a rating for each wide channel, from Manning's equation with a roughness of one."""
    return table(RATING, len(widths), flow=widths, flow_power=5 / 3, width=widths)


def facets_between(
    stations: np.ndarray, heights: np.ndarray, roughness: Sequence[float] | np.ndarray
) -> np.ndarray:
    """Return the facets that join the points of a cross-section."""
    low, high = np.sort([heights[:-1], heights[1:]], axis=0)
    widths = np.abs(np.diff(stations))
    return table(FACET, len(low), width=widths, low=low, high=high, roughness=np.array(roughness))


def downstream_order(count: int, links: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the orders of the reaches and of the links, or None if water runs in a circle.

    The diversions from one reach keep their order.
    """
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(count), ()))
    for source, target in links[["source", "target"]].tolist():
        sorter.add(target, source)
    try:
        order = np.array(list(sorter.static_order()), int)
    except CycleError:
        return None
    return order, np.lexsort((links["rule"] == Taking.SHARE, np.argsort(order)[links["source"]]))
