"""Write a DataFrame as the table that its user sees."""

import csv
from typing import Any

import numpy as np
import pandas as pd

from gwcv.errors import InputError
from gwcv.monitoring.headers import usual
from gwcv.monitoring.times import is_date
from gwcv.monitoring.units import split_unit
from gwcv.study.snapshots import Snapshot

_DAY = pd.Timedelta(days=1)


def write_frame(given: pd.DataFrame | pd.Series, key: str, stem: str) -> Snapshot:
    """Write a CSV file in which all but the floats are quoted, so that those stay numbers."""
    columns = named_columns(given, key)
    if not (len(given) and columns):
        raise InputError(f"{key} is empty. Pass a DataFrame that has rows and columns.")
    path = Snapshot.named(f"{stem}.csv")
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header for header, _ in columns)
        writer.writerows(zip(*(cells for _, cells in columns), strict=True))
    return path


def named_columns(given: pd.DataFrame | pd.Series, key: str) -> list[tuple[str, list[str | float]]]:
    """Give each column's header and cells, starting with what the index holds."""
    if isinstance(given, pd.Series):
        given = given.to_frame("value" if given.name is None else given.name)
    if given.columns.nlevels > 1:
        raise InputError(
            f"{key} has several rows of headers. Pass a DataFrame with one, such as "
            "table.droplevel(0, axis='columns')."
        )
    columns = [(as_text(name), column) for name, column in given.items()]
    for level in map(given.index.get_level_values, reversed(range(given.index.nlevels))):
        headers = [header for header, _ in columns]
        header = _unnamed(level, headers) if level.name is None else as_text(level.name)
        if header and header not in headers:
            columns.insert(0, (header, level))
    return [(_with_unit(header, column), _cells(column)) for header, column in columns]


def _unnamed(level: pd.Index, headers: list[str]) -> str:
    """Name an index by its contents, or give "" if it only labels the rows."""
    roles = {usual(header)[0] for header in headers}
    contents = pd.api.types.infer_dtype(np.asarray(level))
    is_dated = contents == "string" and all(map(is_date, level.dropna().unique()))
    if is_dated or contents in ("date", "datetime", "datetime64", "period"):
        return "" if "date" in roles else "date"
    if contents == "timedelta64":
        return "" if "time" in roles else "time"
    if contents == "floating":
        return "" if {"date", "time"} & roles else "time"
    return "name" if contents == "string" and "well" not in roles else ""


def _with_unit(header: str, column: pd.Series | pd.Index) -> str:
    if getattr(column.dtype, "categories", column).dtype.kind != "m":
        return header
    # A length of time is written in days, whatever unit the header gave it before.
    return f"{split_unit(header)[0]} (days)"


def _cells(column: pd.Series | pd.Index) -> list[str | float]:
    """Convert each distinct value once, since a logger's record may have millions of rows."""
    # Python takes True and 1 for the same value, and cannot compare cells that hold lists.
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        return [_cell(value) for value in column]
    codes, values = pd.factorize(column)
    values = pd.Index(np.asarray(values)) if column.dtype == "category" else values
    if values.dtype.kind == "M":
        # As in a file, a time zone is ignored and the clock is read as it stands.
        cells = pd.DatetimeIndex(values).tz_localize(None).astype(str).tolist()
    elif values.dtype.kind == "m":
        cells = (pd.TimedeltaIndex(values) / _DAY).tolist()
    elif np.asarray(values).dtype.kind == "f":
        # By way of text, the float32 nearest to 0.1 becomes 0.1 and not 0.10000000149.
        cells = np.asarray(values).astype(str).astype(float).tolist()
    else:
        cells = list(map(_cell, values))
    # A missing value has the code -1.
    return np.array([*cells, ""], object)[codes].tolist()


def _cell(value: Any) -> str | float:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return float(str(value))
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def as_text(value: Any) -> str:
    """Write a header or a label, with no decimal point after a whole number."""
    cell = _cell(value)
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else cell
