"""Which flow steps a run must save, and how their values stand for the times between."""

from collections.abc import Mapping

import numpy as np

from gwcv.aquifer.outputs import Request, Series
from gwcv.aquifer.quantities import (
    BUDGET,
    HEAD,
    Quantity,
    QuantityKind,
)
from gwcv.aquifer.timing import TIME_TOLERANCE, Period, first_reaching, step_ends

# These packages are given their rates, which therefore hold over a step.
_SPECIFIED = frozenset({"WEL", "RCH", "MNW1", "MNW2"})


def bracketing(ends: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The steps whose ends lie on either side of the times."""
    after = first_reaching(ends, times)
    return np.union1d(after, np.maximum(after - 1, 0))


class FlowSaving:
    """`steps` has the flow steps, counted from zero, that each head, flow or balance needs.

    Heads are also saved in the first `watched` steps, to show which cells are dry.
    """

    def __init__(
        self, periods: tuple[Period, ...], requests: Mapping[Quantity, Request], watched: int = 0
    ) -> None:
        self.ends, self.watched = step_ends(periods), watched
        self._counts = [len(period.steps) for period in periods]
        self._steady = np.repeat([period.steady for period in periods], self._counts)
        self.steps: dict[Quantity, np.ndarray] = {}
        for quantity, request in requests.items():
            if quantity == BUDGET:
                self.steps[quantity] = first_reaching(self.ends, request.times[-1:])
            elif quantity.kind in ("head", "flow"):
                steps = bracketing(self.ends, request.times)
                self.steps[quantity] = np.arange(steps[-1] + 1) if request.every_step else steps
        self.head_steps = np.union1d(self.steps_of("head", "flow"), np.arange(watched))

    def steps_of(self, *kinds: QuantityKind) -> np.ndarray:
        chosen = (steps for quantity, steps in self.steps.items() if quantity.kind in kinds)
        return np.unique(np.concatenate([np.zeros(0, int), *chosen]))

    def numbered(self, steps: np.ndarray) -> np.ndarray:
        """The period and the step in it, as MODFLOW counts them."""
        starts = np.cumsum([0, *self._counts])
        period = np.searchsorted(starts, steps, "right")
        return np.column_stack([period, steps - starts[period - 1] + 1])

    def output_control(self, head_unit: int) -> str:
        """An OC package. Heads are saved with flows too, to show that the run reached them."""
        orders = {
            "SAVE HEAD": set(self.head_steps.tolist()),
            "SAVE BUDGET": set(self.steps_of("flow").tolist()),
            "PRINT BUDGET": set(self.steps_of("budget").tolist()),
        }
        steps = np.union1d(self.head_steps, self.steps_of("budget"))
        saves = "".join(
            f"PERIOD {period} STEP {number}\n"
            + "".join(f"  {order}\n" for order, when in orders.items() if step in when)
            for step, (period, number) in zip(steps, self.numbered(steps), strict=True)
        )
        # At the file's end MODFLOW waits for period 9,999, and fails in any later one.
        return f"HEAD SAVE UNIT {head_unit}\n{saves}PERIOD {len(self._counts) + 1} STEP 1\n"

    def series(
        self, quantity: Quantity, values: np.ndarray, slopes: np.ndarray | None = None
    ) -> Series:
        """From values at time zero and at the ends of the quantity's steps."""
        steps = self.steps[quantity]
        holds = self._steady[steps]
        if quantity != HEAD:
            holds = holds | (steps == 0) | (quantity.package in _SPECIFIED)
        return Series(np.append(0.0, self.ends[steps]), values, np.append(False, holds), slopes)


def among(times: np.ndarray, known: np.ndarray, tolerance: float = TIME_TOLERANCE) -> bool:
    nearest = known[np.minimum(np.searchsorted(known, times * (1 - tolerance)), len(known) - 1)]
    return bool(np.all((times == 0) | (np.abs(nearest - times) <= tolerance * times)))
