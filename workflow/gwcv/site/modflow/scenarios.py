"""Other decks on the study's grid, which take its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching, period_ends
from gwcv.candidates.targets import in_words, species_numbers
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.simulators.probes import Probes
from gwcv.site.modflow.horizon import Horizon
from gwcv.site.modflow.model import calibrated_by_period
from gwcv.site.modflow.network import Network
from gwcv.site.modflow.novelty import flow_differs_by, unseen_stresses
from gwcv.site.modflow.transfer import Transfer
from gwcv.study.variables import basis, spoken


@dataclass(frozen=True)
class Scenario:
    """`base_rows` has the base forecast's row for each probe, or -1 where that has ended."""

    name: str
    deck: Deck
    probes: Probes
    transfer: Transfer
    base_rows: np.ndarray
    unseen: list[str]

    def change(self, values: np.ndarray, base: np.ndarray) -> np.ndarray:
        """Rows are on the last axis."""
        return np.where(self.base_rows >= 0, values - base[..., self.base_rows], np.nan)


def check_same_grid(name: str, base: Deck, deck: Deck) -> None:
    ours, theirs, fault = base.grid, deck.grid, ""
    if ours.shape != theirs.shape or ours.corners.shape != theirs.corners.shape:
        shapes = (" x ".join(map(str, grid.shape)) for grid in (theirs, ours))
        fault = "it has {} cells, not {}".format(*shapes)
    elif not np.allclose(ours.corners, theirs.corners, 0, 1e-5 * np.ptp(ours.corners)):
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


def holds_after(deck: Deck, end: float, variable: str) -> bool:
    """Whether a forecast's last value stands for all later times, as a steady head does."""
    last = deck.periods[int(first_reaching(period_ends(deck.periods), end))]
    return last.steady and basis(variable) == "head"


def _check_history(name: str, network: Network, base: Deck, deck: Deck, record_end: float) -> None:
    """One entry of the scenario cannot take the factors of two periods."""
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
    name: str, network: Network, base: Deck, deck: Deck, variables: Sequence[str]
) -> None:
    """Drawdown from a head that the scenario has already lowered would hide its effect."""
    study = network.study
    asked = [study.variable_called(given, "") for given in study.forecast.variables or variables]
    for variable in {"drawdown", "head_change"}.intersection(asked):
        if stress := flow_differs_by(base, deck, network.reference_time):
            raise InputError(
                f'The {stress} of scenario "{name}" already differs at observations.'
                f"reference_time, so its {spoken(variable)} would leave that effect out. Start "
                'the change later, or set forecast.variables = ["head"] and read the change.'
            )


def make_scenario(
    name: str,
    horizon: Horizon,
    network: Network,
    variables: Sequence[str],
    base: Deck,
    base_probes: Probes,
) -> Scenario:
    deck, first = horizon.deck, base_probes.required
    probes = network.probes(deck, network.curves(deck, variables, horizon.times))
    end, record_end = base_probes.time[first:].max(), base_probes.time[:first].max()

    _check_history(name, network, base, deck, record_end)
    _check_reference(name, network, base, deck, variables)
    if species_numbers(deck, network.study.model.species) != network.species:
        raise InputError(
            f'Scenario "{name}" has its species in another order. Give them the base deck\'s.'
        )

    def keys(of: Probes, time: np.ndarray) -> list[tuple[str, int, float]]:
        return list(zip(of.variable.tolist(), of.well.tolist(), time.tolist(), strict=True))

    row_of = {key: row for row, key in enumerate(keys(base_probes, base_probes.time))}
    held = np.isin(probes.variable, [v for v in variables if holds_after(base, end, v)])
    wanted = keys(probes, np.where(held, np.minimum(probes.time, end), probes.time))
    return Scenario(
        name,
        deck,
        probes,
        Transfer(base, deck),
        np.array([row_of.get(key, -1) for key in wanted]),
        list(unseen_stresses(base, record_end, deck, horizon.times[-1])),
    )
