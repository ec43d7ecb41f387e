"""Lakes, with the shapes of their basins and their outlets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.pools import Pools


@dataclass(frozen=True)
class LakeTable:
    """A lake's `volume` and `surface` area at some rising `levels`.

    A lake that lies within one cell also has the `wetted` area of its bed. It has one contact,
    whose conductance is for a unit of that area, and it catches rain on its greatest surface.
    """

    levels: np.ndarray
    volume: np.ndarray
    surface: np.ndarray
    wetted: np.ndarray | None = None


@dataclass(frozen=True)
class Outlets:
    """Each outlet takes water from its `source` to its `target`, which is -1 outside the lakes.

    Its flow is a given `rate`, plus a `coefficient` times the depth over its `sill` to a `power`.
    """

    source: np.ndarray
    target: np.ndarray
    rate: np.ndarray
    coefficient: np.ndarray
    sill: np.ndarray
    power: np.ndarray


@dataclass(frozen=True)
class Lakes(Pools):
    """`rainfall` and `evaporation` are depths in a unit of time, and the other flows are volumes.

    A lake takes its shape from its table if it has one in `tables`. Otherwise it covers the
    `plan_area` of each of its entries, which is zero at the sides, as it rises through the contact.

    Each entry also has a whole `bed_area`, and its cell may have a `water_table`. These two serve
    only to report how much of the bed is wet.
    """

    plan_area: np.ndarray
    bed_area: np.ndarray
    water_table: np.ndarray
    tables: Mapping[int, LakeTable]
    rainfall: np.ndarray
    evaporation: np.ndarray
    runoff: np.ndarray
    inflow: np.ndarray
    withdrawal: np.ndarray
    outlets: Outlets

    @property
    def regulated(self) -> np.ndarray:
        spilling = self.outlets.source[self.outlets.coefficient > 0]
        return np.isin(np.arange(len(self.start)), spilling) | (self.evaporation > self.rainfall)
