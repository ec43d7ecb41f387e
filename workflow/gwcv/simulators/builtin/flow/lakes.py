"""The water balance of lakes."""

from collections.abc import Mapping, Sequence

import numpy as np

from gwcv.aquifer.boundaries import ramp_share
from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.lakes import Lakes
from gwcv.simulators.builtin.flow.bodies import BodyState
from gwcv.simulators.builtin.flow.pools import PoolTerm, at_least, at_most, either, summing
from gwcv.simulators.protocol import NotCovered

# The place of a value, and the points of the curve that gives it from a level.
_Curve = tuple[int, np.ndarray, np.ndarray]


class LakeTerm(PoolTerm):
    """A lake exchanges no water with a cell whose head is fixed."""

    noun = "lake"
    _pools: Lakes

    def __init__(self, body: Lakes, properties: Duals, free: np.ndarray) -> None:
        super().__init__(body, properties, free)
        count, tables = len(body.start), body.tables.items()
        self._leaving = summing(body.outlets.source, count)
        self._arriving = summing(body.outlets.target, count)
        self._surfaces = [(n, table.levels, table.surface) for n, table in tables]
        # Above its table a lake has upright sides, which one more point far up describes.
        far = 1e3 * self._size
        self._volumes = [
            (
                n,
                np.append(table.levels, table.levels[-1] + far),
                np.append(table.volume, table.volume[-1] + far * table.surface[-1]),
            )
            for n, table in tables
        ]
        self._beds: list[_Curve] = []
        self._stored = b"", Dual(np.zeros(0))
        self._catchment = np.full(count, np.nan)
        for n, table in tables:
            if table.wetted is not None:
                self._beds.append((int(np.argmax(body.owner == n)), table.levels, table.wetted))
                self._catchment[n] = table.surface[-1]

    @staticmethod
    def _feeding(body: Lakes) -> tuple[np.ndarray, np.ndarray]:
        source, target = body.outlets.source, body.outlets.target
        fed, feeders = np.unique([target, source], axis=1)
        between = (fed >= 0) & (fed != feeders)
        return fed[between], feeders[between]

    def _wet_share(self, head: Dual, level: Dual, thins: np.ndarray) -> Dual:
        """Return the wet share of each contact, or for an embedded lake the wet area of its bed."""
        bed = self._pools.contacts
        top = bed.bottom + bed.height
        wet = self._wet_level(at_most(head, top), at_most(level, top)).where(thins, top)
        share = ramp_share(wet - bed.bottom, bed.height).where(wet.value < top, 1.0)
        return _looked_up(wet, self._beds, share)

    def _conductance(self, head: Dual, level: Dual) -> Dual:
        return self._full_conductance * self._wet_share(head, level, self._pools.contacts.thins)

    def _exchanges(self, head: Dual, level: Dual) -> list[Dual]:
        bottom = self._pools.contacts.bottom
        drop = at_least(head, bottom) - at_least(level, bottom)
        return [self._conductance(head, level) * drop * self._free]

    def _shape(self, level: Dual) -> tuple[Dual, Dual]:
        """Return each lake's surface area and volume."""
        lakes = self._pools
        surface = volume = Dual(np.zeros(len(lakes.start)))
        if len(lakes.tables) < len(lakes.start):
            depth = level[lakes.owner] - lakes.contacts.bottom
            covered = ramp_share(depth, lakes.contacts.height) * lakes.plan_area
            surface, volume = covered.mapped(self._by_pool), (covered * depth).mapped(self._by_pool)
        return _looked_up(level, self._surfaces, surface), _looked_up(level, self._volumes, volume)

    def _first_volume(self, before: Dual) -> Dual:
        """Return each lake's volume at the start of the step, which all its iterations share."""
        if before.slope is not None:
            return self._shape(before)[1]
        stored, key = self._stored, before.value.tobytes()
        if stored[0] != key:
            self._stored = stored = key, self._shape(before)[1]
        return stored[1]

    def _discharge(self, level: Dual) -> Dual:
        outlets = self._pools.outlets
        spilling = (level[outlets.source] - outlets.sill).power(outlets.power) * outlets.coefficient
        return (spilling + outlets.rate) * ~self._pools.idle[outlets.source]

    def _other_flows(self, state: BodyState, sums: list[Dual]) -> dict[str, Dual]:
        lakes, discharge = self._pools, self._discharge(state.own)
        surface, volume = self._shape(state.own)
        released = Dual(np.zeros(len(lakes.start)))
        if state.before is not None:
            released = (self._first_volume(state.before) - volume) * (self._floating / state.length)
        return {
            "rainfall": surface.where(np.isnan(self._catchment), self._catchment) * lakes.rainfall,
            "evaporation": surface * -lakes.evaporation,
            "runoff": Dual(lakes.runoff),
            "inflow": Dual(lakes.inflow),
            "withdrawal": Dual(-lakes.withdrawal),
            "outlet inflow": discharge.mapped(self._arriving),
            "outflow": discharge.mapped(self._leaving) * -1.0,
            "storage": released,
        }

    def flooded(self, state: BodyState) -> np.ndarray:
        """MODFLOW 6 keeps recharge and evaporation from under an idle lake too."""
        lakes = self._pools
        above = state.own.value[lakes.owner] > lakes.contacts.bottom
        return np.asarray((lakes.plan_area > 0) & (above | lakes.idle[lakes.owner]))

    def check(self, state: BodyState) -> None:
        """Also refuse a step in which MODFLOW 6 would ration a lake's losses, in its own order."""
        super().check(state)
        lakes = self._pools
        flows = {name: flow.value for name, flow in self._other_flows(state, []).items()}
        net = lakes.runoff + lakes.inflow + self._exchanged(state)[1][0].value
        first, last = (self._shape(at)[1].value for at in (state.before or state.own, state.own))
        left = []
        if state.before is not None:
            seeped = net + np.maximum(first, last) / state.length
            # Of the outlets, only those with a given rate are rationed, even if it is zero.
            spilt = flows["outflow"] * (self._leaving @ (lakes.outlets.coefficient == 0) > 0)
            taken = flows["withdrawal"] + flows["evaporation"] + spilt
            left += [seeped, seeped + flows["rainfall"] + taken]
        if lakes.contacts.upstream:
            # Its Newton terms ration by another rule, and then stall far from any balance.
            left.append(net + flows["rainfall"] + first / state.length)
        if any((water[~lakes.idle] < 0).any() for water in left):
            raise NotCovered("a lake loses more water in one time step than it holds")

    def readings(self, state: BodyState) -> Mapping[str, Dual]:
        lakes, (surface, volume) = self._pools, self._shape(state.own)
        level, bottom = state.own[lakes.owner], lakes.contacts.bottom
        # MODFLOW 6 reports the wet area by another rule than it uses for the conductance.
        thins = lakes.water_table | np.isfinite(self._catchment)[lakes.owner]
        conductance, head = self._conductance(state.head, level), state.head
        # Under a head above the bed, MODFLOW 6 reports the seepage to a level that may be below it.
        reported = at_least(level, np.where(head.value < bottom, bottom, -np.inf))
        return {
            **super().readings(state),
            "surface area": surface,
            "volume": volume,
            "outlet": self._discharge(state.own) * -1.0,
            "exchange": conductance * (reported - at_least(head, bottom)) * self._free,
            "conductance": conductance,
            "wetted area": self._wet_share(head, level, thins) * lakes.bed_area,
        }


def _looked_up(level: Dual, curves: Sequence[_Curve], others: Dual) -> Dual:
    """Replace some values by those on their curves, which are flat beyond their ends."""
    if not curves:
        return others
    value, gradient = np.full(len(level.value), np.nan), np.zeros(len(level.value))
    for place, levels, values in curves:
        value[place] = np.interp(level.value[place], levels, values)
        if 0 < (n := np.searchsorted(levels, level.value[place], "right")) < len(levels):
            gradient[place] = (values[n] - values[n - 1]) / (levels[n] - levels[n - 1])
    found = level.chained(value, gradient)
    return found if len(curves) == len(value) else either(others, np.isnan(value), found)
