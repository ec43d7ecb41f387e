"""Tables of the answer at each well: its extreme, when it passes a limit, and how surely."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from gwcv.forecast.uncertainty.limits import CONTRADICTED, OUTVOTED, PASSES, WITHIN
from gwcv.report.formatting import NONE, Cell, Table, chance, span, table_of_columns
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, disagreements, in_scenario
from gwcv.results.reading import Results


def well_answers(
    results: Results, variable: ShownVariable, scenario: str, ending: str
) -> Iterator[Table]:
    """Tabulate the peaks if they matter, and the lowest values if there is a lower limit."""
    if variable.peaks:
        yield _table(results, variable, scenario, f"answers-{ending}", up=True)
    if variable.lower_limit is not None:
        yield _table(results, variable, scenario, f"answers-lowest-{ending}", up=False)


def in_plain_words(verdict: str) -> str:
    """Reword the verdicts in which a client would take "pass" to mean "comply"."""
    return {PASSES: "breached", OUTVOTED: "likely to be breached"}.get(verdict, verdict)


def chance_cell(row: Any, members: int) -> Cell:
    """Format the chance of passing the limit, or give the verdict that explains why it has none."""
    if row.verdict not in (PASSES, WITHIN):
        return Cell(in_plain_words(row.verdict), None)
    if pd.isna(row.chance):
        return Cell(f"{row.chance_lower:.0%} to {row.chance_upper:.0%}", None)
    return chance(row.chance, members)


def _span_of_times(first: Cell, last: Cell) -> Cell:
    """Format a band of times, which is open if the event may not come before the forecast ends."""
    band = span(first, last)
    is_open = last.values == (None,) and first.values != (None,)
    return Cell(f"{first} or later", *band.values) if is_open else band


def wells_sampled_beyond(results: Results, variable: ShownVariable, up: bool) -> pd.Series:
    """Return the well of each sound sample that is beyond the upper or the lower limit."""
    own = variable.of(results.samples[~results.samples["suspect"]])
    if up:
        return own.loc[(own["value"] > variable.limit) & ~own["non_detect"], "well"]
    # A dry reading is at most its value, but a PEST setup's inequality may point either way.
    is_inequality = own["non_detect"] & (variable.dimension == "unknown")
    return own.loc[(own["value"] < variable.lower_limit) & ~is_inequality, "well"]


def _table(results: Results, variable: ShownVariable, scenario: str, name: str, up: bool) -> Table:
    """Tabulate the peaks and the upper limit if `up`, or else the lowest values and lower limit."""
    # These words also name columns of answers.csv.
    extreme, beyond = ("peak", "above") if up else ("lowest", "below")
    timeline = Timeline(results, variable.is_timeless)
    found = variable.of(in_scenario(results.answers, scenario))
    # The wells of most concern come first, and a well that dries is one of them.
    found = found.sort_values(extreme, ascending=not up, kind="stable")
    found = found.sort_values("chance_upper", ascending=False, kind="stable", na_position="first")
    found = found.sort_values("verdict", key=lambda said: said != CONTRADICTED, kind="stable")
    first, title = f"first_{beyond}", extreme.capitalize()
    curves = in_scenario(results.scenario_curves, scenario) if scenario else results.curve
    gaps = variable.of(curves[curves["value"].isna()])["well"]
    banded, dries = results.summary["bands"]["members"] > 0, found["well"].isin(gaps)
    start, end = curves["time"].min(), curves["time"].max()

    def moment(time: float) -> Cell:
        """Format a time. At an end of the curve, the event may really lie beyond that end."""
        if pd.isna(time):
            return timeline.not_by(end)
        cell = timeline.cell(time)
        text = f"by {cell}" if time <= start else "the end" if time >= end else cell
        return Cell(text, *cell.values)

    def time_bands(column: str) -> Iterable[Cell]:
        ends = (map(moment, found[f"{column}_{end}"]) for end in ("lower", "upper"))
        return map(_span_of_times, *ends)

    def blanked(unknown: pd.Series, cells: Iterable[Cell]) -> list[Cell]:
        return [Cell(NONE, None) if hide else c for hide, c in zip(unknown, cells, strict=True)]

    columns: dict[str, Iterable[str]] = {variable.place.capitalize(): found["well"]}
    bound = "at least" if up else "at most"
    columns[title] = [
        Cell(f"{bound} {cell}", *cell.values) if dry and cell != NONE else cell
        for dry, cell in zip(dries, map(variable.cell, found[extreme]), strict=True)
    ]
    if banded:
        edges = found[f"{extreme}_lower"], found[f"{extreme}_upper"]
        columns[f"{title}, 90% band"] = blanked(dries, map(variable.band, *edges))
    if not timeline.steady:
        columns[timeline.heading(title)] = blanked(dries, map(moment, found[f"{extreme}_time"]))
    note = "These are for the whole curve, the record included, and say nothing beyond its end."
    later = found.get(f"{extreme}_ahead", found[extreme])
    if list(map(variable.cell, later)) != list(map(variable.cell, found[extreme])):
        columns[f"{title} after the last sample"] = blanked(dries, map(variable.cell, later))
        note += " The first page speaks only of the time after the last sample."
    if (variable.limit if up else variable.lower_limit) is not None:
        # A well with no verdict may pass the limit unseen, so the table must not deny that.
        undecided = ~found["verdict"].isin([PASSES, WITHIN])
        if disagreements(results):
            undecided |= found["well"].isin(wells_sampled_beyond(results, variable, up))
        unseen = undecided & found[first].isna()
        on_drying = found[first] == found["first_dry"]
        columns[f"First {beyond}"] = [
            Cell("on drying", *cell.values) if dry else cell
            for dry, cell in zip(on_drying, blanked(unseen, map(moment, found[first])), strict=True)
        ]
        if banded:
            columns[f"First {beyond}, 90% band"] = blanked(unseen | on_drying, time_bands(first))
        last = map(moment, found[f"last_{beyond}"])
        columns[f"Last {beyond}"] = blanked(undecided | found[f"last_{beyond}"].isna(), last)
        note += f" A breach is to {variable.passing_words}."
        if timeline.steady:
            columns = {k: own for k, own in columns.items() if not k.startswith(("First", "Last"))}
            note = f"A breach is to {variable.passing_words}."
        if disagreements(results) or not banded:
            columns["Verdict"] = map(in_plain_words, found["verdict"])
            note += " The verdict is on the time after the last sample."
        else:
            members, both = results.summary["bands"]["members"], len(variable.limits) > 1
            heading = "Chance outside" if both else f"Chance {beyond}"
            columns[heading] = [chance_cell(row, members) for row in found.itertuples()]
            note += " The chance is that of a breach after the last sample."
            if (found["chance"].isna() & found["chance_lower"].notna()).any():
                note += " It is a range where some of the models dry, stop pumping or fail."
    elif banded and not timeline.steady:
        columns[f"{timeline.heading(title)}, 90% band"] = blanked(
            dries, time_bands(f"{extreme}_time")
        )
    if (dry := found["first_dry"].notna()).any():
        if timeline.steady:
            columns["Dry"] = ["yes" if is_dry else "no" for is_dry in dry]
        else:
            columns["First dry"] = map(moment, found["first_dry"])
        note += " A well that dries has fallen at least to the bottom of its screen."
    under = f' under "{scenario}"' if scenario else ""
    whole = "" if timeline.steady else ", over the record and the forecast"
    caption = f"{variable.label} at each {variable.place}{under}{whole}"
    flagged = tuple(range((found["verdict"] == CONTRADICTED).sum()))
    return table_of_columns(name, caption, columns.items(), note, flagged=flagged)
