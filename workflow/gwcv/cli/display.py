"""The summaries that are printed. Users' names are shown as they are, never read as markup."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from gwcv.results.summary import Summary

_console = Console(markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    _console.print(text, soft_wrap=True)


def _by_variable(values: Mapping[str, float | None] | None) -> str:
    return " / ".join("-" if v is None else f"{v:.4g}" for v in (values or {}).values())


def _dropped_sentence(dropped: list[dict[str, Any]], scored: set[str]) -> str:
    losses = [
        f'"{row["name"]}"'
        + (f" at weight {row['weight']:g}" if row["name"] in scored else "")
        + f" {row['test_loss']:.3g}"
        for row in dropped
    ]
    return (
        f"Dropped after {dropped[0]['folds']} folds, in which the best test loss was "
        f"{dropped[0]['best_test_loss']:.3g}: {', '.join(losses)}."
    )


def show_summary(summary: "Summary", folder: Path, has_report: bool) -> None:
    # Most commands print no summary, and need not load what reads one.
    from gwcv.comparison.verdict import MOST_VARIABLES
    from gwcv.results.summary import later_cautions, real_runs_in_words

    say(f"Results are in {folder / 'report.html' if has_report else folder}")
    variables = summary["candidates"][0]["test_rms"]
    errors = ("train_rms", "test_rms") if len(variables) <= MOST_VARIABLES else ()
    model = "PEST setup" if "pest" in summary else f"Simulator {summary['simulator']}"
    say(
        f"{model}, calibrator {summary['calibrator']}, "
        f"{summary['scheme']}" + f"; RMS of {' / '.join(variables)}" * bool(errors) + "\n"
    )
    truth = ["Forecast\nvs truth"] if summary["forecast_rms"] else []
    scores = [*["Train\nRMS", "Test\nRMS"][: len(errors)], "Test\nloss", *truth]
    table = Table(box=None, pad_edge=False)
    table.add_column("Candidate", overflow="fold")
    for heading in ("Para-\nmeters", *scores, "Wins", "Runs", "Secs"):
        table.add_column(heading, justify="right", overflow="fold")
    for row in [*summary["candidates"], *summary["yardsticks"]]:
        cells = [_by_variable(row[key]) for key in errors]
        cells.append(f"{row['test_loss']:.3g}")
        if truth:
            cells.append(_by_variable(row.get("forecast_rms")))
        if "n_parameters" in row:
            cells += [f"{row['win_share']:.0%}", str(row["model_runs"]), f"{row['seconds']:.1f}"]
            style = "bold" if row["name"] == summary["selected"] else None
            table.add_row(row["name"], str(row["n_parameters"]), *cells, style=style)
        else:
            table.add_row(f"({row['name']})", "", *cells)
    _console.print(table)
    if dropped := summary.get("dropped"):
        say(_dropped_sentence(dropped, {row["name"] for row in summary["candidates"]}))
    say("")
    if runs := real_runs_in_words(summary):
        say(runs)
    if summary["hold_out"]:
        say(f"RMS on the final hold-out: {_by_variable(summary['hold_out']['rms'])}")
    say(" ".join([summary["headline"], *later_cautions(summary).values()]))


def show_findings(findings: Mapping[str, list[str]]) -> None:
    for heading, lines in findings.items():
        _console.print(heading, style="bold")
        for line in lines:
            say(f"  {line}")
