"""summary.json: the choice, the scores, and how they were reached."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gwcv import __version__
from gwcv.comparison import tables, verdict
from gwcv.comparison.scores import agreement
from gwcv.errors import InputError
from gwcv.noise.residuals import Misfit, known_rms
from gwcv.results.cautions import cautions
from gwcv.results.folder import FORMAT_VERSION
from gwcv.results.outcome import FinishedStudy, has_transport
from gwcv.site.modflow.reading import Site


def summarise(outcome: FinishedStudy) -> dict[str, Any]:
    site, comparison, forecast = outcome.site, outcome.comparison, outcome.forecast
    rungs = tables.rung_records(comparison, forecast.weights)
    candidates = tables.candidate_records(comparison, rungs)
    for record, n in zip(candidates, comparison.leaders, strict=True):
        record["forecast_rms"] = _against_truth(site, forecast.by_entry[n])
    return {
        "format_version": FORMAT_VERSION,
        "gwcv_version": __version__,
        "selected": comparison.winner.name,
        "headline": verdict.headline(comparison, site.units),
        "cautions": cautions(outcome),
        "simulator": outcome.engine.simulator.name,
        "simulator_reason": outcome.engine.reason,
        "calibrator": outcome.engine.calibrator.name,
        "scheme": outcome.plan.scheme,
        "synthetic": site.study.synthetic is not None,
        "robust": site.study.errors.robust,
        "forecast_method": site.study.forecast.method,
        "final_fold": comparison.contest.training_sets[comparison.contest.final].name,
        "forecast_rms": _against_truth(site, forecast.reported),
        "start": site.calendar.origin and site.calendar.origin.isoformat(),
        "units": {
            "time": site.deck.time_unit,
            "length": site.deck.length_unit,
            "map": site.study.model.map_unit or site.deck.length_unit,
            **site.units,
        },
        "bands": outcome.assessment.summary,
        "reported": site.reported,
        "unseen_stresses": outcome.unseen_stresses,
        "steady": _is_one_state(site),
        "limits": site.study.limits,
        "lower_limits": site.study.lower_limits,
        "scenarios": [{"name": s.name, "unseen_stresses": s.unseen} for s in site.scenarios],
        "left_out": [str(rows) for rows in site.left_out],
        "candidates": candidates,
        "rungs": rungs,
        "yardsticks": [
            {"name": name, **tables.score_record(s)} for name, s in comparison.yardsticks.items()
        ],
        "other_choices": tables.other_choices(comparison),
        "failed_candidates": comparison.failures,
        "hold_out": _hold_out(outcome),
        "program_check": outcome.program_check,
    }


def _is_one_state(site: Site) -> bool:
    """Whether time plays no part: every deck is one steady period, and no solute moves."""
    decks = [site.deck, *(scenario.deck for scenario in site.scenarios)]
    steady = all([period.steady for period in deck.periods] == [True] for deck in decks)
    return steady and not has_transport(site)


def _against_truth(site: Site, values: np.ndarray) -> dict[str, float]:
    known = site.is_forecast(site.probes) & np.isfinite(site.truth)
    return {
        variable: known_rms((values - site.truth)[known & (site.probes.variable == variable)])
        for variable in np.unique(site.probes.variable[known]).tolist()
    }


def _hold_out(outcome: FinishedStudy) -> dict[str, Any] | None:
    rows, contest = outcome.plan.hold_out, outcome.comparison.contest
    if not len(rows):
        return None
    misfit = Misfit.of(
        contest.observed, rows, outcome.comparison.fits.noise[contest.final], contest.robust
    )
    found = agreement(contest, [misfit], [outcome.forecast.reported[rows]])
    return {
        "samples": len(rows),
        "rms": found.rms,
        "r2": found.r2,
        "loss": found.loss,
        "uses": outcome.hold_out_uses,
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, and knows nothing of NumPy."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    (folder / "summary.json").write_text(json.dumps(_plain(summary), indent=1) + "\n", "utf-8")


def read_summary(folder: Path) -> dict[str, Any]:
    try:
        summary = json.loads((folder / "summary.json").read_text("utf-8"))
        version = summary["format_version"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} holds no readable summary.json. Name a folder that `gwcv run` finished."
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{folder} has results format {version}; this gwcv reads {FORMAT_VERSION}. Upgrade "
            "gwcv."
        )
    return summary
