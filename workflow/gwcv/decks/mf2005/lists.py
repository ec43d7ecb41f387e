"""Read and write MODFLOW's packages that list cells: WEL, RIV, DRN, DRT, GHB, CHD and HFB."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from gwcv.aquifer.model import Barriers
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.named import Definition, NamedArrays, NamedParameter, names, read_active
from gwcv.decks.mf2005.stresses import cell_numbers, parameter_count
from gwcv.decks.packages import LISTED_KINDS
from gwcv.decks.text.arrays import Units, differs
from gwcv.decks.text.fortran import Cursor, Edit, Span, fit_field, words
from gwcv.decks.text.precision import free_rows, multiplied

# Each package's count of values after the cell, and those that SFAC and parameters multiply.
# That is the last property, which is a rate or a conductance, or else both of CHD's heads.
_FORMS = {
    kind: (len(own.properties) + own.constants, [len(own.properties) - 1])
    for kind, own in LISTED_KINDS.items()
} | {"CHD": (2, [0, 1]), "DRT": (2, [1])}
LIST_PACKAGES = tuple(_FORMS)
_INDICES = 3
# With return flows, DRT's values go on with the cell that receives water, and its share.
_RETURNING = 6


@dataclass(frozen=True)
class CellList:
    """One period's entries. Each has a cell, and its values followed by any auxiliary ones."""

    cells: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class ListPackage:
    """A package with a list for each period. A reused list is the same object as the one before.

    Each entry has `width` values before any auxiliary ones. `header` is the line with the package's
    options, and `body` is the text of all the periods.
    """

    kind: str
    width: int
    layout: Discretisation
    periods: tuple[CellList, ...]
    header: Span
    body: Span
    definitions: tuple[Definition, ...]

    @property
    def given(self) -> list[int]:
        """The periods that have a list of their own."""
        lists = self.periods
        return [n for n in range(len(lists)) if n == 0 or lists[n] is not lists[n - 1]]

    @property
    def entries(self) -> CellList:
        """The entries of all the lists, end to end, with a reused list only once."""
        lists = [self.periods[n] for n in self.given]
        cells = np.concatenate([listed.cells for listed in lists])
        return CellList(cells, np.concatenate([listed.values for listed in lists]))

    @property
    def slots(self) -> list[np.ndarray]:
        """Each period's list lies at these indices in `entries`."""
        counts = [len(self.periods[n].cells) for n in self.given]
        places = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
        return [places[n] for n in self._list_of_period]

    @property
    def _list_of_period(self) -> np.ndarray:
        return np.searchsorted(self.given, np.arange(len(self.periods)), "right") - 1

    @property
    def timing(self) -> tuple[np.ndarray, np.ndarray]:
        """For each line of the lists, the period in which it is given and how many it lasts."""
        counts = [len(self.periods[n].cells) for n in self.given]
        return np.repeat(self.given, counts), np.repeat(np.bincount(self._list_of_period), counts)

    def returns(self, listed: CellList) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the entries of a list that return water, with the cell and share of each."""
        table = listed.values[:, 2:_RETURNING] if self.width == _RETURNING else np.zeros((0, 4))
        entries = np.flatnonzero((table[:, 0] != 0) & (table[:, 3] != 0))
        indices = tuple(table[entries, :_INDICES].T.astype(int) - 1)
        return entries, np.ravel_multi_index(indices, self.layout.grid.shape), table[entries, 3]

    def edits(self, columns: Mapping[int, np.ndarray]) -> list[Edit]:
        """Return the edits that give these columns of `entries` new values, if any changes."""
        own, slots = self.entries.values, self.slots
        values = own.copy()
        for column, new in columns.items():
            values[:, column] = new
        if not differs(values, own):
            return []
        lists = [CellList(self.periods[n].cells, values[slots[n]]) for n in self.given]
        return self.replaced([lists[n] for n in self._list_of_period])

    def replaced(self, lists: Sequence[CellList]) -> list[Edit]:
        """Return the edits that put plain lists in place of parameters, factors and other files."""
        text = lists_text(self.width, lists, self.layout)
        return [*((definition, "") for definition in self.definitions), (self.body, text)]


def lists_text(width: int, lists: Sequence[CellList], layout: Discretisation) -> str:
    """Write the lists of all the periods, with a flag for each list that is reused."""
    fixed = 0 if layout.free_format else width
    lines = []
    for n, listed in enumerate(lists):
        reused = n > 0 and listed is lists[n - 1]
        lines.append(f"{-1 if reused else len(listed.cells):10}{0:10}\n")
        if reused:
            continue
        indices = np.transpose(np.unravel_index(listed.cells, layout.grid.shape)) + 1
        gap = " " if listed.values.shape[1] > fixed else ""
        form = "%10d%10d%10d" + "%s" * fixed + gap + "%s\n"
        columns, free = listed.values[:, :fixed].tolist(), free_rows(listed.values[:, fixed:])
        lines += [
            form % (*cell, *map(fit_field, row), rest)
            for cell, row, rest in zip(indices.tolist(), columns, free, strict=True)
        ]
    return "".join(lines)


def skip_options(cursor: Cursor) -> str:
    """Pass over the comments and keyword lines before a package's counts; return the latter."""
    start = cursor.position
    while (first := cursor.peek().lstrip()[:1]).isalpha() or first == "#":
        cursor.line()
    lines = cursor.text[start : cursor.position].upper().splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith("#"))


@dataclass(frozen=True)
class ListHeading:
    """The opening lines of a package that lists cells.

    `parameters` is the word that counts its named parameters, and `line` is the line that allows
    the `most` entries. `options` holds the lines of keywords around that.
    """

    kind: str
    parameters: Span
    line: Span
    most: int
    options: str
    width: int
    auxiliary: list[str]

    @property
    def scaled(self) -> list[int]:
        """The columns of a line that SFAC and parameters multiply."""
        return [_INDICES + column for column in _FORMS[self.kind][1]]


def read_heading(cursor: Cursor, kind: str, free: bool) -> ListHeading:
    count = parameter_count(cursor)
    options, start = skip_options(cursor), cursor.position
    if kind == "DRT":
        count = cursor.field_span(2, free)
    text = cursor.peek().upper()[0 if free else {"CHD": 10, "DRT": 40}.get(kind, 20) :]
    most = int(cursor.record("(I10)", 1, free)[0])
    line = cursor.since(start)
    if cursor.peek().lstrip().upper().startswith(("#", "SPECIFY")):
        options += "\n" + skip_options(cursor)
    auxiliary, flags = _header_options(
        text, {"NOPRINT", "RETURNFLOW"} if kind == "DRT" else {"NOPRINT"}
    )
    width = _RETURNING if "RETURNFLOW" in flags else _FORMS[kind][0]
    return ListHeading(kind, count, line, most, options, width, auxiliary)


def read_list_package(
    units: Units, layout: Discretisation, named: NamedArrays, kind: str
) -> ListPackage | None:
    """Read a package that lists cells, or return None if only MODFLOW can read it."""
    cursor, free = units.package(kind), layout.free_format
    heading = read_heading(cursor, kind, free)
    if units.only_for_modflow(kind) or re.search("TABFILES|PARAMETER", heading.options):
        return None
    width, most = heading.width, heading.most
    read = partial(_read_list, units, cursor, heading, free)
    defined = _read_parameters(cursor, heading.parameters, named, read, heading.scaled)
    parameters = {parameter.definition.name: parameter for parameter in defined}
    definitions = tuple(parameter.definition for parameter in defined)
    start, plain = cursor.position, np.zeros((0, _INDICES + width + len(heading.auxiliary)))
    periods: list[CellList] = []
    before: list[np.ndarray] = []
    for _ in layout.periods:
        listed, active = _counts(cursor, bool(parameters), free) if most > 0 else (0, 0)
        plain = plain if listed < 0 else read(listed) if listed else plain[:0]
        parts = [plain] if len(plain) else []
        parts += [read_active(cursor, parameters)[1] for _ in range(active)]
        if periods and list(map(id, parts)) == list(map(id, before)):
            periods.append(periods[-1])
            continue
        before, table = parts, np.concatenate([plain[:0], *parts])
        cells = cell_numbers(cursor, table[:, :_INDICES], layout.grid.shape)
        if width == _RETURNING:
            cell_numbers(cursor, table[table[:, 5] != 0, 5:8], layout.grid.shape)
        found = CellList(cells, table[:, _INDICES:])
        periods.append(_summed_by_cell(found) if kind == "CHD" else found)
    body = cursor.since(start)
    return ListPackage(kind, width, layout, tuple(periods), heading.line, body, definitions)


def read_barriers(units: Units, layout: Discretisation, named: NamedArrays) -> Barriers | None:
    """Read each barrier's two cells and its K over its width.

    Return None if the deck has no HFB package, or one that only MODFLOW can read.
    """
    cursor = units.optional("HFB6")
    if cursor is None or units.only_for_modflow("HFB6"):
        return None
    cursor.skip_comments()
    count, plain = cursor.word_span(0), int(cursor.record("", 3, True)[2])

    def read(rows: int) -> np.ndarray:
        source, factor = _list_source(units, cursor)
        return _free_rows(source, rows, 6) * [1, 1, 1, 1, 1, factor]

    parameters = {p.definition.name: p for p in _read_parameters(cursor, count, named, read, [5])}
    parts = [read(plain) if plain > 0 else np.zeros((0, 6))]
    active = int(cursor.free(1)[0]) if parameters else 0
    table = np.concatenate([*parts, *(read_active(cursor, parameters)[1] for _ in range(active))])
    sides = [cell_numbers(cursor, table[:, at], layout.grid.shape) for at in ([0, 1, 2], [0, 3, 4])]
    if (np.abs(table[:, 1:3] - table[:, 3:5]).sum(axis=1) != 1).any():
        raise cursor.error("a barrier lies between cells that are not neighbours")
    return Barriers(np.sort(np.transpose(sides), axis=1), table[:, 5])


def _header_options(line: str, known: set[str]) -> tuple[list[str], set[str]]:
    """Find the auxiliary names and the `known` flags. Like MODFLOW, stop at an unknown word."""
    fields = [word for word in words(line) if not word.lstrip("+-").isdigit()]
    auxiliary, flags = [], set()
    while fields and fields[0] in {"AUX", "AUXILIARY", *known}:
        if (word := fields.pop(0)) in known:
            flags.add(word)
        elif fields:
            auxiliary.append(fields.pop(0))
    return auxiliary, flags


def _counts(cursor: Cursor, has_parameters: bool, free: bool) -> tuple[int, int]:
    """Read a period's count of plain entries, and its count of named parameters."""
    wanted = 2 if has_parameters else 1
    listed, active, *_ = *(cursor.free(wanted) if free else cursor.fixed("(2I10)", wanted)), 0
    return int(listed), int(active)


def _read_parameters(
    cursor: Cursor,
    count: Span,
    named: NamedArrays,
    read: Callable[[int], np.ndarray],
    scaled: list[int],
) -> list[NamedParameter[np.ndarray]]:
    """Read the parameters. Each instance is a table, with its `scaled` columns times the value."""
    found = named.read_parameters(
        cursor, count, lambda rows: read(cursor.count(rows, "cells in a parameter", 1))
    )
    for parameter in found:
        for table in parameter.instances.values():
            table[:, scaled] = multiplied(table[:, scaled], parameter.value)
    return found


def _list_source(units: Units, cursor: Cursor) -> tuple[Cursor, float]:
    """Return a cursor on the coming list's rows, and the list's scale factor."""
    keyword, where, *_ = [*words(cursor.peek()), "", ""]
    if keyword.upper() == "EXTERNAL":
        cursor.line()
        cursor = units.unit(int(cursor.numbers([where], 1)[0]), cursor)
    elif keyword.upper() == "OPEN/CLOSE":
        cursor.line()
        cursor = units.opened(where, cursor)
    if cursor.peek().upper().lstrip().startswith("SFAC"):
        return cursor, cursor.numbers(words(cursor.line())[1:], 1)[0]
    return cursor, 1.0


def _read_list(
    units: Units, cursor: Cursor, heading: ListHeading, free: bool, count: int
) -> np.ndarray:
    auxiliary = heading.auxiliary
    own, binary = _INDICES + heading.width, names(cursor.peek())[2] == "(BINARY)"
    source, factor = _list_source(units, cursor)
    if binary:
        table = _binary_rows(source, count, own + len(auxiliary))
    elif free and heading.width == _RETURNING and not auxiliary:
        table = np.array([_returning_row(source) for _ in range(count)])
    elif free:
        table = _free_rows(source, count, own + len(auxiliary))
    else:
        table = _fixed_rows(source, count, own, len(auxiliary))
    table[:, heading.scaled] = multiplied(table[:, heading.scaled], factor)
    if "AUXSFAC" in auxiliary and heading.kind != "DRT":
        column = own + auxiliary.index("AUXSFAC")
        table[:, heading.scaled] = multiplied(table[:, heading.scaled], table[:, [column]])
        table[:, column] = 1
    return table


def _returning_row(source: Cursor) -> list[float]:
    """Read a line of DRT. If it names no layer for the water, any words may follow."""
    fields = words(source.line())
    returns = source.numbers(fields[5:], 1)[0]
    return source.numbers(fields if returns else fields[:5], _INDICES + _RETURNING)


def _free_rows(source: Cursor, count: int, width: int) -> np.ndarray:
    start = source.position
    try:
        rows = [source.line().split()[:width] for _ in range(count)]
        return np.array(rows, float).reshape(count, width)
    except ValueError:
        source.position = start
    return np.array([source.record("", width, True) for _ in range(count)]).reshape(count, width)


def _fixed_rows(source: Cursor, count: int, own: int, auxiliary: int) -> np.ndarray:
    """Read rows in fixed columns. Any auxiliary values after them are in free format."""
    start = source.position
    table = source.fixed_rows(f"({own}F10.0)", count, own).reshape(count, own)
    source.position = start
    extras = [source.numbers(words(source.line()[10 * own :]), auxiliary) for _ in range(count)]
    return np.hstack([table, np.reshape(extras, (count, auxiliary))])


def _binary_rows(source: Cursor, count: int, width: int) -> np.ndarray:
    data = source.text.encode("latin-1")
    for real, marker in product((4, 8), (0, 4)):
        if len(data) == real * count * width + 2 * marker:
            values = np.frombuffer(data, f"<f{real}", count * width, marker)
            return values.astype(float).reshape(count, width)
    raise source.error(f"the binary list does not hold {count} rows of {width} values")


def _summed_by_cell(listed: CellList) -> CellList:
    """Add up the heads of a cell listed twice, as MODFLOW does, so that an offset counts once."""
    cells, first, place = np.unique(listed.cells, return_index=True, return_inverse=True)
    if len(cells) == len(listed.cells):
        return listed
    values = listed.values[first]
    for column in _FORMS["CHD"][1]:
        values[:, column] = np.bincount(place, listed.values[:, column])
    return CellList(cells, values)
