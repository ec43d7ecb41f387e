"""Tell which of MT3DMS and MT3D-USGS runs a deck, and when the choice changes its results."""

import re
from collections.abc import Iterator

import numpy as np

from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.layers import LayerProperties
from gwcv.decks.mt3d.model import NAMED_PROGRAM, PROGRAM_NOTE, TRANSPORT_PACKAGES, Mt3dModel
from gwcv.errors import InputError

_COMPARED_PACKAGES = TRANSPORT_PACKAGES | {"TOB"}


def naming(program: str, transport: Mt3dModel, name_file: str, comments: str) -> str:
    """Return the name file's comments, with a line that names the program in every copy."""
    if program == "mt3dms" and transport.usgs_only:
        raise InputError(
            f'model.transport_program is "mt3dms", but only MT3D-USGS can run {name_file}, because '
            f'of {transport.usgs_only[0]}. Set it to "mt3d-usgs", or remove it.'
        )
    return f"{re.sub(NAMED_PROGRAM, '', comments)}{PROGRAM_NOTE}{program.upper()}\n"


def assumption(transport: Mt3dModel, layout: Discretisation, layers: LayerProperties) -> str | None:
    """Write the sentence that tells the user that MT3DMS was assumed, where that matters."""
    if transport.program_is_stated or not (found := list(_differences(transport, layout, layers))):
        return None
    return (
        "MT3DMS was assumed, and MT3D-USGS can give other concentrations because "
        f'{" and ".join(found[:2])}; to settle it, put transport_program = "mt3dms" or '
        'transport_program = "mt3d-usgs" under [model].'
    )


def _differences(
    transport: Mt3dModel, layout: Discretisation, layers: LayerProperties
) -> Iterator[str]:
    """Yield the features of a deck that the two programs treat differently, weightiest first."""
    basic, advection = transport.basic, transport.advection
    isotherm, reaction = transport.reactions.flags[:2]
    if _drops_fixed_cells(transport):
        # MT3DMS keeps such a cell fixed, and MT3D-USGS frees it.
        yield "a later period leaves out a cell of fixed concentration"
    if layout.transient:
        # MT3D-USGS lets a cell's volume of water change within a flow step.
        yield "the flow is transient"
    if layers.thins.any():
        # They give dry cells different thicknesses, and only MT3D-USGS caps a cell's volume.
        yield "the model has a water table"
    if transport.dispersion and (basic.status[~layout.grid.active] != 0).any():
        # MT3D-USGS lets solute spread into such a cell if its layer is confined.
        yield "some cells are active for transport but not for flow"
    if advection and advection.scheme not in ("upstream", "central"):
        yield f"advection is by {advection.scheme}"
    elif advection and any(period.stepping.first == 0 for period in basic.periods):
        # Only MT3D-USGS counts the first cell along each axis in the Courant number.
        yield "the transport steps follow the velocities"
    if transport.dispersion and np.count_nonzero(np.array(basic.status.shape) > 1) > 1:
        # MT3D-USGS does not scale cross terms below 1e-6 by their faces' areas.
        yield "dispersion has cross terms"
    if isotherm > 1 or reaction > 1 or transport.packages - _COMPARED_PACKAGES:
        yield "the deck has reactions or sources that each solves in its own way"


def _drops_fixed_cells(transport: Mt3dModel) -> bool:
    for periods in transport.mixing.periods:
        fixed = set(transport.fixed_cells.tolist())
        for period in transport.mixing.lists:
            listed = set(periods[period].cells[periods[period].fixing].tolist())
            if period and fixed - listed:
                return True
            fixed |= listed
    return False
