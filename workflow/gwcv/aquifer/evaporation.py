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

        def at(head: Dual) -> Dual:
            height = head - self.surface
            below = -height.value
            intercept, slope = (below <= 0) * self.surface_share, np.zeros(len(below))
            unplaced = (below > 0) & (below < self.depth)
            for (upper, share), (lower, next_share) in pairwise(points):
                within = unplaced & (below <= lower * self.depth)
                length = np.where(within, (lower - upper) * self.depth, 1.0)
                slope = np.where(within, (share - next_share) / length, slope)
                intercept = np.where(within, share + slope * upper * self.depth, intercept)
                unplaced = unplaced & ~within
            return (height * slope + intercept) * (-self.rate * area)

        return at

    def anchors(self, properties: Duals) -> np.ndarray:
        return self.cells[self.rate > 0]
