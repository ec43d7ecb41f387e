"""The adjoint, remembered marches and borrowed cores must not change an answer."""

import threading

import numpy as np
import pytest
from helpers.random_decks import probes_at, random_deck, values_from

from gwcv.aquifer.connections import Lattice
from gwcv.execution.cores import Cores, on_idle_cores
from gwcv.simulators.builtin.numerics import adjoint, balance, kernels
from gwcv.simulators.builtin.numerics.panels import Panels
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.builtin.transport.geometry import Faces


def watched(folder, wells=5, directions=37, **settings):
    """A deck whose last samples are reached in equal steps, and directions in every property."""
    settings |= {"flow_steps": 1, "growth": 1.0, "longest": 0.0, "save_times": []}
    deck = random_deck(folder, 0, shape=(2, 5, 6), periods=2, first_step=2.0, **settings)
    start = deck.transport.basic.periods[0].length
    times = [0.4 * start, start, *(start + np.array([1.0, 6.0, 13.3, 20.0]))]
    probes = probes_at(np.flatnonzero(deck.grid.active)[-2 * wells :: 2], concentration=times)
    rng, own = np.random.default_rng(0), {n: p.values for n, p in deck.properties.items()}
    along = {n: v[:, None] * rng.uniform(-1, 1, (len(v), directions)) for n, v in own.items()}
    return deck, probes, along, np.arange(len(probes))


def counted(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(1) or original(*given))
    return calls


@pytest.mark.parametrize(("wells", "cross_terms"), [(5, 0), (5, 1), (19, 0)])
def test_the_adjoint_gives_the_forward_slopes(tmp_path, monkeypatch, wells, cross_terms):
    deck, probes, along, rows = watched(tmp_path, wells, cross_terms=cross_terms)
    calls, found = counted(monkeypatch, adjoint, "watched_slopes"), {}
    monkeypatch.setattr(adjoint, "_WEIGHT_BUDGET", 30_000)
    for backwards in (False, True):
        monkeypatch.setattr(adjoint, "pays", lambda *_, answer=backwards: answer)
        found[backwards] = BuiltinSimulator(deck.aquifer, probes).sensitivities({}, along, rows)
    assert len(calls) == 1
    assert found[True] == pytest.approx(found[False], abs=1e-11 * np.abs(found[False]).max())


def test_the_adjoint_is_chosen_only_where_directions_far_outnumber_wells(tmp_path, monkeypatch):
    calls = counted(monkeypatch, adjoint, "watched_slopes")
    for directions, expected in ((17, 0), (600, 1)):
        deck, probes, along, rows = watched(tmp_path / str(directions), 2, directions)
        BuiltinSimulator(deck.aquifer, probes).sensitivities(
            {}, along, rows[probes.time == probes.time.max()]
        )
        assert len(calls) == expected


def test_a_march_is_remembered_only_for_the_same_properties(tmp_path, monkeypatch):
    deck, probes, along, rows = watched(tmp_path)
    simulator, calls = (
        BuiltinSimulator(deck.aquifer, probes),
        counted(monkeypatch, kernels, "advance"),
    )
    fresh = simulator.sensitivities({}, along, rows)
    first = len(calls)
    assert np.array_equal(simulator.sensitivities({}, along, rows), fresh)
    assert len(calls) < 2 * first
    for name, own in deck.properties.items():
        changed = {name: own.values * 1.01}
        expected = values_from(BuiltinSimulator(deck.aquifer, probes), changed)
        assert np.array_equal(values_from(simulator, changed), expected), name


@pytest.mark.parametrize("budget", [1, 10**6])
@pytest.mark.parametrize("largest_factorised", [0, 10**6])
def test_slopes_are_the_same_on_any_number_of_cores(
    tmp_path, monkeypatch, budget, largest_factorised
):
    deck, probes, along, rows = watched(tmp_path)
    monkeypatch.setattr("gwcv.simulators.builtin.simulator._SLOPE_BUDGET", budget)
    monkeypatch.setattr("gwcv.simulators.builtin.numerics.balance._WORTH_A_THREAD", 0)
    monkeypatch.setattr(
        "gwcv.simulators.builtin.transport.stepwise._LARGEST_FACTORISED", largest_factorised
    )
    one, three = (
        BuiltinSimulator(deck.aquifer, probes, Cores(count)).sensitivities({}, along, rows)
        for count in (1, 3)
    )
    assert np.array_equal(one, three)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_lone_job_uses_all_its_cores_and_no_more(count):
    together, cores = threading.Barrier(count, timeout=30), Cores(count)

    def work(item):
        together.wait()
        return item, threading.get_ident()

    # The second round shows that the cores were given back.
    for _ in range(2):
        with cores.one():
            items, threads = zip(*on_idle_cores(cores, work, range(6)), strict=True)
        assert (items, len(set(threads))) == (tuple(range(6)), count)


def test_a_failure_on_any_core_is_raised():
    cores = Cores(3)
    with cores.one(), pytest.raises(ZeroDivisionError):
        on_idle_cores(cores, lambda item: 1 / item, [1, 0, 2, 3])


@pytest.mark.parametrize("shape", [(1, 30, 25), (4, 9, 11)])
def test_factors_solve_their_matrix_to_rounding(shape):
    rng = np.random.default_rng(0)
    active = rng.random(shape).ravel() < 0.9
    links = Lattice(shape[0], *map(np.ones, shape[1:])).connections().among(active)
    faces = Faces(links, active, *np.ones((2, len(active))))
    pattern = Pattern(links, [faces.drop, *faces.axes.sideways_drops(1.0, 1.0)])
    entries, wanted = rng.uniform(-1, 1, len(pattern.rows[1])), rng.normal(size=len(active))
    found = pattern.matrix(entries) @ wanted + 12 * wanted
    factor = kernels.factorise(
        pattern.rows, entries, np.full(len(found), 12.0), pattern.factor_rows
    )
    kernels.solve(factor, pattern.factor_rows, found)
    assert found == pytest.approx(wanted, abs=1e-13)

    # The number of unknowns is no multiple of the panels' eight.
    rate, states = np.full(len(found), 12.0), np.tile(wanted, (2, 6, 1))
    explicit, source = rng.uniform(-0.1, 0.1, len(entries)), rng.normal(size=len(found))
    kernels.advance(pattern.rows, factor, pattern.factor_rows, rate, explicit, source, states[0])
    pattern.panels.advance(pattern.rows, factor, rate, explicit, source, states[1])
    assert states[1] == pytest.approx(states[0], abs=1e-13)


@pytest.mark.parametrize("cross_terms", [0, 1])
def test_steps_taken_together_give_the_same_values_and_slopes(tmp_path, monkeypatch, cross_terms):
    deck, probes, along, rows = watched(tmp_path, cross_terms=cross_terms)

    def answers():
        simulator = BuiltinSimulator(deck.aquifer, probes)
        return values_from(simulator), simulator.sensitivities({}, along, rows)

    monkeypatch.setattr(balance, "_STEPS_FOR_PANELS", 2)
    calls, together = counted(monkeypatch, Panels, "advance"), answers()
    assert calls
    monkeypatch.setattr(balance, "_STATE_BUDGET", 1)
    for found, singly in zip(together, answers(), strict=True):
        assert found == pytest.approx(singly, abs=1e-12 * np.abs(singly).max())


def test_a_short_march_is_the_same_after_a_long_one(tmp_path, monkeypatch):
    monkeypatch.setattr(balance, "_WORTH_KEEPING", 1)
    monkeypatch.setattr(balance, "_STEPS_FOR_PANELS", 8)
    deck, probes, _, rows = watched(tmp_path)
    early, simulator = (
        rows[probes.time <= np.unique(probes.time)[3]],
        BuiltinSimulator(deck.aquifer, probes),
    )
    values_from(simulator)
    expected = values_from(BuiltinSimulator(deck.aquifer, probes), rows=early)
    assert np.array_equal(values_from(simulator, rows=early), expected)
