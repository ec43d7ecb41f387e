"""Carry a calibration over to a scenario's deck, whose own changes must survive."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Properties, Property, kind_of
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.simulators.decisions import inherited

_POINT_RATES = ("pumping", "inflow")
# A time that is multiplied by this is past any other that differs from it only by rounding.
_LATER = 1 + TIME_TOLERANCE


@dataclass(frozen=True)
class _Link:
    """The rule that a scenario's values are `shift + scale x calibrated[origin]`, or `floor`.

    If it `is_mean`, some entry's rule changes while the entry lasts, and this is its mean.
    """

    origin: np.ndarray
    scale: np.ndarray
    shift: np.ndarray
    floor: np.ndarray | float
    is_mean: bool = False

    def values(self, calibrated: np.ndarray) -> np.ndarray:
        carried = self.scale * np.where(self.scale != 0, calibrated[self.origin], 0)
        return np.maximum(self.shift + carried, self.floor)


class Transfer:
    """The carrying of calibrated properties from the base model over to a scenario's.

    Each of the scenario's values changes as the base model's did in that cell at that time: by the
    same factor or, for a boundary's level, the same offset. One with no counterpart, such as a new
    source, stays as given. So does whatever the scenario adds to a rate of pumping, inflow or
    recharge.
    """

    def __init__(self, base: Outline, scenario: Outline) -> None:
        self._base, self._scenario = base, scenario
        self._link = cache(self._linked)

    def properties(self, calibrated: Properties) -> dict[str, np.ndarray]:
        shared = calibrated.keys() & self._scenario.properties.keys()
        return {name: self._link(name).values(calibrated[name]) for name in sorted(shared)}

    def directions(
        self, calibrated: Properties, directions: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        found = {}
        for name in sorted(directions.keys() & self._scenario.properties.keys()):
            link = self._link(name)
            scale = link.scale * (link.values(calibrated[name]) > link.floor)
            found[name] = scale[:, None] * directions[name][link.origin]
        return found

    def needs_periods(self) -> list[str]:
        """Name the rates with an entry that is a decision for only part of the time that it lasts.

        One value cannot be right for all of that time, so each period should have its own.
        """
        shared = self._base.properties.keys() & self._scenario.properties.keys()
        names = (name for name in sorted(shared) if kind_of(name) in _POINT_RATES)
        return [name for name in names if self._link(name).is_mean]

    def _linked(self, name: str) -> _Link:
        base, own, kind = (
            self._base.properties[name],
            self._scenario.properties[name],
            kind_of(name),
        )
        # A stress that is switched off has no factor to pass on.
        usable = (base.values != 0) | (kind == "level") | (base.periods is None)
        origin, matched, _ = self._paired(base, own, np.flatnonzero(usable))
        theirs = base.values[origin]
        floor = -np.inf if own.floor is None else own.floor
        if kind == "level":
            return _Link(origin, 1.0 * matched, own.values - theirs * matched, floor)
        alike = matched & (theirs == own.values)
        matched &= (theirs != 0) & np.isfinite(theirs)
        scale = np.divide(own.values, theirs, out=1.0 * alike, where=matched & ~alike)
        shift = np.where(matched | alike, 0, own.values)
        if kind in (*_POINT_RATES, "recharge"):
            found = inherited(self._base, self._scenario, name, alike)
            shift = shift + (1 - found.share) * (own.values - shift)
            return _Link(origin, scale * found.share, shift, floor, found.varies)
        if kind == "source":
            twin, idle = self._idle_in_both(base, own)
            origin, scale = np.where(idle, twin, origin), np.where(idle, 1.0, scale)
        return _Link(origin, scale, shift, floor)

    def _paired(self, base: Property, own: Property, usable: np.ndarray) -> tuple[np.ndarray, ...]:
        """Find each entry's counterpart among the `usable` entries of the base model.

        The second array marks those that have one, and the third those that have it to themselves.
        """
        if not len(usable):
            return np.zeros(len(own.cells), int), *np.zeros((2, len(own.cells)), bool)
        starts = _starts(self._base, base)[usable]
        wanted = _starts(self._scenario, own) * _LATER
        origin, matched = _counterparts(base.cells[usable], starts, own.cells, wanted)
        # Several entries in one cell, such as two river reaches, pair off in their order.
        size = self._base.grid.size
        in_order, paired = _counterparts(
            _slots(base, size)[usable], starts, _slots(own, size), wanted
        )
        return usable[np.where(paired, in_order, origin)], matched, paired

    def _idle_in_both(self, base: Property, own: Property) -> tuple[np.ndarray, np.ndarray]:
        """Pair the entries, and mark the zeros that lie within the time of a zero of the base.

        A calibration that starts a source earlier fills those, and that history is the scenario's
        too.
        """
        twin, _, idle = self._paired(base, own, np.arange(len(base.cells)))
        idle &= (own.values == 0) & (base.values[twin] == 0)
        idle &= _starts(self._base, base)[twin] <= _starts(self._scenario, own) * _LATER
        idle &= _stops(self._scenario, own) <= _stops(self._base, base)[twin] * _LATER
        return twin, idle


def _starts(deck: Outline, own: Property) -> np.ndarray:
    return np.zeros(len(own.cells)) if own.periods is None else deck.period_starts[own.periods]


def _stops(deck: Outline, own: Property) -> np.ndarray:
    assert own.periods is not None and own.lasting is not None
    return np.take(deck.period_starts, own.periods + own.lasting, mode="clip")


def _slots(own: Property, size: int) -> np.ndarray:
    """Number each entry by its cell, plus `size` for each earlier entry of that cell and period."""
    keys = own.cells + (0 if own.periods is None else size * own.periods.astype(np.int64))
    order, earlier = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    earlier[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return own.cells + size * earlier


def _counterparts(
    cells: np.ndarray, starts: np.ndarray, wanted_cells: np.ndarray, wanted_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair each wanted entry with its cell's latest entry by then, or else its first.

    The second array marks the wanted entries whose cell has any entry at all.
    """
    times = np.unique(starts)
    keys = cells * (len(times) + 1) + np.searchsorted(times, starts, "right")
    wanted = wanted_cells * (len(times) + 1) + np.searchsorted(times, wanted_starts, "right")
    order = np.argsort(keys, kind="stable")
    after = np.searchsorted(keys[order], wanted, "right")
    latest, first = order[np.maximum(after - 1, 0)], order[np.minimum(after, len(order) - 1)]
    origin = np.where(cells[latest] == wanted_cells, latest, first)
    return origin, cells[origin] == wanted_cells
