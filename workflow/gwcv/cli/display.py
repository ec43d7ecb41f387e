"""The summaries that are printed. Users' names are shown as they are, never read as markup."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from gwcv.results.summary import Summary

_console = Console(markup=False, highlight=False, emoji=False)
# A longer name than this is folded, if the other columns need the room.
_WIDTH, _WIDEST_NAME = 80, 20


def say(text: str) -> None:
    _console.print(text, soft_wrap=True)


def _say_prose(text: str) -> None:
    """Break lines between words on a terminal. In a log, a sentence stays whole for searching."""
    _console.print(text, soft_wrap=not _console.is_terminal)


def _amounts(summary: "Summary", key: str, record: Mapping[str, Any]) -> dict[str, str]:
    """Format a record's amount of each variable in the user's unit, under a heading with both."""
    from gwcv.results.summary import term_of

    cells = {}
    for variable, value in record.get(key, {}).items():
        term = term_of(summary, variable)
        heading = f"{term.name} ({term.unit})" if term.unit else term.name
        cells[heading] = "-" if value is None else f"{value * term.factor:.4g}"
    return cells


def _print_table(summary: "Summary", cells: Callable[[dict[str, Any]], dict[str, str]]) -> None:
    """Print a row for each candidate and yardstick, in as many tables as 80 columns call for."""
    records = [*summary["candidates"], *summary["yardsticks"]]
    records = [own for own in records if cells(own)]
    names = [own["name"] if "n_parameters" in own else f"({own['name']})" for own in records]
    rows = list(map(cells, records))
    room = _WIDTH - min(max(map(len, ["Candidate", *names])), _WIDEST_NAME)
    parts: list[dict[str, int]] = [{}]
    for heading in rows[0]:
        texts = [*heading.split(), *(row.get(heading, "") for row in rows)]
        width = min(max(map(len, texts)), room - 2)
        if sum(own + 2 for own in [*parts[-1].values(), width]) > room:
            parts.append({})
        parts[-1][heading] = width
    for part in parts:
        table = Table(box=None, pad_edge=False)
        left = _WIDTH - sum(width + 2 for width in part.values())
        table.add_column("Candidate", overflow="fold", max_width=left)
        for heading, width in part.items():
            table.add_column(heading, justify="right", overflow="fold", width=width)
        for name, row in zip(names, rows, strict=True):
            style = "bold" if name == summary["selected"] else None
            table.add_row(name, *(row.get(heading, "") for heading in part), style=style)
        _console.print(table)


def _print_scores(summary: "Summary") -> None:
    """Print the losses, and then the errors in each variable if there are several."""
    from gwcv.comparison.verdict import MOST_VARIABLES

    first = summary["candidates"][0]
    variables = first["test_rms"]
    errors = {"Train RMS": "train_rms", "Test RMS": "test_rms"}
    errors |= {"Forecast vs truth": "forecast_rms"} if summary["forecast_rms"] else {}
    is_single = len({*variables, *summary["forecast_rms"]}) == 1

    def scores(record: dict[str, Any]) -> dict[str, str]:
        cells = {"Para- meters": str(record.get("n_parameters", ""))}
        cells["Test loss"] = f"{record['test_loss']:.3g}"
        for heading, key in errors.items() if is_single else ():
            cells[heading] = "".join(_amounts(summary, key, record).values())
        if "win_share" in record:
            cells |= {"Wins": f"{record['win_share']:.0%}", "Runs": str(record["model_runs"])}
            cells["Secs"] = f"{record['seconds']:.1f}"
        return cells

    of = f" RMS is of {''.join(_amounts(summary, 'test_rms', first))}." if is_single else ""
    say(f"The lowest test loss decides.{of}")
    _print_table(summary, scores)
    titles = {
        "test_rms": "RMS on the test samples",
        "forecast_rms": "RMS against the true forecast",
    }
    for key, title in titles.items() if not is_single and len(variables) <= MOST_VARIABLES else ():
        if first.get(key):
            say(f"\n{title}:")
            _print_table(summary, partial(_amounts, summary, key))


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
    from gwcv.comparison.verdict import OF_THE_CHOICE
    from gwcv.results.doubts import is_grave, warning_doubts
    from gwcv.results.summary import later_cautions, real_runs_in_words

    say(f"Results are in {folder / 'report.html' if has_report else folder}")
    model = "PEST setup" if "pest" in summary else f"Simulator {summary['simulator']}"
    say(f"{model}, calibrator {summary['calibrator']}, {summary['scheme']}\n")
    _print_scores(summary)
    if dropped := summary.get("dropped"):
        _say_prose(_dropped_sentence(dropped, {row["name"] for row in summary["candidates"]}))
    if runs := real_runs_in_words(summary):
        _say_prose(runs)
    if summary["hold_out"]:
        errors = _amounts(summary, "rms", summary["hold_out"]).items()
        say(f"RMS on the final hold-out: {', '.join(f'{rms} in {of}' for of, rms in errors)}")
    if has_report:
        from gwcv.report.page import answer_in_words

        say("\nDo not rely on this forecast:" if is_grave(summary) else "\nThe forecast:")
        for text in answer_in_words(folder):
            _say_prose(f"- {text}")
    cautions, checks = later_cautions(summary), summary.get("warnings", [])
    # These speak of the chosen candidate, so they follow the sentence that names it.
    sequel = [cautions.pop(key) for key in OF_THE_CHOICE if key in cautions]
    warnings = [f"{d.label}. {d.finding} {d.remedy}" for d in warning_doubts(summary, checks)]
    if cautions or warnings:
        say("\nCautions:")
        for text in (*cautions.values(), *warnings):
            _say_prose(f"- {text}")
    say("")
    _say_prose(" ".join([summary["headline"], *sequel]))


def show_findings(findings: Mapping[str, list[str]]) -> None:
    for heading, lines in findings.items():
        _console.print(heading, style="bold")
        for line in lines:
            say(f"  {line}")
