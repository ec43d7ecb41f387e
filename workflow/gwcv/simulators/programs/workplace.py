"""What all of a study's runs share: the cores or the cluster, the cache, and the first failure."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from gwcv.errors import RunError
from gwcv.execution.children import Children
from gwcv.execution.cores import Cores
from gwcv.execution.file_transfer import keep
from gwcv.execution.graph import Progress
from gwcv.simulators.programs.running import Failure, Order, Run, Runner

if TYPE_CHECKING:
    from gwcv.execution.cluster import Cluster


class Workplace:
    def __init__(
        self,
        jobs: int = 1,
        time_limit: float | None = None,
        failure_folder: Path | None = None,
        cache: Path | None = None,
        progress: Progress | None = None,
        cluster: "Cluster | None" = None,
    ) -> None:
        self.jobs = cluster.waiting_threads if cluster else jobs
        self.time_limit = time_limit
        self.cache = cache
        self.cluster = cluster
        self.progress = progress or Progress()
        self.children = Children()
        self.progress.on_stop += [self.children.stop, *([cluster.stop] if cluster else [])]
        # The limit for a simulator that has yet to see a run of its own succeed.
        self.patience: float | None = None
        self._failure_folder = failure_folder
        self._kept: Path | None = None
        self.cores = Cores(jobs)
        self._keeping = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[int, float | None]]:
        """On a worker it has one core, and none of this machine's folders."""
        return Workplace, (1, self.time_limit or self.patience)

    @property
    def wants_failure(self) -> bool:
        return bool(self._failure_folder) and not self._kept

    def carry_out(self, runner: Runner, order: Order) -> Run:
        self.progress.model_runs(0)
        if self.cluster:
            ending = self.cluster.call(Runner.run, runner, order)
        else:
            with self.cores.one():
                ending = runner.run(order, self.children)
        if not isinstance(ending, Failure):
            return ending
        with self._keeping:
            if self._failure_folder and ending.files and not self._kept:
                self._kept = keep(ending.files, self._failure_folder)
        raise RunError(
            ending.reason + f". The first failed run is kept in {self._kept}" * bool(self._kept)
        )
