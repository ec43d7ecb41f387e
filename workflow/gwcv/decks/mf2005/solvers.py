"""Put a study's solver settings into the deck's solver packages."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import TYPE_CHECKING

from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import Cursor, Edit, fit_field, is_number, number, words
from gwcv.errors import InputError

if TYPE_CHECKING:
    from gwcv.study.solver import Solver

_OUTER, _INNER = "outer_iterations", "inner_iterations"
_HEAD, _RESIDUAL = "head_closure", "residual_closure"
# The line and the field of each setting that a package has.
FLOW_SOLVERS = {
    "NWT": {_HEAD: (0, 0), _RESIDUAL: (0, 1), _OUTER: (0, 2)},
    "PCG": {_OUTER: (0, 0), _INNER: (0, 1), _HEAD: (1, 0), _RESIDUAL: (1, 1)},
    "PCGN": {_OUTER: (0, 0), _INNER: (0, 1), _RESIDUAL: (0, 2), _HEAD: (0, 3)},
    "SIP": {_OUTER: (0, 0), _HEAD: (1, 1)},
    "DE4": {_OUTER: (0, 0), _HEAD: (1, 3)},
    "GMG": {_RESIDUAL: (0, 0), _INNER: (0, 1), _HEAD: (0, 2), _OUTER: (0, 3)},
}
_NEWTON_METHOD, _NEWTON_PRESET = 4, 7


def solver_edits(
    settings: "Solver", flow: Units, transport: Units | None, free: bool
) -> list[Edit]:
    """Return the edits that apply the settings. Raise InputError for one that cannot apply."""
    wanted, edits = settings.model_dump(exclude_none=True), []
    if iterations := wanted.pop("transport_iterations", None):
        if transport is None:
            raise InputError(
                "model.solver.transport_iterations is set, but the study has no transport deck. "
                "Remove it."
            )
        edits += _edited(transport.package("GCG"), {(0, 1): iterations}, True)
    if not wanted:
        return edits
    kind = next((kind for kind in FLOW_SOLVERS if kind in flow.packages), None)
    if kind is None:
        raise InputError(
            f"model.solver needs one of the packages {', '.join(FLOW_SOLVERS)}, and {flow.name} "
            "lists none. Remove the table."
        )
    cursor, places = flow.package(kind), FLOW_SOLVERS[kind]
    if kind == "NWT":
        places = places | _newton_places(cursor, "complexity" in wanted)
    for key in wanted:
        if key not in places:
            preset = " under a preset" if kind == "NWT" else ""
            raise InputError(
                f"model.solver.{key} does not apply to the deck's {kind} solver{preset}, which "
                f"takes {', '.join(places)}. Remove it."
            )
    changes = {places[key]: value for key, value in wanted.items()}
    return edits + _edited(cursor, changes, free or kind in ("NWT", "GMG", "DE4"))


def _newton_places(nwt: Cursor, preset: bool) -> dict[str, tuple[int, int]]:
    """Return the line and field of NWT's preset and, if it has one, its inner iteration limit.

    That limit can be set only where the deck spells out its tuning.
    """
    nwt.skip_comments()
    fields = words(nwt.peek().upper())
    places = {"complexity": (0, _NEWTON_PRESET)}
    if not preset and fields[_NEWTON_PRESET : _NEWTON_PRESET + 1] == ["SPECIFIED"]:
        uses_gmres = nwt.numbers(fields, _NEWTON_METHOD + 1)[-1] == 1
        places[_INNER] = (1, 0 if uses_gmres else 9)
    return places


def _edited(
    cursor: Cursor, changes: Mapping[tuple[int, int], float | str], free: bool
) -> list[Edit]:
    """Return the edits that set these values, each given by its line and field."""
    edits = []
    for row in range(max(line for line, _ in changes) + 1):
        while cursor.peek().startswith("#") or not cursor.peek().strip():
            cursor.line()
        start, line = cursor.position, cursor.line()
        fields = words(line) if free else _fixed_fields(line)
        on_this_line = {field: value for (at, field), value in changes.items() if at == row}
        for field, value in on_this_line.items():
            if field >= len(fields):
                raise cursor.error(f"expected at least {field + 1} values on this line")
            fields[field] = str(value).upper()
        if on_this_line:
            # Builds differ on whether these lines are fixed, so keep to columns and leave gaps.
            fields = fields if free else [fit_field(number(field), 9) for field in fields]
            edits.append((cursor.since(start), f" {' '.join(fields)}\n"))
    return edits


def _fixed_fields(line: str) -> list[str]:
    """Return the numbers that open a line, whether they touch in ten columns or stand apart."""
    columns = [line[n : n + 10].strip() or "0" for n in range(0, len(line.rstrip()), 10)]
    return max(_leading_numbers(words(line)), _leading_numbers(columns), key=len)


def _leading_numbers(fields: Iterable[str]) -> list[str]:
    return list(takewhile(lambda field: " " not in field and is_number(field), fields))
