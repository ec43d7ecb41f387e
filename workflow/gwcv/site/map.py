"""The map of a site whose model has a grid of cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.simulators.probes import Probes
from gwcv.study.variables import Variable


@dataclass(frozen=True)
class SiteMap:
    """A site's `grid` in its place on the map, and each scenario's model on it, by name.

    `species` numbers the solutes, and drawdown is measured from the heads at `reference_time`.
    """

    grid: Grid
    outlines: Mapping[str, Outline]
    species: Mapping[str, int]
    reference_time: float

    @property
    def base(self) -> Outline:
        return self.outlines[""]

    def conductivity(self, fitted: Properties) -> np.ndarray:
        """Return K as [layer, row, column]. It is the model's own unless it was fitted."""
        own = self.base.properties["conductivity"].values
        return fitted.get("conductivity", own).reshape(self.grid.shape)

    def field_of(self, variable: Variable) -> Quantity:
        """Return the head or concentration in the cells from which a variable is worked out."""
        if not variable.solute:
            return HEAD
        return Quantity("concentration", species=self.species.get(variable.solute, 0))

    def everywhere(self, scenario: str, variables: Sequence[Variable], times: np.ndarray) -> Probes:
        """Return probes that treat each active cell as a well of its own."""
        parts = []
        for code, variable in enumerate(variables):
            active = np.flatnonzero(np.asarray(self.outlines[scenario].active(variable.basis)))
            time, cell = np.meshgrid(times, active, indexing="ij")
            parts.append((np.full(cell.size, code), cell.ravel(), time.ravel()))
        codes, cell_of, time_of = map(np.concatenate, zip(*parts, strict=True))
        probes = Probes.in_cells(list(map(self.field_of, variables)), codes, cell_of, time_of)
        return replace(probes, variable=np.array(variables)[codes])
