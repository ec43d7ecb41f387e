"""Turn an aquifer into a simpler one that the built-in simulator can run, and that is near it."""

from dataclasses import replace

import numpy as np

from gwcv.aquifer.cells import Cells
from gwcv.aquifer.model import Aquifer, Omissions
from gwcv.aquifer.properties import Drawn, Properties
from gwcv.simulators.nearest.boundaries import with_simpler_boundaries
from gwcv.simulators.nearest.survey import Survey
from gwcv.simulators.nearest.transport import with_simpler_transport

# A cell that is wet at all counts as saturated to at least this share.
_THINNEST = 1e-3
# This share of what is usual stands for nothing.
_SLIGHT = 1e-6


def simplified(
    aquifer: Aquifer, survey: Survey, properties: Properties, water_table: bool
) -> Aquifer:
    """Simplify the aquifer around one real run, which was made with these properties.

    Cells that the survey found dry become inactive. Unless the `water_table` is kept, each of the
    rest becomes confined, and as thick as the survey found it saturated. The result takes the
    same properties as the aquifer does.
    """
    aquifer = with_simpler_transport(aquifer)
    cells, transport = aquifer.cells, aquifer.transport
    conductivity = properties.get("conductivity", aquifer.properties["conductivity"].values)
    wet = np.isfinite(survey.heads).any(axis=0)
    wet[aquifer.fixed_cells] = True
    wet &= cells.active & (conductivity > 0)
    holds = ~cells.passes_through
    real = replace(cells, thins=cells.thins & holds, converts=cells.converts & holds)
    saturated = _mean_saturated(real, survey.heads)
    derived = _storage(aquifer, real, survey.heads, saturated, water_table)
    if cells.passes_through.any():
        derived |= _passing_through(aquifer, float(np.median(conductivity[wet])))

    never, start = np.zeros(len(cells), bool), survey.starting_head
    start = np.where(np.isfinite(start), start, cells.bottom + saturated)
    cells = replace(cells, active=wet | cells.passes_through, starting_head=start)
    cells = replace(cells, yields=~never, passes_through=never)
    if not water_table:
        top = np.where(real.thins, cells.bottom + saturated, cells.top)
        cells = replace(cells, top=top, thins=never, converts=never)
        if transport:
            thickness = np.where(real.thins, saturated, transport.thickness)
            transport = replace(transport, thickness=thickness)
    return replace(
        with_simpler_boundaries(aquifer, survey, wet, conductivity * saturated * wet),
        cells=cells,
        connections=aquifer.connections.among(cells.active),
        transport=transport,
        derived=derived,
        rules=replace(aquifer.rules, elastic="not at all", upstream=None, empties=False),
        omissions=Omissions(),
    )


def _mean_saturated(cells: Cells, heads: np.ndarray) -> np.ndarray:
    """Return each cell's mean saturated thickness. Only a cell that converts has a top."""
    full = cells.thickness
    depth = np.clip(heads - cells.bottom, 0, np.where(cells.converts, full, np.inf))
    thinned = np.maximum(np.nan_to_num(depth).mean(axis=0), _THINNEST * full)
    return np.where(cells.thins, thinned, full)


def _storage(
    aquifer: Aquifer, cells: Cells, heads: np.ndarray, saturated: np.ndarray, water_table: bool
) -> dict[str, Drawn]:
    """Derive the specific yield that gives each cell the storage that it had in the survey.

    The built-in simulator adds any specific yield to a confined cell's storage, and it leaves
    specific storage out below a cell's top.
    """
    if not (own := aquifer.properties.get("specific_yield")):
        return {}
    unconfined = (cells.thins & ~cells.converts) | (cells.converts & water_table)
    drains = cells.yields & (unconfined | (heads < cells.top).any(axis=0))
    elastic = None
    if (
        water_table
        and aquifer.rules.elastic != "not at all"
        and "specific_storage" in aquifer.properties
    ):
        elastic = Drawn("specific_storage", own.cells, (saturated * cells.converts)[own.cells])
    every = np.arange(len(own.cells))
    return {"specific_yield": Drawn("specific_yield", every, drains[own.cells], elastic)}


def _passing_through(aquifer: Aquifer, conductivity: float) -> dict[str, Drawn]:
    """Derive properties under which such a cell holds nothing, and conducts only downwards."""
    passing = aquifer.cells.passes_through
    given = {"conductivity": _SLIGHT * conductivity, "anisotropy": _SLIGHT**1.5}
    given |= {"porosity": _SLIGHT, "specific_storage": 0.0}
    return {
        name: Drawn(name, np.arange(len(passing)), ~passing, passing * value)
        for name, value in given.items()
        if name in aquifer.properties
    }
