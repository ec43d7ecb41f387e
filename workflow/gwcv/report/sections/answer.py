"""The answer in three sentences: the choice, how clear it is, and the forecast.

Wells that dry and pumps that fall short belong to the answer too, and follow those three.
"""

import numpy as np
import pandas as pd

from gwcv.forecast.uncertainty.limits import DRIES_FIRST, NO_REFERENCE, PASSES, PUMP_STOPS
from gwcv.report.cells import chance, counted
from gwcv.report.timeline import Timeline
from gwcv.report.variables import Variable, reported
from gwcv.results.columns import all_curves, curves_ahead
from gwcv.results.reading import Results

_DRYING = ("dry_wells", "lost_pumping")
_UNDECIDED = {
    DRIES_FIRST: "the well dries before the limit",
    PUMP_STOPS: "the limit may be passed at the full rate, since a pump stops",
    NO_REFERENCE: "there is no answer, since the well is dry at the reference time",
}


def sentences(results: Results) -> list[str]:
    drying = [text for key, text in results.summary["cautions"].items() if key in _DRYING]
    return [results.summary["headline"], _clarity(results), _forecast(results), *drying]


def cautions(results: Results) -> list[str]:
    """Return the cautions that the report's answer has not already given."""
    given = ("unclear", *_DRYING)
    return [text for key, text in results.summary["cautions"].items() if key not in given]


def _clarity(results: Results) -> str:
    candidates, doubts = results.candidates.set_index("name"), results.summary["cautions"]
    if len(candidates) == 1:
        return (
            "With no other candidate, the study cannot say whether more or less detail is better."
        )
    wins = chance(candidates.loc[results.selected, "win_share"])
    first = f"it comes first in {wins} of resamplings of the held-out data"
    if rivals := doubts.get("unclear"):
        return f"The choice is not clear: {first}, but t{rivals[1:]}"
    if results.samples["well"].nunique() == 1:
        return f"The choice rests on a single well, at which {first}."
    return f"The choice is clear: {first}, and no rival is within one standard error."


def _with_band(variable: Variable, row: pd.Series, column: str = "value") -> str:
    lower, upper = (row.get(f"{column}_{e}".removeprefix("value_")) for e in ("lower", "upper"))
    band = "" if pd.isna(lower) or pd.isna(upper) else f" (90% band {variable.band(lower, upper)})"
    return variable.amount(row[column]) + band


def _among_the_wet(rows: pd.DataFrame) -> str:
    """A dry well has no value, so an extreme among the others may not be the true extreme."""
    return ", among the wells that hold water" if rows["value"].isna().any() else ""


def _futures(results: Results, variable: Variable) -> pd.DataFrame:
    """The curves after the last sample. They are finer than the forecast, which may miss a peak."""
    curves = variable.of(all_curves(results.curve, results.scenario_curves))
    return curves[curves_ahead(curves, results.samples)]


def _forecast(results: Results) -> str:
    variables, timeline = reported(results), Timeline(results)
    if limited := [variable for variable in variables if variable.limits]:
        return " ".join(_against_the_limit(results, variable) for variable in limited)
    variable, futures = variables[0], _futures(results, variables[0])
    whole, scenarios = futures[futures["scenario"] == ""], futures[futures["scenario"] != ""]
    base = whole.dropna(subset="value")
    changes = scenarios.dropna(subset="change") if len(scenarios) else scenarios
    if base.empty:
        return "Every well is dry in the forecast."
    if len(changes):
        row = changes.loc[changes["change"].abs().idxmax()]
        return (
            f'The largest change in {variable.words} is under "{row["scenario"]}": '
            f"{_with_band(variable, row, 'change')} at {row['well']} {timeline.when(row['time'])}"
            f"{_among_the_wet(scenarios)}."
        )
    if variable.peaks:
        row = base.loc[base["value"].idxmax()]
        return (
            f"The highest forecast {variable.words} is {_with_band(variable, row)}, at "
            f"{row['well']} {timeline.when(row['time'])}{_among_the_wet(whole)}."
        )
    last = base[base["time"] == base["time"].max()].sort_values("value")
    ends = [
        f"{_with_band(variable, row)} at {row['well']}" for _, row in last.iloc[[0, -1]].iterrows()
    ]
    what = f"is {ends[0]}" if len(last) == 1 else f"ranges from {ends[0]} to {ends[1]}"
    when = timeline.when(last["time"].max())
    return f"The forecast {variable.words} {when} {what}{_among_the_wet(whole)}."


def _against_the_limit(results: Results, variable: Variable) -> str:
    timeline, answers = Timeline(results), variable.of(results.answers).fillna({"scenario": ""})

    def tally(verdict: str, out_of: str = "") -> str:
        count = answers[answers["verdict"] == verdict].groupby("scenario").size()
        others = ", ".join(
            f'{count.get(s["name"], 0):,} under "{s["name"]}"' for s in results.summary["scenarios"]
        )
        return f"{count.get('', 0):,}{out_of}" + (f" ({others})" if others else "")

    def place(row: pd.Series) -> str:
        return f"{row['well']}" + f' under "{row["scenario"]}"' * bool(row["scenario"])

    total = counted((answers["scenario"] == "").sum(), variable.place)
    text = f"{variable.title} is forecast to {variable.passing_words} at "
    text += tally(PASSES, f" of {total}")
    futures = _futures(results, variable)
    if (values := futures["value"]).notna().any():
        # The value that is farthest past a limit, or else nearest to one.
        upper, lower = (np.nan if v is None else v for v in (variable.limit, variable.lower_limit))
        row = futures.loc[np.fmax(values - upper, lower - values).idxmax()]
        text += f", and to reach {_with_band(variable, row)} at {place(row)} "
        text += timeline.when(row["time"]) + _among_the_wet(futures)
    sides = {"first_above": variable.limit, "first_below": variable.lower_limit}
    coming = [
        (row[first], first, row)
        for first in (first for first, limit in sides.items() if limit is not None)
        for _, row in answers[answers[first] > results.samples["time"].max()].iterrows()
    ]
    if coming:
        time, first, row = min(coming, key=lambda crossing: crossing[0])
        when = "as it goes dry" if time == row["first_dry"] else timeline.when(time)
        text += f"; the next to pass the limit is {place(row)}, {when}"
        if pd.notna(row[f"{first}_lower"]):
            text += f" ({timeline.band(row[f'{first}_lower'], row[f'{first}_upper'])})"
    for verdict, reason in _UNDECIDED.items():
        if (answers["verdict"] == verdict).any():
            text += f". At {tally(verdict, f' of {total}')}, {reason}"
    return f"{text}."
