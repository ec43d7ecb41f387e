"""The beds of streams and lakes and the inflows of streams, in both families of programs."""

import re
from dataclasses import replace
from pathlib import Path

import flopy
import numpy as np
import pytest
from helpers import mf6_decks
from helpers.boundary_decks import OTHERS, SITE
from helpers.mf6_advanced import advanced
from helpers.plain_runs import contents, gap, plain_run
from helpers.random_decks import probes_at, values_from
from helpers.random_flow import random_flow_model
from helpers.sites import edit

from gwcv.decks.reading import read_deck
from gwcv.simulators.composing import DeckSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator


def streams(model, form, bed=1.0, inflow=1.0):
    """A segment for each ICALC, the last a diversion. The third period lists them all again."""
    count = 5
    reaches = flopy.modflow.ModflowSfr2.get_empty_reach_data(count)
    given = {"k": 0, "i": 0, "j": range(count), "iseg": range(1, count + 1), "ireach": 1}
    given |= {"rchlen": 20, "strtop": 9, "slope": 0.01, "strthick": 1, "strhc1": 0.05 * bed}
    for name, values in (given | {"thts": 0.4, "thti": 0.35, "eps": 3.5, "uhc": 1}).items():
        reaches[name] = values

    def segments(flow):
        found = flopy.modflow.ModflowSfr2.get_empty_segment_data(count)
        ends = {
            "thickm": 1,
            "width": 2,
            "depth": 1,
            "thts": 0.4,
            "thti": 0.35,
            "eps": 3.5,
            "uhc": 1,
        }
        given = {f"{name}{end}": value for name, value in ends.items() for end in (1, 2)}
        given |= {"hcond1": 0.05 * bed, "hcond2": 0.08 * bed, "elevup": 9, "elevdn": 8.8}
        given |= {"nseg": range(1, count + 1), "icalc": [1, 2, 3, 4, 0], "nstrpts": 2}
        given |= {"outseg": [2, 3, 4, 0, 0], "iupseg": [0, 0, 0, 0, 1], "roughch": 0.03}
        given |= {"roughbk": 0.04, "cdpth": 0.1, "fdpth": 0.4, "awdth": 1, "bwdth": 0.2}
        for name, values in (given | {"flow": [flow * inflow, 0, 9 * inflow, 0, 5]}).items():
            found[name] = values
        return found

    section = {2: [list(range(8)), [3, 2, 1, 0, 0, 1, 2, 3]]}
    table = {4: [[1, 500], [0.1, 1], [1, 3]]}
    flopy.modflow.ModflowSfr2(
        model, nstrm=-count if form else count, nss=count, const=86400, isfropt=form,
        reach_data=reaches, segment_data={0: segments(90), 2: segments(40)},
        dataset_5={0: [count, 0, 0], 1: [-1, 0, 0], 2: [count, 0, 0]},
        channel_geometry_data={0: section, 2: section}, channel_flow_data={0: table, 2: table},
    )  # fmt: skip


def flow_model(folder, free=True):
    options = {"package": "LPF", "free": free, "packages": ["RCH", "GHB"], "convertible": True}
    options |= {key: SITE[key] for key in ("shape", "steady", "marked")}
    return random_flow_model(folder, 1, **options)


def written(model):
    model.write_input()
    return read_deck(Path(model.model_ws) / "flow.nam")


def with_streams(folder, form, **factors):
    streams(model := flow_model(folder), form, **factors)
    return written(model)


def check_doubled(deck, name, folder, built):
    """The property, doubled, must give what the deck in `folder` gives when it is run alone."""
    expected = plain_run(folder, [("mf2005", "flow.nam")], built)
    own = deck.properties[name].values
    assert gap(deck, {name: 2 * own}, expected) < 1e-6
    assert gap(deck, {name: own}, expected) > 1e-4


@pytest.mark.programs("mf2005")
@pytest.mark.parametrize("form", range(6))
@pytest.mark.parametrize(("name", "key"), [("conductance:SFR", "bed"), ("inflow:SFR", "inflow")])
def test_sfr2_matches_a_deck_built_with_the_value(tmp_path, form, name, key):
    deck = with_streams(tmp_path / "own", form)
    check_doubled(deck, name, tmp_path / "b", with_streams(tmp_path / "b", form, **{key: 2}))
    inflow = deck.properties["inflow:SFR"]
    assert (inflow.values.tolist(), inflow.cells.tolist()) == ([90, 9, 40, 9], [0, 2, 0, 2])
    assert (inflow.periods.tolist(), inflow.lasting.tolist()) == ([0, 0, 2, 2], [2, 2, 1, 1])
    assert deck.unvaried == ()
    assert deck.by_period(name) is deck


@pytest.mark.programs("mf2005")
@pytest.mark.parametrize("free", [True, False])
@pytest.mark.parametrize("kind", ["LAK", "STR"])
def test_lak_and_str_match_a_deck_built_with_the_value(tmp_path, kind, free):
    OTHERS[kind][0](model := flow_model(tmp_path, free))
    deck = written(model)
    if kind == "LAK":
        OTHERS[kind][0](model := flow_model(tmp_path, free))
        model.lak.bdlknc = flopy.utils.Transient3d(model, SITE["shape"], np.float32, 0.1, "bdlknc_")
    else:
        model.str.stress_period_data[0]["cond"] *= 2
    check_doubled(deck, f"conductance:{kind}", tmp_path, written(model))


@pytest.mark.parametrize(
    ("form", "pattern", "new", "left"),
    [
        (0, r"(?m)^5 5 0 0", "5 5 1 5", []),
        (0, r"\A(#.*\n)", r"\1TABFILES 1 2\n", []),
        (1, r"\A(#.*\n)", r"\1TABFILES 1 2\n", ["conductance:SFR"]),
        (1, r"(?m)^-1 0 0.*\n(?s:.*)", "", ["conductance:SFR"]),
    ],
)
def test_what_sfr2_gives_in_another_way_is_left_out_and_named(tmp_path, form, pattern, new, left):
    with_streams(tmp_path, form)
    text, count = re.subn(pattern, new, (tmp_path / "flow.sfr").read_text(), count=1)
    assert count
    (tmp_path / "flow.sfr").write_text(text)
    deck = read_deck(tmp_path / "flow.nam")
    assert [name for name in deck.properties if name.endswith("SFR")] == left
    assert deck.unvaried == ("the streambed of SFR", "the inflows of SFR")[len(left) :]


def test_unchanged_values_leave_every_file_as_it_is(tmp_path):
    streams(model := flow_model(tmp_path / "own"), 0)
    for kind in ("LAK", "STR", "MNW2"):
        OTHERS[kind][0](model)
    older = written(model)
    newer = mf6_decks.opened(mf6_decks.build(tmp_path / "six", "bounded", extra=advanced))
    for deck in (older, newer):
        deck.write(tmp_path / "copy", {})
        plain = contents(tmp_path / "copy")
        deck.write(tmp_path / "copy", {name: own.values for name, own in deck.properties.items()})
        assert contents(tmp_path / "copy") == plain
    assert older.unvaried == (
        *("the rainfall and evaporation of LAK", "the rates of MNW2", "the inflows of STR"),
    )
    assert set(newer.unvaried) == {
        *("the rainfall and evaporation of POND", "the rates of DEEP"),
        *("the infiltration of SOIL", "evapotranspiration"),
    }


def everywhere(deck):
    probes = probes_at(np.flatnonzero(deck.grid.active), head=[deck.end("head")])
    return ProgramSimulator(deck, replace(probes, required=0))


@pytest.mark.programs("mf6")
@pytest.mark.parametrize(
    ("name", "factors", "file", "old", "new"),
    [
        ("conductance:STREAM", 2, "sfr", "5.0000000000000E-02", "0.1"),
        ("conductance:POND", 2, "lak", "0.01", "0.02"),
        ("inflow:STREAM", 2, "sfr", "inflow  40.0", "inflow 80"),
        (
            *("inflow:STREAM", [1, 1, 0, 0], "sfr", "END period  1"),
            "END period\nBEGIN period 3\n1 inflow 0\nEND period",
        ),
    ],
)
def test_modflow6_matches_a_deck_edited_alike(tmp_path, name, factors, file, old, new):
    deck = mf6_decks.opened(mf6_decks.build(tmp_path, "bounded", extra=advanced))
    (path,) = tmp_path.glob(f"*.{file}")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    expected = values_from(everywhere(mf6_decks.opened(tmp_path)))
    changed = {name: deck.properties[name].values * factors}
    assert np.array_equal(values_from(everywhere(deck), changed), expected, equal_nan=True)
    assert not np.array_equal(values_from(everywhere(deck)), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("file", "old", "new", "name", "phrase"),
    [
        ("lak", "0.01", "NONE", "conductance:POND", "the lakebed of POND"),
        ("lak", "0.01", "3e30", "conductance:POND", "the lakebed of POND"),
        ("sfr", "inflow  40.0", "inflow melt", "inflow:STREAM", "the inflows of STREAM"),
        ("sfr", "inflow  40.0", "bedk 2", "conductance:STREAM", "the streambed of STREAM"),
    ],
)
def test_what_modflow6_gives_in_another_way_is_left_out(tmp_path, file, old, new, name, phrase):
    (path,) = mf6_decks.build(tmp_path, "bounded", extra=advanced).glob(f"*.{file}")
    edit(path, old, new)
    deck = mf6_decks.opened(tmp_path)
    assert name not in deck.properties
    assert phrase in deck.unvaried


@pytest.mark.programs("mf2005", "mf6")
def test_the_guide_has_the_slopes_by_a_streams_bed_and_inflow(tmp_path):
    older = with_streams(tmp_path / "own", 1)
    newer = mf6_decks.opened(mf6_decks.build(tmp_path / "six", "bounded", extra=advanced))
    # The second deck has UZF and movers too, for which its guide has only stand-ins.
    for deck, label, error in ((older, "SFR", 1e-3), (newer, "STREAM", 0.05)):
        simulator = DeckSimulator(None, everywhere(deck))
        given = {n: 2 * own.values for n, own in deck.properties.items() if n.endswith(label)}
        rows = np.arange(len(simulator.programs.probes))
        near = simulator.nearest(given, rows, lambda own, runs, r: own.run(runs, r))
        assert len(given) == 2
        slopes = near.sensitivities(given, {n: v[:, None] for n, v in given.items()})[:, 0]
        less, more = simulator.run(
            [{n: f * v for n, v in given.items()} for f in (0.98, 1.02)], rows
        )
        expected = (more - less) / 0.04
        assert np.abs(slopes - expected).max() < error * np.abs(expected).max()
