"""The tables of each future's curves, the water budgets and the forecast's uncertainty."""

import re

import numpy as np

from gwcv.forecast.uncertainty.answers import TIMES
from gwcv.results.columns import at_probes, dates
from gwcv.results.finished import FinishedStudy
from gwcv.site.protocol import Scenario
from gwcv.spreadsheet import Columns, from_records, stacked

_BASE_TABLES = ("forecast", "curve", "candidate_curves")
_SCENARIO_TABLES = ("scenarios", "scenario_curves", "candidate_scenarios")
# A study may have nothing for these tables, which then hold these headings alone.
_HEADINGS = {
    **dict.fromkeys(_SCENARIO_TABLES, ("scenario", "well", "time", "variable", "value", "change")),
    "budgets": ("candidate", "term", "inflow", "outflow"),
    "spectrum": ("candidate", "rank", "eigenvalue"),
    "identifiability": ("candidate", "property", "parameter"),
    "correlations": ("first", "second", "correlation"),
    "surface": ("first", "second", "loss"),
    "worth": ("well", "variance_increase"),
}


def future_tables(finished: FinishedStudy) -> dict[str, Columns]:
    base, *scenarios = (_curves(finished, future) for future in finished.site.futures)
    tables: dict[str, Columns] = {name: dict.fromkeys(own, ()) for name, own in _HEADINGS.items()}
    tables.update(zip(_BASE_TABLES, base, strict=True))
    for n, name in enumerate(_SCENARIO_TABLES if scenarios else ()):
        tables[name] = stacked([own[n] for own in scenarios])
    budgets = [
        {"candidate": name, "term": term, "inflow": inflow, "outflow": budget.outflow[term]}
        for name, budget in finished.forecasts.budgets.items()
        for term, inflow in budget.inflow.items()
    ]
    if budgets:
        tables["budgets"] = from_records(budgets)
    return tables | finished.assessment.tables | {"answers": _answers(finished)}


def _curves(finished: FinishedStudy, future: Scenario) -> tuple[Columns, Columns, Columns]:
    """Tabulate a future at the times that were asked for, at all times, and by candidate."""
    site, comparison, probes = finished.site, finished.comparison, future.probes
    forecast, base = finished.forecasts.at_wells[future.name], finished.forecasts.base
    rows = np.arange(probes.required, len(probes))
    labels = {"scenario": future.name} if future.name else {}

    def with_change(values: np.ndarray, in_base: np.ndarray) -> dict[str, np.ndarray]:
        change = {"change": future.change(values, in_base)} if future.name else {}
        return {"value": values} | change

    by_candidate = []
    for n in comparison.leaders:
        own = with_change(forecast.by_entry[n], base.by_entry[n])
        name = comparison.entries[n].name
        by_candidate.append(at_probes(site, rows, own, probes, **labels, candidate=name))
    values = with_change(forecast.reported, base.reported)
    values |= finished.assessment.bands.get(future.name, {})
    return (
        at_probes(site, np.flatnonzero(site.is_forecast(probes)), values, probes, **labels),
        at_probes(site, rows, values, probes, **labels),
        stacked(by_candidate),
    )


def _answers(finished: FinishedStudy) -> Columns:
    answers, calendar = dict(stacked(finished.assessment.answers)), finished.site.calendar
    has_time, site = np.ones(len(answers["variable"]), bool), finished.site
    if site.named:
        has_time = np.isin(answers["variable"], site.probes.variable[site.named.has_time])
    if calendar.origin:
        for key in [key for key in answers if key.startswith(TIMES)]:
            name = re.sub("_time|(_above|_below|_dry)", r"\1_date", key)
            answers[name] = dates(calendar, np.where(has_time, answers[key], np.nan))
    return answers
