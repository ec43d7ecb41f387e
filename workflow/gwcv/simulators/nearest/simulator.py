"""The real programs, with a nearest built-in model on offer to whoever needs their slopes."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import concentrations
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import Approximation, NotCovered, RealRun, RunOutcome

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
        own, solutes = programs.deck.transport_program, concentrations(programs.probes.quantities)
        self.scatters = bool(own and own.tracks_particles and solutes)
        self.increment = _PARTICLE_INCREMENT if self.scatters else programs.increment

    @property
    def identity(self) -> object:
        return self.programs.identity

    @property
    def time_limit(self) -> float | None:
        return self.programs.time_limit

    def _own(self, properties: Properties) -> Properties:
        return self.transfer.properties(properties) if self.transfer else properties

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        return self.programs.run(list(map(self._own, runs)), rows)

    def budget(self, properties: Properties, until: float) -> Budget:
        return self.programs.budget(self._own(properties), until)

    def nearest(self, properties: Properties, rows: np.ndarray, run: RealRun) -> Approximation:
        if not isinstance(self.programs.deck.grid, StructuredGrid):
            raise NotCovered("the built-in simulator needs rows and columns")
        # The compiled code is slow to load.
        from gwcv.simulators.nearest.model import nearest_model

        model = nearest_model(self.programs, self._own(properties), rows, run)
        return _Carried(model, self.transfer) if self.transfer else model


class _Carried:
    def __init__(self, model: Approximation, transfer: Transfer) -> None:
        self.model, self.transfer = model, transfer
        self.reports, self.variables = model.reports, model.variables

    def values(self, properties: Properties) -> np.ndarray:
        return self.model.values(self.transfer.properties(properties))

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        carried = self.transfer.directions(properties, directions)
        return self.model.sensitivities(self.transfer.properties(properties), carried)
