"""A table of text with named columns. Each distinct text is held, and so parsed, once."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.advice import Advice, Unsettled
from gwcv.monitoring.files import Stored
from gwcv.monitoring.ledger import EXAMPLES, Ledger
from gwcv.monitoring.units import split_unit
from gwcv.study.observations import DecimalMark, SampleTable
from gwcv.study.variables import VARIABLES, Variable

MOST_READINGS = 5_000_000
_MOST_LISTED = 25
_NOT_SPLIT = Variable("", "length")


@dataclass(frozen=True, eq=False)
class Column:
    """A column of text, in which row n holds `texts[codes[n]]`.

    `place` counts the file's columns from 0. `name` is how a study can name the column: by its
    header or, where that is blank or repeated, by its number.
    """

    header: str
    texts: list[str]
    codes: np.ndarray
    place: int = -1
    name: str = ""

    @property
    def unit(self) -> str:
        return split_unit(self.header)[1]

    def each(self, read: Callable[[str], Any], dtype: Any = bool) -> np.ndarray:
        """Return what `read` makes of each row, calling it once for each distinct text."""
        return np.array([read(text) for text in self.texts], dtype)[self.codes]

    def at(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def take(self, rows: np.ndarray) -> "Column":
        codes, used = self.codes[rows], np.zeros(len(self.texts), bool)
        used[codes] = True
        texts = self.texts if used.all() else [self.texts[n] for n in np.flatnonzero(used).tolist()]
        return replace(self, texts=texts, codes=(np.cumsum(used) - 1)[codes])

    def joined(self, other: "Column", join: Callable[[str, str], str]) -> "Column":
        """Return a column whose cells are made by `join` from this column's and the other's."""
        size = len(other.texts)
        pairs, codes = np.unique(self.codes.astype(int) * size + other.codes, return_inverse=True)
        texts = [join(self.texts[n // size], other.texts[n % size]) for n in pairs.tolist()]
        return replace(self, texts=texts, codes=codes)

    def changed(self, change: Callable[[str], str]) -> "Column":
        """Give the column with each text changed, and each new text held once."""
        numbers: dict[str, int] = {}
        codes = self.each(lambda text: numbers.setdefault(change(text), len(numbers)), int)
        return replace(self, texts=list(numbers), codes=codes)

    def kinds(self, key: Callable[[str], str] = str.casefold) -> np.ndarray:
        """Number the rows so that those whose texts have the same key have the same number."""
        return self.changed(key).codes

    def commonest(self) -> list[str]:
        """Give the distinct texts, with those that fill the most rows first."""
        order = np.argsort(-np.bincount(self.codes, minlength=len(self.texts)), kind="stable")
        return list(dict.fromkeys(self.texts[n] for n in order.tolist()))


@dataclass(frozen=True)
class Sheet:
    """The rows of a table that are still in use, with `columns` keyed by their roles.

    `whole` holds every filled column by its place, with all of the file's rows. `rows` says which
    of those each row here came from. `ignored` has the places of columns that the study ignores.
    `titles` are the lines above the header.

    `table` has the study's settings for this table. `key` is where the study holds them, and
    `columns_key` is where it names the columns. Once a samples table is split by quantity,
    `quantity` says what these rows are readings of, and `siblings` has the rows of the others.
    """

    name: str
    columns: dict[str, Column]
    lines: np.ndarray
    rows: np.ndarray
    ledger: Ledger
    whole: Mapping[int, Column] = field(default_factory=dict)
    titles: Sequence[str] = ()
    separator: str = ""
    decimal: DecimalMark | None = None
    decimal_key: str = ""
    table: SampleTable = field(default_factory=SampleTable.model_construct)
    key: str = "observations"
    columns_key: str = ""
    ignored: Collection[int] = ()
    quantity: Variable = _NOT_SPLIT
    siblings: Mapping[Variable, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def __getitem__(self, role: str) -> Column:
        """Return the column of this role, or a blank one if the table lacks it."""
        return self.columns.get(role) or Column("", [""], np.zeros(len(self), int))

    @property
    def variable(self) -> Variable:
        """The variable that the readings become. Both kinds of water level become heads."""
        return VARIABLES["head"] if self.quantity == "depth-to-water" else self.quantity

    @property
    def by_column(self) -> bool:
        """Tell whether only the headers say what is measured, as when each analyte has a column."""
        return not self.roles("variable", "analyte", "spread")

    def having(self, **columns: Column) -> "Sheet":
        return replace(self, columns=self.columns | columns)

    def lacking(self, *roles: str) -> "Sheet":
        """Give the same rows, with the columns of these roles unread."""
        return replace(self, columns={r: c for r, c in self.columns.items() if r not in roles})

    def roles(self, *kinds: str) -> list[str]:
        """Give the roles of these kinds that it has. A second qualifier is "qualifier 2"."""
        return [role for role in self.columns if role.split()[0] in kinds]

    def columns_of(self, *kinds: str) -> list[Column]:
        """Give the columns whose roles are of these kinds."""
        return [self.columns[role] for role in self.roles(*kinds)]

    def well_numbers(self) -> np.ndarray:
        """Number each row by its well, however the well's name is typed."""
        return self["well"].kinds(well_key)

    def of_wells(self, keys: Collection[str]) -> np.ndarray:
        """Mark the rows of the wells that have these keys."""
        return self["well"].each(lambda name: well_key(name) in keys)

    def unread(self) -> Iterator[Column]:
        """Yield the columns that have no role, cut to the rows in use."""
        read = {*self.ignored, *(column.place for column in self.columns.values())}
        return (column.take(self.rows) for n, column in self.whole.items() if n not in read)

    def where(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"

    def note(self, text: str) -> None:
        self.ledger.note(f"{self.name}: {text}")

    def advice(self, *, is_sure: bool = True, **settings: Any) -> Advice:
        """Advise these settings for this table. Unless it is sure, the user must fill them in."""
        advice = Advice(self.key, settings)
        return advice if is_sure else advice.unsure()

    def guess(self, **settings: Any) -> Advice:
        """Advise filling in these settings, whose values here are only a guess."""
        return self.advice(is_sure=False, **settings)

    def adding(self, role: str, column: Column, is_sure: bool = True) -> Advice:
        """Advise reading this column in a role, beside any that already have that role."""
        names = [own.name for own in (*self.columns_of(role), column)]
        return self.advice(is_sure=is_sure, columns={role: _one_or_all(names)})

    def keeping(self, column: Column, kept: list[str], is_sure: bool = True) -> Advice | None:
        """Advise keeping the rows with these texts, and with them those of the other variables."""
        whole = self.whole.get(column.place)
        if not (whole and kept):
            return None
        dropped, aside = set(column.texts) - set(kept), ""
        for quantity, rows in self.siblings.items():
            texts = whole.take(rows).commonest()
            theirs = [text for text in texts if text not in dropped]
            # Another species is meant to lose its own blanks or total results, but not every row.
            is_species = quantity.dimension == "concentration"
            if not theirs or (theirs != texts and not is_species):
                aside = (
                    f"That would also drop readings of {quantity}. To keep them, read them in an "
                    "[[observations.more]] of their own."
                )
            elif set(theirs) - {"", *kept}:
                aside = f"List those of {quantity} too, from {listed(theirs)}."
            kept = list(dict.fromkeys(kept + theirs))
        advice = self.advice(is_sure=is_sure and not aside, where={whole.name: _one_or_all(kept)})
        return replace(advice, aside=aside)

    def refuse(
        self, role: str | Column, faulty: np.ndarray, fault: str, advice: Advice | None = None
    ) -> None:
        """Stop at the first faulty row, if there is one, and quote its cell in this column."""
        if faulty.any():
            row, column = int(faulty.argmax()), self[role] if isinstance(role, str) else role
            name, cell = column.name or column.header or role, column.at(row)[:60]
            raise Unsettled(f"{self.where(row)}: {name} is '{cell}', {fault}", advice)

    def take(self, rows: np.ndarray) -> "Sheet":
        columns = {role: column.take(rows) for role, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows], rows=self.rows[rows])

    def without(self, unwanted: np.ndarray, reason: str, by: str | Column = "") -> "Sheet":
        """Leave rows out and count them. The examples are lines, or the texts of a column."""
        if not unwanted.any():
            return self
        examples: Iterable[str] = (f"line {n}" for n in np.unique(self.lines[unwanted])[:EXAMPLES])
        if by:
            texts = (self[by] if isinstance(by, str) else by).take(unwanted).texts
            examples = dict.fromkeys(text or "blank" for text in texts)
        self.ledger.leave_out(self.name, reason, int(unwanted.sum()), examples)
        return self.take(~unwanted)


def _one_or_all(texts: list[str]) -> str | list[str]:
    return texts if len(texts) > 1 else texts[0]


def tidy(text: str) -> str:
    """Remove stray spaces, including those that do not show, and put accents in one form."""
    if type(text) is Stored:
        return text
    if text.isascii() and text.isprintable() and " " not in text:
        return text
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u200b", "")
    return " ".join(text.replace("\0", "").split())


def well_key(name: str) -> str:
    """Return a key that is the same for all the ways in which one well's name is typed."""
    return tidy(name).casefold()


def with_screens(wells: Column, screens: Column) -> Column:
    """Join each screen's number to its well's name, with a hyphen."""
    return wells.joined(
        screens, lambda well, screen: f"{well}-{screen}" if well and screen else well
    )


def listed(texts: Iterable[str], quote: str = "'") -> str:
    """List some cells or headers for a message."""
    shown = [f"{quote}{text[:60]}{quote}" for text in islice(texts, _MOST_LISTED + 1)]
    return ", ".join(shown[:_MOST_LISTED]) + (" and others" if len(shown) > _MOST_LISTED else "")


def check_size(name: str, readings: int) -> None:
    if readings > MOST_READINGS:
        raise InputError(
            f"{name} holds over {MOST_READINGS:,} readings. Thin out the logger records."
        )
