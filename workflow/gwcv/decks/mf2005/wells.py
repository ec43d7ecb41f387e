"""Read what MODFLOW-NWT adds to the WEL package: reduced pumping, and rates from tables."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries
from gwcv.aquifer.timing import Period, step_edges
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.lists import read_heading
from gwcv.decks.mf2005.stresses import cell_numbers
from gwcv.decks.mf2005.timed import by_period, through_period, turns_on_rounding
from gwcv.decks.series import step_weights
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import Cursor, words

# MODFLOW-NWT 1.3 starts to reduce pumping at this share of a cell's thickness, or at any greater
# share that the deck gives. It ignores one on the line of the package's counts.
_LEAST_RAMP = 0.1
_RAMP = re.compile(r"^\s*(?:SPECIFY|PHIRAMP)\b(.*)", re.MULTILINE)
_TABLES = re.compile(r"^\s*TABFILES\b(.*)", re.MULTILINE)


def read_ramp(units: Units, layout: Discretisation) -> float:
    """Return the saturated share of a convertible cell below which its pumping falls."""
    cursor = units.package("WEL")
    options = read_heading(cursor, "WEL", layout.free_format).options
    return max(_last_number(cursor, _RAMP, options), _LEAST_RAMP)


def _last_number(cursor: Cursor, keyword: re.Pattern[str], options: str) -> float:
    """Return the number after the keyword's last use, or zero if it has none."""
    return cursor.numbers(words(["", *keyword.findall(options)][-1]), 1)[0]


@dataclass(frozen=True)
class WellTables:
    """Wells in some `cells`, each with a table of times and of the rates that start then."""

    cells: np.ndarray
    tables: Sequence[np.ndarray]
    periods: Sequence[Period]

    def _in_steps(self, edges: np.ndarray) -> np.ndarray:
        """Return the rates in the steps between these edges, as [step, well].

        A step that starts outside a table takes the nearer end's rate. One that only ends outside
        it pumps nothing after the table's last time.
        """
        found = []
        for times, rates in (table.T for table in self.tables):
            padded = np.r_[min(times[0], 0) - 1, times, max(times[-1], edges[-1]) + 1]
            mean = step_weights(padded, "STEPWISE", edges) @ np.r_[0, rates[:-1], 0, 0]
            outside = [edges[:-1] < times[0], edges[:-1] >= times[-1]]
            found.append(np.select(outside, [rates[0], rates[-1]], mean))
        return np.transpose(found)

    @property
    def omitted(self) -> list[str]:
        """The reasons why the rates may not be those that MODFLOW-NWT applies."""
        spread = max(np.abs(table[:, 1]).max() for table in self.tables)
        if turns_on_rounding(self._in_steps, step_edges(self.periods), spread):
            return ["WEL tables whose rates depend on the rounding of times"]
        return []

    def boundaries(
        self, make: Callable[[np.ndarray, np.ndarray], BoundaryEntries]
    ) -> list[BoundaryEntries]:
        """Return each period's wells, given what makes a step's from their cells and rates."""
        rates = by_period(self.periods, self._in_steps(step_edges(self.periods)))
        return [through_period(rows, partial(make, self.cells)) for rows in rates]


def read_well_tables(units: Units, layout: Discretisation) -> WellTables | None:
    """Read the WEL package's tables, or return None unless all its wells have them."""
    cursor, free = units.package("WEL"), layout.free_format
    heading = read_heading(cursor, "WEL", free)
    count = int(_last_number(cursor, _TABLES, heading.options))
    has_parameters = heading.parameters.stop > heading.parameters.start
    if min(count, heading.most) < 1 or has_parameters or cursor.record("(I10)", 1, free)[0] < 1:
        return None
    lines = np.array([cursor.free(5) for _ in range(count)])
    cells = cell_numbers(cursor, lines[:, 2:], layout.grid.shape)
    tables = [
        _read_table(units.unit(int(unit), cursor), cursor.count(size, "rows in a table", 1))
        for unit, size in lines[:, :2]
    ]
    return WellTables(cells, tables, layout.periods)


def _read_table(file: Cursor, size: int) -> np.ndarray:
    """Read a table from the start of its file, which several wells may share."""
    source, rows = Cursor(file.file, file.text), []
    for _ in range(size):
        source.skip_comments()
        rows.append(source.record("", 2, True))
    table = np.array(rows)
    if (np.diff(table[:, 0]) < 0).any():
        raise source.error("the times of a table must never fall")
    return table
