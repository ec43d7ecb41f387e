"""Dispersion on any mesh, from a tensor at the centre of each cell.

Through a face, the two half cells conduct in series, as in MODFLOW 6 without XT3D. The cross terms
are close to XT3D's but not the same, so they serve only to guide the real program.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from gwcv.aquifer.cells import Cells
from gwcv.aquifer.dual import Dual, Duals, joined
from gwcv.aquifer.properties import evaluated
from gwcv.aquifer.transport import Ellipsoids
from gwcv.simulators.builtin.numerics.stencils import stencil
from gwcv.simulators.builtin.transport.compass import compass, normals
from gwcv.simulators.builtin.transport.geometry import Faces
from gwcv.simulators.builtin.transport.tensor import PAIRS, Dispersivities


class DispersiveFaces:
    """The operators of dispersion that depend only on the mesh.

    `through` takes the tensors to their component across each face, for the cell on either side.
    `stencils` has the gradient along the faces for each cross term.
    """

    def __init__(
        self, faces: Faces, cells: Cells, given: Ellipsoids, thickness: np.ndarray
    ) -> None:
        self.faces, self.cells, self.given, self.full = faces, cells, given, thickness
        self.links = links = faces.links
        self.ends = np.array([links.first, links.second])
        x, y, z = np.diff(
            np.vstack([given.centres, cells.bottom + thickness / 2])[:, self.ends], axis=1
        )[:, 0]
        distance = np.sqrt(x**2 + y**2 + links.vertical * z**2)
        self.compass = compass(links, distance * [1 - faces.first_share, faces.first_share])
        normal = normals(links)
        self.through = [self._component(end, normal, normal) for end in self.ends]
        self.stencils: list[sparse.csr_array] = []
        # Each cross term uses the gradient at one end of the face, and a part of that end's tensor.
        self.askew: list[tuple[int, sparse.csr_array]] = []
        if given.cross_terms:
            self._add_cross_terms(normal, sparse.diags_array(1 / distance) @ faces.drop)

    def _component(
        self, end: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> sparse.csr_array:
        """Make the operator that takes these cells' tensors between two directions."""
        size = len(self.cells)
        terms = (
            (n * size + end, first[i] * second[j] + (i != j) * first[j] * second[i])
            for n, (i, j) in enumerate(PAIRS)
        )
        return stencil(len(end), len(PAIRS) * size, *terms)

    def _add_cross_terms(self, normal: np.ndarray, fall: sparse.csr_array) -> None:
        falls, size = self.compass @ fall, len(self.cells)
        level = np.array([self.links.vertical - normal[1], normal[0], 0 * normal[2]])
        for tangent in (level, np.cross(normal, level, axis=0)):
            for side, end in enumerate(self.ends):
                parts = (
                    sparse.diags_array(t) @ falls[n * size + end] for n, t in enumerate(tangent)
                )
                along = sparse.csr_array(sum(parts))
                along.eliminate_zeros()
                if along.nnz:
                    self.stencils.append(along)
                    self.askew.append((side, self._component(end, tangent, normal)))

    def dispersivities(self, properties: Duals) -> Dispersivities:
        given = self.given
        five = given.along, given.beside, given.above, given.along_vertical, given.across_vertical
        return Dispersivities(joined([evaluated(values, properties) for values in five]))

    @cached_property
    def when_full(self) -> "WetFaces":
        return WetFaces(self, Dual(self.full))


class WetFaces:
    """The sizes of the faces when the cells have this saturated `thickness`.

    `areas` holds each face's area as the cell on either side has it, and `grips` holds those areas
    over the distance from that cell's centre.
    """

    def __init__(self, shape: DispersiveFaces, thickness: Dual) -> None:
        self.shape, self.dry, links = shape, thickness.value <= 0, shape.links
        self._wet = wet = [thickness[end] for end in shape.ends]
        vertical = links.vertical
        heights = [self._overlap(own, end) for own, end in zip(wet, shape.ends, strict=True)]
        self._height = (heights[0] + heights[1]) * 0.5
        is_open = ~self.dry[shape.ends].any(axis=0)
        if shape.given.cross_terms:
            # XT3D measures the way down through whole cells.
            wet = [Dual(own) for own in shape.full[shape.ends]]
        else:
            # Nothing disperses across an air gap.
            is_open &= ~vertical | (wet[1].value >= shape.full[links.second] * (1 - 1e-12))
        self.areas = [own.where(~vertical, 1.0) * (links.width * is_open) for own in heights]
        self.grips = [
            area * (own * 0.5).where(vertical, length).power(-1)
            for area, own, length in zip(self.areas, wet, links.lengths, strict=True)
        ]

    def discharge(self, flow: Dual) -> Dual:
        """Return the specific discharge in every cell, along each axis in turn."""
        shape, height, links = self.shape, self._height, self.shape.links
        if shape.given.upstream_faces:
            upstream = self._wet[0] * (flow.value > 0) + self._wet[1] * (flow.value <= 0)
            thins = shape.cells.thins[shape.ends].any(axis=0)
            height = upstream * thins + height * ~thins
        area = height.where(~links.vertical, 1.0) * links.width
        return (flow * area.power(-1)).mapped(shape.compass)

    def _overlap(self, wet: Dual, end: np.ndarray) -> Dual:
        """Return the wet height of each face, as the cell at one end has it."""
        shape, bottom = self.shape, self.shape.cells.bottom
        if (staggered := shape.links.staggered) is None:
            return wet
        sill = bottom[shape.ends].max(axis=0)
        most = (bottom + shape.full)[shape.ends].min(axis=0) - sill
        above = wet + (bottom[end] - sill)
        above = above.where(above.value < most, most)
        return above.where(staggered & (above.value > 0)) + wet * ~staggered

    def coefficients(self, tensor: Dual, diffusion: Dual | None) -> list[Dual]:
        """Return each face's dispersive conductance, then its coefficient for each cross term.

        The `tensor` and the `diffusion` in each cell both include its porosity.
        """
        shape, halves = self.shape, []
        for end, through, grip in zip(shape.ends, shape.through, self.grips, strict=True):
            own = tensor.mapped(through)
            halves.append((own + diffusion[end] if diffusion else own) * grip)
        per_sum = (halves[0] + halves[1]).power(-1)
        # Each side counts for more as the other conducts better.
        share = halves[1] * per_sum
        found = [halves[0] * share]
        shares = [share, halves[0] * per_sum] if shape.askew else []
        for (side, part), along in zip(shape.askew, shape.stencils, strict=True):
            is_wet = abs(along) @ self.dry == 0
            found.append(tensor.mapped(part) * (shares[side] * self.areas[side] * is_wet))
        return found
