"""Solve and differentiate the water balance of pools, from one statement of it in dual numbers."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from gwcv.aquifer.dual import Dual, Duals
from gwcv.aquifer.pools import Pools
from gwcv.simulators.builtin.flow.bodies import BodyState, BodyTerm
from gwcv.simulators.protocol import NotCovered

# These are shares of the greatest level or contact height. A level has settled once it moves by
# less than the first, and a pool that is no deeper than the second is dry.
_SETTLED = 1e-9
_SHALLOW = 1e-6
_MOST_ITERATIONS = 100
# A level falls by at most this share of its depth at once, since an empty pool can balance too.
_LONGEST_FALL = 0.9


def at_least(values: Dual, least: np.ndarray | float) -> Dual:
    return values.where(values.value > least, least)


def at_most(values: Dual, most: np.ndarray | float) -> Dual:
    return values.where(values.value < most, most)


def either(first: Dual, chosen: np.ndarray, second: Dual) -> Dual:
    """Take the first values where they are `chosen`, and the second elsewhere."""
    return first.where(chosen) + second.where(~chosen)


def summing(groups: np.ndarray, count: int) -> sparse.csr_array:
    """Make the operator that adds each value into its group. A negative group drops the value."""
    kept = np.flatnonzero(groups >= 0)
    return sparse.csr_array((np.ones(len(kept)), (groups[kept], kept)), (count, len(groups)))


class _Linearised(NamedTuple):
    """The pools' `surplus` with its derivatives, and those of the entries' inflows.

    `inflow` is [entry, by its head or by its level], and `by_head` has a value for each entry.
    """

    surplus: np.ndarray
    by_level: np.ndarray
    by_head: np.ndarray
    by_feeder: np.ndarray
    inflow: np.ndarray


class PoolTerm(BodyTerm):
    """The equations of some pools. A subclass states them in `_exchanges` and `_other_flows`."""

    # What the user calls one of these pools.
    noun: ClassVar[str]

    def __init__(self, body: Any, properties: Duals, free: np.ndarray) -> None:
        self._pools: Pools = body
        self._free, self._floating = free, body.floating
        self._by_pool = summing(body.owner, len(body.start))
        resistance = body.resistance(properties)
        if (resistance.value < 0).any():
            raise NotCovered(f"a {self.noun} has a negative conductance")
        self._full_conductance = resistance.power(-1) * ~body.idle[body.owner]
        # This turns an equation that sets a level into a flow, of the size of the pool's others.
        whole = self._by_pool @ self._full_conductance.value
        self._stiffness = np.where(whole > 0, whole, 1.0)
        self._size = max(np.abs(body.start).max(), body.contacts.height.max(), 1.0)
        self._fed, self._feeders = self._feeding(body)

    @staticmethod
    def _feeding(body: Any) -> tuple[np.ndarray, np.ndarray]:
        """List the pools whose inflow follows another's level, and those others, in pairs."""
        return np.zeros(0, int), np.zeros(0, int)

    @abstractmethod
    def _exchanges(self, head: Dual, level: Dual) -> list[Dual]:
        """Return each entry's flow into its pool, and then any other amounts to be summed by pool.

        Each amount follows only the head and the level at its own entry.
        """

    @abstractmethod
    def _other_flows(self, state: BodyState, sums: list[Dual]) -> dict[str, Dual]:
        """Return each pool's other inflows by name, given the sums of those other amounts."""

    def _wet_level(self, head: Dual, level: Dual) -> Dual:
        if self._pools.contacts.upstream:
            return either(head, head.value >= level.value, level)
        return (head + level) * 0.5

    def _surplus(self, state: BodyState, sums: list[Dual]) -> Dual:
        pools, level = self._pools, state.own
        net = sum(self._other_flows(state, sums[1:]).values(), sums[0])
        # A pool that cannot meet its demands rests on its floor.
        emptying = (level - pools.floor).value * -self._stiffness > net.value
        balanced = self._floating & ~emptying
        if balanced.all():
            return net
        last = state.before or Dual(level.value)
        target = last.where(pools.idle, np.where(self._floating, pools.floor, pools.held))
        return either(net, balanced, (target - level).where(~balanced) * self._stiffness)

    def _exchanged(self, state: BodyState) -> tuple[Dual, list[Dual]]:
        """Return each entry's flow into its pool, and the sum by pool of each of `_exchanges`."""
        amounts = self._exchanges(state.head, state.own[self._pools.owner])
        return amounts[0], [amount.mapped(self._by_pool) for amount in amounts]

    def balance(self, state: BodyState) -> tuple[Dual, Dual]:
        gain, sums = self._exchanged(state)
        return gain * (-1.0 * self._free), self._surplus(state, sums)

    @classmethod
    def couplings(cls, body: Any) -> tuple[np.ndarray, np.ndarray]:
        count, (fed, feeders) = len(body.cells), cls._feeding(body)
        entries, owners = np.arange(count), count + body.owner
        pools = count + np.arange(len(body.start))
        rows = np.concatenate([entries, entries, owners, pools, count + fed])
        return rows, np.concatenate([entries, owners, entries, pools, count + feeders])

    def derivatives(self, state: BodyState) -> np.ndarray:
        found = self._linearised(state)
        # A pool that touches no water would leave the matrix singular.
        by_level = np.where(found.by_level == 0, -self._stiffness, found.by_level)
        return np.concatenate([*found.inflow.T, found.by_head, by_level, found.by_feeder])

    def _linearised(self, state: BodyState) -> _Linearised:
        """Differentiate the entries' amounts, and then the surplus by their sums and the levels."""
        owner, level = self._pools.owner, state.own.value
        amounts = self._exchanges(
            _along(state.head.value, np.zeros_like(owner), 2),
            _along(level[owner], np.ones_like(owner), 2),
        )
        slopes = np.array([amount.slope for amount in amounts])
        # The sums take the first directions. The levels share one more, unless they feed a pool.
        first, feeders = len(amounts), np.unique(self._feeders)
        own = np.full(len(level), first)
        own[feeders] += 1 + np.arange(len(feeders))
        width = first + 1 + len(feeders)
        sums = [
            _along(self._by_pool @ amount.value, np.full(len(level), n), width)
            for n, amount in enumerate(amounts)
        ]
        surplus = self._surplus(replace(state, own=_along(level, own, width)), sums)
        assert surplus.slope is not None
        by_head, by_level = np.einsum("ea,aed->de", surplus.slope[owner, :first], slopes)
        return _Linearised(
            surplus.value,
            surplus.slope[np.arange(len(level)), own] + self._by_pool @ by_level,
            by_head,
            surplus.slope[self._fed, own[self._feeders]],
            slopes[0] * -1.0 * self._free[:, None],
        )

    def settled(self, state: BodyState) -> np.ndarray:
        """Find the levels by Newton's method, kept between levels that are too low and too high."""
        floor, small = self._pools.floor, _SETTLED * self._size
        level = guess = np.where(state.own.value < floor, floor + small, state.own.value)
        low, high = np.full((2, len(level)), [[-np.inf], [np.inf]])
        reach = np.where(self._floating, 0.1 * self._size, np.inf)
        for _ in range(_MOST_ITERATIONS):
            surplus, by_level, *_ = self._linearised(replace(state, own=Dual(level)))
            low, high = np.where(surplus > 0, level, low), np.where(surplus < 0, level, high)
            rise = (surplus / np.maximum(-by_level, 1e-200)).clip(-reach, reach)
            rise = np.where(self._floating, np.maximum(rise, (floor - level) * _LONGEST_FALL), rise)
            reach = np.where(np.abs(rise) < reach, reach, 2 * reach)
            astray = (np.abs(rise) > small) & ((level + rise <= low) | (level + rise >= high))
            rise[astray] = (low[astray] + high[astray]) / 2 - level[astray]
            level, moving = level + rise, np.abs(rise) > small
            if not moving.any():
                break
            disturbed = self._fed[moving[self._feeders]]
            low[disturbed], high[disturbed] = -np.inf, np.inf
        return np.where(moving, guess, level)

    def check(self, state: BodyState) -> None:
        """Refuse a step in which the real program's levels would depend on how it iterates."""
        found, small = self._linearised(state), _SHALLOW * self._size
        if (self._floating & (state.own.value < self._pools.floor + small)).any():
            raise NotCovered(f"a {self.noun} runs dry")
        if (np.abs(found.surplus) >= -found.by_level * small).any():
            raise NotCovered(f"a {self.noun} has no one level at which its water balances")

    def readings(self, state: BodyState) -> Mapping[str, Dual]:
        sums = self._exchanged(state)[1]
        stage = state.own.where(~self._pools.idle, np.nan)
        return {"stage": stage, **self._other_flows(state, sums[1:])}


def _along(values: np.ndarray, direction: np.ndarray, width: int) -> Dual:
    """Give each value a unit slope in its own direction."""
    return Dual(values, np.eye(width)[direction])
