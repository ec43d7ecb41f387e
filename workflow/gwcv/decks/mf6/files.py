"""Take in a simulation's files, under plain names that keep a copy inside its own folder."""

import math
import re
from pathlib import Path

from gwcv.decks.files import DeckFiles, patched, spelled
from gwcv.decks.grid import check_size
from gwcv.decks.mf6.blocks import WORD, Package, bare, split
from gwcv.decks.mf6.geometry import grid_shape
from gwcv.errors import InputError

SIMULATION = "mfsim.nam"
_REFERENCE = re.compile(rf"(open/close|filein|fileout)[ \t,]+({WORD.pattern})")
# In name files, each line of these blocks is a file type and a file.
_LISTS = {"TIMING", "MODELS", "EXCHANGES", "SOLUTIONGROUP", "PACKAGES"}
# These may name further files, so one that stands in a file of its own is brought back in.
_SETTINGS = {"OPTIONS", "DIMENSIONS", "GRIDDATA", "TABLES", "FILEINPUT", *_LISTS}


class SimulationFiles:
    def __init__(self) -> None:
        self._files = DeckFiles()
        self.texts = self._files.texts
        self._scanned: set[str] = set()
        self._files.name_for(SIMULATION)
        self._files.name_for("mfsim.lst")

    def read(self, path: Path) -> str:
        """Returns the text of the simulation's name file, with the copy's names in it."""
        text = path.read_bytes().decode("latin-1")
        package = Package(path.name, {path.name: text})
        if not package.named("MODELS"):
            raise InputError(
                f"{path.name} is not the name file of a MODFLOW 6 simulation"
                f"{', but of one model in it' if package.named('PACKAGES') else ''}. "
                f"Name the simulation's {SIMULATION} instead."
            )
        # MODFLOW takes every path from the simulation's folder.
        self._folder = path.parent
        return self._adopted(path.name, text, "")

    def _adopted(self, file: str, text: str, kind: str) -> str:
        package = Package(file, {file: text})
        inlined = [
            (block.body, self.texts[self._load(block.external[1], file)] + "\n")
            for block in package.blocks
            if block.name in _SETTINGS and block.external
        ]
        package = Package(file, patched(package.texts, inlined), kind)
        _check_supported(package)
        package = Package(file, {file: self._with_local_names(package)})
        edits = [
            block.replaced(self._listed(line, file, block.name) for line in block.lines)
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

    def _listed(self, line: list[str], file: str, block: str) -> list[str]:
        if bare(line[0]) == "MXITER":
            return line
        if len(line) < 2:
            raise InputError(f"{file} gives no file after {line[0]}. Add its name.")
        kind, reader = bare(line[0]), ""
        # Species often share a file, and an edit for one must not reach the others.
        patchable = block in ("MODELS", "PACKAGES") and kind not in ("DIS6", "DISV6")
        if patchable and self._load(line[1], file) in self._scanned:
            reader = f"{len(self.texts)}/"
        return [line[0], self._package(line[1], file, kind, reader), *line[2:]]

    def _with_local_names(self, package: Package) -> str:
        text = package.texts[package.file]
        parts, done = [], 0
        for found in _REFERENCE.finditer(text.lower()):
            start, stop = found.span(2)
            before = split(text[text.rfind("\n", 0, start) + 1 : start])
            if not before or before[-1].lower() != found[1]:
                continue
            name = text[start:stop]
            if found[1] == "open/close":
                local = self._load(name, package.file)
            # The flow interface reads what a flow run writes.
            elif found[1] == "fileout" or package.kind == "FMI6":
                local = self._output(name)
            else:
                local = self._package(name, package.file, bare(before[0]))
            parts += [text[done:start], local]
            done = stop
        return "".join([*parts, text[done:]])

    def _load(self, name: str, named_in: str, reader: str = "") -> str:
        return self._files.load(self._folder, spelled(name.strip('"')), named_in, False, reader)

    def _package(self, name: str, named_in: str, kind: str, reader: str = "") -> str:
        if kind == "NETCDF":
            raise InputError(
                f"{named_in} reads its input from NetCDF, which gwcv cannot edit. Write the deck "
                "with text or binary arrays."
            )
        local = self._load(name, named_in, reader)
        if local not in self._scanned:
            self._scanned.add(local)
            self.texts[local] = self._adopted(local, self.texts[local], kind)
        return local

    def _output(self, name: str) -> str:
        path = self._folder / spelled(name.strip('"')).replace("\\", "/")
        return self._files.name_for(str(path.resolve()))


def _check_supported(package: Package) -> None:
    """Refuse before the arrays are read, which may be huge."""
    flows = [line[-1] for line in package.lines("MODELS") if bare(line[0]) == "GWF6"]
    if len(flows) > 1:
        raise InputError(
            f"{package.file} holds several flow models ({', '.join(flows)}), and gwcv works with "
            "one. Use a simulation with a single GWF model."
        )
    if package.kind == "DISU6":
        raise InputError(
            f"{package.file} is a DISU grid, which has no layers for gwcv to place wells and "
            "zones in. Use DIS or DISV."
        )
    if package.kind in ("DIS6", "DISV6"):
        check_size(package.file, math.prod(grid_shape(package)))
