"""FHB, ETS, DRT and what MODFLOW-NWT adds to wells, as gwcv reads, patches and holds them."""

import numpy as np
import pytest
from helpers.plain_runs import gap, own_values, plain_run
from helpers.random_decks import builtin_simulator, probes_at, values_from
from helpers.random_flow import OPTIONAL, flow_probes, gaps
from helpers.random_nwt import FURTHER, further_deck
from helpers.typed_decks import PLAIN, small_deck

from gwcv.aquifer.quantities import HEAD
from gwcv.aquifer.timing import step_ends
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.programs.simulator import ProgramSimulator

real = pytest.mark.programs("mf2005", "mfnwt")
either = pytest.mark.parametrize(
    "simulator", [builtin_simulator, pytest.param(ProgramSimulator, marks=real)]
)
SITE = {"shape": (2, 5, 6), "steady": [True, False, False], "packages": OPTIONAL, "perched": False}
EVERY = {"package": "LPF", "further": FURTHER, "named": True, "returns": True}
NEWTON = {
    "upw": "0 -1e30 0 0\n1 1\n0 0\n1 1\n0 0\n0 0\n" + "CONSTANT 1\n" * 4,
    "nwt": "1e-7 1e-5 500 1e-5 2 0 1 COMPLEX\n",
    "bas6": PLAIN["bas6"].replace("CONSTANT 0", "CONSTANT 4.25"),
    "lpf": None,
    "pcg": None,
}


def clock(*periods):
    lines = PLAIN["dis"].replace("1 1 1 SS\n", "").replace("2 2 3 3", f"2 2 3 {len(periods)}", 1)
    return lines + "".join(f"{period} SS\n" for period in periods)


def at_step_ends(simulator, deck, cell, variable):
    return values_from(simulator(deck, probes_at([cell], **{variable: step_ends(deck.periods)})))


@real
@pytest.mark.parametrize("free", [True, False])
def test_a_patched_copy_is_the_same_model(tmp_path, monkeypatch, free):
    deck = further_deck(tmp_path, 1, SITE | {"free": free}, **EVERY)
    expected = plain_run(tmp_path, [("mf2005", "flow.nam")], deck)
    assert gap(deck.by_period("level:DRT"), {}, expected) < 1e-5
    assert gap(deck, {"level:DRT": deck.properties["level:DRT"].values + 1}, expected) > 1e-3
    nudged = {name: values * (1 + 1e-9) for name, values in own_values(deck, monkeypatch).items()}
    assert gap(deck, nudged, expected) < 1e-5


@real
@pytest.mark.parametrize("steady", [[True, False, False], [True]])
@pytest.mark.parametrize("seed", range(3))
def test_a_held_deck_gains_a_period_and_keeps_its_record(tmp_path, seed, steady):
    deck = further_deck(tmp_path, seed, SITE | {"steady": steady}, **EVERY)
    held = deck.extended(2 * deck.end("head"))
    assert len(held.periods) == len(deck.periods) + 1
    assert gap(held, {}, plain_run(tmp_path, [("mf2005", "flow.nam")], deck)) < 1e-5
    probes = flow_probes(held)
    found = (values_from(kind(held, probes)) for kind in (builtin_simulator, ProgramSimulator))
    assert max(gaps(probes, *found)) < 2e-5


@either
def test_timed_flows_are_averaged_and_timed_heads_are_not(tmp_path, simulator):
    tables = "3 1 1 1 0 0 0\n50 1 0\n50 2 0\n50 1 0\n"
    data = "0 1.5\n2\n1 1 3 0 0 3 2\n2 2 2 0 0 3 2\n"
    deck = small_deck(tmp_path, [data], fhb=tables)
    # The tables end at time 2, and their last slopes carry on.
    assert at_step_ends(simulator, deck, 2, "flow:FHB") == pytest.approx([2, 5, 2])
    assert at_step_ends(simulator, deck, 10, "head") == pytest.approx([2, 2, 0], abs=1e-6)
    assert deck.fixed_head.flat[10]
    assert 10 in deck.flow_packages["CHD"].cells


@either
def test_timed_values_are_held_where_the_deck_ends(tmp_path, simulator):
    tables = "2 1 1 1 0 0 0\n16 1 0\n0 10\n16 1 0\n1 1 3 0 0 10\n16 1 0\n2 2 2 0 0 20\n"
    held = small_deck(tmp_path, fhb=tables).extended(5)
    assert at_step_ends(simulator, held, 2, "flow:FHB") == pytest.approx([0.5, 1.5, 2.5, 3, 3])
    assert at_step_ends(simulator, held, 10, "head") == pytest.approx([2, 4, 6, 6, 6])


@pytest.mark.parametrize(("length", "is_certain"), [(1, True), (0.1, False)])
def test_a_head_that_jumps_at_a_steps_end_needs_an_exact_clock(tmp_path, length, is_certain):
    tables = f"4 0 1 1 0 0 0\n16 {length} 0\n0 1 1 3\n16 1 0\n2 2 2 0 1 1 2 2\n"
    deck = small_deck(tmp_path, fhb=tables, dis=clock(*[f"{length} 1 1"] * 3))
    assert (
        any("FHB heads that jump" in gap for gap in uncovered(deck.aquifer, {HEAD})) != is_certain
    )


@either
def test_a_drain_returns_its_share_and_needs_no_cell_to_return_none(tmp_path, simulator):
    drains = "2 0 0 0 RETURNFLOW\n2\n1 1 3 -1 2 2 2 2 0.25\n1 2 3 -1 2 0 to the sea\n-1\n-1\n"
    deck = small_deck(tmp_path, drt=drains)
    assert deck.flow_packages["DRT"].cells.tolist() == [2, 5, 10]
    probes = probes_at([2, 5, 10], head=[1], **{"flow:DRT": [1]})
    heads, flows = values_from(simulator(deck, probes)).reshape(2, 3)
    assert flows == pytest.approx(2 * (heads[[0, 1, 0]] + 1) * [-1, -1, 0.25], rel=1e-5)
    assert not [phrase for phrase in deck.unvaried if "DRT" in phrase]


@either
@pytest.mark.parametrize(
    ("heading", "share"),
    [
        ("1 0\n", 0.1),
        ("1 0 SPECIFY 0.5\n", 0.1),
        ("1 0\nSPECIFY 0.01\n", 0.1),
        ("1 0\nspecify 0.5 0\n", 0.5),
        ("OPTIONS\nPHIRAMP 0.3 0\nEND\n1 0\n", 0.3),
    ],
)
def test_pumping_falls_over_the_share_of_the_cell_that_nwt_uses(
    tmp_path, simulator, heading, share
):
    deck = small_deck(tmp_path, **NEWTON, wel=f"{heading}1\n1 1 2 -20\n-1\n-1\n")
    head, flow = values_from(simulator(deck, probes_at([1], head=[1], **{"flow:WEL": [1]})))
    height = (head - 4) / (5 * share)
    assert 0 < height < 1
    assert flow == pytest.approx(-20 * height**2 * (3 - 2 * height), rel=1e-4)


@either
def test_wells_take_their_rates_from_tables(tmp_path, simulator):
    wells = "OPTIONS\nTABFILES 2 3\nEND\n2 0\n2\n50 3 2 1 2\n50 2 2 2 3\n"
    table = "# time and rate\n0.5 -1\n2.25 -2\n4.5 3\n"
    deck = small_deck(tmp_path, [table], **NEWTON, wel=wells, dis=clock("2 2 1", "2 2 1", "2 2 1"))
    assert not uncovered(deck.aquifer, {HEAD})
    assert at_step_ends(simulator, deck, 7, "flow:WEL") == pytest.approx([-1, -1, -1.75, -2, -1, 3])
    assert at_step_ends(simulator, deck, 11, "flow:WEL") == pytest.approx(
        [-1, -1, -0.25, -2, -2, -2]
    )


@real
def test_nwt_drops_a_cell_with_no_neighbour_in_its_layer(tmp_path):
    status = "INTERNAL 1 (FREE) 0\n-1 1 0 1 0\n1 0 0 0 0\nINTERNAL 1 (FREE) 0\n-1 1 1 1 1\n5*1\n"
    changes = {
        "dis": PLAIN["dis"].replace("2 2 3", "2 2 5", 1),
        "bas6": f"FREE\n{status}-999\nCONSTANT 5\nCONSTANT 5\n",
        "rch": PLAIN["rch"].replace("1 0", "3 0", 1),
    }
    deck = small_deck(tmp_path, **NEWTON | changes)
    assert np.flatnonzero(deck.grid.active[0]).tolist() == [0, 1, 5]
    probes = flow_probes(deck)
    found = (values_from(kind(deck, probes)) for kind in (builtin_simulator, ProgramSimulator))
    assert max(gaps(probes, *found)) < 2e-5
