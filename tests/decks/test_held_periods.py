"""The held time is a period of its own, whose values are those of a last period that runs on."""

import subprocess

import flopy
import numpy as np
import pandas as pd
import pytest
from helpers import mf6_typed
from helpers.described import VALLEY, Case
from helpers.mf6_typed import arrays, blocks
from helpers.random_decks import builtin_simulator, probes_at, values_from
from helpers.strip_decks import strip_deck
from helpers.typed_decks import PLAIN, small_deck

from gwcv.aquifer.quantities import CONCENTRATION
from gwcv.aquifer.timing import step_ends
from gwcv.simulators.programs.executables import find_program
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.site.reading import read_site


def simulators(*programs):
    real = pytest.param(ProgramSimulator, marks=pytest.mark.programs(*programs))
    return pytest.mark.parametrize("simulator", [builtin_simulator, real])


def run_as_it_stands(deck, folder):
    deck.write(folder, {})
    for program, *names in deck.commands(frozenset({CONCENTRATION})):
        printed = subprocess.run([find_program(program), *names], cwd=folder, capture_output=True)
        assert b"Normal termination" in printed.stdout or b"Program completed" in printed.stdout


def assert_only_the_future_gets_wetter(simulator, deck, cell, past, future):
    own, probes = deck.properties["recharge"], probes_at([cell], head=[past, future])
    wetter = own.values * np.where(own.periods == len(deck.periods) - 1, 3, 1)
    usual, changed = (values_from(simulator(deck, probes), p) for p in ({}, {"recharge": wetter}))
    assert changed[0] == pytest.approx(usual[0], rel=1e-7) and changed[1] > usual[1] + 1e-3


def stresses(model):
    packages = flopy.modflow
    packages.ModflowWel(model, stress_period_data={0: [[0, 0, 20, -0.02]]})
    packages.ModflowRch(model, rech=1e-4)
    packages.ModflowEvt(model, surf=6, exdp=3, evtr=1e-4)
    packages.ModflowChd(model, stress_period_data={0: [[0, 0, 29, 5, 5]]})


def two_periods(length, steps, growth, steady):
    clock = {"perlen": [100, length], "nstp": [1, steps], "tsmult": [1, growth]}
    return {"flow": clock | {"steady": [True, steady]}}


# Each has a deck, and the same deck with a last period that runs on to time 730.
STRIPS = {
    "steady": (two_periods(210, 3, 1, True), two_periods(630, 9, 1, True)),
    "transient": (two_periods(210, 1, 1.5, False), two_periods(630, 3, 1, False)),
    "growing": (two_periods(70, 3, 2, False), two_periods(630, 6, 2, False)),
    "one period": ({"flow": {"perlen": 365}}, {"perlen": [730], "nstp": 2}),
    "one period of MT3D's length": ({"perlen": [365]}, {"perlen": [730], "nstp": 2}),
}


@simulators("mf2005", "mt3dms")
@pytest.mark.parametrize("name", STRIPS)
def test_a_held_modflow_2005_deck_gives_the_values_of_a_longer_one(tmp_path, simulator, name):
    deck, longer = (
        strip_deck(tmp_path / str(n), width=50, dt0=9, extra=stresses, **clock)
        for n, clock in enumerate(STRIPS[name])
    )
    held = deck.extended(730)
    assert len(held.periods) == len(held.transport.basic.periods) == len(deck.periods) + 1
    ends = [step_ends(each.transport.basic.periods) for each in (held, longer)]
    assert ends[0] == pytest.approx(ends[1])
    times = [100, 170, 400, 730]
    probes = probes_at([2, 6, 20], head=times, concentration=times)
    found, expected = (values_from(simulator(each, probes)) for each in (held, longer))
    assert found == pytest.approx(expected, rel=2e-5, abs=1e-5)
    for stress in ("recharge", "level:CHD", "pumping:WEL", "source"):
        assert held.by_period(stress).properties[stress].periods.max() == len(deck.periods)
    wet = held.by_period("recharge")
    assert_only_the_future_gets_wetter(simulator, wet, 15, deck.end("head"), 730)


@pytest.mark.programs("mf2005")
@pytest.mark.parametrize("clock", ["1 1 1 SS", "1 1 1 SS\n1 1 1 SS\n1 1 1 SS\n7 1 1 TR\n"])
@pytest.mark.parametrize(
    "control", ["0 0 0 0\n" + "0 1 0 0\n1 0 0 0\n" * 3, "PERIOD 1 STEP 1\nPRINT HEAD\n"]
)
def test_output_control_and_observations_last_through_the_held_period(tmp_path, clock, control):
    count = clock.count("SS")
    grid = PLAIN["dis"].replace("1 1 1 SS\n", "").replace("2 2 3 3", f"2 2 3 {count}")
    watch = "1 0 0 50 -999\n1 1\nwell 1 1 3 1 0.5 0 0 1\n"
    deck = small_deck(tmp_path, [""], dis=grid + clock, oc=control, hob=watch)
    held = deck.extended(9)
    assert [p.length for p in held.periods] == [1] * count + [9 - count]
    seen = []
    for name, each in (("own", deck), ("held", held)):
        run_as_it_stands(each, tmp_path / name)
        seen.append((tmp_path / name / "50.dat").read_text())
    assert seen[0] == seen[1] and "well" in seen[0]


@pytest.mark.parametrize("count", [1, 3])
def test_the_last_period_is_lengthened_if_a_package_cannot_be_reused(tmp_path, count):
    dis = PLAIN["dis"].replace("2 2 3 3", f"2 2 3 {count}")
    held = small_deck(tmp_path, dis=dis, drt="").extended(9)
    assert (len(held.periods), held.end("head")) == (count, 9)


def test_one_flow_period_that_serves_several_of_transport_is_lengthened(tmp_path):
    held = strip_deck(tmp_path, perlen=[5, 5]).extended(20)
    assert (len(held.periods), held.end("concentration")) == (1, 20)


def mf6_deck(folder, last, steady, options="", transport="coupled"):
    rows = f"100 1 1\n{last}"
    clock = blocks(OPTIONS=options, DIMENSIONS="NPER 2", PERIODDATA=rows)
    storage = blocks(
        GRIDDATA=arrays(iconvert=0, ss=0.01, sy=0.1),
        PERIOD_1="STEADY-STATE",
        PERIOD_2="STEADY-STATE" if steady else "TRANSIENT",
    )
    rain = mf6_typed.recharge(arrays(recharge=1e-4, salt=0), arrays(recharge=5e-4, salt=100))
    return mf6_typed.typed(folder, transport, flow_sto=storage, flow_rch=rain, clock_tdis=clock)


@simulators("mf6")
@pytest.mark.parametrize(
    ("last", "longer", "steady"),
    [("210 3 1", "630 9 1", True), ("210 1 1.5", "630 3 1", False), ("70 3 2", "630 6 2", False)],
)
def test_a_held_modflow_6_deck_gives_the_values_of_a_longer_one(
    tmp_path, simulator, last, longer, steady
):
    deck, longer = (
        mf6_deck(tmp_path / str(n), row, steady) for n, row in enumerate((last, longer))
    )
    held, times = deck.extended(730), [100, 170, 400, 730]
    assert held.clock.rows[:-1] == deck.clock.rows
    assert step_ends(held.periods) == pytest.approx(step_ends(longer.periods))
    probes = probes_at([6, 40], head=times, concentration=times)
    found, expected = (values_from(simulator(each, probes)) for each in (held, longer))
    assert found == pytest.approx(expected, rel=1e-7, abs=1e-7)
    assert_only_the_future_gets_wetter(simulator, held, 6, deck.end("head"), 730)


@pytest.mark.programs("mf6")
def test_a_held_period_of_modflow_6_can_differ_when_flow_and_transport_run_apart(tmp_path):
    deck = mf6_typed.typed(tmp_path / "own", "apart")
    longer = mf6_typed.typed(tmp_path / "longer", "apart", salt_tdis=mf6_typed.timing((600, 30)))
    held = deck.extended(600)
    assert held.runs_in_stages and len(held.periods) == 2
    probes = probes_at([6, 40], head=[200, 600], concentration=[200, 600])
    found, expected = (values_from(ProgramSimulator(each, probes)) for each in (held, longer))
    assert found == pytest.approx(expected, rel=1e-7)
    assert_only_the_future_gets_wetter(ProgramSimulator, held, 6, 200, 600)


def adapting(folder, last, *periods):
    folder.mkdir()
    rules = "\n".join(f"{period} 30 1 30 2 5" for period in periods)
    (folder / "steps.ats").write_text(blocks(DIMENSIONS=f"MAXATS {len(periods)}", PERIODDATA=rules))
    return mf6_deck(folder, last, False, "ATS6 FILEIN steps.ats", transport="")


@pytest.mark.programs("mf6")
@pytest.mark.parametrize(
    ("periods", "longer", "adapts"),
    [([2], "630 1 1", True), ([1, 2, 3], "630 1 1", True), ([3], "630 3 1", False)],
)
def test_a_held_period_adapts_its_steps_if_the_last_one_does(tmp_path, periods, longer, adapts):
    held = adapting(tmp_path / "own", "210 1 1", *periods).extended(730)
    assert len(held.periods) == 3 and (2 in held.clock.adaptive) == adapts
    probes = probes_at([6, 40], head=[310, 400, 730])
    expected = values_from(ProgramSimulator(adapting(tmp_path / "long", longer, *periods), probes))
    assert values_from(ProgramSimulator(held, probes)) == pytest.approx(expected, rel=1e-7)
    run_as_it_stands(held, tmp_path / "delivered")


@pytest.mark.parametrize("program", ["modflow-2005", "modflow6"])
@pytest.mark.parametrize("count", [1, 2])
def test_held_weather_is_uncertain_and_leaves_the_fits_alone(tmp_path, program, count):
    periods = [{"length": 1000 / count, "recharge": 4e-4}] * count
    case = Case(tmp_path, VALLEY | {"periods": periods}, program)
    case.sample(case.rows("head", [500, 1000]), {"head": 0.02})
    held = [
        {"forecast": {"hold_last_period": True, "until": until}} for until in (1000, 1800, 9000)
    ]
    site = read_site(case.study(**held[1]))
    assert "future recharge" in {own.words for own in site.held_inputs(site.rungs[0].candidate)}
    own, *others = (case.run({"report": False}, **changes).parameters for changes in held)
    for other in others:
        pd.testing.assert_frame_equal(other, own, rtol=1e-7)


@pytest.mark.parametrize("program", ["modflow-2005", "modflow6"])
def test_a_held_period_keeps_the_last_period_s_calibrated_stress(tmp_path, program):
    case = Case(tmp_path, VALLEY | {"periods": [{"length": 500, "recharge": 4e-4}] * 2}, program)
    case.sample(case.rows("head", [500, 1000]), {"head": 0.02})
    study = case.study(
        forecast={"hold_last_period": True, "until": 1800},
        parameters={"recharge": {"layout": "periods"}},
    )
    site = read_site(study)
    candidate = site.rungs[0].candidate
    assert candidate.blocks[1].names == ("period-1", "period-2")
    recharge = candidate.properties(np.append(candidate.start[:-1], np.log10(2)))["recharge"]
    held = site.deck.properties["recharge"].periods == 2
    assert held.any() and recharge[held] == pytest.approx(8e-4)
    assert "future recharge" in {own.words for own in site.held_inputs(candidate)}
