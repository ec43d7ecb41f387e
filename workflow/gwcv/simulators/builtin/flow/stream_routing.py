"""The compiled sweep down a stream, which finds each reach's depth, leakage and outflow.

A reach's depth is the one at which its channel carries the flow at its middle. That flow is the
mean of what arrives and what leaves, and so it depends on the leakage, which follows the depth.
Each derivative stands beside the value that it belongs to.
"""

from math import hypot, inf, isnan
from typing import Any

import numpy as np

from gwcv.aquifer.streams import Taking
from gwcv.simulators.builtin.numerics.compiling import compiled, small

# A sweep's results are indexed by [quantity, part, reach]. The seepage is what the bed would pass
# at the reach's stage, and the leakage is as much of that as the reach can supply.
QUANTITIES = DEPTH, WIDTH, SEEPAGE, LEAKAGE, OUTFLOW = range(5)
VALUE, BY_INFLOW, BY_HEAD, BY_CONDUCTIVITY = range(4)
# Below this depth, MODFLOW fades a channel's flow and leakage to nothing.
SHALLOW = 1e-5
_CLOSURE = 1e-13
_MOST_ITERATIONS = 200

# A channel's flow, wetted perimeter and width at one depth, each followed by its slope.
Wetted = tuple[float, float, float, float, float, float]


@small
def _rated(reach: Any, ratings: np.ndarray, depth: float) -> Wetted:
    row = reach.first_row + reach.row_count - 1
    while ratings[row].from_depth >= depth:
        row -= 1
    rating = ratings[row]
    flow = rating.flow * depth**rating.flow_power
    width = rating.width * depth**rating.width_power if rating.width_power else rating.width
    widening = width * rating.width_power / depth
    return flow, flow * rating.flow_power / depth, width, widening, width, widening


@small
def _surveyed(reach: Any, facets: np.ndarray, depth: float) -> Wetted:
    flow = flow_slope = perimeter = perimeter_slope = width = widening = 0.0
    area = area_slope = part = part_slope = 0.0
    for row in range(reach.first_row, reach.first_row + reach.row_count):
        facet = facets[row]
        if depth > facet.low:
            rise = facet.high - facet.low
            wet, wetting = ((depth - facet.low) / rise, 1 / rise) if depth < facet.high else (1, 0)
            length = hypot(facet.width, rise)
            area += wet * facet.width * (depth - facet.low - wet * rise / 2)
            area_slope += wet * facet.width
            part += wet * length
            part_slope += wetting * length
            widening += wetting * facet.width
        if facet.roughness:
            if area > 0:
                carried = area * (area / part) ** (2 / 3) / facet.roughness
                flow += carried
                flow_slope += carried * (5 * area_slope / area - 2 * part_slope / part) / 3
            perimeter += part
            perimeter_slope += part_slope
            width += area_slope
            area = area_slope = part = part_slope = 0.0
    return flow, flow_slope, perimeter, perimeter_slope, width, widening


@small
def _wetted(reach: Any, ratings: np.ndarray, facets: np.ndarray, depth: float) -> Wetted:
    """Describe the water in a channel at a depth above zero."""
    flow, flow_slope, perimeter, perimeter_slope, width, widening = (
        _surveyed(reach, facets, depth) if reach.surveyed else _rated(reach, ratings, depth)
    )
    lack = max(1 - depth / SHALLOW, 0.0)
    fade, fading = 1 - lack * lack, 2 * lack / SHALLOW
    return (
        reach.flow_factor * fade * flow,
        reach.flow_factor * (fade * flow_slope + fading * flow),
        fade * perimeter,
        fade * perimeter_slope + fading * perimeter,
        width,
        widening,
    )


@small
def _leakage(wetted: Wetted, leakance: float, drop: float) -> tuple[float, float]:
    """Return what a bed passes under this drop in head, and how that follows the depth."""
    return leakance * wetted[2] * drop, leakance * (wetted[2] + wetted[3] * drop)


@small
def _depth(
    reach: Any,
    ratings: np.ndarray,
    facets: np.ndarray,
    leakance: float,
    fall: float,
    middle: float,
    supply: float,
    depth: float,
) -> tuple[float, Wetted]:
    """Find the depth that carries the `middle` flow less half of the leakage, from a guess.

    The bed's top stands `fall` above the head, and no more than the `supply` can leak. Newton's
    steps are kept between the depths that are known to be too small and too great.
    """
    low, high = 0.0, inf
    for _ in range(_MOST_ITERATIONS):
        wetted = _wetted(reach, ratings, facets, depth)
        leakage, leakage_slope = _leakage(wetted, leakance, fall + depth)
        if leakage > supply:
            leakage, leakage_slope = supply, 0.0
        excess = wetted[0] + leakage / 2 - middle
        low, high = (low, depth) if excess > 0 else (depth, high)
        step = -excess / (wetted[1] + leakage_slope / 2)
        if abs(step) <= _CLOSURE * depth or high - low <= _CLOSURE * depth:
            break
        if low < depth + step < high:
            depth += step
        else:
            depth = (low + high) / 2 if high < inf else 2 * depth
    return depth, wetted


@small
def _put(found: np.ndarray, quantity: int, at: int, parts: tuple[float, ...]) -> None:
    for part in range(4):
        found[quantity, part, at] = parts[part]


@small
def _solve_reach(
    reach: Any,
    ratings: np.ndarray,
    facets: np.ndarray,
    draws_shortfall: bool,
    inflow: float,
    head: float,
    conductivity: float,
    found: np.ndarray,
    at: int,
) -> None:
    """Put one reach's results in `found`. A name that ends in `_q` is a slope by the inflow."""
    leakance, follows = conductivity * reach.length_over_thickness, head > reach.bed_bottom
    fall = reach.bed_top - max(head, reach.bed_bottom)
    arriving, arriving_q = (inflow, 1.0) if inflow >= 0 else (0.0, 0.0)
    unevaporated = arriving + reach.rainfall + reach.runoff
    net, is_held = unevaporated - reach.evaporation, not isnan(reach.held_depth)
    if is_held and not (draws_shortfall or reach.held_depth):
        net = unevaporated
    draws = draws_shortfall and not is_held and fall < 0 < leakance
    supply, supply_q = (net, arriving_q) if net >= 0 or draws else (0.0, 0.0)
    middle = (arriving + (net if draws_shortfall else supply)) / 2
    middle_q = (arriving_q + (arriving_q if draws_shortfall else supply_q)) / 2
    if middle < 0:
        middle = middle_q = 0.0

    depth, wetted = 0.0, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    if is_held and draws_shortfall:
        # Such a channel is a rectangle, whose whole bed seeps even while it is empty.
        depth, wetted = reach.held_depth if supply else 0.0, _wetted(reach, ratings, facets, 1.0)
    elif is_held and reach.held_depth:
        depth, wetted = reach.held_depth, _wetted(reach, ratings, facets, reach.held_depth)
    elif not is_held and (middle > 0 or fall < 0 < leakance):
        # The start owes nothing to earlier sweeps, so a state always gives the same last digits.
        start = 0.1
        if middle > 0 and not reach.surveyed:
            rating = ratings[reach.first_row]
            start = (middle / (reach.flow_factor * rating.flow)) ** (1 / rating.flow_power)
            start = max(start, 10 * SHALLOW)
        most = max(supply, 0.0)
        depth, wetted = _depth(reach, ratings, facets, leakance, fall, middle, most, start)

    leakage, leakage_d = _leakage(wetted, leakance, fall + depth)
    leakage_q, leakage_h = 0.0, -leakance * wetted[2] * follows
    leakage_k = _leakage(wetted, reach.length_over_thickness, fall + depth)[0]
    seepage, seepage_d, seepage_h, seepage_k = leakage, leakage_d, leakage_h, leakage_k
    # An empty channel above the water table would lose the first water that reached it.
    if leakage > supply or (not (depth or is_held) and leakance > 0):
        if is_held and not draws_shortfall:
            # The channel empties, and so nothing evaporates from it.
            depth, wetted = 0.0, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
            supply, supply_q = (unevaporated, arriving_q) if unevaporated >= 0 else (0.0, 0.0)
        leakage, leakage_q = supply, supply_q
        leakage_d = leakage_h = leakage_k = 0.0

    # The depth moves so that the channel still carries the flow at the middle.
    # A gaining reach's depth follows its seepage, even while a shortfall draws more than that.
    lost_d, lost_q, lost_h, lost_k = (
        (seepage_d, 0.0, seepage_h, seepage_k)
        if seepage < 0
        else (leakage_d, leakage_q, leakage_h, leakage_k)
    )
    give = 1 / (wetted[1] + lost_d / 2) if depth and not is_held else 0.0
    depth_q = give * (middle_q - lost_q / 2)
    depth_h, depth_k = -give * lost_h / 2, -give * lost_k / 2
    leakage_q += leakage_d * depth_q
    leakage_h += leakage_d * depth_h
    leakage_k += leakage_d * depth_k
    seepage_h += seepage_d * depth_h
    seepage_k += seepage_d * depth_k
    width, widening = wetted[4:]
    # MODFLOW 6 reckons evaporation before the reach wets, so all runs off one that is not fed.
    if not (draws_shortfall or is_held or arriving) and net <= 0 < unevaporated:
        supply = unevaporated
    _put(found, DEPTH, at, (depth, depth_q, depth_h, depth_k))
    _put(found, WIDTH, at, (width, widening * depth_q, widening * depth_h, widening * depth_k))
    _put(found, SEEPAGE, at, (seepage, seepage_d * depth_q, seepage_h, seepage_k))
    _put(found, LEAKAGE, at, (leakage, leakage_q, leakage_h, leakage_k))
    _put(found, OUTFLOW, at, (supply - leakage, supply_q - leakage_q, -leakage_h, -leakage_k))


@small
def taken_by(link: Any, left: float) -> tuple[float, float]:
    """Return what a link takes of the water that is left, and how that follows what is left."""
    if link.rule == Taking.UP_TO:
        return (left, 1.0) if left < link.amount else (link.amount, 0.0)
    if link.rule == Taking.ALL_OR_NOTHING:
        return (0.0 if left < link.amount else link.amount), 0.0
    if link.rule == Taking.EXCESS_OVER:
        return (0.0, 0.0) if left < link.amount else (left - link.amount, 1.0)
    return left * link.amount, link.amount


@compiled
def sweep(
    reaches: np.ndarray,
    ratings: np.ndarray,
    facets: np.ndarray,
    order: np.ndarray,
    links: np.ndarray,
    draws_shortfall: bool,
    specified: np.ndarray,
    conductivity: np.ndarray,
    head: np.ndarray,
    inflow: np.ndarray,
    delivered: np.ndarray,
    found: np.ndarray,
    passing: np.ndarray,
) -> None:
    """Solve every reach with its `inflow` from upstream.

    What the links bring to each reach is added to `delivered`. If that is the `inflow` array
    itself, the water is routed from the head of the stream to its end. `found` must start at
    zero, and `passing` is given the slope of each link's flow by its source's outflow.
    """
    link = 0
    for at in order:
        if not reaches[at].closed:
            _solve_reach(
                reaches[at],
                ratings,
                facets,
                draws_shortfall,
                inflow[at] + specified[at],
                head[at],
                conductivity[at],
                found,
                at,
            )
        left, left_slope = found[OUTFLOW, VALUE, at], 1.0
        while link < len(links) and links[link].source == at:
            taken, share = taken_by(links[link], left)
            delivered[links[link].target] += taken
            passing[link] = share * left_slope
            if links[link].rule != Taking.SHARE:
                left, left_slope = left - taken, left_slope - passing[link]
            link += 1
