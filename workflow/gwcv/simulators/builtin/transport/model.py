"""Solute transport through an aquifer's periods."""

from collections.abc import Iterable, Sequence

from gwcv.aquifer.dual import Duals
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outputs import Requests, Series
from gwcv.aquifer.quantities import Quantity, concentrations
from gwcv.execution.cores import Cores
from gwcv.simulators.builtin.flow.field import FlowField
from gwcv.simulators.builtin.transport.coupled import CoupledScheme
from gwcv.simulators.builtin.transport.followers import MassBudget, PlumeRecord
from gwcv.simulators.builtin.transport.species import SpeciesBalance
from gwcv.simulators.builtin.transport.substeps import SubstepScheme


class SoluteSolver:
    """This solves one aquifer's transport, and holds the setup that all its runs share."""

    def __init__(self, aquifer: Aquifer, cores: Cores | None = None) -> None:
        assert aquifer.transport
        self._aquifer, self._medium, self._cores = aquifer, aquifer.transport, cores
        self._scheme = (CoupledScheme if self._medium.is_coupled else SubstepScheme)(aquifer)
        # Before a steady period, the starting heads are only a first guess.
        cells, is_known = aquifer.cells, self._medium.is_coupled and not aquifer.periods[0].steady
        self._starts_dry = cells.are_dry(cells.starting_head) if is_known else None

    def series(
        self, properties: Duals, flows: Iterable[FlowField], requests: Requests
    ) -> dict[Quantity, Series]:
        """Simulate the concentrations among the requests. `flows` has each flow step's field."""
        records = {}
        for name in concentrations(requests):
            species = SpeciesBalance(self._aquifer, name.species, properties, self._scheme.active)
            records[name] = PlumeRecord(species, requests[name], self._starts_dry, self._cores)
        until = max((requests[name].times.max() for name in records), default=0.0)
        self._run(properties, flows, list(records.values()), until)
        return {name: record.series for name, record in records.items()}

    def solute_error(self, properties: Duals, flows: Iterable[FlowField], until: float) -> float:
        """Return the worst species' mass in less its mass out, over their mean."""
        budgets = [
            MassBudget(SpeciesBalance(self._aquifer, n, properties, self._scheme.active))
            for n in range(len(self._medium.species))
        ]
        self._run(properties, flows, budgets, until)
        return max((budget.error for budget in budgets), key=abs)

    def _run(
        self,
        properties: Duals,
        flows: Iterable[FlowField],
        followers: Sequence[PlumeRecord | MassBudget],
        until: float,
    ) -> None:
        """March each follower's species to the first step that reaches `until`."""
        for span in self._scheme.spans(properties, flows, until):
            for follower in followers:
                follower.species.enter(span)
                follower.march(span.ends)
