"""Translate a MODFLOW-2005 deck into an Aquifer, and name whatever cannot be translated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries, FixedHeadSetting, RechargeBoundary
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer, Omissions, OmittedBoundary
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Drawn, Property
from gwcv.decks.mf2005 import streams
from gwcv.decks.mf2005.boundaries import Boundaries
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.fixed_heads import FIXED_LEVEL
from gwcv.decks.mf2005.formulation import flow_cells, flow_rules, omitted_options
from gwcv.decks.mf2005.layers import LayerProperties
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
    *("CHD", "RCH", "EVT", "HFB6", "SFR", "GAGE", *LISTED_KINDS),
}


def _other_packages(present: frozenset[str], translated: set[str]) -> list[str]:
    return [f"the {kind} package" for kind in sorted(present - translated - REPORTING_PACKAGES)]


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
            partial(transport_medium, self.transport) if self.transport else None,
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

    def _connections(self) -> Connections:
        return self.layout.grid.connections().among(self.layout.grid.active.ravel())

    def _properties(self) -> dict[str, Property]:
        # If only MODFLOW can read the CHD package, the deck does not offer even BAS's fixed heads.
        return {FIXED_LEVEL: self.stresses.fixed_heads.level, **self.deck.properties}

    def _boundaries(self) -> dict[str, Sequence[BoundaryEntries]]:
        found: dict[str, Sequence[BoundaryEntries]] = {}
        for package in filter(None, map(self.stresses.listed, LISTED_KINDS)):
            label, kind = package.kind, LISTED_KINDS[package.kind]
            constants = len(kind.properties) + np.arange(kind.constants)
            found[label] = [
                kind.made(label, listed.cells, slots, listed.values.T[constants])
                for listed, slots in zip(package.periods, package.slots, strict=True)
            ]
        found["RCH"] = [
            RechargeBoundary(
                rain.cells,
                Drawn("recharge", rain.slots) if rain.rate else np.zeros(len(rain.cells)),
                sinks=rain.sinks,
            )
            for rain in self.stresses.recharge
        ]
        found["EVT"] = self.stresses.evaporation
        found["SFR"] = self._streams.periods
        return {label: periods for label, periods in found.items() if periods}

    def _fixed_heads(self) -> dict[str, list[FixedHeadSetting]]:
        own = self.stresses.fixed_heads
        return {"CHD": own.settings} if len(own.level.cells) else {}

    def _omitted_boundaries(self) -> dict[str, OmittedBoundary]:
        expressed = _TRANSLATED - set(self.stresses.unread)
        if not self._streams.periods:
            expressed -= {"SFR"}
        return omitted_boundaries(self.deck.flow_packages, expressed)

    def _omissions(self) -> Omissions:
        parts = _other_packages(self.units.packages, _TRANSLATED)
        options = omitted_options(self.units, self.layers)
        (options if self._streams.periods else parts).extend(self._streams.omitted)
        inputs = [f"{k} input from tables or a shared data file" for k in self.stresses.unread]
        return Omissions(parts, options, inputs)

    def _transport_omissions(self) -> list[str]:
        if not self.transport:
            return []
        found = _other_packages(self.transport.packages, TRANSPORT_PACKAGES)
        found += transport_omissions(self.transport, self.layout, self.stresses)
        if self._streams.periods:
            found.append("transport with the SFR package")
        # In these two cases, the flows in the link file are not those of the flow model.
        if "NOVFC" in self.layers.options and self.layers.converts[1:].any():
            found.append("transport with NOVFC, which the link file ignores")
        settings = zip(self.layout.periods, self.stresses.fixed_heads.settings, strict=True)
        if any(p.steady and len(p.steps) > 1 and s.end is not None for p, s in settings):
            found.append("transport under fixed heads that move within a steady period")
        return found
