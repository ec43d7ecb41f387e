"""The report's headings and tables, and the formatting of the numbers and labels in them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gwcv.results.reading import Results
from gwcv.spreadsheet import GUARDED, write_table

NONE = "\N{EN DASH}"
# The page shows no more rows of a table than this. Its CSV file has them all.
MOST_ROWS = 40
# A column is a heading with its cells.
Column = tuple[str, Iterable[str]]


class Heading(str):
    """A heading within a section."""


class Cell(str):
    """A cell's text, with its exact value or the two ends of its range or both, for a CSV file."""

    values: tuple[Any, ...]

    def __new__(cls, text: str, *values: Any) -> Self:
        cell = super().__new__(cls, text)
        cell.values = values
        return cell


@dataclass(frozen=True)
class Table:
    """A table that is shown on the page and saved as a CSV file.

    `name` becomes its file name, so it never holds a user's text. The first `words` columns hold
    text and the rest hold numbers, except that the last holds text if `remarks` is set. The row
    `chosen` and the rows `flagged` stand out, and rows from `aside` on are muted. The page shows
    the first `most` rows.
    """

    name: str
    caption: str
    headings: list[str]
    rows: list[list[str]]
    note: str = ""
    words: int = 1
    chosen: int | None = None
    aside: int | None = None
    flagged: tuple[int, ...] = ()
    remarks: bool = False
    most: int | None = MOST_ROWS

    def holds_numbers(self, column: int) -> bool:
        return column >= self.words and not (self.remarks and column == len(self.headings) - 1)

    def save(self, folder: Path) -> None:
        """Write the table's exact values as CSV, with two columns for a column of ranges."""
        columns: dict[str, list[Any]] = {}
        for heading, *cells in zip(self.headings, *self.rows, strict=True):
            values = [cell.values if isinstance(cell, Cell) else (cell,) for cell in cells]
            count = max(map(len, values), default=1)
            ends = {1: [""], 2: [", from", ", to"], 3: ["", ", from", ", to"]}[count]
            for n, end in enumerate(ends):
                name = ("'" if heading.startswith(GUARDED) else "") + heading + end
                # Two columns may share a heading, as a candidate may have any name.
                while name in columns:
                    name += " (2)"
                columns[name] = [own[min(n, len(own) - 1)] for own in values]
        write_table(folder / f"{self.name}.csv", columns)


def table_of_columns(
    name: str, caption: str, columns: Iterable[Column], note: str = "", **looks: Any
) -> Table:
    """Return a table that is given column by column. `looks` are further fields of `Table`."""
    headings, cells = zip(*columns, strict=True)
    rows = list(map(list, zip(*cells, strict=True)))
    return Table(name, caption, list(headings), rows, note, **looks)


def number(value: float | None) -> Cell:
    """Format a value to three significant figures, or as a whole number from 100 to ten million."""
    if value is None or pd.isna(value):
        return Cell(NONE, None)
    text = f"{value:,.0f}" if 99.95 <= abs(value) < 1e7 else f"{value:#.3g}" if value else "0"
    return Cell(text, float(value))


def fixed(value: float | None, form: str) -> Cell:
    """Format a value by a format specification, with a dash if it is missing."""
    if value is None or pd.isna(value):
        return Cell(NONE, None)
    return Cell(format(value, form if form.endswith("d") else f"z{form}"), value)


def chance(value: float, members: int = 100) -> Cell:
    """Format a chance as a percentage, but as "<1%" or ">99%" at the extremes.

    A sample of models cannot show that anything is certain, and fewer `members` show less.
    """
    least = 1 / min(members, 100)
    text = f"<{least:.0%}" if value < least else f">{1 - least:.0%}" if value > 1 - least else ""
    return Cell(text, value) if text else fixed(value, ".0%")


def span(low: Cell, high: Cell) -> Cell:
    """Format a range as "low to high", or as one value if both ends read the same."""
    return Cell(low if low == high else f"{low} to {high}", *low.values, *high.values)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 well" or "1,200 samples"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_unit(results: Results, label: str, quantity: str) -> str:
    """Return the label with the quantity's unit in brackets, if the study gives one."""
    unit = results.summary["units"].get(quantity)
    return f"{label} ({unit})" if unit else label


def chosen_mark(results: Results, candidate: str) -> str:
    """Return the text that follows a candidate's name, which is empty unless it was chosen."""
    return " (chosen)" if candidate == results.selected else ""


def over_layers(results: Results, words: str) -> str:
    """Return the words after a space if the model has several layers, and otherwise nothing."""
    return f" {words}" if len(results.maps["active"]) > 1 else ""
