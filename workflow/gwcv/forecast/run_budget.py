"""What is left of a study's budget of real runs, and what has been given up to keep it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from gwcv.comparison.fits import Fitter
from gwcv.execution.meter import RunMeter
from gwcv.simulators.protocol import TRIES
from gwcv.site.protocol import Scenario

# A guided fit needs its start and two leaps.
LEAST_RUNS_A_FIT = 3


def runs_programs(future: Scenario) -> bool:
    """Tell whether a future's runs are real ones, and not the built-in simulator's."""
    return not future.simulator.has_sensitivities


class RunBudget:
    """A budget of `most` real runs, or of any number if that is None.

    A run is charged even if the cache holds it, so a study that is resumed gives up the same.
    """

    def __init__(self, most: int | None, meter: RunMeter) -> None:
        self.most, self.meter = most, meter
        self.given_up: list[str] = []
        # Whether any of that could have changed the scores, and so the choice.
        self.sways_choice = False
        meter.limit = most

    @property
    def left(self) -> float:
        if self.most is None:
            return math.inf
        return self.most - max(self.meter.asked, self.meter.launched)

    def give_up(self, what: str, sways_choice: bool = False) -> None:
        self.sways_choice |= sways_choice
        if what not in self.given_up:
            self.given_up.append(what)

    def each_of(self, jobs: int, kept_back: float = 0) -> int | None:
        """Share out the runs that are not `kept_back`. None means that there is no limit."""
        if self.most is None or not jobs:
            return None
        return max(int(self.left - kept_back) // jobs, 0)

    def tries(self, runs: int, kept_back: float = 0) -> int:
        """Return how often each of some runs can be tried, which is 0 if they are too many."""
        each = self.each_of(runs, kept_back)
        return TRIES if each is None else min(each, TRIES)

    def tries_or_give_up(self, runs: int, what: str, kept_back: float = 0) -> int:
        """Return the `tries` for some runs, and give up `what` they are for if there are none."""
        if not (tries := self.tries(runs, kept_back)):
            self.give_up(what)
        return tries

    @contextmanager
    def charging(self, fitter: Fitter, surveys: int) -> Iterator[None]:
        """Charge fits by their own counts, since one that comes from the cache asks for no run.

        `surveys` are the runs that make the nearest models, which no fit counts as its own.
        """
        asked, made = self.meter.asked, len(fitter.runs)
        yield
        site = fitter.contest.site
        if not site.simulator_of(site.rungs[0].candidate).has_sensitivities:
            self.meter.asked = asked + sum(fitter.runs[made:]) + surveys
