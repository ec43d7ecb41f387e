"""Translate a MODFLOW 6 deck into an Aquifer.

The translation is close enough to guide the real program, but it is not exact. For example, it
reads no option that changes a conductance. The Aquifer therefore lists the whole deck as omitted.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gwcv.aquifer.boundaries import Boundary, RechargeBoundary
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer, FlowRules, Omissions, OmittedBoundary
from gwcv.aquifer.properties import Drawn, Property
from gwcv.aquifer.transport import TransportMedium
from gwcv.decks.mf6 import transport
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.boundaries import COLUMNS
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.materials import ratio
from gwcv.decks.mf6.stresses import CALIBRATED_KINDS
from gwcv.decks.packages import omitted_boundaries


@dataclass(frozen=True)
class Mf6Translator:
    """A deck's input. Each private method makes one field of its Aquifer, on first use."""

    deck: Mf6Input

    def aquifer(self, identity: object) -> Aquifer:
        """Return the Aquifer, without reading any more of the deck."""
        return Aquifer(
            self.deck.periods,
            partial(getattr, self, "_cells"),
            self._connections,
            self._properties,
            self._boundaries,
            partial(self._listed, "CHD6"),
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
        for package in deck.flow.having(*kinds):
            label, kind = package.name, CALIBRATED_KINDS[package.kind]
            own = [deck.properties.get(f"{name}:{label}") for name in kind.properties]
            others = COLUMNS[package.kind][len(own) :]
            constants = list(map(deck.boundaries[deck.flow.name, label].column, others))
            if (first := own[0]) and all(own + constants):
                found[label] = [
                    kind.made(label, first.cells[at], at, (c.values[at] for c in constants if c))
                    for at in transport.slots_by_period(first, deck)
                ]
        return found

    def _boundaries(self) -> dict[str, list[Boundary]]:
        deck, found = self.deck, self._listed(*CALIBRATED_KINDS.keys() - {"CHD6"})
        if "recharge" in deck.properties:
            for package, own, start in deck.stresses["recharge"].placed_parts():
                found[package.name] = [
                    RechargeBoundary(own.cells[at], Drawn("recharge", start + at), sinks=True)
                    for at in transport.slots_by_period(own, deck)
                ]
        return found

    def _omitted_boundaries(self) -> dict[str, OmittedBoundary]:
        expressed = self._boundaries() | self._listed("CHD6")
        return omitted_boundaries(self.deck.flow_packages, expressed)
