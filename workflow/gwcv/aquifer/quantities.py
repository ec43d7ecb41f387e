"""The quantities that a model run can report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

QuantityKind = Literal["head", "concentration", "flow", "removed", "output", "budget"]


@dataclass(frozen=True, order=True)
class Quantity:
    """One thing that a run can report. Each kind uses only the fields that are named here.

    - "head" is the head in each cell.
    - "concentration" is that of one `species`, counted from zero.
    - "flow" is a `package`'s net flow into the aquifer in each cell.
    - "removed" is the mass of a `species` that a `package` has taken out since time zero.
    - "output" is a `column` of one of the model's own observation files, reported as cell 0.
    - "budget" is the whole model's budget of water and solute.
    """

    kind: QuantityKind
    package: str = ""
    species: int = 0
    file: str = ""
    column: str = ""

    @property
    def ingredients(self) -> tuple["Quantity", ...]:
        """The quantities that a run must save so that this one can be worked out."""
        if self.kind != "removed":
            return (self,)
        return Quantity("flow", self.package), Quantity("concentration", species=self.species)


HEAD, CONCENTRATION, BUDGET = Quantity("head"), Quantity("concentration"), Quantity("budget")


def concentrations(quantities: Iterable[Quantity]) -> list[Quantity]:
    """Return the concentrations among these quantities, in the order of their species."""
    return sorted(quantity for quantity in quantities if quantity.kind == "concentration")
