"""The numbering of an aquifer's unknowns, and the places of the entries in their matrix."""

from collections.abc import Iterator

import numpy as np

from gwcv.aquifer.boundaries import Boundary, WaterBody
from gwcv.aquifer.deep_wells import DeepWells, MultiNodeWells
from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.lakes import Lakes
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.streams import Stream
from gwcv.simulators.builtin.flow.bodies import BodyTerm
from gwcv.simulators.builtin.flow.deep_wells import DeepWellTerm, MultiNodeWellTerm
from gwcv.simulators.builtin.flow.head_solver import HeadSolver, PreparedMatrix
from gwcv.simulators.builtin.flow.lakes import LakeTerm
from gwcv.simulators.builtin.flow.step import BoundaryTerm, Linearised, PlacedBody, Stresses
from gwcv.simulators.builtin.flow.streams import StreamTerm
from gwcv.simulators.builtin.numerics.kernels import summed
from gwcv.simulators.builtin.numerics.tally import Tally

# The equations of each type of water body.
_TERMS: dict[type, type[BodyTerm]] = {
    DeepWells: DeepWellTerm,
    MultiNodeWells: MultiNodeWellTerm,
    Lakes: LakeTerm,
    Stream: StreamTerm,
}


class Unknowns:
    """The layout that all the runs of one aquifer share.

    `start` is the state at time zero. The matrix has a place for each connection and each cell, and
    for each coupling that a boundary makes at any time.
    """

    def __init__(self, aquifer: Aquifer) -> None:
        self._aquifer, cells, links = aquifer, aquifer.cells, aquifer.connections
        starts, self._own = [np.where(cells.active, cells.starting_head, 0.0)], {}
        for label, (first, *_) in aquifer.boundaries.items():
            if isinstance(first, WaterBody):
                count = sum(map(len, starts))
                self._own[label] = slice(count, count + len(first.start))
                starts.append(first.start)
        self.start = np.concatenate(starts).astype(float)
        size, own = len(self.start), np.arange(len(cells))
        keys = dict(self._coupled())
        diagonal = np.arange(len(cells), size) * (size + 1)
        couplings = np.unique(np.concatenate([diagonal, *keys.values()]))
        self._couplings, self._coupled_ends = len(couplings), np.divmod(couplings, size)
        self._slots = {boundary: np.searchsorted(couplings, key) for boundary, key in keys.items()}
        rows = np.concatenate([links.first, links.second, own, couplings // size])
        columns = np.concatenate([links.second, links.first, own, couplings % size])
        self._solver = HeadSolver(size, rows, columns, len(cells))

    def _coupled(self) -> Iterator[tuple[tuple[str, int, int], np.ndarray]]:
        """Yield the keys of a boundary's couplings, under its label, period and step."""
        size = len(self.start)
        for label, periods in self._aquifer.boundaries.items():
            for n, first in enumerate(periods):
                for step, boundary in enumerate((first, *first.later)):
                    if isinstance(boundary, WaterBody):
                        unknown = np.append(boundary.cells, np.arange(size)[self._own[label]])
                        rows, columns = _TERMS[type(boundary)].couplings(boundary)
                        yield (label, n, step), unknown[rows] * size + unknown[columns]
                    elif isinstance(boundary, Boundary) and boundary.sensed is not boundary.cells:
                        yield (label, n, step), boundary.cells * size + boundary.sensed

    def stresses(
        self, period: int, step: int, properties: Duals, free: np.ndarray, earlier: Stresses | None
    ) -> Stresses:
        """Return the boundaries of one step, with one run's properties.

        Those that do not change within the period are taken from an `earlier` step of it.
        """
        terms, bodies, area = {}, {}, self._aquifer.cells.area
        for label, periods in self._aquifer.boundaries.items():
            if earlier and label in earlier.terms and not periods[period].later:
                terms[label] = earlier.terms[label]
                continue
            own_step = step if periods[period].later else 0
            boundary = periods[period].later[step - 1] if own_step else periods[period]
            slots = self._slots.get((label, period, own_step))
            if isinstance(boundary, Boundary):
                terms[label] = BoundaryTerm(boundary, properties, area, free, slots)
            else:
                term = _TERMS[type(boundary)](boundary, properties, free[boundary.cells])
                bodies[label] = PlacedBody(
                    term, boundary.cells, self._own[label], np.asarray(slots)
                )
        return Stresses(terms, bodies, free, self._couplings)

    def prepared(
        self,
        matrix: Linearised,
        free: np.ndarray,
        earlier: PreparedMatrix | None,
        uses: int,
        slope_error: float,
    ) -> PreparedMatrix:
        """Prepare to solve with this matrix, as `HeadSolver.prepared` explains."""
        links, size = self._aquifer.connections, len(free)
        diagonal = matrix.loss + summed(links.first, matrix.by_first, size)
        diagonal -= summed(links.second, matrix.by_second, size)
        entries = np.concatenate([matrix.by_second, -matrix.by_first, diagonal, matrix.couplings])
        return self._solver.prepared(entries, self.held(free), earlier, uses, slope_error)

    def pull(self, matrix: Linearised, cells: np.ndarray, levels: Dual, gains: Tally) -> None:
        """Add to the slopes of the `gains` what the `levels` of these fixed cells cause."""
        links, place = self._aquifer.connections, np.full(len(self.start), -1)
        place[cells] = np.arange(len(cells))
        for rows, columns, entries, sign in (
            (links.first, links.second, matrix.by_second, -1.0),
            (links.second, links.first, matrix.by_first, 1.0),
            (*self._coupled_ends, matrix.couplings, -1.0),
        ):
            felt = np.flatnonzero((place >= 0)[columns])
            gains.follow(levels[place[columns[felt]]], sign * entries[felt], rows[felt])

    def held(self, free: np.ndarray) -> np.ndarray:
        """Mark the unknowns that are not solved for, given the cells that are."""
        held = np.zeros(len(self.start), bool)
        held[: len(free)] = ~free
        return held
