"""How the report shows model time, in text and on axes."""

from datetime import datetime
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from gwcv.report.formatting import NONE, Cell, number, span, with_unit
from gwcv.results.reading import Results
from gwcv.study.calendar import Calendar
from gwcv.study.schema import SCHEMES_BY_TIME

_DAY = 86400
# Over a longer span than this, a forecast's day of the month would be false precision.
_MANY_YEARS = 5 * 365.25 * _DAY
# These are not taken from the system, whose language may differ from the report's.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Timeline:
    """A study's times, shown as dates if it has a start date and otherwise as model time.

    A timeline that `is_timeless` is for a PEST setup's observations that have no time.
    """

    def __init__(self, results: Results, is_timeless: bool = False) -> None:
        start = results.summary["start"]
        self.results = results
        self.start = datetime.fromisoformat(start) if start else None
        calendar = Calendar(self.start, results.summary["units"]["time"])
        self.seconds, self.words = calendar.seconds, calendar.spoken
        self.steady, self.is_timeless = results.summary["steady"] or is_timeless, is_timeless
        self.split_by_date = results.summary["scheme"] in SCHEMES_BY_TIME
        self.leaves_wells_out = results.summary["scheme"] == "wells-and-times"
        self.label = "Date" if start else with_unit(results, "Model time", "time")
        ends = results.curve["time"].max(), results.scenario_curves["time"].max()
        self.end = float(np.nanmax(ends))
        self.record_end = float(results.samples["time"].max())
        self.looks_ahead = not self.steady and self.end > self.record_end
        self._in_days = self.end * self.seconds > 30 * _DAY
        self.is_in_months = bool(start) and self.end * self.seconds > _MANY_YEARS

    def cell(self, time: float) -> Cell:
        """Format a time, to the day if the curves last over 30 days."""
        if np.isnan(time):
            return Cell(NONE, None)
        if not self.start:
            return number(time)
        moment = self.words(time)
        return Cell(moment[:10] if self._in_days else moment, moment)

    def band(self, first: float, last: float) -> Cell:
        return span(self.cell(first), self.cell(last))

    def title(self, time: float) -> str:
        """Return a time as a panel's title, such as "2030-01-01", "day 365" or "steady state"."""
        if self.steady:
            return "steady state"
        unit = self.results.summary["units"]["time"]
        if self.start:
            return self.cell(time)
        return f"{unit.removesuffix('s') or 'time'} {time:,.7g}"

    def roughly(self, time: float) -> Cell:
        """Format a time for a client, such as "Apr 2031", "2024-03-05" or "day 365"."""
        cell = self.cell(time)
        if self.is_in_months and not self.steady:
            return Cell(f"{_MONTHS[int(cell[5:7]) - 1]} {cell[:4]}", *cell.values)
        if not self.start:
            time = round(time) if time >= 100 else float(f"{time:.3g}")
        return Cell(self.title(time), *cell.values)

    def when(self, time: float) -> str:
        """Return a time as part of a sentence, such as "in Apr 2031" or "at day 365"."""
        if self.is_timeless:
            return ""
        word = "at" if self.steady or not self.start else "in" if self.is_in_months else "on"
        return f"{word} {self.roughly(time)}"

    def horizon(self, end: float) -> str:
        """Give the end of a forecast as it follows "by", such as "2040"."""
        return self.cell(end)[:4] if self.is_in_months else self.roughly(end)

    def not_by(self, end: float) -> Cell:
        """Say that something does not happen in a forecast that stops at `end`."""
        return Cell(f"not by {self.horizon(end)}", None)

    def end_of(self, scenario: str) -> float:
        """Return the last time of a scenario, or of the base forecast if the name is blank."""
        curves = self.results.scenario_curves
        own = curves[curves["scenario"] == scenario] if scenario else self.results.curve
        return float(own["time"].max())

    def heading(self, event: str) -> str:
        """Return the column heading for an event's time, such as "Peak date"."""
        return f"{event} date" if self.start else with_unit(self.results, f"{event} time", "time")

    def place(self, time: Any) -> np.ndarray:
        """Convert model times to positions on a time axis."""
        time = np.asarray(time, float)
        return dates.date2num(self.start) + time * self.seconds / _DAY if self.start else time

    def mark(self, panel: Axes, first: float, last: float, ticks: int = 5) -> None:
        """Make a panel's x axis span these times, with date ticks if the study has dates."""
        margin = 0.02 * (last - first) or 1.0
        panel.set_xlim(*self.place([first - margin, last + margin]))
        if self.start:
            locator = dates.AutoDateLocator(minticks=2, maxticks=ticks)
            panel.xaxis.set_major_locator(locator)
            panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))

    def first_later_tests(self) -> np.ndarray:
        """Return the first time that each fold tests after its training ends."""
        folds, tested = self.results.folds.set_index("fold"), self.results.held_out
        later = tested[tested["time"] > tested["fold"].map(folds["train_until"])]
        first = later.groupby("fold")["time"].min().reindex(folds.index)
        return first.fillna(folds["test_from"]).to_numpy()

    def periods(self, forecast_end: float) -> dict[str, tuple[float, float]]:
        """Return the start and end of each named period, from time zero to the forecast's end.

        Training and test are separate periods only where the folds are split by date alone.
        """
        samples, folds = self.results.samples, self.results.folds
        if self.split_by_date and not self.leaves_wells_out:
            ends = {"training": folds["train_until"].min(), "test": folds["test_until"].max()}
        else:
            ends = {"sampled": samples["time"][samples["role"] != "hold-out"].max()}
        if (samples["role"] == "hold-out").any():
            ends["hold-out"] = samples["time"].max()
        ends["forecast"] = forecast_end
        found, begin = {}, 0.0
        for name, end in ends.items():
            if end > begin:
                found[name], begin = (begin, end), end
        return found
