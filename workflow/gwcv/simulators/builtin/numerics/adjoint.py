"""The slopes of a march of equal steps, found backwards from the few cells that are watched.

The matrix is the same in every step, so a watched cell's response to a pulse depends only on the
time since. One backward march for each cell then serves all its times and all the directions.
It works on the same matrices and their slopes as the forward march, and knows no physics.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gwcv.aquifer.dual import Dual
from gwcv.execution.cores import Cores, on_idle_cores
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.compiling import compiled
from gwcv.simulators.builtin.numerics.lanes import WIDE, blocks, load, store, zeros
from gwcv.simulators.builtin.numerics.pattern import Pattern

# Cells times steps: the responses are all held at once, each with a full set of lanes.
_LARGEST = 2_000_000
# Bounds the weights that are held at once, in numbers.
_WEIGHT_BUDGET = 4_000_000
# The estimates of cost are rough, so the adjoint has to promise this gain.
_LEAST_GAIN = 1.5


def pays(pattern: Pattern, steps: int, kept: np.ndarray, watched: int, directions: int) -> bool:
    """Tell whether the adjoint is the cheaper, by counting operations on a full set of lanes."""
    size, entries = len(pattern.order), len(pattern.rows[1])
    solve = len(pattern.factor_rows[1]) + 2 * entries
    weighing = (entries + 3 * size) * (np.sum(kept + 1) + 0.4 * len(kept) * directions)
    backward = len(blocks(watched)) * (1.5 * steps * solve + weighing)
    forward = directions / WIDE * steps * solve
    return bool(0 < _LEAST_GAIN * backward < forward and size * steps <= _LARGEST)


def watched_slopes(
    pattern: Pattern,
    terms: Sequence[Dual],
    length: float,
    start: Dual,
    states: np.ndarray,
    watched: np.ndarray,
    kept: np.ndarray,
    cores: Cores | None,
) -> np.ndarray:
    """Return the slopes of `LinearBalance.march`, as [kept step, watched cell, direction]."""
    storage, implicit, explicit, source = terms
    size, steps, rate = states.shape[1], len(states) - 1, storage.value / length
    onward = sparse.diags_array(rate, format="csr")
    if len(explicit.value):
        onward -= pattern.matrix(explicit.value)
    factor = kernels.factorise(*_transposed(pattern, implicit.value), rate, pattern.factor_rows)
    rows, lagged = _transposed(pattern, explicit.value)

    # In each step, a term's slope multiplies a history: [cell, step].
    old, new = np.ascontiguousarray(states[:-1].T), np.ascontiguousarray(states[1:].T)
    own = np.arange(size + 1, dtype=np.uint64), np.arange(size, dtype=np.uint32)
    first_step = np.tile(np.eye(1, steps), (size, 1))
    pulses = [
        (storage.slope, own, (old - new) / length),
        (implicit.slope, pattern.rows, -new),
        (explicit.slope, pattern.rows, -old),
        (source.slope, own, np.ones_like(new)),
        (start.mapped(onward).slope, own, first_step),
    ]

    def slopes_of(cells: np.ndarray) -> np.ndarray:
        # [steps since, cell], with a lane for each watched cell: its change for a unit of source.
        responses = zeros(steps, size, len(cells))
        responses["lanes"][0, cells, np.arange(len(cells))] = 1
        for since, response in enumerate(responses):
            if since:
                kernels.carry(rows, rate, lagged, responses[since - 1], response)
            kernels.solve(factor, pattern.factor_rows, response)
        return sum(
            _weighed(slope, where, history, responses, kept, len(cells))
            for slope, where, history in pulses
            if slope is not None
        )  # type: ignore[return-value]

    groups = [watched[part] for part in blocks(len(watched))]
    return np.hstack(on_idle_cores(cores, slopes_of, groups))


def _transposed(pattern: Pattern, entries: np.ndarray) -> tuple[kernels.Rows, np.ndarray]:
    if not len(entries):
        return pattern.rows, entries
    matrix = pattern.matrix(entries).T.tocsr()
    return (matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)), matrix.data


def _weighed(
    slope: np.ndarray,
    rows: kernels.Rows,
    history: np.ndarray,
    responses: np.ndarray,
    kept: np.ndarray,
    count: int,
) -> np.ndarray:
    parts, most = [], max(_WEIGHT_BUDGET // (WIDE * len(slope)), 1)
    for first in range(0, len(kept), most):
        times = kept[first : first + most]
        weights = np.empty((len(slope), len(times), count))
        _convolve(rows, history, responses, times, weights)
        parts.append(np.tensordot(weights, slope, (0, 0)))
    return np.concatenate(parts)


@compiled
def _convolve(
    rows: kernels.Rows, history: np.ndarray, responses: Any, times: np.ndarray, weights: np.ndarray
) -> None:
    """Sum how much each entry moves each watched cell, over all the steps up to each time."""
    starts, columns = rows
    total = np.empty(1, responses.dtype)
    lanes = total.view(np.float64)
    response = np.empty(len(responses), responses.dtype)
    for i in range(len(history)):
        for since in range(len(responses)):
            store(response, since, load(responses, since * len(history) + i))
        for k in range(starts[i], starts[i + 1]):
            felt = history[columns[k]]
            for t, last in enumerate(times):
                found = load(response, last) * load(felt, 0)
                for step in range(1, last + 1):
                    found = found + load(response, last - step) * load(felt, step)
                store(total, 0, found)
                for w in range(weights.shape[2]):
                    weights[k, t, w] = lanes[w]
