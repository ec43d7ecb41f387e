"""The tensor of mechanical dispersion in each cell, from the specific discharge there."""

from typing import Any

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.jets import inverse_root, put, take
from gwcv.simulators.builtin.numerics.lanes import blocks, packed, zeros

# The axes of each of the tensor's six components, in the order in which they are stored.
PAIRS = (0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)


class Dispersivities:
    """One run's dispersivities. `values` has all five of `Ellipsoids` in turn, for every cell."""

    def __init__(self, values: Dual) -> None:
        self._values, self._size = values, len(values.value) // 5
        self._packed: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def tensor(self, discharge: Dual) -> Dual:
        """Return each component in every cell, times the porosity, given x, y and z in turn."""
        found, values = np.empty(len(PAIRS) * self._size), self._values
        sloped = values.slope if discharge.slope is None else discharge.slope
        if sloped is None:
            _fill(self._size, discharge.value, values.value, found)
            return Dual(found)
        slope = np.empty((len(found), sloped.shape[1]))
        for lanes in blocks(sloped.shape[1]):
            if lanes.start not in self._packed:
                self._packed[lanes.start] = _jets(values, lanes)
            block = zeros(len(found), width := lanes.stop - lanes.start)
            _fill(self._size, _jets(discharge, lanes), self._packed[lanes.start], (found, block))
            slope[:, lanes] = block["lanes"][:, :width]
        return Dual(found, slope)


def _jets(vector: Dual, lanes: slice) -> tuple[np.ndarray, np.ndarray]:
    if vector.slope is None:
        return vector.value, zeros(len(vector.value), lanes.stop - lanes.start)
    return vector.value, packed(vector.slope[:, lanes])


@compiled
def _fill(size: int, discharge: Any, dispersivities: Any, tensor: Any) -> None:
    for i in range(size):
        x, y, z = take(discharge, i), take(discharge, size + i), take(discharge, 2 * size + i)
        along, beside = take(dispersivities, i), take(dispersivities, size + i)
        above = take(dispersivities, 2 * size + i)
        xx, yy, zz = x * x, y * y, z * z
        square = xx + yy + zz
        per_speed = inverse_root(square)
        # As the flow steepens, the dispersivities turn into those for vertical flow.
        steepness = zz * (per_speed * per_speed)
        along = along + (take(dispersivities, 3 * size + i) - along) * steepness
        least = above + (take(dispersivities, 4 * size + i) - above) * steepness
        everywhere = least * (square * per_speed)
        # The extra along the flow, and that along the level direction across it, which is (-y, x).
        lengthwise, sideways = (along - least) * per_speed, (beside - above) * per_speed
        put(tensor, i, everywhere + lengthwise * xx + sideways * yy)
        put(tensor, size + i, (lengthwise - sideways) * (x * y))
        put(tensor, 2 * size + i, lengthwise * (x * z))
        put(tensor, 3 * size + i, everywhere + lengthwise * yy + sideways * xx)
        put(tensor, 4 * size + i, lengthwise * (y * z))
        put(tensor, 5 * size + i, everywhere + lengthwise * zz)
