"""Read what MODFLOW-NWT adds to the WEL package: reduced pumping, and rates from tables."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries, ReducedWellBoundary, WellBoundary
from gwcv.aquifer.properties import Values
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.lists import read_heading
from gwcv.decks.mf2005.stresses import cell_numbers
from gwcv.decks.mf2005.timed import by_period, step_edges, through_period, turns_on_rounding
from gwcv.decks.packages import Translated
from gwcv.decks.series import step_weights
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import words

# MODFLOW-NWT 1.3 starts to reduce pumping at this share of a cell's thickness, or at any greater
# share that the deck gives. It ignores one on the line of the package's counts.
_LEAST_RAMP = 0.1
_RAMP = re.compile(r"^\s*(?:SPECIFY|PHIRAMP)\b(.*)", re.MULTILINE)
_TABLES = re.compile(r"^\s*TABFILES\b(.*)", re.MULTILINE)
WellMaker = Callable[[np.ndarray, Values], WellBoundary]


def ramp_heights(units: Units, layout: Discretisation, reduces: np.ndarray) -> np.ndarray:
    """Return the height above each cell's bottom at which pumping starts to fall.

    It is zero except in a layer that `reduces` pumping.
    """
    cursor = units.package("WEL")
    given = _RAMP.findall(read_heading(cursor, "WEL", layout.free_format).options)
    share = max(cursor.numbers(words(given[-1]) if given else [], 1)[0], _LEAST_RAMP)
    return np.ravel(share * layout.thickness * reduces[:, None, None])


def well_maker(layout: Discretisation, ramps: np.ndarray) -> WellMaker:
    """Return a function that makes a step's wells from their cells and rates."""
    if not ramps.any():
        return WellBoundary
    bottom = layout.grid.bottom.ravel()
    return lambda cells, rate: ReducedWellBoundary(cells, rate, bottom[cells], ramps[cells])


def tabled_wells(units: Units, layout: Discretisation, make: WellMaker) -> Translated | None:
    """Translate wells whose rates are in tables, or return None if the package has no tables."""
    cursor, free = units.package("WEL"), layout.free_format
    heading = read_heading(cursor, "WEL", free)
    given = _TABLES.findall(heading.options)
    if not given or (count := int(cursor.numbers(words(given[-1]), 1)[0])) < 1:
        return None
    if heading.parameters.stop > heading.parameters.start or cursor.record("(I10)", 1, free)[0] < 1:
        return None
    lines = np.array([cursor.free(5) for _ in range(count)])
    cells, tables = cell_numbers(cursor, lines[:, 2:], layout.grid.shape), []
    for unit, size in lines[:, :2]:
        source = units.fork().unit(int(unit), cursor)
        source.position, rows = 0, []
        for _ in range(cursor.count(size, "rows in a table", 1)):
            source.skip_comments()
            rows.append(source.record("", 2, True))
        tables.append(np.array(rows))
        if (np.diff(tables[-1][:, 0]) < 0).any():
            raise source.error("the times of a table must never fall")
    edges, in_steps = step_edges(layout.periods), partial(_rates, tables)
    rates = by_period(layout.periods, in_steps(edges))
    periods: list[BoundaryEntries] = [through_period(rows, partial(make, cells)) for rows in rates]
    if turns_on_rounding(in_steps, edges, max(np.abs(table[:, 1]).max() for table in tables)):
        return Translated(periods, ["WEL tables whose rates depend on the rounding of times"])
    return Translated(periods)


def _rates(tables: Sequence[np.ndarray], edges: np.ndarray) -> np.ndarray:
    """Return the wells' rates in the steps between these edges, as [step, well].

    A step that starts outside a table takes the nearer end's rate. One that only ends outside it
    pumps nothing after the table's last time.
    """
    found = []
    for times, rates in (table.T for table in tables):
        padded = np.concatenate([[min(times[0], 0) - 1], times, [max(times[-1], edges[-1]) + 1]])
        mean = step_weights(padded, "STEPWISE", edges) @ np.concatenate([[0], rates[:-1], [0, 0]])
        outside = [edges[:-1] < times[0], edges[:-1] >= times[-1]]
        found.append(np.select(outside, [rates[0], rates[-1]], mean))
    return np.transpose(found)
