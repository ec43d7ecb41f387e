"""The variables that can be sampled and forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

Dimension = Literal["length", "flow", "concentration", "mass", "unknown"]


class Variable(str):
    """A variable, which compares and prints as its name because tables and arrays store that.

    To go from a name to its variable, look it up in `Study.variables`. An unknown name is then an
    error. A concentration or a mass removed is of one `solute`. A PEST setup's observation
    groups are variables of unknown dimension.
    """

    dimension: Dimension
    solute: str

    def __new__(cls, name: str, dimension: Dimension, solute: str = "") -> Self:
        variable = super().__new__(cls, name)
        variable.dimension, variable.solute = dimension, solute
        return variable

    def __reduce__(self) -> tuple[type, tuple[str, Dimension, str]]:
        return Variable, (str(self), self.dimension, self.solute)

    @property
    def basis(self) -> Literal["head", "concentration"]:
        """The basis is "head" if flow alone gives the variable, and else "concentration"."""
        return "concentration" if self.solute else "head"

    @property
    def is_in_wells(self) -> bool:
        """Say whether every well has this variable, rather than only a gauge or a pair."""
        return self in ("head", "drawdown", "head_change") or self.dimension == "concentration"


def removal_of(solute: str) -> str:
    """Name the variable that is the mass of a solute that a gauge has taken out."""
    return f"{'mass' if solute == 'concentration' else solute}_removed"


def variables_with(solutes: Sequence[str]) -> dict[str, Variable]:
    """Return the variables of a model that carries these solutes, by name."""
    levels = "head", "drawdown", "head_change", "head_difference", "stage"
    found = [*(Variable(name, "length") for name in levels), Variable("flow", "flow")]
    found += [Variable(solute, "concentration", solute) for solute in solutes]
    found += [Variable(removal_of(solute), "mass", solute) for solute in solutes]
    return {str(variable): variable for variable in found}


# A study that names no species has these variables.
VARIABLES = variables_with(["concentration"])


def spoken(variable: str) -> str:
    """Write a variable as words. Any other name is the user's own, and stays as it is."""
    is_ours = variable in VARIABLES or variable.endswith("_removed")
    return variable.replace("_", " ") if is_ours else variable


@dataclass(frozen=True)
class Term:
    """The user's own `name` and `unit` for a variable. `factor` converts from the model's unit."""

    name: str
    unit: str = ""
    factor: float = 1.0

    def amount(self, value: float, digits: int = 3) -> str:
        """Write a value that is in the model's unit in the user's, such as "1,200 ug/L"."""
        return f"{float(f'{value * self.factor:.{digits}g}'):,.10g} {self.unit}".strip()
