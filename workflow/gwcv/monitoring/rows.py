"""Which rows of a samples table are readings that the study wants, and of what."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.construction import well_key
from gwcv.monitoring.headers import Found, Wanted
from gwcv.monitoring.labels import QUANTITIES, Vocabulary, with_quantity
from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.sheets import Column, Sheet, read_sheet
from gwcv.monitoring.units import plain, split_unit
from gwcv.study.observations import SampleTable

_NO_READING = re.compile(
    r"frozen|n[ms]|not (measured|sampled|analy[sz]ed)|no (data|sample)"
    r"|-9{3,}([.,](9+|0+))?|-?1(\.0*)?e\+?30",
    re.IGNORECASE,
)
_DRY = re.compile(r"(well )?((is|was) )?dry( (well|hole))?\.?", re.IGNORECASE)
_WATER_LEVELS = ("head", "depth-to-water")
_FIGURE = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?")
_CODES = {
    "non-detect": "< <= u uj nd bdl lt nondetect notdetected belowdetectionlimit "
    "belowreportinglimit",
    "leave-out": "r ur rejected",
    "dry": "dry drywell welldry",
    "use": "= j b d e jb bj dj jd estimated detected",
}
_CODED = ("qualifier", "prefix", "detected", "censored")
_CODE_AFTER = re.compile(r"(.*\d) ?([A-Za-z]{1,3}[+-]?)")
_MEANINGS = {code: meaning for meaning, codes in _CODES.items() for code in codes.split()}
_ANSWERS = dict.fromkeys(("y", "yes", "true", "t", "1"), True)
_ANSWERS |= dict.fromkeys(("n", "no", "false", "f", "0"), False)


def read_rows(table: SampleTable, key: str, wells: Collection[str] | None, ledger: Ledger) -> Sheet:
    """The whole table, with a well for each row. `wells` are the keys of those already known."""
    assert table.samples
    lacking = partial(_lacking, wells)
    named = (table.variable or "concentration").replace("-", "_")
    also = {named if named in QUANTITIES else "value": table.analyte} if table.analyte else {}
    wanted = Wanted(
        dict(table.columns), lacking, f"{key}.columns", f"{key}.sheet", table.sheet, also
    )
    sheet = read_sheet(table.samples, wanted, ledger, wide=True)
    sheet = replace(sheet, decimal=table.decimal, decimal_key=f"{key}.decimal", key=key)
    if "spread" not in sheet:
        return sheet
    headers, known = sheet["spread"], wells or ()
    for role, column in sheet.columns.items():
        if role not in ("value", "spread") and well_key(column.header) in known:
            raise InputError(
                f"{sheet.name}: '{column.header}' could be a well or the {role} column. For the "
                f'well, set {key}.columns.{role} = "".'
            )
    parts = [(t, "") if well_key(t) in known else split_unit(t) for t in headers.texts]
    names, units = (replace(headers, texts=list(texts)) for texts in zip(*parts, strict=True))
    return sheet.having(
        well=names,
        value=replace(sheet["value"], header="the value"),
        unit=sheet["unit"].joined(units, lambda row, column: column or row),
    )


def _lacking(wells: Collection[str] | None, found: Found, header: list[str]) -> list[str]:
    timed = "date" in found or "time" in found
    valued = any(role in found for role in ("value", *QUANTITIES))
    if "well" in found:
        placed = [] if wells is not None else [role for role in "xy" if role not in found]
        return ["value"] * (not valued) + placed
    names = {well_key(name) for text in header for name in (text, split_unit(text)[0])}
    return [] if timed and not valued and names.intersection(wells or ()) else ["well"]


def by_quantity(sheet: Sheet, table: SampleTable, words: Vocabulary) -> Iterator[tuple[str, Sheet]]:
    """The usable rows of each quantity, with the reading in `value`.

    `censored` and `dry` are y or "". Only a water level can be dry, and its value is then unused.
    """
    roles = [role for role in ("value", *QUANTITIES) if role in sheet]
    if "flow" in roles[1:] and not words.gauges("flow"):
        roles.remove("flow")
    if chosen := [role for role in roles if getattr(table.columns, role)]:
        roles = chosen
    elif "value" in roles:
        roles = ["value"]
    elif table.variable in [QUANTITIES[role] for role in roles]:
        roles = [role for role in roles if QUANTITIES[role] == table.variable]
    else:
        # These say the same thing, so only the first counts.
        levels = [role for role in ("head", "depth_to_water", "drawdown") if role in roles]
        roles = [role for role in roles if role not in levels[1:]]
    if passed := [r for r in ("value", *QUANTITIES) if r in sheet and r not in roles]:
        sheet.note(f"{', '.join(sheet[role].header for role in passed)} is not used.")
    for role in roles:
        part = sheet.having(value=sheet[role])
        if "concentration" in roles and role != "concentration":
            # Beside a column of concentrations, these describe that column.
            theirs = ("unit", "analyte", "qualifier", "prefix", "detected", "censored", "error")
            part = replace(part, columns={r: c for r, c in part.columns.items() if r not in theirs})
        part = with_quantity(_with_readings(part, table), role, table, words)
        for quantity in dict.fromkeys(part["quantity"].texts):
            mine = part["quantity"].each(quantity.__eq__)
            usable = _qualified(part if mine.all() else part.take(mine), table)
            if quantity not in _WATER_LEVELS:
                usable = usable.without(usable["dry"].each(bool), "the well was dry")
            if len(usable):
                yield quantity, usable


def _with_readings(sheet: Sheet, table: SampleTable) -> Sheet:
    """A blank value is still a reading if a code says "not detected" or "dry"."""
    words = {item.casefold() for item in table.missing if isinstance(item, str)}
    figures = {item for item in table.missing if not isinstance(item, str)}

    def missing(text: str) -> bool:
        if figures and _FIGURE.fullmatch(text) and float(text.replace(",", ".")) in figures:
            return True
        return text.casefold() in words or bool(_NO_READING.fullmatch(text))

    blank = sheet["value"].each(is_blank) & ~_marked(sheet, table, "non-detect")
    absent = (blank | sheet["value"].each(missing)) & ~_marked(sheet, table, "dry")
    return sheet.without(absent, "no reading")


def _meaning(role: str, table: SampleTable, text: str) -> str:
    if is_blank(text):
        return "use"
    if role in ("detected", "censored") and plain(text) in _ANSWERS:
        return "use" if _ANSWERS[plain(text)] == (role == "detected") else "non-detect"
    own = {code.casefold(): meaning for code, meaning in table.qualifiers.items()}
    code = text.casefold()
    return own.get(code) or _MEANINGS.get(re.sub(r"[ .*+-]", "", code), "unknown")


def _marked(
    sheet: Sheet, table: SampleTable, meaning: str, roles: Collection[str] = _CODED
) -> np.ndarray:
    marked = np.zeros(len(sheet), bool)
    for role in roles:
        marked |= (
            sheet[role].each(partial(_meaning, role, table), object) == meaning
            if role in sheet
            else False
        )
    return marked


def _qualified(sheet: Sheet, table: SampleTable) -> Sheet:
    """Codes count the same in a column of their own and after the number, as in "0.5 U"."""
    values = sheet["value"]
    split = [_CODE_AFTER.fullmatch(text) for text in values.texts]
    split = [m if m and _meaning("suffix", table, m[2]) != "unknown" else None for m in split]
    if any(split):
        bare = [m[1] if m else text for m, text in zip(split, values.texts, strict=True)]
        codes = [m[2] if m else "" for m in split]
        sheet = sheet.having(value=replace(values, texts=bare), suffix=replace(values, texts=codes))
    roles = (*_CODED, "suffix")
    sheet = sheet.without(_marked(sheet, table, "leave-out", roles), "rejected by its qualifier")
    for role in _CODED:
        sheet.refuse(
            role,
            _marked(sheet, table, "unknown", [role]),
            f'a code that gwcv does not know. Add it to {sheet.key}.qualifiers as "use", '
            '"non-detect", "dry" or "leave-out".',
        )
    marks = {
        "censored": _marked(sheet, table, "non-detect", roles),
        "dry": _marked(sheet, table, "dry", roles) | sheet["value"].each(_DRY.fullmatch),
    }
    return sheet.having(**{n: Column(n, ["", "y"], rows.astype(int)) for n, rows in marks.items()})
