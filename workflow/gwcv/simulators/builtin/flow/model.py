"""Groundwater flow through an aquifer's periods, one time step after another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.aquifer.boundaries import FixedHeadSetting
from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outputs import STORAGE
from gwcv.aquifer.properties import evaluated
from gwcv.simulators.builtin.flow.conductance import Conductances
from gwcv.simulators.builtin.flow.field import Exchange, FlowField
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.head_solver import HeadSolver
from gwcv.simulators.builtin.flow.step import BoundaryTerm, Equations, Newton
from gwcv.simulators.builtin.numerics.stencils import into_cells


@dataclass(frozen=True)
class SolvedStep:
    """The heads at the end of a step. Flows are worked out only if they are asked for.

    `fixed` marks the cells of each fixed-head boundary, by its label.
    """

    head: Dual
    equations: Equations
    fixed: Mapping[str, np.ndarray]

    @cached_property
    def _flows(self) -> Dual:
        return self.equations.conductances.flows(self.head)

    @property
    def _geometry(self) -> FlowGeometry:
        return self.equations.conductances.geometry

    def _outward(self, label: str) -> np.ndarray:
        """Return 1 for a link from these fixed cells to a free one, and -1 for the reverse."""
        links, free, fixed = self._geometry.connections, self.equations.free, self.fixed[label]
        outward = fixed[links.first] & free[links.second]
        return np.asarray(1.0 * outward - (free[links.first] & fixed[links.second]))

    def exchange(self, label: str, fixed_to_fixed: bool = False) -> Exchange:
        """Return a boundary's flows. Flow between fixed cells counts if the rules or caller say."""
        if term := self.equations.terms.get(label):
            return Exchange(term.cells, term.inflow(self.head))
        shape, cells, flows = self._geometry, np.flatnonzero(self.fixed[label]), self._flows
        if not (fixed_to_fixed or shape.rules.counts_fixed_to_fixed):
            flows = flows * (self._outward(label) != 0)
        return Exchange(cells, flows.mapped(shape.net_outflow)[cells])

    @cached_property
    def field(self) -> FlowField:
        """The flows for transport, which always counts those between two fixed cells."""
        labels = *self.equations.terms, *self.fixed
        exchanges = {label: self.exchange(label, fixed_to_fixed=True) for label in labels}
        saturated = None if self._geometry.is_linear else self._geometry.saturated(self.head)
        return FlowField(self._flows, exchanges, self.equations.released(self.head), saturated)

    def budget(self) -> dict[str, np.ndarray]:
        """Return the flows into the aquifer that a budget sorts, one by one, into in and out."""
        released = self.equations.released(self.head) or Dual(np.zeros(0))
        fixed = {label: self._flows.value * self._outward(label) for label in self.fixed}
        others = {label: self.exchange(label).inflow.value for label in self.equations.terms}
        return {STORAGE: released.value, **fixed, **others}


class FlowSolver:
    """This solves one aquifer's flow, and holds the setup that all its runs share."""

    def __init__(self, aquifer: Aquifer) -> None:
        self._aquifer, self._geometry = aquifer, FlowGeometry(aquifer)
        links, cells = aquifer.connections, np.arange(len(aquifer.cells))
        rows = np.concatenate([links.first, links.first, links.second, links.second, cells])
        columns = np.concatenate([links.first, links.second, links.first, links.second, cells])
        self._solver = HeadSolver(len(cells), rows, columns, links)
        firsts = {label: periods[0] for label, periods in aquifer.boundaries.items()}
        self._is_linear = self._geometry.is_linear and all(b.is_linear for b in firsts.values())
        self.given_flows = {label for label, boundary in firsts.items() if boundary.is_given}

    def steps(self, properties: Duals) -> Iterator[SolvedStep]:
        """Solve each flow step in turn: first its heads, then their slopes at those heads."""
        aquifer, cells = self._aquifer, self._aquifer.cells
        plain = {name: Dual(dual.value) for name, dual in properties.items()}
        sloped = any(dual.slope is not None for dual in properties.values())
        runs = (plain, properties) if sloped else (plain,)
        conductances = [Conductances(self._geometry, run, aquifer.properties) for run in runs]
        newton = Newton(self._geometry, self._solver, self._is_linear)
        head = Dual(np.where(cells.active, cells.starting_head, 0.0))
        owner, fixed_heads_vary = np.full(len(cells), -1), False
        for n, period in enumerate(aquifer.periods):
            settings = [periods[n] for periods in aquifer.fixed_heads.values()]
            for number, setting in enumerate(settings):
                owner[setting.cells] = number
            free = cells.active & (owner < 0)
            fixed = {
                label: cells.active & (owner == k) for k, label in enumerate(aquifer.fixed_heads)
            }
            terms = [self._terms(n, run, free) for run in runs]
            ramps = any(setting.end is not None for setting in settings)
            shares = np.cumsum(period.steps) / period.length if period.length else period.steps + 1
            for step, (length, share) in enumerate(zip(period.steps, shares, strict=True)):
                if step == 0 or ramps or not period.steady:
                    before = None if period.steady else head
                    # Only the slopes of fixed heads must be carried on. The rest are found afresh.
                    head = head if fixed_heads_vary else Dual(head.value)
                    for setting in settings if step == 0 or ramps else ():
                        head = _with_fixed(head, setting, properties, share)
                    fixed_heads_vary = head.slope is not None
                    old = before and Dual(before.value)
                    values = Equations(conductances[0], terms[0], free, old, length)
                    slopes = Equations(conductances[-1], terms[-1], free, before, length)
                    head = newton.solved(values, slopes if sloped else None, head)
                    solved = SolvedStep(head, slopes, fixed)
                yield solved

    def _terms(self, period: int, properties: Duals, free: np.ndarray) -> dict[str, BoundaryTerm]:
        area, boundaries = self._aquifer.cells.area, self._aquifer.boundaries.items()
        return {name: BoundaryTerm(own[period], properties, area, free) for name, own in boundaries}


def _with_fixed(head: Dual, setting: FixedHeadSetting, properties: Duals, share: float) -> Dual:
    """Set the fixed heads as they stand after this share of their period."""
    if not len(setting.cells):
        return head
    level, others = evaluated(setting.start, properties), np.ones(len(head.value))
    if setting.end is not None:
        level += (evaluated(setting.end, properties) - level) * share
    others[setting.cells] = 0
    return head * others + into_cells(level, setting.cells, len(others))
