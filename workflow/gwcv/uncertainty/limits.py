"""Whether values pass their limits, when some wells are dry and some members have failed.

A dry well has no value, but it has a range: its level has fallen at least to the bottom of its
screen. A member whose run failed could have any value.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from gwcv.study.schema import Study

PASSES, WITHIN, DRIES_FIRST = "passes", "within", "dries before the limit"
# A chance is quoted only if the undecided members could move it by no more than it is rounded to.
_MOST_UNDECIDED = 0.01


@dataclass(frozen=True)
class DryRange:
    """The least and the most that each row's value can be when its well is dry."""

    least: np.ndarray
    most: np.ndarray

    @classmethod
    def of(cls, variable: np.ndarray, level: np.ndarray, reference: np.ndarray) -> "DryRange":
        """By row: `level` is where the well dries, and drawdown is measured from `reference`."""
        most = np.select(
            [variable == "head", variable == "head_change"], [level, level - reference], np.nan
        )
        least = np.where(variable == "drawdown", reference - level, np.nan)
        return cls(
            np.where(np.isnan(least), -np.inf, least), np.where(np.isnan(most), np.inf, most)
        )

    def less(self, base: np.ndarray) -> "DryRange":
        """The range of a change from these values. Where they are NaN, nothing is known."""
        return DryRange(np.fmax(self.least - base, -np.inf), np.fmin(self.most - base, np.inf))


@dataclass(frozen=True)
class Limits:
    """Each row's upper and lower limit, NaN where it has none, and its range when dry."""

    upper: np.ndarray
    lower: np.ndarray
    least_if_dry: np.ndarray
    most_if_dry: np.ndarray

    @classmethod
    def of(cls, study: Study, variable: np.ndarray, dry: DryRange) -> "Limits":
        upper, lower = (_by_row(own, variable) for own in (study.limits, study.lower_limits))
        return cls(upper, lower, dry.least, dry.most)

    def take(self, rows: np.ndarray) -> "Limits":
        return Limits(*(getattr(self, part.name)[rows] for part in fields(self)))

    @property
    def apply(self) -> np.ndarray:
        return ~(np.isnan(self.upper) & np.isnan(self.lower))

    def ranges(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each value can be."""
        dry = np.isnan(values)
        return np.where(dry, self.least_if_dry, values), np.where(dry, self.most_if_dry, values)

    def passed(
        self, values: np.ndarray, failed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which values are sure to pass a limit, and which might. Members are on the first axis."""
        least, most = self.ranges(values)
        if failed is not None:
            least[failed], most[failed] = -np.inf, np.inf
        sure = (least > self.upper) | (most < self.lower)
        return sure, (most > self.upper) | (least < self.lower)


def _by_row(limits: Mapping[str, float], variable: np.ndarray) -> np.ndarray:
    found = np.full(variable.shape, np.nan)
    for name, limit in limits.items():
        found[variable == name] = limit
    return found


def quotable(least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """A chance that is known to lie between these: the more cautious end, or NaN if they differ."""
    return np.where(most - least <= _MOST_UNDECIDED * (1 + 1e-9), most, np.nan)
