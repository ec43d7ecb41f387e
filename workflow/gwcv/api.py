"""Run studies from Python, and return their results as DataFrames."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from gwcv.arguments import as_count, as_flag, as_path, wrong_argument
from gwcv.errors import RunError, explaining_lack_of_memory
from gwcv.execution.cluster import connected
from gwcv.execution.runtime import Runtime
from gwcv.objects.studies import StudySource, load_study
from gwcv.pipeline import run_study, simulate_study
from gwcv.results.reading import Results, read_results, read_table
from gwcv.study.choices import CalibratorName, SimulatorName


@contextmanager
def _folder(out: str | Path | None) -> Iterator[Path]:
    if out is not None:
        yield as_path(out, "out", "the path of a folder, or None")
        return
    with tempfile.TemporaryDirectory(prefix="gwcv-") as scratch:
        try:
            yield Path(scratch)
        except RunError as error:
            # The message must not send the user to a folder that is about to go.
            kept = f"is kept in {Path(scratch, 'failed-run')}"
            error.args = (str(error).replace(kept, "is kept only if you pass a folder as out"),)
            raise


def _check_choice(value: object, name: str, choices: Any) -> None:
    names = get_args(choices)
    if not (value is None or (isinstance(value, str) and value.strip().lower() in names)):
        raise wrong_argument(name, f"one of {', '.join(map(repr, names))}", value)


def run(
    study: StudySource,
    out: str | Path | None = None,
    *,
    simulator: SimulatorName | None = None,
    calibrator: CalibratorName | None = None,
    budget: int | None = None,
    jobs: int | None = None,
    report: bool = True,
    client: Any = None,
) -> Results:
    """Run the whole study. Without `out`, no files are kept and no report is drawn.

    `study` is anything that `load_study` takes. `budget` is the most runs of the real programs to
    make. `client` is a Dask client, or a scheduler's address. If only the report or the hand-over
    fails, the RunError says so, and `read_results(out)` gives the results.
    """
    _check_choice(simulator, "simulator", SimulatorName)
    _check_choice(calibrator, "calibrator", CalibratorName)
    if budget is not None:
        budget = as_count(budget, "budget", 0, "the most runs of the real programs")
    if jobs is not None:
        jobs = as_count(jobs, "jobs", 1, "None for every core, or the cores to use")
    if not (client is None or isinstance(client, str) or hasattr(type(client), "scheduler_info")):
        raise wrong_argument("client", "a Dask Client or the address of a scheduler", client)
    report, study = as_flag(report, "report"), load_study(study)
    calibration = study.calibration.overridden(simulator, calibrator, budget)
    with explaining_lack_of_memory(), _folder(out) as folder, connected(client) as cluster:
        runtime = Runtime(jobs, folder, cluster=cluster)
        run_study(study, folder, calibration, runtime, report and out is not None)
        return read_results(folder)


def simulate(
    study: StudySource, out: str | Path | None = None, *, simulator: SimulatorName | None = None
) -> pd.DataFrame:
    """Run the deck as it stands, and return its value at every sample, or NaN if it is dry."""
    _check_choice(simulator, "simulator", SimulatorName)
    study = load_study(study)
    with explaining_lack_of_memory(), _folder(out) as folder:
        simulate_study(study, folder, simulator, Runtime(None, folder, resume=False))
        return read_table(folder / "simulated.csv")
