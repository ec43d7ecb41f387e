"""Run each final fit on one simulator, and blend their values by their weights."""

from dataclasses import dataclass

import numpy as np

from gwcv.comparison.scores import Comparison
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.simulators.probes import Probes
from gwcv.simulators.protocol import TRIES, NotCovered, Simulator, needed_run

# A well is dry in the reported forecast where the candidates that find it so have this weight.
DRY_WEIGHT = 0.5
_NEEDS_PROGRAMS = (
    " Only the real programs simulate that. Run `gwcv programs --install`, and leave out "
    "--simulator builtin."
)


@dataclass(frozen=True)
class Forecast:
    """Each entry's values at some probes, its weight, and the weighted sum that is reported.

    A value is NaN where its well is dry, and throughout the entries whose run `failed`.
    """

    simulator: Simulator
    probes: Probes
    by_entry: dict[int, np.ndarray]
    weights: np.ndarray
    reported: np.ndarray
    failed: frozenset[int]


@dataclass(frozen=True)
class Blender:
    """A maker of forecasts in which each entry has its weight, and each run so many `tries`."""

    comparison: Comparison
    weights: np.ndarray
    runtime: Runtime
    tries: int = TRIES

    @property
    def wanted(self) -> list[int]:
        """The entries that are run: each candidate's best, and any other with a weight."""
        return sorted({*self.comparison.leaders, *np.flatnonzero(self.weights).tolist()})

    def forecast(self, simulator: Simulator, probes: Probes, title: str) -> Forecast:
        """Run every candidate. One with no weight may fail, unless it was chosen."""
        weights, size, wanted = self.weights, len(probes), self.wanted

        def run(n: int) -> np.ndarray | None:
            entry = self.comparison.entries[n]
            try:
                return needed_run(simulator, entry.final.properties, np.arange(size), self.tries)
            except RunError as failure:
                if weights[n] or n == self.comparison.chosen:
                    remedy = _NEEDS_PROGRAMS if isinstance(failure, NotCovered) else ""
                    raise RunError(
                        f'The run of "{entry.name}" for {title} failed: {failure}.{remedy}'
                    ) from None
            return None

        runs = self.runtime.run_models(f"Running {title}", run, wanted)
        done = dict(zip(wanted, runs, strict=True))
        failed = frozenset(n for n, values in done.items() if values is None)
        by_entry = {n: np.full(size, np.nan) if v is None else v for n, v in done.items()}
        used = np.flatnonzero(weights)
        reported = wet_average(np.array([by_entry[n] for n in used]), weights[used])
        return Forecast(simulator, probes, by_entry, weights, reported, failed)


def wet_average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average values that are given as [model, row]. A row is NaN if it is dry in most models."""
    wet, total = weights @ np.isfinite(values), weights @ np.nan_to_num(values)
    return np.divide(total, wet, out=np.full(len(wet), np.nan), where=wet > 1 - DRY_WEIGHT)
