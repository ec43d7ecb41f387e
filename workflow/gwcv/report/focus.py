"""Choose the variables, wells and moments that the first page speaks of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gwcv.forecast.uncertainty.limits import CONTRADICTED, PASSES, WITHIN
from gwcv.forecast.uncertainty.spread import BAND
from gwcv.report.breaches import CURVE, largest, worst_moments
from gwcv.report.spotlight import Spotlight
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, disagreements, reported
from gwcv.results.columns import all_curves, curves_ahead
from gwcv.results.reading import Results
from gwcv.results.summary import ReportSummary

# The first page has room for about this many rows. Every limit and future gets one, up to the most.
_USUAL_ROWS, _MOST_ROWS, _MOST_WELLS = 6, 12, 5
_FEW_VARIABLES, _FEW_NAMED = 3, 3
# A well is at risk if a breach lies within its 90% band.
AT_RISK = BAND[0]


@dataclass(frozen=True)
class Topic:
    """One variable on the first page.

    `every` has a row for each future and well, with the most important first. It is the forecast at
    the moment that matters, joined to the well's row of answers.csv, and has these columns too:

    - `size`: how much that moment matters. It is the value, the change, or the gap to a limit.
    - `dries`: whether the well is dry at any time ahead.
    - `is_asked`: whether the study names the well, or it is a point with no samples.
    - `is_past`: whether it has been beyond a limit during the record, and will be later.
    - With a limit, those of `worst_moments`.

    `rows` are those that there is room for. A topic `is_change` if it is about what the scenarios
    change, and not about the values.
    """

    variable: ShownVariable
    timeline: Timeline
    every: pd.DataFrame
    rows: pd.DataFrame
    is_change: bool


@dataclass(frozen=True)
class Focus:
    """What the first page shows of some results."""

    spotlight: Spotlight

    @property
    def results(self) -> Results:
        return self.spotlight.results

    @property
    def settings(self) -> ReportSummary:
        """The study's [report] table, which the results of earlier versions lack."""
        return self.results.summary.get("report", ReportSummary(title="", author="", wells=[]))

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.results)

    @cached_property
    def topics(self) -> list[Topic]:
        """Every variable that has a limit, and then a few of the others."""
        variables = sorted(reported(self.results), key=self._place_among_named)
        limited = [own for own in variables if own.limits]
        others = [own for own in variables if not own.limits and "pest" not in self.results.summary]
        if limited:
            # Heads are forecast whenever they were sampled, though the limit shows what was asked.
            others = [v for v in others if v.name != "head" or self._place_among_named(v) < np.inf]
        shown = limited + others[: max(_FEW_VARIABLES - len(limited), 0)]
        scenarios = len(self.results.summary["scenarios"])
        groups = sum(scenarios + 1 if own.limits else scenarios or 1 for own in shown)
        # A model that is plainly wrong needs the room to say so.
        room = _USUAL_ROWS - 2 * bool(disagreements(self.results))
        each = int(np.clip(room // max(groups, 1), 1, _MOST_WELLS))
        topics = (self._topic(own, each, groups > _MOST_ROWS) for own in shown)
        return [own for own in topics if len(own.rows)]

    @cached_property
    def wells(self) -> list[str]:
        """The wells in the first page's tables, with the most important first."""
        return list(dict.fromkeys(well for own in self.topics for well in own.rows["well"]))

    def _place_among_named(self, variable: ShownVariable) -> float:
        wells = set(variable.of(self.results.answers)["well"])
        return next((n for n, well in enumerate(self.settings["wells"]) if well in wells), np.inf)

    def _topic(self, variable: ShownVariable, each: int, is_crowded: bool) -> Topic:
        curves, timeline = self._curves(variable), Timeline(self.results, variable.is_timeless)
        is_change = bool(self.results.summary["scenarios"]) and not variable.limits
        # A level, such as a head, has no worse side, and is given at the end of the forecast.
        is_level = not (is_change or variable.limits or variable.peaks)
        if is_change:
            curves = curves[curves["scenario"] != ""]
        elif is_level:
            curves = curves[curves["time"] == curves["time"].max()]
        is_dry = curves["value"].isna() & curves["is_ahead"]
        curves = curves.assign(
            dries=is_dry.groupby([curves[key] for key in CURVE]).transform("any")
        )
        ahead = curves[curves["is_ahead"]]
        answers = variable.of(self.results.answers).astype({"scenario": object})
        answers = answers.fillna({"scenario": ""}).drop(columns="variable")
        if variable.limits:
            every = _with_bands_of_extremes(
                worst_moments(variable, curves, answers, timeline.record_end)
            )
        else:
            size = ahead["change"].abs() if is_change else ahead["value"]
            every = largest(ahead.assign(size=size)).merge(answers, on=CURVE)
            if not (is_change or is_level):
                every = _with_bands_of_extremes(every.assign(side="above"))
        every = self._ranked(every, timeline, is_level)
        futures = ["", *(own["name"] for own in self.results.summary["scenarios"])]
        futures = ["", *self.spotlight.scenarios] if is_crowded else futures
        rows = pd.concat([_leading(every, own, each, self.settings["wells"]) for own in futures])
        rows = rows.sort_values("size", ascending=False) if is_level else rows
        return Topic(variable, timeline, every, rows.reset_index(drop=True), is_change)

    def _curves(self, variable: ShownVariable) -> pd.DataFrame:
        """Return each future's curves, and mark the part that `is_ahead` and so is judged."""
        results = self.results
        curves = all_curves(variable.of(results.curve), variable.of(results.scenario_curves))
        if "pest" not in results.summary:
            is_ahead = curves_ahead(curves, results.samples)
        else:
            # A series whose forecasts all lie within the record is judged by those.
            is_forecast = curves["observation"].isin(results.forecast["observation"])
            later = is_forecast & (curves["time"] > self.timeline.record_end)
            is_ahead = later | (is_forecast & ~later.groupby(curves["well"]).transform("any"))
        return curves.assign(is_ahead=is_ahead).astype({"scenario": object})

    def _ranked(self, every: pd.DataFrame, timeline: Timeline, is_level: bool) -> pd.DataFrame:
        """Put first the named wells, then those that are at risk or have no samples.

        The rest go by size, or else span the range if the variable `is_level`.
        """
        verdict, is_point = every["verdict"], ~every["well"].isin(self.results.samples["well"])
        first = every.reindex(columns=["first_above", "first_below"]).min(axis="columns")
        is_past = (verdict == PASSES) & (first <= timeline.record_end) & timeline.looks_ahead
        is_past &= every["time"] > timeline.record_end
        is_safe = verdict.isna() | ((verdict == WITHIN) & ~(every["chance_upper"] >= AT_RISK))
        is_safe &= ~every["dries"]
        place = pd.Series({well: n for n, well in enumerate(self.settings["wells"])}, dtype=float)
        tiers = [verdict == CONTRADICTED, is_point & ~is_safe, ~is_safe & ~is_past, is_point]
        keys = {
            "named": every["well"].map(place),
            "tier": np.select([*tiers, is_past], range(len(tiers) + 1), len(tiers) + 1),
            "next": first.where((verdict == PASSES) & ~is_past),
            "unlikely": -every["chance_upper"].round(2),
            "small": _evenly(every) if is_level else -every["size"],
        }
        order = pd.DataFrame(keys).sort_values(list(keys), kind="stable").index
        is_asked = is_point | keys["named"].notna()
        return every.assign(is_asked=is_asked, is_past=is_past, tier=keys["tier"]).loc[order]


def leading_forecasts(results: Results) -> pd.DataFrame:
    """Return a PEST setup's rows that ++forecasts names, or else the last of each series."""
    forecast = results.forecast.set_index("observation", drop=False)
    if names := results.summary["pest"]["forecasts"]:
        return forecast.loc[names]
    last = forecast.drop_duplicates(["variable", "well"], keep="last")
    # A series that is always zero, such as an idle term of a water budget, comes last.
    return last.sort_values("value", key=lambda values: values == 0, kind="stable")


def _with_bands_of_extremes(every: pd.DataFrame) -> pd.DataFrame:
    """Give each highest or lowest value the band of that extreme, whenever it may come.

    That is the band which agrees with the chance. Results of earlier versions lack it, and keep the
    band of the moment.
    """
    for side, name in (("above", "peak_ahead"), ("below", "lowest_ahead")):
        if "lower" in every and name in every:
            same = (every["side"] == side) & np.isclose(every["value"], every[name], atol=0)
            for end in ("lower", "upper"):
                every = every.assign(**{end: every[end].mask(same, every[f"{name}_{end}"])})
    return every


def _evenly(every: pd.DataFrame) -> np.ndarray:
    """Rank wells so that any first few span their range: the ends, the middle, the quarters..."""
    places = every["size"].rank(ascending=False, method="first").to_numpy() - 1
    last = int(np.nan_to_num(places).max(initial=0))
    steps = (np.linspace(0, last, 2**n + 1).round() for n in range(last.bit_length() + 1))
    order = pd.unique(np.concatenate(list(steps)))
    return pd.Series(range(len(order)), order).reindex(places).to_numpy()


def _leading(every: pd.DataFrame, scenario: str, count: int, named: list[str]) -> pd.DataFrame:
    """Return one future's rows. The first few wells that the study names may exceed the `count`.

    The rest are the same wells in every future, so that they can be compared, unless that would
    leave out a worse case of this future's own.
    """
    own = every[every["scenario"] == scenario].set_index("well", drop=False)
    others, order = own[~own.index.isin(named)], pd.Index(every["well"].unique())
    first = own.index[own.index.isin(named)].tolist()[: max(count, _FEW_NAMED)]
    room = max(count - len(first), 0)
    wells = order[order.isin(others.index)].tolist()
    kinds = others[["tier", "verdict"]].astype(str).agg(" ".join, axis="columns")
    if len(wells) and kinds.iloc[0] not in set(kinds[wells[:room]]):
        wells.insert(0, others.index[0])
    if others["verdict"].isna().all() and others["size"].notna().any():
        # With no limit, the well with the largest value or change is the next to have a row.
        wells.insert(1, others["size"].idxmax())
    return own.loc[order[order.isin([*first, *list(dict.fromkeys(wells))[:room]])]]
