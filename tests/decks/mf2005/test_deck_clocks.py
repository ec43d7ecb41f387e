"""Times in MODFLOW-2005 and MT3D decks: short steps, empty periods, long runs and held periods."""

import subprocess

import flopy
import numpy as np
import pytest
from helpers.random_decks import builtin_simulator, probes_at, values_from
from helpers.strip_decks import strip_deck, write_study
from helpers.typed_decks import PLAIN, small_deck

import gwcv
from gwcv.aquifer.quantities import CONCENTRATION
from gwcv.aquifer.timing import Period, continued, first_reaching, step_ends
from gwcv.errors import InputError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.programs.executables import find_program
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.site.reading import read_site

real = pytest.mark.programs("mf2005", "mt3dms", "mt3dusgs")
each_program = pytest.mark.parametrize("program", ["mt3dms", "mt3d-usgs"])
each_simulator = pytest.mark.parametrize(
    "simulator", [builtin_simulator, pytest.param(ProgramSimulator, marks=real)]
)


def run_as_it_stands(deck, folder):
    deck.write(folder, {})
    for program, name in deck.commands(frozenset({CONCENTRATION})):
        printed = subprocess.run([find_program(program), name], cwd=folder, capture_output=True)
        assert b"Normal termination" in printed.stdout or b"Program completed" in printed.stdout


@real
@each_program
@pytest.mark.parametrize("step", [0.05, 0])
def test_short_steps_late_in_a_run_keep_their_times(tmp_path, program, step):
    pulse = {n: [[0, 0, 0, strength, 1]] for n, strength in enumerate([0, 100, 0])}
    clock = {"perlen": [10_000, 1, 5], "dt0": [500, step, step], "nprs": -1}
    deck = strip_deck(tmp_path, width=0.1, sources=pulse, **clock).with_transport_program(program)
    run_as_it_stands(deck, tmp_path / "plain")
    with flopy.utils.UcnFile(tmp_path / "plain" / "MT3D001.UCN") as grids:
        ends, values = np.array(grids.get_times(), float), grids.get_alldata()[:, 0, 0, 5]
    # Each is a third of the way through a step.
    late = np.flatnonzero((ends > 10_000.3) & (ends < 10_004))[:-1:2]
    times = (ends[late] + np.diff(ends)[late] / 3)[np.diff(ends)[late] > 0.04]
    found = values_from(ProgramSimulator(deck, probes_at([5], concentration=times)))
    assert len(times) > 5
    assert found == pytest.approx(np.interp(times, ends, values), abs=2e-3 * float(values.max()))


def test_a_short_step_late_in_a_run_is_not_taken_for_the_one_before():
    ends = np.array([10_000, 10_000.001, 10_000.002, 20_000])
    assert first_reaching(ends, [10_000 + 1e-9, 10_000.001, 10_000.0015]).tolist() == [0, 1, 2]
    assert first_reaching(ends[[0, 3]], 10_000.01) == 0


def growing_steps(folder, saves, **flow):
    saving = {"nprs": len(saves), "timprs": saves}
    return strip_deck(folder, flow={"perlen": 60} | flow, ttsmult=1.5, **saving)


def test_a_save_time_of_zero_takes_a_step(tmp_path):
    ends = growing_steps(tmp_path, [0, 20, 40, 60]).transport.step_ends
    assert ends[:3].tolist() == [1.5, 3.75, 7.125]


@real
@pytest.mark.parametrize("saves", [[0, 20, 40], [0, 0, 20], [5, 5, 40], [30, 30, 40], [30, 40]])
def test_save_times_that_take_a_step_of_no_length(tmp_path, saves):
    deck = growing_steps(tmp_path, saves, nstp=2)
    probes = probes_at([5, 10], concentration=[3, 20, 33, 40, 60])
    assert not uncovered(deck.aquifer, probes.quantities)
    ours, theirs = (
        values_from(kind(deck, probes)) for kind in (builtin_simulator, ProgramSimulator)
    )
    assert ours == pytest.approx(theirs, abs=2e-3)


@real
def test_a_repeated_save_time_is_kept_when_many_cells_need_more(tmp_path):
    deck = strip_deck(tmp_path, 210, flow={"perlen": 60}, ttsmult=1.5, nprs=2, timprs=[0, 0])
    probes = probes_at(np.arange(210), concentration=[7.0, 33.0])
    ours, theirs = (
        values_from(kind(deck, probes)) for kind in (builtin_simulator, ProgramSimulator)
    )
    assert ours == pytest.approx(theirs, abs=2e-3)


def test_a_save_time_that_rounding_may_move_needs_the_real_program(tmp_path):
    (gap,) = uncovered(
        growing_steps(tmp_path, [30.4], perlen=60.8, nstp=2).aquifer, {CONCENTRATION}
    )
    assert "TTSMULT" in gap


@real
@each_program
@pytest.mark.parametrize("count", [1, 16, 17, 32])
def test_cells_beyond_column_999_are_read(tmp_path, program, count):
    start = np.arange(1040.0)[None, None]
    deck = strip_deck(tmp_path, 1040, flow={"perlen": 10}, sconc=start)
    probes = probes_at(np.arange(1000, 1000 + count), concentration=[4.5])
    found = values_from(ProgramSimulator(deck.with_transport_program(program), probes))
    # The water moves 0.4 cells a day up a slope of one to the cell.
    assert found == pytest.approx(1000 + np.arange(count) - 0.4 * 4.5, abs=0.06)


@real
@pytest.mark.parametrize("until", [9_999, 10_000, 10_001.5, 10_003])
def test_a_budget_is_found_after_period_9999(tmp_path, until):
    head, _ = PLAIN["dis"].replace("2 2 3 3", "2 2 3 10003").split("1 1 1 SS", 1)
    clock = "1 1 1 SS\n" * 10_000 + "1 2 1 SS\n" * 3
    rain = "1 0\n1\nCONSTANT 1e-2\n" + "-1\n" * 9_998 + "1\nCONSTANT 1\n" + "-1\n" * 3
    deck = small_deck(tmp_path, dis=head + clock, rch=rain)
    found = ProgramSimulator(deck, probes_at([1], head=[1])).budget({}, until)
    assert found.inflow["RCH"] == pytest.approx((8 * 9_999 + 800 * (until - 9_999)) / until, 1e-5)


def empty_period_deck(folder, clock="0 1 1 SS\n"):
    grid = f"1 1 5 {clock.count('SS')} 4 2\n0\nCONSTANT 10\nCONSTANT 10\nCONSTANT 0\nCONSTANT -10\n"
    heads = "FREE\nINTERNAL 1 (FREE) 0\n-1 1 1 1 -1\n-999\nINTERNAL 1 (FREE) 0\n4 0 0 0 0\n"
    layer = "0 -1e30 0\n0\n0\n1\n0\n0\n" + "CONSTANT 1\n" * 2
    rain = "1 0\n1\nCONSTANT 0\n-1\n"
    return small_deck(folder, dis=grid + clock, bas6=heads, lpf=layer, rch=rain)


AT_ZERO = "well,x,y,layer,time,head\na,15,5,1,0,3\nb,25,5,1,0,2\nc,35,5,1,0,1\n"


@each_simulator
@pytest.mark.parametrize(
    "rest", ["", "steady_period = 1", "[forecast]\nuntil = 50\nhold_last_period = true"]
)
def test_a_steady_period_of_no_length(tmp_path, simulator, rest):
    empty_period_deck(tmp_path)
    site = read_site(gwcv.load_study(write_study(tmp_path, rest=rest, samples=AT_ZERO)))
    found = values_from(simulator(site.deck, site.probes))
    assert site.probes.time.max() == (50 if "until" in rest else 0)
    assert found == pytest.approx(3 - site.probes.well, abs=1e-5)


@real
def test_the_balance_of_a_period_of_no_length_is_its_rates(tmp_path):
    found = ProgramSimulator(empty_period_deck(tmp_path), probes_at([1], head=[0])).budget({}, 0)
    assert found.inflow["CHD"] == pytest.approx(10, 1e-4)


@each_simulator
def test_a_later_period_of_no_length_can_be_held(tmp_path, simulator):
    deck = empty_period_deck(tmp_path, "5 1 1 SS\n0 1 1 SS\n").extended(50)
    assert values_from(simulator(deck, probes_at([1], head=[50]))) == pytest.approx([3], 1e-5)


def test_heads_are_not_compared_with_the_period_before_an_empty_one(tmp_path):
    empty_period_deck(tmp_path, "5 1 1 SS\n0 1 1 SS\n")
    study = gwcv.load_study(write_study(tmp_path, rest="steady_period = 2", samples=AT_ZERO))
    with pytest.raises(InputError, match="steady_period is 2, but that period has no length"):
        read_site(study)


@pytest.mark.parametrize("length", [0.0, 1e-9])
def test_steps_too_short_to_reach_the_forecast_are_refused(length):
    with pytest.raises(InputError, match="Lengthen the last period"):
        continued([Period(np.array([length]), True)], 100)


def stresses(model):
    packages = flopy.modflow
    packages.ModflowWel(model, stress_period_data={0: [[0, 0, 20, -0.02]]})
    packages.ModflowRch(model, rech=1e-4)
    packages.ModflowEvt(model, surf=6, exdp=3, evtr=1e-4)


def rising_outlet(model):
    stresses(model)
    flopy.modflow.ModflowChd(model, stress_period_data={1: [[0, 0, 29, 5, 5.5]]})


SHORT_STEPS = {"perlen": [365, 30], "nstp": [1, 10]}
HELD = {
    "own clock": {**SHORT_STEPS, "extra": stresses},
    "steady": {"flow": SHORT_STEPS, "extra": stresses},
    "transient": {"flow": SHORT_STEPS | {"steady": [True, False]}, "extra": stresses},
    "shrinking": {"flow": {"perlen": [365, 900], "nstp": 3, "tsmult": 0.5, "steady": False}},
    "moving head": {
        "flow": {"perlen": [365, 900], "nstp": 3, "steady": False},
        "extra": rising_outlet,
    },
}


@pytest.mark.parametrize("name", HELD)
def test_holding_the_last_period_leaves_the_past_as_it_was(tmp_path, name):
    deck = strip_deck(tmp_path, width=50, dt0=3, **HELD[name])
    longer, times = deck.extended(3650), step_ends(deck.transport.basic.periods)
    assert min(longer.end("head"), longer.end("concentration")) >= 3650 * (1 - 2e-6)
    assert max(len(period.steps) for period in longer.transport.basic.periods) <= 1000
    probes = probes_at([2, 25], head=times, concentration=times)
    before, after = (values_from(builtin_simulator(each, probes)) for each in (deck, longer))
    assert after == pytest.approx(before, rel=1e-7)


@real
@pytest.mark.parametrize("name", HELD)
def test_a_held_deck_runs_in_the_real_programs(tmp_path, name):
    deck = strip_deck(tmp_path, width=50, dt0=3, **HELD[name]).extended(3650)
    run_as_it_stands(deck, tmp_path / "delivered")
    probes = probes_at([15, 29], head=[2000, 3650], concentration=[2000, 3650])
    ours, theirs = (
        values_from(kind(deck, probes)) for kind in (builtin_simulator, ProgramSimulator)
    )
    assert ours == pytest.approx(theirs, abs=0.02)
    assert theirs[2:4] == pytest.approx(5.5 if name == "moving head" else 5)


@real
def test_output_control_by_numbers_covers_the_held_steps(tmp_path):
    deck = small_deck(tmp_path, oc="0 0 0 0\n" + "0 1 0 0\n1 0 0 0\n" * 3)
    run_as_it_stands(deck.extended(9), tmp_path / "delivered")


def test_a_period_is_not_added_to_a_package_that_is_not_read(tmp_path):
    clock = PLAIN["dis"].removesuffix("1 1 1 SS\n") + "0 1 1 SS\n"
    with pytest.raises(InputError, match="cannot add a period to its RES package"):
        small_deck(tmp_path, dis=clock, res="").extended(9)


def test_transport_that_stops_early_cannot_be_held(tmp_path):
    strip_deck(tmp_path, flow={"perlen": [5, 5]}, perlen=[5])
    samples = "well,x,y,layer,time,concentration\na,5.5,0.5,1,1,5\n"
    rest = "[forecast]\nuntil = 50\nhold_last_period = true"
    study = gwcv.load_study(write_study(tmp_path, 'transport = "transport.nam"', rest, samples))
    with pytest.raises(InputError, match="stops before its flow does"):
        read_site(study)
