"""Read a MODFLOW-2005 deck's grid, periods and starting heads."""

from typing import get_args

import numpy as np

from gwcv.aquifer.grid import StructuredGrid, check_size
from gwcv.aquifer.timing import MOST_STEPS, Period, geometric_steps
from gwcv.decks.mf2005.placement import read_placement
from gwcv.decks.text.arrays import Units, stacked
from gwcv.decks.text.fortran import Cursor, Edit, words
from gwcv.study.calendar import TimeUnit

TIME_UNITS = ("", *get_args(TimeUnit))
LENGTH_UNITS = ("", "ft", "m", "cm")
# This head marks a copy's cells without water. It fills ten columns, and no true head is near it.
FAR_MARKER = -999_999_999


class Discretisation:
    """The contents of the DIS and BAS packages.

    `inactive_head_edit` puts `FAR_MARKER` in HNOFLO's place.
    """

    def __init__(self, units: Units) -> None:
        dis = units.package("DIS")
        dis.skip_comments()
        start, self._sizes = dis.position, read_sizes(dis)
        self._sizes_span = dis.since(start)
        layers, rows, columns, period_count, time_unit, length_unit = self._sizes
        self.time_unit = dict(enumerate(TIME_UNITS)).get(time_unit, "")
        self.length_unit = dict(enumerate(LENGTH_UNITS)).get(length_unit, "")
        self.confining_beds = beds = dis.free(layers) != 0
        beds[-1] = False
        # These are never rewritten, and rounding them would shift the cells on the map.
        widths = units.modflow_array(dis, (columns,), exact=True).values
        heights = units.modflow_array(dis, (rows,), exact=True).values
        shape, plan = (layers, rows, columns), (rows, columns)
        surfaces = stacked([units.modflow_array(dis, plan) for _ in range(1 + layers + beds.sum())])
        top_surface = np.arange(layers) + np.cumsum(beds) - beds
        top, bottom = surfaces[top_surface], surfaces[top_surface + 1]
        earlier = [_read_period(dis) for _ in range(period_count - 1)]
        start = dis.position
        self.periods = (*earlier, _read_period(dis))
        self._last_period_span = dis.since(start)
        self._after_periods = dis.insertion("")

        bas = units.package("BAS6")
        bas.skip_comments()
        options = words(bas.line().upper())
        self.free_format = "FREE" in options
        self.counts_fixed_to_fixed = "CHTOCH" in options
        # A cross-section has one array for all its layers.
        parts = [(layers, columns)] if "XSECTION" in options else [plan] * layers
        status = stacked([units.modflow_array(bas, p, integer=True) for p in parts]).reshape(shape)
        if "NWT" in units.packages:
            status = status * _has_neighbour(status != 0)
        self.fixed_head = status < 0
        self.inactive_head_edit = bas.field_edit(0, FAR_MARKER, self.free_format)
        self.inactive_head = bas.record("(F10.0)", 1, self.free_format)[0]
        self.starting_arrays = tuple(units.modflow_array(bas, part) for part in parts)
        self.starting_head = stacked(self.starting_arrays).reshape(shape)
        placement = read_placement(units.texts, units.name, dis.file, heights.sum())
        self.grid = StructuredGrid(top, bottom, status != 0, widths, heights, placement=placement)

    @property
    def one_steady_period(self) -> bool:
        """Whether flow is one steady period. MT3D then reuses it, and keeps a clock of its own."""
        return len(self.periods) == 1 and self.periods[0].steady

    @property
    def transient(self) -> bool:
        return not all(period.steady for period in self.periods)

    @property
    def thickness(self) -> np.ndarray:
        """Each cell's thickness, or 1 where the deck gives none, as a confined BCF layer may."""
        thickness = self.grid.top - self.grid.bottom
        return np.where(thickness > 0, thickness, 1.0)

    def shortened(self, period_count: int) -> Edit:
        """Return the edit that ends the run after this many periods, or as soon after as it can."""
        # With no transient period left, MODFLOW would read the storage arrays as something else.
        first = next((n for n, period in enumerate(self.periods) if not period.steady), 0)
        return self._counting(min(max(period_count, first + 1), len(self.periods)))

    def _counting(self, period_count: int) -> Edit:
        sizes = (*self._sizes[:3], period_count, *self._sizes[4:])
        return self._sizes_span, "".join(f"{size:10}" for size in sizes) + "\n"

    def with_last_steps(self, steps: np.ndarray) -> Edit:
        """Return the edit that gives the last period these steps."""
        return self._last_period_span, self._period_line(steps)

    def with_added_period(self, steps: np.ndarray) -> list[Edit]:
        """Return the edits that add a period of these steps, steady if the last period is."""
        place, ending = self._after_periods
        return [self._counting(len(self.periods) + 1), (place, ending + self._period_line(steps))]

    def _period_line(self, steps: np.ndarray) -> str:
        growth = steps[-1] / steps[-2] if len(steps) > 1 and steps[-2] else 1.0
        kind = "SS" if self.periods[-1].steady else "TR"
        return f"{steps.sum():.12g} {len(steps)} {growth:.12g} {kind}\n"


def _has_neighbour(active: np.ndarray) -> np.ndarray:
    """Mark the cells that MODFLOW-NWT keeps, which are those beside an active one in their layer.

    On the very smallest grids, an active cell above or below also counts.
    """
    found = np.zeros(active.shape, bool)
    for axis in (0, 1, 2) if sum(active.shape[1:]) < 7 else (1, 2):
        marks, along = found.swapaxes(0, axis), active.swapaxes(0, axis)
        marks[1:] |= along[:-1]
        marks[:-1] |= along[1:]
    return found


def read_sizes(dis: Cursor) -> tuple[int, ...]:
    """Read the counts of layers, rows, columns and periods, and the codes of the units."""
    dis.skip_comments()
    sizes = tuple(int(size) for size in dis.numbers(words(dis.line()), 6))
    if min(sizes[:4]) < 1:
        raise dis.error("the counts of layers, rows, columns and periods must be positive")
    check_size(dis.file, sizes[0] * sizes[1] * sizes[2])
    return sizes


def _read_period(dis: Cursor) -> Period:
    fields = words(dis.line().upper())
    length, count, multiplier = dis.numbers(fields, 3)
    if length < 0 or multiplier <= 0 or fields[3:4] not in (["SS"], ["TR"]):
        raise dis.error("a period has a length, a number of steps, a multiplier, and SS or TR")
    steps = dis.count(count, "steps", 1, MOST_STEPS)
    return Period(geometric_steps(length, steps, multiplier), fields[3] == "SS")
