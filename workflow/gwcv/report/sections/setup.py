"""The forecasts of a PEST setup, which are its observations of zero weight, by name."""

from collections.abc import Iterator

import pandas as pd

from gwcv.report.formatting import Column, Table, chosen_mark, counted, table_of_columns
from gwcv.report.variables import ShownVariable, reported, sampled
from gwcv.results.reading import Results
from gwcv.sentences import joined

_MOST_SPOKEN, _MOST_ROWS = 5, 1000


def _leading(results: Results) -> pd.DataFrame:
    """Return the rows that ++forecasts names or, if it names none, the last of each series."""
    forecast = results.forecast.set_index("observation", drop=False)
    if names := results.summary["pest"]["forecasts"]:
        return forecast.loc[names]
    return forecast.drop_duplicates(["variable", "well"], keep="last")


def _variables(results: Results, rows: pd.DataFrame) -> list[ShownVariable]:
    known = {name: ShownVariable(results, name) for name in rows["variable"].unique()}
    return [known[name] for name in rows["variable"]]


def forecast_sentence(results: Results) -> str:
    """Give the leading forecasts with their bands, or say where they are if they are many."""
    rows, is_named = _leading(results), results.summary["pest"]["forecasts"]
    if len(rows) > _MOST_SPOKEN and not is_named:
        return (
            f"The setup has {counted(len(results.forecast), 'forecast')}, which are under "
            "Forecasts. Name those that matter in ++forecasts to have them here."
        )
    shown, parts = rows[:_MOST_SPOKEN], []
    for variable, row in zip(_variables(results, shown), shown.itertuples(), strict=True):
        value = "dry" if pd.isna(row.value) else variable.cell(row.value)
        has_band = "lower" in shown and pd.notna(row.lower) and pd.notna(row.upper)
        band = f" (90% band {variable.band(row.lower, row.upper)})" if has_band else ""
        parts.append(f"{value} for {row.observation}{band}")
    more = f" The other {len(rows) - len(shown):,} are under Forecasts." * (len(rows) > len(shown))
    return f"The forecast is {joined(parts)}.{more}"


def leading_forecasts(results: Results) -> Iterator[Table]:
    if "pest" not in results.summary:
        return
    rows, is_named = _leading(results)[:_MOST_ROWS], results.summary["pest"]["forecasts"]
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
