"""Read a MODFLOW-2005 deck's grid, periods and starting heads."""

from dataclasses import dataclass, field

import numpy as np

from gwcv.aquifer.grid import StructuredGrid, check_size
from gwcv.aquifer.timing import MOST_STEPS, Period, geometric_steps
from gwcv.decks.mf2005.placement import read_placement
from gwcv.decks.text.arrays import Array, Units, stacked
from gwcv.decks.text.fortran import Cursor, Edit, Span, words

TIME_UNITS = ("", "seconds", "minutes", "hours", "days", "years")
LENGTH_UNITS = ("", "ft", "m", "cm")
# This head marks a copy's cells without water. It fills ten columns, and no true head is near it.
FAR_MARKER = -999_999_999


@dataclass(frozen=True)
class Discretisation:
    """The contents of the DIS and BAS packages.

    `inactive_head_edit` puts `FAR_MARKER` in HNOFLO's place.
    """

    grid: StructuredGrid
    periods: tuple[Period, ...]
    confining_beds: np.ndarray
    fixed_head: np.ndarray
    starting_head: np.ndarray
    starting_arrays: tuple[Array, ...]
    inactive_head: float
    time_unit: str
    length_unit: str
    free_format: bool
    counts_fixed_to_fixed: bool
    sizes: tuple[int, ...]
    sizes_span: Span
    last_period_span: Span
    inactive_head_edit: Edit | None = field(default=None, kw_only=True)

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
        sizes = (*self.sizes[:3], period_count, *self.sizes[4:])
        return self.sizes_span, "".join(f"{size:10}" for size in sizes) + "\n"

    def with_last_steps(self, steps: np.ndarray) -> Edit:
        """Return the edit that gives the last period these steps."""
        return self.last_period_span, self._period_line(steps)

    def with_added_period(self, steps: np.ndarray) -> list[Edit]:
        """Return the edits that add a period of these steps, steady if the last period is."""
        lines = self._period_line(self.periods[-1].steps) + self._period_line(steps)
        return [self._counting(len(self.periods) + 1), (self.last_period_span, lines)]

    def _period_line(self, steps: np.ndarray) -> str:
        growth = steps[-1] / steps[-2] if len(steps) > 1 and steps[-2] else 1.0
        kind = "SS" if self.periods[-1].steady else "TR"
        return f"{steps.sum():.12g} {len(steps)} {growth:.12g} {kind}\n"


def read_sizes(dis: Cursor) -> tuple[int, ...]:
    """Read the counts of layers, rows, columns and periods, and the codes of the units."""
    dis.skip_comments()
    sizes = tuple(int(size) for size in dis.numbers(words(dis.line()), 6))
    if min(sizes[:4]) < 1:
        raise dis.error("the counts of layers, rows, columns and periods must be positive")
    check_size(dis.file, sizes[0] * sizes[1] * sizes[2])
    return sizes


def read_discretisation(units: Units) -> Discretisation:
    dis = units.package("DIS")
    dis.skip_comments()
    start, sizes = dis.position, read_sizes(dis)
    sizes_span = dis.since(start)
    layers, rows, columns, period_count, time_unit, length_unit = sizes
    plan = (rows, columns)
    confining_beds = dis.free(layers) != 0
    confining_beds[-1] = False
    widths = units.modflow_array(dis, (columns,)).values
    heights = units.modflow_array(dis, (rows,)).values
    surfaces = stacked(
        [units.modflow_array(dis, plan) for _ in range(1 + layers + confining_beds.sum())]
    )
    top_surface = np.arange(layers) + np.cumsum(confining_beds) - confining_beds
    earlier = [_read_period(dis) for _ in range(period_count - 1)]
    start = dis.position
    periods = (*earlier, _read_period(dis))

    bas = units.package("BAS6")
    bas.skip_comments()
    options = words(bas.line().upper())
    free = "FREE" in options
    shape, section = (layers, *plan), "XSECTION" in options
    status = stacked(_by_layer(units, bas, shape, section, integer=True)).reshape(shape)
    inactive_head_edit = bas.field_edit(0, FAR_MARKER, free)
    inactive_head = bas.record("(F10.0)", 1, free)[0]
    starting = _by_layer(units, bas, shape, section, integer=False)
    return Discretisation(
        StructuredGrid(
            surfaces[top_surface],
            surfaces[top_surface + 1],
            status != 0,
            widths,
            heights,
            placement=read_placement(units.texts, units.name, dis.file, heights.sum()),
        ),
        periods,
        confining_beds,
        status < 0,
        stacked(starting).reshape(shape),
        starting,
        inactive_head,
        TIME_UNITS[time_unit] if 0 <= time_unit < len(TIME_UNITS) else "",
        LENGTH_UNITS[length_unit] if 0 <= length_unit < len(LENGTH_UNITS) else "",
        free,
        "CHTOCH" in options,
        sizes,
        sizes_span,
        dis.since(start),
        inactive_head_edit=inactive_head_edit,
    )


def _read_period(dis: Cursor) -> Period:
    fields = words(dis.line().upper())
    length, count, multiplier = dis.numbers(fields, 3)
    if length < 0 or multiplier <= 0 or fields[3:4] not in (["SS"], ["TR"]):
        raise dis.error("a period has a length, a number of steps, a multiplier, and SS or TR")
    steps = dis.count(count, "steps", 1, MOST_STEPS)
    return Period(geometric_steps(length, steps, multiplier), fields[3] == "SS")


def _by_layer(
    units: Units, bas: Cursor, shape: tuple[int, int, int], section: bool, integer: bool
) -> tuple[Array, ...]:
    if section:
        return (units.modflow_array(bas, (shape[0], shape[2]), integer),)
    return tuple(units.modflow_array(bas, shape[1:], integer) for _ in range(shape[0]))
