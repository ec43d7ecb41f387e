"""March a balance one step at a time, as explicit advection and incomplete factors require."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from gwcv.aquifer.dual import Dual
from gwcv.simulators.builtin.numerics import kernels
from gwcv.simulators.builtin.numerics.balance import LinearBalance, SlopeBlock
from gwcv.simulators.builtin.numerics.incomplete import Incomplete, Trend
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.transport.geometry import Faces
from gwcv.simulators.builtin.transport.tvd import Ultimate

# Active cells times the grid's least dimension. Beyond it, complete factors are too costly.
_LARGEST_FACTORISED = 20_000


def pattern_for(faces: Faces, stencils: Sequence[sparse.csr_array]) -> Pattern:
    """Return the pattern of these stencils, with the kind of factors that suits the grid."""
    links, count = faces.links, faces.active.sum()
    # A mesh's least dimension is the number of cells in a stack.
    stacks = max(count - len(np.unique(links.second[links.vertical])), 1)
    least = min(links.lattice.shape) if links.lattice else count / stacks
    return Pattern(links, stencils, complete=count * least <= _LARGEST_FACTORISED)


def linear_balance(
    pattern: Pattern, held: np.ndarray, storage: Dual, implicit: Dual, explicit: Dual
) -> LinearBalance:
    """Return the kind of balance that the pattern's factors need."""
    terms = pattern, held, storage, implicit, explicit
    return LinearBalance(*terms) if pattern.complete else StepwiseBalance(*terms, None)


@dataclass(eq=False)
class StepwiseBalance(LinearBalance):
    """A balance whose steps cannot all be taken in one compiled loop."""

    advection: Ultimate | None

    is_one_matrix = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._lanes = self.advection.lanes if self.advection else 0
        self._trends: dict[int | None, Trend] = {}

    def _factorised(self, length: float, steps: int) -> Any:
        if self.pattern.complete:
            return super()._factorised(length, steps)
        rate = self._diagonal.value / length
        return Incomplete(self.pattern.rows, self.implicit.value, rate, steps)

    def _solve(
        self, factor: Any, right: np.ndarray, x: np.ndarray, length: float, lane: int | None
    ) -> None:
        if self.pattern.complete:
            kernels.solve(factor, self.pattern.factor_rows, right)
            x.view(float)[:] = right.view(float)
            return
        if lane not in self._trends:
            self._trends[lane] = Trend(x)
        factor.solve(right, x, self._trends[lane], length)

    def _solved(self, factor: Any, right: np.ndarray, guess: np.ndarray) -> np.ndarray:
        if self.pattern.complete:
            return super()._solved(factor, right, guess)
        factor.solve(right, guess, Trend(guess), 1.0)
        return guess

    def _advance(self, factor: Any, length: float, source: np.ndarray, states: np.ndarray) -> None:
        rate, right = self._diagonal.value / length, np.empty(states.shape[1])
        for old, new in pairwise(states):
            new[:] = self.advection.carried(old, length) if self.advection else old
            kernels.carry(self.pattern.rows, rate, self.explicit.value, new, right)
            right += source
            self._solve(factor, right, new, length, None)

    def _advance_slopes(
        self, factor: Any, length: float, states: np.ndarray, places: np.ndarray, block: SlopeBlock
    ) -> None:
        rows, rate, right = self.pattern.rows, self._diagonal.value / length, block.work
        for old, new, place in zip(states[:-1], states[1:], places, strict=True):
            start = old
            if self.advection:
                moved = self.advection.carried_slopes(old, block.current, length, block.lanes)
                start, block.current = moved
            terms = rows, rate, 1 / length, self.explicit.value, block.slopes
            kernels.carry_slopes(*terms, start, new, block.current, right)
            self._solve(factor, right, block.current, length, block.lanes.start)
            if place >= 0:
                block.seen[place] = block.current[block.watched]

    def advected(self, state: np.ndarray, length: float) -> np.ndarray:
        if self.advection is None:
            return state
        return self.advection.carried(state[self.pattern.order], length)[self.pattern.position]
