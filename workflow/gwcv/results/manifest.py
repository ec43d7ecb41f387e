"""The record, in `.gwcv.json`, of which files gwcv wrote in a results folder."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from gwcv.errors import InputError
from gwcv.execution.records import written_whole

MANIFEST = ".gwcv.json"
_HOLD_OUT = "hold-out "


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class Manifest:
    """The record, in .gwcv.json, of what gwcv has written in a results folder.

    `groups` lists the files that are replaced together, such as those of the report. `hashes` has
    each file's SHA-256 as it was written; gwcv 0.1.0 recorded none. `folders` are the subfolders
    that gwcv has ever made, and `hold_outs` the studies that used each hold-out.
    """

    groups: dict[str, list[str]] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    hold_outs: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        """Read the record, which is empty if its file does not exist."""
        try:
            entries = json.loads(path.read_bytes())
            manifest = cls(hashes=dict(entries.pop("sha256", {})))
            manifest.folders = set(_names(entries.pop("folders", [])))
            for key, names in entries.items():
                if key.startswith(_HOLD_OUT):
                    manifest.hold_outs[key.removeprefix(_HOLD_OUT)] = _names(names)
                else:
                    manifest.add(key, _names(names))
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError, AttributeError, IsADirectoryError):
            raise InputError(
                f"{path}, gwcv's list of the files that it wrote there, is damaged. Delete it and "
                "give the same command again, or choose another folder with --out. No results "
                "will be lost."
            ) from None
        return manifest

    def write(self, path: Path) -> None:
        entries = {
            **self.groups,
            **{_HOLD_OUT + key: studies for key, studies in self.hold_outs.items()},
            "folders": sorted(self.folders),
            "sha256": {name: self.hashes[name] for name in sorted(self.files & set(self.hashes))},
        }
        with written_whole(path) as file:
            file.write(json.dumps(entries, indent=1).encode())

    @property
    def files(self) -> set[str]:
        return {name for names in self.groups.values() for name in names}

    def add(self, group: str, names: list[str]) -> None:
        """Make these files the whole of a group."""
        self.groups[group] = names
        self.folders |= {name.split("/")[0] for name in names if "/" in name}


def _names(entry: object) -> list[str]:
    """Check that an entry lists paths inside the folder. Raises ValueError for anything else."""
    if not isinstance(entry, list):
        raise ValueError(entry)
    for path in map(PurePath, entry):
        if path.anchor or not path.parts or ".." in path.parts:
            raise ValueError(path)
    return entry


def files_under(folder: Path, pattern: str = "*") -> list[str]:
    """List the files that match, or that lie in a subfolder that does, relative to the folder."""
    paths = (path for found in folder.glob(pattern) for path in (found, *found.rglob("*")))
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())
