"""Translate the MT3D half of a deck into a transport medium, and name what that leaves out."""

import numpy as np

from gwcv.aquifer.connections import Lattice
from gwcv.aquifer.properties import of_species
from gwcv.aquifer.timing import TIME_TOLERANCE, Period, step_ends
from gwcv.aquifer.transport import SoluteSources, SourceCells, Species, Spreading, TransportMedium
from gwcv.decks.mf2005.boundaries import EVAPORATION_PACKAGES, Boundaries
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mt3d.basic import BasicTransport
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.decks.mt3d.processes import FIXED_CONCENTRATION, MASS_LOADING, POINT_KINDS, WELL
from gwcv.decks.mt3d.sources import Sources

_SOURCE_KINDS = [FIXED_CONCENTRATION, MASS_LOADING, *POINT_KINDS.values()]


def transport_medium(model: Mt3dModel) -> TransportMedium:
    """Translate the model. Immobile species, which come last, are left out."""
    basic, dispersion, reactions = model.basic, model.dispersion, model.reactions
    spreading = None
    if dispersion:
        ratios = dispersion.horizontal_ratio.ravel(), dispersion.vertical_ratio.ravel()
        spreading = Spreading(*ratios, model.solver.lags_cross_terms)
    return TransportMedium(
        tuple(Period(period.steps, period.steady) for period in basic.periods),
        tuple(period.stepping for period in basic.periods),
        tuple(_species(model, n) for n in range(basic.mobile_species)),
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
    # Unlike MT3DMS, MT3D-USGS frees every fixed cell when a later period gives a new list.
    freeing = model.mixing.lists.keys() - {0} if model.needs_usgs else ()
    sources = [_sources(own, n in freeing) for n, own in enumerate(model.mixing.periods[number])]
    return Species(
        tuple(sources or [SoluteSources()] * len(model.basic.periods)),
        # The cells that start fixed come last in the source property.
        SourceCells(fixed, np.arange(-len(fixed), 0)),
        model.dispersion.diffusion[number].ravel() if model.dispersion else None,
        reactions.decay_rates(number) if decays else None,
    )


def _sources(given: Sources, frees: bool) -> SoluteSources:
    points = SourceCells(given.cells, given.slots)
    inflows: dict[str, SourceCells | np.ndarray] = {
        label: points[given.kinds == kind] for label, kind in POINT_KINDS.items()
    }
    if given.recharge:
        inflows["RCH"] = given.recharge_slots
    # Evaporation takes solute with it only where its concentration is negative.
    left = {}
    if given.evaporation:
        left = dict.fromkeys(EVAPORATION_PACKAGES, given.evaporation.values.ravel() >= 0)
    fixed, loaded = points[given.fixing], points[given.kinds == MASS_LOADING]
    return SoluteSources(fixed, loaded, inflows, left, frees=frees)


def transport_omissions(
    transport: Mt3dModel, layout: Discretisation, boundaries: Boundaries
) -> list[str]:
    """Name each feature that the medium does not express exactly.

    `layout` and `boundaries` are the flow model's.
    """
    basic = transport.basic
    scheme = transport.advection.scheme if transport.advection else "upstream"
    isotherm, reaction, _, sorbed_start, _ = transport.reactions.flags
    every_list = [sources for periods in transport.mixing.periods for sources in periods]
    lone = layout.one_steady_period
    gaps = {
        "input for MT3D-USGS": transport.needs_usgs,
        "immobile species (MCOMP)": basic.mobile_species < basic.species,
        "sorption that is not linear (ISOTHM)": isotherm not in (0, 1),
        "a starting sorbed concentration (IGETSC)": sorbed_start != 0,
        "reactions other than first-order decay (IREACT)": reaction not in (0, 1),
        "steady-state transport (SSTATE)": any(period.steady for period in basic.periods),
        "growing steps (TTSMULT) after a save time that rounding can move past a flow step's end": (
            scheme != "TVD" and _save_time_may_slip(basic)
        ),
        "transport without the SSM package": not transport.sources,
        "point sources for other packages (ITYPE)": any(
            not np.isin(sources.kinds, _SOURCE_KINDS).all() for sources in transport.sources
        ),
        "recirculating wells": any(
            ((sources.kinds == WELL) & (sources.slots < 0)).any() for sources in every_list
        ),
        "a limit to the concentration of evapotranspiration (CEVT)": _limits_uptake(
            transport, layout, boundaries, scheme
        ),
        "flow steps that differ from the flow model's (NPER, NSTP)": not (
            lone or _follows_the_flow(transport, layout)
        ),
        "point sources that change places in the SSM list under one flow period": (
            lone and not _keep_their_places(transport.sources)
        ),
    }
    return [g for g, met in gaps.items() if met]


def _save_time_may_slip(basic: BasicTransport) -> bool:
    """Tell whether rounding could move a save time into a flow step whose transport steps grow.

    MT3DMS adds up its flow steps in single precision. A save time that is meant for a step's end
    may then fall just inside the next, where it takes a step and makes the rest grow early.
    """
    counts = [len(period.steps) for period in basic.periods]
    grows = np.repeat([period.stepping.growth > 1 for period in basic.periods], counts)
    ends = step_ends(basic.periods)
    exact = np.logical_and.accumulate(ends == ends.astype(np.float32)) & (ends > 0)
    step = basic.flow_step_at(basic.save_times)
    near = np.isclose(basic.save_times, ends[step], rtol=TIME_TOLERANCE, atol=0)
    certain = exact[step] & (basic.save_times == ends[step])
    return bool((near & ~certain & np.append(grows[1:], False)[step]).any())


def _follows_the_flow(transport: Mt3dModel, layout: Discretisation) -> bool:
    """Tell whether transport takes each of the flow model's steps, although it may stop early."""
    *whole, last = (len(period.steps) for period in transport.basic.periods)
    flow = [len(period.steps) for period in layout.periods]
    return len(flow) > len(whole) and flow[: len(whole)] == whole and last <= flow[len(whole)]


def _limits_uptake(
    transport: Mt3dModel, layout: Discretisation, boundaries: Boundaries, scheme: str
) -> bool:
    """Tell whether a cell's concentration could cross a CEVT that is not negative.

    MT3DMS then switches between two equations, on rounding noise where the water is clean, and
    does not always renew its matrix when it does. A limit of zero in salty water never switches,
    unless central differences swing below zero.
    """
    evaporation = boundaries.evaporation.get("EVT")
    if not evaporation:
        return False
    for initial, periods in zip(transport.basic.initial, transport.mixing.periods, strict=True):
        salty = (initial[layout.grid.active & (transport.basic.status > 0)] > 0).all()
        salty &= scheme != "central"
        for period, sources in enumerate(periods):
            if sources.evaporation:
                acting = evaporation[min(period, len(evaporation) - 1)].rate.ravel() != 0
                limit = sources.evaporation.values.ravel()[acting]
                if (limit > 0 if salty else limit >= 0).any():
                    return True
    return False


def _keep_their_places(periods: list[Sources]) -> bool:
    """Tell whether each point source has the same place in every period's list.

    MT3DMS reads a lone flow period once, and ties each flow to a place in the first list.
    A later source in that place takes the flow with it, whatever its own cell and kind.
    """
    lists = [
        [
            None if kind in (FIXED_CONCENTRATION, MASS_LOADING) else (cell, kind)
            for cell, kind in zip(sources.cells.tolist(), sources.kinds.tolist(), strict=True)
        ]
        for sources in periods
    ]
    return all(later == lists[0][: len(later)] for later in lists)
