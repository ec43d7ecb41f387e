"""The variation of K that a candidate's zones or pilot points leave out."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.layouts import extent

# The detail's correlation length, as a share of the aquifer's size.
_CORRELATION = 0.15


@dataclass(frozen=True)
class Detail:
    """A random field of log10 K, as its largest `waves` in an array of [cell, wave].

    `spreads` are the waves' standard deviations where that of the whole field is 1.
    """

    waves: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, grid: Grid, count: int) -> "Detail":
        west, east, south, north = extent(grid, active_only=True)
        x, y = (centre.ravel() for centre in grid.centres)
        layer = np.arange(grid.size) // grid.plan_size
        along = (
            (layer + 0.5) / grid.shape[0],
            (y - south) / (north - south),
            (x - west) / (east - west),
        )
        most = [min(len(np.unique(place.round(9))), count + 1) for place in along]
        orders = np.indices(most).reshape(3, -1)
        reach = np.pi * _CORRELATION * np.sqrt((north - south) * (east - west))
        frequency = np.hypot(orders[1] / (north - south), orders[2] / (east - west))
        # An exponential variogram's spectrum, halved for each change of sign between layers.
        variance = (1 + (reach * frequency) ** 2) ** -1.5 * 0.5 ** orders[0]
        kept = np.argsort(-variance, kind="stable")[:count]
        waves = np.prod(
            [np.cos(np.pi * np.outer(p, n[kept])) for p, n in zip(along, orders, strict=True)],
            axis=0,
        )
        return cls(
            waves, np.sqrt(variance[kept] / variance[kept].sum() / np.mean(waves**2, axis=0))
        )

    def block(self, candidate: Candidate) -> Block | None:
        """Return a block with a parameter for each wave, which multiplies the candidate's K.

        Where the study holds K fixed, it is taken as known.
        """
        own, count = candidate.blocks[0], len(self.spreads)
        if own.property != "conductivity" or not count:
            return None
        names = tuple(f"detail-{n + 1}" for n in range(count))
        columns = np.broadcast_to(np.arange(count), self.waves.shape)
        weights = self.waves * own.weights.any(axis=1, keepdims=True)
        limits = np.zeros(count), np.full(count, -2.0), np.full(count, 2.0)
        return Block(own.property, names, True, own.base, columns, weights, *limits)
