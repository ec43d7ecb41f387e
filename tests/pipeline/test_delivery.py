"""A study's results reach their folder whatever fails after them."""

import os
import shutil
import sys
from fnmatch import fnmatch

import numpy as np
import pyogrio
import pytest
import shapely
from helpers.sites import coarse_aquifer, run

import gwcv
from gwcv import gis, pipeline
from gwcv.calibrators.least_squares import BuiltinCalibrator
from gwcv.calibrators.pest_outputs import write_outputs
from gwcv.decks.builders.build import build_deck
from gwcv.errors import ExtrasFailed, InputError, explaining_lack_of_memory
from gwcv.results.contents import CONTENTS, WORKING_FOLDERS
from gwcv.simulators.builtin.simulator import BuiltinSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator

FULL = {"report": True, "simulator": "builtin"}
REPORT, HANDOVER = "gwcv.report.page.write_report", "gwcv.results.handover.write_handover"


def broken(*_):
    raise ZeroDivisionError("a fault")


@pytest.fixture
def quick_report(monkeypatch):
    """Drawing takes most of a small study's time."""
    monkeypatch.setattr(
        REPORT, lambda _, into, everything: (into / "report.html").write_text("report")
    )


@pytest.fixture
def no_fits(monkeypatch):
    monkeypatch.setattr(BuiltinCalibrator, "fit", lambda *_: pytest.fail("a fit began"))


@pytest.mark.parametrize(
    ("part", "missing", "present", "remedy"),
    [
        (REPORT, "report.html", "handover/conductivity.gpkg", "gwcv report"),
        (HANDOVER, "handover", "report.html", "run the study again"),
    ],
)
def test_a_failure_after_the_results_loses_nothing(
    site, gwcv_cli, monkeypatch, quick_report, part, missing, present, remedy
):
    out = site / "out"
    assert run(site, out, options=FULL, candidates=[{"zones": [1, 1]}]).selected == "1 zone"
    monkeypatch.setattr(part, broken)
    finished = gwcv_cli("run", site / "study.toml", "--out", out)
    assert (finished.status, "6 zones" in finished.out) == (1, True)
    assert all(words in finished.err for words in (f"complete, in {out}", "a fault", remedy))
    assert gwcv.read_results(out).selected == "6 zones"
    assert (out / present).exists()
    assert not (out / missing).exists()
    with pytest.raises(gwcv.RunError, match=f"The results are complete.*{remedy}"):
        run(site, out, options=FULL)


def test_results_that_a_held_file_keeps_out_are_delivered_beside_it(site, hold, quick_report):
    out = site / "out"
    run(site, out, candidates=[{"zones": [1, 1]}])
    hold.add(out / "forecast.csv")
    with pytest.raises(gwcv.RunError, match=r"forecast\.csv.*new-results"):
        run(site, out, options=FULL)
    assert gwcv.read_results(out).selected == "1 zone"
    assert gwcv.read_results(out / "new-results").selected == "6 zones"
    assert (out / "new-results" / "report.html").exists()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run", "forecast.csv"),
        ("run", "deck/flow.nam"),
        ("report", "report.html"),
        ("simulate", "simulated.csv"),
        ("check", "check.png"),
    ],
)
def test_each_command_keeps_an_edit_and_says_so(site, gwcv_cli, quick_report, command, name):
    out = site / "out"
    arguments = [site / "study.toml", "--out", out]
    if command == "report":
        run(site, out)
        arguments = [out]
    assert gwcv_cli(command, *arguments).status == 0
    (out / name).write_text("mine")
    finished = gwcv_cli(command, *arguments)
    kept = out / name.replace(".", ".edited.")
    assert (finished.status, kept.read_text()) == (0, "mine")
    assert f"kept as {kept.name}" in finished.err
    assert (out / name).read_bytes() != b"mine"


def test_python_warns_of_an_edit(site):
    run(site, site / "out")
    (site / "out" / "forecast.csv").write_text("mine")
    with pytest.warns(UserWarning, match=r"kept as forecast\.edited\.csv"):
        assert len(run(site, site / "out").forecast)


def test_a_report_of_edited_results_says_so(site, gwcv_cli, quick_report):
    run(site, site / "out")
    (site / "out" / "forecast.csv").write_text("mine")
    assert "edited after the run: forecast.csv" in gwcv_cli("report", site / "out").err


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize(
    "name", ["forecast.csv", "report.html", "deck/flow.nam", "figures/map.png", "handover", "cache"]
)
def test_a_clash_is_refused_before_the_fits(site, gwcv_cli, no_fits, name, checked):
    out = site / "out"
    if checked:
        gwcv.simulate(gwcv.load_study(site / "study.toml"), out)
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_text("mine")
    before = set(out.rglob("*"))
    finished = gwcv_cli("run", site / "study.toml", "--out", out)
    assert (finished.status, "did not make" in finished.err) == (2, True)
    assert set(out.rglob("*")) == before


@pytest.mark.parametrize("name", ["wells.csv", "wells.csv/out", "x" * 300])
def test_a_path_that_cannot_be_a_folder_is_refused(site, gwcv_cli, no_fits, name):
    finished = gwcv_cli("run", site / "study.toml", "--out", site / name)
    assert (finished.status, "--out" in finished.err) == (2, True)


def test_a_subfolder_that_cannot_be_written_is_refused(site, monkeypatch):
    run(site, site / "out")
    # Permissions do not bind root.
    monkeypatch.setattr(os, "access", lambda path, _: path != site / "out" / "deck")
    with pytest.raises(gwcv.InputError, match=r"Cannot write to .*deck"):
        run(site, site / "out")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a umask, and allows no ? in a name")
def test_a_whole_run_has_ordinary_permissions_and_known_names_in_an_odd_folder(site):
    out, before = site / "a!b;c?d#e%20.zip" / "out!", os.umask(0o002)
    try:
        run(site, out, options=FULL)
    finally:
        os.umask(before)
    assert (out / "handover" / "conductivity.gpkg").exists()
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in out.rglob("*")}
    assert modes == {(True, 0o775), (False, 0o664)}
    known = [*WORKING_FOLDERS, ".gwcv.*", *(p.rstrip("/") for ps in CONTENTS.values() for p in ps)]
    assert not [p.name for p in out.iterdir() if not any(fnmatch(p.name, k) for k in known)]


def test_zones_are_read_from_a_folder_with_an_odd_name(site):
    site = site.rename(site.with_name("site!"))
    halves = shapely.box([0, 600], 0, [600, 1200], 900)
    gis.write_layer(site / "zones.shp", halves, {"zone": np.array([1, 2])}, None)
    assert run(site, candidates=[{"zones": "zones.shp"}]).candidates["n_parameters"][0] == 2


def test_reading_results_finishes_the_swap_of_a_killed_run(site, monkeypatch):
    run(site, site / "out", candidates=[{"zones": [1, 1]}])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("gwcv.results.swap.Swap.carry_out", sys.exit)
        run(site, site / "out")
    assert gwcv.read_results(site / "out").selected == "6 zones"


@pytest.mark.skipif(sys.platform == "win32", reason="allows no ? in a name")
@pytest.mark.parametrize("ending", [".gpkg", ".shp", ".geojson", ".zip"])
@pytest.mark.parametrize("name", ["a!b", "a.zip!b", "a;b", "a?", "a#b%20", "a\tb", "é[1] {x}"])
def test_gis_files_are_written_and_read_under_any_name(tmp_path, name, ending):
    (folder := tmp_path / name).mkdir()
    path, boxes = folder / f"{name}{ending}", np.array([shapely.box(0, 0, 2, 3)])
    written = path.with_suffix(".shp") if ending == ".zip" else path
    gis.write_layer(written, boxes, {"zone": np.array([7])}, "EPSG:32616")
    if ending == ".zip":
        shutil.move(shutil.make_archive(tmp_path / "packed", "zip", folder), path)
    with gis.readable(path) as copy:
        _, _, shapes, (zones,) = pyogrio.raw.read(copy)
    assert (shapely.area(shapely.from_wkb(shapes)).tolist(), zones.tolist()) == ([6], [7])


def test_a_lack_of_memory_in_the_extras_still_says_that_the_results_are_complete():
    with pytest.raises(ExtrasFailed, match="complete"), explaining_lack_of_memory():
        raise ExtrasFailed("The results are complete. (ImportError: failed to map segment)")


def test_a_hand_over_whose_deck_no_longer_fits_says_so(site):
    run(site, site / "out", options={"report": True}, candidates=[{"zones": [1, 1]}])
    folder = site / "out" / "handover" / "pest"
    build_deck(coarse_aquifer(grid={"cell": 50})).write(folder / "deck", {})
    with pytest.raises(InputError, match="conductivity no longer matches"):
        write_outputs(folder)


def test_every_model_run_is_over_before_the_results_are_written(site, monkeypatch):
    deliver = pipeline._deliver

    def with_no_models(*arguments):
        for kind in (BuiltinSimulator, ProgramSimulator):
            for method in ("run", "sensitivities", "budget"):
                monkeypatch.setattr(kind, method, lambda *_: pytest.fail("a model was run"))
        deliver(*arguments)

    monkeypatch.setattr(pipeline, "_deliver", with_no_models)
    checks = run(site, site / "out", options=FULL).checks.set_index("check")
    assert checks.loc["peclet", "value"] > 0
