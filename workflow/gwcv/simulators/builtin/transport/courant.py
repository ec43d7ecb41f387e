"""The transport steps that MT3DMS takes within one flow step."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gwcv.aquifer.properties import of_species
from gwcv.aquifer.timing import transport_step_ends
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.errors import RunError
from gwcv.simulators.builtin.numerics.dual import Dual
from gwcv.simulators.builtin.numerics.faces import Faces


def least_retardation(given: Mt3dModel, properties: Mapping[str, Dual]) -> float:
    """Over all species, since they share their steps."""
    if not (given.reactions and "sorption" in properties):
        return 1.0
    cells = given.basic.status.ravel() != 0
    solids = given.reactions.by_cell("bulk density")[cells] / properties["porosity"].value[cells]
    sorption = [properties[of_species("sorption", n)].value for n in range(given.basic.species)]
    return 1 + float(np.min(solids * np.array(sorption)[:, cells]))


def courant_step(
    given: Mt3dModel, faces: Faces, flow: np.ndarray, pore_volume: np.ndarray, active: np.ndarray
) -> float:
    """The longest step without sorption. `faces` and `flow` are those of the flow model."""
    if given.advection is None:
        return np.inf
    sides = np.zeros((2, *faces.sizes.shape))
    sides[0, faces.axis, faces.first] = sides[1, faces.axis, faces.second] = flow
    # MT3DMS leaves out the first cell along each axis.
    sides *= faces.previous != np.arange(faces.cell_count)
    if given.advection.scheme == "TVD":
        through, courant = np.abs(sides).max(axis=0).sum(axis=0), min(given.advection.courant, 1)
    else:
        through, courant = np.abs(sides.mean(axis=0)).max(axis=0), given.advection.courant
    fastest = np.max(through[active] / pore_volume[active], initial=0)
    return float(courant / fastest) if fastest else np.inf


def step_ends_within(
    given: Mt3dModel, period: int, span: tuple[float, float], longest: float
) -> np.ndarray:
    """`longest` is what the Courant number allows."""
    stepping = given.basic.periods[period].stepping
    first = stepping.first or longest
    if given.advection and given.advection.scheme == "TVD":
        first, stepping = min(first, longest), replace(stepping, growth=1.0)
    ends = transport_step_ends(*span, first, stepping, given.basic.save_times)
    if ends is None:
        raise RunError(
            f"period {period + 1} needs more than the deck's {stepping.most_steps} "
            "transport steps. Raise MXSTRN, or set DT0, in the BTN package"
        )
    return np.array(ends)
