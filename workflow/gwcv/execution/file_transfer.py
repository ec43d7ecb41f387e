"""The files of a scratch folder, carried to the results folder from whichever machine made them."""

import os
import shutil
import weakref
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from gwcv.execution.children import scratch_folder

Files = Mapping[str, bytes]


class _FilesOnDisk(Files):
    """Files that stay on disk, whatever their size, for as long as this object is in use.

    They are read into memory only to be sent to another machine.
    """

    def __init__(self, source: Path) -> None:
        cleanup = ExitStack()
        self.folder = cleanup.enter_context(scratch_folder())
        weakref.finalize(self, cleanup.close)
        for entry in list(source.iterdir()):
            shutil.move(entry, self.folder)
        files = (path for path in self.folder.rglob("*") if path.is_file())
        self._paths = {path.relative_to(self.folder).as_posix(): path for path in files}

    def __getitem__(self, name: str) -> bytes:
        return self._paths[name].read_bytes()

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __reduce__(self) -> tuple[type, tuple[dict[str, bytes]]]:
        return dict, (dict(self),)


def gathered(folder: Path) -> Files:
    """Take all the files out of a scratch folder that is about to be removed."""
    return _FilesOnDisk(folder)


def unused(wanted: Path, reserved: Container[Path] = ()) -> Path:
    """Return the wanted path or, if that is taken, the same with a number before its ending."""
    numbered = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
    return next(path for path in numbered if not (os.path.lexists(path) or path in reserved))


def keep(files: Files, wanted: Path) -> Path:
    """Write the files into a new folder, and return it.

    The folder gets a number if its name is taken, since a user may have worked in that one.
    """
    folder = unused(wanted)
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(files, _FilesOnDisk):
            # A moved file would keep the scratch folder's private permissions on Windows.
            shutil.copyfile(files.folder / name, folder / name)
        else:
            (folder / name).write_bytes(files[name])
    return folder
