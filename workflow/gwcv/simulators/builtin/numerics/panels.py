"""Take many time steps with one LU factor, finding eight unknowns at a time in the vector lanes.

The factor's rows are taken in groups of eight. A panel is one column of a group, with a lane for
each row. Once the group's own triangle is inverted and multiplied in, its unknowns are a plain sum
of panels, each times one known number. That is quicker than substituting row by row.
"""

from typing import Any

import numpy as np

from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.lanes import NARROW, load, numbers, packed, store, zeros


class Panels:
    """The places of the panels: those of L's groups in order, and then U's from the last group.

    Each group's panels end with the eight of its own triangle.
    """

    def __init__(self, shape: kernels.FactorRows) -> None:
        starts, column = shape[0].astype(int), shape[1].astype(int)
        row = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        count = -(-(len(starts) - 1) // NARROW)
        size, own = count * NARROW, np.append(np.arange(count), np.arange(count)[::-1])
        group = np.where(column < row, row // NARROW, 2 * count - 1 - row // NARROW)
        # In the order of these keys, a group's own columns come after all its others.
        keys = (2 * group + (column // NARROW == row // NARROW)) * size + column
        triangles = ((2 * np.arange(2 * count) + 1) * size + own * NARROW)[:, None] + range(NARROW)
        kept, panel = np.unique(np.append(keys, triangles), return_inverse=True)
        self._slots = panel[: len(keys)] * NARROW + row % NARROW
        self._diagonals = panel[len(keys) :].reshape(-1, NARROW) * NARROW + range(NARROW)
        firsts = np.searchsorted(kept, 2 * size * np.arange(2 * count + 1)).astype(np.uint64)
        self._layout = firsts, (kept % size).astype(np.uint32), own.astype(np.uint32)

    def advance(
        self,
        rows: kernels.Rows,
        factor: np.ndarray,
        rate: np.ndarray,
        explicit: np.ndarray,
        source: np.ndarray,
        states: np.ndarray,
    ) -> None:
        """Fill each later row of `states` with a further step, as `kernels.advance` does."""
        firsts, columns, own = self._layout
        panels, groups = zeros(len(columns), NARROW), zeros(len(own) // 2, NARROW)
        flat = panels.view(float)
        flat[self._diagonals] = 1
        flat[self._slots] = factor
        _invert(firsts, panels, numbers(panels), packed(np.eye(NARROW)), zeros(NARROW, NARROW))
        vectors = source, states, groups, groups.view(float)
        _advance(rows, self._layout, panels, rate, explicit, *vectors)


@compiled
def _invert(firsts: np.ndarray, panels: Any, by_lane: np.ndarray, units: Any, inverse: Any) -> None:
    """Multiply each group's panels by the inverse of its triangle, whose diagonal is reciprocal."""
    zero = load(units, 0) * 0.0
    for group in range(len(firsts) - 1):
        triangle = np.int64(firsts[group + 1]) - NARROW
        for c in range(NARROW):
            store(inverse, c, zero)
        for n in range(NARROW):
            c = NARROW - 1 - n if 2 * group < len(firsts) - 1 else n
            found = load(units, c)
            for r in range(NARROW):
                found = found - load(inverse, r) * by_lane[triangle + c, r]
            store(inverse, c, found * by_lane[triangle + c, c])
        for k in range(np.int64(firsts[group]), triangle):
            found = zero
            for r in range(NARROW):
                found = found - load(inverse, r) * by_lane[k, r]
            store(panels, k, found)
        for c in range(NARROW):
            store(panels, triangle + c, load(inverse, c))


@compiled
def _advance(
    rows: kernels.Rows,
    layout: tuple[np.ndarray, ...],
    panels: Any,
    rate: np.ndarray,
    explicit: np.ndarray,
    source: np.ndarray,
    states: np.ndarray,
    groups: Any,
    x: np.ndarray,
) -> None:
    """Take the steps. `groups` is the same memory as `x`, eight unknowns to an item."""
    firsts, columns, own = layout
    zero = load(groups, 0) * 0.0
    for step in range(1, len(states)):
        kernels.carry(rows, rate, explicit, states[step - 1], x)
        for i in range(len(source)):
            x[i] += source[i]
        for group in range(len(own)):
            # With four sums, no term waits for the one before.
            a = b = c = d = zero
            for k in range(load(firsts, group), load(firsts, group + 1)):
                a, b, c, d = b, c, d, a + load(panels, k) * load(x, load(columns, k))
            store(groups, load(own, group), (a + b) + (c + d))
        for i in range(len(source)):
            states[step, i] = x[i]
