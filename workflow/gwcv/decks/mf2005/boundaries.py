"""Read and patch the stresses of a MODFLOW-2005 deck."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from gwcv.aquifer.boundaries import FixedHeadSetting
from gwcv.aquifer.evaporation import EvaporationBoundary
from gwcv.aquifer.model import Barriers
from gwcv.aquifer.properties import FlowPackage, Properties, Property, subject_of
from gwcv.decks.mf2005 import budgets, stresses
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.fixed_heads import FIXED_LEVEL, FixedHeads
from gwcv.decks.mf2005.flows_and_heads import FlowsAndHeads
from gwcv.decks.mf2005.layers import LayerProperties
from gwcv.decks.mf2005.lists import (
    LIST_PACKAGES,
    CellList,
    ListPackage,
    lists_text,
    read_barriers,
    read_list_package,
)
from gwcv.decks.mf2005.named import NamedArrays
from gwcv.decks.mf2005.surface_water import (
    SURFACE_READERS,
    RoutedStreams,
    SurfaceInput,
    read_surface_water,
)
from gwcv.decks.mf2005.wells import WellTables, read_well_tables
from gwcv.decks.packages import LISTED_KINDS
from gwcv.decks.text.arrays import Units, replaced
from gwcv.decks.text.fortran import Cursor, Edit
from gwcv.errors import InputError

# The column of its package's lists that holds each property.
_COLUMNS = {
    f"{name}:{kind}": column
    for kind, own in (LISTED_KINDS | {"DRT": LISTED_KINDS["DRN"]}).items()
    for column, name in enumerate(own.properties)
}
_BED_BOTTOM = 2
EVAPORATION_PACKAGES = ("EVT", "ETS")
Read = TypeVar("Read")
# A stress that is written out for every period may have this many values, which each run writes.
_MOST_BY_PERIOD = 10_000_000


class Boundaries:
    """The stress packages of a deck. They can be most of it, so each is read on first use.

    A package that only MODFLOW can read is given as None, or with no periods. `faults` says
    what went wrong in each that gwcv tried to read but can do without.
    """

    def __init__(
        self, units: Units, layout: Discretisation, layers: LayerProperties, named: NamedArrays
    ) -> None:
        self._units, self._layout, self._layers, self._named = units, layout, layers, named
        self._lists: dict[str, ListPackage | None] = {}
        self.faults: dict[str, str] = {}

    def _attempted(self, kind: str, read: Callable[[Units, Discretisation], Read]) -> Read | None:
        """Read a package that has no properties. If that fails, MODFLOW may still manage it."""
        try:
            return read(self._units.fork(), self._layout) if kind in self._units.packages else None
        except InputError as fault:
            self.faults[kind] = str(fault).partition(". ")[0]
            return None

    @cached_property
    def recharge(self) -> list[stresses.Recharge]:
        return stresses.read_recharge(self._units.fork(), self._layout, self._named)

    @cached_property
    def evaporation(self) -> dict[str, list[EvaporationBoundary]]:
        """Each period's evaporation, by package."""
        read = partial(stresses.read_evaporation, named=self._named)
        found = {k: self._attempted(k, partial(read, kind=k)) for k in EVAPORATION_PACKAGES}
        return {kind: periods for kind, periods in found.items() if periods}

    @cached_property
    def flows_and_heads(self) -> FlowsAndHeads | None:
        found = self._attempted("FHB", FlowsAndHeads)
        return None if found and found.data_units & self._units.stress_units("FHB") else found

    @cached_property
    def well_tables(self) -> WellTables | None:
        return self._attempted("WEL", read_well_tables)

    @cached_property
    def barriers(self) -> Barriers | None:
        return self._attempted("HFB6", partial(read_barriers, named=self._named))

    @cached_property
    def surface_water(self) -> dict[str, SurfaceInput]:
        """The inputs of streams and lakes that gwcv can patch. Some may have no values."""
        read = (read_surface_water(self._units, self._layout, kind) for kind in SURFACE_READERS)
        return {name: given for found in read for name, given in found.items()}

    def listed(self, kind: str) -> ListPackage | None:
        """Return a package that lists cells, or None if it is absent or gwcv cannot read it."""
        if kind in self._units.packages and kind not in self._lists:
            units = self._units.fork()
            self._lists[kind] = read_list_package(units, self._layout, self._named, kind)
        return self._lists.get(kind)

    @property
    def unread(self) -> list[str]:
        """These stress packages are of a kind that gwcv reads, but in a form that it cannot."""
        found = {
            **{"RCH": self.recharge, "HFB6": self.barriers, "FHB": self.flows_and_heads},
            **{kind: self.evaporation.get(kind) for kind in EVAPORATION_PACKAGES},
            **{kind: self.listed(kind) for kind in LIST_PACKAGES},
        }
        return [kind for kind in found if kind in self._units.packages and not found[kind]]

    @property
    def read_in_full(self) -> set[str]:
        """These packages have no input but their properties, of which an empty one has none."""
        return {kind for kind in LIST_PACKAGES if self.listed(kind)}

    @cached_property
    def fixed_heads(self) -> FixedHeads:
        return FixedHeads(self._layout, self.listed("CHD"))

    @cached_property
    def fixed_settings(self) -> list[FixedHeadSetting]:
        """The heads that BAS, CHD and FHB set in each period."""
        settings, timed = self.fixed_heads.settings, self.flows_and_heads
        return timed.joined_to(settings) if timed else settings

    @property
    def fixed_cells(self) -> np.ndarray:
        """The cells whose heads BAS, CHD or FHB is known to fix at some time."""
        timed = [self.flows_and_heads.heads.cells] if self.flows_and_heads else []
        return np.concatenate([self.fixed_heads.level.cells, *timed])

    @property
    def _fixed_heads_known(self) -> bool:
        return "CHD" not in self._units.packages or self.listed("CHD") is not None

    @cached_property
    def properties(self) -> dict[str, Property]:
        """The stresses that can be calibrated, by name."""
        found = {}
        if recharge := stresses.recharge_property(self.recharge):
            found["recharge"] = recharge
        if self._fixed_heads_known:
            found[FIXED_LEVEL] = self._with_floor(self.fixed_heads.level)
        for name, column in sorted(_COLUMNS.items(), key=lambda item: item[1]):
            if package := self.listed(subject_of(name)):
                entries = package.entries
                found[name] = Property(entries.values[:, column], entries.cells, *package.timing)
                if name.startswith("level"):
                    bed = entries.values[:, _BED_BOTTOM] if package.kind == "RIV" else None
                    found[name] = self._with_floor(found[name], bed)
        found |= {name: given.own for name, given in self.surface_water.items()}
        return {name: own for name, own in found.items() if len(own.values)}

    def _with_floor(self, level: Property, bottom: np.ndarray | None = None) -> Property:
        """Give a level its lowest allowed value, just above `bottom` or its cell's bottom."""
        if bottom is None:
            bottom = self._layout.grid.bottom.ravel()[level.cells]
        # The gap must survive single precision and a field of ten columns.
        floor = bottom + 1e-4 * self._layout.thickness.ravel()[level.cells] + 1e-6 * np.abs(bottom)
        return replace(level, floor=np.where(level.values >= floor, floor, -np.inf))

    def edits(self, properties: Properties) -> list[Edit]:
        """Return the edits that give the stresses these values."""
        edits = []
        if "recharge" in properties:
            edits += replaced(
                [*stresses.given_rates(self.recharge).values()], properties["recharge"]
            )
        if FIXED_LEVEL in properties:
            edits += self.fixed_heads.edits(properties[FIXED_LEVEL])
        given = [name for name in _COLUMNS if name in properties]
        for package in filter(None, map(self.listed, set(map(subject_of, given)))):
            own = [name for name in given if subject_of(name) == package.kind]
            edits += package.edits({_COLUMNS[name]: properties[name] for name in own})
        for name in (name for name in properties if subject_of(name) in SURFACE_READERS):
            edits += self.surface_water[name].edits(properties[name])
        return edits

    def by_period(self, name: str) -> tuple[list[Edit], str]:
        """Return edits that give a stress afresh in each period, and any new CHD package's text."""
        own = None if name in self.surface_water else self.properties.get(name)
        if own is None or own.lasting is None or (own.lasting == 1).all():
            return [], ""
        if (count := int(own.lasting.sum())) > _MOST_BY_PERIOD:
            raise InputError(
                f"To give {name} values of its own in every period would take {count:,} values, "
                f"and gwcv allows {_MOST_BY_PERIOD:,}. Calibrate it as a whole, or use fewer "
                "periods."
            )
        if name == "recharge":
            return stresses.recharge_by_period(self.recharge, self._units.texts), ""
        package = self.listed(subject_of(name))
        if package and name != FIXED_LEVEL:
            return package.replaced(list(map(replace, package.periods))), ""
        lists = self.fixed_heads.in_every_period()
        most = len(lists[-1].cells)
        if package is None:
            return [], f"{most:10}\n{lists_text(2, lists, self._layout)}"
        file = package.header.file
        header = Cursor(file, self._units.texts[file], package.header.start)
        count_edit = header.field_edit(0, most, self._layout.free_format)
        return [count_edit, *package.replaced(lists)], ""

    def reused_once_more(self) -> list[Edit]:
        """Return the edits that hold the last period's stresses through one more period."""
        edits = []
        for package in filter(None, map(self.listed, LIST_PACKAGES)):
            last = package.periods[-1]
            # Fixed heads that are not listed stay where they ended, and reused ones move again.
            held = CellList(last.cells[:0], last.values[:0]) if package.kind == "CHD" else last
            edits += package.replaced([*package.periods, held])
        for kind in ("RCH", *self.evaporation):
            parts = (units := self._units.fork()), self._layout, self._named
            # Reading leaves the package's cursor after its last period.
            if kind != "RCH":
                stresses.read_evaporation(*parts, kind)
            elif not stresses.read_recharge(*parts):
                continue
            edits.append(units.package(kind).insertion(f"{-1:10}" * 5 + "\n"))
        return edits

    @cached_property
    def flow_packages(self) -> dict[str, FlowPackage]:
        """The packages whose flows can be reported, each with the cells that it may act on."""
        kinds = [kind for kind in budgets.LABELS if kind in self._units.packages | {"CHD"}]
        found = {kind: FlowPackage(kind, np.unique(self._cells_of(kind))) for kind in kinds}
        return {kind: package for kind, package in found.items() if len(package.cells)}

    def _cells_of(self, kind: str) -> np.ndarray:
        """Return the cells that a package may act on: if gwcv cannot tell, all that can be wet."""
        grid = self._layout.grid
        wet = grid.active | self._layers.rewets
        if kind == "CHD":
            known = self.flows_and_heads or "FHB" not in self._units.packages
            return self.fixed_cells if known and self._fixed_heads_known else np.flatnonzero(wet)
        if kind == "WEL" and self.well_tables:
            return self.well_tables.cells
        if kind == "FHB" and self.flows_and_heads:
            return self.flows_and_heads.flows.cells
        if kind in LIST_PACKAGES and (package := self.listed(kind)):
            entries = package.entries
            return np.append(entries.cells, package.returns(entries)[1])
        if kind == "SFR":
            with suppress(InputError):
                return self._with_cells_below(RoutedStreams(self._units.fork(), self._layout).cells)
        if kind in ("RCH", *EVAPORATION_PACKAGES):
            periods = self.recharge if kind == "RCH" else self.evaporation.get(kind)
            if periods and not self._layers.rewets:
                arrays = {id(period.cells): period.cells for period in periods}
                cells = np.concatenate(list(arrays.values()))
                cells = self._with_cells_below(cells) if periods[0].sinks else cells
                return cells[wet.ravel()[cells]]
        return np.flatnonzero(wet)

    def _with_cells_below(self, cells: np.ndarray) -> np.ndarray:
        """Add the cells beneath these that take their place if they are inactive or dry."""
        passes = ~self._layout.grid.active | self._layers.thins[:, None, None]
        return self._layout.grid.passed_down(cells, passes)
