"""Gather recharge, sources, levels, conductances and pumping from boundary packages' columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.properties import Property, of_species
from gwcv.decks.mf6.blocks import Package, bare
from gwcv.decks.mf6.boundaries import COLUMNS, BoundaryPackage, auxiliary_column
from gwcv.decks.mf6.simulation import Mf6Model
from gwcv.decks.packages import LISTED_KINDS
from gwcv.decks.text.fortran import Edit

BoundaryTable = Mapping[tuple[str, str], BoundaryPackage]
"""The boundary packages, by the names of the model and of the package."""

# The properties that a flow package's first columns hold, by MODFLOW 6's name for its type.
_CALIBRATED = {f"{kind}6": own.properties for kind, own in LISTED_KINDS.items()}
_CALIBRATED["CHD6"] = ("level",)
# A level's floor stands this share of the cell's thickness above the bottom.
_CLEARANCE = 1e-4


@dataclass(frozen=True)
class Stress:
    """A stress that columns of boundary packages hold. It is `whole` if they hold all of it."""

    columns: list[tuple[BoundaryPackage, str]]
    whole: bool = True

    @property
    def parts(self) -> list[Property]:
        """The columns that do not follow a time series."""
        return [part for boundary, name in self.columns if (part := boundary.column(name))]

    def placed_parts(self) -> Iterator[tuple[Package, Property, int]]:
        """Yield each of the `parts` with its package, and with its first slot once it is joined."""
        start = 0
        for boundary, name in self.columns:
            if part := boundary.column(name):
                yield boundary.package, part, start
                start += len(part.values)

    def joined(self) -> Property | None:
        """Join the `parts` into one property, or return None if they hold no value."""
        fields = [(p.values, p.cells, p.periods, p.lasting) for p in self.parts if len(p.values)]
        return Property(*map(np.concatenate, zip(*fields, strict=True))) if fields else None

    @property
    def can_change(self) -> bool:
        """Whether all of the stress can be changed. To change only a part would mislead."""
        return self.whole and len(self.parts) == len(self.columns)

    def gathered(self) -> Property | None:
        """Join the columns, or return None unless all of the stress can be changed."""
        return self.joined() if self.can_change else None


class Level(Stress):
    """A boundary's water level.

    It has a floor, since MODFLOW stops at a level below its cell, or a stage below a river's bed.
    """

    def gathered(self) -> Property | None:
        own, boundary = super().gathered(), self.columns[0][0]
        if own is None or (bottom := _lowest_level(boundary, own.cells)) is None:
            return None
        thickness = (boundary.grid.top - boundary.grid.bottom).ravel()[own.cells]
        floor = np.minimum(bottom + _CLEARANCE * thickness, own.values)
        return replace(own, floor=np.where(own.values < bottom, -np.inf, floor))


class Pumping(Stress):
    """The rates of wells, which MODFLOW scales by the auxiliary column that AUXMULTNAME names."""

    def gathered(self) -> Property | None:
        own, boundary = super().gathered(), self.columns[0][0]
        if own and (factors := boundary.named_auxiliary("AUXMULTNAME")):
            scale = boundary.column(factors)
            return replace(own, multiplier=scale.values) if scale else None
        return own


def _lowest_level(boundary: BoundaryPackage, cells: np.ndarray) -> np.ndarray | None:
    """Return the lowest level that MODFLOW allows, or None if that follows a time series."""
    if boundary.package.kind == "RIV6":
        bed = boundary.column("RBOT")
        return bed.values if bed else None
    bottom = boundary.grid.bottom.ravel()[cells]
    if name := boundary.named_auxiliary("AUXDEPTHNAME"):
        # A negative drainage depth starts the discharge below the drain.
        depth = boundary.column(name)
        return bottom - np.minimum(depth.values, 0) if depth else None
    return bottom


def of_flow(flow: Mf6Model, boundaries: BoundaryTable) -> dict[str, Stress]:
    """Return the flow model's stresses, by the name of each one's property."""
    recharge = [(boundaries[flow.name, p.name], "RECHARGE") for p in flow.having("RCH6")]
    found = {"recharge": Stress(recharge)}
    for package in flow.having(*_CALIBRATED.keys() & COLUMNS.keys()):
        # In CHD the multiplier scales the head itself, so the column is not the level.
        whole = not (package.kind == "CHD6" and "AUXMULTNAME" in package.options)
        for kind, column in zip(_CALIBRATED[package.kind], COLUMNS[package.kind], strict=False):
            stress_type = {"level": Level, "pumping": Pumping}.get(kind, Stress)
            columns = [(boundaries[flow.name, package.name], column)]
            found[f"{kind}:{package.name}"] = stress_type(columns, whole)
    return found


def sources(
    flow: Mf6Model, transports: Sequence[Mf6Model], boundaries: BoundaryTable
) -> dict[str, Stress]:
    """Return each species' source. One that shares a column with another cannot be changed."""
    found = [_source(flow, transport, boundaries) for transport in transports]
    uses = Counter(column for stress in found for column in stress.columns)
    return {
        of_species("source", species): Stress(
            stress.columns, stress.whole and all(uses[column] == 1 for column in stress.columns)
        )
        for species, stress in enumerate(found)
    }


def _source(flow: Mf6Model, transport: Mf6Model, boundaries: BoundaryTable) -> Stress:
    columns = [
        (boundaries[transport.name, package.name], COLUMNS[package.kind][0])
        for package in transport.having("CNC6", "SRC6")
    ]
    whole = True
    for mixing in transport.having("SSM6"):
        whole &= not mixing.lines("FILEINPUT")
        for line in mixing.lines("SOURCES"):
            boundary, name = boundaries.get((flow.name, bare(line[0]))), bare("".join(line[2:3]))
            if boundary and name in boundary.package.auxiliary:
                columns.append((boundary, auxiliary_column(name)))
            else:
                whole = False
    return Stress(columns, whole)


def replaced(changes: list[tuple[Stress, np.ndarray]], periods: int) -> list[Edit]:
    """Return the edits that give stresses new values. A shared package is rewritten only once."""
    columns: dict[BoundaryPackage, dict[str, np.ndarray]] = {}
    for stress, values in changes:
        pieces = np.split(values, np.cumsum([len(part.values) for part in stress.parts])[:-1])
        for (boundary, name), piece in zip(stress.columns, pieces, strict=True):
            columns.setdefault(boundary, {})[name] = piece
    return [edit for boundary, new in columns.items() for edit in boundary.replaced(new, periods)]
