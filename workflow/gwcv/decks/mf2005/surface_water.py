"""Read and patch the beds of MODFLOW-2005's streams and lakes, and the inflows of its streams.

Each reader follows the program's own order of reading, and changes only the numbers themselves.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwcv.aquifer.properties import Property
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.lists import skip_options
from gwcv.decks.mf2005.stresses import cell_numbers
from gwcv.decks.packages import reach_cells
from gwcv.decks.text.arrays import Array, Units, replaced, unchanged
from gwcv.decks.text.fortran import Cursor, Edit, Span, fit_field
from gwcv.decks.text.precision import free_field
from gwcv.errors import InputError

# Under these values of ISFROPT, each reach has its own streambed K, at this place on its line.
_BY_REACH, _REACH_K = (1, 2, 3), 9
# The place of STR's conductance among a line's words, and the column at which its field starts.
_STR_WORD, _STR_COLUMN = 7, 50

Placed = tuple[float, Span]
# A number, its text, its cell, the period that gives it, and the period that replaces it.
Entry = tuple[float, Span, int, int, int]


@dataclass(frozen=True)
class ScatteredNumbers:
    """A property whose values stand one by one in the text, as words or in `fixed` fields."""

    own: Property
    spans: tuple[Span, ...]
    fixed: bool = False

    @classmethod
    def of(cls, entries: list[Entry], fixed: bool = False) -> "ScatteredNumbers":
        values = np.array([entry[0] for entry in entries], float)
        cells, periods, stops = np.array([e[2:] for e in entries], int).reshape(-1, 3).T
        own = Property(values, cells, periods, stops - periods)
        return cls(own, tuple(entry[1] for entry in entries), fixed)

    def edits(self, values: np.ndarray) -> list[Edit]:
        changed = np.flatnonzero(~unchanged(values, self.own.values))
        write = fit_field if self.fixed else free_field
        return [(self.spans[n], write(float(values[n]))) for n in changed]


@dataclass(frozen=True)
class Lakebed:
    """The leakance of lakebeds. Its values lie at these `places` in the `arrays`, end to end."""

    own: Property
    arrays: tuple[Array, ...]
    places: np.ndarray

    def edits(self, values: np.ndarray) -> list[Edit]:
        whole = np.concatenate([array.values.ravel() for array in self.arrays])
        whole[self.places] = values
        return replaced(self.arrays, whole)


SurfaceInput = ScatteredNumbers | Lakebed
SurfaceInputs = Iterator[tuple[str, SurfaceInput]]


def read_surface_water(units: Units, layout: Discretisation, kind: str) -> dict[str, SurfaceInput]:
    """Read a package's inputs by the names of their properties, as far as gwcv can follow it."""
    found = {}
    if kind in units.packages:
        with suppress(InputError):
            for name, given in SURFACE_READERS[kind](units.fork(), layout):
                found[f"{name}:{kind}"] = given
    return found


@dataclass(frozen=True)
class GivenSegment:
    """A segment of SFR2 as one period gives it. `method` is its ICALC, and `priority` its IPRIOR.

    `numbers` are those on its first line from FLOW onward, and `ends` those of its two ends.
    `tables` are the rows of its cross-section or of its rating table.
    """

    period: int
    number: int
    method: int
    outlet: int
    diverts_from: int
    priority: int
    numbers: list[Placed]
    ends: list[list[Placed]]
    tables: list[np.ndarray]


class RoutedStreams:
    """A reader of the SFR2 package, which has read as far as the end of the reaches."""

    def __init__(self, units: Units, layout: Discretisation) -> None:
        self._sfr = sfr = units.package("SFR")
        self._periods = len(layout.periods)
        self.options = skip_options(sfr)
        self._header = sfr.position
        count = int(sfr.record("", 1, True)[0])
        self._has_form = count < 0 or "REACHINPUT" in self.options
        self._may_store = count < 0 or "TRANSROUTE" in self.options
        self.options += "\n" + skip_options(sfr)
        self._lines, rows = [], []
        for _ in range(abs(count)):
            self._lines.append(sfr.position)
            rows.append(sfr.record("", 4, True))
        reaches = np.reshape(rows, (-1, 4))
        self.segments = reaches[:, 3].astype(int)
        # A reach outside the grid only routes water.
        self.inside = np.all(reaches[:, :3] != 0, axis=1)
        self.cells = cell_numbers(sfr, reaches[self.inside, :3], layout.grid.shape)
        # These are filled in as the periods are read: each one's IRDFLG, and the segment, the
        # count of rows and the unit of each table of inflows.
        self.print_flags: list[int] = []
        self.flow_tables: list[list[int]] = []

    def _at(self, position: int) -> Cursor:
        return Cursor(self._sfr.file, self._sfr.text, position)

    def header(self, count: int) -> list[float]:
        """Read this many numbers from the line that starts with NSTRM."""
        return self._at(self._header).record("", count, True)

    @cached_property
    def form(self) -> int:
        """ISFROPT, which decides what is given by reach and what by segment."""
        return int(self.header(9)[8]) if self._has_form else 0

    @property
    def by_reach(self) -> bool:
        """Whether each reach gives its own bed."""
        return self.form in _BY_REACH

    @property
    def stores_water(self) -> bool:
        """Whether IRTFLG asks for transient routing."""
        count = 13 if self.form >= 2 else 10
        return self._has_form and self._may_store and self.header(count)[-1] != 0

    @cached_property
    def reaches(self) -> list[list[Placed]]:
        """Each reach's number in its segment and its length, and then any of its bed's values."""
        count = _REACH_K + 1 if self.by_reach else 6
        return [self._at(line).placed(count)[4:] for line in self._lines]

    def inputs(self) -> SurfaceInputs:
        """Yield the streambed's K and the inflows, unless parameters or tables set them."""
        if self.header(3)[2] > 0 or not len(self.cells) or not 0 <= self.form <= 5:
            return
        cells = reach_cells(self.cells, self.inside)
        if self.by_reach:
            values, spans = zip(*(reach[-1] for reach in self.reaches), strict=True)
            yield "conductance", ScatteredNumbers(Property(np.array(values), cells), spans)
        if "TABFILES" in self.options:
            return
        beds, inflows = self._by_segment(cells)
        if not self.by_reach:
            yield "conductance", ScatteredNumbers.of(beds)
        yield "inflow", ScatteredNumbers.of(inflows)

    @cached_property
    def given(self) -> list[GivenSegment]:
        """The segments of every period, in the order of the text."""
        sfr, given, known = self._sfr, [], set(self.segments.tolist())
        tables = re.search(r"TABFILES[ \t,]+(\d+)", self.options)
        for period in range(self._periods):
            listed, flag, _ = map(int, sfr.free(3))
            self.print_flags.append(flag)
            # The first period has every segment, whatever its count says.
            for _ in range(listed if period else int(self.header(2)[1])):
                given.append(self._segment(period))
                if given[-1].number not in known:
                    raise sfr.error(f"segment {given[-1].number} has no reaches")
            for _ in range(int(tables[1]) if tables and not period else 0):
                self.flow_tables.append(list(map(int, sfr.free(3))))
        return given

    @cached_property
    def feeding(self) -> list[int]:
        """The places among the `given` segments of those whose flows make the inflow property."""
        heads = [(n, own) for n, own in enumerate(self.given) if not own.diverts_from]
        fed = {own.number for _, own in heads if own.numbers[0][0] > 0}
        return [n for n, own in heads if own.number in fed]

    def _by_segment(self, cells: np.ndarray) -> tuple[list[Entry], list[Entry]]:
        """Return the first value at each end of each `given` segment, and the inflows."""
        segments = self.segments.tolist()
        last = dict(zip(segments, cells.tolist(), strict=True))
        first = dict(zip(segments[::-1], cells[::-1].tolist(), strict=True))
        # A segment keeps its values until a later period lists it again.
        until: dict[int, int] = {}
        timings = []
        for own in reversed(self.given):
            timings.append((own.period, until.get(own.number, self._periods)))
            until[own.number] = own.period
        timed = list(zip(self.given, timings[::-1], strict=True))
        beds = [
            (*end[0], cell[own.number], *timing)
            for own, timing in timed
            for end, cell in zip(own.ends, (first, last), strict=False)
        ]
        feeding = (timed[n] for n in self.feeding)
        return beds, [(*own.numbers[0], first[own.number], *timing) for own, timing in feeding]

    def _segment(self, period: int) -> GivenSegment:
        sfr = self._sfr
        segment, method, outlet, upstream = map(int, self._at(sfr.position).free(4))
        before_flow = 4 + (upstream > 0) + (method == 4)
        line = sfr.placed(before_flow + 4 + {1: 1, 2: 2, 3: 4}.get(method, 0))
        count = self._end_values(method, period)
        ends = [sfr.placed(count) for _ in range(2 if count else 0)]
        tables = []
        if method == 2 and (period == 0 or self.form <= 1):
            tables = [sfr.free(8), sfr.free(8)]
        if method == 4:
            tables = [sfr.free(int(line[before_flow - 1][0])) for _ in range(3)]
        routing = outlet, upstream, int(line[4][0]) if upstream > 0 else 0
        return GivenSegment(period, segment, method, *routing, line[before_flow:], ends, tables)

    def _end_values(self, method: int, period: int) -> int:
        """Count the values that each end of a segment has under this ICALC."""
        sizes = 2 if method <= 0 else int(method == 1)
        # Unsaturated flow fixes a segment's shape in the first period.
        unsaturated = self.form >= 2 and method in (1, 2)
        if self.by_reach:
            return 0 if unsaturated and period else sizes
        if not unsaturated:
            return 3 + sizes
        return 1 if period else 3 + sizes + (3 if self.form == 4 else 4)


def _routed_streams(units: Units, layout: Discretisation) -> SurfaceInputs:
    return RoutedStreams(units, layout).inputs()


def _streams(units: Units, layout: Discretisation) -> SurfaceInputs:
    """Yield the conductance of STR's reaches, unless named parameters set it."""
    cursor, free = units.package("STR"), layout.free_format
    if skip_options(cursor):
        return
    _, segments, tributaries, diversions, computes = map(int, cursor.record("(5I10)", 5, free))
    lists = {}
    for period in range(len(layout.periods)):
        if (count := _counts(cursor, "(3I10)", 3, free)[0]) < 0:
            continue
        lists[period] = [_stream_reach(cursor, layout) for _ in range(count)]
        if count:
            _skip(cursor, count * (computes > 0), "(3F10.0)", 3, free)
            _skip(cursor, segments * (tributaries > 0), "(10I5)", tributaries, free)
            _skip(cursor, segments * (diversions > 0), "(I10)", 1, free)
    stops = [*lists, len(layout.periods)][1:]
    timed = zip(lists.items(), stops, strict=True)
    entries = [(*reach, period, stop) for (period, reaches), stop in timed for reach in reaches]
    yield "conductance", ScatteredNumbers.of(entries, fixed=not free)


def _stream_reach(cursor: Cursor, layout: Discretisation) -> tuple[float, Span, int]:
    line, start = cursor.peek().rstrip("\r"), cursor.position + _STR_COLUMN
    span = (
        cursor.word_span(_STR_WORD) if layout.free_format else Span(cursor.file, start, start + 10)
    )
    row = cursor.record("(5I5,F15.0,4F10.0)", _STR_WORD + 1, layout.free_format)
    misplaced = not layout.free_format and ("," in line or len(line) < _STR_COLUMN + 10)
    if misplaced or span.start == span.stop:
        raise cursor.error("the conductance is not in its usual place")
    return row[-1], span, int(cell_numbers(cursor, np.array([row[:3]]), layout.grid.shape)[0])


def _lakes(units: Units, layout: Discretisation) -> SurfaceInputs:
    """Yield the leakance of LAK's beds, in the cells where it is not zero."""
    if units.takes_turns("LAK"):
        return
    lak, free, grid = units.package("LAK"), layout.free_format, layout.grid
    skip_options(lak)
    lakes = _counts(lak, "(2I10)", 2, free)[0]
    # The solver's settings come next, and then each lake's starting stage.
    _skip(lak, 1 + lakes, "(F10.0)", 1, free)
    given, arrays = [], []
    for period in range(len(layout.periods)):
        flag, rates, _ = _counts(lak, "(3I10)", 3, free)
        if flag > 0:
            for _ in range(grid.shape[0]):
                units.modflow_array(lak, grid.shape[1:], integer=True)
            arrays += [units.modflow_array(lak, grid.shape[1:]) for _ in range(grid.shape[0])]
            given.append(period)
            _skip_sublakes(lak, free)
        if flag and rates >= 0:
            _skip(lak, lakes, "(4F10.0)", 4, free)
    values = np.concatenate([np.zeros(0), *(array.values.ravel() for array in arrays)])
    places = np.flatnonzero(values > 0)
    listing, cells = np.divmod(places, grid.size)
    periods, lasting = np.array(given, int), np.diff([*given, len(layout.periods)])
    own = Property(values[places], cells, periods[listing], lasting[listing])
    yield "conductance", Lakebed(own, tuple(arrays), places)


def _skip_sublakes(lak: Cursor, free: bool) -> None:
    for _ in range(_counts(lak, "(I5)", 1, free)[0]):
        start, members = lak.position, _counts(lak, "(I5)", 1, free)[0]
        if members <= 0:
            return
        lak.position = start
        _skip(lak, 1, "(16I5)", 1 + members, free)
        _skip(lak, 1, "(100F10.2)", max(members - 1, 1), free)


def _counts(cursor: Cursor, form: str, count: int, free: bool) -> list[int]:
    return list(map(int, cursor.free(count) if free else cursor.fixed(form, count)))


def _skip(cursor: Cursor, records: int, form: str, count: int, free: bool) -> None:
    """Pass over records of `count` numbers. Reading them shows if the reader has lost its place."""
    for _ in range(records):
        _counts(cursor, form, count, free)


SURFACE_READERS = {"SFR": _routed_streams, "STR": _streams, "LAK": _lakes}
