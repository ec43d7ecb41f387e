"""Any Python function as a simulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.errors import InputError, RunError
from gwcv.simulators.protocol import RunOutcome, Simulator


@dataclass(frozen=True)
class FunctionSimulator(Simulator):
    """A simulator whose `function(parameters, inputs)` gives one value for each row of `inputs`."""

    function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    inputs: np.ndarray

    increment = 1e-7
    # A function cannot be hashed, so its fits are never cached.
    identity = None

    def run(self, runs: Sequence[Properties], rows: np.ndarray) -> list[RunOutcome]:
        return [self._call(properties["parameters"], self.inputs[rows]) for properties in runs]

    def _call(self, parameters: np.ndarray, inputs: np.ndarray) -> RunOutcome:
        with np.errstate(all="ignore"):
            values = np.asarray(self.function(parameters, inputs), float)
        if values.shape != (len(inputs),):
            raise InputError(
                f"The function returned the shape {values.shape} for {len(inputs)} rows of x. "
                "Return one value for each row."
            )
        return (
            values
            if np.isfinite(values).all()
            else RunError("the function returned NaN or infinity")
        )
