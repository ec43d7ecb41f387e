"""Each stated limit gives a refusal, before anything large is read, built or run."""

import os

import numpy as np
import pytest
from helpers.sites import coarse_aquifer, edit

import gwcv
from gwcv.decks.builders.build import build_deck
from gwcv.monitoring import sheets


@pytest.fixture
def refusal(site, gwcv_cli, monkeypatch):
    """The message from `gwcv run`, with tables added to the study. Heavy work fails the test."""

    def heavy(*_, **__):
        pytest.fail("heavy work began before the refusal")

    def message(added=""):
        monkeypatch.setattr("gwcv.candidates.layouts.pilot_points", heavy)
        monkeypatch.setattr("gwcv.simulators.builtin.simulator.BuiltinSimulator.run", heavy)
        monkeypatch.setattr("gwcv.simulators.programs.simulator.ProgramSimulator.run", heavy)
        with (site / "study.toml").open("a") as study:
            study.write(added)
        finished = gwcv_cli("run", site / "study.toml")
        assert finished.status == 2
        return " ".join(finished.err.split())

    return message


@pytest.mark.parametrize(
    ("name", "megabytes"),
    [("samples.csv", 250), ("wells.csv", 250), ("zones.txt", 250), ("samples.xlsx", 60)],
)
def test_a_file_is_refused_by_its_size_alone(site, refusal, name, megabytes):
    # Sparse and all zeros, so that reading it would give another message.
    (site / name).write_bytes(b"")
    os.truncate(site / name, (megabytes + 1) * 10**6)
    if name.endswith(".xlsx"):
        edit(site / "study.toml", "samples.csv", name)
    message = refusal('[[candidates]]\nzones = "zones.txt"\n' * (name == "zones.txt"))
    assert f"{name} is {megabytes + 1} MB, over the limit of {megabytes} MB" in message


def test_a_study_file_is_refused_by_its_size_alone(site):
    os.truncate(site / "study.toml", 251 * 10**6)
    with pytest.raises(gwcv.InputError, match="over the limit of 250 MB"):
        gwcv.load_study(site / "study.toml")


def test_reading_stops_at_the_limit_on_readings(site, refusal, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_READINGS", 100)
    with (site / "samples.csv").open("a") as table:
        table.write("a,last,line,that,would,be,refused\n")
    assert "samples.csv holds over 100 readings" in refusal()


def test_cells_are_counted_before_any_array_is_read(site, refusal):
    (site / "deck" / "flow.dis").write_text("21 1000 1000 1 4 2\n")
    assert "21,000,000 cells, and gwcv takes at most 20,000,000" in refusal()


def test_modflow6_cells_are_counted_before_any_array_is_read(site, refusal):
    deck = build_deck(coarse_aquifer(), "modflow6")
    deck.write(site / "six", {})
    for path in (site / "six").glob("*.dis"):
        path.write_text("BEGIN DIMENSIONS\nNLAY 21\nNROW 1000\nNCOL 1000\nEND DIMENSIONS\n")
    edit(site / "study.toml", 'transport = "deck/transport.nam"', "")
    edit(site / "study.toml", "deck/flow.nam", "six/mfsim.nam")
    assert "21,000,000 cells" in refusal()


@pytest.mark.parametrize(
    ("cell", "words"), [(0.2, "27,000,000 cells.*20,000,000"), (0.1, "limit is 10,000")]
)
def test_an_aquifer_is_counted_before_it_is_built(monkeypatch, cell, words):
    monkeypatch.setattr("gwcv.decks.builders.build._BUILDERS", {})
    with pytest.raises(gwcv.InputError, match=words):
        build_deck(coarse_aquifer(grid={"cell": cell}))


@pytest.mark.parametrize(
    "layout", ["zones = [3, 1667]", "pilot_points = [3, 1667]", 'pilot_points = "points.csv"']
)
def test_parameters_are_counted_before_kriging(site, refusal, layout):
    rows = "".join(f"P{n},{1 + n / 5},450\n" for n in range(5001))
    (site / "points.csv").write_text(f"name,x,y\n{rows}")
    assert "5,001 parameters; the limit is 5,000" in refusal(f"[[candidates]]\n{layout}\n")


def test_parameters_of_all_properties_count_together(site, refusal):
    build_deck(coarse_aquifer(grid={"cell": 20})).write(site / "deck", {})
    np.savetxt(site / "zones.txt", np.arange(1, 2701).reshape(45, 60), "%d")
    added = '[[candidates]]\nzones = "zones.txt"\nparameters.porosity.layout = "candidate"\n'
    assert "5,400 parameters; the limit is 5,000" in refusal(added)


def test_fits_are_counted_before_the_first(site, refusal):
    edit(site / "study.toml", "train_until = 5110", 'scheme = "leave-wells-out"\nfolds = 10')
    added = f"[[candidates]]\nzones = [2, 2]\nweights = {list(range(1, 10_000))}\n"
    assert "100,010 fits; the limit is 100,000" in refusal(added)


def test_forecast_values_are_counted_before_they_are_listed(site, refusal):
    edit(site / "study.toml", "every = 1825", "every = 1e-9")
    assert "over 5,000,000 values" in refusal()
