"""The conductance between two cells side by side, under any mean of their transmissivities."""

import numpy as np

from gwcv.aquifer.cells import Averaging
from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.numerics.stencils import at_end, into_cells

# Two values this close take their arithmetic mean in place of the logarithmic one.
_ALIKE = 0.005


def averaged_resistance(
    shape: FlowGeometry, conductivity: Dual, saturated: Dual, by_end: bool
) -> Dual:
    """Return the resistance of the `averaged` connections, and zero for all the others."""
    links, kinds = shape.connections, shape.cells.averaging[shape.ends[0, shape.averaged]]
    total = Dual(np.zeros(len(links)))
    for kind in np.unique(kinds):
        chosen = shape.averaged[kinds == kind]
        ends, lengths = shape.ends[:, chosen], links.lengths[:, chosen]
        along = [
            at_end(conductivity, ends, n, by_end) * (1 / shape.turned[n, chosen]) for n in (0, 1)
        ]
        depths = [_face_depth(shape, saturated, chosen, n, by_end) for n in (0, 1)]
        mean = _mean_transmissivity(kind, along, depths, lengths / lengths.sum(axis=0))
        resistance = mean.power(-1) * (lengths.sum(axis=0) / links.width[chosen])
        total += into_cells(resistance, chosen, len(links))
    return total


def _face_depth(
    shape: FlowGeometry, saturated: Dual, chosen: np.ndarray, end: int, by_end: bool
) -> Dual:
    """Return the depth of water that one end's cell has against each chosen connection's face."""
    cells, ends = shape.cells, shape.ends[:, chosen]
    depth = at_end(saturated, ends, end, by_end)
    if shape.connections.staggered is None:
        return depth
    staggered = shape.connections.staggered[chosen]
    sill, lintel = cells.bottom[ends].max(axis=0), cells.top[ends].min(axis=0)
    over_sill = depth + (cells.bottom[ends[end]] - sill) * staggered
    over_sill = over_sill.where(~staggered | (over_sill.value < lintel - sill), lintel - sill)
    return over_sill.where(over_sill.value > 0)


def _mean_transmissivity(
    kind: int, conductivities: list[Dual], depths: list[Dual], shares: np.ndarray
) -> Dual:
    """Return the mean of two cells, given each one's share of the distance between them."""
    first, second = (along * depth for along, depth in zip(conductivities, depths, strict=True))
    depth = (depths[0] + depths[1]) * 0.5
    match kind:
        case Averaging.HARMONIC:
            return _harmonic(first, second, shares)
        case Averaging.LOGARITHMIC:
            return _logarithmic(first, second)
        case Averaging.ARITHMETIC:
            return (first + second) * 0.5
        case Averaging.HARMONIC_CONDUCTIVITY:
            return _harmonic(conductivities[0], conductivities[1], shares) * depth
    return _logarithmic(*conductivities) * depth


def _harmonic(first: Dual, second: Dual, shares: np.ndarray) -> Dual:
    return first * second * (first * shares[1] + second * shares[0]).power(-1)


def _logarithmic(first: Dual, second: Dual) -> Dual:
    conducts = (first.value > 0) & (second.value > 0)
    ratio = (second * first.power(-1)).where(conducts, 1.0)
    differs = np.abs(ratio.value - 1) > _ALIKE
    logarithm = ratio.where(differs, np.e).log()
    sign = np.sign(logarithm.value)
    mean = (second - first) * sign * (logarithm * sign).power(-1)
    return mean.where(differs) + ((first + second) * 0.5).where(conducts & ~differs)
