"""Routed streams against closed forms, calculus and the real programs."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers.flow_checks import assert_second_order
from helpers.random_decks import values_from
from helpers.random_flow import flow_probes, gaps, random_flow_deck
from helpers.random_mf6 import GRIDS, changed_properties, random_mf6_deck
from helpers.random_streams import (
    MF6_FEATURES,
    SFR2_FEATURES,
    add_streams,
    builtin_readings,
    program_readings,
)
from scipy import sparse
from scipy.optimize import brentq

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.quantities import HEAD
from gwcv.aquifer.streams import FACET, LINK, REACH, Stream, Taking, rectangles, table
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.builtin.flow.bodies import BodyState
from gwcv.simulators.builtin.flow.model import FlowSolver
from gwcv.simulators.builtin.flow.newton import NO_CONVERGENCE
from gwcv.simulators.builtin.flow.streams import StreamTerm
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import NotCovered

# A table of flows leaves no inflow to calibrate, and neither does a series for one.
EVERYTHING = {
    "mf6": set(MF6_FEATURES) - {"series"},
    "mf2005": set(SFR2_FEATURES) - {"tables"},
    "mfnwt": set(SFR2_FEATURES) - {"tables"},
}


def stream_deck(folder, program, seed, features=None, **chosen):
    if program == "mf6":
        random_mf6_deck(
            folder, seed, grid=GRIDS[seed % 3], dry=False, perched=False, packages=["RCH"]
        )
    else:
        plain = {"perched": False, "beds": False, "ramps": False, "options": [], "marked": False}
        plain |= {"convertible": program == "mf2005", "packages": ["CHD", "RCH"]}
        random_flow_deck(folder, seed, package="UPW" if program == "mfnwt" else "LPF", **plain)
    return add_streams(folder, seed, features, **chosen)


def three_reaches(inflow, rule=Taking.SHARE, amount=0.0):
    """The first reach has a cell, and feeds a diversion and then the third reach."""
    sizes = {"bed_top": 10, "bed_bottom": 9, "length_over_thickness": 100, "flow_factor": 5000}
    reaches = table(REACH, 3, held_depth=np.nan, first_row=np.arange(3), row_count=1, **sizes)
    links = np.array([(0, 1, rule, amount), (0, 2, Taking.SHARE, 1)], LINK)
    given = np.array([0]), np.array([0.5]), np.array([inflow, 0.0, 0.0])
    shapes = rectangles(np.full(3, 2.0)), np.zeros(0, FACET)
    return Stream(np.array([0]), np.zeros(3), *given, reaches, *shapes, np.arange(3), links)


def settled(stream, head):
    term = StreamTerm(stream, {}, np.ones(len(stream.cells), bool))
    state = BodyState(Dual(np.asarray(head, float)), Dual(stream.start), None, 1.0)
    return term, replace(state, own=Dual(term.settled(state)))


@pytest.mark.parametrize(("inflow", "head"), [(900, 5), (900, 9.5), (900, 11), (0, 11)])
def test_a_reach_carries_the_flow_at_its_middle(inflow, head):
    def leakage(depth):
        return 0.5 * 100 * 2 * (10 + depth - max(head, 9))

    depth = brentq(lambda d: 5000 * 2 * d ** (5 / 3) - inflow + leakage(d) / 2, 0, 9, xtol=1e-15)
    term, state = settled(three_reaches(inflow), [head])
    read = term.readings(state)
    assert read["stage"].value[0] == pytest.approx(10 + depth, rel=1e-12)
    assert read["leakage"].value == pytest.approx([leakage(depth), 0, 0], rel=1e-11)
    assert read["external outflow"].value == pytest.approx([0, 0, inflow - leakage(depth)])


@pytest.mark.parametrize("inflow", [0, 1e-30, 1e-6, 50])
def test_a_reach_loses_no_more_than_it_has(inflow):
    term, state = settled(three_reaches(inflow), [5])
    assert term.balance(state)[0].value == [inflow]
    assert not state.own.value.any()
    assert term.derivatives(state)[:2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("rule", "amount", "taken"),
    [
        (Taking.UP_TO, 30, 30),
        (Taking.UP_TO, 130, 100),
        (Taking.ALL_OR_NOTHING, 30, 30),
        (Taking.ALL_OR_NOTHING, 130, 0),
        (Taking.EXCESS_OVER, 30, 70),
        (Taking.EXCESS_OVER, 130, 0),
        (Taking.FRACTION, 0.25, 25),
    ],
)
def test_a_diversion_follows_its_rule(rule, amount, taken):
    sealed = replace(three_reaches(100, rule, amount), bed_conductivity=np.zeros(1))
    assert settled(sealed, [5])[1].own.value.tolist() == [0, taken, 100 - taken]


@pytest.mark.parametrize("program", ["mf6", "mf2005"])
@pytest.mark.parametrize("seed", range(3))
def test_the_matrix_holds_the_slopes_of_the_balance(tmp_path, program, seed):
    aquifer = stream_deck(tmp_path, program, seed, EVERYTHING[program]).aquifer
    stream, rng = aquifer.boundaries["SFR"][0], np.random.default_rng(seed)
    properties = {name: Dual(own.values) for name, own in aquifer.properties.items()}
    entries, term = len(stream.cells), StreamTerm(stream, properties, stream.cells >= 0)
    heads = stream.reaches["bed_top"][stream.touching] + rng.uniform(-2, 1, entries)
    point = np.append(heads, rng.uniform(1, 100, len(stream.start)))

    def state(at):
        return BodyState(Dual(at[:entries]), Dual(at[entries:]), None, 1.0)

    def balance(at):
        return np.concatenate([part.value for part in term.balance(state(at))])

    steps = 1e-6 * np.eye(len(point))
    differences = np.transpose([balance(point + h) - balance(point - h) for h in steps]) / 2e-6
    matrix = sparse.coo_array((term.derivatives(state(point)), term.couplings(stream)))
    assert matrix.toarray() == pytest.approx(differences, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("name", ["conductivity", "conductance:SFR", "inflow:SFR"])
@pytest.mark.parametrize("program", EVERYTHING)
def test_the_taylor_remainder_of_heads_and_leakage_is_second_order(tmp_path, program, name):
    assert_second_order(stream_deck(tmp_path, program, 1, EVERYTHING[program]), [name])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("program", EVERYTHING)
def test_gauges_have_exact_slopes(tmp_path, monkeypatch, program, seed):
    # The slopes must hold even in a state that would be handed to the real program.
    monkeypatch.delattr(StreamTerm, "check")
    monkeypatch.delattr(StreamTerm, "rival")
    assert_exact_gauges(stream_deck(tmp_path, program, seed, EVERYTHING[program]))


def assert_exact_gauges(deck):
    rng = np.random.default_rng(0)
    own = {name: given.values for name, given in deck.aquifer.properties.items()}
    towards = {name: values * rng.uniform(-1, 1, len(values)) for name, values in own.items()}
    sloped = {name: Dual(own[name], towards[name][:, None]) for name in own}
    steps = [step.readings("SFR") for step in FlowSolver(deck.aquifer).steps(sloped)]
    above, below = (
        builtin_readings(deck, {name: own[name] + h * towards[name] for name in own})
        for h in (1e-6, -1e-6)
    )
    # A table of flows leaves the specified inflow with no slope.
    constant = {"rainfall"} | ({"specified inflow"} if "inflow:SFR" not in own else set())
    for name in above.keys() - constant:
        slopes = np.array([step[name].slope[:, 0] for step in steps])
        expected = (above[name] - below[name]) / 2e-6
        assert slopes == pytest.approx(expected, abs=1e-4 * np.abs(expected).max() + 1e-7), name


@pytest.mark.parametrize("program", EVERYTHING)
def test_slopes_are_the_same_whether_or_not_the_run_is_recalled(tmp_path, program):
    aquifer = stream_deck(tmp_path, program, 1, EVERYTHING[program]).aquifer
    own, solver = aquifer.properties, FlowSolver(aquifer)
    sloped = {name: Dual(own[name].values, own[name].values[:, None]) for name in own}
    cold, warm = ([step.state.slope for step in solver.steps(sloped)] for _ in range(2))
    assert np.array_equal(cold, warm)


@pytest.mark.parametrize("bed", [0.01, 100])
@pytest.mark.parametrize("program", EVERYTHING)
def test_water_is_conserved_over_a_wide_range_of_beds(tmp_path, program, bed):
    for seed in range(3):
        deck = stream_deck(tmp_path / str(seed), program, seed, ["diversions", "forks", "sections"])
        changed = {"conductance:SFR": bed * deck.properties["conductance:SFR"].values}
        read = {name: own.sum(axis=1) for name, own in builtin_readings(deck, changed).items()}
        assert read["outflow"] == pytest.approx(read["inflow"])
        if program == "mf6":
            leaving = read["leakage"] + read["external outflow"]
            assert leaving == pytest.approx(read["specified inflow"])


def assert_same_readings(deck, found, expected):
    """Compare all that the program settles. It leaves some readings wherever its search stopped."""
    found["leaving"] = found["outflow"] + found["external outflow"]
    arriving = found["inflow"] + found["specified inflow"]
    streams = zip(deck.aquifer.boundaries["SFR"], deck.periods, strict=True)
    reaches = np.array([own.reaches for own, period in streams for _ in period.steps])
    has_depth = (found["leaving"] > 0) & (arriving > 0) & (found["depth"] > 1e-4)
    counted = dict.fromkeys(["depth", "stage", "width", "evaporation"], has_depth)
    counted["runoff"] = ~reaches["closed"]
    for name, values in expected.items():
        scale = np.abs(values).max() if name != "stage" else found["depth"].max()
        errors = np.abs(found[name] - values) * counted.get(name, True)
        assert errors.max() <= 1e-3 * scale + 1e-9, name


@pytest.mark.parametrize("count", [30, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "program", [pytest.param(name, marks=pytest.mark.programs(name)) for name in EVERYTHING]
)
def test_random_streams_agree_with_modflow(tmp_path, program, count):
    outcomes = Counter()
    for seed in range(count):
        deck = stream_deck(tmp_path / str(seed), program, seed)
        assert not uncovered(deck.aquifer, {HEAD})
        steps = sum(len(period.steps) for period in deck.periods)
        try:
            expected = program_readings(tmp_path / str(seed), program, steps)
        except RunError:
            # These networks are hard, and the real programs fail on some.
            outcomes["MODFLOW fails"] += 1
            continue
        try:
            probes, found = flow_probes(deck), builtin_readings(deck)
        except NotCovered as problem:
            outcomes["we fail" if NO_CONVERGENCE in str(problem) else "refused"] += 1
            continue
        simulators = BuiltinSimulator(deck.aquifer, probes), ProgramSimulator(deck, probes)
        heads, flows = gaps(probes, *map(values_from, simulators))
        assert heads < 1e-4, seed
        assert flows < 1e-3, seed
        assert_same_readings(deck, found, expected)
        outcomes["agree"] += 1
    assert not outcomes["we fail"], outcomes
    assert outcomes["agree"] >= count * 2 / 3, outcomes


@pytest.mark.parametrize(
    "program", [pytest.param(p, marks=pytest.mark.programs(p)) for p in ("mf6", "mfnwt")]
)
@pytest.mark.parametrize("seed", range(4))
def test_changed_beds_and_inflows_act_as_they_do_in_the_patched_deck(tmp_path, program, seed):
    chosen = {} if program == "mf6" else {"by_reach": seed % 2 == 1}
    deck = stream_deck(tmp_path, program, seed, ["diversions", "changes"], **chosen)
    probes, changed = flow_probes(deck), changed_properties(deck, seed)
    changed = {name: changed[name] for name in ("conductance:SFR", "inflow:SFR")}
    simulators = BuiltinSimulator(deck.aquifer, probes), ProgramSimulator(deck, probes)
    heads, flows = gaps(probes, *(values_from(simulator, changed) for simulator in simulators))
    assert heads < 1e-4
    assert flows < 1e-3


def test_every_reason_to_refuse_a_modflow_6_stream_is_given(tmp_path):
    options, settings = ["STORAGE", "MOVER"], ["1 INFLOW -5", "2 DREDGE 1"]
    deck = stream_deck(tmp_path, "mf6", 0, [], options=options, settings=settings)
    assert set(uncovered(deck.aquifer, {HEAD})) == {
        *("SFR's STORAGE option", "SFR's MOVER option", "SFR's DREDGE setting"),
        "a negative INFLOW in SFR",
    }
    # What is left can still guide the real program.
    assert len(deck.aquifer.boundaries["SFR"]) == len(deck.periods)


def test_cross_sections_with_a_tight_closure_are_refused(tmp_path):
    stream_deck(tmp_path, "mf6", 0, ["sections"])
    file = tmp_path / "streams.sfr"
    file.write_text(file.read_text().replace("CHANGE 1e-05", "CHANGE 1e-08"))
    (reason,) = uncovered(read_deck(tmp_path / "mfsim.nam", None).aquifer, {HEAD})
    assert "MAXIMUM_DEPTH_CHANGE" in reason


@pytest.mark.parametrize("program", ["mf2005", "mfnwt"])
def test_eight_point_sections_with_a_tight_closure_are_refused(tmp_path, program):
    # In this deck both programs stop at a depth that is 4% too great.
    (reason,) = uncovered(stream_deck(tmp_path, program, 94, closure=1e-9).aquifer, {HEAD})
    assert "DLEAK below 1e-7" in reason


def test_a_segment_whose_fall_is_lost_in_rounding_is_refused(tmp_path):
    stream_deck(tmp_path, "mfnwt", 0, [], by_reach=False)
    file = tmp_path / "streams.sfr"
    lines = [line.split() for line in file.read_text().splitlines()]
    # Each end of a segment has a line of four numbers, of which the third is its elevation.
    upper, lower = [words for words in lines if len(words) == 4][:2]
    upper[2], lower[2] = "22", "21.99999"
    file.write_text("".join(" ".join(words) + "\n" for words in lines))
    (reason,) = uncovered(read_deck(tmp_path / "flow.nam", None).aquifer, {HEAD})
    assert "lost in the rounding" in reason


def test_both_kinds_of_conversion_together_are_refused(tmp_path):
    deck = stream_deck(tmp_path, "mf6", 0, [], options=["UNIT_CONVERSION 2", "TIME_CONVERSION 2"])
    (reason,) = uncovered(deck.aquifer, {HEAD})
    assert "UNIT_CONVERSION beside" in reason


def test_a_stream_that_runs_in_a_circle_is_refused(tmp_path):
    stream_deck(tmp_path, "mfnwt", 0, [], by_reach=True)
    file = tmp_path / "streams.sfr"
    file.write_text(file.read_text().replace("\n7 1 0 0", "\n7 1 1 0"))
    (reason,) = uncovered(read_deck(tmp_path / "flow.nam", None).aquifer, {HEAD})
    assert "runs in a circle" in reason


def test_an_unknown_option_of_sfr2_is_refused(tmp_path):
    deck = stream_deck(tmp_path, "mfnwt", 0, [], options=["LOSSFACTOR 0.5"])
    assert list(uncovered(deck.aquifer, {HEAD})) == ["SFR's LOSSFACTOR option"]


def with_first_reach(stream, **columns):
    for name, value in columns.items():
        stream.reaches[name][0] = value
    return stream


def widening(stream):
    stream.ratings["width_power"], stream.ratings["from_depth"][1] = 0.5, 0.3
    stream.reaches["first_row"][1] = 2
    return with_first_reach(stream, row_count=2)


SFR2 = {"draws_shortfall": True}


def beside_a_flow(stream):
    stream.inflow[2] = 100
    return stream


def trickling(inflow, rules=None, **weather):
    return replace(with_first_reach(three_reaches(inflow), **weather), **rules or {})


@pytest.mark.parametrize(
    ("weather", "head", "felt", "leakage", "outflow"),
    [
        # The lack is taken twice from a bed that passes nothing.
        ({"rainfall": 1, "evaporation": 3}, 5, 0, -4, 0),
        ({"evaporation": 3}, 5, 0, 0, 0),
        # Evaporation is taken from a spring only when the flows are counted again.
        ({"evaporation": 3, "held_depth": 0.5}, 11, -100, -100, 97),
    ],
)
def test_sfr2_reports_flows_that_the_heads_never_felt(weather, head, felt, leakage, outflow):
    term, state = settled(trickling(0, SFR2, **weather), [head])
    assert term.balance(state)[0].value == pytest.approx([felt])
    assert term.reported(state).value == pytest.approx([leakage])
    assert term.readings(state)["external outflow"].value[2] == pytest.approx(outflow)


def test_a_trickle_is_handed_over_only_if_it_could_lift_the_head_to_its_bed():
    term, state = settled(trickling(0, SFR2 | {"misplaces_trickles": True}, runoff=1), [5])
    term.check(state)
    rival = term.rival(state)
    assert rival.balance(state)[0].value == pytest.approx([0.5 * 100 * 2], rel=1e-5)
    rival.check(replace(state, head=Dual(np.array([8.9]))))
    with pytest.raises(NotCovered, match="soak into"):
        rival.check(replace(state, head=Dual(np.array([9.1]))))


def test_a_run_with_two_answers_in_modflow_2005_is_handed_over(tmp_path):
    # Our heads lie below the trickles' beds. MODFLOW's stay above one, and differ by 8%.
    with pytest.raises(NotCovered, match="soak into"):
        builtin_readings(stream_deck(tmp_path, "mf2005", 51, closure=1e-9))


@pytest.mark.parametrize("seed", [5, 17, 93])
def test_flows_that_are_counted_again_have_exact_slopes(tmp_path, seed):
    assert_exact_gauges(stream_deck(tmp_path, "mfnwt", seed))


@pytest.mark.parametrize(
    ("reason", "stream", "head"),
    [
        ("empty reach", widening(three_reaches(0)), 11),
        ("end of its rating", widening(three_reaches(9000)), 11),
        ("evaporates", trickling(0, rainfall=1, evaporation=2), 5),
        ("evaporates", trickling(1, evaporation=2), 5),
        ("trace of water", beside_a_flow(trickling(1e-9, SFR2, evaporation=2)), 5),
        ("soak into", trickling(0, SFR2 | {"misplaces_trickles": True}, runoff=1), 9.5),
        ("soak into", trickling(0, SFR2 | {"blurs_trickles": True}, runoff=1), 5),
        ("soak into", trickling(0, runoff=2, evaporation=1), 9.5),
    ],
)
def test_a_run_is_handed_over_where_modflow_misses_its_own_equations(reason, stream, head):
    term, state = settled(stream, [head])
    with pytest.raises(NotCovered, match=reason):
        term.check(state)
