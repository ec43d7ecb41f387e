"""The built-in flow and transport behind the Simulator protocol."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from gwcv.aquifer.dual import Dual, Duals, joined
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outputs import STORAGE, Budget, Requests, Series
from gwcv.aquifer.properties import Properties, evaluated
from gwcv.aquifer.quantities import HEAD, Quantity, concentrations
from gwcv.aquifer.readings import Reading
from gwcv.aquifer.saving import SavedSteps, needed_steps
from gwcv.aquifer.timing import first_reaching, step_ends
from gwcv.errors import RunError
from gwcv.execution.cores import Cores, on_idle_cores
from gwcv.simulators.builtin.flow.model import FlowSolver, SolvedStep
from gwcv.simulators.builtin.flow.readings import StepReadings
from gwcv.simulators.builtin.flow.slopes import SlopeSolver
from gwcv.simulators.builtin.numerics.lanes import WIDE
from gwcv.simulators.builtin.numerics.stencils import into_cells
from gwcv.simulators.builtin.transport.model import SoluteSolver
from gwcv.simulators.probes import Probes
from gwcv.simulators.protocol import RunOutcome, Simulator

# Cells times directions in one pass, which bounds memory.
_SLOPE_BUDGET = 600_000
# Flow over many steps may take this many times more, since each pass prepares every step's matrix.
_MANY_STEPS = 2.7
# Reported values times directions in one pass, which bounds memory too.
_VALUE_BUDGET = 6_000_000
# Within a fit, where a first guess changes a run's last digits, finite differences take this step.
_FIT_INCREMENT = 1e-3


def directions_a_pass(cells: int, values: int, room: float = 1.0) -> int:
    """Return how many directions are followed together, for this many cells and reported values."""
    most = min(int(room * _SLOPE_BUDGET) // cells, _VALUE_BUDGET // max(values, 1))
    return WIDE * max(most // WIDE, 1)


def _blanked(head: Dual, dry: np.ndarray) -> Dual:
    """Put NaN in place of the heads of dry cells, and of their slopes."""
    return head * np.where(dry, np.nan, 1.0) if dry.any() else head


class BuiltinSimulator(Simulator):
    """The simulator that runs an aquifer in this process, and gives exact sensitivities.

    It does not check the aquifer. `coverage.uncovered` tells whether its answers would be exact.
    """

    has_sensitivities = True
    increment = 1e-6

    def __init__(self, aquifer: Aquifer, probes: Probes, cores: Cores | None = None) -> None:
        """Given the study's `cores`, a run waits for one, and a Jacobian borrows the idle ones."""
        self.aquifer, self.probes, self._cores = aquifer, probes, cores
        self._core = cores.one if cores else nullcontext
        self._flow, self._transport = FlowSolver(aquifer), None
        if concentrations(probes.quantities) and aquifer.transport:
            self._transport = SoluteSolver(aquifer, cores)
        # Nonlinear flow can run dry or not converge, and rounding can decide MODFLOW 6's transport.
        is_coupled = self._transport and aquifer.transport and aquifer.transport.is_coupled
        self.may_refuse = bool(is_coupled) or not self._flow.is_linear

    def __reduce__(self) -> tuple[type, tuple[Aquifer, Probes]]:
        """Pickle only the aquifer and the probes, so that another machine sets it up afresh."""
        return BuiltinSimulator, (self.aquifer, self.probes)

    def watching(self, probes: Probes) -> "BuiltinSimulator":
        """Return a simulator of other probes for the same quantities, which shares this setup."""
        return self._with(probes=probes)

    def for_one_fit(self, rough: bool = False) -> "BuiltinSimulator":
        return self._with(_flow=self._flow.for_one_fit(rough), increment=_FIT_INCREMENT)

    def _with(self, **changes: object) -> "BuiltinSimulator":
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changes)
        return other

    @property
    def identity(self) -> object:
        return "builtin", self.aquifer.identity or self.aquifer, self.probes.identity

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        outcomes: list[RunOutcome] = []
        for properties in runs:
            try:
                with self._core():
                    outcomes.append(self._sampled(properties, {}, rows))
            except RunError as failure:
                # Its traceback would keep every array of the failed run alive.
                outcomes.append(failure.with_traceback(None))
        return outcomes

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        count = next(iter(directions.values())).shape[1]
        requests, shared, room = self.probes.requests(rows), None, 1.0
        if requests and not concentrations(requests):
            ends = step_ends(self.aquifer.periods)
            last = max(needed_steps(ends, request)[-1] for request in requests.values())
            watched = self.probes.cells_of(rows) if set(requests) == {HEAD} else None
            shared = self._flow.shared_slopes(last, count, watched)
            room = 1.0 if shared else _MANY_STEPS
        most = directions_a_pass(len(self.aquifer.cells), len(rows), room)
        slopes = np.empty((len(rows), count))

        def fill(first: int) -> None:
            group = slice(first, first + most)
            parts = ((name, along[:, group]) for name, along in directions.items())
            # Most passes move only some of the properties, and the others then cost nothing.
            moved = {name: np.ascontiguousarray(part) for name, part in parts if part.any()}
            slopes[:, group] = self._sampled(properties, moved, rows, shared) if moved else 0

        with self._core():
            if self._flow.is_worth_running(self._duals(properties, {})):
                self._sampled(properties, {}, rows)
            on_idle_cores(self._cores, fill, range(0, count, most))
        return slopes

    def _sampled(
        self,
        properties: Properties,
        directions: Mapping[str, np.ndarray],
        rows: np.ndarray,
        shared: SlopeSolver | None = None,
    ) -> np.ndarray:
        """Return the values at the rows or, given directions, their slopes."""
        duals = self._duals(properties, directions)
        requests = self.probes.requests(rows)
        with np.errstate(all="ignore"):
            output = self._simulate(duals, requests, shared)
        found = self.probes.sample(rows, requests, output)
        lapses = any(reading.lapses for reading in self._readings(requests).values())
        is_dry = np.isnan(found) & (lapses or bool(self.aquifer.rules.upstream))
        if directions:
            lanes = next(iter(directions.values())).shape[1]
            found = self.probes.sample(rows, requests, output, lanes)
            # A dry well has no value, and nothing changes that.
            found[is_dry] = 0
        if not np.isfinite(found[~is_dry]).all():
            raise RunError(
                "the built-in simulator's equations have no solution for these properties"
            )
        return found

    def _duals(self, properties: Properties, directions: Mapping[str, np.ndarray]) -> Duals:
        given = {
            name: Dual(properties.get(name, own.values), directions.get(name))
            for name, own in self.aquifer.properties.items()
        }
        return given | {name: evaluated(rule, given) for name, rule in self.aquifer.derived.items()}

    def _readings(self, requests: Requests) -> dict[Quantity, Reading]:
        return {name: self.aquifer.readings[name] for name in requests if name.kind == "output"}

    def _simulate(
        self, properties: Duals, requests: Requests, shared: SlopeSolver | None
    ) -> dict[Quantity, Series]:
        periods, readings = self.aquifer.periods, self._readings(requests)
        saving = SavedSteps(periods, requests, self._flow.given_flows, readings)
        period_of = np.repeat(range(len(periods)), [len(period.steps) for period in periods])
        wanted = {name: set(steps.tolist()) for name, steps in saving.steps.items()}
        seen: dict[Quantity, list[Dual]] = {name: [] for name in wanted}

        def recorded() -> Iterator[SolvedStep]:
            for n, step in enumerate(self._flow.steps(properties, shared)):
                gauges = StepReadings(self.aquifer, step, period_of[n])
                for name in (name for name in wanted if n in wanted[name]):
                    own = readings.get(name)
                    values = gauges.value(own) if own else self._everywhere(step, name)
                    seen[name].append(values[requests[name].cells[None]])
                yield step

        output: dict[Quantity, Series] = {}
        steps = recorded()
        if self._transport and concentrations(requests):
            output |= self._transport.series(properties, (step.field for step in steps), requests)
        for name, rows in seen.items():
            while len(rows) < len(wanted[name]):
                next(steps)
            values = joined([self._at_time_zero(name, rows[0], requests[name].cells), *rows])
            output[name] = saving.series(name, values.value, values.slope)
        return output

    def _everywhere(self, step: SolvedStep, name: Quantity) -> Dual:
        if name == HEAD:
            return _blanked(step.head, step.dry)
        exchange = step.exchange(name.package)
        return into_cells(exchange.inflow, exchange.cells, len(self.aquifer.cells))

    def _at_time_zero(self, name: Quantity, first: Dual, cells: np.ndarray) -> Dual:
        if name != HEAD:
            return first
        own = self.aquifer.cells
        fixed, dry = own.starts_fixed[cells], own.are_dry(own.starting_head)[cells]
        slope = None if first.slope is None else np.where(fixed[:, None], first.slope, 0.0)
        start = np.where(fixed, first.value, own.starting_head[cells])
        return _blanked(Dual(start, slope), dry & ~fixed & bool(self.aquifer.rules.upstream))

    def budget(self, properties: Properties, until: float) -> Budget:
        duals, ends = self._duals(properties, {}), step_ends(self.aquifer.periods)
        lengths = np.diff(ends[: first_reaching(ends, until) + 1], prepend=0)
        volumes: list[dict[str, float]] = [defaultdict(float), defaultdict(float)]
        error = None
        with self._core(), np.errstate(all="ignore"):
            # Steady periods may have no length, and then count as one unit of time.
            counted = lengths if lengths.any() else np.full(len(lengths), 1 / len(lengths))
            for length, step in zip(counted, self._flow.steps(duals), strict=False):
                for name, flows in step.budget().items():
                    for side, sign in zip(volumes, (1, -1), strict=True):
                        side[name] += length * np.maximum(sign * flows, 0).sum()
            if self._transport:
                fields = (step.field for step in self._flow.steps(duals))
                error = self._transport.solute_error(duals, fields, until)
        unused = STORAGE if all(period.steady for period in self.aquifer.periods) else None
        inflow, outflow = (
            {name: float(v / (lengths.sum() or 1)) for name, v in side.items() if name != unused}
            for side in volumes
        )
        return Budget(inflow, outflow, error)
