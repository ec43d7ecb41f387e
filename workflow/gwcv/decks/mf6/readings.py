"""Translate the columns of a deck's own observation (OBS) files into an Aquifer's readings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.quantities import Quantity
from gwcv.aquifer.readings import Reading
from gwcv.decks.mf6.blocks import Line, Package, bare
from gwcv.decks.mf6.boundaries import COLUMNS, PeriodEntries
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.observations import ObservationColumn

# MODFLOW takes a word for a number, or for nothing, if it begins like this.
_NUMBER = re.compile(r"[+-]?\d*([/;*, ]|$)")
_LONGEST_NAME = 40
_NOWHERE = np.zeros(0, int)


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
        self._named_entries: dict[PeriodEntries, dict[str, np.ndarray]] = {}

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
        kind, words = bare(column.line[1]), column.line[2:]
        if column.owner is column.model:
            return self._of_cells(kind, words)
        if column.owner.kind in COLUMNS and f"{kind}6" == column.owner.kind:
            return self._of_entries(column.owner, words)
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

    def _of_entries(self, package: Package, words: Line) -> Reading | None:
        """Translate the flow of a listed package, in one cell or under one name."""
        deck, name, cell = self._deck, _name(words[0]), self._cell(words)
        if name is None and cell is None:
            return None
        by_period = deck.boundaries[deck.flow.name, package.name].by_period
        places = {
            entries: self._named(entries, package).get(name, _NOWHERE)
            if name
            else np.flatnonzero(entries.cells == cell)
            for entries in set(by_period.values())
        }
        periods = (by_period.get(period) for period in range(len(deck.periods)))
        return Reading("inflow", [places[e] if e else _NOWHERE for e in periods], package.name)

    def _named(self, entries: PeriodEntries, package: Package) -> dict[str, np.ndarray]:
        if entries not in self._named_entries:
            names = entries.boundary_names if "BOUNDNAMES" in package.options else ()
            self._named_entries[entries] = _places_by_name(names)
        return self._named_entries[entries]


def _name(word: str) -> str | None:
    """Return the boundary name that a word gives, or None if MODFLOW would not take it for one."""
    return None if _NUMBER.match(bare(word)) else bare(word)[:_LONGEST_NAME]


def _places_by_name(words: Iterable[str]) -> dict[str, np.ndarray]:
    places: dict[str, list[int]] = {}
    for place, word in enumerate(words):
        places.setdefault(bare(word)[:_LONGEST_NAME], []).append(place)
    return {name: np.array(found) for name, found in places.items()}
