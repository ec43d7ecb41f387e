"""The forecast's tables: each candidate's answer beside the reported one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gwcv.comparison.verdict import joined
from gwcv.report.cells import Table
from gwcv.report.sections.well_answers import in_scenario, well_answers
from gwcv.report.timeline import Timeline
from gwcv.report.variables import Variable, reported
from gwcv.results.columns import curves_ahead
from gwcv.results.reading import Results


def answers(results: Results) -> Iterator[Table]:
    for variable in reported(results):
        yield from well_answers(results, variable, "", variable.slug)


def _beside(
    results: Results, variable: Variable, own: pd.DataFrame, by_candidate: pd.Series
) -> tuple[list[str], list[list[str]]]:
    """`own` has value, lower and upper by well, and `by_candidate` is by well and candidate."""
    names, banded = results.candidates["name"].tolist(), own["lower"].notna().any()
    theirs = by_candidate.unstack().reindex(index=own.index, columns=names).to_numpy(float)
    rows = [
        [
            row.Index,
            variable.cell(row.value),
            *[variable.band(row.lower, row.upper)] * int(banded),
            *map(variable.cell, values),
        ]
        for row, values in zip(own.itertuples(), theirs, strict=True)
    ]
    marked = [name + " (chosen)" * (name == results.selected) for name in names]
    return [variable.place.capitalize(), "Reported", *["90% band"] * int(banded), *marked], rows


_EDGES = ["value", "lower", "upper"]


def by_candidate(results: Results) -> Iterator[Table]:
    for variable in reported(results):
        theirs = variable.of(results.candidate_curves).groupby(["well", "candidate"])["value"]
        if variable.peaks and len(results.candidates) == 1:
            continue
        if variable.peaks:
            own = variable.of(in_scenario(results.answers, "")).set_index("well")
            own = own[["peak", "peak_lower", "peak_upper"]].set_axis(_EDGES, axis="columns")
            own, what = own.sort_values("value", ascending=False), "at its peak"
            # A candidate in which the well dries has no peak to show.
            values = theirs.max().where(theirs.count() == theirs.size())
        else:
            curve = variable.of(results.curve)
            end = curve["time"].max()
            own = curve[curve["time"] == end].set_index("well").reindex(columns=_EDGES)
            what = Timeline(results).when(end)
            values = theirs.last(skipna=False)
        yield Table(
            f"by-candidate-{variable.slug}",
            f"{variable.label} {what}, by each candidate",
            *_beside(results, variable, own, values),
        )


def largest_changes(variable: Variable, scenarios: pd.DataFrame) -> pd.DataFrame:
    """One row for each well, the most changed first. Of equal changes, it is the last."""
    rows = variable.of(scenarios).dropna(subset="change").iloc[::-1]
    return rows.iloc[np.argsort(-rows["change"].abs(), kind="stable")].drop_duplicates("well")


def scenario_tables(results: Results, scenario: str, number: int) -> Iterator[Table]:
    timeline = Timeline(results)
    for variable in reported(results):
        ending = f"scenario-{number}-{variable.slug}"
        if variable.limits:
            yield from well_answers(results, variable, scenario, ending)
        curves = in_scenario(results.scenario_curves, scenario)
        ahead = curves[curves_ahead(curves, results.samples)]
        own = largest_changes(variable, ahead)
        if own.empty:
            continue
        dry = variable.of(ahead[ahead["value"].isna()])["well"].unique().tolist()
        theirs = variable.of(in_scenario(results.candidate_scenarios, scenario))
        moments = own[["well", "time"]].astype({"time": float})
        theirs = theirs.merge(moments).set_index(["well", "candidate"])["change"]
        edges = own.set_index("well").reindex(columns=["change", "change_lower", "change_upper"])
        headings, rows = _beside(results, variable, edges.set_axis(_EDGES, axis="columns"), theirs)
        if not timeline.steady:
            headings.insert(1, timeline.label)
            for row, time in zip(rows, own["time"], strict=True):
                row.insert(1, timeline.cell(time))
        yield Table(
            f"change-{ending}",
            f'{variable.label}: the largest change under "{scenario}", by each candidate',
            headings,
            rows,
            "The scenario less the base forecast, at the time when the reported change is largest."
            + (f" There is none at {joined(dry)} while dry." if dry else ""),
        )
