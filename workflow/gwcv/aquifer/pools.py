"""What lakes and wells have in common: each is a pool, whose water stands at one level."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.boundaries import WaterBody
from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.properties import Values, evaluated


@dataclass(frozen=True)
class Contacts:
    """Where pools touch the aquifer, with one value for each entry.

    - Water crosses a `lining`, such as a lake's bed or a well's skin, which has this conductance.
      It is infinite where there is no lining.
    - The water then crosses part of the cell, whose resistance is its `path` over the conductivity.
      That is the vertical conductivity if the contact is `vertical`.
    - A contact rises by its `height` from its `bottom`. If it `thins`, only its wet part conducts.
    - With `upstream`, it is wet to the higher of the level and the head, and not to their mean.
    """

    lining: Values
    path: np.ndarray
    vertical: np.ndarray
    bottom: np.ndarray
    height: np.ndarray
    thins: np.ndarray
    upstream: bool


@dataclass(frozen=True)
class Pools(WaterBody):
    """The unknowns are the levels of some pools. `owner` gives the pool of each entry.

    An `idle` pool exchanges no water and keeps its level. Any other is `held` at a given level,
    unless that is NaN. A pool is dry once its level has fallen to its `floor`.
    """

    owner: np.ndarray
    contacts: Contacts
    idle: np.ndarray
    held: np.ndarray
    floor: np.ndarray

    @property
    def floating(self) -> np.ndarray:
        """Marks the pools whose levels follow from their water balance."""
        return np.asarray(np.isnan(self.held) & ~self.idle)

    @property
    def regulated(self) -> np.ndarray:
        """Marks the pools that gain or lose other water at a rate that follows their level."""
        return np.zeros(len(self.start), bool)

    def resistance(self, properties: Duals) -> Dual:
        """Return the resistance of each contact when it is all wet, or zero if it is sealed."""
        contacts = self.contacts
        lining = evaluated(contacts.lining, properties)
        within = properties["conductivity"][self.cells].power(-1) * contacts.path
        if contacts.vertical.any():
            within *= properties["anisotropy"][self.cells].where(contacts.vertical, 1.0)
        return (lining.power(-1) + within).where(lining.value > 0)

    def anchors(self, properties: Duals) -> np.ndarray:
        ties = ~self.idle & (self.regulated | ~self.floating)
        return self.cells[ties[self.owner] & (self.resistance(properties).value > 0)]
