"""Write a study's tables, maps and calibrated deck."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from gwcv.comparison import tables
from gwcv.comparison.criteria import r_squared
from gwcv.noise.outliers import typos
from gwcv.noise.residuals import errors
from gwcv.results.columns import at_probes
from gwcv.results.drying import drying_tables
from gwcv.results.finished import FinishedStudy
from gwcv.results.futures import future_tables
from gwcv.results.maps import study_maps
from gwcv.results.provenance import input_table, version_table
from gwcv.results.summarising import summarise
from gwcv.results.summary import write_summary
from gwcv.spreadsheet import Columns, from_records, stacked, write_table


def write_results(folder: Path, finished: FinishedStudy) -> None:
    site, comparison = finished.site, finished.comparison
    summary = summarise(finished)
    known = len(site.samples) + np.flatnonzero(np.isfinite(site.truth[len(site.samples) :]))
    contents = {
        "truth": at_probes(site, known, site.truth),
        "wells": {
            "well": site.wells.names,
            **site.wells.coordinates(),
            "gauge": np.isin(np.arange(len(site.wells.x)), list(site.wells.features)),
        },
        **future_tables(finished),
        **drying_tables(site, finished.forecasts),
        "checks": from_records(list(map(asdict, finished.checks))),
        "statistics": _statistics(finished),
        "inputs": input_table(finished),
        "versions": version_table(),
        "samples": _samples(finished),
        "residuals": _residuals(finished),
        "held_out": _held_out(finished),
        "candidates": from_records(summary["candidates"]),
        "rungs": from_records(summary["rungs"]),
        "folds": _folds(finished),
        "noise": from_records(tables.noise_records(comparison)),
        "fits": from_records(tables.fit_records(comparison)),
        "history": from_records(tables.history_records(comparison)),
        "parameters": from_records(
            tables.parameter_records(comparison, (entry.rung for entry in comparison.leading))
        ),
        "rung_parameters": from_records(tables.parameter_records(comparison)),
    }
    for name, columns in contents.items():
        write_table(folder / f"{name}.csv", columns)
    np.savez_compressed(folder / "maps.npz", **study_maps(finished))
    for n, future in enumerate(site.futures):
        future.export(folder / (f"deck-scenario-{n}" if n else "deck"), comparison.final.properties)
    if site.study.uncertainty.export:
        for n, member in enumerate(finished.assessment.members, 1):
            site.base.export(folder / "ensemble" / f"member-{n:04}", member)
    write_summary(folder, summary)


def _samples(finished: FinishedStudy) -> Columns:
    site, rows = finished.site, finished.site.sample_rows
    role = np.full(len(rows), "training", dtype=object)
    for fold in finished.plan.folds:
        role[fold.test] = "test"
    role[finished.plan.hold_out] = "hold-out"
    return {
        **at_probes(site, rows, site.samples.value),
        "non_detect": site.samples.censored,
        "role": role,
        "suspect": np.isin(rows, finished.assessment.suspect_samples),
        "simulated": finished.forecasts.base.reported[rows],
    }


def _held_out(finished: FinishedStudy) -> Columns:
    """Tabulate each candidate's held-out predictions. `sample` is the row in samples.csv."""
    site, observed, parts = finished.site, finished.site.samples.value, []
    for entry in finished.comparison.leading:
        for fold, fit in zip(finished.plan.folds, entry.fits, strict=False):
            labelled = at_probes(site, fold.test, observed, candidate=entry.name, fold=fold.name)
            parts.append({**labelled, "sample": fold.test + 1, "simulated": fit.held_out_values})
    return stacked(parts)


def _folds(finished: FinishedStudy) -> Columns:
    samples, time = finished.site.samples, finished.plan.splitter.time

    def extent(rows: np.ndarray) -> dict[str, float]:
        wells, times = len(np.unique(samples.well[rows])), time[rows]
        return {"samples": len(rows), "wells": wells, "from": times.min(), "until": times.max()}

    folds = finished.plan.folds
    return from_records(
        [{"fold": f.name, "train": extent(f.train), "test": extent(f.test)} for f in folds]
    )


def _residuals(finished: FinishedStudy) -> Columns:
    """Tabulate each sample's residual in the final fit, and in the last fold that tested it."""
    site, comparison = finished.site, finished.comparison
    rows, wells = site.sample_rows, site.samples.well
    fitted = finished.forecasts.base.by_entry[comparison.chosen][rows]
    held_out = np.full(len(rows), np.nan)
    for fold, fit in zip(finished.plan.folds, comparison.winner.fits, strict=False):
        held_out[fold.test] = fit.held_out_values
    return {
        **at_probes(site, rows, site.samples.value),
        **site.wells.coordinates(wells),
        "non_detect": site.samples.censored,
        "fitted": np.isin(rows, finished.comparison.final.rows),
        "simulated": fitted,
        "residual": errors(site.observed, rows, fitted),
        "held_out": held_out,
        "held_out_residual": errors(site.observed, rows, held_out),
    }


def _statistics(finished: FinishedStudy) -> Columns:
    """Tabulate each variable over all wells, under a blank name, and then at each well."""
    site, winner, observed = finished.site, finished.comparison.winner, finished.site.observed
    folds = finished.plan.folds
    kinds = {
        "fitted": (finished.comparison.final.rows, winner.final.fit.training_values),
        "held out": (
            np.concatenate([fold.test for fold in folds]),
            np.concatenate([fit.held_out_values for fit in winner.fits[: len(folds)]]),
        ),
    }
    records, trusted = (
        [],
        ~np.isin(site.sample_rows, typos(observed, finished.comparison.final.noise)),
    )
    for variable in np.unique(observed.variable[trusted]).tolist():
        spread = np.ptp(observed.value[(observed.variable == variable) & trusted]) or np.nan
        for kind, (rows, simulated) in kinds.items():
            error = errors(observed, rows, simulated)
            mine = (observed.variable[rows] == variable) & ~np.isnan(error) & trusted[rows]
            error, value = error[mine], observed.value[rows[mine]]
            well = site.samples.well[rows[mine]]
            groups = {"": well >= 0} | {site.wells.names[n]: well == n for n in np.unique(well)}
            records += [
                {"variable": variable, "well": name, "samples": kind}
                | fit_statistics(error[own], value[own], spread)
                for name, own in groups.items()
                if own.any()
            ]
    return from_records(records)


def fit_statistics(error: np.ndarray, observed: np.ndarray, spread: float) -> dict[str, float]:
    rms = float(np.sqrt(np.mean(error**2)))
    return {
        "n": len(error),
        "mean_error": float(error.mean()),
        "mae": float(np.abs(error).mean()),
        "rms": rms,
        "scaled_rms": float(rms / spread),
        "r2": r_squared(error, observed),
    }
