"""Drains that hand some of their water back to the aquifer."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.boundaries import DrainBoundary


@dataclass(frozen=True)
class ReturningDrainBoundary(DrainBoundary):
    """Each entry follows the head in a `drained` cell, which need not be its own.

    An entry that receives a drain's water has that drain's level. Its conductance is the drain's
    times the share that returns, and is negative.
    """

    drained: np.ndarray

    @property
    def sensed(self) -> np.ndarray:
        return self.drained
