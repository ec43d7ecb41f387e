"""What each boundary package brings into the aquifer, given the head in its cells."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.decks.mf2005.boundaries import BED_BOTTOM
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.decks.mf2005.stresses import Evaporation
from gwcv.simulators.builtin.flow.conductance import chosen
from gwcv.simulators.builtin.numerics.dual import Dual

LEAKY = ("RIV", "DRN", "GHB")


@dataclass(frozen=True)
class Specified:
    cells: np.ndarray
    rate: Dual

    def inflow(self, head: Dual) -> Dual:
        return self.rate


@dataclass(frozen=True)
class Leaky:
    """A head below the `base` draws in no more than one at it."""

    cells: np.ndarray
    conductance: Dual
    level: Dual
    base: Dual | None

    def inflow(self, head: Dual) -> Dual:
        head = head[self.cells]
        if self.base:
            above = head.value > self.base.value
            head = chosen(above, head, 0.0) + chosen(~above, self.base, 0.0)
        return self.conductance * (self.level - head)


@dataclass(frozen=True)
class Evaporating:
    cells: np.ndarray
    given: Evaporation
    area: np.ndarray

    def inflow(self, head: Dual) -> Dual:
        height, depth = head[self.cells] - self.given.surface, self.given.depth
        full = height.value >= 0
        partly = ~full & (height.value > -depth)
        share = chosen(partly, height * (1 / np.where(partly, depth, 1.0)) + 1.0, full * 1.0)
        return share * (-self.given.rate * self.area)


Boundary = Specified | Leaky | Evaporating


class Inflows:
    def __init__(self, deck: Mf2005Deck, area: np.ndarray) -> None:
        self._recharge = deck.boundaries.recharge
        self._evaporation = deck.boundaries.evaporation
        self._area = area
        packages = filter(None, map(deck.boundaries.listed, ("WEL", *LEAKY)))
        self._lists = {package.kind: (package.periods, package.slots) for package in packages}
        self.are_linear = not (self._evaporation or {"RIV", "DRN"} & set(self._lists))

    def in_period(
        self, period: int, properties: Mapping[str, Dual], free: np.ndarray
    ) -> dict[str, Boundary]:
        """Nothing enters a cell that is not `free`."""
        found: dict[str, Boundary] = {}
        for kind, (lists, slots) in self._lists.items():
            listed, at = lists[period], slots[period]
            cells = listed.cells
            if not len(cells):
                found[kind] = Specified(cells, Dual(np.zeros(0)))
            elif kind == "WEL":
                found[kind] = Specified(cells, properties["pumping:WEL"][at] * free[cells])
            else:
                level = properties[f"level:{kind}"][at]
                base = level if kind == "DRN" else None
                base = Dual(listed.values[:, BED_BOTTOM]) if kind == "RIV" else base
                conductance = properties[f"conductance:{kind}"][at] * free[cells]
                found[kind] = Leaky(cells, conductance, level, base)
        if self._recharge:
            given = self._recharge[period]
            cells = given.cells
            rate = properties["recharge"][given.slots] if given.rate else Dual(np.zeros(len(cells)))
            found["RCH"] = Specified(cells, rate * (self._area[cells] * free[cells]))
        if self._evaporation:
            cells = self._evaporation[period].cells
            area = self._area[cells] * free[cells]
            found["EVT"] = Evaporating(cells, self._evaporation[period], area)
        return found
