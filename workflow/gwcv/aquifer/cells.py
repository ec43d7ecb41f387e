"""The cells of an aquifer, as plain lists that assume nothing about their arrangement."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.grid import Grid


@dataclass(frozen=True)
class Cells:
    """Each array has one value for every cell. `shape` numbers them by layer, row and column.

    - A cell that `thins` has a transmissivity that follows its head, and it can go dry.
    - A cell that `converts` is confined while its head is above its top, and drains below that.
    - A cell's specific yield counts only if it `yields`.
    - A cell that `starts_fixed` has its fixed head, and not its starting head, at time zero.
    - A cell that `passes_through` only hands water from the cell above to the cell below.
    - `horizontal_anisotropy` is the conductivity along the grid's y axis over that along x.
    - A `bedded` cell rests on a confining bed, which fills the gap down to the next cell and has
      the vertical `bed_conductivity`.
    """

    shape: tuple[int, ...]
    top: np.ndarray
    bottom: np.ndarray
    area: np.ndarray
    active: np.ndarray
    starting_head: np.ndarray
    thins: np.ndarray
    converts: np.ndarray
    yields: np.ndarray
    starts_fixed: np.ndarray
    passes_through: np.ndarray
    horizontal_anisotropy: np.ndarray
    bedded: np.ndarray
    bed_conductivity: np.ndarray

    @classmethod
    def of(cls, grid: Grid, **given: np.ndarray | float) -> "Cells":
        """List a grid's cells, from fields that broadcast to its shape. Most have a default."""
        fields = {"top": grid.top, "bottom": grid.bottom, "area": grid.area, "active": grid.active}
        flags = ("thins", "converts", "starts_fixed", "passes_through", "bedded")
        usual = dict.fromkeys(flags, False) | {"horizontal_anisotropy": 1, "bed_conductivity": 1}
        arrays = {**fields, **usual, "yields": True, **given}.items()
        return cls(grid.shape, **{n: np.broadcast_to(a, grid.shape).reshape(-1) for n, a in arrays})

    def __len__(self) -> int:
        return len(self.active)

    @property
    def thickness(self) -> np.ndarray:
        """Each cell's full thickness, or 1 where it has none, as is common in inactive cells."""
        return np.where(self.top > self.bottom, self.top - self.bottom, 1.0)
