"""The water that seeps through the faces in one flow step, and the dispersion that it causes."""

from functools import cached_property

import numpy as np

from gwcv.aquifer.connections import LAYER
from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.transport import Spreading
from gwcv.simulators.builtin.transport.geometry import WetCells


class Seepage:
    """The water in the wet cells: `flow` crosses each face at the specific discharge `normal`."""

    def __init__(self, cells: WetCells, flow: Dual, properties: Duals) -> None:
        self.cells, self.faces, self.flow = cells, cells.faces, flow
        self.porosity, self._dispersivity = properties["porosity"], properties.get("dispersivity")
        self.normal = flow * cells.per_area
        self._mechanical: list[Dual] = []

    @cached_property
    def sideways(self) -> list[Dual]:
        """The specific discharge at each face along each of the other axes of the lattice."""
        found = [self.normal.mapped(mean) for mean in self.faces.axes.sideways_means]
        if shift := self.cells.shift:
            changes = (self.normal.mapped(change) for change in self.faces.axes.sideways_changes)
            return [mean + shift * change for mean, change in zip(found, changes, strict=True)]
        return found

    def dispersion(self, given: Spreading, diffusion: np.ndarray | None) -> list[Dual]:
        """Return each face's dispersive conductance, then its coefficient for each cross term."""
        cells = self.cells
        self._mechanical = self._mechanical or self._mechanical_dispersion(given)
        conductance, *cross = self._mechanical
        if diffusion is not None:
            coefficient = cells.between(self.porosity) * cells.between(Dual(diffusion))
            conductance += coefficient * (cells.area * cells.per_distance)
        return [conductance, *cross]

    def _mechanical_dispersion(self, given: Spreading) -> list[Dual]:
        cells, axes, normal = self.cells, self.faces.axes, self.normal
        dispersivity = self._dispersivity or Dual(np.zeros(len(self.faces.active)))
        along, level, vertical = (
            cells.between(dispersivity * ratio)
            for ratio in (1.0, given.horizontal_ratio, given.vertical_ratio)
        )
        speed_squared = normal * normal
        principal, cross = along * speed_squared, []
        for axis, sideways, per_span in zip(
            axes.across, self.sideways, cells.per_span, strict=True
        ):
            upright = (axis == LAYER) | (axes.axis == LAYER)
            transverse = vertical * upright + level * ~upright
            square = sideways * sideways
            speed_squared += square
            principal += transverse * square
            cross.append((along - transverse) * per_span * normal * sideways)
        scale = speed_squared.power(-0.5) * cells.area
        cross = [term * scale for term in cross]
        shifted = [term * cells.shift for term in cross] if cells.shift else []
        return [principal * scale * cells.per_distance, *cross, *shifted]
