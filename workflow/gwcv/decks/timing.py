"""Stress periods, flow steps and transport steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The programs keep time in single precision, so times this close are the same time.
TIME_TOLERANCE = 2e-6


@dataclass(frozen=True)
class Period:
    """A stress period, as the lengths of its flow steps."""

    steps: np.ndarray
    steady: bool

    @property
    def length(self) -> float:
        return float(self.steps.sum())


@dataclass(frozen=True)
class Stepping:
    """How MT3D divides each flow step of a period into transport steps."""

    first: float
    most_steps: int
    growth: float
    longest: float


def geometric_steps(length: float, count: int, multiplier: float) -> np.ndarray:
    shares = multiplier ** (np.arange(count) - (count - 1.0) * (multiplier > 1))
    return length * shares / shares.sum()


def continued(periods: Sequence[Period], until: float) -> np.ndarray:
    """The last period's steps, carried on in the same progression to reach `until`."""
    steps, shortfall = periods[-1].steps.tolist(), until - period_ends(periods)[-1]
    growth = max(steps[-1] / steps[-2], 1.0) if len(steps) > 1 else 1.0
    while shortfall > until * TIME_TOLERANCE:
        steps.append(steps[-1] * growth)
        shortfall -= steps[-1]
    return np.array(steps)


def step_ends(periods: Sequence[Period]) -> np.ndarray:
    return np.cumsum(np.concatenate([period.steps for period in periods]))


def period_ends(periods: Sequence[Period]) -> np.ndarray:
    return np.cumsum([period.length for period in periods])


def first_reaching(ends: np.ndarray, times: np.ndarray | float) -> np.ndarray:
    """For each time, the first step or period that ends at it or later."""
    found = np.searchsorted(ends, np.asarray(times) * (1 - TIME_TOLERANCE))
    return np.minimum(found, len(ends) - 1)


def transport_step_ends(
    start: float, end: float, first: float, stepping: Stepping, save_times: np.ndarray
) -> list[float] | None:
    """The ends of the implicit scheme's steps in one flow step; None if there are too many."""
    stops = [*save_times[(save_times > start) & (save_times < end)].tolist(), end]
    ends: list[float] = []
    time, length = start, first
    for stop in stops:
        while time < stop * (1 - 1e-9):
            if len(ends) >= stepping.most_steps:
                return None
            if stepping.first < 0:
                time -= stepping.first
            else:
                time += min(length, stepping.longest) if stepping.longest > 0 else length
            time = stop if time >= stop * (1 - 1e-9) else time
            length = min(length * stepping.growth, end - start)
            ends.append(time)
    return ends
