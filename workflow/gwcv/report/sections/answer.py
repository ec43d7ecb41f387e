"""The head of the report, which gives the answer and the study's scope.

The answer is three sentences: the choice, how clear it is, and the forecast. Any sentences on wells
that dry or pumps that fall short follow those three. If the model plainly disagrees with its
samples, the page says so before any of them. A PEST setup's forecast comes first.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gwcv.forecast.uncertainty.limits import (
    CONTRADICTED,
    DRIES_FIRST,
    NO_REFERENCE,
    OUTVOTED,
    PASSES,
    PUMP_STOPS,
)
from gwcv.report.formatting import chance, counted, number
from gwcv.report.sections import setup
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, band_columns, disagreements, reported
from gwcv.results.columns import all_curves, curves_ahead
from gwcv.results.reading import Results
from gwcv.results.summary import later_cautions
from gwcv.study.schema import ForecastMethod
from gwcv.study.variables import spoken

_DRYING = ("dry_wells", "lost_pumping")
_UNDECIDED = {
    CONTRADICTED: "the samples contradict the model",
    DRIES_FIRST: "the well dries before the limit",
    PUMP_STOPS: "the limit may be passed at the full rate, since a pump stops or is cut back",
    OUTVOTED: "the forecast keeps the limit, but nearly all the models behind its band pass it",
    NO_REFERENCE: "there is no answer, since the well is dry at the reference time",
}
FORECAST_METHODS: dict[ForecastMethod, str] = {
    "average": "an average of the candidates, each refitted to {samples} and weighted by how "
    "well the samples support it",
    "refit": 'that of "{chosen}", refitted to {samples}',
    "training-fit": 'that of "{chosen}" as trained in {fold}, with no refit',
}


def scope(results: Results) -> str:
    """Return the line under the title, which counts the wells, samples and folds."""
    samples = results.samples
    parts = [counted(samples["well"].nunique(), "well"), counted(len(samples), "sample")]
    if "pest" in results.summary:
        counts = (samples, "weighted observation"), (results.forecast, "forecast")
        parts = ["PEST setup", *(counted(len(table), noun) for table, noun in counts)]
        return " · ".join([*parts, counted(len(results.folds), "fold")])
    censored = samples.loc[samples["non_detect"], "variable"] == "head"
    for count, noun in (((~censored).sum(), "non-detect"), (censored.sum(), "dry reading")):
        if count:
            parts.append(counted(count, noun))
    parts.append(counted(len(results.folds), "fold"))
    if results.summary["synthetic"]:
        parts.append("synthetic data")
    return " · ".join(parts)


def sentences(results: Results) -> list[str]:
    """Return the sentences of the answer, in order."""
    drying = [text for key, text in results.summary["cautions"].items() if key in _DRYING]
    headline = results.summary["headline"]
    for text in disagreements(results):
        headline = headline.replace(text, "")
    choice, forecast = [headline.strip(), _clarity_sentence(results)], _forecast_sentence(results)
    return [forecast, *choice] if "pest" in results.summary else [*choice, forecast, *drying]


def cautions(results: Results) -> list[str]:
    """Return the cautions that the report's answer has not already given."""
    given = ("unclear", "budget_choice", *_DRYING)
    return [text for key, text in later_cautions(results.summary).items() if key not in given]


def forecast_method(results: Results) -> Iterator[str]:
    """Say how the reported forecast was made, and give its error if the truth is known."""
    summary = results.summary
    fitted = "all the samples" + (" outside the final hold-out" if summary["hold_out"] else "")
    method = summary["forecast_method"]
    if method == "average" and len(results.rungs) == 1:
        method = "refit"
    text = FORECAST_METHODS[method].format(
        samples=fitted, chosen=results.selected, fold=summary["final_fold"]
    )
    errors = " and ".join(
        f"{number(rms)} {summary['units'].get(variable, '')}".strip() + f" in {spoken(variable)}"
        for variable, rms in summary["forecast_rms"].items()
    )
    against_truth = f" Against the true forecast its RMS is {errors}." if errors else ""
    yield f"The reported forecast is {text}.{against_truth}"


def optimism(results: Results) -> Iterator[str]:
    """Warn that the winner's score is optimistic, if there was a choice to make."""
    if len(results.rungs) + len(results.dropped) > 1:
        hold_out = "A final hold-out would give a clean test; this study has none."
        if results.summary["hold_out"]:
            hold_out = "The final hold-out, under Checks, played no part in the choice."
        yield (
            "The chosen candidate's own held-out score is slightly optimistic, because it was "
            f"chosen on those same samples. {hold_out}"
        )


def _clarity_sentence(results: Results) -> str:
    candidates, doubts = results.candidates.set_index("name"), results.summary["cautions"]
    if len({*candidates.index, *results.dropped["name"]}) == 1:
        return (
            "With no other candidate, the study cannot say whether more or less detail is better."
        )
    if disagreements(results):
        wrong = "The chosen candidate is at best the least wrong, so the choice settles nothing."
        return f"{wrong} {doubts.get('unclear', '')}".strip()
    if "budget_choice" in doubts:
        short = "The budget cut the comparison short, so the choice is provisional."
        return f"{short} {doubts.get('unclear', '')}".strip()
    if "poor_fit" in doubts:
        return f"The choice is provisional. {doubts.get('unclear', '')}".strip()
    if len(candidates) == 1:
        return "The choice is clear: every other candidate was dropped after the opening folds."
    wins = chance(candidates.loc[results.selected, "win_share"])
    first = f"it comes first in {wins} of resamplings of the held-out data"
    if rivals := doubts.get("unclear"):
        return f"The choice is not clear: {first}, but t{rivals[1:]}"
    if results.samples["well"].nunique() == 1:
        return f"The choice rests on a single well, at which {first}."
    return f"The choice is clear: {first}, and no rival is within one standard error."


def _with_band(variable: ShownVariable, row: pd.Series, column: str = "value") -> str:
    """Format a row's value with its unit, and with its band if it has one."""
    value, lower, upper = map(row.get, band_columns(column))
    band = "" if pd.isna(lower) or pd.isna(upper) else f" (90% band {variable.band(lower, upper)})"
    return f"{variable.cell(value)} {variable.unit}".strip() + band


def _dry_caveat(rows: pd.DataFrame) -> str:
    """Return a caveat if any well is dry, since the true extreme may be at that well."""
    return ", among the wells that hold water" if rows["value"].isna().any() else ""


def _future_curves(results: Results, variable: ShownVariable) -> pd.DataFrame:
    """Return the curves after the last sample, for the base forecast and every scenario.

    The curves are finer than the forecast table, which may miss a peak.
    """
    if "pest" in results.summary:
        forecast = variable.of(results.forecast).assign(scenario="")
        later = forecast["time"] > results.samples["time"].max()
        return forecast[later | ~later.groupby(forecast["well"]).transform("any")]
    curves = variable.of(all_curves(results.curve, results.scenario_curves))
    return curves[curves_ahead(curves, results.samples)]


def _forecast_sentence(results: Results) -> str:
    """Describe the limits passed, or else the largest change, the peak or the final range."""
    variables, timeline = reported(results), Timeline(results)
    limits = [_limit_sentence(results, variable) for variable in variables if variable.limits]
    if "pest" in results.summary:
        return " ".join([setup.forecast_sentence(results), *limits])
    if limits:
        return " ".join(limits)
    variable, futures = variables[0], _future_curves(results, variables[0])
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
            f"{_dry_caveat(scenarios)}."
        )
    if variable.peaks:
        row = base.loc[base["value"].idxmax()]
        return (
            f"The highest forecast {variable.words} is {_with_band(variable, row)}, at "
            f"{row['well']} {timeline.when(row['time'])}{_dry_caveat(whole)}."
        )
    last = base[base["time"] == base["time"].max()].sort_values("value")
    ends = [
        f"{_with_band(variable, row)} at {row['well']}" for _, row in last.iloc[[0, -1]].iterrows()
    ]
    what = f"is {ends[0]}" if len(last) == 1 else f"ranges from {ends[0]} to {ends[1]}"
    when = timeline.when(last["time"].max())
    return f"The forecast {variable.words} {when} {what}{_dry_caveat(whole)}."


def _limit_sentence(results: Results, variable: ShownVariable) -> str:
    """Say how many wells pass a variable's limit, how far it goes, and which well is next."""
    timeline = Timeline(results, variable.is_timeless)
    answers = variable.of(results.answers).fillna({"scenario": ""})
    total = counted((answers["scenario"] == "").sum(), variable.place)

    def tally(verdict: str) -> str:
        count = answers[answers["verdict"] == verdict].groupby("scenario").size()
        others = ", ".join(
            f'{count.get(s["name"], 0):,} under "{s["name"]}"' for s in results.summary["scenarios"]
        )
        return f"{count.get('', 0):,} of {total}" + (f" ({others})" if others else "")

    def place(row: pd.Series) -> str:
        return f'{row["well"]} under "{row["scenario"]}"' if row["scenario"] else row["well"]

    text = f"{variable.title} is forecast to {variable.passing_words} at {tally(PASSES)}"
    futures = _future_curves(results, variable)
    if (values := futures["value"]).notna().any():
        # Quote the value that is farthest past a limit, or else nearest to one.
        upper, lower = (np.nan if v is None else v for v in (variable.limit, variable.lower_limit))
        row = futures.loc[np.fmax(values - upper, lower - values).idxmax()]
        text += f", and to reach {_with_band(variable, row)} at {place(row)} "
        text = (text + timeline.when(row["time"])).rstrip() + _dry_caveat(futures)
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
            text += f". At {tally(verdict)}, {reason}"
    return f"{text}."
