"""The built-in flow and transport behind the Simulator protocol."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from gwcv.aquifer.outputs import Budget, Request, Series
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import (
    HEAD,
    Quantity,
    concentrations,
)
from gwcv.aquifer.saving import FlowSaving
from gwcv.aquifer.timing import first_reaching, step_ends
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.errors import RunError
from gwcv.execution.cores import Cores, on_idle_cores
from gwcv.simulators.builtin.flow.model import Flow, Solution, Step
from gwcv.simulators.builtin.numerics.dual import Dual, into_cells, joined
from gwcv.simulators.builtin.numerics.lanes import WIDE
from gwcv.simulators.builtin.transport.model import TransportSolver
from gwcv.simulators.probes import Probes
from gwcv.simulators.protocol import RunOutcome, Simulator

# Cells times directions in one pass. It bounds memory, and each pass repeats the forward run.
_SLOPE_BUDGET = 600_000
# Likewise, reported values times directions.
_VALUE_BUDGET = 6_000_000


def directions_a_pass(cells: int, values: int) -> int:
    """How many directions are followed together, for this many cells and reported values."""
    most = min(_SLOPE_BUDGET // cells, _VALUE_BUDGET // max(values, 1))
    return WIDE * max(most // WIDE, 1)


class BuiltinSimulator(Simulator):
    name = "builtin"
    has_sensitivities = True
    increment = 1e-6

    def __init__(self, deck: Mf2005Deck, probes: Probes, cores: Cores | None = None) -> None:
        """Given the study's `cores`, a run waits for one, and a Jacobian borrows the idle ones."""
        self._core = cores.one if cores else nullcontext
        self.deck = deck
        self.probes = probes
        self._flow = Flow(deck)
        self._transport = None
        if deck.transport and concentrations(probes.quantities):
            self._transport = TransportSolver(deck.transport, deck.grid.active, deck.layers.thins)

    def __reduce__(self) -> tuple[type, tuple[Mf2005Deck, Probes]]:
        """Another machine sets it up afresh."""
        return BuiltinSimulator, (self.deck, self.probes)

    def watching(self, probes: Probes) -> "BuiltinSimulator":
        """The same model for some of the same quantities, without setting it up again."""
        other = object.__new__(BuiltinSimulator)
        vars(other).update(vars(self), probes=probes)
        return other

    @property
    def identity(self) -> object:
        return self.name, self.deck.identity, self.probes.identity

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
        most = directions_a_pass(self.deck.grid.size, len(rows))
        slopes = np.empty((len(rows), count))

        def fill(first: int) -> None:
            group = slice(first, first + most)
            part = {name: along[:, group] for name, along in directions.items()}
            slopes[:, group] = self._sampled(properties, part, rows)

        with self._core():
            on_idle_cores(fill, range(0, count, most))
        return slopes

    def _sampled(
        self, properties: Properties, directions: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        """The values at the rows or, given directions, their slopes."""
        duals = self._duals(properties, directions)
        requests = self.probes.requests(rows)
        with np.errstate(all="ignore"):
            output = self._simulate(duals, requests)
        lanes = next(iter(directions.values())).shape[1] if directions else 0
        values = self.probes.sample(rows, requests, output, lanes)
        if not np.isfinite(values).all():
            raise RunError(
                "the built-in simulator's equations have no solution for these properties"
            )
        return values

    def _duals(
        self, properties: Properties, directions: Mapping[str, np.ndarray]
    ) -> dict[str, Dual]:
        return {
            name: Dual(properties.get(name, own.values), directions.get(name))
            for name, own in self.deck.properties.items()
        }

    def _simulate(
        self, properties: Mapping[str, Dual], requests: Mapping[Quantity, Request]
    ) -> dict[Quantity, Series]:
        saving = FlowSaving(self.deck.periods, requests)
        wanted = {name: set(steps.tolist()) for name, steps in saving.steps.items()}
        seen: dict[Quantity, list[Dual]] = {name: [] for name in wanted}

        def recorded() -> Iterator[Step]:
            for n, step in enumerate(self._flow.steps(properties)):
                for name in (name for name in wanted if n in wanted[name]):
                    seen[name].append(
                        self._everywhere(step.solution, name)[requests[name].cells[None]]
                    )
                yield step

        output: dict[Quantity, Series] = {}
        steps = recorded()
        solutes = {name: r for name, r in requests.items() if name.kind == "concentration"}
        if self._transport and solutes:
            output |= self._transport.series(properties, (step.field for step in steps), solutes)
        for name, rows in seen.items():
            while len(rows) < len(wanted[name]):
                next(steps)
            values = joined([self._at_time_zero(name, rows[0], requests[name].cells), *rows])
            output[name] = saving.series(name, values.value, values.slope)
        return output

    def _everywhere(self, solution: Solution, name: Quantity) -> Dual:
        if name == HEAD:
            return solution.head
        exchange = solution.exchange(name.package)
        return into_cells(exchange.inflow, exchange.cells, self.deck.grid.size)

    def _at_time_zero(self, name: Quantity, first: Dual, cells: np.ndarray) -> Dual:
        if name != HEAD:
            return first
        fixed = self.deck.layout.fixed_head.ravel()[cells]
        return first * fixed + np.where(fixed, 0.0, self.deck.layout.starting_head.ravel()[cells])

    def budget(self, properties: Properties, until: float) -> Budget:
        duals, ends = self._duals(properties, {}), step_ends(self.deck.periods)
        lengths = np.diff(ends[: first_reaching(ends, until) + 1], prepend=0)
        volumes: list[dict[str, float]] = [defaultdict(float), defaultdict(float)]
        error = None
        with self._core(), np.errstate(all="ignore"):
            # Steady periods may have no length, and then count as one unit of time.
            counted = lengths if lengths.any() else np.full(len(lengths), 1 / len(lengths))
            for length, step in zip(counted, self._flow.steps(duals), strict=False):
                for name, flows in step.solution.budget().items():
                    for side, sign in zip(volumes, (1, -1), strict=True):
                        side[name] += length * np.maximum(sign * flows, 0).sum()
            if self._transport:
                fields = (step.field for step in self._flow.steps(duals))
                error = self._transport.solute_error(duals, fields, until)
        inflow, outflow = (self.deck.mean_rates(side, lengths.sum()) for side in volumes)
        return Budget(inflow, outflow, error)
