"""Decide whether values pass their limits, even when wells dry, pumps stop and members fail.

A dry well has no value, but it has a range: its level has fallen at least to the bottom of its
screen. A model whose pumps fall short understates their effect, so it cannot show that a limit
is kept. A member whose run failed could have any value.
"""

from dataclasses import dataclass

import numpy as np

PASSES, WITHIN = "passes", "within"
DRIES_FIRST, PUMP_STOPS = "dries before the limit", "unknown, as a pump stops"
CONTRADICTED = "contradicted by its samples"
OUTVOTED = "likely to pass"
NO_REFERENCE = "dry at the reference time"
# A chance is quoted only if the undecided members could move it by no more than it is rounded to.
_MOST_UNDECIDED = 0.01


@dataclass(frozen=True)
class DryRange:
    """The least and the most that each row's value can be when its well is dry."""

    least: np.ndarray
    most: np.ndarray

    @classmethod
    def of(cls, variable: np.ndarray, level: np.ndarray, reference: np.ndarray) -> "DryRange":
        """Work out each row's range from the `level` at which its well dries.

        Drawdown and head change are measured from the `reference` head.
        """
        falling = [variable == "head", variable == "head_change"]
        most = np.select(falling, [level, level - reference], np.nan)
        least = np.where(variable == "drawdown", reference - level, np.nan)
        return cls(np.fmax(least, -np.inf), np.fmin(most, np.inf))

    def take(self, rows: np.ndarray) -> "DryRange":
        return DryRange(self.least[rows], self.most[rows])

    def less(self, base: np.ndarray) -> "DryRange":
        """Return the range of a change from these values. Where they are NaN, nothing is known."""
        return DryRange(np.fmax(self.least - base, -np.inf), np.fmin(self.most - base, np.inf))

    def reached(self, values: np.ndarray) -> np.ndarray:
        """Mark the values that have fallen past the level at which their well dries."""
        return (np.isfinite(self.least) & (values > self.least)) | (
            np.isfinite(self.most) & (values < self.most)
        )


@dataclass(frozen=True)
class Limits:
    """Each row's upper and lower limit, NaN where it has none, and its range when dry.

    Where a row `has_screen`, its well is dry throughout that range, even if its cell is wet.
    """

    upper: np.ndarray
    lower: np.ndarray
    if_dry: DryRange
    has_screen: np.ndarray

    def take(self, rows: np.ndarray) -> "Limits":
        return Limits(
            self.upper[rows], self.lower[rows], self.if_dry.take(rows), self.has_screen[rows]
        )

    @property
    def apply(self) -> np.ndarray:
        return ~(np.isnan(self.upper) & np.isnan(self.lower))

    def is_dry(self, values: np.ndarray) -> np.ndarray:
        if not self.has_screen.any():
            return np.isnan(values)
        return np.isnan(values) | (self.has_screen & self.if_dry.reached(values))

    def ranges(self, values: np.ndarray, dry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the most that each value can be, if those marked are dry."""
        if not dry.any():
            return values, values
        return np.where(dry, self.if_dry.least, values), np.where(dry, self.if_dry.most, values)

    def passed(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mark the values that are sure to pass a limit, and those that might."""
        least, most = self.ranges(values, np.isnan(values))
        sure = (least > self.upper) | (most < self.lower)
        least, most = self.ranges(values, self.is_dry(values))
        return sure, sure | (most > self.upper) | (least < self.lower)


def chance_range(
    sure: np.ndarray, possible: np.ndarray, failed: np.ndarray, short: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the most that each row's chance of passing a limit can be.

    `sure` and `possible` are [member, row], and `failed` and `short` are by member.
    """
    return (sure & ~failed[:, None]).mean(0), (possible | (failed | short)[:, None]).mean(0)


def quotable(least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Return the upper end of a chance's range, or NaN if the range is too wide to quote."""
    return np.where(most - least <= _MOST_UNDECIDED * (1 + 1e-9), most, np.nan)
