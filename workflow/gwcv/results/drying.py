"""Dry wells and lost pumping, as tables and as the sentences that head the results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from gwcv.comparison.scores import Comparison
from gwcv.forecast.blending import DRY_WEIGHT
from gwcv.forecast.drying import FORECAST, RECORD, DryWell, LostPumping, Onset
from gwcv.forecast.forecasts import Forecasts
from gwcv.forecast.uncertainty.spread import BAND
from gwcv.results.columns import dates
from gwcv.sentences import joined
from gwcv.site.protocol import StudySite
from gwcv.spreadsheet import Columns

Event = TypeVar("Event", DryWell, LostPumping)
_ONSET = ("during", "weight", "period", "start", "end")
DRY_WELL_COLUMNS = ("scenario", "well", *_ONSET, "level")
LOST_PUMPING_COLUMNS = (
    *("scenario", "package", "layer", "row", "column", "dries"),
    *_ONSET,
    *("asked", "undelivered", "largest_shortfall"),
)
# The sentences describe this many pumps in each future. The table has them all.
_MOST_PUMPS = 5
# A head this many standard deviations above the bottom of a dry well contradicts the reading.
_CONTRADICTED = 2


def _distinct_events(events: dict[str, list[Event]]) -> Iterator[tuple[str, Event]]:
    """Yield each event with its scenario, except those of the record that a scenario repeats."""
    for scenario, own in events.items():
        for event in own:
            if not (scenario and event.onset.during == RECORD and event in events[""]):
                yield scenario, event


def _wells(forecasts: Forecasts) -> list[tuple[str, DryWell]]:
    return list(_distinct_events({name: found.wells for name, found in forecasts.drying.items()}))


def _pumps(forecasts: Forecasts) -> list[tuple[str, LostPumping]]:
    return list(_distinct_events({name: found.pumps for name, found in forecasts.drying.items()}))


def drying_tables(site: StudySite, forecasts: Forecasts) -> dict[str, Columns]:
    def table(keys: Sequence[str], records: list[dict[str, Any]]) -> Columns:
        columns: dict[str, Any] = {key: [record[key] for record in records] for key in keys}
        for edge in ("start", "end") if site.calendar.origin else ():
            columns[f"{edge}_date"] = dates(site.calendar, np.array(columns[edge], float))
        return columns

    names = site.wells.names
    wells = [
        {"scenario": name, "well": names[dry.well], "level": dry.level, **asdict(dry.onset)}
        for name, dry in _wells(forecasts)
    ]
    pumps = [
        {"scenario": name, **asdict(lost), **lost.address, **asdict(lost.onset)}
        for name, lost in _pumps(forecasts)
    ]
    return {
        "dry_wells": table(DRY_WELL_COLUMNS, wells),
        "lost_pumping": table(LOST_PUMPING_COLUMNS, pumps),
    }


def drying_cautions(
    site: StudySite, forecasts: Forecasts, comparison: Comparison, answers: Sequence[Columns]
) -> dict[str, str]:
    chosen = forecasts.base.by_entry[comparison.chosen][site.sample_rows]
    sentences = {
        "dry_wells": chain(
            _dry_well_sentences(site, forecasts),
            _may_dry_sentences(site, forecasts, answers),
            _reference_sentences(site, forecasts),
        ),
        "lost_pumping": _pump_sentences(site, forecasts),
        "dry_samples": chain(
            _dry_sample_sentences(site, chosen), _dry_reading_sentences(site, comparison, chosen)
        ),
        "unchecked_pumping": _unchecked_sentences(forecasts),
    }
    return {key: text for key, own in sentences.items() if (text := " ".join(own))}


def _where(scenario: str, during: str) -> str:
    if scenario:
        return f'Under "{scenario}"' + (", during the record" if during == RECORD else "")
    return "During the record" if during == RECORD else "In the forecast"


def _date_or_time(site: StudySite, time: float) -> str:
    moment = site.calendar.spoken(time)
    return moment if site.calendar.origin else f"time {moment}"


def _when(site: StudySite, onset: Onset) -> str:
    start, end = _date_or_time(site, onset.start), site.calendar.spoken(onset.end)
    text = f"in period {onset.period} ({start} to {end})"
    if onset.weight < DRY_WEIGHT:
        text += f", in candidates that make up {max(onset.weight, 0.01):.0%} of the forecast"
    return text


def _dry_well_sentences(site: StudySite, forecasts: Forecasts) -> Iterator[str]:
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for scenario, dry in sorted(_wells(forecasts), key=lambda pair: pair[1].onset.end):
        verb = "goes dry" if dry.onset.weight >= DRY_WEIGHT else "may go dry"
        what = f"{verb} {_when(site, dry.onset)}"
        groups[_where(scenario, dry.onset.during)][what].append(str(site.wells.names[dry.well]))
    for where, by_time in groups.items():
        clauses = (
            f"{joined(names)} {what.replace('goes', 'go') if len(names) > 1 else what}"
            for what, names in by_time.items()
        )
        yield f"{where}, {'; '.join(clauses)}."


def _may_dry_sentences(
    site: StudySite, forecasts: Forecasts, answers: Sequence[Columns]
) -> Iterator[str]:
    """Name the wells that stay wet in every candidate, but dry within the bands."""
    named = {
        (name, site.wells.names[d.well])
        for name, d in _wells(forecasts)
        if d.onset.during != RECORD
    }
    chances: dict[str, dict[str, float]] = defaultdict(dict)
    for part in answers:
        for scenario, well, chance in zip(
            part["scenario"], part["well"], part["chance_dry"], strict=True
        ):
            if chance >= BAND[0] and (scenario, well) not in named:
                chances[scenario][well] = max(chance, chances[scenario].get(well, 0))
    for scenario, own in chances.items():
        wells = joined([f"{well} ({chance:.0%})" for well, chance in own.items()])
        yield f"{_where(scenario, FORECAST)}, there is a chance of going dry at {wells}."


def _reference_sentences(site: StudySite, forecasts: Forecasts) -> Iterator[str]:
    wells = sorted({well for own in forecasts.drying.values() for well in own.dry_at_reference})
    if len(wells) and {"drawdown", "head_change"} & set(site.reported):
        names = joined(site.wells.names[wells].tolist())
        yield (
            f"No drawdown or head change can be given at {names}, where the model is dry at "
            "observations.reference_time. Choose a wetter time."
        )


def _amount(value: float, unit: str) -> str:
    return f"{f'{value:,.0f}' if value >= 100 else f'{value:.3g}'} {unit}".strip()


def _pump_sentences(site: StudySite, forecasts: Forecasts) -> Iterator[str]:
    groups: dict[str, list[LostPumping]] = defaultdict(list)
    for scenario, lost in _pumps(forecasts):
        groups[_where(scenario, lost.onset.during)].append(lost)
    for where, pumps in groups.items():
        pumps.sort(key=lambda lost: (-lost.undelivered, -lost.asked))
        for lost in pumps[:_MOST_PUMPS]:
            yield f"{where}, {_lost_pumping_clause(site, lost)}."
        if rest := pumps[_MOST_PUMPS:]:
            total = _volume(site, sum(lost.undelivered for lost in rest))
            yield f"Another {len(rest):,} in lost_pumping.csv dry or fall short, by {total} in all."
    if any(lost.undelivered for pumps in groups.values() for lost in pumps):
        yield (
            "The simulated values are for the water that is delivered, so they understate the "
            "effect of the full rate."
        )


def _volume(site: StudySite, value: float) -> str:
    length = site.model_units.length
    return _amount(value, f"{length}³" if length else "")


def _lost_pumping_clause(site: StudySite, lost: LostPumping) -> str:
    cell, when = f"the pumped cell in {lost.place}", _when(site, lost.onset)
    if not lost.undelivered:
        return f"{cell} dries {when}, yet MODFLOW still takes its full rate, which no pump could"
    flow = site.terms["flow"]
    return (
        f"{cell} {'dries and stops pumping' if lost.dries else 'has its rate cut'} {when}: up to "
        f"{_amount(lost.largest_shortfall * flow.factor, flow.unit)} is not delivered, or "
        f"{_volume(site, lost.undelivered)} of the {_volume(site, lost.asked)} asked of it"
    )


def _dry_sample_sentences(site: StudySite, chosen: np.ndarray) -> Iterator[str]:
    samples = site.samples
    if len(wells := samples.well[np.isnan(chosen) & ~samples.recorded_dry]):
        yield (
            f"The chosen model is dry at {joined(site.wells.names[np.unique(wells)].tolist())}, "
            f"where {len(wells):,} of the samples found water. They count against it in the "
            "scores. Check the layer or screen, and the model's heads there."
        )


def _dry_reading_sentences(
    site: StudySite, comparison: Comparison, chosen: np.ndarray
) -> Iterator[str]:
    """Name the "dry" readings that the model contradicts, since one can pull a whole fit down."""
    samples, noise = site.samples, comparison.final.noise.get("head")
    margin = _CONTRADICTED * noise.total[0] if noise else 0
    rows = np.flatnonzero(samples.recorded_dry)
    rows = rows[chosen[rows] > samples.value[rows] + margin]
    readings = [
        f"{site.wells.names[well]} (first at "
        f"{_date_or_time(site, samples.time[rows][samples.well[rows] == well].min())})"
        for well in np.unique(samples.well[rows])
    ]
    if readings:
        yield (
            f'The chosen model holds water at {joined(readings)}, where "dry" was recorded. Such '
            "readings pull the calibration down, so check them, and the well's depth."
        )


def _unchecked_sentences(forecasts: Forecasts) -> Iterator[str]:
    found = forecasts.drying.values()
    if packages := sorted({name for own in found for name in own.watch.unchecked}):
        yield (
            f"gwcv cannot tell whether the wells of {joined(packages)} deliver their full rates. "
            "Check the listing of the delivered deck."
        )
    for failure in dict.fromkeys(own.failure for own in found if own.failure):
        yield f"Dry wells and lost pumping may have been missed. {failure}"
