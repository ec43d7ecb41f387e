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
    variable: ShownVariable, curves: pd.DataFrame, answers: pd.DataFrame, record_end: float
) -> pd.DataFrame:
    """Return a row for each curve, for the limit that it breaks first, or else comes nearest to.

    The row is the curve's worst moment that `is_ahead`, joined to its `answers`. `size` is how far
    it is past the limit on that `side`. `since` is when the first spell beyond it that reaches past
    the record begins, and `spells` counts those. `is_both` marks a breach of the other limit too.
    """
    sides = {"above": (variable.limit, 1), "below": (variable.lower_limit, -1)}
    parts, keys = [], [curves[key] for key in CURVE]
    for side, (limit, sign) in sides.items():
        if limit is None:
            continue
        size, time = sign * (curves["value"] - limit), curves["time"]
        before, then = size.groupby(keys).shift(), time.groupby(keys).shift()
        begins = (size > 0) & ~(before > 0)
        crossed = (then + (time - then) * before / (before - size)).fillna(time)
        began = crossed.where(begins).groupby(keys).ffill().where((size > 0) & curves["is_ahead"])
        spells = began.groupby(keys).agg(since="min", spells="nunique")
        own = largest(curves.assign(size=size, side=side)[curves["is_ahead"]])
        own = own.join(spells, on=CURVE).merge(answers, on=CURVE)
        # A well may be beyond its limit while dry, which only its answers show.
        first, last = (own.get(f"{end}_{side}", np.nan) for end in ("first", "last"))
        is_unseen = own["dries"] & (own["verdict"] == PASSES) & (last > record_end)
        parts.append(own.assign(since=own["since"].mask(is_unseen, first)))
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
    `earliest` to `latest`, and `last` is the last. Any may be NaN. `more` counts later spells. Only
    if it `is_traced` do those two tell the rest: a well that dries, or breaks both limits, may not.
    """

    course: Course
    first: float
    earliest: float
    latest: float
    last: float
    more: int
    is_traced: bool

    @classmethod
    def of(cls, row: pd.Series, record_end: float, is_steady: bool) -> Self:
        """Classify a row of `worst_moments`."""
        side, verdict = row["side"], row["verdict"]
        first, earliest, latest = (row.get(c, np.nan) for c in band_columns(f"first_{side}"))
        course: Course
        if verdict not in (PASSES, WITHIN):
            course = "open"
        elif is_steady or row["time"] <= record_end:
            course = "momentary"
        elif verdict == WITHIN:
            course = "none" if pd.isna(first) else "over"
        elif first > record_end:
            course = "on drying" if first == row["first_dry"] else "coming"
        elif row["since"] > record_end:
            course, first, earliest, latest = "again", row["since"], np.nan, np.nan
        else:
            course = "already"
        more, is_traced = max(row["spells"] - 1, 0), not (row["dries"] or row["is_both"])
        return cls(course, first, earliest, latest, row[f"last_{side}"], more, is_traced)
