"""Small results folders, and files that another program holds open."""

import errno
import os
from pathlib import Path

import pytest

from gwcv.results.folder import ResultsFolder

NEW = {"summary.json": "new", "forecast.csv": "new", "wells.csv": "same", "deck/flow.nam": "new"}


def put(out, files, group="results"):
    """Replace a group's files, and return what the user was told."""
    said = []
    folder = ResultsFolder(out, [group], said.append)
    with folder.claimed(), folder.replacing(group, ["report"] * (group == "results")) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)
    return " ".join(said)


@pytest.fixture
def hold(monkeypatch):
    """Windows will not rename, replace or delete a file that Excel has open."""
    held = set()

    def guarded(action):
        def act(*paths, **options):
            for path in held & {Path(path) for path in paths}:
                raise PermissionError(errno.EACCES, "In use by another process", str(path))
            return action(*paths, **options)

        return act

    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    return held
