"""A results folder changes all at once, and only in the files that gwcv made."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gwcv.errors import InputError
from gwcv.execution.records import PARTIAL

FORMAT_VERSION = 1
_MANIFEST, _LOCK = ".gwcv.json", ".gwcv.lock"
# Written while a study runs, so no list of their files is kept.
_WORKING = ("cache", "pest", "failed-run")


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        if any(parent.is_file() for parent in (self.path, *self.path.parents)):
            raise InputError(
                f"{path} is a file or lies under one. Choose another folder with --out."
            )
        if not (self.path / _MANIFEST).exists():
            self._refuse(
                [
                    name
                    for name in (*_WORKING, "deck", "summary.json")
                    if (self.path / name).exists()
                ]
            )

    def _refuse(self, foreign: list[str]) -> None:
        if foreign:
            raise InputError(
                f"{self.path} already holds {foreign[0]}, which gwcv did not make. Move it, or "
                "choose another folder with --out."
            )

    def _manifest(self) -> dict[str, list[str]]:
        path = self.path / _MANIFEST
        return json.loads(path.read_text("utf-8")) if path.exists() else {}

    def _keep(self, manifest: dict[str, list[str]]) -> None:
        partial = self.path / f"{_MANIFEST}.partial"
        partial.write_text(json.dumps(manifest, indent=1), "utf-8")
        partial.replace(self.path / _MANIFEST)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder and keep other runs out of it. The lock goes with the process."""
        with ExitStack() as held:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(self.path / _LOCK, timeout=0))
                self._keep(self._manifest())
            except Timeout:
                raise InputError(
                    f"Another run of gwcv is using {self.path}. Wait for it, or choose another "
                    "folder with --out."
                ) from None
            except OSError as error:
                raise InputError(
                    f"Cannot write to {self.path}: {error.strerror}. Choose another folder with "
                    "--out."
                ) from None
            # What a killed run was in the middle of writing.
            for stage in self.path.glob(f".*{PARTIAL}"):
                shutil.rmtree(stage, ignore_errors=True)
            for entry in self.path.glob(f"cache/*{PARTIAL}"):
                entry.unlink(missing_ok=True)
            yield

    def count_use(self, hold_out: str, study: str) -> int:
        """How many different studies, this one included, have been scored on a hold-out."""
        manifest = self._manifest()
        users = manifest[f"hold-out {hold_out}"] = sorted(
            {*manifest.get(f"hold-out {hold_out}", ()), study}
        )
        self._keep(manifest)
        return len(users)

    @contextmanager
    def replacing(self, *groups: str) -> Iterator[dict[str, Path]]:
        """A scratch folder for each group of files. On success they replace the old groups."""
        with tempfile.TemporaryDirectory(dir=self.path, prefix=".", suffix=PARTIAL) as scratch:
            stages = {group: Path(scratch, group) for group in groups}
            for stage in stages.values():
                stage.mkdir()
            yield stages
            manifest = self._manifest()
            old = {name for group in groups for name in manifest.get(group, ())}
            new = {
                group: sorted(
                    p.relative_to(stage).as_posix() for p in stage.rglob("*") if p.is_file()
                )
                for group, stage in stages.items()
            }
            self._refuse(
                [
                    n
                    for names in new.values()
                    for n in names
                    if n not in old and (self.path / n).exists()
                ]
            )
            self._keep(manifest | {g: sorted({*manifest.get(g, ()), *new[g]}) for g in groups})
            # The summary goes first and comes last, so a folder that has one is whole.
            for name in sorted(old, key=lambda name: name != "summary.json"):
                if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                    (self.path / name).unlink(missing_ok=True)
            moves = [(stages[group] / name, name) for group, names in new.items() for name in names]
            for source, name in sorted(moves, key=lambda move: move[1] == "summary.json"):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                source.replace(self.path / name)
            self._keep(manifest | new)
