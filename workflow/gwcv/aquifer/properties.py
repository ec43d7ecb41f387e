"""The properties of a model that can be calibrated, and their names.

A name is a kind, followed by a colon and the package or species if there can be several. Examples
are "conductivity", "pumping:WEL", and "decay:2" for the second species.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.dual import Dual, Duals

Properties = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Property:
    """The deck's own values of one property, and the cell that each belongs to.

    A stress's value is given in one of the `periods`, counted from zero, and acts for `lasting`
    periods. `floor` is the least that each value may be, where the program or physics sets one.
    The program scales each value by its `multiplier` before use.
    """

    values: np.ndarray
    cells: np.ndarray
    periods: np.ndarray | None = None
    lasting: np.ndarray | None = None
    floor: np.ndarray | None = None
    multiplier: np.ndarray | float = 1.0


@dataclass(frozen=True)
class Drawn:
    """Values that follow a property: those in its `slots`, times any `scale`, `plus` any others."""

    name: str
    slots: np.ndarray
    scale: np.ndarray | None = None
    plus: "Values | None" = None


# A coefficient of an aquifer either follows its properties, or is an array that no run changes.
Values = Drawn | np.ndarray


def evaluated(values: Values, properties: Duals) -> Dual:
    """Work out the values, with their slopes, for one run's properties."""
    if not isinstance(values, Drawn):
        return Dual(values)
    # A boundary that never has an entry has no properties either.
    found = properties[values.name][values.slots] if len(values.slots) else Dual(np.zeros(0))
    if values.scale is not None:
        found = found.where(values.scale != 0) * values.scale
    return found if values.plus is None else found + evaluated(values.plus, properties)


@dataclass(frozen=True)
class FlowPackage:
    """A boundary's type, such as RIV, and every cell in which it may ever act."""

    kind: str
    cells: np.ndarray


def kind_of(name: str) -> str:
    return name.partition(":")[0]


def subject_of(name: str) -> str:
    return name.partition(":")[2]


def of_species(kind: str, species: int) -> str:
    """Name a property of one species. Species count from zero."""
    return f"{kind}:{species + 1}" if species else kind
