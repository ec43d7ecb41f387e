"""The allow-list: what the built-in simulator solves exactly as the real programs do."""

import numpy as np

from gwcv.decks.deck import Deck
from gwcv.decks.mf2005 import REPORTING_PACKAGES, Mf2005Deck
from gwcv.decks.quantities import wanted_species
from gwcv.simulators.builtin.flow import is_anchored
from gwcv.simulators.builtin.transport_coverage import TRANSPORT_PACKAGES, transport_gaps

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


def uncovered(deck: Deck, variables: frozenset[str]) -> list[str]:
    """Everything in the deck that these variables depend on and that is not implemented."""
    if not isinstance(deck, Mf2005Deck):
        return ["this kind of deck"]
    found = _flow_gaps(deck)
    if deck.transport and wanted_species(variables):
        found += _other_packages(deck.transport.packages, TRANSPORT_PACKAGES)
        found += transport_gaps(deck, deck.transport)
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
        "recharge that shares a data file with another stress": deck.boundaries.recharge is None,
        "wells set by named parameters, options or a shared data file": "WEL"
        in deck.boundaries.unread,
    }
    found = _other_packages(deck.packages, _FLOW) + [gap for gap, met in gaps.items() if met]
    return found or ([] if is_anchored(deck) else ["a part of the aquifer with no fixed head"])
