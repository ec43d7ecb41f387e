"""The flow model hands these flows to transport in each flow step."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.dual import Dual


@dataclass(frozen=True)
class Exchange:
    """One boundary's flow into the aquifer, for each of its entries in order."""

    cells: np.ndarray
    inflow: Dual


@dataclass(frozen=True)
class FlowField:
    """The flows, in volume per time, at the end of a flow step.

    `flows` follows the aquifer's connections. `released` is each cell's inflow from storage, and
    None in a steady period. `saturated` is each cell's saturated thickness, and None if every
    cell is confined. `dry` marks the cells that hold no water. Steps with the same flows share
    one field.
    """

    flows: Dual
    exchanges: Mapping[str, Exchange]
    released: Dual | None
    saturated: Dual | None
    dry: np.ndarray
