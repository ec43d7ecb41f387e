"""Steady confined flow, discretised as in MODFLOW-2005."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.errors import RunError
from gwcv.simulators.builtin.balance import Balance, Pattern
from gwcv.simulators.builtin.dual import Dual
from gwcv.simulators.builtin.faces import LAYER, ROW, Faces
from gwcv.simulators.builtin.flow_field import Exchange, FlowField


def cell_sizes(thickness: np.ndarray, heights: np.ndarray, widths: np.ndarray) -> np.ndarray:
    sizes = np.array(np.broadcast_arrays(thickness, heights[:, None], widths))
    # Inactive cells often have no thickness, and take part in nothing.
    return np.where(sizes > 0, sizes, 1.0)


class Flow:
    def __init__(self, deck: Mf2005Deck) -> None:
        self.deck = deck
        grid = deck.grid
        sizes = cell_sizes(grid.top - grid.bottom, grid.row_heights, grid.column_widths)
        self.faces = faces = Faces(grid.active, sizes)
        self.pattern = Pattern(faces, [faces.drop])
        self.held = (deck.fixed_head | ~grid.active).ravel()
        self.plan_area = np.outer(grid.row_heights, grid.column_widths).ravel()
        # A face's resistance is that of two half cells in series.
        shape = faces.sizes**2 / (2 * faces.sizes.prod(axis=0))
        column_anisotropy = deck.layers.column_anisotropy.ravel()
        shape[ROW] /= np.where(column_anisotropy > 0, column_anisotropy, 1.0)
        self._level, self._vertical = (
            faces.stencil(
                *((cell, chosen * shape[faces.axis, cell]) for cell in (faces.first, faces.second))
            )
            for chosen in (faces.axis != LAYER, faces.axis == LAYER)
        )

    def fields(self, properties: Mapping[str, Dual]) -> Iterator[FlowField]:
        """Each period's flow in turn."""
        faces, size = self.faces, self.faces.cell_count
        resistivity = properties["conductivity"].power(-1)
        resistance = resistivity.mapped(self._level)
        if self._vertical.nnz:
            resistance += (resistivity * properties["anisotropy"]).mapped(self._vertical)
        conductance = resistance.power(-1)
        nothing = Dual(np.zeros(size))
        matrix = self.pattern.assemble([conductance], nothing, self.held)
        balance = Balance(self.pattern, self.held, nothing, matrix)
        start = Dual(np.where(faces.active, self.deck.layout.starting_head.ravel(), 0.0))
        for period in range(len(self.deck.periods)):
            recharge, recharge_cells = self._recharge(properties, period)
            well_rates, well_cells = self._wells(period)
            inflow = into_cells(recharge, recharge_cells, size) + np.bincount(
                well_cells, well_rates, size
            )
            head, _ = balance.march(start, inflow, np.ones(1), np.zeros(0, int))
            if not np.isfinite(head.value).all():
                raise RunError("the flow equations have no solution for these properties")
            across = conductance * head.mapped(faces.drop)
            fixed = np.flatnonzero(self.deck.fixed_head)
            exchanges = {"CHD": Exchange(fixed, across.mapped(faces.drop.T)[fixed])}
            if self.deck.boundaries.recharge:
                exchanges["RCH"] = Exchange(recharge_cells, recharge)
            if self.deck.boundaries.listed("WEL"):
                exchanges["WEL"] = Exchange(well_cells, Dual(well_rates))
            for step in range(len(self.deck.periods[period].steps)):
                yield FlowField(period, step, head, across, exchanges)

    def _recharge(self, properties: Mapping[str, Dual], period: int) -> tuple[Dual, np.ndarray]:
        if not self.deck.boundaries.recharge:
            return Dual(np.zeros(0)), np.zeros(0, int)
        recharge = self.deck.boundaries.recharge[period]
        rate = Dual(np.zeros(len(recharge.cells)))
        if recharge.rate:
            rate = properties["recharge"][recharge.slots]
        return rate * (self.plan_area * ~self.held[recharge.cells]), recharge.cells

    def _wells(self, period: int) -> tuple[np.ndarray, np.ndarray]:
        if not self.deck.boundaries.listed("WEL"):
            return np.zeros(0), np.zeros(0, int)
        wells = self.deck.boundaries.listed("WEL").periods[period]
        return wells.values[:, 0] * ~self.held[wells.cells], wells.cells


def into_cells(amounts: Dual, cells: np.ndarray, size: int) -> Dual:
    """Add each amount into its cell."""
    count = len(cells)
    return amounts.mapped(
        sparse.csc_array((np.ones(count), cells, np.arange(count + 1)), (size, count))
    )


def is_anchored(deck: Mf2005Deck) -> bool:
    """Whether every connected part of the aquifer has a fixed head, as steady flow needs."""
    faces = Faces(deck.grid.active, np.ones((3, deck.grid.size)))
    _, part = connected_components(faces.drop.T @ faces.drop, directed=False)
    return bool(np.isin(part[faces.active], part[deck.fixed_head.ravel()]).all())
