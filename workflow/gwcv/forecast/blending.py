"""One simulator's forecast: each final fit's values, and their weighted sum."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gwcv.comparison.contest import Workshop
from gwcv.comparison.scores import Comparison
from gwcv.errors import RunError
from gwcv.execution.graph import Job, run_graph
from gwcv.simulators.protocol import NotCovered, Simulator, needed_run

# A well is dry in the reported forecast where the candidates that find it so have this weight.
DRY_WEIGHT = 0.5
_NEEDS_PROGRAMS = (
    " Only the real programs simulate that. Run `gwcv programs --install`, and leave out "
    "--simulator builtin."
)


@dataclass(frozen=True)
class Forecast:
    """Values at every row, by entry; their weights; and the weighted sum that is reported.

    A value is NaN where its well is dry, and throughout the entries whose run `failed`.
    """

    by_entry: dict[int, np.ndarray]
    weights: np.ndarray
    reported: np.ndarray
    failed: frozenset[int]


@dataclass(frozen=True)
class Blender:
    comparison: Comparison
    weights: np.ndarray
    workshop: Workshop

    def forecast(self, simulator: Simulator, size: int, title: str) -> Forecast:
        """Every candidate is run. One with no weight may fail, unless it was chosen."""
        weights, progress = self.weights, self.workshop.progress

        def run(n: int) -> np.ndarray | None:
            progress.model_runs(1)
            entry = self.comparison.entries[n]
            try:
                return needed_run(simulator, entry.properties, np.arange(size))
            except RunError as failure:
                if weights[n] or n == self.comparison.chosen:
                    remedy = _NEEDS_PROGRAMS if isinstance(failure, NotCovered) else ""
                    raise RunError(
                        f'The run of "{entry.name}" for {title} failed: {failure}.{remedy}'
                    ) from None
            return None

        wanted = sorted({*self.comparison.leaders, *np.flatnonzero(weights).tolist()})
        progress.stage(f"Running {title}", len(wanted))
        done = run_graph({n: Job(partial(run, n)) for n in wanted}, self.workshop.jobs, progress)
        failed = frozenset(n for n in wanted if done[n] is None)
        by_entry = {n: np.full(size, np.nan) if n in failed else done[n] for n in wanted}
        return Forecast(by_entry, weights, _wet_average(by_entry, weights), failed)


def _wet_average(by_entry: dict[int, np.ndarray], weights: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(weights)
    values = np.array([by_entry[n] for n in used])
    wet = weights[used] @ np.isfinite(values)
    total = weights[used] @ np.nan_to_num(values)
    return np.divide(total, wet, out=np.full(len(wet), np.nan), where=wet > 1 - DRY_WEIGHT)
