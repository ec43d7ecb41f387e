"""A MODFLOW 6 deck: write patched copies of it, and read what they give."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outputs import Budget, Requests, Series
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import Quantity
from gwcv.aquifer.timing import first_reaching
from gwcv.decks.mf6 import materials, staging, stresses
from gwcv.decks.mf6.aquifer import Mf6Translator
from gwcv.decks.mf6.clock import following_series, without_later_periods
from gwcv.decks.mf6.coupling import joined
from gwcv.decks.mf6.files import SIMULATION, SimulationFiles
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.results import RunOutput
from gwcv.decks.mf6.saving import Saving
from gwcv.decks.mf6.solver import tuned
from gwcv.decks.text.files import patched, write_files
from gwcv.errors import InputError

if TYPE_CHECKING:
    from gwcv.study.solver import Solver


class Mf6Deck(Mf6Input):
    """A simulation's input, which this class patches and writes as the `Deck` protocol asks."""

    # MODFLOW 6 is one program for flow and transport, and gwcv reads no notes on its map.
    transport_program = assumed_program = map_system = None
    stand_ins: Mapping[str, str] = {}

    @classmethod
    def read(cls, flow: Path, transport: Path | None) -> "Mf6Deck":
        files = SimulationFiles()
        names = files.read(flow)
        if transport:
            return cls(joined(files.texts, names, files.read(transport)))
        return cls(files.texts | {SIMULATION: names})

    @property
    def identity(self) -> object:
        """These plain values change whenever a run's input would.

        Every file is in `texts`, binary ones too, and solver settings are written into them.
        """
        return "modflow6", sorted(self.texts.items())

    def extended(self, until: float) -> "Mf6Deck":
        if first_reaching(np.array([self.end("head"), np.inf]), until) == 0:
            return self
        if files := following_series(self.simulation.models):
            raise InputError(
                f"{files[0]} follows a time series, so gwcv cannot hold the last period's stresses "
                f"to time {until:g}. Lengthen the deck and its series instead."
            )
        edits = self.clock.extended(self.periods, until, bool(self.transports))
        edits += without_later_periods(self.simulation.models, len(self.periods))
        return Mf6Deck(patched(self.texts, edits))

    def by_period(self, name: str) -> "Mf6Deck":
        """Return the deck itself, since its stresses already have entries for every period."""
        return self

    def with_solver(self, settings: "Solver") -> "Mf6Deck":
        return Mf6Deck({**self.texts, **tuned(self.simulation, settings)})

    def with_transport_program(self, program: str, is_scenario: bool = False) -> "Mf6Deck":
        raise InputError(
            "model.transport_program chooses between MT3DMS and MT3D-USGS, but "
            f"{'a scenario' if is_scenario else 'the model'} is for MODFLOW 6, which has its own "
            "transport. Remove it."
        )

    @property
    def aquifer(self) -> Aquifer:
        return Mf6Translator(self).aquifer(self.identity)

    def write(self, folder: Path, properties: Properties, requests: Requests | None = None) -> None:
        write_files(folder, self.files(properties, requests))

    def files(self, properties: Properties, requests: Requests | None = None) -> dict[str, str]:
        materials.check_constant(self.flow, lambda name: self.properties[name], properties)
        saving = None if requests is None else Saving(self, requests)
        edits = self.conductivity.replaced(properties)
        for name in properties.keys() & self.materials.keys():
            edits += self.materials[name].replaced(properties[name])
        changes = [(s, properties[name]) for name, s in self.stresses.items() if name in properties]
        edits += stresses.replaced(changes, saving.last_period + 1 if saving else len(self.periods))
        for name in properties.keys() & self.surface_water.keys():
            edits += self.surface_water[name].edits(properties[name])
        return saving.texts(edits) if saving else patched(self.texts, edits)

    def commands(self, quantities: frozenset[Quantity]) -> list[tuple[str, ...]]:
        if self.runs_in_stages:
            return [("mf6", *staging.name_files(self.simulation, self.models_for(quantities)))]
        return [("mf6",)]

    def read_output(self, folder: Path, requests: Requests) -> dict[Quantity, Series]:
        return RunOutput(Saving(self, requests), folder).series()

    def read_budget(self, folder: Path, requests: Requests) -> Budget:
        return RunOutput(Saving(self, requests), folder).budget()
