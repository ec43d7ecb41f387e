"""The top of the first page: the title, and what will happen, in sentences and in short tables.

If the model plainly disagrees with its samples, the page says so before any of this.
"""

from collections.abc import Iterator

import pandas as pd

from gwcv.report.focus import Focus, Topic
from gwcv.report.formatting import Cell, Column, Table, counted, table_of_columns
from gwcv.report.sections import limit_answers, setup
from gwcv.report.timeline import Timeline
from gwcv.report.variables import band_columns, reported
from gwcv.results.reading import Results
from gwcv.sentences import cut_short, joined

DRYING = ("dry_wells", "lost_pumping")
# A longer caution than this is cut short on the first page, and given whole in the appendix.
LONGEST_CAUTION = 420
_MOST_SENTENCES = 3


def title(results: Results) -> str:
    summary = results.summary
    given = summary["report"]["title"] if "report" in summary else ""
    names = [own.words for own in reported(results)]
    return given or (f"Forecast of {joined(names)}" if len(names) <= 3 else "Groundwater forecast")


def scope(results: Results) -> str:
    """Return the line under the title, which says what the forecast rests on."""
    samples, timeline = results.samples, Timeline(results)
    parts = [counted(samples["well"].nunique(), "well"), counted(len(samples), "sample")]
    censored = samples.loc[samples["non_detect"], "variable"] == "head"
    for count, noun in (((~censored).sum(), "non-detect"), (censored.sum(), "dry reading")):
        parts += [counted(count, noun)] if count else []
    if "pest" in results.summary:
        counts = (samples, "weighted observation"), (results.forecast, "forecast")
        parts = ["PEST setup", *(counted(len(table), noun) for table, noun in counts)]
    if timeline.steady:
        parts.append("steady state")
    elif timeline.end > (last := samples["time"].max()):
        parts += [f"record to {timeline.roughly(last)}"] if last else []
        parts.append(f"forecast to {timeline.roughly(timeline.end)}")
    if results.summary["synthetic"]:
        parts.append("synthetic data")
    return " · ".join(parts)


def sentences(focus: Focus) -> list[str]:
    """Return the paragraphs of the answer: each limit, the other forecasts, and what dries."""
    results, topics = focus.results, [own for own in focus.topics if len(own.every)]
    limits = [limit_answers.paragraphs(focus, own) for own in topics if own.variable.limits]
    limited = limits[0] if len(limits) == 1 else list(map(" ".join, limits))
    others = [text for own in topics if not own.variable.limits for text in _said(focus, own)]
    if "pest" in results.summary:
        others = [setup.forecast_sentence(results)]
    cautions = results.summary["cautions"]
    drying = [cut_short(cautions[key], LONGEST_CAUTION) for key in DRYING if key in cautions]
    return [*limited, *others[: max(_MOST_SENTENCES - len(limited), 1)], *drying]


def _said(focus: Focus, topic: Topic) -> Iterator[str]:
    """Describe a variable that has no limit, by its changes, its peak or its final range."""
    variable, timeline = topic.variable, Timeline(focus.results)
    wet = topic.every.dropna(subset="size")
    caveat = ", among the wells that hold water" if topic.every["dries"].any() else ""
    if wet.empty:
        yield f"Every well is dry in the forecast, so it has no {variable.words}."
    elif topic.is_change:
        largest = wet.groupby("scenario")["size"].max().sort_values(ascending=False)
        for scenario in largest.index:
            yield _change(topic, timeline, wet[wet["scenario"] == scenario], caveat)
    elif variable.peaks:
        yield _peak(focus, topic, wet, caveat)
    else:
        ends = wet.sort_values("value").iloc[[0, -1]]
        low, high = (f"{variable.in_sentence(row)} at {row['well']}" for _, row in ends.iterrows())
        what = f"is {low}" if len(wet) == 1 else f"ranges from {low} to {high}"
        text = f"The forecast {variable.words} {timeline.when(wet['time'].max())} {what}{caveat}."
        if (first := wet.iloc[0])["is_asked"] and first.name not in ends.index:
            text = f"{text} At {first['well']} it is {variable.in_sentence(first)}."
        yield text


def _change(topic: Topic, timeline: Timeline, rows: pd.DataFrame, caveat: str) -> str:
    """Describe one scenario's change at the leading well, and its largest change anywhere."""
    variable, first, largest = topic.variable, rows.iloc[0], rows.loc[rows["size"].idxmax()]
    opening = f'Under "{first["scenario"]}", {variable.words}'
    if largest["size"] < variable.least_change:
        return f"{opening} is the same as in the base forecast{caveat}."

    def amount(row: pd.Series) -> str:
        """Give a change as a size and a direction, such as "0.3 m (90% band ...) lower"."""
        value, lower, upper = (row.get(name, float("nan")) for name in band_columns("change"))
        sign, ends = (1, (lower, upper)) if value >= 0 else (-1, (-upper, -lower))
        size = pd.Series([sign * value, *ends], band_columns("value"))
        more, less = ("greater", "less") if variable.is_amount else ("higher", "lower")
        return f"{variable.in_sentence(size)} {more if sign > 0 else less}"

    most, when = ("", "") if timeline.steady else ("up to ", f", {timeline.when(first['time'])}")
    text = f"{opening} at {first['well']} is {most}{amount(first)} than in the base forecast{when}."
    if largest.name != first.name:
        size = f"{variable.cell(largest['size'])} {variable.unit}".strip()
        return (
            f"{text} The largest change{caveat and caveat + ','} is {size}, at {largest['well']}."
        )
    return text + f" No other {variable.place} changes more{caveat}." * (len(rows) > 1)


def _peak(focus: Focus, topic: Topic, rows: pd.DataFrame, caveat: str) -> str:
    """Give the highest value still to come, and own up to any higher one during the record."""
    variable, timeline = topic.variable, Timeline(focus.results)
    first, top, ever = rows.iloc[0], rows.loc[rows["size"].idxmax()], rows["peak"].idxmax()
    is_ahead = top["time"] > focus.record_end and not timeline.steady
    text = (
        f"{'After the last sample, the' if is_ahead else 'The'} highest forecast {variable.words} "
        f"is {variable.in_sentence(top)}, at {top['well']} {timeline.when(top['time'])}{caveat}."
    )
    if variable.cell((past := rows.loc[ever])["peak"]) != variable.cell(top["value"]):
        amount = f"{variable.cell(past['peak'])} {variable.unit}".strip()
        when = timeline.when(past["peak_time"])
        text += f" The model's peak has already passed: {amount}, at {past['well']} {when}."
    if first["is_asked"] and first.name != top.name:
        when = timeline.when(first["time"])
        text += f" At {first['well']} it reaches {variable.in_sentence(first)} {when}."
    return text


def tables(focus: Focus) -> Iterator[Table]:
    """Tabulate each limit, and then the other variables together."""
    topics = [own for own in focus.topics if len(own.rows)]
    yield from (limit_answers.table(focus, own) for own in topics if own.variable.limits)
    if "pest" in focus.results.summary:
        yield from setup.first_forecasts(focus.results)
    for is_change in (True, False):
        if own := [t for t in topics if not t.variable.limits and t.is_change == is_change]:
            yield _table(focus, own, is_change)


def _table(focus: Focus, topics: list[Topic], is_change: bool) -> Table:
    timeline, curve = Timeline(focus.results), focus.results.curve
    rows = [(topic.variable, row) for topic in topics for _, row in topic.rows.iterrows()]
    band = " (90% band)" if "lower" in curve else ""

    def banded(column: str) -> list[Cell]:
        return [own.with_band(row, column, unit=True) for own, row in rows]

    columns: list[Column] = [("Scenario", [row["scenario"] for _, row in rows])] * is_change
    if len(topics) > 1:
        columns.append(("What", [own.title for own, _ in rows]))
    columns.append(("Where", [row["well"] for _, row in rows]))
    if not timeline.steady:
        columns.append(("When", [timeline.roughly(row["time"]) for _, row in rows]))
    words = len(columns)
    what = "Forecast" if len(topics) > 1 else topics[0].variable.title
    columns.append((f"{what}{band}", banded("value")))
    if is_change:
        columns.append((f"Change{band}", banded("change")))
        caption = "Each scenario's change from the base forecast"
        caption += ", when it is largest" * (not timeline.steady)
        return table_of_columns("first-page-changes", caption, columns, words=words)
    peaks = [own.variable.words for own in topics if own.variable.peaks]
    caption = "The forecast" + " at some of the wells" * any(
        len(t.rows) < len(t.every) for t in topics
    )
    if peaks and not timeline.steady:
        caption += f", with {joined(peaks)} at its highest after the last sample"
    return table_of_columns("first-page-forecast", caption, columns, words=words)
