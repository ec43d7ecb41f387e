"""MODFLOW-2005's multi-node wells against calculus and the real program."""

from contextlib import suppress

import numpy as np
import pytest
from helpers.flow_checks import assert_second_order, disagreement
from helpers.random_decks import builtin_simulator, values_from
from helpers.random_flow import flow_probes, random_flow_model

from gwcv.aquifer.quantities import HEAD
from gwcv.decks.reading import read_deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.protocol import NotCovered

SITE = {"shape": (3, 5, 6), "package": "LPF", "perched": False, "steady": [True, False, False]}


def with_wells(folder, seed, text=None, **chosen):
    """A random deck with this MNW2 package, or else a random one."""
    model = random_flow_model(folder, seed, **SITE | chosen)
    # MNW2's flows are in single precision, and never settle within the usual closure.
    model.pcg.hclose, model.pcg.rclose = 1e-5, 1e-2
    model.write_input()
    (folder / "wells").write_text(text or random_wells(model, np.random.default_rng(seed)))
    with (folder / "flow.nam").open("a") as names:
        names.write("MNW2 82 wells\n")
    return read_deck(folder / "flow.nam", None)


def random_wells(model, rng):
    places = rng.permutation(np.argwhere((model.bas6.ibound.array[:, :, 1:-1] > 0).all(axis=0)))
    lines, limits = ["3 0 0"], rng.integers(-1, 2, 3)
    for well, (row, column) in enumerate(places[:3] + np.array([1, 2])):
        loss, values = [("THIEM", [0.2]), ("SKIN", [0.1, 0.3, 2.0]), ("SPECIFYcwc", [40.0])][well]
        by_node, intake = rng.random(len(values)) < 0.5, rng.integers(-1, 2)
        spans = ["1", "2", "3"] if rng.random() < 0.5 else ["5.5 -3.25", "-25.5 -38.5"]
        lines += [f"Well-{well} {len(spans) if len(spans) == 3 else -2}"]
        lines += [f"{loss} {intake} {limits[well]} 0 0", words(np.where(by_node, -1, values))]
        for span in spans:
            own = np.array(values)[by_node] * rng.uniform(0.7, 1.3)
            lines.append(f"{span} {row} {column} {words(own)}")
        lines += {-1: ["2.0"], 0: [], 1: [f"1 {row} {column}"]}[intake]
        lines += [f"{rng.uniform(4, 8)} 0"] * int(limits[well] > 0)
    for period in range(model.nper):
        working = np.flatnonzero(rng.random(3) < 0.8)
        if period and rng.random() < 0.3:
            lines.append("-1")
            continue
        lines.append(str(len(working)))
        for well in working:
            lines.append(f"well-{well} {rng.uniform(-90, 40)}")
            lines += [f"{rng.uniform(4, 8)} 0"] * int(limits[well] < 0)
    return "\n".join([*lines, ""])


def words(values):
    return " ".join(map(str, values))


@pytest.mark.programs("mf2005")
@pytest.mark.parametrize("count", [6, pytest.param(60, marks=pytest.mark.slow)])
def test_random_wells_agree_with_modflow(tmp_path, count):
    found = []
    for seed in range(count):
        deck = with_wells(tmp_path / str(seed), seed)
        assert uncovered(deck.aquifer, [HEAD]) == []
        with suppress(RunError):
            found.append(disagreement(deck, seed))
    print(len(found), np.max(found, axis=0))
    assert len(found) >= 0.9 * count and (np.max(found, axis=0) < [1e-4, 1e-3, 1e-3]).all()


@pytest.mark.parametrize("seed", range(2))
def test_the_taylor_remainder_is_second_order(tmp_path, seed):
    deck = with_wells(tmp_path, seed, convertible=True)
    # A fixed head may lie exactly at its cell's top, where the flows have a bend.
    assert_second_order(deck, [name for name in deck.properties if name != "level:CHD"])


def test_every_reason_is_given_at_once(tmp_path):
    text = """2 0 0
        A 2
        GENERAL 0 1 1 0
        0.1 0 -1 2
        1 3 3 0.5 0.8
        2 3 4 0.5 0.8
        3.0 1 5 10
        B 1
        THIEM 0 0 0 1
        90
        1 2 1
        10 20 5 0.01
        12 30
        1
        B -30 1
        -1
        -1
    """
    deck = with_wells(tmp_path, 0, text, package="BCF", marked=True)
    assert uncovered(deck.aquifer, [HEAD]) == [
        f"{reason} in MNW2"
        for reason in (
            *("the GENERAL type of loss", "partial penetration", "wells that are not vertical"),
            *("pumps that cut off (QCUT)", "pump capacity curves", "radii out of order"),
            *("wells without the LPF package", "screens in cells with fixed heads"),
        )
    ]
    assert "MNW2" in deck.aquifer.omitted_boundaries


def test_a_well_with_a_seepage_face_is_left_to_modflow(tmp_path):
    text = "1 0 0\nA 2\nSPECIFYCWC 0 0 0 0\n0.5\n1 3 3\n2 3 3\n1\nA -30\n-1\n-1\n"
    deck = with_wells(tmp_path, 0, text)
    with pytest.raises(NotCovered, match="falls below one of its cells"):
        values_from(builtin_simulator(deck, flow_probes(deck)))
