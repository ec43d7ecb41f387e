"""The flow along each connection, and the water that each cell releases from storage."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.properties import Property
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.numerics.stencils import into_cells


class Conductances:
    """The conductances of one run. `own` gives the cell of each value of each property.

    Each equation works on cells and then sums over a connection's two ends. With `by_end`, it
    gives the slopes by the two heads of each connection, as `EndSum` explains.
    """

    def __init__(
        self, geometry: FlowGeometry, properties: Duals, own: Mapping[str, Property]
    ) -> None:
        self.geometry, self._properties, self._own = geometry, properties, own
        self._resistivity = properties["conductivity"].power(-1)

    @cached_property
    def _anisotropy(self) -> Dual:
        return self._properties["anisotropy"].where(self.geometry.passes_vertically, 1.0)

    @cached_property
    def _leakance_resistance(self) -> Dual:
        shape = self.geometry
        full = (self._resistivity * shape.thickness).mapped(shape.upper.matrix + shape.lower.matrix)
        return (full * ~shape.bedded + shape.beds) * self._anisotropy[shape.connections.first]

    def _vertical_resistance(self, head: Dual | None, saturated: Dual, by_end: bool) -> Dual:
        shape, rules = self.geometry, self.geometry.rules
        if rules.by_leakance:
            return self._leakance_resistance
        resistivity = self._resistivity * self._anisotropy
        upper = lower = resistivity * shape.thickness
        if head and rules.vertical_thins:
            upper = resistivity * saturated
        if head and rules.limits_falling and rules.skips_drained:
            lower = lower * ~(shape.converts & (head.value < shape.cells.top))
        return shape.upper(upper, by_end) + shape.lower(lower, by_end) + shape.beds

    def _conductance(self, head: Dual | None, by_end: bool = False) -> Dual:
        shape = self.geometry
        saturated = shape.saturated(head) if head else Dual(shape.thickness)
        resistance = shape.sideways(self._resistivity * saturated.power(-1), by_end)
        if shape.is_layered:
            resistance += self._vertical_resistance(head, saturated, by_end)
        if shape.barriers:
            wet = saturated.where(saturated.value < shape.thickness, shape.thickness)
            resistance += shape.barriers(wet, by_end).power(-1)
        conductance = resistance.power(-1)
        return conductance if shape.open.all() else conductance * shape.open

    @cached_property
    def _confined_conductance(self) -> Dual:
        return self._conductance(None)

    def conductance(self, head: Dual, by_end: bool = False) -> Dual:
        """Return each connection's flow for a unit drop of head."""
        if self.geometry.has_water_table:
            return self._conductance(head, by_end)
        return self._confined_conductance

    def flows(self, head: Dual, by_end: bool = False) -> Dual:
        """Return the flow along each connection, from its first cell to its second."""
        shape = self.geometry
        drop = shape.drop(head, by_end)
        if shape.rules.limits_falling and shape.is_layered and not shape.is_linear:
            drop += shape.beneath(shape.below_top(head), by_end)
        return self.conductance(head, by_end) * drop

    @cached_property
    def _capacities(self) -> tuple[Dual, Dual]:
        """The volume stored for each unit of head above the top, and how much more below it."""
        shape, cells = self.geometry, self.geometry.cells
        elastic, drained = (
            into_cells(self._properties[name], self._own[name].cells, len(cells))
            if name in self._own
            else Dual(np.zeros(len(cells)))
            for name in ("specific_storage", "specific_yield")
        )
        unconverted = cells.yields & ~shape.converts
        above = (elastic * shape.thickness + drained * unconverted) * cells.area
        return above, drained * (cells.yields * cells.area) - above

    def released(self, before: Dual, head: Dual) -> Dual:
        """Return the volume that leaves each cell's storage as its head moves from `before`."""
        shape, (above, extra) = self.geometry, self._capacities
        volume = above * (before - head)
        if not shape.is_linear:
            volume += extra * (shape.below_top(before) - shape.below_top(head))
        return volume
