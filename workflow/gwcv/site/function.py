"""The site whose models are plain Python functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gwcv.aquifer.properties import Properties
from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.rungs import Rung
from gwcv.errors import InputError, RunError
from gwcv.noise.residuals import Observed
from gwcv.simulators.protocol import RunOutcome, Simulator


@dataclass(frozen=True)
class Model:
    """A candidate whose `function(parameters, x)` returns one value for each row of x."""

    function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    start: Sequence[float]
    bounds: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf)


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
        if not np.isfinite(values).all():
            return RunError("the function returned NaN or infinity")
        return values


class FunctionSite:
    """A `Site` with one rung for each function, all fitted to the same samples."""

    def __init__(self, models: Mapping[str, Model], inputs: np.ndarray, observed: Observed) -> None:
        self.observed = observed
        self.rungs = tuple(Rung.plain(_candidate(name, model)) for name, model in models.items())
        self._simulators = {n: FunctionSimulator(m.function, inputs) for n, m in models.items()}

    def simulator_of(self, candidate: Candidate) -> FunctionSimulator:
        return self._simulators[candidate.name]


def _candidate(name: str, model: Model) -> Candidate:
    start = np.atleast_1d(np.asarray(model.start, float))
    lower, upper = (
        np.broadcast_to(np.asarray(bound, float), start.shape) for bound in model.bounds
    )
    if not (len(start) and ((lower <= start) & (start <= upper) & (lower < upper)).all()):
        raise InputError(f'Model "{name}" needs starting values that lie within its bounds.')
    index = np.arange(len(start))
    names = tuple(f"p{n + 1}" for n in index)
    basis = index[:, None], np.ones((len(start), 1))
    block = Block("parameters", names, False, np.zeros(len(start)), *basis, start, lower, upper)
    return Candidate(name, (block,), {})
