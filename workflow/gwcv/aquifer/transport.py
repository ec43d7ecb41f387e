"""The medium through which solutes move, the solutes themselves, and their sources."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gwcv.aquifer.connections import Lattice
from gwcv.aquifer.properties import Values
from gwcv.aquifer.timing import Period, Stepping


@dataclass(frozen=True)
class Advection:
    """How solute is carried. `courant` is the share of a cell that water may cross in a step.

    A coupled medium has no such limit, since its steps are the flow model's.
    """

    scheme: Literal["upstream", "central", "TVD", "particle tracking"]
    courant: float = np.inf


@dataclass(frozen=True)
class Spreading:
    """Dispersion, as each cell's transverse dispersivities over its longitudinal one.

    If it `lags_cross_terms`, those terms use the concentrations at the start of a step.
    """

    horizontal_ratio: np.ndarray
    vertical_ratio: np.ndarray
    lags_cross_terms: bool = False


@dataclass(frozen=True)
class Ellipsoids:
    """Dispersion that is worked out at each cell's centre, along and across the flow there.

    The first three dispersivities are for level flow: `along` it, `beside` it and `above` it. The
    other two are for vertical flow. `centres` holds every cell's x and then every cell's y.
    If the grid `has_axes`, its faces are square to x and y without any rounding.

    With `upstream_faces`, the water that leaves a water table crosses a face as high as the
    upstream cell is saturated. Without `cross_terms`, only the gradient through a face counts.
    """

    along: Values
    beside: Values
    above: Values
    along_vertical: Values
    across_vertical: Values
    centres: np.ndarray
    has_axes: bool
    upstream_faces: bool
    cross_terms: bool


@dataclass(frozen=True)
class DecayRates:
    """The model's own first-order rates of decay in each cell, for the two phases of a species."""

    dissolved: np.ndarray
    sorbed: np.ndarray

    def following(self, rate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorbed phase's rate as a multiple of a new dissolved `rate`, plus a constant.

        The phases keep the model's ratio. Where the model has none, the new rate serves both.
        """
        own, sorbed = self.dissolved, self.sorbed
        kept = (own == 0) & (rate == 0) & (sorbed != 0)
        return np.divide(sorbed, own, out=1.0 - kept, where=own != 0), sorbed * kept


@dataclass(frozen=True)
class SourceCells:
    """Some cells, and the slot in a species' source property that holds the strength of each."""

    cells: np.ndarray
    slots: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "SourceCells":
        return SourceCells(self.cells[chosen], self.slots[chosen])

    @staticmethod
    def joined(parts: Iterable["SourceCells"]) -> "SourceCells":
        """Return the cells of all the parts, end to end."""
        pairs = [(part.cells, part.slots) for part in (NO_SOURCES, *parts)]
        return SourceCells(*np.concatenate(pairs, axis=1))


NO_SOURCES = SourceCells(np.zeros(0, int), np.zeros(0, int))


@dataclass(frozen=True)
class SoluteSources:
    """The sources of one species in one period.

    `fixed` cells have their concentration set, and `loaded` cells gain a mass in each unit of time.
    Cells that were fixed earlier stay so, unless the period `frees` them.

    `inflows` gives the concentration of the water that enters through each boundary, by its label.
    That is either a slot for each of the boundary's entries, or cells that are paired in order
    with the entries that flow in them. A slot of -1, or none, means clean water.

    `left_behind` marks the entries of a boundary whose outflow takes no solute with it.

    The slots are in the species' source property, unless other `strengths` are given. If the
    sources change within the period, these are the first step's, and `later` holds the others.
    """

    fixed: SourceCells = NO_SOURCES
    loaded: SourceCells = NO_SOURCES
    inflows: Mapping[str, SourceCells | np.ndarray] = field(default_factory=dict)
    left_behind: Mapping[str, np.ndarray] = field(default_factory=dict)
    strengths: Values | None = None
    later: tuple["SoluteSources", ...] = ()
    frees: bool = False


@dataclass(frozen=True)
class Species:
    """One solute, with its `sources` in each period and its `diffusion` coefficient in each cell.

    It starts as its initial plume property has it, except in the cells that start fixed.
    """

    sources: tuple[SoluteSources, ...]
    starts_fixed: SourceCells = NO_SOURCES
    diffusion: np.ndarray | None = None
    decay: DecayRates | None = None


@dataclass(frozen=True)
class TransportMedium:
    """The part of an aquifer that carries solutes. Each array has a value for every cell.

    Transport has `periods` of its own, so that one steady flow period can serve many. `stepping`
    divides each period's flow steps into transport steps, which also end at the `save_times`.

    Solutes move in the `active` cells. A cell has its full `thickness` unless it
    `follows_water_table`, and may not be saturated to less than the share `thinnest` of that.
    A `lattice` restates the sizes of the rows and columns, where transport has its own.

    A medium that `is_coupled` to the flow instead takes one implicit step in each flow step, on the
    flow model's own cells.

    A medium that `is_approximate` only guides another program, so it is never refused in a run.
    """

    periods: tuple[Period, ...]
    stepping: tuple[Stepping, ...]
    species: tuple[Species, ...]
    active: np.ndarray
    thickness: np.ndarray
    follows_water_table: np.ndarray
    advection: Advection | None
    spreading: Spreading | Ellipsoids | None = None
    bulk_density: np.ndarray | None = None
    save_times: np.ndarray = field(default_factory=lambda: np.zeros(0))
    thinnest: np.ndarray | float = 0.0
    lattice: Lattice | None = None
    is_coupled: bool = False
    is_approximate: bool = False
