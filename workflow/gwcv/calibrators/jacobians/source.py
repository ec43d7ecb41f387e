"""Take each Jacobian from the cheapest source that can give it."""

from contextlib import suppress

import numpy as np

from gwcv.calibrators.jacobians.differences import Differences
from gwcv.calibrators.jacobians.guide import CLOSE, ROUGH, Guide, UselessGuide
from gwcv.calibrators.response import OutOfRuns, Response
from gwcv.errors import RunError


class OnlyGuided(Exception):
    """The model has no Jacobian of its own here, and this `guide` is the cheapest source of one."""

    def __init__(self, guide: Guide) -> None:
        self.guide = guide


class JacobianSource:
    """The Jacobians of some rows, as [row, parameter], from one point to the next.

    It tries the simulator's own sensitivities, then a guide, then finite differences. Each method
    takes parameters and the values that were already simulated there. A guide's slopes may be out
    by the share `tolerance`.
    """

    def __init__(
        self,
        response: Response,
        rows: np.ndarray,
        least_increment: float = 0.0,
        tolerance: float = ROUGH,
    ) -> None:
        self._response, self._rows, self._tolerance = response, rows, tolerance
        self._differences = Differences(response, rows, least_increment)
        self._guide: Guide | None = None
        self._may_share = True
        # The slopes of the last guide that was given up, for a fit that can afford no others.
        self.last_resort: np.ndarray | None = None
        # Where the last guide was made, and whether the search may make another.
        self._made_at, self._may_guide = np.zeros(0), True

    def direct(self, parameters: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the simulator's own Jacobian or finite differences, or else raise OnlyGuided."""
        if not self._guide:
            if (found := self._response.exact(parameters, self._rows)) is not None:
                return found
            self._guide = self._new_guide(parameters, values)
        if self._guide:
            raise OnlyGuided(self._guide)
        return self._differences.jacobian(parameters, values)

    def check_runs(self, parameters: int) -> None:
        """Raise OutOfRuns if the next Jacobian would take more runs than are left."""
        if not (self._may_guide or self._response.simulator.has_sensitivities):
            self._response.afford(parameters)

    def _new_guide(self, parameters: np.ndarray, values: np.ndarray) -> Guide | None:
        """Take the guide that the fits share or, if that does not run here, make one that does."""
        if self._may_share:
            self._may_share = False
            with suppress(RunError):
                model = self._response.shared_nearest(self._rows)
                given = parameters, values, self._tolerance
                return Guide(self._differences, model, *given, is_borrowed=True)
        if self._may_guide and not np.array_equal(self._made_at, parameters):
            self._made_at = parameters
            with suppress(RunError):
                model = self._response.nearest(parameters, self._rows)
                return Guide(self._differences, model, parameters, values, self._tolerance)
        self._may_guide = False
        return None

    def recover(self, failure: RunError) -> None:
        """Give up a guide that failed, or all guides if it was useless. Raise other failures."""
        if not self._guide:
            raise failure
        if self._guide.latest is not None:
            self.last_resort = self._guide.jacobian(self._guide.latest)
        self._guide, self._may_guide = None, not isinstance(failure, UselessGuide)

    def final(self, parameters: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return a Jacobian at a single point, to within a few percent if the runs allow it."""
        if (found := self._response.exact(parameters, self._rows)) is not None:
            return found
        response = self._response
        with suppress(RunError):
            model = response.nearest(parameters, self._rows)
            # A simplified model can pass the test and still be far out in a slope that matters.
            is_best = model.is_exact or response.simulator.scatters
            if is_best or not response.can_afford(len(parameters)):
                guide = Guide(self._differences, model, parameters, values, CLOSE)
                if response.ran_out:
                    raise OutOfRuns("the budget cannot measure the slopes that the guide lacks")
                with suppress(OutOfRuns):
                    guide.confirm(parameters, values, np.ones(len(values)))
                response.ran_out |= not is_best
                return guide.jacobian(parameters)
        return self._differences.jacobian(parameters, values)
