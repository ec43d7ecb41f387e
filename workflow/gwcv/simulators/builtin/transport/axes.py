"""The operators that look along and across the axes of a lattice, which a mesh does not have."""

from functools import cached_property

import numpy as np
from scipy import sparse

from gwcv.aquifer.connections import Connections
from gwcv.simulators.builtin.numerics.stencils import Weights, stencil


class Axes:
    """The neighbours of each cell and face, for dispersion and for the TVD scheme.

    `previous` and `next` are [axis, cell]. `axis` is the one along which each face is crossed.
    `across` lists each face's other axes, leaving out any on which the grid has only one cell.
    `shares` are the weights that interpolate from a face's first and second cells.
    """

    def __init__(self, links: Connections, active: np.ndarray, first_share: np.ndarray) -> None:
        assert links.lattice, "the coverage check refuses what needs axes on a mesh"
        self.shape, self.plan_sizes = links.lattice.shape, links.lattice.plan_sizes
        self.axis, self.shares = links.axis, (first_share, 1 - first_share)
        self._ends, self._active = (links.first, links.second), active
        number = np.arange(len(active)).reshape(self.shape)
        # At the grid's edge a cell is its own neighbour, as in MT3DMS.
        self.previous, self.next = (
            np.array(
                [
                    number.take(np.arange(n) + step, axis, mode="clip").ravel()
                    for axis, n in enumerate(self.shape)
                ]
            )
            for step in (-1, 1)
        )
        live = np.flatnonzero(np.array(self.shape) > 1)
        place = np.searchsorted(live, self.axis)
        self.across = [live[(place + n) % len(live)] for n in range(1, len(live))]

    def _sideways_discharges(self, *weights: Weights) -> list[sparse.csr_array]:
        count, face = len(self.axis), np.full(self.next.shape, -1)
        face[self.axis, self._ends[0]] = np.arange(count)
        found = []
        for axis in self.across:
            terms = (
                (beside, (beside >= 0) * weight / 2)
                for cell, weight in zip(self._ends, weights, strict=True)
                for beside in (face[axis, cell], face[axis, self.previous[axis, cell]])
            )
            found.append(stencil(count, count, *terms))
        return found

    @cached_property
    def sideways_means(self) -> list[sparse.csr_array]:
        """For each axis `across`, the operator that averages its discharges onto each face."""
        return self._sideways_discharges(*self.shares)

    @cached_property
    def sideways_changes(self) -> list[sparse.csr_array]:
        """For each axis `across`, the operator for the first cell's discharge less the second's."""
        return self._sideways_discharges(1.0, -1.0)

    @cached_property
    def sideways_spans(self) -> list[sparse.csr_array]:
        """The operators that turn the cells' sizes into the distance that a sideways drop spans."""
        size, found = len(self._active), []
        for axis in self.across:
            terms = (
                (axis * size + near, share * part)
                for cell, share in zip(self._ends, self.shares, strict=True)
                for near, part in (
                    (self.previous[axis, cell], 0.5),
                    (cell, 1),
                    (self.next[axis, cell], 0.5),
                )
            )
            found.append(stencil(len(axis), 3 * size, *terms))
        return found

    def sideways_drops(self, *weights: Weights) -> list[sparse.csr_array]:
        """Make the operators for the weighted falls past a face's two cells, by axis `across`.

        A fall is zero beside an inactive cell.
        """
        found = []
        for axis in self.across:
            terms = [
                (neighbour[axis, cell], sign * weight)
                for cell, weight in zip(self._ends, weights, strict=True)
                for neighbour, sign in ((self.previous, 1.0), (self.next, -1.0))
            ]
            whole = np.all([self._active[cell] for cell, _ in terms], axis=0)
            terms = [(cell, weight * whole) for cell, weight in terms]
            found.append(stencil(len(axis), len(self._active), *terms))
        return found
