"""Refuse a table that mixes kinds of row: samples with spikes, dissolved with total, and so on."""

import re

import numpy as np

from gwcv.monitoring.advice import Advice
from gwcv.monitoring.codes import holds_answers
from gwcv.monitoring.contents import differing_rows, marks_duplicate
from gwcv.monitoring.headers import hints, is_filtered
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.sheets import Column, Sheet, listed
from gwcv.monitoring.units import plain
from gwcv.monitoring.vocabulary import KINDS, Kind, ReadingKind

# A column with more distinct texts than this holds names or free text.
_MOST_CATEGORIES = 20
_LONGEST_NAME = 50


def check_kinds(sheet: Sheet, measured: np.ndarray, subject: ReadingKind) -> None:
    """Refuse the first unread column or remark that shows a mixture.

    `measured` marks the rows that have a reading.
    """
    remarks = sheet.columns_of("remark")
    explained = {code.casefold() for code in sheet.table.qualifiers}
    in_wells = {part for name in sheet["well"].texts for part in _parts(name)}
    for column in [*sheet.unread(), *remarks]:
        if is_filtered(sheet, column):
            continue
        own = column.take(measured)
        _check_by_header(sheet, column, own, measured)
        texts = [t for t in own.texts if column not in remarks or t.casefold() not in explained]
        parts = {text: _parts(text) - in_wells for text in texts if len(text) < _LONGEST_NAME}
        for kind in KINDS[subject]:
            usual, other = _sorts(own, parts, kind)
            if other and (usual or kind.is_wrong_even_alone):
                cure, advice = _cure(sheet, column, own, kind, usual, other)
                faulty = column.each(other.__contains__) & measured
                sheet.refuse(column, faulty, f"so the table mixes {kind.mixture}. {cure}", advice)


def _check_by_header(sheet: Sheet, column: Column, own: Column, measured: np.ndarray) -> None:
    """Refuse a mixed column whose header, such as "Filtered" or "Screen", says what it sorts.

    `own` is the column cut to the `measured` rows.
    """
    if hints(column.header, "choice") and holds_answers(own):
        first = own.commonest()[0]
        sheet.refuse(
            column,
            column.each(first.__ne__) & measured,
            f"but other rows have '{first}'. List those to keep in {sheet.key}.where.",
            sheet.keeping(column, [first], is_sure=False),
        )
    if hints(column.header, "screen") and "screen" not in sheet:
        sheet.refuse(
            column,
            differing_rows(column, sheet.well_numbers()) & ~column.each(is_blank),
            f"but the same well has other screens. Name the column in {sheet.key}.columns."
            f"screen, or list it in {sheet.key}.ignore if they are one.",
            sheet.guess(columns={"screen": column.name}),
        )


def _parts(text: str) -> set[str]:
    """Give the cell as a whole and, for a name such as "MW-1 MS", the letters at either end."""
    whole = plain(text)
    if re.fullmatch("[0-9a-f]{16,}", whole):
        # A database's own key spells words only by chance.
        return set()
    runs = re.split(r"\d+", text)
    return {whole, plain(runs[0]), plain(runs[-1])} - {""}


def _sorts(column: Column, parts: dict[str, set[str]], kind: Kind) -> tuple[set[str], set[str]]:
    """Give the column's texts that are the usual sort of this kind, and those of the other sort."""
    usual, other, coded = (
        {text for text, own in parts.items() if any(map(pattern.fullmatch, own))}
        for pattern in map(re.compile, (kind.usual, kind.other, kind.codes))
    )
    # T and F are as likely to be true and false as total and filtered.
    if (usual and not holds_answers(column)) or re.search(kind.hint, plain(column.header)):
        other |= coded
    elif len(coded) < len(column.texts):
        other |= {text for text in coded if re.search(r"\d", text)}
    return usual - other, other


def _cure(
    sheet: Sheet, column: Column, own: Column, kind: Kind, usual: set[str], other: set[str]
) -> tuple[str, Advice | None]:
    """Give the sentence and the advice that would keep one sort of row.

    `own` is the column cut to the rows that have a reading. The advice is sure only if every cell
    is understood, and a fair share of rows is kept.
    """
    texts = column.commonest()
    is_sure = kind.has_a_right_sort and own.each(other.__contains__).mean() <= 0.6
    are_names = any(re.search(r"\d\W|-\d", text) for text in other)
    if column in sheet.columns_of("remark"):
        cure = f'Say in {sheet.key}.qualifiers whether to "use" such rows or "leave-out".'
        meanings = dict.fromkeys(sorted(other), "leave-out")
        return cure, sheet.advice(is_sure=is_sure and not are_names, qualifiers=meanings)
    if len(texts) > _MOST_CATEGORIES or are_names:
        cure = f"Name the column in {sheet.key}.columns.remark, so that it can be heeded."
        return cure, sheet.adding("remark", column)
    rest = set(own.texts) - usual - other
    is_sure &= all(marks_duplicate(text) or is_blank(text) for text in rest)
    cure = f"The column holds {listed(texts)}. List those to keep in {sheet.key}.where."
    return cure, sheet.keeping(column, [text for text in texts if text not in other], is_sure)
