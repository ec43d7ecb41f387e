"""Read and replace any column of a boundary package by period, whether in lists or arrays."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import Property
from gwcv.decks.mf6.arrays import Arrays, Mf6Array, array_text
from gwcv.decks.mf6.blocks import InputBlock, Package, bare, block_text, body_text, lines_of
from gwcv.decks.mf6.series import PackageSeries
from gwcv.decks.text.arrays import differs
from gwcv.decks.text.fortran import Edit, Span, is_number

COLUMNS = {
    "CHD6": ("HEAD",),
    "WEL6": ("Q",),
    "DRN6": ("ELEV", "COND"),
    "RIV6": ("STAGE", "COND", "RBOT"),
    "GHB6": ("BHEAD", "COND"),
    "RCH6": ("RECHARGE",),
    "EVT6": ("SURFACE", "RATE", "DEPTH"),
    "CNC6": ("CONC",),
    "SRC6": ("SMASSRATE",),
}
# In an array over the whole grid, this marks a cell with no boundary.
NO_DATA = 3e30
_AUXILIARY = "auxiliary "
_MOST_SEGMENTS = 1000


def auxiliary_column(name: str) -> str:
    """Name an auxiliary variable's column, so that one called ELEV is not a drain's own ELEV."""
    return _AUXILIARY + bare(name)


def listed_cells(
    block: InputBlock, lines: list[list[str]], grid: Grid, first: int = 0
) -> np.ndarray:
    """Read the cell that each line gives, starting at the word `first`."""
    shape = grid.index_shape

    def cells(lines: list[list[str]]) -> np.ndarray | None:
        try:
            index = np.array([line[first : first + len(shape)] for line in lines], int)
            return np.ravel_multi_index(tuple(index.reshape(len(lines), len(shape)).T - 1), shape)
        except (ValueError, OverflowError):
            return None

    if (found := cells(lines)) is None:
        wrong = next(line for line in lines if cells([line]) is None)
        raise block.error(f"'{' '.join(wrong)}' does not give a cell of the grid", wrong)
    return found


class _ListEntries:
    """A period block that lists its cells."""

    def __init__(self, block: InputBlock, names: list[str], package: Package, grid: Grid) -> None:
        self.block, self.has_series = block, "TS6" in package.options
        self.unreliable: set[str] = set()
        indices = len(grid.index_shape)
        self.places = {name: indices + n for n, name in enumerate(names)}
        binary = self._binary(indices, len(names))
        self.lines = block.lines if binary is None else binary
        self.cells = listed_cells(block, self.lines, grid)
        self._read: dict[str, tuple[np.ndarray, dict[str, list[int]]]] = {}

    def _binary(self, indices: int, columns: int) -> list[list[str]] | None:
        opened = self.block.external
        if not opened or "(BINARY)" not in map(bare, opened):
            return None
        if following := lines_of(self.block.text)[1:]:
            raise self.block.error("MODFLOW allows no line after a binary file", following[0])
        data = self.block.texts[opened[1]].encode("latin-1")
        record = np.dtype([("cell", "<i4", (indices,)), ("values", "<f8", (columns,))])
        if len(data) % record.itemsize:
            raise self.block.error(f"{opened[1]} does not hold whole records", opened)
        table = np.frombuffer(data, record)
        rows = zip(table["cell"].tolist(), table["values"].tolist(), strict=True)
        return [list(map(repr, cell + values)) for cell, values in rows]

    @property
    def boundary_names(self) -> list[str]:
        """The word after each entry's values, or "" if there is none."""
        place = max(self.places.values()) + 1
        return ["".join(line[place : place + 1]) for line in self.lines]

    def _parsed(self, name: str) -> tuple[np.ndarray, dict[str, list[int]]]:
        """Return a column's numbers, and the entries that follow each time series instead."""
        if name not in self._read:
            place, numbers = self.places[name], []
            following: dict[str, list[int]] = {}
            for entry, line in enumerate(self.lines):
                if len(line) <= place:
                    raise self.block.error(f"'{' '.join(line)}' has no value for {name}", line)
                if is_named := self.has_series and not is_number(line[place]):
                    following.setdefault(line[place], []).append(entry)
                numbers.append(np.nan if is_named else self.block.real(line, place))
            self._read[name] = np.array(numbers), following
        return self._read[name]

    def column(self, name: str) -> np.ndarray | None:
        """Return a column's values, or None if they follow a time series."""
        numbers, following = self._parsed(name)
        return None if following else numbers

    def by_step(self, name: str, series: PackageSeries, period: int) -> np.ndarray:
        """Return a column that follows time series, as [step of the period, entry]."""
        (numbers, following), steps = self._parsed(name), series.steps(period)
        table = np.tile(numbers, (len(steps), 1))
        for word, entries in following.items():
            table[:, entries] = series.values(word)[steps, None]
        return table

    def text(self, columns: Mapping[str, np.ndarray]) -> str:
        """Write the block's body with these values."""
        lines = [line.copy() for line in self.lines]
        for name, values in columns.items():
            for line, value in zip(lines, values.tolist(), strict=True):
                line[self.places[name]] = repr(value)
        return body_text(lines)


class _ArrayEntries:
    """A period block of arrays. Those that it leaves out are kept from earlier blocks."""

    boundary_names = ()

    def __init__(
        self, block: InputBlock, kept: Mapping[str, Mf6Array], package: Package, grid: Grid
    ) -> None:
        self.block, self.grid, self.package = block, grid, package
        self.shape = grid.shape if "READARRAYGRID" in package.options else grid.shape[1:]
        self.own = Arrays(block, self.shape, package.auxiliary)
        self.arrays = {**kept, **self.own}
        # Versions differ on a series that a block leaves out, and an array over the whole grid
        # is kept by the order of its entries and not by their cells.
        left_out = (n for n in kept.keys() - self.own if kept[n].is_series or len(self.shape) == 3)
        self.unreliable = {auxiliary_column(n) if n in package.auxiliary else n for n in left_out}

    @cached_property
    def _targets(self) -> np.ndarray:
        """The cell to which each value of an array belongs."""
        plan = self.grid.plan_size
        if len(self.shape) == 3:
            return np.arange(self.grid.size)
        named = self.arrays.get("IRCH") or self.arrays.get("IEVT")
        if not named:
            return np.arange(plan)
        if not np.isin(named.values, np.arange(self.grid.shape[0]) + 1).all():
            raise named.error("names a layer that the grid does not have")
        return (named.values.astype(int) - 1) * plan + np.arange(plan)

    @cached_property
    def places(self) -> np.ndarray:
        """The indices of the values that act. MODFLOW drops one whose cell is inactive."""
        acts = self.grid.active.ravel()[self._targets]
        if len(self.shape) == 3:
            first = self.own.get(COLUMNS[self.package.kind][0])
            acts &= first.values != NO_DATA if first else False
        return np.flatnonzero(acts)

    @cached_property
    def cells(self) -> np.ndarray:
        return self._targets[self.places]

    def column(self, name: str) -> np.ndarray | None:
        """Return a column's values, or None if they follow a time series."""
        array = self.arrays.get(name.removeprefix(_AUXILIARY))
        if array is None:
            return np.zeros(len(self.places))
        return None if array.is_series else array.values[self.places]

    def by_step(self, name: str, series: PackageSeries, period: int) -> np.ndarray:
        """Return a column that follows a time-array series, as [step of the period, entry]."""
        named = self.arrays[name.removeprefix(_AUXILIARY)].heading[2:3]
        return series.arrays("".join(named), self.shape, period)[:, self.places]

    def text(self, columns: Mapping[str, np.ndarray]) -> str:
        """Write the block's body with these values."""
        columns = {name.removeprefix(_AUXILIARY): values for name, values in columns.items()}
        parts = [array.text for name, array in self.own.items() if name not in columns]
        for name, values in columns.items():
            # Values that do not act stay as the deck has them.
            full = np.full(self.shape, NO_DATA if len(self.shape) == 3 else 0.0)
            if len(self.shape) == 2 and name in self.arrays:
                full.flat[:] = self.arrays[name].values
            full.flat[self.places] = values
            parts.append(array_text(name, full, self.shape))
        return "".join(parts)


PeriodEntries = _ListEntries | _ArrayEntries
"""The `cells` and the values that one period `block` sets.

MODFLOW may use other values than gwcv reads in the columns that are `unreliable`.
"""


class BoundaryPackage:
    """A boundary package, whose period blocks are read on first use."""

    def __init__(self, package: Package, grid: Grid, periods: int) -> None:
        self.package, self.grid, self.count = package, grid, periods
        self._columns: dict[str, Property | None] = {}

    @cached_property
    def by_period(self) -> dict[int, PeriodEntries]:
        """These entries are in force in each period. Periods before the first block have none."""
        package, found = self.package, {}
        blocks = {block.period: block for block in package.named("PERIOD")}
        kept: dict[str, Mf6Array] = {}
        entries: PeriodEntries | None = None
        for period in range(self.count):
            if period in blocks and {"READASARRAYS", "READARRAYGRID"} & package.options.keys():
                entries = _ArrayEntries(blocks[period], kept, package, self.grid)
                kept = entries.arrays
            elif period in blocks:
                names = [*self.names, *map(auxiliary_column, package.auxiliary)]
                entries = _ListEntries(blocks[period], names, package, self.grid)
            if entries:
                found[period] = entries
        return found

    @cached_property
    def names(self) -> list[str]:
        """The package's own columns, in the order of a list."""
        names = list(COLUMNS[self.package.kind])
        if self.package.kind == "EVT6":
            segments = self.package.count("NSEG", 1)
            if segments > _MOST_SEGMENTS:
                block, line = self.package.setting("DIMENSIONS", "NSEG")
                raise block.error(f"gwcv takes at most {_MOST_SEGMENTS:,} segments", line)
            extra = 2 * (segments - 1) + ("SURF_RATE_SPECIFIED" in self.package.options)
            names += [f"SEGMENT {n}" for n in range(extra)]
        return names

    def named_auxiliary(self, option: str) -> str | None:
        """Return the auxiliary column that an option names, or None if the option is absent."""
        for name in self.package.options.get(option, [])[:1]:
            if bare(name) not in self.package.auxiliary:
                block, line = self.package.setting("OPTIONS", option)
                raise block.error(f"{name} is not an auxiliary variable", line)
            return auxiliary_column(name)
        return None

    @property
    def cells(self) -> np.ndarray:
        """Every cell that the package acts on at some time."""
        return _joined([entries.cells for entries in dict.fromkeys(self.by_period.values())], int)

    def column(self, name: str) -> Property | None:
        """Return a column, with entries for every period, or None if any follows a time series."""
        if name not in self._columns:
            distinct = dict.fromkeys(self.by_period.values())
            read = {entries: entries.column(name) for entries in distinct}
            values = [v for entries in self.by_period.values() if (v := read[entries]) is not None]
            cells = [entries.cells for entries in self.by_period.values()]
            periods = np.repeat(np.array(list(self.by_period), int), list(map(len, cells)))
            found = Property(
                _joined(values, float), _joined(cells, int), periods, np.ones_like(periods)
            )
            self._columns[name] = found if len(values) == len(cells) else None
        return self._columns[name]

    def replaced(self, columns: Mapping[str, np.ndarray], periods: int) -> list[Edit]:
        """Return the edits that give these columns new values in the first `periods` periods.

        A period that reused a block gets its own if its values now differ from that block's.
        """
        originals = {name: self.column(name) for name in columns}
        columns = {
            n: columns[n] for n, own in originals.items() if own and differs(columns[n], own.values)
        }
        if not columns:
            return []
        parts, start = [], 0
        before: dict[str, np.ndarray] = {}
        for period, entries in self.by_period.items():
            if period >= periods:
                break
            now = {n: values[start : start + len(entries.cells)] for n, values in columns.items()}
            if entries.block.period == period or any(differs(now[n], before[n]) for n in now):
                parts.append(block_text(f"PERIOD {period + 1}", entries.text(now)))
            before, start = now, start + len(entries.cells)
        blocks = self.package.named("PERIOD")
        span = Span(self.package.file, blocks[0].whole.start, blocks[-1].whole.stop)
        return [(span, "".join(parts))]


def _joined(parts: list[np.ndarray], kind: type) -> np.ndarray:
    return np.concatenate([np.zeros(0, kind), *parts])
