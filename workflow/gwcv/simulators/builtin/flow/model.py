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
from gwcv.simulators.builtin.flow.conductance import Conductances, UpstreamConductances
from gwcv.simulators.builtin.flow.drying import DryingNewton
from gwcv.simulators.builtin.flow.field import Exchange, FlowField
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.newton import Newton
from gwcv.simulators.builtin.flow.step import Equations, Stresses
from gwcv.simulators.builtin.flow.storage import Storage
from gwcv.simulators.builtin.flow.unknowns import Unknowns
from gwcv.simulators.builtin.numerics.stencils import into_cells


@dataclass(frozen=True)
class SolvedStep:
    """The state at the end of a step. Flows are worked out only if they are asked for.

    `fixed` marks the cells of each fixed-head boundary, by its label.
    """

    state: Dual
    equations: Equations
    fixed: Mapping[str, np.ndarray]

    @cached_property
    def head(self) -> Dual:
        """The head in every cell, dry or not."""
        return self.equations.head(self.state)

    @cached_property
    def dry(self) -> np.ndarray:
        return self._geometry.cells.are_dry(self.head.value)

    @cached_property
    def _flows(self) -> Dual:
        return self.equations.conductances.flows(self.head)

    @property
    def _geometry(self) -> FlowGeometry:
        return self.equations.conductances.geometry

    def _outward(self, label: str) -> np.ndarray:
        """Return 1 for a link from these fixed cells to a free one, and -1 for the reverse."""
        links, fixed = self._geometry.connections, self.fixed[label]
        free = self.equations.stresses.free
        outward = fixed[links.first] & free[links.second]
        return np.asarray(1.0 * outward - (free[links.first] & fixed[links.second]))

    def exchange(self, label: str, fixed_to_fixed: bool = False) -> Exchange:
        """Return a boundary's flows. Flow between fixed cells counts if the rules or caller say."""
        stresses = self.equations.acting(self.state)
        if term := stresses.terms.get(label):
            return Exchange(term.cells, term.inflow(self.head))
        if body := stresses.bodies.get(label):
            inflow, _ = body.term.balance(self.equations.body_state(body, self.state))
            return Exchange(body.cells, inflow * stresses.free[body.cells])
        shape, cells, flows = self._geometry, np.flatnonzero(self.fixed[label]), self._flows
        if not (fixed_to_fixed or shape.rules.counts_fixed_to_fixed):
            flows = flows * (self._outward(label) != 0)
        return Exchange(cells, flows.mapped(shape.net_outflow)[cells])

    def readings(self, label: str) -> Mapping[str, Dual]:
        """Return what a gauge can read of a water body, by name."""
        body = self.equations.stresses.bodies[label]
        return body.term.readings(self.equations.body_state(body, self.state))

    @property
    def _unfixed(self) -> list[str]:
        """The labels of the boundaries that fix no heads."""
        return [*self.equations.stresses.terms, *self.equations.stresses.bodies]

    @cached_property
    def field(self) -> FlowField:
        """The flows for transport, which always counts those between two fixed cells."""
        labels = *self._unfixed, *self.fixed
        exchanges = {label: self.exchange(label, fixed_to_fixed=True) for label in labels}
        equations, head = self.equations, self.head
        saturated = None if self._geometry.is_linear else self._geometry.saturated(head)
        return FlowField(self._flows, exchanges, equations.released(head), saturated, self.dry)

    def budget(self) -> dict[str, np.ndarray]:
        """Return the flows into the aquifer that a budget sorts, one by one, into in and out."""
        released = self.equations.released(self.head) or Dual(np.zeros(0))
        fixed = {label: self._flows.value * self._outward(label) for label in self.fixed}
        others = {label: self.exchange(label).inflow.value for label in self._unfixed}
        return {STORAGE: released.value, **fixed, **others}


@dataclass(frozen=True)
class _Stage:
    """A step before it is solved. The `held` unknowns have their `levels` throughout it."""

    conductances: Conductances
    storage: Storage | None
    stresses: Stresses
    length: float
    fixed: Mapping[str, np.ndarray]
    held: np.ndarray
    levels: Dual

    def equations(self, before: Dual) -> Equations:
        start = before if self.storage else None
        return Equations(self.conductances, self.storage, self.stresses, start, self.length)


class FlowSolver:
    """This solves one aquifer's flow, and holds the setup that all its runs share."""

    def __init__(self, aquifer: Aquifer) -> None:
        self._aquifer, self._geometry = aquifer, FlowGeometry(aquifer)
        self._unknowns, boundaries = Unknowns(aquifer), aquifer.boundaries
        self._is_linear = self._geometry.is_linear and all(
            boundary.is_linear for periods in boundaries.values() for boundary in periods
        )
        self._dries = bool(aquifer.rules.upstream) and self._geometry.has_water_table
        self.given_flows = {label for label, own in boundaries.items() if own[0].holds_over_step}

    def steps(self, properties: Duals) -> Iterator[SolvedStep]:
        """Solve each flow step in turn: first its state, then the slopes at that state."""
        method = DryingNewton if self._dries else Newton
        newton = method(self._geometry, self._unknowns, self._is_linear)
        steps = self._values({name: Dual(dual.value) for name, dual in properties.items()}, newton)
        if all(dual.slope is None for dual in properties.values()):
            return steps
        return self._slopes(properties, steps, newton)

    def _values(self, properties: Duals, newton: Newton) -> Iterator[SolvedStep]:
        state = Dual(self._unknowns.start)
        for stage in self._stages(properties):
            if stage:
                equations = stage.equations(state)
                guess = np.where(stage.held, stage.levels.value, state.value)
                state = Dual(newton.solved(equations, guess))
                equations.check(state)
                solved = SolvedStep(state, equations, stage.fixed)
            yield solved

    def _slopes(
        self, properties: Duals, steps: Iterator[SolvedStep], newton: Newton
    ) -> Iterator[SolvedStep]:
        state = Dual(self._unknowns.start)
        for stage, known in zip(self._stages(properties), steps, strict=True):
            if stage:
                equations = stage.equations(state)
                start = Dual(known.state.value, stage.levels.where(stage.held).slope)
                state = newton.slopes(known.equations, equations, start)
                solved = SolvedStep(state, equations, stage.fixed)
            yield solved

    def _stages(self, properties: Duals) -> Iterator[_Stage | None]:
        """Yield what is known of each step beforehand, or None if it repeats the one before."""
        aquifer, cells, geometry = self._aquifer, self._aquifer.cells, self._geometry
        conductances = (UpstreamConductances if self._dries else Conductances)(geometry, properties)
        is_steady = all(period.steady for period in aquifer.periods)
        storage = None if is_steady else Storage(geometry, properties, aquifer.properties)
        levels, owner = Dual(self._unknowns.start), np.full(len(cells), -1)
        for n, period in enumerate(aquifer.periods):
            settings = [periods[n] for periods in aquifer.fixed_heads.values()]
            if aquifer.rules.frees_fixed_heads:
                owner[:] = -1
            for number, setting in enumerate(settings):
                owner[setting.cells] = number
            free = cells.active & (owner < 0)
            fixed = {
                label: cells.active & (owner == k) for k, label in enumerate(aquifer.fixed_heads)
            }
            held = self._unknowns.held(free)
            moves = any(setting.end is not None or setting.later for setting in settings)
            changes = any(periods[n].later for periods in aquifer.boundaries.values())
            for step, (length, share) in enumerate(zip(period.steps, period.shares, strict=True)):
                if step == 0 or changes:
                    stresses = self._unknowns.stresses(n, step, properties, free)
                for setting in settings if step == 0 or moves else ():
                    now = setting.later[step - 1] if step and setting.later else setting
                    levels = _with_fixed(levels, now, properties, share)
                if step and period.steady and not (moves or changes):
                    yield None
                else:
                    own = None if period.steady else storage
                    yield _Stage(conductances, own, stresses, length, fixed, held, levels)


def _with_fixed(head: Dual, setting: FixedHeadSetting, properties: Duals, share: float) -> Dual:
    """Set the fixed heads as they stand after this share of their period."""
    if not len(setting.cells):
        return head
    level, others = evaluated(setting.start, properties), np.ones(len(head.value))
    if setting.end is not None:
        level += (evaluated(setting.end, properties) - level) * share
    others[setting.cells] = 0
    return head * others + into_cells(level, setting.cells, len(others))
