"""A boundary package, as lists or as arrays: any column can be read and replaced by period."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gwcv.decks.deck import Property
from gwcv.decks.fortran import Edit, Span, number
from gwcv.decks.grid import Grid
from gwcv.decks.mesh import Mesh
from gwcv.decks.mf6.arrays import Array, Arrays, array_text, differs
from gwcv.decks.mf6.blocks import Block, Package, bare, block_text, body_text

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
_NO_DATA = 3e30


def _index_shape(grid: Grid) -> tuple[int, ...]:
    return grid.shape[::2] if isinstance(grid, Mesh) else grid.shape


def listed_cells(block: Block, lines: list[list[str]], grid: Grid) -> np.ndarray:
    """The cell with which each line begins."""
    shape = _index_shape(grid)
    try:
        index = np.array([line[: len(shape)] for line in lines], int)
        return np.ravel_multi_index(tuple(index.reshape(len(lines), len(shape)).T - 1), shape)
    except ValueError:
        raise block.error("each line must give a cell of the grid") from None


class Entries(ABC):
    """What one period block sets."""

    block: Block
    cells: np.ndarray

    @abstractmethod
    def column(self, name: str) -> np.ndarray | None:
        """None where the values follow a time series."""

    @abstractmethod
    def text(self, columns: Mapping[str, np.ndarray]) -> str:
        """The block's body with these values."""

    def inherits(self, name: str) -> bool:
        """Whether a column is left to an earlier block."""
        return False


class _Listed(Entries):
    def __init__(self, block: Block, names: list[str], grid: Grid) -> None:
        self.block = block
        indices = len(_index_shape(grid))
        self.places = {name: indices + n for n, name in enumerate(names)}
        self.lines = self._binary(indices, len(names)) or block.lines
        self.cells = listed_cells(block, self.lines, grid)

    def _binary(self, indices: int, columns: int) -> list[list[str]] | None:
        opened = self.block.external
        if not opened or "(BINARY)" not in map(bare, opened):
            return None
        data = self.block.texts[opened[1]].encode("latin-1")
        record = np.dtype([("cell", "<i4", (indices,)), ("values", "<f8", (columns,))])
        if len(data) % record.itemsize:
            raise self.block.error(f"{opened[1]} does not hold whole records")
        table = np.frombuffer(data, record)
        rows = zip(table["cell"].tolist(), table["values"].tolist(), strict=True)
        return [list(map(repr, cell + values)) for cell, values in rows]

    def column(self, name: str) -> np.ndarray | None:
        try:
            return np.array([number(line[self.places[name]]) for line in self.lines])
        except IndexError:
            raise self.block.error(f"a line has no value for {name}") from None
        except ValueError:
            return None

    def text(self, columns: Mapping[str, np.ndarray]) -> str:
        lines = [line.copy() for line in self.lines]
        for name, values in columns.items():
            for line, value in zip(lines, values.tolist(), strict=True):
                line[self.places[name]] = repr(value)
        return body_text(lines)


class _Gridded(Entries):
    """A block keeps the arrays that it leaves out."""

    def __init__(
        self, block: Block, kept: Mapping[str, Array], package: Package, grid: Grid
    ) -> None:
        self.block, self.grid, self.package = block, grid, package
        self.shape = grid.shape if "READARRAYGRID" in package.options else grid.shape[1:]
        self.own = Arrays(block, self.shape)
        self.arrays = {**kept, **self.own}

    @cached_property
    def places(self) -> np.ndarray:
        if len(self.shape) == 2:
            return np.arange(self.grid.plan_size)
        first = self.own.get(COLUMNS[self.package.kind][0])
        return np.flatnonzero(first.values != _NO_DATA if first else [])

    @cached_property
    def cells(self) -> np.ndarray:  # type: ignore[override]
        if len(self.shape) == 3:
            return self.places
        named = self.arrays.get("IRCH") or self.arrays.get("IEVT")
        layer = named.values.astype(int) - 1 if named else np.zeros(len(self.places), int)
        active = self.grid.active.reshape(self.grid.shape[0], -1)
        if "FIXED_CELL" not in self.package.options:
            below = active & (np.arange(len(active))[:, None] >= layer)
            layer = np.where(below.any(axis=0), below.argmax(axis=0), layer)
        return layer.clip(0, len(active) - 1) * self.grid.plan_size + self.places

    def column(self, name: str) -> np.ndarray | None:
        if name not in self.arrays:
            return np.zeros(len(self.places))
        return None if self.arrays[name].is_series else self.arrays[name].values[self.places]

    def inherits(self, name: str) -> bool:
        return len(self.shape) == 2 and name not in self.own

    def text(self, columns: Mapping[str, np.ndarray]) -> str:
        text = self.block.texts[self.block.body.file]
        parts = [text[a.span.start : a.span.stop] for n, a in self.own.items() if n not in columns]
        for name, values in columns.items():
            full = np.full(self.shape, _NO_DATA)
            full.flat[self.places] = values
            parts.append(array_text(name, full, self.shape))
        return "".join(parts)


class Boundary:
    def __init__(self, package: Package, grid: Grid, periods: int) -> None:
        self.package, self.grid, self.count = package, grid, periods
        self.auxiliary = [
            bare(name)
            for line in package.lines("OPTIONS")
            if bare(line[0]) in ("AUXILIARY", "AUX")
            for name in line[1:]
        ]
        self._columns: dict[str, Property | None] = {}

    @cached_property
    def by_period(self) -> dict[int, Entries]:
        """The block in force in each period, from the first that has one."""
        package, found = self.package, {}
        blocks = {block.period: block for block in package.named("PERIOD")}
        kept: dict[str, Array] = {}
        entries: Entries | None = None
        for period in range(self.count):
            if period in blocks and {"READASARRAYS", "READARRAYGRID"} & package.options.keys():
                entries = gridded = _Gridded(blocks[period], kept, package, self.grid)
                kept = gridded.arrays
            elif period in blocks:
                entries = _Listed(blocks[period], self._names(), self.grid)
            if entries:
                found[period] = entries
        return found

    def _names(self) -> list[str]:
        names = list(COLUMNS[self.package.kind])
        if self.package.kind == "EVT6":
            segments = int(self.package.real("DIMENSIONS", "NSEG", 1))
            extra = 2 * (segments - 1) + ("SURF_RATE_SPECIFIED" in self.package.options)
            names += [f"SEGMENT {n}" for n in range(extra)]
        return names + self.auxiliary

    @property
    def cells(self) -> np.ndarray:
        """Every cell that the package acts on at some time."""
        return _joined([entries.cells for entries in set(self.by_period.values())], int)

    def column(self, name: str) -> Property | None:
        """With entries of its own for every period. None if any follows a time series."""
        if name not in self._columns:
            read = {entries: entries.column(name) for entries in set(self.by_period.values())}
            values = [v for entries in self.by_period.values() if (v := read[entries]) is not None]
            cells = [entries.cells for entries in self.by_period.values()]
            periods = np.repeat(np.array(list(self.by_period), int), list(map(len, cells)))
            found = Property(
                _joined(values, float), _joined(cells, int), periods, np.ones_like(periods)
            )
            self._columns[name] = found if len(values) == len(cells) else None
        return self._columns[name]

    def replaced(self, columns: Mapping[str, np.ndarray], periods: int) -> list[Edit]:
        """Rewrite the first periods. One whose values part from its block's gets its own block."""
        owns = {name: self.column(name) for name in columns}
        columns = {
            n: columns[n] for n, own in owns.items() if own and differs(columns[n], own.values)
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
                # Versions disagree on an auxiliary array that is left out, so it stays left out.
                stated = {
                    n: values
                    for n, values in now.items()
                    if not (before and entries.inherits(n)) or differs(values, before[n])
                }
                parts.append(block_text(f"PERIOD {period + 1}", entries.text(stated)))
            before, start = now, start + len(entries.cells)
        blocks = self.package.named("PERIOD")
        span = Span(self.package.file, blocks[0].whole.start, blocks[-1].whole.stop)
        return [(span, "".join(parts))]


def _joined(parts: list[np.ndarray], kind: type) -> np.ndarray:
    return np.concatenate([np.zeros(0, kind), *parts])
