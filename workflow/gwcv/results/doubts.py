"""Put each caution, and each check that warns, into a client's words, with what to do next."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gwcv.results.summary import Summary, term_of
from gwcv.sentences import some_of


@dataclass(frozen=True)
class Doubt:
    """A reason to doubt a forecast. Its `label` makes sense without the `finding`.

    In the tables below, {said} stands for the caution's own text, or for the check's detail.
    """

    label: str
    finding: str
    remedy: str = ""
    key: str = ""


_SAID = "{said}"
_MEND = (
    "Check the datums, the units and the sources in the deck, calibrate every input, and run the "
    "study again."
)
_SOLVER = "Give the deck sturdier solver settings."
_MORE_RUNS = "Run the study again with a larger budget."

# These are in order of how much they matter. A check's key starts with "check ".
DOUBTS = {
    "contradiction": Doubt("The model contradicts the samples", "", _MEND),
    "bias": Doubt("The model is plainly biased", "", _MEND),
    "loose_members": Doubt("The calibration has not settled", _SAID),
    "suspect_inputs": Doubt(
        "An input of the model looks wrong", _SAID, "Make that change, and run the study again."
    ),
    "missed_wells": Doubt(
        "The model misses some wells",
        _SAID,
        "Check their screens and samples, and what the deck lacks near them.",
    ),
    "poor_fit": Doubt(
        "The chosen model fits the samples badly",
        "Another candidate fits them far better, so do not rely on the chosen one.",
        "Raise [calibration] steps, or use the average of the candidates.",
    ),
    "flow_sign": Doubt("A limit on flow may have the wrong sign", _SAID),
    "earlier_methods": Doubt("The bands may be too narrow", _SAID),
    "bands": Doubt("The bands are not those that were asked for", _SAID),
    "no bands": Doubt(
        "The forecast has no bands",
        "Nothing here shows how far the truth may lie from it.",
        "Run the study with the default [uncertainty] settings and enough runs.",
    ),
    "narrow bands": Doubt(
        "The bands are too narrow to rely on",
        "They allow only for the chosen model's own parameters.",
        "Remove the method from [uncertainty].",
    ),
    "no future": Doubt(
        "The forecast ends with the samples",
        "It says nothing of any later time.",
        "Lengthen the deck, or set [forecast] until and hold_last_period.",
    ),
    "no_forecasts": Doubt("The setup predicts nothing", _SAID),
    "programs": Doubt("The real programs do not confirm the forecast", _SAID),
    "scenario_programs": Doubt("The real programs do not confirm a scenario", _SAID),
    "dry_samples": Doubt("The model and the samples differ on which wells are dry", _SAID),
    "lost_pumping": Doubt(
        "Not all the pumping can be delivered", "", "Enter a rate that the well can sustain."
    ),
    "dry_wells": Doubt(
        "Some wells may go dry", "", "Check the depths of their screens and pumps in the field."
    ),
    "yardstick": Doubt(
        "Calibration has not clearly helped",
        "The uncalibrated model predicts at least as well, either as it is or with its bias taken "
        "off.",
        "Review the conceptual model, or add data of another kind.",
    ),
    "corrected_inputs": Doubt(
        "The samples dispute the original model", _SAID, "Check that against the site's records."
    ),
    "calibrated_until": Doubt(
        "The model has had no fair test",
        "The deck was already calibrated to the samples that tested it.",
        "Add samples that the deck has not seen.",
    ),
    "untested": Doubt("Part of the forecast is untested", _SAID, "Add more such samples."),
    "check bias": Doubt(
        "The model errs to one side",
        "Its errors in {variables} are mostly of one sign, and the forecast's may be too.",
        "Check the datums, the units and the boundaries.",
    ),
    "check trend": Doubt(
        "The errors drift with time",
        "Those in {variables} will probably go on drifting in the forecast.",
        "Look for a change of pumping, recharge or source that the deck lacks.",
    ),
    "check water_balance": Doubt(
        "The model's water does not balance",
        "Its heads may be wrong.",
        "Tighten the deck's solver settings.",
    ),
    "check solute_balance": Doubt(
        "The model gains or loses solute",
        "Its concentrations may be wrong.",
        "Shorten the transport steps, or tighten the solver settings.",
    ),
    "lost_members": Doubt("Many of the models behind the bands failed", _SAID, _SOLVER),
    "failed_members": Doubt("Some of the models behind the bands failed", _SAID, _SOLVER),
    "stopped_members": Doubt(
        "The pumping may not be delivered", _SAID, "Confirm the well's yield with a pumping test."
    ),
    "unchecked_pumping": Doubt("Lost pumping may have gone unseen", _SAID),
    "open_bounds": Doubt("The bands rest on a guessed prior", _SAID),
    "budget": Doubt("The study was cut short", _SAID, _MORE_RUNS),
    "budget_choice": Doubt("The choice of model is provisional", _SAID, _MORE_RUNS),
    "check unseen_stresses": Doubt(
        "The samples have never seen these conditions",
        "Nothing tests the response to the changes in {futures}. {said}",
        "Run a field trial, or monitor closely as they begin.",
    ),
    "unsettled": Doubt(
        "The band rests mostly on judgement",
        "{said} of its variance comes from what the samples cannot settle, such as future weather "
        "or K away from the wells.",
        "Measure more of the inputs, or add wells.",
    ),
    "check forecast_length": Doubt(
        "The forecast reaches far beyond the samples",
        _SAID,
        "Run the study again as new samples come in.",
    ),
    "widened": Doubt(
        "The model predicted less well than it expected to",
        _SAID,
        "Look for a process or a boundary that the deck lacks.",
    ),
    "suspect_samples": Doubt("Some samples look wrong", "{samples}", "Check the original records."),
    "check unreached_wells": Doubt(
        "The plume has barely reached some wells, if at all",
        "{rest}",
        "Keep sampling there, since a clear detection will narrow the dates.",
    ),
    "inseparable": Doubt("The samples cannot tell some inputs apart", _SAID),
    "unvaried": Doubt(
        "Some inputs are taken as exact", _SAID, "Try other values of them as scenarios."
    ),
    "scenario_end": Doubt("A scenario outlasts the base forecast", _SAID),
    "coarse_curves": Doubt("A short peak may be missed", _SAID),
    "check peclet": Doubt(
        "The grid is coarse for this plume",
        "That smears its front, which may then arrive too early and peak too low.",
        "Try smaller cells along the plume.",
    ),
    "check courant": Doubt(
        "The transport steps are long",
        "That smears the front, which may then arrive too early and peak too low.",
        "Try shorter steps.",
    ),
    "blocked": Doubt(
        "Some fits stopped short", "The model fails or jumps near the best values.", _SOLVER
    ),
    "failures": Doubt("Some candidates could not be fitted", _SAID, _SOLVER),
    "iterations": Doubt("Some fits ran out of iterations", "", "Raise [calibration] iterations."),
    "check unconverged_fits": Doubt(
        "Some fits did not finish",
        "Their candidates may have been judged unfairly.",
        "See the table of how the fits ended.",
    ),
    "shuffled": Doubt("The test is too easy", _SAID, "Use the default validation scheme."),
    "no_places": Doubt("The test may be too easy", _SAID),
    "hold_out": Doubt("The final test has been reused", _SAID, "Hold out newer samples."),
    "coarse_output": Doubt("The model's output is coarsely rounded", _SAID),
    "few_members": Doubt("The bands are inexact", _SAID),
    "wide_bands": Doubt("The bands are wider than they need be", _SAID),
    "bounds": Doubt(
        "Some fitted values sit at their bounds",
        "The samples do not settle them.",
        "Check that they are plausible for the site.",
    ),
    "check autocorrelation": Doubt(
        "The errors come in runs",
        "The samples of {variables} say less than their number suggests.",
        "Look for a season or a stress that the deck lacks.",
    ),
    "no_map": Doubt("Little detail could be tried", _SAID),
    "transport_program": Doubt(
        "The transport program was assumed",
        "MT3DMS and MT3D-USGS can differ on this deck.",
        "Name yours in [model] transport_program.",
    ),
    "unclear": Doubt(
        "Another model predicts about as well",
        "The samples cannot choose between them.",
        "Compare their forecasts, in the appendix.",
    ),
    "unused_options": Doubt("Some options of the control file were not used", _SAID),
}
# This caution is advice on the ladder, and no reason to doubt the forecast.
NOT_DOUBTS = ("ladder",)


def warning_doubts(summary: Summary, warnings: Iterable[Mapping[str, Any]]) -> list[Doubt]:
    """Return a doubt for each kind of check that warns. `warnings` are rows of checks.csv."""
    kinds: dict[str, list[Mapping[str, Any]]] = {}
    for check in warnings:
        kinds.setdefault(f"check {check['check']}", []).append(check)
    found = []
    for key in (key for key in DOUBTS if key in kinds):
        checks = kinds[key]
        names = [term_of(summary, own["variable"]).name for own in checks]
        futures = [f'"{own["scenario"]}"' if own["scenario"] else "the forecast" for own in checks]
        parts = {
            "said": max(checks, key=lambda own: own["value"] or float("inf"))["detail"],
            # The first sentence of the check on arrivals only counts the wells.
            "rest": " ".join(own["detail"].partition(". ")[2] for own in checks),
            "variables": some_of(names, 3),
            "futures": some_of(futures, 3),
        }
        if len(checks) > 1 and key == "check unseen_stresses":
            # Each future has changes of its own, which the table of checks lists.
            parts["said"] = ""
        found.append(_filled(key, **parts))
    return found


def is_grave(summary: Summary) -> bool:
    """Tell whether a caution says that nobody should rely on the forecast."""
    return any(key in summary["cautions"] for key in ("contradiction", "bias", "loose_members"))


def doubts(
    summary: Summary,
    warnings: Iterable[Mapping[str, Any]],
    samples: str,
    others: Mapping[str, str],
) -> list[Doubt]:
    """Return all the doubts, the gravest first.

    `samples` is a sentence on the suspect ones, and `others` has any further findings by key.
    """
    found = {own.key: own for own in warning_doubts(summary, warnings)}
    cautions = {key: said for key, said in summary["cautions"].items() if key not in NOT_DOUBTS}
    for key, said in {**cautions, **others}.items():
        # A later version may have stored a caution that this one does not know.
        unknown = Doubt("A further caution", said, key=key)
        found[key] = _filled(key, said=said, samples=samples) if key in DOUBTS else unknown
    if {"contradiction", "bias"} <= found.keys():
        # The two have one remedy, which is given once.
        found["contradiction"] = replace(found["contradiction"], remedy="")
    return [found[key] for key in dict.fromkeys([*DOUBTS, *found]) if key in found]


def _filled(key: str, **parts: str) -> Doubt:
    return replace(DOUBTS[key], finding=DOUBTS[key].finding.format(**parts).strip(), key=key)
