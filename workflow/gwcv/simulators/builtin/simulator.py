"""The built-in flow and transport behind the Simulator protocol."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy

import numpy as np

from gwcv.decks.deck import Properties, Request, Series
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.decks.quantities import kind_of, wanted_species
from gwcv.decks.timing import first_reaching, step_ends
from gwcv.errors import RunError
from gwcv.monitoring.probes import Probes
from gwcv.simulators.builtin.dual import Dual, joined
from gwcv.simulators.builtin.flow import Flow
from gwcv.simulators.builtin.flow_field import FlowField
from gwcv.simulators.builtin.lanes import WIDE
from gwcv.simulators.builtin.transport import Transport
from gwcv.simulators.protocol import Outcome

# Cells times directions in one pass. It bounds memory, and each pass repeats the forward run.
_SLOPE_BUDGET = 200_000


class BuiltinSimulator:
    name = "builtin"
    increment = 1e-6

    def __init__(self, deck: Mf2005Deck, probes: Probes) -> None:
        self.deck = deck
        self.probes = probes
        self._flow = Flow(deck)
        self._transport = None
        if deck.transport and wanted_species(probes.quantities):
            self._transport = Transport(deck.transport, deck.grid.active)

    def watching(self, probes: Probes) -> "BuiltinSimulator":
        """The same model for some of the same quantities, without setting it up again."""
        other = copy(self)
        other.probes = probes
        return other

    @property
    def identity(self) -> object:
        return self.name, self.deck.texts, self.probes

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for properties in runs:
            try:
                outcomes.append(self._sampled(properties, {}, rows))
            except RunError as failure:
                outcomes.append(failure)
        return outcomes

    def sensitivities(
        self, properties: Properties, directions: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        count = next(iter(directions.values())).shape[1]
        most = WIDE * max(_SLOPE_BUDGET // (WIDE * self.deck.grid.size), 1)
        groups = [slice(first, first + most) for first in range(0, count, most)]
        parts = ({name: along[:, group] for name, along in directions.items()} for group in groups)
        return np.hstack([self._sampled(properties, part, rows) for part in parts])

    def _sampled(
        self, properties: Properties, directions: Mapping[str, np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        """The values at the rows or, given directions, their slopes."""
        duals = {
            name: Dual(properties.get(name, own.values), directions.get(name))
            for name, own in self.deck.properties.items()
        }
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

    def _simulate(
        self, properties: Mapping[str, Dual], requests: Mapping[str, Request]
    ) -> dict[str, Series]:
        heads: list[Dual] = []
        solving = self._flow.fields(properties)

        def flows() -> Iterator[FlowField]:
            for field in solving:
                if "head" in requests:
                    heads.append(field.head[requests["head"].cells[None]])
                yield field

        output, fields = {}, flows()
        solutes = {n: r for n, r in requests.items() if kind_of(n) == "concentration"}
        if self._transport and solutes:
            output |= self._transport.series(properties, fields, solutes)
        if "head" in requests:
            ends = step_ends(self.deck.periods)
            while len(heads) <= first_reaching(ends, requests["head"].times.max()):
                next(fields)
            values = joined([heads[0], *heads])
            times = np.append(0.0, ends[: len(heads)])
            output["head"] = Series(times, values.value, np.ones(len(times), bool), values.slope)
        return output
