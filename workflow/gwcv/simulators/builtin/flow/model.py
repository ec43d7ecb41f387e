"""Groundwater flow through an aquifer's periods, one time step after another."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np

from gwcv.aquifer.boundaries import FixedHeadSetting
from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outputs import STORAGE
from gwcv.aquifer.properties import evaluated
from gwcv.execution.records import fingerprint
from gwcv.simulators.builtin.flow.conductance import Conductances, UpstreamConductances
from gwcv.simulators.builtin.flow.drying import DryingNewton
from gwcv.simulators.builtin.flow.field import Exchange, FlowField
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.head_solver import PreparedMatrix
from gwcv.simulators.builtin.flow.newton import Newton
from gwcv.simulators.builtin.flow.slopes import (
    OneStepSlopeSolver,
    Responses,
    SlopeSolver,
    goes_backwards,
)
from gwcv.simulators.builtin.flow.step import Equations, Stresses
from gwcv.simulators.builtin.flow.storage import Storage
from gwcv.simulators.builtin.flow.unknowns import Unknowns
from gwcv.simulators.builtin.numerics.lanes import blocks
from gwcv.simulators.builtin.numerics.recent import Recent
from gwcv.simulators.builtin.numerics.stencils import into_cells

# The latest runs keep at most this many heads between them, for the slopes that may follow.
_KEPT_HEADS = 8_000_000
# An array takes the room of about this many numbers besides its own.
_OVERHEAD = 100
# A fit keeps the heads of this many runs.
_KEPT_RUNS = 3
# The error that iteration may leave in slopes, as a share of the largest: in general, and in a fit.
_SLOPE_ERROR, _FIT_SLOPE_ERROR = 1e-6, 1e-4
# A rough fit may leave this error in its slopes, and this many times the usual in linear flow.
_ROUGH_SLOPE_ERROR, _ROUGH_LEEWAY = 3e-3, 100.0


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
            inflow = body.term.reported(self.equations.body_state(body, self.state))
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
    """This `step` of a period, before it is solved. The `held` cells keep their `levels`."""

    conductances: Conductances
    storage: Storage | None
    stresses: Stresses
    length: float
    fixed: Mapping[str, np.ndarray]
    held: np.ndarray
    levels: Dual
    step: int

    def holding(self, state: np.ndarray) -> np.ndarray:
        """Return a copy of the state with the held cells at their levels."""
        state = state.copy()
        state[self.held] = self.levels.value
        return state

    def equations(self, before: Dual) -> Equations:
        start = before if self.storage else None
        return Equations(self.conductances, self.storage, self.stresses, start, self.length)


@dataclass(frozen=True)
class _Guide:
    """What a fit's last run passes on: each step's state, and the matrix of the first."""

    states: Sequence[np.ndarray] = ()
    matrix: PreparedMatrix | None = None


class FlowSolver:
    """This solves one aquifer's flow, and holds the setup that all its runs share."""

    def __init__(self, aquifer: Aquifer) -> None:
        self._aquifer, self._geometry = aquifer, FlowGeometry(aquifer)
        self._unknowns, boundaries = Unknowns(aquifer), aquifer.boundaries
        self.is_linear = self._geometry.is_linear and all(
            boundary.is_linear for periods in boundaries.values() for boundary in periods
        )
        self._dries = bool(aquifer.rules.upstream) and self._geometry.has_water_table
        self.given_flows = {label for label, own in boundaries.items() if own[0].holds_over_step}
        # Where no cell thins, successive steps of one length mostly have one matrix.
        lengths = np.concatenate(
            [p.steps[:1] * 0 if p.steady else p.steps for p in aquifer.periods]
        )
        matrices = 1 + int(np.count_nonzero(np.diff(lengths)))
        self._uses = len(lengths) // matrices if self._geometry.is_linear else 1
        self._size = (len(self._unknowns.start) + _OVERHEAD) * len(lengths)
        settings = (own for periods in aquifer.fixed_heads.values() for own in periods)
        fixed = [np.zeros(0, int), *(setting.cells for setting in settings)]
        self._ever_fixed = np.unique(np.concatenate(fixed))
        self._has_bodies = len(self._unknowns.start) > len(aquifer.cells)
        self._recent = Recent[list[np.ndarray]](_KEPT_HEADS)
        # A solver that fits share takes no guess, so that no fit depends on what runs beside it.
        self._guide, self._is_guided = _Guide(), False
        self._slope_error, self._leeway = _SLOPE_ERROR, 1.0
        self._responses: Responses | None = None

    def for_one_fit(self, rough: bool = False) -> "FlowSolver":
        """Return a solver with this setup and a memory of its own, whose runs guide each other."""
        own = copy(self)
        own._recent = Recent(min(_KEPT_RUNS * self._size, _KEPT_HEADS))
        own._guide, own._responses, own._is_guided = _Guide(), None, True
        own._slope_error = _ROUGH_SLOPE_ERROR if rough else _FIT_SLOPE_ERROR
        own._leeway = _ROUGH_LEEWAY if rough else 1.0
        return own

    def _newton(self, directions: int = 0) -> Newton:
        """Return a solver for a run, or else for the slopes along this many directions."""
        method = DryingNewton if self._dries else Newton
        uses = self._uses * max(len(blocks(directions)), 1)
        error = self._slope_error if directions else 0.0
        newton = method(self._geometry, self._unknowns, self.is_linear, uses, error)
        newton.latest, newton.leeway = self._guide.matrix, self._leeway
        return newton

    def is_worth_running(self, properties: Duals) -> bool:
        """Tell whether a run with these properties is not kept, but would be if it were made."""
        return self._size <= _KEPT_HEADS and not self._recent.found(_inputs(properties))

    def shared_slopes(
        self, last: int, directions: int, watched: np.ndarray | None
    ) -> SlopeSolver | None:
        """Return a solver that all the passes of a Jacobian can share, if only one step is solved.

        The Jacobian needs no step after the `last`, and no slopes but those of any `watched` heads.
        """
        first = self._aquifer.periods[0]
        if last and not (last < len(first.steps) and first.steady and not any(self._varies(0))):
            return None
        size = len(self._unknowns.start)
        if watched is None or not goes_backwards(len(watched), directions, size):
            return OneStepSlopeSolver(self._newton(directions), None)
        responses = self._responses
        if not (responses and np.array_equal(responses.cells, watched)):
            responses = Responses(watched)
        self._responses = responses if self._is_guided else None
        return OneStepSlopeSolver(self._newton(len(watched)), responses)

    def steps(self, properties: Duals, solver: SlopeSolver | None = None) -> Iterator[SolvedStep]:
        """Solve each flow step in turn: first its state, then the slopes at that state."""
        values = {name: Dual(dual.value) for name, dual in properties.items()}
        widths = [dual.slope.shape[1] for dual in properties.values() if dual.slope is not None]
        if not widths:
            return self._kept(values)
        # The slopes share nothing with the run but its states, and change nothing that is kept, so
        # passes can go in any order. A run that stopped short is solved again from the start.
        known = tuple(self._recent.found(_inputs(values)) or ())
        recalled = islice(self._values(values, self._newton(), known), len(known))
        steps = chain(recalled, islice(self._values(values, self._newton()), len(known), None))
        solver = solver or SlopeSolver(self._newton(widths[0]))
        return self._slopes(properties, steps, solver)

    def _kept(self, properties: Duals) -> Iterator[SolvedStep]:
        """Solve each step, and keep its state for the slopes and the runs that may follow."""
        states, newton = list[np.ndarray](), self._newton()
        for step in self._values(properties, newton):
            if self._size <= _KEPT_HEADS:
                if not states:
                    self._recent.keep(_inputs(properties), states, self._size)
                    self._guide = _Guide(states, newton.latest) if self._is_guided else self._guide
                states.append(step.state.value)
            yield step

    def _values(
        self, properties: Duals, newton: Newton, known: Sequence[np.ndarray] = ()
    ) -> Iterator[SolvedStep]:
        """Yield each step with its `known` state, or else solve it and check it."""
        state = before = self._unknowns.start
        guide = [state, state, *self._guide.states]
        for n, stage in enumerate(self._stages(properties)):
            if stage:
                equations, own = stage.equations(Dual(state)), (before, state)
                if known:
                    found = known[n]
                else:
                    found = _solved(newton, stage, equations, own, guide[n : n + 3])
                    self._check(equations, Dual(found))
                before, state = state, found
                solved = SolvedStep(Dual(state), equations, stage.fixed)
            yield solved

    def _check(self, equations: Equations, state: Dual) -> None:
        equations.check(state)
        if rival := equations.rival(state):
            rival.check(Dual(self._newton().solved(rival, state.value)))

    def _slopes(
        self, properties: Duals, steps: Iterator[SolvedStep], solver: SlopeSolver
    ) -> Iterator[SolvedStep]:
        state = Dual(self._unknowns.start)
        for stage, known in zip(self._stages(properties), steps, strict=True):
            if stage:
                equations = stage.equations(state)
                state = solver.sloped(
                    known.equations, equations, known.state.value, stage.held, stage.levels
                )
                solved = SolvedStep(state, equations, stage.fixed)
            yield solved

    def _varies(self, period: int) -> tuple[bool, bool]:
        """Tell whether the fixed heads change within a period, and whether other boundaries do."""
        settings = (periods[period] for periods in self._aquifer.fixed_heads.values())
        moves = any(setting.end is not None or setting.later for setting in settings)
        return moves, any(periods[period].later for periods in self._aquifer.boundaries.values())

    def _stages(self, properties: Duals) -> Iterator[_Stage | None]:
        """Yield what is known of each step beforehand, or None if it repeats the one before."""
        aquifer, cells, geometry = self._aquifer, self._aquifer.cells, self._geometry
        conductances = (UpstreamConductances if self._dries else Conductances)(geometry, properties)
        is_steady = all(period.steady for period in aquifer.periods)
        storage = None if is_steady else Storage(geometry, properties, aquifer.properties)
        if storage and storage.is_nil and not self._has_bodies:
            # With nowhere to store water, a transient period is as good as a steady one.
            storage = None
        ever, owner = self._ever_fixed, np.full(len(cells), -1)
        levels = Dual(self._unknowns.start[ever])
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
            held, own = np.flatnonzero(~free[ever]), None if period.steady else storage
            moves, changes = self._varies(n)
            stresses: Stresses | None = None
            for step, (length, share) in enumerate(zip(period.steps, period.shares, strict=True)):
                if stresses is None or changes:
                    stresses = self._unknowns.stresses(n, step, properties, free, stresses)
                for setting in settings if step == 0 or moves else ():
                    now = setting.later[step - 1] if step and setting.later else setting
                    levels = _with_fixed(levels, ever, now, properties, share)
                if step and not (own or moves or changes):
                    yield None
                else:
                    yield _Stage(
                        conductances, own, stresses, length, fixed, ever[held], levels[held], step
                    )


def _solved(
    newton: Newton,
    stage: _Stage,
    equations: Equations,
    own: tuple[np.ndarray, np.ndarray],
    guide: Sequence[np.ndarray],
) -> np.ndarray:
    """Solve a step, given this run's last two states, and another's with the one that followed."""
    before, state = own
    # The heads jump when the stresses change, so a period's first move says nothing of the next.
    trend = state - before if stage.step > 1 else None
    if len(guide) == 3:
        guess = guide[2]
        if stage.storage:
            move = guide[2] - guide[1]
            if trend is not None:
                move += trend - (guide[1] - guide[0])
            guess = newton.carried_on(state, move)
        if (found := newton.from_guess(equations, stage.holding(guess))) is not None:
            return found
    guess = state if trend is None else newton.carried_on(state, trend)
    return newton.solved(equations, stage.holding(guess))


def _inputs(properties: Duals) -> str:
    """Return the key under which the heads of a run with these properties are kept."""
    return fingerprint(tuple(properties[name].value for name in sorted(properties)))


def _with_fixed(
    head: Dual, cells: np.ndarray, setting: FixedHeadSetting, properties: Duals, share: float
) -> Dual:
    """Set the fixed heads among these sorted cells, as they stand after a share of their period."""
    if not len(setting.cells):
        return head
    level, others = evaluated(setting.start, properties), np.ones(len(cells))
    if setting.end is not None:
        level += (evaluated(setting.end, properties) - level) * share
    others[places := np.searchsorted(cells, setting.cells)] = 0
    return head * others + into_cells(level, places, len(cells))
