"""The reference study in several forms, beside the baseline's model runs alone."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.costs import baseline_alone, baseline_run
from benchmarks.timing import command_line, figure, seconds, table, typical, writable_copy

DEFAULT_STUDY = """
import sys, gwcv
unset = dict(errors=None, candidates=None, validation=None, forecast={"method": None})
gwcv.run(gwcv.load_study(sys.argv[1], **unset))
"""


def whole_studies(reference: Path, under_pest: bool) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        copy = writable_copy(reference, Path(scratch) / "reference")
        study, bare, out = copy / "study.toml", copy / "bare.toml", copy / "results"
        bare.write_text(study.read_text() + '\n[uncertainty]\nmethod = "none"\n')
        # Fills the compile cache, and leaves a report to measure.
        command_line("run", study, "--out", out)
        peer = baseline_alone(baseline_run(reference))
        times = {"The baseline's model runs alone": peer}
        for work, arguments in {
            "`gwcv run --no-report`": (study, "--no-report"),
            "The same without bands": (bare, "--no-report"),
            "The same with `--jobs 1`": (study, "--no-report", "--jobs=1"),
            "`gwcv run`, with the report, checks and hand-over": (study,),
        }.items():
            times[work] = typical(lambda: command_line("run", *arguments), patience=15)  # noqa: B023
        times["The default study on the same data"] = seconds(
            sys.executable, "-c", DEFAULT_STUDY, study
        )
        if under_pest:
            times["`gwcv run --no-report --calibrator pestpp`"] = command_line(
                "run", study, "--no-report", "--calibrator=pestpp", "--out", copy / "under-pest"
            )
        drawing, size = command_line("report", out), (out / "report.html").stat().st_size
        summaries = [json.loads(path.read_text()) for path in sorted(copy.glob("*/summary.json"))]
    rows = [(work, t, f"{figure(peer / t)}x") for work, t in times.items()]
    scores = [
        (
            summary["calibrator"],
            fit["name"] + ", chosen" * (fit["name"] == summary["selected"]),
            fit["model_runs"],
            f"{fit['train_rms']['concentration']:.2f}",
        )
        for summary in summaries
        for fit in summary["candidates"]
    ]
    return "\n\n".join(
        [
            table(("Work", "Seconds", "Faster by"), rows),
            table(("Calibrator", "Candidate", "Runs and Jacobians", "Train RMS"), scores),
            f"Redrawing the report takes {figure(drawing)} s. Its page is {size / 1e6:.1f} MB.",
        ]
    )
