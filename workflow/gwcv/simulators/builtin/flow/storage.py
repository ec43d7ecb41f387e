"""The water that each cell releases from storage."""

from collections.abc import Callable, Mapping

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.properties import Property
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.saturation import released_volumes
from gwcv.simulators.builtin.numerics.stencils import into_cells


class Storage:
    """The storage of one run. `own` gives the cell of each value of each property."""

    def __init__(
        self, geometry: FlowGeometry, properties: Duals, own: Mapping[str, Property]
    ) -> None:
        cells, rules = geometry.cells, geometry.rules
        elastic, drained = (
            into_cells(properties[name], own[name].cells, len(cells))
            if name in own
            else Dual(np.zeros(len(cells)))
            for name in ("specific_storage", "specific_yield")
        )
        converts, never_full = geometry.converts & cells.yields, cells.yields & ~cells.converts
        self._elastic = elastic * (cells.thickness * cells.area)
        self._drained = drained * (cells.yields * cells.area)
        self._capacity = None if converts.any() else self._elastic + self._drained
        self._cells = np.array(
            [cells.bottom, cells.top, cells.thickness, converts / cells.thickness, never_full]
        )
        self._rules = (
            float(rules.upstream.smoothing if rules.upstream else 0),
            bool(rules.empties),
            rules.elastic == "saturated part",
            rules.elastic == "saturated share",
        )

    def since(self, before: Dual, scale: np.ndarray) -> Callable[[Dual], Dual]:
        """Return `scale` times the volume that has left each cell, as a function of its head."""
        if self._capacity:
            capacity = self._capacity * scale
            return lambda head: capacity * (before - head)
        elastic, drained = self._elastic * scale, self._drained * scale

        def released(head: Dual) -> Dual:
            inputs, found = (head, before, elastic, drained), np.empty((5, len(scale)))
            released_volumes(*(given.value for given in inputs), self._cells, self._rules, found)
            slope = None
            for n, given in enumerate(inputs, 1):
                if given.slope is not None:
                    part = given.slope * found[n, :, None]
                    slope = part if slope is None else np.add(slope, part, out=part)
            return Dual(found[0], slope)

        return released
