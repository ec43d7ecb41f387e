"""What flow hands to transport: all that MODFLOW's link file holds for one flow step."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.simulators.builtin.numerics.dual import Dual


@dataclass(frozen=True)
class Exchange:
    """One package's flow into the aquifer for each of its entries, in the deck's order.

    RCH and EVT have an entry for each row and column, and CHD one for each fixed cell.
    """

    cells: np.ndarray
    inflow: Dual


@dataclass(frozen=True)
class FlowField:
    """Heads and flows, in volume per time, at the end of a flow step counted from zero.

    `across_faces` follows `Faces` over the active cells. `released` is each cell's inflow from
    storage, and None in a steady period. `saturated` is each cell's saturated thickness, and None
    if no layer is convertible. A steady period's steps share their Dual objects.
    """

    period: int
    step: int
    head: Dual
    across_faces: Dual
    exchanges: Mapping[str, Exchange]
    released: Dual | None = None
    saturated: Dual | None = None
