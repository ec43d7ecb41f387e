"""Check a deck's built-in flow against calculus and against the real program."""

import numpy as np
import pytest

from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator
from helpers.random_decks import values_from
from helpers.random_flow import flow_probes, gaps


def assert_second_order(deck, names, step=1e-4):
    probes, rng = flow_probes(deck), np.random.default_rng(0)
    simulator, own = (
        BuiltinSimulator(deck.aquifer, probes),
        {n: deck.properties[n].values for n in names},
    )
    directions = {n: v[:, None] * rng.uniform(-1, 1, (len(v), 2)) for n, v in own.items()}
    slopes = simulator.sensitivities({}, directions, np.arange(len(probes)))[:, 1]
    start = values_from(simulator)
    coarse, fine = (
        values_from(simulator, {n: own[n] + h * directions[n][:, 1] for n in own})
        - (start + h * slopes)
        for h in (step, step / 2)
    )
    wet = np.isfinite(start)
    assert np.abs(slopes[wet & (probes.variable == "head")]).max() > 1e-3
    for variable in np.unique(probes.variable):
        mine = wet & (probes.variable == variable)
        left, change = np.linalg.norm(coarse[mine]), np.linalg.norm(step * slopes[mine])
        # A response that is linear, or nearly, leaves only the solver's closure.
        if left > 1e-6 * change + 1e-9 * np.linalg.norm(start[mine]):
            assert left / np.linalg.norm(fine[mine]) == pytest.approx(4, rel=0.1), variable


def disagreement(deck, seed, change=0.15):
    """In heads, flows and the water budget, with every property changed by about this much."""
    probes, rng, changed = flow_probes(deck), np.random.default_rng(seed), {}
    for name, own in deck.properties.items():
        noise = rng.normal(0, change, len(own.values))
        changed[name] = (
            own.values + noise if name.startswith("level") else own.values * np.exp(noise)
        )
    simulators = BuiltinSimulator(deck.aquifer, probes), ProgramSimulator(deck, probes)
    found = gaps(probes, *(values_from(simulator, changed) for simulator in simulators))
    ours, real = (simulator.budget(changed, 0.6 * deck.end("head")) for simulator in simulators)
    assert ours.inflow.keys() == real.inflow.keys()
    sides = (ours.inflow, real.inflow), (ours.outflow, real.outflow)
    worst = max(abs(mine[name] - theirs[name]) for mine, theirs in sides for name in mine)
    return *found, worst / sum(real.inflow.values())
