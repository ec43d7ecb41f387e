"""What all outside models share: time limits, the cache, the cluster, and a kept failure."""

import threading
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.errors import RunError
from gwcv.execution.cache import cached
from gwcv.execution.children import Children
from gwcv.execution.run_folders import RunFolders
from gwcv.execution.runtime import Runtime
from gwcv.simulators.programs.running import Failure, Order, Run
from gwcv.simulators.protocol import Simulator

# After this many seconds, the user is told that a run has no limit.
_LONG_WAIT = 120.0


@dataclass
class TimeLimits:
    """The seconds that a study allows each run, shared by all its simulators.

    If none were `given`, a simulator that has yet to see a run succeed has the `provisional` limit.
    """

    given: float | None = None
    provisional: float | None = None


class RunMaker(Protocol):
    """Something that makes one run at a time, and that can be sent to another machine."""

    def run(
        self, order: Order, children: Children | None = None, folders: RunFolders | None = None
    ) -> Run | Failure: ...


def _on_worker(runner: RunMaker, order: Order) -> Run | Failure:
    return runner.run(order)


class OutsideSimulator(Simulator):
    """A simulator whose runs are made by other programs, and cached one by one."""

    def __init__(
        self, runner: RunMaker, runtime: Runtime | None, limits: TimeLimits | None
    ) -> None:
        self._runner, self.runtime = runner, runtime or Runtime()
        self._limits = limits or TimeLimits()
        # Unless the study gives a limit, the first run that succeeds sets it.
        self.time_limit = self._limits.given

    @property
    def run_identity(self) -> object:
        """Plain values that change whenever a run's result could, for the cache."""
        return self.identity

    def _limit_later_runs(self, seconds: float, times_longer: float = 1.0) -> None:
        if self.time_limit is None:
            self.time_limit = max(60, 30 * seconds * min(times_longer, 100))
            self._limits.provisional = self._limits.provisional or max(600, 3000 * seconds)

    def _cached_run(self, properties: Properties, wanted: np.ndarray | float) -> Run:
        cache = self.runtime.cache
        self.runtime.meter.ask()
        inputs = cache and (self.run_identity, properties, wanted)
        return cached(cache, inputs, Run, lambda: self._new_run(properties, wanted), Budget)

    def _new_run(self, properties: Properties, wanted: np.ndarray | float) -> Run:
        runtime, limit = self.runtime, self.time_limit or self._limits.provisional
        runtime.raise_if_stopped()
        runtime.meter.launch()
        order = Order(properties, wanted, limit, bool(runtime.folder and not runtime.kept_failure))
        reminder = threading.Timer(_LONG_WAIT, self._say_that_it_has_no_limit)
        reminder.daemon = True
        if limit is None:
            reminder.start()
        try:
            if runtime.cluster:
                ending = runtime.cluster.call(_on_worker, self._runner, order)
            else:
                with runtime.cores.one():
                    ending = self._runner.run(order, runtime.children, runtime.run_folders)
        finally:
            reminder.cancel()
        if not isinstance(ending, Failure):
            return ending
        runtime.keep_failure(ending.files)
        if kept := runtime.kept_failure:
            raise RunError(f"{ending.reason}. The first failed run is kept in {kept}")
        raise RunError(ending.reason)

    def _say_that_it_has_no_limit(self) -> None:
        self.runtime.progress.notify(
            f"The model's first run has taken {_LONG_WAIT:.0f} s so far, and has no time limit. If "
            "it should be quicker, it may have hung: stop it, and set [model] time_limit."
        )
