"""The water balance of wells that are open to several cells."""

from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.boundaries import ramp_share, smooth_step
from gwcv.aquifer.deep_wells import DeepWells, MultiNodeWells
from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.flow.bodies import BodyState
from gwcv.simulators.builtin.flow.pools import PoolTerm, at_least, at_most, either
from gwcv.simulators.protocol import NotCovered


def _limited(rate: np.ndarray, possible: Dual) -> Dual:
    """Cut each rate down to what is possible at the well's limit, but never reverse it."""
    return at_most(at_least(possible, rate.clip(None, 0)), rate.clip(0))


class DeepWellTerm(PoolTerm):
    """A well exchanges water with all its cells, including those whose heads are fixed."""

    noun = "multi-aquifer well"
    _pools: DeepWells

    def _conductance(self, head: Dual, level: Dual) -> Dual:
        screens = self._pools.contacts
        if not screens.thins.any():
            return self._full_conductance
        wet = self._wet_level(at_least(head, screens.bottom), at_least(level, screens.bottom))
        share = ramp_share(wet - screens.bottom, screens.height)
        return self._full_conductance * share.where(screens.thins, 1.0)

    def _exchanges(self, head: Dual, level: Dual) -> list[Dual]:
        """Return the flows into the wells and, if any has a limit, the flows at the limits."""
        wells, bottom = self._pools, self._pools.contacts.bottom
        conductance, drop = self._conductance(head, level), head - level
        if wells.falls_freely:
            falls = (level.value < bottom) | (head.value < bottom) & wells.contacts.thins
            into_well, into_cell = head - at_least(level, bottom), at_least(head, bottom) - level
            drop = either(either(into_well, drop.value > 0, into_cell), falls, drop)
        if np.isnan(wells.limit).all():
            return [conductance * drop]
        greatest = at_least(head, bottom) - np.fmax(wells.limit[wells.owner], bottom)
        return [conductance * drop, conductance * greatest]

    def _released(self, state: BodyState, level: Dual) -> Dual:
        """Return the rate at which each bore gives up water in coming to this level."""
        wells = self._pools
        if state.before is None:
            return Dual(np.zeros(len(wells.start)))
        last = at_least(at_most(state.before, wells.last_rim), wells.base)
        return (last - level) * (wells.area / state.length)

    def _rate(self, state: BodyState, sums: list[Dual]) -> Dual:
        wells, rate = self._pools, Dual(self._pools.rate)
        if (scaled := np.isfinite(wells.intake)).any():
            share = smooth_step(ramp_share(state.own - wells.intake, wells.ramp))
            rate *= either(share, wells.rate < 0, share * -1.0 + 1.0).where(scaled, 1.0)
        if sums:
            # MODFLOW 6 counts the bore's water against the yield, where it should add to it.
            possible = self._released(state, Dual(wells.limit)) - sums[0]
            rate = either(_limited(wells.rate, possible), np.isfinite(wells.limit), rate)
        return rate

    def _other_flows(self, state: BodyState, sums: list[Dual]) -> dict[str, Dual]:
        overflow, level = self._pools.overflow, state.own
        flows = {"rate": self._rate(state, sums), "overflow": Dual(np.zeros(len(level.value)))}
        if (flowing := overflow.conductance > 0).any():
            height = level - overflow.rim
            opening = smooth_step(ramp_share(height, overflow.ramp))
            flows["overflow"] = opening * height * -overflow.conductance
            level = at_most(level, np.where(flowing, overflow.rim, np.inf))
        return flows | {"storage": self._released(state, at_least(level, self._pools.base))}

    def readings(self, state: BodyState) -> Mapping[str, Dual]:
        level = state.own[self._pools.owner]
        return {
            **super().readings(state),
            "exchange": self._exchanges(state.head, level)[0] * self._free,
            "conductance": self._conductance(state.head, level),
        }


class MultiNodeWellTerm(PoolTerm):
    """The balance of wells that have no seepage face."""

    noun = "multi-node well"
    _pools: MultiNodeWells

    def _exchanges(self, head: Dual, level: Dual) -> list[Dual]:
        """Return the flows into the wells, and those that there would be at the wells' limits."""
        wells, screens = self._pools, self._pools.contacts
        share = ramp_share(head - screens.bottom, screens.height).where(screens.thins, 1.0)
        conductance, limit = self._full_conductance * share, np.nan_to_num(wells.limit)
        return [conductance * (head - level), conductance * (head - limit[wells.owner])]

    def _other_flows(self, state: BodyState, sums: list[Dual]) -> dict[str, Dual]:
        rate = self._pools.rate
        return {"rate": _limited(rate, sums[0] * -1.0).where(np.isfinite(self._pools.limit), rate)}

    def check(self, state: BodyState) -> None:
        super().check(state)
        wells = self._pools
        lowest = np.minimum(state.head.value, state.own.value[wells.owner])
        if ((lowest <= wells.cell_bottom) & ~wells.idle[wells.owner]).any():
            raise NotCovered("the water in a multi-node well falls below one of its cells")
