"""Recharge and solute sources, each gathered from columns of several boundary packages."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.decks.deck import Property
from gwcv.decks.fortran import Edit
from gwcv.decks.mf6.blocks import bare
from gwcv.decks.mf6.boundaries import COLUMNS, Boundary
from gwcv.decks.mf6.simulation import Model

Boundaries = Mapping[tuple[str, str], Boundary]
"""By the names of the model and of the package."""


@dataclass(frozen=True)
class Stress:
    """`whole` is false if there is more of the stress than these columns hold."""

    columns: list[tuple[Boundary, str]]
    whole: bool = True

    @property
    def parts(self) -> list[Property]:
        return [part for boundary, name in self.columns if (part := boundary.column(name))]

    def gathered(self) -> Property | None:
        """None unless all of it can be changed, since changing a part would mislead."""
        parts = self.parts
        if not (parts and self.whole and len(parts) == len(self.columns)):
            return None
        fields = zip(*((part.values, part.cells, part.periods) for part in parts), strict=True)
        return Property(*map(np.concatenate, fields))


def recharge(flow: Model, boundaries: Boundaries) -> Stress:
    return Stress([(boundaries[flow.name, p.name], "RECHARGE") for p in flow.having("RCH6")])


def source(flow: Model, transport: Model, boundaries: Boundaries) -> Stress:
    columns = [
        (boundaries[transport.name, package.name], COLUMNS[package.kind][0])
        for package in transport.having("CNC6", "SRC6")
    ]
    whole = True
    for mixing in transport.having("SSM6"):
        whole &= not mixing.lines("FILEINPUT")
        for line in mixing.lines("SOURCES"):
            boundary, name = boundaries.get((flow.name, bare(line[0]))), bare("".join(line[2:3]))
            if boundary and name in boundary.auxiliary:
                columns.append((boundary, name))
            else:
                whole = False
    return Stress(columns, whole)


def replaced(changes: list[tuple[Stress, np.ndarray]], periods: int) -> list[Edit]:
    """Two stresses may share a package, which is then rewritten once for both."""
    columns: dict[Boundary, dict[str, np.ndarray]] = {}
    for stress, values in changes:
        pieces = np.split(values, np.cumsum([len(part.values) for part in stress.parts])[:-1])
        for (boundary, name), piece in zip(stress.columns, pieces, strict=True):
            columns.setdefault(boundary, {})[name] = piece
    return [edit for boundary, new in columns.items() for edit in boundary.replaced(new, periods)]
