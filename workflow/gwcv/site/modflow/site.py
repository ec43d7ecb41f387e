"""The site whose model is a MODFLOW deck, with another deck for each scenario."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gwcv.aquifer.nodes import NodeGrid
from gwcv.aquifer.properties import Properties
from gwcv.candidates.blocks import Candidate
from gwcv.candidates.inputs import Input
from gwcv.candidates.ladder import Ladder
from gwcv.candidates.rungs import Rung
from gwcv.decks.deck import Deck
from gwcv.errors import RunError
from gwcv.sentences import joined
from gwcv.simulators.composing import DeckSimulator
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import TRIES, needed_run
from gwcv.site.map import SiteMap
from gwcv.site.modflow.gauges import describe_gauges
from gwcv.site.modflow.scenarios import DeckScenario
from gwcv.site.modflow.synthetic import sampled_truth
from gwcv.site.protocol import Discrepancy, ForwardModel, StudySite
from gwcv.study.choices import SimulatorName
from gwcv.study.variables import Term


@dataclass(frozen=True)
class ModflowSite(StudySite):
    """This site is made of a study's MODFLOW decks. `notes` say how the tables were read.

    `ladder` and `sampler` make the rungs and the samples' simulator, once and on first use. A site
    therefore shares them with its `sampled` copy.
    """

    futures: Sequence[DeckScenario]
    map: SiteMap
    ladder: Callable[[], Ladder]
    sampler: Callable[[], DeckSimulator]
    notes: list[str]
    table_terms: dict[str, Term]

    @property
    def terms(self) -> dict[str, Term]:
        return self.table_terms

    @property
    def deck(self) -> Deck:
        return self.futures[0].deck

    @property
    def rungs(self) -> tuple[Rung, ...]:
        return self.ladder().rungs

    @property
    def inputs(self) -> Sequence[Input]:
        return self.ladder().inputs

    def held_inputs(self, candidate: Candidate) -> Sequence[Input]:
        return self.ladder().held[candidate.name]

    def with_candidates(self, names: Collection[str]) -> Self:
        rungs = tuple(rung for rung in self.rungs if rung.candidate.name in names)
        ladder = replace(self.ladder(), rungs=rungs)
        return replace(self, ladder=lambda: ladder)

    @property
    def simulator(self) -> DeckSimulator:
        return self.sampler()

    def choose_simulator(self) -> tuple[SimulatorName, str]:
        # A scenario that cannot be run is refused now, and not after the fits.
        (name, reason), *_ = [future.simulators.choice for future in self.futures]
        if refusals := [why for future in self.futures for why in future.simulators.refusals]:
            reason += f"; some runs went to the real programs, as {min(refusals)}"
        return name, reason

    def sampled(self) -> Self:
        if self.study.synthetic is None:
            return self
        truth = self.first_run({}, self.base.simulator, np.arange(len(self.probes)))
        return replace(self, samples=sampled_truth(self, self.map.grid, truth), truth=truth)

    def description(self) -> Mapping[str, list[str]]:
        return {
            "Model": list(self._model_in_words()),
            "Samples": self.notes,
            "Gauges": list(describe_gauges(self, self.map, self.deck)),
        }

    def _model_in_words(self) -> Iterator[str]:
        deck, grid, place = self.deck, self.map.grid, self.map.grid.placement
        count = grid.size if isinstance(grid, NodeGrid) else " x ".join(map(str, grid.shape))
        yield f"{count} cells, of which {grid.active.sum():,} are active"
        if not grid.has_layers:
            yield "the cells do not fall into layers"
        elif isinstance(grid, NodeGrid):
            counts = joined([f"{n:,}" for n in np.bincount(grid.layer)])
            yield f"cells in each layer, going by their connections: {counts}"
        steady = sum(period.steady for period in deck.periods)
        yield f"{len(deck.periods)} periods, of which {steady} are steady"
        length, time = deck.length_unit or "no stated unit", deck.time_unit or "none"
        yield f"lengths in {length}, time in {time}"
        if not grid.has_map:
            yield "no vertices, so no maps, and no blocks or pilot points among the candidates"
        else:
            yield f"origin ({place.x:.10g}, {place.y:.10g}), turned {place.rotation:g} degrees"
        if place.scale != 1:
            yield f"one unit of the deck's length is {place.scale:.6g} on the map"
        yield f"the forecast runs to {self.calendar.spoken(self.probes.time.max())}"

    def cautions(self) -> dict[str, str]:
        assumed = (future.deck.assumed_program for future in self.futures if self.has_transport)
        sentence = next(filter(None, assumed), None)
        found = {"transport_program": sentence} if sentence else {}
        if not self.map.grid.has_map:
            found["no_map"] = (
                "The deck's DISU grid has no vertices, so there are no maps, and no blocks or "
                "pilot points could be compared. The samples may support more detail than was "
                "tried. Add VERTICES and CELL2D to the DISU package, or give zones node by node."
            )
        if unvaried := list(self.deck.unvaried):
            found["unvaried"] = (
                f"gwcv cannot vary {joined(unvaried)}, so the fits and the bands take the deck's "
                "values as exact."
            )
        return found

    def programs(self, cross_checked: bool) -> list[str]:
        if self.simulator.in_process and not cross_checked:
            return []
        return [command[0] for command in self.deck.commands(self.probes.quantities)]

    def model_files(self) -> Iterator[tuple[str, str, bytes]]:
        for future in self.futures:
            role = f"deck of {future.name}" if future.name else "deck"
            for name, text in future.deck.texts.items():
                if not future.name or text != self.deck.texts.get(name):
                    yield role, name, text.encode("latin-1")

    @cached_property
    def _real_samples(self) -> ProgramSimulator:
        return self.futures[0].simulators.programs.watching(self.sample_probes)

    def check_start(
        self, properties: Properties, values: np.ndarray, tries: int = TRIES
    ) -> Discrepancy:
        if not self.futures[0].can_cross_check:
            return None
        return _gaps(
            self.probes, values, self.first_run(properties, self._real_samples, tries=tries)
        )

    def check_forecast(
        self, properties: Properties, scenario: str = "", tries: int = TRIES
    ) -> Discrepancy:
        future = next(own for own in self.futures if own.name == scenario)
        if not future.can_cross_check:
            return None
        rows = np.arange(len(future.probes))
        try:
            real = needed_run(future.simulators.programs, future.carried(properties), rows, tries)
        except RunError as failure:
            return str(failure)
        return _gaps(future.probes, needed_run(future.simulator, properties, rows), real)

    def forward_model(self, on_programs: bool = False) -> ForwardModel:
        name, simulator = self.choose_simulator()[0], self.simulator
        if on_programs:
            name, simulator = "modflow", DeckSimulator(None, self._real_samples)
        limit = simulator.programs.time_limit if simulator.programs else self.study.model.time_limit
        of_scenarios = tuple(future.deck.name_files for future in self.futures[1:])
        return ForwardModel(name, self.deck.name_files, limit, simulator.increment, of_scenarios)


def _gaps(probes: Probes, own: np.ndarray, real: np.ndarray) -> dict[str, float]:
    """Return the largest gap in each variable, over the range of a level or else the peak."""
    variables, found = probes.variable[: len(own)], {}
    for variable in np.unique(variables).tolist():
        if (mine := (variables == variable) & ~np.isnan(own + real)).any():
            peak = np.abs(real[mine]).max()
            scale = np.ptp(real[mine]) if variable in ("head", "stage") else peak
            found[variable] = float(np.abs(own - real)[mine].max() / (scale or peak or 1))
    return found
