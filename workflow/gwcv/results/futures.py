"""The tables of the scenarios, the water budgets and the forecast's uncertainty."""

import re
from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.outputs import Budget
from gwcv.forecast.uncertainty.answers import TIMES
from gwcv.results.columns import at_probes, dates
from gwcv.results.finished import FinishedStudy
from gwcv.spreadsheet import Columns, from_records, stacked

_SCENARIO_COLUMNS = ("well", "time", "variable", "value", "change")
_UNCERTAINTY_COLUMNS = {
    "spectrum": ("candidate", "rank", "eigenvalue"),
    "identifiability": ("candidate", "property", "parameter"),
    "correlations": ("first", "second", "correlation"),
    "surface": ("first", "second", "loss"),
    "worth": ("well", "variance_increase"),
}


def scenario_tables(finished: FinishedStudy) -> dict[str, Columns]:
    site, comparison, base = finished.site, finished.comparison, finished.forecasts.base
    reported, whole, by_candidate = [], [], []
    for scenario in site.scenarios:
        forecast, probes = finished.forecasts.courses[scenario.name].forecast, scenario.probes
        rows, name = np.arange(len(probes)), scenario.name
        values = {
            "value": forecast.reported,
            "change": scenario.change(forecast.reported, base.reported),
        } | finished.assessment.bands.get(name, {})
        later = rows[site.is_forecast(probes)]
        reported.append(at_probes(site, later, values, probes, scenario=name))
        whole.append(at_probes(site, rows, values, probes, scenario=name))
        for n in comparison.leaders:
            own = forecast.by_entry[n]
            values = {"value": own, "change": scenario.change(own, base.by_entry[n])}
            labels = {"scenario": name, "candidate": comparison.entries[n].name}
            by_candidate.append(at_probes(site, rows, values, probes, **labels))
    empty: Columns = {key: [] for key in ("scenario", *_SCENARIO_COLUMNS)}
    tables = {"scenarios": reported, "scenario_curves": whole, "candidate_scenarios": by_candidate}
    return {name: stacked(parts) if parts else empty for name, parts in tables.items()}


def uncertainty_tables(finished: FinishedStudy) -> dict[str, Columns]:
    found, calendar = finished.assessment, finished.site.calendar
    answers = dict(stacked(found.answers))
    if calendar.origin:
        for key in [key for key in answers if key.startswith(TIMES)]:
            name = re.sub("_time|(_above|_below|_dry)", r"\1_date", key)
            answers[name] = dates(calendar, np.asarray(answers[key]))
    return {"answers": answers} | {
        name: from_records(found.tables.get(name, [])) or {key: [] for key in columns}
        for name, columns in _UNCERTAINTY_COLUMNS.items()
    }


def budget_table(budgets: Mapping[str, Budget]) -> Columns:
    records = [
        {"candidate": name, "term": term, "inflow": inflow, "outflow": budget.outflow[term]}
        for name, budget in budgets.items()
        for term, inflow in budget.inflow.items()
    ]
    return from_records(records) or {key: [] for key in ("candidate", "term", "inflow", "outflow")}
