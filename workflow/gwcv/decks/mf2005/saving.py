"""Write the output control that makes MODFLOW-2005 save the flow steps that a run needs."""

import numpy as np

from gwcv.aquifer.outputs import Requests
from gwcv.aquifer.quantities import QuantityKind
from gwcv.aquifer.saving import SavedSteps
from gwcv.aquifer.timing import Period, period_and_step


class FlowSaving(SavedSteps):
    """The steps that a run must save.

    Heads are also saved in the first `watched` steps, to show which cells are dry.
    """

    def __init__(self, periods: tuple[Period, ...], requests: Requests, watched: int = 0) -> None:
        super().__init__(periods, requests, given=("WEL", "RCH", "FHB", "MNW1", "MNW2"))
        self.watched, self._periods = watched, periods
        self.head_steps = np.union1d(self.steps_of("head", "flow"), np.arange(watched))

    def steps_of(self, *kinds: QuantityKind) -> np.ndarray:
        """Return the steps that any quantity of these kinds needs."""
        chosen = (steps for quantity, steps in self.steps.items() if quantity.kind in kinds)
        return np.unique(np.concatenate([np.zeros(0, int), *chosen]))

    def numbered(self, steps: np.ndarray) -> np.ndarray:
        """Return each step's period and its number in that period, as MODFLOW counts them."""
        pairs = [(period + 1, step) for period, step in period_and_step(self._periods, steps)]
        return np.array(pairs, int).reshape(-1, 2)

    def output_control(self, head_unit: int) -> str:
        """Write an OC package. Heads are saved with flows too, to show that the run got there."""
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
        return f"HEAD SAVE UNIT {head_unit}\n{saves}PERIOD {len(self._periods) + 1} STEP 1\n"
