"""Translate the routed streams of a MODFLOW 6 deck."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from gwcv.aquifer.properties import Drawn, Values
from gwcv.aquifer.streams import (
    FACET,
    LINK,
    REACH,
    Stream,
    Taking,
    downstream_order,
    facets_between,
    rectangles,
    table,
)
from gwcv.decks.mf6.blocks import InputBlock, Line, Package, bare
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.series import PackageSeries
from gwcv.decks.mf6.surface_water import Bed, StreamInflows, connected_cells, has_cell
from gwcv.decks.packages import Translated
from gwcv.decks.text.fortran import is_number
from gwcv.errors import InputError

_OPTIONS = {
    *("AUXILIARY", "AUX", "BOUNDNAMES", "PRINT_INPUT", "PRINT_STAGE", "PRINT_FLOWS", "SAVE_FLOWS"),
    *("STAGE", "BUDGET", "BUDGETCSV", "PACKAGE_CONVERGENCE", "TS6", "OBS6"),
    *("MAXIMUM_PICARD_ITERATIONS", "MAXIMUM_ITERATIONS", "MAXIMUM_DEPTH_CHANGE"),
    *("UNIT_CONVERSION", "LENGTH_CONVERSION", "TIME_CONVERSION"),
}
_BLOCKS = {
    *("OPTIONS", "DIMENSIONS", "PACKAGEDATA", "CROSSSECTIONS", "CONNECTIONDATA", "DIVERSIONS"),
    *("INITIALSTAGES", "PERIOD"),
}
_RULES = {
    "UPTO": Taking.UP_TO,
    "THRESHOLD": Taking.ALL_OR_NOTHING,
    "EXCESS": Taking.EXCESS_OVER,
    "FRACTION": Taking.FRACTION,
}
# The settings that a time series may give, and the places after the cell of those in PACKAGEDATA.
_COLUMNS = {"BEDK": 5, "MANNING": 6, "UPSTREAM_FRACTION": 8}
_SETTINGS = (*_COLUMNS, "STAGE", "INFLOW", "RAINFALL", "EVAPORATION", "RUNOFF")


def translated(deck: Mf6Input, package: Package) -> Translated:
    """Return an SFR package as a stream in each period, and name whatever that leaves out."""
    reader = StreamReader(deck, package)
    periods = [reader.next_period(period) for period in range(len(deck.periods))]
    return Translated(periods, list(dict.fromkeys(reader.omitted)))


class StreamReader:
    """A reader of one SFR package, which holds each setting until a later period changes it."""

    def __init__(self, deck: Mf6Input, package: Package) -> None:
        self._deck, self._package = deck, package
        self.omitted = [f"SFR's {name} option" for name in package.options if name not in _OPTIONS]
        self.omitted += [f"SFR's {b.name} block" for b in package.blocks if b.name not in _BLOCKS]
        self._blocks = {block.period: block for block in package.named("PERIOD")}
        self._series = PackageSeries(package, deck.periods)
        self._count = package.count("NREACHES")
        block = package.block("PACKAGEDATA")
        numbers = [self._reach(block, line) for line in block.lines]
        if len(numbers) != self._count or len(set(numbers)) != self._count:
            raise block.error("each reach needs one line")
        # A setting's values by reach, and the series that some of them follow.
        self._values = {name: np.zeros(self._count) for name in _SETTINGS}
        self._followed: dict[tuple[str, int], np.ndarray] = {}
        sizes = np.zeros((self._count, 5))
        for reach, line in zip(numbers, block.lines, strict=True):
            first = 2 if bare("".join(line[1:2])) == "NONE" else 1 + len(deck.grid.index_shape)
            sizes[reach] = [block.real(line, first + n) for n in range(5)]
            for name, place in _COLUMNS.items():
                self._set(name, reach, block, line, first + place)
        self._length, self._width, self._slope, self._top, self._thickness = sizes.T
        self._values["STAGE"][:] = self._top
        self._status = np.full(self._count, "ACTIVE", "U8")

        cells = connected_cells(package, deck.grid)
        # A reach in an inactive cell only routes water, but has a slot in the bed's property.
        self._slots = np.flatnonzero(deck.grid.active.ravel()[cells])
        self._cells = cells[self._slots]
        inside = np.array([has_cell(line, 1) for line in block.lines])
        self._touching = np.array(numbers)[inside][self._slots]
        if min(sizes[:, :3].min(), self._thickness[self._touching].min(initial=1)) <= 0:
            raise block.error("a length, width, slope or thickness is not above zero")

        self._order, self._links, self._diversions = self._network()
        self._values["DIVERSION"] = np.zeros(len(self._links))
        self._sections: dict[int, tuple[np.ndarray, float]] = {}
        for block in package.named("CROSSSECTIONS"):
            for line in block.lines:
                self._set_section(block, line, 1)
        self._channels = self._shapes()
        self._last: Stream | None = None

    def _reach(self, block: InputBlock, line: Line, place: int = 0) -> int:
        number = abs(block.integer(line, place, -self._count if place else 1))
        if not 0 < number <= self._count:
            raise block.error(f"there is no reach {number}", line)
        return number - 1

    def _network(self) -> tuple[np.ndarray, np.ndarray, dict[tuple[int, int], int]]:
        """Return the order of the reaches, the links, and the link that each diversion uses."""
        down, up, rules, targets = set(), set(), {}, {}
        for block in self._package.named("CONNECTIONDATA"):
            for line in block.lines:
                for place in range(1, len(line)):
                    ends = self._reach(block, line), self._reach(block, line, place)
                    down.add(ends) if block.real(line, place) < 0 else up.add(ends[::-1])
        for block in self._package.named("DIVERSIONS"):
            for line in block.lines:
                ends = self._reach(block, line), self._reach(block, line, 2)
                rule = _RULES.get(bare("".join(line[3:4])))
                if rule is None or ends not in down or ends in rules:
                    raise block.error("a diversion needs a rule and a connection to itself", line)
                rules[ends], targets[ends[0], block.integer(line, 1)] = rule, ends
        if down != up:
            raise self._package.block("CONNECTIONDATA").error("two reaches disagree on their link")
        # MODFLOW serves a reach's diversions in the order of the reaches that they feed.
        links = np.array([(*ends, rules.get(ends, Taking.SHARE), 0) for ends in sorted(down)], LINK)
        if (orders := downstream_order(self._count, links)) is None:
            raise self._package.block("CONNECTIONDATA").error("the water runs in a circle")
        links = links[orders[1]]
        place_of = {ends: n for n, ends in enumerate(links[["source", "target"]].tolist())}
        return orders[0], links, {key: place_of[ends] for key, ends in targets.items()}

    def _set(self, name: str, index: int, block: InputBlock, line: Line, place: int) -> None:
        self._followed.pop((name, index), None)
        if "TS6" in self._package.options and place < len(line) and not is_number(line[place]):
            self._followed[name, index] = self._series.values(line[place])
        else:
            self._values[name][index] = block.real(line, place)

    def _set_section(self, block: InputBlock, line: Line, place: int) -> None:
        """Read the cross-section that a line names, as its facets and its full width."""
        if [bare(word) for word in line[place:-1][:2]] != ["TAB6", "FILEIN"]:
            raise block.error("TAB6 FILEIN and a file must follow", line)
        if line[place + 2] not in self._package.texts:
            raise block.error("a file that OPEN/CLOSE names cannot name a cross-section", line)
        reach, file = self._reach(block, line), Package(line[place + 2], self._package.texts)
        points, columns = file.block("TABLE"), range(min(file.count("NCOL"), 3))
        rows = [[*(points.real(row, n) for n in columns), 1.0][:3] for row in points.lines]
        if len(columns) < 2 or len(rows) < 2 or len(rows) != file.count("NROW"):
            raise points.error("a cross-section needs two columns, and NROW rows of two or more")
        stations, heights, roughness = np.transpose(rows)
        if heights.min() != 0 or roughness.min() <= 0 or np.diff(stations).min() < 0:
            raise points.error("the points are not those of an open channel")
        stations = stations * self._width[reach]
        facets = np.array([*_facets(stations, heights, roughness[:-1])], FACET)
        # MODFLOW gives such a wall a negative length while the water is below its foot.
        if facets["low"][facets["roughness"] == 0].any():
            self.omitted.append("an SFR cross-section with a vertical wall above its lowest point")
        # MODFLOW's search for the depth can then overshoot, and stop at an absurd one.
        if self._package.real("OPTIONS", "MAXIMUM_DEPTH_CHANGE", 1e-5) < 1e-5:
            self.omitted.append("SFR cross-sections with a MAXIMUM_DEPTH_CHANGE below 1e-5")
        self._sections[reach] = facets, stations[-1] - stations[0]

    def _shapes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the reaches without their stresses, all the facets, and each reach's plan area."""
        reaches = table(REACH, self._count, first_row=np.arange(self._count), row_count=1)
        reaches["bed_top"], reaches["bed_bottom"] = self._top, self._top - self._thickness
        touching = self._touching
        reaches["length_over_thickness"][touching] = (
            self._length[touching] / self._thickness[touching]
        )
        parts, width, start = [np.zeros(0, FACET)], self._width.copy(), 0
        for reach, (facets, width[reach]) in self._sections.items():
            reaches[["surveyed", "first_row", "row_count"]][reach] = True, start, len(facets)
            parts.append(facets)
            start += len(facets)
        return reaches, np.concatenate(parts), width * self._length

    def next_period(self, period: int) -> Stream:
        """Return the stream in this period, which must follow the one that was last read."""
        if block := self._blocks.get(period):
            self._read(block)
        elif self._last and not self._followed:
            return replace(self._last, inflow=self._inflow(period))
        steps = self._series.steps(period)
        first, *later = (self._stream(period, n) for n in steps[: None if self._followed else 1])
        self._last = replace(first, later=tuple(later))
        return self._last

    def _read(self, block: InputBlock) -> None:
        reshaped = False
        for line in block.lines:
            reach, name = self._reach(block, line), bare("".join(line[1:2]))
            word = bare("".join(line[2:3])) if name == "STATUS" else ""
            if name in _SETTINGS:
                self._set(name, reach, block, line, 2)
            elif word in ("ACTIVE", "INACTIVE", "SIMPLE"):
                self._status[reach] = word
            elif name == "DIVERSION" and (reach, block.integer(line, 2)) in self._diversions:
                self._set(name, self._diversions[reach, block.integer(line, 2)], block, line, 3)
            elif name == "CROSS_SECTION":
                self._set_section(block, line, 2)
                reshaped = True
            elif name != "AUXILIARY":
                self.omitted.append(f"SFR's {name} {word}".strip() + " setting")
        if reshaped:
            self._channels = self._shapes()

    @cached_property
    def _manning_constant(self) -> float:
        unit, length, time = (
            self._package.real("OPTIONS", f"{name}_CONVERSION", 1.0)
            for name in ("UNIT", "LENGTH", "TIME")
        )
        if unit != 1 and {"LENGTH_CONVERSION", "TIME_CONVERSION"} & set(self._package.options):
            self.omitted.append("SFR's UNIT_CONVERSION beside LENGTH_CONVERSION or TIME_CONVERSION")
        return float(unit * np.cbrt(length) * time)

    def _stream(self, period: int, step: int) -> Stream:
        values = self._values
        for (name, index), series in self._followed.items():
            if np.isnan(series[step]):
                raise InputError(f"no time series spans every step of a {name} setting")
            values[name][index] = series[step]
        if values["MANNING"].min() <= 0:
            raise InputError("a roughness is not above zero")
        shapes, facets, area = self._channels
        reaches, links = shapes.copy(), self._links.copy()
        reaches["closed"] = self._status == "INACTIVE"
        held = np.maximum(values["STAGE"] - self._top, 0)
        reaches["held_depth"] = np.where(self._status == "SIMPLE", held, np.nan)
        reaches["flow_factor"] = self._manning_constant * np.sqrt(self._slope) / values["MANNING"]
        reaches["rainfall"] = values["RAINFALL"] * area
        reaches["evaporation"] = values["EVAPORATION"] * area
        reaches["runoff"] = values["RUNOFF"]
        shared = (links["rule"] == Taking.SHARE) & ~reaches["closed"][links["target"]]
        shares = values["UPSTREAM_FRACTION"][links["target"]] * shared
        totals = np.bincount(links["source"], shares, self._count)[links["source"]]
        links["amount"] = shares / np.where(totals > 0, totals, 1) + values["DIVERSION"]
        # In these cases MODFLOW's own flows do not balance.
        for name in ("INFLOW", "RAINFALL", "EVAPORATION", "BEDK", "DIVERSION"):
            if values[name].min(initial=0) < 0:
                self.omitted.append(f"a negative {name} in SFR")
        if reaches["evaporation"][reaches["surveyed"]].any():
            self.omitted.append("evaporation from SFR reaches that have cross-sections")
        return Stream(
            self._cells,
            np.zeros(self._count),
            self._touching,
            self._conductivity(),
            self._inflow(period),
            reaches,
            self._ratings,
            facets,
            self._order,
            links,
        )

    @cached_property
    def _ratings(self) -> np.ndarray:
        return rectangles(self._width)

    def _conductivity(self) -> Values:
        name = f"conductance:{self._package.name}"
        if isinstance(self._deck.surface_water.get(name), Bed):
            return Drawn(name, self._slots)
        return self._values["BEDK"][self._touching]

    def _inflow(self, period: int) -> Values:
        name, others = f"inflow:{self._package.name}", self._values["INFLOW"].copy()
        given = self._deck.surface_water.get(name)
        if not (isinstance(given, StreamInflows) and given.reaches):
            return others
        fed, slots, scale = np.array(given.reaches) - 1, np.zeros(self._count, int), 0 * others
        slots[fed], scale[fed], others[fed] = period * len(fed) + np.arange(len(fed)), 1, 0
        return Drawn(name, slots, scale, others)


def _facets(stations: np.ndarray, heights: np.ndarray, roughness: np.ndarray) -> Iterator[tuple]:
    """Yield a cross-section's facets, each of which MODFLOW treats as a channel of its own.

    A vertical wall counts once by itself, and again in the perimeter of the facet at its foot.
    """
    facets = facets_between(stations, heights, roughness).tolist()
    walls, rises = np.diff(stations) == 0, np.diff(heights)
    for n, facet in enumerate(facets):
        if n > 0 and walls[n - 1] and rises[n - 1] < 0:
            yield *facets[n - 1][:-1], 0.0
        if n + 1 < len(facets) and walls[n + 1] and rises[n + 1] > 0:
            yield *facets[n + 1][:-1], 0.0
        yield facet
