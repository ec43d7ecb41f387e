"""Translate the routed streams of a MODFLOW-2005 or MODFLOW-NWT deck."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Drawn, Values
from gwcv.aquifer.streams import (
    FACET,
    LINK,
    RATING,
    REACH,
    Stream,
    Taking,
    downstream_order,
    facets_between,
    rectangles,
    table,
)
from gwcv.aquifer.timing import step_edges
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.surface_water import GivenSegment, RoutedStreams
from gwcv.decks.packages import Translated
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import words
from gwcv.errors import InputError

_OPTIONS = {"OPTIONS", "END", "REACHINPUT", "TRANSROUTE", "TABFILES", "SEGOUTPUT"}
# MODFLOW takes any other IPRIOR for zero.
_RULES = {-1: Taking.ALL_OR_NOTHING, -2: Taking.FRACTION, -3: Taking.EXCESS_OVER}
_BED, _INFLOW = "conductance:SFR", "inflow:SFR"
# The columns of a segment's values at either end, and of those on its first line.
_CONDUCTIVITY, _THICKNESS, _TOP, _WIDTH, _DEPTH = range(5)
_FLOW, _RUNOFF, _EVAPORATION, _RAINFALL, _ROUGHNESS = range(5)


def translated(deck: Outline, units: Units, layout: Discretisation) -> Translated:
    """Return the SFR package as a stream in each period, and name whatever that leaves out."""
    try:
        text = RoutedStreams(units, layout)
        if text.header(3)[2] > 0:
            return Translated(omitted=["named parameters in SFR"])
        reader = SegmentReader(text, deck, units, layout)
        periods = [reader.next_period(period) for period in range(len(layout.periods))]
    except InputError as problem:
        return Translated(omitted=[f"SFR input that gwcv cannot follow ({problem})"])
    return Translated(periods, list(dict.fromkeys(reader.omitted)))


class SegmentReader:
    """A reader that spreads SFR2's segments over their reaches, one period after another."""

    def __init__(
        self, text: RoutedStreams, deck: Outline, units: Units, layout: Discretisation
    ) -> None:
        self._text, self._properties, self._units = text, deck.properties, units
        self._layout, self._is_newton = layout, "NWT" in units.packages
        self._segment = text.segments - 1
        self._count = count = int(text.header(2)[1])
        self._given: dict[int, list[int]] = {}
        for place, given in enumerate(text.given):
            self._given.setdefault(given.period, []).append(place)
        named = {text.given[place].number for place in self._given.get(0, [])}
        if count < 1 or np.diff(self._segment).min(initial=0) < 0 or not 0 <= text.form <= 5:
            raise InputError("its reaches are not in order, or ISFROPT is unknown")
        numbers, self._length, *self._bed = np.array([[v for v, _ in r] for r in text.reaches]).T
        if named != set(text.segments.tolist()) or named != set(range(1, count + 1)):
            raise InputError("the first period does not give each segment once")
        if (
            self._length.min() <= 0
            or ((numbers == 1) != (np.diff(text.segments, prepend=0) > 0)).any()
        ):
            raise InputError("a reach has no length, or is wrongly numbered")
        self._firsts = np.searchsorted(self._segment, np.arange(count))
        self._lasts = np.searchsorted(self._segment, np.arange(count), "right") - 1
        self._total = np.bincount(self._segment, self._length)[self._segment]
        middles = np.cumsum(self._length) - self._length / 2
        self._along = (
            middles - (middles - self._length / 2)[self._firsts][self._segment]
        ) / self._total
        self._cells, self._touching = self._entries()

        keywords = (word for word in words(text.options.replace("\n", " ")) if word[0].isalpha())
        self.omitted = [f"SFR's {word} option" for word in keywords if word not in _OPTIONS]
        self._omit(text.form >= 2, "unsaturated flow beneath SFR's streams")
        is_transient = not all(period.steady for period in layout.periods)
        self._omit(text.stores_water and is_transient, "transient routing in SFR")
        self._omit(not text.inside.all(), "SFR reaches outside the grid")
        # Each segment as it now stands: its place among those given, and its values.
        self._places = np.zeros(count, int)
        self._numbers, self._ends = np.zeros((count, 8)), np.zeros((count, 2, 5))
        self._tables: dict[int, list[np.ndarray]] = {}
        self._last: Stream

    def _omit(self, found: bool | np.bool_, what: str) -> None:
        if found:
            self.omitted.append(what)

    def _entries(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the first active cell at or under each reach that has one, and those reaches."""
        grid, cells = self._layout.grid, self._text.cells
        layers, places = np.divmod(cells, grid.plan_size)
        under = grid.active.reshape(grid.shape[0], -1)[:, places]
        under &= np.arange(grid.shape[0])[:, None] >= layers
        found, cells = under.any(axis=0), under.argmax(axis=0) * grid.plan_size + places
        return cells[found], np.flatnonzero(self._text.inside)[found]

    def next_period(self, period: int) -> Stream:
        """Return the stream in this period, which must follow the one that was last read."""
        for place in self._given.get(period, []):
            self._take(place, self._text.given[place])
        if period in self._given:
            self._last = self._stream(period)
        if not self._text.flow_tables:
            return self._last
        start = sum(len(own.steps) for own in self._layout.periods[:period])
        steps = range(start, start + len(self._layout.periods[period].steps))
        first, *later = (self._at_step(step) for step in steps)
        return replace(first, later=tuple(later))

    def _take(self, place: int, given: GivenSegment) -> None:
        """Put a segment's new values over its old ones, some of which it may not repeat."""
        segment, first = given.number - 1, _WIDTH if self._text.by_reach else 0
        if not 0 <= given.method <= 4:
            raise InputError(f"segment {given.number} has an unknown ICALC")
        self._places[segment] = place
        self._numbers[segment, : len(given.numbers)] = [value for value, _ in given.numbers]
        for held, end in zip(self._ends[segment], given.ends, strict=False):
            values = [value for value, _ in end][: len(held) - first]
            held[first : first + len(values)] = values
        if given.tables:
            self._tables[segment] = given.tables

    @property
    def _segments(self) -> list[GivenSegment]:
        return [self._text.given[place] for place in self._places]

    def _stream(self, period: int) -> Stream:
        upper, lower = self._ends[self._segment].transpose(1, 2, 0)
        between, numbers = upper + (lower - upper) * self._along, self._numbers[self._segment].T
        slope = (upper[_TOP] - lower[_TOP]) / self._total
        if self._text.by_reach:
            between[_TOP], slope, between[_THICKNESS], between[_CONDUCTIVITY] = self._bed
        conductivity, thickness, top, width, depth = between
        methods = np.array([own.method for own in self._segments])[self._segment]
        is_plain, by_manning = methods <= 1, (methods == 1) | (methods == 2)
        if (np.minimum(slope, numbers[_ROUGHNESS])[by_manning] <= 0).any():
            raise InputError("a slope or a roughness is not above zero")
        if width[is_plain].min(initial=1) <= 0:
            raise InputError("a width is not above zero")
        area = self._length * width * is_plain
        reaches = table(
            REACH,
            len(top),
            bed_top=top,
            bed_bottom=top - thickness,
            # MODFLOW gives a bed of no thickness the resistance of one unit.
            length_over_thickness=self._length / np.where(thickness > 0, thickness, 1),
            held_depth=np.where(methods == 0, depth, np.nan),
            first_row=np.arange(len(top)),
            row_count=1,
            flow_factor=1,
            rainfall=numbers[_RAINFALL] * area,
            evaporation=numbers[_EVAPORATION] * area,
            runoff=numbers[_RUNOFF] * self._length / self._total,
        )
        roughness = np.where(methods == 1, numbers[_ROUGHNESS], 1)
        factors = self._text.header(5)[4] * np.sqrt(slope[by_manning]) / roughness[by_manning]
        reaches["flow_factor"][by_manning] = factors
        ratings, facets = self._channels(reaches, width)
        order, links = self._network()
        ends = ["source", "target"]
        if period and not np.array_equal(links[ends], self._last.links[ends]):
            raise InputError("the routing changes between periods")
        self._omit(
            numbers[[_RAINFALL, _EVAPORATION]][:, ~is_plain].any(),
            "rainfall or evaporation on SFR segments whose ICALC is 2 or more",
        )
        self._omit(min(conductivity.min(), thickness.min()) < 0, "a negative K or thickness in SFR")
        self._omit((depth[methods == 0] < 0).any(), "a negative depth in SFR")
        # MODFLOW-2005 fades the aquifer's share of the leakage by the stage, and not by the depth.
        is_sunken = not self._is_newton and (top[methods == 1] <= 0).any()
        self._omit(is_sunken, "streambeds below an elevation of zero in MODFLOW-2005's SFR")
        # SFR2 differences a single-precision perimeter over a step of DLEAK. If that is too short,
        # the rounding can end its search at a depth that does not carry the flow.
        closure = self._text.header(6)[5]
        is_chancy = 0 < closure < 1e-7 and (methods == 2).any()
        self._omit(is_chancy, "eight-point cross-sections in SFR with a DLEAK below 1e-7")
        # MODFLOW takes a segment's slope from two elevations in single precision.
        rounding = np.spacing(np.abs(upper[_TOP]).astype(np.float32))
        is_level = by_manning & (rounding > 2e-3 * (upper[_TOP] - lower[_TOP]))
        self._omit(
            not self._text.by_reach and is_level.any(),
            "an SFR segment whose fall is lost in the rounding of its elevations",
        )
        is_canal = abs(self._text.print_flags[period]) == 2
        self._omit(is_canal and any(own.diverts_from for own in self._segments), "SFR's IRDFLG 2")
        return Stream(
            self._cells,
            np.zeros(len(top)),
            self._touching,
            self._conductivity(conductivity),
            self._inflow(self._numbers[:, _FLOW]),
            reaches,
            ratings,
            facets,
            order,
            links,
            draws_shortfall=True,
            # A closure this tight leads MODFLOW-2005 into the depths at which the leakage fades.
            misplaces_trickles=not self._is_newton and 0 < closure < 1e-5,
            # Either program then needs a far tighter one to find so small a depth.
            blurs_trickles=1e-9 < closure < 1e-5,
        )

    def _channels(self, reaches: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ratings and the facets, and point each of the reaches to its own."""
        parts = {False: [rectangles(width)], True: [np.zeros(0, FACET)]}
        starts = {False: len(width), True: 0}
        for segment, own in enumerate(self._segments):
            if own.method >= 2:
                numbers, surveyed = self._numbers[segment, _ROUGHNESS:], own.method == 2
                rows = _channel(own.method, numbers, self._tables.get(segment, []))
                its = reaches[self._firsts[segment] : self._lasts[segment] + 1]
                its[["surveyed", "first_row", "row_count"]] = surveyed, starts[surveyed], len(rows)
                parts[surveyed].append(rows)
                starts[surveyed] += len(rows)
        return np.concatenate(parts[False]), np.concatenate(parts[True])

    def _network(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the order of the reaches, and their links."""
        within = np.flatnonzero(np.diff(self._segment) == 0).tolist()
        rows, segments = [(n, n + 1, Taking.SHARE, 1.0) for n in within], self._segments
        for segment, own in enumerate(segments):
            self._omit(min(own.outlet, own.diverts_from) < 0, "SFR segments that join lakes")
            if 0 < own.outlet <= self._count:
                # A segment that is a diversion takes nothing from its tributaries.
                share = float(not segments[own.outlet - 1].diverts_from)
                rows.append(
                    (self._lasts[segment], self._firsts[own.outlet - 1], Taking.SHARE, share)
                )
            if own.diverts_from > 0:
                if segment == 0 or own.diverts_from >= self._count:
                    raise InputError(
                        "MODFLOW ignores a diversion to its first or from its last segment"
                    )
                rule, amount = _RULES.get(own.priority, Taking.UP_TO), self._numbers[segment, _FLOW]
                amount *= rule != Taking.FRACTION or 0 <= amount <= 1
                self._omit(amount < 0, "a negative diversion in SFR")
                rows.append(
                    (self._lasts[own.diverts_from - 1], self._firsts[segment], rule, amount)
                )
        links = np.array(rows, LINK)
        if (orders := downstream_order(len(self._segment), links)) is None:
            raise InputError("the water runs in a circle")
        return orders[0], links[orders[1]]

    def _conductivity(self, own: np.ndarray) -> Values:
        touching = self._touching
        if _BED not in self._properties:
            return own[touching]
        if self._text.by_reach:
            return Drawn(_BED, touching)
        upper, along = 2 * self._places[self._segment[touching]], self._along[touching]
        return Drawn(_BED, upper, 1 - along, Drawn(_BED, upper + 1, along))

    def _inflow(self, flows: np.ndarray) -> Values:
        """Put each segment's flow at its first reach, unless that is a diversion's demand."""
        segments, others = self._segments, np.zeros(len(self._segment))
        others[self._firsts] = np.where([own.diverts_from != 0 for own in segments], 0, flows)
        outlets = {own.outlet for own in segments}
        self._omit(
            not self._is_newton
            and any(flows[own.number - 1] < 0 for own in segments if own.number not in outlets),
            "a negative inflow at the head of a stream in MODFLOW-2005's SFR",
        )
        if _INFLOW not in self._properties:
            return others
        slots, scale = np.zeros(len(others), int), np.zeros(len(others))
        fed = np.isin(self._places, self._text.feeding)
        heads = self._firsts[fed]
        slots[heads] = np.searchsorted(self._text.feeding, self._places[fed])
        scale[heads], others[heads] = 1, 0
        return Drawn(_INFLOW, slots, scale, others)

    @cached_property
    def _tabled_flows(self) -> dict[int, np.ndarray]:
        """The flow in every step of each segment that has a table, whose rows are stepwise."""
        found, edges = {}, step_edges(self._layout.periods)
        if np.diff(edges).min() <= 0:
            raise InputError("it has tables of flow, and a step has no length")
        for segment, count, unit in self._text.flow_tables:
            if (
                not 0 < segment <= self._count
                or count < 1
                or self._segments[segment - 1].diverts_from
            ):
                raise InputError(f"the table for segment {segment} is not one of inflows")
            file = self._units.fork().unit(unit, self._units.package("SFR"))
            rows = []
            for _ in range(count):
                file.skip_comments()
                rows.append(file.record("", 2, True))
            times, flows = np.transpose(rows)
            flows = np.maximum(flows, 0)
            volumes = np.interp(edges, times, np.append(0, np.cumsum(flows[:-1] * np.diff(times))))
            outside = [edges[:-1] < times[0], edges[:-1] > times[-1]]
            found[segment - 1] = np.select(
                outside, flows[[0, -1]], np.diff(volumes) / np.diff(edges)
            )
        return found

    def _at_step(self, step: int) -> Stream:
        """Return the stream with the tables' flows in this step."""
        assert isinstance(self._last.inflow, np.ndarray)
        inflow = self._last.inflow.copy()
        for segment, flows in self._tabled_flows.items():
            inflow[self._firsts[segment]] = flows[step]
        return replace(self._last, inflow=inflow)


def _channel(method: int, numbers: np.ndarray, tables: list[np.ndarray]) -> np.ndarray:
    """Return the facets of ICALC 2 or the ratings of ICALC 3 or 4, from the numbers after PPTSW."""
    if method == 2:
        if len(tables) != 2 or numbers[1] <= 0 or tables[1].min() != 0:
            raise InputError("a cross-section has no roughness, or its lowest point is not zero")
        # The left bank, the channel and the right bank each carry a flow of their own.
        channel, bank = numbers[:2]
        return facets_between(tables[0], tables[1], [0, bank, 0, 0, channel, 0, bank])
    if method == 3:
        depth, depth_power, width, width_power = numbers
        if min(depth, depth_power, width) <= 0 or not 0 <= width_power < 1:
            raise InputError("a segment's depth or width does not grow with its flow")
        flow = depth ** (-1 / depth_power)
        row = 0, flow, 1 / depth_power, width * flow**width_power, width_power / depth_power
        return np.array([row], RATING)
    points = np.array(tables)
    # MODFLOW has its own values for a table that starts at zero.
    points[:, :1] = np.where(points[:, :1] > 0, points[:, :1], [[0.1], [0.01], [1.0]])
    if points.shape[1] < 2 or points.min() <= 0 or np.diff(points[:2]).min() <= 0:
        raise InputError("a rating table does not rise")
    # Up to the first point all is in proportion, and then the logarithms are interpolated. A last
    # row starts at the table's end, and follows the line through it from the first point.
    logs = np.log(points)
    rises = np.column_stack([np.ones(3), np.diff(logs), logs[:, -1] - logs[:, 0]])
    powers, through = rises / rises[1], np.column_stack([points, points[:, -1]])
    flow, _, width = through / through[1] ** powers
    columns = {"flow": flow, "flow_power": powers[0], "width": width, "width_power": powers[2]}
    return table(RATING, len(flow), from_depth=np.append(0, points[1]), **columns)
