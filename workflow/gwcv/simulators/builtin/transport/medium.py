"""The saturated cells and the water that moves through them, as transport sees one flow step."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gwcv.decks.mt3d.processes import Dispersion
from gwcv.simulators.builtin.numerics.dual import Dual, joined
from gwcv.simulators.builtin.numerics.faces import LAYER, Faces


class Cells:
    """Geometry for one saturated thickness. `sizes` has every cell along each axis in turn.

    The faces' own operators interpolate as if each cell were full. Where thickness `varies`,
    `shift` is the weight that the first cell gains on that.
    """

    def __init__(self, faces: Faces, thickness: Dual, varies: bool) -> None:
        self.faces, self.thickness = faces, thickness
        count, plan = faces.cell_count, faces.sizes[1:]
        self.sizes = joined([thickness, Dual(plan.ravel())])
        self.volume = thickness * plan.prod(axis=0)
        near, far = (self.sizes[faces.axis * count + cell] for cell in (faces.first, faces.second))
        self.distance = (near + far) * 0.5
        self.share = far * (near + far).power(-1)
        self.shift = self.share - faces.first_share if varies else None
        level = faces.axis == LAYER
        width = faces.sizes[3 - np.where(level, 1, faces.axis), faces.first]
        self.area = thickness.mapped(faces.mean) * (width * ~level) + faces.area * level
        self.per_area, self.per_distance = self.area.power(-1), self.distance.power(-1)

    def between(self, values: Dual) -> Dual:
        """Interpolate from the cells to the faces."""
        mean = values.mapped(self.faces.mean)
        return mean + self.shift * values.mapped(self.faces.drop) if self.shift else mean

    @cached_property
    def per_span(self) -> list[Dual]:
        """For each sideways axis, one over the distance between the neighbours on either side."""
        return [self.sizes.mapped(span).power(-1) for span in self.faces.sideways_spans]


class Medium:
    """`normal` and `sideways` are the specific discharge at each face."""

    def __init__(self, cells: Cells, flow: Dual, properties: Mapping[str, Dual]) -> None:
        self.cells, self.faces, self.flow = cells, cells.faces, flow
        self.porosity, self._dispersivity = properties["porosity"], properties.get("dispersivity")
        self.normal = flow * cells.per_area
        self._mechanical: list[Dual] = []

    @cached_property
    def sideways(self) -> list[Dual]:
        found = [self.normal.mapped(mean) for mean in self.faces.sideways_means]
        if shift := self.cells.shift:
            changes = (self.normal.mapped(change) for change in self.faces.sideways_changes)
            return [mean + shift * change for mean, change in zip(found, changes, strict=True)]
        return found

    def dispersion(self, given: Dispersion, species: int) -> list[Dual]:
        """Each face's dispersive conductance, then its coefficient for each cross term."""
        cells = self.cells
        self._mechanical = self._mechanical or self._mechanical_dispersion(given)
        conductance, *cross = self._mechanical
        if (diffusion := given.diffusion[species].ravel()).any():
            coefficient = cells.between(self.porosity) * cells.between(Dual(diffusion))
            conductance += coefficient * (cells.area * cells.per_distance)
        return [conductance, *cross]

    def _mechanical_dispersion(self, given: Dispersion) -> list[Dual]:
        assert self._dispersivity
        cells, faces, normal = self.cells, self.faces, self.normal
        along, level, vertical = (
            cells.between(self._dispersivity * ratio)
            for ratio in (1.0, given.horizontal_ratio.ravel(), given.vertical_ratio.ravel())
        )
        speed_squared = normal * normal
        principal, cross = along * speed_squared, []
        for axis, sideways, per_span in zip(
            faces.across, self.sideways, cells.per_span, strict=True
        ):
            upright = (axis == LAYER) | (faces.axis == LAYER)
            transverse = vertical * upright + level * ~upright
            square = sideways * sideways
            speed_squared += square
            principal += transverse * square
            cross.append((along - transverse) * per_span * normal * sideways)
        scale = speed_squared.power(-0.5) * cells.area
        cross = [term * scale for term in cross]
        shifted = [term * cells.shift for term in cross] if cells.shift else []
        return [principal * scale * cells.per_distance, *cross, *shifted]
