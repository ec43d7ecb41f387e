"""Turn an aquifer into simpler ones that the built-in simulator can run, and that are near it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gwcv.aquifer.boundaries import WaterBody
from gwcv.aquifer.model import Aquifer, Barriers, Omissions, Upstream
from gwcv.aquifer.properties import Properties
from gwcv.simulators.nearest.boundaries import sunk, with_reduced_wells, with_stand_ins
from gwcv.simulators.nearest.survey import Survey
from gwcv.simulators.nearest.transport import with_simpler_transport

# A cell that is wet at all counts as saturated to at least this share.
_THINNEST = 1e-3
_NEWTON = Upstream(smoothing=1e-5, by_thickness=True)


def simplified(aquifer: Aquifer, survey: Survey, properties: Properties) -> Iterator[Aquifer]:
    """Yield aquifers that are near one real run, which had these properties, the closest first.

    The first keeps the aquifer's own equations. If those stop at a dry cell, the next is under the
    Newton formulation. The last has each cell as thick as the run found it saturated, and so hardly
    fails to converge. All take the same properties as the aquifer does.
    """
    conductivity = properties.get("conductivity", aquifer.properties["conductivity"].values)
    near = _around(with_simpler_transport(aquifer), survey, conductivity > 0)
    cells = near.cells
    depth = np.clip(
        survey.heads - cells.bottom, 0, np.where(cells.converts, cells.thickness, np.inf)
    )
    filled = np.maximum(np.nan_to_num(depth).mean(axis=0) / cells.thickness, _THINNEST)
    share = np.where(cells.thins, filled, cells.conducting)
    near = with_stand_ins(near, survey, conductivity * share * cells.thickness)
    yield near
    if not (cells.thins & cells.active).any():
        return
    if not near.rules.upstream:
        yield replace(
            with_reduced_wells(near),
            cells=replace(cells, converts=cells.converts | cells.thins),
            rules=replace(near.rules, upstream=_NEWTON, empties=True),
        )
    if medium := near.transport:
        medium = replace(medium, thickness=np.where(cells.thins, share, 1) * medium.thickness)
    cells = replace(cells, thins=np.zeros(len(cells), bool), conducting=share)
    yield replace(near, cells=cells, transport=medium)


def _around(aquifer: Aquifer, survey: Survey, conducts: np.ndarray) -> Aquifer:
    """Give the aquifer the cells that the surveyed run solved for, and a start that it reached."""
    cells, barriers = aquifer.cells, aquifer.barriers
    # Only under Newton does a dry cell stay in the model.
    active = np.isfinite(survey.heads).any(axis=0) | bool(aquifer.rules.upstream)
    active[aquifer.fixed_cells] = True
    active &= cells.active & conducts
    aquifer = sunk(aquifer, active)
    for first, *_ in aquifer.boundaries.values():
        if isinstance(first, WaterBody):
            # A water body needs a head beneath it, even where every cell there is dry.
            active[first.cells] |= (cells.active & conducts)[first.cells]
    start = survey.heads[0] if aquifer.periods[0].steady else survey.starting_head
    start = np.where(np.isfinite(start), start, np.minimum(cells.starting_head, cells.bottom))
    if barriers:
        # A negative leakance is a factor on the conductance, which the simulator lacks.
        walls = barriers.leakance >= 0
        barriers = Barriers(barriers.pairs[walls], barriers.leakance[walls])
    return replace(
        aquifer,
        cells=replace(cells, active=active, starting_head=start),
        connections=aquifer.connections.among(active),
        barriers=barriers,
        omissions=Omissions(),
    )
