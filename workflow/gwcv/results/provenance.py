"""What a study was made from: the hashes of its inputs and programs, and library versions."""

import hashlib
import json
import platform
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from gwcv import __version__
from gwcv.results.finished import FinishedStudy
from gwcv.simulators.programs.executables import find_program
from gwcv.spreadsheet import Columns, from_records

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "matplotlib", "flopy", "pyemu")


def version_table() -> Columns:
    versions = {"gwcv": __version__, "Python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in _LIBRARIES}
    return {"name": list(versions), "version": list(versions.values())}


def _files(setting: Any, key: str = "") -> Iterator[tuple[str, Path]]:
    """Yield every file that the study names, with the key that names it."""
    if isinstance(setting, Path):
        yield key, setting
    elif isinstance(setting, Mapping):
        for name, part in setting.items():
            yield from _files(part, f"{key}.{name}".lstrip("."))
    elif isinstance(setting, list | tuple):
        for part in setting:
            yield from _files(part, key)


def _inputs(finished: FinishedStudy) -> Iterator[tuple[str, str, bytes]]:
    site, settings = finished.site, finished.site.study.model_dump(warnings=False)
    # Without their folders, so that the hash is the same on any machine.
    text = json.dumps(settings, default=lambda v: v.name if isinstance(v, Path) else str(v))
    yield "settings", "(all, with their defaults)", text.encode()
    for key, path in dict.fromkeys(_files(settings)):
        if path.is_file():
            yield key, path.name, path.read_bytes()
    cross_checked = finished.program_check["first_run"] is not None
    for name in (*site.programs(cross_checked), *finished.calibrator.programs):
        if program := find_program(name):
            yield "program", name, program.read_bytes()
    yield from site.model_files()


def input_table(finished: FinishedStudy) -> Columns:
    records = [
        {"role": role, "file": name, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for role, name, data in _inputs(finished)
    ]
    return from_records(records)
