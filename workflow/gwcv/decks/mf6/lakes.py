"""Translate the lakes of a MODFLOW 6 deck."""

from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.lakes import Lakes, LakeTable, Outlets
from gwcv.aquifer.pools import Contacts
from gwcv.aquifer.properties import Drawn, Values
from gwcv.decks.mf6.blocks import Package
from gwcv.decks.mf6.boundaries import NO_DATA
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.pools import Columns, NumberedLines, PoolInput
from gwcv.decks.packages import Translated

_OPTIONS = (
    *("PRINT_STAGE", "STAGE", "PACKAGE_CONVERGENCE", "MAXIMUM_ITERATIONS", "MAXIMUM_STAGE_CHANGE"),
    *("SURFDEP", "TIME_CONVERSION", "LENGTH_CONVERSION"),
)
_FLOWS = ("RAINFALL", "EVAPORATION", "RUNOFF", "INFLOW", "WITHDRAWAL")
_OUTLET_COLUMNS = ("INVERT", "WIDTH", "ROUGH", "SLOPE")
_EMBEDDED = ("EMBEDDEDH", "EMBEDDEDV")
# In metres and seconds.
_GRAVITY = 9.80665
_WEIR_COEFFICIENT = 0.61


def translated(deck: Mf6Input, package: Package) -> Translated:
    given = PoolInput(deck, package, "NLAKES", _OPTIONS)
    kind = given.connections.words(given.after_cell)
    tables = _tables(given, given.owner[np.isin(kind, _EMBEDDED)])
    _find_gaps(given, kind, tables)
    start, (beds, bed_area) = given.pools.numbers(1), _beds(given, kind, tables)
    floor = np.full(given.count, np.inf)
    np.minimum.at(floor, given.owner, beds.bottom)
    if np.isinf(floor).any():
        return Translated(omitted=[*given.gaps, "lakes with no connections in the LAK package"])
    outlets = _OutletInput(given)
    first = dict.fromkeys(_FLOWS, np.zeros((given.count, 1))) | {"STAGE": start[:, None]}
    stated = given.settings("STAGE", first | outlets.first_settings())
    settings = {key: values[..., 0] for key, values in stated.items()}
    given.lacks("negative flows", any((settings[key] < 0).any() for key in _FLOWS))
    plan_area = np.where(kind == "VERTICAL", given.area, 0.0)

    def in_step(step: int) -> Lakes:
        now = {key: values[step] for key, values in settings.items()}
        return Lakes(
            given.cells,
            start,
            given.owner,
            beds,
            given.idle[step],
            np.maximum(given.held[step], floor),
            floor,
            plan_area,
            bed_area,
            given.has_water_table,
            tables,
            outlets=outlets.made(now),
            **{key.lower(): now[key] for key in _FLOWS},
        )

    return given.translated(in_step, *settings.values())


def _find_gaps(given: PoolInput, kind: np.ndarray, tables: Mapping[int, LakeTable]) -> None:
    for name in sorted({*kind} - {"VERTICAL", "HORIZONTAL", *_EMBEDDED}):
        given.lacks(f"{name} connections")
    beneath = given.cells[kind == "VERTICAL"]
    given.lacks("several VERTICAL connections to a cell", len({*beneath}) < len(beneath))
    embedded = np.flatnonzero(np.isin(kind, _EMBEDDED))
    lakes = given.owner[embedded]
    given.lacks("embedded lakes with no table", not tables.keys() >= {*lakes})
    # MODFLOW takes an embedded lake's number for that of its connection when it reads the table.
    misplaced = (embedded != lakes) | (np.bincount(given.owner)[lakes] > 1)
    given.lacks("embedded lakes that have, or follow, several connections", misplaced.any())


def _tables(given: PoolInput, embedded: np.ndarray) -> dict[int, LakeTable]:
    package, found = given.package, {}
    if not package.count("NTABLES", 0, least=0):
        return {}
    block = package.block("TABLES")
    for line, file in zip(block.lines, package.input_files("", "TABLES"), strict=False):
        lake, rows = given.pools.place(block, line), Package(file, package.texts).block("TABLE")
        columns = Columns(rows, rows.lines).numbers
        if not rows.lines or (np.diff(columns(0)) <= 0).any():
            raise rows.error("the stages must rise from line to line")
        found[lake] = LakeTable(*map(columns, range(4 if lake in embedded else 3)))
    return found


def _beds(
    given: PoolInput, kind: np.ndarray, tables: Mapping[int, LakeTable]
) -> tuple[Contacts, np.ndarray]:
    """Return the lakes' contacts and their areas. An embedded lake's contact has a unit area."""
    low, high, length, width = (
        given.connections.numbers(given.after_cell + n) for n in range(2, 6)
    )
    beneath, beside = kind == "VERTICAL", kind == "HORIZONTAL"
    stated, hollows = beside & (low != high), max(given.package.real("OPTIONS", "SURFDEP", 0), 0)
    bottom = np.select([beneath, stated], [given.top, low], given.bottom)
    top = np.select([beneath, stated], [given.top + hollows, high], given.top)
    for lake, table in tables.items():
        if table.wetted is not None:
            empty = table.levels[table.volume * table.surface * table.wetted <= 0]
            bottom[given.owner == lake] = empty[-1] if len(empty) else bottom[given.owner == lake]
    area = np.select([beneath, beside], [given.area, given.conducting(bottom, top) * width], 1.0)
    length = np.where(beneath, (given.top - given.bottom) / 2, length)
    contacts = Contacts(
        _lining(given, area),
        length / np.where(area > 0, area, np.inf),
        beneath | (kind == "EMBEDDEDV"),
        bottom,
        top - bottom,
        np.where(beneath, hollows > 0, given.has_water_table),
        given.is_newton,
    )
    return contacts, area


def _lining(given: PoolInput, area: np.ndarray) -> Values:
    """Return the conductance of each connection's bed, which is infinite where there is none."""
    if (name := f"conductance:{given.package.name}") in given.deck.properties:
        return Drawn(name, given.rows, area)
    connections, column = given.connections, given.after_cell + 1
    stated = zip(connections.lines, connections.words(column), strict=True)
    leakance = np.array(
        [NO_DATA if word == "NONE" else connections.block.real(w, column) for w, word in stated]
    )
    return np.where(np.isclose(leakance, NO_DATA), np.inf, leakance * area)


class _OutletInput:
    """The OUTLETS block, whose values the period blocks may change."""

    def __init__(self, given: PoolInput) -> None:
        self._given, package = given, given.package
        count = package.count("NOUTLETS", 0, least=0)
        block = package.block("OUTLETS" if count else "PACKAGEDATA")
        self._lines = NumberedLines(block, count) if count else Columns(block, [])
        self._source, self._target = (
            np.array([given.pools.place(block, w, column, least) for w in self._lines.lines], int)
            for column, least in ((1, 1), (2, 0))
        )
        self._kind = self._lines.words(3)
        for name in sorted({*self._kind} - {"SPECIFIED", "MANNING", "WEIR"}):
            given.lacks(f"{name} outlets")
        length, time = (package.real("OPTIONS", f"{of}_CONVERSION", 1) for of in ("LENGTH", "TIME"))
        self._channel = np.cbrt(length) * time
        self._weir = 2 / 3 * _WEIR_COEFFICIENT * np.sqrt(2 * _GRAVITY * length) * time

    def first_settings(self) -> dict[str, np.ndarray]:
        return {"RATE": np.zeros((len(self._kind), 1))} | {
            key: self._given.over_steps(self._lines.words(column))[..., None]
            for column, key in enumerate(_OUTLET_COLUMNS, 4)
        }

    def made(self, now: Mapping[str, np.ndarray]) -> Outlets:
        is_channel, is_weir = self._kind == "MANNING", self._kind == "WEIR"
        smoothness = 1 / np.where(now["ROUGH"] > 0, now["ROUGH"], np.inf)
        channel = self._channel * smoothness * np.sqrt(now["SLOPE"].clip(0))
        return Outlets(
            self._source,
            self._target,
            rate=-now["RATE"] * (self._kind == "SPECIFIED"),
            coefficient=now["WIDTH"] * np.select([is_channel, is_weir], [channel, self._weir]),
            sill=now["INVERT"],
            power=np.where(is_channel, 5 / 3, 3 / 2),
        )
