"""Read and patch fixed heads, whether BAS marks their cells or CHD lists them."""

from functools import cached_property

import numpy as np

from gwcv.aquifer.boundaries import FixedHeadSetting
from gwcv.aquifer.properties import Drawn, Property
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.lists import CellList, ListPackage
from gwcv.decks.text.arrays import replaced
from gwcv.decks.text.fortran import Edit

FIXED_LEVEL = "level:CHD"


class FixedHeads:
    """The fixed heads of BAS and CHD together. Once a cell is fixed, it stays so."""

    def __init__(self, layout: Discretisation, package: ListPackage | None) -> None:
        self.layout, self.package = layout, package
        self._listed = package.entries if package else CellList(np.zeros(0, int), np.zeros((0, 2)))
        marked = np.flatnonzero(layout.fixed_head)
        self._marked = np.setdiff1d(marked, package.periods[0].cells) if package else marked
        self._ramps = np.flatnonzero(self._listed.values[:, 0] != self._listed.values[:, 1])
        self._starts = len(self._marked) + np.arange(len(self._listed.cells))
        self._ends = self._starts.copy()
        self._ends[self._ramps] = len(self._marked) + len(self._ends) + np.arange(len(self._ramps))

    @cached_property
    def level(self) -> Property:
        """The fixed heads as one property.

        BAS's heads come first, then CHD's at the start of a period, then any end heads that differ
        from those.
        """
        listed, count = self._listed, len(self.layout.periods)
        cells = np.append(self._marked, listed.cells)
        periods = np.zeros(len(cells), int)
        if self.package:
            periods[self._starts] = self.package.timing[0]
        order, until = np.lexsort((periods, cells)), np.full(len(cells), count)
        again = cells[order[1:]] == cells[order[:-1]]
        until[order[:-1][again]] = periods[order[1:][again]]
        heads = self.layout.starting_head.flat[self._marked]
        values = np.concatenate([heads, listed.values[:, 0], listed.values[self._ramps, 1]])
        owner = np.append(np.arange(len(cells)), self._starts[self._ramps])
        return Property(values, cells[owner], periods[owner], (until - periods)[owner])

    @cached_property
    def settings(self) -> list[FixedHeadSetting]:
        """The heads that each period sets."""
        none = [np.zeros(0, int)] * len(self.layout.periods)
        found = []
        for n, slots in enumerate(self.package.slots if self.package else none):
            marked = np.arange(0 if n else len(self._marked))
            start, end = (np.append(marked, at[slots]) for at in (self._starts, self._ends))
            ramp = Drawn(FIXED_LEVEL, end) if (start != end).any() else None
            found.append(FixedHeadSetting(self.level.cells[start], Drawn(FIXED_LEVEL, start), ramp))
        return found

    def edits(self, level: np.ndarray) -> list[Edit]:
        """Return the edits that give `level` these values."""
        heads = self.layout.starting_head.copy()
        heads.flat[self._marked] = level[: len(self._marked)]
        edits = replaced(self.layout.starting_arrays, heads)
        if self.package:
            edits += self.package.edits({0: level[self._starts], 1: level[self._ends]})
        return edits

    def in_every_period(self) -> list[CellList]:
        """Return a CHD list for each period that names every cell fixed so far."""
        cells = np.unique(self.level.cells)
        held = np.zeros((len(cells), self._listed.values.shape[1]))
        fixed, lists = np.isin(cells, self._marked), []
        held[fixed, 1] = self.layout.starting_head.flat[cells[fixed]]
        for n in range(len(self.layout.periods)):
            held[:, 0] = held[:, 1]
            if self.package:
                listed = self.package.periods[n]
                place = np.searchsorted(cells, listed.cells)
                held[place], fixed[place] = listed.values, True
            lists.append(CellList(cells[fixed], held[fixed]))
        return lists
