"""Compiled loops for each cell's saturated share and storage, and for the flows between cells.

Newton's method calls these at every iteration. Each gives its derivative beside its value.
"""

from typing import Any

import numpy as np

from gwcv.simulators.builtin.numerics.compiling import compiled, small

# These are the smoothing, whether cells can empty, and whether specific storage acts on the
# saturated part of a cell or in proportion to its saturated share.
StorageRules = tuple[float, bool, bool, bool]


@small
def saturated_share(depth: float, per_thickness: float, smoothing: float) -> tuple[float, float]:
    """Return the share of a cell that this depth of water fills, and its derivative.

    Parabolas round the share off within `smoothing` of empty and of full. A cell whose
    `per_thickness` is zero is always full.
    """
    filled, steepness = depth * per_thickness, 1 / (1 - smoothing)
    if filled >= 1 or per_thickness == 0:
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
    return share, rise * per_thickness


@compiled
def saturated_shares(
    head: np.ndarray,
    bottom: np.ndarray,
    per_thickness: np.ndarray,
    smoothing: float,
    found: np.ndarray,
) -> None:
    """Fill `found` with each cell's saturated share, and then with its derivative by the head."""
    for i in range(len(head)):
        found[0, i], found[1, i] = saturated_share(head[i] - bottom[i], per_thickness[i], smoothing)


@small
def _stored(head: float, i: int, cells: np.ndarray, rules: StorageRules) -> tuple[float, ...]:
    """Return the head that acts on specific storage, the water table and the wet share.

    Each is followed by its derivative.
    """
    bottom, top, thickness, per_thickness = cells[0, i], cells[1, i], cells[2, i], cells[3, i]
    smoothing, empties, by_part, by_share = rules
    converts, never_full = per_thickness != 0, cells[4, i] != 0
    share, rise = saturated_share(head - bottom, per_thickness, smoothing)
    if empties:
        level, by_level = share * thickness, rise * thickness
    else:
        level, by_level = (head, 1.0) if never_full or (converts and head < top) else (top, 0.0)
    if by_part:
        above = head - bottom - level / 2
        pressed, by_pressed = share * above, rise * above + share * (1 - by_level / 2)
    else:
        pressed, by_pressed = (head, 1.0) if by_share or not converts or head >= top else (top, 0.0)
    return pressed, by_pressed, level, by_level, share, rise


@compiled
def released_volumes(
    head: np.ndarray,
    before: np.ndarray,
    elastic: np.ndarray,
    drained: np.ndarray,
    cells: np.ndarray,
    rules: StorageRules,
    found: np.ndarray,
) -> None:
    """Fill `found` with what each cell releases, and its derivatives by the first four arguments.

    `cells` holds the bottoms, the tops, the thicknesses, their reciprocals in cells that convert,
    and a mark on the cells that are never full.
    """
    for i in range(len(head)):
        was_pressed, by_was_pressed, was_level, by_was_level, _, _ = _stored(
            before[i], i, cells, rules
        )
        pressed, by_pressed, level, by_level, share, rise = _stored(head[i], i, cells, rules)
        share, rise = (share, rise) if rules[3] else (1.0, 0.0)
        relief, fall = was_pressed - pressed, was_level - level
        found[0, i] = elastic[i] * relief * share + drained[i] * fall
        found[1, i] = elastic[i] * (relief * rise - by_pressed * share) - drained[i] * by_level
        found[2, i] = elastic[i] * by_was_pressed * share + drained[i] * by_was_level
        found[3, i], found[4, i] = relief * share, fall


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
