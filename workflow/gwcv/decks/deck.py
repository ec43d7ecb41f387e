"""The Deck protocol states what gwcv asks of a model's input files, whatever their programs."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.outputs import Budget, Requests, Series
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import Quantity
from gwcv.decks.mf2005.placement import MapSystem
from gwcv.decks.mt3d.model import TransportProgram

if TYPE_CHECKING:
    from gwcv.study.solver import Solver


class Deck(Outline, Protocol):
    """A model as input files, which can be patched, written to a folder and run there.

    `texts` holds every input file by its name in a copy, and `read_deck` reads a copy from its
    `name_files`.
    """

    name_files: tuple[str, ...]
    texts: Mapping[str, str]

    @property
    def identity(self) -> object:
        """Plain values that fully determine a copy, for the caches' keys."""

    @property
    def outputs(self) -> tuple[Quantity, ...]:
        """The `output` quantities that the deck's own observation files can report."""

    @property
    def aquifer(self) -> Aquifer:
        """The model in no program's terms. Asking for it is quick and never fails."""

    @property
    def map_system(self) -> MapSystem | None:
        """The coordinate system of the map, if the deck's own notes name one."""

    @property
    def transport_program(self) -> TransportProgram | None:
        """The program that runs the transport after the flow, if a separate one does."""

    @property
    def assumed_program(self) -> str | None:
        """A warning for the headline, if the transport program is a guess that matters."""

    @property
    def stand_ins(self) -> Mapping[str, str]:
        """For each program that may be missing, another that gives this deck the same answer."""

    def with_transport_program(self, program: str, is_scenario: bool = False) -> "Deck":
        """Return a copy whose transport runs on this program. Raise InputError if it cannot."""

    def extended(self, until: float) -> "Deck":
        """Return the deck with its last period's stresses held to at least `until`.

        The held time is a period of its own, unless the deck cannot take another.
        """

    def by_period(self, name: str) -> "Deck":
        """Return the same model, with this stress given afresh in every period.

        Return the deck itself if it lacks the stress, or if gwcv cannot write that out again.
        Raise InputError if the deck would grow too large.
        """

    def with_solver(self, settings: "Solver") -> "Deck":
        """Return a copy with these settings. Raise InputError for one that its solver lacks."""

    def files(self, properties: Properties, requests: Requests | None = None) -> dict[str, str]:
        """Return a copy with these properties. With requests, it saves only what they need."""

    def write(self, folder: Path, properties: Properties, requests: Requests | None = None) -> None:
        """Write those `files` into a folder."""

    def commands(self, quantities: frozenset[Quantity]) -> list[tuple[str, ...]]:
        """List the programs, with their arguments, that produce these quantities in a copy."""

    def read_output(self, folder: Path, requests: Requests) -> dict[Quantity, Series]:
        """Read the requested series from a run's folder. Raise RunError if any is missing."""

    def read_budget(self, folder: Path, requests: Requests) -> Budget:
        """Read a run's budget, from time zero through the step that holds the requested time."""
