"""Where each sample stands in the user's files. It is held as numbers, and worded on request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from gwcv.monitoring.sheets import Sheet

_MOST_NAMED = 4


@dataclass(frozen=True)
class Origins:
    """The readings behind some samples. Sample n has `count[n]` readings, from `first[n]` on.

    Each reading has a `line`, and a `source` that counts through `sources`. A source is a table's
    name and, if each well has a column there, the name of that column.
    """

    sources: tuple[tuple[str, str], ...]
    source: np.ndarray
    line: np.ndarray
    first: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, sheet: Sheet) -> "Origins":
        """Give each row of a sheet its own line."""
        columns, size = sheet["spread"], len(sheet)
        sources = tuple((sheet.name, column) for column in columns.texts)
        return cls(sources, columns.codes, sheet.lines, np.arange(size), np.ones(size, np.int32))

    @classmethod
    def unknown(cls, size: int) -> "Origins":
        """Give this many samples no readings at all."""
        return cls((), np.zeros(0, int), np.zeros(0, int), np.zeros(size, int), np.zeros(size, int))

    @classmethod
    def joined(cls, parts: Sequence["Origins"]) -> "Origins":
        sources: list[tuple[str, str]] = []
        source, first, readings = [], [], 0
        for part in parts:
            source.append(part.source.astype(np.int32) + len(sources))
            first.append(part.first + readings)
            sources += part.sources
            readings += len(part.line)
        line, count = [part.line for part in parts], [part.count for part in parts]
        return cls(tuple(sources), *map(np.concatenate, (source, line, first, count)))

    def take(self, rows: np.ndarray) -> "Origins":
        return replace(self, first=self.first[rows], count=self.count[rows])

    def merged(self, starts: np.ndarray) -> "Origins":
        """Make one sample of each run of samples. The runs begin at `starts`."""
        first = np.cumsum(self.count) - self.count
        readings = np.repeat(self.first - first, self.count) + np.arange(self.count.sum())
        source, line = self.source[readings], self.line[readings]
        count = np.add.reduceat(self.count, starts)
        return Origins(self.sources, source, line, first[starts], count)

    def where(self, row: int) -> str:
        """Word the places of one sample's first few readings, and count any others."""
        first, count = int(self.first[row]), int(self.count[row])
        readings, places = range(first, first + min(count, _MOST_NAMED)), []
        for (table, column), own in groupby(readings, lambda n: self.sources[self.source[n]]):
            *others, last = (str(self.line[n]) for n in own)
            lines = f"lines {', '.join(others)} and {last}" if others else f"line {last}"
            places.append(f"{table}, {lines}" + (f", column '{column}'" if column else ""))
        more = f" (and {count - _MOST_NAMED:,} more)" if count > _MOST_NAMED else ""
        return "; ".join(places) + more
