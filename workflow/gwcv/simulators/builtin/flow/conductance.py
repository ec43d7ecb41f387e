"""The flow along each connection, with conductances from both its cells or from upstream."""

from functools import cached_property

import numpy as np

from gwcv.aquifer.dual import Dual, Duals, joined
from gwcv.simulators.builtin.flow.averaging import averaged_resistance
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.saturation import resisted_flows, saturated_shares, upstream_flows
from gwcv.simulators.builtin.numerics.stencils import EndSum, at_end
from gwcv.simulators.builtin.numerics.tally import Tally

_PROPERTIES = "conductivity", "anisotropy"


class Conductances:
    """The conductances of one run, which follow the saturated thickness of both cells.

    Each equation works on cells and then sums over a connection's two ends. With `by_end`, it
    gives the slopes by the two heads of each connection, as `EndSum` explains. If the whole is made
    `by_end`, the slopes are by a property of the two cells instead.
    """

    def __init__(self, geometry: FlowGeometry, properties: Duals, by_end: bool = False) -> None:
        self.geometry, self._properties, self._by_end = geometry, properties, by_end

    @cached_property
    def _resistivity(self) -> Dual:
        return self._properties["conductivity"].power(-1)

    @cached_property
    def _causes(self) -> list[tuple[Dual, slice, "Conductances"]]:
        """Each property with slopes, the lanes that hold them, and conductances `by_end` for it."""
        plain, found = {name: Dual(self._properties[name].value) for name in _PROPERTIES}, []
        for name in _PROPERTIES:
            cause = self._properties[name]
            if cause.slope is not None and len(lanes := np.flatnonzero(cause.slope.any(axis=0))):
                unit = Dual(cause.value, np.ones((len(cause.value), 1)))
                own = type(self)(self.geometry, plain | {name: unit}, by_end=True)
                found.append((cause, slice(int(lanes[0]), int(lanes[-1]) + 1), own))
        return found

    @cached_property
    def _anisotropy(self) -> Dual:
        return self._properties["anisotropy"].where(self.geometry.passes_vertically, 1.0)

    @cached_property
    def _vertical_resistivity(self) -> Dual:
        return self._resistivity * self._anisotropy

    @cached_property
    def _full_depth(self) -> Dual:
        """Each full cell's vertical resistivity times its thickness."""
        return self._vertical_resistivity * self.geometry.thickness

    @cached_property
    def _leakance_resistance(self) -> Dual:
        shape = self.geometry
        halves = shape.vertical_halves(self._resistivity * shape.thickness, self._by_end)
        anisotropy = at_end(self._anisotropy, shape.ends, 0, self._by_end)
        return (halves * ~shape.bedded + shape.beds) * anisotropy

    def _halves(self, head: Dual | None, saturated: Dual, by_end: bool) -> Dual:
        shape, rules = self.geometry, self.geometry.rules
        sideways = self._resistivity * saturated.power(-1)
        if not shape.has_three_sets:
            halves = shape.halves(sideways, by_end)
            return halves + self._leakance_resistance if shape.is_layered else halves
        upper = lower = self._full_depth
        if head and rules.vertical_thins:
            upper = self._vertical_resistivity * saturated
        if head and rules.skips_drained:
            lower = lower * ~shape.drained(head.value)
        halves = shape.halves(joined([sideways, upper, lower]), by_end)
        return halves + shape.beds if shape.has_beds else halves

    def _resistance(self, head: Dual | None, saturated: Dual, by_end: bool = False) -> Dual:
        """Return the resistances of cells `saturated` to these depths. Zero stands for no way."""
        shape, is_open = self.geometry, self.geometry.open
        resistance = self._halves(head, saturated, by_end)
        if len(shape.averaged):
            conductivity = self._properties["conductivity"]
            resistance += averaged_resistance(shape, conductivity, saturated, by_end)
            # Water below the sill of a staggered face cannot cross it.
            is_open = is_open & (shape.connections.vertical | (resistance.value > 0))
        if shape.barriers:
            full = shape.cells.thickness
            by_thickness = shape.rules.upstream and shape.rules.upstream.by_thickness
            wet = saturated.where(shape.thins & (by_thickness or saturated.value < full), full)
            resistance += shape.barriers(wet, by_end).power(-1)
        return resistance * is_open if shape.has_closed or len(shape.averaged) else resistance

    @cached_property
    def _full(self) -> Dual:
        """The resistances between cells that are full of water."""
        return self._resistance(None, Dual(self.geometry.thickness), self._by_end)

    @cached_property
    def _full_conductance(self) -> np.ndarray:
        return Dual(self._full.value).power(-1).value

    @cached_property
    def grip(self) -> np.ndarray:
        """The sum of each cell's conductances when it and its neighbours are full."""
        ends, size = self.geometry.ends, len(self.geometry.cells)
        return np.bincount(ends.ravel(), np.tile(self._full_conductance, 2), size)

    def _at(self, head: Dual, by_end: bool = False) -> Dual:
        if self.geometry.has_water_table:
            return self._resistance(head, self.geometry.saturated(head), by_end)
        return self._full

    def _flows(
        self, head: np.ndarray, resistance: np.ndarray, by_end: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the flows with their derivatives by the two heads, and each cell's outflow."""
        shape, found, outflow = self.geometry, np.empty((3, len(resistance))), np.zeros(len(head))
        falling = shape.brink, shape.landing
        resisted_flows(head, shape.ends, resistance, by_end, falling, found, outflow)
        return found, outflow

    def flows(self, head: Dual) -> Dual:
        """Return the flow along each connection, from its first cell to its second."""
        resistance = self._at(head)
        found, _ = self._flows(head.value, resistance.value)
        flows = Dual(found[0])
        if resistance.slope is not None:
            flows = resistance.chained(found[0], _by_resistance(found[0], resistance))
        if head.slope is not None:
            by_head = EndSum(self.geometry.ends, found[1:], len(head.value)).matrix
            flows += Dual(np.zeros(len(flows.value)), by_head @ head.slope)
        return flows

    def feed(self, head: Dual, gains: Tally) -> None:
        """Add the net flow into each cell from its neighbours to the `gains`."""
        if head.slope is not None:
            gains.add(self.flows(head).mapped(-self.geometry.net_outflow))
            return
        # Slopes for every connection would be the largest arrays of all, so none is made.
        valued = self._causes[0][2] if self._causes else self
        resistance = valued._at(head, by_end=True)
        found, outflow = valued._flows(head.value, resistance.value)
        gains.add(Dual(-outflow))
        for cause, lanes, own in self._causes:
            by_end = (resistance if own is valued else own._at(head, by_end=True)).slope
            if by_end is not None:
                rates = by_end * _by_resistance(found[0], resistance)[:, None]
                gains.exchange(cause, lanes, self.geometry.ends, rates)

    def linearised(self, head: np.ndarray, lagged: bool) -> tuple[np.ndarray, ...]:
        """Return each cell's net outflow, and how each connection's flow follows its two heads.

        If the conductances are `lagged`, the matrix leaves out what MODFLOW's own does.
        """
        resistance = self._at(Dual(head, None if lagged else np.ones((len(head), 1))), by_end=True)
        (_, by_first, by_second), outflow = self._flows(head, resistance.value, resistance.slope)
        ignores_falls = lagged and not self.geometry.rules.perches
        return outflow, by_first, -by_first if ignores_falls else by_second


def _by_resistance(flow: np.ndarray, resistance: Dual) -> np.ndarray:
    return np.asarray(-flow * Dual(resistance.value).power(-1).value)


class UpstreamConductances(Conductances):
    """The conductances of one run under the Newton formulation, which `Upstream` describes."""

    def __init__(self, geometry: FlowGeometry, properties: Duals, by_end: bool = False) -> None:
        super().__init__(geometry, properties, by_end)
        assert geometry.rules.upstream
        self._smoothing, thins = geometry.rules.upstream.smoothing, geometry.thins
        self._per_thickness = thins / geometry.thickness
        self._scale = np.where(thins & geometry.rules.upstream.by_thickness, geometry.thickness, 1)
        self._is_weighted = ~geometry.connections.vertical

    @cached_property
    def _full(self) -> Dual:
        return self._resistance(None, Dual(self.geometry.thickness / self._scale), self._by_end)

    def _at(self, head: Dual, by_end: bool = False) -> Dual:
        return self._full

    def _flows(
        self, head: np.ndarray, resistance: np.ndarray, by_end: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        shape, found, outflow = self.geometry, np.empty((3, len(resistance))), np.zeros(len(head))
        weights, conductance = np.empty((2, len(head))), self._full_conductance
        saturated_shares(head, shape.cells.bottom, self._per_thickness, self._smoothing, weights)
        weights *= self._scale
        upstream_flows(head, weights, shape.ends, self._is_weighted, conductance, found, outflow)
        return found, outflow
