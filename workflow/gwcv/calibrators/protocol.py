"""A fit is a pure job: a Problem goes in and a frozen Fit comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gwcv.candidates.rungs import Rung
from gwcv.execution.graph import Progress
from gwcv.noise.residuals import Misfit
from gwcv.simulators.protocol import Simulator


@dataclass(frozen=True)
class Problem:
    """`held_out` is only ever recorded. It has no say in the fit."""

    rung: Rung
    training: Misfit
    held_out: Misfit
    start: np.ndarray
    most_iterations: int

    @property
    def rows(self) -> np.ndarray:
        return np.append(self.training.rows, self.held_out.rows)

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Values at `rows`, as those for training and those held out."""
        return np.split(values, [len(self.training.rows)])

    def losses(self, values: np.ndarray) -> tuple[float, float]:
        training, held_out = self.split(values)
        return self.training.loss(training), self.held_out.loss(held_out)

    def losses_of_residuals(self, residuals: np.ndarray) -> tuple[float, float]:
        training, held_out = self.split(residuals)
        return self.training.mean_square(training), self.held_out.mean_square(held_out)


@dataclass(frozen=True)
class Fit:
    """`history` has the training and held-out loss at the start and after each iteration.

    `information` is J'J of the training residuals, and `weight` the regularisation in force.
    """

    parameters: np.ndarray
    training_values: np.ndarray
    held_out_values: np.ndarray
    history: np.ndarray
    information: np.ndarray
    weight: float | None
    stop_reason: str
    model_runs: int
    failed_runs: int
    seconds: float


CONVERGED = "converged"
ITERATION_LIMIT = "iteration limit"


class Calibrator(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> object:
        """Plain values that change whenever the calibrator's answers could."""

    def check(self, rungs: Sequence[Rung]) -> None:
        """Raises InputError for a rung that it cannot fit."""

    def fit(self, problem: Problem, simulator: Simulator, label: str, progress: Progress) -> Fit:
        """Raises RunError if no fit can be had. `label` is unique and safe as a folder's name."""
