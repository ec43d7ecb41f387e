"""MODFLOW's recharge, and its packages that list cells, period by period."""

from dataclasses import dataclass

import numpy as np

from gwcv.decks.arrays import Array, Units, replaced
from gwcv.decks.deck import Property
from gwcv.decks.flow import Discretisation
from gwcv.decks.fortran import Cursor, Edit, Span, words
from gwcv.decks.named import NamedArrays, Parameter, names

_UNREAD_OPTIONS = ("AUXSFAC", "(BINARY)", "SPECIFY", "TABFILES", "OPTIONS")


@dataclass(frozen=True)
class Recharge:
    """One period's rate, and the cell that receives it in each row and column.

    `slots` are the rate's places in the recharge property. Before any is given there is none.
    """

    rate: Array | None
    cells: np.ndarray
    slots: np.ndarray


@dataclass(frozen=True)
class CellList:
    """One period's entries in a list package: a cell and its values."""

    cells: np.ndarray
    values: np.ndarray


def _parameter_count(cursor: Cursor) -> Span:
    """Pass over the comments and any PARAMETER line, and say where that gives its count."""
    cursor.skip_comments()
    if not cursor.peek().upper().lstrip().startswith("PARAMETER"):
        return cursor.since(cursor.position)
    count = cursor.word_span(1)
    cursor.line()
    return count


def read_recharge(
    units: Units, layout: Discretisation, named: NamedArrays
) -> tuple[Recharge, ...] | None:
    """Empty without the package; None if its place in a data file depends on other packages."""
    rch = units.optional("RCH")
    if rch is None:
        return ()
    if units.takes_turns("RCH"):
        return None
    active, count = layout.grid.active, _parameter_count(rch)
    plan, size = active.shape[1:], layout.grid.plan_size
    option = rch.record("(I10)", 1, layout.free_format)[0]
    parameters = {p.definition.name: p for p in named.read_parameters(rch, count, layered=False)}
    layer = active.argmax(axis=0) if option == 3 else np.zeros(plan, int)
    cells = layer.ravel() * size + np.arange(size)
    periods, rate, slots = [], None, np.arange(-size, 0)
    for _ in layout.periods:
        flags = rch.record("(2I10)", 2 if option == 2 else 1, layout.free_format)
        if flags[0] >= 0:
            slots = slots + size
            if parameters:
                rate = _from_parameters(rch, parameters, int(flags[0]), plan)
            else:
                rate = units.modflow_array(rch, plan)
        if option == 2 and flags[1] >= 0:
            layer = units.modflow_array(rch, plan, integer=True).values.astype(int) - 1
            if layer.min() < 0 or layer.max() >= len(active):
                raise rch.error("the array that ends here names a layer outside the grid")
            cells = layer.ravel() * size + np.arange(size)
        periods.append(Recharge(rate, cells, slots))
    return tuple(periods)


def _from_parameters(
    rch: Cursor, parameters: dict[str, Parameter], count: int, plan: tuple[int, ...]
) -> Array:
    start, values = rch.position, np.zeros(plan)
    for _ in range(count):
        name, instance, *_ = names(rch.line())
        if name not in parameters:
            raise rch.error(f"the package defines no parameter named '{name}'")
        instance = "" if "" in parameters[name].instances else instance
        if instance not in parameters[name].instances:
            raise rch.error(f"the parameter {name} has no instance named '{instance}'")
        values += parameters[name].share(plan, instance=instance)
    return Array(
        values, (rch.since(start),), False, tuple(p.definition for p in parameters.values())
    )


def _given_rates(periods: tuple[Recharge, ...]) -> dict[int, Array]:
    """Each rate once, by the period that gives it."""
    return {
        n: period.rate
        for n, period in enumerate(periods)
        if period.rate and (n == 0 or period.rate is not periods[n - 1].rate)
    }


def recharge_property(periods: tuple[Recharge, ...]) -> Property | None:
    if not (given := _given_rates(periods)):
        return None
    return Property(
        np.concatenate([rate.values.ravel() for rate in given.values()]),
        np.concatenate([periods[n].cells for n in given]),
        np.repeat(list(given), len(periods[0].cells)),
    )


def recharge_edits(periods: tuple[Recharge, ...], values: np.ndarray) -> list[Edit]:
    return replaced(list(_given_rates(periods).values()), values)


def read_lists(
    units: Units, layout: Discretisation, kind: str, width: int
) -> tuple[CellList, ...] | None:
    """`width` values for each cell. Empty without the package; None if only MODFLOW reads it."""
    cursor = units.optional(kind)
    if cursor is None:
        return ()
    cursor.skip_comments()
    rest, count = cursor.text[cursor.position :].upper(), _parameter_count(cursor)
    named = cursor.numbers([cursor.text[count.start : count.stop]], 1)[0] > 0
    if named or units.takes_turns(kind) or any(word in rest for word in _UNREAD_OPTIONS):
        return None
    cursor.line()
    periods = [CellList(np.zeros(0, int), np.zeros((0, width)))]
    for _ in layout.periods:
        listed = int(cursor.record("(I10)", 1, layout.free_format)[0])
        periods.append(
            periods[-1] if listed < 0 else _read_list(units, cursor, listed, width, layout)
        )
    return tuple(periods[1:])


def _read_list(
    units: Units, cursor: Cursor, count: int, width: int, layout: Discretisation
) -> CellList:
    factor = 1.0
    if count:
        keyword, where, *_ = [*words(cursor.peek()), "", ""]
        if keyword.upper() == "EXTERNAL":
            cursor.line()
            cursor = units.unit(int(cursor.numbers([where], 1)[0]), cursor)
        elif keyword.upper() == "OPEN/CLOSE":
            cursor.line()
            cursor = Cursor(where, units.texts[where])
        if cursor.peek().upper().lstrip().startswith("SFAC"):
            factor = cursor.numbers(words(cursor.line())[1:], 1)[0]
    rows = [cursor.record("(3I10,9F10.0)", 3 + width, layout.free_format) for _ in range(count)]
    table = np.array(rows).reshape(count, 3 + width)
    return CellList(cell_numbers(cursor, table[:, :3], layout.grid.shape), factor * table[:, 3:])


def cell_numbers(cursor: Cursor, indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Cell numbers from a deck's layer, row and column."""
    try:
        return np.ravel_multi_index(tuple(indices.astype(int).T - 1), shape)
    except ValueError:
        raise cursor.error("the list that ends here has a cell outside the grid") from None
