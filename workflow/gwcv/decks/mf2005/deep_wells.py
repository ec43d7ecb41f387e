"""Translate the multi-node wells of a MODFLOW-2005 deck's MNW2 package."""

from dataclasses import dataclass, field

import numpy as np

from gwcv.aquifer.cells import Cells
from gwcv.aquifer.deep_wells import MultiNodeWells, screen_losses
from gwcv.aquifer.pools import Contacts
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.packages import Translated
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import capitals
from gwcv.errors import InputError

# How many parameters each type of loss has.
_PARAMETERS = {"NONE": 0, "THIEM": 1, "SKIN": 3, "GENERAL": 4, "SPECIFYCWC": 1}
_TRANSLATED = ("THIEM", "SKIN", "SPECIFYCWC")


def translated(units: Units, layout: Discretisation, cells: Cells, fixed: np.ndarray) -> Translated:
    """Return the wells in each period, or else name everything that prevents it.

    `fixed` lists the cells whose heads are ever fixed.
    """
    try:
        reader = _WellReader(units, layout, cells)
        stresses = [reader.next_period() for _ in layout.periods]
    except InputError as problem:
        return Translated(omitted=[f"MNW2 input that gwcv cannot follow ({problem})"])
    reader.lacks("wells without the LPF package", "LPF" not in units.packages)
    closed = (well.loss in _TRANSLATED and not well.screens for well in reader.wells.values())
    reader.lacks("wells with no active cell", any(closed))
    screens = [(n, *row) for n, well in enumerate(reader.wells.values()) for row in well.screens]
    reader.lacks(
        "screens in cells with fixed heads", np.isin([row[1] for row in screens], fixed).any()
    )
    if reader.gaps or not reader.wells:
        return Translated(omitted=list(dict.fromkeys(reader.gaps)) or ["an empty MNW2 package"])
    owner, at, bottom, height, thins, lining, path = map(np.array, zip(*screens, strict=True))
    contacts = Contacts(lining, path, np.zeros(len(at), bool), bottom, height, thins, False)
    start = np.bincount(owner, cells.starting_head[at]) / np.bincount(owner)
    held, floor = np.full(len(start), np.nan), np.full(len(start), -np.inf)
    shared = at, start, owner, contacts
    return Translated(
        [
            MultiNodeWells(
                *shared, np.isnan(rate), held, floor, np.nan_to_num(rate), limit, cells.bottom[at]
            )
            for rate, limit in stresses
        ]
    )


@dataclass
class _Well:
    """One well, with its `rate` and `limit` as last read. The rate is NaN while it is idle.

    Each of its `screens` is a cell, then its contact's bottom, height, thinning, lining and path.
    """

    loss: str
    limits_each_period: bool
    limit: float = np.nan
    rate: float = np.nan
    screens: list[tuple[int, float, float, bool, float, float]] = field(default_factory=list)


class _WellReader:
    """A reader of the wells, and then of one period after another."""

    def __init__(self, units: Units, layout: Discretisation, cells: Cells) -> None:
        self._cursor, self._grid, self._cells = units.package("MNW2"), layout.grid, cells
        self.gaps: list[str] = []
        self.wells: dict[str, _Well] = {}
        self._cursor.skip_comments()
        for _ in range(abs(int(self._cursor.free(1)[0]))):
            name, (nodes,) = self._named(1)
            self.wells[name] = self._well(int(nodes))

    def lacks(self, feature: str, is_used: object = True) -> None:
        if is_used:
            self.gaps.append(f"{feature} in MNW2")

    def _named(self, count: int) -> tuple[str, list[float]]:
        name, *rest = self._cursor.filled_line()
        if len(rest) < count:
            raise self._cursor.error(f"{name} needs {count} numbers on its line")
        return capitals(name), self._cursor.numbers(rest, count)

    def _well(self, nodes: int) -> _Well:
        loss, (intake, limited, partial, curve) = self._named(4)
        if loss not in _PARAMETERS:
            raise self._cursor.error(f"{loss} is not a type of loss")
        well, is_partial = _Well(loss, limited < 0), partial > 0 and loss != "SPECIFYCWC"
        self.lacks(f"the {loss} type of loss", loss not in _TRANSLATED)
        self.lacks("partial penetration", is_partial)
        self.lacks("pump capacity curves", curve > 0)
        self._read_screens(well, nodes, is_partial)
        # The place of the intake changes only the flow within the bore.
        self._cursor.free(3 if intake > 0 else int(intake < 0))
        if limited > 0:
            self._read_limit(well)
        for _ in range(int(curve) + 1 if curve > 0 else 0):
            self._cursor.filled_line()
        return well

    def _read_limit(self, well: _Well) -> None:
        well.limit, cuts_off = self._cursor.free(2)
        self.lacks("pumps that cut off (QCUT)", cuts_off)

    def _read_screens(self, well: _Well, nodes: int, is_partial: bool) -> None:
        values, cells = self._cursor.free(_PARAMETERS[well.loss]), self._cells
        # A parameter that is not positive is given node by node, but GENERAL's B and C may be zero.
        by_node = values < 0 if well.loss == "GENERAL" else values <= 0
        placing, columns = (3 if nodes > 0 else 4), set()
        for _ in range(abs(nodes)):
            line = self._cursor.free(placing + by_node.sum() + (is_partial and nodes > 0))
            values[by_node] = line[placing:][: by_node.sum()]
            layer, *plan = line[:3] if nodes > 0 else (1, *line[2:4])
            index = np.array([layer, *plan], int) - 1
            if (index < 0).any() or (index >= cells.shape).any():
                raise self._cursor.error("the cell is outside the grid")
            cell = int(np.ravel_multi_index(tuple(index), cells.shape))
            columns.add(tuple(plan))
            if nodes > 0:
                self._add_screen(well, cell, None, values)
                continue
            for below in range(cell, len(cells), self._grid.plan_size):
                self._add_screen(well, below, line[:2], values)
        if well.loss == "SPECIFYCWC":
            repeats = len({row[0] for row in well.screens}) < len(well.screens)
            self.lacks("several intervals of SPECIFYCWC in a cell", nodes < 0 and repeats)
        else:
            self.lacks("wells that are not vertical", len(columns) > 1)

    def _add_screen(
        self, well: _Well, cell: int, interval: np.ndarray | None, values: np.ndarray
    ) -> None:
        """Add the part of a well that is in a cell, which it spans unless it has an `interval`."""
        cells = self._cells
        top, bottom, thins = cells.top[cell], cells.bottom[cell], cells.thins[cell]
        if interval is not None:
            # A sliver of screen has a whole SPECIFYCWC, and single precision may make one.
            meets = np.isclose(interval[:, None], [top, bottom], 1e-6, 0).any(axis=1)
            inexact = (meets & (interval.astype(np.float32) != interval)).any()
            is_doubtful = inexact and well.loss == "SPECIFYCWC"
            self.lacks("intervals that end within rounding of a layer", is_doubtful)
            top, bottom = min(top, interval[0]), max(bottom, interval[1])
        if top <= bottom or not cells.active[cell] or well.loss not in _TRANSLATED:
            return
        if well.loss == "SPECIFYCWC":
            well.screens.append((cell, bottom, 0.0, thins, values[0], 0.0))
            return
        radius, *skin = values
        outer, conductivity = skin or (radius, 1.0)
        with np.errstate(all="ignore"):
            cell_radius = self._equivalent_radius(cell)
            lining, path = screen_losses(
                top - bottom,
                np.log(cell_radius / radius),
                np.log(outer / radius),
                conductivity,
                cells.horizontal_anisotropy[cell],
            )
        self.lacks("radii out of order", not (0 < radius <= min(outer, cell_radius) and lining > 0))
        well.screens.append((cell, bottom, top - bottom, thins, float(lining), float(path)))

    def _equivalent_radius(self, cell: int) -> float:
        """Return Peaceman's radius, at which the head around a well equals its cell's."""
        _, row, column = np.unravel_index(cell, self._cells.shape)
        stretch = np.sqrt(self._cells.horizontal_anisotropy[cell])
        diagonal = np.hypot(stretch * self._grid.column_widths[column], self._grid.row_heights[row])
        return float(0.28 * diagonal / (stretch + 1))

    def next_period(self) -> np.ndarray:
        """Return the wells' rates, and their limits."""
        if (count := int(self._cursor.free(1)[0])) >= 0:
            for well in self.wells.values():
                well.rate = np.nan
        for _ in range(count):
            name, (rate,) = self._named(1)
            if name not in self.wells:
                raise self._cursor.error(f"there is no well called {name}")
            self.wells[name].rate = rate
            if self.wells[name].limits_each_period:
                self._read_limit(self.wells[name])
        return np.transpose([(well.rate, well.limit) for well in self.wells.values()])
