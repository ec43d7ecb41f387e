"""What the flow solver asks of a boundary that has unknowns of its own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwcv.aquifer.dual import Dual, Duals


@dataclass(frozen=True)
class BodyState:
    """The `head` in the cell of each of a body's entries, and its `own` unknowns, after a step.

    `before` holds its unknowns at the start of the step, and is None in a steady period.
    """

    head: Dual
    own: Dual
    before: Dual | None
    length: float


class BodyTerm(ABC):
    """The equations of one water body in one step, with one run's properties.

    `free` marks the body's entries whose cells have heads that are solved for. The solver finds
    the body's unknowns and the heads together, and takes their slopes from `balance`.
    """

    # Whether the heads settle at the same answer from any start, so that a run may take a guess.
    has_one_answer = False

    @abstractmethod
    def __init__(self, body: Any, properties: Duals, free: np.ndarray) -> None: ...

    @staticmethod
    @abstractmethod
    def couplings(body: Any) -> tuple[np.ndarray, np.ndarray]:
        """List the places of the `derivatives`, as rows and columns. Repeated places add up.

        The body's entries are numbered first, and then its unknowns. An entry's row is its inflow
        and its column is its head. An unknown's row is its surplus.
        """

    @abstractmethod
    def settled(self, state: BodyState) -> np.ndarray:
        """Return the unknowns that leave no surplus at these heads. `state.own` is a guess."""

    @abstractmethod
    def balance(self, state: BodyState) -> tuple[Dual, Dual]:
        """Return each entry's flow into the aquifer, and the surplus of each unknown's equation.

        A surplus is a flow of water, and it falls as its own unknown rises.
        """

    @abstractmethod
    def derivatives(self, state: BodyState) -> np.ndarray:
        """Return the derivatives of `balance` by the heads and the unknowns, at the `couplings`."""

    def reported(self, state: BodyState) -> Dual:
        """Return each entry's flow into the aquifer as the real program reports it."""
        return self.balance(state)[0]

    def rival(self, state: BodyState) -> "BodyTerm | None":
        """Return other equations whose solution must pass their `check` too, if there are any.

        They show whether the real program could have settled elsewhere than at this solved state.
        """
        return None

    def flooded(self, state: BodyState) -> np.ndarray | None:
        """Mark any entries whose cells lie under water, and get no recharge or evaporation."""
        return None

    def check(self, state: BodyState) -> None:  # noqa: B027
        """Raise NotCovered if the real program would not have reached this solved state."""

    def readings(self, state: BodyState) -> Mapping[str, Dual]:
        """Return what a gauge can read besides the entries' flows, such as the stages, by name."""
        return {}
