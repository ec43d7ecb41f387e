"""The answer in three sentences: the choice, how clear it is, and the forecast."""

import pandas as pd

from gwcv.report.cells import chance, counted
from gwcv.report.timeline import Timeline
from gwcv.report.variables import Variable, reported
from gwcv.results.reading import Results


def sentences(results: Results) -> list[str]:
    return [results.summary["headline"], _clarity(results), _forecast(results)]


def cautions(results: Results) -> list[str]:
    """Those that the second sentence has not given."""
    return [text for key, text in results.summary["cautions"].items() if key != "unclear"]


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
    band = "" if pd.isna(lower) else f" (90% band {variable.band(lower, upper)})"
    return variable.amount(row[column]) + band


def _forecast(results: Results) -> str:
    variable, timeline = reported(results)[0], Timeline(results)
    base = variable.of(results.forecast).dropna(subset="value")
    changes = variable.of(results.scenarios).dropna(subset="change")
    if base.empty:
        return "Every well is dry in the forecast."
    if variable.limit is not None:
        return _against_the_limit(results, variable, base)
    if len(changes):
        row = changes.loc[changes["change"].abs().idxmax()]
        return (
            f'The largest change in {variable.words} is under "{row["scenario"]}": '
            f"{_with_band(variable, row, 'change')} at {row['well']} {timeline.when(row['time'])}."
        )
    if variable.peaks:
        row = base.loc[base["value"].idxmax()]
        return (
            f"The highest forecast {variable.words} is {_with_band(variable, row)}, at "
            f"{row['well']} {timeline.when(row['time'])}."
        )
    last = base[base["time"] == base["time"].max()].sort_values("value")
    ends = [
        f"{_with_band(variable, row)} at {row['well']}" for _, row in last.iloc[[0, -1]].iterrows()
    ]
    what = f"is {ends[0]}" if len(last) == 1 else f"ranges from {ends[0]} to {ends[1]}"
    return f"The forecast {variable.words} {timeline.when(last['time'].max())} {what}."


def _against_the_limit(results: Results, variable: Variable, base: pd.DataFrame) -> str:
    timeline = Timeline(results)
    parts = base.assign(scenario=""), variable.of(results.scenarios)
    futures = pd.concat([part for part in parts if len(part)], ignore_index=True)
    above = futures[futures["value"] > variable.limit].groupby("scenario")["well"].nunique()
    others = ", ".join(
        f'{above.get(s["name"], 0):,} under "{s["name"]}"' for s in results.summary["scenarios"]
    )

    def place(row: pd.Series) -> str:
        under = isinstance(row["scenario"], str) and row["scenario"]
        return f"at {row['well']}" + (f' under "{under}"' if under else "")

    top = futures.loc[futures["value"].idxmax()]
    text = (
        f"{variable.title} is forecast to exceed {variable.limit_words} at "
        f"{above.get('', 0):,} of {counted(base['well'].nunique(), variable.place)}"
        f"{f' ({others})' if others else ''}, and to reach {_with_band(variable, top)} "
        f"{place(top)} {timeline.when(top['time'])}"
    )
    answers = variable.of(results.answers)
    coming = answers[answers["first_above"] > results.samples["time"].max()]
    if len(coming):
        row = coming.loc[coming["first_above"].idxmin()]
        text += f"; the next to pass the limit is {place(row)[3:]}, "
        text += timeline.when(row["first_above"])
        if pd.notna(row["first_above_lower"]):
            text += f" ({timeline.band(row['first_above_lower'], row['first_above_upper'])})"
    return f"{text}."
