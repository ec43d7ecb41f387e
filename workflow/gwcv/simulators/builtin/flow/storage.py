"""The water that each cell releases from storage."""

from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.properties import Property
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.saturation import released_volumes
from gwcv.simulators.builtin.numerics.stencils import into_cells
from gwcv.simulators.builtin.numerics.tally import Tally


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

    @property
    def is_nil(self) -> bool:
        """Whether no cell can store any water, along any of the directions either."""
        parts = (part for own in (self._elastic, self._drained) for part in (own.value, own.slope))
        return not any(part is not None and part.any() for part in parts)

    def release(self, head: Dual, before: Dual, scale: np.ndarray, gains: Tally) -> None:
        """Add `scale` times the volume that has left each cell to the `gains`."""
        inputs: tuple[Dual, ...]
        if capacity := self._capacity:
            fall, inputs = before.value - head.value, (head, before, capacity)
            volume, *rates = capacity.value * fall, -capacity.value, capacity.value, fall
        else:
            inputs, found = (head, before, self._elastic, self._drained), np.empty((5, len(scale)))
            released_volumes(*(given.value for given in inputs), self._cells, self._rules, found)
            volume, *rates = found
        gains.add(Dual(volume * scale))
        for given, rate in zip(inputs, rates, strict=True):
            if given.slope is not None:
                gains.follow(given, rate * scale)
