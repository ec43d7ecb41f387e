"""Bring a samples table of any layout to one row for each reading, with its well and date."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from gwcv.errors import InputError
from gwcv.monitoring.advice import TO_FILL, Unsettled
from gwcv.monitoring.contents import holds_readings, holds_times_of_day, is_cell, is_figure, mostly
from gwcv.monitoring.headers import Found, Wanted, is_named_after, named
from gwcv.monitoring.judging.remedies import for_missing_column
from gwcv.monitoring.labels import QUANTITIES, VALUE_ROLES
from gwcv.monitoring.layout import TableFiles, header_of
from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.sheets import Column, Sheet, check_size, listed, well_key
from gwcv.monitoring.times import is_date
from gwcv.monitoring.units import plain, split_unit
from gwcv.study.observations import SampleTable


def read_rows(
    files: TableFiles,
    table: SampleTable,
    key: str,
    wells: Mapping[str, str] | None,
    excluded: Collection[str],
    ledger: Ledger,
    is_truth: bool,
) -> Sheet:
    """Give the rows that `where` keeps, each with a well.

    `wells` has the known wells' names by key, and `excluded` the keys of some of them. A table of
    the truth shares the samples' settings, but need not have the columns that they choose rows by.
    """
    assert table.samples
    role = (table.variable or "concentration").replace("-", "_")
    also = {role if role in QUANTITIES else "value": table.analyte} if table.analyte else {}
    lacking = partial(_lacking, wells, bool(table.well))
    wanted = Wanted(
        dict(table.columns),
        lacking,
        f"{key}.columns",
        f"{key}.sheet",
        table.sheet,
        also,
        table.ignore,
    )
    sheet = files.read(
        table.samples, wanted, ledger, partial(for_missing_column, table, key, wells or {})
    )
    sheet = replace(
        sheet, table=table, decimal=table.decimal, decimal_key=f"{key}.decimal", key=key
    )
    _refuse_second_header(sheet)
    sheet = _with_date_parts(_kept(sheet, is_truth))
    if table.well:
        return _of_one_well(sheet, table.well)
    return sheet if "well" in sheet else _spread(sheet, wells or (), excluded)


def _lacking(
    wells: Collection[str] | None, is_named: bool, found: Found, header: list[str]
) -> list[str]:
    """Give the roles that a header row still needs in order to head a table of samples."""
    timed = any(role in found for role in ("date", "time", "day", "year"))
    valued = any(role in found for role in VALUE_ROLES)
    if "well" in found or is_named:
        placed = (
            []
            if wells is not None or "node" in found
            else [role for role in "xy" if role not in found]
        )
        # Among a logger's titles, a line such as "LEVEL" must not pass for the header.
        dated = ["date"] if is_named and not timed else []
        return [*([] if valued else ["value"]), *dated, *placed]
    names = {well_key(name) for text in header for name in (text, split_unit(text)[0]) if name}
    if valued or not names.intersection(wells or ()):
        return ["well"]
    return [] if timed else ["date"]


def _refuse_second_header(sheet: Sheet) -> None:
    """Refuse a row that starts another table.

    A repeat of the same header is skipped, but below a different one the columns may differ.
    """
    role = "well" if "well" in sheet else "date"
    sheet.refuse(
        role,
        sheet[role].each(lambda text: bool(text) and text == sheet[role].header),
        "so another table with other columns starts here. Save each table in a file of its own.",
    )


def _kept(sheet: Sheet, is_truth: bool) -> Sheet:
    """Apply `where`. A value that no row has is refused, since it is most likely misspelt."""
    columns, header = sheet.whole, header_of(sheet.whole.values())
    choices = listed(column.name for column in columns.values())
    for name in sheet.table.ignore:
        if not (is_truth or named(name, header)):
            raise InputError(
                f"{sheet.key}.ignore lists '{name}', which {sheet.name} lacks, or has empty. "
                f"Choose from {choices}."
            )
    for name, given in sheet.table.where.items():
        places = [n for n in named(name, header) if n in columns]
        if is_truth and not places:
            continue
        if len(places) != 1:
            raise InputError(
                f"{sheet.key}.where names '{name}', which {sheet.name} "
                f"{'has twice' if places else 'lacks, or has empty'}. Choose from {choices}."
            )
        column, values = columns[places[0]], given if isinstance(given, list) else [given]
        matches = [column.each(partial(is_cell, value)) for value in values]
        absent = [value for value, rows in zip(values, matches, strict=True) if not rows.any()]
        if absent and not is_truth:
            raise Unsettled(
                f"{sheet.key}.where asks for '{absent[0]}' in '{name}', but there {sheet.name} has "
                f"only {listed(column.commonest())}. Correct it.",
                sheet.advice(where={name: TO_FILL}),
            )
        unwanted = ~np.any([np.zeros(len(column.codes), bool), *matches], axis=0)[sheet.rows]
        reason = f"{column.name} is not as {sheet.key}.where asks"
        sheet = sheet.without(unwanted, reason, column.take(sheet.rows))
    if not len(sheet):
        raise InputError(f"No row of {sheet.name} has all that {sheet.key}.where asks. Correct it.")
    return sheet


def _with_date_parts(sheet: Sheet) -> Sheet:
    """Join columns of years, months and days into dates. A day column alone holds model times."""
    if "year" in sheet and "month" in sheet and "date" not in sheet:
        dates = sheet["year"]
        for role in [*sheet.roles("month"), *sheet.roles("day")]:
            dates = dates.joined(sheet[role], lambda a, b: a if is_blank(b) else f"{a}-{b}")
        return sheet.having(date=dates)
    if "day" in sheet and not sheet.roles("date", "time", "month"):
        sheet = sheet.having(time=sheet["day"])
    elif "year" in sheet and not sheet.roles("date", "time"):
        sheet = sheet.having(date=sheet["year"])
    return sheet.lacking("year", "month", "day")


def _of_one_well(sheet: Sheet, name: str) -> Sheet:
    """Give every row to the well that the study names.

    A logger's column of record numbers may be headed ID, which is not a well's name there.
    """
    column = sheet["well"]
    is_counter = all(map(is_figure, column.texts)) and len(column.texts) == len(sheet)
    if len(column.commonest()) > 1 and not is_counter:
        raise InputError(
            f"{sheet.key}.well gives every reading to {name}, but '{column.name}' in {sheet.name} "
            f"names {listed(column.commonest())}. Remove the setting, or choose rows with where."
        )
    return sheet.having(well=Column(f"{sheet.key}.well", [name], np.zeros(len(sheet), int)))


def _spread(sheet: Sheet, known: Collection[str], excluded: Collection[str]) -> Sheet:
    """Turn a column for each well into a row for each reading. Columns of words stay unread."""
    for role, column in sheet.columns.items():
        if well_key(column.header) in known:
            raise InputError(
                f"{sheet.name}: '{column.header}' could be a well or the {role} column. For the "
                f'well, set {sheet.key}.columns.{role} = "".'
            )
    wells, rest = {}, dict(sheet.whole)
    unread = list(sheet.unread())
    for column in unread:
        is_known = well_key(column.header) in known
        name, unit = (column.header, "") if is_known else split_unit(column.header)
        is_index = re.fullmatch(r"(unnamed\d+)?", plain(name))
        if well_key(name) in known or (holds_readings(column) and not is_index):
            wells[column] = name, unit
            # An excluded column of whole numbers may hold ports' numbers, so it is still judged.
            if not (well_key(name) in excluded and mostly(column, str.isdigit)):
                del rest[column.place]
    if not wells:
        raise InputError(f"{sheet.name} has no readings under the wells' names. Add some.")
    _refuse_columns_for_one_well(sheet, unread, wells)
    check_size(sheet.name, len(sheet) * len(wells))
    sheet.note(f"one column for each of {len(wells)} wells.")
    number: dict[str, int] = {}
    cells = [c.each(lambda text: number.setdefault(text, len(number)), int) for c in wells]
    which = np.tile(np.arange(len(wells)), len(sheet))
    names, units = (Column("column", list(t), which) for t in zip(*wells.values(), strict=True))
    sheet = sheet.take(np.repeat(np.arange(len(sheet)), len(wells)))
    return replace(sheet, whole=rest).having(
        spread=names,
        well=names,
        value=Column("the value", list(number), np.column_stack(cells).ravel()),
        unit=sheet["unit"].joined(units, lambda row, column: column or row),
    )


def _refuse_columns_for_one_well(
    sheet: Sheet, unread: list[Column], wells: Collection[Column]
) -> None:
    """Refuse flags, units or dates that seem to belong to just one of the wells' columns."""
    read = {column.header for column in sheet.columns.values()}
    first, last = min(own.place for own in wells), max(own.place for own in wells)
    for column in (column for column in unread if column not in wells):
        # Dates between the wells' columns are likely to be those of the wells that follow.
        is_between = first < column.place < last
        is_timed = is_between and (mostly(column, is_date) or holds_times_of_day(column))
        is_own = any(is_named_after(column.header, own.header) for own in wells)
        if is_own or column.header in read or is_timed:
            raise InputError(
                f"{sheet.name}: '{column.name}' seems to describe one well, which cannot be read "
                "where each well has a column. Put codes or units in the readings' own cells, as "
                "in 5 U, and give wells with other dates a table of their own. If it says nothing "
                f"about the readings, list it in {sheet.key}.ignore."
            )
