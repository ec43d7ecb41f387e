"""The forecasts of a PEST setup, which are its observations of zero weight, by name."""

from collections.abc import Iterator

import pandas as pd

from gwcv.report.focus import leading_forecasts
from gwcv.report.formatting import NONE, Column, Table, chosen_mark, counted, table_of_columns
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, reported, sampled
from gwcv.results.reading import Results
from gwcv.sentences import joined

_MOST_SPOKEN, _FIRST_PAGE_ROWS, _MOST_ROWS = 3, 6, 1000


def _variables(results: Results, rows: pd.DataFrame) -> list[ShownVariable]:
    known = {name: ShownVariable(results, name) for name in rows["variable"].unique()}
    return [known[name] for name in rows["variable"]]


def forecast_sentence(results: Results) -> str:
    """Give the first few of the leading forecasts, with their bands."""
    rows, parts = leading_forecasts(results), []
    shown = rows[:_MOST_SPOKEN]
    for variable, row in zip(_variables(results, shown), shown.itertuples(), strict=True):
        value = "dry" if pd.isna(row.value) else variable.cell(row.value)
        has_band = "lower" in shown and pd.notna(row.lower) and pd.notna(row.upper)
        band = f" (90% band {variable.band(row.lower, row.upper)})" if has_band else ""
        parts.append(f"{value} for {row.observation}{band}")
    text = f"The forecast is {joined(parts)}."
    if len(rows) > _FIRST_PAGE_ROWS and not results.summary["pest"]["forecasts"]:
        count = counted(len(results.forecast), "forecast")
        text += f" These are only the first of {count}. Name those that matter in ++forecasts."
    return text


def first_forecasts(results: Results) -> Iterator[Table]:
    """Tabulate the leading forecasts for the first page, if a sentence cannot hold them all."""
    if len(every := leading_forecasts(results)) <= _MOST_SPOKEN:
        return
    rows, timeline = every[:_FIRST_PAGE_ROWS], Timeline(results)
    shown = list(zip(_variables(results, rows), (r for _, r in rows.iterrows()), strict=True))
    columns: list[Column] = [("Observation", rows.index), ("Group", rows["variable"])]
    if not all(own.is_timeless for own, _ in shown):
        times = [NONE if own.is_timeless else timeline.roughly(row["time"]) for own, row in shown]
        columns.append(("When", times))
    values = [own.with_band(row) for own, row in shown]
    columns.append(("Forecast (90% band)" if "lower" in rows else "Forecast", values))
    left = len(every) - len(rows)
    more = f" The appendix has the other {left:,}." if left else ""
    caption = f"The leading forecasts.{more}"
    yield table_of_columns("first-page-forecast", caption, columns, words=len(columns) - 1)


def forecasts_by_candidate(results: Results) -> Iterator[Table]:
    if "pest" not in results.summary:
        return
    rows, is_named = leading_forecasts(results)[:_MOST_ROWS], results.summary["pest"]["forecasts"]
    variables = _variables(results, rows)

    def cells(values: pd.Series) -> list[str]:
        return [own.cell(value) for own, value in zip(variables, values, strict=True)]

    columns: list[Column] = [("Observation", rows.index), ("Reported", cells(rows["value"]))]
    if "lower" in rows:
        edges = zip(variables, rows["lower"], rows["upper"], strict=True)
        columns.append(("90% band", [own.band(lower, upper) for own, lower, upper in edges]))
    for name, own in results.candidate_curves.groupby("candidate", sort=False):
        values = own.set_index("observation")["value"].reindex(rows.index)
        columns.append((name + chosen_mark(results, name), cells(values)))
    caption = (
        "The forecasts named in ++forecasts" if is_named else "The last forecast of each series"
    )
    note = "forecast.csv has every observation of zero weight."
    yield table_of_columns("forecasts", f"{caption}, by each candidate", columns, note)


def groups_shown(results: Results) -> Iterator[str]:
    """Say if the setup has more observation groups than the report shows."""
    if "pest" not in results.summary:
        return
    shown = {own.name for own in (*reported(results), *sampled(results))}
    if len(shown) < (count := results.curve["variable"].nunique()):
        yield (
            f"The figures and tables by group show {len(shown)} of the {count:,} observation "
            "groups: the first forecasts, and the samples with most of the loss. The results "
            "folder has them all."
        )
