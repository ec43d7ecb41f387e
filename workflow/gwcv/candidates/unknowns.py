"""One calibrated property: its block of parameters, their bounds, and their penalties."""

from dataclasses import dataclass

import numpy as np

from gwcv.candidates.blocks import Block, Penalty
from gwcv.candidates.layouts import Layout
from gwcv.decks.deck import Deck, Property
from gwcv.errors import InputError
from gwcv.study import parameters as settings

_NARROW = ("recharge", "porosity", "specific_yield")
_FRACTIONS = ("porosity", "specific_yield")
# A zero in these means that nothing happens there, which a starting value must not undo.
_STRESSES = ("recharge", "source")


def property_name(key: str) -> str:
    return "conductivity" if key == "k" else key


def own_property(deck: Deck, key: str, setting: settings.Parameter) -> Property:
    own = deck.properties.get(property_name(key))
    if own is None or not len(own.values):
        raise InputError(f"The deck has no {key} to calibrate. Remove [parameters.{key}].")
    if not own.values.any() and (setting.initial is None or key in _STRESSES):
        remedy = "Change the deck" if key in _STRESSES else f"Set parameters.{key}.initial"
        raise InputError(
            f"The deck's {key} is zero everywhere, so no multiplier can move it. {remedy}."
        )
    return own


def _replaceable(key: str, own: Property) -> np.ndarray:
    return own.values > 0 if key in _STRESSES else np.ones(len(own.values), bool)


def constant(key: str, own: Property, value: float) -> np.ndarray:
    return np.where(_replaceable(key, own), value, own.values)


@dataclass(frozen=True)
class Unknown:
    """`preferred` and `free` cover all the layout's zones; the block has only the free ones."""

    block: Block
    layout: Layout
    free: np.ndarray
    preferred: np.ndarray

    @classmethod
    def of(cls, key: str, own: Property, layout: Layout, setting: settings.Parameter) -> "Unknown":
        """`layout` has a row for each of the property's values."""
        zones = [setting.zones.get(zone, settings.Zone()) for zone in layout.names]
        starts = np.array([zone.preferred or setting.initial or 1.0 for zone in zones])
        factor = 10 if key in _NARROW else 100
        limits = [
            zone.bounds or setting.bounds or (start / factor, start * factor)
            for zone, start in zip(zones, starts, strict=True)
        ]
        columns, weights, base = layout.columns, layout.weights, own.values
        if setting.initial:
            replaced = weights.any(axis=1) & _replaceable(key, own)
            base, weights = np.where(replaced, 1.0, base), weights * replaced[:, None]
        preferred, (lower, upper) = np.log10(starts), np.log10(limits).T
        if key in _FRACTIONS:
            upper = np.minimum(upper, -np.log10(base[weights.any(axis=1)].max(initial=1e-9)))
            if (upper < preferred).any():
                raise InputError(f"parameters.{key} starts above 1. Give a fraction, such as 0.25.")
        # A zone that holds none of the property's values has nothing to calibrate.
        moved = np.isin(np.arange(len(zones)), columns[(weights != 0) & (base != 0)[:, None]])
        free = moved & np.array([not zone.fixed for zone in zones])
        block = Block(
            property_name(key),
            tuple(np.array(layout.names)[free].tolist()),
            True,
            base * 10 ** (weights * (preferred * ~free)[columns]).sum(axis=1),
            np.maximum(np.cumsum(free) - 1, 0)[columns],
            weights * free[columns],
            preferred[free],
            lower[free],
            upper[free],
        )
        return cls(block, layout, free, preferred)

    def _penalty(self, rows: np.ndarray, absolute: bool = False) -> Penalty:
        """On departures from the preferred values, which the fixed zones never make."""
        rows = rows[:, self.free]
        rows = rows[rows.any(axis=1)]
        return Penalty(rows, rows @ self.preferred[self.free], np.full(len(rows), absolute))

    def prior(self, setting: settings.Parameter, by_default: bool) -> Penalty:
        wanted = setting.initial is None or setting.spread is not None or by_default
        if not (wanted if setting.prior is None else setting.prior):
            return Penalty.none(len(self.block.names))
        spread = np.log10(setting.spread or (5 if setting.initial else 2))
        return self._penalty(np.eye(len(self.free)) / spread)

    def regularisation(self, given: settings.Candidate) -> Penalty:
        layout, identity, merging = self.layout, np.eye(len(self.free)), given.method == "l1"
        contact = layout.contact if merging else np.sqrt(layout.contact)
        differences = identity[layout.pairs[:, 0]] - identity[layout.pairs[:, 1]]
        penalty = self._penalty(differences * contact[:, None] * given.smoothness, merging)
        if merging and "preference" not in given.model_fields_set:
            return penalty
        return penalty + self._penalty(np.diag(np.sqrt(layout.shares) * given.preference))
