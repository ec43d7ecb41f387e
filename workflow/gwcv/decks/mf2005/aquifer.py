"""Translate a MODFLOW-2005 deck into an Aquifer, and name whatever cannot be translated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries, FixedHeadSetting, RechargeBoundary
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer, Omissions, OmittedBoundary
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Drawn, Property
from gwcv.aquifer.returning_drains import ReturningDrainBoundary
from gwcv.aquifer.transport import TransportMedium
from gwcv.decks.mf2005 import streams, wells
from gwcv.decks.mf2005.boundaries import Boundaries
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.fixed_heads import FIXED_LEVEL
from gwcv.decks.mf2005.formulation import flow_cells, flow_rules, omitted_options
from gwcv.decks.mf2005.layers import LayerFlow, LayerProperties
from gwcv.decks.mf2005.lists import CellList, ListPackage
from gwcv.decks.mf2005.loading import LINK_KINDS
from gwcv.decks.mf2005.solvers import FLOW_SOLVERS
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
    *("CHD", "RCH", "EVT", "ETS", "DRT", "FHB", "HFB6", "SFR", "GAGE", *LISTED_KINDS),
}
# MT3DMS takes a saturated thickness that NWT has not smoothed. In a cell that is saturated to this
# many times the smoothing, the two differ by a thousandth.
_CLEAR_OF_SMOOTHING = 500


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
            partial(flow_cells, self.layout, self.layers),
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
    def _streams(self) -> Translated:
        if "SFR" not in self.units.packages:
            return Translated()
        return streams.translated(self.deck, self.units.fork(), self.layout)

    @cached_property
    def _ramps(self) -> np.ndarray:
        if not (isinstance(self.layers, LayerFlow) and "WEL" in self.units.packages):
            return np.zeros(self.layout.grid.size)
        return wells.ramp_heights(self.units.fork(), self.layout, self.layers.newton)

    @cached_property
    def _tabled_wells(self) -> Translated | None:
        make = wells.well_maker(self.layout, self._ramps)
        return self.stresses.attempted("WEL", partial(wells.tabled_wells, make=make))

    @cached_property
    def _unread(self) -> list[str]:
        return [kind for kind in self.stresses.unread if kind != "WEL" or not self._tabled_wells]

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
        if self._tabled_wells:
            found["WEL"] = self._tabled_wells.periods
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
        found["SFR"] = self._streams.periods
        return {label: periods for label, periods in found.items() if periods}

    def _listed(self, package: ListPackage, listed: CellList, slots: np.ndarray) -> BoundaryEntries:
        """Make the boundary of one period's list."""
        if package.kind == "DRT":
            return _returning_drains(package, listed, slots)
        if package.kind == "WEL":
            make = wells.well_maker(self.layout, self._ramps)
            return make(listed.cells, Drawn("pumping:WEL", slots))
        kind = LISTED_KINDS[package.kind]
        constants = listed.values.T[len(kind.properties) + np.arange(kind.constants)]
        made: BoundaryEntries = kind.made(package.kind, listed.cells, slots, constants)
        return made

    def _fixed_heads(self) -> dict[str, list[FixedHeadSetting]]:
        settings, timed = self.stresses.fixed_heads.settings, self.stresses.flows_and_heads
        if not len(self.stresses.fixed_cells):
            return {}
        return {"CHD": timed.joined_to(settings) if timed else settings}

    def _medium(self) -> TransportMedium | None:
        medium = transport_medium(self.transport) if self.transport else None
        upstream = flow_rules(self.units, self.layout, self.layers).upstream
        if not (medium and upstream):
            return medium
        least = max(medium.thinnest, min(_CLEAR_OF_SMOOTHING * upstream.smoothing, 1.0))
        thinnest = np.full(self.layout.grid.size, least)
        if rates := self.stresses.properties.get("pumping:WEL"):
            # The link file reduces an injection as it does pumping, though the flow model does not.
            cells = rates.cells[rates.values > 0]
            thinnest[cells] = np.maximum(
                least, (self._ramps / self.layout.thickness.ravel())[cells]
            )
        thins = np.repeat(self.layers.thins, self.layout.grid.plan_size)
        return replace(medium, thinnest=thinnest * thins)

    def _omitted_boundaries(self) -> dict[str, OmittedBoundary]:
        omitted = set(self._unread)
        if "FHB" in omitted:
            # Its heads share the budget of the other fixed heads.
            omitted.add("CHD")
        if not self._streams.periods:
            omitted.add("SFR")
        return omitted_boundaries(self.deck.flow_packages, _TRANSLATED - omitted)

    def _omissions(self) -> Omissions:
        parts = _other_packages(self.units.packages, _TRANSLATED)
        options = omitted_options(self.units, self.layers)
        (options if self._streams.periods else parts).extend(self._streams.omitted)
        inputs = list(map(self._why_unread, self._unread))
        if timed := self.stresses.flows_and_heads:
            inputs += timed.omitted
        if self._tabled_wells:
            inputs += self._tabled_wells.omitted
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
        return found + [f"transport {case}" for case, met in self._link_gaps().items() if met]

    def _link_gaps(self) -> dict[str, object]:
        """Tell in which ways MT3DMS does not take the flows as the flow model gives them."""
        stresses, layers = self.stresses, len(self.layers.thins)
        drains, timed = stresses.listed("DRT"), stresses.flows_and_heads
        is_upw, cells = "UPW" in self.units.packages, flow_cells(self.layout, self.layers)
        starts_dry = cells.active & cells.are_dry(cells.starting_head)
        held = [p.steady and len(p.steps) > 1 for p in self.layout.periods]
        ramps = [setting.end is not None for setting in stresses.fixed_heads.settings]
        return {
            "with the SFR package": self._streams.periods,
            "with NOVFC, which the link file ignores": (
                "NOVFC" in self.layers.options and self.layers.converts[1:].any()
            ),
            "under fixed heads that move within a steady period": np.any(np.multiply(held, ramps)),
            "under FHB tables and a steady period of several steps": (
                timed and timed.varies and any(held)
            ),
            "with confining beds among three or more UPW layers, which the link file misplaces": (
                is_upw and self.layout.confining_beds.any() and layers > 2
            ),
            "with UPW cells that start a transient model dry": (
                is_upw and not self.layout.periods[0].steady and starts_dry.any()
            ),
            "with WEL tables, which the link file ignores": self._tabled_wells,
            "with DRT's return flows": drains and len(drains.returns(drains.entries)[0]),
            "with ETS, whose flows the link file has out of order": "ETS" in self.units.packages,
        }
