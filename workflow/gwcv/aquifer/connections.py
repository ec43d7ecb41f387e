"""The list of connections that joins an aquifer's cells, to which every kind of grid reduces."""

from dataclasses import dataclass, replace

import numpy as np

LAYER, ROW, COLUMN = range(3)


@dataclass(frozen=True)
class Connections:
    """Each connection joins two of `cell_count` cells. Flow is positive from `first` to `second`.

    In a `vertical` connection the first cell is the upper one, and `width` is the area of the
    face between them. In any other, `width` is the face's width in plan, `lengths` holds the
    distances to it from the two cells' centres as [end, connection], and `angle` is the direction
    of its normal from the first cell to the second, in radians anticlockwise from the grid's x
    axis. Those last two are zero in a vertical connection. A grid may state no angles.

    A `staggered` connection joins cells that lie side by side at different levels, so that its face
    is only as high as their overlap. The field is None if there is no such connection.

    `lattice` is given only if the cells lie in rows and columns.
    """

    cell_count: int
    first: np.ndarray
    second: np.ndarray
    vertical: np.ndarray
    width: np.ndarray
    lengths: np.ndarray
    angle: np.ndarray | None = None
    lattice: "Lattice | None" = None
    staggered: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.first)

    @property
    def axis(self) -> np.ndarray:
        """The axis along which each connection runs. It has a meaning only on a lattice."""
        return np.where(self.vertical, LAYER, np.where(np.asarray(self.angle), ROW, COLUMN))

    def between(self, pairs: np.ndarray) -> np.ndarray:
        """Return the connection from the first to the second cell of each pair, or -1 if none."""
        keys = np.append(self.first * self.cell_count + self.second, self.cell_count**2)
        wanted, order = pairs @ [self.cell_count, 1], np.argsort(keys)
        link = order[np.searchsorted(keys[order], wanted)]
        return np.where(keys[link] == wanted, link, -1)

    def among(self, active: np.ndarray) -> "Connections":
        """Return the connections whose two cells are both active, in the same order."""
        if (kept := active[self.first] & active[self.second]).all():
            return self
        arrays = {n: a[..., kept] for n, a in vars(self).items() if isinstance(a, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def through(self, passing: np.ndarray) -> "Connections":
        """Carry each vertical connection on down through the cells marked as `passing` water."""
        if not passing.any():
            return self
        beneath, second = np.arange(self.cell_count), self.second.copy()
        beneath[self.first[self.vertical]] = self.second[self.vertical]
        while (moves := self.vertical & passing[second] & (beneath[second] != second)).any():
            second[moves] = beneath[second[moves]]
        skips = (second != self.second) & ~passing[self.first] & ~passing[second]
        return replace(self, second=second, lattice=None) if skips.any() else self


@dataclass(frozen=True)
class Lattice:
    """Layers of rows and columns. Only the methods that step along an axis ask for this."""

    layers: int
    row_heights: np.ndarray
    column_widths: np.ndarray

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.layers, len(self.row_heights), len(self.column_widths)

    @property
    def plan_sizes(self) -> np.ndarray:
        """The height of each cell's row, then the width of its column, or 1 if it has none."""
        sizes = np.broadcast_arrays(self.row_heights[:, None], self.column_widths)
        return np.tile(np.where(np.greater(sizes, 0), sizes, 1.0).reshape(2, -1), self.layers)

    def connections(self) -> Connections:
        """Connect each cell to the next along each axis: layers first, then rows, then columns."""
        number = np.arange(np.prod(self.shape)).reshape(self.shape)
        firsts = number[:-1], number[:, :-1], number[:, :, :-1]
        first = np.concatenate(firsts, axis=None)
        second = np.concatenate((number[1:], number[:, 1:], number[:, :, 1:]), axis=None)
        axis = np.repeat([LAYER, ROW, COLUMN], [cells.size for cells in firsts])
        heights, widths = self.plan_sizes
        width = np.array([heights * widths, widths, heights])[axis, first]
        lengths = np.array([0 * heights, heights / 2, widths / 2])[axis, [first, second]]
        angle = np.where(axis == ROW, -np.pi / 2, 0.0)
        return Connections(number.size, first, second, axis == LAYER, width, lengths, angle, self)
