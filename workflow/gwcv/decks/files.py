"""A deck's files, held in memory so that the user's folder is only ever read."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from gwcv.decks.fortran import Cursor, Edit, words
from gwcv.errors import InputError

_OPEN_CLOSE = re.compile(
    r"^([ \t]*OPEN/CLOSE[ \t,]+)('[^']*'|[^\s,]+)", re.IGNORECASE | re.MULTILINE
)
_OUTPUTS = {"LIST", "GLOBAL", "FTL"}
# MT3DMS holds 49 characters of a file's name.
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Entry:
    """One line of a name file."""

    kind: str
    unit: int
    file: str
    options: tuple[str, ...] = ()

    @property
    def is_data(self) -> bool:
        return self.kind.startswith("DATA")


def find_file(folder: Path, name: str) -> Path | None:
    """Look a file up as Windows would: either slash, and any letter case."""
    path = folder / name.replace("\\", "/")
    if path.is_file():
        return path
    found = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        if not (found / part).exists() and found.is_dir():
            part = next((p.name for p in found.iterdir() if p.name.lower() == part.lower()), part)
        found /= part
    return found if found.is_file() else None


class DeckFiles:
    """Every input file, under a plain name that keeps a copy inside its own folder."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def name_for(self, key: str) -> str:
        """The copy's name for a file: its own, unless that is taken or unsafe."""
        if key not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.+-]", "_", PureWindowsPath(key).name)[-_LONGEST_NAME:]
            while name.lower() in {taken.lower() for taken in self._names.values()}:
                name = f"{len(self._names)}_{name}"
            self._names[key] = name
        return self._names[key]

    def load(self, folder: Path, name: str, named_in: str, scan: bool = True) -> str:
        """Take in a file and those that it opens. Returns its name in the copy."""
        path = find_file(folder, name)
        if path is None:
            raise InputError(
                f"{named_in} names the file {name}, which is not in {folder}. "
                "Put it there or correct the name."
            )
        local = self.name_for(str(path.resolve()))
        if local not in self.texts:
            self.texts[local] = text = path.read_bytes().decode("latin-1")
            if scan:
                self.texts[local] = _OPEN_CLOSE.sub(
                    lambda line: line[1] + self.load(folder, _spelled(line[2]), path.name, False),
                    text,
                )
        return local

    def read_names(self, path: Path) -> tuple[Entry, ...]:
        """Read a name file and take in the files that it lists."""
        cursor = Cursor(path.name, path.read_bytes().decode("latin-1"))
        entries = []
        while cursor.position < len(cursor.text):
            fields = words(cursor.line())
            if not fields or fields[0].startswith("#"):
                continue
            if len(fields) < 3 or not fields[1].lstrip("+-").isdigit():
                raise cursor.error("a name file's line holds a file type, a unit and a file name")
            kind, name = fields[0].upper(), _spelled(fields[2])
            options = tuple(field.upper() for field in fields[3:])
            data = kind.startswith("DATA")
            written = data and ("REPLACE" in options or not find_file(path.parent, name))
            if kind in _OUTPUTS or written:
                local = self.name_for(str((path.parent / name.replace("\\", "/")).resolve()))
            else:
                local = self.load(path.parent, name, path.name, scan=not data)
            entries.append(Entry(kind, int(fields[1]), local, options))
        return tuple(entries)


def _spelled(name: str) -> str:
    """A file name from a deck's bytes, as the file system spells it."""
    return name.strip("'").encode("latin-1").decode("utf-8", "surrogateescape")


def name_file(entries: Iterable[Entry]) -> str:
    return "".join(
        " ".join([f"{e.kind:<13}{e.unit:>4}", e.file, *e.options]) + "\n" for e in entries
    )


def patched(texts: Mapping[str, str], edits: Iterable[Edit]) -> dict[str, str]:
    """The files with each edited span replaced."""
    result = dict(texts)
    for span, new in sorted(edits, key=lambda edit: edit[0].start, reverse=True):
        text = result[span.file]
        result[span.file] = text[: span.start] + new + text[span.stop :]
    return result


def write_files(folder: Path, texts: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode("latin-1"))
