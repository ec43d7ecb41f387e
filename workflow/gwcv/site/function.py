"""The site whose models are plain Python functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gwcv.candidates.blocks import Block, Candidate
from gwcv.candidates.rungs import Rung
from gwcv.errors import InputError
from gwcv.noise.residuals import Observed
from gwcv.simulators.function import FunctionSimulator


@dataclass(frozen=True)
class Model:
    """A candidate whose `function(parameters, x)` returns one value for each row of x."""

    function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    start: Sequence[float]
    bounds: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf)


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
    return Candidate(
        name,
        (Block("parameters", names, False, np.zeros(len(start)), *basis, start, lower, upper),),
        {},
    )
