"""Translate the boundary packages of a MODFLOW 6 deck that have no unknowns of their own."""

import numpy as np

from gwcv.aquifer.boundaries import FixedHeadSetting, RechargeBoundary
from gwcv.aquifer.properties import Drawn, Property
from gwcv.decks.mf6.boundaries import COLUMNS
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.stresses import CALIBRATED_KINDS
from gwcv.decks.packages import Translated


def _listed(deck: Mf6Input, *kinds: str) -> dict[str, list]:
    """Translate the packages of these kinds, if none of their values follows a time series."""
    found = {}
    for package in deck.flow.having(*kinds):
        label, kind = package.name, CALIBRATED_KINDS[package.kind]
        own = [deck.properties.get(f"{name}:{label}") for name in kind.properties]
        others = COLUMNS[package.kind][len(own) :]
        constants = list(map(deck.boundaries[deck.flow.name, label].column, others))
        if (first := own[0]) and all(own + constants):
            found[label] = [
                kind.made(label, first.cells[at], at, (c.values[at] for c in constants if c))
                for at in slots_by_period(first, deck)
            ]
    return found


def fixed_heads(deck: Mf6Input) -> dict[str, list[FixedHeadSetting]]:
    """Return each CHD package's setting in each period, by its label."""
    return _listed(deck, "CHD6")


def translated_packages(deck: Mf6Input) -> dict[str, Translated]:
    """Translate the wells, rivers, drains, general heads, recharge and evaporation, by label."""
    found = _listed(deck, *CALIBRATED_KINDS.keys() - {"CHD6"})
    if "recharge" in deck.properties:
        for package, own, start in deck.stresses["recharge"].placed_parts():
            found[package.name] = [
                RechargeBoundary(own.cells[at], Drawn("recharge", start + at), sinks=True)
                for at in slots_by_period(own, deck)
            ]
    return {label: Translated(periods) for label, periods in found.items()}


def slots_by_period(column: Property, deck: Mf6Input) -> list[np.ndarray]:
    """Return the places, in a column of one package, of each period's entries."""
    assert column.periods is not None
    later = np.arange(1, len(deck.periods))
    return np.split(np.arange(len(column.cells)), np.searchsorted(column.periods, later))
