"""What can be observed and forecast. Any other name is a species, or its mass removed."""

FROM_HEADS = ("head", "drawdown", "head_change")
LENGTHS = (*FROM_HEADS, "head_difference", "stage")
VARIABLES = (*LENGTHS, "flow", "concentration", "mass_removed")
_REMOVED = "_removed"


def dimension(variable: str) -> str:
    """One of length, flow, mass and concentration."""
    if variable in LENGTHS:
        return "length"
    return (
        "flow" if variable == "flow" else "mass" if variable.endswith(_REMOVED) else "concentration"
    )


def basis(variable: str) -> str:
    """Whether the flow model alone gives it ("head") or it needs transport ("concentration")."""
    return "head" if dimension(variable) in ("length", "flow") else "concentration"


def removal_of(solute: str) -> str:
    return ("mass" if solute == "concentration" else solute) + _REMOVED


def solute_in(variable: str) -> str:
    return "concentration" if variable == "mass_removed" else variable.removesuffix(_REMOVED)


def spoken(variable: str) -> str:
    return variable.replace("_", " ")
