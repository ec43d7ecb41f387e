"""The built-in flow on random MODFLOW 6 decks, against the real program and against calculus."""

from collections import Counter

import numpy as np
import pytest
from helpers.flow_checks import assert_second_order
from helpers.random_decks import builtin_simulator, values_from
from helpers.random_flow import flow_probes
from helpers.random_mf6 import GRIDS, PACKAGES, changed_properties, random_mf6_deck
from helpers.random_pools import random_pool_deck
from helpers.random_streams import MF6_FEATURES, add_streams

from gwcv.aquifer.quantities import HEAD
from gwcv.errors import RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered

FILM = 1e-4
EVERYTHING = {"layers": 3, "packages": PACKAGES, "steady": [True, False], "series": True}


def mixed_deck(folder, seed):
    """Every fourth deck has multi-aquifer wells, a lake or both, and every third has streams."""
    if seed % 4 == 3:
        deck = random_pool_deck(folder, seed, *[["MAW"], ["LAK"], ["MAW", "LAK"]][seed // 4 % 3])
    else:
        deck = random_mf6_deck(folder, seed)
    # MODFLOW often fails to converge with rain and evaporation on these small streams.
    features = [name for name in MF6_FEATURES if name != "weather"]
    return add_streams(folder, seed, features) if seed % 3 == 2 else deck


def assert_same_answers(deck, probes, found, expected):
    heads = probes.variable == "head"
    bottom = deck.grid.bottom.flat[probes.cells[probes.well, 0]]
    # Where a run leaves only a film of water, it is chance whether the cell counts as dry.
    filmed = np.isin(probes.well, probes.well[heads & (np.fmin(found, expected) < bottom + FILM)])
    is_dry = np.isnan([found, expected])
    wet = heads & ~np.where(filmed, is_dry.any(axis=0), is_dry.all(axis=0))
    assert np.abs(found - expected)[wet].max() <= 1e-4 * np.ptp(expected[wet])
    # A package that carries next to nothing is judged beside the others.
    least = 1e-4 * np.abs(expected[~heads]).max()
    for variable in np.unique(probes.variable[~heads]):
        own = probes.variable == variable
        size = max(np.abs(expected[own]).max(), least)
        assert np.abs(found - expected)[own].max() <= 1e-3 * size, variable


def real_values(deck, probes, properties):
    """None if MODFLOW fails, or if it stalls at heads that do not close its own budget."""
    simulator = ProgramSimulator(deck, probes)
    try:
        values = values_from(simulator, properties)
        budget = simulator.budget(properties, deck.end("head"))
    except RunError:
        return None
    gained, lost = sum(budget.inflow.values()), sum(budget.outflow.values())
    return values if gained == pytest.approx(lost, rel=1e-3) else None


def compared(deck, seed):
    """Check the deck's own properties and changed ones, and say what became of the deck."""
    if uncovered(deck.aquifer, {HEAD}):
        return "refused"
    probes, outcome = flow_probes(deck), "agreed"
    for properties in ({}, changed_properties(deck, seed)):
        if (expected := real_values(deck, probes, properties)) is None:
            outcome = "unsolved by MODFLOW"
            continue
        try:
            found = values_from(builtin_simulator(deck, probes), properties)
        except NotCovered:
            return "refused"
        assert_same_answers(deck, probes, found, expected)
    return outcome


@pytest.mark.programs("mf6")
@pytest.mark.parametrize("count", [12, pytest.param(100, marks=pytest.mark.slow)])
def test_random_decks_agree_with_modflow_and_few_are_refused(tmp_path, count):
    outcomes = Counter()
    for seed in range(count):
        print("seed", seed)
        outcomes[compared(mixed_deck(tmp_path / str(seed), seed), seed)] += 1
    print(outcomes)
    assert outcomes["refused"] <= 0.1 * count and outcomes["agreed"] >= 0.8 * count


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("newton", [False, True])
def test_the_taylor_remainder_is_second_order_on_each_grid_and_beside_dry_cells(
    tmp_path, grid, newton
):
    chosen = {"grid": grid, "newton": newton, "dry": True, "perched": False}
    deck = random_mf6_deck(tmp_path, 0, **EVERYTHING, **chosen)
    assert np.isnan(values_from(builtin_simulator(deck, flow_probes(deck)))).any() == newton
    assert_second_order(deck, list(deck.properties))


def test_each_property_has_a_second_order_remainder_beside_dry_cells(tmp_path):
    chosen = {"grid": "disv", "newton": True, "dry": True, "series": False}
    deck = random_mf6_deck(tmp_path, 0, **EVERYTHING | chosen)
    assert len(deck.properties) == 13
    for name in deck.properties:
        assert_second_order(deck, [name])
