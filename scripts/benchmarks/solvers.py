"""The built-in simulator's linear solvers beside SciPy's SuperLU and, if it is installed, pyamg.

Each figure is the library's processor time over gwcv's, with gwcv's milliseconds in brackets.
"""

import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from benchmarks.matrices import FlowMatrix
from benchmarks.timing import elapsed, figure, table, typical
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.coarsening import coarsenings
from gwcv.simulators.builtin.numerics.lanes import blocks, packed
from gwcv.simulators.builtin.numerics.multigrid import Multigrid
from gwcv.simulators.builtin.numerics.pattern import Places, banded_numbering

SIZES = (40, 1), (200, 1), (35, 4), (80, 4)
DIRECTIONS, REDUCTION = 64, 1e-8

Solve = Callable[[np.ndarray], Any]
# A method does the work that all of a model's matrices share, and returns what each one needs.
Method = Callable[[sparse.csr_array], Callable[[], Solve]]


def _in_blocks(places: Places, solve: Solve) -> Solve:
    def solved(right: np.ndarray) -> np.ndarray:
        right = right[places.order]
        if right.ndim == 1:
            return solve(right)[places.position]
        parts = [solve(packed(right[:, part]))["lanes"] for part in blocks(right.shape[1])]
        return np.hstack(parts)[places.position]

    return solved


def own_factors(matrix: sparse.csr_array) -> Callable[[], Solve]:
    size = matrix.shape[0]
    places = Places(size, *matrix.tocoo().coords)
    entries, shape = np.bincount(places.entry, matrix.data), places.factor_rows

    def prepared() -> Solve:
        factor = kernels.factorise(places.rows, entries, np.zeros(size), shape)
        return _in_blocks(places, lambda x: kernels.solve(factor, shape, x) or x)

    return prepared


def superlu(matrix: sparse.csr_array) -> Callable[[], Solve]:
    """It is given the same ordering beforehand, and does not pivot."""
    places = Places(matrix.shape[0], *matrix.tocoo().coords)
    ordered = places.matrix(np.bincount(places.entry, matrix.data)).tocsc()

    def prepared() -> Solve:
        factors = splu(ordered, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return lambda right: factors.solve(right[places.order])[places.position]

    return prepared


def own_multigrid(matrix: sparse.csr_array) -> Callable[[], Solve]:
    """It groups the cells afresh each time, although most of a run's matrices need not."""
    size, (row, column) = matrix.shape[0], matrix.tocoo().coords
    places = Places(size, row, column, banded_numbering(size, row, column)[0])
    entries = np.bincount(places.entry, matrix.data)

    def prepared() -> Solve:
        grids = Multigrid(places, entries, coarsenings(places, entries, np.zeros(size, bool)))
        return _in_blocks(
            places, partial(grids.solution, guess=None, reduction=REDUCTION, small=0.0)
        )

    return prepared


def classical_pyamg(matrix: sparse.csr_array) -> Callable[[], Solve]:
    """Ruge and Stuben's method, with its second pass, is among the quickest of pyamg's here.

    It stops on the residual, and so leaves more error than gwcv's multigrid does.
    """
    pyamg = import_module("pyamg")
    matrix = sparse.csr_array((matrix.data, np.int32(matrix.indices), np.int32(matrix.indptr)))

    def prepared() -> Solve:
        grids = pyamg.ruge_stuben_solver(matrix, CF=("RS", {"second_pass": True}))
        solve = partial(grids.solve, tol=REDUCTION, accel="bicgstab")
        return lambda right: np.apply_along_axis(solve, 0, right)

    return prepared


def _milliseconds(method: Method, matrix: sparse.csr_array) -> np.ndarray:
    """The time to prepare, to solve once and to solve for many directions."""
    expected = np.random.default_rng(0).random((matrix.shape[0], DIRECTIONS))
    right, prepared = matrix @ expected, method(matrix)
    solve = prepared()
    assert np.allclose(solve(right[:, :16]), expected[:, :16], atol=1e-2)
    works = prepared, partial(solve, right[:, 0]), partial(solve, right)
    return 1e3 * np.array([typical(partial(elapsed, w, time.process_time), 5, 0.5) for w in works])


def libraries() -> str:
    peers = {"SuperLU": (superlu, own_factors)}
    if find_spec("pyamg"):
        peers["pyamg"] = classical_pyamg, own_multigrid
    rows = []
    for name, methods in peers.items():
        for case in (FlowMatrix(*size, voronoi) for voronoi in (False, True) for size in SIZES):
            theirs, ours = (_milliseconds(method, case.built()) for method in methods)
            ratios = (f"{a / b:.1f}x ({figure(b)})" for a, b in zip(theirs, ours, strict=True))
            rows.append((name, str(case), *ratios))
    return table(("Library", "Cells", "Prepare", "One solve", f"{DIRECTIONS} solves"), rows)
