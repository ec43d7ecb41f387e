"""The flow along each connection, with conductances from both its cells or from upstream."""

from functools import cached_property

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.simulators.builtin.flow.averaging import averaged_resistance
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.saturation import saturated_shares, upstream_flows
from gwcv.simulators.builtin.numerics.stencils import at_ends


class Conductances:
    """The conductances of one run, which follow the saturated thickness of both cells.

    Each equation works on cells and then sums over a connection's two ends. With `by_end`, it
    gives the slopes by the two heads of each connection, as `EndSum` explains.
    """

    def __init__(self, geometry: FlowGeometry, properties: Duals) -> None:
        self.geometry, self._properties = geometry, properties
        self._resistivity = properties["conductivity"].power(-1)

    @cached_property
    def _anisotropy(self) -> Dual:
        return self._properties["anisotropy"].where(self.geometry.passes_vertically, 1.0)

    @cached_property
    def _vertical_resistivity(self) -> Dual:
        return self._resistivity * self._anisotropy

    @cached_property
    def _full_vertical_resistance(self) -> Dual:
        shape = self.geometry
        if shape.rules.by_leakance:
            full = self._resistivity * shape.thickness
            halves = full.mapped(shape.upper.matrix + shape.lower.matrix) * ~shape.bedded
            return (halves + shape.beds) * self._anisotropy[shape.connections.first]
        full = self._vertical_resistivity * shape.thickness
        return shape.upper(full) + shape.lower(full) + shape.beds

    def _vertical_resistance(self, head: Dual | None, saturated: Dual, by_end: bool) -> Dual:
        shape, rules = self.geometry, self.geometry.rules
        if not head or rules.by_leakance or not (rules.vertical_thins or rules.skips_drained):
            return self._full_vertical_resistance
        upper = lower = self._vertical_resistivity * shape.thickness
        if rules.vertical_thins:
            upper = self._vertical_resistivity * saturated
        if rules.skips_drained:
            lower = lower * ~shape.drained(head.value)
        return shape.upper(upper, by_end) + shape.lower(lower, by_end) + shape.beds

    def _conductance(self, head: Dual | None, saturated: Dual, by_end: bool = False) -> Dual:
        """Return the conductances of cells that are `saturated` to these depths."""
        shape, is_open = self.geometry, self.geometry.open
        resistance = shape.sideways(self._resistivity * saturated.power(-1), by_end)
        if len(shape.averaged):
            conductivity = self._properties["conductivity"]
            resistance += averaged_resistance(shape, conductivity, saturated, by_end)
            # Water below the sill of a staggered face cannot cross it.
            is_open = is_open & (shape.connections.vertical | (resistance.value > 0))
        if shape.is_layered:
            resistance += self._vertical_resistance(head, saturated, by_end)
        if shape.barriers:
            full = shape.cells.thickness
            by_thickness = shape.rules.upstream and shape.rules.upstream.by_thickness
            wet = saturated.where(shape.thins & (by_thickness or saturated.value < full), full)
            resistance += shape.barriers(wet, by_end).power(-1)
        conductance = resistance.power(-1)
        return conductance if is_open.all() else conductance * is_open

    @cached_property
    def _full(self) -> Dual:
        """The conductances between cells that are full of water."""
        return self._conductance(None, Dual(self.geometry.thickness))

    @cached_property
    def grip(self) -> np.ndarray:
        """The sum of each cell's conductances when it and its neighbours are full."""
        return abs(self.geometry.net_outflow) @ self._full.value

    def _at(self, head: Dual, by_end: bool = False) -> Dual:
        if self.geometry.has_water_table:
            return self._conductance(head, self.geometry.saturated(head), by_end)
        return self._full

    def _drop(self, head: Dual, by_end: bool = False) -> Dual:
        shape, rules = self.geometry, self.geometry.rules
        drop = shape.drop(head, by_end)
        if not (rules.limits_falling and shape.is_layered and not shape.is_linear):
            return drop
        cells, (upper, lower) = shape.cells, shape.ends
        falls = shape.connections.vertical & shape.drained(head.value)[lower]
        base = cells.bottom[upper] if rules.perches else cells.top[lower]
        return drop + (shape.second(head, by_end) - base) * falls

    def flows(self, head: Dual, by_end: bool = False) -> Dual:
        """Return the flow along each connection, from its first cell to its second."""
        return self._at(head, by_end) * self._drop(head, by_end)

    def outflow(self, head: Dual) -> Dual:
        """Return the net flow from each cell to its neighbours."""
        return self.flows(head).mapped(self.geometry.net_outflow)

    def linearised(self, head: np.ndarray, lagged: bool) -> tuple[np.ndarray, ...]:
        """Return the `outflow`, and how each connection's flow follows its first and second head.

        If the conductances are `lagged`, the matrix leaves out what MODFLOW's own does.
        """
        shape = self.geometry
        by_own_head = Dual(head, np.ones((len(head), 1)))
        if shape.is_linear or (lagged and not shape.rules.perches):
            conductance = self._at(Dual(head)).value
            flows, slopes = conductance * self._drop(Dual(head)).value, (conductance, -conductance)
            return shape.net_outflow @ flows, *slopes
        conductances = self._at(Dual(head) if lagged else by_own_head, by_end=True)
        found = conductances * self._drop(by_own_head, by_end=True)
        return shape.net_outflow @ found.value, *np.asarray(found.slope).T

    def saturated(self, head: Dual) -> Dual:
        """Return each cell's saturated thickness."""
        return self.geometry.saturated(head)


class UpstreamConductances(Conductances):
    """The conductances of one run under the Newton formulation, which `Upstream` describes."""

    def __init__(self, geometry: FlowGeometry, properties: Duals) -> None:
        super().__init__(geometry, properties)
        assert geometry.rules.upstream
        self._smoothing, thins = geometry.rules.upstream.smoothing, geometry.thins
        self._per_thickness = thins / geometry.thickness
        self._scale = np.where(thins & geometry.rules.upstream.by_thickness, geometry.thickness, 1)
        self._is_weighted = ~geometry.connections.vertical

    @cached_property
    def _full(self) -> Dual:
        return self._conductance(None, Dual(self.geometry.thickness / self._scale))

    def _shares(self, head: np.ndarray) -> np.ndarray:
        found, bottom = np.empty((2, len(head))), self.geometry.cells.bottom
        saturated_shares(head, bottom, self._per_thickness, self._smoothing, found)
        return found

    def _flows(self, head: np.ndarray, conductance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, outflow = np.empty((3, len(conductance))), np.zeros(len(head))
        weights, ends = self._shares(head) * self._scale, self.geometry.ends
        upstream_flows(head, weights, ends, self._is_weighted, conductance, found, outflow)
        return found, outflow

    def flows(self, head: Dual, by_end: bool = False) -> Dual:
        (unit, by_first, by_second), _ = self._flows(head.value, np.ones(len(self._is_weighted)))
        if head.slope is None:
            return self._full * unit
        by_head = at_ends(self.geometry.connections, by_first, by_second)
        return self._full * Dual(unit, by_head @ head.slope)

    def linearised(self, head: np.ndarray, lagged: bool) -> tuple[np.ndarray, ...]:
        (_, by_first, by_second), outflow = self._flows(head, self._full.value)
        return outflow, by_first, by_second

    def saturated(self, head: Dual) -> Dual:
        return head.chained(*self._shares(head.value) * self.geometry.thickness)
