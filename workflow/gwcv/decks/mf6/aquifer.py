"""Translate a MODFLOW 6 deck into an Aquifer.

The translation is close enough to guide the real program, but it is not exact. For example, it
reads no option that changes a conductance. The Aquifer therefore lists the whole deck as omitted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gwcv.aquifer.boundaries import Boundary, RechargeBoundary
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer, FlowRules, Omissions, OmittedBoundary
from gwcv.aquifer.properties import Drawn, Property, of_species
from gwcv.aquifer.timing import Period, Stepping
from gwcv.aquifer.transport import (
    Advection,
    DecayRates,
    SoluteSources,
    SourceCells,
    Species,
    Spreading,
    TransportMedium,
)
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import bare
from gwcv.decks.mf6.boundaries import COLUMNS
from gwcv.decks.mf6.geometry import read_domain
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.materials import ratio
from gwcv.decks.mf6.stresses import CALIBRATED_KINDS
from gwcv.decks.packages import omitted_boundaries

# Where MODFLOW adapts the steps, a period takes this many.
_ADAPTED_STEPS = 20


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
        return _medium(self.deck, self._cells) if self.deck.transports else None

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
                    for at in _slots_by_period(first, deck)
                ]
        return found

    def _boundaries(self) -> dict[str, list[Boundary]]:
        deck, found = self.deck, self._listed(*CALIBRATED_KINDS.keys() - {"CHD6"})
        if "recharge" in deck.properties:
            for package, own, start in deck.stresses["recharge"].placed_parts():
                found[package.name] = [
                    RechargeBoundary(own.cells[at], Drawn("recharge", start + at), sinks=True)
                    for at in _slots_by_period(own, deck)
                ]
        return found

    def _omitted_boundaries(self) -> dict[str, OmittedBoundary]:
        expressed = self._boundaries() | self._listed("CHD6")
        return omitted_boundaries(self.deck.flow_packages, expressed)


def _slots_by_period(column: Property, deck: Mf6Input) -> list[np.ndarray]:
    """Return the places, in a column of one package, of each period's entries."""
    assert column.periods is not None
    later = np.arange(1, len(deck.periods))
    return np.split(np.arange(len(column.cells)), np.searchsorted(column.periods, later))


def _griddata(deck: Mf6Input, kind: str) -> Iterator[dict[str, np.ndarray]]:
    """Yield the arrays of each transport model's package of this kind."""
    for model in deck.transports:
        blocks = (block for package in model.having(kind) for block in package.named("GRIDDATA"))
        yield {n: a.values for block in blocks for n, a in Arrays(block, deck.grid.shape).items()}


def _medium(deck: Mf6Input, cells: Cells) -> TransportMedium:
    """Translate the deck's transport models, of which it must have at least one.

    Every isotherm is taken as linear, and decay of zero order is left out. The first model's scheme
    of advection serves all species.
    """
    none, density, spreading, species = np.zeros(len(cells)), None, None, []
    dispersions = list(_griddata(deck, "DSP6"))
    if any(dispersions):
        leader = next((arrays for arrays in dispersions if "ALH" in arrays), {"ALH": none})
        along, level = leader["ALH"], leader.get("ATH1", none)
        spreading = Spreading(ratio(level, along), ratio(leader.get("ATH2", level), along))
    for n, arrays in enumerate(_griddata(deck, "MST6")):
        decay = None
        if of_species("sorption", n) in deck.properties:
            density = arrays.get("BULK_DENSITY", none)
        if of_species("decay", n) in deck.properties:
            decay = DecayRates(arrays["DECAY"], arrays.get("DECAY_SORBED", none))
        sources = tuple(_sources(deck, of_species("source", n)))
        species.append(Species(sources, diffusion=dispersions[n].get("DIFFC"), decay=decay))
    longest = (
        period.length / (_ADAPTED_STEPS if n in deck.clock.adaptive else 1)
        for n, period in enumerate(deck.periods)
    )
    return TransportMedium(
        tuple(Period(period.steps, steady=False) for period in deck.periods),
        tuple(Stepping(length, 1000, 1.0, 0.0) for length in longest),
        tuple(species),
        np.ravel(np.asarray(deck.active("concentration"))) | cells.passes_through,
        cells.top - cells.bottom,
        cells.thins,
        _advection(deck),
        spreading,
        density,
        frees_cells=True,
    )


def _advection(deck: Mf6Input) -> Advection | None:
    """Choose the nearest scheme. MODFLOW 6's implicit TVD is closest to central differences."""
    for package in deck.transports[0].having("ADV6"):
        scheme = bare(package.options.get("SCHEME", ["UPSTREAM"])[0])
        return Advection("upstream" if scheme == "UPSTREAM" else "central", 1.0)
    return None


def _sources(deck: Mf6Input, name: str) -> Iterator[SoluteSources]:
    """Yield each period's sources, as slots in the source property of this name."""
    parts = [
        (package, [SourceCells(own.cells[at], start + at) for at in _slots_by_period(own, deck)])
        for package, own, start in deck.sources[name].placed_parts()
    ]
    for n in range(len(deck.periods)):
        fixed, loaded = (
            SourceCells.joined(cells[n] for package, cells in parts if package.kind == kind)
            for kind in ("CNC6", "SRC6")
        )
        inflows = {
            package.name: cells[n].slots if package.kind == "RCH6" else cells[n]
            for package, cells in parts
            if package.kind not in ("CNC6", "SRC6")
        }
        yield SoluteSources(fixed, loaded, inflows)
