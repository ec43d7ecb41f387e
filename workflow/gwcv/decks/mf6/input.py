"""Read a MODFLOW 6 simulation: one flow model, and a transport model for each species."""

from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cached_property

import numpy as np

from gwcv.aquifer.properties import FlowPackage, Property
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.aquifer.timing import period_ends
from gwcv.decks.mf6 import geometry, materials, observations, staging, stresses
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import bare
from gwcv.decks.mf6.boundaries import COLUMNS, BoundaryPackage
from gwcv.decks.mf6.clock import Clock, start_date
from gwcv.decks.mf6.files import SIMULATION
from gwcv.decks.mf6.simulation import Mf6Model, Simulation
from gwcv.decks.mf6.surface_water import (
    ADVANCED,
    Bed,
    StreamInflows,
    connected_cells,
    read_surface_water,
)
from gwcv.decks.unvaried import unvaried_inputs
from gwcv.errors import InputError

# These packages act on the cell below when their own goes dry.
_PASSING_DOWN = ("RCH6", "EVT6", "SFR6", "LAK6")


class Mf6Input:
    """What a simulation's files say of its models.

    Arrays and lists are read on first use, since most runs change few of them.
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.name_files: tuple[str, ...] = (SIMULATION,)
        self.simulation = Simulation(texts)
        self.flow = self.simulation.flow
        self.transports = self.simulation.having("GWT6")
        self.species = tuple(model.name for model in self.transports)
        self.observed = {HEAD: self.flow} | {
            Quantity("concentration", species=n): model for n, model in enumerate(self.transports)
        }
        self.grid = geometry.read_grid(self.flow.discretisation)
        self.clock = Clock(self.simulation)
        self.periods = self.clock.periods(self.flow)
        self.period_starts = np.append(0.0, period_ends(self.periods))
        self.time_unit = self.clock.unit
        self.length_unit = geometry.length_unit(self.flow.discretisation)
        self.conductivity = materials.ConductivityArrays(self.flow.package("NPF6"), self.grid.shape)
        self.conductivity.arrays["K"].check_finite(self.grid.active)
        self.boundaries = {
            (model.name, package.name): BoundaryPackage(package, self.grid, len(self.periods))
            for model in self.simulation.models
            for package in model.having(*COLUMNS)
        }
        for transport in self.transports:
            self._check_joined(transport)
        self.sources = stresses.sources(self.flow, self.transports, self.boundaries)
        self.stresses = stresses.of_flow(self.flow, self.boundaries) | self.sources

    def _check_joined(self, transport: Mf6Model) -> None:
        joins = [w for w in self.simulation.lines("EXCHANGES") if bare(w[0]) == "GWF6-GWT6"]
        if not any(transport.name in map(bare, line[2:4]) for line in joins):
            raise InputError(
                f"No exchange joins {transport.file} to the flow model, so its flows would not "
                "follow the calibration. Add a GWF6-GWT6 exchange."
            )
        if (shape := geometry.grid_shape(transport.discretisation)) != self.grid.shape:
            raise InputError(
                f"The transport grid of {transport.file} is {shape} but the flow grid is "
                f"{self.grid.shape}. Check that the two models belong together."
            )

    @property
    def start(self) -> datetime | None:
        """The date and time of model time zero, if the deck states it."""
        return start_date(self.simulation.timing)

    @cached_property
    def materials(self) -> dict[str, materials.Material]:
        found = materials.solutes(self.transports, self.grid)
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
        found |= {name: own for name, s in self.stresses.items() if (own := s.gathered())}
        return found | {name: s.own for name, s in self.surface_water.items() if len(s.own.values)}

    @cached_property
    def surface_water(self) -> dict[str, Bed | StreamInflows]:
        """The inputs of streams and lakes that gwcv can patch. Some may have no values."""
        packages = self.flow.having("SFR6", "LAK6")
        read = (read_surface_water(package, self.grid, len(self.periods)) for package in packages)
        return {name: given for found in read for name, given in found.items()}

    @cached_property
    def unvaried(self) -> tuple[str, ...]:
        idle = {key for key, boundary in self.boundaries.items() if not len(boundary.cells)}
        packages = [
            (package.kind[:-1], package.name)
            for model in self.simulation.models
            for package in model.packages
            if (model.name, package.name) not in idle
        ]
        sources = (
            f"the sources of {species}"
            for species, source in zip(self.species, self.sources.values(), strict=True)
            if not source.can_change
        )
        covered = self.properties.keys() | self.surface_water.keys()
        locked = sorted(self.locked & self.properties.keys())
        changing = (f"the {name.replace('_', ' ')} that changes over time" for name in locked)
        return *unvaried_inputs(packages, covered), *sources, *changing

    @property
    def locked(self) -> frozenset[str]:
        return materials.varying(self.flow)

    @cached_property
    def flow_packages(self) -> dict[str, FlowPackage]:
        """The flow model's boundary packages, each with the active cells that it may act on."""
        flow, active, found = self.flow, self.grid.active, {}
        for package in flow.packages:
            if package.kind in ADVANCED:
                cells = connected_cells(package, self.grid)
            elif boundary := self.boundaries.get((flow.name, package.name)):
                cells = boundary.cells
            else:
                continue
            # Under Newton, a dry cell stays in the solution.
            stays = "NEWTON" in flow.options or "FIXED_CELL" in package.options
            if package.kind in _PASSING_DOWN and not stays:
                cells = self.grid.passed_down(cells, self.can_dry | ~active)
            found[package.name] = FlowPackage(
                package.kind[:-1], np.unique(cells[active.flat[cells]])
            )
        return found

    @cached_property
    def columns(self) -> dict[Quantity, observations.ObservationColumn]:
        return observations.read_columns(self.observed.values(), self.grid)

    @property
    def outputs(self) -> tuple[Quantity, ...]:
        return tuple(self.columns)

    @property
    def longest_transport_step(self) -> float | None:
        fixed = [p for n, p in enumerate(self.periods) if n not in self.clock.adaptive]
        return max(float(period.steps.max()) for period in fixed) if fixed else None

    @cached_property
    def starting_head(self) -> np.ndarray:
        initial = Arrays(self.flow.package("IC6").block("GRIDDATA"), self.grid.shape)
        return initial["STRT"].values.reshape(self.grid.shape)

    @cached_property
    def fixed_head(self) -> np.ndarray:
        found = np.zeros(self.grid.shape, bool)
        for package in self.flow.having("CHD6"):
            found.flat[self.boundaries[self.flow.name, package.name].cells] = True
        return found

    @cached_property
    def can_dry(self) -> np.ndarray:
        stated = self.conductivity.arrays.get("ICELLTYPE")
        kind = stated.values.reshape(self.grid.shape) if stated else np.zeros(self.grid.shape)
        return kind > 0 if "THICKSTRT" in self.conductivity.options else kind != 0

    @cached_property
    def source_cells(self) -> np.ndarray:
        found = np.zeros(self.grid.shape, bool)
        for part in (part for source in self.sources.values() for part in source.parts):
            found.flat[part.cells[part.values > 0]] = True
        return found

    @cached_property
    def _active(self) -> dict[str, np.ndarray]:
        return {
            quantity.kind: self.grid.active & (geometry.read_domain(model.discretisation) > 0)
            for quantity, model in self.observed.items()
            if not quantity.species
        }

    def active(self, variable: str) -> np.ndarray | None:
        return self._active.get(variable)

    def end(self, variable: str) -> float:
        return float(self.period_starts[-1])

    @cached_property
    def runs_in_stages(self) -> bool:
        return staging.suits(self.simulation, self.clock)

    def models_for(self, quantities: Collection[Quantity]) -> set[str]:
        """Name the models that must run to give these quantities.

        Other models act on those asked for only through density, viscosity or adaptive steps.
        """
        if self.flow.having("BUY6", "VSC6") or (self.clock.adaptive and not self.runs_in_stages):
            return {model.name for model in self.simulation.models}
        return {self.flow.name} | {self.model_of(quantity).name for quantity in quantities}

    def model_of(self, quantity: Quantity) -> Mf6Model:
        if quantity.kind == "output":
            return self.columns[quantity].model
        return self.observed.get(quantity, self.flow)
