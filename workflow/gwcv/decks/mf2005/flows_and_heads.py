"""Read the FHB package, whose flows and fixed heads follow tables of times."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries, FixedHeadSetting, WellBoundary
from gwcv.aquifer.properties import Drawn, Values
from gwcv.aquifer.timing import step_edges
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.stresses import cell_numbers
from gwcv.decks.mf2005.timed import by_period, through_period, turns_on_rounding
from gwcv.decks.series import step_weights
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import Cursor, Edit, Span
from gwcv.decks.text.precision import free_field, multiplied

# A line opens with a layer, a row, a column and a number for other programs.
_LEADING = 4


@dataclass(frozen=True)
class CellSeries:
    """Values in some `cells`, as [time, cell], that move evenly between the `times`."""

    cells: np.ndarray
    times: np.ndarray
    values: np.ndarray

    def in_steps(self, method: str, edges: np.ndarray) -> np.ndarray:
        """Return the values in the steps between these edges. The last slope carries on."""
        times, values = self.times, self.values
        if (beyond := edges[-1] - times[-1]) > 0:
            last = times[-1] - times[-2] if len(times) > 1 else 0
            rise = (values[-1] - values[-2]) * beyond / last if last else 0
            times, values = np.append(times, edges[-1]), np.vstack([values, values[-1] + rise])
        return np.asarray(step_weights(times, method, edges) @ values)


class FlowsAndHeads:
    """The contents of the FHB package. A flow is averaged over each step, and a head is its end's.

    `data_units` are the units of the files from which the package reads.
    """

    def __init__(self, units: Units, layout: Discretisation) -> None:
        self._units, self._layout, self._cursor = units, layout, units.package("FHB")
        self._edges = step_edges(layout.periods)
        self.data_units: set[int] = set()
        cursor = self._cursor
        count, flows, heads, steady_varies, self._budget_unit, *extras = map(int, cursor.free(7))
        self._times = np.zeros(1)
        if max(flows, heads) > 0:
            for _ in range(sum(max(extra, 0) for extra in extras)):
                cursor.line()
            source, factor = self._source()
            self._times = source.free(cursor.count(count, "times", 1)) * factor
            if self._times[0] or (np.diff(self._times) < 0).any():
                raise source.error("the times must start at zero and never fall")
        used = len(self._times) if layout.transient or steady_varies else 1
        self.flows = self._series(flows, extras[0], used)
        listed = self._series(heads, extras[1], used)
        # MODFLOW ignores a head in an inactive cell, and keeps the last of a cell's heads.
        last = len(listed.cells) - 1 - np.unique(listed.cells[::-1], return_index=True)[1]
        last = last[layout.grid.active.flat[listed.cells[last]]]
        self.heads = CellSeries(listed.cells[last], listed.times, listed.values[:, last])

    def _source(self) -> tuple[Cursor, float]:
        """Read a control record, and return a cursor on its values and their multiplier."""
        unit, factor, _ = self._cursor.free(3)
        self.data_units.add(int(unit))
        return self._units.unit(int(unit), self._cursor), factor

    def _series(self, count: int, extras: int, used: int) -> CellSeries:
        """Read `count` cells at the first `used` times, and pass over their auxiliary values."""
        width = len(self._times)
        if count < 1:
            return CellSeries(np.zeros(0, int), self._times[:used], np.zeros((used, 0)))
        source, factor = self._source()
        table = np.array([source.free(_LEADING + width) for _ in range(count)])
        cells = cell_numbers(source, table[:, :3], self._layout.grid.shape)
        for _ in range(extras):
            source, _ = self._source()
            for _ in range(count):
                source.free(width)
        values = multiplied(table[:, _LEADING:].T[:used], factor)
        return CellSeries(cells, self._times[:used], values)

    @property
    def varies(self) -> bool:
        return any(np.ptp(part.values, axis=0).any() for part in (self.flows, self.heads))

    @property
    def omitted(self) -> list[str]:
        """The reasons why the boundaries may not be those that MODFLOW applies."""
        spread = np.ptp(self.heads.values) if len(self.heads.cells) else 0
        if turns_on_rounding(partial(self.heads.in_steps, "LINEAREND"), self._edges, spread):
            return ["FHB heads that jump at a time that rounding can move past a flow step's end"]
        return []

    @property
    def boundaries(self) -> list[BoundaryEntries]:
        """The flows in each period."""
        rates = by_period(self._layout.periods, self.flows.in_steps("LINEAR", self._edges))
        return [through_period(rows, partial(WellBoundary, self.flows.cells)) for rows in rates]

    def joined_to(self, others: Sequence[FixedHeadSetting]) -> list[FixedHeadSetting]:
        """Add the package's heads to each period's other fixed heads, which they override."""
        if not len(self.heads.cells):
            return list(others)
        periods, found = self._layout.periods, []
        heads = by_period(periods, self.heads.in_steps("LINEAREND", self._edges))
        for period, other, rows in zip(periods, others, heads, strict=True):
            shares = period.shares * (other.end is not None)
            found.append(through_period(np.c_[shares, rows], partial(self._setting, other)))
        return found

    def _setting(self, other: FixedHeadSetting, row: np.ndarray) -> FixedHeadSetting:
        """Make a step's setting from the share of the other's ramp, followed by the heads."""
        kept, none = ~np.isin(other.cells, self.heads.cells), np.zeros(len(self.heads.cells), int)
        level: Values = np.append(np.zeros(kept.sum()), row[1:])
        for drawn, share in ((other.start, 1 - row[0]), (other.end, row[0])):
            if isinstance(drawn, Drawn) and kept.any():
                scale = np.append(np.full(kept.sum(), share), none)
                level = Drawn(drawn.name, np.append(drawn.slots[kept], none), scale, level)
        return FixedHeadSetting(np.append(other.cells[kept], self.heads.cells), level)

    def held(self) -> list[Edit]:
        """Return the edits that keep the flows and heads where they stand when the deck ends."""
        if not self.varies:
            return []
        end, parts = self._edges[-1], (self.flows, self.heads)
        if self._layout.one_steady_period and len(self._edges) == 2:
            # A lone steady step may be stretched, which would change its average.
            times, methods = np.zeros(1), ("LINEAR", "LINEAREND")
            tables = [p.in_steps(way, self._edges) for p, way in zip(parts, methods, strict=True)]
        else:
            earlier = self._times.astype(np.float32) < np.float32(end)
            times = np.append(self._times[earlier], [end, 2 * end + 1])
            ends = (part.in_steps("LINEAREND", np.array([0, end])) for part in parts)
            tables = [
                np.vstack([p.values[earlier], v, v]) for p, v in zip(parts, ends, strict=True)
            ]
        return [(Span(self._cursor.file, 0, len(self._cursor.text)), self._text(times, tables))]

    def _text(self, times: np.ndarray, tables: Sequence[np.ndarray]) -> str:
        """Write the package, with these tables of flows and of heads."""
        control = [next(entry.unit for entry in self._units.entries if entry.kind == "FHB"), 1, 0]
        counts = (table.shape[1] for table in tables)
        lines = [[len(times), *counts, 1, self._budget_unit, 0, 0], control, times.tolist()]
        for part, table in zip((self.flows, self.heads), tables, strict=True):
            if len(part.cells):
                indices = np.transpose(np.unravel_index(part.cells, self._layout.grid.shape)) + 1
                lines += [control, *np.c_[indices, np.zeros(len(indices)), table.T].tolist()]
        return "".join(" ".join(map(free_field, line)) + "\n" for line in lines)
