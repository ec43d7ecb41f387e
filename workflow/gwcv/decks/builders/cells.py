"""Lay an aquifer description onto its grid."""

import math
from typing import Any

import numpy as np

from gwcv.aquifer.grid import StructuredGrid
from gwcv.errors import InputError
from gwcv.study.aquifer import AquiferDescription, Area, GridSide, SideCondition

_SIDES: dict[GridSide, Any] = {
    "west": np.s_[:, :, 0],
    "east": np.s_[:, :, -1],
    "north": np.s_[:, 0],
    "south": np.s_[:, -1],
}


class GriddedDescription:
    """An aquifer description with its grid, which gives each of its parts cell by cell."""

    def __init__(self, aquifer: AquiferDescription) -> None:
        self.aquifer = aquifer
        widths, heights = (np.array(aquifer.grid.spacing(axis)) for axis in (0, 1))
        shape = (len(aquifer.grid.bottoms), len(heights), len(widths))
        surfaces = np.array([aquifer.grid.top, *aquifer.grid.bottoms])[:, None, None]
        top, bottom = (np.broadcast_to(s, shape) for s in (surfaces[:-1], surfaces[1:]))
        self.grid = StructuredGrid(top, bottom, np.ones(shape, bool), widths, heights)

    def inside(self, area: Area) -> np.ndarray:
        """Mark the rows and columns whose centres lie in an area. There must be at least one."""
        x, y = (centre[0] for centre in self.grid.centres)
        found = (area.x[0] <= x) & (x < area.x[1]) & (area.y[0] <= y) & (y < area.y[1])
        if not found.any():
            raise InputError(
                f"The area x = {list(area.x)}, y = {list(area.y)} of the aquifer description holds "
                "no cell centre. Enlarge it or use smaller cells."
            )
        return found

    def conductivity(self) -> np.ndarray:
        given, (x, y) = self.aquifer.conductivity, self.grid.centres
        zones, (width, height) = np.array(given.zones), self.aquifer.grid.size
        values = zones[
            ((1 - y / height) * len(zones)).astype(int), (x / width * zones.shape[1]).astype(int)
        ]
        values *= np.array(given.layer_factors or [1.0])[:, None, None]
        for patch in given.patches:
            for layer in patch.layers or range(1, len(values) + 1):
                values[layer - 1, self.inside(patch)] = patch.value
        return values

    def surface(self, period: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the recharge in a period counted from 1, and each species' concentration in it."""
        rate = np.full(self.grid.shape[1:], self.aquifer.periods[period - 1].recharge)
        concentration = np.zeros((self.aquifer.species, *rate.shape))
        for source in self.aquifer.sources:
            if source.periods is None or period in source.periods:
                rate[self.inside(source)] = source.infiltration
                concentration[:, self.inside(source)] = np.c_[source.concentration]
        for cover in self.aquifer.covers:
            if cover.periods is None or period in cover.periods:
                np.minimum(rate, cover.infiltration, out=rate, where=self.inside(cover))
        return rate, concentration

    def by_species(self, given: list[float]) -> list[float]:
        """Return a value for each species, from one value for all or one for each."""
        return np.broadcast_to(given, self.aquifer.species).tolist()

    def starting_plumes(self) -> np.ndarray:
        """Return the starting concentrations as [species, layer, row, column]."""
        values = np.zeros((self.aquifer.species, *self.grid.shape))
        for plume in self.aquifer.plumes:
            for layer in plume.layers or range(1, self.grid.shape[0] + 1):
                values[:, layer - 1, self.inside(plume)] = np.c_[plume.concentration]
        return values

    def rivers(self) -> list[list[Any]]:
        """List the layer, row, column, stage, conductance and bed of each river cell."""
        area = np.outer(self.grid.row_heights, self.grid.column_widths)
        return [
            [0, row, column, river.stage, river.conductance * area[row, column], river.bed]
            for river in self.aquifer.rivers
            for row, column in np.argwhere(self.inside(river))
        ]

    def wells(self, period: int) -> list[tuple[tuple[int, int, int], float, list[float]]]:
        """List each well's cell, rate and concentrations. An idle well keeps its place."""
        found = []
        for well in self.aquifer.wells:
            cell = self.grid.locate(well.x, well.y)
            if cell is None:
                raise InputError(
                    f"The well at x = {well.x:g}, y = {well.y:g} of the aquifer description is off "
                    "the grid. Move it."
                )
            index = (well.layer - 1, *divmod(cell, self.grid.shape[2]))
            if any(tuple(row[:3]) == index for row in self.boundary("fixed-head")):
                raise InputError(
                    f"The well at x = {well.x:g}, y = {well.y:g} of the aquifer description is in "
                    "a fixed-head cell, where MODFLOW ignores it. Move it."
                )
            running = well.periods is None or period in well.periods
            # An idle well's zero keeps the sign of its rate, which shows in the written deck.
            rate = well.rate if running else math.copysign(0.0, well.rate)
            found.append((index, rate, self.by_species(well.concentration)))
        return found

    def boundary(self, kind: SideCondition) -> list[list[Any]]:
        """List the layer, row, column, head and conductance of each cell of a kind of boundary."""
        grid, rows = self.grid, []
        for boundary in (b for b in self.aquifer.boundaries if b.kind == kind):
            along_column = boundary.side in ("west", "east")
            length = grid.row_heights[:, None] if along_column else grid.column_widths
            conductance = (grid.top - grid.bottom) * length * (boundary.conductance or 0)
            on_side = np.zeros(grid.shape, bool)
            on_side[_SIDES[boundary.side]] = True
            rows += [
                [*cell, boundary.head, conductance[tuple(cell)]] for cell in np.argwhere(on_side)
            ]
        return rows

    def starting_head(self) -> np.ndarray:
        levels = [side.head for side in self.aquifer.boundaries]
        start = np.full(self.grid.shape, np.mean(levels + [r.stage for r in self.aquifer.rivers]))
        only_drains = {side.kind for side in self.aquifer.boundaries} == {"drain"}
        if only_drains and self.aquifer.periods[0].steady:
            # A drain that is not yet flowing gives the solver nothing to hold the heads by,
            # so start above any level to which a calibration might raise it.
            start[:] = max(levels) + 100
        for *cell, head, _ in self.boundary("fixed-head"):
            start[tuple(cell)] = head
        return start
