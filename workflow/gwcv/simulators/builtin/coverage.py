"""The allow-list: what the built-in simulator solves exactly as the real programs do."""

import numpy as np

from gwcv.aquifer.quantities import (
    Quantity,
    concentrations,
)
from gwcv.decks.deck import Deck
from gwcv.decks.mf2005.deck import REPORTING_PACKAGES, Mf2005Deck
from gwcv.decks.mf2005.layers import LayerFlow
from gwcv.simulators.builtin.flow.conductance import Geometry
from gwcv.simulators.builtin.flow.model import is_anchored
from gwcv.simulators.builtin.transport_coverage import TRANSPORT_PACKAGES, transport_gaps

_FLOW_SOLVERS = {"PCG", "PCGN", "SIP", "DE4", "GMG"}
_FLOW = {
    "LIST",
    "DIS",
    "BAS6",
    "LPF",
    "BCF6",
    "MULT",
    "ZONE",
    "PVAL",
    *("WEL", "CHD", "RCH", "RIV", "DRN", "GHB", "EVT", "HFB6"),
    *_FLOW_SOLVERS,
}


def uncovered(deck: Deck, quantities: frozenset[Quantity]) -> list[str]:
    """Everything in the deck that these quantities depend on and that is not implemented."""
    if not isinstance(deck, Mf2005Deck):
        return ["this kind of deck"]
    found = _flow_gaps(deck)
    if deck.transport and concentrations(quantities):
        found += _other_packages(deck.transport.packages, TRANSPORT_PACKAGES)
        found += transport_gaps(deck, deck.transport) + _link_gaps(deck)
    return found


def _other_packages(present: frozenset[str], known: set[str]) -> list[str]:
    return [f"the {kind} package" for kind in sorted(present - known - REPORTING_PACKAGES)]


def _options(deck: Mf2005Deck) -> frozenset[str]:
    return deck.layers.options if isinstance(deck.layers, LayerFlow) else frozenset()


def _flow_gaps(deck: Mf2005Deck) -> list[str]:
    if others := _other_packages(deck.packages, _FLOW):
        return others
    grid, layers, layout, boundaries = deck.grid, deck.layers, deck.layout, deck.boundaries
    barriers, beds = boundaries.barriers, layout.confining_beds[:-1, None, None]
    # BCF gives the other layers' transmissivity and storage, whatever their thickness.
    measured = isinstance(layers, LayerFlow) | layers.converts[:, None, None] | bool(barriers)
    positive = [layers.conductivity, layers.column_anisotropy]
    positive += [np.where(measured, grid.top - grid.bottom, 1)]
    positive += [layers.anisotropy] * (grid.shape[0] > 1)
    starts_dry = layers.thins[:, None, None] & (layout.starting_head <= grid.bottom)
    starts_dry.flat[boundaries.fixed_heads.settings[0].cells] = False
    inverted = beds & grid.active[:-1] & grid.active[1:] & (grid.bottom[:-1] < grid.top[1:])
    gaps = {
        "averaging other than harmonic (LAYAVG)": not layers.harmonic,
        "rewetting (LAYWET or IWDFLG)": layers.rewets,
        "thicknesses taken from starting heads (THICKSTRT)": "THICKSTRT" in _options(deck),
        "active cells with no conductivity or thickness": (
            np.array(positive)[:, grid.active] <= 0
        ).any(),
        "confining beds of negative thickness": inverted.any(),
        "cells that start dry": starts_dry[grid.active].any(),
        "fixed heads in inactive cells": not grid.active.flat[
            boundaries.fixed_heads.level.cells
        ].all(),
        "barriers with a negative characteristic": barriers and (barriers.values < 0).any(),
        "transient periods of no length": any(not (p.steady or p.length) for p in deck.periods),
    }
    found = [gap for gap, met in gaps.items() if met]
    found += [f"{kind} input from tables or a shared data file" for kind in boundaries.unread]
    if found or is_anchored(deck, Geometry(deck)):
        return found
    return ["a part of the aquifer with no fixed head or head-dependent boundary"]


def _link_gaps(deck: Mf2005Deck) -> list[str]:
    """Where the flows in the link file are not simply those of the flow model."""
    settings = zip(deck.periods, deck.boundaries.fixed_heads.settings, strict=True)
    gaps = {
        "transport with NOVFC, which the link file ignores": (
            "NOVFC" in _options(deck) and deck.layers.converts[1:].any()
        ),
        "transport under fixed heads that move within a steady period": any(
            period.steady and len(period.steps) > 1 and (setting.start != setting.end).any()
            for period, setting in settings
        ),
    }
    return [gap for gap, met in gaps.items() if met]
