"""Read MODFLOW's named parameters, each a value that multiplies an array or a list of cells."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Generic, TypeVar

import numpy as np

from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import Cursor, Edit, Span, capitals, is_whole, words
from gwcv.decks.text.precision import combined

_OPERATORS: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
Instance = TypeVar("Instance")


@dataclass(frozen=True)
class Definition(Span):
    """The lines that define a parameter.

    `count` is the word in which its package gives the `total` number of parameters.
    """

    name: str
    count: Span
    total: int


@dataclass(frozen=True)
class ParameterCluster:
    """The zones of one layer that a parameter sets, and its multiplier there.

    Layers count from 1. With no `zone_array`, the parameter sets the whole layer.
    """

    layer: int
    multiplier: np.ndarray | float
    zone_array: np.ndarray | None
    zones: tuple[int, ...]


@dataclass(frozen=True)
class NamedParameter(Generic[Instance]):
    """A named parameter. One that does not vary in time has one instance, with an empty name."""

    definition: Definition
    kind: str
    value: float
    instances: dict[str, Instance]


ArrayParameter = NamedParameter[tuple[ParameterCluster, ...]]


def parameter_array(
    parameters: Iterable[tuple[float, Iterable[ParameterCluster]]],
    plan: tuple[int, ...],
    layer: int = 0,
) -> np.ndarray:
    """Add up a layer's array from each parameter's value and clusters, in MODFLOW's order."""
    total = np.zeros(plan)
    for value, clusters in parameters:
        for cluster in (c for c in clusters if c.layer == layer):
            part = np.broadcast_to(combined(np.multiply, value, cluster.multiplier), plan)
            if cluster.zone_array is None:
                total = combined(np.add, total, part)
            for zone in cluster.zones:
                inside = cluster.zone_array == zone
                total[inside] = combined(np.add, total[inside], part[inside])
    return total


def read_active(
    cursor: Cursor, parameters: Mapping[str, NamedParameter[Instance]]
) -> tuple[float, Instance]:
    """Read the line that makes a parameter active, and return its value and chosen instance."""
    name, instance, *_ = names(cursor.line())
    parameter = parameters.get(name)
    if parameter is None:
        raise cursor.error(f"the package defines no parameter named '{name}'")
    found = parameter.instances.get("", parameter.instances.get(instance))
    if found is None:
        raise cursor.error(f"the parameter {name} has no instance named '{instance}'")
    return parameter.value, found


def names(line: str) -> list[str]:
    """Split a line into names as MODFLOW compares them, with blanks for any that are missing."""
    return [*(capitals(word[:10]) for word in words(line)), "", "", ""]


class NamedArrays:
    """Named parameters draw on these contents of the MULT, ZONE and PVAL packages."""

    def __init__(self, units: Units, plan: tuple[int, ...]) -> None:
        self.multipliers: dict[str, np.ndarray] = {}
        for mult in _each_item(units, "MULT"):
            name, form, *_ = names(mult.line())
            computed = form == "FUNCTION"
            values = self._function(mult) if computed else units.modflow_array(mult, plan).values
            self.multipliers.setdefault(name, values)
        self.zones: dict[str, np.ndarray] = {}
        for zone in _each_item(units, "ZONE"):
            name = names(zone.line())[0]
            self.zones.setdefault(name, units.modflow_array(zone, plan, integer=True).values)
        self.values: dict[str, float] = {}
        for pval in _each_item(units, "PVAL"):
            name, *fields = pval.filled_line()
            self.values[capitals(name[:10])] = pval.numbers(fields, 1)[0]

    def _function(self, mult: Cursor) -> np.ndarray:
        """Compute a multiplier array from others, left to right with no precedence."""
        first, *rest = [*names(mult.line()), ""]
        result = _look_up(mult, self.multipliers, first, "MULT")
        while rest[0] in _OPERATORS:
            operator, operand, *rest = rest
            other = _look_up(mult, self.multipliers, operand, "MULT")
            result = combined(_OPERATORS[operator], result, other)
        return result

    def read_parameters(
        self, cursor: Cursor, count: Span, read: Callable[[float], Instance], may_vary: bool = True
    ) -> list[NamedParameter[Instance]]:
        """Read the definitions that follow. `count` is the word that says how many there are.

        `read` reads one instance, given the number of clusters or cells that its definition states.
        """
        total = int(cursor.numbers([cursor.text[count.start : count.stop]], 1)[0])
        found = []
        for _ in range(total):
            start, line = cursor.position, cursor.line()
            name, kind, _, _, option, *_ = [*names(line), "", ""]
            value, size = cursor.numbers(words(line)[2:], 2)
            varies = may_vary and option == "INSTANCES"
            instances = {}
            for _ in range(int(cursor.numbers(words(line)[5:], 1)[0]) if varies else 1):
                instance = names(cursor.line())[0] if varies else ""
                instances[instance] = read(size)
            definition = Definition(cursor.file, start, cursor.position, name, count, total)
            found.append(NamedParameter(definition, kind, self.values.get(name, value), instances))
        return found

    def read_array_parameters(
        self, cursor: Cursor, count: Span, layered: bool
    ) -> list[ArrayParameter]:
        """Read the definitions of parameters that set arrays. `layered` ones name their layers."""

        def clusters(size: float) -> tuple[ParameterCluster, ...]:
            return tuple(self._cluster(cursor, layered) for _ in range(int(size)))

        return self.read_parameters(cursor, count, clusters, may_vary=not layered)

    def _cluster(self, cursor: Cursor, layered: bool) -> ParameterCluster:
        fields = names(cursor.line())
        layer = int(cursor.numbers([fields.pop(0)], 1)[0]) if layered else 0
        multiplier, zone_array, *listed = fields
        factor = (
            1.0 if multiplier == "NONE" else _look_up(cursor, self.multipliers, multiplier, "MULT")
        )
        if zone_array == "ALL":
            return ParameterCluster(layer, factor, None, ())
        zones = takewhile(lambda word: is_whole(word) and int(word) != 0, listed[:10])
        by_cell = _look_up(cursor, self.zones, zone_array, "ZONE")
        return ParameterCluster(layer, factor, by_cell, tuple(map(int, zones)))

    def values_without(self, gone: Sequence[Definition]) -> str:
        """Write a PVAL file without these parameters, as MODFLOW demands, or "" if none is left."""
        dropped = {definition.name for definition in gone}
        lines = [
            f"'{name}' {value!r}\n" for name, value in self.values.items() if name not in dropped
        ]
        return f"{len(lines)}\n{''.join(lines)}" if lines else ""


def _each_item(units: Units, kind: str) -> Iterable[Cursor]:
    """Yield the package's cursor once for each item that its first line counts."""
    cursor = units.optional(kind)
    if cursor:
        cursor.skip_comments()
        for _ in range(int(cursor.numbers(words(cursor.line()), 1)[0])):
            yield cursor


def _look_up(cursor: Cursor, known: dict[str, np.ndarray], name: str, package: str) -> np.ndarray:
    if name not in known:
        raise cursor.error(f"the {package} package defines no array named '{name}'")
    return known[name]


def recounted(gone: Sequence[Definition]) -> list[Edit]:
    """Return the edits that take these parameters off their packages' counts."""
    lost = Counter((definition.count, definition.total) for definition in gone)
    # A count in fixed columns must keep its width.
    return [(at, str(total - n).rjust(at.stop - at.start)) for (at, total), n in lost.items()]
