"""Find the cells in which each boundary package may exchange water with the aquifer."""

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import FlowPackage
from gwcv.decks.mf6.blocks import Package, bare
from gwcv.decks.mf6.boundaries import listed_cells
from gwcv.decks.mf6.materials import convertible
from gwcv.decks.mf6.simulation import Mf6Model
from gwcv.decks.mf6.stresses import BoundaryTable

# The block that lists each advanced package's cells, and the word at which a cell begins.
_ADVANCED = {
    "SFR6": ("PACKAGEDATA", 1),
    "UZF6": ("PACKAGEDATA", 1),
    "LAK6": ("CONNECTIONDATA", 2),
    "MAW6": ("CONNECTIONDATA", 2),
}
# These packages act on the cell below when their own goes dry.
_PASSING_DOWN = ("RCH6", "EVT6", "SFR6", "LAK6")


def flow_packages(flow: Mf6Model, grid: Grid, boundaries: BoundaryTable) -> dict[str, FlowPackage]:
    """Return each boundary package of the flow model, with the active cells that it may act on."""
    found = {}
    for package in flow.packages:
        touched = np.zeros(grid.shape, bool)
        if package.kind in _ADVANCED:
            touched.flat[_connected(package, grid)] = True
        elif boundary := boundaries.get((flow.name, package.name)):
            touched.flat[boundary.cells] = True
        else:
            continue
        # Under Newton, a dry cell stays in the solution.
        stays = "NEWTON" in flow.options or "FIXED_CELL" in package.options
        if package.kind in _PASSING_DOWN and not stays:
            passes = convertible(flow, grid).reshape(grid.shape) | ~grid.active
            for layer in range(1, len(touched)):
                touched[layer] |= touched[layer - 1] & passes[layer - 1]
        found[package.name] = FlowPackage(package.kind[:-1], np.flatnonzero(touched & grid.active))
    return found


def _connected(package: Package, grid: Grid) -> np.ndarray:
    name, first = _ADVANCED[package.kind]
    if not package.named(name):
        return np.zeros(0, int)
    block = package.block(name)
    # A reach may have no cell.
    lines = [w for w in block.lines if bare("".join(w[first : first + 1])) not in ("NONE", "0")]
    return listed_cells(block, lines, grid, first)
