"""A PEST setup as a simulator."""

import hashlib
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np

from gwcv import __version__
from gwcv.aquifer.properties import Properties
from gwcv.errors import InputError, RunError
from gwcv.execution.records import fingerprint
from gwcv.execution.runtime import Runtime
from gwcv.simulators.pest.running import SetupRunner
from gwcv.simulators.programs.outside import OutsideSimulator, TimeLimits
from gwcv.simulators.protocol import RunOutcome

# A run reads every observation, so all runs ask for the same and any can serve another.
_EVERYTHING = np.zeros(0, int)


class SetupSimulator(OutsideSimulator):
    """A simulator whose rows are some of a setup's observations, by default all in their order."""

    def __init__(
        self, runner: SetupRunner, runtime: Runtime, limits: TimeLimits, increment: float
    ) -> None:
        super().__init__(runner, runtime, limits)
        self.increment, self._observations = increment, np.arange(len(runner.observations))
        files = {
            name: hashlib.sha256(own).hexdigest() for name, own in runner.files.contents.items()
        }
        pairs = [(own.name, name) for own, name in runner.templates]
        pairs += [(own.name, name) for own, name in runner.instructions]
        described = files, pairs, runner.parameters, runner.commands, runner.observations
        self._outside = {path: _stamp(path) for path in runner.outside}
        self._of_setup = fingerprint((__version__, described, list(self._outside.values())))

    def watching(self, observations: np.ndarray) -> "SetupSimulator":
        """Return a simulator of the observations at these places in the control file."""
        other = copy(self)
        other._observations = observations
        return other

    @property
    def identity(self) -> object:
        return self._of_setup, self._observations, self.increment

    @property
    def run_identity(self) -> object:
        return self._of_setup

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        def attempt(properties: Properties) -> RunOutcome:
            try:
                run = self._cached_run(properties, _EVERYTHING)
            except RunError as failure:
                return failure
            finally:
                self._check_outside()
            self._limit_later_runs(run.seconds)
            # Every run is as long, so the limit holds for the other rows' simulators too.
            self._limits.provisional = self.time_limit
            return np.asarray(run.found)[self._observations[rows]]

        return self.runtime.side_by_side(attempt, runs)

    def _check_outside(self) -> None:
        """Stop if a run may have written a file outside, which other runs would then read."""
        for path, stamp in self._outside.items():
            if _stamp(path) != stamp:
                raise InputError(
                    f"{path}, which the model's command names, has changed during the study. If "
                    "the command writes it, keep it in the control file's folder instead."
                )


def _stamp(path: Path) -> tuple[int, ...]:
    """Return values that change when a file is written or removed."""
    if not path.exists():
        return ()
    status = path.stat()
    return status.st_size, status.st_mtime_ns
