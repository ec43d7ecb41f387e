"""The MT3DMS or MT3D-USGS half of a deck."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from gwcv.aquifer.properties import Properties, Property, of_species
from gwcv.aquifer.timing import MOST_STEPS, transport_step_ends
from gwcv.decks.mt3d.basic import BasicTransport
from gwcv.decks.mt3d.processes import Dispersion, TransportSolver, read_advection
from gwcv.decks.mt3d.reactions import Reactions
from gwcv.decks.mt3d.sources import Mixing
from gwcv.decks.text.arrays import Stack, Units, replaced, stack_edits
from gwcv.decks.text.fortran import Edit

TRANSPORT_PACKAGES = {"LIST", "FTL", "BTN", "ADV", "DSP", "SSM", "RCT", "GCG"}
_USGS_PACKAGES = frozenset({"UZT2", "LKT", "SFT", "CTS", "TSO"})
# With these, MODFLOW writes a link file that MT3DMS cannot read.
_USGS_FLOWS = frozenset({"SFR", "LAK", "UZF", "SWR"})
# A study's choice of program travels in the name file, so that every copy of the deck keeps it.
PROGRAM_NOTE = "# gwcv runs this deck with "
NAMED_PROGRAM = re.compile(rf"^{PROGRAM_NOTE}.*\n", re.MULTILINE)


@dataclass(frozen=True)
class TransportProgram:
    """The MT3D that runs a deck's transport, and what its results can be trusted for.

    `name` is its executable's. It `is_required` if no other could run the deck. `closure` is its
    solver's criterion.
    """

    name: str
    is_required: bool
    closure: float
    tracks_particles: bool


class Mt3dModel:
    """The packages of a transport model, which can be read as properties and patched.

    The starting concentration of a fixed cell is a source, and not part of the initial plume.
    Such cells come last in a species' source property, after all that SSM gives.
    """

    def __init__(self, units: Units, flow_packages: frozenset[str], shape: tuple[int, ...]) -> None:
        self.packages = units.packages
        self.basic = BasicTransport(units, shape)
        self.advection = read_advection(units)
        self.dispersion = Dispersion(units, self.basic) if units.optional("DSP") else None
        self.reactions = Reactions(units, self.basic)
        self.mixing = Mixing(units, self.basic, flow_packages)
        # These are the first species' sources, by period.
        self.sources = self.mixing.periods[0]
        self.solver = TransportSolver(units.package("GCG"))
        self.fixed_cells = np.flatnonzero(self.basic.status < 0)
        self.free_cells = np.flatnonzero(self.basic.status > 0)
        self._units = units
        self._stacks = {"porosity": Stack(dict(enumerate(self.basic.porosity)))}
        if self.dispersion:
            self._stacks["dispersivity"] = Stack(dict(enumerate(self.dispersion.longitudinal)))
        self.usgs_only = self._read_only_by_usgs(flow_packages)
        # The two programs can differ on the same input, so a deck's own label counts too. A label
        # of MT3DMS does not, since FloPy writes that one unless it is told otherwise.
        labels = units.comments + "".join(units.package("BTN").text.split("\n", 2)[:2])
        named = NAMED_PROGRAM.search(units.comments)
        labelled = "MT3D-USGS" in (named[0] if named else labels).upper()
        self.needs_usgs = bool(self.usgs_only) or labelled
        self.program_is_stated = self.needs_usgs or bool(named)
        name = "mt3dusgs" if self.needs_usgs else "mt3dms"
        particles = bool(self.advection and self.advection.scheme == "particle tracking")
        self.program = TransportProgram(name, self.needs_usgs, self.solver.closure, particles)

    def _read_only_by_usgs(self, flow_packages: frozenset[str]) -> list[str]:
        found = [f"its {kind} package" for kind in sorted(self.packages & _USGS_PACKAGES)]
        found += [
            f"the flow model's {kind} package" for kind in sorted(flow_packages & _USGS_FLOWS)
        ]
        parts = {
            "the keywords or comments after BTN's title": self.basic,
            "the NOCROSS option in DSP": self.dispersion,
            "the reactions in RCT": self.reactions,
            "the sources that SSM places in layer 0": self.mixing,
        }
        return found + [feature for feature, part in parts.items() if part and part.needs_usgs]

    def properties(self, recharged: Sequence[np.ndarray]) -> dict[str, Property]:
        found = {name: stack.flat for name, stack in self._stacks.items()}
        for name, values in self.reactions.properties.items():
            found[name] = Property(values, np.arange(len(values)))
        for species, initial in enumerate(self.basic.initial):
            plume = Property(initial.ravel()[self.free_cells], self.free_cells)
            found[of_species("initial_plume", species)] = plume
            if len((source := self.mixing.strengths(species, recharged)).values):
                found[of_species("source", species)] = source
        return found

    def edits(self, properties: Properties) -> list[Edit]:
        edits = stack_edits(self._stacks, properties) + self.reactions.edits(properties)
        listed = {}
        for species, arrays in enumerate(self.basic.starting):
            source = properties.get(of_species("source", species))
            plume = properties.get(of_species("initial_plume", species))
            start = self.basic.initial[species].flatten()
            if source is not None:
                count = len(source) - len(self.fixed_cells)
                listed[species], start[self.fixed_cells] = source[:count], source[count:]
            if plume is not None:
                start[self.free_cells] = plume
            if plume is not None or (source is not None and len(self.fixed_cells)):
                edits += replaced(arrays, start)
        return edits + self.mixing.edits(listed)

    def initial_in(self, folder: Path) -> np.ndarray:
        """Read the starting concentrations of a written copy."""
        own, texts = self._units, dict(self._units.texts)
        for entry in own.entries:
            if entry.file in texts and (entry.is_data or entry.kind == "BTN"):
                texts[entry.file] = (folder / entry.file).read_bytes().decode("latin-1")
        copied = Units(own.name, own.entries, texts)
        return BasicTransport(copied, self.basic.status.shape).initial

    @cached_property
    def step_ends(self) -> np.ndarray | None:
        """Every transport step's end, if the deck fixes them whatever the velocities."""
        if self.advection and self.advection.scheme not in ("upstream", "central"):
            return None
        ends = [0.0]
        for period in self.basic.periods:
            stepping = period.stepping
            if period.steady or stepping.first == 0:
                return None
            for length in period.steps:
                # Beyond so many, the steps are treated as unknown rather than listed.
                room = min(period.stepping.most_steps, MOST_STEPS - len(ends))
                stepping = replace(stepping, most_steps=room)
                more = transport_step_ends(
                    ends[-1], ends[-1] + length, stepping.first, stepping, self.basic.save_times
                )
                if more is None:
                    return None
                ends += more
        return np.array(ends[1:])
