"""Where and when a simulator must report: each value is a weighted sum over cells."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.decks.deck import Request, Series
from gwcv.decks.timing import TIME_TOLERANCE, first_reaching


@dataclass(frozen=True)
class Probes:
    """One row for each value: a variable, a well and a time.

    `cells` and `weights` have a row for each well, padded with zero weights. The first
    `required` rows are samples, for which a dry well is a failure; in the others it is a gap.
    """

    variable: np.ndarray
    well: np.ndarray
    time: np.ndarray
    well_names: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    required: int

    def __len__(self) -> int:
        return len(self.time)

    def passed_on_the_way(self, rows: np.ndarray) -> np.ndarray:
        """These rows and, in order, every other sample that a run for them reaches."""
        reached = np.zeros(len(self), bool)
        for variable in np.unique(self.variable[rows]):
            same = self.variable == variable
            reached |= same & (self.time <= self.time[rows[same[rows]]].max())
        reached[self.required :] = False
        reached[rows] = True
        return np.flatnonzero(reached)

    def requests(self, rows: np.ndarray) -> dict[str, Request]:
        """What a run must save to give these rows."""
        found = {}
        for variable in np.unique(self.variable[rows]).tolist():
            same = self.variable == variable
            cells = np.unique(self.cells[np.unique(self.well[same])])
            times = np.unique(self.time[rows[same[rows]]])
            found[variable] = Request(cells, times, np.unique(self.time[same]))
        return found

    def sample(
        self, rows: np.ndarray, requests: Mapping[str, Request], output: Mapping[str, Series]
    ) -> np.ndarray:
        """Values at these rows. Any further axes of the series, such as directions, carry over.

        A dry cell is NaN, in a series of slopes too. It drops out of its well's sum.
        """
        extra = next(iter(output.values())).values.shape[2:]
        values = np.empty((len(rows), *extra))
        for variable, series in output.items():
            mine = self.variable[rows] == variable
            well, time = self.well[rows[mine]], self.time[rows[mine]]
            after = np.maximum(first_reaching(series.times, time), 1)
            start, end = series.times[after - 1], series.times[after]
            at_end = time >= end * (1 - TIME_TOLERANCE)
            if series.holds is not None:
                at_end |= series.holds[after]
            # A value at a step's end must not depend on the step before, which may be dry.
            before = np.where(at_end, after, after - 1)
            share = np.divide(time - start, end - start, out=np.ones(len(time)), where=~at_end)
            columns = np.searchsorted(requests[variable].cells, self.cells[well])
            weights = self.weights[well]
            values[mine] = sum(
                np.einsum(
                    "r,r...->r...", part, _wet_mean(series.values[step[:, None], columns], weights)
                )
                for part, step in ((1 - share, before), (share, after))
            )
        return values

    def describe(self, row: int) -> str:
        return f"well {self.well_names[self.well[row]]} at time {self.time[row]:g}"


def _wet_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the cells of [row, cell, ...], with the weights of dry cells shared among the rest."""
    dry = np.isnan(values)
    if not dry.any():
        return np.einsum("rc,rc...->r...", weights, values)
    total = np.einsum("rc,rc...->r...", weights, np.where(dry, 0, values))
    wet = np.einsum("rc,rc...->r...", weights, ~dry)
    return np.divide(total, wet, out=np.full(total.shape, np.nan), where=wet > 0)
