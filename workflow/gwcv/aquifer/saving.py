"""Choose the flow steps that a run must save, and turn their values into series in time."""

from collections.abc import Collection, Mapping

import numpy as np

from gwcv.aquifer.outputs import Request, Requests, Series
from gwcv.aquifer.quantities import BUDGET, HEAD, Quantity
from gwcv.aquifer.readings import Reading
from gwcv.aquifer.timing import TIME_TOLERANCE, Period, first_reaching, step_ends


def bracketing(ends: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the steps whose ends lie on either side of the times."""
    after = first_reaching(ends, times)
    return np.union1d(after, np.maximum(after - 1, 0))


def needed_steps(ends: np.ndarray, request: Request) -> np.ndarray:
    """Return the steps, of those with these ends, whose values the request needs."""
    steps = bracketing(ends, request.times)
    return np.arange(steps[-1] + 1) if request.every_step else steps


class SavedSteps:
    """`steps` holds the flow steps, counted from zero, that each quantity of the flow needs.

    `given` labels the boundaries whose flows are given, and therefore hold over a whole step. So
    do the `readings` of those flows.
    """

    def __init__(
        self,
        periods: tuple[Period, ...],
        requests: Requests,
        given: Collection[str],
        readings: Mapping[Quantity, Reading] | None = None,
    ) -> None:
        self.ends, self._given, self._readings = step_ends(periods), given, readings or {}
        self._steady = np.repeat([p.steady for p in periods], [len(p.steps) for p in periods])
        self.steps: dict[Quantity, np.ndarray] = {}
        for quantity, request in requests.items():
            if quantity == BUDGET:
                self.steps[quantity] = first_reaching(self.ends, request.times[-1:])
            elif quantity.kind in ("head", "flow", "output"):
                self.steps[quantity] = needed_steps(self.ends, request)

    def series(
        self, quantity: Quantity, values: np.ndarray, slopes: np.ndarray | None = None
    ) -> Series:
        """Make a quantity's series from its values at time zero and at the ends of its steps."""
        steps = self.steps[quantity]
        holds = self._steady[steps]
        if quantity != HEAD:
            reading = self._readings.get(quantity)
            label = reading.label if reading else quantity.package
            holds = holds | (steps == 0) | (label in self._given)
        return Series(np.append(0.0, self.ends[steps]), values, np.append(False, holds), slopes)


def among(times: np.ndarray, known: np.ndarray, tolerance: float = TIME_TOLERANCE) -> bool:
    """Tell whether each of the times is zero or one of the sorted `known` times."""
    nearest = known[np.minimum(np.searchsorted(known, times * (1 - tolerance)), len(known) - 1)]
    return bool(np.all((times == 0) | (np.abs(nearest - times) <= tolerance * times)))
