"""Dispersion on any mesh, from a tensor at the centre of each cell.

Through a face, the two half cells conduct in series, as in MODFLOW 6 without XT3D. The cross terms
are close to XT3D's but not the same, so they serve only to guide the real program.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from gwcv.aquifer.cells import Cells
from gwcv.aquifer.dual import Dual, Duals, joined
from gwcv.aquifer.properties import evaluated
from gwcv.aquifer.transport import Ellipsoids
from gwcv.simulators.builtin.numerics.stencils import stencil
from gwcv.simulators.builtin.transport.compass import compass, normals
from gwcv.simulators.builtin.transport.geometry import Faces

# The axes of each of a symmetric tensor's six components.
_PAIRS = list(combinations_with_replacement(range(3), 2))


class DispersiveFaces:
    """The operators that no property changes. `stencils` has one for each cross term."""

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
            for n, (i, j) in enumerate(_PAIRS)
        )
        return stencil(len(end), len(_PAIRS) * size, *terms)

    def _add_cross_terms(self, normal: np.ndarray, fall: sparse.csr_array) -> None:
        falls = [operator @ fall for operator in self.compass]
        level = np.array([self.links.vertical - normal[1], normal[0], 0 * normal[2]])
        for tangent in (level, np.cross(normal, level, axis=0)):
            for side, end in enumerate(self.ends):
                parts = (
                    sparse.diags_array(t) @ f[end] for t, f in zip(tangent, falls, strict=True)
                )
                along = sparse.csr_array(sum(parts))
                along.eliminate_zeros()
                if along.nnz:
                    self.stencils.append(along)
                    self.askew.append((side, self._component(end, tangent, normal)))


class Dispersion:
    """The dispersion that one flow field causes, when the cells have this saturated `thickness`."""

    def __init__(
        self, shape: DispersiveFaces, thickness: Dual, flow: Dual, properties: Duals
    ) -> None:
        self._shape, self._porosity, links = shape, properties["porosity"], shape.links
        self._dry = thickness.value <= 0
        vertical, wet = links.vertical, [thickness[end] for end in shape.ends]
        heights = [self._overlap(own, end) for own, end in zip(wet, shape.ends, strict=True)]
        height = (heights[0] + heights[1]) * 0.5
        if shape.given.upstream_faces:
            upstream = wet[0] * (flow.value > 0) + wet[1] * (flow.value <= 0)
            thins = shape.cells.thins[shape.ends].any(axis=0)
            height = upstream * thins + height * ~thins
        through = flow * (height.where(~vertical, 1.0) * links.width).power(-1)
        self._tensor = _tensor([through.mapped(o) for o in shape.compass], shape.given, properties)
        is_open = ~self._dry[shape.ends].any(axis=0)
        if shape.given.cross_terms:
            # XT3D measures the way down through whole cells.
            wet = [Dual(own) for own in shape.full[shape.ends]]
        else:
            # Nothing disperses across an air gap.
            is_open &= ~vertical | (wet[1].value >= shape.full[links.second] * (1 - 1e-12))
        self._areas = [own.where(~vertical, 1.0) * (links.width * is_open) for own in heights]
        self._per_length = [
            (own * 0.5).where(vertical, length).power(-1)
            for own, length in zip(wet, links.lengths, strict=True)
        ]

    def _overlap(self, wet: Dual, end: np.ndarray) -> Dual:
        """Return the wet height of each face, as the cell at one end has it."""
        shape, bottom = self._shape, self._shape.cells.bottom
        if (staggered := shape.links.staggered) is None:
            return wet
        sill = bottom[shape.ends].max(axis=0)
        most = (bottom + shape.full)[shape.ends].min(axis=0) - sill
        above = wet + (bottom[end] - sill)
        above = above.where(above.value < most, most)
        return above.where(staggered & (above.value > 0)) + wet * ~staggered

    def coefficients(self, diffusion: np.ndarray | None) -> list[Dual]:
        """Return each face's dispersive conductance, then its coefficient for each cross term."""
        shape, halves = self._shape, []
        for side, end in enumerate(shape.ends):
            own = self._tensor.mapped(shape.through[side])
            if diffusion is not None:
                own += self._porosity[end] * diffusion[end]
            halves.append(own * (self._areas[side] * self._per_length[side]))
        per_sum = (halves[0] + halves[1]).power(-1)
        # Each side counts for more as the other conducts better.
        shares = [half * per_sum for half in halves[::-1]]
        found = [halves[0] * shares[0]]
        for (side, part), along in zip(shape.askew, shape.stencils, strict=True):
            is_wet = abs(along) @ self._dry == 0
            found.append(self._tensor.mapped(part) * (shares[side] * self._areas[side] * is_wet))
        return found


def _tensor(discharge: list[Dual], given: Ellipsoids, properties: Duals) -> Dual:
    """Return each component of the mechanical dispersion in every cell, times the porosity."""
    along, beside, above, along_vertical, across_vertical = (
        evaluated(values, properties)
        for values in (
            given.along,
            given.beside,
            given.above,
            given.along_vertical,
            given.across_vertical,
        )
    )
    products = {(i, j): discharge[i] * discharge[j] for i, j in _PAIRS}
    square = products[0, 0] + products[1, 1] + products[2, 2]
    per_speed = square.power(-0.5)
    steepness = products[2, 2] * (per_speed * per_speed)
    along += (along_vertical - along) * steepness
    least = above + (across_vertical - above) * steepness
    lengthwise, sideways = (along - least) * per_speed, (beside - above) * per_speed
    found = {pair: lengthwise * product for pair, product in products.items()}
    everywhere = least * (square * per_speed)
    for axis in range(3):
        found[axis, axis] += everywhere
    # The level direction across the flow is (-y, x).
    found[0, 0] += sideways * products[1, 1]
    found[1, 1] += sideways * products[0, 0]
    found[0, 1] -= sideways * products[0, 1]
    return joined(list(found.values()))
