"""Sum up a finished study: the choice, the scores, and how they were reached."""

from dataclasses import asdict

import numpy as np

from gwcv import __version__
from gwcv.comparison import tables, verdict
from gwcv.comparison.scores import agreement
from gwcv.noise.residuals import known_rms
from gwcv.results import diagnosis
from gwcv.results.cautions import cautions
from gwcv.results.finished import FinishedStudy
from gwcv.results.summary import FORMAT_VERSION, HoldOutSummary, Summary
from gwcv.site.protocol import StudySite


def summarise(finished: FinishedStudy) -> Summary:
    site, comparison, forecast = finished.site, finished.comparison, finished.forecasts.base
    budget = finished.budget
    rungs = tables.rung_records(comparison, forecast.weights)
    candidates = tables.candidate_records(comparison, rungs)
    simulator, reason = site.choose_simulator()
    length = site.map.base.length_unit if site.map else site.model_units.length
    for record, n in zip(candidates, comparison.leaders, strict=True):
        record["forecast_rms"] = _against_truth(site, forecast.by_entry[n])
    summary: Summary = {
        "format_version": FORMAT_VERSION,
        "gwcv_version": __version__,
        "selected": comparison.winner.name,
        "headline": _headline(finished),
        "cautions": cautions(finished),
        "simulator": simulator,
        "simulator_reason": reason,
        "calibrator": finished.calibrator.name,
        "scheme": finished.plan.scheme,
        "synthetic": site.study.synthetic is not None,
        "robust": site.study.errors.robust,
        "forecast_method": site.study.forecast.method,
        "final_fold": comparison.final.fold.name,
        "forecast_rms": _against_truth(site, forecast.reported),
        "start": site.calendar.origin.isoformat() if site.calendar.origin else None,
        "units": {
            "time": site.calendar.time_unit,
            "length": length,
            "map": site.study.model.map_unit or length,
            # A PEST setup's groups have no units, and one may well be called "time".
            **({} if site.named else site.units),
        },
        "bands": finished.assessment.summary,
        "reported": list(site.reported),
        "unseen_stresses": site.base.unseen_stresses,
        "steady": _is_one_state(site),
        "limits": site.study.limits,
        "lower_limits": site.study.lower_limits,
        "scenarios": [
            {"name": s.name, "unseen_stresses": s.unseen_stresses} for s in site.scenarios
        ],
        "left_out": list(map(str, site.left_out)),
        "candidates": candidates,
        "rungs": rungs,
        "dropped": tables.dropped_records(comparison),
        "yardsticks": [
            {"name": name, **tables.score_record(s)} for name, s in comparison.yardsticks.items()
        ],
        "other_choices": tables.other_choices(comparison),
        "failed_candidates": comparison.failures,
        "hold_out": _hold_out(finished),
        "program_check": finished.program_check,
        "scenario_checks": finished.scenario_checks,
        "real_runs": {
            "made": budget.meter.launched,
            "budget": budget.most,
            "given_up": budget.given_up,
        },
        "warnings": [asdict(check) for check in finished.checks if check.status == "warning"],
        "terms": {} if site.named else {name: asdict(own) for name, own in site.terms.items()},
        "report": {
            "title": site.study.report.title,
            "author": site.study.report.author,
            "wells": site.leading_wells(),
        },
    }
    if named := site.named:
        timeless = np.setdiff1d(site.probes.variable, site.probes.variable[named.has_time])
        summary["pest"] = {
            "forecasts": named.leading,
            "groups": list(site.study.variables),
            "timeless": timeless.tolist(),
        }
    return summary


def _headline(finished: FinishedStudy) -> str:
    """State the choice, after any plain fault in the model and before any suspect input."""
    before, after = diagnosis.opening_cautions(finished), diagnosis.held_input_caution(finished)
    choice = verdict.headline(finished.comparison, finished.site.terms)
    return " ".join([*before.values(), choice, *after.values()])


def _is_one_state(site: StudySite) -> bool:
    """Tell whether time plays no part: each future runs one steady period, with no solute."""
    steady = all([period.steady for period in own.periods_run] == [True] for own in site.futures)
    return steady and not site.has_transport


def _against_truth(site: StudySite, values: np.ndarray) -> dict[str, float]:
    known = site.is_forecast(site.probes) & np.isfinite(site.truth)
    return {
        variable: known_rms((values - site.truth)[known & (site.probes.variable == variable)])
        for variable in np.unique(site.probes.variable[known]).tolist()
    }


def _hold_out(finished: FinishedStudy) -> HoldOutSummary | None:
    rows, contest = finished.plan.hold_out, finished.comparison.contest
    if not len(rows):
        return None
    final, reported = finished.comparison.final, finished.forecasts.base.reported
    misfit = final.misfit_of(rows)
    tested = misfit.tested(reported[rows], final.misfit, reported[final.rows])
    found = agreement(contest, [misfit], [reported[rows]], [tested], rows[:0])
    return {
        "samples": len(rows),
        "rms": found.rms,
        "r2": found.r2,
        "loss": found.loss,
        "uses": finished.hold_out_uses,
    }
