"""The water balance of one flow step, and its derivatives by the unknowns.

The unknowns form one vector, the state: each cell's head, and then those of each water body.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gwcv.aquifer.boundaries import Boundary, RechargeBoundary
from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.evaporation import EvaporationBoundary
from gwcv.simulators.builtin.flow.bodies import BodyState, BodyTerm
from gwcv.simulators.builtin.flow.conductance import Conductances
from gwcv.simulators.builtin.flow.storage import Storage
from gwcv.simulators.builtin.numerics.tally import Tally


class BoundaryTerm:
    """A boundary's equation with one run's properties. Nothing enters a cell that is not `free`.

    If its entries follow the heads of other cells, `slots` are their places among the couplings.
    """

    def __init__(
        self,
        boundary: Boundary,
        properties: Duals,
        area: np.ndarray,
        free: np.ndarray,
        slots: np.ndarray | None,
    ) -> None:
        self.cells, self.sensed, self.slots = boundary.cells, boundary.sensed, slots
        self._acts = None if (acts := free[self.cells] & free[self.sensed]).all() else acts
        self._inflow = boundary.inflow(properties, area[self.cells])
        self.is_given = isinstance(self._inflow, Dual)
        self._is_on_land = isinstance(boundary, RechargeBoundary | EvaporationBoundary)
        if isinstance(self._inflow, Dual):
            self._inflow = self._inflow * acts

    def inflow(self, head: Dual) -> Dual:
        """Return each entry's flow into the aquifer, given the head in every cell."""
        if isinstance(self._inflow, Dual):
            return self._inflow
        inflow = self._inflow(head[self.sensed])
        return inflow if self._acts is None else inflow * self._acts

    def beside_water(self, flooded: np.ndarray) -> "BoundaryTerm":
        """Return the term without any recharge or evaporation in the `flooded` cells."""
        if not self._is_on_land:
            return self
        term, dry = copy(self), ~np.isin(self.cells, flooded)
        term._acts = dry if self._acts is None else dry & self._acts
        if isinstance(self._inflow, Dual):
            term._inflow = self._inflow * dry
        return term


@dataclass(frozen=True)
class PlacedBody:
    """A water body's equations, and where its entries, unknowns and derivatives belong.

    `own` is its part of the state, and `slots` are its derivatives' places among the couplings.
    """

    term: BodyTerm
    cells: np.ndarray
    own: slice
    slots: np.ndarray


@dataclass(frozen=True)
class Stresses:
    """The boundaries of one step, with one run's properties. Only `free` cells are solved."""

    terms: Mapping[str, BoundaryTerm]
    bodies: Mapping[str, PlacedBody]
    free: np.ndarray
    couplings: int
    _by_flood: dict[bytes, "Stresses"] = field(default_factory=dict, init=False)

    def beside_water(self, flooded: np.ndarray) -> "Stresses":
        """Return the stresses without any recharge or evaporation in the `flooded` cells."""
        if (key := flooded.tobytes()) not in self._by_flood:
            terms = {label: term.beside_water(flooded) for label, term in self.terms.items()}
            self._by_flood.clear()
            self._by_flood[key] = replace(self, terms=terms)
        return self._by_flood[key]

    @cached_property
    def given(self) -> Dual:
        """The sum in each cell of the flows that follow no head."""
        total = Tally(len(self.free))
        for term in self.terms.values():
            if term.is_given:
                total.add(term.inflow(total), term.cells)
        return total

    @cached_property
    def following(self) -> list[BoundaryTerm]:
        """The terms whose flows follow the heads."""
        return [term for term in self.terms.values() if len(term.cells) and not term.is_given]

    @cached_property
    def unsolved(self) -> np.ndarray:
        """The cells that are not free."""
        return np.flatnonzero(~self.free)


@dataclass(frozen=True)
class Linearised:
    """The `surplus` of each unknown at some state, and the matrix by which a rise lessens it.

    The matrix is given by how each connection's flow follows its first and its second head, how
    each cell's `loss` to boundaries and storage follows its own head, and any other `couplings`.
    """

    surplus: np.ndarray
    by_first: np.ndarray
    by_second: np.ndarray
    loss: np.ndarray
    couplings: np.ndarray


@dataclass(frozen=True)
class Equations:
    """The balance of each free cell and each water body over a step of this `length`.

    `before` is the state at the start of the step, and None in a steady period.
    """

    conductances: Conductances
    storage: Storage | None
    stresses: Stresses
    before: Dual | None
    length: float

    def head(self, state: Dual) -> Dual:
        return state[: len(self.stresses.free)]

    def _release(self, head: Dual, gains: Tally) -> None:
        if self.before and self.storage:
            scale = self.stresses.free / self.length
            self.storage.release(head, self.head(self.before), scale, gains)

    def released(self, head: Dual) -> Dual | None:
        """Return the rate at which each cell's storage gives water, or None if it is steady."""
        if not self.storage:
            return None
        self._release(head, found := Tally(len(head.value)))
        return found

    def body_state(self, body: PlacedBody, state: Dual) -> BodyState:
        before = self.before and self.before[body.own]
        return BodyState(state[body.cells], state[body.own], before, self.length)

    def _bodies(self, state: Dual) -> Iterator[tuple[PlacedBody, BodyState]]:
        return ((body, self.body_state(body, state)) for body in self.stresses.bodies.values())

    def acting(self, state: Dual) -> Stresses:
        """Return the stresses that act at this state, at which a lake may cover some cells."""
        if not self.stresses.bodies:
            return self.stresses
        marks = ((body, body.term.flooded(own)) for body, own in self._bodies(Dual(state.value)))
        flooded = [body.cells[marked] for body, marked in marks if marked is not None]
        return self.stresses.beside_water(np.concatenate(flooded)) if flooded else self.stresses

    def settled(self, state: np.ndarray) -> np.ndarray:
        """Return the state with each water body in balance with the heads."""
        state = state.copy()
        for body, own in self._bodies(Dual(state)):
            state[body.own] = body.term.settled(own)
        return state

    def check(self, state: Dual) -> None:
        """Let each water body refuse a solved state."""
        for body, own in self._bodies(state):
            body.term.check(own)

    def rival(self, state: Dual) -> "Equations | None":
        """Return the equations with each water body's rival in its place, if any has one."""
        rivals = {
            label: replace(body, term=term)
            for label, body in self.stresses.bodies.items()
            if (term := body.term.rival(self.body_state(body, state)))
        }
        if not rivals:
            return None
        bodies = {**self.stresses.bodies, **rivals}
        return replace(self, stresses=replace(self.stresses, bodies=bodies))

    def _with_bodies(self, gains: Tally, state: Dual) -> Tally:
        """Add the water bodies to the cells' other gains, and return every unknown's surplus."""
        for body, own in self._bodies(state):
            inflow, surplus = body.term.balance(own)
            gains.add(inflow, body.cells)
            gains.add(surplus, np.arange(body.own.start, body.own.stop))
        gains.clear(self.stresses.unsolved)
        return gains

    def surplus(self, state: Dual) -> Tally:
        """Return what enters each free cell and each water body, less what leaves it."""
        head, stresses, gains = self.head(state), self.acting(state), Tally(len(state.value))
        gains.add(stresses.given)
        self._release(head, gains)
        self.conductances.feed(head, gains)
        for term in stresses.following:
            gains.add(term.inflow(head), term.cells)
        return self._with_bodies(gains, state)

    def linearised(self, state: np.ndarray, lagged: bool = False) -> Linearised:
        """Return the surplus with its matrix. `lagged` conductances do not change in the matrix."""
        size, couplings = len(self.stresses.free), np.zeros(self.stresses.couplings)
        head, stresses = Dual(state[:size], np.ones((size, 1))), self.acting(Dual(state))
        outflow, by_first, by_second = self.conductances.linearised(head.value, lagged)
        gains, loss = Tally(len(state)), np.zeros(size)
        gains.add(Dual(stresses.given.value - outflow))
        if released := self.released(head):
            gains.add(Dual(released.value))
            loss -= np.asarray(released.slope)[:, 0]
        for term in stresses.following:
            inflow = term.inflow(head)
            gains.add(Dual(inflow.value), term.cells)
            target, places = (loss, term.cells) if term.slots is None else (couplings, term.slots)
            np.subtract.at(target, places, np.asarray(inflow.slope)[:, 0])
        for body, own in self._bodies(Dual(state)):
            np.subtract.at(couplings, body.slots, body.term.derivatives(own))
        surplus = self._with_bodies(gains, Dual(state)).value
        return Linearised(surplus, by_first, by_second, loss, couplings)
