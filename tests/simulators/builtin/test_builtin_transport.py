"""The built-in transport, with every option, against calculus and against MT3DMS."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.public_decks import DECKS
from helpers.random_decks import builtin_simulator, probes_at, values_from
from helpers.random_transport import (
    EVERYTHING,
    RECORDED,
    WATER_TABLE,
    mixed_deck,
    plume_gap,
    plume_probes,
)

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.outputs import Request
from gwcv.aquifer.quantities import CONCENTRATION
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.decks.reading import read_deck
from gwcv.decks.text.files import patched
from gwcv.decks.text.fortran import Span
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.flow.model import FlowSolver
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.builtin.transport.model import SoluteSolver
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered

every_scheme = pytest.mark.parametrize("scheme", ["upstream", "central", "tvd"])
real = pytest.mark.programs("mf2005", "mfnwt", "mt3dms")


def recorded(scheme):
    return read_deck(*(RECORDED / scheme / name for name in ("flow.nam", "transport.nam")))


@every_scheme
def test_agrees_with_recorded_output(scheme):
    deck = recorded(scheme)
    probes, expected = plume_probes(deck), np.load(RECORDED / scheme / "concentrations.npy")
    assert not uncovered(deck.aquifer, probes.quantities)
    assert plume_gap(probes, values_from(BuiltinSimulator(deck.aquifer, probes)), expected) < 1e-4


@pytest.mark.parametrize(
    ("scheme", "cross_terms"), [("upstream", (0, 1)), ("central", (1, 1)), ("TVD", (0, 1))]
)
def test_every_property_has_a_second_order_remainder(tmp_path, scheme, cross_terms):
    # A negative step is taken whatever the velocities, and sensitivities hold the steps still.
    # They hold the limiter's branches too, and this seed has none about to switch.
    options = {"scheme": scheme, "cross_terms": cross_terms, "diffusion": "by species"}
    deck = mixed_deck(tmp_path, 3, WATER_TABLE, **EVERYTHING | options, first_step=-2.5)
    simulator, rng = BuiltinSimulator(deck.aquifer, plume_probes(deck)), np.random.default_rng(0)
    own = {name: found.values for name, found in deck.properties.items()}
    assert {"specific_yield", "conductance:RIV", "decay:2", "initial_plume:2"} < set(own)
    along = {name: values * rng.uniform(0.5, 1, len(values)) for name, values in own.items()}
    along["level:CHD"] = own["level:CHD"]
    directions = {n: np.outer(along[n], np.array(list(own)) == n) for n in own}
    slopes = simulator.sensitivities({}, directions, np.arange(len(simulator.probes)))
    start = values_from(simulator)
    for name, slope in zip(own, slopes.T, strict=True):
        size = np.linalg.norm(slope)
        coarse, fine = (
            np.linalg.norm(
                values_from(simulator, {name: own[name] + h * along[name]}) - start - h * slope
            )
            for h in (1e-5, 5e-6)
        )
        assert size > 0, name
        # The concentrations are linear in some properties, which leaves only rounding.
        assert coarse / fine == pytest.approx(4, rel=0.05) or coarse < 1e-11 * max(size, 100), name


@every_scheme
def test_incomplete_factors_give_the_same_values_and_slopes(scheme, monkeypatch):
    deck = recorded(scheme)
    probes, rng = plume_probes(deck), np.random.default_rng(0)
    directions = {
        name: own.values[:, None] * rng.uniform(-1, 1, (len(own.values), 19))
        for name, own in deck.properties.items()
    }
    complete = BuiltinSimulator(deck.aquifer, probes)
    monkeypatch.setattr("gwcv.simulators.builtin.transport.stepwise._LARGEST_FACTORISED", 0)
    # Factors this rough must first be refined.
    monkeypatch.setattr("gwcv.simulators.builtin.numerics.incomplete._COARSE", 0.5)
    simulators, rows = (complete, BuiltinSimulator(deck.aquifer, probes)), np.arange(len(probes))
    values, other_values = map(values_from, simulators)
    slopes, other_slopes = (s.sensitivities({}, directions, rows) for s in simulators)
    assert 0 < np.abs(other_values - values).max() < 1e-6 * values.max()
    assert np.abs(other_slopes - slopes).max() < 1e-4 * np.abs(slopes).max()


def series(deck, times, every_step):
    properties = {name: Dual(own.values) for name, own in deck.properties.items()}
    fields = (step.field for step in FlowSolver(deck.aquifer).steps(properties))
    request = Request(np.flatnonzero(deck.active("concentration")), times, times, every_step)
    transport = SoluteSolver(deck.aquifer)
    return transport.series(properties, fields, {CONCENTRATION: request})[CONCENTRATION]


def test_only_the_steps_around_a_request_are_kept():
    deck = recorded("upstream")
    whole = series(deck, np.array([deck.end("concentration")]), True)
    second_period = int(np.searchsorted(whole.times, deck.periods[0].length * 0.999999))
    times = np.array([whole.times[1], whole.times[second_period : second_period + 2].mean()])
    few, kept = series(deck, times, False), [0, 1, second_period, second_period + 1]
    assert second_period > 2
    assert np.array_equal(few.times, whole.times[kept])
    assert few.values == pytest.approx(whole.values[kept], rel=1e-12)


@every_scheme
def test_mass_is_conserved(scheme):
    deck = recorded(scheme)
    balance = BuiltinSimulator(deck.aquifer, plume_probes(deck)).budget(
        {}, deck.end("concentration")
    )
    assert abs(balance.solute_error) < 1e-8


def test_a_cell_thinner_than_the_deck_allows_stops_the_run():
    deck = recorded("upstream")
    start = deck.transport.basic.inactive_span
    least = Span(start.file, start.stop, start.stop + 10)
    deck = Mf2005Deck(patched(deck.texts, [(least, f"{0.05:10}")]), deck.entries)
    transport = SoluteSolver(deck.aquifer)
    properties = {name: Dual(own.values) for name, own in deck.properties.items()}
    field = next(FlowSolver(deck.aquifer).steps(properties)).field
    with pytest.raises(NotCovered, match="THKMIN"):
        transport.solute_error(properties, [replace(field, saturated=field.saturated * 0.04)], 1)


def gap_from_the_programs(deck, probes):
    expected = values_from(ProgramSimulator(deck, probes))
    return plume_gap(probes, values_from(BuiltinSimulator(deck.aquifer, probes)), expected)


@real
@pytest.mark.slow
def test_random_decks_agree_with_the_programs(tmp_path):
    worst, refused = {}, 0
    for seed in range(110):
        deck = mixed_deck(tmp_path / str(seed), seed)
        probes, scheme = plume_probes(deck), deck.transport.advection.scheme
        if uncovered(deck.aquifer, probes.quantities):
            refused += 1
            continue
        gap = gap_from_the_programs(deck, probes)
        assert gap < 1e-3, seed
        worst[scheme] = max(worst.get(scheme, 0), gap)
    print(f"worst {worst}, refused {refused}")
    assert refused <= 10


COVERED = ("mt3dms_p01d", "mt3dms_p04", "mt3dms_p05", "mt3dms_p07", "transient_transport_6layer")


@real
@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, files in DECKS.items() if files[1]])
def test_public_decks_agree_with_the_programs(shared, name):
    deck = read_deck(*(shared / "decks" / name / file for file in DECKS[name][:2]))
    gaps = uncovered(deck.aquifer, frozenset({CONCENTRATION}))
    assert bool(gaps) == (name not in COVERED), gaps
    if not gaps:
        cells, times = (
            np.flatnonzero(deck.active("concentration")),
            deck.transport.basic.saved_times,
        )
        gap = gap_from_the_programs(deck, probes_at(cells, concentration=times))
        print(f"{name} {gap:.1e}")
        assert gap < 1e-3


@real
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
@pytest.mark.parametrize("layer_types", [[1, 1, 1], [0, 0, 0]])
def test_layer_types_may_differ_from_the_flow_models(tmp_path, seed, layer_types):
    options = {
        "layer_types": layer_types,
        "thicker": 1.3,
        "scheme": "TVD" if seed % 2 else "upstream",
    }
    deck = mixed_deck(tmp_path, seed, WATER_TABLE, **EVERYTHING | options)
    probes = plume_probes(deck)
    assert deck.transport.basic.convertible.tolist() == layer_types
    assert not uncovered(deck.aquifer, probes.quantities)
    found, expected = (
        values_from(kind(deck, probes)) for kind in (builtin_simulator, ProgramSimulator)
    )
    assert plume_gap(probes, found, expected) < 1e-4
