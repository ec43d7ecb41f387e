"""The Checks section: named checks, water budgets, the final hold-out, and how the runs went."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from gwcv.report.formatting import NONE, Cell, Table, chosen_mark, counted, fixed, number, with_unit
from gwcv.report.variables import ShownVariable, named
from gwcv.results.reading import Results
from gwcv.results.summary import real_runs_in_words
from gwcv.study.choices import simulator_in_words

# Each check has a title, and a format for its value.
CHECKS = {
    "water_balance": ("Water balance", ".2%"),
    "solute_balance": ("Solute balance", ".2%"),
    "peclet": ("Grid Peclet number", ".2f"),
    "courant": ("Courant number", ".2f"),
    "unconverged_fits": ("Fits that did not converge", ",.0f"),
    "bias": ("Residual bias", ".2f"),
    "trend": ("Residual trend", ".2f"),
    "autocorrelation": ("Residual autocorrelation", ".2f"),
    "unreached_wells": ("Arrivals not seen in training", ",.0f"),
    "forecast_length": ("Forecast over record length", ".1f"),
    "unseen_stresses": ("Stresses not in the record", ",.0f"),
}


def _title(results: Results, check: Any) -> str:
    title = CHECKS[check.check][0]
    if pd.notna(check.scenario):
        return f'{title}, "{check.scenario}"'
    return f"{title}, {named(results, check.variable)}" if pd.notna(check.variable) else title


def tally(results: Results) -> Iterator[str]:
    """Count the checks by their result, and name those that warn."""
    checks = results.checks
    counts, warned = checks["status"].value_counts(), checks[checks["status"] == "warning"]
    tallies = (
        counted(n, status) if status == "warning" else f"{n} {status}"
        for status, n in counts.items()
    )
    text = f"Checks: {', '.join(tallies)}."
    titles = dict.fromkeys(CHECKS[key][0] for key in warned["check"])
    names = "; ".join(t if t.startswith("Courant") else t[0].lower() + t[1:] for t in titles)
    yield f"{text} The warnings concern: {names}." if names else text


def named_checks(results: Results) -> Iterator[Table]:
    checks, rows = results.checks, []
    for check in checks.itertuples():
        form = CHECKS[check.check][1]
        value = Cell("infinite", math.inf) if math.isinf(check.value) else fixed(check.value, form)
        limit = f"{100 * check.threshold:g}%" if "%" in form else f"{check.threshold:g}"
        threshold = Cell(limit, check.threshold)
        rows.append([_title(results, check), check.status, value, threshold, check.detail])
    yield Table(
        "checks",
        "Named checks",
        ["Check", "Result", "Value", "Threshold", "Meaning"],
        rows,
        "A check warns where the size of its value exceeds the threshold, which the study file's "
        "[checks] table sets. Passing them does not show that the model meets any standard.",
        words=2,
        flagged=tuple(checks.index[checks["status"] == "warning"]),
        remarks=True,
        most=None,
    )


def budgets(results: Results) -> Iterator[Table]:
    if results.budgets.empty:
        return
    found = results.budgets.fillna({"candidate": ""}).set_index(["term", "candidate"])
    names, rows = ["", *results.candidates["name"]], []
    for side, word in (("inflow", "In"), ("outflow", "Out")):
        rates = found[side].unstack().reindex(columns=names)
        rates = rates[(rates.abs() > 1e-9 * rates.sum()).any(axis="columns")]
        rows += [[word, term, *map(number, own)] for term, own in rates.iterrows()]
        rows.append([word, "Total", *map(number, rates.sum(min_count=1))])
    deck = "True model" if results.summary["synthetic"] else "The deck's own"
    headings = [name + chosen_mark(results, name) or deck for name in names]
    note = "Mean rates into and out of the aquifer over the record, by package."
    if any(NONE in row for row in rows):
        note += " A blank column's run failed."
    caption = with_unit(results, "Water budgets", "flow")
    yield Table("budgets", caption, ["Direction", "Term", *headings], rows, note, 2, most=None)


def hold_out(results: Results) -> Iterator[Table]:
    if found := results.summary["hold_out"]:
        rows = [
            [ShownVariable(results, v).label, number(rms), fixed(found["r2"][v], ".2f")]
            for v, rms in found["rms"].items()
        ]
        uses = "once" if found["uses"] == 1 else f"{found['uses']} times"
        yield Table(
            "hold-out",
            "The reported forecast against the final hold-out",
            ["Variable", "RMS", "R²"],
            rows,
            f"No fit or choice saw these {found['samples']} samples. The loss on them is "
            f"{number(found['loss'])}. This hold-out has been used {uses}.",
        )


def _simulator(results: Results) -> str:
    return simulator_in_words(results.summary["simulator"]).capitalize()


def model_runs(results: Results) -> Iterator[str]:
    """Say how many runs failed, what was left out, and if the simulator went unchecked."""
    summary, fits = results.summary, results.fits
    failed, runs = fits["failed_runs"].sum(), counted(fits["model_runs"].sum(), "model run")
    yield f"The fits made {runs}, of which {failed or 'none'} failed."
    if real_runs := real_runs_in_words(summary):
        yield real_runs
    yield from summary["left_out"]
    if summary["simulator"] != "modflow" and not any(summary["program_check"].values()):
        yield (
            f"{_simulator(results)} was not checked against the real programs: they were not "
            "installed, or the study ran with --no-report or too small a budget."
        )


def program_check(results: Results) -> Iterator[Table]:
    titles = {"first_run": "Starting model", "chosen_model": "Chosen model"}
    summary = results.summary
    runs = {titles[run]: found for run, found in summary["program_check"].items()}
    for name, found in summary.get("scenario_checks", {}).items():
        runs[f'Chosen model under "{name}"'] = found
    rows = []
    for run, found in runs.items():
        if isinstance(found, str):
            rows.append([run, f"The real programs failed: {found}", NONE])
        elif found:
            rows += [
                [
                    run,
                    named(results, v),
                    Cell(f"{100 * gap:.2g}%" if gap >= 1e-5 else "<0.001%", gap),
                ]
                for v, gap in found.items()
            ]
    if rows:
        # A scenario may run built in, though the base deck needs the real programs.
        name = "builtin" if summary["simulator"] == "modflow" else summary["simulator"]
        yield Table(
            "program-check",
            f"{simulator_in_words(name).capitalize()} against the real programs",
            ["Run", "Variable", "Largest difference"],
            rows,
            "As a share of the range of heads, or of the peak concentration, at the wells.",
            words=2,
        )


def fit_endings(results: Results) -> Iterator[Table]:
    """Tabulate any candidates that failed, and why each candidate's fits stopped."""
    if failed := results.summary["failed_candidates"]:
        rows = [list(failure) for failure in failed.items()]
        note = "A fit that fails in one fold is scored in none."
        yield Table("failures", "Fits that failed", ["Candidate", "Reason"], rows, note, words=2)
    endings = results.fits.groupby(["candidate", "stop_reason"], sort=False).agg(
        fits=("fold", "size"), runs=("model_runs", "sum"), failed=("failed_runs", "sum")
    )
    yield Table(
        "fit-endings",
        "How the fits ended",
        ["Candidate", "Reason for stopping", "Fits", "Model runs", "Failed runs"],
        [[*labels, *(fixed(n, ",d") for n in counts)] for labels, *counts in endings.itertuples()],
        words=2,
    )
