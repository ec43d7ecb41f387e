"""Read and write a block's named arrays, which are constant, in the text or in other files."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.decks.mf6.blocks import WORD, InputBlock, bare, split
from gwcv.decks.text.fortran import Cursor, Span
from gwcv.errors import InputError

_CONTROLS = ("CONSTANT", "INTERNAL", "OPEN/CLOSE")
_INTEGER_ARRAYS = ("IDOMAIN", "ICELLTYPE", "ICONVERT", "IRCH", "IEVT", "IAC", "JA", "IHC")
_BINARY_HEADER = 52


@dataclass(frozen=True)
class Mf6Array:
    """One named array of a block.

    `records` holds each control record, and where the text after it starts and stops.
    """

    block: InputBlock
    heading: list[str]
    span: Span
    records: list[tuple[list[str], int, int]]
    shape: tuple[int, ...]

    @property
    def text(self) -> str:
        return self.block.texts[self.span.file][self.span.start : self.span.stop]

    @property
    def is_series(self) -> bool:
        """Whether the array follows a time-array series."""
        return "TIMEARRAYSERIES" in map(bare, self.heading)

    @cached_property
    def values(self) -> np.ndarray:
        layered = "LAYERED" in map(bare, self.heading[1:]) and len(self.shape) == 3
        count, shape = (self.shape[0], self.shape[1:]) if layered else (1, self.shape)
        if len(self.records) != count:
            raise self.block.error(
                f"{self.heading[0]} has {len(self.records)} control records and needs {count}",
                self.heading,
            )
        return np.concatenate([self._read(*record, shape) for record in self.records])

    def check_finite(self, needed: np.ndarray) -> None:
        """Refuse NaN or infinity in the `needed` cells.

        FloPy may write NaN in the other cells, and MODFLOW accepts it there.
        """
        if not np.isfinite(self.values[needed.ravel()]).all():
            raise self.error("holds NaN or too large a number for an active cell")

    def error(self, problem: str) -> InputError:
        cursor = Cursor(self.span.file, self.block.texts[self.span.file], self.span.start + 1)
        return cursor.error(f"the array {self.heading[0]} {problem}")

    def _read(self, record: list[str], start: int, stop: int, shape: tuple[int, ...]) -> np.ndarray:
        words, size = [bare(word) for word in record], math.prod(shape)
        if words[0] == "CONSTANT":
            return np.full(size, self.block.real(record, 1))
        stated = [at + 1 for at, word in enumerate(words) if word == "FACTOR"]
        factor = self.block.real(record, stated[-1]) if stated else 1.0
        file = self.span.file
        if words[0] == "OPEN/CLOSE":
            if len(record) < 2:
                raise self.block.error("OPEN/CLOSE needs a file name", record)
            file, start, stop = record[1], 0, len(self.block.texts[record[1]])
        cursor = Cursor(file, self.block.texts[file], start)
        if "(BINARY)" in words:
            values = _read_binary(cursor, size, bare(self.heading[0]) in _INTEGER_ARRAYS)
        else:
            # A layer's rows each start a line, but a period's array is read in one piece.
            by_row = len(shape) == 2 and self.block.name != "PERIOD"
            values = _read_text(cursor, stop, size, shape[0] if by_row else 1)
        # MODFLOW ignores a factor of zero.
        return values * (factor or 1.0)


def _read_text(cursor: Cursor, stop: int, size: int, rows: int) -> np.ndarray:
    try:
        return np.array(cursor.text[cursor.position : stop].split(), float).reshape(size)
    except ValueError:
        # Repeat counts, commas or further words need the slower reader.
        cursor.text = cursor.text[:stop]
        return np.concatenate([cursor.free_array(size // rows) for _ in range(rows)])


def _read_binary(cursor: Cursor, size: int, integer: bool) -> np.ndarray:
    """Read a binary array, which has one header in all or one for each layer."""
    data, kind = cursor.text.encode("latin-1"), np.dtype("<i4" if integer else "<f8")
    # FloPy puts the grid's extent in every header, even that of the column widths.
    if len(data) == _BINARY_HEADER + size * kind.itemsize:
        return np.frombuffer(data, kind, size, _BINARY_HEADER).astype(float)
    parts, position = [], _BINARY_HEADER
    while size:
        extent = np.frombuffer(data[position - 12 : position].ljust(12, b"\0"), "<i4")
        count = int(extent[0]) * int(extent[1])
        if not 0 < count <= size or position + count * kind.itemsize > len(data):
            raise InputError(
                f"The binary array in {cursor.file} does not fit the grid. Check that the deck "
                "runs as it stands."
            )
        parts.append(np.frombuffer(data, kind, count, position))
        position += count * kind.itemsize + _BINARY_HEADER
        size -= count
    return np.concatenate(parts).astype(float)


class Arrays(dict[str, Mf6Array]):
    """The arrays of a block, by upper-case name. Their values are read on first use."""

    def __init__(
        self,
        block: InputBlock,
        shape: tuple[int, ...],
        auxiliary: Collection[str] = (),
        **shapes: tuple[int, ...],
    ) -> None:
        self.block = block
        body = block.body
        # Names and control records begin with a letter, but for an auxiliary name such as 14C.
        starts = [r"(?!NAN[\s,])[A-Z_'\"]", *(rf"{re.escape(name)}(?=\s)" for name in auxiliary)]
        worded = re.compile(rf"\n[ \t]*((?:{'|'.join(starts)})[^\n]*)", re.IGNORECASE)
        marks = list(worded.finditer(block.texts[body.file], body.start - 1, body.stop))
        marks = [mark for mark in marks if split(mark[1])]
        stops = [*(mark.start(0) + 1 for mark in marks[1:]), body.stop]
        groups: list[list[tuple[list[str], int, int, int]]] = []
        for mark, stop in zip(marks, stops, strict=False):
            words = split(mark[1])
            if bare(words[0]) not in _CONTROLS or not groups:
                groups.append([])
            else:
                # MODFLOW obeys a FACTOR even after the # of a comment.
                words = WORD.findall(mark[1])
            groups[-1].append((words, mark.start() + 1, min(mark.end() + 1, stop), stop))
        for group in groups:
            heading, name = group[0][0], bare(group[0][0][0])
            span = Span(body.file, group[0][1], group[-1][3])
            records = [(words, start, stop) for words, _, start, stop in group[1:]]
            self[name] = Mf6Array(block, heading, span, records, shapes.get(name, shape))

    def __missing__(self, name: str) -> Mf6Array:
        raise self.block.error(f"the array {name} is missing")


def array_text(name: str, values: np.ndarray, shape: tuple[int, ...]) -> str:
    """Write a named array. Each row starts a line, as MODFLOW needs, and long rows wrap."""
    full, rest = divmod(shape[-1], 20)
    row = ("%.12g " * 19 + "%.12g\n") * full + ("%.12g " * rest + "\n" if rest else "")
    layers = values.reshape(shape[0] if len(shape) == 3 else 1, -1)
    form = "    INTERNAL\n" + row * (layers.shape[1] // shape[-1])
    # A single row may be a DISU grid's, which has no layers.
    is_layered = len(shape) == 3 and shape[:2] != (1, 1)
    heading = f"  {name} LAYERED\n" if is_layered else f"  {name}\n"
    return heading + "".join(form % tuple(layer) for layer in layers.tolist())
