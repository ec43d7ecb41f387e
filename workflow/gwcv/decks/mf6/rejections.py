"""Name flow input at which MODFLOW 6 stops, so that no answer is given for a deck that has none."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gwcv.aquifer.boundaries import FixedHeadSetting
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.input import Mf6Input


def rejections(deck: Mf6Input, fixed: Mapping[str, Sequence[FixedHeadSetting]]) -> list[str]:
    """List what MODFLOW 6 would reject in NPF, in STO and in the `fixed` heads of each CHD."""
    found = [*_in_conductivity(deck), *_in_storage(deck)]
    if any(map(_share_a_cell, zip(*fixed.values(), strict=True))):
        found.append("cells that two CHD packages fix")
    return found


def _share_a_cell(settings: Sequence[FixedHeadSetting]) -> bool:
    cells = np.concatenate([np.unique(setting.cells) for setting in settings])
    return len(np.unique(cells)) < len(cells)


def _in_conductivity(deck: Mf6Input) -> Iterator[str]:
    options, arrays = deck.conductivity.options, deck.conductivity.arrays
    if "NEWTON" in deck.flow.options:
        yield from (f"{name} with NEWTON" for name in ("PERCHED", "VARIABLECV") if name in options)
    for name in ("K22", "K33"):
        if f"{name}OVERK" in options and name not in arrays:
            yield f"{name}OVERK with no {name} array"


def _in_storage(deck: Mf6Input) -> Iterator[str]:
    for package in deck.flow.having("STO6"):
        blocks = package.named("GRIDDATA")
        arrays = {n: a.values for b in blocks for n, a in Arrays(b, deck.grid.shape).items()}
        needed, active = ["ICONVERT", "SS"], deck.grid.active.ravel()
        if "ICONVERT" in arrays and arrays["ICONVERT"][active].any():
            needed.append("SY")
        for name in needed:
            if name not in arrays:
                yield f"STO with no {name} array"
            elif name != "ICONVERT" and (arrays[name][active] < 0).any():
                yield f"a negative {name} in STO"
