"""A results folder holds the old files or the new, whole, and never loses the user's edits."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count

import pytest
from helpers.places import ROOT
from helpers.results_folders import NEW, put

import gwcv
from gwcv.results.folder import ResultsFolder, finish_swap
from gwcv.results.swap import SetAside

OLD = {
    "summary.json": "old",
    "forecast.csv": "old",
    "wells.csv": "same",
    "deck/flow.nam": "old",
    "deck-scenario-1/flow.nam": "old",
}
REPORT = {"report.html": "old", "figures/map.png": "old"}


def visible(out):
    names = (path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file())
    return {name: (out / name).read_text() for name in names if "/." not in f"/{name}"}


@pytest.fixture
def out(tmp_path):
    put(tmp_path / "out", OLD)
    put(tmp_path / "out", REPORT, "report")
    return tmp_path / "out"


def test_a_rerun_leaves_nothing_of_the_old_run_and_all_of_the_users(out):
    (out / "deck" / "notes.txt").write_text("mine")
    assert put(out, NEW) == ""
    assert visible(out) == NEW | {"deck/notes.txt": "mine"}
    assert [path.name for path in out.iterdir() if path.is_dir()] == ["deck"]


KILLED = """
import os, sys
from pathlib import Path
from helpers.results_folders import NEW, put

def killed_at(moment, out):
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    left = iter(range(moment))
    def hook(event, arguments):
        if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and next(left, None) is None:
            os._exit(9)
    sys.addaudithook(hook)
    put(out, NEW)
    os._exit(0)

import shutil
source, moment = Path(sys.argv[1]), 0
while killed_at(moment, shutil.copytree(source, source.with_name(f"killed-{moment:03}"))):
    moment += 1
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="kills a forked process")
def test_a_kill_at_any_moment_leaves_the_old_files_or_the_new(out):
    (out / "forecast.csv").write_text("mine")
    old, new = visible(out), NEW | {"forecast.edited.csv": "mine"}
    subprocess.run([sys.executable, "-c", KILLED, out], cwd=ROOT / "tests", check=True)
    endings = []
    for killed in sorted(out.parent.glob("killed-*")):
        found = visible(killed)
        assert not {"old", "new"} <= set(found.values())
        assert "summary.json" not in found or found in (old, new)
        finish_swap(killed, lambda notice: None)
        endings.append([old, new].index(visible(killed)))
        put(killed, NEW)
        assert visible(killed) == new
        assert not list(killed.glob("*partial"))
    assert endings == sorted(endings)
    assert min(endings.count(0), endings.count(1)) > 3


def test_ctrl_c_during_the_swap_still_leaves_the_folder_whole(out, monkeypatch):
    calls, replace = count(), os.replace

    def interrupted(*paths):
        if next(calls) == 4:
            raise KeyboardInterrupt
        replace(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        put(out, NEW)
    assert visible(out) == NEW


@pytest.mark.parametrize("name", sorted({*OLD, *REPORT} - {"wells.csv"}))
def test_a_held_file_leaves_the_old_files_whole_and_the_new_beside_them(out, hold, name):
    (out / "deck" / "flow.nam").write_text("mine")
    before = visible(out)
    hold.add(out / name)
    with pytest.raises(SetAside, match="Excel") as refusal:
        put(out, NEW)
    assert str(out / name) in str(refusal.value)
    assert visible(out) == before | {f"new-results/{n}": text for n, text in NEW.items()}
    hold.clear()
    shutil.rmtree(refusal.value.folder)
    put(out, NEW)
    assert visible(out) == NEW | {"deck/flow.edited.nam": "mine"}


def test_a_held_file_that_would_not_change_is_no_obstacle(out, hold):
    hold.add(out / "wells.csv")
    put(out, NEW)
    assert visible(out) == NEW


@pytest.mark.parametrize("name", sorted({*OLD, *REPORT}))
def test_an_edited_file_is_renamed_and_named(out, name):
    (out / name).write_text("mine")
    kept = name.replace(".", ".edited.")
    assert f"{out / name} was edited" in put(out, NEW)
    assert visible(out) == NEW | {kept: "mine"}
    assert put(out, NEW) == ""


def test_a_second_edit_does_not_replace_the_first(out):
    for text in ("first", "second"):
        (out / "forecast.csv").write_text(text)
        put(out, NEW)
    assert visible(out) == NEW | {"forecast.edited.csv": "first", "forecast.edited-2.csv": "second"}


def test_a_users_file_that_takes_a_new_files_name_is_kept(out):
    (out / "deck" / "flow.wel").write_text("mine")
    assert "was not made by gwcv" in put(out, NEW | {"deck/flow.wel": "new"})
    assert visible(out)["deck/flow.edited.wel"] == "mine"


def test_files_with_no_hashes_are_all_kept(out):
    # As version 0.1.0 wrote it.
    (out / ".gwcv.json").write_text(json.dumps({"results": list(OLD), "report": list(REPORT)}))
    (out / "forecast.csv").write_text("mine")
    before = visible(out)
    assert "earlier-results" in put(out, NEW)
    assert visible(out) == NEW | {f"earlier-results/{name}": text for name, text in before.items()}
    assert put(out, NEW) == ""


@pytest.mark.parametrize(
    "text",
    ["", "{", "[]", "null", '{"results": 3}', '{"results": [3]}', '{"results": ["../x"]}', "\xff"],
)
def test_a_damaged_list_is_named_and_its_remedy_works(out, text):
    summary = {"format_version": 1, "selected": "1 zone", "calibrator": "builtin"}
    (out / "summary.json").write_text(json.dumps(summary))
    (out / "cache").mkdir()
    (out / "cache" / "fit.npz").write_text("fit")
    (out / ".gwcv.json").write_text(text, "latin-1")
    with pytest.raises(gwcv.InputError, match=r"\.gwcv\.json.* is damaged\. Delete it"):
        put(out, NEW)
    (out / ".gwcv.json").unlink()
    put(out, NEW)
    kept = {"earlier-results/forecast.csv": "old", "cache/fit.npz": "fit"}
    assert visible(out).items() >= (NEW | kept).items()


def test_an_interrupted_run_keeps_its_fits_when_its_list_is_deleted(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "notes.npz").touch()
    with pytest.raises(gwcv.InputError, match="already holds cache"):
        ResultsFolder(tmp_path, ["results"])
    (tmp_path / "cache" / f"{'5a' * 16}.npz").touch()
    assert ResultsFolder(tmp_path, ["results"]).path == tmp_path
