"""Read the side table that gives the wells, places and times of a PEST setup's observations."""

import re
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from gwcv.monitoring.headers import Found, Wanted, named
from gwcv.monitoring.layout import TableFiles
from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.numbers import is_blank, numbers
from gwcv.monitoring.sheets import Sheet
from gwcv.monitoring.times import model_times
from gwcv.study.calendar import Calendar
from gwcv.study.observations import Observations

# Dates are read as days since this one.
EPOCH = date(1970, 1, 1)
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
_ROLES = ("observation", "well", "x", "y", "date", "time")
_NAME_HEADERS = ("observation", "obsnme", "obs name", "obs")


@dataclass(frozen=True)
class SideTable:
    """A side table's columns. A `name` is an observation's or a series', in lower case.

    A `day` counts from the epoch, and a `time` is the model's. Blank numbers are NaN.
    """

    sheet: Sheet
    name: np.ndarray
    well: np.ndarray
    x: np.ndarray
    y: np.ndarray
    day: np.ndarray
    time: np.ndarray


class _WantedPlaces(Wanted):
    """The side table's columns, among which the observations' names have headers of their own."""

    def find(self, header: list[str]) -> Found:
        also = next((name for name in _NAME_HEADERS if named(name, header)), None)
        return Wanted.find(replace(self, also={"observation": also} if also else {}), header)


def read_places(given: Observations, ledger: Ledger) -> SideTable:
    assert given.places

    def lacking(found: Found, header: list[str]) -> list[str]:
        return [] if "observation" in found or "well" in found else ["observation"]

    columns = {role: getattr(given.columns, role, None) for role in _ROLES}
    keys = "observations.columns", "observations.sheet", given.sheet
    sheet = TableFiles().read(given.places, _WantedPlaces(columns, lacking, *keys), ledger)
    sheet = replace(sheet, table=given, decimal=given.decimal, decimal_key="observations.decimal")
    names = sheet["observation" if "observation" in sheet else "well"]
    wells = sheet["well"].each(str, object) if "well" in sheet else np.full(len(sheet), "", object)
    x, y = (numbers(sheet, role) if role in sheet else np.full(len(sheet), np.nan) for role in "xy")
    for role, other, values, others in (("x", "y", x, y), ("y", "x", y, x)):
        if role in sheet:
            sheet.refuse(role, ~np.isnan(values) & np.isnan(others), f"but its {other} is missing.")
    return SideTable(sheet, names.each(str.lower, object), wells, x, y, *_times(sheet))


def _times(sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's day and its model time, of which it has at most one."""
    day, time = np.full((2, len(sheet)), np.nan)
    role = "date" if "date" in sheet else "time"
    if role in sheet and (filled := ~sheet[role].each(is_blank)).any():
        own = sheet.take(filled)
        if role == "time" and all(map(_NUMBER.fullmatch, own["time"].texts)):
            time[filled] = numbers(own, "time")
        else:
            day[filled] = model_times(own, Calendar(EPOCH, "days"))
    return day, time
