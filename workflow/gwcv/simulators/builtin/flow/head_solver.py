"""Solve for a change of head: by factors or, where they would grow too large, by iteration."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab

from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.dual import Dual
from gwcv.simulators.builtin.numerics.faces import Faces
from gwcv.simulators.builtin.numerics.lanes import blocks, packed
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.protocol import NotCovered

# In the units of `_work`: about a fifth of a second of factorising.
_MOST_WORK = 1e7
# Factorising the coarse grid then costs about as much as a few iterations on the fine one.
_COARSE_WORK_A_CELL = 20
_REDUCTION = 1e-9
_MOST_ITERATIONS = 500

# Takes each cell's surplus, as a vector or as [cell, direction], and an error that is negligible.
Solve = Callable[[np.ndarray, float], np.ndarray]


def _work(active: np.ndarray) -> float:
    """Proportional to the cost of complete factors."""
    least, middle, _ = sorted(active.shape)
    return float(active.sum()) * least * least * middle


def _pattern(faces: Faces, complete: bool = True) -> Pattern:
    sides = [faces.stencil((cell, 1.0)) for cell in (faces.first, faces.second)]
    return Pattern(faces, sides, complete)


class HeadSolver:
    def __init__(self, faces: Faces) -> None:
        self.faces = faces
        direct = _work(faces.active.reshape(faces.shape)) <= _MOST_WORK
        self.pattern = _pattern(faces, direct)
        self._coarse = None if direct else _CoarseGrid(faces, self.pattern)

    def factorised(
        self, by_first: np.ndarray, by_second: np.ndarray, loss: np.ndarray, free: np.ndarray
    ) -> Solve:
        """Given how each face's flow follows its two heads, and each cell's loss its own."""
        faces, pattern = self.faces, self.pattern
        sides = [Dual(by_first * free[faces.first]), Dual(by_second * free[faces.second])]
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
    """Overwrites `x`."""
    if x.ndim == 1:
        kernels.solve(factor, shape, x)
        return x
    for block in blocks(x.shape[1]):
        lanes = packed(x[:, block])
        kernels.solve(factor, shape, lanes)
        x[:, block] = lanes["lanes"][:, : block.stop - block.start]
    return x


def _entry_rows(pattern: Pattern) -> np.ndarray:
    return pattern.position[pattern.entry_cells]


class _CoarseGrid:
    """Square blocks of each layer's cells. They carry the smooth part of a change of head, which
    incomplete factors of the fine grid alone would take hundreds of iterations to find.
    """

    def __init__(self, faces: Faces, fine: Pattern) -> None:
        layer, row, column = np.unravel_index(fine.order, faces.shape)
        for side in range(2, max(faces.shape[1:]) + 2):
            indices = layer, row // side, column // side
            active = np.zeros([index.max() + 1 for index in indices], bool)
            block = np.ravel_multi_index(indices, active.shape)
            active.flat[block[faces.active[fine.order]]] = True
            if _work(active) <= _COARSE_WORK_A_CELL * faces.active.sum():
                break
        self.fine, self.pattern = fine, _pattern(Faces(active, np.ones((3, active.size))))
        self.block, self.size = self.pattern.position[block], active.size
        rows, columns = _entry_rows(fine), fine.rows[1]
        keys = _entry_rows(self.pattern) * self.size + self.pattern.rows[1]
        self.entry = np.searchsorted(keys, self.block[rows] * self.size + self.block[columns])
        self.fine_shape = (*fine.rows, np.flatnonzero(rows == columns).astype(np.uint64))

    def iteration(self, entries: np.ndarray, held: np.ndarray) -> Solve:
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
