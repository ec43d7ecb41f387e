"""Choose the variables, wells and moments that the first page speaks of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gwcv.forecast.uncertainty.limits import CONTRADICTED, PASSES, WITHIN
from gwcv.forecast.uncertainty.spread import BAND
from gwcv.report.spotlight import Spotlight
from gwcv.report.variables import ShownVariable, disagreements, reported
from gwcv.results.columns import all_curves, curves_ahead
from gwcv.results.reading import Results

_KEYS = ["scenario", "well"]
# The first page has room for about this many rows. Every limit and future gets one, up to the most.
_USUAL_ROWS, _MOST_ROWS, _MOST_WELLS = 6, 12, 5
_MOST_WITHOUT_LIMITS, _FEW_NAMED = 3, 3


@dataclass(frozen=True)
class Topic:
    """One variable on the first page.

    `every` has a row for each future and well, with the most important first: the forecast at the
    moment that matters, and the well's row of answers.csv. It also says if the well `dries`, and
    when it is beyond a limit `again`. `rows` are those that there is room for. A topic `is_change`
    if it is about what the scenarios change, and not about the values.
    """

    variable: ShownVariable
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
    def named(self) -> list[str]:
        """The wells that the study asks to have first."""
        summary = self.results.summary
        return summary["report"]["wells"] if "report" in summary else []

    @cached_property
    def record_end(self) -> float:
        return float(self.results.samples["time"].max())

    @cached_property
    def topics(self) -> list[Topic]:
        """Every variable that has a limit, and then a few of the others."""
        variables = reported(self.results)
        limited = [own for own in variables if own.limits]
        others = [own for own in variables if not own.limits]
        if "pest" in self.results.summary:
            others = []
        elif limited:
            # Heads are forecast whenever they were sampled, though the limit shows what was asked.
            others = [own for own in others if own.name != "head" or self._is_named(own)]
        shown = limited + others[: max(_MOST_WITHOUT_LIMITS - len(limited), 0)]
        scenarios = len(self.results.summary["scenarios"])
        groups = sum(scenarios + 1 if own.limits else scenarios or 1 for own in shown)
        # A model that is plainly wrong needs the room to say so.
        room = _USUAL_ROWS - 2 * bool(disagreements(self.results))
        each = int(np.clip(room // max(groups, 1), 1, _MOST_WELLS))
        return [self._topic(own, each, groups > _MOST_ROWS) for own in shown]

    @cached_property
    def wells(self) -> list[str]:
        """The wells in the first page's tables, with the most important first."""
        return list(dict.fromkeys(well for own in self.topics for well in own.rows["well"]))

    def _is_named(self, variable: ShownVariable) -> bool:
        return bool(variable.of(self.results.answers)["well"].isin(self.named).any())

    def _topic(self, variable: ShownVariable, each: int, is_crowded: bool) -> Topic:
        ahead = self._curves_ahead(variable)
        is_change = "change" in ahead and not variable.limits and ahead["change"].notna().any()
        ahead = ahead[ahead["scenario"] != ""] if is_change else ahead
        if is_level := not (is_change or variable.limits or variable.peaks):
            ahead = ahead[ahead["time"] == ahead["time"].max()]
        ahead = ahead.assign(**_sizes(variable, ahead, is_change))
        # A well that is dry throughout has no size, and keeps its first row.
        moments = ahead.sort_values("size", ascending=False, kind="stable").drop_duplicates(_KEYS)
        answers = variable.of(self.results.answers).astype({"scenario": object})
        every = moments.merge(answers.fillna({"scenario": ""}).drop(columns="variable"), on=_KEYS)
        is_dry = ahead["value"].isna().groupby([ahead[key] for key in _KEYS]).any()
        every = every.join(is_dry.rename("dries"), on=_KEYS)
        if variable.limits:
            every = every.join(_returns(ahead), on=_KEYS)
        every = self._ranked(_with_bands_of_extremes(every), is_level)
        futures = ["", *(own["name"] for own in self.results.summary["scenarios"])]
        if is_crowded:
            futures = ["", *self.spotlight.scenarios]
        rows = [_leading(every, own, each, self.named) for own in futures]
        if is_level:
            rows = [own.sort_values("size", ascending=False) for own in rows]
        return Topic(variable, every, pd.concat(rows, ignore_index=True), is_change)

    def _curves_ahead(self, variable: ShownVariable) -> pd.DataFrame:
        """Return each future's curves after the last sample, which are finer than its table."""
        results = self.results
        if "pest" in results.summary:
            forecast = variable.of(results.forecast).assign(scenario="")
            later = forecast["time"] > self.record_end
            return forecast[later | ~later.groupby(forecast["well"]).transform("any")]
        curves = all_curves(variable.of(results.curve), variable.of(results.scenario_curves))
        return curves[curves_ahead(curves, results.samples)].astype({"scenario": object})

    def _ranked(self, every: pd.DataFrame, is_level: bool) -> pd.DataFrame:
        """Put first the named wells, then those that are at risk or have no samples.

        The rest go by size, or else span the range if the variable `is_level`, with no worse side.
        """
        verdict, is_point = every["verdict"], ~every["well"].isin(self.results.samples["well"])
        first = every.reindex(columns=["first_above", "first_below"]).min(axis="columns")
        is_past = (verdict == PASSES) & (first <= self.record_end)
        is_safe = verdict.isna() | ((verdict == WITHIN) & ~(every["chance_upper"] >= BAND[0]))
        place = pd.Series({well: n for n, well in enumerate(self.named)}, dtype=float)
        tiers = [verdict == CONTRADICTED, is_point & ~is_safe, ~is_safe & ~is_past, is_point]
        keys = {
            "named": every["well"].map(place),
            "tier": np.select([*tiers, is_past], range(len(tiers) + 1), len(tiers) + 1),
            "next": first.where((verdict == PASSES) & ~is_past),
            "unlikely": -every["chance_upper"].round(2),
            "small": _evenly(every) if is_level else -every["size"],
        }
        order = pd.DataFrame(keys).sort_values(list(keys), kind="stable").index
        return every.assign(is_asked=is_point | keys["named"].notna()).loc[order]


def leading_forecasts(results: Results) -> pd.DataFrame:
    """Return a PEST setup's rows that ++forecasts names, or else the last of each series."""
    forecast = results.forecast.set_index("observation", drop=False)
    if names := results.summary["pest"]["forecasts"]:
        return forecast.loc[names]
    last = forecast.drop_duplicates(["variable", "well"], keep="last")
    # A series that is always zero, such as an idle term of a water budget, comes last.
    return last.sort_values("value", key=lambda values: values == 0, kind="stable")


def _sizes(variable: ShownVariable, ahead: pd.DataFrame, is_change: bool) -> dict[str, Any]:
    """Return each moment's `size`, or how much it matters, and the `extreme` that it tends to."""
    if not variable.limits:
        size = ahead["change"].abs() if is_change else ahead["value"]
        return {"size": size, "extreme": "peak" if variable.peaks and not is_change else ""}
    upper, lower = (np.nan if v is None else v for v in (variable.limit, variable.lower_limit))
    above, below = ahead["value"] - upper, lower - ahead["value"]
    is_low = (below > above) | np.isnan(upper)
    return {"size": np.fmax(above, below), "extreme": np.where(is_low, "lowest", "peak")}


def _returns(ahead: pd.DataFrame) -> pd.Series:
    """Return when each curve is next beyond its limit, unless it is so from the last sample on."""
    first = ahead.groupby(_KEYS)["time"].transform("min")
    beyond = ahead.assign(again=np.where(ahead["time"] > first, ahead["time"], -np.inf))
    return beyond[ahead["size"] > 0].groupby(_KEYS)["again"].min().replace(-np.inf, np.nan)


def _with_bands_of_extremes(every: pd.DataFrame) -> pd.DataFrame:
    """Give each highest or lowest value the band of that extreme, whenever it may come.

    That is the band which agrees with the chance. Results of earlier versions lack it, and keep the
    band of the moment.
    """
    for extreme in ("peak", "lowest"):
        if "lower" in every and (name := f"{extreme}_ahead") in every:
            same = (every["extreme"] == extreme) & np.isclose(every["value"], every[name], atol=0)
            ends = {
                end: every[end].mask(same, every[f"{name}_{end}"]) for end in ("lower", "upper")
            }
            every = every.assign(**ends)
    return every


def _evenly(every: pd.DataFrame) -> np.ndarray:
    """Rank wells so that any first few span their range: the ends, the middle, the quarters..."""
    places = every["size"].rank(ascending=False, method="first").to_numpy() - 1
    last = int(np.nan_to_num(places).max(initial=0))
    steps = (np.linspace(0, last, 2**n + 1).round() for n in range(last.bit_length() + 1))
    order = pd.unique(np.concatenate(list(steps)))
    return pd.Series(range(len(order)), order).reindex(places).to_numpy()


def _leading(every: pd.DataFrame, scenario: str, count: int, named: list[str]) -> pd.DataFrame:
    """Return one future's rows: its own leading well, and then those that lead in any future.

    The wells that the study names come before them all, and may exceed the `count`.
    """
    own = every[every["scenario"] == scenario].set_index("well", drop=False)
    others, order = own[~own.index.isin(named)], pd.Index(every["well"].unique())
    wells = [*others.index[:1], *order[order.isin(others.index)]]
    if others["verdict"].isna().all() and others["size"].notna().any():
        # With no limit, the well with the largest value or change is the next to have a row.
        wells.insert(1, others["size"].idxmax())
    first = own.index[own.index.isin(named)].tolist()[: max(count, _FEW_NAMED)]
    kept = [*first, *list(dict.fromkeys(wells))[: max(count - len(first), 0)]]
    return own.loc[order[order.isin(kept)]].reset_index(drop=True)
