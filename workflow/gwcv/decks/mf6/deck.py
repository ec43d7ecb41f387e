"""A MODFLOW 6 deck: one flow model, with or without transport."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gwcv.decks.deck import Balance, FlowPackage, Properties, Property, Request, Series
from gwcv.decks.files import patched, write_files
from gwcv.decks.fortran import Edit
from gwcv.decks.mf6 import geometry, materials, saving, stresses
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.boundaries import COLUMNS, Boundary
from gwcv.decks.mf6.clock import Clock, following_series, without_later_periods
from gwcv.decks.mf6.coupling import joined
from gwcv.decks.mf6.files import SIMULATION, SimulationFiles
from gwcv.decks.mf6.simulation import Simulation
from gwcv.decks.mf6.solver import tuned
from gwcv.decks.timing import first_reaching, period_ends
from gwcv.errors import InputError, RunError

if TYPE_CHECKING:
    from gwcv.study.solver import Solver


class Mf6Deck:
    """Arrays and lists are read on first use, since most runs change few of them."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.name_files = (SIMULATION,)
        self.simulation = Simulation(texts)
        self.flow = self.simulation.flow
        self.transport = next(iter(self.simulation.having("GWT6")), None)
        self.observed = {"head": self.flow}
        self.grid = geometry.read_grid(self.flow.discretisation)
        self.clock = Clock(self.simulation)
        self.periods = self.clock.periods(self.flow)
        self.time_unit = self.clock.unit
        self.length_unit = geometry.length_unit(self.flow.discretisation)
        self.conductivity = materials.Conductivity(self.flow.package("NPF6"), self.grid.shape)
        self.boundaries = {
            (model.name, package.name): Boundary(package, self.grid, len(self.periods))
            for model in self.simulation.models
            for package in model.having(*COLUMNS)
        }
        self.stresses = {"recharge": stresses.recharge(self.flow, self.boundaries)}
        if self.transport:
            if self.transport.name not in self.simulation.exchanged("GWF6-GWT6"):
                raise InputError(
                    f"No exchange joins {self.transport.file} to the flow model, so its flows "
                    "would not follow the calibration. Add a GWF6-GWT6 exchange."
                )
            if (shape := geometry.grid_shape(self.transport.discretisation)) != self.grid.shape:
                raise InputError(
                    f"The transport grid is {shape} but the flow grid is {self.grid.shape}. "
                    "Check that the two models belong together."
                )
            self.observed["concentration"] = self.transport
            self.stresses["source"] = stresses.source(self.flow, self.transport, self.boundaries)

    @classmethod
    def read(cls, flow: Path, transport: Path | None) -> "Mf6Deck":
        files = SimulationFiles()
        names = files.read(flow)
        if transport:
            return cls(joined(files.texts, names, files.read(transport)))
        return cls(files.texts | {SIMULATION: names})

    @cached_property
    def materials(self) -> dict[str, materials.Material]:
        found = materials.solute(self.transport, self.grid) if self.transport else {}
        if all(period.steady for period in self.periods):
            return found
        return materials.storage(self.flow, self.grid) | found

    @cached_property
    def properties(self) -> dict[str, Property]:
        by_cell = {
            "conductivity": self.conductivity.horizontal,
            "anisotropy": self.conductivity.anisotropy,
        } | {name: material.values for name, material in self.materials.items()}
        cells = np.arange(self.grid.size)
        found = {name: Property(values, cells) for name, values in by_cell.items()}
        return found | {name: own for name, s in self.stresses.items() if (own := s.gathered())}

    @cached_property
    def flow_packages(self) -> dict[str, FlowPackage]:
        return {
            name: FlowPackage(boundary.package.kind[:-1], np.unique(boundary.cells))
            for (model, name), boundary in self.boundaries.items()
            if model == self.flow.name
        }

    @property
    def species(self) -> tuple[str, ...]:
        return (self.transport.name,) if self.transport else ()

    @property
    def outputs(self) -> tuple[str, ...]:
        return ()

    @property
    def longest_transport_step(self) -> float | None:
        return None if self.clock.adaptive else max(float(p.steps.max()) for p in self.periods)

    def by_period(self, name: str) -> "Mf6Deck":
        return self

    def read_balance(self, folder: Path, requests: Mapping[str, Request]) -> Balance:
        raise RunError("the water budget of a MODFLOW 6 deck cannot be read yet")

    @cached_property
    def fixed_head(self) -> np.ndarray:
        found = np.zeros(self.grid.shape, bool)
        for package in self.flow.having("CHD6"):
            found.flat[self.boundaries[self.flow.name, package.name].cells] = True
        return found

    @cached_property
    def source_cells(self) -> np.ndarray:
        found = np.zeros(self.grid.shape, bool)
        for part in self.stresses["source"].parts if self.transport else ():
            found.flat[part.cells[part.values > 0]] = True
        return found

    @cached_property
    def _active(self) -> dict[str, np.ndarray]:
        return {
            variable: self.grid.active & geometry.read_active(model.discretisation)
            for variable, model in self.observed.items()
        }

    def active(self, variable: str) -> np.ndarray | None:
        return self._active.get(variable)

    def end(self, variable: str) -> float:
        return float(period_ends(self.periods)[-1])

    def extended(self, until: float) -> "Mf6Deck":
        if first_reaching(np.array([self.end("head"), np.inf]), until) == 0:
            return self
        if files := following_series(self.simulation.models):
            raise InputError(
                f"{files[0]} follows a time series, so gwcv cannot hold the last period's stresses "
                f"to time {until:g}. Lengthen the deck and its series instead."
            )
        edits = self.clock.extended(self.periods, until)
        edits += without_later_periods(self.simulation.models, len(self.periods))
        return Mf6Deck(patched(self.texts, edits))

    def with_solver(self, settings: "Solver") -> "Mf6Deck":
        return Mf6Deck({**self.texts, **tuned(self.simulation, settings)})

    def write(
        self, folder: Path, properties: Properties, requests: Mapping[str, Request] | None = None
    ) -> None:
        materials.check_constant(self.flow, self.properties, properties)
        edits, controls, periods = self.conductivity.replaced(properties), {}, len(self.periods)
        if requests is not None:
            steps = {variable: self._steps(requests.get(variable)) for variable in self.observed}
            controls = {
                saving.control_file(variable): saving.output_control(
                    variable, saved, self.clock.adaptive
                )
                for variable, saved in steps.items()
            }
            last, step = max(max(saved, default=(0, 1)) for saved in steps.values())
            edits += [*self._silenced, *self.clock.ending(self.periods, last, step)]
            edits += self._needed_models(requests)
            periods = last + 1
        for name in properties.keys() & self.materials.keys():
            edits += self.materials[name].replaced(properties[name])
        changes = [(s, properties[name]) for name, s in self.stresses.items() if name in properties]
        edits += stresses.replaced(changes, periods)
        write_files(folder, patched(self.texts, edits) | controls)

    def _steps(self, request: Request | None) -> list[tuple[int, int]]:
        if request is None:
            return []
        return saving.numbered(self.periods, saving.needed_steps(self.periods, request.times))

    @cached_property
    def _silenced(self) -> list[Edit]:
        return saving.silenced(self.simulation, self.observed)

    def _needed_models(self, requests: Mapping[str, Request]) -> list[Edit]:
        """Other models act on these only through density, viscosity or adaptive steps."""
        if self.flow.having("BUY6", "VSC6") or self.clock.adaptive:
            return []
        return self.simulation.only({self.flow.name, *(self.observed[v].name for v in requests)})

    def commands(self, variables: frozenset[str]) -> list[tuple[str, ...]]:
        return [("mf6",)]

    @cached_property
    def _starts(self) -> dict[str, Arrays]:
        return {
            variable: Arrays(model.package("IC6").block("GRIDDATA"), self.grid.shape)
            for variable, model in self.observed.items()
        }

    @cached_property
    def _floors(self) -> np.ndarray:
        return materials.floors(self.flow, self.grid)

    def read_output(self, folder: Path, requests: Mapping[str, Request]) -> dict[str, Series]:
        found, steady = {}, np.array([period.steady for period in self.periods])
        for variable, request in requests.items():
            times, values = saving.read_saved(
                folder, variable, self.grid.shape, self.periods, request
            )
            start = self._starts[variable]["STRT"].values[request.cells]
            values = np.vstack([start, values])
            if variable == "head":
                values[values < self._floors[request.cells]] = np.nan
            holds = steady[first_reaching(period_ends(self.periods), times)] & (variable == "head")
            found[variable] = Series(np.append(0.0, times), values, np.append(False, holds))
        return found
