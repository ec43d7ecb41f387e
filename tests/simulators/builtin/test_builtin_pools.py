"""Multi-aquifer wells and lakes against closed forms, calculus and MODFLOW 6."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from helpers.flow_checks import assert_second_order, disagreement
from helpers.mf6_typed import arrays, blocks, listed, recharge, timing, typed
from helpers.random_decks import builtin_simulator, values_from
from helpers.random_gwt import RandomPlumes, every_concentration
from helpers.random_pools import RandomPools, observed, random_pool_deck

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.quantities import HEAD
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.flow.model import FlowSolver
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered

needs_mf6 = pytest.mark.programs("mf6")
SITE = {"grid": "dis", "layers": 2, "steady": [True, False, False], "packages": ["RCH", "EVT"]}
# Row 3, column 4 of the typed deck, in each layer.
UPPER, LOWER = 17, 52
STORAGE = blocks(GRIDDATA=arrays(iconvert=0, ss=1e-3), PERIOD_1="TRANSIENT")


def solved(deck, **changed):
    assert uncovered(deck.aquifer, [HEAD]) == []
    own = {name: Dual(found.values) for name, found in deck.properties.items()}
    with np.errstate(all="ignore"):
        return list(FlowSolver(deck.aquifer).steps(own | changed))


def read(step, label, name):
    return step.readings(label)[name].value


def well(period, equation="THIEM", skin="0 0", options=""):
    return blocks(
        OPTIONS=options,
        DIMENSIONS="NMAWWELLS 1",
        PACKAGEDATA=f"1 0.5 -20 10 {equation} 2",
        CONNECTIONDATA=f"1 1 1 3 4 0 -10 {skin}\n1 2 2 3 4 -10 -20 {skin}",
        PERIOD_1=period,
    )


def lake(period, stage=12):
    return blocks(
        DIMENSIONS="NLAKES 1",
        PACKAGEDATA=f"1 {stage} 1",
        CONNECTIONDATA="1 1 1 3 4 VERTICAL 0.01 0 0 0 0",
        PERIOD_1=period,
    )


THIEM = np.log(100 / np.sqrt(8 * np.pi) / 0.5) / 50
SKIN = np.log(2 / 0.5) * (1 / 5 - 1 / 50)
RESISTANCES = {"THIEM": THIEM, "SKIN": SKIN, "CUMULATIVE": THIEM + SKIN, "MEAN": 1.5 / 1.25 / 5}


@pytest.mark.parametrize("equation", RESISTANCES)
def test_a_well_stands_below_its_cells_by_its_losses(tmp_path, equation):
    step = solved(typed(tmp_path, flow_maw=well("1 RATE -300", equation, "5 2")))[-1]
    loss = 150 * RESISTANCES[equation] / (2 * np.pi * 10)
    expected = step.head.value[[UPPER, LOWER]].mean() - loss
    assert read(step, "MAW-1", "stage") == pytest.approx([expected], abs=1e-9)
    assert step.exchange("MAW-1").inflow.value.sum() == pytest.approx(-300)


def test_a_well_pumps_no_more_than_its_limit_allows(tmp_path):
    step = solved(typed(tmp_path, flow_maw=well("1 RATE -1e5\n1 HEAD_LIMIT 7")))[-1]
    assert read(step, "MAW-1", "stage") == pytest.approx([7])
    assert read(step, "MAW-1", "rate") == pytest.approx(step.exchange("MAW-1").inflow.value.sum())


def test_a_skin_that_the_aquifer_no_longer_outdoes_is_left_to_modflow(tmp_path):
    deck = typed(tmp_path, flow_maw=well("1 RATE -300", "SKIN", "5 2"))
    with pytest.raises(NotCovered, match="negative conductance"):
        solved(deck, conductivity=Dual(np.full(70, 4.0)))


def test_a_well_that_cannot_give_its_rate_is_left_to_modflow(tmp_path):
    falling = well("1 RATE -3000", "SPECIFIED", "10 0", "FLOW_CORRECTION")
    with pytest.raises(NotCovered, match="no one level"):
        solved(typed(tmp_path, flow_maw=falling))


def test_a_lake_leaks_its_rain_through_its_bed_and_half_a_cell(tmp_path):
    step = solved(typed(tmp_path, flow_lak=lake("1 RAINFALL 0.004\n1 EVAPORATION 0.001")))[-1]
    above = read(step, "LAK-1", "stage") - step.head.value[UPPER]
    assert above == pytest.approx([0.003 * (1 / 0.01 + 5 / 50)])


@pytest.mark.parametrize(
    ("status", "head", "is_covered"),
    [("ACTIVE", 10, True), ("INACTIVE", -5, True), ("CONSTANT\n1 STAGE -1", -5, False)],
)
def test_no_recharge_or_evaporation_acts_under_a_lake(tmp_path, status, head, is_covered):
    files = {"flow_lak": lake(f"1 STATUS {status}"), "flow_evt": listed("1 3 4 -9 0.001 1")}
    step = solved(typed(tmp_path, head=head, **files))[-1]
    rain = step.exchange("RCH-1").inflow.value
    assert rain == pytest.approx(np.where((np.arange(35) == UPPER) & is_covered, 0, 5))
    assert step.exchange("EVT-1").inflow.value == pytest.approx([0 if is_covered else -10])


def test_a_lake_that_runs_dry_is_left_to_modflow(tmp_path):
    with pytest.raises(NotCovered, match="a lake runs dry"):
        solved(typed(tmp_path, flow_lak=lake("1 WITHDRAWAL 5000")))


def test_a_lake_whose_losses_modflow_would_ration_is_left_to_it(tmp_path):
    files = {"flow_lak": lake("1 STATUS CONSTANT", stage=1), "flow_sto": STORAGE}
    solved(typed(tmp_path, head=-5, clock_tdis=timing((10, 1)), **files))
    with pytest.raises(NotCovered, match="more water in one time step"):
        solved(typed(tmp_path, head=-5, clock_tdis=timing((1000, 1)), **files))


@pytest.mark.parametrize("status", ["CONSTANT", "ACTIVE"])
def test_only_a_pool_with_some_hold_on_its_level_ties_down_a_steady_state(tmp_path, status):
    files = {"flow_chd": listed(), "flow_rch": recharge(arrays(recharge=1e-5, salt=0))}
    deck = typed(tmp_path, flow_lak=lake(f"1 STATUS {status}"), **files)
    assert bool(uncovered(deck.aquifer, [HEAD])) == (status == "ACTIVE")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["MAW", "LAK"])
def test_the_derivatives_are_those_of_the_balance(tmp_path, kind, seed):
    deck = random_pool_deck(tmp_path, seed, kind, **SITE, newton=bool(seed % 2))
    for step in solved(deck):
        body = step.equations.stresses.bodies[kind]
        state = step.equations.body_state(body, step.state)
        head, own = state.head.value, state.own.value
        unit = np.eye(len(head) + len(own))
        sloped = replace(
            state, head=Dual(head, unit[: len(head)]), own=Dual(own, unit[len(head) :])
        )
        expected = np.vstack([part.slope for part in body.term.balance(sloped)])
        found, places = 0 * unit, body.term.couplings(deck.aquifer.boundaries[kind][0])
        np.add.at(found, places, body.term.derivatives(state))
        assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("newton", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_the_taylor_remainder_is_second_order(tmp_path, monkeypatch, seed, newton):
    # The slopes must hold even in a step in which MODFLOW would ration a lake's water.
    monkeypatch.delattr("gwcv.simulators.builtin.flow.lakes.LakeTerm.check")
    deck = random_pool_deck(tmp_path, seed, "MAW", "LAK", **SITE, newton=newton)
    assert_second_order(deck, list(deck.properties), step=2e-5)


@pytest.mark.parametrize("name", ["conductivity", "anisotropy", "conductance:LAK"])
def test_a_lakes_stage_has_exact_slopes(tmp_path, name):
    deck = typed(tmp_path, flow_lak=lake("1 INFLOW 80"), flow_sto=STORAGE)
    name = name.replace("LAK", "LAK-1")
    own = deck.properties[name].values
    slope = solved(deck, **{name: Dual(own, own[:, None])})[-1].readings("LAK-1")["stage"].slope
    low, high = (
        read(solved(deck, **{name: Dual(own * factor)})[-1], "LAK-1", "stage")
        for factor in (0.999, 1.001)
    )
    assert slope[0] == pytest.approx((high - low) / 0.002, rel=1e-4)


def assert_reads_as_modflow(deck, label, heads, readings):
    steps = solved(deck)
    wet = np.array([~step.dry for step in steps]) & deck.grid.active.ravel()
    span = np.ptp(heads[wet])
    assert np.abs([step.head.value for step in steps] - heads)[wet].max() < 1e-5 * span
    for name, theirs in readings.items():
        ours, known = np.array([read(step, label, name) for step in steps]), ~np.isnan(theirs)
        scale = span if name == "stage" else np.abs(theirs[known]).max(initial=0.1)
        assert ours[known] == pytest.approx(theirs[known], abs=1e-4 * scale), name
    assert np.array_equal(
        np.isnan(readings["stage"]), np.isnan([read(step, label, "stage") for step in steps])
    )


@needs_mf6
@pytest.mark.parametrize("newton", [False, True])
def test_changed_properties_give_modflows_flows_and_budget(tmp_path, newton):
    deck = random_pool_deck(tmp_path, 1, "MAW", "LAK", **SITE, newton=newton)
    assert max(disagreement(deck, 0)) < 1e-4


@needs_mf6
@pytest.mark.parametrize("status", ["ACTIVE", "INACTIVE"])
def test_modflow_keeps_recharge_and_evaporation_from_under_a_lake_too(tmp_path, status):
    files = {"flow_lak": lake(f"1 STATUS {status}"), "flow_evt": listed("1 3 4 -9 0.001 1")}
    assert max(disagreement(typed(tmp_path, flow_sto=STORAGE, **files), 0)) < 1e-4


@needs_mf6
@pytest.mark.parametrize("count", [8, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("kind", "harsh"), [("MAW", False), ("MAW", True), ("LAK", False)])
def test_most_random_pools_are_covered_and_none_wrongly(tmp_path, kind, harsh, count):
    solvable = agreeing = 0
    for seed in range(count):
        folder = tmp_path / str(seed)
        deck = random_pool_deck(folder, seed, kind, harsh=harsh)
        # MODFLOW may fail to converge, and the built-in simulator may leave a run to it.
        with suppress(RunError):
            expected = observed(folder, kind)
            solvable += 1
            if not uncovered(deck.aquifer, [HEAD]):
                assert_reads_as_modflow(deck, kind, *expected)
                agreeing += 1
    assert solvable >= count / 2 and agreeing >= 0.8 * solvable


class PlumesAmongPools(RandomPlumes, RandomPools):
    pass


@needs_mf6
def test_pools_take_solute_and_give_clean_water_as_in_modflow(tmp_path):
    chosen, gaps = SITE | {"packages": ["RCH", "MAW", "LAK"], "dry": False, "perched": False}, []
    for seed in range(6):
        drawn = PlumesAmongPools(tmp_path / str(seed), seed, **chosen, scheme="upstream")
        drawn.simulation.get_solution_package("sim.ims").outer_dvclose = 1e-8
        drawn.simulation.write_simulation(silent=True)
        deck = read_deck(tmp_path / str(seed) / "mfsim.nam", None)
        probes = every_concentration(deck)
        assert uncovered(deck.aquifer, probes.quantities) == []
        # MODFLOW does not always converge beside a lake.
        with suppress(RunError):
            expected = values_from(ProgramSimulator(deck, probes))
            found = values_from(builtin_simulator(deck, probes))
            gaps.append(np.abs(found - expected).max() / expected.max())
    assert len(gaps) >= 4 and max(gaps) < 1e-5


def test_solute_that_a_pool_brings_is_refused(tmp_path):
    salty = well("1 RATE 50\n1 AUXILIARY salt 9", options="AUXILIARY salt")
    deck = typed(
        tmp_path,
        "coupled",
        flow_maw=salty.replace("THIEM 2", "THIEM 2 0"),
        solute_ssm=blocks(SOURCES="RCH-1 AUX salt\nMAW-1 AUX salt"),
    )
    (reason,) = uncovered(deck.aquifer, every_concentration(deck).quantities)
    assert "MAW" in reason
