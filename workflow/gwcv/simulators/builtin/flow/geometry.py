"""The parts of the flow equations that no property changes."""

import numpy as np
from scipy import sparse

from gwcv.aquifer.cells import Averaging
from gwcv.aquifer.dual import Dual
from gwcv.aquifer.model import Aquifer
from gwcv.simulators.builtin.numerics.stencils import EndSum


class FlowGeometry:
    """The constant operators and resistances of an aquifer's connections.

    Water passes only along the `open` connections. The resistance of each is that of its parts in
    series: two half cells, any confining bed and any barrier. `halves` turns the cells'
    resistivities into the resistances of the halves. If it `has_three_sets`, it takes them end to
    end: sideways, as the upper cell and as the lower one. It leaves out the connections that have a
    leakance, and the `averaged` ones, which take another mean or are staggered. `turned` holds the
    resistivity along each connection over that along the main direction, as [end, connection].
    """

    def __init__(self, aquifer: Aquifer) -> None:
        self.cells, self.rules = cells, rules = aquifer.cells, aquifer.rules
        self.connections = links = aquifer.connections
        self.thickness = cells.thickness * cells.conducting
        self.thins, self.converts = cells.thins & cells.active, cells.converts & cells.active
        self.has_water_table = bool(self.thins.any())
        self.is_linear = not (self.has_water_table or self.converts.any())
        self.ends = np.array([links.first, links.second])
        self.drop = EndSum(self.ends, np.outer([1.0, -1.0], np.ones(len(links))), len(cells))
        self.net_outflow = sparse.csr_array(self.drop.matrix.T)

        ratio = np.where(cells.horizontal_anisotropy > 0, cells.horizontal_anisotropy, 1.0)
        angle = 0.0 if links.angle is None else links.angle
        across = np.sin(angle - cells.main_direction[self.ends]) ** 2
        self.turned = 1 - across + across / ratio[self.ends]
        is_averaged = ~links.vertical & (cells.averaging[links.first] != Averaging.HARMONIC)
        if links.staggered is not None:
            is_averaged |= links.staggered
        self.averaged = np.flatnonzero(is_averaged)
        self.is_layered = bool(links.vertical.any())
        half = np.tile(links.vertical / (2 * links.width), (2, 1))
        self.vertical_halves = EndSum(self.ends, half, len(cells))
        sideways = links.lengths / links.width * self.turned * ~is_averaged
        self.has_three_sets = self.is_layered and not rules.by_leakance
        if self.has_three_sets:
            places = self.ends + np.outer([1, 2], links.vertical) * len(cells)
            self.halves = EndSum(places, sideways + half, 3 * len(cells))
        else:
            self.halves = EndSum(self.ends, sideways, len(cells))

        # Water falls freely to a `landing` once the lower cell's head is below the `brink`.
        self._drains = self.thins if rules.perches else self.converts
        falls = links.vertical & self._drains[links.second] & rules.limits_falling
        self.brink = np.where(falls, cells.top[links.second], -np.inf)
        self.landing = cells.bottom[links.first] if rules.perches else cells.top[links.second]

        passes = self.passes_vertically = np.isfinite(aquifer.properties["anisotropy"].values)
        self.open = ~links.vertical | passes[links.first] & (
            rules.by_leakance | passes[links.second]
        )
        if links.staggered is not None:
            overlap = cells.top[self.ends].min(axis=0) - cells.bottom[self.ends].max(axis=0)
            self.open &= ~links.staggered | (overlap > 0)
        self.bedded = links.vertical & cells.bedded[links.first]
        self.beds = self._bed_resistance(aquifer)
        self.has_beds = bool(self.beds.any())
        self.barriers = self._barrier_resistance(aquifer)
        self.has_closed = not self.open.all()

    def _bed_resistance(self, aquifer: Aquifer) -> np.ndarray:
        cells, links = self.cells, self.connections
        if self.rules.by_leakance:
            # A leakance across a bed includes the half cells, at the model's own conductivity.
            own = Dual(aquifer.properties["conductivity"].values).power(-1) * self.thickness
            return self.bedded * self.vertical_halves(own).value
        leakage = np.where(self.bedded, cells.bed_conductivity[links.first] * links.width, 1.0)
        self.open &= leakage > 0
        thickness = self.bedded * (cells.bottom[links.first] - cells.top[links.second])
        return thickness / np.where(leakage > 0, leakage, 1.0)

    def _barrier_resistance(self, aquifer: Aquifer) -> EndSum | None:
        """Return the operator from the cells' wet thicknesses to the barriers' conductances."""
        links, barriers = self.connections, aquifer.barriers
        if barriers is None or not len(links):
            return None
        link = links.between(barriers.pairs)
        link, leakance = link[link >= 0], barriers.leakance[link >= 0]
        self.open[link[leakance == 0]] = False
        resistance = np.bincount(
            link, Dual(leakance * links.width[link]).power(-1).value, len(links)
        )
        half = Dual(2.0 * resistance).power(-1).value
        return EndSum(self.ends, np.tile(half, (2, 1)), links.cell_count)

    def drained(self, head: np.ndarray) -> np.ndarray:
        """Mark the cells into which water from above falls freely."""
        return self._drains & (head < self.cells.top)

    def saturated(self, head: Dual) -> Dual:
        """Return each cell's saturated thickness. Only a cell that converts has a top."""
        unconfined = self.thins & ~(self.converts & (head.value >= self.cells.top))
        return (head - self.cells.bottom).where(unconfined, self.thickness)
