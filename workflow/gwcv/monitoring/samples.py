"""The samples, with duplicates merged and errors made safe to weight by."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.origins import Origins


@dataclass(frozen=True)
class Samples:
    """The samples, as arrays with one entry for each. `well` is an index into `Wells`.

    A censored sample is a non-detect or a dry well, and its value is the most that it can be.
    `error` is one standard deviation, and NaN throughout a variable that has none.
    Samples that were read from tables have `origins`.
    """

    well: np.ndarray
    time: np.ndarray
    variable: np.ndarray
    value: np.ndarray
    censored: np.ndarray
    error: np.ndarray
    origins: Origins | None = None

    def __len__(self) -> int:
        return len(self.value)

    @property
    def recorded_dry(self) -> np.ndarray:
        """Which samples are water levels that were recorded as "dry"."""
        return np.asarray(self.censored & (self.variable == "head"))

    def where(self, row: int) -> str:
        """Give a sample's place in the user's files, such as "levels.csv, line 22".

        A merged sample names its first few lines. A synthetic one has no place, and gives "".
        """
        return self.origins.where(row) if self.origins else ""

    def take(self, rows: np.ndarray) -> "Samples":
        arrays = {name: getattr(self, name)[rows] for name in _ARRAYS}
        return Samples(**arrays, origins=self.origins.take(rows) if self.origins else None)


_ARRAYS = [part.name for part in fields(Samples) if part.name != "origins"]


def joined(parts: Sequence[Samples]) -> Samples:
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS}
    origins = [part.origins or Origins.unknown(len(part)) for part in parts]
    return Samples(**arrays, origins=Origins.joined(origins))


def merge_duplicates(samples: Samples, highest: Sequence[str]) -> tuple[Samples, np.ndarray]:
    """Merge the samples of each well, time and variable, and also return the rows merged away.

    Detections outrank non-detects. Among non-detects the lowest limit is kept, since it says most.
    The variables in `highest` keep their highest detection, and the others the mean.
    """
    variable_index = np.unique(samples.variable, return_inverse=True)[1]
    keys = np.stack([samples.time, samples.well, variable_index])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
    if len(starts) == len(samples):
        return samples, np.empty(0, int)
    value, detected, first = samples.value[order], ~samples.censored[order], order[starts]
    count = np.add.reduceat(detected.astype(int), starts)
    merged = np.add.reduceat(np.where(detected, value, 0), starts) / np.maximum(count, 1)
    if highest:
        greatest = np.maximum.reduceat(np.where(detected, value, -np.inf), starts)
        merged = np.where(np.isin(samples.variable[first], highest), greatest, merged)
    result = replace(
        samples.take(first),
        value=np.where(count > 0, merged, np.minimum.reduceat(value, starts)),
        censored=count == 0,
        error=np.fmax.reduceat(samples.error[order], starts),
        origins=samples.origins.take(order).merged(starts) if samples.origins else None,
    )
    return result.take(np.argsort(first)), np.setdiff1d(order, first)


def with_safe_errors(samples: Samples, floors: dict[str, float], ledger: Ledger) -> Samples:
    """Raise small errors to a floor, and give blanks the largest. The values play no part.

    With the floor at the median well, half of the wells share the greatest weight.
    """
    errors = np.full(len(samples), np.nan)
    for variable in np.unique(samples.variable[samples.error > 0]).tolist():
        mine = samples.variable == variable
        error, well = samples.error[mine], samples.well[mine]
        # Zero is what a database holds where nobody entered an error.
        known = error > 0
        counts = np.bincount(well[known])
        by_well = np.bincount(well[known], error[known])[counts > 0] / counts[counts > 0]
        floor = floors.get(variable, float(np.median(by_well)))
        largest = max(error[known].max(), floor)
        errors[mine] = np.where(known, np.maximum(error, floor), largest)
        ledger.note(
            f"Errors of {variable}: {(error[known] < floor).sum():,} raised to the floor of "
            f"{floor:.3g}, and {(~known).sum():,} blank or zero set to the largest, {largest:.3g}."
        )
    return replace(samples, error=errors)
