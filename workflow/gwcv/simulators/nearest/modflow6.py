"""A structured MODFLOW 6 deck in the terms of MODFLOW-2005 and MT3DMS."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.properties import Property, of_species
from gwcv.aquifer.timing import Stepping
from gwcv.decks.mf6 import materials
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import bare
from gwcv.decks.mf6.deck import Mf6Deck
from gwcv.decks.mf6.simulation import Mf6Model
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.layers import LayerFlow
from gwcv.decks.mf2005.stresses import Recharge
from gwcv.decks.mt3d import processes
from gwcv.decks.mt3d.basic import BasicTransport, TransportPeriod
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.mt3d.reactions import Reactions
from gwcv.decks.mt3d.sources import Mixing, Sources
from gwcv.decks.text.arrays import Array, Stack
from gwcv.simulators.nearest.stresses import NOWHERE, Entries, acting

# Vertical conductance takes no notice of the water table, here and under UPW.
FULL_VERTICAL = frozenset({"CONSTANTCV", "NOCVCORRECTION", "NOVFC"})
_KINDS = processes.POINT_KINDS | {
    "CNC": processes.FIXED_CONCENTRATION,
    "SRC": processes.MASS_LOADING,
}
# Where MODFLOW adapts the steps, a period takes this many.
_ADAPTED_STEPS = 20
# How many times in the shortest step a flushed cell's water is replaced.
_FLUSHES = 1e4


def _arrays(values: np.ndarray, shape: tuple[int, ...]) -> tuple[Array, ...]:
    return tuple(Array(layer, (), False) for layer in values.reshape(shape))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.ones(len(above)), where=below != 0)


def layout(deck: Mf6Deck) -> Discretisation:
    grid = deck.grid
    assert isinstance(grid, StructuredGrid)
    beds, fixed = np.zeros(grid.shape[0], bool), np.zeros(grid.shape, bool)
    unused = (), 0.0, "", "", True, False, (), NOWHERE, NOWHERE
    return Discretisation(grid, deck.periods, beds, fixed, grid.top, *unused)


def layers(deck: Mf6Deck) -> LayerFlow:
    grid, own = deck.grid, deck.conductivity
    thins = (materials.convertible(deck.flow, grid).reshape(grid.shape) & grid.active).any((1, 2))
    across = np.ones(grid.size)
    if "K22" in own.arrays:
        across = _ratio(
            own.arrays["K22"].values, across if "K22OVERK" in own.options else own.horizontal
        )
    stacks = {"conductivity": Stack(dict(enumerate(_arrays(own.horizontal, grid.shape))))}
    vertical, every = _arrays(own.anisotropy, grid.shape), np.ones(len(thins), bool)
    given = stacks, across.reshape(grid.shape), vertical, every, ~every
    return LayerFlow(thins, thins, False, True, np.nan, *given, {}, FULL_VERTICAL)


def passing_through(deck: Mf6Deck) -> np.ndarray:
    """The cells that only hand water from the one above to the one below."""
    domain = Arrays(deck.flow.discretisation.block("GRIDDATA"), deck.grid.shape).get("IDOMAIN")
    return domain.values < 0 if domain else np.zeros(deck.grid.size, bool)


def yielding(deck: Mf6Deck) -> np.ndarray:
    """The cells whose specific yield counts."""
    own = deck.materials.get("specific_yield")
    return own.arrays["ICONVERT"].values != 0 if own else np.zeros(deck.grid.size, bool)


def recharge(deck: Mf6Deck) -> Iterator[Recharge]:
    if own := deck.properties.get("recharge"):
        for period in range(len(deck.periods)):
            slots = np.flatnonzero(acting(own, period))
            rate = Array(own.values[slots], (), False)
            yield Recharge(rate, own.cells[slots], slots, True, (), NOWHERE)


class Mf6Transport(Mt3dModel):
    """`properties` are those of the solutes, whether or not the deck offers to change them.

    MT3DMS never frees a cell of fixed concentration, so one that the deck frees is instead
    flushed by a pair of wells, in and out: these are the `flushing`.
    """

    def __init__(self, deck: Mf6Deck) -> None:
        grid, first = deck.grid, deck.transports[0]
        assert isinstance(grid, StructuredGrid)
        self._deck, count = deck, len(deck.transports)
        self.solutes = {"porosity": deck.properties["porosity"]}
        self.flushing: list[Entries] = []
        self.fixed_cells, self.free_cells = np.zeros(0, int), np.arange(grid.size)
        self.basic = BasicTransport(
            count,
            count,
            layers(deck).thins,
            grid.column_widths,
            grid.row_heights,
            grid.top - grid.bottom,
            (),
            1
            * (
                np.asarray(deck.active("concentration")) | passing_through(deck).reshape(grid.shape)
            ),
            (),
            np.nan,
            0.0,
            np.zeros(0),
            tuple(map(self._period, range(len(deck.periods)))),
            NOWHERE,
            NOWHERE,
            NOWHERE,
            needs_usgs=False,
        )
        # MODFLOW 6's TVD is implicit, and closer to central differences than to MT3DMS's TVD.
        schemes = [p.options.get("SCHEME", ["UPSTREAM"])[0] for p in first.having("ADV6")]
        upstream = [bare(scheme) == "UPSTREAM" for scheme in schemes]
        self.advection = (
            processes.Advection("upstream" if upstream[0] else "central", 1.0) if schemes else None
        )
        self.solver = processes.TransportSolver(1, 1, True, 0.0)
        self.dispersion = self._dispersion()
        self.reactions = self._reactions()
        self.mixing = Mixing(tuple(tuple(self._sources(n)) for n in range(count)))

    def _period(self, n: int) -> TransportPeriod:
        own = self._deck.periods[n]
        longest = own.length / (_ADAPTED_STEPS if n in self._deck.clock.adaptive else 1)
        return TransportPeriod(own.steps, False, Stepping(longest, 1000, 1.0, 0.0), NOWHERE)

    def _griddata(self, model: Mf6Model, kind: str) -> dict[str, np.ndarray]:
        blocks = (block for package in model.having(kind) for block in package.named("GRIDDATA"))
        shape = self._deck.grid.shape
        return {name: a.values for block in blocks for name, a in Arrays(block, shape).items()}

    def _keep(self, name: str, values: np.ndarray) -> None:
        self.solutes[name] = Property(values, self.free_cells)

    def _dispersion(self) -> processes.Dispersion | None:
        deck, none = self._deck, np.zeros(self._deck.grid.size)
        given = [self._griddata(model, "DSP6") for model in deck.transports]
        if not any(given):
            return None
        leader = next((arrays for arrays in given if "ALH" in arrays), {"ALH": none})
        self._keep("dispersivity", leader["ALH"])
        level = leader.get("ATH1", none)
        ratios = (_ratio(across, leader["ALH"]) for across in (level, leader.get("ATH2", level)))
        diffusion = tuple(arrays.get("DIFFC", none) for arrays in given)
        return processes.Dispersion((), next(ratios), next(ratios), diffusion, False)

    def _reactions(self) -> Reactions:
        """Every isotherm is taken as linear, and decay of zero order is left out."""
        deck, none = self._deck, np.zeros(self._deck.grid.size)
        terms = {("bulk density", 0): none}
        for n, model in enumerate(deck.transports):
            given = self._griddata(model, "MST6")
            sorbs = of_species("sorption", n) in deck.properties
            if sorbs:
                terms["bulk density", 0] = given.get("BULK_DENSITY", none)
            self._keep(of_species("sorption", n), given["DISTCOEF"] if sorbs else none)
            self._keep(of_species("initial_plume", n), self._griddata(model, "IC6")["STRT"])
            if "FIRST_ORDER_DECAY" in model.package("MST6").options:
                self._keep(of_species("decay", n), given["DECAY"])
                terms["decay", n] = given["DECAY"]
                terms["sorbed decay", n] = given.get("DECAY_SORBED", none)
        arrays = {term: _arrays(values, deck.grid.shape) for term, values in terms.items()}
        return Reactions((1, 1, 2, 0, 0), NOWHERE, arrays, deck.grid.shape)

    def _sources(self, species: int) -> Iterator[Sources]:
        deck, name = self._deck, of_species("source", species)
        parts = [(b, own) for b, column in deck.sources[name].columns if (own := b.column(column))]
        kinds = np.concatenate(
            [[], *(np.full(len(own.cells), _KINDS.get(b.package.kind[:3], 0)) for b, own in parts)]
        ).astype(int)
        fields = [(own.values, own.cells, own.periods, own.lasting) for _, own in parts]
        nothing = np.zeros(0), *[np.zeros(0, int)] * 3
        self.solutes[name] = source = Property(
            *map(np.concatenate, zip(nothing, *fields, strict=True))
        )
        kinds[self._flushed(source, kinds == processes.FIXED_CONCENTRATION)] = processes.WELL

        starts = np.cumsum([0, *(len(own.cells) for _, own in parts)])
        salted = {b.package.name: start for (b, _), start in zip(parts, starts, strict=False)}
        rain = deck.stresses["recharge"].columns if "recharge" in deck.properties else []
        in_rain = [np.zeros(0, int)]
        for boundary, column in rain:
            own, start = boundary.column(column), salted.get(boundary.package.name)
            count = len(own.cells) if own else 0
            in_rain.append(np.full(count, -1) if start is None else start + np.arange(count))
        rain_slots, rains = np.concatenate(in_rain), list(recharge(deck))
        for period in range(len(deck.periods)):
            slots = np.flatnonzero(acting(source, period) & (kinds != 0))
            rate, salts = (
                (rains[period].rate, rain_slots[rains[period].slots]) if rains else (None, slots)
            )
            points = source.cells[slots], kinds[slots], source.values[slots], slots
            yield Sources(rate, salts, None, *points)

    def _flushed(self, source: Property, fixing: np.ndarray) -> np.ndarray:
        """Wells would wash out other species, and cannot act where the head is fixed."""
        deck, grid = self._deck, self._deck.grid
        assert isinstance(grid, StructuredGrid) and source.periods is not None
        lasts = source.cells[fixing & acting(source, len(deck.periods) - 1)]
        freed = fixing & ~np.isin(source.cells, lasts) & ~deck.fixed_head.flat[source.cells]
        freed &= len(deck.transports) == 1
        cells = source.cells[freed]
        volume = (self.basic.thickness * np.outer(grid.row_heights, grid.column_widths)).flat[cells]
        steps = np.concatenate([period.steps for period in deck.periods])
        rate = _FLUSHES * volume / steps[steps > 0].min(initial=np.inf)
        where = replace(
            source, cells=cells, periods=source.periods[freed], lasting=np.ones_like(cells)
        )
        self.flushing += [Entries("", "WEL", where, (sign * rate,)) for sign in (1, -1)]
        return np.asarray(freed)
