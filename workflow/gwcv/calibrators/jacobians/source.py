"""Take each Jacobian from the cheapest source that can give it."""

from contextlib import suppress

import numpy as np

from gwcv.calibrators.jacobians.differences import Differences
from gwcv.calibrators.jacobians.guide import Guide
from gwcv.calibrators.response import Response
from gwcv.errors import RunError


class JacobianSource:
    """The Jacobians of some rows, as [row, parameter], from one point to the next.

    It tries the simulator's own sensitivities, then a guide, then finite differences. Each method
    takes parameters and the values that were already simulated there.
    """

    def __init__(self, response: Response, rows: np.ndarray, least_increment: float = 0.0) -> None:
        self._response, self._rows = response, rows
        self._differences = Differences(response, rows, least_increment)
        self._guide: Guide | None = None
        self._may_guide = True

    def estimate(self, parameters: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return a Jacobian to take a step with, and whether it is only a guide's estimate."""
        if (found := self._response.exact(parameters, self._rows)) is not None:
            return found, False
        # A guide that stops running is replaced, if it can be.
        while self._may_guide:
            guide, self._guide = self._guide, None
            try:
                made = guide or Guide(self._differences, parameters)
                found = made.jacobian(parameters, values)
            except RunError:
                self._may_guide = guide is not None
            else:
                self._guide = made
                return found, True
        return self._differences.jacobian(parameters, values), False

    def final(self, parameters: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the most accurate Jacobian that can be had at a single point."""
        found = self._response.exact(parameters, self._rows)
        if found is None and self._response.simulator.scatters:
            with suppress(RunError):
                found = Guide(self._differences, parameters).proved(parameters, values)
        return self._differences.jacobian(parameters, values) if found is None else found

    def learn(
        self, parameters: np.ndarray, values: np.ndarray, point: np.ndarray, found: np.ndarray
    ) -> None:
        """Improve later estimates from a trial run that `found` these values at `point`."""
        if self._guide:
            self._guide.learn(parameters, values, point, found)

    def may_mislead(self, parameters: np.ndarray) -> bool:
        """Tell whether an estimate here may be wrong, or the runs too noisy to bear it out."""
        guide = self._guide
        return bool(guide and (guide.scatters or guide.proved_at is not parameters))

    def needs_proof(self, parameters: np.ndarray) -> bool:
        return bool(self._guide and not self._guide.is_proved(parameters))

    def prove(self, parameters: np.ndarray, values: np.ndarray, weights: np.ndarray) -> bool:
        """Check the estimate against real runs, mend it if it fails, and say whether it passed."""
        return not self._guide or self._guide.prove(parameters, values, weights)

    def smooth_model(self) -> Guide | None:
        """Return a stand-in that is free of scatter, where the real runs scatter."""
        return self._guide if self._guide and self._guide.scatters else None
