"""Codes mark a reading as a non-detect, a dry well or one that is not to be used."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from gwcv.monitoring import vocabulary
from gwcv.monitoring.contents import is_cell, is_figure
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.sheets import Column, Sheet, listed
from gwcv.monitoring.units import plain
from gwcv.monitoring.values import taken_apart
from gwcv.monitoring.vocabulary import CodeMeaning, ReadingKind

CODED = ("qualifier", "prefix", "detected", "censored", "remark", "suffix")
ANSWERS = dict.fromkeys(vocabulary.YES.split(), True) | dict.fromkeys(vocabulary.NO.split(), False)
_NO_READING = re.compile(vocabulary.NO_READING, re.IGNORECASE)
_NON_DETECT_WORDS = re.compile(vocabulary.NON_DETECT_WORDS, re.IGNORECASE)
_CODE_IN_CELL = re.compile(r"(>=?|\u2265|[Ee] )? ?(.*\d) ?([A-Za-z]{1,3}[+-]?|\*+)?")
# Of several codes in one cell, the first in this order decides.
_PRECEDENCE: tuple[CodeMeaning, ...] = ("leave-out", "unknown", "dry", "non-detect", "use")


@cache
def _usual_codes(kind: ReadingKind, header: str) -> dict[str, CodeMeaning]:
    tables = vocabulary.CODES[kind], vocabulary.CODES_UNDER.get(plain(header), {})
    return {code: m for table in tables for m, codes in table.items() for code in codes.split()}


class Codes:
    """These rules say what each code means beside one kind of reading.

    `kind` is "level" or "laboratory". `own` has the study's meanings, by code in lower case.
    """

    def __init__(self, sheet: Sheet, kind: ReadingKind) -> None:
        self.kind = kind
        self.own = {code.casefold(): meaning for code, meaning in sheet.table.qualifiers.items()}

    def meaning(self, text: str, header: str = "") -> CodeMeaning:
        """Give one of the study's four meanings, or "unknown". "U, J" is two codes."""
        if text.casefold() in self.own or is_blank(text):
            return self.own.get(text.casefold(), "use")
        usual = _usual_codes(self.kind, header)
        if known := usual.get(re.sub(r"[ .*+-]", "", text.casefold())):
            return known
        parts = re.split(r" ?[,;/] ?|(?<=^\w) (?=\w$)", text)
        # A sentence that ends in someone's initial is not a list of codes.
        if len(parts) == 1 or max(map(len, parts)) > 3:
            return "unknown"
        return min((self.meaning(part, header) for part in parts), key=_PRECEDENCE.index)

    def in_remark(self, text: str) -> CodeMeaning:
        """Give a remark's meaning as a code.

        Most remarks say nothing. A lone letter, or talk of a non-detect, is asked about.
        """
        if text.casefold() in self.own:
            return self.own[text.casefold()]
        if text[:1].isdigit() and len(text) < 25:
            return "use"
        if (meaning := self.meaning(text)) != "unknown":
            return "unknown" if meaning != "use" and len(text) == 1 and text.isalpha() else meaning
        return "unknown" if self.kind != "level" and _NON_DETECT_WORDS.search(text) else "use"

    def of_rows(self, sheet: Sheet, role: str) -> np.ndarray:
        """Give the meaning of each row's cell in the column of this role."""
        column, about_another = sheet[role], set[CodeMeaning]()
        # A remark belongs to its whole row, which may hold an analyte or other wells too.
        if self.kind == "level":
            about_another.add("non-detect")
        if "spread" in sheet:
            about_another.add("dry")

        def meaning(text: str) -> CodeMeaning:
            if role in ("detected", "censored") and plain(text) in ANSWERS:
                return "use" if ANSWERS[plain(text)] == (role == "detected") else "non-detect"
            if not role.startswith("remark"):
                return self.meaning(text, column.header)
            found = self.in_remark(text)
            return "use" if found in about_another else found

        return column.each(meaning, "U10")

    def marked(self, sheet: Sheet, *meanings: CodeMeaning) -> np.ndarray:
        """Mark the rows in which any column of codes has one of these meanings."""
        marks = [np.isin(self.of_rows(sheet, role), meanings) for role in sheet.roles(*CODED)]
        return np.any([np.zeros(len(sheet), bool), *marks], axis=0)

    def is_non_detect(self, text: str) -> bool:
        """Tell whether a result, such as "<5" or "5 U", is a non-detect."""
        code = match[3] if (match := _CODE_IN_CELL.fullmatch(text)) else None
        return taken_apart(text)[0] or self.meaning(code or "") == "non-detect"

    def non_detects(self, sheet: Sheet) -> np.ndarray:
        """Mark the rows that are non-detects, by their value's own cell or by a code."""
        in_cell = sheet["value"].each(lambda text: taken_apart(text)[0])
        return np.asarray(in_cell | self.marked(sheet, "non-detect"))


def has_no_reading(sheet: Sheet, codes: Codes) -> np.ndarray:
    """Mark the rows that hold no reading.

    A blank value is still a reading if a code says "not detected" or "dry", or might.
    """
    blank = sheet["value"].each(is_blank) & ~codes.marked(sheet, "non-detect")
    if codes.kind == "laboratory":
        blank &= ~codes.marked(sheet, "unknown")
    blank &= codes.of_rows(sheet, "suffix") != "unknown"
    return (blank | sheet["value"].each(partial(_is_missing, sheet))) & ~codes.marked(sheet, "dry")


def _is_missing(sheet: Sheet, text: str) -> bool:
    return bool(_NO_READING.fullmatch(text)) or any(is_cell(m, text) for m in sheet.table.missing)


def with_codes_apart(sheet: Sheet, codes: Codes) -> Sheet:
    """Move any code in the value's own cell, as in "0.5 U" or "dry", to a column `suffix`."""

    def apart(text: str) -> tuple[str, str]:
        if is_figure(text) or is_blank(text) or _is_missing(sheet, text):
            return text, ""
        is_non_detect, _, unit = taken_apart(text)
        if not re.search(r"\d", text):
            # A bare ND is understood where it stands, unless the study gives it another meaning.
            return (text, "") if is_non_detect and text.casefold() not in codes.own else ("", text)
        match = None if unit else _CODE_IN_CELL.fullmatch(text)
        code = (match[1] or match[3] or "").strip() if match else ""
        return (match[2], code) if match and code else (text, "")

    values = sheet["value"]
    parts = list(map(apart, values.texts))
    figures, marks = [figure for figure, _ in parts], [mark for _, mark in parts]
    if not any(marks):
        return sheet
    return sheet.having(value=replace(values, texts=figures), suffix=replace(values, texts=marks))


def qualified(sheet: Sheet, codes: Codes) -> Sheet:
    """Give the rows that are not rejected, with columns `censored` and `dry` of y or ""."""
    sheet = sheet.without(codes.marked(sheet, "leave-out"), "rejected by its qualifier")
    measured = ~sheet["value"].each(is_blank)
    censored = codes.non_detects(sheet)
    dry, unknown = np.zeros(len(sheet), bool), {}
    for role in sheet.roles(*CODED):
        meanings = codes.of_rows(sheet, role)
        if role.startswith("remark"):
            # Beside a number, "dry" may be the weather, or a well that was purged and recovered.
            unsure = (meanings == "dry") & measured
            unsure &= sheet[role].each(lambda text: text.casefold() not in codes.own)
            meanings[unsure] = "unknown" if codes.kind == "level" else "use"
            meanings[censored & (meanings == "unknown")] = "use"
        dry |= meanings == "dry"
        if (rows := meanings == "unknown").any():
            unknown[role] = rows
    if unknown:
        _refuse_unknown(sheet, unknown)
    marks = {"censored": censored, "dry": dry}
    found = {n: replace(sheet[n], texts=["", "y"], codes=y.astype(int)) for n, y in marks.items()}
    return sheet.having(**found)


def _refuse_unknown(sheet: Sheet, unknown: Mapping[str, np.ndarray]) -> None:
    texts = {t.casefold(): t for r, rows in unknown.items() for t in sheet[r].take(rows).texts}
    role, asked = next(iter(unknown)), list(texts.values())[:40]
    others = f" The others are {listed(asked[1:])}." if asked[1:] else ""
    missing = f" Text that means no reading belongs in {sheet.key}.missing."
    sheet.refuse(
        role,
        sheet[role].each(asked[0].__eq__),
        f"a code that gwcv does not know.{others} Say in {sheet.key}.qualifiers whether each means "
        f'"use", "non-detect", "dry" or "leave-out".{missing if "suffix" in unknown else ""}',
        sheet.guess(qualifiers=dict.fromkeys(asked, "use")),
    )


def holds_answers(column: Column) -> bool:
    """Tell whether a column holds only yes, no and blanks, and more than one of those."""
    answers = {"" if is_blank(text) else ANSWERS.get(plain(text)) for text in column.texts[:20]}
    return None not in answers and len(answers) > 1
