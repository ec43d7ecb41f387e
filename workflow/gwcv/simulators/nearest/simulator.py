"""The real programs, with a nearest built-in model on offer to whoever needs their slopes."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from gwcv.decks.deck import Balance, Properties
from gwcv.decks.grid import StructuredGrid
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.decks.quantities import wanted_species
from gwcv.simulators.programs import ProgramSimulator
from gwcv.simulators.protocol import Approximation, NotCovered, Outcome, RealRun

# Particles scatter the concentrations by more than a change of several percent moves them.
_PARTICLE_INCREMENT = 0.25


class Transfer(Protocol):
    """Takes a calibration over to another deck."""

    def properties(self, calibrated: Properties) -> Properties: ...

    def directions(
        self, calibrated: Properties, directions: Mapping[str, np.ndarray]
    ) -> Mapping[str, np.ndarray]: ...


class GuidedSimulator:
    """Every value that it gives is the real programs' own."""

    def __init__(self, programs: ProgramSimulator, transfer: Transfer | None = None) -> None:
        self.programs, self.transfer, self.name = programs, transfer, programs.name
        deck = programs.deck
        transport = deck.transport if isinstance(deck, Mf2005Deck) else None
        advection = transport and wanted_species(programs.probes.quantities) and transport.advection
        self.scatters = bool(advection and advection.scheme == "particle tracking")
        self.increment = _PARTICLE_INCREMENT if self.scatters else programs.increment

    @property
    def identity(self) -> object:
        return self.programs.identity

    @property
    def time_limit(self) -> float | None:
        return self.programs.time_limit

    def _own(self, properties: Properties) -> Properties:
        return self.transfer.properties(properties) if self.transfer else properties

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[Outcome]:
        return self.programs.run(list(map(self._own, runs)), rows)

    def balance(self, properties: Properties, until: float) -> Balance:
        return self.programs.balance(self._own(properties), until)

    def nearest(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        if not isinstance(self.programs.deck.grid, StructuredGrid):
            raise NotCovered("the built-in simulator needs rows and columns")
        # The compiled code is slow to load.
        from gwcv.simulators.nearest.model import nearest_model

        model = nearest_model(self.programs, self._own(properties), rows, run)
        model.transfer = self.transfer
        return model
