"""Decks built for MODFLOW 6, and a whole study on a rotated DISV grid."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers.dry_sites import DrySite
from helpers.mf6_decks import gap, opened, plain_run
from helpers.plain_runs import contents, writable_copy
from helpers.random_decks import probes_at, values_from
from helpers.sites import coarse_aquifer, edit

import gwcv
from gwcv.decks.builders.build import build_deck
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.study.shipped import shipped

pytestmark = pytest.mark.programs("mf6")

BUSY = {
    "grid": {"cell": 100, "bottoms": [10, 0]},
    "periods": [
        {"length": 1825, "recharge": 5e-5},
        {"length": 3650, "recharge": 1e-4, "steady": False, "steps": 20},
    ],
    "wells": [
        {"x": 650, "y": 450, "rate": -100, "layer": 2, "periods": [2]},
        {"x": 350, "y": 750, "rate": 20, "concentration": 500},
    ],
    "boundaries": [
        {"side": "west", "head": 40},
        {"side": "east", "head": 34, "kind": "general-head", "conductance": 0.1},
        {"side": "south", "head": 37, "kind": "drain", "conductance": 0.01},
    ],
}


@pytest.mark.programs("mf2005", "mt3dms")
@pytest.mark.parametrize("changes", [{}, BUSY], ids=["reference", "busy"])
def test_a_description_builds_the_same_aquifer_for_both_programs(changes):
    decks = [build_deck(coarse_aquifer(**changes), name) for name in ("modflow-2005", "modflow6")]
    times = [1825, 3650, 5475]
    probes = probes_at(np.arange(decks[0].grid.size), head=times, concentration=times)
    older, newer = (values_from(ProgramSimulator(deck, probes)) for deck in decks)
    # The programs share their flow equations, but discretise dispersion differently.
    for variable, share in (("head", 1e-5), ("concentration", 0.02)):
        rows = probes.variable == variable
        assert np.abs(older - newer)[rows].max() < share * np.ptp(older[rows])


def test_a_built_deck_runs_as_it_stands_and_is_the_same_each_time(tmp_path):
    deck = build_deck(coarse_aquifer(**BUSY), "modflow6")
    assert deck.texts == build_deck(coarse_aquifer(**BUSY), "modflow6").texts
    deck.write(tmp_path, {})
    expected = plain_run(tmp_path)
    assert expected["concentration"][0] == pytest.approx(365 * np.arange(1, 16))
    assert gap(deck, {}, expected) < 1e-5


@pytest.mark.slow
def test_check_draws_a_disv_grid(gwcv_cli, tmp_path):
    assert gwcv_cli("check", shipped("templates") / "modflow6/study.toml", "--out", ".").status == 0
    assert (tmp_path / "check.png").stat().st_size > 10_000


@pytest.mark.slow
def test_a_study_on_disv_recovers_k_and_hands_over_a_deck_that_runs(gwcv_cli, tmp_path):
    """The template's samples come from K = 4 west of the grid's middle and 9 east of it."""
    mine = writable_copy(shipped("templates") / "modflow6", tmp_path / "\u00e9tude 1")
    edit(mine / "study.toml", "zones = [1, 3]", "pilot_points = [2, 2]\nweights = [1]")
    # These samples settle K only if recharge and porosity are held.
    edit(mine / "study.toml", "[validation]", "[parameters.k]\nspread = 3\n\n[validation]")
    before = contents(mine)
    finished = gwcv_cli("run", mine / "study.toml", "--out", "out")
    assert finished.status == 0, finished.err
    assert contents(mine) == before
    out = tmp_path / "out"
    assert json.loads((out / "summary.json").read_text())["selected"] == "2 zones"
    assert (out / "report.html").stat().st_size > 10_000
    deck = opened(out / "deck")
    truth = np.where(deck.grid.centres[0].ravel() < 600, 4, 9)
    assert deck.properties["conductivity"].values == pytest.approx(truth, rel=0.1)

    # The first well stands at (375, 525) on the grid, in the triangle or square nearest to it.
    cell = np.argmin(np.hypot(*(deck.grid.middles - [375, 525]).T))
    plume = plain_run(out / "deck")["concentration"][1][:, cell]
    forecast = pd.read_csv(out / "forecast.csv").query("well == 'MW-01'")["value"].to_numpy()
    assert forecast[-10:] == pytest.approx(plume[-10:], abs=0.01 * plume.max())


def test_the_decks_own_date_is_time_zero_unless_the_study_gives_one(tmp_path):
    site = DrySite(tmp_path, "mf6", [40, 80, 120])
    (clock,) = (tmp_path / "deck").glob("*.tdis")
    edit(clock, "BEGIN options", "BEGIN options\n  START_DATE_TIME 2020-01-01T00:00:00")
    site.save(pd.DataFrame({"well": ["FAR"], "date": ["2020-04-10"], "head": [19]}))
    for model, time in (({}, 100), ({"start": "2020-02-01"}, 69)):
        assert gwcv.simulate(gwcv.load_study(site.path, model=model))["time"].tolist() == [time]
    edit(clock, "TIME_UNITS  days", "TIME_UNITS  years")
    edit(clock, "2020-01-01", "9900-01-01")
    site.save(site.samples)
    assert "date" not in site.run().forecast
