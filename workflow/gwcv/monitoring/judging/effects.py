"""Refuse a setting that had no effect, since the user then believes something untrue of the table.

Settings that only say what to do if something turns up, such as `missing` and `date_order`, may
go unused.
"""

from collections.abc import Sequence

from gwcv.errors import InputError
from gwcv.monitoring.codes import CODED
from gwcv.monitoring.construction import LEVELS
from gwcv.monitoring.contents import mentions
from gwcv.monitoring.sheets import Sheet
from gwcv.monitoring.units import factor, measure, plain
from gwcv.monitoring.values import stated_units
from gwcv.study.observations import TableVariable
from gwcv.study.variables import VARIABLES, Variable


def check_effects(sheets: Sequence[Sheet], wells: Sheet | None, species: Sequence[str]) -> None:
    """Refuse the first of a table's settings that had no effect on any of its quantities' sheets.

    `wells` is the wells table, to which the first table's `elevation_unit` also applies.
    """
    first, table = sheets[0], sheets[0].table

    def refuse(name: str, cause: str) -> None:
        if value := getattr(table, name):
            raise InputError(
                f"{first.key}.{name} is {value!r}, but has no effect on {first.name}: {cause}."
            )

    labels = {plain(text) for sheet in sheets for text in (*sheet["label"].texts, *species)}
    is_named = any(mentions(sheet["value"].header, table.analyte or "") for sheet in sheets)
    if not (is_named or plain(table.analyte or "") in labels):
        cure = 'Correct it or, if the table holds nothing else, put variable = "concentration"'
        refuse("analyte", f"no row or header that is used names it. {cure} in its place")
    if table.variable and not any(_is_meant(table.variable, s.quantity) for s in sheets):
        headers = ", ".join(f"'{s['value'].header}' as {s.quantity}" for s in sheets)
        refuse("variable", f"it reads {headers}. Correct it, or name the column in columns.value")
    units = [unit for sheet in sheets for unit in stated_units(sheet, None).texts]
    if table.unit and not _is_used(table.unit, units):
        refuse("unit", f"the table says {units[0]}. Remove the setting, or correct the table")
    governed = [s for s in (*sheets, wells) if s is not None and s.key == first.key]
    levels = [column.unit for sheet in governed for column in sheet.columns_of(*LEVELS)]
    if table.elevation_unit and not _is_used(table.elevation_unit, levels):
        refuse("elevation_unit", "no level that is read lacks a unit. The readings' unit is `unit`")
    if "head" not in (sheet.variable.basis for sheet in sheets):
        refuse("steady_period", "it applies only to heads and flows. Remove it")
    if not any(column.place >= 0 for sheet in sheets for column in sheet.columns_of(*CODED)):
        refuse("qualifiers", "no column of codes is read. Name one in columns.qualifier")
    if not any(sheet["censored"].each(bool).any() for sheet in sheets):
        cure = "Name the column that marks them in columns.qualifier, or remove the setting"
        refuse("detection_limit", f"no result is read as a non-detect. {cure}")


def _is_meant(variable: TableVariable, quantity: Variable) -> bool:
    """Tell whether a quantity that was read answers to the setting `variable`.

    A species is a concentration, and a depth to water or a lake's stage may stand for a head.
    """
    if variable == "head":
        return quantity in ("head", "depth-to-water", "stage", "head_difference")
    if variable in ("concentration", "mass_removed"):
        return quantity.dimension == VARIABLES[variable].dimension
    return quantity == variable


def _is_used(unit: str, stated: list[str]) -> bool:
    """Tell whether a unit in the study applies to any of the columns whose units are `stated`.

    A unit that the table states as well is true of it, and so does no harm.
    """
    return any(not measure(own) or factor(own, unit) == 1 for own in stated)
