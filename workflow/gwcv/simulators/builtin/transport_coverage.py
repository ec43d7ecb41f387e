"""What the built-in transport does not solve exactly as MT3DMS does."""

from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.decks.mt3d import Transport
from gwcv.decks.processes import FIXED_CONCENTRATION, MASS_LOADING, WELL
from gwcv.decks.sources import Sources

TRANSPORT_PACKAGES = {"LIST", "FTL", "BTN", "ADV", "DSP", "SSM", "GCG"}


def transport_gaps(deck: Mf2005Deck, transport: Transport) -> list[str]:
    basic, solver = transport.basic, transport.solver
    scheme = transport.advection.scheme if transport.advection else "upstream"
    gaps = {
        f"advection by {scheme} (MIXELM)": scheme not in ("upstream", "central"),
        "input for MT3D-USGS": transport.needs_usgs,
        "several species (NCOMP)": basic.species > 1,
        "steady-state transport (SSTATE)": any(period.steady for period in basic.periods),
        "transport without the SSM package": not transport.mixing.periods[0],
        "cells active for flow but not transport (ICBUND)": (
            basic.status[deck.grid.active] == 0
        ).any(),
        "lagged cross terms with outer iterations (NCRS 0 and MXITER above 1)": bool(
            transport.dispersion and not solver.implicit_cross_terms and solver.outer_iterations > 1
        ),
        "recirculating wells": any(
            ((sources.kinds == WELL) & (sources.strengths < 0)).any()
            for sources in transport.mixing.periods[0]
        ),
        "more transport periods than flow periods": 1 < len(deck.periods) < len(basic.periods),
        "point sources that change places in the SSM list under one flow period": (
            len(deck.periods) == 1 and not _keep_their_places(transport.mixing.periods[0])
        ),
    }
    return [g for g, met in gaps.items() if met]


def _keep_their_places(periods: tuple[Sources, ...]) -> bool:
    """MT3DMS reads a lone flow period once, and ties each flow to a place in the first list.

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
