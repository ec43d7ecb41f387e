"""Show how a run is going, on a terminal or in a log."""

import io
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import Self, TextIO, cast

from rich import progress
from rich.cells import cell_len, set_cell_size
from rich.console import Console

from gwcv.cli.time_left import StageTally, time_left_in_words
from gwcv.execution.graph import ExpectedRuns, Job
from gwcv.execution.runtime import Progress

_TICK_SECONDS, _COLUMNS = 0.25, 80
# A log is silent for a run's first seconds, and announces only the stages that last.
_SILENT_SECONDS, _BRIEF_SECONDS = 5.0, 2.0
# The wait for the next line grows to these shares of the stage's age and of the run's.
_OF_STAGE, _OF_RUN = 1 / 4, 1 / 30
_LEAST_WAIT, _MOST_WAIT = 10.0, 300.0


class _SafeStderr:
    """The standard error stream, which drops whatever cannot be written."""

    def __init__(self) -> None:
        # Python has no stream at all if it was started with this one closed.
        self._stream = sys.stderr or io.StringIO()
        self._is_redirected = sys.__stderr__ is self._stream and not self.isatty()
        self.encoding = self._stream.encoding or "utf-8"

    def isatty(self) -> bool:
        return not self._stream.closed and self._stream.isatty()

    def flush(self) -> None: ...

    def write(self, text: str) -> None:
        with suppress(OSError, ValueError):
            if self._is_redirected:
                # Text left in Python's buffer would fail again at exit, and spoil the status.
                line = text.replace("\n", os.linesep).encode(self.encoding, "backslashreplace")
                os.write(self._stream.fileno(), line)
            else:
                self._stream.write(text)
                self._stream.flush()


class ProgressDisplay(Progress):
    """A live bar on a terminal, and otherwise lines in a log.

    Within a `with` block a thread keeps either up by the `clock`, however long a run may take.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._began, self._stderr = clock, clock(), _SafeStderr()
        self._errors = Console(
            file=cast(TextIO, self._stderr),
            # FORCE_COLOR would otherwise put control characters into a log.
            force_terminal=None if self._stderr.isatty() else False,
            markup=False,
            highlight=False,
            emoji=False,
        )
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[state]}"),
            progress.TimeElapsedColumn(),
            console=self._errors,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("Starting", total=None, state="")
        self._has_bar = self._errors.is_terminal and not self._errors.is_dumb_terminal
        # A stage with jobs gives way again to the `outer` one, within which it began.
        self._stage, self._outer = StageTally("", {}, self._began), ""
        self._earlier_runs, self._due = 0, self._began + _SILENT_SECONDS
        self._first_logged: dict[str, float] = {}
        # Nothing is written under this lock, so a log that blocks cannot hold up a job.
        self._counting, self._ended = threading.RLock(), threading.Event()
        self._ticker = threading.Thread(target=self._keep_ticking, name="progress", daemon=True)

    def __enter__(self) -> Self:
        if self._has_bar:
            self._bar.start()
        self._ticker.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        # It may be stuck on a pipe that nobody reads.
        self._ticker.join(1)
        if self._has_bar:
            self._bar.stop()

    def stage(self, title: str, jobs: Mapping[Hashable, Job] | None = None) -> None:
        with self._counting:
            self._stage.ask(None, 0, now := self._clock())
            self._earlier_runs += self._stage.runs
            self._stage = StageTally(title, jobs or {}, now)
            self._outer = self._outer if jobs else title

    def job_done(self, job: Hashable) -> None:
        with self._counting:
            self._stage.finish(job, self._clock())
            if not self._stage.has_jobs:
                self.stage(self._outer)

    def expect_runs(self, job: Hashable, runs: ExpectedRuns) -> None:
        with self._counting:
            self._stage.expect(job, runs)

    def model_runs(self, job: Hashable, count: int) -> None:
        with self._counting:
            self._stage.ask(job, count, self._clock())

    def run_ended(self, job: Hashable, is_new: bool) -> None:
        with self._counting:
            self._stage.end(job, 1, self._clock(), is_new)

    def notify(self, message: str) -> None:
        self._errors.print(message, soft_wrap=True)

    def _keep_ticking(self) -> None:
        while not self._ended.wait(_TICK_SECONDS):
            self.tick()

    def tick(self) -> None:
        """Redraw the bar, or write a line to the log if one is due."""
        with self._counting:
            now, stage = self._clock(), self._stage
            if not (self._has_bar or self._claim_line(now)):
                return
            share, runs = stage.share, self._earlier_runs + stage.runs
            state = "" if share is None else f"{share:.0%}, "
            state += f"{runs:,} run{'s' * (runs != 1)}, "
            state += time_left_in_words(stage.seconds_left(now), stage.is_limit)
        # A title may hold the name of a user's scenario.
        title = "".join(c if c.isprintable() else " " for c in stage.title) or "Starting"
        if self._has_bar:
            self._bar.tasks[0].total = None if share is None else 1
            self._bar.update(self._task, description=title, completed=share or 0, state=state)
            self._bar.refresh()
        else:
            start, end = time.strftime("%H:%M:%S "), f": {state}"
            room = _COLUMNS - len(start + end)
            title = title if cell_len(title) <= room else set_cell_size(title, room - 3) + "..."
            self._stderr.write(f"{start}{title}{end}\n")

    def _claim_line(self, now: float) -> bool:
        """Tell whether a line is due, and if so set the time of the next."""
        title, age = self._stage.title, now - self._began
        is_news = title not in self._first_logged and now - self._stage.began >= _BRIEF_SECONDS
        if not title or age < _SILENT_SECONDS or not (is_news or now >= self._due):
            return False
        # A stage that comes again carries on at the rate that it had reached.
        stage_age = now - self._first_logged.setdefault(title, now)
        self._due = now + min(max(_LEAST_WAIT, _OF_STAGE * stage_age, _OF_RUN * age), _MOST_WAIT)
        return True
