"""Refuse unread columns that mark some rows as non-detects, dry wells or rejected readings."""

import re

import numpy as np

from gwcv.monitoring.advice import Unsettled
from gwcv.monitoring.codes import ANSWERS, Codes, holds_answers
from gwcv.monitoring.contents import as_number, holds_readings, is_figure
from gwcv.monitoring.headers import hints, is_filtered, is_named_after, usual
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.sheets import Column, Sheet, listed
from gwcv.monitoring.units import plain, split_unit
from gwcv.monitoring.values import taken_apart


def about_the_value(sheet: Sheet) -> list[Column]:
    """Give the unread columns that could describe the value.

    Where each analyte has a column, that leaves out the other analytes and the columns that are
    named after them, such as "PCE flag".
    """
    value, unread = sheet["value"], list(sheet.unread())
    if not _is_among_analytes(sheet):
        return unread
    analytes = [value, *filter(_is_analyte, unread)]
    read = {column.header for column in sheet.columns.values()} - {""}

    def owner(column: Column) -> Column:
        namesakes = [own for own in analytes if is_named_after(column.header, own.header)]
        return max(namesakes, key=lambda own: len(split_unit(own.header)[0]), default=value)

    return [c for c in unread if c not in analytes and c.header not in read and owner(c) is value]


def _is_among_analytes(sheet: Sheet) -> bool:
    return sheet.by_column and usual(sheet["value"].header)[0] not in ("value", "concentration")


def _is_analyte(column: Column) -> bool:
    """Tell whether an unread column holds another analyte's results.

    An analyte that was never detected has a mark such as ND in every row.
    """
    never_detected = all(taken_apart(text)[0] and text[1:] for text in column.texts)
    return holds_readings(column) or (never_detected and not hints(column.header, "marks"))


def may_be_marked(sheet: Sheet, codes: Codes) -> np.ndarray:
    """Mark the rows that name a well, and have a code, a yes or a no in an unread column."""
    marked = np.zeros(len(sheet), bool)
    for column in sheet.unread():
        marked |= column.each(lambda text: codes.in_remark(text) != "use" or plain(text) in ANSWERS)
    return marked & sheet["well"].each(bool)


def check_marks(sheet: Sheet, codes: Codes) -> None:
    """Judge each unread column as yes and no, as numbers or as codes, by what it holds."""
    censored = codes.non_detects(sheet)
    heeded = censored | codes.marked(sheet, "leave-out", "dry")
    for column in about_the_value(sheet):
        if hints(column.header, "chatter"):
            continue
        if holds_answers(sheet.whole[column.place]):
            if codes.kind == "laboratory":
                _check_answers(sheet, column, censored)
        elif holds_readings(column):
            if codes.kind == "laboratory":
                _check_second_result(sheet, column, codes, heeded)
        else:
            _check_codes(sheet, column, codes, heeded)
    if _is_among_analytes(sheet) and censored.any():
        _check_whose_codes(sheet)


def _check_codes(sheet: Sheet, column: Column, codes: Codes, heeded: np.ndarray) -> None:
    """Refuse a column of words that holds a mark which nothing else has heeded.

    The advice is sure only where the column can hardly be anything but a column of codes.
    """
    unknown = [text for text in column.texts if codes.meaning(text) == "unknown"]
    is_prose = any(len(text) > 8 for text in unknown)
    is_varied, is_hinted = len(sheet.whole[column.place].texts) > 1, hints(column.header, "marks")
    is_coded = is_varied and not unknown

    def is_mark(text: str) -> bool:
        if is_hinted and is_varied and not is_prose:
            return codes.meaning(text) != "use"
        # An R alone is as likely to stand for "routine" or "reported" as for "rejected".
        return codes.in_remark(text) != "use" and (is_coded or text.casefold() != "r")

    marks = column.each(is_mark) & ~heeded
    if codes.kind == "laboratory":
        marks &= column.each(lambda t: codes.meaning(t) != "dry") | ~sheet["value"].each(is_blank)
    if not marks.any():
        return
    is_mine = not _is_among_analytes(sheet) or is_named_after(column.header, sheet["value"].header)
    is_plain = re.fullmatch(r"<|dry|.{5,}", column.at(int(marks.argmax())), re.IGNORECASE)
    is_sure = bool(is_plain or is_coded) and (is_mine or codes.kind == "level")
    role = "remark" if is_prose else "qualifier"
    sheet.refuse(
        column,
        marks,
        "which looks like the mark of a non-detect, a dry well or a rejected reading, but the "
        f"column is not read. Name it in {sheet.key}.columns.{role}"
        + ("." if is_sure else f", or in {sheet.key}.ignore if it means something else."),
        sheet.adding(role, column, is_sure),
    )


def _check_second_result(sheet: Sheet, column: Column, codes: Codes, heeded: np.ndarray) -> None:
    """Refuse a column of numbers that shows non-detects which the value does not.

    A result is often written twice: as text with its "<", and as a bare number.
    """
    marks = column.each(lambda text: codes.is_non_detect(text) and re.search(r"\d", text))
    detected = column.each(is_figure)
    same = column.each(as_number, float) == sheet["value"].each(as_number, float)
    sheet.refuse(
        column,
        marks & ~heeded,
        f"a non-detect that '{sheet['value'].name}' does not show. Name the column that has the "
        f"results with their marks in {sheet.key}.columns.value, or else list this one in "
        f"{sheet.key}.ignore.",
        sheet.advice(
            is_sure=bool(not sheet.by_column and detected.any() and same[detected].all()),
            columns={"value": column.name},
        ),
    )


def _check_answers(sheet: Sheet, column: Column, censored: np.ndarray) -> None:
    """Refuse a column of yes and no that may be all that says which results were detected."""
    is_said = sheet.roles("detected", "censored") or sheet.table.columns.detected == ""
    is_other = any(hints(column.header, topic) for topic in ("duplicate", "choice", "field"))
    if is_said or is_other or is_filtered(sheet, column):
        return
    said_yes = column.each(lambda text: ANSWERS.get(plain(text), np.nan), float)
    # Once it agrees with the non-detects that are known, it has nothing to add.
    if censored.any() and any(np.array_equal(said_yes == n, censored) for n in (0, 1)):
        return
    answers = listed(sheet.whole[column.place].commonest())
    raise Unsettled(
        f"{sheet.name}: '{column.name}' holds {answers}, and may "
        f"say which results were detected. Name it in {sheet.key}.columns.detected if yes is a "
        "detection, or in columns.censored if yes is a non-detect. If no column says that, set "
        'detected = "".',
        sheet.guess(columns={"detected": ""}),
    )


def _check_whose_codes(sheet: Sheet) -> None:
    """Refuse a column of codes that another analyte separates from the value.

    In "TCE, PCE, Qualifier", the codes may be meant for the whole row or for PCE alone.
    """
    analytes = [column for column in sheet.unread() if _is_analyte(column)]
    for role in sheet.roles("qualifier", "prefix", "detected", "censored"):
        low, high = sorted([sheet[role].place, sheet["value"].place])
        between = [column.name for column in analytes if 0 <= low < column.place < high]
        if between and getattr(sheet.table.columns, role, "") is None:
            raise Unsettled(
                f"{sheet.name}: '{sheet[role].name}' may describe '{sheet['value'].name}', or only "
                f"'{between[-1]}'. Name it in {sheet.key}.columns.{role} if it describes the "
                'first, and otherwise set that to "".',
                sheet.guess(columns={role: ""}),
            )
