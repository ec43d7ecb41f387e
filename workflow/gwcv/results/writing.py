"""Write a study's tables, maps and calibrated deck."""

from pathlib import Path
from typing import Any

import numpy as np

from gwcv.comparison import tables
from gwcv.noise.residuals import errors
from gwcv.results.checks import check_table
from gwcv.results.columns import at_probes
from gwcv.results.drying import drying_tables
from gwcv.results.futures import budget_table, scenario_tables, uncertainty_tables
from gwcv.results.maps import conductivity_maps, field_maps, site_maps
from gwcv.results.outcome import FinishedStudy
from gwcv.results.provenance import input_table, version_table
from gwcv.results.statistics import statistics_table
from gwcv.results.summary import summarise, write_summary
from gwcv.spreadsheet import Columns, from_records, stacked, write_table


def write_results(folder: Path, outcome: FinishedStudy) -> None:
    site, comparison, forecast = outcome.site, outcome.comparison, outcome.forecast
    summary = summarise(outcome)
    leaders = {comparison.entries[n].name: n for n in comparison.leaders}
    curves = [
        at_probes(site.calendar, site.probes, site.curve_rows, forecast.by_entry[n], candidate=name)
        for name, n in leaders.items()
    ]
    known = site.curve_rows[np.isfinite(site.truth[site.curve_rows])]
    reported = {"value": forecast.reported} | outcome.assessment.bands.get("", {})
    contents = {
        "forecast": at_probes(
            site.calendar,
            site.probes,
            np.flatnonzero(site.is_forecast(site.probes)),
            reported,
        ),
        "curve": at_probes(site.calendar, site.probes, site.curve_rows, reported),
        "candidate_curves": stacked(curves),
        "truth": at_probes(site.calendar, site.probes, known, site.truth),
        "wells": {
            "well": site.wells.names,
            "x": site.wells.x,
            "y": site.wells.y,
            "gauge": np.isin(np.arange(len(site.wells.x)), list(site.wells.features)),
        },
        **scenario_tables(outcome),
        **uncertainty_tables(outcome),
        **drying_tables(site, outcome.outlook),
        "budgets": budget_table(outcome.outlook.budgets),
        "checks": check_table(outcome),
        "statistics": statistics_table(outcome),
        "inputs": input_table(outcome),
        "versions": version_table(),
        "samples": _samples(outcome),
        "residuals": _residuals(outcome),
        "held_out": _held_out(outcome),
        "candidates": from_records(summary["candidates"]),
        "rungs": from_records(summary["rungs"]),
        "folds": _folds(outcome),
        "noise": from_records(tables.noise_records(comparison)),
        "fits": from_records(tables.fit_records(comparison)),
        "history": from_records(tables.history_records(comparison)),
        "parameters": from_records(tables.parameter_records(comparison, comparison.leaders)),
        "rung_parameters": from_records(
            tables.parameter_records(comparison, range(len(comparison.entries)))
        ),
    }
    for name, columns in contents.items():
        write_table(folder / f"{name}.csv", columns)
    fitted = [comparison.entries[n].properties for n in comparison.leaders]
    maps: dict[str, Any] = site_maps(site) | conductivity_maps(site, fitted)
    maps |= field_maps(outcome.outlook.fields + outcome.assessment.fields)
    np.savez_compressed(folder / "maps.npz", **maps)
    site.deck.write(folder / "deck", comparison.winner.properties)
    for n, scenario in enumerate(site.scenarios, 1):
        carried = scenario.transfer.properties(comparison.winner.properties)
        scenario.deck.write(folder / f"deck-scenario-{n}", carried)
    for n, member in enumerate(
        outcome.assessment.members if site.study.uncertainty.export else (), 1
    ):
        site.deck.write(folder / "ensemble" / f"member-{n:04}", member)
    write_summary(folder, summary)


def _samples(outcome: FinishedStudy) -> Columns:
    site, rows = outcome.site, outcome.site.sample_rows
    role = np.full(len(rows), "training", dtype=object)
    for fold in outcome.plan.folds:
        role[fold.test] = "test"
    role[outcome.plan.hold_out] = "hold-out"
    simulated = outcome.forecast.reported[rows]
    return {
        **at_probes(site.calendar, site.probes, rows, site.samples.value),
        "non_detect": site.samples.censored,
        "role": role,
        "simulated": simulated,
    }


def _held_out(outcome: FinishedStudy) -> Columns:
    """Each candidate's prediction of each sample that a fold held out; `sample` is its row in
    samples.csv.
    """
    site, comparison, parts = outcome.site, outcome.comparison, []
    for entry in (comparison.entries[n] for n in comparison.leaders):
        for fold, fit in zip(outcome.plan.folds, entry.fits, strict=False):
            labelled = at_probes(
                site.calendar,
                site.probes,
                fold.test,
                site.samples.value,
                candidate=entry.name,
                fold=fold.name,
            )
            parts.append({**labelled, "sample": fold.test + 1, "simulated": fit.held_out_values})
    return stacked(parts)


def _folds(outcome: FinishedStudy) -> Columns:
    samples, time = outcome.site.samples, outcome.plan.splitter.time
    return from_records(
        [
            {"fold": fold.name}
            | {
                kind: {
                    "samples": len(rows),
                    "wells": len(np.unique(samples.well[rows])),
                    "from": time[rows].min(),
                    "until": time[rows].max(),
                }
                for kind, rows in (("train", fold.train), ("test", fold.test))
            }
            for fold in outcome.plan.folds
        ]
    )


def _residuals(outcome: FinishedStudy) -> Columns:
    """The chosen candidate's final fit, and its prediction in the last fold to test a sample."""
    site, comparison = outcome.site, outcome.comparison
    rows, wells = site.sample_rows, site.samples.well
    fitted, held_out = (
        outcome.forecast.by_entry[comparison.chosen][rows],
        np.full(len(rows), np.nan),
    )
    for fold, fit in zip(outcome.plan.folds, comparison.winner.fits, strict=False):
        held_out[fold.test] = fit.held_out_values
    return {
        **at_probes(site.calendar, site.probes, rows, site.samples.value),
        "x": site.wells.x[wells],
        "y": site.wells.y[wells],
        "non_detect": site.samples.censored,
        "fitted": np.isin(rows, outcome.fitted_rows),
        "simulated": fitted,
        "residual": errors(site.observed, rows, fitted),
        "held_out": held_out,
        "held_out_residual": errors(site.observed, rows, held_out),
    }
