"""Check whether the built-in simulator would move solutes as the real programs do."""

from gwcv.aquifer.connections import Connections
from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.transport import Ellipsoids, TransportMedium

# Faces count as parallel if the angle between them is below about this many radians.
_PARALLEL = 1e-4


def transport_gaps(aquifer: Aquifer) -> list[str]:
    """List the features of the aquifer's medium that the equations of transport lack."""
    if not (medium := aquifer.transport):
        return []
    scheme, is_mesh = medium.advection and medium.advection.scheme, not aquifer.connections.lattice
    gaps: dict[str, object] = {"advection by particle tracking": scheme == "particle tracking"}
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
        # MODFLOW 6 then divides one rounding error by another to find the specific discharge.
        is_doubtful = not given.has_axes and _has_a_cell_in_line(aquifer.connections)
        gaps["dispersion in a mesh cell with only one neighbour, or two in line"] = is_doubtful
    return gaps


def _has_a_cell_in_line(links: Connections) -> bool:
    """Tell whether all the side faces of some cell are parallel, and not exactly square to x."""
    if links.angle is None:
        return False
    side = ~links.vertical
    cells, angle = np.append(links.first[side], links.second[side]), np.tile(links.angle[side], 2)
    other = np.zeros(links.cell_count)
    other[cells] = angle
    spread = np.bincount(cells, np.abs(np.sin(angle - other[cells])), links.cell_count)
    return bool(((spread[cells] < _PARALLEL) & (angle != 0)).any())
