"""The MT3DMS or MT3D-USGS half of a deck."""

from collections.abc import Sequence

import numpy as np

from gwcv.decks import processes
from gwcv.decks.arrays import Stack, Units, stack_edits
from gwcv.decks.deck import Properties, Property
from gwcv.decks.fortran import Edit
from gwcv.decks.reactions import read_reactions
from gwcv.decks.sources import read_mixing
from gwcv.decks.transport import read_basic_transport

_USGS_PACKAGES = frozenset({"UZT2", "LKT", "SFT", "CTS", "TSO"})
# With these, MODFLOW writes a link file that MT3DMS cannot read.
_USGS_FLOWS = frozenset({"SFR", "LAK", "UZF", "SWR"})


class Transport:
    def __init__(self, units: Units, flow_packages: frozenset[str], shape: tuple[int, ...]) -> None:
        self.packages = units.packages
        self.basic = read_basic_transport(units, shape)
        self.advection = processes.read_advection(units)
        self.dispersion = processes.read_dispersion(units, self.basic)
        self.reactions = read_reactions(units, self.basic)
        self.mixing = read_mixing(units, self.basic, flow_packages)
        self.sources = self.mixing.periods
        self.solver = processes.read_solver(units)
        self._stacks = {"porosity": Stack(dict(enumerate(self.basic.porosity)))}
        if self.dispersion:
            self._stacks["dispersivity"] = Stack(dict(enumerate(self.dispersion.longitudinal)))
        parts = (self.basic, self.dispersion, self.reactions, self.mixing)
        # The two programs can differ on the same input, so a deck's own label counts too.
        self.needs_usgs = bool(
            self.packages & _USGS_PACKAGES
            or flow_packages & _USGS_FLOWS
            or any(part and part.needs_usgs for part in parts)
            or "MT3D-USGS" in units.comments.upper()
        )

    def properties(self, recharged: Sequence[np.ndarray]) -> dict[str, Property]:
        found = {name: stack.flat for name, stack in self._stacks.items()}
        for name, values in self.reactions.properties.items() if self.reactions else ():
            found[name] = Property(values, np.arange(len(values)))
        if len((source := self.mixing.strengths(recharged)).values):
            found["source"] = source
        return found

    def edits(self, properties: Properties) -> list[Edit]:
        edits = stack_edits(self._stacks, properties)
        if self.reactions:
            edits += self.reactions.edits(properties)
        if "source" in properties:
            edits += self.mixing.edits(properties["source"])
        return edits
