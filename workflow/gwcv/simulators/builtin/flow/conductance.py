"""Flow between cells and from storage, as MODFLOW-2005's LPF, BCF and HFB packages have them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from gwcv.decks.mf2005.block_flow import BlockFlow
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.decks.mf2005.layers import LayerFlow
from gwcv.simulators.builtin.numerics.dual import Dual, into_cells
from gwcv.simulators.builtin.numerics.faces import LAYER, ROW, Faces, cell_sizes


def chosen(where: np.ndarray, this: Dual, otherwise: np.ndarray | float) -> Dual:
    slope = None if this.slope is None else np.where(where[:, None], this.slope, 0.0)
    return Dual(np.where(where, this.value, otherwise), slope)


class Geometry:
    """What no property changes. A face's resistance is that of its parts in series."""

    def __init__(self, deck: Mf2005Deck) -> None:
        grid, layers = deck.grid, deck.layers
        sizes = cell_sizes(grid.top - grid.bottom, grid.row_heights, grid.column_widths)
        self.faces = faces = Faces(grid.active, sizes)
        self.top, self.bottom = grid.top.ravel(), grid.bottom.ravel()
        self.thickness, self.area = faces.sizes[LAYER], faces.sizes[1:].prod(axis=0)
        self.thins, self.converts = (
            np.repeat(kind, grid.plan_size) & faces.active
            for kind in (layers.thins, layers.converts)
        )
        self.has_water_table = bool(self.thins.any())
        self.is_linear = not (self.has_water_table or self.converts.any())
        self.options = layers.options if isinstance(layers, LayerFlow) else frozenset()
        self.by_leakance = isinstance(layers, BlockFlow)
        self.vertical = vertical = faces.axis == LAYER
        self.net_outflow = sparse.csr_array(faces.drop.T)

        half = faces.sizes**2 / (2 * self.area)
        column_anisotropy = layers.column_anisotropy.ravel()
        half[ROW] /= np.where(column_anisotropy > 0, column_anisotropy, 1.0)
        sides = faces.first, faces.second
        self.level = faces.stencil(*((cell, ~vertical * half[faces.axis, cell]) for cell in sides))
        self.upper, self.lower = (
            faces.stencil((cell, vertical / (2 * self.area[cell]))) for cell in sides
        )
        self.beneath = faces.stencil((faces.second, vertical * 1.0))
        self.drains = self.converts & (faces.previous[LAYER] != np.arange(grid.size))
        self.drains &= "NOVFC" not in self.options

        self.passes_vertically = np.isfinite(layers.anisotropy.ravel())
        self.open = ~vertical | self.passes_vertically[faces.first]
        if not self.by_leakance:
            self.open &= ~vertical | self.passes_vertically[faces.second]
        self.bedded = vertical & deck.layout.confining_beds[faces.first // grid.plan_size]
        self.beds = self._bed_resistance(deck)
        self.barriers = self._barrier_resistance(deck)

    def _bed_resistance(self, deck: Mf2005Deck) -> np.ndarray:
        """Under BCF, the half cells beside a bed keep the deck's own K."""
        faces, layers = self.faces, deck.layers
        if not isinstance(layers, LayerFlow):
            own = Dual(layers.conductivity.ravel()).power(-1).value * self.thickness
            return self.bedded * (self.upper @ own + self.lower @ own)
        conductivity = np.ones(deck.grid.shape)
        for layer, values in layers.bed_conductivity.items():
            conductivity[layer] = values
        leakage = (conductivity.ravel() * self.area)[faces.first]
        self.open &= leakage > 0
        thickness = self.bedded * (self.bottom[faces.first] - self.top[faces.second])
        return thickness / np.where(leakage > 0, leakage, 1.0)

    def _barrier_resistance(self, deck: Mf2005Deck) -> np.ndarray | None:
        """For a unit of saturated thickness."""
        faces, barriers = self.faces, deck.boundaries.barriers
        if barriers is None or not faces.count:
            return None
        keys = faces.first * faces.cell_count + faces.second
        wanted, order = barriers.cells @ [faces.cell_count, 1], np.argsort(keys)
        face = order[np.minimum(np.searchsorted(keys[order], wanted), faces.count - 1)]
        inside = keys[face] == wanted
        face, leakance = face[inside], barriers.values[inside]
        self.open[face[leakance == 0]] = False
        width = self.area[faces.first[face]] / faces.sizes[faces.axis[face], faces.first[face]]
        return np.bincount(face, Dual(leakance * width).power(-1).value, faces.count)

    def below_top(self, head: Dual, where: np.ndarray) -> Dual:
        """The head less the top where that is negative, and otherwise zero."""
        return chosen(where & (head.value < self.top), head - self.top, 0.0)

    def saturated(self, head: Dual) -> Dual:
        """BCF's unconfined layer has no top."""
        free = self.thins & ~(self.converts & (head.value >= self.top))
        return chosen(free, head - self.bottom, self.thickness)


class Conductances:
    """The geometry with its properties."""

    def __init__(
        self, geometry: Geometry, properties: Mapping[str, Dual], cells: Mapping[str, np.ndarray]
    ) -> None:
        self.geometry, self._properties, self._cells = geometry, properties, cells
        self._resistivity = properties["conductivity"].power(-1)

    @cached_property
    def _anisotropy(self) -> Dual:
        return chosen(self.geometry.passes_vertically, self._properties["anisotropy"], 1.0)

    @cached_property
    def _leakance_resistance(self) -> Dual:
        shape = self.geometry
        full = (self._resistivity * shape.thickness).mapped(shape.upper + shape.lower)
        halves = full * ~shape.bedded + shape.beds
        return halves * self._anisotropy[shape.faces.first]

    def _vertical_resistance(self, head: Dual | None) -> Dual:
        shape = self.geometry
        if shape.by_leakance:
            return self._leakance_resistance
        resistivity = self._resistivity * self._anisotropy
        upper = lower = resistivity * shape.thickness
        if head and "CONSTANTCV" not in shape.options:
            upper = resistivity * shape.saturated(head)
            if "NOCVCORRECTION" not in shape.options:
                lower = lower * ~(shape.drains & (head.value < shape.top))
        return upper.mapped(shape.upper) + lower.mapped(shape.lower) + shape.beds

    def _conductance(self, head: Dual | None) -> Dual:
        shape = self.geometry
        saturated = shape.saturated(head) if head else Dual(shape.thickness)
        resistance = (self._resistivity * saturated.power(-1)).mapped(shape.level)
        if shape.upper.nnz:
            resistance += self._vertical_resistance(head)
        if shape.barriers is not None:
            wet = chosen(saturated.value < shape.thickness, saturated, shape.thickness)
            mean = (wet[shape.faces.first] + wet[shape.faces.second]) * 0.5
            resistance += mean.power(-1) * shape.barriers
        conductance = resistance.power(-1)
        return conductance if shape.open.all() else conductance * shape.open

    @cached_property
    def _confined_conductance(self) -> Dual:
        return self._conductance(None)

    def conductance(self, head: Dual) -> Dual:
        if self.geometry.has_water_table:
            return self._conductance(head)
        return self._confined_conductance

    def across_faces(self, head: Dual) -> Dual:
        shape = self.geometry
        drop = head.mapped(shape.faces.drop)
        if not shape.is_linear and shape.beneath.nnz:
            # Water falls no faster into a cell whose head is below its top.
            drop += shape.below_top(head, shape.drains).mapped(shape.beneath)
        return self.conductance(head) * drop

    @cached_property
    def _capacities(self) -> tuple[Dual, Dual]:
        """The volume stored for each unit of head above the top, and how much more below it."""
        shape, size = self.geometry, self.geometry.faces.cell_count
        elastic, drained = (
            into_cells(self._properties[name], self._cells[name], size)
            if name in self._cells
            else Dual(np.zeros(size))
            for name in ("specific_storage", "specific_yield")
        )
        above = (elastic * shape.thickness + drained * ~shape.converts) * shape.area
        return above, drained * shape.area - above

    def released(self, before: Dual, head: Dual) -> Dual:
        """The volume that leaves storage."""
        shape, (above, extra) = self.geometry, self._capacities
        volume = above * (before - head)
        if not shape.is_linear:
            emptied = shape.below_top(before, shape.converts)
            volume += extra * (emptied - shape.below_top(head, shape.converts))
        return volume
