"""A model's clock: its stress periods, their flow steps, and the transport steps in those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.errors import InputError

# The programs keep time in single precision, so times this close are the same time.
TIME_TOLERANCE = 2e-6
_STEP_SHARE = 0.01
# The most flow steps in one period, and the most transport steps that are worked out ahead.
MOST_STEPS = 1_000_000


@dataclass(frozen=True)
class Period:
    """A stress period, as the lengths of its flow steps."""

    steps: np.ndarray
    steady: bool

    @property
    def length(self) -> float:
        return float(self.steps.sum())

    @property
    def shares(self) -> np.ndarray:
        """The share of the period that has passed at the end of each step."""
        return np.cumsum(self.steps) / self.length if self.length else self.steps + 1


@dataclass(frozen=True)
class Stepping:
    """The rule that divides each flow step of a period into transport steps.

    Steps start at the `first` length and multiply by `growth`, up to any positive `longest`.
    A `first` of zero follows the Courant number, and a negative one sets every step's length.
    """

    first: float
    most_steps: int
    growth: float
    longest: float


def geometric_steps(length: float, count: int, multiplier: float) -> np.ndarray:
    """Divide a length into steps, each of which is `multiplier` times the one before."""
    shares = multiplier ** (np.arange(count) - (count - 1.0) * (multiplier > 1))
    return length * shares / shares.sum()


def _growth(steps: np.ndarray) -> float:
    return max(float(steps[-1] / steps[-2]), 1.0) if len(steps) > 1 and steps[-2] else 1.0


def steps_to(periods: Sequence[Period], until: float) -> float:
    """Count the further steps, perhaps infinite, that take the last period on to `until`."""
    shortfall = until * (1 - TIME_TOLERANCE) - float(period_ends(periods)[-1])
    last, growth = float(periods[-1].steps[-1]), _growth(periods[-1].steps)
    if shortfall <= 0:
        return 0
    count = shortfall / last if last > 0 else math.inf
    if growth > 1:
        count = math.log1p(count * (growth - 1) / growth) / math.log(growth)
    return float(np.ceil(count))


def further_steps(periods: Sequence[Period], until: float) -> np.ndarray:
    """Return the steps that follow the last period's, in the same progression, to reach `until`."""
    steps, count = periods[-1].steps, steps_to(periods, until)
    if count > MOST_STEPS:
        raise InputError(
            f"The deck's last step is {steps[-1]:g} long, so forecast.hold_last_period cannot "
            f"reach time {until:g} in {MOST_STEPS:,} steps. Lengthen the last period."
        )
    return np.asarray(steps[-1] * _growth(steps) ** np.arange(1, count + 1))


def continued(periods: Sequence[Period], until: float) -> np.ndarray:
    """Return the last period's steps, and then the further ones that reach `until`."""
    return np.append(periods[-1].steps, further_steps(periods, until))


def step_ends(periods: Sequence[Period]) -> np.ndarray:
    return np.cumsum(np.concatenate([period.steps for period in periods]))


def step_edges(periods: Sequence[Period]) -> np.ndarray:
    """Return time zero, and then the end of each step."""
    return np.append(0.0, step_ends(periods))


def period_ends(periods: Sequence[Period]) -> np.ndarray:
    return np.cumsum([period.length for period in periods])


def period_and_step(periods: Sequence[Period], steps: np.ndarray) -> list[tuple[int, int]]:
    """Return each step's period, from zero, and its number within that period, from one."""
    starts = np.cumsum([0, *(len(period.steps) for period in periods)])
    owners = np.searchsorted(starts, steps, side="right") - 1
    return list(zip(owners.tolist(), (steps - starts[owners] + 1).tolist(), strict=True))


def is_at(times: np.ndarray | float, end: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Mark the times that equal the `end` of their step, given the `step`'s length.

    Late in a run, short steps can be smaller than the tolerance, and must still be told apart.
    """
    return np.asarray(np.abs(times - end) <= np.minimum(TIME_TOLERANCE * end, _STEP_SHARE * step))


def first_reaching(ends: np.ndarray, times: np.ndarray | float) -> np.ndarray:
    """For each time, find the first step or period that ends at it or later."""
    found = np.minimum(np.searchsorted(ends, times), len(ends) - 1)
    before = ends[np.maximum(found - 1, 0)]
    just_past = is_at(times, before, ends[found] - before)
    return np.where(just_past, np.searchsorted(ends, before), found)[()]


def transport_step_ends(
    start: float, end: float, first: float, stepping: Stepping, save_times: np.ndarray
) -> list[float] | None:
    """Return the ends of the transport steps in one flow step, or None if there are too many.

    A save time of zero, or one given twice, takes a step of no length, after which the next grows.
    """
    stops = save_times[(save_times >= start) & (save_times < end)].tolist()
    if start > 0 and start in stops:
        # The flow step before ended on it.
        stops.remove(start)
    ends: list[float] = []
    time, length, idle = start, first, 0
    for stop in (*stops, end):
        if time >= stop * (1 - 1e-9):
            length, idle = length * stepping.growth, idle + 1
        while time < stop * (1 - 1e-9):
            if len(ends) + idle >= stepping.most_steps:
                return None
            if stepping.first < 0:
                time -= stepping.first
            else:
                time += min(length, stepping.longest) if stepping.longest > 0 else length
            time = stop if time >= stop * (1 - 1e-9) else time
            length = min(length * stepping.growth, end - start)
            ends.append(time)
    return ends
