"""Read and patch the beds of MODFLOW 6's streams and lakes, and the inflows of its streams."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import Property
from gwcv.decks.mf6.blocks import InputBlock, Line, Package, bare, block_text, body_text
from gwcv.decks.mf6.boundaries import NO_DATA, listed_cells
from gwcv.decks.packages import reach_cells
from gwcv.decks.text.arrays import differs, unchanged
from gwcv.decks.text.fortran import Edit, Span
from gwcv.errors import InputError

# The block that lists each advanced package's cells, and the word at which a cell begins.
ADVANCED = {
    "SFR6": ("PACKAGEDATA", 1),
    "UZF6": ("PACKAGEDATA", 1),
    "LAK6": ("CONNECTIONDATA", 2),
    "MAW6": ("CONNECTIONDATA", 2),
}
# This many words lie between the cell and a stream's RHK, or a lake's BEDLEAK.
_BEFORE_BED = {"SFR6": 5, "LAK6": 1}


def has_cell(line: Line, first: int) -> bool:
    """Tell whether a line gives a cell, which a reach need not."""
    return bare("".join(line[first : first + 1])) not in ("NONE", "0")


def connected_cells(package: Package, grid: Grid) -> np.ndarray:
    """Return the cell of each of an advanced package's connections to the aquifer."""
    name, first = ADVANCED[package.kind]
    if not package.named(name):
        return np.zeros(0, int)
    block = package.block(name)
    return listed_cells(block, [w for w in block.lines if has_cell(w, first)], grid, first)


@dataclass(frozen=True)
class Bed:
    """A bed's K or leakance, which is one `column` of those lines of a block that have a cell."""

    own: Property
    block: InputBlock
    rows: list[int]
    column: int

    def edits(self, values: np.ndarray) -> list[Edit]:
        if not differs(values, self.own.values):
            return []
        lines = [line.copy() for line in self.block.lines]
        for row, value in zip(self.rows, values.tolist(), strict=True):
            lines[row][self.column] = repr(value)
        return [self.block.replaced(lines)]


@dataclass(frozen=True)
class StreamInflows:
    """The specified inflows of some `reaches`, with an entry for each of them in every period."""

    own: Property
    package: Package
    reaches: list[int]

    def edits(self, values: np.ndarray) -> list[Edit]:
        """Return the edits that state each inflow in every period in which it changes."""
        if not differs(values, self.own.values):
            return []
        blocks = self.package.named("PERIOD")
        lines: dict[int, list[Line]] = {
            block.period: [
                line
                for line in block.lines
                if not (_sets(line, "INFLOW") and block.integer(line, 0) in self.reaches)
            ]
            for block in blocks
        }
        before = np.zeros(len(self.reaches))
        for period, now in enumerate(values.reshape(-1, len(self.reaches))):
            for n in np.flatnonzero(~unchanged(now, before)):
                line = [str(self.reaches[n]), "INFLOW", repr(float(now[n]))]
                lines.setdefault(period, []).append(line)
            before = now
        text = "".join(block_text(f"PERIOD {n + 1}", body_text(lines[n])) for n in sorted(lines))
        return [(Span(self.package.file, blocks[0].whole.start, blocks[-1].whole.stop), text)]


def _sets(line: Line, keyword: str) -> bool:
    return bare("".join(line[1:2])) == keyword


def read_surface_water(
    package: Package, grid: Grid, periods: int
) -> dict[str, Bed | StreamInflows]:
    """Read a stream's or a lake's inputs, by the names of their properties.

    One that has a word in the place of a number, such as a time series or NONE, is left out.
    """
    found: dict[str, Bed | StreamInflows] = {}
    with suppress(InputError):
        if bed := _read_bed(package, grid):
            found[f"conductance:{package.name}"] = bed
    with suppress(InputError):
        if package.kind == "SFR6" and (inflows := _read_inflows(package, grid, periods)):
            found[f"inflow:{package.name}"] = inflows
    return found


def _read_bed(package: Package, grid: Grid) -> Bed | None:
    name, first = ADVANCED[package.kind]
    block, column = package.block(name), first + len(grid.index_shape) + _BEFORE_BED[package.kind]
    rows = [n for n, line in enumerate(block.lines) if has_cell(line, first)]
    values = np.array([block.real(block.lines[n], column) for n in rows])
    # A period's BEDK would undo the change, and NO_DATA is another way to say NONE.
    if NO_DATA in values or any(_sets(line, "BEDK") for line in package.lines("PERIOD")):
        return None
    return Bed(Property(values, connected_cells(package, grid)), block, rows, column)


def _read_inflows(package: Package, grid: Grid, periods: int) -> StreamInflows | None:
    given = [
        (block.period, block.integer(line, 0), block.real(line, 2))
        for block in package.named("PERIOD")
        for line in block.lines
        if _sets(line, "INFLOW") and block.period < periods
    ]
    reaches = sorted({reach for _, reach, value in given if value > 0})
    block, cells = package.block("PACKAGEDATA"), connected_cells(package, grid)
    if not len(cells):
        return None
    inside = np.array([has_cell(line, 1) for line in block.lines])
    numbers = (block.integer(line, 0) for line in block.lines)
    cell_of = dict(zip(numbers, reach_cells(cells, inside).tolist(), strict=True))
    if not cell_of.keys() >= set(reaches):
        return None
    values, place = np.zeros((periods, len(reaches))), {r: n for n, r in enumerate(reaches)}
    # A reach keeps its inflow until a later line changes it.
    for period, reach, value in given:
        if reach in place:
            values[period:, place[reach]] = value
    cells = np.tile(np.array([cell_of[reach] for reach in reaches], int), periods)
    when = np.repeat(np.arange(periods), len(reaches))
    return StreamInflows(
        Property(values.ravel(), cells, when, np.ones_like(when)), package, reaches
    )
