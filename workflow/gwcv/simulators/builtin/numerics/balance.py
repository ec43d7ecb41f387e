"""March a linear balance over the cells through time, with its slopes. Each step solves

storage * (new - old) / dt + implicit @ new + explicit @ old = source
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from gwcv.aquifer.dual import Dual
from gwcv.execution.cores import Cores, on_idle_cores
from gwcv.simulators.builtin.numerics import adjoint, kernels
from gwcv.simulators.builtin.numerics.lanes import WIDE, blocks, like, packed, zeros
from gwcv.simulators.builtin.numerics.pattern import Pattern

# Bounds the states held at once, in numbers.
_STATE_BUDGET = 4_000_000
# A march of fewer steps is quicker to take again than to look up.
_WORTH_KEEPING = 8
# Cells times steps: about a millisecond of work for each block of lanes.
_WORTH_A_THREAD = 15_000
# Panels pay for this many steps or more, if the factor has at most this many entries.
_STEPS_FOR_PANELS, _LARGEST_FOR_PANELS = 16, 1_500_000


class SlopeBlock:
    """The slopes of a march along as many directions as the vector lanes hold."""

    def __init__(
        self, lanes: slice, terms: Sequence[Dual], state: Dual, watched: np.ndarray, kept: int
    ) -> None:
        self.lanes, self.watched = lanes, watched
        self._width = width = lanes.stop - lanes.start
        self.slopes = tuple(
            zeros(0, width) if t.slope is None else packed(t.slope[:, lanes]) for t in terms
        )
        self.current, self.work, self.seen = (
            zeros(*shape, width)
            for shape in (state.value.shape, state.value.shape, (kept, len(watched)))
        )
        if state.slope is not None:
            self.unpacked(self.current)[:] = state.slope[:, lanes]

    def unpacked(self, items: np.ndarray) -> np.ndarray:
        return items["lanes"][..., : self._width]


@dataclass(eq=False)
class LinearBalance:
    """The balance with its coefficients set. The `held` cells keep the value that they have.

    `implicit` and `explicit` are the pattern's entries. `explicit` is empty if there are none.
    """

    pattern: Pattern
    held: np.ndarray
    storage: Dual
    implicit: Dual
    explicit: Dual

    # Whether a step is just a constant matrix and its complete factors.
    is_one_matrix = True

    def __post_init__(self) -> None:
        # The storage in the pattern's order, with 1 in the rows of held cells.
        self._diagonal = (self.storage * ~self.held + self.held)[self.pattern.order]
        self._factors: dict[float, Any] = {}
        self._lanes = 0

    def _factorised(self, length: float, steps: int) -> Any:
        pattern, rate = self.pattern, self._diagonal.value / length
        return kernels.factorise(pattern.rows, self.implicit.value, rate, pattern.factor_rows)

    def _factor(self, step: float, steps: int = 1) -> Any:
        if step not in self._factors:
            # Save times interrupt a run of equal steps only briefly; other lengths do not recur.
            if len(self._factors) == 3:
                del self._factors[next(iter(self._factors))]
            self._factors[step] = self._factorised(step, steps)
        self._factors[step] = self._factors.pop(step)
        return self._factors[step]

    def _step(self, factor: Any, length: float) -> tuple[Any, ...]:
        rows, shape = self.pattern.rows, self.pattern.factor_rows
        return rows, factor, shape, self._diagonal.value / length, self.explicit.value

    def _solved(self, factor: Any, right: np.ndarray, guess: np.ndarray) -> np.ndarray:
        kernels.solve(factor, self.pattern.factor_rows, right)
        return right

    def stepped(
        self, old: np.ndarray, source: np.ndarray, length: float, guess: np.ndarray
    ) -> np.ndarray:
        """Return the values after a step with no explicit terms. Iterations start at `guess`."""
        order, length = self.pattern.order, _rounded(length)
        right = (source * ~self.held)[order] + self._diagonal.value / length * old[order]
        return self._solved(self._factor(length), right, guess[order])[self.pattern.position]

    def _advance(self, factor: Any, length: float, source: np.ndarray, states: np.ndarray) -> None:
        rows, _, _, rate, explicit = terms = self._step(factor, length)
        if self._takes_panels(len(states) - 1):
            self.pattern.panels.advance(rows, factor, rate, explicit, source, states)
        else:
            kernels.advance(*terms, source, states)

    def _takes_panels(self, count: int) -> bool:
        is_small = len(self.pattern.factor_rows[1]) <= _LARGEST_FOR_PANELS
        return is_small and count >= _STEPS_FOR_PANELS

    @cached_property
    def _identity(self) -> tuple[bytes, ...]:
        return tuple(t.value.tobytes() for t in (self._diagonal, self.implicit, self.explicit))

    def _marched(
        self, start: np.ndarray, source: np.ndarray, length: float, count: int, steps: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        """Take `count` steps of this length, among a march's `steps`. Return factor and states."""
        inputs = None
        if self.is_one_matrix and len(steps) >= _WORTH_KEEPING:
            # The two ways to step round differently, so neither may stand in for the other.
            way = length, self._takes_panels(count)
            inputs = way, self._identity, source.tobytes(), start.tobytes()
            if (found := self.pattern.recent.found(inputs)) and len(found[1]) > count:
                return found[0], found[1][: count + 1]
        alike = max(int(np.sum(abs(steps - length) < 1e-8 * length)), count)
        factor, states = self._factor(length, alike), np.empty((count + 1, len(start)))
        states[0] = start
        self._advance(factor, length, source, states)
        if inputs:
            # All the steps of this length share the factor.
            size = factor.size * count // alike + states.size
            self.pattern.recent.keep(inputs, (factor, states), size)
        return factor, states

    def _advance_slopes(
        self, factor: Any, length: float, states: np.ndarray, places: np.ndarray, block: SlopeBlock
    ) -> None:
        changes = like(block.work, 4 if len(places) >= 4 else 0, len(block.work))
        vectors = states, block.current, block.work, changes, block.watched, places, block.seen
        kernels.advance_slopes(*self._step(factor, length), 1 / length, block.slopes, *vectors)
        if len(places) % 2:
            block.current, block.work = block.work, block.current

    def march(
        self,
        start: Dual,
        source: Dual,
        steps: np.ndarray,
        watched: np.ndarray,
        kept: np.ndarray | None = None,
        final: bool = False,
        cores: Cores | None = None,
    ) -> tuple[Dual, Dual]:
        """Take the steps. Return the last state, and the watched cells' values as [step, cell].

        Those values are for the `kept` steps, or else for all. If the march is the `final` one,
        its last state may lack slopes. Blocks of slopes are shared among any idle `cores`.
        """
        pattern = self.pattern
        state, source = start[pattern.order], (source * ~self.held)[pattern.order]
        watched, kept = pattern.position[watched], np.arange(len(steps)) if kept is None else kept
        places = np.full(len(steps), -1)
        places[kept] = np.arange(len(kept))
        terms = (self._diagonal, self.implicit, self.explicit, source)
        widths = [part.slope.shape[1] for part in (state, *terms) if part.slope is not None]
        directions = max([self._lanes, *widths])
        runs = _equal_runs(steps, max(_STATE_BUDGET // len(state.value), 1))
        backwards = final and directions > WIDE and self.is_one_matrix and len(runs) == 1
        backwards = backwards and adjoint.pays(pattern, len(steps), kept, len(watched), directions)
        by_block = [
            SlopeBlock(lanes, terms, state, watched, len(kept))
            for lanes in blocks(0 if backwards else directions)
        ]
        value, seen = state.value, np.empty((len(kept), len(watched)))
        for first, last in runs:
            length = _rounded(steps[first])
            factor, states = self._marched(value, source.value, length, last - first, steps)
            value, wanted = states[-1], np.flatnonzero(places[first:last] >= 0)
            seen[places[first + wanted]] = states[1 + wanted[:, None], watched]
            advance = partial(self._advance_slopes, factor, length, states, places[first:last])
            is_long = (last - first) * len(value) >= _WORTH_A_THREAD
            on_idle_cores(cores if is_long else None, advance, by_block)
        if backwards:
            found = adjoint.watched_slopes(
                pattern, terms, length, state, states, watched, kept, cores
            )
            return Dual(value[pattern.position]), Dual(seen, found)
        if not by_block:
            return Dual(value[pattern.position]), Dual(seen)
        ending = np.concatenate([block.unpacked(block.current) for block in by_block], axis=-1)
        slopes = np.concatenate([block.unpacked(block.seen) for block in by_block], axis=-1)
        return Dual(value, ending)[pattern.position], Dual(seen, slopes)

    def advected(self, state: np.ndarray, length: float) -> np.ndarray:
        """Return the state after any advection that comes before a step's balance."""
        return state

    def outflow(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Return the sum of the implicit and explicit terms in each cell."""
        pattern, total = self.pattern, np.zeros(len(old))
        for entries, state in ((self.implicit, new), (self.explicit, old)):
            inflow = np.empty(len(state))
            kernels.carry(pattern.rows, 0 * state, entries.value, state[pattern.order], inflow)
            total -= inflow
        return total[pattern.position]


def _rounded(length: float) -> float:
    """Round a step's length, so that equal steps share their factors."""
    return float(f"{length:.9g}")


def _equal_runs(steps: np.ndarray, longest: int) -> list[tuple[int, int]]:
    changes = np.flatnonzero(np.abs(np.diff(steps)) > 1e-9 * steps[1:]) + 1
    bounds = np.union1d(np.append(changes, len(steps)), np.arange(0, len(steps), longest)).tolist()
    return list(pairwise(bounds))
