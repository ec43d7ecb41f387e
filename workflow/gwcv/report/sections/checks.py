"""The named checks, and each candidate's water budget."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from gwcv.report.cells import NONE, Cell, Table, counted, fixed, number
from gwcv.report.drawing.figures import with_unit
from gwcv.results.reading import Results
from gwcv.study.variables import spoken

# Each check's title, and the form of its value.
_CHECKS = {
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


def _title(check: Any) -> str:
    if pd.notna(check.scenario):
        return f'{_CHECKS[check.check][0]}, "{check.scenario}"'
    return _CHECKS[check.check][0] + (
        f", {spoken(check.variable)}" if pd.notna(check.variable) else ""
    )


def tally(results: Results) -> Iterator[str]:
    checks = results.checks
    counts, warned = checks["status"].value_counts(), checks[checks["status"] == "warning"]
    tallies = (
        counted(n, status) if status == "warning" else f"{n} {status}"
        for status, n in counts.items()
    )
    text = f"Checks: {', '.join(tallies)}."
    titles = dict.fromkeys(_CHECKS[key][0] for key in warned["check"])
    names = "; ".join(t if t.startswith("Courant") else t[0].lower() + t[1:] for t in titles)
    yield text + f" The warnings concern: {names}." * bool(names)


def named_checks(results: Results) -> Iterator[Table]:
    checks, rows = results.checks, []
    for check in checks.itertuples():
        form = _CHECKS[check.check][1]
        value = Cell("infinite", math.inf) if math.isinf(check.value) else fixed(check.value, form)
        limit = f"{100 * check.threshold:g}%" if "%" in form else f"{check.threshold:g}"
        rows.append(
            [_title(check), check.status, value, Cell(limit, check.threshold), check.detail]
        )
    yield Table(
        "checks",
        "Named checks",
        ["Check", "Result", "Value", "Threshold", "Meaning"],
        rows,
        "A check warns where the size of its value exceeds the threshold, which the study file's "
        "[checks] table sets. Passing them shows compliance with no standard.",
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
    headings = [name + " (chosen)" * (name == results.selected) or deck for name in names]
    note = "Mean rates into and out of the aquifer over the record, by package."
    if any(NONE in row for row in rows):
        note += " A blank column's run failed."
    caption = with_unit(results, "Water budgets", "flow")
    yield Table("budgets", caption, ["Direction", "Term", *headings], rows, note, 2, most=None)
