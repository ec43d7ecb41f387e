"""March a balance whose terms depend on the concentrations, so that each step must settle.

The limiter depends on them. So do decay and outflow, which MODFLOW 6 stops below zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gwcv.aquifer.dual import Dual, joined
from gwcv.execution.cores import Cores
from gwcv.simulators.builtin.numerics.balance import LinearBalance
from gwcv.simulators.builtin.numerics.fixed_point import fixed_point
from gwcv.simulators.builtin.numerics.pattern import Pattern
from gwcv.simulators.builtin.transport.geometry import Faces
from gwcv.simulators.builtin.transport.limiter import Limiter
from gwcv.simulators.builtin.transport.stepwise import linear_balance
from gwcv.simulators.protocol import NotCovered

# These are shares of the largest concentration: the change at which a step has settled, and the
# most that may hang on the rounding of the flows.
_SETTLED, MOST_DOUBT = 1e-9, 1e-3


@dataclass(frozen=True)
class FaceOperators:
    """The `stencils` of a flux's terms, with the mean and the drop first, and their pattern."""

    faces: Faces
    stencils: Sequence[sparse.csr_array]
    pattern: Pattern

    def balance(
        self, held: np.ndarray, storage: Dual, coefficients: Sequence[Dual], loss: Dual
    ) -> LinearBalance:
        """Return the fully implicit balance that has these coefficients."""
        implicit = self.pattern.assemble(coefficients, loss, held)
        return linear_balance(self.pattern, held, storage, implicit, Dual(np.zeros(0)))


@dataclass(frozen=True)
class LimitedFaces:
    """The faces' operators, with the limiter of one flow field."""

    plain: FaceOperators
    limiter: Limiter

    @cached_property
    def widened(self) -> FaceOperators:
        """The operators with one more term, for the rise behind each face."""
        faces, stencils = self.plain.faces, [*self.plain.stencils, self.limiter.behind]
        pattern = Pattern(faces.links, stencils, self.plain.pattern.complete)
        return FaceOperators(faces, stencils, pattern)


@dataclass(eq=False)
class SettlingBalance:
    """A balance of mass that is solved by iterating within each step.

    The `coefficients` multiply the operators' stencils, and the first is the flow.

    A cell loses mass at the rate `loss_below_zero` while its concentration is negative. A balance
    that `is_monotone` makes no negative concentrations of its own. One that `is_strict` refuses a
    run whose result is in doubt.
    """

    operators: FaceOperators
    held: np.ndarray
    storage: Dual
    coefficients: Sequence[Dual]
    loss: Dual
    loss_below_zero: Dual
    limited: LimitedFaces | None
    is_monotone: bool
    is_strict: bool

    @cached_property
    def _linear(self) -> LinearBalance:
        return self.operators.balance(self.held, self.storage, self.coefficients, self.loss)

    @cached_property
    def _lagged(self) -> LinearBalance:
        """The linear terms without their slopes, which are all that the iterations solve for."""
        storage, loss, *rest = (
            Dual(term.value) for term in (self.storage, self.loss, *self.coefficients)
        )
        return self.operators.balance(self.held, storage, rest, loss)

    def _remainder(self, state: np.ndarray) -> np.ndarray:
        """Return the mass that leaves each cell in a unit of time, beyond the linear terms."""
        leaving = (self.loss_below_zero.value - self.loss.value) * np.minimum(state, 0)
        if self.limited:
            added = self.limited.limiter.added(state)
            leaving += self.operators.faces.net_outflow @ (self.coefficients[0].value * added)
        return np.asarray(leaving)

    def _settled(self, old: np.ndarray, source: np.ndarray, length: float) -> np.ndarray:
        def update(guess: np.ndarray) -> np.ndarray:
            return self._lagged.stepped(old, source - self._remainder(guess), length, guess)

        new, has_settled = fixed_point(update, old, _SETTLED)
        if self.is_strict and not has_settled:
            raise NotCovered("the built-in simulator's concentrations do not converge")
        doubt = self.limited.limiter.doubt(new) if self.limited and self.is_strict else 0.0
        if doubt > MOST_DOUBT * np.abs(new).max():
            raise NotCovered("rounding decides which of a cell's equal inflows TVD looks along")
        return new

    def _slopes(
        self, old: Dual, source: Dual, new: np.ndarray, length: float, cores: Cores | None
    ) -> np.ndarray | None:
        """Return a step's slopes, from the linear balance that touches this one at `new`."""
        operators, flow = self.operators, self.coefficients[0]
        coefficients, is_negative = [Dual(c.value) for c in self.coefficients], new < 0
        loss = self.loss * ~is_negative + self.loss_below_zero * is_negative
        at_faces = [stencil @ new for stencil in operators.stencils]
        if self.limited:
            operators, (drop, behind) = self.limited.widened, self.limited.limiter.weights(new)
            coefficients[1] += flow.value * drop
            coefficients.append(Dual(flow.value * behind))
            at_faces[0] += self.limited.limiter.added(new)
        # The slopes of the matrix act as a source, which is far smaller than they are.
        surplus = source - loss * new
        for coefficient, values in zip(self.coefficients, at_faces, strict=True):
            surplus -= coefficient.mapped(operators.faces.net_outflow * values)
        tangent = operators.balance(self.held, self.storage, coefficients, Dual(loss.value))
        terms = old, Dual(source.value, surplus.slope), np.array([length]), np.zeros(0, int)
        return tangent.march(*terms, cores=cores)[0].slope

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
        """Take the steps, as `LinearBalance.march` does."""
        given = start.value, source.value * ~self.held
        if self.is_monotone and all(part.min() >= -_SETTLED * part.max() for part in given):
            return self._linear.march(start, source, steps, watched, kept, final, cores)
        terms = start, source, self.storage, self.loss, self.loss_below_zero, *self.coefficients
        is_sloped = any(term.slope is not None for term in terms)
        state, seen = start, [start[watched[None][:0]]]
        for n, length in enumerate(steps.tolist()):
            new = self._settled(state.value, source.value, length)
            state = Dual(
                new, self._slopes(state, source, new, length, cores) if is_sloped else None
            )
            if kept is None or n in kept:
                seen.append(state[watched[None]])
        return state, joined(seen)

    def advected(self, state: np.ndarray, length: float) -> np.ndarray:
        """Return the state as it is, since no advection comes before a step's balance."""
        return state

    def outflow(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Return the sum of the terms in each cell, but for storage and the source."""
        return np.asarray(self._lagged.outflow(old, new) + self._remainder(new) * ~self.held)
