"""Recover a vector in each cell of any mesh from its components through the cell's faces.

The weights are those with which MODFLOW 6 finds specific discharge. They are exact for a uniform
field, and favour the faces that are near the cell's centre and square to the axis.
"""

import numpy as np
from scipy import sparse

from gwcv.aquifer.connections import Connections

# Smaller sines and cosines come from rounding.
_SLIGHT = 1e-12


def normals(links: Connections) -> np.ndarray:
    """Return each face's unit normal from its first cell to its second, as [x y or z, face]."""
    angle = np.zeros(len(links)) if links.angle is None else links.angle
    found = np.array([np.cos(angle), np.sin(angle), 0 * angle])
    found[:, links.vertical] = [[0], [0], [-1]]
    return np.where(np.abs(found) > _SLIGHT, found, 0.0)


def compass(links: Connections, reach: np.ndarray) -> list[sparse.csr_array]:
    """Return the operators from the faces to the cells' x, y and z components.

    `reach` holds the distances to each face from the two cells' centres, as [end, face].
    """
    size, cell = links.cell_count, np.append(links.first, links.second)
    normal = np.tile(normals(links), 2)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, size)[cell]

    def mean(along: np.ndarray) -> np.ndarray:
        remoteness = reach.ravel() * np.abs(along)
        weight = (total(remoteness) * (1 + 1e-10) - remoteness) * along
        whole = total(weight * along)
        return np.asarray(weight / np.where(whole > 0, whole, 1.0))

    x, y, z = map(mean, normal)
    # A face that is askew also shows some of the other component.
    y_in_x, x_in_y = total(x * normal[1]), total(y * normal[0])
    # Parallel faces that are askew cannot tell the two apart, and then give neither.
    apart = 1 - y_in_x * x_in_y
    scale = np.divide(1, apart, out=np.zeros(len(apart)), where=np.abs(apart) > _SLIGHT)
    x, y = (x - y_in_x * y) * scale, (y - x_in_y * x) * scale
    face = np.tile(np.arange(len(links)), 2)
    return [
        sparse.csr_array((w[w != 0], (cell[w != 0], face[w != 0])), (size, len(links)))
        for w in (x, y, z)
    ]
