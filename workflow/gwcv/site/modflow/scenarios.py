"""Other decks on the study's grid, which take its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.candidates.targets import in_words, species_numbers
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.simulators.composing import DeckSimulators, programs_installed
from gwcv.simulators.probes import Probes
from gwcv.simulators.protocol import Simulator
from gwcv.site.modflow.horizon import Horizon
from gwcv.site.modflow.model import calibrated_by_period
from gwcv.site.modflow.network import Network
from gwcv.site.modflow.novelty import flow_differs_by, unseen_stresses
from gwcv.site.protocol import Scenario
from gwcv.study.variables import Variable, spoken


@dataclass(frozen=True)
class DeckScenario(Scenario):
    """A future that a deck describes. The samples were taken in `base_deck`, up to `record_end`."""

    simulators: DeckSimulators
    base_deck: Deck
    record_end: float

    @property
    def deck(self) -> Deck:
        return self.simulators.programs.deck

    @property
    def can_cross_check(self) -> bool:
        """Whether the deck runs in gwcv's own process, though its real programs are installed."""
        in_process = self.simulators.choice[0] != "modflow"
        return in_process and programs_installed(self.deck, self.probes.quantities)

    def watching(self, probes: Probes) -> Simulator:
        return self.simulators.watching(probes)

    def carried(self, fitted: Properties) -> Properties:
        transfer = self.simulators.transfer
        return transfer.properties(fitted) if transfer else fitted

    def export(self, folder: Path, fitted: Properties) -> None:
        self.deck.write(folder, self.carried(fitted))

    @cached_property
    def unseen_stresses(self) -> list[str]:
        end = self.probes.time.max()
        return list(unseen_stresses(self.base_deck, self.record_end, self.deck, end))


def check_same_grid(name: str, base: Deck, deck: Deck) -> None:
    ours, theirs, fault = base.grid, deck.grid, ""
    # With no map, the areas are all that tells of the cells' sizes.
    has_maps = ours.has_map and theirs.has_map
    own, other = (grid.corners if has_maps else grid.area for grid in (ours, theirs))
    if ours.shape != theirs.shape or own.shape != other.shape:
        shapes = (" x ".join(map(str, grid.shape)) for grid in (theirs, ours))
        fault = "it has {} cells, not {}".format(*shapes)
    elif not np.allclose(own, other, 0, 1e-5 * (np.ptp(own) if has_maps else own)):
        fault = "its cells have other sizes"
    elif not np.isclose(ours.bottom, theirs.bottom, 1e-5)[ours.active & theirs.active].all():
        fault = "its layers have other bottoms"
    elif (base.length_unit, base.time_unit) != (deck.length_unit, deck.time_unit):
        fault = "its units differ"
    if fault:
        raise InputError(
            f'Scenario "{name}" is on another grid: {fault}. Make its deck from a copy of the '
            "calibration deck."
        )


def _check_history(name: str, network: Network, base: Deck, deck: Deck, record_end: float) -> None:
    """Refuse a scenario whose period would need the calibrated factors of two base periods."""
    changes, starts = base.period_starts, deck.period_starts
    changes = changes[changes < record_end * (1 - TIME_TOLERANCE)]
    for stress in calibrated_by_period(network.study, deck):
        own = deck.properties[stress]
        for period in () if own.periods is None else np.unique(own.periods[own.values != 0]):
            start, end = starts[period : period + 2] * (1 + TIME_TOLERANCE, 1 - TIME_TOLERANCE)
            if len(inside := changes[(start < changes) & (changes < end)]):
                raise InputError(
                    f"The {in_words(stress)} is calibrated by period, but period {period + 1} of "
                    f'scenario "{name}" runs across the change at time {inside[0]:g}. Split it '
                    "there."
                )


def _check_reference(
    name: str, network: Network, base: Deck, deck: Deck, variables: Sequence[Variable]
) -> None:
    """Refuse a drawdown from a head that the scenario has already lowered, hiding its effect."""
    study = network.study
    asked = [study.variable_called(given, "") for given in study.forecast.variables or variables]
    for variable in {"drawdown", "head_change"}.intersection(asked):
        if stress := flow_differs_by(base, deck, network.map.reference_time):
            raise InputError(
                f'The {stress} of scenario "{name}" already differs at observations.'
                f"reference_time, so its {spoken(variable)} would leave that effect out. Start "
                'the change later, or set forecast.variables = ["head"] and read the change.'
            )


def make_scenario(
    name: str, horizon: Horizon, network: Network, variables: Sequence[Variable], base: DeckScenario
) -> DeckScenario:
    """Check that a deck can take the base deck's calibration, and pair its probes with those."""
    deck, base_probes = horizon.deck, base.probes
    probes = network.probes(deck, network.curves(deck, variables, horizon.times))
    end = base_probes.time[base_probes.required :].max()
    _check_history(name, network, base.deck, deck, base.record_end)
    _check_reference(name, network, base.deck, deck, variables)
    if species_numbers(deck, network.study.model.species) != network.map.species:
        raise InputError(
            f'Scenario "{name}" has its species in another order. Give them the base deck\'s.'
        )

    def keys(of: Probes, time: np.ndarray) -> list[tuple[str, int, float]]:
        return list(zip(of.variable.tolist(), of.well.tolist(), time.tolist(), strict=True))

    row_of = {key: row for row, key in enumerate(keys(base_probes, base_probes.time))}
    held = np.isin(probes.variable, [v for v in variables if base.holds_after(end, v)])
    wanted = keys(probes, np.where(held, np.minimum(probes.time, end), probes.time))
    base_rows = np.array([row_of.get(key, -1) for key in wanted])
    simulators = base.simulators.of_scenario(deck, probes)
    return DeckScenario(
        name, deck.periods, probes, base_rows, simulators, base.deck, base.record_end
    )
