"""Run studies from Python, and return their results as DataFrames."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from gwcv.errors import explaining_lack_of_memory
from gwcv.execution.cluster import connected
from gwcv.execution.runtime import Runtime
from gwcv.pipeline import run_study, simulate_study
from gwcv.results.reading import Results, read_results, read_table
from gwcv.study.choices import CalibratorName, SimulatorName
from gwcv.study.schema import Study


@contextmanager
def _folder(out: str | Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="gwcv-") as scratch:
        yield Path(out or scratch)


def run(
    study: Study,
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

    `budget` is the most runs of the real programs to make. `client` is a Dask client, or a
    scheduler's address. If only the report or the hand-over fails, the
    RunError says so, and `read_results(out)` gives the results.
    """
    calibration = study.calibration.overridden(simulator, calibrator, budget)
    with explaining_lack_of_memory(), _folder(out) as folder, connected(client) as cluster:
        runtime = Runtime(jobs, folder, cluster=cluster)
        run_study(study, folder, calibration, runtime, report and out is not None)
        return read_results(folder)


def simulate(
    study: Study, out: str | Path | None = None, *, simulator: SimulatorName | None = None
) -> pd.DataFrame:
    """Run the deck as it stands, and return its value at every sample, or NaN if it is dry."""
    with explaining_lack_of_memory(), _folder(out) as folder:
        simulate_study(study, folder, simulator, Runtime(None, folder, resume=False))
        return read_table(folder / "simulated.csv")
