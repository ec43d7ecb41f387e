"""Turn a comparison into plain records, for the results folder and the Python API."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gwcv.calibrators.protocol import Fit
from gwcv.candidates.blocks import Candidate
from gwcv.candidates.rungs import Rung
from gwcv.comparison.choice import win_shares
from gwcv.comparison.race import opening_folds
from gwcv.comparison.scores import Comparison, Score

Record = dict[str, Any]
DROPPED_COLUMNS = [
    *("name", "weight", "n_parameters", "folds", "test_loss", "best_test_loss"),
    *("model_runs", "seconds"),
]


def score_record(score: Score) -> Record:
    return {
        "train_rms": score.training.rms,
        "test_rms": score.held_out.rms,
        "train_r2": score.training.r2,
        "test_r2": score.held_out.r2,
        "train_loss": score.training.loss,
        "test_loss": score.held_out.loss,
        "train_share": score.training.loss_shares,
        "test_share": score.held_out.loss_shares,
    }


def rung_records(comparison: Comparison, weights: np.ndarray) -> list[Record]:
    held_out = comparison.held_out
    spread, paired = held_out.standard_errors(), held_out.standard_errors(comparison.chosen)
    return [
        {
            "name": entry.name,
            "weight": entry.final.fit.weight,
            "n_parameters": entry.rung.candidate.size,
            "effective_parameters": entry.final.effective,
            **score_record(entry.score),
            "test_loss_se": spread[n],
            "paired_se": paired[n],
            **entry.criteria,
            "forecast_weight": weights[n],
            "at_bounds": int(entry.rung.candidate.at_bounds(entry.final.parameters).sum()),
            "model_runs": sum(fit.model_runs for fit in entry.fits),
            "failed_runs": sum(fit.failed_runs for fit in entry.fits),
            "seconds": sum(fit.seconds for fit in entry.fits),
        }
        for n, entry in enumerate(comparison.entries)
    ]


def candidate_records(comparison: Comparison, rungs: list[Record]) -> list[Record]:
    """Describe each candidate by its best rung, with the cost and weight of all its rungs."""
    wins = win_shares(comparison.held_out.among(comparison.leaders), comparison.contest.seed)
    records = []
    for n, share in zip(comparison.leaders, wins, strict=True):
        path = [rung for rung in rungs if rung["name"] == rungs[n]["name"]]
        summed = ("forecast_weight", "model_runs", "failed_runs", "seconds")
        records.append(
            rungs[n] | {k: sum(rung[k] for rung in path) for k in summed} | {"win_share": share}
        )
    return records


def other_choices(comparison: Comparison) -> dict[str, str]:
    """Say what each other rule would have chosen."""
    entries = comparison.entries
    by_criterion = {k: min(entries, key=lambda e: e.criteria[k]).name for k in entries[0].criteria}
    return {"one_standard_error": entries[comparison.close[0]].name, **by_criterion}


def dropped_records(comparison: Comparison) -> list[Record]:
    records, folds = [], len(opening_folds(comparison.contest))
    for own in comparison.dropped:
        candidate = own.rung.candidate
        fits = [fit for _, _, fit in _labelled_fits(comparison, [own.rung])]
        cost = sum(fit.model_runs for fit in fits), sum(fit.seconds for fit in fits)
        row = candidate.name, own.rung.weight, candidate.size, folds, own.loss, own.best_loss, *cost
        records.append(dict(zip(DROPPED_COLUMNS, row, strict=True)))
    return records


def _labelled_fits(
    comparison: Comparison, rungs: Iterable[Rung] | None = None
) -> Iterator[tuple[Record, Candidate, Fit]]:
    """Yield the fits of these rungs, or of all that were scored or dropped, with their labels."""
    wanted = {(rung.candidate.name, rung.weight) for rung in rungs or comparison.tried}
    for (r, f), fit in comparison.fits.attempts.items():
        rung, fold = comparison.contest.site.rungs[r], comparison.contest.training_sets[f]
        if isinstance(fit, Fit) and (rung.candidate.name, rung.weight) in wanted:
            labels = {"candidate": rung.candidate.name, "weight": fit.weight, "fold": fold.name}
            yield labels, rung.candidate, fit


def fit_records(comparison: Comparison) -> list[Record]:
    return [
        {
            **labels,
            "train_loss": fit.history[-1, 0],
            "test_loss": fit.history[-1, 1],
            "iterations": len(fit.history) - 1,
            "stop_reason": fit.stop_reason,
            "model_runs": fit.model_runs,
            "failed_runs": fit.failed_runs,
            "seconds": fit.seconds,
        }
        for labels, _, fit in _labelled_fits(comparison)
    ]


def history_records(comparison: Comparison) -> list[Record]:
    return [
        labels | {"iteration": iteration, "train_loss": train, "test_loss": test}
        for labels, _, fit in _labelled_fits(comparison)
        for iteration, (train, test) in enumerate(fit.history.tolist())
    ]


def parameter_records(comparison: Comparison, rungs: Iterable[Rung] | None = None) -> list[Record]:
    """List the parameters of every fit of these rungs, or of all."""
    records = []
    for labels, candidate, fit in _labelled_fits(comparison, rungs):
        values, bound = candidate.natural(fit.parameters), candidate.at_bounds(fit.parameters)
        records += [
            labels | {"property": kind, "parameter": name, "value": values[n], "at_bound": bound[n]}
            for n, (kind, name) in enumerate(candidate.labels)
        ]
    return records


def noise_records(comparison: Comparison) -> list[Record]:
    contest = comparison.contest
    return [
        {
            "fold": fold.name,
            "variable": variable,
            "absolute": level.absolute,
            "relative": level.relative,
            "well_offset": level.offset,
            "round_shift": level.shift,
            "drift": level.drift,
            "drift_time": level.memory,
            "outliers": len(level.outliers),
            "estimated": contest.noise[variable] is None,
        }
        for fold, known in zip(contest.training_sets, comparison.fits.estimates, strict=True)
        for variable, level in known.noise.items()
    ]
