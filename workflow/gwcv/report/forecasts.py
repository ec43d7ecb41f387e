"""The forecast's tables: answers at each well, and each candidate's beside the reported one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gwcv.report.cells import Cell, Table, chance, span
from gwcv.report.timeline import Timeline
from gwcv.report.variables import Variable, reported
from gwcv.results.reading import Results


def in_scenario(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The base forecast's name is blank."""
    return table[table["scenario"].fillna("") == name]


def _answers(results: Results, variable: Variable, scenario: str, name: str) -> Table:
    timeline, found = Timeline(results), variable.of(in_scenario(results.answers, scenario))
    found = found.sort_values(["chance", "peak"], ascending=False, kind="stable")
    banded = found["peak_lower"].notna().any()
    curves = in_scenario(results.scenario_curves, scenario) if scenario else results.curve
    start, end = curves["time"].min(), curves["time"].max()

    def moment(time: float) -> Cell:
        """What happens at an end of the curve may really happen beyond it."""
        cell = timeline.cell(time)
        text = f"by {cell}" if time <= start else "the end" if time >= end else cell
        return Cell(text, *cell.values)

    def between(first: float, last: float) -> Cell:
        return span(moment(first), moment(last))

    columns = {
        variable.place.capitalize(): found["well"],
        "Peak": map(variable.cell, found["peak"]),
    }
    if banded:
        columns["Peak, 90% band"] = map(variable.band, found["peak_lower"], found["peak_upper"])
    if not timeline.steady:
        columns[timeline.heading("Peak")] = map(moment, found["peak_time"])
    note = "These are for the whole curve, the record included, and say nothing beyond its end."
    if variable.limit is not None:
        columns["First above"] = map(moment, found["first_above"])
        if banded:
            edges = found["first_above_lower"], found["first_above_upper"]
            columns["First above, 90% band"] = map(between, *edges)
        columns["Last above"] = map(moment, found["last_above"])
        note += f" The limit is {variable.limit_words}."
        if banded:
            members = results.summary["bands"]["members"]
            columns["Chance above"] = [chance(value, members) for value in found["chance"]]
            note += " The chance is that of exceeding it after the last sample."
    elif banded and not timeline.steady:
        edges = found["peak_time_lower"], found["peak_time_upper"]
        columns[f"{timeline.heading('Peak')}, 90% band"] = map(between, *edges)
    caption = f"{variable.label} at each {variable.place}" + f' under "{scenario}"' * bool(scenario)
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(name, caption, list(columns), rows, note)


def answers(results: Results) -> Iterator[Table]:
    for variable in reported(results):
        if variable.peaks:
            yield _answers(results, variable, "", f"answers-{variable.slug}")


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
        else:
            curve = variable.of(results.curve)
            end = curve["time"].max()
            own = curve[curve["time"] == end].set_index("well").reindex(columns=_EDGES)
            what = Timeline(results).when(end)
        values = theirs.max() if variable.peaks else theirs.last(skipna=False)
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
        if variable.limit is not None:
            yield _answers(results, variable, scenario, f"answers-{ending}")
        own = largest_changes(variable, in_scenario(results.scenarios, scenario))
        if own.empty:
            continue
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
            "The scenario less the base forecast, at the time when the reported change is largest.",
        )
