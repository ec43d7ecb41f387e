"""summary.json: the choice, the scores, and how they were reached."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gwcv import __version__
from gwcv.comparison import tables, verdict
from gwcv.comparison.scores import Comparison, agreement
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.decks.timing import period_ends
from gwcv.errors import InputError
from gwcv.forecast.blending import Forecast
from gwcv.forecast.outlook import Outlook
from gwcv.residuals import Misfit, known_mean
from gwcv.results.drying import drying_cautions
from gwcv.results.folder import FORMAT_VERSION
from gwcv.site.engine import Engine
from gwcv.site.horizon import among_times
from gwcv.site.novelty import unseen_stresses
from gwcv.site.plan import Plan
from gwcv.site.reading import Site
from gwcv.study.variables import basis, dimension, spoken
from gwcv.uncertainty.assessment import Assessment

# A larger gap between the built-in simulator and the real programs goes in the headline.
_NOTABLE_DIFFERENCE = 0.01


@dataclass(frozen=True)
class Outcome:
    """Everything that a study found."""

    site: Site
    plan: Plan
    engine: Engine
    comparison: Comparison
    outlook: Outlook
    assessment: Assessment
    program_check: dict[str, Any]
    hold_out_uses: int

    @property
    def forecast(self) -> Forecast:
        return self.outlook.base

    @property
    def fitted_rows(self) -> np.ndarray:
        """The samples that the final fits were fitted to."""
        contest = self.comparison.contest
        return contest.training_sets[contest.final].train

    @cached_property
    def unseen_stresses(self) -> list[str]:
        """Those of the base forecast."""
        deck, samples, probes = self.site.deck, self.site.samples, self.site.probes
        return list(unseen_stresses(deck, samples.time.max(), deck, probes.time.max()))


def summarise(outcome: Outcome) -> dict[str, Any]:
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
        "cautions": drying_cautions(site, outcome.outlook, comparison, outcome.assessment.answers)
        | verdict.cautions(comparison)
        | _cautions(outcome),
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


def has_transport(site: Site) -> bool:
    return any(basis(variable) == "concentration" for variable in np.unique(site.probes.variable))


def _against_truth(site: Site, values: np.ndarray) -> dict[str, float]:
    known = site.is_forecast(site.probes) & np.isfinite(site.truth)
    return {
        variable: float(
            known_mean((values - site.truth)[known & (site.probes.variable == variable)] ** 2)
            ** 0.5
        )
        for variable in np.unique(site.probes.variable[known]).tolist()
    }


def _hold_out(outcome: Outcome) -> dict[str, Any] | None:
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


def _cautions(outcome: Outcome) -> dict[str, str]:
    found = {}
    if assumed := _assumed_program(outcome.site):
        found["transport_program"] = assumed
    if outcome.plan.scheme == "shuffle-split":
        found["shuffled"] = (
            "Shuffled splits flatter correlated data: each test sample has close neighbours in "
            "training."
        )
    if outlasting := [s.name for s in outcome.site.scenarios if (s.base_rows < 0).any()]:
        found["scenario_end"] = (
            f'Scenario "{outlasting[0]}" outlasts the base forecast, so its later changes are '
            "blank. Set forecast.hold_last_period = true to fill them."
        )
    if outcome.assessment.refusal:
        found["bands"] = outcome.assessment.refusal
    found |= _member_cautions(outcome) | _untested_cautions(outcome)
    if gauges := _gauges_against_their_limit(outcome):
        found["flow_sign"] = (
            f"The least flow is positive, but the flow at {verdict.joined(gauges)} is negative "
            'throughout, since flow into the aquifer counts as positive. Set positive = "out" on '
            'the gauge if the limit is on flow out of it, or "in" to confirm.'
        )
    if outcome.hold_out_uses > 1:
        found["hold_out"] = (
            f"The final hold-out has been used {outcome.hold_out_uses} times by different studies, "
            "so it is no longer a clean test."
        )
    for check in outcome.program_check.values():
        if isinstance(check, str):
            found["programs"] = f"The real programs could not run the chosen model: {check}."
        elif check and max(check.values()) > _NOTABLE_DIFFERENCE:
            found["programs"] = (
                "The real programs differ from the built-in simulator by "
                f"{max(check.values()):.1%}. Tighten the deck's solver settings, or use "
                "--simulator modflow."
            )
    return found


def _member_cautions(outcome: Outcome) -> dict[str, str]:
    bands, found = outcome.assessment.summary, {}
    # Where the pumps stop in the reported forecast too, the headline has already said so.
    weights, drying = outcome.forecast.weights, outcome.outlook.drying
    stopped = {
        n: c for n, c in bands["stopped_members"].items() if not drying[n].stopped_in(weights)
    }
    for key, what, counts in (
        ("failed_members", "some failed", bands["failed_members"]),
        ("stopped_members", "pumps dry and stop in some", stopped),
    ):
        where = [
            f"{count:,} " + (f'under "{name}"' if name else "in the base forecast")
            for name, count in counts.items()
        ]
        if where:
            found[key] = (
                f"Of the {bands['members']:,} models behind the bands, {what}: "
                f"{verdict.joined(where)}. The bands may be too narrow, and any chance that these "
                "could change is given as a range."
            )
    return found


def _untested_cautions(outcome: Outcome) -> dict[str, str]:
    site, found = outcome.site, {}
    tested = site.samples.variable[np.concatenate([fold.test for fold in outcome.plan.folds])]
    sampled = np.intersect1d(site.samples.variable, site.reported)
    if untested := [spoken(v) for v in np.setdiff1d(sampled, tested) if dimension(v) != "flow"]:
        found["untested"] = (
            f"The samples of {verdict.joined(untested)} could not be held out, so they had no say "
            "in the choice, and nothing tests that part of the forecast."
        )
    times = np.unique(site.probes.time[site.probes.required :])
    ends = period_ends(site.deck.periods)
    if not among_times(ends[ends < times[-1]], times).all():
        found["coarse_curves"] = (
            "The deck has too many periods for the curves to follow each one, so a peak may be "
            "missed. Forecast fewer wells or variables, or set forecast.every to a period's length."
        )
    return found


def _assumed_program(site: Site) -> str | None:
    decks = [site.deck, *(scenario.deck for scenario in site.scenarios)]
    sentences = (deck.assumed_program for deck in decks if isinstance(deck, Mf2005Deck))
    return next(filter(None, sentences), None) if has_transport(site) else None


def _gauges_against_their_limit(outcome: Outcome) -> list[str]:
    """A least baseflow is positive in a permit, and the baseflow is negative in MODFLOW."""
    site, found = outcome.site, []
    for n, gauge in zip(site.wells.features, site.study.gauges, strict=False):
        flows = outcome.forecast.reported[
            (site.probes.well == n) & (site.probes.variable == "flow")
        ]
        if len(flows) and (flows < 0).all() and "positive" not in gauge.model_fields_set:
            found.append(gauge.name)
    return found if site.study.lower_limits.get("flow", 0) > 0 else []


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
