"""Read and patch recharge and evaporation, which MODFLOW gives by row, column and period."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.evaporation import EvaporationBoundary
from gwcv.aquifer.properties import Property
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.named import NamedArrays, parameter_array, read_active
from gwcv.decks.text.arrays import Array, Units
from gwcv.decks.text.fortran import Cursor, Edit, Span

_NAMED_LAYER, _HIGHEST_CELL = 2, 3


@dataclass(frozen=True)
class Recharge:
    """One period's recharge rate, and the cell that receives it in each row and column.

    `rate` is None until a period gives one. `slots` are its indices in the recharge property. If it
    `sinks`, a dry cell passes its recharge down. `flags` are the numbers on the period's first
    `line`.
    """

    rate: Array | None
    cells: np.ndarray
    slots: np.ndarray
    sinks: bool
    flags: tuple[int, ...]
    line: Span


def parameter_count(cursor: Cursor) -> Span:
    """Pass over the comments and any PARAMETER line, and return the span of that line's count."""
    cursor.skip_comments()
    if not cursor.peek().upper().lstrip().startswith("PARAMETER"):
        return cursor.since(cursor.position)
    count = cursor.word_span(1)
    cursor.line()
    return count


class _ArealPackage:
    """A reader of what the RCH, EVT and ETS packages have in common.

    ETS has a count of `segments`, and may leave a row and column `unused`.
    """

    def __init__(self, units: Units, kind: str, layout: Discretisation, named: NamedArrays) -> None:
        self.units, self.layout, self.cursor = units, layout, units.package(kind)
        self.plan, count = layout.grid.shape[1:], parameter_count(self.cursor)
        self.segments, self.unused = 1, np.zeros(layout.grid.plan_size, bool)
        self._is_segmented, free = kind == "ETS", layout.free_format
        if self._is_segmented:
            count = self.cursor.field_span(2, free)
            self.option, _, _, segments = self.cursor.record("(4I10)", 4, free)
            self.segments = self.cursor.count(segments, "segments", 1)
        else:
            self.option = self.cursor.record("(I10)", 1, free)[0]
        defined = named.read_array_parameters(self.cursor, count, layered=False)
        self.parameters = {parameter.definition.name: parameter for parameter in defined}
        self.sinks = self.option == _HIGHEST_CELL
        layer = layout.grid.active.argmax(axis=0) if self.sinks else np.zeros(self.plan, int)
        self.cells = self._cells_in(layer)

    def _cells_in(self, layer: np.ndarray) -> np.ndarray:
        return layer.ravel() * layer.size + np.arange(layer.size)

    def flags(self, arrays: int) -> tuple[int, ...]:
        count = arrays + (2 if self.segments > 1 else self.option == _NAMED_LAYER)
        return tuple(map(int, self.cursor.record("(5I10)", count, self.layout.free_format)))

    def array(self) -> Array:
        return self.units.modflow_array(self.cursor, self.plan)

    def flat(self) -> np.ndarray:
        return self.array().values.ravel()

    def rate(self, flag: int) -> Array:
        if not self.parameters:
            return self.array()
        start = self.cursor.position
        active = [read_active(self.cursor, self.parameters) for _ in range(flag)]
        values = parameter_array(active, self.plan)
        definitions = tuple(parameter.definition for parameter in self.parameters.values())
        return Array(values, (self.cursor.since(start),), False, definitions)

    def read_cells(self, flags: tuple[int, ...], arrays: int) -> np.ndarray:
        if self.option == _NAMED_LAYER and flags[arrays] >= 0:
            layer = self.units.modflow_array(self.cursor, self.plan, integer=True).values - 1
            if self._is_segmented:
                self.unused = layer.ravel() == -1
                layer = np.where(layer == -1, 0, layer)
            if layer.min() < 0 or layer.max() >= self.layout.grid.shape[0]:
                raise self.cursor.error("the array that ends here names a layer outside the grid")
            self.cells = self._cells_in(layer.astype(int))
        return self.cells


def read_recharge(units: Units, layout: Discretisation, named: NamedArrays) -> list[Recharge]:
    """Read each period's recharge.

    Return nothing if the deck has no RCH package, or if its place in a data file depends on others.
    """
    if "RCH" not in units.packages or units.takes_turns("RCH"):
        return []
    rch, size = _ArealPackage(units, "RCH", layout, named), layout.grid.plan_size
    periods, rate, slots = [], None, np.arange(-size, 0)
    for _ in layout.periods:
        start, flags = rch.cursor.position, rch.flags(1)
        line = rch.cursor.since(start)
        if flags[0] >= 0:
            rate, slots = rch.rate(flags[0]), slots + size
        periods.append(Recharge(rate, rch.read_cells(flags, 1), slots, rch.sinks, flags, line))
    return periods


def read_evaporation(
    units: Units, layout: Discretisation, named: NamedArrays, kind: str
) -> list[EvaporationBoundary]:
    """Read each period's evaporation from the EVT or the ETS package.

    Return nothing if the deck lacks it, or if its place in a data file depends on others.
    """
    if kind not in units.packages or units.takes_turns(kind):
        return []
    evt, periods = _ArealPackage(units, kind, layout, named), []
    surface = rate = depth = np.zeros(layout.grid.plan_size)
    bends: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    for _ in layout.periods:
        flags = evt.flags(3)
        surface = evt.flat() if flags[0] >= 0 else surface
        rate = evt.rate(flags[1]).values.ravel() if flags[1] >= 0 else rate
        depth = evt.flat() if flags[2] >= 0 else depth
        cells = evt.read_cells(flags, 3)
        if evt.segments > 1 and flags[4] >= 0:
            bends = tuple((evt.flat(), evt.flat()) for _ in range(evt.segments - 1))
        acting = np.where(evt.unused, 0.0, rate) if evt.unused.any() else rate
        periods.append(EvaporationBoundary(cells, acting, surface, depth, bends, sinks=evt.sinks))
    return periods


def given_rates(periods: list[Recharge]) -> dict[int, Array]:
    """Return each rate array once, by the period that gives it."""
    return {
        n: period.rate
        for n, period in enumerate(periods)
        if period.rate and (n == 0 or period.rate is not periods[n - 1].rate)
    }


def recharge_property(periods: list[Recharge]) -> Property | None:
    """Join the periods' own rates into one property, or return None if there are none."""
    if not (given := given_rates(periods)):
        return None
    return Property(
        np.concatenate([rate.values.ravel() for rate in given.values()]),
        np.concatenate([periods[n].cells for n in given]),
        np.repeat(list(given), len(periods[0].cells)),
        np.repeat(np.diff([*given, len(periods)]), len(periods[0].cells)),
    )


def recharge_by_period(periods: list[Recharge], texts: Mapping[str, str]) -> list[Edit]:
    """Return the edits that write out the rate of each period that reused one."""
    edits, flag = [], 0
    for period in periods:
        if period.flags[0] >= 0:
            flag = period.flags[0]
        elif rate := period.rate:
            span = rate.spans[0]
            names_used = texts[span.file][span.start : span.stop]
            line = "".join(f"{value:10}" for value in (flag, *period.flags[1:]))
            given = names_used if rate.definitions else rate.text_for(rate.values)
            edits.append((period.line, f"{line}\n{given}"))
    return edits


def cell_numbers(cursor: Cursor, indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Convert a deck's layers, rows and columns, which count from 1, to cell numbers."""
    try:
        whole = np.nan_to_num(indices).clip(0, max(shape) + 1).astype(int)
        return np.ravel_multi_index(tuple(whole.T - 1), shape)
    except ValueError:
        raise cursor.error("the list that ends here has a cell outside the grid") from None
