"""The sizes of the cells that carry solute, and of the faces between them."""

from functools import cached_property

import numpy as np

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.dual import Dual, joined
from gwcv.simulators.builtin.numerics.stencils import at_ends
from gwcv.simulators.builtin.transport.axes import Axes


class Faces:
    """The `links` between the `active` cells, with operators that take the cells to be full.

    `mean` interpolates from the cells to the faces, with the weight `first_share` on the first.
    """

    def __init__(
        self, links: Connections, active: np.ndarray, area: np.ndarray, thickness: np.ndarray
    ) -> None:
        self.links, self.active, self.cell_area = links, active, area
        near, far = self.extents(Dual(np.where(thickness > 0, thickness, 1.0)))
        self.first_share = far.value / (near.value + far.value)
        self.mean = at_ends(links, self.first_share, 1 - self.first_share)
        self.drop = at_ends(links, 1.0, -1.0)
        self.net_outflow = self.drop.T

    def extents(self, thickness: Dual) -> tuple[Dual, Dual]:
        """Return the sizes of the first and second cells in the direction of each connection."""
        links, (near, far) = self.links, 2 * self.links.lengths
        upper, lower = thickness[links.first], thickness[links.second]
        return upper.where(links.vertical, near), lower.where(links.vertical, far)

    def upstream_shift(self, flow: np.ndarray) -> np.ndarray:
        """Return the share of the drop that turns a face's mean into its upstream cell's value."""
        return np.asarray((flow >= 0) - self.first_share)

    @cached_property
    def axes(self) -> Axes:
        """The rows and columns around each face. Only a lattice has them."""
        return Axes(self.links, self.active, self.first_share)


class WetCells:
    """The cells' volumes, and the faces' areas and distances, at one saturated thickness.

    Where thickness `varies`, `shift` is the weight that a face's first cell gains over its share
    when the cells are full.
    """

    def __init__(self, faces: Faces, thickness: Dual, varies: bool) -> None:
        self.faces, self.thickness, self.volume = faces, thickness, thickness * faces.cell_area
        near, far = faces.extents(thickness)
        self.distance = (near + far) * 0.5
        self.share = far * (near + far).power(-1)
        self.shift = self.share - faces.first_share if varies else None
        vertical, width = faces.links.vertical, faces.links.width
        self.area = thickness.mapped(faces.mean) * (width * ~vertical) + width * vertical
        self.per_area, self.per_distance = self.area.power(-1), self.distance.power(-1)

    def between(self, values: Dual) -> Dual:
        """Interpolate from the cells to the faces."""
        mean = values.mapped(self.faces.mean)
        return mean + self.shift * values.mapped(self.faces.drop) if self.shift else mean

    @cached_property
    def sizes(self) -> Dual:
        """The size of every cell along each axis of the lattice in turn."""
        return joined([self.thickness, Dual(self.faces.axes.plan_sizes.ravel())])

    @cached_property
    def per_span(self) -> list[Dual]:
        """For each sideways axis, one over the distance between the neighbours on either side."""
        return [self.sizes.mapped(span).power(-1) for span in self.faces.axes.sideways_spans]
