"""The Forecasts section: the bands, each candidate's answer, and the scenarios."""

from collections.abc import Iterable, Iterator

import pandas as pd

from gwcv.report.drawing import curves, forecast_maps
from gwcv.report.drawing.figures import Plate
from gwcv.report.formatting import Column, Heading, Table, chosen_mark, fixed, table_of_columns
from gwcv.report.sections.well_answers import well_answers
from gwcv.report.spotlight import DRAW_ALL, Spotlight
from gwcv.report.timeline import Timeline
from gwcv.report.variables import (
    ShownVariable,
    band_columns,
    disagreements,
    in_scenario,
    named,
    reported,
)
from gwcv.results.columns import curves_ahead
from gwcv.results.reading import Results
from gwcv.results.upgrading import has_earlier_methods
from gwcv.sentences import joined
from gwcv.study.choices import ENSEMBLE_CALIBRATORS
from gwcv.study.uncertainty import BandMethod

BAND_METHODS: dict[BandMethod, str] = {
    "none": "The study asked for no bands, or its budget allowed none, so the forecast is shown "
    "without its uncertainty.",
    "linear": "The 90% bands come from a linearisation about the fit with the most weight, "
    "and from the disagreement between candidates.",
    "fosm": "The 90% bands come from a linearisation in the chosen candidate's own parameters, "
    "as in PEST's FOSM. They allow for no other candidate, no missing detail and no "
    "uncalibrated input, so they are too narrow to rely on.",
    "ensemble": "The 90% bands come from {members:,} models, each refitted to perturbed samples.",
    "mcmc": "The 90% bands come from {members:,} draws of the chosen candidate's "
    "parameters by MCMC, with the noise level estimated. They allow for no other candidate.",
}


def bands(results: Results) -> Iterator[str]:
    """Say how the bands were made, and what they do not cover."""
    found = results.summary["bands"]
    text = BAND_METHODS[found["method"]].format(members=found["members"])
    if found["method"] == "linear" and len(results.rungs) == 1:
        text = "The 90% bands come from a linearisation about the one fit that makes the forecast."
    if found["method"] == "linear" and "pest" in results.summary:
        text = (
            f"The 90% bands come from runs of {found['members']:,} models, drawn from a "
            "linearisation about the fit with the most weight, with every parameter free."
        )
    if found["method"] == "ensemble" and results.summary["calibrator"] in ENSEMBLE_CALIBRATORS:
        text = (
            f"The 90% bands come from an ensemble of {found['members']:,} models, in which every "
            "uncertain parameter is free, whichever candidate was chosen."
        )
    if found["method"] == "none":
        yield text
        return
    if found["detail_spread"]:
        text += (
            " They allow for detail in K that the candidates leave out, with a standard deviation "
            f"of about {found['detail_spread']:g} in log10 K."
        )
    gaps = " or future stresses that differ from the deck's"
    if "pest" in results.summary:
        gaps = ", a prior that is too narrow, or anything that the setup holds fixed"
    elif found["method"] != "fosm" and not has_earlier_methods(results.summary):
        text += (
            " They take in the deck's other inputs, calibrated or not, and the weather in any "
            "periods that begin after the last sample."
        )
        if found["method"] != "mcmc":
            text += " They allow for the errors that samples share."
        gaps = ", an input that is fixed or cannot be varied, or a change in how the site is run"
    text += (
        " They are for the true value, so noisy samples may lie outside them. They do not cover a "
        f"wrong conceptual model{gaps}."
    )
    if disagreements(results):
        text += " This model disagrees with its samples, so the truth may lie far outside them."
    yield text


def band_check(results: Results) -> Iterator[Table]:
    """Tabulate the share of held-out samples in their bands, before and after any widening."""
    bands = results.summary["bands"]
    if not (checks := bands["held_out"].values()):
        return
    columns: dict[str, Iterable[str]] = {
        "Variable": [named(results, name) for name in bands["held_out"]],
        "Held-out predictions": [fixed(own["samples"], ",d") for own in checks],
        "Inside, before widening": [fixed(own["inside"], ".0%") for own in checks],
        "Widening factor": [fixed(own["factor"], ".2f") for own in checks],
        "Inside, after widening": [fixed(own["inside_widened"], ".0%") for own in checks],
    }
    note = (
        "A sample's predictive band holds its own noise and what its fold's fit left unknown, so "
        "about 90% should lie inside. Suspect samples, and non-detects that the model foresaw, "
        "are not counted. "
    )
    if bands["method"] == "fosm":
        note += "FOSM's bands are never widened."
    else:
        note += "The forecast's bands are widened by the factor, which these same samples set."
    if any(own["final_samples"] for own in checks):
        columns["Final hold-out samples"] = [fixed(own["final_samples"], ",d") for own in checks]
        columns["Inside, final hold-out"] = [fixed(own["final_inside"], ".0%") for own in checks]
        note += " The final hold-out never widens anything, so its share is the clean test."
    caption = "The 90% bands against the held-out samples"
    yield table_of_columns("band-check", caption, columns.items(), note)


def curves_note(results: Results) -> Iterator[str]:
    """Say which fit the candidates' curves come from."""
    text = "Each candidate's curve comes from its final fit."
    if results.summary["scheme"] == "wells-and-times":
        text = f"A test sample is one that some fold holds out, though others may fit it. {text}"
    if results.summary["forecast_method"] == "training-fit":
        yield f"{text} The chosen candidate's lies under the reported forecast."
    else:
        yield (
            f"{text} That fit has seen the test samples, so the curves lie closer to them than the "
            "held-out scores imply."
        )


def answers(results: Results) -> Iterator[Table]:
    for variable in reported(results):
        yield from well_answers(results, variable, "", variable.slug)


def _comparison_columns(
    results: Results, variable: ShownVariable, own: pd.DataFrame, column: str, theirs: pd.Series
) -> list[Column]:
    """Return columns that set the reported value at each well beside each candidate's.

    `own` has a row for each well, with the reported value in `column`. `theirs` is indexed by well
    and candidate.
    """
    own = own.set_index("well").reindex(columns=band_columns(column))
    value, lower, upper = (own[name] for name in own)
    columns = [(variable.place.capitalize(), own.index), ("Reported", map(variable.cell, value))]
    if lower.notna().any():
        columns.append(("90% band", map(variable.band, lower, upper)))
    theirs = theirs.unstack().reindex(index=own.index, columns=results.candidates["name"])
    for name, values in theirs.items():
        heading = name + chosen_mark(results, name)
        columns.append((heading, map(variable.cell, values.to_numpy(float))))
    return columns


def by_candidate(results: Results) -> Iterator[Table]:
    """Tabulate each candidate's peak at each well, or else its final value."""
    # A PEST setup's table of forecasts has these already.
    for variable in () if "pest" in results.summary else reported(results):
        theirs = variable.of(results.candidate_curves).groupby(["well", "candidate"])["value"]
        if variable.peaks and len(results.candidates) == 1:
            continue
        if variable.peaks:
            own = variable.of(in_scenario(results.answers, "")).sort_values("peak", ascending=False)
            column, what = "peak", "at its peak"
            # A candidate in which the well dries has no peak to show.
            values = theirs.max().where(theirs.count() == theirs.size())
        else:
            curve = variable.of(results.curve)
            end = curve["time"].max()
            own, column, what = curve[curve["time"] == end], "value", Timeline(results).when(end)
            values = theirs.last(skipna=False)
        caption = f"{variable.label} {what}, by each candidate"
        columns = _comparison_columns(results, variable, own, column, values)
        yield table_of_columns(f"by-candidate-{variable.slug}", caption, columns)


def scenarios(spotlight: Spotlight) -> Iterator[str | Heading | Table | Plate]:
    """Show all the scenarios together, and then what each one changes."""
    results = spotlight.results
    if not results.summary["scenarios"]:
        return
    yield Heading("Scenarios")
    yield "Each scenario keeps its own stresses, and takes each candidate's calibrated parameters."
    if spotlight.leaves_out_scenarios:
        drawn = joined([f'"{name}"' for name in spotlight.scenarios])
        yield (
            f"Every scenario has its tables here. Only {drawn} have figures and maps of their own: "
            "they leave the most wells dry or beyond a limit, or else come nearest to it or change "
            f"{reported(results)[0].words} most. scenario_curves.csv and maps.npz hold every "
            f"scenario, and {DRAW_ALL}"
        )
    yield from curves.scenario_curves(spotlight)
    for number, scenario in enumerate(results.summary["scenarios"], 1):
        name, unseen = scenario["name"], "; ".join(scenario["unseen_stresses"])
        yield Heading(f'Scenario "{name}"')
        if unseen:
            yield (
                f"The record never saw these stresses: {unseen}. The held-out scores do not test "
                "the response to them, so compare the candidates' answers."
            )
        else:
            yield "Its stresses all lie within the range that the record saw."
        yield from _scenario_tables(results, name, number)
        if name in spotlight.scenarios:
            yield from curves.change_curves(results, name, number)
            yield from forecast_maps.change_maps(results, name, number)


def _scenario_tables(results: Results, scenario: str, number: int) -> Iterator[Table]:
    """Tabulate a scenario's answers against any limits, and its largest change at each well."""
    timeline, rows = Timeline(results), in_scenario(results.scenario_curves, scenario)
    ahead = rows[curves_ahead(rows, results.samples)]
    for variable in reported(results):
        ending = f"scenario-{number}-{variable.slug}"
        if variable.limits:
            yield from well_answers(results, variable, scenario, ending)
        own = variable.largest_changes(ahead)
        if own.empty:
            continue
        dry = variable.of(ahead[ahead["value"].isna()])["well"].unique().tolist()
        theirs = variable.of(in_scenario(results.candidate_scenarios, scenario))
        moments = own[["well", "time"]].astype({"time": float})
        theirs = theirs.merge(moments).set_index(["well", "candidate"])["change"]
        columns = _comparison_columns(results, variable, own, "change", theirs)
        if not timeline.steady:
            columns.insert(1, (timeline.label, map(timeline.cell, own["time"])))
        yield table_of_columns(
            f"change-{ending}",
            f'{variable.label}: the largest change under "{scenario}", by each candidate',
            columns,
            "The scenario less the base forecast, at the time when the reported change is largest."
            + (f" There is none at {joined(dry)} while dry." if dry else ""),
        )
