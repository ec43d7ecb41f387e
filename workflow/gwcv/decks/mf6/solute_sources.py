"""Translate the sources of one transport model of a MODFLOW 6 deck."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gwcv.aquifer.properties import Drawn, of_species
from gwcv.aquifer.transport import SoluteSources, SourceCells
from gwcv.decks.mf6.blocks import bare
from gwcv.decks.mf6.boundaries import BoundaryPackage
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.series import PackageSeries


class SpeciesSources:
    """The sources in each of the `periods`. `omitted` names what those do not express."""

    def __init__(self, deck: Mf6Input, species: int) -> None:
        self._deck, self._name = deck, of_species("source", species)
        self._columns = deck.sources[self._name].columns
        self._series = {own: PackageSeries(own.package, deck.periods) for own, _ in self._columns}
        self._flaws: dict[str, None] = {}
        lines = [
            line for own in deck.transports[species].having("SSM6") for line in own.lines("SOURCES")
        ]
        self._mixed = {bare(line[0]) for line in lines if "AUXMIXED" in map(bare, line[1:2])}
        known = [own.package.name for own, _ in self._columns if own.package in deck.flow.packages]
        for name in (bare(line[0]) for line in lines if bare(line[0]) not in known):
            self._flaws[f"concentrations in the water of {name}"] = None
        self.periods = tuple(self._periods())
        self.omitted = list(self._flaws)

    def _periods(self) -> Iterator[SoluteSources]:
        can_change = self._name in self._deck.properties
        # The source property holds each column in turn, and each column its periods in turn.
        counts = [[len(e.cells) for e in own.by_period.values()] for own, _ in self._columns]
        starts = np.cumsum([0, *map(sum, counts)])[:-1]
        for period in range(len(self._deck.periods)):
            tables, slots, placed = [np.zeros((1, 0))], [np.zeros(0, int)], []
            for n, (boundary, column) in enumerate(self._columns):
                if entries := boundary.by_period.get(period):
                    count, done = len(entries.cells), sum(map(len, slots))
                    placed.append((boundary, SourceCells(entries.cells, done + np.arange(count))))
                    tables.append(self._table(boundary, column, period, can_change))
                    slots.append(starts[n] + np.arange(count))
                    starts[n] += count
            steps = max(map(len, tables))
            table = np.hstack([np.broadcast_to(own, (steps, own.shape[1])) for own in tables])
            drawn, sources = np.concatenate(slots), self._placed(placed)
            first, *later = (
                replace(sources, strengths=Drawn(self._name, drawn, row) if can_change else row)
                for row in (table if (table != table[0]).any() else table[:1])
            )
            yield replace(first, later=tuple(later))

    def _table(
        self, boundary: BoundaryPackage, column: str, period: int, can_change: bool
    ) -> np.ndarray:
        """Return the strengths as [step, entry], or their multipliers if a run gives the column."""
        package, values = boundary.package, self._values(boundary, column, period)
        table = np.ones(values.shape) if can_change else values
        if package in self._deck.flow.packages:
            # MODFLOW then takes all of a cell's solute or none, as the cell crosses that value.
            if package.name in self._mixed and values.any():
                self._flaws[f"AUXMIXED concentrations other than zero in {package.name}"] = None
        elif factors := boundary.named_auxiliary("AUXMULTNAME"):
            table = table * self._values(boundary, factors, period)
        return table

    def _values(self, boundary: BoundaryPackage, column: str, period: int) -> np.ndarray:
        """Return a column as [step, entry], with only one step unless it follows a time series."""
        entries, name = boundary.by_period[period], boundary.package.name
        if (values := entries.column(column)) is None:
            values = entries.by_step(column, self._series[boundary], period)
        if len(entries.cells) and column in entries.unreliable:
            self._flaws[f"arrays that are not repeated in every period block in {name}"] = None
        if not np.isfinite(values).all():
            self._flaws[f"values that are not given for the whole run in {name}"] = None
        return np.atleast_2d(np.nan_to_num(values))

    def _placed(self, placed: list[tuple[BoundaryPackage, SourceCells]]) -> SoluteSources:
        """Sort one period's entries by what their packages do."""
        fixed, loaded = (
            SourceCells.joined(cells for own, cells in placed if own.package.kind == kind)
            for kind in ("CNC6", "SRC6")
        )
        if not self._deck.grid.active.flat[np.append(fixed.cells, loaded.cells)].all():
            self._flaws["sources of solute in inactive cells"] = None
        if len(np.unique(fixed.cells)) < len(fixed.cells):
            self._flaws["concentrations that are fixed twice"] = None
        inflows: dict[str, SourceCells | np.ndarray] = {}
        left_behind = {}
        for boundary, cells in placed:
            if (package := boundary.package) in self._deck.flow.packages:
                # Fixed heads report their flows by cell, and other boundaries by entry.
                inflows[package.name] = cells if package.kind == "CHD6" else cells.slots
                if package.name in self._mixed:
                    left_behind[package.name] = np.ones(len(cells.slots), bool)
        return SoluteSources(fixed, loaded, inflows, left_behind, frees=True)
