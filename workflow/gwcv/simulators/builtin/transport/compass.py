"""Recover a vector in each cell of any mesh from its components through the cell's faces.

The weights are those with which MODFLOW 6 finds specific discharge. They are exact for a uniform
field, and favour the faces that are near the cell's centre and square to the axis.
"""

import numpy as np
from scipy import sparse

from gwcv.aquifer.connections import Connections

# Smaller sines and cosines come from rounding.
_SLIGHT = 1e-15
# MODFLOW 6 divides by a determinant that is known to 1e-16, so a smaller one spoils the vector.
_LEAST_DETERMINANT = 1e-11


def normals(links: Connections, least: float = _SLIGHT) -> np.ndarray:
    """Return each face's unit normal from its first cell to its second, as [x y or z, face].

    A component that is below the `least` is taken as zero.
    """
    angle = np.zeros(len(links)) if links.angle is None else links.angle
    found = np.array([np.cos(angle), np.sin(angle), 0 * angle])
    found[:, links.vertical] = [[0], [0], [-1]]
    return np.where(np.abs(found) > least, found, 0.0)


def compass(links: Connections, reach: np.ndarray) -> sparse.csr_array:
    """Return the operator from the faces to all the cells' x components, then y, then z.

    `reach` holds the distances to each face from the two cells' centres, as [end, face].
    """
    cell, face = np.append(links.first, links.second), np.tile(np.arange(len(links)), 2)
    (x, y, z), determinant = _weights(links, reach, normals(links))
    # The margin makes sure that no cell passes `has_a_blind_cell` and is left without a vector.
    is_known = np.abs(determinant) > _LEAST_DETERMINANT / 100
    scale = np.divide(1, determinant, out=np.zeros(len(cell)), where=is_known)
    parts = [
        sparse.csr_array((w[w != 0], (cell[w != 0], face[w != 0])), (links.cell_count, len(links)))
        for w in (x * scale, y * scale, z)
    ]
    return sparse.vstack(parts, format="csr")


def has_a_blind_cell(links: Connections) -> bool:
    """Tell whether rounding decides MODFLOW 6's vector in some cell.

    It does if the cell has only one side face, or two that are nearly parallel.
    """
    determinant = _weights(links, links.lengths, normals(links, least=0.0))[1]
    return bool((np.abs(determinant) < _LEAST_DETERMINANT).any())


def _weights(
    links: Connections, reach: np.ndarray, normal: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each end of each face's weights in x, y and z, and the divisor of the first two."""
    cell, normal = np.append(links.first, links.second), np.tile(normal, 2)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, links.cell_count)[cell]

    def mean(along: np.ndarray) -> np.ndarray:
        remoteness = reach.ravel() * np.abs(along)
        weight = (total(remoteness) * (1 + 1e-10) - remoteness) * along
        whole = total(weight * along)
        return np.asarray(weight / np.where(whole > 0, whole, 1.0))

    x, y, z = map(mean, normal)
    # A face that is askew also shows some of the other component.
    y_in_x, x_in_y = total(x * normal[1]), total(y * normal[0])
    return [x - y_in_x * y, y - x_in_y * x, z], 1 - y_in_x * x_in_y
