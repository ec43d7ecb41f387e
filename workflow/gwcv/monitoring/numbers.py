"""Read columns of numbers, with either decimal mark, and convert them to the model's units."""

import math
import re

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.advice import Unsettled, guess_at
from gwcv.monitoring.files import Stored
from gwcv.monitoring.sheets import Column, Sheet
from gwcv.monitoring.units import factor, measure
from gwcv.monitoring.vocabulary import BLANKS
from gwcv.study.observations import DecimalMark

_FORMS = {
    mark: re.compile(
        rf"[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?"
        rf"|[+-]?[1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+([{mark}]\d*)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_CLEAN = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
_MARKS: dict[DecimalMark, str] = {"point": ".", "comma": ","}
_BLANKS = frozenset(BLANKS.split())


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANKS or not text.strip("-\u2013\u2014")


def _number(text: str, mark: str) -> float:
    if type(text) is Stored:
        return float(text)
    text = text.replace("\u2212", "-")
    return float(text.translate(_CLEAN[mark])) if _FORMS[mark].fullmatch(text) else math.nan


def numbers(sheet: Sheet, role: str, texts: list[str] | None = None) -> np.ndarray:
    """Return the numbers in the column of this role, with NaN for a blank.

    `texts` stand in for the column's own, with all but the number removed.
    """
    column = sheet[role]
    texts = column.texts if texts is None else texts
    if sheet.decimal:
        values = np.array([_number(text, _MARKS[sheet.decimal]) for text in texts])
    else:
        values = _by_either_mark(sheet, role, texts)
    faulty = np.isinf(values)
    for n in np.flatnonzero(np.isnan(values)).tolist():
        faulty[n] = not is_blank(texts[n])
    mark = f" with a decimal {sheet.decimal}" if sheet.decimal else ""
    remedy = f", or list it in {sheet.key}.missing if it is no reading" if role == "value" else ""
    sheet.refuse(role, faulty[column.codes], f"which is not a number{mark}. Correct it{remedy}.")
    return values[column.codes]


def _by_either_mark(sheet: Sheet, role: str, texts: list[str]) -> np.ndarray:
    """Read numbers whose decimal mark the study does not give.

    1,234 and 1.234 are read as the column's other numbers show, or else refused.
    """
    point, comma = (np.array([_number(text, mark) for text in texts]) for mark in ".,")
    only = {".": np.isnan(comma) & ~np.isnan(point), ",": np.isnan(point) & ~np.isnan(comma)}
    shown = [mark for mark in only if only[mark].any()]
    if "," in shown:
        sheet.note(f"{sheet[role].header} has decimal commas.")
    doubtful = np.isfinite(point) & np.isfinite(comma) & (point != comma)
    if not doubtful.any():
        return np.where(np.isnan(point), comma, point)
    # Semicolons are the sign of a country where a point may group thousands.
    marks = shown or ([] if sheet.separator == ";" else ["."])
    if len(marks) == 1:
        grouping = "," if marks == ["."] else "."
        # One number typed with the other mark must not turn all the rest into thousands.
        groups = any(grouping in texts[n] for n in np.flatnonzero(only[marks[0]]).tolist())
        for n in np.flatnonzero(doubtful).tolist():
            doubtful[n] = grouping in texts[n] and not groups
    sheet.refuse(
        role,
        doubtful[sheet[role].codes],
        "which may hold a decimal mark or group thousands. "
        + (
            f'Set {sheet.decimal_key} to "point" or "comma".'
            if sheet.decimal_key
            else "Save the table with commas between cells, and numbers such as 1234.5."
        ),
        guess_at(sheet.decimal_key, "comma" if "," in texts[int(doubtful.argmax())] else "point"),
    )
    return point if marks == ["."] else comma


def factors(sheet: Sheet, units: Column, target: str, kind: str, what: str) -> np.ndarray:
    """Return the factor from each row's unit to the model's. A blank unit is the model's."""
    found = np.ones(len(units.texts))
    for n, unit in enumerate(units.texts):
        if not unit:
            if target and what not in ("error", "detection_limit"):
                sheet.note(f"{what} has no unit, and is taken to be in {target}.")
            continue
        if (size := factor(unit, target)) is None:
            start = f"{sheet.where(int((units.codes == n).argmax()))}: {what} is in '{unit}'"
            if target or (kind == "length" and not measure(unit)):
                cause = f"{start}, which cannot be converted to the model's {target or kind}."
                raise _unit_refusal(sheet, cause, unit, target)
            needed = {
                "length": "observations.deck_length_unit",
                "time": "it in the deck",
                "flow": "the deck's length and time units",
            }.get(kind, "[model] concentration_unit")
            raise InputError(f"{start}, but the model's unit is not known. Set {needed}.")
        if size != 1:
            sheet.note(f"{what} converted from {unit} to {target}.")
        found[n] = size
    return found[units.codes]


def _unit_refusal(sheet: Sheet, cause: str, unit: str, target: str) -> Unsettled:
    """Advise leaving rows out only for a unit of something else, such as mg/kg or per cent."""
    column = sheet["unit"]
    if unit not in column.texts:
        cure = f"Correct the unit or, if this is no unit, state the true one in {sheet.key}.unit."
        return Unsettled(f"{cause} {cure}")
    kept = [text for text in column.commonest() if is_blank(text) or factor(text, target)]
    is_other = any(kept) and not unit.casefold().endswith("/l")
    cure = f"Correct the unit, or leave these rows out with {sheet.key}.where."
    return Unsettled(f"{cause} {cure}", sheet.keeping(column, kept) if is_other else None)


def converted(sheet: Sheet, role: str, unit: str | None, target: str, kind: str) -> np.ndarray:
    """Return a column's numbers in `target`, from the unit in its header or else `unit`."""
    values = numbers(sheet, role)
    if np.isnan(values).all():
        return values
    units = Column("", [header_unit(sheet[role], unit)], np.zeros(len(sheet), int))
    return values * factors(sheet, units, target, kind, sheet[role].header)


def header_unit(column: Column, otherwise: str | None) -> str:
    """Return the unit in a column's header, or `otherwise` if that is not a known unit.

    With neither, return whatever the header has in brackets.
    """
    own = next(filter(measure, (column.unit, column.header)), "")
    return own or otherwise or column.unit
