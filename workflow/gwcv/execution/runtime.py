"""What a study runs on: its cores or cluster, its cache, its progress, and the means to stop it."""

import os
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gwcv.execution.children import Children
from gwcv.execution.cores import Cores
from gwcv.execution.file_transfer import Files, keep
from gwcv.execution.graph import ExpectedRuns, Job, run_jobs
from gwcv.execution.meter import RunMeter
from gwcv.execution.run_folders import RunFolders
from gwcv.execution.waiting import result_of, thread_pool

if TYPE_CHECKING:
    from gwcv.execution.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")
# The key of the job that this thread is doing.
_JOB: ContextVar[Hashable] = ContextVar("job", default=None)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Progress:
    """A listener that hears how a study is going. This one shows nothing but the notices.

    Any thread may call it. `job` is a key of the stage's `jobs`, or None for work outside them.
    """

    def stage(self, title: str, jobs: Mapping[Hashable, Job] | None = None) -> None: ...

    def job_done(self, job: Hashable) -> None: ...

    def expect_runs(self, job: Hashable, runs: ExpectedRuns) -> None:
        """Hear of the runs that a job has yet to ask for."""

    def model_runs(self, job: Hashable, count: int) -> None:
        """Hear that a job asks for some runs."""

    def run_ended(self, job: Hashable, is_new: bool) -> None:
        """Hear that an outside program's run is over. Unless it `is_new`, the cache held it."""

    def notify(self, message: str) -> None:
        """Tell the user something that they must not miss."""
        warnings.warn(message, stacklevel=2)


class Runtime:
    """The resources of one study. They decide how long it takes, and never what it finds.

    `jobs` is the number of cores, or None for all.
    `folder` is the results folder. It takes the first failed run and, if the study may `resume`,
    the cache. Nothing is written there until a model is run.
    """

    def __init__(
        self,
        jobs: int | None = 1,
        folder: Path | None = None,
        progress: Progress | None = None,
        cluster: "Cluster | None" = None,
        resume: bool = True,
    ) -> None:
        jobs = jobs or available_cores()
        self.folder = folder and folder.absolute()
        self.cache = self.folder / "cache" if self.folder and resume else None
        self.progress, self.cluster = progress or Progress(), cluster
        self.cores, self.children, self.run_folders = Cores(jobs), Children(), RunFolders()
        self.threads = cluster.waiting_threads if cluster else jobs
        # A study lowers this where memory would not hold a fit in every thread.
        self.jobs_at_once = self.threads
        self.meter = RunMeter()
        self.stopping = threading.Event()
        self.kept_failure: Path | None = None
        self._keeping = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Arrive on a cluster's worker with one core, and none of this machine's folders."""
        return Runtime, ()

    def stop(self) -> None:
        """Kill the running programs, and make each running job end at its next model run."""
        self.stopping.set()
        self.children.stop()
        if self.cluster:
            self.cluster.stop()

    def raise_if_stopped(self) -> None:
        if self.stopping.is_set():
            raise CancelledError

    def count_runs(self, count: int) -> None:
        """Add model runs to the progress, unless the study has been stopped."""
        self.raise_if_stopped()
        self.progress.model_runs(_JOB.get(), count)

    def expect_runs(self, count: float, is_limit: bool = False) -> None:
        """Say how many more runs the calling job will make, or the stage if it has no jobs."""
        self.progress.expect_runs(_JOB.get(), ExpectedRuns(count, is_limit=is_limit))

    def keep_failure(self, files: Files) -> None:
        """Save the files of a failed run for the user to look at, if it is the first."""
        with self._keeping:
            if self.folder and files and not self.kept_failure:
                self.kept_failure = keep(files, self.folder / "failed-run")

    @contextmanager
    def _pool(self, threads: int) -> Iterator[Executor]:
        with thread_pool(threads) as pool:
            try:
                yield pool
            except BaseException:
                self.stop()
                raise

    def run_graph(self, title: str, jobs: Mapping[Any, Job]) -> dict[Any, Any]:
        """Run the jobs as one stage of the study, and return their results by key."""

        def reported(key: Hashable, *needs: Any) -> Any:
            _JOB.set(key)
            result = jobs[key].work(*needs)
            self.progress.job_done(key)
            return result

        if jobs:
            self.progress.stage(title, jobs)
        reporting = {key: replace(job, work=partial(reported, key)) for key, job in jobs.items()}
        with self._pool(self.jobs_at_once) as pool:
            return run_jobs(reporting, pool, self.jobs_at_once)

    def run_models(
        self, title: str, run: Callable[[Item], Result], models: Sequence[Item]
    ) -> list[Result]:
        """Make one counted run of each model, as one stage of the study."""

        def counted(model: Item) -> Result:
            self.count_runs(1)
            return run(model)

        jobs = {n: Job(partial(counted, m), runs=ExpectedRuns(1)) for n, m in enumerate(models)}
        done = self.run_graph(title, jobs)
        return [done[n] for n in range(len(models))]

    def side_by_side(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Make one job's runs of outside programs in parallel, such as those of a Jacobian."""
        job = _JOB.get()

        def reported(item: Item) -> Result:
            launched = self.meter.launched_here
            result = work(item)
            self.progress.run_ended(job, self.meter.launched_here > launched)
            return result

        if len(items) < 2 or self.threads < 2:
            return list(map(reported, items))
        with self._pool(self.threads) as pool:
            return list(map(result_of, [pool.submit(reported, item) for item in items]))
