"""A table of the report: cells that read well on the page, and keep their numbers for CSV."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gwcv.spreadsheet import GUARDED, write_table

NONE = "\N{EN DASH}"
# The page shows no more rows of a table than this. Its CSV file has them all.
MOST_ROWS = 40


class Cell(str):
    """Text that stands for one value, or for the two ends of a range."""

    values: tuple[Any, ...]

    def __new__(cls, text: str, *values: Any) -> Self:
        cell = super().__new__(cls, text)
        cell.values = values
        return cell


@dataclass(frozen=True)
class Table:
    """`name` becomes its file name, so it never holds a user's text.

    The first `words` columns hold text and the rest numbers, but for a last one of `remarks`.
    Rows from `aside` on are muted, and those `flagged` stand out.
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
        return self.words <= column < len(self.headings) - self.remarks

    def save(self, folder: Path) -> None:
        columns: dict[str, list[Any]] = {}
        for heading, *cells in zip(self.headings, *self.rows, strict=True):
            values = [cell.values if isinstance(cell, Cell) else (cell,) for cell in cells]
            ends = [", from", ", to"] if any(len(own) == 2 for own in values) else [""]
            for n, end in enumerate(ends):
                name = "'" * heading.startswith(GUARDED) + heading + end
                # Two columns may share a heading, as a candidate may have any name.
                while name in columns:
                    name += " (2)"
                columns[name] = [own[min(n, len(own) - 1)] for own in values]
        write_table(folder / f"{self.name}.csv", columns)


def number(value: float | None) -> Cell:
    """Three significant figures, or all the whole ones."""
    if value is None or pd.isna(value):
        return Cell(NONE, None)
    text = f"{value:,.0f}" if 99.95 <= abs(value) < 1e7 else f"{value:#.3g}" if value else "0"
    return Cell(text, float(value))


def fixed(value: float | None, form: str) -> Cell:
    if value is None or pd.isna(value):
        return Cell(NONE, None)
    return Cell(format(value, "z" * (form[-1] != "d") + form), value)


def chance(value: float, members: int = 100) -> Cell:
    """A sample of models cannot show that anything is certain."""
    least = 1 / min(members, 100)
    text = f"<{least:.0%}" if value < least else f">{1 - least:.0%}" if value > 1 - least else ""
    return Cell(text, value) if text else fixed(value, ".0%")


def span(low: Cell, high: Cell) -> Cell:
    return Cell(low if low == high else f"{low} to {high}", *low.values, *high.values)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
