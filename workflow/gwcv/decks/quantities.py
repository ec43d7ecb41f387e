"""The names of what a run can report and of what a deck's properties are.

A name is a kind, then a colon and the package or species if there can be several:

    head                      concentration, concentration:2 (species count from 1)
    flow:RIV                  a package's net flow into the aquifer in each cell
    output:FILE:COLUMN        a column of a MODFLOW 6 observation file, as cell 0
    balance                   the water and solute budgets; see `Balance`
"""

from collections.abc import Iterable

BALANCE = "balance"


def kind_of(name: str) -> str:
    return name.partition(":")[0]


def subject_of(name: str) -> str:
    return name.partition(":")[2]


def of_species(kind: str, species: int) -> str:
    """`species` counts from zero."""
    return f"{kind}:{species + 1}" if species else kind


def species_in(name: str) -> int:
    return int(subject_of(name) or 1) - 1


def wanted_species(quantities: Iterable[str]) -> list[int]:
    return sorted(species_in(name) for name in quantities if kind_of(name) == "concentration")
