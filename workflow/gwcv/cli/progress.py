"""Show how a run is going, on a terminal or in a log."""

from typing import Self

from rich import progress
from rich.console import Console

from gwcv.execution.runtime import Progress


class ProgressDisplay(Progress):
    """A live bar on a terminal, and a line for each stage in a log."""

    def __init__(self) -> None:
        self._errors = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[runs]:,} model runs"),
            progress.TimeElapsedColumn(),
            console=self._errors,
            transient=True,
            redirect_stdout=False,
            disable=not self._errors.is_terminal,
        )
        self._task = self._bar.add_task("Starting", total=None, runs=0)
        self._runs = 0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._errors.is_terminal:
            self._bar.stop()

    def stage(self, title: str, jobs: int = 0) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(title, total=jobs or None, runs=self._runs)
        if jobs and not self._errors.is_terminal:
            self._errors.print(f"{title} ...")

    def job_done(self) -> None:
        self._bar.advance(self._task)

    def notify(self, message: str) -> None:
        self._errors.print(message, soft_wrap=True)

    def model_runs(self, count: int) -> None:
        self._runs += count
        self._bar.update(self._task, runs=self._runs)
