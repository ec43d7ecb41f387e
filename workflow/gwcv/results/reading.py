"""Read a results folder into DataFrames."""

import html
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from gwcv.arguments import as_path
from gwcv.comparison.tables import DROPPED_COLUMNS
from gwcv.errors import InputError
from gwcv.results.folder import finish_swap
from gwcv.results.summary import Summary, later_cautions, read_summary
from gwcv.results.upgrading import (
    ADDED_TABLES,
    has_earlier_methods,
    upgraded_answers,
    upgraded_summary,
    with_added_columns,
    with_unchecked_bands,
)

_TEXT = (
    *("well", "candidate", "name", "parameter", "fold", "scenario", "variable", "term"),
    *("detail", "file", "sha256", "version", "package", "verdict", "during"),
    "observation",
)
_IN_A_NOTEBOOK = {
    "candidates": ["name", "n_parameters", "train_loss", "test_loss", "paired_se", "win_share"],
    "answers": None,
    "checks": None,
}


@dataclass(frozen=True, repr=False)
class Results:
    """A study's results. Each table is the CSV file of its name, as docs/results.md explains."""

    summary: Summary
    maps: dict[str, np.ndarray]
    forecast: pd.DataFrame
    curve: pd.DataFrame
    candidate_curves: pd.DataFrame
    scenarios: pd.DataFrame
    scenario_curves: pd.DataFrame
    candidate_scenarios: pd.DataFrame
    budgets: pd.DataFrame
    answers: pd.DataFrame
    dry_wells: pd.DataFrame
    lost_pumping: pd.DataFrame
    spectrum: pd.DataFrame
    identifiability: pd.DataFrame
    correlations: pd.DataFrame
    surface: pd.DataFrame
    worth: pd.DataFrame
    checks: pd.DataFrame
    statistics: pd.DataFrame
    inputs: pd.DataFrame
    versions: pd.DataFrame
    truth: pd.DataFrame
    wells: pd.DataFrame
    samples: pd.DataFrame
    residuals: pd.DataFrame
    held_out: pd.DataFrame
    candidates: pd.DataFrame
    rungs: pd.DataFrame
    folds: pd.DataFrame
    noise: pd.DataFrame
    fits: pd.DataFrame
    history: pd.DataFrame
    parameters: pd.DataFrame
    rung_parameters: pd.DataFrame

    @property
    def selected(self) -> str:
        return self.summary["selected"]

    @property
    def dropped(self) -> pd.DataFrame:
        """The rungs that were plainly out after the opening folds, and so have no score."""
        table = pd.DataFrame(self.summary.get("dropped", []), columns=DROPPED_COLUMNS)
        return table.astype({"weight": float, "n_parameters": int})

    def __repr__(self) -> str:
        return f"<Results: {self.summary['headline']}>"

    def _repr_html_(self) -> str:
        verdict = " ".join([self.summary["headline"], *later_cautions(self.summary).values()])
        parts = [f"<p>{html.escape(verdict)}</p>"]
        for name, columns in _IN_A_NOTEBOOK.items():
            table = getattr(self, name)
            shown = table[columns] if columns else table.dropna(axis="columns", how="all")
            parts.append(f"<h4>{name}</h4>")
            parts.append(
                shown.to_html(index=False, na_rep="", float_format="{:.5g}".format, max_rows=30)
            )
        tables = ", ".join(f.name for f in fields(self)[2:] if f.name not in _IN_A_NOTEBOOK)
        # Without these classes, a notebook would set a name between dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}{''.join(parts)}<p>Other tables: {tables}.</p></div>"


def read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(
        path, dtype=dict.fromkeys(_TEXT, str), keep_default_na=False, na_values=[""]
    )
    for column in table.columns.intersection(_TEXT):
        table[column] = table[column].str.removeprefix("'")
    for column in (name for name in table if "date" in name.split("_")):
        table[column] = pd.to_datetime(
            np.array(table[column].to_numpy(object, na_value=None), "M8[s]")
        )
    return table


def read_results(folder: str | Path) -> Results:
    folder = as_path(folder, "read_results", "the path of a results folder")
    finish_swap(folder)
    summary = read_summary(folder)
    is_early = summary.get("gwcv_version") == "0.1.0"
    tables = {name: pd.DataFrame(columns=own) for name, own in ADDED_TABLES.items() if is_early}
    try:
        for name in (f.name for f in fields(Results)[2:] if f.name not in tables):
            tables[name] = read_table(folder / f"{name}.csv")
        with np.load(folder / "maps.npz") as stored:
            maps = dict(stored)
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is incomplete ({error}). Run the study again.") from None
    if is_early:
        tables["answers"] = upgraded_answers(tables)
        summary = upgraded_summary(summary, tables["answers"])
    if has_earlier_methods(summary):
        summary, tables = with_unchecked_bands(summary), with_added_columns(tables)
    return Results(summary, maps, **tables)
