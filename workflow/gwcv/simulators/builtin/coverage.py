"""Check whether the built-in simulator would solve an aquifer as the real programs do."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.sparse.csgraph import connected_components

from gwcv.aquifer.dual import Dual
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.quantities import Quantity, concentrations
from gwcv.errors import InputError
from gwcv.simulators.builtin.flow.geometry import FlowGeometry
from gwcv.simulators.builtin.transport.gaps import transport_gaps


def uncovered(aquifer: Aquifer, quantities: Collection[Quantity]) -> list[str]:
    """List the features that these quantities need and that the reader or simulator lacks."""
    omitted = aquifer.omissions
    found = [*omitted.parts, *omitted.options, *omitted.inputs]
    try:
        found += _flow_gaps(aquifer)
        # What a reader left out may be what ties the heads down.
        if not (found or _is_anchored(aquifer)):
            found = ["a part of the aquifer with no fixed head or head-dependent boundary"]
        found += [
            f"the column {quantity.column} of {quantity.file}"
            for quantity in sorted(quantities)
            if quantity.kind == "output" and quantity not in aquifer.readings
        ]
        if concentrations(quantities):
            found += aquifer.transport_omissions
            found += transport_gaps(aquifer)
    except InputError:
        # A deck that only the real programs can run is theirs to judge.
        if not found:
            raise
    return list(dict.fromkeys(found))


def _met(gaps: Mapping[str, object]) -> list[str]:
    return [gap for gap, is_met in gaps.items() if is_met]


def _flow_gaps(aquifer: Aquifer) -> list[str]:
    cells, links, barriers = aquifer.cells, aquifer.connections, aquifer.barriers
    # Under leakances, a confined cell has a transmissivity and storage whatever its thickness.
    measured = cells.converts | (not aquifer.rules.by_leakance or barriers is not None)
    closed = (measured & (cells.top <= cells.bottom)) | (cells.horizontal_anisotropy <= 0)
    closed |= cells.conducting <= 0
    closed |= aquifer.properties["conductivity"].values <= 0
    # A leakance belongs to the upper cell alone.
    stacked = np.append(links.first, links.first if aquifer.rules.by_leakance else links.second)
    stacked = stacked[np.tile(links.vertical, 2)]
    closed[stacked] |= aquifer.properties["anisotropy"].values[stacked] <= 0
    starts_dry = cells.active & cells.thins & (cells.starting_head <= cells.bottom)
    for settings in aquifer.fixed_heads.values():
        starts_dry[settings[0].cells] = False
    overlap = links.vertical & (cells.bottom[links.first] < cells.top[links.second])
    gaps = {
        "active cells with no conductivity or thickness": closed[cells.active].any(),
        "confining beds of negative thickness": cells.bedded[links.first[overlap]].any(),
        "cells that start dry": starts_dry.any() and not aquifer.rules.upstream,
        "fixed heads in inactive cells": not cells.active[aquifer.fixed_cells].all(),
        "barriers with a negative characteristic": barriers and (barriers.leakance < 0).any(),
        "barriers between staggered cells": barriers and links.staggered is not None,
        "transient periods of no length": any(not (p.steady or p.length) for p in aquifer.periods),
    }
    return _met(gaps)


def _is_anchored(aquifer: Aquifer) -> bool:
    """Tell whether a boundary ties down every part of the aquifer in each steady period."""
    geometry = FlowGeometry(aquifer)
    links = geometry.drop.matrix[np.flatnonzero(geometry.open)]
    count, part = connected_components(links.T @ links, directed=False)
    properties = {name: Dual(own.values) for name, own in aquifer.properties.items()}
    fixed = np.zeros(count, bool)
    fixed[part[~aquifer.cells.active]] = True
    for n, period in enumerate(aquifer.periods):
        for settings in aquifer.fixed_heads.values():
            fixed[part[settings[n].cells]] = True
        tied = fixed.copy()
        for boundaries in aquifer.boundaries.values():
            tied[part[boundaries[n].anchors(properties)]] = True
        if period.steady and not tied.all():
            return False
    return True
