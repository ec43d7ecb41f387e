"""The cells of an aquifer, as plain lists that assume nothing about their arrangement."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from gwcv.aquifer.grid import Grid, Numbering


class Averaging(IntEnum):
    """The mean that gives the transmissivity between two cells that lie side by side.

    The first three are means of the transmissivities. The others multiply the arithmetic mean of
    the thicknesses by a mean of the conductivities.
    """

    HARMONIC = 0
    LOGARITHMIC = 1
    ARITHMETIC = 2
    HARMONIC_CONDUCTIVITY = 3
    LOGARITHMIC_CONDUCTIVITY = 4


@dataclass(frozen=True)
class Cells:
    """Each array has one value for every cell. `shape` numbers them by layer, row and column.

    - A cell that `thins` has a transmissivity that follows its head, and it can go dry.
    - A cell that `converts` is confined while its head is above its top, and drains below that.
    - A cell's storage has a water table only if it `yields`.
    - A cell that thins is reported as dry once it holds no more than this depth of `film`.
    - Water crosses only the share `conducting` of the thickness of a cell that does not thin.
    - A cell that `starts_fixed` has its fixed head, and not its starting head, at time zero.
    - A cell has its conductivity along the `main_direction`, in radians anticlockwise from the
      grid's x axis. Across that, it is `horizontal_anisotropy` times as great.
    - A cell's `averaging` applies to the connections of which it is the first cell.
    - A `bedded` cell rests on a confining bed, which fills the gap down to the next cell and has
      the vertical `bed_conductivity`.
    """

    shape: tuple[int, ...]
    numbering: Numbering
    top: np.ndarray
    bottom: np.ndarray
    area: np.ndarray
    active: np.ndarray
    starting_head: np.ndarray
    thins: np.ndarray
    converts: np.ndarray
    yields: np.ndarray
    starts_fixed: np.ndarray
    horizontal_anisotropy: np.ndarray
    bedded: np.ndarray
    bed_conductivity: np.ndarray
    film: np.ndarray
    conducting: np.ndarray
    main_direction: np.ndarray
    averaging: np.ndarray

    @classmethod
    def of(cls, grid: Grid, **given: np.ndarray | float) -> "Cells":
        """List a grid's cells, from fields that broadcast to its shape. Most have a default."""
        fields = {"top": grid.top, "bottom": grid.bottom, "area": grid.area, "active": grid.active}
        flags = ("thins", "converts", "starts_fixed", "bedded")
        usual: dict[str, float] = dict.fromkeys(flags, False)
        usual |= dict.fromkeys(("horizontal_anisotropy", "bed_conductivity", "conducting"), 1.0)
        usual |= {"film": 0.0, "main_direction": 0.0, "averaging": Averaging.HARMONIC}
        arrays = {**fields, **usual, "yields": True, **given}.items()
        listed = {name: np.broadcast_to(array, grid.shape).reshape(-1) for name, array in arrays}
        return cls(grid.shape, grid.numbering, **listed)

    def __len__(self) -> int:
        return len(self.active)

    @cached_property
    def thickness(self) -> np.ndarray:
        """Each cell's full thickness, or 1 where it has none, as is common in inactive cells."""
        return np.where(self.top > self.bottom, self.top - self.bottom, 1.0)

    def are_dry(self, head: np.ndarray) -> np.ndarray:
        """Mark the cells that hold no water at these heads."""
        return self.thins & (head <= self.bottom + self.film)
