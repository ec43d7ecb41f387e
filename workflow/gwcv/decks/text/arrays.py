"""Read and replace the arrays that follow a control record, in MODFLOW's and MT3D's forms."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from gwcv.aquifer.properties import Properties, Property
from gwcv.decks.text.files import NameFileEntry, units_named
from gwcv.decks.text.fortran import Cursor, Edit, Span, fit_field, number, words
from gwcv.decks.text.precision import free_field, free_rows, multiplied
from gwcv.errors import InputError

# The units that MT3D gives a package whose name file says 0.
_DEFAULT_UNITS = {"BTN": 1, "ADV": 2, "DSP": 3, "SSM": 4, "RCT": 8, "GCG": 9}
_READ_BEFORE_STRESSES = frozenset({"DIS", "BAS6", "MULT", "ZONE", "LPF", "UPW", "BCF6"})


def unchanged(new: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Mark the new values that equal the deck's own, but for rounding."""
    return np.isclose(new, own, rtol=1e-12, atol=0)


def differs(new: np.ndarray, own: np.ndarray) -> bool:
    return not unchanged(new, own).all()


@dataclass(frozen=True)
class Array:
    """An array's values, and the spans of text that must go when it is replaced.

    `definitions` holds the text of any named parameters that set this array and others like it.
    """

    values: np.ndarray
    spans: tuple[Span, ...]
    mt3d_form: bool
    definitions: tuple[Span, ...] = ()

    def text_for(self, values: np.ndarray) -> str:
        """Write a control record and these values, to all the digits that the programs hold."""
        first = float(values.flat[0])
        if (values == first).all():
            if not self.mt3d_form:
                return f"CONSTANT {free_field(first)}\n"
            if np.float32(number(field := fit_field(first))) == np.float32(first):
                return f"{0:10}{field}{-1:30}\n"
        control = (
            f"{103:10}{1:10}{'(FREE)':>20}{-1:10}\n" if self.mt3d_form else "INTERNAL 1 (FREE) -1\n"
        )
        return control + "".join(f"{line}\n" for line in free_rows(np.atleast_2d(values)))

    def overwritten(self, text: str) -> list[Edit]:
        """Return the edits that put this text in the array's place."""
        return [(self.spans[0], text), *((span, "") for span in self.spans[1:])]


def replaced(arrays: Sequence[Array], values: np.ndarray) -> list[Edit]:
    """Return the edits that give new values to arrays of one shape, if their values change."""
    pairs = list(zip(arrays, values.reshape(len(arrays), *arrays[0].values.shape), strict=True))
    changed = [(array, new) for array, new in pairs if differs(new, array.values)]
    # Named parameters set all of the arrays or none.
    definitions = arrays[0].definitions if changed else ()
    edits: list[Edit] = [(span, "") for span in definitions]
    for array, new in pairs if definitions else changed:
        edits += array.overwritten(array.text_for(new))
    return edits


def stacked(arrays: Sequence[Array]) -> np.ndarray:
    return np.array([array.values for array in arrays])


@dataclass(frozen=True)
class Stack:
    """One property's arrays, by layer. The arrays hold the property multiplied by `scale`."""

    arrays: Mapping[int, Array]
    scale: np.ndarray | float = 1.0

    @cached_property
    def values(self) -> np.ndarray:
        return stacked(list(self.arrays.values())) / self.scale

    @property
    def flat(self) -> Property:
        """The values as one `Property`, with the number of each value's cell."""
        size = self.values[0].size
        cells = np.add.outer(size * np.array(list(self.arrays)), np.arange(size))
        return Property(self.values.ravel(), cells.ravel())

    def replaced(self, values: np.ndarray) -> list[Edit]:
        return replaced(list(self.arrays.values()), values.reshape(self.values.shape) * self.scale)


def stack_edits(stacks: Mapping[str, Stack], properties: Properties) -> list[Edit]:
    """Return the edits that write those of the properties that have a stack."""
    given = [name for name in stacks if name in properties]
    return [edit for name in given for edit in stacks[name].replaced(properties[name])]


class Units:
    """The open files of one program, each with a reading position.

    The positions are kept because an array may start in a data file where another one ended.
    """

    def __init__(
        self, name: str, entries: Sequence[NameFileEntry], texts: Mapping[str, str]
    ) -> None:
        self.name = name
        self.entries = entries
        self.texts = texts
        self.comments = texts.get(name, "")
        self.packages = frozenset(e.kind for e in entries if not e.is_data)
        self.modflow_forms = False
        self._cursors = {e.file: Cursor(e.file, texts[e.file]) for e in entries if e.file in texts}

    def fork(self) -> "Units":
        """Return a copy that can read on from the same positions without moving these."""
        other = copy(self)
        other._cursors = {file: copy(cursor) for file, cursor in self._cursors.items()}
        return other

    def stress_units(self, but: str) -> set[int]:
        """Return the units of data files from which the stress packages read, `but` for one."""
        data = {e.unit for e in self.entries if e.is_data and e.file in self.texts}
        kinds = self.packages - _READ_BEFORE_STRESSES - {but}
        files = (e.file for e in self.entries if data and e.kind in kinds and e.file in self.texts)
        return data & {unit for file in files for unit in units_named(self.texts[file])}

    def takes_turns(self, kind: str) -> bool:
        """Tell whether a stress package shares a data file with another, period by period."""
        others = self.stress_units(kind)
        return bool(others and others & units_named(self.package(kind).text))

    def only_for_modflow(self, kind: str) -> bool:
        """Tell whether a package's lists are in a shared or a binary data file of the name file."""
        binary = {e.unit for e in self.entries if e.kind == "DATA(BINARY)" and e.file in self.texts}
        reads_binary = binary and binary & units_named(self.package(kind).text)
        return bool(reads_binary) or self.takes_turns(kind)

    def optional(self, kind: str) -> Cursor | None:
        """Return the cursor of a package, or None if the name file does not list it."""
        return next((self._cursors.get(e.file) for e in self.entries if e.kind == kind), None)

    def package(self, kind: str) -> Cursor:
        """Return the cursor of a package that the name file must list."""
        cursor = self.optional(kind)
        if cursor is None:
            raise InputError(
                f"{self.name} lists no {kind} package. Check that [model] flow names MODFLOW's "
                "name file and [model] transport names MT3D's."
            )
        return cursor

    def unit(self, unit: int, asked_by: Cursor) -> Cursor:
        """Return the cursor of the file on a unit. An error points to the line of `asked_by`."""
        for entry in self.entries:
            entry_unit = entry.unit or _DEFAULT_UNITS.get(entry.kind)
            if entry_unit == unit and entry.file in self._cursors:
                return self._cursors[entry.file]
        raise asked_by.error(f"unit {unit} is not an existing file in {self.name}")

    def opened(self, name: str, asked_by: Cursor) -> Cursor:
        """Return a cursor at the start of the file that an OPEN/CLOSE line names."""
        if name not in self.texts:
            raise asked_by.error("OPEN/CLOSE must open its line, and be followed by a file's name")
        return Cursor(name, self.texts[name])

    def modflow_array(
        self, cursor: Cursor, shape: tuple[int, ...], integer: bool = False, exact: bool = False
    ) -> Array:
        """Read a control record and its array, as MODFLOW does.

        An `exact` array takes its multiplier without the program's rounding to single precision.
        """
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
                source = self.opened(fields.pop(1), cursor)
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
            values = (np.multiply if integer or exact else multiplied)(values, factor or 1)
            elsewhere = () if source is cursor or keyword == "OPEN/CLOSE" else (span,)
        return Array(values, (cursor.since(start), *elsewhere), False)

    def mt3d_array(self, cursor: Cursor, shape: tuple[int, ...], integer: bool = False) -> Array:
        """Read a control record and its array, as MT3D does."""
        if self.modflow_forms:
            return self.modflow_array(cursor, shape, integer)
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
            size = max(int(np.prod(shape)), len(cursor.text))
            by_zone = np.append(0.0, cursor.free(cursor.count(cursor.free(1)[0], "zones", 0, size)))
            zones = _read_rows(cursor, form, shape, True)[0].astype(int)
            if zones.min() < 0 or zones.max() >= len(by_zone):
                raise cursor.error("the array that ends here has a zone with no value")
            values = by_zone[zones]
        elif unit == 103:
            values = cursor.free_array(int(np.prod(shape))).reshape(shape)
        else:
            source = cursor if unit == 100 else self.unit(abs(int(unit)), cursor)
            values, span = _read_rows(source, "(BINARY)" if unit < 0 else form, shape, integer)
            elsewhere = () if source is cursor else (span,)
        if unit and factor:
            values = (np.multiply if integer else multiplied)(values, factor)
        return Array(values, (cursor.since(start), *elsewhere), True)


def _read_rows(
    source: Cursor, form: str, shape: tuple[int, ...], integer: bool
) -> tuple[np.ndarray, Span]:
    start, form, size = source.position, form.strip().upper(), int(np.prod(shape))
    width = shape[-1]
    if form == "(BINARY)":
        values = _read_binary(source, size, integer)
    elif form == "(FREE)":
        values = np.array([source.free_array(width) for _ in range(size // width)])
    else:
        values = source.fixed_rows(form, size // width, width)
    return values.astype(float).reshape(shape), source.since(start)


def _read_binary(source: Cursor, size: int, integer: bool) -> np.ndarray:
    """Read a binary array, in whichever form makes its header match the grid.

    The form is the precision, and whether records have length markers.
    """
    data = source.text[source.position : source.position + 8 * size + 68].encode("latin-1")
    for real, marker in product((4, 8), (0, 4)):
        header = marker + 24 + 2 * real
        kind = np.dtype("<i4" if integer else f"<f{real}")
        first = header + 12 + 2 * marker
        length = first + kind.itemsize * size + marker
        if len(data) >= length and np.frombuffer(data, "<i4", 2, header).prod() == size:
            source.position += length
            return np.frombuffer(data, kind, size, first)
    raise source.error("the binary array does not match the grid")
