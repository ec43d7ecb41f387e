"""Translate a MODFLOW 6 deck into an Aquifer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer, FlowRules, Omissions, OmittedBoundary
from gwcv.aquifer.properties import Property
from gwcv.aquifer.transport import (
    TransportMedium,
)
from gwcv.decks.mf6 import deep_wells, lakes, listed, medium, streams
from gwcv.decks.mf6.geometry import read_domain
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.materials import ratio
from gwcv.decks.mf6.omissions import flow_omissions
from gwcv.decks.packages import Translated, omitted_boundaries

_WATER_BODIES = {
    "SFR6": streams.translated,
    "LAK6": lakes.translated,
    "MAW6": deep_wells.translated,
}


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
            partial(listed.fixed_heads, self.deck),
            transport=self._transport,
            omissions=self._omissions,
            transport_omissions=partial(medium.transport_omissions, self.deck),
            omitted_boundaries=self._omitted_boundaries,
            rules=FlowRules(elastic_below_top=True),
            identity=identity,
        )

    @cached_property
    def _cells(self) -> Cells:
        deck, grid, conductivity = self.deck, self.deck.grid, self.deck.conductivity
        passing = read_domain(deck.flow.discretisation) < 0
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
        return medium.transport_medium(self.deck, self._cells) if self.deck.transports else None

    @cached_property
    def _packages(self) -> dict[str, Translated]:
        bodies = self.deck.flow.having(*_WATER_BODIES)
        found = {
            package.name: _WATER_BODIES[package.kind](self.deck, package) for package in bodies
        }
        return listed.translated_packages(self.deck) | found

    def _boundaries(self) -> dict[str, Sequence[BoundaryEntries]]:
        return {label: own.periods for label, own in self._packages.items() if own.periods}

    def _omissions(self) -> Omissions:
        return flow_omissions(self.deck, self._packages)

    def _omitted_boundaries(self) -> dict[str, OmittedBoundary]:
        expressed = {*self._boundaries(), *listed.fixed_heads(self.deck)}
        return omitted_boundaries(self.deck.flow_packages, expressed)
