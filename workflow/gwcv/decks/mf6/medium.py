"""Translate the transport models of a MODFLOW 6 deck into an Aquifer's medium."""

from collections.abc import Iterator

import numpy as np

from gwcv.aquifer.cells import Cells
from gwcv.aquifer.properties import of_species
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
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.listed import slots_by_period
from gwcv.decks.mf6.materials import ratio

# Where MODFLOW adapts the steps, a period takes this many.
_ADAPTED_STEPS = 20


def _griddata(deck: Mf6Input, kind: str) -> Iterator[dict[str, np.ndarray]]:
    """Yield the arrays of each transport model's package of this kind."""
    for model in deck.transports:
        blocks = (block for package in model.having(kind) for block in package.named("GRIDDATA"))
        yield {n: a.values for block in blocks for n, a in Arrays(block, deck.grid.shape).items()}


def transport_medium(deck: Mf6Input, cells: Cells) -> TransportMedium:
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
        (package, [SourceCells(own.cells[at], start + at) for at in slots_by_period(own, deck)])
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


def transport_omissions(deck: Mf6Input) -> list[str]:
    """Name what the medium leaves out of the deck's transport models."""
    return ["transport in MODFLOW 6"] if deck.transports else []
