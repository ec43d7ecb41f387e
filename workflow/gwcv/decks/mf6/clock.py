"""Read and change the stress periods and time steps, which all a simulation's models share."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import get_args

import numpy as np

from gwcv.aquifer.timing import Period, further_steps, geometric_steps, period_ends
from gwcv.decks.mf6.blocks import Package, bare
from gwcv.decks.mf6.simulation import Mf6Model, Simulation
from gwcv.decks.text.fortran import Edit
from gwcv.study.calendar import TimeUnit

# The options that say what a model time means.
CALENDAR_OPTIONS = ("TIME_UNITS", "START_DATE_TIME")
_MOST_STEPS = 10_000_000
_DATE_AND_TIME = re.compile(
    r"(?P<date>.+?)(?:[T ](?P<time>\d\d?:\d\d(?::\d\d)?)(?:\.\d+)? ?(?P<half>[AP]M)?"
    r"(?: ?(?:Z|UTC|[+-]\d\d:?\d*))?)?"
)
_DATE_FORMS = ("%Y-%m-%d", "%Y-%m", "%Y", "%m-%d-%Y", "%d-%m-%Y", "%d-%b-%Y", "%b-%d-%Y")
PeriodRow = tuple[float, int, float]


class Clock:
    """The contents of the TDIS package. `rows` holds each period's length, steps and multiplier.

    Where MODFLOW adapts the steps (ATS), they are not known ahead, and a period counts as one step.
    """

    def __init__(self, simulation: Simulation) -> None:
        self.package = package = simulation.timing
        unit = "".join(package.options.get("TIME_UNITS", [])[:1]).lower()
        self.unit = unit if unit in get_args(TimeUnit) else ""
        count, table = package.count("NPER", 1), package.block("PERIODDATA")
        self.rows: list[PeriodRow] = []
        total = 0
        for line in table.lines[:count]:
            length, steps, growth = table.real(line, 0), table.integer(line, 1), table.real(line, 2)
            if length < 0 or growth <= 0:
                raise table.error("each period needs a length and a positive multiplier", line)
            if (total := total + steps) > _MOST_STEPS:
                raise table.error(f"gwcv takes at most {_MOST_STEPS:,} time steps", line)
            self.rows.append((length, steps, growth))
        if len(self.rows) != count:
            raise table.error(f"there are {len(self.rows)} periods, but NPER is {count}")
        self._adapting = [Package(file, package.texts) for file in package.input_files("ATS6")]
        self.adaptive: set[int] = set()
        for adapting in self._adapting:
            table = adapting.block("PERIODDATA")
            self.adaptive = {table.integer(line, 0) - 1 for line in table.lines}

    def periods(self, flow: Mf6Model) -> tuple[Period, ...]:
        """Return each period's steps, and whether the flow model is steady in it."""
        storage = flow.having("STO6")
        stated = {
            block.period: bare(block.lines[-1][0]) == "STEADY-STATE"
            for package in storage
            for block in package.named("PERIOD")
            if block.lines
        }
        periods, steady = [], not storage
        for n, row in enumerate(self.rows):
            steady = stated.get(n, steady)
            steps = np.array(row[:1]) if n in self.adaptive else geometric_steps(*row)
            periods.append(Period(steps, steady))
        return tuple(periods)

    def ending(self, periods: Sequence[Period], last: int, steps: int) -> list[Edit]:
        """Return the edits that stop the run after `steps` steps of the period `last`.

        Those steps keep their lengths.
        """
        rows = self.rows[: last + 1]
        if steps < len(periods[last].steps):
            rows[last] = float(periods[last].steps[:steps].sum()), steps, rows[last][2]
        return self.rewritten(rows)

    def extended(self, periods: Sequence[Period], until: float, has_transport: bool) -> list[Edit]:
        """Return the edits that add a period, whose steps carry on to at least `until`."""
        length, count, growth = self.rows[-1]
        if not length:
            # Steps of no length would never arrive.
            row = until - float(period_ends(periods)[-1]), 1, 1.0
            if has_transport or not periods[-1].steady:
                # MODFLOW can solve only steady flow in no time, so the held period takes its place.
                return self.rewritten([*self.rows[:-1], row])
        elif not len(steps := further_steps(periods, until)):
            return []
        elif len(periods) - 1 in self.adaptive:
            row = float(steps.sum()), count, growth
        else:
            # Shrinking steps cannot carry on, so equal ones follow them.
            row = float(steps.sum()), len(steps), max(growth, 1.0) if count > 1 else 1.0
        return self.rewritten([*self.rows, row]) + self._adapting_once_more()

    def _adapting_once_more(self) -> list[Edit]:
        """Return the edits that make one more period adapt its steps just if the last one does."""
        count = len(self.rows)
        if not {count - 1, count} & self.adaptive:
            return []
        package = self._adapting[-1]
        table = package.block("PERIODDATA")
        rules = {table.integer(line, 0): line[1:] for line in table.lines}
        # A rule that was left over from a longer run must stay idle.
        if idle := rules.pop(count + 1, None):
            rules.setdefault(count + 2, idle)
        if count in rules:
            rules[count + 1] = rules[count]
        return [
            package.block("DIMENSIONS").replaced([["MAXATS", str(len(rules))]]),
            table.replaced([str(period), *rules[period]] for period in sorted(rules)),
        ]

    def rewritten(self, rows: list[PeriodRow]) -> list[Edit]:
        """Return the edits that put these periods in place of the deck's."""
        return [
            self.package.block("DIMENSIONS").replaced([["NPER", str(len(rows))]]),
            self.package.block("PERIODDATA").replaced([list(map(repr, row)) for row in rows]),
        ]


def start_date(timing: Package) -> datetime | None:
    """Read START_DATE_TIME. MODFLOW takes any text there, so an unclear date gives None.

    A time zone is dropped, as it is from samples.
    """
    text = " ".join(map(bare, timing.options.get("START_DATE_TIME", [])))
    if not (parts := _DATE_AND_TIME.fullmatch(text)):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text).replace(tzinfo=None)
    clock = f"{parts['time'] or '0:00'}:00".split(":")[:3]
    stated = f"{re.sub('[/. ]', '-', parts['date'])} {':'.join(clock)}{parts['half'] or ''}"
    readings = set()
    for form in _DATE_FORMS:
        with suppress(ValueError):
            hours = "%I:%M:%S%p" if parts["half"] else "%H:%M:%S"
            readings.add(datetime.strptime(stated, f"{form} {hours}"))
    # 3/4/2020 may be in March or in April.
    return readings.pop() if len(readings) == 1 else None


def without_later_periods(models: Sequence[Mf6Model], count: int) -> list[Edit]:
    """Return the edits that remove period blocks that never act, but would in a longer run."""
    packages = {package.file: package for package in input_packages(models)}
    return [
        (block.whole, "")
        for package in packages.values()
        for block in package.named("PERIOD")
        if block.period >= count
    ]


def input_packages(models: Sequence[Mf6Model]) -> list[Package]:
    """List the models' packages, and the files with period blocks that those name in turn."""
    packages = [package for model in models for package in model.packages]
    named = [file for p in packages for kind in ("TVK6", "TVS6") for file in p.input_files(kind)]
    named += [file for package in packages for file in package.input_files("", "FILEINPUT")]
    return packages + [Package(file, models[0].texts) for file in named]


def following_series(models: Sequence[Mf6Model]) -> list[str]:
    """List the files whose values follow a time series."""
    return [p.file for p in input_packages(models) if {"TS6", "TAS6"} & p.options.keys()]
