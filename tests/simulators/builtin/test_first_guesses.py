"""Within a fit, a run starts from the one before. That must save work and change no answer."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.hillsides import hillside
from helpers.random_decks import probes_at, values_from
from helpers.random_flow import random_flow_deck
from helpers.random_mf6 import random_mf6_deck
from helpers.random_pools import random_pool_deck

from gwcv.aquifer.boundaries import FixedHeadSetting, RechargeBoundary
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.model import Aquifer, FlowRules, Upstream
from gwcv.aquifer.properties import Drawn, Property
from gwcv.aquifer.timing import Period, step_ends
from gwcv.execution.cores import Cores
from gwcv.simulators.builtin.flow.drying import DryingNewton
from gwcv.simulators.builtin.flow.step import Equations
from gwcv.simulators.builtin.simulator import BuiltinSimulator


def everywhere(aquifer, cores=None):
    probes = probes_at(np.flatnonzero(aquifer.cells.active), head=step_ends(aquifer.periods))
    return BuiltinSimulator(aquifer, probes, cores)


def trials(aquifer, factors=(1, 0.5, 0.55, 3, 1)):
    own, rng = aquifer.properties["conductivity"].values, np.random.default_rng(0)
    return [{"conductivity": own * f * rng.lognormal(0, 0.2, len(own))} for f in factors]


def valley(sill=1.0):
    """A row of five cells drains west to a fixed head. The last two lie behind a sill."""
    bottom, every = np.array([0, 0, sill, 2, 2.0]).reshape(1, 1, 5), np.arange(5)
    widths = np.full(5, 100.0)
    grid = StructuredGrid(bottom + 20, bottom, np.ones(bottom.shape, bool), widths, widths[:1])
    given = {"conductivity": 5.0, "anisotropy": 1.0, "recharge": 1e-3}
    return Aquifer(
        (Period(np.ones(1), steady=True),),
        Cells.of(grid, starting_head=4.0, thins=True, converts=True),
        grid.connections(),
        {name: Property(np.full(5, value), every) for name, value in given.items()},
        {"rain": [RechargeBoundary(every, Drawn("recharge", every))]},
        {"lake": [FixedHeadSetting(every[:1], np.array([3.0]))]},
        rules=FlowRules(upstream=Upstream(1e-6, False), empties=True),
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["hillside", "mf6", "nwt"])
def test_a_guided_run_equals_a_fresh_one(tmp_path, kind, seed):
    aquifer = {
        "hillside": lambda: hillside(seed, 10),
        "mf6": lambda: random_mf6_deck(tmp_path, seed, newton=True).aquifer,
        "nwt": lambda: random_flow_deck(tmp_path, seed, package="UPW").aquifer,
    }[kind]()
    fresh = everywhere(aquifer)
    guided = fresh.for_one_fit()
    for properties in trials(aquifer):
        expected = values_from(fresh, properties)
        allowed = 1e-5 * np.ptp(expected[np.isfinite(expected)])
        assert values_from(guided, properties) == pytest.approx(expected, abs=allowed, nan_ok=True)


def test_a_guess_saves_iterations(monkeypatch):
    calls, linearised = [], Equations.linearised
    monkeypatch.setattr(Equations, "linearised", lambda *own: calls.append(1) or linearised(*own))
    guided = everywhere(valley()).for_one_fit()
    values_from(guided)
    first = len(calls)
    values_from(guided, {"conductivity": np.full(5, 5.05)})
    assert len(calls) - first <= 3 < first


def test_a_hollow_keeps_its_starting_water_and_not_that_of_another_run(monkeypatch):
    fresh, drought = everywhere(valley(sill=8.0)), {"recharge": np.zeros(5)}

    def after_rain():
        guided = fresh.for_one_fit()
        assert values_from(guided)[-1] > 8
        return values_from(guided, drought)

    assert np.array_equal(after_rain(), values_from(fresh, drought), equal_nan=True)
    assert after_rain()[-1] == pytest.approx(4)
    # Any level below the sill is a steady state, so a guess would leave the pond nearly full.
    monkeypatch.setattr(DryingNewton, "_has_dams", lambda *_: False)
    assert 7 < after_rain()[-1] <= 8


@pytest.mark.parametrize("kind", ["lake", "without Newton"])
def test_no_guess_is_taken_where_the_start_may_decide_the_answer(tmp_path, kind):
    standard = replace(valley(), rules=FlowRules())
    aquifer = random_pool_deck(tmp_path, 0, "LAK").aquifer if kind == "lake" else standard
    fresh = everywhere(aquifer)
    guided = fresh.for_one_fit()
    for properties in trials(aquifer, (1, 1.1, 0.9)):
        found, expected = values_from(guided, properties), values_from(fresh, properties)
        assert np.array_equal(found, expected, equal_nan=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_owes_nothing_to_other_fits_or_to_the_number_of_cores(monkeypatch, seed):
    monkeypatch.setattr("gwcv.simulators.builtin.simulator._SLOPE_BUDGET", 1)
    monkeypatch.setattr("gwcv.simulators.builtin.flow.head_solver._MOST_WORK", 0)
    aquifer = hillside(seed, 10)
    points = trials(aquifer)
    along = np.random.default_rng(0).normal(size=(len(aquifer.cells), 40))

    def fit(shared, beside):
        own, rows, found = shared.for_one_fit(), np.arange(len(shared.probes)), []
        for n, properties in enumerate(points):
            for other in beside:
                other.run([points[n - 2], properties], rows)
            # Some Jacobians follow no run, and some follow one that stopped short.
            if n % 3:
                found.append(values_from(own, properties, rows[: 1 if n % 3 == 1 else None]))
            found.append(own.sensitivities(properties, {"conductivity": along}, rows).ravel())
        return np.concatenate(found)

    busy = everywhere(aquifer, Cores(3))
    alone = fit(everywhere(aquifer), [])
    assert np.array_equal(fit(busy, [busy, busy.for_one_fit()]), alone, equal_nan=True)


def test_a_jacobian_at_the_point_just_run_solves_for_no_heads(monkeypatch):
    aquifer = hillside(0, 10)
    guided, (first, second, *_) = everywhere(aquifer).for_one_fit(), trials(aquifer)
    rows = np.arange(len(guided.probes))
    guided.run([first, second], rows)
    monkeypatch.delattr(DryingNewton, "_iterated")
    for own in (second, first):
        assert guided.sensitivities(own, {"conductivity": own["conductivity"][:, None]}, rows).any()
