"""Work out how each well stands to a limit after the last sample, once for words and tables."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from gwcv.forecast.uncertainty.limits import PASSES, WITHIN
from gwcv.report.variables import ShownVariable, band_columns

CURVE = ["scenario", "well"]
# A breach is "open" if the verdict is neither passes nor within, and "momentary" if there is only
# one time to judge. It is "over" if it ended during the record, and "again" if it ends and returns.
Course = Literal["open", "momentary", "none", "over", "on drying", "coming", "again", "already"]


def worst_moments(
    variable: ShownVariable, ahead: pd.DataFrame, answers: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each curve, for the limit that it breaks first, or else comes nearest to.

    The row is the curve's worst moment, joined to its `answers`. `size` is how far it is past the
    limit on that `side`. `since` is when it is first beyond, and `spells` how often it goes beyond.
    `is_both` marks a curve that breaks the other limit too.
    """
    sides = {"above": (variable.limit, 1), "below": (variable.lower_limit, -1)}
    parts = []
    for side, (limit, sign) in sides.items():
        if limit is None:
            continue
        own = ahead.assign(size=sign * (ahead["value"] - limit), side=side)
        curves, is_beyond = [own[key] for key in CURVE], own["size"] > 0
        begins = is_beyond & ~is_beyond.groupby(curves).shift(fill_value=False)
        own = own.assign(
            since=own["time"].where(is_beyond).groupby(curves).transform("min"),
            spells=begins.groupby(curves).transform("sum"),
            start=own.groupby(CURVE)["time"].transform("min"),
        )
        own = largest(own).merge(answers, on=CURVE)
        # A well that breaks its limit by drying has no value that shows it.
        is_unseen = own["since"].isna() & own["dries"] & (own["verdict"] == PASSES)
        last = own.get(f"last_{side}", np.nan)
        parts.append(own.assign(since=own["since"].mask(is_unseen & (last >= own["start"]), last)))
    rows = pd.concat(parts, ignore_index=True)
    rows["is_both"] = rows.groupby(CURVE)["since"].transform("count") > 1
    return rows.sort_values(["since", "size"], ascending=[True, False]).drop_duplicates(CURVE)


def largest(moments: pd.DataFrame) -> pd.DataFrame:
    """Return each curve's moment of the largest `size`. One that is always dry keeps its first."""
    return moments.sort_values("size", ascending=False, kind="stable").drop_duplicates(CURVE)


@dataclass(frozen=True)
class Breach:
    """When one well is beyond one limit in one future.

    `first` is the first time beyond it that matters to this `course`, with its 90% band from
    `earliest` to `latest`, and `last` is the last. Any may be NaN. `more` counts later spells.
    """

    course: Course
    first: float
    earliest: float
    latest: float
    last: float
    more: int

    @classmethod
    def of(cls, row: pd.Series, record_end: float, is_momentary: bool) -> Self:
        """Classify a row of `worst_moments`."""
        side, verdict = row["side"], row["verdict"]
        first, earliest, latest = (row.get(c, np.nan) for c in band_columns(f"first_{side}"))
        course: Course
        if verdict not in (PASSES, WITHIN):
            course = "open"
        elif is_momentary:
            course = "momentary"
        elif verdict == WITHIN:
            course = "none" if pd.isna(first) else "over"
        elif first > record_end:
            course = "on drying" if first == row["first_dry"] else "coming"
        elif row["since"] > row["start"]:
            course, first, earliest, latest = "again", row["since"], np.nan, np.nan
        else:
            course = "already"
        return cls(course, first, earliest, latest, row[f"last_{side}"], max(row["spells"] - 1, 0))
