"""The variation of K that a candidate's zones or pilot points leave out."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.waves import broadest_waves
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.layouts import extent, span

# The detail's correlation length, as a share of the aquifer's size.
_CORRELATION = 0.15


def _spectrum(wavenumber: np.ndarray) -> np.ndarray:
    """Return an exponential variogram's spectrum, at wavenumbers in units of its length."""
    return (1 + wavenumber**2) ** -1.5


@dataclass(frozen=True)
class Detail:
    """A random field of log10 K, as its largest `waves` in an array of [cell, wave].

    `spreads` are the waves' standard deviations where that of the whole field is 1.
    """

    waves: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, grid: Grid | None, count: int) -> "Detail":
        if grid is None:
            return cls(np.zeros((0, 0)), np.zeros(0))
        if not grid.has_map:
            reach = _CORRELATION * span(grid)
            # At this wavenumber, the spectrum is halved.
            waves, numbers = broadest_waves(grid, max(count, 1), np.sqrt(2 ** (2 / 3) - 1) / reach)
            waves /= np.sqrt(np.mean(waves**2, axis=0))
            return cls._scaled(waves[:, :count], _spectrum(reach * numbers[:count]))
        west, east, south, north = extent(grid, active_only=True)
        x, y = (centre.ravel() for centre in grid.centres)
        along = (
            (grid.layer + 0.5) / grid.layer_count,
            (y - south) / (north - south),
            (x - west) / (east - west),
        )
        most = [min(len(np.unique(place.round(9))), count + 1) for place in along]
        orders = np.indices(most).reshape(3, -1)
        reach = np.pi * _CORRELATION * span(grid)
        frequency = np.hypot(orders[1] / (north - south), orders[2] / (east - west))
        # The variance is halved for each change of sign between layers.
        variance = _spectrum(reach * frequency) * 0.5 ** orders[0]
        kept = np.argsort(-variance, kind="stable")[:count]
        waves = np.prod(
            [np.cos(np.pi * np.outer(p, n[kept])) for p, n in zip(along, orders, strict=True)],
            axis=0,
        )
        return cls._scaled(waves, variance[kept])

    @classmethod
    def _scaled(cls, waves: np.ndarray, variance: np.ndarray) -> "Detail":
        return cls(waves, np.sqrt(variance / variance.sum() / np.mean(waves**2, axis=0)))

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
