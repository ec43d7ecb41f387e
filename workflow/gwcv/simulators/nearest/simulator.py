"""The real programs, with a nearest built-in model on offer to whoever needs their slopes."""

from collections.abc import Sequence

import numpy as np

from gwcv.decks.deck import Balance, Properties
from gwcv.decks.grid import StructuredGrid
from gwcv.simulators.programs import ProgramSimulator
from gwcv.simulators.protocol import Approximation, NotCovered, Outcome, RealRun


class GuidedSimulator:
    """Every value that it gives is the real programs' own."""

    def __init__(self, programs: ProgramSimulator) -> None:
        self.programs = programs
        self.name, self.increment = programs.name, programs.increment

    @property
    def identity(self) -> object:
        return "guided", self.programs.identity

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[Outcome]:
        return self.programs.run(runs, rows)

    def balance(self, properties: Properties, until: float) -> Balance:
        return self.programs.balance(properties, until)

    def nearest(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        if not isinstance(self.programs.deck.grid, StructuredGrid):
            raise NotCovered("the built-in simulator needs rows and columns")
        # The compiled code is slow to load.
        from gwcv.simulators.nearest.model import nearest_model

        return nearest_model(self.programs, properties, rows, run)
