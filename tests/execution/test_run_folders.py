"""A run's folder is used again, and holds nothing of the run before but its unchanged inputs."""

import shutil
from pathlib import Path

import pytest

from gwcv.execution.run_folders import RunFolders

DECK = {"grid": "10 10", "k": "5.0", "wells": "\xff\r\n"}


def contents(folder):
    return {path.name: path.read_bytes().decode("latin-1") for path in folder.path.iterdir()}


@pytest.fixture
def after_a_run():
    folders = RunFolders()
    folders.take_back(used := folders.holding(DECK))
    return folders, used.path


def test_only_the_files_that_changed_are_written(after_a_run, monkeypatch):
    folders, path = after_a_run
    written, write = [], Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda *a: (written.append(a[0].name), write(*a)))
    folder = folders.holding(DECK | {"k": "6.0"})
    assert (folder.path, written) == (path, ["k"])
    assert contents(folder) == DECK | {"k": "6.0"}


def test_outputs_and_another_decks_files_are_gone(after_a_run):
    folders, path = after_a_run
    (path / "heads").write_text("old")
    (path / "output").mkdir()
    (path / "output" / "heads").write_text("old")
    assert contents(folders.holding({"grid": "10 10"})) == {"grid": "10 10"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: (path / "k").write_text("9.9"),
        lambda path: (path / "k").unlink(),
        shutil.rmtree,
    ],
    ids=["overwritten at the same length", "deleted", "the whole folder cleaned away"],
)
def test_an_input_that_was_disturbed_is_written_again(after_a_run, damage):
    folders, path = after_a_run
    damage(path)
    assert contents(folders.holding(DECK)) == DECK


def test_an_output_that_cannot_be_removed_means_another_folder(after_a_run, monkeypatch):
    folders, path = after_a_run
    (path / "heads").write_text("old")

    def locked(_):
        raise PermissionError

    monkeypatch.setattr(Path, "unlink", locked)
    folder = folders.holding(DECK)
    assert folder.path != path and contents(folder) == DECK


def test_runs_at_one_time_have_a_folder_each_and_all_go_with_the_study():
    folders = RunFolders()
    folders.take_back(folders.holding(DECK))
    running = [folders.holding(DECK), folders.holding(DECK)]
    paths = {folder.path for folder in running}
    while running:
        folders.take_back(running.pop())
    assert len(paths) == 2 and all(path.exists() for path in paths)
    del folders
    assert not any(path.exists() for path in paths)
