"""Evaporation from the water table, which falls with the depth of the water."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gwcv.aquifer.boundaries import Boundary, Inflow
from gwcv.aquifer.dual import Dual, Duals


@dataclass(frozen=True)
class EvaporationBoundary(Boundary):
    """Evaporation has its full `rate` at the `surface`, and falls to zero at `depth` below it.

    It falls along straight segments. Each of the `bends` between them is a pair of arrays over the
    entries: the bend's share of the depth, and the share of the rate there. At the surface and
    above it, the rate is scaled by `surface_share`.
    """

    rate: np.ndarray
    surface: np.ndarray
    depth: np.ndarray
    bends: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    surface_share: np.ndarray | float = 1.0

    def inflow(self, properties: Duals, area: np.ndarray) -> Inflow:
        points: list[tuple[np.ndarray | float, np.ndarray | float]]
        points = [(0.0, self.surface_share), *self.bends, (1.0, 0.0)]

        # Each row is one stretch of the curve: above the surface, a segment, or below them all.
        slopes, intercepts, floors = np.zeros((3, len(points) + 1, len(self.cells)))
        intercepts[0] = self.surface_share
        for n, ((upper, share), (lower, next_share)) in enumerate(pairwise(points), 1):
            length = (lower - upper) * self.depth
            np.divide(share - next_share, length, out=slopes[n], where=length > 0)
            intercepts[n] = share + slopes[n] * upper * self.depth
            floor = np.minimum(lower * self.depth, np.nextafter(self.depth, 0))
            floors[n] = np.maximum(floors[n - 1], floor)
        rate, entries = -self.rate * area, np.arange(len(self.cells))
        slopes, intercepts = slopes * rate, intercepts * rate

        def at(head: Dual) -> Dual:
            below = self.surface - head.value
            stretch = (below > floors[:-1]).sum(axis=0), entries
            slope = slopes[stretch]
            return head.chained(intercepts[stretch] - slope * below, slope)

        return at

    def anchors(self, properties: Duals) -> np.ndarray:
        return self.cells[self.rate > 0]
