import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers.browser import opened  # noqa: F401
from helpers.results_folders import hold  # noqa: F401
from helpers.sites import make_site
from helpers.small_tables import read  # noqa: F401

from gwcv.cli import main
from gwcv.simulators.programs.executables import find_program

SHARED = Path(__file__).parents[2] / "shared"
PROGRESS = re.compile(r"^(\d\d:\d\d:\d\d .*)\n", re.MULTILINE)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("programs"):
        if missing := [name for name in marker.args if not find_program(name)]:
            pytest.skip(f"needs the real {', '.join(missing)}, not installed")
    if item.get_closest_marker("shared") and not (SHARED / "reference").is_dir():
        pytest.skip("needs the public files in ../shared")


@pytest.fixture(scope="session")
def shared():
    return SHARED


@dataclass
class Finished:
    """The lines of progress come by the clock, so they are kept apart from `err`, in `log`."""

    status: int
    out: str
    err: str
    log: list[str]


@pytest.fixture
def gwcv_cli(capsys, monkeypatch, tmp_path):
    """Run a command in this process, from an empty folder. An uncaught exception fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gwcv", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return Finished(stop.value.code or 0, out, PROGRESS.sub("", err), PROGRESS.findall(err))

    return run


@pytest.fixture
def no_programs(monkeypatch, tmp_path):
    """A machine with none of the public programs. Returns the folder where gwcv looks for them."""
    folder = tmp_path / "programs"
    folder.mkdir()
    monkeypatch.setenv("PATH", os.fspath(folder))
    monkeypatch.setenv("GWCV_PROGRAMS", os.fspath(folder))
    return folder


@pytest.fixture(scope="session")
def pristine_site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"))


@pytest.fixture
def site(pristine_site, tmp_path):
    """A folder with a coarse deck, ten wells, noisy samples and a study file. Free to edit."""
    return shutil.copytree(pristine_site, tmp_path / "site")
