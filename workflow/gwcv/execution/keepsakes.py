"""The files of a scratch folder, carried to the results folder from whichever machine made them."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path

Files = Mapping[str, bytes]
_MOST_BYTES = 200_000_000


def gathered(folder: Path) -> Files:
    files = (p for p in folder.rglob("*") if p.is_file() and p.stat().st_size <= _MOST_BYTES)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def keep(files: Files, wanted: Path) -> Path:
    """In a new folder, numbered if the name is taken, since a user may have worked in that one."""
    numbered = (wanted.with_name(f"{wanted.name}-{n}") if n > 1 else wanted for n in count(1))
    folder = next(path for path in numbered if not path.exists())
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
