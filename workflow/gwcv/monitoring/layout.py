"""Find the table in a file, and give each of its columns a role."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, groupby, islice
from pathlib import Path

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.advice import TO_FILL, Advice, Unsettled, guess_at
from gwcv.monitoring.files import Page, pages
from gwcv.monitoring.headers import REPEATABLE, Wanted, usual
from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.sheets import Column, Sheet, check_size, listed, tidy, well_key, with_screens
from gwcv.monitoring.times import is_date
from gwcv.monitoring.units import measure, plain, split_unit

_HEADER_WITHIN = 1000
_ROWS_AT_ONCE = 200
_FIELD_WIDTH = re.compile(r"\d+[sdn]")
_NUMBER_OR_DATE = re.compile(r"[<>+-]?\d[\d.,:/ TZ+-]*")
# This says what to do about a role that no column has.
Remedy = Callable[[Sheet, str], tuple[str, Advice | None]]


@dataclass(frozen=True)
class _Header:
    """This row of a page may head a table. `start` counts the page's rows down to it."""

    page: Page
    start: int
    cells: tuple[str, ...]


class TableFiles:
    """This reader keeps each file's cells, since a file may be read with several settings."""

    def __init__(self) -> None:
        self._pages, self._cells = cache(pages), cache(_cells_below)

    def read(
        self, path: Path, wanted: Wanted, ledger: Ledger, remedy: Remedy | None = None
    ) -> Sheet:
        """Find the wanted table in a file, and return it with its columns' roles."""
        options = _pages_meant(path, self._pages(path), wanted)
        head = _find_header(path, options, wanted)
        header, start = _with_units(head)
        missing = wanted.missing(header)
        if missing:
            _refuse_transposed(head.page, missing[0])
        try:
            lines, cells, repeated = self._cells(head, start)
        except InputError:
            if not missing:
                raise
            # This row may not be the header at all, so the rows below it are not to blame.
            lines, cells, repeated = np.zeros(0, int), [], []
        above = [(n, " ".join(r).strip()) for n, r in islice(head.page.rows(), head.start - 1)]
        titles = {line: text for line, text in above if text}
        name = head.page.name
        for reason, numbers in ("above the header", titles), ("repeats the header", repeated):
            ledger.leave_out(name, reason, len(numbers), (f"line {n}" for n in numbers))
        if others := [page.sheet for page in options if page.sheet not in ("", head.page.sheet)]:
            ledger.note(f"{name} was chosen by its headers over the sheets {listed(others)}.")
        whole = {column.place: column for column in _own_columns(name, header, cells, wanted)}
        rows = np.arange(len(lines))
        sheet = Sheet(name, {}, lines, rows, ledger, whole, [*titles.values()], head.page.separator)
        sheet = replace(sheet, ignored=wanted.passed_over(header), columns_key=wanted.columns_key)
        if missing:
            _refuse_missing(sheet, header, wanted, missing, remedy)
        if not len(lines):
            raise InputError(f"{name} has no rows below its header. Add some.")
        return _with_roles(sheet, wanted)


def _pages_meant(path: Path, options: list[Page], wanted: Wanted) -> list[Page]:
    if not wanted.sheet:
        return options
    if not options[0].sheet:
        raise InputError(
            f"{wanted.sheet_key} has no effect, since {path.name} is not a workbook. Remove it, "
            "or name the workbook."
        )
    if chosen := [p for p in options if tidy(p.sheet).casefold() == wanted.sheet.casefold()]:
        return chosen
    raise InputError(
        f"{path.name} has no sheet '{wanted.sheet}'. Set {wanted.sheet_key} to one of: "
        f"{', '.join(page.sheet for page in options)}."
    )


def _find_header(path: Path, options: list[Page], wanted: Wanted) -> _Header:
    """Give the first row that has every header needed, or else the head of the largest table."""
    tables: list[_Header] = []
    sizes: dict[_Header, int] = {}
    for page in options:
        # Splitting at the wrong separator trips over quotes.
        with suppress(*[InputError] if page.separator else []):
            for head in _possible_headers(page, sizes):
                if not wanted.missing(list(head.cells)):
                    tables.append(head)
                    break
        if tables and page.separator:
            break
    # A sheet of wells and dates may hold readings too, under a header that is not known.
    for head in sizes:
        if tables and head.page.sheet and all(head.page != own.page for own in tables):
            found = wanted.find(list(head.cells))
            if {"well", "date"} <= found.keys() and not {"x", "node"} & found.keys():
                tables.append(head)
    if len(tables) > 1:
        raise Unsettled(
            f"{path.name} has several sheets that could be meant: "
            f"{', '.join(head.page.sheet for head in tables)}. "
            + (f"Set {wanted.sheet_key} to one." if wanted.sheet_key else "Keep only one."),
            guess_at(wanted.sheet_key, TO_FILL),
        )
    if not (tables or sizes):
        raise InputError(f"{path.name} holds no table. Give it a header and rows.")
    return tables[0] if tables else max(sizes, key=lambda head: sizes[head])


def _possible_headers(page: Page, sizes: dict[_Header, int]) -> Iterator[_Header]:
    """Yield each row that is not plainly one of a run of readings.

    `sizes` gathers the number of cells in the table below each row of words.
    """
    latest, last_width, seen = None, 0, 0
    for start, (_, row) in enumerate(page.rows(), 1):
        cells = tuple(map(tidy, row))
        width = sum(map(bool, cells))
        if not width:
            last_width = 0
            continue
        seen += not cells[0].startswith("#")
        if seen > _HEADER_WITHIN:
            return
        head, in_words = _Header(page, start, cells), not any(map(_NUMBER_OR_DATE.fullmatch, cells))
        if (in_words or latest is None) and not (last_width > 1 and _describes_columns(cells)):
            latest = head
            sizes[head] = width - 1
        elif latest:
            sizes[latest] += min(width, sum(map(bool, latest.cells))) - 1
        # A header may hold numbers, as wells' names, but it then differs from the row above it.
        if in_words or width != last_width or not _NUMBER_OR_DATE.fullmatch(cells[0]):
            yield head
        last_width = width


def _describes_columns(cells: tuple[str, ...]) -> bool:
    """Tell whether a row holds the columns' units, or the field widths that the USGS writes."""
    filled = [cell for cell in cells if cell]
    if filled and all(map(_FIELD_WIDTH.fullmatch, filled)):
        return True
    if not any(map(measure, filled)) or any(re.match(r"[<+-]?\d|ND$", c) for c in filled):
        return False
    # A logger's only header may be "Date, Time, Feet".
    return not any(usual(cell)[0] in ("well", "date") for cell in filled if cell[0] not in "([")


def _with_units(head: _Header) -> tuple[list[str], int]:
    """Give the header with any row of units taken in, and the number of rows down to its end."""
    below = tuple(map(tidy, next(islice(head.page.rows(), head.start, None), (0, []))[1]))
    if not _describes_columns(below):
        return list(head.cells), head.start
    units = [cell.strip("()[]-") for cell in below if not _FIELD_WIDTH.fullmatch(cell)]
    header = [
        f"{name} ({unit})" if name and unit and not split_unit(name)[1] else name
        for name, unit in zip(head.cells, units + [""] * len(head.cells), strict=False)
    ]
    return header, head.start + 1


def _cells_below(head: _Header, start: int) -> tuple[np.ndarray, list[Column], list[int]]:
    """Give the lines of the table's rows, its columns, and the lines that repeat its header."""
    page, width = head.page, len(head.cells)
    again = [tuple(map(tidy, row))[:width] for _, row in islice(page.rows(), head.start - 1, start)]
    first_cells = {cells[0] for cells in again}
    lines: list[int] = []
    repeated: list[int] = []

    def rows() -> Iterator[list[str]]:
        for line, row in islice(page.rows(), start, None):
            if not "".join(row).strip() or (row[0][:1] == "#" and len(row) == 1):
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"{page.name}, line {line} has {len(row)} cells, but the header has "
                        f"{width}. Put quotes around any cell that holds a '{page.separator}'."
                    )
                row = (row + [""] * width)[:width]
            if row[0].strip() in first_cells and tuple(map(tidy, row)) in again:
                repeated.append(line)
                continue
            lines.append(line)
            check_size(page.name, len(lines))
            yield row

    columns = _as_columns(rows(), width)
    return np.array(lines, int), columns, repeated


def _as_columns(rows: Iterator[list[str]], width: int) -> list[Column]:
    """Turn rows that all have this width into columns, which have no headers yet."""
    numbering: list[dict[str, int]] = [defaultdict(count().__next__) for _ in range(width)]
    codes = [[np.zeros(0, np.int32)] for _ in range(width)]
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        for number, parts, cells in zip(numbering, codes, zip(*some, strict=True), strict=True):
            parts.append(np.fromiter(map(number.__getitem__, cells), np.int32, len(cells)))
    return [
        Column("", list(map(tidy, number)), np.concatenate(parts), place)
        for place, (number, parts) in enumerate(zip(numbering, codes, strict=True))
    ]


def _own_columns(name: str, header: list[str], cells: list[Column], wanted: Wanted) -> list[Column]:
    """Name the columns, and drop those of another table beside this one.

    Beyond an empty column, a second table shows itself by listing the wells in another order.
    """
    blocks = _blocks(header, cells)
    columns = [column for block in blocks for column in block]
    complete = [block for block in blocks if not wanted.missing(header_of(block))]
    if len(complete) > 1:
        raise InputError(
            f"{name} has tables side by side, from columns {complete[0][0].place + 1} and "
            f"{complete[1][0].place + 1}, that could both be meant. Put one below the other."
        )
    places = wanted.find(header_of(complete[0] if complete else columns)).get("well", [])
    wells = next((column for column in columns if column.place in places[:1]), None)
    if wells is None:
        return columns
    beside = [column for block in blocks if wells not in block for column in block]
    rivals = [column for column in beside if _is_another_list(column, wells)]
    if rivals and not complete:
        raise Unsettled(
            f"{name} has tables side by side, since '{wells.name}' and '{rivals[0].name}' "
            f"list the wells in different orders. {_name_it(wanted, 'well')}",
            guess_at(wanted.columns_key, {"well": rivals[0].name}),
        )
    return [column for block in blocks if set(block).isdisjoint(rivals) for column in block]


def _blocks(header: list[str], cells: list[Column]) -> list[list[Column]]:
    """Give the columns their headers and names, in the runs that empty columns separate."""
    counts = Counter(header)
    columns = [
        replace(column, header=text, name=text if text and counts[text] == 1 else f"column {n + 1}")
        for n, (text, column) in enumerate(zip(header, cells, strict=False))
    ]
    runs = groupby(columns, lambda column: bool(column.header or any(column.texts)))
    return [list(block) for is_filled, block in runs if is_filled]


def _is_another_list(column: Column, wells: Column) -> bool:
    own, theirs = ({well_key(text) for text in c.texts} - {""} for c in (column, wells))
    is_alike = 2 * len(own & theirs) > min(len(own), len(theirs))
    return is_alike and bool((column.each(well_key, object) != wells.each(well_key, object)).any())


def header_of(columns: Iterable[Column]) -> list[str]:
    """Give a header row in which only these columns have their headers."""
    headers = {column.place: column.header for column in columns}
    return [headers.get(n, "") for n in range(max(headers, default=-1) + 1)]


def _with_roles(sheet: Sheet, wanted: Wanted) -> Sheet:
    """Give the sheet with a column for each role that it can fill.

    An empty column takes a role only if the table needs that role and no other can fill it.
    """
    filled = {n: c for n, c in sheet.whole.items() if not all(map(is_blank, c.texts))}
    header = header_of(filled.values())
    found = wanted.find(header)
    if wanted.missing(header):
        found = wanted.find(header_of(sheet.whole.values())) | found
    columns = {}
    for role, places in found.items():
        options = [sheet.whole[n] for n in places if n in sheet.whole]
        for n, column in enumerate(_chosen(sheet, role, options, "value" in found, wanted)):
            columns[f"{role} {n + 1}" if n else role] = column
    taken = [r if plain(c.header) == r else f"{r} from '{c.name}'" for r, c in columns.items()]
    sheet.note(f"columns {', '.join(taken)}.")
    sheet = replace(sheet, columns=columns, whole=filled)
    if "screen" in sheet:
        sheet = sheet.having(well=with_screens(sheet["well"], sheet["screen"]))
    # Beside a longer table, this one has empty rows.
    used = np.any([column.each(bool) for column in filled.values()], axis=0)
    return sheet if used.all() else sheet.take(used)


def _chosen(
    sheet: Sheet, role: str, options: list[Column], one_value: bool, wanted: Wanted
) -> list[Column]:
    """Give the columns to read for a role, or refuse if several could be the one.

    Where each analyte has a column of its own, each may have a qualifier of its own too.
    """
    headers = {column.header for column in options}
    several = role in REPEATABLE and len(headers) == len(options)
    if several and (one_value or role == "remark" or wanted.names(role)):
        return options
    if all((options[0].each(str, object) == own.each(str, object)).all() for own in options[1:]):
        return options[:1]
    first, second = (column.name for column in options[:2])
    raise Unsettled(
        f"{sheet.name}: both '{first}' and '{second}' could be the {role} column"
        + (f", as could {listed(c.name for c in options[2:])}. " if options[2:] else ". ")
        + _name_it(wanted, role),
        guess_at(wanted.columns_key, {role: first}),
    )


def _name_it(wanted: Wanted, role: str) -> str:
    if not wanted.columns_key:
        return "Correct the header."
    return f"Name its header in {wanted.columns_key}.{role}."


def _refuse_transposed(page: Page, role: str) -> None:
    """Refuse a table that has a column for each sample.

    Dates run down a table that has a row for each reading, and across one that does not.
    """
    rows = islice(page.rows(), 40)
    dates = {line: sum(is_date(tidy(c)) and not c.isdigit() for c in row) for line, row in rows}
    line = max(dates, key=lambda n: dates[n])
    if dates[line] > max(2, sum(map(bool, dates.values()))):
        raise InputError(
            f"{page.name} has no {role} column, because it has a column for each sample: the dates "
            f"run along line {line}. Transpose it, so that each sample has a row, or export it as "
            "a flat list."
        )


def _refuse_missing(
    sheet: Sheet, header: list[str], wanted: Wanted, missing: list[str], remedy: Remedy | None
) -> None:
    role = missing[0]
    advice = guess_at(wanted.columns_key, dict.fromkeys(missing, TO_FILL))
    if wanted.names(role):
        cure = f"Correct {wanted.columns_key}.{role}, which is {listed(wanted.names(role))}."
    elif remedy:
        found = {r: places[0] for r, places in wanted.find(header).items()}
        roles = {r: sheet.whole[n] for r, n in found.items() if n in sheet.whole}
        cure, advice = remedy(sheet.having(**roles), role)
    else:
        cure = _name_it(wanted, role)
    among = listed(filter(None, header), quote="")
    raise Unsettled(f"{sheet.name} has no {role} column among {among}. {cure}", advice)
