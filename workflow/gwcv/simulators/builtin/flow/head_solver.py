"""Solve for a change of head: by factors or, where they would grow too large, by iteration."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab

from gwcv.aquifer.connections import Connections, Lattice
from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.lanes import blocks, packed
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.numerics.stencils import at_ends
from gwcv.simulators.protocol import NotCovered

# In the units of `_work`: about a fifth of a second of factorising.
_MOST_WORK = 1e7
# Factorising the coarse grid then costs about as much as a few iterations on the fine one.
_COARSE_WORK_A_CELL = 20
_REDUCTION = 1e-9
_MOST_ITERATIONS = 500

# A solve takes each cell's surplus, as a vector or [cell, direction], and a negligible error.
Solve = Callable[[np.ndarray, float], np.ndarray]


def _work(active: np.ndarray) -> float:
    """Estimate the cost of complete factors, given the active cells of a lattice."""
    least, middle, _ = sorted(active.shape)
    return float(active.sum()) * least * least * middle


def _pattern(links: Connections, complete: bool = True) -> Pattern:
    return Pattern(links, [at_ends(links, 1.0, 0.0), at_ends(links, 0.0, 1.0)], complete)


class HeadSolver:
    """The linear solver for one aquifer's heads.

    Only a lattice has a coarse grid to iterate with, so a mesh is always factorised.
    """

    def __init__(self, links: Connections, active: np.ndarray) -> None:
        self._links, self._coarse = links, None
        lattice = links.lattice
        is_large = lattice and _work(active.reshape(lattice.shape)) > _MOST_WORK
        self._pattern = _pattern(links, complete=not is_large)
        if lattice and is_large:
            self._coarse = _CoarseGrid(active.reshape(lattice.shape), self._pattern)

    def factorised(
        self, by_first: np.ndarray, by_second: np.ndarray, loss: np.ndarray, free: np.ndarray
    ) -> Solve:
        """Prepare to solve with the matrix that `Equations.matrix` describes."""
        links, pattern = self._links, self._pattern
        sides = [Dual(by_first * free[links.first]), Dual(by_second * free[links.second])]
        entries, held = pattern.assemble(sides, Dual(loss), ~free).value, ~free[pattern.order] * 1.0
        if self._coarse:
            solve = self._coarse.iteration(entries, held)
        else:
            factor = kernels.factorise(pattern.rows, entries, held, pattern.factor_rows)
            solve = partial(_substituted, factor, pattern.factor_rows)
        return lambda surplus, small: solve(surplus[pattern.order], small)[pattern.position]


def _substituted(
    factor: np.ndarray, shape: kernels.FactorRows, x: np.ndarray, small: float = 0.0
) -> np.ndarray:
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

    def __init__(self, fine_active: np.ndarray, fine: Pattern) -> None:
        layer, row, column = np.unravel_index(fine.order, fine_active.shape)
        for side in range(2, max(fine_active.shape[1:]) + 2):
            indices = layer, row // side, column // side
            active = np.zeros([index.max() + 1 for index in indices], bool)
            block = np.ravel_multi_index(indices, active.shape)
            active.flat[block[fine_active.ravel()[fine.order]]] = True
            if _work(active) <= _COARSE_WORK_A_CELL * fine_active.sum():
                break
        lattice = Lattice(len(active), *map(np.ones, active.shape[1:]))
        self.fine, self.pattern = fine, _pattern(lattice.connections().among(active.ravel()))
        self.block, self.size = self.pattern.position[block], active.size
        rows, columns = fine.entry_rows, fine.rows[1]
        keys = self.pattern.entry_rows * self.size + self.pattern.rows[1]
        self.entry = np.searchsorted(keys, self.block[rows] * self.size + self.block[columns])
        self.fine_shape = (*fine.rows, np.flatnonzero(rows == columns).astype(np.uint64))

    def iteration(self, entries: np.ndarray, held: np.ndarray) -> Solve:
        """Prepare to solve by BiCGSTAB, with both grids as its preconditioner."""
        pattern, size, free = self.pattern, len(held), 1 - held
        matrix = self.fine.matrix(entries)
        # On the matrix's own pattern, the factors are incomplete.
        rough = kernels.factorise(self.fine.rows, entries, held, self.fine_shape)
        summed = np.bincount(self.entry, entries, len(pattern.rows[1]))
        empty = 1.0 * (np.bincount(self.block, free, self.size) == 0)
        coarse = kernels.factorise(pattern.rows, summed, empty, pattern.factor_rows)

        def estimate(surplus: np.ndarray) -> np.ndarray:
            by_block = np.bincount(self.block, surplus, self.size)
            smooth = _substituted(coarse, pattern.factor_rows, by_block)[self.block] * free
            return smooth + _substituted(rough, self.fine_shape, surplus - matrix @ smooth)

        # With the estimate applied first, the residual that must close is an error of head.
        operator = LinearOperator((size, size), lambda x: estimate(matrix @ x), dtype=float)

        def solve_one(surplus: np.ndarray, small: float) -> np.ndarray:
            right = estimate(surplus)
            if not (scale := np.abs(right).max()) > small:
                return right
            limits = {"rtol": _REDUCTION, "atol": small / scale, "maxiter": _MOST_ITERATIONS}
            change, failed = bicgstab(operator, right / scale, **limits)
            if failed:
                raise NotCovered("the built-in simulator's flow solver does not converge")
            return np.asarray(change * scale)

        # A function that called itself would be a reference cycle, and keep the factors alive.
        def solve(surplus: np.ndarray, small: float) -> np.ndarray:
            if surplus.ndim == 1:
                return solve_one(surplus, small)
            return np.column_stack([solve_one(lane.copy(), small) for lane in surplus.T])

        return solve
