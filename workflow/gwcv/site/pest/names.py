"""Find each observation's series, place and time, from a side table or else from its name."""

import re
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import pandas as pd

from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.places import EPOCH, SideTable
from gwcv.site.pest.control import Control
from gwcv.study.calendar import Calendar

_NUMBER = r"[+-]?\d+\.?\d*(?:e[+-]?\d+)?"
_DATE = r"((?:18|19|20|21)\d\d)[-_/]?(\d\d)[-_/]?(\d\d)(?:[t_-]?(\d\d):?(\d\d):?(?:\d\d)?)?"
# PstFrom joins its labels as in "oname:heads_otype:lst_usecol:mw1_time:31.0".
_LABELLED_DATE = re.compile(rf"(?:^|_)(?:datetime|date|time):{_DATE}(?=_|$)")
_LABELLED_TIME = re.compile(rf"(?:^|_)(?:totim|time|day|year):({_NUMBER})(?=_|$)")
_LABELLED_PERIOD = re.compile(rf"(?:^|_)(?:kper|sp|per):({_NUMBER})(?=_|$)")
_LABELS = re.compile(
    "|".join(own.pattern for own in (_LABELLED_DATE, _LABELLED_TIME, _LABELLED_PERIOD))
)
_CLOSING_DATE = re.compile(rf"[_.:-]?(?:(?<!\d)|(?<=[_.:-])){_DATE}$")
_PREAMBLE = re.compile(r"^oname:(.*?)_otype:(?:lst|arr)(?:_usecol:|_)")


def whereabouts(
    control: Control, places: SideTable | None, start: date | None, ledger: Ledger
) -> tuple[pd.DataFrame, Calendar]:
    """Return each observation's series, x, y and time, with NaN for what is not known.

    The column `on_map` says whether x and y are coordinates, and not a column and a row.
    """
    names = control.observations.index
    table = pd.DataFrame([_from_name(name) for name in names], names, ["series", "day", "time"])
    table["x"], table["y"] = _labelled(names, "x"), _labelled(names, "y")
    source = "their names"
    if places:
        _take_from_table(table, places)
        source = f"{places.sheet.name} or else their names"
    weighted = control.observations.weight > 0
    table["on_map"] = table.x[weighted].notna().any()
    if not table.on_map.any():
        table["x"], table["y"] = _labelled(names, "j"), -_labelled(names, "i")
    calendar = _onto_one_clock(table, weighted, start, ledger)
    placed, timed = (int(table[own][weighted].notna().sum()) for own in ("x", "time"))
    ledger.note(
        f"going by {source}, {timed:,} of the {weighted.sum():,} weighted observations have a "
        f"time, and {placed:,} have a place"
    )
    return table.drop(columns="day"), calendar


def _from_name(name: str) -> tuple[str, float, float]:
    """Return a name's series, which is the name without its time, then its day and its time."""
    for pattern in (_LABELLED_DATE, _LABELLED_TIME, _CLOSING_DATE, _LABELLED_PERIOD):
        if found := pattern.search(name):
            series = _LABELS.sub("", name[: found.start()] + name[found.end() :])
            series = _PREAMBLE.sub(r"\1:", series).strip("_:")
            if pattern in (_LABELLED_TIME, _LABELLED_PERIOD):
                return series or name, np.nan, float(found[1])
            with suppress(ValueError):
                moment = datetime(*(int(part or 0) for part in found.groups()))  # type: ignore[arg-type]
                return series or "all", _days(moment), np.nan
    return name, np.nan, np.nan


def _days(moment: date) -> float:
    return Calendar(EPOCH, "days").model_time(moment, "")


def _labelled(names: pd.Index, key: str) -> np.ndarray:
    return np.asarray(names.str.extract(rf"(?:^|_){key}:({_NUMBER})(?=_|$)")[0], float)


def _take_from_table(table: pd.DataFrame, places: SideTable) -> None:
    """Let each row of the side table describe an observation, or every one of a series."""
    names, sheet = pd.Index(places.name), places.sheet
    column = sheet["observation" if "observation" in sheet else "well"]
    sheet.refuse(column, names.duplicated(), "which an earlier row has too. Keep one.")
    is_known = names.isin(table.index) | names.isin(table.series)
    sheet.refuse(column, ~is_known, "which is no observation or series of the setup. Correct it.")
    given = pd.DataFrame({key: getattr(places, key) for key in ("x", "y", "day", "time")}, names)
    given["series"] = pd.Series(places.well, names).replace("", None)
    by_series = given.reindex(table.series).set_index(table.index)[["x", "y", "series"]]
    found = given.reindex(table.index).combine_first(by_series)
    table.loc[found[["day", "time"]].notna().any(axis=1), ["day", "time"]] = np.nan
    table.update(found)


def _onto_one_clock(
    table: pd.DataFrame, weighted: pd.Series, start: date | None, ledger: Ledger
) -> Calendar:
    """Give every time in the column `time`. Beside dates, a model time is in days from `start`."""
    dated, timed = table.day.notna(), table.time.notna()
    if dated.any() and timed.any() and not start:
        keeps_dates = (dated & weighted).sum() >= (timed & weighted).sum()
        lost = timed if keeps_dates else dated
        table.loc[lost, "series"] = table.index[lost]
        table.loc[lost, ["day", "time"]] = np.nan
        ledger.note(
            f"{lost.sum():,} observations are taken to have no time, since dates and model times "
            "cannot be compared without [model] start"
        )
    if not start and table.day.notna().any():
        start = date.fromordinal(EPOCH.toordinal() + int(np.floor(table.day.min())))
    if start:
        table["time"] = table.time.fillna(table.day - _days(start))
    return Calendar(start, "days" if start else "")
