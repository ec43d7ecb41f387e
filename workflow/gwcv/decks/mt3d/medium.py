"""Translate the MT3D half of a deck into an aquifer's transport medium."""

import numpy as np

from gwcv.aquifer.connections import Lattice
from gwcv.aquifer.properties import of_species
from gwcv.aquifer.timing import Period
from gwcv.aquifer.transport import SoluteSources, SourceCells, Species, Spreading, TransportMedium
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.mt3d.processes import MASS_LOADING, POINT_KINDS
from gwcv.decks.mt3d.sources import Sources


def transport_medium(model: Mt3dModel) -> TransportMedium | None:
    """Return None if no medium comes near the model's, even with its omissions."""
    basic, dispersion, reactions = model.basic, model.dispersion, model.reactions
    steady = any(period.steady for period in basic.periods)
    if not model.sources or basic.mobile_species < basic.species or steady:
        return None
    spreading = None
    if dispersion:
        ratios = dispersion.horizontal_ratio.ravel(), dispersion.vertical_ratio.ravel()
        spreading = Spreading(*ratios, model.solver.lags_cross_terms)
    return TransportMedium(
        tuple(Period(period.steps, period.steady) for period in basic.periods),
        tuple(period.stepping for period in basic.periods),
        tuple(_species(model, n) for n in range(basic.species)),
        basic.status.ravel() != 0,
        basic.thickness.ravel(),
        np.repeat(basic.convertible, basic.status[0].size),
        model.advection,
        spreading,
        reactions.by_cell("bulk density") if ("bulk density", 0) in reactions.terms else None,
        basic.save_times,
        basic.thinnest,
        Lattice(len(basic.convertible), basic.row_heights, basic.column_widths),
    )


def _species(model: Mt3dModel, number: int) -> Species:
    reactions, fixed = model.reactions, model.fixed_cells
    decays = of_species("decay", number) in reactions.properties
    return Species(
        tuple(map(_sources, model.mixing.periods[number])),
        # The cells that start fixed come last in the source property.
        SourceCells(fixed, np.arange(-len(fixed), 0)),
        model.dispersion.diffusion[number].ravel() if model.dispersion else None,
        reactions.decay_rates(number) if decays else None,
    )


def _sources(given: Sources) -> SoluteSources:
    points = SourceCells(given.cells, given.slots)
    inflows: dict[str, SourceCells | np.ndarray] = {
        label: points[given.kinds == kind] for label, kind in POINT_KINDS.items()
    }
    if given.recharge:
        inflows["RCH"] = given.recharge_slots
    # Evaporation takes solute with it only where its concentration is negative.
    left = {"EVT": given.evaporation.values.ravel() >= 0} if given.evaporation else {}
    return SoluteSources(points[given.fixing], points[given.kinds == MASS_LOADING], inflows, left)
