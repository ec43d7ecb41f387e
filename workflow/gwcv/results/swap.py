"""Put new files in the place of old ones, so that a folder never holds a mixture of the two.

The new files are first written to a hidden stage. A list of them then marks the stage as ready.
All the old files move out before any new one moves in, and every move is a rename, which can be
undone. The moves that remain can always be worked out from the files alone, so the next process
can finish the swap of one that was killed.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gwcv.errors import RunError
from gwcv.execution.file_transfer import unused
from gwcv.execution.records import PARTIAL
from gwcv.results.manifest import MANIFEST, Manifest, files_under, sha256

# It leaves first and arrives last, so a folder that has one is whole.
SUMMARY = "summary.json"
Move = tuple[Path, Path]


class SetAside(RunError):
    """The old files could not be replaced, so the new ones were saved in `folder` instead."""

    folder: Path


class Swap:
    """The replacement of a folder's old files by those that are staged in `new`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stage = folder / f".swap{PARTIAL}"
        self.new, self._discarded = self._stage / "new", self._stage / "old"
        self._ready = self._stage / "ready.json"

    @property
    def is_ready(self) -> bool:
        return self._ready.exists()

    def make_ready(self, group: str, outdated: Iterable[str]) -> None:
        """Mark the stage as complete. Its files will become `group`, and `outdated` groups go."""
        names = files_under(self.new)
        staged = Manifest({key: [] for key in outdated}, {n: sha256(self.new / n) for n in names})
        staged.add(group, names)
        staged.write(self._ready)

    def clear(self) -> None:
        self._ready.unlink(missing_ok=True)
        shutil.rmtree(self._stage, ignore_errors=True)

    def carry_out(self) -> list[str]:
        """Make the moves that remain, and return what the user must be told about them."""
        manifest, staged = Manifest.read(self.folder / MANIFEST), Manifest.read(self._ready)
        # The moves of a process that was killed are not known, so they cannot be undone.
        resumed = self._discarded.exists()
        done: list[Move] = []
        try:
            moves, notices = self._plan(manifest, staged)
            self._discarded.mkdir(exist_ok=True)
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
                done.append((source, target))
            for group, names in staged.groups.items():
                manifest.add(group, names)
            manifest.hashes |= staged.hashes
            manifest.write(self.folder / MANIFEST)
        except OSError as error:
            obstacle = self._obstacle(error)
            if resumed or not self._undone(done):
                raise RunError(
                    f"{obstacle} The files in {self.folder} are only partly replaced, and nothing "
                    "is lost. Close it, and give the same command again."
                ) from None
            self._remove_empty_folders(target for _, target in done)
            raise self._set_aside(staged, obstacle) from None
        self._remove_empty_folders(source for source, _ in done)
        self.clear()
        return notices

    def _plan(self, manifest: Manifest, staged: Manifest) -> tuple[list[Move], list[str]]:
        arriving = {name for name in staged.files if (self.new / name).exists()}
        old = {name for group in staged.groups for name in manifest.groups.get(group, ())}
        earlier, moves, notices = unused(self.folder / "earlier-results"), [], []
        reserved = {self.folder / name for name in staged.files}
        for name in sorted((old - staged.files) | arriving, key=lambda n: (n != SUMMARY, n)):
            path = self.folder / name
            if not (os.path.lexists(path) and self._holds(path.parent)):
                continue
            written = manifest.hashes.get(name)
            if name in old and not written:
                moves.append((path, earlier / name))
            elif not (path.is_file() and sha256(path) == written):
                kept = unused(path.with_stem(f"{path.stem}.edited"), reserved)
                reserved.add(kept)
                moves.append((path, kept))
                why = "was edited after gwcv wrote it" if written else "was not made by gwcv"
                notices.append(f"{path} {why}, so it is kept as {kept.name}.")
            elif name != SUMMARY and staged.hashes.get(name) == written:
                # A file that would not change may stay open in a spreadsheet.
                arriving.remove(name)
            else:
                moves.append((path, self._discarded / name))
        if any(target.is_relative_to(earlier) for _, target in moves):
            notices.append(
                "The folder has no record of what the earlier files held, so gwcv cannot tell "
                f"which you edited or added. They are all kept in {earlier}. Look through it "
                "before you delete it."
            )
        arrivals = sorted(arriving, key=lambda name: (name == SUMMARY, name))
        return moves + [(self.new / name, self.folder / name) for name in arrivals], notices

    def _holds(self, path: Path) -> bool:
        """Tell whether a path is truly in the folder. A link may lead out to the user's files."""
        return path.resolve().is_relative_to(self.folder.resolve())

    def _undone(self, done: list[Move]) -> bool:
        try:
            for source, target in reversed(done):
                target.replace(source)
        except OSError:
            return False
        return True

    def _obstacle(self, error: OSError) -> str:
        paths = [Path(name) for name in (error.filename, error.filename2) if name]
        own = (path for path in paths if not path.is_relative_to(self._stage))
        return (
            f"Cannot replace {next(own, f'a file in {self.folder}')} ({error.strerror or error}). "
            "It may be open in another program, such as Excel."
        )

    def _set_aside(self, staged: Manifest, obstacle: str) -> SetAside:
        # With the mark still there, the next process would take the new files to be in place.
        self._ready.unlink()
        staged.write(self.new / MANIFEST)
        folder = self.new.rename(unused(self.folder / "new-results"))
        self.clear()
        refusal = SetAside(
            f"{obstacle} The old files are unchanged, and the new ones are in {folder}. To replace "
            "the old ones, close it and give the same command again."
        )
        refusal.folder = folder
        return refusal

    def _remove_empty_folders(self, vacated: Iterable[Path]) -> None:
        parents = {parent for path in vacated for parent in path.parents}
        for parent in sorted(parents, reverse=True):
            if self.folder in parent.parents and not parent.is_relative_to(self._stage):
                with suppress(OSError):
                    parent.rmdir()
