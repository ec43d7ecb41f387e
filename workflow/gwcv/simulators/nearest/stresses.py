"""Any deck's boundaries as wells, rivers, drains, general and fixed heads, and recharge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.properties import Property
from gwcv.decks.deck import Deck
from gwcv.decks.mf2005.boundaries import BED_BOTTOM, Boundaries
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.decks.mf2005.lists import CellList, ListPackage
from gwcv.decks.text.fortran import Span
from gwcv.simulators.builtin.numerics.dual import Dual, joined
from gwcv.simulators.nearest.survey import Survey

# The nearest model has no files.
NOWHERE = Span("", 0, 0)
_COLUMNS = {
    "WEL": ("pumping",),
    "CHD": ("level",),
    **dict.fromkeys(("RIV", "DRN", "GHB"), ("level", "conductance")),
}
# A stand-in's conductance as a multiple of its cell's transmissivity. A lake's stage follows the
# aquifer, so it hardly holds the heads at all. Packages not named here give a fixed flow.
_GRIP = {
    "CHD": 100.0,
    "LAK": 0.001,
    **dict.fromkeys(("SFR", "STR", "RIV", "DRN", "DRT", "GHB"), 1.0),
}


@dataclass(frozen=True)
class Carried:
    """One of the nearest model's properties: the `picked` values of its parts, times `scale`.

    A part is one of the real deck's properties, by name, or else fixed values.
    """

    parts: tuple[str | np.ndarray, ...]
    picked: np.ndarray
    scale: np.ndarray | float = 1.0
    plus: "Carried | None" = None

    def of(self, real: Mapping[str, Dual]) -> Dual:
        parts = [real[part] if isinstance(part, str) else Dual(part) for part in self.parts]
        own = joined(parts)[self.picked] * self.scale
        return own + self.plus.of(real) if self.plus else own


@dataclass(frozen=True)
class Entries:
    """A real package as one of the built-in `kind`. `where` has each entry's cell and periods."""

    name: str
    kind: str
    where: Property
    columns: tuple[str | np.ndarray, ...]


def acting(where: Property, period: int) -> np.ndarray:
    assert where.periods is not None and where.lasting is not None
    return np.asarray((where.periods <= period) & (period < where.periods + where.lasting))


def own_entries(deck: Deck) -> list[Entries]:
    """The packages that the built-in simulator has, and whose values the deck offers."""
    found = []
    for name, package in deck.flow_packages.items():
        columns = tuple(f"{column}:{name}" for column in _COLUMNS.get(package.kind, ()))
        if columns and all(column in deck.properties for column in columns):
            found.append(Entries(name, package.kind, deck.properties[columns[0]], columns))
    return found


def lacking(deck: Deck) -> list[str]:
    """The packages that need a stand-in."""
    kinds = {"RCH"} if "recharge" in deck.properties else set()
    if isinstance(deck, Mf2005Deck) and deck.boundaries.evaporation:
        kinds.add("EVT")
    names = {entries.name for entries in own_entries(deck)}
    return [n for n, p in deck.flow_packages.items() if n not in names and p.kind not in kinds]


def stand_in(deck: Deck, name: str, survey: Survey, transmissivity: np.ndarray) -> Entries:
    """It gives the surveyed flow at the surveyed head."""
    flows = survey.flows[name]
    moment, cells = np.nonzero((flows != 0) & np.isfinite(survey.heads) & (transmissivity > 0))
    starts = np.append(0, survey.periods[:-1] + 1)
    lasting = np.diff(starts, append=len(deck.periods))
    where = Property(flows[moment, cells], cells, starts[moment], lasting[moment])
    if not (grip := _GRIP.get(deck.flow_packages[name].kind)):
        return Entries(name, "WEL", where, (where.values,))
    conductance = grip * transmissivity[cells]
    level = survey.heads[moment, cells] + where.values / conductance
    return Entries(name, "GHB", where, (level, conductance))


class Lists:
    """All the entries of one kind that lie in active cells, as a package and its properties."""

    def __init__(self, deck: Deck, same_kind: Sequence[Entries], active: np.ndarray) -> None:
        kind, places = same_kind[0].kind, [entries.where for entries in same_kind]
        cells = np.concatenate([where.cells for where in places])
        values = np.zeros((len(cells), 3))
        values[:, BED_BOTTOM] = np.concatenate([_bed(entries) for entries in same_kind])
        lists: list[CellList] = []
        picks: list[np.ndarray] = []
        for period in range(len(deck.periods)):
            now = np.concatenate([acting(where, period) for where in places]) & active[cells]
            if picks and np.array_equal(picks[-1], np.flatnonzero(now)):
                lists.append(lists[-1])
            else:
                picks.append(np.flatnonzero(now))
                lists.append(CellList(cells[now], values[now]))
        self.package = ListPackage(kind, tuple(lists), NOWHERE, NOWHERE, ())
        picked = np.concatenate(picks)
        self.cells = cells[picked]
        self.carried = {
            f"{column}:{kind}": Carried(tuple(entries.columns[n] for entries in same_kind), picked)
            for n, column in enumerate(_COLUMNS[kind])
        }


def _bed(entries: Entries) -> np.ndarray:
    """A river's floor is a hair above its bed."""
    floor = entries.where.floor
    if entries.kind != "RIV" or floor is None:
        return np.zeros(len(entries.where.cells))
    return np.where(np.isfinite(floor), floor, entries.where.values)


def sunk(cells: np.ndarray, active: np.ndarray) -> np.ndarray:
    """For each cell, the first active one at or below it."""
    layer, place = np.divmod(cells, active[0].size)
    by_layer = active.reshape(len(active), -1)[:, place]
    below = by_layer & (np.arange(len(active))[:, None] >= layer)
    return np.asarray(
        np.where(below.any(axis=0), below.argmax(axis=0), layer) * active[0].size + place
    )


class NearestBoundaries(Boundaries):
    """Whoever makes it sets the recharge and the fixed heads."""

    def __init__(self, deck: Deck, lists: Mapping[str, Lists], active: np.ndarray) -> None:
        self._lists = {kind: own.package for kind, own in lists.items()}
        self.evaporation, self.barriers = (), None
        if isinstance(deck, Mf2005Deck):
            self.barriers = deck.boundaries.barriers
            self.evaporation = tuple(
                replace(period, cells=sunk(period.cells, active)) if period.highest else period
                for period in deck.boundaries.evaporation or ()
            )

    def listed(self, kind: str) -> ListPackage | None:
        return self._lists.get(kind)
