"""The report's tables, as rows of text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gwcv.report.drawing import variables, with_unit
from gwcv.report.timeline import Timeline
from gwcv.results.reading import Results

_NONE = "\N{EN DASH}"
_RULES = {
    "one_standard_error": "Simplest within one standard error",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "kic": "KIC",
}


@dataclass(frozen=True)
class Table:
    """The first `words` columns hold text and the rest numbers. Rows from `aside` on are muted."""

    caption: str
    headings: list[str]
    rows: list[list[str]]
    note: str = ""
    words: int = 1
    chosen: int | None = None
    aside: int | None = None


def number(value: float | None) -> str:
    """Three significant figures, or all the whole ones."""
    if value is None or pd.isna(value):
        return _NONE
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e7 else f"{value:#.3g}" if value else "0"


def _fixed(value: float | None, form: str) -> str:
    return _NONE if value is None or pd.isna(value) else format(value, form)


def _scored(results: Results, caption: str, columns: Mapping[str, Any], note: str) -> Table:
    """Candidates, then any yardsticks with something to show. Columns are (key, variable, form)."""

    def cell(record: Mapping[str, Any], key: str, variable: str | None, form: str | None) -> str:
        value = record.get(key, {}).get(variable) if variable else record.get(key)
        return _fixed(value, form) if form else number(value)

    candidates = results.summary["candidates"]
    rows = [
        [record["name"], *(cell(record, *column) for column in columns.values())]
        for record in candidates + results.summary["yardsticks"]
    ]
    count = len(candidates)
    rows[count:] = [row for row in rows[count:] if set(row[1:]) != {_NONE}]
    chosen = [record["name"] for record in candidates].index(results.selected)
    return Table(caption, ["Candidate", *columns], rows, note, chosen=chosen, aside=count)


def candidates(results: Results) -> Iterator[Table]:
    columns = {
        "Parameters": ("n_parameters", None, "d"),
        "Effective parameters": ("effective_parameters", None, ".1f"),
        "Weight kept": ("weight", None, ".3g"),
        "Training loss": ("train_loss", None, None),
        "Held-out loss": ("test_loss", None, None),
        "Paired standard error": ("paired_se", None, None),
        "Bootstrap wins": ("win_share", None, ".0%"),
        "Model runs": ("model_runs", None, ",d"),
        "Seconds": ("seconds", None, ".1f"),
    }
    if results.candidates["weight"].isna().all():
        del columns["Weight kept"]
    yield _scored(
        results,
        "The candidates and the two yardsticks",
        columns,
        "Loss is the mean squared error in units of the noise: about 1 where only noise is left. "
        "The paired standard error is that of the gap in held-out loss to the chosen candidate. "
        "Bootstrap wins say how often each comes first when the held-out data are resampled. The "
        "yardsticks, in italics, are not calibrated and are never chosen.",
    )


def fit_statistics(results: Results) -> Iterator[Table]:
    for variable in variables(results):
        columns = {
            "Training RMS": ("train_rms", variable, None),
            "Held-out RMS": ("test_rms", variable, None),
            "Training R²": ("train_r2", variable, ".2f"),
            "Held-out R²": ("test_r2", variable, ".2f"),
        }
        if variable in results.summary["forecast_rms"]:
            columns["RMS against the true forecast"] = ("forecast_rms", variable, None)
        caption = with_unit(results, f"Error in {variable}", variable)
        yield _scored(results, caption, columns, "Unweighted, and pooled over the folds.")


def other_rules(results: Results) -> Iterator[Table]:
    rows = [["Lowest held-out loss (used here)", results.selected, ""]] + [
        [_RULES.get(rule, rule), name, "agrees" if name == results.selected else "differs"]
        for rule, name in results.summary["other_choices"].items()
    ]
    note = "The four information criteria judge the final fit alone, with effective parameters."
    yield Table("What other rules would choose", ["Rule", "Choice", ""], rows, note, words=3)


def forecast_weights(results: Results) -> Iterator[Table]:
    if results.summary["forecast_method"] == "average":
        columns = {"Share of the forecast": ("forecast_weight", None, ".0%")}
        yield _scored(results, "What the forecast is made of", columns, "")


def hold_out(results: Results) -> Iterator[Table]:
    if found := results.summary["hold_out"]:
        rows = [
            [with_unit(results, v.capitalize(), v), number(rms), _fixed(found["r2"][v], ".2f")]
            for v, rms in found["rms"].items()
        ]
        uses = "once" if found["uses"] == 1 else f"{found['uses']} times"
        yield Table(
            "The reported forecast against the final hold-out",
            ["Variable", "RMS", "R²"],
            rows,
            f"No fit or choice saw these {found['samples']} samples. The loss on them is "
            f"{number(found['loss'])}. This hold-out has been used {uses}.",
        )


def program_check(results: Results) -> Iterator[Table]:
    runs = {"first_run": "Starting model", "chosen_model": "Chosen model"}
    rows = []
    for run, found in results.summary["program_check"].items():
        if isinstance(found, str):
            rows.append([runs[run], f"The real programs failed: {found}", _NONE])
        elif found:
            rows += [[runs[run], v, f"{100 * gap:.2g}%"] for v, gap in found.items()]
    if rows:
        yield Table(
            "The built-in simulator against the real programs",
            ["Run", "Variable", "Largest difference"],
            rows,
            "As a share of the range of heads, or of the peak concentration, at the wells.",
            words=2,
        )


def failures(results: Results) -> Iterator[Table]:
    if failed := results.summary["failed_candidates"]:
        rows = [list(failure) for failure in failed.items()]
        note = "A fit that fails in one fold is scored in none."
        yield Table("Fits that failed", ["Candidate", "Reason"], rows, note, words=2)
    endings = results.fits.groupby(["candidate", "stop_reason"], sort=False).agg(
        fits=("fold", "size"), runs=("model_runs", "sum"), failed=("failed_runs", "sum")
    )
    yield Table(
        "How the fits ended",
        ["Candidate", "Reason for stopping", "Fits", "Model runs", "Failed runs"],
        [[*labels, *(f"{n:,}" for n in counts)] for labels, *counts in endings.itertuples()],
        words=2,
    )


def folds(results: Results) -> Iterator[Table]:
    timeline, rows = Timeline(results), []
    for fold in results.folds.to_dict("records"):
        row = [fold["fold"]]
        for kind in ("train", "test"):
            span = dict.fromkeys(timeline.words(fold[f"{kind}_{e}"]) for e in ("from", "until"))
            row += [" to ".join(span), str(fold[f"{kind}_samples"]), str(fold[f"{kind}_wells"])]
        rows.append(row)
    headings = ["Fold"]
    for kind in ("Training", "Test"):
        times = f"{kind} dates" if timeline.start else with_unit(results, f"{kind} times", "time")
        headings += [times, "Samples", "Wells"]
    yield Table("What each fold fits and tests", headings, rows)


def noise(results: Results) -> Iterator[Table]:
    rows = [
        [
            level.fold,
            with_unit(results, level.variable, level.variable),
            "estimated" if level.estimated else "given",
            number(level.absolute),
            f"{level.relative:.1%}",
        ]
        for level in results.noise.itertuples()
    ]
    yield Table(
        "The noise that weights the samples",
        ["Fold", "Variable", "Origin", "Absolute", "Relative"],
        rows,
        "One standard deviation is the root sum of squares of the two parts. An estimate uses only "
        "that fold's training samples.",
        words=3,
    )
    if len(sampled := variables(results)) > 1:
        columns = {
            f"{variable.capitalize()}, {name}": (f"{kind}_share", variable, ".0%")
            for kind, name in (("train", "training"), ("test", "held out"))
            for variable in sampled
        }
        yield _scored(results, "Each variable's share of the loss", columns, "")
