"""MODFLOW's recharge and well packages, period by period."""

from dataclasses import dataclass

import numpy as np

from gwcv.decks.arrays import Array, Units
from gwcv.decks.flow import Discretisation
from gwcv.decks.fortran import Cursor, words


@dataclass(frozen=True)
class Recharge:
    """One period's rate, and the cell that receives it in each row and column."""

    rate: Array
    cells: np.ndarray


@dataclass(frozen=True)
class CellList:
    """One period's entries in a list package: a cell and its values."""

    cells: np.ndarray
    values: np.ndarray


def has_named_parameters(cursor: Cursor) -> bool:
    """Pass over the comments and any PARAMETER line, and say whether it declares some."""
    cursor.skip_comments()
    if not cursor.peek().upper().lstrip().startswith("PARAMETER"):
        return False
    return cursor.numbers(words(cursor.line())[1:], 1)[0] > 0


def read_recharge(units: Units, layout: Discretisation) -> tuple[Recharge, ...] | None:
    """Empty without the package; None if named parameters define it."""
    rch = units.optional("RCH")
    if rch is None:
        return ()
    if has_named_parameters(rch):
        return None
    active = layout.grid.active
    plan = active.shape[1:]
    option = rch.record("(I10)", 1, layout.free_format)[0]
    layer = active.argmax(axis=0) if option == 3 else np.zeros(plan, int)
    periods: list[Recharge] = []
    for _ in layout.periods:
        flags = rch.record("(2I10)", 2 if option == 2 else 1, layout.free_format)
        if flags[0] < 0 and not periods:
            raise rch.error("the first period cannot reuse earlier recharge")
        rate = periods[-1].rate if flags[0] < 0 else units.modflow_array(rch, plan)
        if option == 2 and flags[1] >= 0:
            layer = units.modflow_array(rch, plan, integer=True).values.astype(int) - 1
        periods.append(Recharge(rate, layer.ravel() * layer.size + np.arange(layer.size)))
    return tuple(periods)


def read_wells(units: Units, layout: Discretisation) -> tuple[CellList, ...] | None:
    """Empty without the package; None if it uses a form that only MODFLOW reads."""
    wel = units.optional("WEL")
    if wel is None:
        return ()
    if has_named_parameters(wel) or any(
        word in wel.text.upper() for word in ("AUXSFAC", "(BINARY)", "SPECIFY", "TABFILES")
    ):
        return None
    wel.line()
    periods = [CellList(np.zeros(0, int), np.zeros((0, 1)))]
    for _ in layout.periods:
        count = int(wel.record("(I10)", 1, layout.free_format)[0])
        periods.append(periods[-1] if count < 0 else _read_list(units, wel, count, 1, layout))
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
