"""Turn a candidate's properties into the values that a PEST setup's templates take."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.properties import Properties


@dataclass(frozen=True)
class SetupParameters:
    """Every parameter of a setup, as arrays in the control file's order.

    Each property is a group of adjustable parameters, whose places are its `members`. A parameter
    keeps its initial ratio to its `parent`, which is itself unless it is tied.
    """

    names: np.ndarray
    initial: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    scale: np.ndarray
    offset: np.ndarray
    parent: np.ndarray
    members: Mapping[str, np.ndarray]

    def values(self, properties: Properties) -> np.ndarray:
        """Return the values as the control file would hold them, none beyond its own bounds."""
        values = self.initial.copy()
        for name, own in properties.items():
            places = self.members[name]
            values[places] = np.clip(own, self.lower[places], self.upper[places])
        tied = np.flatnonzero(self.parent != np.arange(len(values)))
        values[tied] *= values[self.parent[tied]] / self.initial[self.parent[tied]]
        return values

    def for_model(self, properties: Properties) -> dict[str, float]:
        """Return the values that the model reads, with each one's scale and offset applied."""
        values = self.values(properties) * self.scale + self.offset
        return dict(zip(self.names.tolist(), values.tolist(), strict=True))
