"""The first page's answer on one limit: where it is breached, when, and how surely."""

from collections.abc import Iterator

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
from gwcv.report.breaches import CURVE, Breach
from gwcv.report.focus import AT_RISK, Topic
from gwcv.report.formatting import NONE, Cell, Column, Table, counted, table_of_columns
from gwcv.report.sections.well_answers import chance_cell, in_plain_words, wells_sampled_beyond
from gwcv.report.timeline import Timeline
from gwcv.report.variables import disagreements
from gwcv.results.reading import Results
from gwcv.sentences import some_of

_UNDECIDED = {
    CONTRADICTED: "the samples contradict the model's forecast of no breach",
    DRIES_FIRST: "the well dries before the limit",
    PUMP_STOPS: "the limit may be broken at the full rate, since a pump stops or is cut back",
    OUTVOTED: "the forecast keeps the limit, but nearly all the models behind its band break it",
    NO_REFERENCE: "there is no answer, since the well is dry at the reference time",
}
_VERBS = {"above": "exceed", "below": "fall below"}
# The tally names this many scenarios, and counts any more.
_FEW_SCENARIOS = 3


def paragraphs(results: Results, topic: Topic, most_futures: int) -> list[str]:
    """Say what happens at the leading well of the first few futures, and then at all the wells."""
    leading = topic.rows.drop_duplicates("scenario").set_index("scenario", drop=False)
    # The base forecast and the future of most concern are never among those left out.
    gravest = leading.index[:1].append(pd.Index(topic.every["scenario"])).unique()
    rows = leading[leading.index.isin(gravest[gravest.isin(leading.index)][:most_futures])]
    said, before = [], None
    for _, row in rows.iterrows():
        said.append(_at_well(results, topic, row, before))
        before = row
    is_whole = len(rows) == len(topic.every)
    return [" ".join(said), *([] if is_whole else [" ".join(_tally(results, topic, rows))])]


def _tally(results: Results, topic: Topic, spoken: pd.DataFrame) -> Iterator[str]:
    """Count the breaches in every future, and name the likeliest one that is not forecast."""
    variable, every = topic.variable, topic.every
    scenarios = [own["name"] for own in results.summary["scenarios"]]
    has_points = not every["well"].isin(results.samples["well"]).all() and variable.place == "well"
    total = counted(every["well"].nunique(), "place" if has_points else variable.place)

    def having(verdict: str) -> str:
        count = every[every["verdict"] == verdict].groupby("scenario").size()
        theirs = count.reindex(scenarios, fill_value=0)
        others = ", ".join(f'{number:,} under "{name}"' for name, number in theirs.items())
        if len(scenarios) > _FEW_SCENARIOS:
            some = f"{(theirs > 0).sum()} of the {len(scenarios)} scenarios"
            others = (
                f"up to {theirs.max():,} under {some}" if theirs.any() else "0 under any scenario"
            )
        return f"{count.get('', 0):,} of {total}" + (f" ({others})" if others else "")

    if every["well"].nunique() == 1 and scenarios:
        count = ((every["verdict"] == PASSES) & (every["scenario"] != "")).sum()
        yield f"A breach is forecast under {count} of the {len(scenarios)} scenarios."
    else:
        where = having(PASSES)
        yield f"In all, {variable.words} is forecast to {variable.passing_words} at {where}."
    if past := sorted(every["well"][every["is_past"] & (every["scenario"] == "")]):
        yield f"In the model it has already done so at {some_of(past, 2)}."
    for verdict, reason in _UNDECIDED.items():
        if (every["verdict"] == verdict).any():
            yield f"At {having(verdict)}, {reason}."
    others = every[(every["verdict"] == WITHIN) & (every["chance_upper"] >= AT_RISK)]
    others = others[~others.set_index(CURVE).index.isin(spoken.set_index(CURVE).index)]
    if len(others) and _has_chances(results):
        row = others.loc[others["chance_upper"].idxmax()]
        under = f' under "{row["scenario"]}"' if row["scenario"] else ""
        yield f"Of the others, {row['well']}{under} is most at risk, at {_chance(results, row)}."


def _has_chances(results: Results) -> bool:
    return results.summary["bands"]["members"] > 0 and not disagreements(results)


def _chance(results: Results, row: pd.Series) -> str:
    cell = chance_cell(row, results.summary["bands"]["members"])
    return cell.replace("<", "under ").replace(">", "over ")


def _breach(topic: Topic, row: pd.Series) -> tuple[Breach, float]:
    """Return a row's breach, and the end of its future."""
    timeline, end = topic.timeline, topic.timeline.end_of(row["scenario"])
    return Breach.of(row, timeline.record_end, timeline.steady), end


def _at_well(results: Results, topic: Topic, row: pd.Series, before: pd.Series | None) -> str:
    """Say whether and when one well breaks the limit in one future, and how likely that is.

    It leaves out whatever the sentence on the row `before` has just said.
    """
    variable, (breach, _) = topic.variable, _breach(topic, row)
    parts = [f'under "{row["scenario"]}"'] if row["scenario"] else []
    is_new_well = before is None or before["well"] != row["well"]
    where = ", ".join([*parts, f"at {row['well']}"] if is_new_well else parts)
    where = where[0].upper() + where[1:]
    if breach.course == "open":
        question = f"Will {variable.words} {variable.passing_words}? " if before is None else ""
        return f"{question}{where}, {_UNDECIDED[row['verdict']]}."
    text = f"{where}, {variable.words if before is None else 'it'} {_course_in_words(topic, row)}"
    if _has_chances(results):
        is_at_risk = row["verdict"] == WITHIN and row["chance_upper"] >= AT_RISK
        text += ", but the" if is_at_risk else ". The"
        text += f" chance of a breach is {_chance(results, row)}"
    count, total = _samples_beyond(results, topic, row)
    if is_new_well and count and breach.course in ("none", "coming"):
        were = "was" if count == 1 else "were"
        text += f". Of {counted(total, 'sample')} there, {count:,} {were} already beyond the limit"
    return f"{text}."


def _course_in_words(topic: Topic, row: pd.Series) -> str:
    variable, timeline, side = topic.variable, topic.timeline, row["side"]
    (breach, end), when = _breach(topic, row), timeline.when
    limit = variable.exactly(variable.limit if side == "above" else variable.lower_limit)
    beyond, forecast = f"{side} {limit}", f"is forecast to {_VERBS[side]} {limit}"
    later = f", and {counted(breach.more, 'more time')} after that" if breach.more else ""
    if not breach.is_traced:
        later = ", and it breaks the other limit too" if row["is_both"] else ""
        later += ", and the well goes dry" if row["dries"] else ""
    match breach.course:
        case "momentary":
            value = "dry" if row["dries"] else variable.in_sentence(row)
            verb = "is forecast to be" if timeline.steady else f"{when(row['time'])} is"
            which = f"not {beyond}" if row["verdict"] == WITHIN else beyond
            return f"{verb} {value}, which is {which}"
        case "none":
            return f"is not forecast to {variable.passing_words} by {timeline.horizon(end)}"
        case "over":
            return f"was last {beyond} {when(breach.last)}, and is not forecast to be so again"
        case "on drying":
            return f"{forecast} as the well goes dry, {when(breach.first)}"
        case "coming":
            band = _band(timeline, breach)
            return f"{forecast} {when(breach.first)}{band and f' (90% band {band})'}{later}"
        case "again":
            return f"has been {beyond} before, and {forecast} again {when(breach.first)}{later}"
    if row["dries"]:
        return f"has already been {beyond}, and is so after the last sample too{later}"
    until = "to the end of the forecast"
    until = until if breach.last >= end else f"until {timeline.roughly(breach.last)}"
    return f"is already {beyond}" + (later or f", and stays so {until}")


def _course_in_brief(topic: Topic, row: pd.Series) -> str:
    timeline, (breach, end) = topic.timeline, _breach(topic, row)
    roughly, side = timeline.roughly, f"{row['side']}, " if len(topic.variable.limits) > 1 else ""
    later = f", and {counted(breach.more, 'more time')}"
    if not breach.more:
        later = f", until {roughly(breach.last)}" if breach.last < end else ""
    if not breach.is_traced:
        later = "; goes dry" if row["dries"] else ""
    side = "both sides, " if row["is_both"] else side
    match breach.course:
        case "open":
            return in_plain_words(row["verdict"])
        case "momentary":
            return f"{side}yes" if row["verdict"] == PASSES else "no"
        case "none" if breach.earliest > timeline.record_end:
            return f"{timeline.not_by(end)}; possibly from {roughly(breach.earliest)}"
        case "none":
            return str(timeline.not_by(end))
        case "over":
            return f"not after {roughly(breach.last)}"
        case "on drying":
            return f"{side}on drying, {roughly(breach.first)}"
        case "coming":
            band = _band(timeline, breach)
            return f"{side}from {roughly(breach.first)}{band and f' ({band})'}{later}"
        case "again":
            return f"{side}again from {roughly(breach.first)}{later}"
    still = f", and still {timeline.when(end)}" if breach.is_traced else ""
    return f"{side}already{later or still}"


def _band(timeline: Timeline, breach: Breach) -> str:
    """Give the band of the first time beyond, unless it has none or that would say no more."""
    if pd.isna(breach.earliest):
        return ""
    earliest = timeline.roughly(breach.earliest)
    if pd.isna(breach.latest):
        return f"{earliest} or later"
    return (
        f"{earliest} to {latest}" if (latest := timeline.roughly(breach.latest)) != earliest else ""
    )


def _samples_beyond(results: Results, topic: Topic, row: pd.Series) -> tuple[int, int]:
    """Count a well's samples that are beyond the limit on its side, and then all its samples."""
    beyond = wells_sampled_beyond(results, topic.variable, row["side"] == "above")
    every = topic.variable.of(results.samples)["well"]
    return (beyond == row["well"]).sum(), (every == row["well"]).sum()


def _has_change(row: pd.Series) -> bool:
    return bool(row["scenario"]) and not row["dries"]


def table(results: Results, topic: Topic) -> Table:
    summary, variable, rows = results.summary, topic.variable, [r for _, r in topic.rows.iterrows()]
    band, is_timed = " (90% band)" if "lower" in topic.rows else "", topic.timeline.looks_ahead
    is_timed = is_timed and (topic.rows["time"] > topic.timeline.record_end).any()
    columns: list[Column] = [(variable.place.capitalize(), topic.rows["well"])]
    if summary["scenarios"]:
        columns.insert(0, ("Scenario", topic.rows["scenario"].replace("", "Base forecast")))
    heading = f"When{band}" if is_timed else "Breach"
    columns.append((heading, [_course_in_brief(topic, row) for row in rows]))
    words = len(columns)
    if _has_chances(results):
        members, decided = summary["bands"]["members"], (PASSES, WITHIN)
        chances = [chance_cell(r, members) if r["verdict"] in decided else NONE for r in rows]
        columns.append(("Chance", chances))
    side = "outside" if len(variable.limits) > 1 else rows[0]["side"]
    extreme = {"above": "Highest", "below": "Lowest", "outside": "Worst"}[side]
    heading = f"{extreme if is_timed else 'Forecast'}, {variable.unit}".removesuffix(", ")
    columns.append((heading + band, [variable.with_band(row) for row in rows]))
    # Future weather widens the band of a level or a flow, but hardly that of a scenario's effect.
    if summary["scenarios"] and not variable.is_solute:
        changes = [variable.with_band(row, "change") if _has_change(row) else NONE for row in rows]
        columns.append(("Scenario's effect", changes))
    counts = [_samples_beyond(results, topic, row) for row in rows]
    if any(count for count, _ in counts):
        cells = [Cell(f"{n:,} of {of:,}", n) if of else Cell(NONE, None) for n, of in counts]
        columns.append((f"Samples {side}", cells))
    caption = f"Will {variable.words} {variable.passing_words}"
    caption += " after the last sample?" if is_timed else "?"
    if topic.rows["scenario"].nunique() < topic.every["scenario"].nunique():
        caption += f" The appendix has all {len(summary['scenarios'])} scenarios."
    elif len(topic.rows) < len(topic.every):
        caption += f" The appendix has every {variable.place}."
    return table_of_columns(f"first-page-{variable.slug}", caption, columns, words=words)
