"""The water that each cell releases from storage."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.properties import Property
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.saturation import saturated_shares
from gwcv.simulators.builtin.numerics.stencils import into_cells


class Storage:
    """The storage of one run. `own` gives the cell of each value of each property."""

    def __init__(
        self, geometry: FlowGeometry, properties: Duals, own: Mapping[str, Property]
    ) -> None:
        self._cells, self._rules = cells, rules = geometry.cells, geometry.rules
        elastic, drained = (
            into_cells(properties[name], own[name].cells, len(cells))
            if name in own
            else Dual(np.zeros(len(cells)))
            for name in ("specific_storage", "specific_yield")
        )
        self._thickness, self._converts = cells.thickness, geometry.converts & cells.yields
        self._elastic = elastic * (self._thickness * cells.area)
        self._drained = drained * (cells.yields * cells.area)
        self._per_thickness = self._converts / self._thickness
        self._smoothing = rules.upstream.smoothing if rules.upstream else 0.0
        self._never_full = cells.yields & ~cells.converts

    def since(self, before: Dual, scale: np.ndarray) -> Callable[[Dual], Dual]:
        """Return `scale` times the volume that has left each cell, as a function of its head."""
        if not self._converts.any():
            capacity = self._capacity * scale
            return lambda head: capacity * (before - head)
        elastic, drained = self._elastic * scale, self._drained * scale
        released = partial(self._released, elastic, drained, self._levels(Dual(before.value)))
        if before.slope is None:
            return released
        # One slope goes through the equation, and the many of `before` are multiplied in once.
        levels = self._levels(Dual(before.value, np.ones((len(scale), 1))))

        def with_slopes(head: Dual) -> Dual:
            unit = self._released(
                Dual(elastic.value), Dual(drained.value), levels, Dual(head.value)
            )
            rate = np.asarray(unit.slope)[:, 0]
            return released(head) + before.chained(np.zeros(len(rate)), rate)

        return with_slopes

    @cached_property
    def _capacity(self) -> Dual:
        return self._elastic + self._drained

    def _released(self, elastic: Dual, drained: Dual, before: Sequence[Dual], head: Dual) -> Dual:
        (pressed, level, _), (now_pressed, now_level, share) = before, self._levels(head)
        relief = pressed - now_pressed
        if self._rules.elastic == "saturated share":
            relief *= share
        return elastic * relief + drained * (level - now_level)

    def _levels(self, head: Dual) -> tuple[Dual, Dual, Dual]:
        """Return the head that acts on specific storage, the water table and the wet share."""
        cells, converts, found = self._cells, self._converts, np.empty((2, len(head.value)))
        saturated_shares(head.value, cells.bottom, self._per_thickness, self._smoothing, found)
        share = head.chained(*found)
        if self._rules.empties:
            level = share * self._thickness
        else:
            level = head.where(self._never_full | (converts & (head.value < cells.top)), cells.top)
        if self._rules.elastic == "saturated part":
            return share * (head - cells.bottom - level * 0.5), level, share
        if self._rules.elastic == "saturated share":
            return head, level, share
        return head.where(~converts | (head.value >= cells.top), cells.top), level, share
