"""Readings as numbers in the model's units: non-detects, depths to water and errors."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gwcv.monitoring.construction import Construction, Lengths
from gwcv.monitoring.numbers import factors, header_unit, is_blank, numbers
from gwcv.monitoring.sheets import Column, Sheet
from gwcv.monitoring.units import measure, measured_below
from gwcv.study.observations import SampleTable
from gwcv.study.variables import dimension

_NON_DETECT = re.compile(
    r"(?:(?:n\.?d\.?|bdl|u|non-? ?detect|not detected) ?<?|<=?|\u2264) ?"
    r"(?:[mr]?dl|rl|lo[dqr]|pql|\(<? ?(.*)\)|(.*))",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"(.*?\d) ?([^\W\d].*)")


def _taken_apart(text: str) -> tuple[bool, str, str]:
    """Whether a cell is a non-detect, its number, and its unit."""
    if below := _NON_DETECT.fullmatch(text):
        text = below[1] or below[2] or ""
    if (match := _WITH_UNIT.fullmatch(text)) and measure(match[2]):
        return bool(below), match[1], match[2]
    return bool(below), text, ""


def read_values(
    sheet: Sheet, quantity: str, table: SampleTable, target: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, which of them are detection limits, and errors (NaN where not given)."""
    column = sheet["value"]
    below, texts, own_units = map(list, zip(*map(_taken_apart, column.texts), strict=True))
    usual = header_unit(column, table.unit)
    units = replace(column, texts=own_units).joined(
        sheet["unit"], lambda own, row: own or (usual if is_blank(row) else row)
    )
    stated = units.each(bool)
    if quantity == "head":
        sheet.refuse(
            "value",
            units.each(measured_below),
            f'in a unit of depth. Set {sheet.key}.variable = "depth-to-water".',
        )
    kind = "length" if quantity == "depth-to-water" else dimension(quantity)
    scale = factors(sheet, units, target, kind, quantity)
    if (scale != 1).any():
        sheet.refuse(
            "value",
            ~stated,
            f"with no unit, unlike other rows. Fill it in, or set {sheet.key}.unit.",
        )
    values = numbers(sheet, "value", texts) * scale
    censored = np.array(below)[column.codes] | sheet["censored"].each(bool)
    if quantity == "depth-to-water":
        sheet.refuse("value", censored, f"not a depth. List it in {sheet.key}.missing.")

    def beside(part: Sheet, role: str, unit_role: str, otherwise: np.ndarray) -> np.ndarray:
        """A column that is in the value's unit unless it has one of its own."""
        own = part[unit_role]
        own = replace(own, texts=[text or part[role].unit for text in own.texts])
        size = np.where(own.each(bool), factors(part, own, target, kind, role), otherwise)
        return numbers(part, role) * size

    bare = censored & (np.isnan(values) | ((values <= 0) & (kind == "concentration")))
    if bare.any():
        limits = beside(sheet.take(bare), "detection_limit", "limit_unit", scale[bare])
        values[bare] = np.where(limits > 0, limits, table.detection_limit or np.nan)
    sheet.refuse(
        "value",
        np.isnan(values),
        f"a non-detect with no limit. Set {sheet.key}.detection_limit, or name the column of "
        f"limits in {sheet.key}.columns.detection_limit.",
    )
    if kind == "concentration" and (negative := int((values < 0).sum())):
        sheet.note(f"{negative} negative concentrations are taken as measured, not as non-detects.")
    errors = beside(sheet, "error", "error_unit", scale)
    sheet.refuse("error", errors < 0, "but an error cannot be negative. Correct it.")
    return values, censored, errors


def datums(
    sheet: Sheet,
    built: Sequence[Construction],
    well: np.ndarray,
    lengths: Lengths,
    unit: str | None,
) -> np.ndarray:
    """The level that each row's depth is measured from: the row's own, or else its well's."""
    levels = {}
    for role in ("datum", "ground"):
        own = lengths.levels(sheet, role)
        levels[role] = np.where(
            np.isnan(own), np.array([getattr(b, role) for b in built])[well], own
        )
    column = sheet["value"]
    said = measured_below(header_unit(column, unit))
    usual = said or ("ground" if np.isnan(levels["datum"]).all() else "datum")
    roles = Column(
        "", [measured_below(t) or usual for t in sheet["unit"].texts], sheet["unit"].codes
    )
    found = np.where(roles.each("datum".__eq__), levels["datum"], levels["ground"])
    for role in dict.fromkeys(roles.texts):
        sheet.refuse(
            "well",
            np.isnan(found) & roles.each(role.__eq__),
            f"which has no {role} level to measure its depth to water from. Fill it in, or name "
            f"its column in observations.well_columns.{role}.",
        )
        sheet.note(f"depths to water are measured from each well's {role} level.")
    return found
