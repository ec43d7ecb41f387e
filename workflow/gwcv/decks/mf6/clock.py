"""Stress periods and time steps, which every model of a simulation shares."""

from collections.abc import Sequence

import numpy as np

from gwcv.decks.fortran import Edit
from gwcv.decks.mf6.blocks import Package, bare
from gwcv.decks.mf6.simulation import Model, Simulation
from gwcv.decks.timing import Period, continued, geometric_steps

_TIME_UNITS = ("seconds", "minutes", "hours", "days", "years")
Row = tuple[float, int, float]


class Clock:
    """`rows` holds each period's length, step count and multiplier.

    Where MODFLOW adapts the steps (ATS), they are not known ahead, and a period counts as one.
    """

    def __init__(self, simulation: Simulation) -> None:
        self.package = package = simulation.timing
        unit = "".join(package.options.get("TIME_UNITS", [])[:1]).lower()
        self.unit = unit if unit in _TIME_UNITS else ""
        count, table = int(package.real("DIMENSIONS", "NPER", 1)), package.block("PERIODDATA")
        self.rows: list[Row] = [
            (table.real(line, 0), int(table.real(line, 1)), table.real(line, 2))
            for line in table.lines[:count]
        ]
        if len(self.rows) != count or count < 1:
            raise table.error(f"there are {len(self.rows)} periods, but NPER is {count}")
        if any(length < 0 or steps < 1 or growth <= 0 for length, steps, growth in self.rows):
            raise table.error("each period needs a length, a step and a positive multiplier")
        self.adaptive: set[int] = set()
        if "ATS6" in package.options:
            table = Package(package.options["ATS6"][1], package.texts).block("PERIODDATA")
            self.adaptive = {int(table.real(line, 0)) - 1 for line in table.lines}

    def periods(self, flow: Model) -> tuple[Period, ...]:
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
        """Stop after some steps of the period `last`, and leave all of those as they are."""
        rows = self.rows[: last + 1]
        if steps < len(periods[last].steps):
            rows[last] = float(periods[last].steps[:steps].sum()), steps, rows[last][2]
        return self._rewritten(rows)

    def extended(self, periods: Sequence[Period], until: float) -> list[Edit]:
        steps, own = continued(periods, until), len(periods[-1].steps)
        _, count, growth = self.rows[-1]
        if len(periods) - 1 in self.adaptive:
            rows = [(float(steps.sum()), count, growth)]
        elif own > 1 and growth < 1:
            # Shrinking steps cannot carry on, so equal ones follow in a period of their own.
            rows = [self.rows[-1], (float(steps[own:].sum()), len(steps) - own, 1.0)]
        else:
            rows = [(float(steps.sum()), len(steps), growth if own > 1 else 1.0)]
        return self._rewritten(self.rows[:-1] + [row for row in rows if row[1]])

    def _rewritten(self, rows: list[Row]) -> list[Edit]:
        return [
            self.package.block("DIMENSIONS").replaced([["NPER", str(len(rows))]]),
            self.package.block("PERIODDATA").replaced([list(map(repr, row)) for row in rows]),
        ]


def without_later_periods(models: Sequence[Model], count: int) -> list[Edit]:
    """Remove period blocks that never act, before a longer run wakes them."""
    packages = {package.file: package for model in models for package in model.packages}
    return [
        (block.whole, "")
        for package in packages.values()
        for block in package.named("PERIOD")
        if block.period >= count
    ]


def following_series(models: Sequence[Model]) -> list[str]:
    """The files whose values follow a time series."""
    packages = [package for model in models for package in model.packages]
    packages += [
        Package(package.options[kind][1], package.texts)
        for package in packages
        for kind in ("TVK6", "TVS6")
        if kind in package.options
    ]
    packages += [
        Package(line[3], package.texts)
        for package in packages
        for line in package.lines("FILEINPUT")
    ]
    return [package.file for package in packages if {"TS6", "TAS6"} & package.options.keys()]
