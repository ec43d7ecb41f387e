"""Whole studies beside the hand-built PEST++ cases."""

import json
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.timing import command_line, elapsed, figure, seconds, table, typical
from gwcv.execution.runtime import available_cores

DEFAULT_STUDY = """
import sys, gwcv
unset = dict(errors=None, candidates=None, validation=None, forecast={"method": None})
gwcv.run(gwcv.load_study(sys.argv[1], **unset))
"""


def _writable_copy(source: Path, target: Path) -> Path:
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for path in (target, *target.rglob("*")):
        path.chmod(0o755)
    return target


def _baseline(cases: Path) -> float:
    """PESTPP-GLM on every case, the largest first, one on each core."""
    largest_first = sorted(cases.glob("*/case.pst"), key=lambda case: -case.stat().st_size)

    def calibrate(case: Path) -> float:
        return seconds("pestpp-glm", case.name, folder=case.parent)

    with ThreadPoolExecutor(available_cores()) as pool:
        return elapsed(lambda: list(pool.map(calibrate, largest_first)))


def whole_studies(reference: Path, baseline: bool, under_pest: bool) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        copy = _writable_copy(reference, Path(scratch) / "reference")
        study, bare, out = copy / "study.toml", copy / "bare.toml", copy / "results"
        bare.write_text(study.read_text() + '\n[uncertainty]\nmethod = "none"\n')
        # Fills the compile cache, and leaves a report to measure.
        command_line("run", study, "--out", out)
        times = {"PEST++ by hand": _baseline(copy / "pestpp")} if baseline else {}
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
    peer = times.get("PEST++ by hand")
    rows = [(work, t, f"{figure(peer / t)}x" if peer else "") for work, t in times.items()]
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
