"""The top of the first page: the title, and what will happen, in sentences and in short tables.

If the model plainly disagrees with its samples, the page says so before any of this.
"""

from collections.abc import Iterator

import pandas as pd

from gwcv.report.focus import Focus, Topic
from gwcv.report.formatting import NONE, Cell, Column, Table, counted, table_of_columns
from gwcv.report.sections import limit_answers, setup
from gwcv.report.variables import band_columns, reported
from gwcv.sentences import cut_short, joined, some_of

DRYING = ("dry_wells", "lost_pumping")
# A longer caution than this is cut short on the first page, and given whole in the appendix.
LONGEST_CAUTION = 420
_MOST_SENTENCES = 3


def title(focus: Focus) -> str:
    names = [own.words for own in reported(focus.results)]
    usual = f"Forecast of {joined(names)}" if len(names) <= 3 else "Groundwater forecast"
    return focus.settings["title"] or usual


def scope(focus: Focus) -> str:
    """Return the line under the title, which says what the forecast rests on."""
    results, timeline = focus.results, focus.timeline
    samples, wells = results.samples, results.wells
    is_gauge = wells["gauge"][wells["well"].isin(samples["well"])]
    censored = samples.loc[samples["non_detect"], "variable"] == "head"
    counts = {"well": (~is_gauge).sum(), "gauge": is_gauge.sum(), "sample": len(samples)}
    counts |= {"non-detect": (~censored).sum(), "dry reading": censored.sum()}
    parts = []
    if "pest" in results.summary:
        parts.append("PEST setup")
        counts = {"weighted observation": len(samples), "forecast": len(results.forecast)}
    parts += [counted(count, noun) for noun, count in counts.items() if count]
    if timeline.steady:
        parts.append("steady state")
    elif timeline.record_end:
        parts.append(f"record to {timeline.roughly(timeline.record_end)}")
    if timeline.looks_ahead:
        parts.append(f"forecast to {timeline.roughly(timeline.end)}")
    if results.summary["synthetic"]:
        parts.append("synthetic data")
    return " · ".join(parts)


def sentences(focus: Focus) -> list[str]:
    """Return the paragraphs of the answer: each limit, the other forecasts, and what dries."""
    results, limited = focus.results, [own for own in focus.topics if own.variable.limits]
    # With several limits, the tables have to speak for most of the futures.
    futures = _MOST_SENTENCES if len(limited) == 1 else 2
    limits = [limit_answers.paragraphs(results, own, futures) for own in limited]
    said = limits[0] if len(limits) == 1 else list(map(" ".join, limits))
    if "pest" in results.summary:
        said.append(setup.forecast_sentence(results))
        judged = [own.variable.name for own in limited]
        if unjudged := [v.words for v in reported(results) if v.limits and v.name not in judged]:
            said.append(
                f"The limit on {joined(unjudged)} was not judged, since no observation of that "
                "group has zero weight. Add one as a forecast."
            )
    else:
        others = [text for own in focus.topics if not own.variable.limits for text in _said(own)]
        said += others[: max(_MOST_SENTENCES - len(said), 1)]
        shown = {own.variable.name for own in focus.topics} | {"head"}
        if rest := [own.words for own in reported(results) if own.name not in shown]:
            said[-1] += f" The appendix also forecasts {some_of(rest)}."
    cautions = results.summary["cautions"]
    return said + [cut_short(cautions[key], LONGEST_CAUTION) for key in DRYING if key in cautions]


def _said(topic: Topic) -> Iterator[str]:
    """Describe a variable that has no limit, by its changes, its peak or its final range."""
    variable, timeline = topic.variable, topic.timeline
    wet = topic.every[~topic.every["dries"]].dropna(subset="size")
    caveat = ", among the wells that hold water" if topic.every["dries"].any() else ""
    if topic.is_change:
        # A scenario that dries every well comes first, and then those that change most.
        largest = wet.groupby("scenario")["size"].max().reindex(topic.every["scenario"].unique())
        for scenario in largest.sort_values(ascending=False, na_position="first").index:
            own = topic.every[topic.every["scenario"] == scenario]
            if len(known := wet[wet["scenario"] == scenario]):
                yield _change(topic, known, caveat if own["dries"].any() else "")
            else:
                cause = "every well goes dry" if own["dries"].all() else "the base forecast is dry"
                yield f'Under "{scenario}", the change in {variable.words} is unknown, as {cause}.'
    elif wet.empty:
        yield f"Every well goes dry in the forecast, so its {variable.words} is not known."
    elif variable.peaks:
        yield _peak(topic, wet, caveat)
    else:
        ends = wet.sort_values("value").iloc[[0, -1]]
        low, high = (f"{variable.in_sentence(row)} at {row['well']}" for _, row in ends.iterrows())
        what = f"is {low}" if len(wet) == 1 else f"ranges from {low} to {high}"
        text = f"The forecast {variable.words} {timeline.when(wet['time'].max())} {what}{caveat}."
        if (first := wet.iloc[0])["is_asked"] and first.name not in ends.index:
            text = f"{text} At {first['well']} it is {variable.in_sentence(first)}."
        yield text


def _change(topic: Topic, rows: pd.DataFrame, caveat: str) -> str:
    """Describe one scenario's change at the leading well, and its largest change anywhere."""
    variable, first, largest = topic.variable, rows.iloc[0], rows.loc[rows["size"].idxmax()]
    timeline, opening = topic.timeline, f'Under "{first["scenario"]}", {variable.words}'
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
    return f"{text} No other {variable.place} changes more{caveat}." if len(rows) > 1 else text


def _peak(topic: Topic, rows: pd.DataFrame, caveat: str) -> str:
    """Give the highest value still to come, and own up to any higher one during the record."""
    variable, timeline = topic.variable, topic.timeline
    first, top, ever = (
        rows.iloc[0],
        rows.loc[rows["size"].idxmax()],
        rows.loc[rows["peak"].idxmax()],
    )

    def when(row: pd.Series) -> str:
        is_rising = timeline.looks_ahead and row["time"] >= timeline.end_of(row["scenario"])
        return timeline.when(row["time"]) + (", when the forecast ends" if is_rising else "")

    opening = "After the last sample, the" if timeline.looks_ahead else "The"
    text = (
        f"{opening} highest forecast {variable.words} is {variable.in_sentence(top)}, at "
        f"{top['well']} {when(top)}{caveat}."
    )
    is_higher = variable.cell(ever["peak"]) != variable.cell(top["value"])
    if is_higher and ever["peak_time"] <= timeline.record_end:
        amount = f"{variable.cell(ever['peak'])} {variable.unit}".strip()
        then = timeline.when(ever["peak_time"])
        text += f" During the record the model reached {amount}, at {ever['well']} {then}."
    if first["is_asked"] and first.name != top.name:
        text += f" At {first['well']} it reaches {variable.in_sentence(first)} {when(first)}."
    return text


def tables(focus: Focus) -> Iterator[Table]:
    """Tabulate each limit, and then the other variables together."""
    topics = focus.topics
    yield from (limit_answers.table(focus.results, own) for own in topics if own.variable.limits)
    if "pest" in focus.results.summary:
        yield from setup.first_forecasts(focus.results)
    for is_change in (True, False):
        if own := [t for t in topics if not t.variable.limits and t.is_change == is_change]:
            yield _table(focus, own, is_change)


def _table(focus: Focus, topics: list[Topic], is_change: bool) -> Table:
    timeline, curve = focus.timeline, focus.results.curve
    rows = [(topic.variable, row) for topic in topics for _, row in topic.rows.iterrows()]
    band = " (90% band)" if "lower" in curve else ""

    def banded(column: str) -> list[Cell]:
        return [own.with_band(row, column, unit=True) for own, row in rows]

    columns: list[Column] = [("Scenario", [row["scenario"] for _, row in rows])] * is_change
    if len(topics) > 1:
        columns.append(("What", [own.title for own, _ in rows]))
    columns.append(("Where", [row["well"] for _, row in rows]))
    if not timeline.steady:
        columns.append(
            ("When", [NONE if r["dries"] else timeline.roughly(r["time"]) for _, r in rows])
        )
    words = len(columns)
    what = "Forecast" if len(topics) > 1 else topics[0].variable.title
    columns.append((f"{what}{band}", banded("value")))
    if is_change:
        columns.append((f"Change{band}", banded("change")))
        caption = "Each scenario's change from the base forecast"
        caption += "" if timeline.steady else ", when it is largest"
        return table_of_columns("first-page-changes", caption, columns, words=words)
    peaks = [own.variable.words for own in topics if own.variable.peaks]
    is_part = any(len(own.rows) < len(own.every) for own in topics)
    caption = "The forecast at some of the wells" if is_part else "The forecast"
    if peaks and timeline.looks_ahead:
        caption += f", with the highest {joined(peaks)} after the last sample"
    return table_of_columns("first-page-forecast", caption, columns, words=words)
