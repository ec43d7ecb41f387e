"""Tables of how well the candidates fit the samples and predict the held-out ones."""

from collections.abc import Iterator, Mapping
from typing import Any

from gwcv.report.formatting import NONE, Table, fixed, number
from gwcv.report.variables import sampled
from gwcv.results.reading import Results
from gwcv.results.upgrading import has_earlier_methods
from gwcv.study.choices import ENSEMBLE_CALIBRATORS

_RULES = {
    "one_standard_error": "Simplest within one standard error",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "kic": "KIC",
}
_STATISTICS = ["n", "Mean error", "MAE", "RMS", "Scaled RMS", "R²"]


def _score_table(
    results: Results, name: str, caption: str, columns: Mapping[str, Any], note: str = ""
) -> Table:
    """Return a table of the candidates, followed by any yardsticks that have a value to show.

    `columns` maps each heading to a key in the summary's records, a variable or None, and a format
    or None.
    """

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
    yield _score_table(
        results,
        "candidates",
        "The candidates and the two yardsticks",
        columns,
        "Loss is the mean squared error in units of the noise: about 1 where only noise is left. "
        "An estimated noise takes in whatever no candidate fits, so losses compare candidates, and "
        "not studies. "
        "The paired standard error is that of the gap in held-out loss to the chosen candidate. "
        "Bootstrap wins say how often each comes first when the held-out data are resampled. The "
        "yardsticks, in italics, are not calibrated and are never chosen.",
    )


def dropped(results: Results) -> Iterator[Table]:
    if len(table := results.dropped):
        tried, folds = table["folds"].iloc[0], len(results.folds)
        left = "Even if they had matched the best rival in every other fold, these"
        yield Table(
            "dropped",
            f"Dropped after {tried} of the {folds} folds"
            if tried < folds
            else "Dropped before the refit",
            ["Candidate", "Parameters", "Weight", "Held-out loss", "Best in those folds"],
            [
                [
                    row["name"],
                    fixed(row["n_parameters"], "d"),
                    fixed(row["weight"], ".3g"),
                    number(row["test_loss"]),
                    number(row["best_test_loss"]),
                ]
                for _, row in table.iterrows()
            ],
            f"{left if tried < folds else 'These'} would hardly ever have won and would have taken "
            "almost none of the forecast, so they were not refitted. Their losses are for the "
            "folds that they tried, as is the best loss beside them.",
        )


def other_rules(results: Results) -> Iterator[Table]:
    # With no rival left, the rules could only seem to agree.
    if len(results.candidates) == 1:
        return
    rows = [["Lowest held-out loss (used here)", results.selected, ""]] + [
        [_RULES.get(rule, rule), name, "agrees" if name == results.selected else "differs"]
        for rule, name in results.summary["other_choices"].items()
    ]
    note = "The information criteria judge the final fit alone, with effective parameters."
    headings = ["Rule", "Choice", "Verdict"]
    yield Table("other-rules", "What other rules would choose", headings, rows, note, words=3)


def forecast_weights(results: Results) -> Iterator[Table]:
    """Tabulate each candidate's share of the forecast, if the forecast is an average."""
    if results.summary["forecast_method"] == "average" and len(results.candidates) > 1:
        columns = {"Share of the forecast": ("forecast_weight", None, ".0%")}
        note = "The shares follow each candidate's held-out skill."
        summary = results.summary
        has_evidence = "pest" not in summary and summary["calibrator"] not in ENSEMBLE_CALIBRATORS
        if results.noise["estimated"].all() and has_evidence and not has_earlier_methods(summary):
            note += (
                " In the default ladder they also follow its marginal likelihood, which is how "
                "well its whole prior explains the samples, so the chosen one need not lead."
            )
        caption = "What the forecast is made of"
        yield _score_table(results, "forecast-weights", caption, columns, note)


def candidate_errors(results: Results) -> Iterator[Table]:
    for variable in sampled(results):
        columns = {
            "Training RMS": ("train_rms", variable.name, None),
            "Held-out RMS": ("test_rms", variable.name, None),
            "Training R²": ("train_r2", variable.name, ".2f"),
            "Held-out R²": ("test_r2", variable.name, ".2f"),
        }
        if variable.name in results.summary["forecast_rms"]:
            columns["RMS against the true forecast"] = ("forecast_rms", variable.name, None)
        caption = variable.with_unit(f"Each candidate's error in {variable.words}")
        note = "Unweighted, and pooled over the folds."
        if variable.of(results.noise)["outliers"].any() and variable.has_suspects:
            note += " Suspect samples are left out."
        yield _score_table(results, f"errors-{variable.slug}", caption, columns, note)


def loss_shares(results: Results) -> Iterator[Table]:
    if len(variables := sampled(results)) > 1:
        columns = {
            f"{variable.title}, {name}": (f"{kind}_share", variable.name, ".0%")
            for kind, name in (("train", "training"), ("test", "held out"))
            for variable in variables
        }
        yield _score_table(results, "loss-shares", "Each variable's share of the loss", columns)


def _statistics_cells(row: Any) -> list[str]:
    errors = map(number, (row.mean_error, row.mae, row.rms))
    return [fixed(row.n, ",d"), *errors, fixed(row.scaled_rms, ".1%"), fixed(row.r2, ".2f")]


def statistics_by_variable(results: Results) -> Iterator[Table]:
    """Tabulate the chosen candidate's fit statistics over all the wells."""
    overall = results.statistics[results.statistics["well"].isna()]
    yield Table(
        "statistics",
        f'Fit statistics of "{results.selected}"',
        ["Variable", "Samples", *_STATISTICS],
        [
            [variable.label, row.samples, *_statistics_cells(row)]
            for variable in sampled(results)
            for row in variable.of(overall).itertuples()
        ],
        "Errors are simulated minus observed, unweighted; below a non-detect's limit there is "
        "none. Where the model is dry, a head is out by its height above the cell's bottom, and "
        "other samples are left out. Fitted samples are those of the final fit, and held-out ones "
        "are pooled over the folds. Scaled RMS is a share of the range of all that variable's "
        "samples."
        + (" Isolated suspect samples are left out." if results.samples["suspect"].any() else ""),
        words=2,
    )


def statistics_by_well(results: Results) -> Iterator[Table]:
    """Tabulate the chosen candidate's fit statistics at each well, if several have a series."""
    for variable in sampled(results):
        found = variable.of(results.statistics).dropna(subset="well")
        if found["well"].nunique() < 2 or found["n"].max() < 2:
            continue
        found = found.assign(worst=-found.groupby("well")["rms"].transform("max"))
        yield Table(
            f"statistics-by-well-{variable.slug}",
            f"{variable.label}: fit statistics at each well, the worst first",
            ["Well", "Samples", *_STATISTICS],
            [
                [row.well, row.samples, *_statistics_cells(row)]
                for row in found.sort_values(["worst", "well", "samples"]).itertuples()
            ],
            "R² is below zero where the well's own mean would do better than the model.",
            words=2,
        )
