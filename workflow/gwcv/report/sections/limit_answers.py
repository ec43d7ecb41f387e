"""The first page's answer on one limit: where it is passed, when, and how surely."""

import pandas as pd

from gwcv.forecast.uncertainty.limits import (
    CONTRADICTED,
    DRIES_FIRST,
    NO_REFERENCE,
    OUTVOTED,
    PASSES,
    PUMP_STOPS,
    WITHIN,
)
from gwcv.report.focus import Focus, Topic
from gwcv.report.formatting import NONE, Cell, Column, Table, counted, table_of_columns
from gwcv.report.sections.well_answers import chance_cell, span_of_times, wells_sampled_beyond
from gwcv.report.timeline import Timeline
from gwcv.report.variables import ShownVariable, band_columns, disagreements

_UNDECIDED = {
    CONTRADICTED: "the samples contradict the model",
    DRIES_FIRST: "the well dries before the limit",
    PUMP_STOPS: "the limit may be broken at the full rate, since a pump stops or is cut back",
    OUTVOTED: "the forecast keeps the limit, but nearly all the models behind its band break it",
    NO_REFERENCE: "there is no answer, since the well is dry at the reference time",
}
# The sentences on the leading well cover this many futures. The table has the rest.
_MOST_FUTURES = 3


def paragraphs(focus: Focus, topic: Topic) -> list[str]:
    """Say what happens at the leading well, and then how many wells pass the limit."""
    every, futures = topic.every, list(dict.fromkeys(topic.rows["scenario"]))
    # The future that makes this well the leading one must not be among those left out.
    spoken = list(dict.fromkeys([*futures[:1], *every["scenario"][:1], *futures]))[:_MOST_FUTURES]
    own = every[every["well"] == every["well"].iloc[0]].set_index("scenario", drop=False)
    rows = [own.loc[name] for name in futures if name in spoken and name in own.index]
    leading = " ".join(_at_well(focus, topic, row, n == 0) for n, row in enumerate(rows))
    return [leading, _tally(topic, futures[1:])] if every["well"].nunique() > 1 else [leading]


def _tally(topic: Topic, scenarios: list[str]) -> str:
    variable, every = topic.variable, topic.every
    total = counted((every["scenario"] == "").sum(), variable.place)

    def having(verdict: str) -> str:
        count = every[every["verdict"] == verdict].groupby("scenario").size()
        others = ", ".join(f'{count.get(name, 0):,} under "{name}"' for name in scenarios)
        return f"{count.get('', 0):,} of {total}" + (f" ({others})" if others else "")

    text = f"In all, {variable.words} is forecast to {variable.passing_words} at {having(PASSES)}."
    for verdict, reason in _UNDECIDED.items():
        if (every["verdict"] == verdict).any():
            text += f" At {having(verdict)}, {reason}."
    return text


def _at_well(focus: Focus, topic: Topic, row: pd.Series, is_first: bool) -> str:
    """Say whether and when one well passes the limit in one future, and how likely that is."""
    variable, verdict = topic.variable, row["verdict"]
    timeline, side = Timeline(focus.results, variable.is_timeless), _side(row)
    where = f'Under "{row["scenario"]}",' if row["scenario"] else f"At {row['well']},"
    subject = f"{where} {variable.words if is_first else 'it'}"
    if verdict not in (PASSES, WITHIN):
        question = f"Will {variable.words} {variable.passing_words}? " * is_first
        return f"{question}{where} {_UNDECIDED[verdict]}."
    first, last, band = _crossings(timeline, row)
    passing, end = variable.passing_words, timeline.end_of(row["scenario"])
    limit = variable.lower_limit if side == "below" else variable.limit
    beyond = f"{side} {variable.exactly(limit)}"
    if timeline.steady:
        value = variable.in_sentence(row) if pd.notna(row["value"]) else "dry"
        text = f"is forecast to be {value}, which is {'not ' * (verdict == WITHIN)}{beyond}"
    elif pd.isna(first):
        text = f"is not forecast to {passing}{timeline.not_by(end).removeprefix('not')}"
    elif verdict == WITHIN:
        text = f"was last {beyond} {timeline.when(last)}, and is not forecast to be so again"
    elif first == row["first_dry"]:
        text = f"is forecast to {passing} as the well goes dry, {timeline.when(first)}"
    elif first > focus.record_end:
        text = f"is forecast to {passing} {timeline.when(first)}"
        text += f" (90% band {band})" if band else ""
    elif pd.notna(row["again"]):
        text = f"has been {beyond} before, and will be so again {timeline.when(row['again'])}"
    else:
        text = f"is already {beyond}, and is {'still' if last >= end else 'last'} so "
        text += timeline.when(min(last, end))
    count, total = _samples_beyond(focus, topic, row)
    if is_first and count and not first <= focus.record_end:
        text += f", though {count:,} of {counted(total, 'sample')} there were already {side} it"
    if not _has_chances(focus):
        return f"{subject} {text}."
    chance = chance_cell(row, focus.results.summary["bands"]["members"])
    words = chance.replace("<", "under ").replace(">", "over ")
    return f"{subject} {text}. The chance that it will {passing} is {words}."


def _has_chances(focus: Focus) -> bool:
    return focus.results.summary["bands"]["members"] > 0 and not disagreements(focus.results)


def _side(row: pd.Series) -> str:
    return "below" if row["extreme"] == "lowest" else "above"


def _samples_beyond(focus: Focus, topic: Topic, row: pd.Series) -> tuple[int, int]:
    """Count a well's samples that are beyond the nearer limit, and then all its samples."""
    results, variable = focus.results, topic.variable
    beyond = wells_sampled_beyond(results, variable, _side(row) == "above")
    every = variable.of(results.samples)["well"]
    return (beyond == row["well"]).sum(), (every == row["well"]).sum()


def _crossings(timeline: Timeline, row: pd.Series) -> tuple[float, float, str]:
    """Return the first and last times beyond the nearer limit, and the band of the first."""
    first, lower, upper = map(row.get, band_columns(f"first_{_side(row)}"))
    if pd.isna(lower):
        return first, row[f"last_{_side(row)}"], ""
    latest = Cell(NONE, None) if pd.isna(upper) else timeline.roughly(upper)
    return first, row[f"last_{_side(row)}"], span_of_times(timeline.roughly(lower), latest)


def _when(focus: Focus, timeline: Timeline, row: pd.Series) -> str:
    """Fill the cell that says when a well is beyond its limit."""
    verdict, end = row["verdict"], timeline.end_of(row["scenario"])
    if verdict not in (PASSES, WITHIN):
        return verdict
    if timeline.steady:
        return "yes" if verdict == PASSES else "no"
    first, last, band = _crossings(timeline, row)
    if pd.isna(first):
        return str(timeline.not_by(end)) + (f" ({band})" if band else "")
    if verdict == WITHIN:
        return f"not after {timeline.roughly(last)}"
    if first == row["first_dry"]:
        return f"on drying, {timeline.roughly(first)}"
    until = "" if last >= end else f", until {timeline.roughly(last)}"
    if first > focus.record_end:
        return f"from {timeline.roughly(first)}" + (f" ({band})" if band else "") + until
    if pd.notna(row["again"]):
        return f"again from {timeline.roughly(row['again'])}{until}"
    return f"already{until or f', and still {timeline.when(end)}'}"


def table(focus: Focus, topic: Topic) -> Table:
    summary, variable = focus.results.summary, topic.variable
    timeline, rows = (
        Timeline(focus.results, variable.is_timeless),
        [r for _, r in topic.rows.iterrows()],
    )
    has_band, is_steady = "lower" in topic.rows, timeline.steady
    columns: list[Column] = [(variable.place.capitalize(), [row["well"] for row in rows])]
    if summary["scenarios"]:
        columns.insert(0, ("Future", [row["scenario"] or "Base" for row in rows]))
    heading = "Beyond the limit" if is_steady else "When" + " (90% band)" * has_band
    columns.append((heading, [_when(focus, timeline, row) for row in rows]))
    words = len(columns)
    if _has_chances(focus):
        decided = {n: row for n, row in enumerate(rows) if row["verdict"] in (PASSES, WITHIN)}
        chances = {n: chance_cell(row, summary["bands"]["members"]) for n, row in decided.items()}
        columns.append(("Chance", [chances.get(n, NONE) for n in range(len(rows))]))
    extreme = "Highest" if variable.lower_limit is None else "Lowest"
    extreme = "Forecast" if is_steady else "Worst" if len(variable.limits) > 1 else extreme
    heading = f"{extreme}, {variable.unit}".removesuffix(", ") + " (90% band)" * has_band
    columns.append((heading, [_extreme(variable, row) for row in rows]))
    counts = [_samples_beyond(focus, topic, row) for row in rows]
    if any(count for count, _ in counts):
        cells = [Cell(f"{n:,} of {of:,}", n) if of else Cell(NONE, None) for n, of in counts]
        side = "outside" if len(variable.limits) > 1 else _side(rows[0])
        columns.append((f"Samples {side}", cells))
    caption = f"Will {variable.words} {variable.passing_words}"
    caption += "?" if is_steady else " after the last sample?"
    if len(topic.rows) < len(topic.every):
        caption += " The appendix has the full list."
    return table_of_columns(f"first-page-{variable.slug}", caption, columns, words=words)


def _extreme(variable: ShownVariable, row: pd.Series) -> Cell:
    """Format the worst value. A well that dries goes further than its last value shows."""
    cell = variable.with_band(row)
    return Cell("goes dry", *cell.values) if row["dries"] else cell
