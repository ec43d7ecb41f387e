"""Convert a table's dates, times of day and elapsed times to model times."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from functools import cache, partial
from typing import get_args

import numpy as np

from gwcv.monitoring.headers import hints
from gwcv.monitoring.numbers import converted, is_blank, numbers
from gwcv.monitoring.sheets import Sheet
from gwcv.monitoring.units import measure, plain
from gwcv.monitoring.vocabulary import DATE_ORDERS, MONTHS
from gwcv.study.calendar import Calendar
from gwcv.study.observations import DateOrder

_DAY = 86400
_CLOCK = re.compile(
    r"(?:^|,? |T|(?<=\d{4}):)(\d\d?)(?:[:h](\d\d?)(?::(\d\d?(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    r" ?(?:([ap])\.?m\.?)? ?(?:Z|UTC?|GMT|[A-Z]{1,3}T|h(?:rs?)?)? ?(?:[+-]\d\d?(?::?\d\d)?)?$",
    re.IGNORECASE | re.ASCII,
)
# Field sheets also write 09:30 as 0930, 930 or 9.30.
_BARE_CLOCK = re.compile(r"(\d\d?)\.?(\d\d)(?: ?h(?:rs?)?)?", re.ASCII)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.IGNORECASE)
_UNSPACED = re.compile(r"(\d{4})(\d\d)(\d\d)|(\d\d?)([A-Za-z]{3})(\d+)", re.ASCII)
_PARTIAL = [
    re.compile(form, re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?:[-/. ](?P<month>\w{1,9})(?:[-/.]00)?)?",
        r"(?:00[-/.])?(?P<month>\w{1,9})[-/., ]+(?P<year>\d{4})",
        r"(?P<month>[A-Za-z]{3,9})[-/., ']+(?P<year>\d\d)",
    )
]
_PARTS = re.compile(r"(\w+?)(?:st|nd|rd|th)?[-/., ]+(\w+?)(?:st|nd|rd|th)?[-/., ]+(\d+)", re.ASCII)
_NUMBER = re.compile(r"[+-]?[\d ,']*\.?\d*(e[+-]?\d+)?|[\d.]+,\d+", re.IGNORECASE)
_FRACTION = re.compile(r"0([.,]\d+)?")
_EXCEL_ZERO = date(1899, 12, 30).toordinal()
# Excel's date numbers in this range run from 1927 to 2173.
# A smaller number is more likely a year or a model time.
_SERIALS = (10_000, 100_000)


def is_date(text: str) -> bool:
    """Tell whether a cell is a date in any order. A bare year is taken for a number."""
    day = _split_clock(text)[0]
    if any(not math.isnan(_day(day, order)) for order in get_args(DateOrder)):
        return True
    return not _NUMBER.fullmatch(day) and bool(_middle(day))


def is_clock(text: str) -> bool:
    return not math.isnan(_time_of_day(text))


def with_whole_dates(sheet: Sheet) -> Sheet:
    """Deal with dates such as "1975" and "March 2020", which do not say the day."""
    column = sheet["date"]
    middles = column.changed(_middle)
    is_partial = middles.each(bool)
    if sheet.table.partial_dates == "middle" and is_partial.any():
        sheet.note(f"{is_partial.sum():,} partial dates are placed in the middle of their span.")
        return sheet.having(date=middles.joined(column, lambda middle, text: middle or text))
    if sheet.table.partial_dates is None and 2 * is_partial.sum() > len(sheet):
        sheet.refuse(
            "date",
            is_partial,
            f"which is not a date with a day, and nor are most others. If other columns have the "
            f"month or the day, name them in {sheet.key}.columns. Otherwise set {sheet.key}."
            'partial_dates to "middle", which places each in the middle of its month or year.',
            sheet.guess(partial_dates="middle"),
        )
    return sheet.without(is_partial, "the date has no day", "date")


def _middle(text: str) -> str:
    """Give the middle of a year or a month as a whole date. Any other text gives ""."""
    if ":" in text:
        return ""
    for match in filter(None, (form.fullmatch(text) for form in _PARTIAL)):
        with suppress(ValueError):
            year, month = _year(match["year"]), _month(match["month"] or "0")
            if 1800 < year < 2200:
                return str(date(year, month, 15) if month else date(year, 7, 2))
    return ""


def model_times(sheet: Sheet, calendar: Calendar) -> np.ndarray:
    """Return each row's model time, from its date, its time or both."""
    role = "date" if "date" in sheet else "time"
    sheet.refuse(role, sheet[role].each(is_blank), "but the reading needs a time. Fill it in.")
    if role == "time" and all(map(_NUMBER.fullmatch, sheet[role].texts)):
        sheet.note(f"{sheet['time'].header} holds model times.")
        return _elapsed(sheet, calendar)
    seconds = _moments(sheet, role)
    # Stops with the remedy if the model has no start date.
    calendar.model_time(date.min, f"{sheet.where(0)}: '{sheet[role].at(0)}'")
    assert calendar.origin
    seconds -= (calendar.origin - datetime.min).total_seconds() + _DAY
    if role == "date" and "time" in sheet:
        clock = sheet["time"].each(_time_of_day, float)
        texts = sheet["time"].texts
        if all(map(_NUMBER.fullmatch, texts)) and not all(map(_FRACTION.fullmatch, texts)):
            elapsed = _elapsed(sheet, calendar)
            if (np.abs(elapsed * calendar.seconds - seconds) < _DAY).all():
                sheet.note(f"{sheet['time'].header} holds model times.")
                return elapsed
        # 120 minutes is not 01:20, but "0930 (hrs)" is a time of day.
        is_elapsed = hints(sheet["time"].header, "elapsed") or measure(sheet["time"].unit)
        if is_elapsed and not any(re.match(r"0\d", text) for text in texts):
            clock[sheet["time"].each(_BARE_CLOCK.fullmatch)] = np.nan
        sheet.refuse(
            "time",
            np.isnan(clock),
            "which is neither a time of day, such as 09:30, nor the model time of the row's date. "
            f'Correct it, or set {sheet.key}.columns.time = "" to use the dates alone.',
            sheet.advice(columns={"time": ""}) if (seconds % _DAY).any() else None,
        )
        midnight = (calendar.origin - datetime.min).total_seconds()
        seconds += np.where((seconds + midnight) % _DAY == 0, clock, 0)
    return seconds / calendar.seconds


def _elapsed(sheet: Sheet, calendar: Calendar) -> np.ndarray:
    if not calendar.time_unit and measure(sheet["time"].unit):
        sheet.note(f"the deck's time unit is undefined, and taken to be {sheet['time'].unit}.")
        return numbers(sheet, "time")
    return converted(sheet, "time", None, calendar.time_unit, "time")


def _split_clock(text: str) -> tuple[str, float]:
    """Split a cell into the text before its time of day and that time in seconds.

    Time zones are ignored.
    """
    if not (clock := _CLOCK.search(text)):
        return text, 0.0
    hour, minute = int(clock[1]), int(clock[2] or 0)
    second = float((clock[3] or "0").replace(",", "."))
    valid = minute < 60 and second < 60 and hour <= (12 if clock[4] else 24)
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4].lower() == "p")
    return text[: clock.start()], 3600 * hour + 60 * minute + second if valid else math.nan


def _time_of_day(text: str) -> float:
    """Return a cell's time of day in seconds, or NaN if it is not one. A blank is midnight."""
    if is_blank(text):
        return 0.0
    if _FRACTION.fullmatch(text):
        return round(float(text.replace(",", ".")) * _DAY)
    bare = _BARE_CLOCK.fullmatch(text)
    rest, seconds = _split_clock(f"{bare[1]}:{bare[2]}" if bare else text)
    # A workbook dates a bare time of day to the start of its calendar.
    return seconds if not rest or rest.startswith(("1899-12-3", "1900-01-01")) else math.nan


def _moments(sheet: Sheet, role: str) -> np.ndarray:
    """Return each row's date and time in seconds, counted from day 0 of `date.toordinal`."""
    column = sheet[role]
    split = [_split_clock(text) for text in column.texts]
    days = replace(column, texts=[day for day, _ in split]).changed(str)
    clock = np.array([seconds for _, seconds in split])[column.codes]
    given = sheet.table.date_order or DATE_ORDERS.get(plain(column.unit)[:4])
    orders = [given] if given else get_args(DateOrder)
    readings = {o: days.each(partial(_day, order=o), float) for o in orders}
    order = min(readings, key=lambda o: np.isnan(readings[o]).sum())
    best = readings[order]
    ordered = any(re.fullmatch(r"\d\d?\W+\d\d?\W+\d+", text) for text in days.texts)
    hint = f", read {order}" if len(orders) == 1 or ordered else ""
    sheet.refuse(
        role,
        np.isnan(best + clock),
        f"which is not a date{hint}. Write it as YYYY-MM-DD, or correct {sheet.key}.date_order.",
    )
    for other, reading in readings.items():
        if not np.isnan(reading).any():
            sheet.refuse(
                role,
                reading != best,
                f'which can be read two ways. Set {sheet.key}.date_order to "{order}" or '
                f'"{other}".',
                sheet.guess(date_order=order),
            )
    first, last = (date.fromordinal(int(day)) for day in (best.min(), best.max()))
    sheet.note(f"dates from {first} to {last}{hint if ordered else ''}.")
    return np.round(best * _DAY) + clock


def _day(text: str, order: DateOrder) -> float:
    """Return a date's day number, as `date.toordinal` counts them.

    Return NaN unless the text is a date in this order, or in a form that has only one order.
    """
    if re.fullmatch(r"\d{5}([.,]\d+)?", text, re.ASCII):
        serial = float(text.replace(",", "."))
        return _EXCEL_ZERO + serial if _SERIALS[0] <= serial < _SERIALS[1] else math.nan
    if not (match := _PARTS.fullmatch(_WEEKDAY.sub("", text)) or _UNSPACED.fullmatch(text)):
        return math.nan
    first, second, third = filter(None, match.groups())
    if (len(first) == 4 and first.isdigit()) or (order == "year-first" and second.isdigit()):
        year, month, day = first, second, third
    elif not first.isdigit() or (order == "month-first" and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    try:
        return date(_year(year), _month(month), int(day)).toordinal()
    except (ValueError, OverflowError):
        return math.nan


def _year(text: str) -> int:
    """Read a year. Two digits mean the latest such year so far, since samples lie in the past."""
    if len(text) == 2:
        return date.today().year - (date.today().year - int(text)) % 100
    return int(text) if len(text) == 4 else 0


@cache
def _month(text: str) -> int:
    for number, name in enumerate(MONTHS.split(), 1):
        if len(text) >= 3 and name.startswith(text.lower()):
            return number
    return int(text)
