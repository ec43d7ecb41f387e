"""Seeded flow matrices on lattices and Voronoi meshes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay


@dataclass(frozen=True)
class FlowMatrix:
    """The matrix of a steady, sloping aquifer with `side` by `side` cells in each layer.

    It is symmetric, unless it is the matrix of `newton`'s method for a water table.
    """

    side: int
    layers: int
    voronoi: bool = False
    newton: bool = False

    def __str__(self) -> str:
        mesh = "Voronoi" if self.voronoi else "Lattice"
        return (
            f"{mesh}, {self.layers} x {self.side**2:,}, {'Newton' if self.newton else 'symmetric'}"
        )

    def _plan(self, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The cells' centres in a unit square, and the pairs of neighbours."""
        if self.voronoi:
            centres = generator.random((self.side**2, 2))
            corners = Delaunay(centres).simplices
            edges = np.sort(np.stack([corners, np.roll(corners, 1, axis=1)]).reshape(2, -1), axis=0)
            return centres, np.unique(edges, axis=1)
        number = np.arange(self.side**2).reshape(self.side, -1)
        pairs = [number[:-1], number[:, :-1]], [number[1:], number[:, 1:]]
        centres = np.column_stack(np.divmod(number.ravel(), self.side)) / self.side
        return centres, np.array([np.concatenate(end, axis=None) for end in pairs])

    def built(self) -> sparse.csr_array:
        """Conductivity varies over four orders of magnitude, and rivers drain the top."""
        generator = np.random.default_rng(0)
        centres, pairs = self._plan(generator)
        number = np.arange(self.layers * len(centres)).reshape(self.layers, -1)
        patch = (centres * 12).astype(int).T
        k = np.exp(generator.normal(0, 2, (self.layers, 12, 12))[:, patch[0], patch[1]]).ravel()
        first, second = (
            np.concatenate([number[:, end], above], axis=None)
            for end, above in zip(pairs, (number[:-1], number[1:]), strict=True)
        )
        vertical = np.arange(len(first)) >= self.layers * pairs.shape[1]
        conductance = np.where(vertical, 10, 1) * 2 / (1 / k[first] + 1 / k[second])
        # In the top layer, the flow also follows the upstream cell's saturated thickness.
        x = np.tile(centres[:, 0], self.layers)
        drop = 20 * self.newton * (x[first] - x[second]) * (first < len(centres))
        by_first, by_second = (conductance * (1 + np.maximum(d, 0)) for d in (drop, -drop))
        rivers = number[0, generator.random(len(centres)) < 0.005]
        values = by_first, -by_second, -by_first, by_second, k[rivers]
        rows, columns = (first, first, second, second, rivers), (first, second) * 2 + (rivers,)
        places = np.concatenate(rows), np.concatenate(columns)
        return sparse.csr_array((np.concatenate(values), tuple(map(np.int32, places))))
