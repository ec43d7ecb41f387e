"""Translate the columns of a deck's own observation (OBS) files into an Aquifer's readings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.lakes import Lakes
from gwcv.aquifer.pools import Pools
from gwcv.aquifer.quantities import Quantity
from gwcv.aquifer.readings import Reading
from gwcv.aquifer.streams import Stream
from gwcv.decks.mf6.blocks import Line, Package, bare
from gwcv.decks.mf6.boundaries import COLUMNS, PeriodEntries
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.observations import ObservationColumn

# MODFLOW takes a word for a number, or for nothing, if it begins like this.
_NUMBER = re.compile(r"[+-]?\d*([/;*, ]|$)")
_LONGEST_NAME = 40
_NOWHERE = np.zeros(0, int)

# For each type of observation of a water body, the body's own readings that add up to it.
_OF_BODIES: dict[str, dict[str, tuple[str, ...]]] = {
    "SFR6": {
        **{name.upper(): (name,) for name in ("stage", "depth", "inflow", "outflow", "runoff")},
        "SFR": ("leakage",),
        "EXT-INFLOW": ("specified inflow",),
        "EXT-OUTFLOW": ("external outflow",),
        "UPSTREAM-FLOW": ("inflow",),
        "DOWNSTREAM-FLOW": ("outflow", "external outflow"),
        "EVAPORATION": ("evaporation",),
    },
    "LAK6": {
        **{name.upper(): (name,) for name in ("stage", "rainfall", "evaporation", "runoff")},
        **{name.upper(): (name,) for name in ("withdrawal", "storage", "volume", "conductance")},
        "LAK": ("exchange",),
        "INFLOW": ("inflow", "outlet inflow"),
        "EXT-INFLOW": ("inflow",),
        "OUTLET-INFLOW": ("outlet inflow",),
        "OUTLET": ("outlet",),
        "EXT-OUTFLOW": ("outlet",),
        "SURFACE-AREA": ("surface area",),
        "WETTED-AREA": ("wetted area",),
    },
    "MAW6": {
        **{name.upper(): (name,) for name in ("rate", "storage", "conductance")},
        "HEAD": ("stage",),
        "MAW": ("exchange",),
        "FW-RATE": ("overflow",),
    },
}
_BY_CONNECTION = ("exchange", "conductance", "wetted area")
# MODFLOW reports these of a stream as negative numbers.
_LEAVING = ("OUTFLOW", "EXT-OUTFLOW", "DOWNSTREAM-FLOW")
# The words of a line of PACKAGEDATA that come before any auxiliary values, but for a reach's cell.
_FIXED_WORDS = {"SFR6": 11, "LAK6": 3, "MAW6": 6}


class DeckReadings(Mapping[Quantity, Reading]):
    """The readings of those of a deck's columns that gwcv can express.

    A deck may have thousands of columns, so each is translated on first use.
    """

    def __init__(
        self,
        deck: Mf6Input,
        connections: Connections,
        boundaries: Mapping[str, Sequence[BoundaryEntries]],
    ) -> None:
        self._deck, self._connections, self._boundaries = deck, connections, boundaries
        self._readings: dict[Quantity, Reading | None] = {}
        self._names: dict[PeriodEntries | Package, dict[str, np.ndarray]] = {}

    def __getitem__(self, quantity: Quantity) -> Reading:
        if quantity not in self._readings:
            self._readings[quantity] = self._translated(self._deck.columns[quantity])
        if reading := self._readings[quantity]:
            return reading
        raise KeyError(quantity)

    def __iter__(self) -> Iterator[Quantity]:
        return (quantity for quantity in self._deck.columns if quantity in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _translated(self, column: ObservationColumn) -> Reading | None:
        if column.model is not self._deck.flow or len(column.line) < 3:
            return None
        package, kind, words = column.owner, bare(column.line[1]), column.line[2:]
        if package is column.model:
            return self._of_cells(kind, words)
        name = _name(words[0]) if "BOUNDNAMES" in package.options else None
        if package.kind in COLUMNS and f"{kind}6" == package.kind:
            return self._of_entries(package, name, words)
        if kind in _OF_BODIES.get(package.kind, ()) and package.name in self._boundaries:
            translate = self._of_stream if package.kind == "SFR6" else self._of_pools
            return translate(package, kind, name, words)
        return None

    def _cell(self, words: Line) -> int | None:
        """Return the active cell that the first words give, if they give one."""
        grid = self._deck.grid
        try:
            index = tuple(int(word) - 1 for word in words[: len(grid.index_shape)])
            cell = int(np.ravel_multi_index(index, grid.index_shape))
        except (ValueError, TypeError):
            return None
        return cell if grid.active.flat[cell] else None

    def _throughout(self, places: Iterable[int]) -> list[np.ndarray]:
        return [np.fromiter(places, int)] * len(self._deck.periods)

    def _of_cells(self, kind: str, words: Line) -> Reading | None:
        deck, cell = self._deck, self._cell(words)
        if cell is None:
            return None
        if kind == "HEAD":
            return Reading("head", self._throughout([cell]))
        if kind == "DRAWDOWN":
            start = float(deck.starting_head.flat[cell])
            return Reading("head", self._throughout([cell]), factor=-1.0, offset=start)
        if kind == "FLOW-JA-FACE":
            # MODFLOW reports the flow into the cell that is given first.
            other, links = self._cell(words[len(deck.grid.index_shape) :]), self._connections
            for first, second, sign in ((other, cell, 1.0), (cell, other, -1.0)):
                if len(found := np.flatnonzero((links.first == first) & (links.second == second))):
                    return Reading("crossing", self._throughout(found), factor=sign)
        return None

    def _of_entries(self, package: Package, name: str | None, words: Line) -> Reading | None:
        """Translate the flow of a listed package, under one name or else in one cell."""
        deck, cell = self._deck, self._cell(words)
        if name is None and cell is None:
            return None
        by_period = deck.boundaries[deck.flow.name, package.name].by_period
        places = {
            own: self._entries_named(own, name) if name else np.flatnonzero(own.cells == cell)
            for own in set(by_period.values())
        }
        periods = (by_period.get(period) for period in range(len(deck.periods)))
        return Reading(
            "inflow", [places[own] if own else _NOWHERE for own in periods], package.name
        )

    def _of_stream(
        self, package: Package, kind: str, name: str | None, words: Line
    ) -> Reading | None:
        every = range(package.count("NREACHES"))
        reaches = self._bodies_named(package, name) if name else _numbered(words, every)
        periods = cast(Sequence[Stream], self._boundaries[package.name])
        # An inactive reach goes on reporting these as they last were.
        is_stale = kind in ("RUNOFF", "EVAPORATION") and any(
            own.reaches["closed"][reaches].any() for own in periods
        )
        if is_stale or not len(reaches):
            return None
        names, sign = _OF_BODIES[package.kind][kind], -1.0 if kind in _LEAVING else 1.0
        return Reading("body", self._throughout(reaches), package.name, names, sign)

    def _of_pools(
        self, package: Package, kind: str, name: str | None, words: Line
    ) -> Reading | None:
        """Translate an observation of lakes or wells, which has no value while one is inactive."""
        periods = cast(Sequence[Pools], self._boundaries[package.name])
        pools, names = periods[0], _OF_BODIES[package.kind][kind]
        every, owner = np.arange(len(pools.start)), _owners(pools, names[0])
        if name:
            places = np.flatnonzero(np.isin(owner, self._bodies_named(package, name)))
        elif names[0] in _BY_CONNECTION:
            places = _numbered(words[1:], np.flatnonzero(np.isin(owner, _numbered(words, every))))
        else:
            places = _numbered(words, range(len(owner)))
        never_has_value = (
            (kind == "FW-RATE" and "FLOWING_WELLS" not in package.options)
            or (kind == "STORAGE" and "NO_WELL_STORAGE" in package.options)
            or (kind == "EXT-OUTFLOW" and (cast(Lakes, pools).outlets.target[places] >= 0).any())
        )
        if never_has_value or not len(places):
            return None
        by_period = [None if own.idle[owner[places]].any() else places for own in periods]
        return Reading("body", by_period, package.name, names)

    def _entries_named(self, entries: PeriodEntries, name: str) -> np.ndarray:
        if entries not in self._names:
            self._names[entries] = _places_by_name(enumerate(entries.boundary_names))
        return self._names[entries].get(name, _NOWHERE)

    def _bodies_named(self, package: Package, name: str) -> np.ndarray:
        """Return the reaches, lakes or wells that bear a name."""
        if package not in self._names:
            block, named = package.block("PACKAGEDATA"), []
            for line in block.lines:
                place = _FIXED_WORDS[package.kind] + len(package.auxiliary)
                if package.kind == "SFR6":
                    place += 1 if bare(line[1]) == "NONE" else len(self._deck.grid.index_shape)
                named += [(block.integer(line, 0) - 1, word) for word in line[place:][:1]]
            self._names[package] = _places_by_name(named)
        return self._names[package].get(name, _NOWHERE)


def _owners(pools: Pools, name: str) -> np.ndarray:
    """Return the pool that each value of one of their readings belongs to."""
    if name in _BY_CONNECTION:
        return pools.owner
    return cast(Lakes, pools).outlets.source if name == "outlet" else np.arange(len(pools.start))


def _numbered(words: Line, places: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return the one of the places that the first word gives, counting from 1, if it gives one."""
    number = int(words[0]) if words and words[0].isdecimal() else 0
    return np.array([places[number - 1]]) if 0 < number <= len(places) else _NOWHERE


def _name(word: str) -> str | None:
    """Return the boundary name that a word gives, or None if MODFLOW would not take it for one."""
    return None if _NUMBER.match(bare(word)) else bare(word)[:_LONGEST_NAME]


def _places_by_name(named: Iterable[tuple[int, str]]) -> dict[str, np.ndarray]:
    places: dict[str, list[int]] = {}
    for place, word in named:
        places.setdefault(bare(word)[:_LONGEST_NAME], []).append(place)
    return {name: np.array(found) for name, found in places.items()}
