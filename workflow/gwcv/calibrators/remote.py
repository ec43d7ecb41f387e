"""Whole fits on a cluster's workers, for a simulator whose single runs are too short to send."""

from collections.abc import Sequence
from dataclasses import dataclass

from gwcv.calibrators.protocol import Calibrator, Fit, Problem
from gwcv.candidates.rungs import Rung
from gwcv.execution.cluster import Cluster
from gwcv.execution.graph import Progress
from gwcv.simulators.protocol import Simulator


@dataclass(frozen=True)
class RemoteCalibrator:
    inner: Calibrator
    cluster: Cluster

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def identity(self) -> object:
        return self.inner.identity

    def check(self, rungs: Sequence[Rung]) -> None:
        self.inner.check(rungs)

    def fit(self, problem: Problem, simulator: Simulator, label: str, progress: Progress) -> Fit:
        progress.model_runs(0)
        fit = self.cluster.call(_fit, simulator, self.inner, problem, label)
        progress.model_runs(fit.model_runs)
        return fit


def _fit(simulator: Simulator, calibrator: Calibrator, problem: Problem, label: str) -> Fit:
    return calibrator.fit(problem, simulator, label, Progress())
