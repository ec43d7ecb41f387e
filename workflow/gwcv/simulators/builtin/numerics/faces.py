"""The faces between neighbouring cells, and the constant operators that act across them."""

from functools import cached_property

import numpy as np
from scipy import sparse

LAYER, ROW, COLUMN = range(3)


def cell_sizes(thickness: np.ndarray, heights: np.ndarray, widths: np.ndarray) -> np.ndarray:
    sizes = np.array(np.broadcast_arrays(thickness, heights[:, None], widths))
    # Inactive cells often have no thickness, and take part in nothing.
    return np.where(sizes > 0, sizes, 1.0)


class Faces:
    """Every face between two active cells. Flow is positive from `first` to `second`."""

    def __init__(self, active: np.ndarray, sizes: np.ndarray) -> None:
        """`sizes` is each cell's extent along each axis: [axis, layer, row, column]."""
        self.shape, self.cell_count = active.shape, active.size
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

    def _sideways_velocities(self, *weights: np.ndarray | float) -> list[sparse.csr_array]:
        number = np.cumsum(self._open).reshape(self._open.shape) - 1
        return [
            self.stencil(
                *(
                    (number[axis, owner], self._open[axis, owner] * weight / 2)
                    for cell, weight in zip((self.first, self.second), weights, strict=True)
                    for owner in (cell, self.previous[axis, cell])
                ),
                columns=self.count,
            )
            for axis in self.across
        ]

    @cached_property
    def sideways_means(self) -> list[sparse.csr_array]:
        """[face, face] for each axis `across`: the discharge along it, from the faces around."""
        return self._sideways_velocities(self.first_share, 1 - self.first_share)

    @cached_property
    def sideways_changes(self) -> list[sparse.csr_array]:
        """Likewise, the discharge in the first cell minus that in the second."""
        return self._sideways_velocities(1.0, -1.0)

    @cached_property
    def sideways_spans(self) -> list[sparse.csr_array]:
        """From the cells' sizes, end to end by axis: the distance that a sideways drop spans."""
        return [
            self.stencil(
                *(
                    (axis * self.cell_count + near, share * part)
                    for cell, share in (
                        (self.first, self.first_share),
                        (self.second, 1 - self.first_share),
                    )
                    for near, part in (
                        (self.previous[axis, cell], 0.5),
                        (cell, 1),
                        (self.next[axis, cell], 0.5),
                    )
                ),
                columns=3 * self.cell_count,
            )
            for axis in self.across
        ]

    def sideways_drops(self, *weights: np.ndarray | float) -> list[sparse.csr_array]:
        """The weighted falls past the first and second cells; zero beside an inactive cell."""
        found = []
        for axis in self.across:
            terms = [
                (neighbour[axis, cell], sign * weight)
                for cell, weight in zip((self.first, self.second), weights, strict=True)
                for neighbour, sign in ((self.previous, 1.0), (self.next, -1.0))
            ]
            whole = np.all([self.active[cell] for cell, _ in terms], axis=0)
            found.append(self.stencil(*((cell, weight * whole) for cell, weight in terms)))
        return found
