"""Work out how far a stage has come, and how long it still needs.

The time left is the runs still to make, at the pace of the recent ones. What a resumed study
finds in the cache counts as done, but says nothing about the pace.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

from gwcv.execution.graph import ExpectedRuns, Job

# Each finished job leaves the earlier ones this share of their say in how to scale a guess.
_MEMORY = 0.8
# A job that has outrun what was expected of it is given this share of its runs again.
_OVERRUN = 0.25
# A pace that was measured over fewer seconds than this is chance.
_LEAST_SECONDS = 2.0
# Parallel runs end in bursts, so no part of a stage with fewer runs than this gives the pace.
_FEWEST_RUNS = 32
# The pace no longer holds once a run has been awaited this many times longer than any before it.
_STALLED = 4.0


@dataclass
class _JobRuns:
    """The runs that are `expected` of a job, that it has `asked` for, and that have `ended`."""

    expected: ExpectedRuns
    asked: int = 0
    ended: int = 0

    def left(self, scale: float) -> float:
        """Return the work still to do, where a guessed count is to be multiplied by `scale`."""
        if self.expected.is_guess:
            runs = max(self.expected.count * scale - self.ended, _OVERRUN * self.asked)
        else:
            runs = max(self.expected.count, self.asked) - self.ended
        return runs * self.expected.weight


class StageTally:
    """The runs of a stage that began at the time `now`.

    Work is counted as runs times their weights. What is done outside any job has the key None.
    """

    def __init__(self, title: str, jobs: Mapping[Hashable, Job], now: float) -> None:
        self.title, self.began, self.runs = title, now, 0
        self._unfinished = {key: _JobRuns(job.runs) for key, job in jobs.items()}
        self._own, self._done = _JobRuns(ExpectedRuns(0)), 0.0
        # The runs that the finished jobs made, and those that were guessed for them.
        self._made = self._guessed = 0.0
        # The work of the jobs that the cache held whole, by whether it is a guess.
        self._skipped = {False: 0.0, True: 0.0}
        # Each of these is a time, and the new work that had been done by then.
        self._earlier = self._halfway = self._latest = now, 0.0
        self._runs_at_halfway, self._longest_wait = 0, 0.0

    def _job(self, key: Hashable) -> _JobRuns:
        return self._unfinished.get(key, self._own)

    def expect(self, key: Hashable, runs: ExpectedRuns) -> None:
        job = self._job(key)
        job.expected = replace(runs, count=job.asked + runs.count)

    def ask(self, key: Hashable, runs: int, now: float) -> None:
        """Note some runs that begin. The job's earlier ones must then be over."""
        job = self._job(key)
        self.end(key, job.asked, now)
        job.asked += runs

    def end(self, key: Hashable, runs: int, now: float, are_new: bool = True) -> None:
        """Note the end of at most this many of the runs that a job has asked for."""
        job = self._job(key)
        if not (runs := min(runs, job.asked - job.ended)):
            return
        job.ended += runs
        self.runs += runs
        self._done += (work := runs * job.expected.weight)
        # Fits share some runs, such as their first, so the later fits will find theirs stored too.
        if are_new or (job.expected.is_guess and self._latest[1]):
            self._longest_wait = max(self._longest_wait, now - self._latest[0])
            self._latest = now, self._latest[1] + work
            # The pace is that of at least the later half of the stage, since the jobs change.
            if self.runs >= max(
                2 * self._runs_at_halfway, _FEWEST_RUNS
            ) and now - self.began >= 2 * (self._halfway[0] - self.began):
                self._earlier, self._halfway = self._halfway, self._latest
                self._runs_at_halfway = self.runs
        elif not self._latest[1]:
            self._earlier = self._halfway = self._latest = now, 0.0

    def finish(self, key: Hashable, now: float) -> None:
        self.ask(key, 0, now)
        job = self._unfinished.pop(key)
        if not job.asked:
            self._skipped[job.expected.is_guess] += job.expected.count * job.expected.weight
        elif job.expected.is_guess:
            self._made = _MEMORY * self._made + job.asked
            self._guessed = _MEMORY * self._guessed + job.expected.count

    @property
    def has_jobs(self) -> bool:
        """Whether any job has yet to finish."""
        return bool(self._unfinished)

    @property
    def is_limit(self) -> bool:
        """Whether the stage may well end before its time is up."""
        return self._own.expected.is_limit

    @property
    def _scale(self) -> float:
        return self._made / self._guessed if self._guessed else 1.0

    @property
    def _work_left(self) -> float:
        return sum(job.left(self._scale) for job in (self._own, *self._unfinished.values()))

    @property
    def _is_planned(self) -> bool:
        return self.has_jobs or self._own.expected.count > self._own.ended

    @property
    def share(self) -> float | None:
        """The share of the work that is done, or None if nothing says how much there is."""
        if not self._is_planned:
            return None
        done = self._done + self._skipped[False] + self._skipped[True] * self._scale
        return min(done / (done + self._work_left or 1), 0.99)

    def seconds_left(self, now: float) -> float | None:
        """Return the time that the stage still needs, or None if that would be a guess."""
        (then, before), (latest, work) = self._earlier, self._latest
        guesses = any(
            job.expected.is_guess for job in self._unfinished.values() if job.expected.count
        )
        if not self._is_planned or (guesses and not self._guessed):
            return None
        waited = now - latest
        if latest - then < _LEAST_SECONDS or waited > _STALLED * max(self._longest_wait, 2):
            return None
        pace = (latest - then) / (work - before)
        left = self._work_left * pace
        # The runs in flight have had some of their time already.
        return max(left - min(waited, self._longest_wait), min(left, pace / 2))


def time_left_in_words(seconds: float | None, is_limit: bool = False) -> str:
    """Round a stage's time left, so that it seems no more exact than it is."""
    if seconds is None:
        return "time left not known yet"
    if seconds < 55:
        amount = f"{max(round(seconds / 10), 1) * 10} s"
    elif (minutes := seconds / 60) < 90:
        step = 1 if minutes < 20 else 5
        amount = f"{round(minutes / step) * step} min"
    elif (hours := minutes / 60) < 48:
        amount = f"{round(2 * hours) / 2 if hours < 5 else round(hours):g} h"
    else:
        amount = f"{round(hours / 24):,} days"
    return f"{'up to' if is_limit else 'about'} {amount} left in stage"
