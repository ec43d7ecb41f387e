"""One simulator's forecast: each final fit's values, and their weighted sum."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gwcv.comparison.contest import Workshop
from gwcv.comparison.scores import Comparison
from gwcv.errors import RunError
from gwcv.execution.graph import Job, run_graph
from gwcv.simulators.protocol import Simulator, needed_run


@dataclass(frozen=True)
class Forecast:
    """Values at every row, by entry; their weights; and the weighted sum that is reported."""

    by_entry: dict[int, np.ndarray]
    weights: np.ndarray
    reported: np.ndarray


@dataclass(frozen=True)
class Blender:
    comparison: Comparison
    weights: np.ndarray
    workshop: Workshop

    def forecast(self, simulator: Simulator, size: int, title: str) -> Forecast:
        """Every candidate is run. One with no weight may fail, unless it was chosen."""
        weights, progress = self.weights, self.workshop.progress

        def run(n: int) -> np.ndarray:
            progress.model_runs(1)
            entry = self.comparison.entries[n]
            try:
                return needed_run(simulator, entry.properties, np.arange(size))
            except RunError as failure:
                if weights[n] or n == self.comparison.chosen:
                    raise RunError(
                        f'The run of "{entry.name}" for {title} failed: {failure}.'
                    ) from None
            return np.full(size, np.nan)

        wanted = sorted({*self.comparison.leaders, *np.flatnonzero(weights).tolist()})
        progress.stage(f"Running {title}", len(wanted))
        by_entry = run_graph(
            {n: Job(partial(run, n)) for n in wanted}, self.workshop.jobs, progress
        )
        return Forecast(by_entry, weights, _wet_average(by_entry, weights))


def _wet_average(by_entry: dict[int, np.ndarray], weights: np.ndarray) -> np.ndarray:
    """A well is dry where the entries that find it so have half of the weight."""
    used = np.flatnonzero(weights)
    values = np.array([by_entry[n] for n in used])
    wet = weights[used] @ np.isfinite(values)
    total = weights[used] @ np.nan_to_num(values)
    return np.divide(total, wet, out=np.full(len(wet), np.nan), where=wet > 0.5)
