"""Offer the columns of a deck's own observation (OBS) files as quantities that a run reports."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.quantities import Quantity
from gwcv.decks.mf6.blocks import Line, Package, bare, block_text, body_text, split
from gwcv.decks.mf6.boundaries import listed_cells
from gwcv.decks.mf6.simulation import Mf6Model
from gwcv.errors import RunError

_HEADER = 100
_OF_A_CELL = ("HEAD", "DRAWDOWN", "CONCENTRATION")


@dataclass(frozen=True)
class ObservationColumn:
    """One of the deck's own observations.

    `line` defines it in the OBS input `file`, which its `owner` names: a package, or the model.
    `cells` holds the cell whose head or concentration it reports, if there is one.
    """

    model: Mf6Model
    owner: Package
    file: str
    line: Line
    cells: np.ndarray


def _inputs(model: Mf6Model) -> Iterator[tuple[Package, str]]:
    for package in model.packages:
        if package.kind == "OBS6":
            yield model, package.file
        for file in package.input_files("OBS6"):
            yield package, file


def read_columns(models: Iterable[Mf6Model], grid: Grid) -> dict[Quantity, ObservationColumn]:
    """Read the models' observations. A name repeated within a file gains _1, _2 and so on."""
    found: dict[Quantity, ObservationColumn] = {}
    for model in models:
        for owner, file in _inputs(model):
            for block in Package(file, model.texts).named("CONTINUOUS"):
                heading = split(model.texts[file][block.whole.start : block.body.start])
                if len(heading) < 4:
                    raise block.error("FILEOUT and a file name must follow BEGIN CONTINUOUS")
                table = heading[3]
                names = [Quantity("output", file=table, column=bare(w[0])) for w in block.lines]
                own, repeats = set(names), Counter[Quantity]()
                for name, line in zip(names, block.lines, strict=True):
                    unique = name
                    while unique in found or (unique != name and unique in own):
                        repeats[name] += 1
                        unique = replace(name, column=f"{name.column}_{repeats[name]}")
                    of_a_cell = owner is model and bare("".join(line[1:2])) in _OF_A_CELL
                    cells = listed_cells(block, [line] if of_a_cell else [], grid, 2)
                    found[unique] = ObservationColumn(model, owner, file, line, cells)
    return found


def _result_file(file: str) -> str:
    return f"gwcv-{file}.bin"


def input_text(file: str, columns: Sequence[ObservationColumn]) -> str:
    """Write an OBS input file that saves just these columns.

    They are saved in binary, since the deck's DIGITS may be too few for a derivative.
    """
    lines = ([f"C{n}", *column.line[1:]] for n, column in enumerate(columns))
    return block_text("OPTIONS", "") + block_text(
        f"CONTINUOUS FILEOUT {_result_file(file)} BINARY", body_text(lines)
    )


def read_table(folder: Path, file: str, count: int) -> np.ndarray:
    """Read a row for each step, which holds the time and then each of the `count` columns."""
    path = folder / _result_file(file)
    try:
        data = path.read_bytes()
        real, name_length = "<f4" if b"single" in data[:11] else "<f8", int(data[11:15])
        start = _HEADER + 4 + count * name_length
        return np.frombuffer(data, real, offset=start).reshape(-1, count + 1).astype(float)
    except (OSError, ValueError):
        raise RunError(f"{path.name} is missing or cut short") from None
