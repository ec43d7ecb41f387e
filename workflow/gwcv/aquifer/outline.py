"""An Outline holds the facts about a model that are quick to read from any deck."""

from collections.abc import Mapping
from datetime import datetime
from typing import Protocol

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import FlowPackage, Property
from gwcv.aquifer.timing import Period


class Outline(Protocol):
    """Wells and candidates are laid out on a model's grid, periods and properties.

    Every deck gives these, whether or not the built-in simulator could solve it.
    """

    periods: tuple[Period, ...]
    time_unit: str
    length_unit: str

    @property
    def grid(self) -> Grid: ...

    @property
    def start(self) -> datetime | None:
        """Return the date and time of model time zero, or None if the deck does not state it."""

    @property
    def period_starts(self) -> np.ndarray:
        """Return the time at which each stress period starts, and then the end of the last.

        Where a single flow period serves a transport model, these are that model's own periods.
        """

    @property
    def properties(self) -> Mapping[str, Property]:
        """Return the deck's own values of each property that can be calibrated, by name.

        Conductivity and anisotropy (horizontal over vertical K) have one value for each cell in
        order. The aquifer may also have specific_storage, specific_yield, recharge, porosity and
        dispersivity. Each species may have decay, sorption, source and initial_plume. Each package
        may have conductance, level (its head, stage or elevation), pumping and inflow. The
        conductance of a routed stream or a lake is its bed's K or leakance. The heads that
        MODFLOW-2005's BAS fixes are part of level:CHD, even in a deck with no CHD package.
        """

    @property
    def unvaried(self) -> tuple[str, ...]:
        """Name in plain words the inputs that the deck has, but that no property varies."""

    @property
    def locked(self) -> frozenset[str]:
        """Name the properties that no copy can change, since the deck later overwrites them."""

    @property
    def flow_packages(self) -> Mapping[str, FlowPackage]:
        """Return the boundary packages, each under the user's label for it in capitals."""

    @property
    def species(self) -> tuple[str, ...]:
        """Return the deck's own name or number for each species, in order."""

    @property
    def longest_transport_step(self) -> float | None:
        """Return the longest transport step, or None if the program fits its steps to the flow."""

    @property
    def starting_head(self) -> np.ndarray: ...

    @property
    def fixed_head(self) -> np.ndarray:
        """Mark the cells whose head is fixed at some time."""

    @property
    def can_dry(self) -> np.ndarray:
        """Mark the cells that are dry once the head falls to their bottom."""

    @property
    def source_cells(self) -> np.ndarray:
        """Mark the cells that bring in solute at some time."""

    def active(self, variable: str) -> np.ndarray | None:
        """Mark the cells that have the variable, or return None if it is not simulated."""

    def end(self, variable: str) -> float:
        """Return the last time at which the model gives this variable."""
