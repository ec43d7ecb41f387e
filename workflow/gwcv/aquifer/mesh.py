"""A grid of polygons that is the same in every layer. Its shape is (layers, 1, cells)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.grid import LayeredGrid

_NEIGHBOURS = 12


@dataclass(frozen=True)
class Mesh(LayeredGrid):
    """Each row of `rings` lists one cell's `vertices` in turn. `middles` holds their centres."""

    vertices: np.ndarray
    rings: np.ndarray
    middles: np.ndarray

    index_names = ("layer", "cell")

    @property
    def index_shape(self) -> tuple[int, ...]:
        return self.shape[::2]

    @cached_property
    def corners(self) -> np.ndarray:
        return self.vertices[self.rings]

    @cached_property
    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        x, y = self.middles.T
        return np.broadcast_to(x, self.shape), np.broadcast_to(y, self.shape)

    @cached_property
    def _boxes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.corners.min(axis=1), self.corners.max(axis=1)

    def locate(self, x: float, y: float) -> int | None:
        return next(iter(self.holding(x, y).tolist()), None)

    def holding(self, x: float, y: float) -> np.ndarray:
        """Return the polygons that hold a point.

        A point on an edge belongs to the cell to its east and south, if there is one.
        """
        nudge = 1e-9 * np.ptp(self.vertices, axis=0).max()
        low, high = self._boxes
        near = np.flatnonzero(((low - nudge <= [x, y]) & (high + nudge >= [x, y])).all(axis=1))
        for east, north in ((1, -0.9), (-1, -0.9), (1, 0.9), (-1, 0.9)):
            start = (self.corners[near] - [x + east * nudge, y + north * nudge]) @ [1, 1j]
            # Seen from inside, a cell's edges sweep a full turn.
            swept = np.angle(np.roll(start, -1, axis=1) * start.conj()).sum(axis=1)
            if len(inside := near[np.abs(swept) > np.pi]):
                break
        return inside

    @property
    def area(self) -> np.ndarray:
        spokes = (self.corners - self.middles[:, None]) @ [1, 1j]
        return np.abs((spokes.conj() * np.roll(spokes, -1, axis=1)).imag.sum(axis=1))[None] / 2

    def _edges(self) -> tuple[np.ndarray, ...]:
        """Return the `contacts`, and the ends of each pair's first edge as complex numbers, x + iy.

        As in MODFLOW, two cells touch where they share two vertices in a row, and the first such
        edge is the first in the ring of the cell with the lower number.
        """
        ends = np.sort([self.rings.ravel(), np.roll(self.rings, -1, axis=1).ravel()], axis=0)
        order = np.lexsort(ends)
        ends, cells = ends[:, order], order // self.rings.shape[1]
        shared = np.flatnonzero(
            (ends[:, 1:] == ends[:, :-1]).all(axis=0) & np.diff(ends, axis=0)[0, 1:].astype(bool)
        )
        shared = shared[np.argsort(order[shared])]
        start, stop = self.vertices[ends[:, shared]] @ [1, 1j]
        keys = cells[shared] * self.plan_size + cells[shared + 1]
        pairs, part, which = np.unique(keys, return_index=True, return_inverse=True)
        above = np.arange(0, self.size, self.plan_size)[:, None]
        first, second = ((above + side).ravel() for side in np.divmod(pairs, self.plan_size))
        in_plan = np.bincount(which, np.abs(stop - start)), start[part], stop[part]
        return first, second, *(np.tile(values, self.shape[0]) for values in in_plan)

    def contacts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first, second, width, *_ = self._edges()
        return first, second, width

    def connections(self) -> Connections:
        """Where two cells share several edges, MODFLOW takes the first alone as their face."""
        first, second, _, start, stop = self._edges()
        along, upper = np.sign(stop - start), np.arange(self.size - self.plan_size)
        centres = self.middles[np.array([first, second]) % self.plan_size] @ [1, 1j]
        # Seen along the edge, each centre lies this far to its left.
        aside = ((centres - start) / along).imag
        normal = 1j * along * np.sign(aside[1] - aside[0])
        return Connections(
            self.size,
            np.append(upper, first),
            np.append(upper + self.plan_size, second),
            np.arange(len(upper) + len(first)) < len(upper),
            np.append(np.resize(self.area, len(upper)), np.abs(stop - start)),
            np.hstack([np.zeros((2, len(upper))), np.abs(aside)]),
            np.append(np.zeros(len(upper)), np.angle(normal)),
        )

    def surrounding(self, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        return interpolating(self.middles - [x, y], self.locate(x, y))


def interpolating(centres: np.ndarray, own: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Choose four of these centres, and weights that interpolate to the origin between three.

    The fourth only pads the list. Beyond the outermost centres, the `own` cell stands alone.
    """
    offsets = centres @ [1, 1j]
    near = np.argsort(np.abs(offsets), kind="stable")[:_NEIGHBOURS]
    triangles = np.array(list(combinations(near, 3)), int).reshape(-1, 3)
    corners = offsets[triangles]
    areas = (np.roll(corners, 1, axis=1).conj() * np.roll(corners, 2, axis=1)).imag
    spread = np.abs(corners) ** 2
    whole = np.abs(areas.sum(axis=1))
    holds = (whole > 1e-9 * spread.sum(axis=1)) & (np.abs(areas).sum(axis=1) <= whole * (1 + 1e-9))
    if not holds.any():
        return np.full(4, near[0] if own is None else own), np.array([1.0, 0, 0, 0])
    weights = np.abs(areas[holds]) / np.abs(areas[holds]).sum(axis=1, keepdims=True)
    best = np.argmin((weights * spread[holds]).sum(axis=1))
    cells = triangles[holds][best]
    return np.append(cells, cells[0]), np.append(weights[best], 0.0)
