"""Solve for a change of head: by factors or, where they would grow too large, by iteration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab

from gwcv.aquifer.connections import Connections
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.lanes import blocks, packed
from gwcv.simulators.builtin.numerics.pattern import Places
from gwcv.simulators.protocol import NotCovered

# In the units of `_work`: about a fifth of a second of factorising.
_MOST_WORK = 1e7
# Factorising the coarse grid then costs about as much as a few iterations on the fine one.
_COARSE_WORK_A_CELL = 20
_MOST_ITERATIONS = 500

# A solve takes a surplus, the reduction of the error, and a negligible error.
Solve = Callable[[np.ndarray, float, float], np.ndarray]


def _work(active: np.ndarray) -> float:
    """Estimate the cost of complete factors, given the active cells of a lattice."""
    least, middle, _ = sorted(active.shape)
    return float(active.sum()) * least * least * middle


@dataclass(frozen=True)
class PreparedMatrix:
    """A matrix that is ready to be solved with. It never changes, so threads may share it."""

    _places: Places
    _solve: Solve

    def solve(self, surplus: np.ndarray, reduction: float, small: float) -> np.ndarray:
        """Return the change that meets a surplus, which is a vector or [unknown, direction].

        Its error is below `reduction` times its size, or below `small` in units of head.
        """
        places = self._places
        return self._solve(surplus[places.order], reduction, small)[places.position]


class HeadSolver:
    """The linear solver for one aquifer's heads.

    The matrix has entries at these `rows` and `columns`, which include each diagonal. Entries at
    one place add up. Unknowns after the cells of `links` belong to streams, lakes and wells.
    """

    def __init__(
        self, size: int, rows: np.ndarray, columns: np.ndarray, links: Connections
    ) -> None:
        lattice, active = links.lattice, np.zeros(links.cell_count, bool)
        active[links.first] = active[links.second] = True
        self._coarse = None
        if lattice and size == len(active) and _work(active.reshape(lattice.shape)) > _MOST_WORK:
            self._places = Places(size, rows, columns, np.arange(size))
            self._coarse = _CoarseGrid(active.reshape(lattice.shape), self._places)
        else:
            self._places = Places(size, rows, columns)

    def prepared(
        self, values: np.ndarray, held: np.ndarray, earlier: PreparedMatrix | None = None
    ) -> PreparedMatrix:
        """Prepare to solve with these entries. The `held` unknowns keep their values.

        The work done for a similar, `earlier` matrix is used again where that is cheaper.
        """
        places = self._places
        held = held[places.order]
        entries = np.bincount(places.entry, values) * ~(
            held[places.entry_rows] | held[places.rows[1]]
        )
        if self._coarse:
            return PreparedMatrix(places, self._coarse.iteration(entries, 1.0 * held))
        shape = places.factor_rows
        factor = kernels.factorise(places.rows, entries, 1.0 * held, shape)
        return PreparedMatrix(places, lambda x, *_: _substituted(factor, shape, x))


def _substituted(factor: np.ndarray, shape: kernels.FactorRows, x: np.ndarray) -> np.ndarray:
    """Solve with the factors. The answer overwrites `x`."""
    if x.ndim == 1:
        kernels.solve(factor, shape, x)
        return x
    for block in blocks(x.shape[1]):
        lanes = packed(x[:, block])
        kernels.solve(factor, shape, lanes)
        x[:, block] = lanes["lanes"][:, : block.stop - block.start]
    return x


class _CoarseGrid:
    """A grid of square blocks of each layer's cells, which carries the smooth part of a change.

    Incomplete factors of the fine grid alone would take hundreds of iterations to find that part.
    """

    def __init__(self, fine_active: np.ndarray, fine: Places) -> None:
        layer, row, column = np.unravel_index(fine.order, fine_active.shape)
        for side in range(2, max(fine_active.shape[1:]) + 2):
            indices = layer, row // side, column // side
            active = np.zeros([index.max() + 1 for index in indices], bool)
            block = np.ravel_multi_index(indices, active.shape)
            active.flat[block[fine_active.ravel()[fine.order]]] = True
            if _work(active) <= _COARSE_WORK_A_CELL * fine_active.sum():
                break
        rows, columns = fine.entry_rows, fine.rows[1]
        self.fine, self.pattern = fine, Places(active.size, block[rows], block[columns])
        self.block, self.size = self.pattern.position[block], active.size
        self.fine_shape = (*fine.rows, np.flatnonzero(rows == columns).astype(np.uint64))

    def iteration(self, entries: np.ndarray, held: np.ndarray) -> Solve:
        """Prepare to solve by BiCGSTAB, with both grids as its preconditioner."""
        pattern, size, free = self.pattern, len(held), 1 - held
        matrix = self.fine.matrix(entries)
        # On the matrix's own pattern, the factors are incomplete.
        rough = kernels.factorise(self.fine.rows, entries, held, self.fine_shape)
        summed = np.bincount(pattern.entry, entries, len(pattern.rows[1]))
        empty = 1.0 * (np.bincount(self.block, free, self.size) == 0)
        coarse = kernels.factorise(pattern.rows, summed, empty, pattern.factor_rows)

        def estimate(surplus: np.ndarray) -> np.ndarray:
            by_block = np.bincount(self.block, surplus, self.size)
            smooth = _substituted(coarse, pattern.factor_rows, by_block)[self.block] * free
            return smooth + _substituted(rough, self.fine_shape, surplus - matrix @ smooth)

        # With the estimate applied first, the residual that must close is an error of head.
        operator = LinearOperator((size, size), lambda x: estimate(matrix @ x), dtype=float)

        def solve_one(surplus: np.ndarray, reduction: float, small: float) -> np.ndarray:
            right = estimate(surplus)
            if not (scale := np.abs(right).max()) > small:
                return right
            limits = {"rtol": reduction, "atol": small / scale, "maxiter": _MOST_ITERATIONS}
            change, failed = bicgstab(operator, right / scale, **limits)
            if failed:
                raise NotCovered("the built-in simulator's flow solver does not converge")
            return np.asarray(change * scale)

        # A function that called itself would be a reference cycle, and keep the factors alive.
        def solve(surplus: np.ndarray, reduction: float, small: float) -> np.ndarray:
            if surplus.ndim == 1:
                return solve_one(surplus, reduction, small)
            return np.column_stack([solve_one(lane.copy(), reduction, small) for lane in surplus.T])

        return solve
