"""Judge a study's tables together, since what one lacks may show that another is misread."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.advice import TO_FILL, Advice, Unsettled, guess_at
from gwcv.monitoring.construction import LEVELS
from gwcv.monitoring.contents import as_number, holds_readings, holds_units, mentions, varies_in
from gwcv.monitoring.headers import hints, usual
from gwcv.monitoring.judging.roles import units_differ
from gwcv.monitoring.labels import QUANTITIES
from gwcv.monitoring.sheets import Column, Sheet, listed
from gwcv.monitoring.units import measure, measured_below, plain, reported_as
from gwcv.monitoring.values import stated_datum, stated_units
from gwcv.study.observations import Observations, WellColumns
from gwcv.study.variables import Variable

# A casing seldom stands further from the ground than this, in metres or in feet.
_HIGHEST_CASING = 5


def check_all_tables(
    parts: Sequence[Sheet],
    wells: Sheet | None,
    given: Observations,
    length_unit: str,
    layers: int,
    simulated: Sequence[Variable],
    species: Sequence[str],
) -> None:
    """Make the checks that need to know what the other tables hold. `wells` is the wells table."""
    variables = {part.variable for part in parts}
    sampled = {variable.dimension for variable in variables}
    _check_one_substance(parts)
    from_ground = False
    for sheet in parts:
        for variable in (name for name in simulated if name.dimension not in sampled):
            _check_other_readings(sheet, variable)
        for name in (name for name in species if name not in variables):
            _check_species_column(sheet, name)
        is_said = stated_datum(sheet) or sheet["unit"].each(measured_below).all()
        is_open = sheet.quantity == "depth-to-water" and not (is_said or "datum" in sheet)
        from_ground |= is_open
        if wells is None or is_open:
            _check_construction(sheet, sheet.table.columns, length_unit, layers, is_open)
    if wells is not None:
        _check_construction(wells, given.well_columns, length_unit, layers, from_ground)


def _check_one_substance(parts: Sequence[Sheet]) -> None:
    """Refuse two tables of one concentration that hold different analytes or forms.

    Tables that each hold one analyte need no setting, but then it must be the same analyte.
    """
    for one, other in combinations(parts, 2):
        if one.variable != other.variable or one.variable.dimension != "concentration":
            continue
        names = [part["analyte"].at(0) for part in (one, other)]
        units = [stated_units(part, part.table.unit).at(0) for part in (one, other)]
        if one.table.analyte and other.table.analyte:
            names = []
        for texts, key in (names, plain), (units, lambda unit: reported_as(unit)[1]):
            if len(set(map(key, texts)) - {""}) > 1:
                raise InputError(
                    f"{one.name} has '{texts[0]}' and {other.name} has '{texts[1]}', "
                    "but they would be read as one concentration. Keep one table or, if these are "
                    "two names for one analyte, set analyte in each."
                )


def _check_species_column(sheet: Sheet, species: str) -> None:
    """Refuse an unread column that is headed with a species of which there are no samples."""
    for column in sheet.unread():
        if mentions(column.header, species):
            raise InputError(
                f"{sheet.name} has a column '{column.name}' that is not read, and the study "
                f"has no samples of {species}. Read it in an [[observations.more]] that has "
                f'analyte = "{species}", or list it in {sheet.key}.ignore.'
            )


def _check_other_readings(sheet: Sheet, lacking: Variable) -> None:
    """Refuse unread readings beside those of another variable, in a study that lacks this one.

    Readings are decimals that change from one visit to a well to the next.
    """
    table = sheet.table
    own = {role: sheet[role].name for role in sheet.roles(*QUANTITIES)}
    if not own or table.variable or table.analyte or getattr(table.columns, lacking) == "":
        return
    is_mapped = any(getattr(table.columns, role) for role in own)
    wells = sheet.well_numbers()

    def could_be(column: Column) -> bool:
        if is_mapped or usual(column.header)[0]:
            return usual(column.header)[0] == lacking
        unit = measure(column.unit)
        is_other = hints(column.header, "field") or (unit and unit[0] != lacking.dimension)
        has_decimals = column.each(lambda text: as_number(text) % 1 > 0).any()
        return bool(not is_other and has_decimals and varies_in(column, wells))

    if names := [c.name for c in sheet.unread() if holds_readings(c) and could_be(c)]:
        raise Unsettled(
            f"{sheet.name} has readings that are not read, in {listed(names)}, and the study has "
            f'no {lacking}. Name its column in {sheet.key}.columns.{lacking}, or set that to "".',
            Advice(sheet.key, {"columns": own | {lacking: TO_FILL}}, {"columns": {lacking: ""}}),
        )


def _check_construction(
    sheet: Sheet, given: WellColumns, length_unit: str, layers: int, from_ground: bool
) -> None:
    """Refuse an unread column that may hold the wells' datum, last layer, or unit of level.

    `given` has the columns that the study names. `from_ground` says that depths to water are
    measured from the ground only because no datum is known.
    """
    levels = [column for column in sheet.columns_of(*LEVELS) if not measure(column.unit)]
    ground, first = (sheet[role].each(as_number, float) for role in ("ground", "layer"))
    wells = sheet.well_numbers()
    for column in sheet.unread():
        numbers, role = column.each(as_number, float), ""
        known = ~np.isnan(numbers)
        if levels and sheet.table.elevation_unit is None and holds_units(column, "length"):
            sheet.refuse(
                column,
                column.each(lambda text: units_differ(text, length_unit)),
                f"which may be the unit of '{levels[0].name}'. State that in {sheet.key}."
                "elevation_unit.",
                sheet.guess(elevation_unit=column.commonest()[0]),
            )
        if not (known.any() and holds_readings(column)):
            continue
        rise, deeper = (numbers - ground)[known], (numbers - first)[known]
        is_layer = np.isin(numbers[known], range(layers + 1)).all() and not varies_in(column, wells)
        if from_ground and rise.any() and np.mean(abs(rise) < _HIGHEST_CASING) > 0.75:
            role, meaning = "datum", "the level that depths to water are measured from"
        elif deeper.any() and (deeper >= 0).all() and is_layer:
            role, meaning = "last_layer", "the last layer of each screen"
        if role and role not in sheet and getattr(given, role) is None:
            raise Unsettled(
                f"{sheet.name}: '{column.name}' is not read, but may hold {meaning}. Name it in "
                f'{sheet.columns_key}.{role}, or set that to "" if it does not.',
                guess_at(sheet.columns_key, {role: ""}),
            )
