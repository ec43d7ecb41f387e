"""The built-in simulator, with the real programs behind it for runs that it must refuse."""

from collections.abc import Mapping, Sequence

import numpy as np

from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.nearest.simulator import GuidedSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import Approximation, NotCovered, RealRun, RunOutcome


class BackedSimulator:
    name = "builtin"
    scatters = False

    def __init__(
        self, builtin: BuiltinSimulator, programs: ProgramSimulator, refusals: set[str]
    ) -> None:
        """`refusals` collects the reasons why runs went to the real programs."""
        self.builtin, self.programs, self.refusals = builtin, programs, refusals
        self.increment = programs.increment

    @property
    def identity(self) -> object:
        # Only a water table can dry a cell, so only then can the programs have had a part.
        may_dry = self.programs.deck.can_dry.any()
        return (self.builtin.identity, self.programs.identity) if may_dry else self.builtin.identity

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        outcomes = self.builtin.run(runs, rows)
        refused = [n for n, outcome in enumerate(outcomes) if isinstance(outcome, NotCovered)]
        self.refusals.update(str(outcomes[n]) for n in refused)
        real = self.programs.run([runs[n] for n in refused], rows) if refused else []
        for n, outcome in zip(refused, real, strict=True):
            outcomes[n] = outcome
        return outcomes

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        return self.builtin.sensitivities(properties, directions, rows)

    def nearest(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        return GuidedSimulator(self.programs).nearest(properties, rows, run)

    def budget(self, properties: Properties, until: float) -> Budget:
        try:
            return self.builtin.budget(properties, until)
        except NotCovered:
            return self.programs.budget(properties, until)
