"""Build the parameters, bounds and penalties of one calibrated property."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Property, kind_of
from gwcv.candidates.blocks import Block, Penalty
from gwcv.candidates.geostatistics import RandomField
from gwcv.candidates.inputs import FACTORS
from gwcv.candidates.layouts import Layout
from gwcv.errors import InputError
from gwcv.study.parameters import CandidateSettings, Offset, ParameterSettings, Zone

# The default bounds of these are a factor of 10 either way, not 100.
_NARROWLY_BOUNDED = ("recharge", "porosity", "specific_yield")
_FRACTIONS = ("porosity", "specific_yield")
# A zero in these means that nothing happens there, which a starting value must not undo.
_STRESSES = ("recharge", "source", "initial_plume", "conductance", "pumping", "inflow")
# A head offset's usual standard deviation is 2 m, which is this much in other units.
_OFFSET_SPREAD = {"ft": 6.5, "cm": 200.0}
# Regularisation counts a head offset of one standard deviation as this change in a logarithm.
_LOG_SPREAD = 0.3


def own_property(
    deck: Outline, key: str, name: str, setting: ParameterSettings | Offset
) -> Property:
    """Return the deck's own values of a property, and refuse one that cannot be calibrated."""
    own, stress = deck.properties.get(name), kind_of(name) in _STRESSES
    if own is None or not len(own.values):
        problem = f"The deck has no {key} to calibrate"
        if kind_of(name) == "decay":
            problem += ". Only a first-order rate can be calibrated, and not a zero-order one"
        raise InputError(f"{problem}. Remove [parameters.{key}].")
    multiplied = isinstance(setting, ParameterSettings) and (setting.initial is None or stress)
    if multiplied and not own.values.any():
        remedy = "Change the deck" if stress else f"Set parameters.{key}.initial"
        raise InputError(
            f"The deck's {key} is zero everywhere, so no multiplier can move it. {remedy}."
        )
    return own


def _replaceable(name: str, own: Property) -> np.ndarray:
    """Mark the values that a study's `initial` replaces."""
    return own.values > 0 if kind_of(name) in _STRESSES else np.ones(len(own.values), bool)


def constant(name: str, own: Property, value: float) -> np.ndarray:
    """Return a property's values with `value` in their place, apart from a stress's zeros."""
    return np.where(_replaceable(name, own), value, own.values)


@dataclass(frozen=True)
class Unknown:
    """One calibrated property, with what is needed to penalise its parameters.

    `preferred` and `free` cover all the layout's zones, but the block has only the free ones.
    `spread` is the prior's standard deviation, if there is one, in the parameters' own units.
    Regularisation measures the parameters in multiples of `unit`.
    """

    block: Block
    layout: Layout
    free: np.ndarray
    preferred: np.ndarray
    spread: float | None
    unit: float = 1.0

    @classmethod
    def offset(
        cls, name: str, own: Property, layout: Layout, setting: Offset, length_unit: str
    ) -> "Unknown":
        """Build the parameters that are added to a boundary's levels."""
        spread = setting.spread or _OFFSET_SPREAD.get(length_unit, 2.0)
        bounds = setting.bounds or (-5 * spread, 5 * spread)
        free = np.isin(np.arange(len(layout.names)), layout.columns[layout.weights != 0])
        names, columns = layout.only(free)
        start, lower, upper = (np.full(len(names), value) for value in (0.0, *bounds))
        block = Block(
            name, names, False, own.values, columns, layout.weights, start, lower, upper, own.floor
        )
        prior = spread if setting.prior else None
        return cls(block, layout, free, np.zeros(len(free)), prior, spread / _LOG_SPREAD)

    @classmethod
    def of(
        cls, name: str, own: Property, layout: Layout, setting: ParameterSettings, is_default: bool
    ) -> "Unknown":
        """Build the logarithmic parameters that multiply or replace the named property.

        `layout` has a row for each of the property's values. `is_default` says that the candidate
        is one of the default ladder's.
        """
        zones = [setting.zones.get(zone, Zone()) for zone in layout.names]
        starts = np.array([zone.preferred or setting.initial or 1.0 for zone in zones])
        factor = 10 if name in _NARROWLY_BOUNDED else 100
        limits = [
            zone.bounds or setting.bounds or (start / factor, start * factor)
            for zone, start in zip(zones, starts, strict=True)
        ]
        columns, weights, base = layout.columns, layout.weights, own.values
        if setting.initial:
            replaced = weights.any(axis=1) & _replaceable(name, own)
            base, weights = np.where(replaced, 1.0, base), weights * replaced[:, None]
        preferred, (lower, upper) = np.log10(starts), np.log10(limits).T
        if name in _FRACTIONS:
            upper = np.minimum(upper, -np.log10(base[weights.any(axis=1)].max(initial=1e-9)))
            if (upper < preferred).any():
                raise InputError(
                    f"parameters.{name} starts above 1. Give a fraction, such as 0.25."
                )
        # A zone that holds none of the property's values has nothing to calibrate.
        moved = np.isin(np.arange(len(zones)), columns[(weights != 0) & (base != 0)[:, None]])
        free = moved & np.array([not zone.fixed for zone in zones])
        # The fixed zones' values become part of the base.
        base = base * 10 ** (weights * (preferred * ~free)[columns]).sum(axis=1)
        weights = weights * free[columns]
        names, columns = layout.only(free)
        block = Block(
            name, names, True, base, columns, weights, preferred[free], lower[free], upper[free]
        )
        has_prior = setting.initial is None or setting.spread is not None or is_default
        has_prior = has_prior if setting.prior is None else setting.prior
        usual = FACTORS[kind_of(name)] if kind_of(name) in ("pumping", "inflow") else 2
        spread = np.log10(setting.spread or (5 if setting.initial else usual))
        return cls(block, layout, free, preferred, spread if has_prior else None)

    def _penalty(self, rows: np.ndarray, absolute: bool = False) -> Penalty:
        """Return a penalty on `rows` times the departures from the preferred values.

        Fixed zones never depart from theirs, so their columns are dropped.
        """
        rows = rows[:, self.free]
        rows = rows[rows.any(axis=1)]
        return Penalty(rows, rows @ self.preferred[self.free], np.full(len(rows), absolute))

    def prior(self) -> Penalty:
        """Return the penalty that draws each parameter towards its preferred value."""
        if self.spread is None:
            return Penalty.none(len(self.block.names))
        return self._penalty(np.eye(len(self.free)) / self.spread)

    def random_field(self, part: slice, size: int) -> RandomField:
        """Return the parameters as a random field, whose mean has the prior's spread."""
        layout, free = self.layout, self.free
        layer, zone = (np.broadcast_to(own, len(free))[free] for own in (layout.layer, layout.zone))
        # Without a prior, the mean is held no more tightly than by the usual bounds.
        about = self.preferred[free], self.spread or 2.0
        return RandomField(np.arange(size)[part], size, layout.places[free], layer, zone, *about)

    def regularisation(self, given: CandidateSettings) -> Penalty:
        """Return the penalty on differences between neighbours and from the preferred values."""
        layout, identity, is_l1 = self.layout, np.eye(len(self.free)), given.method == "l1"
        identity /= self.unit
        contact = layout.contact if is_l1 else np.sqrt(layout.contact)
        differences = identity[layout.pairs[:, 0]] - identity[layout.pairs[:, 1]]
        penalty = self._penalty(differences * contact[:, None] * given.smoothness, is_l1)
        if is_l1 and "preference" not in given.model_fields_set:
            return penalty
        return penalty + self._penalty(identity * np.sqrt(layout.shares) * given.preference)
