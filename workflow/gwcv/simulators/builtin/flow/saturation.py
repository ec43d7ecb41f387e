"""Compiled loops for the saturated share of each cell, and for the flows between cells.

Newton's method calls these at every iteration. Each gives its derivative beside its value.
"""

from typing import Any

import numpy as np

from gwcv.simulators.builtin.numerics.compiling import compiled


@compiled
def saturated_shares(
    head: np.ndarray,
    bottom: np.ndarray,
    per_thickness: np.ndarray,
    smoothing: float,
    found: np.ndarray,
) -> None:
    """Fill `found` with each cell's saturated share, and then with its derivative by the head.

    Parabolas round the share off within `smoothing` of empty and of full. A cell whose
    `per_thickness` is zero is always full.
    """
    steepness = 1 / (1 - smoothing)
    for i in range(len(head)):
        filled = (head[i] - bottom[i]) * per_thickness[i]
        if filled >= 1 or per_thickness[i] == 0:
            share, rise = 1.0, 0.0
        elif filled <= 0:
            share, rise = 0.0, 0.0
        elif filled < smoothing:
            rise = steepness * filled / smoothing
            share = rise * filled / 2
        elif filled > 1 - smoothing:
            rise = steepness * (1 - filled) / smoothing
            share = 1 - rise * (1 - filled) / 2
        else:
            share, rise = 0.5 + steepness * (filled - 0.5), steepness
        found[0, i], found[1, i] = share, rise * per_thickness[i]


@compiled
def resisted_flows(
    head: np.ndarray,
    ends: np.ndarray,
    resistance: np.ndarray,
    by_end: Any,
    falling: tuple[np.ndarray, np.ndarray],
    found: np.ndarray,
    outflow: np.ndarray,
) -> None:
    """Fill `found` and `outflow` as `upstream_flows` does. A `resistance` of zero lets none pass.

    `by_end` holds each resistance's derivatives by its two heads, or is None. `falling` holds the
    brink and the landing of each connection, which `FlowGeometry` explains.
    """
    brink, landing = falling
    for k in range(len(resistance)):
        first, second = np.uint64(ends[0, k]), np.uint64(ends[1, k])
        conductance = 1 / resistance[k] if resistance[k] > 0 else 0.0
        falls = head[second] < brink[k]
        flow = conductance * (head[first] - (landing[k] if falls else head[second]))
        by_first, by_second = conductance, 0.0 if falls else -conductance
        if by_end is not None:
            by_first -= flow * conductance * by_end[k, 0]
            by_second -= flow * conductance * by_end[k, 1]
        found[0, k], found[1, k], found[2, k] = flow, by_first, by_second
        outflow[first] += flow
        outflow[second] -= flow


@compiled
def upstream_flows(
    head: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    is_weighted: np.ndarray,
    conductance: np.ndarray,
    found: np.ndarray,
    outflow: np.ndarray,
) -> None:
    """Fill `found` with each connection's flow, and then its derivatives by its two heads.

    A connection that `is_weighted` takes the weight of the cell with the higher head. `weights`
    holds each cell's, and then their derivatives. The flows also add up in each cell's `outflow`.
    """
    for k in range(len(conductance)):
        first, second = np.uint64(ends[0, k]), np.uint64(ends[1, k])
        drop = head[first] - head[second]
        weight, by_first, by_second = 1.0, 0.0, 0.0
        if is_weighted[k] and drop > 0:
            weight, by_first = weights[0, first], weights[1, first]
        elif is_weighted[k]:
            weight, by_second = weights[0, second], weights[1, second]
        flow = found[0, k] = conductance[k] * weight * drop
        found[1, k] = conductance[k] * (by_first * drop + weight)
        found[2, k] = conductance[k] * (by_second * drop - weight)
        outflow[first] += flow
        outflow[second] -= flow
