"""Where the cells are. Cells are numbered by layer, then row from the north, then column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Grid:
    """A structured grid. x and y run from its south-west corner."""

    column_widths: np.ndarray
    row_heights: np.ndarray
    top: np.ndarray
    bottom: np.ndarray
    active: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.active.shape

    @property
    def size(self) -> int:
        return self.active.size

    @cached_property
    def x_edges(self) -> np.ndarray:
        return np.append(0.0, np.cumsum(self.column_widths))

    @cached_property
    def y_edges(self) -> np.ndarray:
        """From north to south, like the rows."""
        return np.append(np.cumsum(self.row_heights[::-1])[::-1], 0.0)

    @cached_property
    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """x and y of every cell."""
        x = (self.x_edges[1:] + self.x_edges[:-1]) / 2
        y = (self.y_edges[1:] + self.y_edges[:-1]) / 2
        return np.broadcast_to(x, self.shape), np.broadcast_to(y[:, None], self.shape)

    def locate(self, x: float, y: float) -> int | None:
        """The top-layer cell that holds a point; one on an edge goes east and south."""
        if not (0 <= x <= self.x_edges[-1] and 0 <= y <= self.y_edges[0]):
            return None
        column = np.searchsorted(self.x_edges[1:-1], x, side="right")
        row = np.searchsorted(-self.y_edges[1:-1], -y, side="right")
        return int(row * len(self.column_widths) + column)

    def contacts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair of cells that lie side by side, and the length of the edge between them."""
        number = np.arange(self.size).reshape(self.shape)
        first = np.append(number[..., :-1], number[:, :-1])
        second = np.append(number[..., 1:], number[:, 1:])
        heights = np.broadcast_to(self.row_heights[:, None], self.shape)
        widths = np.broadcast_to(self.column_widths, self.shape)
        return first, second, np.append(heights[..., :-1], widths[:, :-1])

    def surrounding(self, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        """The four top-layer cells whose centres surround a point, and their bilinear weights."""
        sides = []
        for centres, place in ((-self.centres[1][0, :, 0], -y), (self.centres[0][0, 0], x)):
            before, share = divmod(np.interp(place, centres, np.arange(len(centres))), 1)
            sides.append(
                (np.minimum([int(before), int(before) + 1], len(centres) - 1), [1 - share, share])
            )
        (rows, row_shares), (columns, column_shares) = sides
        cells = rows[:, None] * len(self.column_widths) + columns
        return cells.ravel(), np.outer(row_shares, column_shares).ravel()
