"""Translate a MODFLOW 6 deck into an Aquifer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from gwcv.aquifer.boundaries import BoundaryEntries, FixedHeadSetting
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer, Omissions, OmittedBoundary
from gwcv.aquifer.transport import (
    TransportMedium,
)
from gwcv.decks.mf6 import deep_wells, formulation, lakes, listed, medium, streams
from gwcv.decks.mf6.blocks import Package
from gwcv.decks.mf6.geometry import read_domain
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.omissions import flow_omissions, short
from gwcv.decks.mf6.readings import DeckReadings
from gwcv.decks.mf6.rejections import rejections
from gwcv.decks.packages import Translated, omitted_boundaries
from gwcv.errors import InputError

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
            partial(getattr, self.deck, "properties"),
            self._boundaries,
            self._fixed_heads,
            transport=self._transport,
            omissions=self._omissions,
            transport_omissions=self._transport_omissions,
            omitted_boundaries=self._omitted_boundaries,
            barriers=partial(formulation.barriers, self.deck),
            readings=self._readings,
            rules=formulation.flow_rules(self.deck),
            identity=identity,
        )

    @cached_property
    def _cells(self) -> Cells:
        return formulation.flow_cells(self.deck)

    def _connections(self) -> Connections:
        passing = read_domain(self.deck.flow.discretisation).ravel() < 0
        return self.deck.grid.connections().through(passing).among(self._cells.active)

    @cached_property
    def _solutes(self) -> medium.MediumTranslator:
        return medium.MediumTranslator(self.deck)

    def _transport(self) -> TransportMedium | None:
        return self._solutes.medium() if self.deck.transports else None

    def _transport_omissions(self) -> list[str]:
        return self._solutes.omissions() if self.deck.transports else []

    @cached_property
    def _packages(self) -> dict[str, Translated]:
        bodies = self.deck.flow.having(*_WATER_BODIES)
        found = {package.name: self._water_body(package) for package in bodies}
        return listed.translated_packages(self.deck) | found

    def _water_body(self, package: Package) -> Translated:
        try:
            return _WATER_BODIES[package.kind](self.deck, package)
        except InputError as problem:
            # MODFLOW 6 may accept what gwcv does not, so the deck is left for it to judge.
            reason = f"{short(package.kind)} input that gwcv cannot follow ({problem})"
            return Translated(omitted=[reason])

    def _boundaries(self) -> dict[str, Sequence[BoundaryEntries]]:
        return {label: own.periods for label, own in self._packages.items() if own.periods}

    def _readings(self) -> DeckReadings:
        return DeckReadings(self.deck, self._connections(), self._boundaries())

    @cached_property
    def _fixing(self) -> dict[str, listed.ListedPackage]:
        return listed.translated_fixed_heads(self.deck)

    def _fixed_heads(self) -> dict[str, list[FixedHeadSetting]]:
        return {label: own.periods for label, own in self._fixing.items() if own.periods}

    def _omissions(self) -> Omissions:
        inputs = [phrase for own in self._packages.values() for phrase in own.omitted]
        inputs += [phrase for own in self._fixing.values() for phrase in own.omitted]
        found = flow_omissions(self.deck, [*inputs, *rejections(self.deck, self._fixed_heads())])
        options = formulation.omitted_options(self.deck, self._connections())
        return replace(found, options=[*found.options, *options])

    def _omitted_boundaries(self) -> dict[str, OmittedBoundary]:
        expressed = {*self._boundaries(), *self._fixed_heads()}
        return omitted_boundaries(self.deck.flow_packages, expressed)
