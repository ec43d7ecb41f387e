"""Load a simulation's files, under plain names that keep a copy inside its own folder."""

import math
import re
from pathlib import Path

from gwcv.aquifer.grid import check_size
from gwcv.decks.mf6.blocks import WORD, InputBlock, Package, bare, split
from gwcv.decks.mf6.geometry import GRIDS, grid_shape
from gwcv.decks.mf6.versions import for_any_version
from gwcv.decks.text.files import DeckFiles, as_text, decoded, patched
from gwcv.errors import InputError

SIMULATION = "mfsim.nam"
_REFERENCE = re.compile(rf"""(open/close|filein|fileout)['"]*[ \t,]+({WORD.pattern})""")
# In name files, each line of these blocks is a file type and a file.
_LISTS = {"TIMING", "MODELS", "EXCHANGES", "SOLUTIONGROUP", "PACKAGES"}
# These blocks may name further files, so one that is in a file of its own is brought back in.
_SETTINGS = {"OPTIONS", "DIMENSIONS", "GRIDDATA", "TABLES", "FILEINPUT", *_LISTS}
_SETTINGS |= {"NONLINEAR", "LINEAR"}


class SimulationFiles:
    """The text of every file that one or two simulations read, by its name in a copy."""

    def __init__(self) -> None:
        self._files = DeckFiles()
        self.texts = self._files.texts
        self._scanned: set[str] = set()
        # The files being read, each of which is named in the one before.
        self._open: list[str] = []
        self._files.name_for(SIMULATION)
        self._files.name_for("mfsim.lst")

    def read(self, path: Path) -> str:
        """Load a simulation, and return the text of its name file with the copy's names in it."""
        text = as_text(path.read_bytes())
        package = Package(path.name, {path.name: text})
        package.check_is_text()
        if not package.named("MODELS"):
            raise InputError(
                f"{path.name} is not the name file of a MODFLOW 6 simulation"
                f"{', but of one model in it' if package.named('PACKAGES') else ''}. "
                f"Name the simulation's {SIMULATION} instead."
            )
        # MODFLOW takes every path from the simulation's folder.
        self._folder = path.parent
        return self._for_copy(path.name, text, "")

    def _for_copy(self, file: str, text: str, kind: str) -> str:
        """Return a file's text as a copy needs it, and load the files that it names."""
        package = Package(file, {file: text})
        inlined = [
            (block.body, self._inlined(block, block.external[1]))
            for block in package.blocks
            if block.name in _SETTINGS and block.external
        ]
        package = Package(file, patched(package.texts, inlined), kind)
        package.check_is_text()
        for block in package.blocks:
            if block.name in _SETTINGS and block.external:
                raise block.error("a file that OPEN/CLOSE names cannot open another")
        _check_supported(package)
        package = Package(file, {file: self._with_local_names(package)}, kind)
        edits = for_any_version(package) + [
            block.replaced(self._local_entry(line, block) for line in block.lines)
            for block in package.blocks
            # A mover's PACKAGES block names packages, not files.
            if block.name in _LISTS and kind != "MVR6"
        ]
        if "LIST" in package.options:
            block = package.block("OPTIONS")
            edits.append(
                block.replaced(
                    ["LIST", *map(self._output, line[1:2])] if bare(line[0]) == "LIST" else line
                    for line in block.lines
                )
            )
        return patched(package.texts, edits)[file]

    def _inlined(self, block: InputBlock, name: str) -> str:
        """Return the block's body, with its OPEN/CLOSE line replaced by that file's text."""
        text = self.texts[self._load(name, block.body.file)]
        if end := re.search(r"(?im)^[ \t]*END\s", text + "\n"):
            return text[: end.start()]
        lines = block.text.split("\n")
        opening = next(n for n, line in enumerate(lines) if split(line))
        return "\n".join([text, *lines[opening + 1 :]])

    def _local_entry(self, line: list[str], block: InputBlock) -> list[str]:
        """Load the file on a line of a name file, and return the line with its name in the copy."""
        file = block.body.file
        if bare(line[0]) == "MXITER" and block.name == "SOLUTIONGROUP":
            return line
        if len(line) < 2:
            raise block.error(f"no file is given after {line[0]}", line)
        kind, reader = bare(line[0]), ""
        # Species often share a file, and an edit for one must not reach the others.
        patchable = block.name in ("MODELS", "PACKAGES") and kind not in GRIDS
        if patchable and self._load(line[1], file) in self._scanned:
            reader = f"{len(self.texts)}/"
        return [line[0], self._load_package(line[1], file, kind, reader), *line[2:]]

    def _with_local_names(self, package: Package) -> str:
        text = package.texts[package.file]
        parts, done = [], 0
        for found in _REFERENCE.finditer(text.lower()):
            start, stop = found.span(2)
            before = split(text[text.rfind("\n", 0, start) + 1 : start])
            if not before or bare(before[-1]) != found[1].upper():
                continue
            name = text[start:stop]
            if found[1] == "open/close":
                local = self._load(name, package.file)
            # The flow interface reads what a flow run writes.
            elif found[1] == "fileout" or package.kind == "FMI6":
                local = self._output(name)
            else:
                local = self._load_package(name, package.file, bare(before[0]))
            # A word may touch the closing quote, which the copy's name does not have.
            gap = " " if text[stop : stop + 1].strip() else ""
            parts += [text[done:start], local, gap]
            done = stop
        return "".join([*parts, text[done:]])

    def _load(self, name: str, named_in: str, reader: str = "") -> str:
        return self._files.load(self._folder, decoded(name), named_in, False, reader)

    def _load_package(self, name: str, named_in: str, kind: str, reader: str = "") -> str:
        if kind == "NETCDF":
            raise InputError(
                f"{named_in} reads its input from NetCDF, which gwcv cannot edit. Write the deck "
                "with text or binary arrays."
            )
        if (original := self._load(name, named_in)) in self._open:
            raise InputError(
                f"{named_in} names {name}, which leads back to {named_in}. Correct the name."
            )
        local = self._load(name, named_in, reader)
        if local not in self._scanned:
            self._scanned.add(local)
            self._open.append(original)
            self.texts[local] = self._for_copy(local, self.texts[local], kind)
            self._open.pop()
        return local

    def _output(self, name: str) -> str:
        path = self._folder / decoded(name).replace("\\", "/")
        return self._files.name_for(str(path.resolve()))


def _check_supported(package: Package) -> None:
    """Refuse a model that gwcv cannot use, before its arrays are read, since they may be huge."""
    flows = [line[-1] for line in package.lines("MODELS") if bare(line[0]) == "GWF6"]
    if len(flows) > 1:
        raise InputError(
            f"{package.file} holds several flow models ({', '.join(flows)}), and gwcv works with "
            "one. Use a simulation with a single GWF model."
        )
    if package.kind in GRIDS:
        check_size(package.file, math.prod(grid_shape(package)))
