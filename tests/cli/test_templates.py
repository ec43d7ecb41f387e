"""Every template runs as it stands, and `gwcv check` says what it understood."""

import json
import re

import numpy as np
import pytest
from helpers.sites import coarse_aquifer, edit, resample, samples, save

import gwcv
from gwcv.decks.builders.build import build_deck
from gwcv.simulators.protocol import needed_run
from gwcv.site.reading import read_site
from gwcv.study.shipped import shipped

NEEDS = {"modflow6": [pytest.mark.programs("mf6")]}
TEMPLATES = [
    pytest.param(path.name, marks=NEEDS.get(path.name, ()))
    for path in sorted(shipped("templates").iterdir())
]


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_runs_and_beats_its_starting_model(name, gwcv_cli, tmp_path, request):
    if name not in NEEDS:
        request.getfixturevalue("no_programs")
    assert gwcv_cli("init", name, "mine").status == 0
    finished = gwcv_cli("run", "mine/study.toml", "--out", "out", "--no-report")
    assert finished.status == 0, finished.err
    assert "yardstick" not in json.loads((tmp_path / "out/summary.json").read_text())["cautions"]
    study = gwcv.load_study(tmp_path / "mine/study.toml")
    for scenario in study.scenarios:
        assert scenario.aquifer.parent == study.model.aquifer.parent == tmp_path / "mine"
        # The tutorial's model is wrong on purpose, and its own test knows the true site.
        if name != "contaminated-site":
            assert_change_is_true(study, scenario, gwcv.read_results(tmp_path / "out"))


def assert_change_is_true(study, scenario, results):
    """The descriptions hold the values that the samples came from, and the fits start elsewhere."""
    site = read_site(study)

    (own,) = (s for s in site.scenarios if s.name == scenario.name)
    base = needed_run(site.base.simulator, {}, np.arange(len(site.probes)))
    values = needed_run(own.simulator, {}, np.arange(len(own.probes)))
    found = results.scenarios[results.scenarios["scenario"] == own.name]
    found = found.assign(truth=own.change(values, base)[site.is_forecast(own.probes)])
    for variable, rows in found.groupby("variable"):
        error = (rows["change"] - rows["truth"]).abs().max() / rows["truth"].abs().max()
        assert error < 0.2, variable


def test_init_overwrites_nothing(gwcv_cli, tmp_path):
    (tmp_path / "wells.csv").write_text("mine")
    assert gwcv_cli("init", "pilot-points", ".").status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["wells.csv"]


def test_check_says_what_it_understood(gwcv_cli, tmp_path):
    finished = gwcv_cli("check", shipped("templates") / "own-deck" / "study.toml", "--out", "out")
    assert finished.status == 0
    for pattern in (
        r"concentration: 170 samples at 10 wells, \d+ of them non-detects, from 200[56]-",
        r"head: 80 samples",
        r"wells-and-times",
        r"Calibrated, with .*\n  K: a factor of 2\n  recharge: a factor of 1.5\n",
        r"level of CHD: 0.5 m either way, in each of 2 places",
        r"start of the source: \d+ days either way",
        r"builtin, because",
        r"source changed by up to 20% moves concentration by up to [\d.]+ mg/L\n",
        r"\d+ fits in roughly .*, of which \d+ seconds for the report",
        r"about \d real runs, and \d+ built-in runs",
    ):
        assert re.search(pattern, finished.out), pattern
    assert (tmp_path / "out" / "check.png").stat().st_size > 10_000


def test_check_refuses_a_parameter_that_moves_nothing(site, gwcv_cli):
    resample(site, ["head"])
    edit(site / "study.toml", "[errors.concentration]\nabsolute = 25.0", "[parameters.porosity]")
    finished = gwcv_cli("check", site / "study.toml")
    assert finished.status == 2
    assert "No sample responds to porosity" in finished.err


def test_check_lists_the_inputs_that_are_held_and_fixed(site, gwcv_cli):
    edit(site / "study.toml", "[validation]", "[parameters.porosity]\nfixed = true\n[validation]")
    said = gwcv_cli("check", site / "study.toml").out
    calibrated, held, exact = re.split("Held in the fits, but counted in the bands|Taken as", said)
    assert "K: free within its bounds" in calibrated and "recharge" not in calibrated
    assert "recharge: a factor of 1.5" in held and "porosity" not in held
    assert "porosity, which the study fixes" in exact


def test_check_accepts_an_idle_input_that_gwcv_added(site, gwcv_cli):
    """With no recharge between two fixed heads, the size of K moves no head."""
    aquifer = coarse_aquifer(sources=[], periods=[{"length": 18250}], transport=None)
    build_deck(aquifer).write(site / "deck", {})
    edit(site / "study.toml", 'transport = "deck/transport.nam"', "")
    edit(site / "study.toml", "[errors.concentration]\nabsolute = 25.0", "")
    edit(site / "study.toml", "[parameters.k]\ninitial = 5.0\nbounds = [0.01, 1000.0]", "")
    resample(site, ["head"])
    finished = gwcv_cli("check", site / "study.toml")
    assert (finished.status, finished.err) == (0, "")
    assert "K changed by up to 20% moves no sample here, so it rests on its prior" in finished.out


def test_check_accepts_a_source_that_begins_too_late_to_reach_a_well(site, gwcv_cli):
    edit(
        site / "study.toml", "[parameters.k]", "[parameters]\ncalibrate_rest = true\n[parameters.k]"
    )
    pond = {"x": [1000, 1100], "y": [0, 100], "infiltration": 1e-4, "concentration": 3000}
    periods = [{"length": 6200, "recharge": 5e-5}, {"length": 12050, "recharge": 5e-5}]
    aquifer = coarse_aquifer(sources=[pond | {"periods": [2]}], periods=periods)
    build_deck(aquifer).write(site / "deck", {})
    resample(site, ["concentration", "head"])
    save(site, samples(site).query("well == 'MW-01' or variable == 'head'").query("time < 6200"))
    finished = gwcv_cli("check", site / "study.toml")
    assert (finished.status, finished.err) == (0, "")
    assert "porosity changed by up to 20% moves no sample here" in finished.out
