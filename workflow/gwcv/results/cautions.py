"""The cautions that are printed with the headline and kept in summary.json."""

from collections.abc import Iterator

import numpy as np

from gwcv.aquifer.timing import period_ends
from gwcv.comparison import verdict
from gwcv.results import diagnosis
from gwcv.results.drying import drying_cautions
from gwcv.results.finished import FinishedStudy
from gwcv.sentences import joined
from gwcv.site.protocol import StudySite, among_times
from gwcv.study.choices import simulator_in_words

# A larger gap between the built-in simulator and the real programs goes in the headline.
_NOTABLE_DIFFERENCE = 0.01
# So does the loss of a larger share of an ensemble than the bands leave out on one side.
_NOTABLE_LOSS = 0.05
# Members with a larger loss than this miss the samples by over twice their noise.
_LOOSE_MEMBERS = 4


def cautions(finished: FinishedStudy) -> dict[str, str]:
    """Return every caution by its key, with the diagnosis, dry wells and lost pumping first."""
    site, comparison = finished.site, finished.comparison
    found = diagnosis.opening_cautions(finished) | diagnosis.held_input_caution(finished)
    found |= drying_cautions(site, finished.forecasts, comparison, finished.assessment.answers)
    if (budget := finished.budget).given_up:
        found["budget"] = (
            f"To keep within {budget.most:,} real runs, the study gave up "
            f"{'; '.join(budget.given_up)}."
        )
    found |= diagnosis.further_cautions(finished)
    found |= verdict.cautions(comparison) | site.cautions()
    if budget.sways_choice:
        # A fit that was stopped, or never made, shows nothing of what detail the data support.
        found.pop("ladder", None)
        found["budget_choice"] = "With more runs, the scores and the choice might differ."
    if finished.plan.scheme == "shuffle-split":
        found["shuffled"] = (
            "Shuffled splits flatter correlated data: each test sample has close neighbours in "
            "training."
        )
    if site.named and (sentence := _blind_folds(finished)):
        found["no_places"] = sentence
    if site.has_coarse_output and comparison.final.fit.curvature is not None:
        found["coarse_output"] = (
            "The model writes some observations to five digits or fewer, which makes the fits' "
            "slopes rough. Have it write more, or use --calibrator ensemble."
        )
    if (
        site.named
        and site.widest_rung
        and comparison.winner.rung.candidate is site.widest_rung.candidate
    ):
        # The setup has no more detail to offer.
        found.pop("ladder", None)
    if outlasting := [s.name for s in site.scenarios if (s.base_rows < 0).any()]:
        found["scenario_end"] = (
            f'Scenario "{outlasting[0]}" outlasts the base forecast, so its later changes are '
            "blank and its bands take the later weather as known. Set forecast.hold_last_period = "
            "true to mend both."
        )
    if finished.assessment.refusal:
        found["bands"] = finished.assessment.refusal
    found |= _member_cautions(finished)
    if "loose_members" in found:
        # Fits that have not settled show nothing of what detail the data support.
        found.pop("ladder", None)
    if untested := _untested_variables(finished):
        found["untested"] = (
            f"The samples of {joined(untested)} could not be held out, so they had no say "
            "in the choice, and nothing tests that part of the forecast."
        )
    if not _curves_follow_every_period(site):
        found["coarse_curves"] = (
            "The deck has too many periods for the curves to follow each one, so a peak may be "
            "missed. Forecast fewer wells or variables, or set forecast.every to a period's length."
        )
    if gauges := _gauges_against_their_limit(finished):
        found["flow_sign"] = (
            f"The least flow is positive, but the flow at {joined(gauges)} is negative "
            'throughout, since flow into the aquifer counts as positive. Set positive = "out" on '
            'the gauge if the limit is on flow out of it, or "in" to confirm.'
        )
    if (uses := finished.hold_out_uses) > 1:
        found["hold_out"] = (
            f"The final hold-out has been used {uses} times by different studies, "
            "so it is no longer a clean test."
        )
    checks = finished.program_check.values()
    gap = max((gap for own in checks if isinstance(own, dict) for gap in own.values()), default=0)
    if isinstance(failure := finished.program_check["chosen_model"], str):
        found["programs"] = f"The real programs could not run the chosen model: {failure}."
    elif gap > _NOTABLE_DIFFERENCE:
        found["programs"] = (
            f"The real programs differ from {simulator_in_words(site.choose_simulator()[0])} by "
            f"{gap:.1%}. Tighten the deck's solver settings, or use --simulator modflow."
        )
    if sentences := " ".join(_scenario_check_sentences(finished)):
        found["scenario_programs"] = sentences
    return found


def _blind_folds(finished: FinishedStudy) -> str:
    """Say how a PEST setup's folds were made, if its observations' places and times are lacking."""
    site, scheme = finished.site, finished.plan.scheme
    assert site.named
    if scheme == "leave-groups-out" and len(site.sampled_variables) > 1:
        how = "whole observation groups, which tests one kind of data against another"
    elif not (site.named.are_placed or np.ptp(site.samples.time)):
        how = "observations in their order of listing, whose neighbours may be in training"
    else:
        return ""
    if site.study.validation.scheme:
        return f"Each fold leaves out {how}."
    return (
        f"The observations' places and times are not known well enough to make folds, so each fold "
        f"leaves out {how}. Give them in observations.places for a fairer test."
    )


def _scenario_check_sentences(finished: FinishedStudy) -> Iterator[str]:
    for name, check in finished.scenario_checks.items():
        if isinstance(check, str):
            yield (
                f'The real programs could not run the chosen model under "{name}", so nothing '
                f"confirms that forecast, and its delivered deck may not run: {check}."
            )
        elif check and (gap := max(check.values())) > _NOTABLE_DIFFERENCE:
            yield (
                f'Under "{name}", the real programs differ from the forecast by {gap:.1%}. '
                "Tighten that deck's solver settings, or use --simulator modflow."
            )


def _member_cautions(finished: FinishedStudy) -> dict[str, str]:
    bands, found = finished.assessment.summary, {}
    # Where the pumps fall short in the reported forecast too, the headline has already said so.
    weights, drying = finished.forecasts.base.weights, finished.forecasts.drying
    stopped = {n: c for n, c in bands["stopped_members"].items() if not drying[n].short_in(weights)}
    for key, what, counts in (
        ("failed_members", "some failed", bands["failed_members"]),
        ("stopped_members", "pumps stop or are cut back in some", stopped),
    ):
        where = [
            f"{count:,} " + (f'under "{name}"' if name else "in the base forecast")
            for name, count in counts.items()
        ]
        if where:
            found[key] = (
                f"Of the {bands['members']:,} models behind the bands, {what}: "
                f"{joined(where)}. The bands may be too narrow, and any chance that these "
                "could change is given as a range."
            )
    if (lost := finished.assessment.lost_members) > _NOTABLE_LOSS * (bands["members"] + lost):
        found["lost_members"] = (
            f"Only {bands['members']:,} of the ensemble's {bands['members'] + lost:,} members ran "
            "throughout and gave usable values. The bands leave out whatever made the others fail."
        )
    if (loss := finished.assessment.member_loss) > _LOOSE_MEMBERS:
        found["loose_members"] = (
            f"The models behind the bands miss the samples by {loss**0.5:,.0f} times their noise. "
            "The ensemble has not settled, so the choice and the bands are unreliable. Raise "
            "[calibration] members or steps, or narrow the prior."
        )
    elif (loss := finished.assessment.independent_loss) > _LOOSE_MEMBERS:
        found["wide_bands"] = (
            f"The models behind the bands stray from the samples by {loss**0.5:,.0f} "
            "times their noise, so the bands are wider than they need be. Raise [calibration] "
            "members or steps."
        )
    return found


def _untested_variables(finished: FinishedStudy) -> list[str]:
    """Name the forecast variables, other than flows, whose samples no fold holds out."""
    site = finished.site
    tested = site.samples.variable[np.concatenate([fold.test for fold in finished.plan.folds])]
    sampled = np.intersect1d(site.samples.variable, site.reported)
    return [site.terms[v].name for v in np.setdiff1d(sampled, tested) if v != "flow"]


def _curves_follow_every_period(site: StudySite) -> bool:
    times = np.unique(site.probes.time[site.probes.required :])
    ends = period_ends(site.base.periods)
    return bool(among_times(ends[ends < times[-1]], times).all())


def _gauges_against_their_limit(finished: FinishedStudy) -> list[str]:
    """Name the gauges whose flow is always negative although the lower limit is positive.

    A least baseflow is positive in a permit, and the baseflow is negative in MODFLOW.
    """
    site, found = finished.site, []
    for n, gauge in zip(site.wells.features, site.study.gauges, strict=False):
        flows = finished.forecasts.base.reported[
            (site.probes.well == n) & (site.probes.variable == "flow")
        ]
        if len(flows) and (flows < 0).all() and "positive" not in gauge.model_fields_set:
            found.append(gauge.name)
    return found if site.study.lower_limits.get("flow", 0) > 0 else []
