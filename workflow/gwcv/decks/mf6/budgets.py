"""Read flows cell by cell from a budget file, and whole-model rates from a budget table."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gwcv.aquifer.outputs import STORAGE, Budget
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching
from gwcv.decks.mf6.blocks import bare
from gwcv.errors import RunError

# A record opens with its step and period, its three extents, its layout and the time.
_RECORD = struct.Struct("<2i16x4i16xd")
# A record that is a list goes on with its package, and the number of values on each line.
_LIST = struct.Struct("<48x16si")
_ARRAY_LAYOUT = 1
_TERM = re.compile(r"(.*?)\((.*)\)_(IN|OUT)")
# A step is known by its period, number and time, since a period of no length repeats a time.
Step = tuple[int, int, float]


def _lists(data: bytes) -> Iterator[tuple[Step, str, np.ndarray]]:
    """Yield the step, package and entries of each record that is a list."""
    position = 0
    while position < len(data):
        step, period, columns, rows, layers, layout, time = _RECORD.unpack_from(data, position)
        position += _RECORD.size
        if layout == _ARRAY_LAYOUT:
            position += 8 * columns * rows * abs(layers)
            continue
        package, width = _LIST.unpack_from(data, position)
        position += _LIST.size + 16 * (width - 1)
        (count,) = struct.unpack_from("<i", data, position)
        entry = np.dtype([("cell", "<i4"), ("other", "<i4"), ("values", "<f8", (width,))])
        yield (
            (period, step, time),
            package.decode("latin-1").strip(),
            np.frombuffer(data, entry, count, position + 4),
        )
        position += 4 + count * entry.itemsize


def read_flows(path: Path, package: str, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Read the times, and a package's flows into the aquifer as [time, cell].

    A package may have several records in a step: UZF's terms, or water handed to a mover.
    """
    found: dict[Step, np.ndarray] = {}
    size = cells.max(initial=0) + 2
    try:
        for step, name, entries in _lists(path.read_bytes()):
            if bare(name) == package:
                # Cells count from one here, and an unconnected reach has none.
                flows = np.bincount(entries["cell"].clip(0), entries["values"][:, 0], size)
                found[step] = found.get(step, 0.0) + flows[cells + 1]
    except (OSError, ValueError, struct.error):
        raise RunError(f"{path.name} is missing or cut short") from None
    times = np.array([time for _, _, time in found])
    return times, np.reshape(list(found.values()), (len(found), len(cells)))


def _mean_rates(path: Path, until: float) -> list[tuple[str, float]]:
    """Read each column's heading, and its mean over the steps up to the one that holds `until`."""
    try:
        heading, *lines = path.read_text("latin-1").splitlines()
        names = heading.split(",")
        table = np.array([line.split(",") for line in lines], float).reshape(-1, len(names))
    except (OSError, ValueError):
        raise RunError(f"{path.name} is missing or cut short") from None
    if not len(table) or table[-1, 0] < until * (1 - TIME_TOLERANCE):
        raise RunError(f"{path.name} stops before time {until:g}")
    table = table[: first_reaching(table[:, 0], until) + 1]
    lengths = np.diff(table[:, 0], prepend=0)
    # A steady period may have no length.
    means = np.average(table, axis=0, weights=lengths if lengths.any() else None)
    return list(zip(names, means.tolist(), strict=True))


def read_budget(water: Path, solutes: Sequence[Path], until: float) -> Budget:
    """Read the mean flows of water up to `until`, and the worst of the species' mass errors."""
    sides: dict[str, dict[str, float]] = {"IN": defaultdict(float), "OUT": defaultdict(float)}
    for heading, rate in _mean_rates(water, until):
        if term := _TERM.fullmatch(heading):
            sides[term[3]][STORAGE if term[1].startswith("STO-") else bare(term[2])] += rate
    errors = []
    for path in solutes:
        rates = dict(_mean_rates(path, until))
        gained, lost = rates["TOTAL_IN"], rates["TOTAL_OUT"]
        errors.append(2 * (gained - lost) / (gained + lost) if gained + lost else 0.0)
    return Budget(dict(sides["IN"]), dict(sides["OUT"]), max(errors, key=abs) if errors else None)
