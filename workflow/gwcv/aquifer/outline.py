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
        """Those of these that the deck has: conductivity and anisotropy (horizontal over vertical
        K), with one value for each cell in order; specific_storage, specific_yield, recharge,
        porosity and dispersivity; for each species decay, sorption, source and initial_plume;
        and for each package conductance, level (its head, stage or elevation) and pumping.
        """

    @property
    def flow_packages(self) -> Mapping[str, FlowPackage]:
        """By name in capitals. In MODFLOW-2005 that is the type, and CHD has all fixed heads."""

    @property
    def species(self) -> tuple[str, ...]:
        """The deck's own name or number for each, in order."""

    @property
    def longest_transport_step(self) -> float | None:
        """None where the program shortens its steps to suit the flow."""

    @property
    def starting_head(self) -> np.ndarray: ...

    @property
    def fixed_head(self) -> np.ndarray:
        """Which cells have their head fixed."""

    @property
    def can_dry(self) -> np.ndarray:
        """Which cells are dry once the head falls to their bottom. A confined cell never is."""

    @property
    def source_cells(self) -> np.ndarray:
        """Which cells bring in solute at some time."""

    def active(self, variable: str) -> np.ndarray | None:
        """Which cells have a value of the variable; None if the deck does not simulate it."""

    def end(self, variable: str) -> float: ...
