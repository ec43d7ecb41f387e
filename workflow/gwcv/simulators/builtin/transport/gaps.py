"""Check whether the built-in simulator would move solutes as the real programs do."""

from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.transport import Ellipsoids, TransportMedium
from gwcv.simulators.builtin.transport.compass import has_a_blind_cell


def transport_gaps(aquifer: Aquifer) -> list[str]:
    """List the features of the aquifer's medium that the equations of transport lack."""
    if not (medium := aquifer.transport):
        return []
    scheme, is_mesh = medium.advection and medium.advection.scheme, not aquifer.connections.lattice
    gaps: dict[str, object] = {
        "advection by particle tracking (MIXELM)": scheme == "particle tracking"
    }
    if medium.is_coupled:
        gaps |= _coupled_gaps(aquifer, medium)
    else:
        gaps["advection by TVD without rows and columns"] = is_mesh and scheme == "TVD"
        gaps["dispersion without rows and columns"] = is_mesh and medium.spreading
    return [gap for gap, is_met in gaps.items() if is_met]


def _coupled_gaps(aquifer: Aquifer, medium: TransportMedium) -> dict[str, object]:
    cells = aquifer.cells
    gaps: dict[str, object] = {
        "transport in steps of no length": not all(p.steps.all() for p in medium.periods),
        "transport with THICKSTRT": (cells.conducting != 1)[cells.active].any(),
    }
    if isinstance(given := medium.spreading, Ellipsoids):
        gaps["dispersion by XT3D"] = given.cross_terms
        is_blind = not given.has_axes and has_a_blind_cell(aquifer.connections)
        gaps["dispersion in a mesh cell with only one neighbour, or two nearly in line"] = is_blind
    return gaps
