"""Translate a MODFLOW-2005 deck into an Aquifer, and name whatever cannot be translated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gwcv.aquifer.boundaries import (
    BoundaryEntries,
    FixedHeadSetting,
    RechargeBoundary,
    ReducedWellBoundary,
    WellBoundary,
)
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer, Omissions, OmittedBoundary
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Drawn, Property, Values
from gwcv.aquifer.returning_drains import ReturningDrainBoundary
from gwcv.aquifer.transport import TransportMedium
from gwcv.decks.mf2005 import deep_wells, streams
from gwcv.decks.mf2005.boundaries import Boundaries
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.fixed_heads import FIXED_LEVEL
from gwcv.decks.mf2005.formulation import flow_cells, flow_rules, omitted_options
from gwcv.decks.mf2005.layers import LayerProperties
from gwcv.decks.mf2005.link_file import clear_of_drying, link_omissions
from gwcv.decks.mf2005.lists import CellList, ListPackage
from gwcv.decks.mf2005.loading import LINK_KINDS
from gwcv.decks.mf2005.solvers import FLOW_SOLVERS
from gwcv.decks.mf2005.wells import read_ramp
from gwcv.decks.mt3d.medium import transport_medium, transport_omissions
from gwcv.decks.mt3d.model import TRANSPORT_PACKAGES, Mt3dModel
from gwcv.decks.packages import LISTED_KINDS, Translated, omitted_boundaries
from gwcv.decks.text.arrays import Units

# These only report, and stop the program if they ask about a period that was cut off.
REPORTING_PACKAGES = frozenset(
    {"OC", "HOB", "RVOB", "GBOB", "DROB", "CHOB", "STOB", "HYD", "TOB", *LINK_KINDS}
)
_TRANSLATED = {
    *("LIST", "DIS", "BAS6", "LPF", "UPW", "BCF6", "MULT", "ZONE", "PVAL", *FLOW_SOLVERS),
    *("CHD", "RCH", "EVT", "ETS", "DRT", "FHB", "HFB6", *LISTED_KINDS),
    *("SFR", "GAGE", "MNW2", "MNWI"),
}


def _other_packages(present: frozenset[str], translated: set[str]) -> list[str]:
    return [f"the {kind} package" for kind in sorted(present - translated - REPORTING_PACKAGES)]


def _returning_drains(
    package: ListPackage, listed: CellList, slots: np.ndarray
) -> ReturningDrainBoundary:
    """Make a period's drains, followed by an entry for each cell that receives their water."""
    returning, receiving, shares = package.returns(listed)
    entries = np.append(np.arange(len(slots)), returning)
    level = Drawn("level:DRT", slots[entries])
    conductance = Drawn("conductance:DRT", slots[entries], np.append(np.ones(len(slots)), -shares))
    cells = np.append(listed.cells, receiving)
    return ReturningDrainBoundary(cells, level, conductance, listed.cells[entries])


@dataclass(frozen=True)
class Mf2005Translator:
    """The parts of a deck. Each private method makes one field of its Aquifer, on first use."""

    deck: Outline
    units: Units
    layout: Discretisation
    layers: LayerProperties
    stresses: Boundaries
    transport: Mt3dModel | None

    def aquifer(self, identity: object) -> Aquifer:
        """Return the Aquifer, without reading any more of the deck."""
        return Aquifer(
            self.layout.periods,
            partial(getattr, self, "_cells"),
            self._connections,
            self._properties,
            self._boundaries,
            self._fixed_heads,
            partial(getattr, self.stresses, "barriers"),
            self._medium,
            omissions=self._omissions,
            transport_omissions=self._transport_omissions,
            omitted_boundaries=self._omitted_boundaries,
            rules=flow_rules(self.units, self.layout, self.layers),
            identity=identity,
        )

    @cached_property
    def _bodies(self) -> dict[str, Translated]:
        """The packages that have unknowns of their own."""
        units, found = self.units, {}
        if "SFR" in units.packages:
            found["SFR"] = streams.translated(self.deck, units.fork(), self.layout)
        if "MNW2" in units.packages:
            fixed = self.stresses.fixed_cells
            found["MNW2"] = deep_wells.translated(units.fork(), self.layout, self._cells, fixed)
        return found

    @cached_property
    def _cells(self) -> Cells:
        return flow_cells(self.layout, self.layers)

    @cached_property
    def _ramp(self) -> float:
        if not self.units.packages >= {"UPW", "WEL"}:
            return 0.0
        return read_ramp(self.units.fork(), self.layout)

    @cached_property
    def _unread(self) -> list[str]:
        return [k for k in self.stresses.unread if k != "WEL" or not self.stresses.well_tables]

    def _connections(self) -> Connections:
        return self.layout.grid.connections().among(self.layout.grid.active.ravel())

    def _properties(self) -> dict[str, Property]:
        # If only MODFLOW can read the CHD package, the deck does not offer even BAS's fixed heads.
        return {FIXED_LEVEL: self.stresses.fixed_heads.level, **self.deck.properties}

    def _boundaries(self) -> dict[str, Sequence[BoundaryEntries]]:
        found: dict[str, Sequence[BoundaryEntries]] = {}
        for package in filter(None, map(self.stresses.listed, [*LISTED_KINDS, "DRT"])):
            lists = zip(package.periods, package.slots, strict=True)
            found[package.kind] = [self._listed(package, *period) for period in lists]
        if tables := self.stresses.well_tables:
            found["WEL"] = tables.boundaries(self._wells)
        if timed := self.stresses.flows_and_heads:
            found["FHB"] = timed.boundaries
        found["RCH"] = [
            RechargeBoundary(
                rain.cells,
                Drawn("recharge", rain.slots) if rain.rate else np.zeros(len(rain.cells)),
                sinks=rain.sinks,
            )
            for rain in self.stresses.recharge
        ]
        found |= self.stresses.evaporation
        found |= {label: body.periods for label, body in self._bodies.items()}
        return {label: periods for label, periods in found.items() if periods}

    def _listed(self, package: ListPackage, listed: CellList, slots: np.ndarray) -> BoundaryEntries:
        """Make the boundary of one period's list."""
        if package.kind == "DRT":
            return _returning_drains(package, listed, slots)
        if package.kind == "WEL":
            return self._wells(listed.cells, Drawn("pumping:WEL", slots))
        kind = LISTED_KINDS[package.kind]
        constants = listed.values.T[len(kind.properties) + np.arange(kind.constants)]
        made: BoundaryEntries = kind.made(package.kind, listed.cells, slots, constants)
        return made

    def _wells(self, cells: np.ndarray, rate: Values) -> WellBoundary:
        own = self._cells
        if not (self._ramp and self.layers.thins.any()):
            return WellBoundary(cells, rate)
        ramp = self._ramp * (own.top[cells] - own.bottom[cells]) * own.thins[cells]
        return ReducedWellBoundary(cells, rate, own.bottom[cells], ramp)

    def _fixed_heads(self) -> dict[str, list[FixedHeadSetting]]:
        return {"CHD": self.stresses.fixed_settings} if len(self.stresses.fixed_cells) else {}

    def _medium(self) -> TransportMedium | None:
        medium = transport_medium(self.transport) if self.transport else None
        upstream = flow_rules(self.units, self.layout, self.layers).upstream
        if not (medium and upstream):
            return medium
        rates = self.stresses.properties.get("pumping:WEL")
        return clear_of_drying(medium, self._cells, upstream.smoothing, rates, self._ramp)

    def _omitted_boundaries(self) -> dict[str, OmittedBoundary]:
        omitted = set(self._unread)
        if "FHB" in omitted:
            # Its heads share the budget of the other fixed heads.
            omitted.add("CHD")
        omitted |= {label for label, body in self._bodies.items() if not body.periods}
        return omitted_boundaries(self.deck.flow_packages, _TRANSLATED - omitted)

    def _omissions(self) -> Omissions:
        parts = _other_packages(self.units.packages, _TRANSLATED)
        options = omitted_options(self.units, self.layout, self.layers)
        for body in self._bodies.values():
            (options if body.periods else parts).extend(body.omitted)
        inputs = list(map(self._why_unread, self._unread))
        if timed := self.stresses.flows_and_heads:
            inputs += timed.omitted
        if tables := self.stresses.well_tables:
            inputs += tables.omitted
        return Omissions(parts, options, inputs)

    def _why_unread(self, kind: str) -> str:
        if fault := self.stresses.faults.get(kind):
            return f"{kind} input that gwcv cannot read ({fault})"
        return f"{kind} input from tables or a shared data file"

    def _transport_omissions(self) -> list[str]:
        if not self.transport:
            return []
        found = _other_packages(self.transport.packages, TRANSPORT_PACKAGES)
        found += transport_omissions(self.transport, self.layout, self.stresses)
        parts = self.units.packages, self.layout, self.layers, self.stresses, self._cells
        return found + link_omissions(*parts)
