"""Split a samples table into the usable rows of each quantity."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gwcv.monitoring.codes import CODED, Codes, has_no_reading, qualified, with_codes_apart
from gwcv.monitoring.contents import holds_readings, mentions
from gwcv.monitoring.headers import is_either_way
from gwcv.monitoring.judging.kinds import check_kinds
from gwcv.monitoring.judging.marks import check_marks, may_be_marked
from gwcv.monitoring.judging.roles import check_labels
from gwcv.monitoring.labels import QUANTITIES, VALUE_ROLES, StudyNames, with_quantity
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.sheets import Sheet, listed


def by_quantity(sheet: Sheet, study_names: StudyNames) -> Iterator[Sheet]:
    """Yield a sheet of the usable rows of each quantity, with the reading in `value`.

    `censored` and `dry` are y or "". Only a water level can be dry, and its value is then unused.
    """
    sheet = _with_value_columns(sheet, study_names)
    if unread := [column.name for column in sheet.unread()]:
        sheet.note(f"not read: {listed(unread, quote='')}.")
    roles, codes = sheet.roles(*VALUE_ROLES), Codes(sheet, "laboratory")
    parts = []
    for role in roles:
        part = sheet.having(value=sheet[role])
        if "concentration" in roles and role != "concentration":
            # Beside a column of concentrations, these describe that column.
            theirs = {*part.roles("unit", "analyte", "error", *CODED)} - {*part.roles("remark")}
            part = part.having(**{r: replace(part[""], place=part[r].place) for r in theirs})
        check_labels(part, study_names.species, role == "value")
        part = with_codes_apart(part, codes)
        # A blank stays for now if an unread column may be saying that it is a non-detect.
        absent = has_no_reading(part, codes)
        absent[absent] = ~may_be_marked(part.take(absent), codes)
        part = with_quantity(part.without(absent, "no reading"), role, study_names)
        for name in dict.fromkeys(part["quantity"].texts):
            mine = part["quantity"].each(name.__eq__)
            own = part if mine.all() else part.take(mine)
            parts.append(replace(own, quantity=study_names.variables[name]))
    for part in parts:
        siblings = {other.quantity: other.rows for other in parts if other is not part}
        if len(usable := _usable(replace(part, siblings=siblings))):
            yield usable


def _with_value_columns(sheet: Sheet, study_names: StudyNames) -> Sheet:
    """Choose among the columns that could hold readings, and leave the others unread."""
    is_open = is_either_way(sheet["head"].header) and not sheet.table.columns.head
    if sheet.table.variable == "depth-to-water" and is_open and "depth_to_water" not in sheet:
        sheet = sheet.having(depth_to_water=sheet["head"]).lacking("head")
    roles = [role for role in VALUE_ROLES if role in sheet]
    if "flow" in roles[1:] and not any("flow" in own for own in study_names.features.values()):
        roles.remove("flow")
    if chosen := [role for role in roles if getattr(sheet.table.columns, role)]:
        # The analyte's own column is chosen as surely as one that is mapped.
        is_named = mentions(sheet["concentration"].header, sheet.table.analyte or "?")
        roles = [r for r in roles if r in chosen or (r == "concentration" and is_named)]
    elif "value" in roles:
        roles = ["value"]
    elif sheet.table.variable in [QUANTITIES[role] for role in roles]:
        roles = [role for role in roles if QUANTITIES[role] == sheet.table.variable]
    else:
        # These say the same thing, so only the first counts.
        levels = [role for role in ("head", "depth_to_water", "drawdown") if role in roles]
        roles = [role for role in roles if role not in levels[1:]]
    # A field sheet may say "dry" under its depths, and leave the elevation blank.
    twins = {"head", "depth_to_water"}
    if twins <= sheet.columns.keys() and len(passed := twins - {*roles}) == 1:
        sheet = sheet.having(**{"remark 0": sheet[passed.pop()]})
    return sheet.lacking(*(role for role in VALUE_ROLES if role not in roles))


def _usable(sheet: Sheet) -> Sheet:
    codes = Codes(sheet, "level" if sheet.quantity.dimension == "length" else "laboratory")
    sheet = _without_nameless(sheet)
    absent = has_no_reading(sheet, codes)
    check_kinds(sheet, ~absent, codes.kind)
    check_marks(sheet, codes)
    sheet = qualified(sheet.without(absent, "no reading"), codes)
    if sheet.variable == "head":
        return sheet
    return sheet.without(sheet["dry"].each(bool), "the well was dry")


def _without_nameless(sheet: Sheet) -> Sheet:
    """Leave out the rows that have no well because they are a laboratory's own checks.

    Such a row has a type that no well's sample has. Without that sign, its name may have been left
    out to save typing, so the row is not dropped.
    """
    nameless = sheet["well"].each(lambda name: is_blank(name) and not name.isalpha())
    if not nameless.any() or nameless.all():
        return sheet
    checks = np.zeros(len(sheet), bool)
    for column in sheet.unread():
        kinds = column.kinds()
        ordinary = np.unique(kinds[~nameless])
        is_type = len(ordinary) <= 3 and not column.take(~nameless).each(is_blank).all()
        if is_type and not holds_readings(column):
            checks |= ~np.isin(kinds, ordinary) & ~column.each(is_blank)
    return sheet.without(nameless & checks, "no well, as in a laboratory's own checks")
