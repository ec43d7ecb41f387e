"""Turn on MODFLOW-2005's budgets in a copy, and read them with NumPy alone."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from gwcv.aquifer.outputs import STORAGE
from gwcv.aquifer.timing import Period
from gwcv.decks.mf2005.lists import skip_options
from gwcv.decks.packages import LISTED_KINDS
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import Edit, number
from gwcv.decks.text.output import BINARY_FORMS, grid_record
from gwcv.errors import RunError

# What MODFLOW calls the flow of each package that can be asked for.
LABELS = {
    "CHD": "CONSTANT HEAD",
    **{kind: listed.budget_label for kind, listed in LISTED_KINDS.items()},
    "RCH": "RECHARGE",
    "EVT": "ET",
    "ETS": "ET SEGMENTS",
    "DRT": "DRAINS (DRT)",
    "FHB": "SPECIFIED FLOWS",
    "STR": "STREAM LEAKAGE",
    "SFR": "STREAM LEAKAGE",
    "LAK": "LAKE  SEEPAGE",
    "MNW1": "MNW",
    "MNW2": "MNW2",
    "UZF": "UZF",
}
# These packages save their flow in several parts, which keep their own labels in a budget.
_PARTS = {"UZF": (b"UZF RECHARGE", b"GW ET", b"SURFACE LEAKAGE")}
# Which field of a package's first counts names its budget unit, if not the second.
_UNIT_FIELDS = {"LPF": 0, "UPW": 0, "BCF6": 0, "FHB": 4, "STR": 6, "SFR": 6, "UZF": 4}
_ALWAYS_FREE = frozenset({"LPF", "UPW", "FHB", "SFR", "MNW1", "MNW2", "UZF"})
_AQUIFER = ("LPF", "UPW", "BCF6")
_VOLUME = re.compile(r"^ *([^=\n]*[^=\s]) *= *(\S+)", re.MULTILINE)
_RATE = re.compile(r"^ *([^=\n]*[^=\s]) *=[^=\n]*= *(\S+)", re.MULTILINE)
_TITLE = re.compile(
    r"VOLUMETRIC BUDGET FOR ENTIRE MODEL AT END OF TIME STEP *([0-9*]+),? *(?:IN )?"
    r"STRESS PERIOD *([0-9*]+)"
)
_SIDES = re.compile("(.*?)TOTAL IN.*?OUT:(.*?)TOTAL OUT", re.DOTALL)


def flow_file(kind: str) -> str:
    """Name the file in which a copy saves one package's cell-by-cell flows."""
    return f"gwcv.{kind}.cbc"


def unit_edits(units: Units, wanted: Mapping[str, int], free: bool) -> list[Edit]:
    """Return the edits that send the wanted packages' flows to their units, and save no others."""
    edits = []
    # The sign of UZF's unit also says what else it saves, so it is changed only if need be.
    for kind in units.packages & {*LABELS, *_AQUIFER} - {"CHD", *{"UZF"} - wanted.keys()}:
        cursor = units.package(kind)
        skip_options(cursor)
        field = _UNIT_FIELDS.get(kind, 1)
        # A negative count of wells is followed by a count of their nodes.
        if kind == "MNW2" and cursor.peek().lstrip().startswith("-"):
            field += 1
        unit = wanted.get("CHD" if kind in _AQUIFER else kind, 0)
        edits.append(cursor.field_edit(field, unit, free or kind in _ALWAYS_FREE))
    return edits


def read_cell_flows(
    folder: Path, shape: tuple[int, ...], kind: str, steps: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """Read a package's flows as [step, cell]. Each step is a period and a step, both from 1."""
    path, flows = folder / flow_file(kind), np.zeros((len(steps), len(cells)))
    if not path.exists():
        raise RunError(f"{path.name} is missing")
    # A package with nothing in it may save nothing.
    if size := path.stat().st_size:
        records = _records(path, size, shape)
        row = {step: n for n, step in enumerate(map(tuple, steps.tolist()))}
        labels = _PARTS.get(kind, LABELS[kind].encode())
        for n in np.flatnonzero(np.isin(np.char.strip(records["label"]), labels)):
            step, period = records["counters"][n].tolist()
            if (period, step) in row:
                flows[row[period, step]] += records["values"][n][cells]
    return flows


def _records(path: Path, size: int, shape: tuple[int, ...]) -> np.ndarray:
    for real, marker in BINARY_FORMS:
        record = grid_record([("counters", "<i4", 2)], real, marker, int(np.prod(shape)))
        if size % record.itemsize == 0:
            records = np.memmap(path, record, "r")
            if (records["extent"] == shape[::-1]).all():
                return records
    raise RunError(f"{path.name} is cut short")


def read_volumes(
    listing: Path, periods: Sequence[Period], period: int, step: int, packages: Collection[str]
) -> list[dict[str, float]]:
    """Read the cumulative volumes in and out by package, or the rates if no time has passed.

    A package that gwcv does not know keeps MODFLOW's label.
    """
    text = listing.read_text("latin-1") if listing.exists() else ""
    found = _SIDES.match(text, _budget_start(text, periods, period, step))
    if not found:
        raise RunError(f"{listing.name} has no budget for step {step} of period {period}")
    pattern = _VOLUME if any(earlier.length for earlier in periods[:period]) else _RATE
    try:
        return [_named_volumes(side, pattern, ["CHD", *packages]) for side in found.groups()]
    except ValueError as wrong:
        raise RunError(f"the budget in {listing.name} cannot be read at '{wrong}'") from None


def _budget_start(text: str, periods: Sequence[Period], period: int, step: int) -> int:
    """Find where a step's budget starts in the listing, or the listing's end if it has none.

    A number too long for its field is printed as stars. Every period ends with a budget, so the
    periods can still be counted, and the step that was asked for is the first in its period.
    """
    current = 1
    for title in _TITLE.finditer(text):
        its_step, its_period = (int(n) if n.isdigit() else None for n in title.groups())
        current = its_period or current
        if current == period and its_step in (step, None):
            return title.end()
        if current <= len(periods) and its_step in (len(periods[current - 1].steps), None):
            current += 1
    return len(text)


def _named_volumes(
    lines: str, pattern: re.Pattern[str], packages: Collection[str]
) -> dict[str, float]:
    # STR and SFR share a label, and are listed in that order.
    unmatched = [(label, kind) for kind, label in LABELS.items() if kind in packages]
    unmatched.append(("STORAGE", STORAGE))
    volumes: dict[str, float] = {}
    for label, volume in pattern.findall(lines):
        known = next((pair for pair in unmatched if pair[0] == label), None)
        unmatched = [pair for pair in unmatched if pair is not known]
        name = known[1] if known else label
        volumes[name] = volumes.get(name, 0.0) + number(volume)
    if STORAGE not in volumes:
        raise ValueError(lines.strip()[:40])
    return volumes
