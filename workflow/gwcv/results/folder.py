"""A results folder changes all at once, takes one run at a time, and loses no work of the user."""

import errno
import json
import os
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gwcv.errors import InputError
from gwcv.execution.records import PARTIAL
from gwcv.results.contents import CONTENTS, WORKING_FOLDERS
from gwcv.results.manifest import MANIFEST, Manifest, files_under, sha256
from gwcv.results.swap import SUMMARY, Swap

_LOCK = ".gwcv.lock"
_ELSEWHERE = "choose another folder with --out"


class ResultsFolder:
    """The folder that takes a study's results, whose files are replaced a group at a time.

    A path that cannot take these `groups` of files is refused at once, before any work is done.
    `notify` is given each message that the user must see, such as that an edited file was kept.
    """

    def __init__(
        self, path: Path, groups: Iterable[str] = (), notify: Callable[[str], None] = warnings.warn
    ) -> None:
        self.path, self._notify = path.absolute(), notify
        self._swap = Swap(self.path)
        with self._refusing_failure():
            if any(parent.is_file() for parent in (self.path, *self.path.parents)):
                raise InputError(f"{path} is a file or lies under one, so {_ELSEWHERE}.")
            if self._swap.is_ready:
                # Claiming the folder finishes the swap that a killed run left.
                with self.claimed():
                    pass
            self._refuse_obstacles(groups)

    @contextmanager
    def _refusing_failure(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise InputError(
                f"Another run of gwcv is using {self.path}. Wait for it, or {_ELSEWHERE}."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {error.filename or self.path}: {error.strerror}. Put that right, "
                f"or {_ELSEWHERE}."
            ) from None

    def _refuse_obstacles(self, groups: Iterable[str]) -> None:
        manifest = self._manifest()
        known = (self.path / MANIFEST).exists() or bool(manifest.groups) or _is_cache(self.path)
        own = manifest.files | manifest.folders | set(WORKING_FOLDERS if known else ())
        patterns = [pattern for group in groups for pattern in CONTENTS[group]]
        for pattern in (*patterns, *(f"{name}/" for name in WORKING_FOLDERS)):
            for path in self.path.glob(pattern.rstrip("/")):
                if pattern.endswith("/") and path.is_dir():
                    if not os.access(path, os.W_OK | os.X_OK):
                        raise PermissionError(errno.EACCES, "Permission denied", str(path))
                    linked = path.is_symlink() and path.name not in WORKING_FOLDERS
                    foreign = linked or (path.name not in own and any(path.iterdir()))
                else:
                    foreign = path.name not in manifest.files
                if foreign:
                    raise InputError(
                        f"{self.path} already holds {path.name}, which gwcv did not make. Move it, "
                        f"or {_ELSEWHERE}."
                    )

    def _manifest(self) -> Manifest:
        manifest = Manifest.read(self.path / MANIFEST)
        if not (self.path / MANIFEST).exists() and _is_summary(self.path / SUMMARY):
            # The list was deleted, or left behind in a copy. With no hashes, every file is kept.
            for group, patterns in CONTENTS.items():
                names = [n for p in patterns for n in files_under(self.path, p.rstrip("/"))]
                manifest.add(group, names)
        return manifest

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder and keep other runs out of it. The lock goes with the process."""
        with ExitStack() as held:
            with self._refusing_failure():
                self.path.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(self.path / _LOCK, timeout=0))
                self._manifest().write(self.path / MANIFEST)
            self._carry_out_swap()
            # What a killed run was in the middle of writing.
            for left in (*self.path.glob(f".*{PARTIAL}"), *self.path.glob(f"cache/*{PARTIAL}")):
                if left.is_dir():
                    shutil.rmtree(left, ignore_errors=True)
                else:
                    left.unlink(missing_ok=True)
            yield

    def count_use(self, hold_out: str, study: str) -> int:
        """Record that a study was scored on a hold-out, and count the studies that have been."""
        manifest = self._manifest()
        manifest.hold_outs[hold_out] = sorted({*manifest.hold_outs.get(hold_out, ()), study})
        manifest.write(self.path / MANIFEST)
        return len(manifest.hold_outs[hold_out])

    def edited(self, group: str) -> list[str]:
        """Name the files of a group that are known to have changed since gwcv wrote them."""
        manifest = self._manifest()
        present = (name for name in manifest.groups.get(group, ()) if (self.path / name).is_file())
        hashes = manifest.hashes
        return [n for n in present if n in hashes and sha256(self.path / n) != hashes[n]]

    @contextmanager
    def replacing(self, group: str, outdated: Iterable[str] = ()) -> Iterator[Path]:
        """Yield an empty folder, whose files replace those of a group if the block succeeds.

        The files of the `outdated` groups are then removed too.

        Raises SetAside if an old file cannot be moved.
        """
        self._swap.new.mkdir(parents=True)
        try:
            yield self._swap.new
            self._swap.make_ready(group, outdated)
        except BaseException:
            self._swap.clear()
            raise
        try:
            self._carry_out_swap()
        except KeyboardInterrupt:
            # It takes only a moment to leave the folder whole.
            self._carry_out_swap()
            raise

    def _carry_out_swap(self) -> None:
        if self._swap.is_ready:
            for notice in self._swap.carry_out():
                self._notify(notice)


def finish_swap(path: Path, notify: Callable[[str], None] = warnings.warn) -> None:
    """Put the new files in place, if a run was killed while it was doing so."""
    if Swap(path).is_ready:
        ResultsFolder(path, notify=notify)


def _is_cache(folder: Path) -> bool:
    """Tell whether an interrupted run left its finished fits here, each named by its hash."""
    return any(folder.glob(f"cache/{'[0-9a-f]' * 32}.npz"))


def _is_summary(path: Path) -> bool:
    try:
        return {"format_version", "selected", "calibrator"} <= json.loads(path.read_bytes()).keys()
    except (OSError, ValueError, AttributeError):
        return False
