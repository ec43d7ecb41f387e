"""Read a table's values in the model's units, with their non-detects, datums and errors."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gwcv.monitoring.advice import Advice
from gwcv.monitoring.construction import Construction, read_levels
from gwcv.monitoring.contents import holds_readings, holds_units
from gwcv.monitoring.headers import hints
from gwcv.monitoring.numbers import factors, header_unit, is_blank, numbers
from gwcv.monitoring.sheets import Column, Sheet, listed
from gwcv.monitoring.units import is_elevation, measure, measured_below, reported_as, split_unit
from gwcv.monitoring.vocabulary import NON_DETECT_CELL

_NON_DETECT = re.compile(NON_DETECT_CELL, re.IGNORECASE)
_WITH_UNIT = re.compile(r"(.*?\d) ?([^\W\d].*)")


def taken_apart(text: str) -> tuple[bool, str, str]:
    """Tell whether a cell is a non-detect, and give its number and its unit."""
    if text.replace(".", "").isdigit():
        return False, text, ""
    if below := _NON_DETECT.fullmatch(text):
        text = below[1] or below[2] or ""
    if (match := _WITH_UNIT.fullmatch(text)) and measure(match[2]):
        return bool(below), match[1], match[2]
    return bool(below), text, ""


def stated_units(sheet: Sheet, otherwise: str | None) -> Column:
    """Give each row's unit: from its cell, or else the unit column, or else the header."""
    column = sheet["value"]
    usual = header_unit(column, otherwise)
    own = column.changed(lambda text: taken_apart(text)[2])
    return own.joined(sheet["unit"], lambda cell, row: cell or (usual if is_blank(row) else row))


def read_values(sheet: Sheet, target: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the values, which of them are detection limits, and their errors (NaN if none)."""
    kind, units = sheet.quantity.dimension, stated_units(sheet, sheet.table.unit)
    _refuse_mixed_units(sheet, units)
    scale = factors(sheet, units, target, kind, sheet.quantity)
    texts = [taken_apart(text)[1] for text in sheet["value"].texts]
    values, censored = numbers(sheet, "value", texts) * scale, sheet["censored"].each(bool)
    if kind == "length":
        unusable = censored & (np.isnan(values) | (sheet.quantity == "depth-to-water"))
        sheet.refuse("value", unusable, f"not a level. List it in {sheet.key}.missing.")

    def beside(part: Sheet, role: str, unit_role: str, otherwise: np.ndarray) -> np.ndarray:
        """Read a column that is in the value's unit unless it has one of its own."""
        own = part[unit_role]
        own = replace(own, texts=[part[role].unit if is_blank(t) else t for t in own.texts])
        size = np.where(own.each(bool), factors(part, own, target, kind, role), otherwise)
        return numbers(part, role) * size

    bare = censored & (np.isnan(values) | ((values <= 0) & (kind == "concentration")))
    if (scale != 1).any():
        sheet.refuse(
            "value",
            ~units.each(bool) & ~(bare & sheet["limit_unit"].each(bool)),
            f"with no unit, unlike other rows. Fill it in, or set {sheet.key}.unit.",
            sheet.guess(unit=target),
        )
    if bare.any():
        limits = beside(sheet.take(bare), "detection_limit", "limit_unit", scale[bare])
        values[bare] = np.where(limits > 0, limits, sheet.table.detection_limit or np.nan)
        _check_limits(sheet.take(bare), units.take(bare), ~(limits > 0))
    if kind == "concentration" and (negative := int((values < 0).sum())):
        sheet.note(f"{negative} negative concentrations are taken as measured, not as non-detects.")
    errors = beside(sheet, "error", "error_unit", scale)
    sheet.refuse("error", errors < 0, "but an error cannot be negative. Correct it.")
    return values, censored, errors


def _refuse_mixed_units(sheet: Sheet, units: Column) -> None:
    """Refuse units that say that some rows are not the same quantity as the table was taken for."""
    column = sheet["unit"]
    forms = units.each(lambda unit: reported_as(unit)[1], object)
    if len(named := sorted(set(forms) - {""})) > 1:
        first = column.take(forms == named[0]).commonest()
        sheet.refuse(
            "value",
            forms == named[1],
            f"in '{units.at(int((forms == named[1]).argmax()))}', but other rows are reported as "
            f"{named[0].upper()}. Keep those that the deck simulates, with {sheet.key}.where.",
            sheet.keeping(column, first, is_sure=False),
        )
    if sheet.variable != "head":
        return
    wrong = units.each(measured_below if sheet.quantity == "head" else is_elevation)
    kind, other = ("depth", "depth-to-water") if sheet.quantity == "head" else ("elevation", "head")
    fault = f"in a unit of {kind}, '{units.at(int(wrong.argmax()))}'."
    if wrong.all():
        advice = advice_to_read_as(sheet, other, is_sure=True)
        sheet.refuse("value", wrong, f"{fault} Read them as {other}.", advice)
    sheet.refuse(
        "value",
        wrong,
        f"{fault} Read such rows as {other} in an [[observations.more]] of their own, and keep "
        f"the others here with {sheet.key}.where.",
        sheet.keeping(column, column.take(~wrong).commonest()),
    )


def advice_to_read_as(sheet: Sheet, variable: str, is_sure: bool) -> Advice | None:
    """Give the settings that make the value's column this variable, whatever it was taken for."""
    if sheet.roles("variable", "analyte"):
        return None
    if not sheet.roles("head", "depth_to_water"):
        return sheet.advice(is_sure=is_sure, variable=variable)
    roles = {"head": None, "depth_to_water": None, variable.replace("-", "_"): sheet["value"].name}
    settings = {"variable": variable} if sheet.table.variable else {}
    return sheet.advice(is_sure=is_sure, columns=roles, **settings)


def _check_limits(sheet: Sheet, units: Column, unknown: np.ndarray) -> None:
    """Refuse non-detects whose limit, or its unit, is not known.

    These non-detects have no number of their own. `unknown` marks those with no limit either.
    """
    unread = list(sheet.unread())
    likely = [c.name for c in unread if hints(c.header, "limit") and holds_readings(c)]
    if sheet.table.detection_limit is None:
        sheet.refuse(
            "value",
            unknown,
            f"a non-detect with no limit. Name the column of limits in {sheet.key}.columns."
            f"detection_limit{f', such as {listed(likely)}' if likely else ''}. If no column has "
            f"these limits, set {sheet.key}.detection_limit, in the model's unit.",
            sheet.guess(columns={"detection_limit": likely[0]})
            if likely and "detection_limit" not in sheet
            else sheet.guess(detection_limit=1.0),
        )
    is_said = "limit_unit" in sheet or sheet["detection_limit"].unit
    if is_said or sheet.table.columns.limit_unit == "":
        return
    sizes = units.each(_size, float)
    for column in (column for column in unread if holds_units(column, sheet.quantity.dimension)):
        own = column.each(_size, float)
        sheet.refuse(
            column,
            ~unknown & (own > 0) & (own != sizes),
            f"which may be the unit of '{sheet['detection_limit'].name}'. Name the column of that "
            f'unit in {sheet.key}.columns.limit_unit, or set it to "" for the value\'s unit.',
            sheet.guess(columns={"limit_unit": ""}),
        )


def _size(unit: str) -> float:
    found = measure(unit)
    return found[1] if found else 0.0


def stated_datum(sheet: Sheet) -> str | None:
    """Give the level that depths are measured from, if the header or the setting `unit` says."""
    column, unit = sheet["value"], sheet.table.unit
    return measured_below(header_unit(column, unit)) or measured_below(split_unit(column.header)[0])


def datums(sheet: Sheet, built: Sequence[Construction], well: np.ndarray, unit: str) -> np.ndarray:
    """Return the level that each row's depth is measured from: its own, or else its well's."""
    levels = {}
    for role in ("datum", "ground"):
        own, by_well = read_levels(sheet, role, unit), np.array([getattr(b, role) for b in built])
        levels[role] = np.where(np.isnan(own), by_well[well], own)
    usual = stated_datum(sheet) or ("ground" if np.isnan(levels["datum"]).all() else "datum")
    roles = sheet["unit"].changed(lambda text: measured_below(text) or usual)
    found = np.where(roles.each("datum".__eq__), levels["datum"], levels["ground"])
    for role in roles.texts:
        sheet.refuse(
            "well",
            np.isnan(found) & roles.each(role.__eq__),
            f"which has no {role} level to measure its depth to water from. Fill it in, or name "
            f"its column in observations.well_columns.{role}.",
        )
        sheet.note(f"depths to water are measured from each well's {role} level.")
    return found
