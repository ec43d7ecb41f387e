"""A grid says where a model's cells are.

Cells are numbered by layer, then row from the north, then column.
Grids measure x and y along their own axes; their `placement` relates those to the map.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from gwcv.aquifer.connections import Connections, Lattice
from gwcv.errors import InputError

MOST_CELLS = 20_000_000


def check_size(file: str, cells: int) -> None:
    """Refuse a grid that is too large to hold, before any of its arrays is read."""
    if cells > MOST_CELLS:
        raise InputError(
            f"{file} declares {cells:,} cells, and gwcv takes at most {MOST_CELLS:,}. Check the "
            "counts, or coarsen the grid."
        )


@dataclass(frozen=True)
class Placement:
    """A placement says where a grid lies on the map.

    `x` and `y` place the grid's origin, `rotation` is its anticlockwise turn in degrees, and
    `scale` is the map length of one grid length. `pinned_y` is how far north of the origin, along
    the grid, the deck's stated corner lies.
    """

    x: float = 0.0
    y: float = 0.0
    rotation: float = 0.0
    scale: float = 1.0
    pinned_y: float = 0.0

    def rescaled(self, scale: float) -> "Placement":
        """Return this placement at another scale, with the stated corner where it was."""
        x, y = self.to_map(np.array([0, self.pinned_y])).tolist()
        x, y = Placement(x, y, self.rotation, scale).to_map(np.array([0, -self.pinned_y])).tolist()
        return replace(self, x=x, y=y, scale=scale)

    @property
    def _turn(self) -> complex:
        return self.scale * np.exp(1j * np.radians(self.rotation))

    def to_map(self, places: np.ndarray) -> np.ndarray:
        """Convert places on the grid to places on the map. The last axis holds x and y."""
        moved = (places @ [1, 1j]) * self._turn
        return np.stack([moved.real + self.x, moved.imag + self.y], axis=-1)

    def to_grid(self, places: np.ndarray) -> np.ndarray:
        """Convert places on the map to places on the grid."""
        moved = ((places - [self.x, self.y]) @ [1, 1j]) / self._turn
        return np.stack([moved.real, moved.imag], axis=-1)


@dataclass(frozen=True)
class Numbering:
    """The `names` of the numbers by which a deck knows a cell, and the range of each."""

    names: tuple[str, ...]
    shape: tuple[int, ...]

    def address(self, cell: int) -> str:
        """Name a cell as the deck does."""
        numbers = zip(self.names, np.unravel_index(cell, self.shape), strict=True)
        return ", ".join(f"{name} {number + 1}" for name, number in numbers)


@dataclass(frozen=True)
class Grid(ABC):
    """A model's cells. Arrays are [layer, row, column], though a grid may have only one row."""

    top: np.ndarray
    bottom: np.ndarray
    active: np.ndarray
    placement: Placement = field(default=Placement(), kw_only=True)

    # These are the numbers by which a deck names a cell.
    index_names: ClassVar[tuple[str, ...]] = ("layer", "row", "column")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.active.shape

    @property
    def index_shape(self) -> tuple[int, ...]:
        """The range of each of the `index_names`."""
        return self.shape

    @property
    def numbering(self) -> Numbering:
        return Numbering(self.index_names, self.index_shape)

    @property
    def size(self) -> int:
        return self.active.size

    @property
    def plan_size(self) -> int:
        return self.active[0].size

    @property
    def has_map(self) -> bool:
        """Whether the cells have `corners` and `centres`."""
        return True

    def require_map(self, subject: str, remedy: str) -> None:  # noqa: B027
        """Refuse something that needs a map, if the grid has none."""

    @cached_property
    def layer(self) -> np.ndarray:
        """Each cell's layer, from 0. Without `has_layers`, it only keeps stacked cells apart."""
        return np.arange(self.size) // self.plan_size

    @property
    def layer_count(self) -> int:
        return self.shape[0]

    @property
    def has_layers(self) -> bool:
        """Whether each cell lies beyond doubt in one layer, which a user could name."""
        return True

    def above(self, cells: np.ndarray) -> np.ndarray:
        """Return the cell above each of these, or the same cell if there is none."""
        return np.where(cells >= self.plan_size, cells - self.plan_size, cells)

    def beneath(self, cells: np.ndarray) -> np.ndarray:
        """Return the cell beneath each of these, or the same cell if there is none."""
        return np.where(cells + self.plan_size < self.size, cells + self.plan_size, cells)

    def uppermost(self, cells: np.ndarray) -> np.ndarray:
        """Return the cell at the top of the stack that each of these is in."""
        return _last_reached(self.above, cells)

    def lowermost(self, cells: np.ndarray) -> np.ndarray:
        return _last_reached(self.beneath, cells)

    def passed_down(self, cells: np.ndarray, passes: np.ndarray) -> np.ndarray:
        """Add the cells that a stress in these may reach, sinking through any that `passes` it."""
        reached = np.zeros(self.size, bool)
        while len(cells := cells[~reached[cells]]):
            reached[cells] = True
            cells = self.beneath(cells[passes.flat[cells]])
        return np.flatnonzero(reached)

    @property
    @abstractmethod
    def corners(self) -> np.ndarray:
        """The corners, as [plan cell, corner, x or y]. A cell with fewer repeats its last."""

    @property
    @abstractmethod
    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The x and the y of every cell's centre."""

    @property
    @abstractmethod
    def area(self) -> np.ndarray:
        """The area of each cell in a layer, as [row, column]."""

    @abstractmethod
    def connections(self) -> Connections:
        """Connect every cell, active or not, to those beside it and beneath it."""

    @abstractmethod
    def contacts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """List the pairs of cells that lie side by side, and the length of each pair's edge."""

    @abstractmethod
    def column(self, x: float, y: float) -> np.ndarray:
        """Return the cells that hold a point, from the top down. Off the grid there are none."""

    @abstractmethod
    def around(self, cells: np.ndarray, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        """Return four cells about a point for each cell of its column, and their weights there."""


def _last_reached(step: Callable[[np.ndarray], np.ndarray], cells: np.ndarray) -> np.ndarray:
    while ((further := step(cells)) != cells).any():
        cells = further
    return cells


@dataclass(frozen=True)
class LayeredGrid(Grid):
    """Layers of cells that share one plan."""

    @abstractmethod
    def locate(self, x: float, y: float) -> int | None:
        """Find the top-layer cell that holds a point, or return None if it is off the grid."""

    @abstractmethod
    def surrounding(self, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        """Return four top-layer cells about a point, and weights that interpolate between them."""

    def column(self, x: float, y: float) -> np.ndarray:
        top = self.locate(x, y)
        return np.arange(self.size if top is None else top, self.size, self.plan_size)

    def around(self, cells: np.ndarray, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        near, weights = self.surrounding(x, y)
        return (cells - cells % self.plan_size)[:, None] + near, np.tile(weights, (len(cells), 1))


@dataclass(frozen=True)
class StructuredGrid(LayeredGrid):
    """A grid of rows and columns, in which x and y run from the south-west corner."""

    column_widths: np.ndarray
    row_heights: np.ndarray

    @cached_property
    def x_edges(self) -> np.ndarray:
        return np.append(0.0, np.cumsum(self.column_widths))

    @cached_property
    def y_edges(self) -> np.ndarray:
        """The y of each edge between rows, from north to south like the rows themselves."""
        return np.append(np.cumsum(self.row_heights[::-1])[::-1], 0.0)

    @cached_property
    def corners(self) -> np.ndarray:
        nodes = np.stack(np.meshgrid(self.x_edges, self.y_edges), axis=-1)
        around = nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]
        return np.stack(around, axis=2).reshape(-1, 4, 2)

    @cached_property
    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        x = (self.x_edges[1:] + self.x_edges[:-1]) / 2
        y = (self.y_edges[1:] + self.y_edges[:-1]) / 2
        return np.broadcast_to(x, self.shape), np.broadcast_to(y[:, None], self.shape)

    @property
    def area(self) -> np.ndarray:
        return np.outer(self.row_heights, self.column_widths)

    def connections(self) -> Connections:
        return Lattice(len(self.top), self.row_heights, self.column_widths).connections()

    def locate(self, x: float, y: float) -> int | None:
        """A point on an edge belongs to the cell to its east and south."""
        if not (0 <= x <= self.x_edges[-1] and 0 <= y <= self.y_edges[0]):
            return None
        column = np.searchsorted(self.x_edges[1:-1], x, side="right")
        row = np.searchsorted(-self.y_edges[1:-1], -y, side="right")
        return int(row * len(self.column_widths) + column)

    def contacts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        number = np.arange(self.size).reshape(self.shape)
        first = np.append(number[..., :-1], number[:, :-1])
        second = np.append(number[..., 1:], number[:, 1:])
        heights = np.broadcast_to(self.row_heights[:, None], self.shape)
        widths = np.broadcast_to(self.column_widths, self.shape)
        return first, second, np.append(heights[..., :-1], widths[:, :-1])

    def surrounding(self, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        sides = []
        for centres, place in ((-self.centres[1][0, :, 0], -y), (self.centres[0][0, 0], x)):
            before, share = divmod(np.interp(place, centres, np.arange(len(centres))), 1)
            sides.append(
                (np.minimum([int(before), int(before) + 1], len(centres) - 1), [1 - share, share])
            )
        (rows, row_shares), (columns, column_shares) = sides
        cells = rows[:, None] * len(self.column_widths) + columns
        return cells.ravel(), np.outer(row_shares, column_shares).ravel()
