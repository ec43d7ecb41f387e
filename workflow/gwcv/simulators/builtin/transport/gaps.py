"""Check whether the built-in simulator would move solutes as the real programs do."""

from gwcv.aquifer.model import Aquifer


def transport_gaps(aquifer: Aquifer) -> list[str]:
    """List the features of the aquifer's medium that the equations of transport lack."""
    if not (medium := aquifer.transport):
        return []
    scheme, is_mesh = medium.advection and medium.advection.scheme, not aquifer.connections.lattice
    gaps = {
        "advection by particle tracking": scheme == "particle tracking",
        "advection by TVD without rows and columns": is_mesh and scheme == "TVD",
        "dispersion without rows and columns": is_mesh and medium.spreading,
        "fixed concentrations that are freed again": medium.frees_cells,
    }
    return [gap for gap, is_met in gaps.items() if is_met]
