"""Run jobs in parallel, each after those that it needs.

Threads suffice: the work happens in compiled loops or in other programs, outside Python's lock.
"""

import os
import threading
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, TypeVar

from gwcv.execution.waiting import first_finished, result_of, thread_pool

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    """`work` receives the results of `needs`, in order. Costlier jobs start first."""

    work: Callable[..., Any]
    needs: tuple[Hashable, ...] = ()
    cost: float = 0.0


class Progress:
    """Hears how a study is going. This one shows only notices; the command line draws the rest."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.on_stop: list[Callable[[], None]] = []

    def stop(self) -> None:
        self.stopping.set()
        for action in self.on_stop:
            action()

    def __enter__(self) -> None: ...

    def __exit__(self, *error: object) -> None: ...

    def stage(self, title: str, jobs: int = 0) -> None: ...

    def job_done(self) -> None: ...

    def notify(self, message: str) -> None:
        """Tell the user something that they must not miss."""
        warnings.warn(message, stacklevel=2)

    def model_runs(self, count: int) -> None:
        """Called by running jobs, which is also their chance to be stopped."""
        if self.stopping.is_set():
            raise CancelledError


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_graph(jobs: Mapping[Any, Job], workers: int, progress: Progress) -> dict[Any, Any]:
    order = TopologicalSorter({key: job.needs for key, job in jobs.items()})
    order.prepare()
    results: dict[Any, Any] = {}
    running: dict[Future[Any], Hashable] = {}
    ready: list[Hashable] = []
    with thread_pool(workers) as pool:
        try:
            while order.is_active():
                ready = sorted([*ready, *order.get_ready()], key=lambda key: -jobs[key].cost)
                while ready and len(running) < workers:
                    key = ready.pop(0)
                    inputs = [results[need] for need in jobs[key].needs]
                    running[pool.submit(jobs[key].work, *inputs)] = key
                for future in first_finished(running):
                    key = running.pop(future)
                    results[key] = future.result()
                    order.done(key)
                    progress.job_done()
        except BaseException:
            progress.stop()
            raise
    return results


def side_by_side(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int, progress: Progress
) -> list[Result]:
    """For the parts of one job, such as the runs of a Jacobian."""
    if len(items) < 2 or workers < 2:
        return list(map(work, items))
    with thread_pool(workers) as pool:
        try:
            return list(map(result_of, [pool.submit(work, item) for item in items]))
        except BaseException:
            progress.stop()
            raise
