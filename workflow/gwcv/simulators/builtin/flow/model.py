"""Groundwater flow through a deck's periods, discretised as in MODFLOW-2005."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from gwcv.decks.mf2005.boundaries import FIXED_LEVEL
from gwcv.decks.mf2005.budgets import STORAGE
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.simulators.builtin.flow.conductance import Conductances, Geometry
from gwcv.simulators.builtin.flow.field import Exchange, FlowField
from gwcv.simulators.builtin.flow.head_solver import HeadSolver
from gwcv.simulators.builtin.flow.inflows import LEAKY, Inflows
from gwcv.simulators.builtin.flow.step import Equations, Newton
from gwcv.simulators.builtin.numerics.dual import Dual, into_cells


@dataclass(frozen=True)
class Solution:
    """The heads at the end of a step. Flows are worked out only if they are asked for."""

    head: Dual
    equations: Equations
    counts_fixed_to_fixed: bool

    @cached_property
    def _across(self) -> Dual:
        return self.equations.aquifer.across_faces(self.head)

    @cached_property
    def _fixed(self) -> np.ndarray:
        return np.flatnonzero(self._geometry.faces.active & ~self.equations.free)

    @property
    def _geometry(self) -> Geometry:
        return self.equations.aquifer.geometry

    @property
    def _outward(self) -> np.ndarray:
        """For each face, 1 if it leads from a fixed cell to a free one, and -1 if the reverse."""
        faces, free = self._geometry.faces, self.equations.free
        return np.asarray(1.0 * free[faces.second] - free[faces.first])

    def _from_fixed(self, across: Dual) -> Exchange:
        return Exchange(self._fixed, across.mapped(self._geometry.net_outflow)[self._fixed])

    def exchange(self, kind: str) -> Exchange:
        """As the budget file has it."""
        if kind == "CHD":
            return self._from_fixed(
                self._across * (self.counts_fixed_to_fixed | (self._outward != 0))
            )
        boundary = self.equations.boundaries[kind]
        return Exchange(boundary.cells, boundary.inflow(self.head))

    @cached_property
    def linked(self) -> tuple[Dual, dict[str, Exchange], Dual | None, Dual | None]:
        """As the link file has them: it always counts flow between two fixed cells."""
        exchanges = {kind: self.exchange(kind) for kind in self.equations.boundaries}
        exchanges["CHD"] = self._from_fixed(self._across)
        saturated = None if self._geometry.is_linear else self._geometry.saturated(self.head)
        return self._across, exchanges, self.equations.released(self.head), saturated

    def budget(self) -> dict[str, np.ndarray]:
        """The flows into the aquifer that MODFLOW sorts, one by one, into in and out."""
        flows = {kind: self.exchange(kind).inflow.value for kind in self.equations.boundaries}
        released = self.equations.released(self.head) or Dual(np.zeros(0))
        return {STORAGE: released.value, "CHD": self._across.value * self._outward, **flows}


@dataclass(frozen=True)
class Step:
    period: int
    step: int
    solution: Solution

    @property
    def field(self) -> FlowField:
        return FlowField(self.period, self.step, self.solution.head, *self.solution.linked)


class Flow:
    def __init__(self, deck: Mf2005Deck) -> None:
        self.deck = deck
        self.geometry = Geometry(deck)
        self._solver = HeadSolver(self.geometry.faces)
        self._inflows = Inflows(deck, self.geometry.area)
        self._cells = {name: own.cells for name, own in deck.properties.items()}

    def steps(self, properties: Mapping[str, Dual]) -> Iterator[Step]:
        """Each flow step in turn. Values come first; slopes follow at the converged heads."""
        deck, shape = self.deck, self.geometry
        plain = {name: Dual(dual.value) for name, dual in properties.items()}
        sloped = any(dual.slope is not None for dual in properties.values())
        fixed_heads_vary = FIXED_LEVEL in properties and properties[FIXED_LEVEL].slope is not None
        aquifers = [Conductances(shape, given, self._cells) for given in (plain, properties)]
        newton = Newton(shape, self._solver, shape.is_linear and self._inflows.are_linear)
        head = Dual(np.where(shape.faces.active, deck.layout.starting_head.ravel(), 0.0))
        free = shape.faces.active
        for n, period in enumerate(deck.periods):
            setting = deck.boundaries.fixed_heads.settings[n]
            free = free.copy()
            free[setting.cells] = False
            boundaries = self._inflows.in_period(n, plain, free)
            with_slopes = self._inflows.in_period(n, properties, free) if sloped else boundaries
            ramps = (setting.start != setting.end).any()
            shares = np.cumsum(period.steps) / period.length if period.length else period.steps + 1
            for step, (length, share) in enumerate(zip(period.steps, shares, strict=True)):
                if step == 0 or ramps or not period.steady:
                    before = None if period.steady else head
                    head = head if fixed_heads_vary else Dual(head.value)
                    if len(setting.cells) and (step == 0 or ramps):
                        head = self._with_fixed(head, properties[FIXED_LEVEL], n, share)
                    old = before and Dual(before.value)
                    equations = Equations(aquifers[0], boundaries, free, old, length)
                    full = Equations(aquifers[sloped], with_slopes, free, before, length)
                    head = _solved(newton, equations, full if sloped else None, head)
                    solution = Solution(head, full, deck.layout.counts_fixed_to_fixed)
                yield Step(n, step, solution)

    def _with_fixed(self, head: Dual, level: Dual, period: int, share: float) -> Dual:
        setting, size = self.deck.boundaries.fixed_heads.settings[period], len(head.value)
        start, others = level[setting.start], np.ones(size)
        others[setting.cells] = 0
        fixed = start + (level[setting.end] - start) * share
        return head * others + into_cells(fixed, setting.cells, size)


def _solved(newton: Newton, plain: Equations, sloped: Equations | None, start: Dual) -> Dual:
    """Newton's step, applied to the slopes, finds them from any start."""
    head = Dual(newton.heads(plain, start.value), start.slope)
    surplus = sloped.surplus(head).slope if sloped else None
    if surplus is None:
        return head
    return head + Dual(np.zeros(len(head.value)), newton.slopes(plain, head.value, surplus))


def is_anchored(deck: Mf2005Deck, geometry: Geometry) -> bool:
    """Whether a boundary ties down every part of the aquifer in each steady period."""
    faces, boundaries = geometry.faces, deck.boundaries
    links = faces.drop[np.flatnonzero(geometry.open)]
    count, part = connected_components(links.T @ links, directed=False)
    fixed = np.zeros(count, bool)
    fixed[part[~faces.active]] = True
    for n, period in enumerate(deck.periods):
        fixed[part[boundaries.fixed_heads.settings[n].cells]] = True
        tied = fixed.copy()
        for package in filter(None, map(boundaries.listed, LEAKY)):
            listed = package.periods[n]
            tied[part[listed.cells[listed.values[:, 1] > 0]]] = True
        if boundaries.evaporation:
            tied[part[boundaries.evaporation[n].cells[boundaries.evaporation[n].rate > 0]]] = True
        if period.steady and not tied.all():
            return False
    return True
