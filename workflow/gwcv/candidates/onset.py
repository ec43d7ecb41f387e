"""One parameter that moves the time at which a deck's sources begin.

A deck's stress periods cannot move, so each period takes the mean strength that the moved source
has within it. The mass released is therefore right, and its timing is as fine as the periods are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import takewhile

import numpy as np

from gwcv.aquifer.properties import Property
from gwcv.candidates.blocks import Block

# A cell's inflow is the source's own if it was under this share of the usual before the source.
_OWN_WATER, _FEW_CELLS = 0.67, 20
# With less than this share of its later water, a period cannot carry the source's mass.
_LEAST_WATER = 0.01


@dataclass(frozen=True)
class SourceStart(Block):
    """A block whose parameter is a delay, in the deck's time unit, of each source's beginning.

    Only the `entries` of the source property can change. Each gains or loses a share of the value
    at its `origin`. It lasts for `length`, and `begins` that long after the source does, or before
    it if negative. A source's first entry takes whatever is released over `lead` before it. An
    entry whose cell takes in less water than at the source's start has its gain raised by `boost`.
    """

    entries: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    origin: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    begins: np.ndarray = field(default_factory=lambda: np.zeros(0))
    length: np.ndarray = field(default_factory=lambda: np.zeros(0))
    lead: np.ndarray = field(default_factory=lambda: np.zeros(0))
    boost: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def _shares(self, delay: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the share of its origin's value that each entry gains, and its slope."""
        passed, early = (delay - self.begins) / self.length, (-delay - self.lead) / self.length
        share = (self.begins < 0) - np.clip(passed, 0, 1) + np.maximum(early, 0)
        is_moving = ((passed >= 0) & (passed < 1)) | (early > 0)
        return share * self.boost, -self.boost * is_moving / self.length

    def values(self, parameters: np.ndarray, earlier: np.ndarray | None = None) -> np.ndarray:
        found = (self.base if earlier is None else earlier).copy()
        found[self.entries] += found[self.origin] * self._shares(parameters[0])[0]
        return found

    def directions(
        self, parameters: np.ndarray, out: np.ndarray, first: int, earlier: np.ndarray | None = None
    ) -> None:
        share, slope = self._shares(parameters[0])
        out[self.entries] += out[self.origin] * share[:, None]
        out[self.entries, first] += (self.base if earlier is None else earlier)[self.origin] * slope


def release_times(own: Property, period_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the time at which each entry of a stress begins to act, and that at which it ends."""
    assert own.periods is not None and own.lasting is not None
    ends = np.minimum(own.periods + own.lasting, len(period_starts) - 1)
    return period_starts[own.periods], period_starts[ends]


def onset(
    name: str,
    own: Property,
    period_starts: np.ndarray,
    spread: float,
    bounds: tuple[float, float],
    inflows: Sequence[Property] = (),
) -> SourceStart:
    """Build the block that delays the start of the source in each cell.

    `inflows` are the stresses, such as recharge and wells, whose water may carry the source.
    """
    wetness = cache(partial(_wetness, inflows, period_starts))
    starts, ends = release_times(own, period_starts)
    entries, origin, begins, lead, boost = [], [], [], [], []
    lasts = np.flatnonzero(ends > starts)
    lasts = lasts[np.isin(own.cells[lasts], own.cells[lasts][own.values[lasts] != 0])]
    lasts = lasts[np.lexsort([starts[lasts], own.cells[lasts]])]
    for mine in np.split(lasts, np.flatnonzero(np.diff(own.cells[lasts])) + 1):
        on = mine[own.values[mine] != 0]
        start = starts[on[0]]
        for entry in on:
            is_first = starts[entry] == start
            before = _entries_before(entry, mine, starts, ends) if is_first else []
            water = [wetness(starts[n], start).get(own.cells[entry], 1.0) for n in before]
            water = list(takewhile(lambda share: share > _LEAST_WATER, water))
            before = before[: len(water)]
            boost += [*(1 / share for share in water), 1.0]
            entries += [*before, entry]
            origin += [entry] * (len(before) + 1)
            begins += list(starts[[*before, entry]] - start)
            covered = start - starts[before].min(initial=start)
            lead += [*[np.inf] * len(before), covered if is_first else np.inf]
    basis = np.zeros((len(own.values), 0), int), np.zeros((len(own.values), 0))
    limits = np.zeros(1), np.array(bounds[:1]), np.array(bounds[1:])
    timing = np.array(begins), (ends - starts)[entries], np.array(lead), np.array(boost)
    places = np.array(entries), np.array(origin)
    return SourceStart(
        name, ("start",), False, own.values, *basis, *limits, None, spread, *places, *timing
    )


def _wetness(
    inflows: Sequence[Property], period_starts: np.ndarray, time: float, start: float
) -> dict[int, float]:
    """Find the cells whose own inflow begins with the source, as under a pond or at a well.

    Each is given its inflow at an earlier time, as a share of that at the source's `start`.
    """
    found: dict[int, float] = {}
    for own in inflows:
        begins, ends = release_times(own, period_starts)
        earlier, later = (
            np.bincount(own.cells, np.maximum(own.values, 0) * ((begins <= t) & (t < ends)))
            for t in (time, start)
        )
        cells = np.flatnonzero(later)
        share = earlier[cells] / later[cells]
        # A change of weather, which all the cells feel, is no sign of what carries the source.
        usual = np.median(share) if len(cells) > _FEW_CELLS else 1.0
        is_own = (share < _OWN_WATER * usual) | (share == 0)
        found |= dict(zip(cells[is_own].tolist(), share[is_own].tolist(), strict=True))
    return found


def _entries_before(
    first: int, mine: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> list[int]:
    """List the idle entries of one cell that lead up to its `first` active one without a break.

    A cell may have entries of several kinds, such as for recharge and for a well. They are in the
    same order in each period, so one is taken only if the same others act beside it.
    """

    def acting(time: float) -> np.ndarray:
        return np.sort(mine[(starts[mine] <= time) & (time < ends[mine])])

    found, beside = [first], acting(starts[first])
    place = int(np.searchsorted(beside, first))
    while len(earlier := acting(np.nextafter(starts[found[-1]], -np.inf))) == len(beside):
        if ends[earlier[place]] > starts[found[-1]]:
            break
        found.append(int(earlier[place]))
    return found[1:]
