"""The built-in simulator's linear solvers beside SciPy's SuperLU and, if it is installed, pyamg.

Each figure is the library's processor time over gwcv's, with gwcv's milliseconds in brackets.
The library is tried with several settings, and each figure takes the quickest.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from threadpoolctl import threadpool_limits

from benchmarks.matrices import FlowMatrix
from benchmarks.timing import elapsed, figure, table, typical
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.coarsening import coarsenings
from gwcv.simulators.builtin.numerics.lanes import blocks, packed
from gwcv.simulators.builtin.numerics.multigrid import Multigrid
from gwcv.simulators.builtin.numerics.pattern import Places, banded_numbering

# These are the sides and the layers of the meshes, which span the sizes that each solver serves.
FACTOR_SIZES = (30, 1), (100, 1), (250, 1), (25, 4), (50, 4)
MULTIGRID_SIZES = (100, 1), (400, 1), (50, 4), (100, 10)
DIRECTIONS = 64
# gwcv's multigrid is asked for the first error, and every answer must be within the second.
REDUCTION, ERROR = 1e-6, 1e-5

Solve = Callable[[np.ndarray], Any]
# A method has done the work that all of a model's matrices share. It prepares for one of them.
Method = Callable[[], Solve]


def _in_blocks(places: Places, solve: Solve) -> Solve:
    def solved(right: np.ndarray) -> np.ndarray:
        right = right[places.order]
        if right.ndim == 1:
            return solve(right)[places.position]
        parts = [solve(packed(right[:, part]))["lanes"] for part in blocks(right.shape[1])]
        return np.hstack(parts)[places.position]

    return solved


def own_factors(matrix: sparse.csr_array) -> Method:
    size = matrix.shape[0]
    places = Places(size, *matrix.tocoo().coords)
    entries, shape = np.bincount(places.entry, matrix.data), places.factor_rows

    def prepared() -> Solve:
        factor = kernels.factorise(places.rows, entries, np.zeros(size), shape)
        return _in_blocks(places, lambda x: kernels.solve(factor, shape, x) or x)

    return prepared


def superlu(matrix: sparse.csr_array, panel: int, relax: int) -> Method:
    """SuperLU is given its best ordering beforehand, and neither pivots nor scales."""
    places = Places(matrix.shape[0], *matrix.tocoo().coords)
    ordered = places.matrix(np.bincount(places.entry, matrix.data)).tocsc()
    options = {"SymmetricMode": True, "Equil": False}

    def prepared() -> Solve:
        factors = splu(ordered, "NATURAL", 0, relax, panel, options)
        return lambda right: factors.solve(right[places.order])[places.position]

    return prepared


def own_multigrid(matrix: sparse.csr_array) -> Method:
    """The cells are grouped afresh each time, although most of a run's matrices need not be."""
    size, (row, column) = matrix.shape[0], matrix.tocoo().coords
    places = Places(size, row, column, banded_numbering(size, row, column)[0])
    entries = np.bincount(places.entry, matrix.data)

    def prepared() -> Solve:
        grids = Multigrid(places, entries, coarsenings(places, entries, np.zeros(size, bool)))
        return _in_blocks(
            places, partial(grids.solution, guess=None, reduction=REDUCTION, small=0.0)
        )

    return prepared


def pyamg_methods(matrix: sparse.csr_array, newton: bool, exact: np.ndarray) -> Iterable[Method]:
    """Yield pyamg's quickest methods. Each stops as soon as its answer is near the `exact` one."""
    pyamg = import_module("pyamg")
    classical = partial(
        pyamg.ruge_stuben_solver,
        CF=("RS", {"second_pass": True}),
        interpolation="direct",
        presmoother=("gauss_seidel", {"sweep": "forward"}),
        postsmoother=("gauss_seidel", {"sweep": "backward"}),
    )
    choosy = partial(classical, strength=("classical", {"theta": 0.5}))
    settings = {"tol": 1e-15, "accel": "bicgstab" if newton else "cg"}

    def method(build: Callable[..., Any]) -> Method:
        grids = partial(build, matrix, max_coarse=300, coarse_solver="splu")
        errors: list[float] = []

        def watch(x: np.ndarray) -> None:
            errors.append(_error(x, exact))
            if errors[-1] < ERROR:
                raise StopIteration

        with suppress(StopIteration):
            grids().solve(matrix @ exact, maxiter=500, callback=watch, **settings)
        return lambda: partial(grids().solve, maxiter=len(errors), **settings)

    return map(method, (classical, choosy, pyamg.pairwise_solver))


def _error(found: np.ndarray, exact: np.ndarray) -> float:
    return float(np.abs(found - exact).max() / np.abs(exact).max())


def _milliseconds(
    method: Method, matrix: sparse.csr_array, exact: np.ndarray, together: bool = True
) -> np.ndarray:
    """Time preparing, one solve, and many. Unless they go `together`, many cost that many times."""
    right, solve = matrix @ exact, method()
    first = right[:, 0].copy()
    assert _error(solve(first), exact[:, 0]) < ERROR
    works: list[Callable[[], object]] = [method, partial(solve, first)]
    if together:
        assert _error(solve(right[:, :16]), exact[:, :16]) < ERROR
        works.append(partial(solve, right))
    times = [1e3 * typical(partial(elapsed, work, time.process_time), 7, 0.5) for work in works]
    return np.array(times if together else [*times, DIRECTIONS * times[1]])


def _heads(matrix: sparse.csr_array) -> np.ndarray:
    """Return [cell, direction]: heads like those that random recharge raises."""
    recharge = np.random.default_rng(0).random((matrix.shape[0], 16))
    return np.tile(own_multigrid(matrix)()(recharge), DIRECTIONS // 16)


def _beside_superlu(case: FlowMatrix) -> tuple[list[np.ndarray], np.ndarray]:
    exact = _heads(matrix := case.built())
    methods = (superlu(matrix, *settings) for settings in ((1, 1), (4, 4), (8, 1)))
    theirs = [_milliseconds(method, matrix, exact) for method in methods]
    return theirs, _milliseconds(own_factors(matrix), matrix, exact)


def _beside_pyamg(case: FlowMatrix) -> tuple[list[np.ndarray], np.ndarray]:
    exact = _heads(matrix := case.built())
    methods = pyamg_methods(matrix, case.newton, exact[:, 0])
    theirs = [_milliseconds(method, matrix, exact, together=False) for method in methods]
    return theirs, _milliseconds(own_multigrid(matrix), matrix, exact)


@threadpool_limits.wrap(1)
def libraries() -> str:
    both = False, True
    # Factors without pivoting do the same work whether or not the matrix is symmetric.
    trials = [("SuperLU", _beside_superlu, product(both, FACTOR_SIZES, [True]))]
    if find_spec("pyamg"):
        trials.append(("pyamg", _beside_pyamg, product(both, MULTIGRID_SIZES, both)))
    rows = []
    for name, timed, cases in trials:
        for voronoi, (side, layers), newton in cases:
            theirs, ours = timed(case := FlowMatrix(side, layers, voronoi, newton))
            ratios = np.min(theirs, axis=0) / ours
            cells = (f"{a:.1f}x ({figure(b)})" for a, b in zip(ratios, ours, strict=True))
            rows.append((name, str(case), *cells))
    return table(("Library", "Matrix", "Prepare", "One solve", f"{DIRECTIONS} solves"), rows)
