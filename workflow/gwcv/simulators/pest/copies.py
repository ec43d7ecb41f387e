"""Copies of a setup's folder, which are put back as they were before each run."""

import os
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from gwcv.execution.children import scratch_folder

# The copies bear this date, in seconds since 1970, so that any write to one shows.
_DATE = 1_000_000_000


def in_any_case(folder: Path, name: str) -> Path:
    """Return a file's path with its letters as they are on disk, since Windows ignores case."""
    path = folder
    for part in Path(name).parts:
        alike = (own for own in path.glob("*") if own.name.lower() == part.lower())
        path = path / part if (path / part).exists() else next(alike, path / part)
    return path


@dataclass(frozen=True)
class SetupFiles:
    """The `contents` of a setup's files by relative path, its `folders`, and its programs."""

    contents: Mapping[str, bytes]
    folders: tuple[str, ...]
    executable: frozenset[str]

    def write(self, folder: Path, names: list[str] | None = None) -> None:
        """Write these files, or all, into a folder."""
        for own in ("", *self.folders):
            (folder / own).mkdir(parents=True, exist_ok=True)
        for name in self.contents if names is None else names:
            (folder / name).write_bytes(self.contents[name])
            if name in self.executable:
                (folder / name).chmod(0o755)


class SetupCopy:
    """A scratch folder for a setup's runs, which is removed once nothing refers to it."""

    def __init__(self, files: SetupFiles) -> None:
        cleanup = ExitStack()
        self.path, self._files = cleanup.enter_context(scratch_folder()), files
        weakref.finalize(self, cleanup.close)

    def restore(self) -> None:
        """Remove all that a run made, and write again all that it changed."""
        missing = dict(self._files.contents)
        for folder, folders, names in os.walk(self.path, topdown=False):
            for path in (Path(folder, own) for own in (*names, *folders)):
                name, found = path.relative_to(self.path).as_posix(), path.lstat()
                if path.is_dir() and not path.is_symlink():
                    if name not in self._files.folders:
                        path.rmdir()
                elif name in missing and (found.st_size, found.st_mtime) == (
                    len(missing[name]),
                    _DATE,
                ):
                    del missing[name]
                else:
                    path.unlink()
        self._files.write(self.path, list(missing))
        for name in missing:
            os.utime(self.path / name, (_DATE, _DATE))
