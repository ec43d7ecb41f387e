"""A separate transport simulation solves steady flow once, and gives the values of a plain run."""

import numpy as np
import pytest
from helpers.mf6_decks import build, gap, opened, plain_run, scaled
from helpers.mf6_typed import (
    PLAN,
    arrays,
    blocks,
    listed,
    recharge,
    reopened,
    simulated,
    timing,
    typed,
)
from helpers.random_decks import probes_at, values_from
from helpers.sites import edit

from gwcv.simulators.programs import running
from gwcv.simulators.programs.executables import run_program
from gwcv.simulators.programs.simulator import ProgramSimulator

pytestmark = pytest.mark.programs("mf6")
CELLS = np.arange(2 * PLAN)
YEARS = timing((100, 10), (100, 10), (100, 10))


@pytest.fixture
def solved(monkeypatch):
    """How many steps each simulation of the last run took."""
    counts = []

    def counting(*arguments):
        printed = run_program(*arguments)
        counts[:] = [part.count("Solving:") for part in printed.split("Normal termination")[:-1]]
        return printed

    monkeypatch.setattr(running, "run_program", counting)
    return counts


def twins(folder, flow_clock=None, **files):
    """The same model as two simulations, and as one."""
    apart = typed(
        folder / "apart", "apart", clock_tdis=flow_clock or timing((1, 1)), salt_tdis=YEARS, **files
    )
    return apart, typed(folder / "coupled", "coupled", clock_tdis=YEARS, **files)


def assert_same(decks, name, times, properties=None, cells=CELLS):
    expected = simulated(decks[1], name, cells, times, properties)
    assert np.abs(expected).max() > 0
    found = simulated(decks[0], name, cells, times, properties)
    assert found == pytest.approx(expected, abs=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("name", "until", "steps"),
    [
        ("concentration", 300, [1, 30]),
        ("concentration", 125, [1, 13]),
        ("head", 300, [1]),
        ("flow:CHD-1", 300, [1]),
    ],
)
def test_steady_flow_is_solved_once(tmp_path, solved, name, until, steps):
    assert_same(twins(tmp_path), name, [0, 15, until])
    assert solved == steps


def test_flow_is_solved_again_when_a_stress_changes(tmp_path, solved):
    rain = recharge(arrays(recharge=5e-4, salt=100), arrays(recharge=1e-3, salt=20))
    decks = twins(tmp_path, timing((100, 1), (100, 1), (100, 1)), flow_rch=rain)
    for name in ("head", "flow:RCH-1", "concentration"):
        assert_same(decks, name, [50, 100, 105, 300])
    assert solved == [2, 30]


@pytest.mark.parametrize("name", ["recharge", "source"])
def test_a_stress_that_is_calibrated_by_period_still_acts_by_period(tmp_path, solved, name):
    decks = twins(tmp_path)
    own = decks[0].properties[name]
    assert_same(decks, "concentration", [100, 200, 300], {name: own.values * (1 + own.periods)})
    assert solved == [3, 30]


def test_the_balance_is_that_of_a_coupled_run(tmp_path):
    probes = probes_at([3], concentration=[300])
    apart, coupled = (ProgramSimulator(deck, probes).budget({}, 150) for deck in twins(tmp_path))
    assert apart.inflow == pytest.approx(coupled.inflow, abs=1e-5)
    assert apart.outflow["CHD-1"] == pytest.approx(175)
    assert abs(apart.solute_error) < 1e-6


def test_adaptive_transport_steps_leave_the_flow_one_step(tmp_path, solved):
    clock = timing((300, 1), options="ATS6 FILEIN steps.ats")
    files = {"steps_ats": blocks(DIMENSIONS="MAXATS 1", PERIODDATA="1 5 1 5 1 1")}
    apart = typed(tmp_path / "apart", "apart", salt_tdis=clock, **files)
    coupled = typed(tmp_path / "coupled", "coupled", clock_tdis=clock, **files)
    assert_same((apart, coupled), "concentration", [110, 300])
    assert solved == [1, 60]


def test_solute_follows_a_mover_into_an_advanced_package(tmp_path, solved):
    well = blocks(
        OPTIONS="MOVER",
        DIMENSIONS="NMAWWELLS 1",
        PACKAGEDATA="1 0.1 -20 10 THIEM 1",
        CONNECTIONDATA="1 1 2 3 4 -10 -20 0 0",
        PERIOD_1="1 RATE 5",
    )
    mover = blocks(
        DIMENSIONS="MAXMVR 1\nMAXPACKAGES 2",
        PACKAGES="WEL-1\nMAW-1",
        PERIOD_1="WEL-1 1 MAW-1 1 FACTOR 1",
    )
    files = {"flow_wel": listed("1 3 7 -50", options="MOVER"), "flow_maw": well, "flow_mvr": mover}
    files["solute_mwt"] = blocks(OPTIONS="FLOW_PACKAGE_NAME MAW-1", PACKAGEDATA="1 0")
    assert_same(twins(tmp_path, solute_mvt=blocks(OPTIONS=""), **files), "concentration", [300])
    assert solved == [1, 30]


def test_each_species_reads_the_same_flows(tmp_path, solved):
    typed(tmp_path, "apart")
    edit(tmp_path / "second.nam", "END MODELS", "GWT6 solute.nam dye\nEND MODELS")
    edit(tmp_path / "second.nam", "END SOLUTIONGROUP", "IMS6 salt.ims dye\nEND SOLUTIONGROUP")
    probes = probes_at(CELLS, **{"concentration": [200], "concentration:2": [200]})
    deck = reopened(tmp_path)
    salt, dye = values_from(ProgramSimulator(deck, probes)).reshape(2, -1)
    assert solved == [1, 10, 10]
    assert salt.max() > 1
    assert dye == pytest.approx(salt)


def test_steady_and_transient_periods_match_the_two_programs_run_by_hand(tmp_path, solved):
    factors = {"conductivity": 2, "source": 3, "porosity": 1.5}
    deck = opened(build(tmp_path / "own", "apart"))
    expected = plain_run(build(tmp_path / "changed", "apart", **factors))
    assert gap(deck, scaled(deck, **factors), expected) < 1e-5
    assert solved == [9, 10]
