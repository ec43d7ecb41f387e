"""Run jobs in parallel, each after those that it needs.

Threads suffice, as the work happens in compiled loops or other programs, outside Python's lock.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Any

from gwcv.execution.waiting import first_finished


@dataclass(frozen=True)
class ExpectedRuns:
    """The model runs that some work should make. They serve only to tell the time left.

    A `count` that `is_guess` is good only for comparing a job with the others of its stage, and one
    that `is_limit` may never be reached. Each run takes time in proportion to its `weight`.
    """

    count: float
    weight: float = 1.0
    is_guess: bool = False
    is_limit: bool = False


@dataclass(frozen=True)
class Job:
    """A piece of `work` that is given the results of its `needs`. Costlier jobs start first."""

    work: Callable[..., Any]
    needs: tuple[Hashable, ...] = ()
    cost: float = 0.0
    runs: ExpectedRuns = ExpectedRuns(1, is_guess=True)


def still_needed(
    jobs: Mapping[Any, Job], wanted: Iterable[Hashable], done: Mapping[Any, Any]
) -> dict[Any, Job]:
    """Return the jobs that lead to those `wanted`, with the results that are `done` filled in."""
    needed, waiting = set(), list(wanted)
    while waiting:
        if (key := waiting.pop()) not in done and key not in needed:
            needed.add(key)
            waiting += jobs[key].needs

    def given_done(job: Job) -> Job:
        def work(*results: Any) -> Any:
            new = iter(results)
            return job.work(*(next(new) if need in needed else done[need] for need in job.needs))

        return replace(job, work=work, needs=tuple(need for need in job.needs if need in needed))

    return {key: given_done(job) for key, job in jobs.items() if key in needed}


def run_jobs(jobs: Mapping[Any, Job], pool: Executor, at_once: int) -> dict[Any, Any]:
    """Run the jobs in a pool, and return their results by key."""
    order = TopologicalSorter({key: job.needs for key, job in jobs.items()})
    order.prepare()
    results: dict[Any, Any] = {}
    running: dict[Future[Any], Hashable] = {}
    ready: list[Hashable] = []
    while order.is_active():
        ready = sorted([*ready, *order.get_ready()], key=lambda key: -jobs[key].cost)
        while ready and len(running) < at_once:
            key = ready.pop(0)
            inputs = [results[need] for need in jobs[key].needs]
            running[pool.submit(jobs[key].work, *inputs)] = key
        for future in first_finished(running):
            key = running.pop(future)
            results[key] = future.result()
            order.done(key)
    return results
