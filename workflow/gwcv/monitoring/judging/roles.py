"""Refuse unread columns that may hold the analytes, dates or units that a table needs."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gwcv.monitoring.advice import Unsettled
from gwcv.monitoring.contents import (
    holds_dates,
    holds_times_of_day,
    holds_units,
    is_figure,
    mentions,
    mostly,
    varies_in,
    words,
)
from gwcv.monitoring.headers import hints, is_filtered
from gwcv.monitoring.judging.marks import about_the_value
from gwcv.monitoring.labels import LABELS
from gwcv.monitoring.sheets import Column, Sheet, listed
from gwcv.monitoring.units import factor, measure, measured_below, measures, plain
from gwcv.monitoring.values import stated_units
from gwcv.monitoring.vocabulary import OTHER_CONCENTRATIONS

# A lone m is a unit only where it is set apart, as in "(m)" or "Units: m".
_WORD_OR_METRES = r"[\w/]{2,}|(?<=[(\[])m\b|(?<=: )m\b|(?<=in )m\b"
_is_unconvertible = re.compile(OTHER_CONCENTRATIONS, re.IGNORECASE).fullmatch


def check_labels(sheet: Sheet, species: Sequence[str], is_open: bool) -> None:
    """Refuse an unread column that says what each row measures.

    `is_open` says that the value's header, such as "Result", does not.
    """
    if "analyte" in sheet:
        return
    analytes = [name for name in (sheet.table.analyte, *species) if name]
    unread = list(sheet.unread())
    wanted = set(map(plain, analytes))
    for column in unread:
        if wanted and not wanted.isdisjoint(map(plain, column.texts)):
            _refuse_label(sheet, column, "analyte", is_sure=True)
    is_named = any(mentions(sheet["value"].header, name) for name in analytes)
    if not is_open or is_named or "variable" in sheet:
        return
    for column in unread:
        keys = set(map(plain, column.texts))
        variables = {LABELS[key] for key in keys if key in LABELS}
        is_mixed = len(keys) > 1 and not is_filtered(sheet, column)
        if variables and (is_mixed or variables != {sheet.table.variable}):
            if sheet.table.columns.variable != "":
                # Among other words, "Dip" or "Flow" may well be a method.
                _refuse_label(sheet, column, "variable", is_sure=keys <= {"", *LABELS})
        elif is_mixed and sheet.table.columns.analyte != "":
            speaks = any(mentions(text, name) for text in column.texts for name in analytes)
            if speaks or hints(column.header, "analyte"):
                _refuse_label(sheet, column, "analyte", is_sure=False)


def _refuse_label(sheet: Sheet, column: Column, role: str, is_sure: bool) -> None:
    raise Unsettled(
        f"{sheet.name}: '{column.name}' holds {listed(column.commonest())}, and seems to say what "
        f"each row measures, but it is not read. Name it in {sheet.key}.columns.{role}"
        + ("." if is_sure else ', or set that to "" if it says something else.'),
        sheet.advice(is_sure=is_sure, columns={role: column.name}),
    )


def check_dates(sheet: Sheet, is_dated: bool) -> None:
    """Refuse an unread column that holds the only dates, or the only times of day.

    `is_dated` says that the model has a start date. Without one, model times need no dates.
    """
    wells = sheet.well_numbers()
    unread = list(sheet.unread())
    own = [column for column in unread if not hints(column.header, "laboratory")]
    for column in (c for c in own if mostly(c, lambda text: plain(text) in ("am", "pm"))):
        sheet.refuse(
            column,
            column.each(lambda text: plain(text) == "pm"),
            f"which is not read. Join it to the times of day, or list it in {sheet.key}.ignore.",
        )
    if "date" not in sheet and sheet.table.columns.date != "" and (is_dated or "time" not in sheet):
        columns = [c for c in own if not mostly(c, is_figure)] if "time" in sheet else unread
        _name_one(sheet, "date", [c for c in columns if holds_dates(c, wells)], wells)
    has_clock = any(":" in text for text in sheet["date"].texts)
    if "date" in sheet and not ("time" in sheet or has_clock or sheet.table.columns.time == ""):
        _name_one(sheet, "time", list(filter(holds_times_of_day, own)), wells)


def _name_one(sheet: Sheet, role: str, columns: list[Column], wells: np.ndarray) -> None:
    """Refuse the table if it has any of these columns, and ask which of them has the role.

    The readings' own dates change from visit to visit, and are not the laboratory's.
    """
    if not columns:
        return
    likely = [c for c in columns if varies_in(c, wells) and not hints(c.header, "laboratory")]
    is_sure = len(likely) == 1 and role == "date" and not mostly(likely[0], is_figure)
    raise Unsettled(
        f"{sheet.name}: the only {'dates' if role == 'date' else 'times of day'} are in "
        f"{listed(c.name for c in columns)}, which gwcv does not recognise. Name the column that "
        f"says when each reading was taken in {sheet.key}.columns.{role}"
        + ("." if is_sure else ', or set that to "" if none does.'),
        sheet.advice(is_sure=is_sure, columns={role: (likely or columns)[0].name}),
    )


def check_units(sheet: Sheet, target: str) -> None:
    """Refuse another unit, in an unread column or above the header, that could be the value's."""
    if sheet.table.columns.unit is not None:
        return
    kind, stated = sheet.quantity.dimension, stated_units(sheet, sheet.table.unit)
    taken = replace(stated, texts=[text or target for text in stated.texts])
    unread = about_the_value(sheet)
    rivals = [column for column in unread if holds_units(column, kind)]
    if stated.each(bool).all():
        # Against a unit that the table states, a lone "m" under another header is only a code.
        rivals = [c for c in rivals if hints(c.header, "unit") or max(map(len, c.texts)) > 1]
    elif kind == "concentration":
        rivals += [c for c in unread if mostly(c, _is_unconvertible)]
    best = _best_unit(sheet, [*rivals, *sheet.columns_of("unit")], kind)
    for column in rivals:
        differing = column.joined(taken, lambda own, unit: "y" if units_differ(own, unit) else "")
        row = int(differing.each(bool).argmax())
        source = f"'{sheet['unit'].name}' says" if "unit" in sheet else "it would be read in"
        sheet.refuse(
            column,
            differing.each(bool),
            f"which could be the unit of '{sheet['value'].name or 'the value'}', but {source} "
            f"'{taken.at(row)}'. Name the column of its unit in {sheet.key}.columns.unit, or set "
            'that to "" if no column has it.',
            sheet.advice(is_sure=bool(best), columns={"unit": best or column.name}),
        )
    if not stated.each(bool).any():
        above = {word for line in sheet.titles for word in re.findall(_WORD_OR_METRES, line)}
        units = sorted(w for w in above if measures(w, kind) and w.lower() != "mm")
        if any(units_differ(unit, target) for unit in units):
            raise Unsettled(
                f"{sheet.name} gives '{sheet['value'].name or 'the value'}' no unit, but the lines "
                f"above the header speak of {listed(units)}. State it in {sheet.key}.unit.",
                sheet.guess(unit=units[0]),
            )


def units_differ(unit: str, other: str) -> bool:
    """Tell whether the first text is a unit, and gives another size or datum than the second."""
    if not (measure(unit) or _is_unconvertible(unit)) or not other:
        return False
    return factor(unit, other) != 1 or measured_below(unit) not in (None, measured_below(other))


def _best_unit(sheet: Sheet, columns: Collection[Column], kind: str) -> str:
    """Give the unit column that both follows the value and is named most like it, if one does."""
    value = sheet["value"]
    shared = {c: len({*words(c.header)} & {*words(value.header)}) for c in columns}
    # Beside a concentration, even the only column of units may be that of the detection limits.
    is_alone = len(shared) == 1 and kind != "concentration"
    for column, count in shared.items():
        is_likest = count == max(shared.values()) and (count > 0 or is_alone)
        if is_likest and column.place == value.place + 1:
            return column.name
    return ""
