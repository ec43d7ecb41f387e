"""The allow-list: what the built-in simulator solves exactly as the real programs do."""

import numpy as np

from gwcv.decks.deck import Deck
from gwcv.decks.mf2005 import REPORTING_PACKAGES, Mf2005Deck
from gwcv.decks.mt3d import Transport
from gwcv.decks.processes import FIXED_CONCENTRATION, MASS_LOADING, WELL
from gwcv.decks.sources import Sources
from gwcv.simulators.builtin.flow import is_anchored

_FLOW_SOLVERS = {"PCG", "PCGN", "SIP", "DE4", "GMG"}
_FLOW = {
    "LIST",
    "GLOBAL",
    "DIS",
    "BAS6",
    "LPF",
    "MULT",
    "ZONE",
    "PVAL",
    "RCH",
    "WEL",
    *_FLOW_SOLVERS,
}
_TRANSPORT = {"LIST", "FTL", "BTN", "ADV", "DSP", "SSM", "GCG"}


def uncovered(deck: Deck, variables: frozenset[str]) -> list[str]:
    """Everything in the deck that these variables depend on and that is not implemented."""
    if not isinstance(deck, Mf2005Deck):
        return ["this kind of deck"]
    found = _flow_gaps(deck)
    if deck.transport and "concentration" in variables:
        found += _transport_gaps(deck, deck.transport)
    return found


def _other_packages(present: frozenset[str], known: set[str]) -> list[str]:
    return [f"the {kind} package" for kind in sorted(present - known - REPORTING_PACKAGES)]


def _flow_gaps(deck: Mf2005Deck) -> list[str]:
    grid, layers = deck.grid, deck.layers
    needed = [layers.conductivity, layers.column_anisotropy, grid.top - grid.bottom]
    if grid.shape[0] > 1:
        needed.append(np.where(np.isfinite(layers.anisotropy), layers.anisotropy, 0))
    gaps = {
        "transient flow": deck.layout.transient,
        "convertible layers (LAYTYP)": layers.convertible.any(),
        "confining beds (LAYCBD)": deck.layout.confining_beds.any(),
        "averaging other than harmonic (LAYAVG)": not layers.harmonic,
        "active cells with no conductivity or thickness": (
            np.array(needed)[:, grid.active] <= 0
        ).any(),
        "recharge that shares a data file with another stress": deck.recharge is None,
        "wells set by named parameters, options or a shared data file": deck.wells is None,
    }
    found = _other_packages(deck.packages, _FLOW) + [gap for gap, met in gaps.items() if met]
    return found or ([] if is_anchored(deck) else ["a part of the aquifer with no fixed head"])


def _transport_gaps(deck: Mf2005Deck, transport: Transport) -> list[str]:
    basic, solver = transport.basic, transport.solver
    scheme = transport.advection.scheme if transport.advection else "upstream"
    gaps = {
        f"advection by {scheme} (MIXELM)": scheme not in ("upstream", "central"),
        "input for MT3D-USGS": transport.needs_usgs,
        "several species (NCOMP)": basic.species > 1,
        "steady-state transport (SSTATE)": any(period.steady for period in basic.periods),
        "transport without the SSM package": not transport.sources,
        "cells active for flow but not transport (ICBUND)": (
            basic.status[deck.grid.active] == 0
        ).any(),
        "lagged cross terms with outer iterations (NCRS 0 and MXITER above 1)": bool(
            transport.dispersion and not solver.implicit_cross_terms and solver.outer_iterations > 1
        ),
        "recirculating wells": any(
            ((sources.kinds == WELL) & (sources.strengths < 0)).any()
            for sources in transport.sources
        ),
        "more transport periods than flow periods": 1 < len(deck.periods) < len(basic.periods),
        "point sources that change places in the SSM list under one flow period": (
            len(deck.periods) == 1 and not _keep_their_places(transport.sources)
        ),
    }
    return _other_packages(transport.packages, _TRANSPORT) + [g for g, met in gaps.items() if met]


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
