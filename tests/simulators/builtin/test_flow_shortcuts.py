"""The adjoint of a steady flow, and steps that are not solved again, must not change an answer."""

import numpy as np
import pytest
from helpers.mf6_typed import arrays, blocks, timing, typed
from helpers.random_decks import builtin_simulator, probes_at, values_from
from helpers.random_flow import random_flow_deck
from helpers.random_mf6 import PACKAGES, changed_properties, random_mf6_deck
from helpers.random_streams import add_streams

from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.flow import head_solver, slopes
from gwcv.simulators.builtin.flow.conductance import Conductances, UpstreamConductances
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.flow.newton import Newton
from gwcv.simulators.builtin.flow.storage import Storage
from gwcv.simulators.builtin.numerics import coarsening
from gwcv.simulators.builtin.numerics.tally import Tally


def directions_in(deck, count):
    rng, own = np.random.default_rng(0), {n: p.values for n, p in deck.properties.items()}
    return {n: v[:, None] * rng.uniform(-1, 1, (len(v), count)) for n, v in own.items()}


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or original(*given))
    return calls


@pytest.mark.parametrize("iterates", [False, True])
@pytest.mark.parametrize("newton", [False, True])
def test_the_adjoint_gives_the_forward_slopes(tmp_path, monkeypatch, newton, iterates):
    random_mf6_deck(
        tmp_path, 1, layers=3, packages=PACKAGES, steady=[True], newton=newton, series=False
    )
    deck = add_streams(tmp_path, 1, [])
    (fixed,) = (periods[0].cells for periods in deck.aquifer.fixed_heads.values())
    cells = np.union1d(np.flatnonzero(deck.grid.active)[::5][:20], fixed[:2])
    probes = probes_at(cells, head=[deck.end("head")])
    given = {}, directions_in(deck, 50), np.arange(len(probes))
    calls = calls_of(monkeypatch, head_solver.PreparedMatrix, "transposed")
    with monkeypatch.context() as forwards:
        forwards.setattr(slopes, "_MOST_RESPONSES", 0)
        expected = builtin_simulator(deck, probes).sensitivities(*given)
    assert not calls
    monkeypatch.setattr("gwcv.simulators.builtin.simulator._SLOPE_BUDGET", 1)
    if iterates:
        monkeypatch.setattr(head_solver, "_MOST_WORK", 0)
    found = builtin_simulator(deck, probes).sensitivities(*given)
    assert len(calls) == 1
    assert found == pytest.approx(expected, abs=(1e-5 if iterates else 1e-11) * abs(expected).max())


@pytest.mark.parametrize("directions", [1, 2, 7, 18, 50])
def test_a_fits_iterated_slopes_are_within_a_thousandth(tmp_path, monkeypatch, directions):
    monkeypatch.setattr(coarsening, "_COARSEST", 30)
    deck = random_flow_deck(tmp_path, 0, shape=(3, 20, 20), steady=[True], convertible=False)
    probes = probes_at(np.flatnonzero(deck.grid.active)[::50], head=[deck.end("head")])
    given = {}, directions_in(deck, directions), np.arange(len(probes))
    monkeypatch.setattr(head_solver.HeadSolver, "_factors_pay", lambda *_: True)
    exact = builtin_simulator(deck, probes).sensitivities(*given)
    monkeypatch.setattr(head_solver.HeadSolver, "_factors_pay", lambda *_: False)
    fit, other = builtin_simulator(deck, probes).for_one_fit(), changed_properties(deck, 0)
    first = fit.sensitivities(*given)
    # The next Jacobians start from one of other properties, or of other wells.
    fit.sensitivities(other, *given[1:])
    second = fit.sensitivities(*given)
    fit.sensitivities(other, given[1], given[2][1:])
    for found in (first, second, fit.sensitivities(*given)):
        assert 0 < np.abs(found - exact).max() < 1e-3 * np.abs(exact).max()


@pytest.mark.parametrize("seed", range(3))
def test_a_rough_fits_heads_and_slopes_are_close_enough(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(coarsening, "_COARSEST", 30)
    site = {
        "shape": (3, 20, 20),
        "steady": [True],
        "convertible": False,
        "packages": ["RCH", "GHB"],
    }
    deck = random_flow_deck(tmp_path, seed, **site)
    probes = probes_at(np.flatnonzero(deck.grid.active)[::50], head=[deck.end("head")])
    rows, found = np.arange(len(probes)), []
    for factorises in (True, False):
        monkeypatch.setattr(head_solver.HeadSolver, "_factors_pay", lambda *_, f=factorises: f)
        fit = builtin_simulator(deck, probes).for_one_fit(rough=True)
        found += [fit.run([{}], rows)[0], fit.sensitivities({}, directions_in(deck, 18), rows)]
    heads, slopes, rough_heads, rough_slopes = found
    assert 0 < np.abs(rough_heads - heads).max() < 2e-5 * np.ptp(heads)
    assert np.linalg.norm(rough_slopes - slopes) < 0.05 * np.linalg.norm(slopes)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("make", [random_flow_deck, random_mf6_deck])
def test_slopes_by_the_two_ends_equal_those_of_each_connection(tmp_path, make, seed):
    deck = make(tmp_path, seed)
    cells, geometry, along = deck.aquifer.cells, FlowGeometry(deck.aquifer), directions_in(deck, 5)
    along["conductivity"][:, 0] = 0
    own = {
        name: Dual(
            given.values, np.nan_to_num(along[name], posinf=0, neginf=0) if name in along else None
        )
        for name, given in deck.aquifer.properties.items()
    }
    kind = UpstreamConductances if deck.aquifer.rules.upstream else Conductances
    wet = np.random.default_rng(seed).uniform(0.1, 1.5, len(cells))
    head, gains = Dual(cells.bottom + wet * cells.thickness), Tally(len(cells))
    kind(geometry, own).feed(head, gains)
    expected = kind(geometry, own).flows(head).mapped(-geometry.net_outflow).slope
    assert gains.slope == pytest.approx(expected, abs=1e-12 * np.abs(expected).max())


def test_directions_that_move_nothing_have_no_slopes(tmp_path, monkeypatch):
    monkeypatch.setattr("gwcv.simulators.builtin.simulator._SLOPE_BUDGET", 1)
    deck, probes = typed(tmp_path), probes_at([5, 40], head=[200.0])
    along = directions_in(deck, 48)
    whole = builtin_simulator(deck, probes).sensitivities({}, along, np.arange(2))
    for own in along.values():
        own[:, 16:32] = 0
    whole[:, 16:32] = 0
    assert np.array_equal(
        builtin_simulator(deck, probes).sensitivities({}, along, np.arange(2)), whole
    )


def test_a_transient_period_without_storage_is_solved_once(tmp_path, monkeypatch):
    storage = blocks(GRIDDATA=arrays(iconvert=0, ss=0, sy=0), PERIOD_1="TRANSIENT")
    deck = typed(tmp_path, "coupled", clock_tdis=timing((200, 10)), flow_sto=storage)
    probes = probes_at([5, 40], head=[20.0, 200.0], concentration=[20.0, 200.0])
    along, rows = directions_in(deck, 2), np.arange(len(probes))
    calls = calls_of(monkeypatch, Newton, "solved")

    def answers():
        simulator = builtin_simulator(deck, probes)
        stores = {"specific_storage": np.full((deck.grid.size, 1), 1e-5)}
        found = (simulator.sensitivities({}, own, rows) for own in (along, stores))
        return np.column_stack([values_from(simulator), *found])

    found, count = answers(), len(calls)
    monkeypatch.setattr(Storage, "is_nil", False)
    assert found == pytest.approx(answers(), rel=1e-6, abs=1e-9)
    assert (count, len(calls) - count) == (1, 10)
    # Any storage at all would hold back the first step's heads.
    assert found[0, -1] < 0
