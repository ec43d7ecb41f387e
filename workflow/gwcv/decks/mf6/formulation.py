"""Give the cells, the barriers and the rules of flow that a MODFLOW 6 deck sets."""

import numpy as np

from gwcv.aquifer.cells import Averaging, Cells
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Barriers, FlowRules, Upstream
from gwcv.decks.mf6.blocks import InputBlock, bare
from gwcv.decks.mf6.boundaries import listed_cells
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.materials import ratio

_SMOOTHING = 1e-6
_AVERAGINGS = {
    "LOGARITHMIC": Averaging.LOGARITHMIC,
    "AMT-LMK": Averaging.LOGARITHMIC_CONDUCTIVITY,
    "AMT-HMK": Averaging.HARMONIC_CONDUCTIVITY,
}


def flow_rules(deck: Mf6Input) -> FlowRules:
    options = deck.conductivity.options
    only_confined = any("SS_CONFINED_ONLY" in own.options for own in deck.flow.having("STO6"))
    return FlowRules(
        upstream=Upstream(_SMOOTHING) if "NEWTON" in deck.flow.options else None,
        vertical_thins="VARIABLECV" in options,
        skips_drained="DEWATERED" in map(bare, options.get("VARIABLECV", [])),
        limits_falling="PERCHED" in options,
        perches=True,
        counts_fixed_to_fixed=True,
        frees_fixed_heads=True,
        empties=True,
        elastic="not at all" if only_confined else "saturated part",
    )


def _array(deck: Mf6Input, name: str) -> np.ndarray:
    """Return one of the NPF package's arrays, which is zero if it is not given."""
    array = deck.conductivity.arrays.get(name)
    return array.values.reshape(deck.grid.shape) if array else np.zeros(deck.grid.shape)


def _by_starting_head(deck: Mf6Input) -> np.ndarray:
    """Mark the confined cells whose thickness THICKSTRT takes from their starting heads."""
    return deck.grid.active & (_array(deck, "ICELLTYPE") < 0) & ~deck.can_dry


def flow_cells(deck: Mf6Input) -> Cells:
    grid, conductivity = deck.grid, deck.conductivity
    across, yields = np.ones(grid.size), np.zeros(grid.shape, bool)
    if "K22" in conductivity.arrays:
        along = across if "K22OVERK" in conductivity.options else conductivity.horizontal
        across = ratio(conductivity.arrays["K22"].values, along)
    if storage := deck.materials.get("specific_yield"):
        yields = storage.arrays["ICONVERT"].values.reshape(grid.shape) != 0
    thickness = grid.top - grid.bottom
    filled = ratio((deck.starting_head - grid.bottom).ravel(), thickness.ravel()).reshape(
        grid.shape
    )
    averaging = bare("".join(conductivity.options.get("ALTERNATIVE_CELL_AVERAGING", [])[:1]))
    return Cells.of(
        grid,
        starting_head=deck.starting_head,
        thins=deck.can_dry,
        converts=deck.can_dry | yields,
        yields=yields,
        # A cell that nothing enters drains towards its bottom for ever, and never arrives.
        film=_SMOOTHING * thickness,
        conducting=np.where(_by_starting_head(deck), np.minimum(filled, 1), 1.0),
        horizontal_anisotropy=across.reshape(grid.shape),
        main_direction=np.radians(_array(deck, "ANGLE1")),
        averaging=_AVERAGINGS.get(averaging, Averaging.HARMONIC),
    )


def _barrier_blocks(deck: Mf6Input) -> list[InputBlock]:
    blocks = (block for package in deck.flow.having("HFB6") for block in package.named("PERIOD"))
    return [block for block in blocks if block.period < len(deck.periods)]


def barriers(deck: Mf6Input) -> Barriers | None:
    """Read the first barriers that the deck lists."""
    for block in _barrier_blocks(deck):
        width = len(deck.grid.index_shape)
        sides = [listed_cells(block, block.lines, deck.grid, first) for first in (0, width)]
        leakance = np.array([block.real(line, 2 * width) for line in block.lines])
        return Barriers(np.sort(np.transpose(sides), axis=1), leakance)
    return None


def omitted_options(deck: Mf6Input, links: Connections) -> list[str]:
    """Name what the cells, the barriers and the rules leave out of the NPF and HFB packages."""
    active, blocks = deck.grid.active, _barrier_blocks(deck)
    varies = "NEWTON" in deck.flow.options or "VARIABLECV" in deck.conductivity.options
    walls = barriers(deck)
    blocked = links.between(walls.pairs) if walls else np.zeros(0, int)
    found = {
        "axes of conductivity that are tilted (ANGLE2 or ANGLE3)": any(
            _array(deck, name)[active].any() for name in ("ANGLE2", "ANGLE3")
        ),
        "THICKSTRT with NEWTON or VARIABLECV": varies and _by_starting_head(deck).any(),
        "barriers that change between periods": any(
            blocks[0].period or block.lines != blocks[0].lines for block in blocks
        ),
        "barriers between stacked cells": links.vertical[blocked[blocked >= 0]].any(),
        "barriers between cells that are not joined": (blocked < 0).any(),
        # MODFLOW then ignores the barrier, or the water table beside it.
        "barriers with an ICELLTYPE above 1": blocks and (_array(deck, "ICELLTYPE") > 1).any(),
    }
    return [option for option, is_used in found.items() if is_used]
