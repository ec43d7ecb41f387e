"""Run the final fits to the end of the forecast, and combine them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gwcv.comparison.contest import Workshop
from gwcv.comparison.scores import Comparison, Entry
from gwcv.errors import RunError
from gwcv.execution.graph import Job, run_graph
from gwcv.simulators.protocol import needed_run


@dataclass(frozen=True)
class Forecast:
    """Values at every row, by entry; their weights; and the weighted sum that is reported."""

    by_entry: dict[int, np.ndarray]
    weights: np.ndarray
    reported: np.ndarray


def make_forecast(
    comparison: Comparison, rows: np.ndarray, average: bool, workshop: Workshop
) -> Forecast:
    weights = comparison.weights(average)

    def run(entry: Entry, needed: bool) -> np.ndarray:
        workshop.progress.model_runs(1)
        try:
            return needed_run(comparison.contest.simulators[entry.name], entry.properties, rows)
        except RunError as failure:
            if needed:
                raise RunError(f'The forecast run of "{entry.name}" failed: {failure}.') from None
        return np.full(len(rows), np.nan)

    wanted = sorted({*comparison.leaders, *np.flatnonzero(weights).tolist()})
    workshop.progress.stage("Forecasting", len(wanted))
    jobs = {n: Job(partial(run, comparison.entries[n], weights[n] > 0)) for n in wanted}
    by_entry = run_graph(jobs, workshop.jobs, workshop.progress)
    reported = np.sum([weights[n] * by_entry[n] for n in wanted if weights[n]], axis=0)
    return Forecast(by_entry, weights, reported)
