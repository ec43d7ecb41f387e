"""Explicit third-order advection with the ULTIMATE limiter: MT3DMS's TVD scheme.

A face's concentration is a quadratic through the cells around it, averaged over the water that
crosses in one step, then limited so that it makes no new extreme. The scheme needs a lattice.
"""

from typing import Any, NamedTuple

import numpy as np

from gwcv.aquifer.connections import COLUMN, LAYER, ROW
from gwcv.aquifer.dual import Dual, joined
from gwcv.simulators.builtin.numerics.compiling import compiled, small
from gwcv.simulators.builtin.numerics.jets import plain, put, take
from gwcv.simulators.builtin.numerics.lanes import packed
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.transport.geometry import Faces
from gwcv.simulators.builtin.transport.seepage import Seepage


class Neighbours(NamedTuple):
    """The cells around each face, numbered in the pattern's order.

    A table by axis has cell n's entry at 3 n + axis.
    `before` and `after` give the cell itself where that neighbour is inactive or off the grid,
    so that the difference vanishes. `corner` has two cells for each face, or -1.
    """

    axis: np.ndarray
    first: np.ndarray
    second: np.ndarray
    before: np.ndarray
    after: np.ndarray
    corner: np.ndarray
    extends: np.ndarray


class AdvectionTerms(NamedTuple):
    """The coefficients of the scheme.

    The first four are by cell and axis, `velocity` is by face and axis, the next three are by
    face, and `per_storage` is by cell.
    """

    gap: Any
    per_gap: Any
    per_next_gap: Any
    per_size: Any
    velocity: Any
    share: Any
    crossing_time: Any
    flow: Any
    per_storage: Any


def neighbours(faces: Faces, pattern: Pattern) -> Neighbours:
    """Make the tables through which the compiled loop finds the cells around each face."""
    links, axes = faces.links, faces.axes
    position, active, own = pattern.position, faces.active, np.arange(links.cell_count)
    before, after = (
        position[np.where(active[side], side, own)].T[pattern.order].ravel()
        for side in (axes.previous, axes.next)
    )
    # The pair of cells whose difference MT3DMS takes for the twist between the sideways axes.
    axis, previous = axes.axis, axes.previous
    near = previous[(axis + 1) % 3, links.second]
    far = previous[np.where(axis == COLUMN, COLUMN, (axis + 2) % 3), near]
    corner = np.where(active[near] & active[far], position[np.array([near, far])], -1).T.ravel()
    tables = (axis, position[links.first], position[links.second], before, after, corner)
    return Neighbours(*(t.astype(np.int32) for t in (*tables, np.array(axes.shape) > 1)))


def face_terms(seepage: Seepage, pattern: Pattern) -> list[Dual]:
    """Return all the `AdvectionTerms` but the storage, which belongs to a species."""
    cells, links, axes = seepage.cells, seepage.faces.links, seepage.faces.axes
    count, offsets = links.cell_count, links.cell_count * np.arange(3)[:, None]
    by_cell = (offsets + pattern.order).T.ravel()
    gap, next_gap = (
        ((cells.sizes + cells.sizes[(offsets + side).ravel()]) * 0.5)[by_cell]
        for side in (axes.previous, axes.next)
    )
    per_porosity = cells.between(seepage.porosity).power(-1)
    speeds = [part * per_porosity for part in (seepage.normal, *seepage.sideways)]
    slots = np.full((len(links), 3), len(speeds) * len(links))
    for n, axis in enumerate([axes.axis, *axes.across]):
        slots[np.arange(len(links)), axis] = n * len(links) + np.arange(len(links))
    # MT3DMS carries the discharge through the first cell's own cross-section.
    section = cells.volume[links.first] * cells.sizes[axes.axis * count + links.first].power(-1)
    return [
        gap,
        *(_reciprocal(lengths) for lengths in (gap, next_gap, cells.sizes[by_cell])),
        joined([*speeds, Dual(np.zeros(1))])[slots.ravel()],
        cells.share,
        cells.distance * (speeds[0] * np.sign(speeds[0].value)).power(-1),
        seepage.normal * section,
    ]


def _reciprocal(lengths: Dual) -> Dual:
    sign = np.sign(lengths.value)
    return (lengths * sign).power(-1) * sign


class Ultimate:
    """One species' advection in one flow field, on vectors in the pattern's order."""

    def __init__(self, around: Neighbours, terms: list[Dual]) -> None:
        self._around, self._terms = around, terms
        self._values = AdvectionTerms(*(term.value for term in terms))
        self._jets: dict[int, AdvectionTerms] = {}
        self.lanes = max((t.slope.shape[1] for t in terms if t.slope is not None), default=0)

    def carried(self, state: np.ndarray, length: float) -> np.ndarray:
        """Return the concentrations after one step of this length."""
        moved = state.copy()
        _advect(self._around, self._values, length, state, moved)
        return moved

    def carried_slopes(
        self, state: np.ndarray, slopes: np.ndarray, length: float, block: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the concentrations after one step, and one block of their slopes."""
        if block.start not in self._jets:
            width = block.stop - block.start
            self._jets[block.start] = AdvectionTerms(
                *(
                    (term.value, packed(np.broadcast_to(along, (len(term.value), width))))
                    for term in self._terms
                    for along in [0.0 if term.slope is None else term.slope[:, block]]
                )
            )
        moved = state.copy(), slopes.copy()
        _advect(self._around, self._jets[block.start], length, (state, slopes), moved)
        return moved


@small
def _slopes(around: Any, terms: Any, state: Any, cell: int, axis: int, second: int) -> Any:
    """Return the gradients behind a cell and ahead of it, on the `second` cell's spacing."""
    here, mine, spacing = take(state, cell), 3 * cell + axis, 3 * second + axis
    behind = (here - take(state, _entry(around.before, mine))) * take(terms.per_gap, spacing)
    ahead = take(state, _entry(around.after, mine)) - here
    return behind, ahead * take(terms.per_next_gap, spacing)


@small
def _entry(table: Any, index: int) -> int:
    return np.int64(table[np.uint64(index)])  # type: ignore[return-value]


@small
def _corner_twist(around: Any, terms: Any, state: Any, face: int, gradient: Any) -> Any:
    axis, place = _entry(around.axis, face), 3 * _entry(around.second, face)
    near, far = _entry(around.corner, 2 * face), _entry(around.corner, 2 * face + 1)
    beside = (take(state, near) - take(state, far)) * take(terms.per_gap, place + (axis + 2) % 3)
    return (gradient - beside) * take(terms.per_gap, place + (axis + 1) % 3)


@small
def _estimate(around: Any, terms: Any, length: float, state: Any, face: int, forward: bool) -> Any:
    axis = _entry(around.axis, face)
    first, second = _entry(around.first, face), _entry(around.second, face)
    upstream = first if forward else second
    gap, per_gap = take(terms.gap, 3 * second + axis), take(terms.per_gap, 3 * second + axis)
    travel = take(terms.velocity, 3 * face + axis) * length
    rise = take(state, second) - take(state, first)
    behind, ahead = _slopes(around, terms, state, upstream, axis, upstream)
    curvature = (ahead - behind) * take(terms.per_size, 3 * upstream + axis)
    value = take(state, second) - rise * (take(terms.share, face) + travel * per_gap * 0.5)
    value = value - (gap * gap - travel * travel) * curvature * (1 / 6)
    has_corner = _entry(around.corner, 2 * face) >= 0
    for side in ((axis + 1) % 3, (axis + 2) % 3):
        if not _entry(around.extends, side):
            continue
        drift = take(terms.velocity, 3 * face + side) * length
        near = _slopes(around, terms, state, first, side, second)
        far = _slopes(around, terms, state, second, side, second)
        behind, ahead = near if forward else far
        gradient, twist = (
            (behind, far[0] - near[0]) if plain(drift) > 0 else (ahead, far[1] - near[1])
        )
        twist = twist * per_gap
        # MT3DMS's twists differ by axis: between layers, the corner's replaces the one along rows.
        if has_corner and axis == LAYER and side == ROW:
            other = _slopes(around, terms, state, upstream, COLUMN, second)
            upwind = other[0] if plain(take(terms.velocity, 3 * face + COLUMN)) > 0 else other[1]
            twist = _corner_twist(around, terms, state, face, upwind)
        elif has_corner and axis != LAYER and side == (axis + 2) % 3:
            other_drift = take(terms.velocity, 3 * face + (axis + 1) % 3) * (length / 3)
            value = value + drift * other_drift * _corner_twist(around, terms, state, face, far[0])
        curvature = (ahead - behind) * take(terms.per_size, 3 * second + side)
        bend = (drift * (1 / 6) - take(terms.gap, 3 * second + side) * 0.25) * curvature
        value = value + drift * (bend + (travel * (1 / 3) - gap * 0.25) * twist - gradient * 0.5)
    return value


@compiled
def _advect(around: Any, terms: Any, length: float, state: Any, moved: Any) -> None:
    """Add one step's advection of `state` to `moved`."""
    per_length = 1 / length
    for face in range(len(around.axis)):
        axis = _entry(around.axis, face)
        first, second = _entry(around.first, face), _entry(around.second, face)
        flow = take(terms.flow, face)
        forward = plain(flow) > 0
        value = upstream = take(state, first if forward else second)
        downstream = take(state, second if forward else first)
        if forward:
            beyond = take(state, _entry(around.before, 3 * first + axis))
        else:
            beyond = take(state, _entry(around.after, 3 * second + axis))
        sense = np.sign(plain(upstream) - plain(beyond))
        if sense != 0 and sense * (plain(downstream) - plain(upstream)) >= 0 and plain(flow) != 0:
            # Any more than this would empty the upstream cell past its own neighbour.
            limit = beyond + (upstream - beyond) * take(terms.crossing_time, face) * per_length
            if sense * plain(limit) > sense * plain(downstream):
                limit = downstream
            value = _estimate(around, terms, length, state, face, forward)
            if sense * plain(value) < sense * plain(upstream):
                value = upstream
            if sense * plain(value) > sense * plain(limit):
                value = limit
        mass = value * flow * length
        put(moved, first, take(moved, first) - mass * take(terms.per_storage, first))
        put(moved, second, take(moved, second) + mass * take(terms.per_storage, second))
