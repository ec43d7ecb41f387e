"""The solute that water brings in, and takes out, through the aquifer's boundaries."""

import numpy as np

from gwcv.decks.mt3d.processes import MASS_LOADING, POINT_KINDS
from gwcv.decks.mt3d.sources import Sources
from gwcv.simulators.builtin.flow.field import Exchange, FlowField
from gwcv.simulators.builtin.numerics.dual import Dual, into_cells, joined


def water_leaving(flow: FlowField, sources: Sources, size: int) -> Dual:
    """The rate at which water takes each cell's own concentration out of it."""
    amounts, cells = [Dual(np.zeros(0))], [np.zeros(0, int)]
    for name, exchange in flow.exchanges.items():
        leaves = exchange.inflow.value < 0
        if name == "EVT" and sources.evaporation:
            # A concentration of zero leaves the solute behind.
            leaves &= sources.evaporation.values.ravel() < 0
        amounts.append(exchange.inflow[leaves] * -1.0)
        cells.append(exchange.cells[leaves])
    leaving = into_cells(joined(amounts), np.concatenate(cells), size)
    return leaving - flow.released if flow.released else leaving


def mass_entering(flow: FlowField, sources: Sources, strength: Dual, size: int) -> Dual:
    loading = sources.kinds == MASS_LOADING
    amounts, cells = [strength[sources.slots[loading]]], [sources.cells[loading]]
    for name, exchange in flow.exchanges.items():
        if name == "RCH" and sources.recharge:
            slots = sources.recharge_slots
        elif name in POINT_KINDS:
            slots = _slots(sources, POINT_KINDS[name], exchange)
        else:
            continue
        enters = (exchange.inflow.value > 0) & (slots >= 0)
        if enters.any():
            amounts.append(exchange.inflow[enters] * strength[slots[enters]])
            cells.append(exchange.cells[enters])
    return into_cells(joined(amounts), np.concatenate(cells), size)


def _slots(sources: Sources, kind: int, exchange: Exchange) -> np.ndarray:
    """Where each entry finds its concentration. Those that flow in one cell pair up in order."""
    waiting: dict[int, list[int]] = {}
    mine = sources.kinds == kind
    for cell, slot in zip(sources.cells[mine].tolist(), sources.slots[mine].tolist(), strict=True):
        waiting.setdefault(cell, []).append(slot)
    found = np.full(len(exchange.cells), -1)
    if waiting:
        flowing = np.flatnonzero(exchange.inflow.value)
        cells = exchange.cells[flowing].tolist()
        found[flowing] = [waiting[cell].pop(0) if waiting.get(cell) else -1 for cell in cells]
    return found
