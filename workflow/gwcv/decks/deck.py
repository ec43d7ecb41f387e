"""What the rest of gwcv knows of a model, whichever programs it is written for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from gwcv.decks.grid import Grid
from gwcv.decks.timing import Period

if TYPE_CHECKING:
    from gwcv.study.solver import Solver

Properties = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Property:
    """The deck's own values of one property, and the cell that each belongs to.

    A stress has a value for each period in which it acts, and `periods` counts those from zero.
    """

    values: np.ndarray
    cells: np.ndarray
    periods: np.ndarray | None = None


@dataclass(frozen=True)
class Request:
    """Where and when one variable is wanted from a run.

    `all_times` are those that any run of the study may want. Output settings that would alter
    the time steps depend on these alone, so that every fold sees the same steps.
    """

    cells: np.ndarray
    times: np.ndarray
    all_times: np.ndarray


@dataclass(frozen=True)
class Series:
    """One variable at the requested cells, from time zero: [time, cell], NaN where dry.

    Values are linear between times, except that one which `holds` stands for the whole
    interval that it ends.
    """

    times: np.ndarray
    values: np.ndarray
    holds: np.ndarray | None = None


class Deck(Protocol):
    @property
    def grid(self) -> Grid: ...

    @property
    def periods(self) -> tuple[Period, ...]: ...

    @property
    def time_unit(self) -> str: ...

    @property
    def length_unit(self) -> str: ...

    @property
    def name_files(self) -> tuple[str, ...]:
        """What `read_deck` needs, inside a written copy, to read that copy."""

    @property
    def texts(self) -> Mapping[str, str]:
        """Every input file, by its name in a copy."""

    @property
    def properties(self) -> Mapping[str, Property]:
        """Those of these that the deck has: conductivity, anisotropy (horizontal over vertical
        K), specific_storage, specific_yield, recharge, porosity, dispersivity, decay, sorption
        and source. The first two have one value for each cell, in order.
        """

    @property
    def fixed_head(self) -> np.ndarray:
        """Which cells have their head fixed."""

    @property
    def source_cells(self) -> np.ndarray:
        """Which cells bring in solute at some time."""

    def active(self, variable: str) -> np.ndarray | None:
        """Which cells have a value of the variable; None if the deck does not simulate it."""

    def end(self, variable: str) -> float: ...

    def extended(self, until: float) -> "Deck":
        """The deck with its last period's stresses held to at least `until`."""

    def with_solver(self, settings: "Solver") -> "Deck":
        """Raises InputError for a setting that the deck's solver does not have."""

    def write(
        self, folder: Path, properties: Properties, requests: Mapping[str, Request] | None = None
    ) -> None:
        """Write a copy with these properties. With requests, it saves only what they need."""

    def commands(self, variables: frozenset[str]) -> list[tuple[str, ...]]:
        """The programs, with their arguments, that produce these variables in a copy."""

    def read_output(self, folder: Path, requests: Mapping[str, Request]) -> dict[str, Series]:
        """Raises RunError if anything expected is missing."""
