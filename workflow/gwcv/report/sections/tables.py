"""The report's tables, as rows of text."""

from collections.abc import Iterator, Mapping
from typing import Any

from gwcv.report.cells import NONE, Cell, Table, fixed, number
from gwcv.report.drawing.figures import with_unit
from gwcv.report.timeline import Timeline
from gwcv.report.variables import Variable, sampled
from gwcv.results.reading import Results
from gwcv.study.variables import spoken

_RULES = {
    "one_standard_error": "Simplest within one standard error",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "kic": "KIC",
}


def _scored(
    results: Results, name: str, caption: str, columns: Mapping[str, Any], note: str
) -> Table:
    """Candidates, then any yardsticks with something to show. Columns are (key, variable, form)."""

    def cell(record: Mapping[str, Any], key: str, variable: str | None, form: str | None) -> str:
        value = record.get(key, {}).get(variable) if variable else record.get(key)
        return fixed(value, form) if form else number(value)

    candidates = results.summary["candidates"]
    rows = [
        [record["name"], *(cell(record, *column) for column in columns.values())]
        for record in candidates + results.summary["yardsticks"]
    ]
    count = len(candidates)
    rows[count:] = [row for row in rows[count:] if set(row[1:]) != {NONE}]
    chosen = [record["name"] for record in candidates].index(results.selected)
    return Table(name, caption, ["Candidate", *columns], rows, note, chosen=chosen, aside=count)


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
        "candidates",
        "The candidates and the two yardsticks",
        columns,
        "Loss is the mean squared error in units of the noise: about 1 where only noise is left. "
        "The paired standard error is that of the gap in held-out loss to the chosen candidate. "
        "Bootstrap wins say how often each comes first when the held-out data are resampled. The "
        "yardsticks, in italics, are not calibrated and are never chosen.",
    )


def fit_statistics(results: Results) -> Iterator[Table]:
    for own in sampled(results):
        variable = own.name
        columns = {
            "Training RMS": ("train_rms", variable, None),
            "Held-out RMS": ("test_rms", variable, None),
            "Training R²": ("train_r2", variable, ".2f"),
            "Held-out R²": ("test_r2", variable, ".2f"),
        }
        if variable in results.summary["forecast_rms"]:
            columns["RMS against the true forecast"] = ("forecast_rms", variable, None)
        caption = with_unit(results, f"Each candidate's error in {own.words}", variable)
        note = "Unweighted, and pooled over the folds."
        yield _scored(results, f"errors-{own.slug}", caption, columns, note)


def other_rules(results: Results) -> Iterator[Table]:
    rows = [["Lowest held-out loss (used here)", results.selected, ""]] + [
        [_RULES.get(rule, rule), name, "agrees" if name == results.selected else "differs"]
        for rule, name in results.summary["other_choices"].items()
    ]
    note = "The four information criteria judge the final fit alone, with effective parameters."
    yield Table(
        "other-rules",
        "What other rules would choose",
        ["Rule", "Choice", "Verdict"],
        rows,
        note,
        words=3,
    )


def forecast_weights(results: Results) -> Iterator[Table]:
    if results.summary["forecast_method"] == "average":
        columns = {"Share of the forecast": ("forecast_weight", None, ".0%")}
        yield _scored(results, "forecast-weights", "What the forecast is made of", columns, "")


def hold_out(results: Results) -> Iterator[Table]:
    if found := results.summary["hold_out"]:
        rows = [
            [Variable(results, v).label, number(rms), fixed(found["r2"][v], ".2f")]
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


def program_check(results: Results) -> Iterator[Table]:
    runs = {"first_run": "Starting model", "chosen_model": "Chosen model"}
    rows = []
    for run, found in results.summary["program_check"].items():
        if isinstance(found, str):
            rows.append([runs[run], f"The real programs failed: {found}", NONE])
        elif found:
            rows += [
                [runs[run], spoken(v), Cell(f"{100 * gap:.2g}%" if gap >= 1e-5 else "<0.001%", gap)]
                for v, gap in found.items()
            ]
    if rows:
        yield Table(
            "program-check",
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
        headings += [times, f"{kind} samples", f"{kind} wells"]
    yield Table("folds", "What each fold fits and tests", headings, rows)


def noise(results: Results) -> Iterator[Table]:
    rows = [
        [
            level.fold,
            with_unit(results, spoken(level.variable), level.variable),
            "estimated" if level.estimated else "given",
            number(level.absolute),
            fixed(level.relative, ".1%"),
        ]
        for level in results.noise.itertuples()
    ]
    yield Table(
        "noise",
        "The noise that weights the samples",
        ["Fold", "Variable", "Origin", "Absolute", "Relative"],
        rows,
        "One standard deviation is the root sum of squares of the two parts. An estimate uses only "
        "that fold's training samples.",
        words=3,
    )
    if len(variables := sampled(results)) > 1:
        columns = {
            f"{variable.title}, {name}": (f"{kind}_share", variable.name, ".0%")
            for kind, name in (("train", "training"), ("test", "held out"))
            for variable in variables
        }
        yield _scored(results, "loss-shares", "Each variable's share of the loss", columns, "")


def provenance(results: Results) -> Iterator[Table]:
    rows = [list(row) for row in results.versions.itertuples(index=False)]
    yield Table("versions", "Versions", ["Software", "Version"], rows, words=2)
    yield Table(
        "inputs",
        "The inputs and programs",
        ["Role", "File", "Bytes", "SHA-256"],
        [
            [row.role, row.file, fixed(row.bytes, ",d"), Cell(row.sha256[:16], row.sha256)]
            for row in results.inputs.itertuples()
        ],
        "The first 16 digits of each hash. A deck's files are hashed as gwcv ran them, so those "
        "that it adapts, such as the name file, differ from the originals. A scenario lists only "
        "the files that differ from the base deck's.",
        words=2,
    )
