"""The boundaries through which water enters and leaves an aquifer, each with its own equation.

An equation is written once, in dual numbers. The simulator takes the flows, the terms of its
matrix and the sensitivities from that one statement. To add a type of boundary, subclass
`Boundary` here and have a deck reader give it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.properties import Values, evaluated

# Each entry's flow into the aquifer, or a function that gives it from the head that each senses.
Inflow = Dual | Callable[[Dual], Dual]


@dataclass(frozen=True)
class BoundaryEntries:
    """A boundary as it stands in one period, with an entry in each of its `cells`.

    A cell may have several entries. If the boundary `sinks`, an entry in a dry cell acts on the
    first wet cell beneath. If it changes within the period, this is the boundary in the first
    step, and `later` holds it in each of the others.
    """

    cells: np.ndarray
    sinks: bool = field(default=False, kw_only=True)
    later: tuple[Self, ...] = field(default=(), kw_only=True)

    # Some flows are read as holding over a whole time step, and not as moving between step ends.
    holds_over_step: ClassVar[bool] = False
    # If every flow is linear in the head, one solve finds the heads.
    is_linear: ClassVar[bool] = False

    def anchors(self, properties: Duals) -> np.ndarray:
        """Return the cells whose head this boundary can determine in a steady state."""
        return self.cells[:0]


@dataclass(frozen=True)
class Boundary(BoundaryEntries, ABC):
    """A boundary in which each entry's flow follows the head in one cell."""

    @property
    def sensed(self) -> np.ndarray:
        """The cell whose head each entry's flow follows, which is usually the entry's own."""
        return self.cells

    @abstractmethod
    def inflow(self, properties: Duals, area: np.ndarray) -> Inflow:
        """State the flow into the aquifer. `area` is the plan area of each entry's cell."""


@dataclass(frozen=True)
class WaterBody(BoundaryEntries):
    """A boundary with unknowns of its own, such as a lake's stage or the flow in a reach.

    `start` holds each unknown at time zero. Their number is the same in every period.
    """

    start: np.ndarray


@dataclass(frozen=True)
class WellBoundary(Boundary):
    """Wells add a given volume of water in each unit of time. Pumping is negative."""

    rate: Values
    is_linear: ClassVar[bool] = True
    holds_over_step = True

    def inflow(self, properties: Duals, area: np.ndarray) -> Inflow:
        return evaluated(self.rate, properties)


@dataclass(frozen=True)
class ReducedWellBoundary(WellBoundary):
    """Wells whose pumping falls smoothly to nothing as the head sinks to the cell's `bottom`.

    The fall begins a height of `ramp` above it. A well with no ramp, or one that injects, keeps
    its whole rate.
    """

    bottom: np.ndarray
    ramp: np.ndarray
    is_linear = False

    def inflow(self, properties: Duals, area: np.ndarray) -> Inflow:
        rate = evaluated(self.rate, properties)
        ramp = np.where(rate.value < 0, self.ramp, 0.0)
        # A well with no ramp is above its foot at any head.
        foot = np.where(ramp > 0, self.bottom, -np.finfo(float).max)

        def at(head: Dual) -> Dual:
            return rate * smooth_step(ramp_share(head - foot, ramp))

        return at


def ramp_share(height: Dual, ramp: np.ndarray) -> Dual:
    """Return how far each height has climbed its ramp, from 0 at the foot to 1 at the top."""
    above = height.value > 0
    climbing = above & (height.value < ramp)
    rise = climbing / np.where(climbing, ramp, 1.0)
    return height.chained(np.where(climbing, height.value * rise, above), rise)


def smooth_step(share: Dual) -> Dual:
    """Bend a share between 0 and 1 into the cubic that is level at both ends."""
    part = share.value
    return share.chained(part * part * (3 - 2 * part), 6 * part * (1 - part))


@dataclass(frozen=True)
class RechargeBoundary(Boundary):
    """Recharge adds a given depth of water in each unit of time."""

    rate: Values
    is_linear = holds_over_step = True

    def inflow(self, properties: Duals, area: np.ndarray) -> Inflow:
        return evaluated(self.rate, properties) * area


@dataclass(frozen=True)
class GeneralHeadBoundary(Boundary):
    """Water flows in proportion to the difference between a `level` and the head."""

    level: Values
    conductance: Values
    is_linear: ClassVar[bool] = True

    def base(self, properties: Duals) -> Dual | None:
        """Return the head below which the inflow grows no further, if there is one."""
        return None

    def inflow(self, properties: Duals, area: np.ndarray) -> Callable[[Dual], Dual]:
        level, base = evaluated(self.level, properties), self.base(properties)
        conductance = evaluated(self.conductance, properties)

        def at(head: Dual) -> Dual:
            if base:
                above = head.value > base.value
                head = head.where(above) + base.where(~above)
            return conductance * (level - head)

        return at

    def anchors(self, properties: Duals) -> np.ndarray:
        return self.cells[evaluated(self.conductance, properties).value > 0]


@dataclass(frozen=True)
class DrainBoundary(GeneralHeadBoundary):
    """A drain takes water while the head is above its level, and never gives any."""

    is_linear = False

    def base(self, properties: Duals) -> Dual:
        return evaluated(self.level, properties)


@dataclass(frozen=True)
class GradualDrainBoundary(DrainBoundary):
    """A drain whose conductance grows from nothing at its level to the whole, a `ramp` higher.

    It grows in a straight line, or along a cubic if it `is_smooth`.
    """

    ramp: np.ndarray
    is_smooth: bool

    def inflow(self, properties: Duals, area: np.ndarray) -> Callable[[Dual], Dual]:
        level, whole = evaluated(self.level, properties), super().inflow(properties, area)

        def at(head: Dual) -> Dual:
            share = ramp_share(head - level, self.ramp)
            return whole(head) * (share * share * (share * -1.0 + 2.0) if self.is_smooth else share)

        return at


@dataclass(frozen=True)
class RiverBoundary(GeneralHeadBoundary):
    """A river leaks no faster once the head has fallen below the `bottom` of its bed."""

    bottom: np.ndarray
    is_linear = False

    def base(self, properties: Duals) -> Dual:
        return Dual(self.bottom)


@dataclass(frozen=True)
class FixedHeadSetting:
    """The cells whose heads one period fixes. The aquifer's rules say if they then stay fixed.

    The heads are at `start` throughout the period, or move evenly from there to an `end`. If they
    change in any other way, this is the setting of the first step, and `later` holds the others.
    """

    cells: np.ndarray
    start: Values
    end: Values | None = None
    later: tuple["FixedHeadSetting", ...] = ()
