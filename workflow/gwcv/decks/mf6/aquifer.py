"""Translate a MODFLOW 6 deck into an Aquifer.

The translation is close enough to guide the real program, but it is not exact. For example, it
reads no option that changes a conductance. The Aquifer therefore lists the whole deck as omitted.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gwcv.aquifer import boundaries as types
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer, FlowRules, Omissions, OmittedBoundary
from gwcv.aquifer.properties import Drawn, Property
from gwcv.aquifer.transport import TransportMedium
from gwcv.decks.mf6 import transport
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.materials import ratio
from gwcv.decks.omitted import omitted_boundaries

# Each type of package's boundary, and the properties that it takes, in order.
_LISTED: dict[str, tuple[type, tuple[str, ...]]] = {
    "CHD": (types.FixedHeadSetting, ("level",)),
    "WEL": (types.WellBoundary, ("pumping",)),
    "RIV": (types.RiverBoundary, ("level", "conductance")),
    "DRN": (types.DrainBoundary, ("level", "conductance")),
    "GHB": (types.GeneralHeadBoundary, ("level", "conductance")),
}


@dataclass(frozen=True)
class Mf6Translator:
    """Each private method makes one field of the Aquifer, when that field is first used."""

    deck: Mf6Input

    def aquifer(self, identity: object) -> Aquifer:
        return Aquifer(
            self.deck.periods,
            partial(getattr, self, "_cells"),
            self._connections,
            self._properties,
            self._boundaries,
            partial(self._listed, "CHD"),
            transport=self._transport,
            omissions=Omissions(["this kind of deck"]),
            omitted_boundaries=self._omitted_boundaries,
            rules=FlowRules(elastic_below_top=True),
            identity=identity,
        )

    @cached_property
    def _cells(self) -> Cells:
        deck, grid, conductivity = self.deck, self.deck.grid, self.deck.conductivity
        domain = Arrays(deck.flow.discretisation.block("GRIDDATA"), grid.shape).get("IDOMAIN")
        passing = domain.values.reshape(grid.shape) < 0 if domain else False
        storage, across = deck.materials.get("specific_yield"), np.ones(grid.size)
        if "K22" in conductivity.arrays:
            along = across if "K22OVERK" in conductivity.options else conductivity.horizontal
            across = ratio(conductivity.arrays["K22"].values, along)
        # A layer has a water table throughout if any of its cells has one.
        thins = (deck.can_dry & grid.active).any(axis=(1, 2), keepdims=True)
        return Cells.of(
            grid,
            active=grid.active | passing,
            starting_head=deck.starting_head,
            thins=thins,
            converts=thins,
            yields=storage.arrays["ICONVERT"].values.reshape(grid.shape) != 0 if storage else False,
            passes_through=passing,
            horizontal_anisotropy=across.reshape(grid.shape),
        )

    def _connections(self) -> Connections:
        return self.deck.grid.connections().among(self._cells.active)

    def _properties(self) -> dict[str, Property]:
        # The medium needs the sources even if the deck cannot offer to change all of them.
        sources = {name: own for name, s in self.deck.sources.items() if (own := s.joined())}
        return sources | self.deck.properties

    def _transport(self) -> TransportMedium | None:
        return transport.medium(self.deck, self._cells) if self.deck.transports else None

    def _listed(self, *kinds: str) -> dict[str, list]:
        """Translate the packages of these kinds, if none of their values follows a time series."""
        deck, found = self.deck, {}
        for package in deck.flow.having(*(f"{kind}6" for kind in kinds)):
            boundary, columns = _LISTED[package.kind[:-1]]
            names = [f"{column}:{package.name}" for column in columns]
            if all(name in deck.properties for name in names):
                own, given = (
                    deck.properties[names[0]],
                    deck.boundaries[deck.flow.name, package.name],
                )
                beds = [given.column("RBOT")] if package.kind == "RIV6" else []
                found[package.name] = [
                    boundary(
                        own.cells[slots],
                        *(Drawn(name, slots) for name in names),
                        *(bed.values[slots] for bed in beds if bed),
                    )
                    for slots in transport.slots_by_period(own, deck)
                ]
        return found

    def _boundaries(self) -> dict[str, list[types.Boundary]]:
        deck, found = self.deck, self._listed(*(kind for kind in _LISTED if kind != "CHD"))
        if "recharge" in deck.properties:
            for package, own, start in deck.stresses["recharge"].placed_parts():
                found[package.name] = [
                    types.RechargeBoundary(own.cells[at], Drawn("recharge", start + at), sinks=True)
                    for at in transport.slots_by_period(own, deck)
                ]
        return found

    def _omitted_boundaries(self) -> dict[str, OmittedBoundary]:
        expressed = self._boundaries() | self._listed("CHD")
        return omitted_boundaries(self.deck.flow_packages, expressed)
