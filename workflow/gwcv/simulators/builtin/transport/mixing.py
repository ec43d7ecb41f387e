"""The solute that water brings in, and takes out, through the aquifer's boundaries."""

import numpy as np

from gwcv.aquifer.dual import Dual, joined
from gwcv.aquifer.transport import NO_SOURCES, SoluteSources, SourceCells
from gwcv.simulators.builtin.flow.field import Exchange, FlowField
from gwcv.simulators.builtin.numerics.stencils import into_cells


def water_leaving(flow: FlowField, sources: SoluteSources, size: int) -> Dual:
    """Return the rate at which water takes each cell's own concentration out of it."""
    amounts, cells = [Dual(np.zeros(0))], [np.zeros(0, int)]
    for label, exchange in flow.exchanges.items():
        leaves = exchange.inflow.value < 0
        if label in sources.left_behind:
            leaves &= ~sources.left_behind[label]
        amounts.append(exchange.inflow[leaves] * -1.0)
        cells.append(exchange.cells[leaves])
    leaving = into_cells(joined(amounts), np.concatenate(cells), size)
    return leaving - flow.released if flow.released else leaving


def mass_entering(flow: FlowField, sources: SoluteSources, strength: Dual, size: int) -> Dual:
    """Return the rate at which each cell gains mass. `strength` is the source property."""
    amounts, cells = [strength[sources.loaded.slots]], [sources.loaded.cells]
    for label, exchange in flow.exchanges.items():
        given = sources.inflows.get(label, NO_SOURCES)
        slots = _paired(given, exchange) if isinstance(given, SourceCells) else given
        enters = (exchange.inflow.value > 0) & (slots >= 0)
        if enters.any():
            amounts.append(exchange.inflow[enters] * strength[slots[enters]])
            cells.append(exchange.cells[enters])
    return into_cells(joined(amounts), np.concatenate(cells), size)


def _paired(sources: SourceCells, exchange: Exchange) -> np.ndarray:
    """Find the slot of each entry's concentration. Those that flow in one cell pair up in order."""
    waiting: dict[int, list[int]] = {}
    for cell, slot in zip(sources.cells.tolist(), sources.slots.tolist(), strict=True):
        waiting.setdefault(cell, []).append(slot)
    found = np.full(len(exchange.cells), -1)
    if waiting:
        flowing = np.flatnonzero(exchange.inflow.value)
        cells = exchange.cells[flowing].tolist()
        found[flowing] = [waiting[cell].pop(0) if waiting.get(cell) else -1 for cell in cells]
    return found
