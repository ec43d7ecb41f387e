"""Arrays behind a control record, as MODFLOW and MT3D each read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.decks.files import Entry
from gwcv.decks.fortran import Cursor, Edit, Span, words
from gwcv.errors import InputError

_BINARY_HEADER = 44


@dataclass(frozen=True)
class Array:
    """An array's values, and the text that must go when it is replaced."""

    values: np.ndarray
    spans: tuple[Span, ...]
    control: str

    def replaced(self, values: np.ndarray) -> list[Edit]:
        """Edits that give the array new values; none if they are the deck's own."""
        values = values.reshape(self.values.shape)
        if np.allclose(values, self.values, rtol=1e-12, atol=0):
            return []
        rows = np.atleast_2d(values)
        line = " ".join(["%.9g"] * rows.shape[1]) + "\n"
        text = self.control + "".join(line % tuple(row) for row in rows.tolist())
        return [(self.spans[0], text), *((span, "") for span in self.spans[1:])]


def stacked(arrays: Sequence[Array]) -> np.ndarray:
    return np.array([array.values for array in arrays])


class Units:
    """The open files of one program. An array may continue where another left off."""

    def __init__(self, name: str, entries: Sequence[Entry], texts: Mapping[str, str]) -> None:
        self.name = name
        self.entries = entries
        self.texts = texts
        self.packages = frozenset(e.kind for e in entries if not e.is_data)
        self._cursors = {e.file: Cursor(e.file, texts[e.file]) for e in entries if e.file in texts}

    def optional(self, kind: str) -> Cursor | None:
        return next((self._cursors[e.file] for e in self.entries if e.kind == kind), None)

    def package(self, kind: str) -> Cursor:
        cursor = self.optional(kind)
        if cursor is None:
            raise InputError(
                f"{self.name} lists no {kind} package. Check that [model] flow names MODFLOW's "
                "name file and [model] transport names MT3D's."
            )
        return cursor

    def unit(self, unit: int, asked_by: Cursor) -> Cursor:
        for entry in self.entries:
            if entry.unit == unit and entry.file in self._cursors:
                return self._cursors[entry.file]
        raise asked_by.error(f"unit {unit} is not an existing file in {self.name}")

    def modflow_array(self, cursor: Cursor, shape: tuple[int, ...], integer: bool = False) -> Array:
        start = cursor.position
        fields = [*words(cursor.peek()), "", "", "", ""]
        keyword = fields[0].upper()
        source: Cursor | None = cursor
        elsewhere: tuple[Span, ...] = ()
        if keyword in ("CONSTANT", "INTERNAL", "EXTERNAL", "OPEN/CLOSE"):
            cursor.line()
            if keyword == "CONSTANT":
                source = None
            elif keyword == "EXTERNAL":
                source = self.unit(int(cursor.numbers([fields.pop(1)], 1)[0]), cursor)
            elif keyword == "OPEN/CLOSE":
                name = fields.pop(1)
                source = Cursor(name, self.texts[name])
            (factor,), form = cursor.numbers(fields[1:], 1), fields[2]
        else:
            form = cursor.peek()[20:40]
            unit, factor = cursor.fixed("(I10,F10.0)", 2)
            source = self.unit(abs(int(unit)), cursor) if unit else None
            form = "(BINARY)" if unit < 0 else form
        if source is None:
            values = np.full(shape, factor)
        else:
            values, span = _read_rows(source, form, shape, integer)
            values = values * (factor or 1)
            elsewhere = () if source is cursor or keyword == "OPEN/CLOSE" else (span,)
        return Array(values, (cursor.since(start), *elsewhere), "INTERNAL 1 (FREE) -1\n")

    def mt3d_array(self, cursor: Cursor, shape: tuple[int, ...], integer: bool = False) -> Array:
        start, form = cursor.position, cursor.peek()[20:40]
        unit, factor = cursor.fixed("(I10,F10.0)", 2)
        elsewhere: tuple[Span, ...] = ()
        if unit == 0:
            values = np.full(shape, factor or 0.0)
        elif unit == 101:
            values = np.zeros(shape)
            for _ in range(int(cursor.free(1)[0])):
                *block, value = cursor.free(5)
                north, south, west, east = map(int, block)
                np.atleast_2d(values)[north - 1 : south, west - 1 : east] = value
        elif unit == 102:
            by_zone = np.append(0.0, cursor.free(int(cursor.free(1)[0])))
            values = by_zone[_read_rows(cursor, form, shape, True)[0].astype(int)]
        elif unit == 103:
            values = cursor.free(int(np.prod(shape))).reshape(shape)
        else:
            source = cursor if unit == 100 else self.unit(abs(int(unit)), cursor)
            values, span = _read_rows(source, "(BINARY)" if unit < 0 else form, shape, integer)
            elsewhere = () if source is cursor else (span,)
        values = values * (factor if unit and factor else 1)
        control = f"{103:10}{1:10}{-1:30}\n"
        return Array(values, (cursor.since(start), *elsewhere), control)


def _read_rows(
    source: Cursor, form: str, shape: tuple[int, ...], integer: bool
) -> tuple[np.ndarray, Span]:
    start, form, size = source.position, form.strip().upper(), int(np.prod(shape))
    if form == "(BINARY)":
        source.position += _BINARY_HEADER + 4 * size
        record = source.text[start : source.position].encode("latin-1")
        if len(record) < _BINARY_HEADER + 4 * size:
            raise source.error("the binary array is shorter than the grid")
        values = np.frombuffer(record, "<i4" if integer else "<f4", offset=_BINARY_HEADER)
    else:
        width = shape[-1]
        rows = range(size // width)
        values = np.array(
            [source.free(width) if form == "(FREE)" else source.fixed(form, width) for _ in rows]
        )
    return values.astype(float).reshape(shape), source.since(start)
