"""What every model can say of itself cheaply, whether or not gwcv could solve it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Protocol

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import FlowPackage, Property
from gwcv.aquifer.timing import Period


class Outline(Protocol):
    """The grid, clock and properties of a model, on which wells and candidates are laid out."""

    @property
    def grid(self) -> Grid: ...

    @property
    def periods(self) -> tuple[Period, ...]: ...

    @property
    def time_unit(self) -> str: ...

    @property
    def length_unit(self) -> str: ...

    @property
    def start(self) -> datetime | None:
        """The date and time of model time zero, if the deck states it."""

    @property
    def period_starts(self) -> np.ndarray:
        """The time at which each period of the stresses starts, followed by the end of the last.

        Under one steady flow period, transport may have more periods of its own.
        """

    @property
    def properties(self) -> Mapping[str, Property]:
        """The properties that the deck has, out of these.

        Conductivity and anisotropy (horizontal over vertical K) have one value for each cell in
        order. The aquifer may also have specific_storage, specific_yield, recharge, porosity and
        dispersivity. Each species may have decay, sorption, source and initial_plume. Each package
        may have conductance, level (its head, stage or elevation) and pumping.
        """

    @property
    def flow_packages(self) -> Mapping[str, FlowPackage]:
        """The boundaries, by the user's label for each in capitals."""

    @property
    def species(self) -> tuple[str, ...]:
        """The deck's own name or number for each species, in order."""

    @property
    def longest_transport_step(self) -> float | None:
        """The longest transport step, or None if the program fits its steps to the flow."""

    @property
    def starting_head(self) -> np.ndarray: ...

    @property
    def fixed_head(self) -> np.ndarray:
        """A mask of the cells whose head is fixed at some time."""

    @property
    def can_dry(self) -> np.ndarray:
        """A mask of the cells that are dry once the head falls to their bottom."""

    @property
    def source_cells(self) -> np.ndarray:
        """A mask of the cells that bring in solute at some time."""

    def active(self, variable: str) -> np.ndarray | None:
        """Mark the cells that have the variable, or return None if it is not simulated."""

    def end(self, variable: str) -> float:
        """Return the last time at which the model gives this variable."""
