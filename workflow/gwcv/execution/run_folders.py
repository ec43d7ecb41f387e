"""Folders that serve one model run after another, so that only changed inputs are written."""

import os
import shutil
import stat
import time
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from gwcv.execution.children import scratch_folder


class RunFolder:
    """A scratch folder, which is removed once nothing refers to it."""

    def __init__(self) -> None:
        cleanup = ExitStack()
        self.path = cleanup.enter_context(scratch_folder())
        weakref.finalize(self, cleanup.close)
        self._texts: Mapping[str, str] = {}
        # Inputs are dated a little in the past, so that a program's write shows on any clock.
        # Some file systems keep only even seconds.
        self._date = int(time.time()) // 2 * 2 - 10

    def fill(self, texts: Mapping[str, str]) -> None:
        """Make the folder hold these files and nothing else, with a byte for each character."""
        missing = dict(texts)
        for path in list(self.path.iterdir()):
            found, text = path.lstat(), texts.get(path.name)
            is_same = text is not None and text == self._texts.get(path.name)
            if is_same and (found.st_size, found.st_mtime) == (len(texts[path.name]), self._date):
                del missing[path.name]
            elif stat.S_ISDIR(found.st_mode):
                shutil.rmtree(path)
            else:
                path.unlink()
        for name, text in missing.items():
            (path := self.path / name).write_bytes(text.encode("latin-1"))
            # A file that cannot be dated is simply written again next time.
            with suppress(OSError):
                os.utime(path, (self._date, self._date))
        self._texts = texts


class RunFolders:
    """The folders of a study's finished runs. There are no more than have been in use at once."""

    def __init__(self) -> None:
        self._idle: list[RunFolder] = []

    def holding(self, texts: Mapping[str, str]) -> RunFolder:
        """Return a folder that holds just these files, and that no other run is using."""
        # An old output that cannot be removed must not be read as new.
        with suppress(IndexError, OSError):
            (folder := self._idle.pop()).fill(texts)
            return folder
        (folder := RunFolder()).fill(texts)
        return folder

    def take_back(self, folder: RunFolder) -> None:
        self._idle.append(folder)
