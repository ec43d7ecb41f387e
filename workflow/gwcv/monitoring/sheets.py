"""A table of text with named columns. Each distinct text is held, and so parsed, once."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.files import Page, Stored, pages
from gwcv.monitoring.headers import Found, Wanted
from gwcv.monitoring.ledger import EXAMPLES, Ledger
from gwcv.monitoring.units import measure, plain, split_unit

MOST_READINGS = 5_000_000
_HEADER_WITHIN = 1000
_REMARKS = re.compile(r"(comments?|notes?|remarks?|unnamed\d+)?")


@dataclass(frozen=True)
class Column:
    header: str
    texts: list[str]
    codes: np.ndarray

    @property
    def unit(self) -> str:
        return split_unit(self.header)[1]

    def each(self, read: Callable[[str], Any], dtype: Any = bool) -> np.ndarray:
        """What `read` makes of each row."""
        return np.array([read(text) for text in self.texts], dtype)[self.codes]

    def at(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def take(self, rows: np.ndarray) -> "Column":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Column(self.header, [self.texts[n] for n in used.tolist()], codes)

    def joined(self, other: "Column", join: Callable[[str, str], str]) -> "Column":
        size = len(other.texts)
        pairs, codes = np.unique(self.codes * size + other.codes, return_inverse=True)
        texts = [join(self.texts[n // size], other.texts[n % size]) for n in pairs.tolist()]
        return Column(self.header, texts, codes)


@dataclass(frozen=True)
class Sheet:
    """`columns` are keyed by role. `key` is where the study holds this table's settings."""

    name: str
    columns: dict[str, Column]
    lines: np.ndarray
    ledger: Ledger
    separator: str = ""
    decimal: str | None = None
    decimal_key: str = ""
    key: str = "observations"

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def __getitem__(self, role: str) -> Column:
        """A column that the table lacks is blank."""
        return self.columns.get(role) or Column("", [""], np.zeros(len(self), int))

    def having(self, **columns: Column) -> "Sheet":
        return replace(self, columns=self.columns | columns)

    def where(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"

    def note(self, text: str) -> None:
        self.ledger.note(f"{self.name}: {text}")

    def refuse(self, role: str, faulty: np.ndarray, fault: str) -> None:
        """Stop at the first faulty row, if there is one."""
        if faulty.any():
            row, column = int(faulty.argmax()), self[role]
            cell = column.at(row)[:60]
            raise InputError(f"{self.where(row)}: {column.header or role} is '{cell}', {fault}")

    def take(self, rows: np.ndarray) -> "Sheet":
        columns = {role: column.take(rows) for role, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def without(self, unwanted: np.ndarray, reason: str, by: str = "") -> "Sheet":
        """Leave rows out and count them. The examples are lines, or the texts of a column."""
        if not unwanted.any():
            return self
        examples: Iterable[str] = (f"line {n}" for n in np.unique(self.lines[unwanted])[:EXAMPLES])
        if by:
            examples = self[by].take(unwanted).texts
        self.ledger.leave_out(self.name, reason, int(unwanted.sum()), examples)
        return self.take(~unwanted)


def tidy(text: str) -> str:
    """Without stray spaces, including those that do not show, and with accents in one form."""
    if type(text) is Stored:
        return text
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def read_sheet(path: Path, wanted: Wanted, ledger: Ledger, wide: bool = False) -> Sheet:
    """With `wide`, a table with no well column is taken to have a column for each well."""
    page, start, header = _find_table(path, wanted)
    written = header
    header, start = _with_units(page, start, written, ledger)
    found = wanted.find(header)
    for role, places in found.items():
        if len(places) > 1:
            first, second = (header[n] for n in places[:2])
            raise InputError(
                f"{page.name}: both '{first}' and '{second}' could be the {role} column. "
                + ("Rename one." if first == second else wanted.remedy(role))
            )
    roles = {role: places[0] for role, places in found.items()}
    spread = []
    if wide and "well" not in roles:
        ignored = {plain(role) for role, name in wanted.columns.items() if name == ""}
        spread = [
            n
            for n, text in enumerate(header)
            if n not in roles.values()
            and not (_REMARKS.fullmatch(plain(text)) or plain(text) in ignored)
        ]
    groups = {role: [n] for role, n in roles.items()} | ({"value": spread} if spread else {})
    sheet = _read_rows(page, start, written, header, groups, ledger)
    taken = [
        role if plain(header[n]) == role else f"{role} from '{header[n]}'"
        for role, n in roles.items()
    ]
    sheet.note(
        f"columns {', '.join(taken)}"
        + f", and one for each of {len(spread)} wells" * bool(spread)
        + "."
    )
    used = {n for places in groups.values() for n in places}
    if unused := [text for n, text in enumerate(header) if text and n not in used]:
        sheet.note(f"not read: {', '.join(unused[:12])}{' and others' * (len(unused) > 12)}.")
    if spread:
        wells = np.tile(np.arange(len(spread)), len(sheet) // len(spread))
        sheet = sheet.having(spread=Column("column", [header[n] for n in spread], wells))
    if "screen" in sheet:
        names = sheet["well"].joined(sheet["screen"], lambda a, b: f"{a}-{b}" if a and b else a)
        sheet = sheet.having(well=names)
    return sheet


def _find_table(path: Path, wanted: Wanted) -> tuple[Page, int, list[str]]:
    """The page, the number of rows down to its header, and the header."""
    options = pages(path)
    if wanted.sheet and options[0].sheet:
        names = ", ".join(page.sheet for page in options)
        options = [p for p in options if tidy(p.sheet).casefold() == wanted.sheet.casefold()]
        if not options:
            raise InputError(
                f"{path.name} has no sheet '{wanted.sheet}'. Set {wanted.sheet_key} to one of: "
                f"{names}."
            )
    tables, misses = [], []
    for page in options:
        # Splitting at the wrong separator trips over quotes.
        with suppress(*[InputError] * bool(page.separator)):
            for start, (_, row) in enumerate(islice(page.rows(), _HEADER_WITHIN), 1):
                header = [tidy(cell) for cell in row]
                found = wanted.find(header)
                if not wanted.unfound(found, header):
                    tables.append((page, start, header))
                    break
                misses.append((page, found, header))
        if tables and page.separator:
            break
    if len(tables) > 1:
        raise InputError(
            f"{path.name} has several sheets that could be meant: "
            f"{', '.join(page.sheet for page, _, _ in tables)}. "
            + (f"Set {wanted.sheet_key} to one." if wanted.sheet_key else "Keep only one.")
        )
    return tables[0] if tables else _refuse_headers(path, wanted, misses)


def _refuse_headers(
    path: Path, wanted: Wanted, misses: list[tuple[Page, Found, list[str]]]
) -> NoReturn:
    if not any(any(header) for _, _, header in misses):
        raise InputError(f"{path.name} holds no table. Give it a header and rows.")
    page, found, header = max(misses, key=lambda miss: (len(miss[1]), sum(map(bool, miss[2]))))
    role, names = wanted.unfound(found, header)[0], [text[:40] for text in header if text]
    raise InputError(
        f"{page.name} has no {role} column among {', '.join(names[:25])}"
        f"{' and others' * (len(names) > 25)}. {wanted.remedy(role)}"
    )


def _with_units(page: Page, start: int, header: list[str], ledger: Ledger) -> tuple[list[str], int]:
    """Take in a second header row: of units, or of the field widths that the USGS writes."""
    rows = page.rows()
    titles = [line for line, row in islice(rows, start - 1) if "".join(row).strip()]
    below = [tidy(cell) for cell in next(islice(rows, 1, None), (0, []))[1]]
    filled = [cell for cell in below if cell]
    if filled and all(re.fullmatch(r"\d+[sdn]", cell) for cell in filled):
        start += 1
    elif any(map(measure, filled)) and not any(re.match(r"[<+-]?\d|ND$", c) for c in filled):
        start += 1
        units = [cell.strip("()[]-") for cell in below] + [""] * len(header)
        header = [
            f"{name} ({unit})" if name and unit and not split_unit(name)[1] else name
            for name, unit in zip(header, units, strict=False)
        ]
    ledger.leave_out(page.name, "above the header", len(titles), (f"line {n}" for n in titles))
    return header, start


def _read_rows(
    page: Page, start: int, written: list[str], header: list[str], groups: Found, ledger: Ledger
) -> Sheet:
    """Where a role has several columns, each row becomes one for each of them."""
    repeats = max(map(len, groups.values()))
    numbering: dict[str, dict[str, int]] = {role: defaultdict(count().__next__) for role in groups}
    codes: dict[str, list[int]] = {role: [] for role in groups}
    readers = [(codes[role].append, numbering[role], n) for role in groups for n in groups[role]]
    lines, repeated, width = [], [], len(header)
    for line, row in islice(page.rows(), start, None):
        if not "".join(row).strip():
            continue
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{page.name}, line {line} has {len(row)} cells, but the header has {width}. "
                    f"Put quotes around any cell that holds a '{page.separator}'."
                )
            row += [""] * (width - len(row))
        if row[0].strip() == written[0] and list(map(tidy, row[:width])) == written:
            repeated.append(line)
            continue
        lines.append(line)
        for add, number, n in readers:
            add(number[row[n]])
        if len(lines) * repeats > MOST_READINGS:
            raise InputError(
                f"{page.name} holds over {MOST_READINGS:,} readings. Thin out the logger records."
            )
    ledger.leave_out(
        page.name, "repeats the header", len(repeated), (f"line {n}" for n in repeated)
    )
    if not lines:
        raise InputError(f"{page.name} has no rows below its header. Add some.")
    columns = {
        role: Column(
            header[places[0]] if len(places) == 1 else role,
            list(map(tidy, numbering[role])),
            np.repeat(codes[role], repeats // len(places)),
        )
        for role, places in groups.items()
    }
    return Sheet(page.name, columns, np.repeat(lines, repeats), ledger, page.separator)
