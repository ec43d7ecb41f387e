"""Hold a deck's files in memory, so that the user's folder is only ever read."""

import codecs
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PureWindowsPath

from gwcv.decks.text.fortran import Cursor, Edit, capitals, is_whole, words
from gwcv.errors import InputError

_OPEN_CLOSE = re.compile(
    r"""^([ \t]*OPEN/CLOSE[ \t,]+)('[^'\n]*'|"[^"\n]*"|[^\s,]+)""",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)
# A control record names its unit after a keyword, before a format, or as a negative number.
_UNIT = re.compile(
    r"\n(?:[ \t]*EXTERNAL[ \t,]+(\d+)|(?=[ \d]{10}.{10,29}\() *(\d{1,10}?)(?<=\n.{10})"
    r"|(?=[ -]*-) *-(\d+?)(?<=\n.{10}))",
    re.IGNORECASE,
)
# These packages name further input files at the start of a line.
_NAMING_KINDS = ("HSS", "RCT")
_LEADING_NAME = re.compile(
    r"""^([ \t]*)('[^'\n]*'|"[^"\n]*"|(?:[A-Za-z_/\\\x80-\xff]|\.+[/\\])[^\s,]*)""",
    re.MULTILINE | re.ASCII,
)
_MNW1_FOLDER = re.compile(r"\b((?:FILE|PREFIX):[ \t]*)\S*[/\\]", re.IGNORECASE)
# The programs write files of these names, so no input may have one in a copy.
_WRITTEN = re.compile(r"MT3D\d*S?\.(UCN|OBS|MAS|CNF)|gwcv\.(hds|chd|\w+\.cbc)", re.IGNORECASE)
_OUTPUTS = {"LIST", "FTL"}
# MT3DMS holds 49 characters of a file's name.
_LONGEST_NAME = 40
# gwcv does not run these relatives of MODFLOW. Each has file types of its own, and a remedy.
_RELATIVES = {
    "MODFLOW-USG": (
        {"DISU", "SMS", "CLN", "GNC", "BCT"},
        "Convert the model to MODFLOW 6 on a DIS or DISV grid, or export it for MODFLOW-2005 or "
        "MODFLOW-NWT. If it has a PEST setup, name that in [model] pest.",
    ),
    "SEAWAT": (
        {"VDF", "VSC"},
        "If density and viscosity do not matter at the site, remove those lines, and list "
        "MODFLOW's and MT3DMS's packages in separate name files for [model] flow and transport.",
    ),
    "MODFLOW-2000": (
        {"OBS", "SEN", "PES", "ASP", "LMG"},
        "Export the model for MODFLOW-2005, or convert it with the USGS's MF2KtoMF05UC.",
    ),
}


@dataclass(frozen=True)
class NameFileEntry:
    """One line of a name file."""

    kind: str
    unit: int
    file: str
    options: tuple[str, ...] = ()

    @property
    def is_data(self) -> bool:
        return self.kind.startswith("DATA")


Entries = tuple[NameFileEntry, ...]


def find_file(folder: Path, name: str) -> Path | None:
    """Look a file up as Windows would: either slash, and any letter case."""
    path = folder / name.replace("\\", "/")
    # Unlike Path's methods, these take a name that no file could have for one that is absent.
    exists, is_folder, is_file = os.path.exists, os.path.isdir, os.path.isfile
    if is_file(path):
        return path
    found = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        if not exists(found / part) and is_folder(found):
            wanted = _comparable(part)
            part = next((p.name for p in found.iterdir() if _comparable(p.name) == wanted), part)
        found /= part
    return found if is_file(found) else None


def _comparable(name: str) -> str:
    """Reduce a file name to a form that is the same however its accents and case are stored.

    Archives and macOS can each store an accented name in other bytes than the deck uses.
    """
    stored = name.encode("utf-8", "surrogateescape").decode("latin-1")
    return unicodedata.normalize("NFC", decoded(stored)).lower()


def as_text(content: bytes) -> str:
    """Decode a file to one character for each byte, without the mark that Notepad may put first."""
    return content.removeprefix(codecs.BOM_UTF8).decode("latin-1")


def units_named(text: str) -> set[int]:
    """Return the units from which a package's control records read."""
    return {int("".join(found)) for found in _UNIT.findall("\n" + text)}


def free_units(entries: Iterable[NameFileEntry], count: int) -> list[int]:
    """Return `count` unit numbers that the name file does not use."""
    # MODFLOW keeps 96 to 99 for itself, and the link file may have any low number.
    taken = {entry.unit for entry in entries}
    return [unit for unit in range(871, 872 + len(taken) + count) if unit not in taken][:count]


def _read_name_file(path: Path) -> tuple[list[NameFileEntry], str]:
    """Return a name file's entries, with LIST first and the user's file names, and its comments."""
    cursor = Cursor(path.name, as_text(path.read_bytes()))
    if "\0" in cursor.text:
        raise InputError(f"{path.name} is not plain text. Save it as UTF-8, and not as UTF-16.")
    entries, comments = [], ""
    while cursor.position < len(cursor.text):
        line = cursor.line()
        fields = words(line)
        if not fields or fields[0].startswith("#"):
            comments += line.strip() + "\n" if fields else ""
            continue
        if len(fields) < 3 or not is_whole(fields[1]):
            raise cursor.error("a name file's line holds a file type, a unit and a file name")
        kind, _, _, *options = map(capitals, fields)
        entries.append(NameFileEntry(kind, int(fields[1]), decoded(fields[2]), tuple(options)))
    _refuse_other_programs(path.name, {entry.kind for entry in entries})
    # MODFLOW-2000 allowed a GLOBAL file beside LIST or in its place. Later programs need one LIST.
    listings = [entry for kind in ("LIST", "GLOBAL") for entry in entries if entry.kind == kind]
    others = [entry for entry in entries if entry not in listings]
    return [replace(entry, kind="LIST") for entry in listings[:1]] + others, comments


def _refuse_other_programs(file: str, kinds: set[str]) -> None:
    """Raise InputError if the file types in a name file, `kinds`, are another program's."""
    for program, (own_kinds, remedy) in _RELATIVES.items():
        if found := sorted(own_kinds & kinds):
            raise InputError(
                f"{file} lists {' and '.join(found)}, so it is a {program} deck, which gwcv "
                f"cannot run. {remedy}"
            )
    if "BTN" in kinds and "DIS" in kinds:
        raise InputError(
            f"{file} lists both flow and transport packages, so it is a SEAWAT deck, which "
            "gwcv cannot run. List MODFLOW's and MT3DMS's packages in separate name files for "
            "[model] flow and transport, and give MT3DMS's an FTL line."
        )


def opening(path: Path, kind: str) -> Cursor | None:
    """Return a cursor on the start of a listed package, without loading the deck."""
    for entry in _read_name_file(path)[0]:
        if entry.kind == kind and (found := find_file(path.parent, entry.file)):
            with found.open("rb") as file:
                return Cursor(found.name, as_text(file.read(1 << 20)))
    return None


class DeckFiles:
    """The text of every input file, under a plain name that keeps a copy inside its folder.

    A name file's text is its comments alone, since its other lines are written afresh.
    """

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()

    def name_for(self, key: str, is_input: bool = False) -> str:
        """Return a file's name in the copy, which is its own unless that is taken or unsafe."""
        if key not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.+-]", "_", PureWindowsPath(key).name)[-_LONGEST_NAME:]
            name = name if name.strip(".") else "unnamed"
            while name.lower() in self._taken or (is_input and _WRITTEN.fullmatch(name)):
                name = f"{len(self._names)}_{name}"
            self._names[key] = name
            self._taken.add(name.lower())
        return self._names[key]

    def load(
        self, folder: Path, name: str, named_in: str, scan: bool = True, reader: str = ""
    ) -> str:
        """Load a file and, with `scan`, those that it opens. Return its name in the copy.

        Each `reader` gets a copy of its own, so that an edit for one cannot disturb another.
        """
        path = find_file(folder, name)
        if path is None:
            hint = (
                "" if name.isascii() else f" If its letters look wrong, save {named_in} as UTF-8."
            )
            raise InputError(
                f"{named_in} names the file {name}, which is not in {folder}. "
                f"Put it there or correct the name.{hint}"
            )
        local = self.name_for(reader + str(path.resolve()), is_input=True)
        if local not in self.texts:
            self.texts[local] = text = as_text(path.read_bytes())
            if scan and "OPEN/CLOSE" in text.upper():
                self.texts[local] = _OPEN_CLOSE.sub(
                    lambda line: line[1] + self.load(folder, decoded(line[2]), path.name, False),
                    text,
                )
        return local

    def read_names(self, path: Path) -> Entries:
        """Read a name file, load the files that it lists, and return the copy's entries."""
        listed, comments = _read_name_file(path)
        own_name = self.name_for(str(path.resolve()))
        self.texts[own_name] = comments
        packages = {
            entry: self._load_package(path, entry)
            for entry in listed
            if not entry.is_data and entry.kind not in _OUTPUTS
        }

        @cache
        def units_read() -> set[int]:
            return {unit for local in packages.values() for unit in units_named(self.texts[local])}

        def is_input(entry: NameFileEntry) -> bool:
            if "REPLACE" in entry.options or not find_file(path.parent, entry.file):
                return False
            # MODFLOW's packages name text units in too many ways to be sure of an old output.
            unsure = entry.kind == "DATA" and not any(e.kind == "BTN" for e in listed)
            return unsure or "OLD" in entry.options or entry.unit in units_read()

        def local(entry: NameFileEntry) -> str:
            if entry.is_data and is_input(entry):
                return self.load(
                    path.parent, entry.file, path.name, False, f"{own_name}:{entry.unit}/"
                )
            written = path.parent / entry.file.replace("\\", "/")
            return packages.get(entry) or self.name_for(str(written.resolve()))

        return tuple(replace(entry, file=local(entry)) for entry in listed)

    def _load_package(self, path: Path, entry: NameFileEntry) -> str:
        folder, local = path.parent, self.load(path.parent, entry.file, path.name)

        def with_local_name(line: re.Match[str]) -> str:
            name = decoded(line[2])
            found = find_file(folder, name)
            return line[1] + self.load(folder, name, local, False) if found else line[0]

        if entry.kind in _NAMING_KINDS:
            self.texts[local] = _LEADING_NAME.sub(with_local_name, self.texts[local])
        elif entry.kind == "MNW1":
            self.texts[local] = _MNW1_FOLDER.sub(r"\1", self.texts[local])
        return local


def decoded(name: str) -> str:
    """Decode a file name from a deck's bytes, which are UTF-8 or Windows' Western code page."""
    name = name.strip("'\"")
    if name.isascii():
        return name
    # Every model run under PEST++ pays for this module's imports, and a copy's names are plain.
    from charset_normalizer import from_bytes

    readings = from_bytes(name.encode("latin-1"), cp_isolation=["utf_8", "cp1252"], threshold=2)
    return str(max(readings, key=lambda reading: reading.multi_byte_usage, default=name))


def name_file(entries: Iterable[NameFileEntry]) -> str:
    """Write the lines of a name file."""
    return "".join(
        " ".join([f"{e.kind:<13}{e.unit:>4}", e.file, *e.options]) + "\n" for e in entries
    )


def patched(texts: Mapping[str, str], edits: Iterable[Edit]) -> dict[str, str]:
    """Return the files with each edited span replaced."""
    pieces: dict[str, list[str]] = {}
    reached: dict[str, int] = {}
    for span, new in sorted(edits, key=lambda edit: edit[0].start):
        kept = texts[span.file][reached.get(span.file, 0) : span.start]
        pieces.setdefault(span.file, []).extend((kept, new))
        reached[span.file] = span.stop
    edited = {file: "".join(parts) + texts[file][reached[file] :] for file, parts in pieces.items()}
    return {**texts, **edited}


def write_files(folder: Path, texts: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode("latin-1"))
