"""A fit is a pure job: a Problem goes in and a frozen Fit comes out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from gwcv.candidates.rungs import Rung
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.noise.residuals import Misfit
from gwcv.simulators.protocol import Simulator
from gwcv.study.choices import CalibratorName


@dataclass(frozen=True)
class Problem:
    """One rung to be fitted to the `training` samples. The `held_out` ones are only recorded.

    A fit that `is_final` will forecast, and any other only scores a fold.
    """

    rung: Rung
    training: Misfit
    held_out: Misfit
    start: np.ndarray
    most_iterations: int
    is_final: bool = True
    most_runs: int | None = None

    @property
    def rows(self) -> np.ndarray:
        return np.append(self.training.rows, self.held_out.rows)

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Split the values at `rows` into those for training and those held out."""
        return np.split(values, [len(self.training.rows)])

    def losses(self, values: np.ndarray) -> tuple[float, float]:
        training, held_out = self.split(values)
        tested = self.held_out.tested(held_out, self.training, training)
        return self.training.loss(training), self.held_out.mean_square(tested)

    def objective(self, parameters: np.ndarray, trained: np.ndarray, weight: float | None) -> float:
        """Return the misfit of the training values, plus the penalty under this weight."""
        misfit = self.training.residuals(trained)
        penalty = self.rung.penalty(weight).with_slopes(parameters)[0]
        return float(misfit @ misfit + penalty @ penalty)

    def losses_of_residuals(self, residuals: np.ndarray) -> tuple[float, float]:
        training, held_out = self.split(residuals)
        return self.training.mean_square(training), self.held_out.mean_square(held_out)


@dataclass(frozen=True)
class Fit:
    """What a calibrator found, and what it cost. `weight` is the regularisation in force.

    `history` has the training and held-out loss at the start and after each iteration. What the
    samples leave unknown is given either as the `curvature` J'J of the training residuals, or as
    equally likely `members`, [member, parameter]. An ensemble also counts its `effective`
    parameters, and may give its `member_values` at the training and then the held-out samples.
    """

    parameters: np.ndarray
    training_values: np.ndarray
    held_out_values: np.ndarray
    history: np.ndarray
    curvature: np.ndarray | None
    weight: float | None
    stop_reason: str
    model_runs: int
    failed_runs: int
    seconds: float
    members: np.ndarray | None = None
    effective: float | None = None
    member_values: np.ndarray | None = None


CONVERGED = "converged"
ITERATION_LIMIT = "iteration limit"
OUT_OF_RUNS = "out of runs"
BLOCKED = "blocked"
LAST_STEP = "last step"


class Unaffordable(RunError):
    """A fit failed only because its budget of runs was too small for a first step."""


class Calibrator(ABC):
    """A method of fitting one rung to one training set."""

    name: CalibratorName
    # The outside programs that it runs. They see only a simulator's values, not its slopes.
    programs: tuple[str, ...] = ()

    @property
    @abstractmethod
    def identity(self) -> object:
        """Plain values that change whenever the calibrator's answers could, for the cache."""

    @abstractmethod
    def fit(self, problem: Problem, simulator: Simulator, label: str, runtime: Runtime) -> Fit:
        """Return the fit, or raise RunError. `label` is unique, and safe as a folder's name."""
