"""The faces between neighbouring cells, and the constant operators that act across them."""

from functools import cached_property

import numpy as np
from scipy import sparse

LAYER, ROW, COLUMN = range(3)


class Faces:
    """Every face between two active cells. Flow is positive from `first` to `second`."""

    def __init__(self, active: np.ndarray, sizes: np.ndarray) -> None:
        """`sizes` is each cell's extent along each axis: [axis, layer, row, column]."""
        self.cell_count = active.size
        self.active = active.ravel()
        self.sizes = sizes.reshape(3, -1)
        number = np.arange(active.size).reshape(active.shape)
        # At the grid's edge a cell is its own neighbour, as in MT3DMS.
        self.previous, self.next = (
            np.array(
                [
                    number.take(np.arange(n) + step, axis, mode="clip").ravel()
                    for axis, n in enumerate(active.shape)
                ]
            )
            for step in (-1, 1)
        )
        self._open = self.active & self.active[self.next] & (self.next != number.ravel())
        self.axis, self.first = np.nonzero(self._open)
        self.second = self.next[self.axis, self.first]
        self.count = len(self.first)
        near, far = self.sizes[self.axis, self.first], self.sizes[self.axis, self.second]
        self.first_share = far / (near + far)
        self.distance = (near + far) / 2
        self.area = np.prod([self.between(self.sizes, (self.axis + n) % 3) for n in (1, 2)], axis=0)
        live = np.flatnonzero(np.array(active.shape) > 1)
        place = np.searchsorted(live, self.axis)
        self.across = [live[(place + n) % len(live)] for n in range(1, len(live))]

    def between(self, by_axis: np.ndarray, axis: np.ndarray) -> np.ndarray:
        """Interpolate to each face from the row of [axis, cell] that `axis` gives for it."""
        share = self.first_share
        return share * by_axis[axis, self.first] + (1 - share) * by_axis[axis, self.second]

    def stencil(
        self, *terms: tuple[np.ndarray, np.ndarray | float], columns: int | None = None
    ) -> sparse.csr_array:
        """A [face, cell] operator from pairs of a cell and a weight for each face."""
        weights = np.concatenate([np.broadcast_to(weight, self.count) for _, weight in terms])
        cells = np.concatenate([cell for cell, _ in terms])
        rows = np.tile(np.arange(self.count), len(terms))
        used = weights != 0
        shape = (self.count, self.cell_count if columns is None else columns)
        return sparse.csr_array((weights[used], (rows[used], cells[used])), shape=shape)

    @cached_property
    def drop(self) -> sparse.csr_array:
        """The first cell's value minus the second's. Its transpose gives net outflow."""
        return self.stencil((self.first, 1.0), (self.second, -1.0))

    @cached_property
    def mean(self) -> sparse.csr_array:
        return self.stencil((self.first, self.first_share), (self.second, 1 - self.first_share))

    def _sides(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        return (self.first, self.first_share), (self.second, 1 - self.first_share)

    def sideways_velocity(self, axis: np.ndarray) -> sparse.csr_array:
        """[face, face]: the discharge along `axis` at each face, from the faces around it."""
        number = np.cumsum(self._open).reshape(self._open.shape) - 1
        terms = [
            (number[axis, owner], self._open[axis, owner] * share / 2)
            for cell, share in self._sides()
            for owner in (cell, self.previous[axis, cell])
        ]
        return self.stencil(*terms, columns=self.count)

    def sideways_drop(self, axis: np.ndarray) -> sparse.csr_array:
        """The fall per unit length along `axis` at each face; zero beside an inactive cell."""
        along = np.arange(3)[:, None]
        span = self.sizes + (self.sizes[along, self.previous] + self.sizes[along, self.next]) / 2
        terms = [
            (neighbour[axis, cell], sign * share)
            for cell, share in self._sides()
            for neighbour, sign in ((self.previous, 1.0), (self.next, -1.0))
        ]
        scale = np.all([self.active[cell] for cell, _ in terms], axis=0) / self.between(span, axis)
        return self.stencil(*((cell, weight * scale) for cell, weight in terms))
