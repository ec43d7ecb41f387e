"""Equally likely values of a forecast, from which every band and chance is read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gwcv.forecast.uncertainty.limits import DryRange, Limits, chance_range, quotable

BAND = (0.05, 0.95)
# Values spread in proportion to their size, down to this share of the variable's largest.
_KNEE = 0.02
_LEVELS = ("head", "stage", "head_difference")
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Spread(ABC):
    """The equally likely members of a forecast.

    `failed` marks the members that could not be run, and `stopped` those whose pumps dry and stop.
    """

    failed: np.ndarray
    stopped: np.ndarray

    def __len__(self) -> int:
        return len(self.failed)

    @abstractmethod
    def at(self, rows: np.ndarray) -> np.ndarray:
        """Return the values as [member, row], NaN where the well is dry or the member failed."""

    @abstractmethod
    def less(self, base: Self, rows: np.ndarray) -> Self:
        """Return each member's change from its own value at those rows of the base forecast."""


@dataclass(frozen=True)
class SampledSpread(Spread):
    """A spread whose members were each run, with their `values` as [member, row]."""

    values: np.ndarray

    def at(self, rows: np.ndarray) -> np.ndarray:
        return self.values[:, rows]

    def less(self, base: "SampledSpread", rows: np.ndarray) -> "SampledSpread":
        change = self.values - base.values[:, rows]
        return SampledSpread(self.failed | base.failed, self.stopped | base.stopped, change)


@dataclass(frozen=True)
class LinearSpread(Spread):
    """A spread whose members are candidates' forecasts, moved along the `slopes` at `anchor`.

    If `curved`, it moves on the asinh scale, on which a drawdown is nearer to linear. A member that
    moves into the range of a `dry_cell` is dry, and none falls below each row's `least`.
    """

    variable: np.ndarray
    least: np.ndarray
    forecasts: np.ndarray
    anchor: np.ndarray
    slopes: np.ndarray
    picks: np.ndarray
    departures: np.ndarray
    dry_cell: DryRange | None
    curved: bool = True
    is_change: bool = False

    @cached_property
    def _knee(self) -> np.ndarray:
        """The size below which each row moves linearly."""
        knee = np.empty(len(self.anchor))
        for name in np.unique(self.variable).tolist():
            mine = self.variable == name
            largest = np.nan_to_num(np.abs(self.anchor[mine])).max() or 1.0
            # Far below the knee the scale is linear, as suits a level above a datum.
            straight = not self.curved or (name in _LEVELS and not self.is_change)
            knee[mine] = largest * (1e4 if straight else _KNEE)
        return knee

    def at(self, rows: np.ndarray) -> np.ndarray:
        knee, floor = self._knee[rows], -np.inf if self.is_change else self.least[rows]
        anchor = np.nan_to_num(self.anchor[rows])
        moves = self.departures @ self.slopes[rows].T / np.hypot(knee, anchor)
        centres = np.arcsinh(self.forecasts[:, rows] / knee)[self.picks]
        values = np.maximum(knee * np.sinh(centres + np.clip(moves, -10, 10)), floor)
        if self.dry_cell:
            values[self.dry_cell.take(rows).reached(values)] = np.nan
        return values

    def less(self, base: "LinearSpread", rows: np.ndarray) -> "LinearSpread":
        return replace(
            self,
            forecasts=self.forecasts - base.forecasts[:, rows],
            anchor=self.anchor - base.anchor[rows],
            slopes=self.slopes - base.slopes[rows],
            failed=self.failed | base.failed,
            stopped=self.stopped | base.stopped,
            dry_cell=None,
            is_change=True,
        )


def in_parts(spread: Spread, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield `rows` in parts along their first axis, each with the members' values there."""
    for part in np.array_split(rows, rows.size * len(spread) // _VALUES_AT_ONCE + 1):
        if len(part):
            yield part, spread.at(part.ravel()).reshape(len(spread), *part.shape)


def in_bands(spread: Spread, values: np.ndarray) -> np.ndarray:
    """Keep the members that make the bands: those that ran, and whose pumps kept going.

    Where the pumps stop in most, the reported forecast is one of that kind, and they all count.
    """
    counted = ~spread.failed
    if (spread.stopped & counted).sum() < counted.sum() / 2:
        counted = counted & ~spread.stopped
    return values if counted.all() else values[counted]


def quantiles(values: np.ndarray) -> np.ndarray:
    """Return the band over the first axis, among the members that have a value."""
    if not len(values):
        return np.full((2, *values.shape[1:]), np.nan)
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    places = np.multiply.outer(BAND, np.maximum(count - 1, 0)).round().astype(int)
    return np.take_along_axis(ordered, places, axis=0)


def band(
    spread: Spread, reported: np.ndarray, rows: np.ndarray, dry: DryRange
) -> tuple[np.ndarray, np.ndarray]:
    """Return the band at these rows, widened to take in the reported value. Other rows are NaN.

    A member whose well is dry counts as having fallen at least as far as any other.
    """
    found = np.full((2, len(reported)), np.nan)
    for part, values in in_parts(spread, rows):
        values = in_bands(spread, values)
        if (is_dry := np.isnan(values)).any():
            least, most = dry.least[part], dry.most[part]
            highest = np.fmax(np.fmax.reduce(values, initial=np.nan), least)
            lowest = np.fmin(np.fmin.reduce(values, initial=np.nan), most)
            farthest = np.select([np.isfinite(least), np.isfinite(most)], [highest, lowest], np.nan)
            values = np.where(is_dry, farthest, values)
        found[:, part] = quantiles(values)
    return np.minimum(found[0], reported), np.maximum(found[1], reported)


def chance_of_passing(spread: Spread, limits: Limits) -> np.ndarray:
    """Return each row's chance of passing a limit, or NaN if it has none or is left open."""
    found = np.full(len(limits.upper), np.nan)
    for part, values in in_parts(spread, np.flatnonzero(limits.apply)):
        sure, possible = limits.take(part).passed(values)
        found[part] = quotable(*chance_range(sure, possible, spread.failed, spread.stopped))
    return found
