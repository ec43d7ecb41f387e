"""Read text files and workbooks as numbered rows of text."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

from gwcv.errors import InputError
from gwcv.study.snapshots import Snapshot
from gwcv.study.tables import check_file_size, read_text

MOST_WORKBOOK_BYTES = 60_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
NumberedRows = Iterator[tuple[int, list[str]]]


class Stored(str):
    """A number that a workbook or a DataFrame holds as one, so that its point is surely decimal."""


@dataclass(frozen=True)
class Page:
    """One way to read a file: a sheet of a workbook, or text split at one separator."""

    name: str
    rows: Callable[[], NumberedRows]
    sheet: str = ""
    separator: str = ""


def pages(path: Path) -> list[Page]:
    """Return each way to read a file: one for each sheet, or for each possible separator."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        check_file_size(path, MOST_WORKBOOK_BYTES)
        return _sheets(path)
    # The text is held as bytes, since StringIO would take four for each character.
    data = read_text(path).lstrip("\ufeff").encode()
    if isinstance(path, Snapshot):
        return [Page(path.name, partial(_frame_rows, data), separator=",")]
    if suffix == ".smp":
        return [Page(path.name, partial(_bore_samples, path.name, data))]
    return [Page(path.name, partial(_split, path.name, data, s), separator=s) for s in ",;\t|"]


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _split(name: str, data: bytes, separator: str) -> NumberedRows:
    # Without `strict`, a quote left open would swallow the rows below it.
    reader = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f'{name}, line {line} has a quote (") that does not close at the end of its cell. '
            "Correct it."
        ) from None


def _frame_rows(data: bytes) -> NumberedRows:
    """Yield the rows of a DataFrame's snapshot, in which only its floats are not quoted."""
    reader = csv.reader(_lines(data), quoting=csv.QUOTE_NONNUMERIC)
    return ((line, list(map(_text, row))) for line, row in enumerate(reader, 1))


def _bore_samples(name: str, data: bytes) -> NumberedRows:
    """Yield the rows of a PEST bore sample file, under a header that the file itself lacks."""
    yield 0, ["well", "date", "time", "value", "qualifier"]
    for line, text in enumerate(_lines(data), 1):
        row = text.split()
        # PEST marks a reading that is not to be used with an x.
        if row and (len(row) < 4 or row[4:] not in ([], ["x"], ["X"])):
            raise InputError(
                f"{name}, line {line} must hold a well, a date, a time and a value. Correct it."
            )
        yield line, [*row[:4], "rejected"] if len(row) > 4 else row


def _sheets(path: Path) -> list[Page]:
    from python_calamine import CalamineError, CalamineWorkbook

    def from_book(read: Callable[[CalamineWorkbook], list[Any]]) -> list[Any]:
        try:
            with CalamineWorkbook.from_path(path) as book:
                return read(book)
        except (CalamineError, OSError) as error:
            raise InputError(
                f"Cannot read {path.name} as a workbook ({error}). Save it again, with no password."
            ) from None

    @cache
    def cells(name: str) -> list[list[Any]]:
        return from_book(
            lambda book: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
        )

    def rows(name: str) -> NumberedRows:
        return ((line, list(map(_text, row))) for line, row in enumerate(cells(name), 1))

    names = from_book(lambda book: book.sheet_names)
    return [Page(f"{path.name} [{name}]", partial(rows, name), name) for name in names]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return Stored(repr(cell).removesuffix(".0"))
    if isinstance(cell, datetime):
        # Times of day are stored as fractions, which fall just short of the second.
        return str((cell + timedelta(seconds=0.5)).replace(microsecond=0))
    return str(cell)
