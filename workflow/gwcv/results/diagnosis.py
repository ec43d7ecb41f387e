"""Put the diagnosis into words: a biased model, suspect inputs and samples, and widened bands."""

from itertools import groupby
from operator import attrgetter

import numpy as np

from gwcv.candidates.onset import SourceStart
from gwcv.forecast.diagnosis.contradictions import Bias, Contradiction, MissedWell
from gwcv.forecast.diagnosis.inputs import SuspectInput
from gwcv.results.finished import FinishedStudy
from gwcv.sentences import joined
from gwcv.site.protocol import StudySite
from gwcv.study.variables import Term

# Past this many, a suspect sample is named only by its place in the file.
_MOST_DESCRIBED = 8


def opening_cautions(finished: FinishedStudy) -> dict[str, str]:
    """Return what must be said before anything else, because the model is plainly wrong."""
    site, found = finished.site, {}
    disagreement = finished.assessment.disagreement
    if disagreement.contradictions:
        by_limit = groupby(disagreement.contradictions, attrgetter("variable", "limit"))
        places = "; and within ".join(_contradictions(site, list(own)) for _, own in by_limit)
        found["contradiction"] = f"The model contradicts the samples: it keeps within {places}."
    if disagreement.biases:
        sides = joined([_bias(site, own) for own in disagreement.biases])
        found["bias"] = f"The model is plainly biased: it is {sides}."
    if found:
        found[list(found)[-1]] += " Do not rely on this forecast; no chances are quoted."
    elif disagreement.missed:
        wells = joined([_missed(site, own) for own in disagreement.missed])
        found["missed_wells"] = (
            f"The model misses the latest samples of {wells}, so do not rely on its forecast there."
        )
    return found


def _missed(site: StudySite, own: MissedWell) -> str:
    term = site.terms[own.variable]
    measured, simulated = (term.amount(value, 4) for value in (own.measured, own.simulated))
    return f"{term.name} at {own.well} (about {measured}, against {simulated})"


def _contradictions(site: StudySite, wells: list[Contradiction]) -> str:
    """Name one limit, and the wells whose samples pass it."""
    first, *others = wells
    term = site.terms[first.variable]
    limit = f"the {term.name} limit of {term.amount(first.limit, 6)}"
    places = [f"{first.well} (where {first.count:,} of {first.total:,} samples do not)"]
    places += [f"{own.well} ({own.count:,} of {own.total:,})" for own in others]
    return f"{limit} at {joined(places)}"


def _bias(site: StudySite, own: Bias) -> str:
    term = site.terms[own.variable]
    return (
        f"{'below' if own.is_low else 'above'} {own.count:,} of {own.total:,} samples of "
        f"{term.name}, typically by {term.amount(own.gap, 2)}"
    )


def held_input_caution(finished: FinishedStudy) -> dict[str, str]:
    """Say what the samples suggest of the inputs that the study left as the deck has them."""
    held = [own for own in finished.assessment.suspect_inputs if not own.is_calibrated]
    if not held:
        return {}
    findings = joined([_finding(finished.site, own) for own in held])
    tables = list(dict.fromkeys(f"[parameters.{own.input.key}]" for own in held if own.input.key))
    remedy = f"add {joined(tables)}" if tables else "set calibrate_rest = true under [parameters]"
    return {"suspect_inputs": f"The samples suggest that {findings}; {remedy}."}


def further_cautions(finished: FinishedStudy) -> dict[str, str]:
    """Return the rest of the diagnosis, which follows the headline."""
    site, assessment, found = finished.site, finished.assessment, {}
    if moved := [own for own in assessment.suspect_inputs if own.is_calibrated]:
        findings = joined([_finding(site, own) for own in moved])
        sequel = "The calibration has corrected that."
        if assessment.disagreement or any(own.is_implausible for own in moved):
            sequel = (
                "A fit that needs such values may be making up for another fault, so check the "
                "datums, the units and the conceptual model."
            )
        found["corrected_inputs"] = f"In the deck, {findings}. {sequel}"
    if len(assessment.suspect_samples):
        found["suspect_samples"] = _suspect_samples(finished)
    checks = assessment.summary["held_out"].items()
    short = [
        f"{own['inside']:.0%} of the held-out samples of {site.terms[name].name}, so they were "
        f"widened {own['factor']:.2g} times and now hold {own['inside_widened']:.0%}"
        for name, own in checks
        if own["factor"] >= 1.05
    ]
    if short:
        found["widened"] = f"The 90% bands held {'; and '.join(short)}."
    return found | _earlier_calibration(finished)


def _finding(site: StudySite, own: SuspectInput) -> str:
    block, size = own.input.block, abs(own.change)
    subject = f"the {own.input.words}" + (f" ({own.part})" if len(block.names) > 1 else "")
    if isinstance(block, SourceStart):
        span = site.calendar.duration(size)
        return f"{subject} looks about {span} too {'early' if own.change > 0 else 'late'}"
    if block.logarithmic:
        factor = 10**size
        amount = "twice" if 1.8 <= factor <= 2.2 else f"{float(f'{factor:.2g}'):g} times"
    else:
        # It is the deck that needs correcting, so this is in the deck's unit.
        amount = Term("", site.model_units.length).amount(size, 2)
    return f"{subject} looks about {amount} too {'low' if own.change > 0 else 'high'}"


def _suspect_samples(finished: FinishedStudy) -> str:
    site, rows = finished.site, finished.assessment.suspect_samples
    samples, reported = site.samples, finished.forecasts.base.reported

    def described(row: int) -> str:
        term, place = site.terms[samples.variable[row]], samples.where(row)
        value = "<" * bool(samples.censored[row]) + term.amount(samples.value[row], 6)
        what = str(site.wells.names[samples.well[row]])
        # Levels of any date may stand for one steady state, whose model time would only mislead.
        if np.ptp(samples.time):
            what += f", {site.calendar.spoken(samples.time[row])}"
        against = f"{value} against {term.amount(reported[row], 4)} in the model"
        return f"{place} ({what}: {against})" if place else f"{what} ({against})"

    rest = (samples.where(row) or described(row) for row in rows[_MOST_DESCRIBED:].tolist())
    named = "; ".join([*map(described, rows[:_MOST_DESCRIBED].tolist()), *rest])
    noise = finished.comparison.final.noise.values()
    doubted = np.concatenate([level.outliers for level in noise])
    effect = "A suspect sample counts for almost nothing in the fits."
    if not np.isin(rows, doubted).all():
        effect = "The fits did not set every one aside, so correct or remove any that is wrong."
    these = "this sample" if len(rows) == 1 else f"these {len(rows):,} samples"
    return f"Check {these}, which the others do not bear out: {named}. {effect}"


def _earlier_calibration(finished: FinishedStudy) -> dict[str, str]:
    splitter, site = finished.plan.splitter, finished.site
    tested = np.concatenate([fold.test for fold in finished.plan.folds])
    if splitter.is_unseen(tested).all():
        return {}
    return {
        "calibrated_until": "The deck was already calibrated to the samples up to "
        f"{site.calendar.spoken(splitter.calibrated_until)}, and there are no later ones to test "
        "on. The held-out scores therefore flatter leaving the deck alone, and the study cannot "
        "say how well it predicts."
    }
