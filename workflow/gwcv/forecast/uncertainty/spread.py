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
_KNEE = 0.01
# A value that can change sign moves linearly within this many standard deviations of zero.
_SIGNED_KNEE = 3
_LEVELS = ("head", "stage", "head_difference", "flow")
# No member moves further than this along the scale, which keeps its value finite.
_FARTHEST = 10
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Scale:
    """The scale on which each row of a forecast is spread about its `anchor`.

    If `curved`, it is the asinh scale, on which a drawdown or a concentration is nearer to linear.
    No value falls below a row's `least`. Each row's spread is multiplied by its `widening`.
    """

    variable: np.ndarray
    least: np.ndarray
    anchor: np.ndarray
    widening: np.ndarray
    curved: bool = True
    is_change: bool = False

    @cached_property
    def knee(self) -> np.ndarray:
        """The size below which each row moves linearly."""
        knee = np.empty(len(self.anchor))
        for name in np.unique(self.variable).tolist():
            mine = self.variable == name
            largest = np.nan_to_num(np.abs(self.anchor[mine])).max() or 1.0
            # Far below the knee the scale is linear, as suits a level above a datum.
            straight = not self.curved or (name in _LEVELS and not self.is_change)
            knee[mine] = largest * (1e4 if straight else _KNEE)
        return knee

    def knee_for(self, moves: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the knee of these rows, given the members' first-order moves.

        A value that may change its sign, as a drawdown does in a wet year, spreads by addition.
        """
        signed = np.isinf(self.least[rows]) | self.is_change
        return np.maximum(self.knee[rows], _SIGNED_KNEE * moves.std(axis=0) * signed)

    def widened(self, places: np.ndarray, knee: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Turn the members' places on the scale into values, after widening them."""
        if (widening := self.widening[rows]).max(initial=1) > 1:
            known = ~np.isnan(places)
            middle = np.nansum(places, axis=0) / np.maximum(known.sum(axis=0), 1)
            places = middle + np.clip((places - middle) * widening, -_FARTHEST, _FARTHEST)
        return np.maximum(knee * np.sinh(places), -np.inf if self.is_change else self.least[rows])

    def less(self, base: "Scale", rows: np.ndarray) -> "Scale":
        return replace(self, anchor=self.anchor - base.anchor[rows], is_change=True)


@dataclass(frozen=True)
class Spread(ABC):
    """The equally likely members of a forecast.

    `failed` marks the members that could not be run, and `short` those whose pumps deliver too
    little to show that a limit is kept. Among those, `stopped` marks the ones whose pumps dry.
    """

    failed: np.ndarray
    short: np.ndarray
    stopped: np.ndarray
    scale: Scale

    def __len__(self) -> int:
        return len(self.failed)

    @abstractmethod
    def at(self, rows: np.ndarray) -> np.ndarray:
        """Return the values as [member, row], NaN where the well is dry or the member failed."""

    def less(self, base: Self, rows: np.ndarray) -> Self:
        """Return each member's change from its own value at those rows of the base forecast."""
        failed, stopped = self.failed | base.failed, self.stopped | base.stopped
        short, scale = self.short | base.short, self.scale.less(base.scale, rows)
        return replace(self, failed=failed, short=short, stopped=stopped, scale=scale)


@dataclass(frozen=True)
class SampledSpread(Spread):
    """A spread whose members were each run, with their `values` as [member, row]."""

    values: np.ndarray

    def at(self, rows: np.ndarray) -> np.ndarray:
        values, scale = self.values[:, rows], self.scale
        if (scale.widening[rows] == 1).all():
            return values
        knee = scale.knee_for(np.nan_to_num(values - scale.anchor[rows]), rows)
        return scale.widened(np.arcsinh(values / knee), knee, rows)

    def less(self, base: Self, rows: np.ndarray) -> Self:
        return replace(super().less(base, rows), values=self.values - base.values[:, rows])


@dataclass(frozen=True)
class LinearSpread(Spread):
    """A spread whose members are candidates' forecasts, moved along the `slopes` at the anchor.

    A member that moves into the range of a `dry_cell` is dry.
    """

    forecasts: np.ndarray
    slopes: np.ndarray
    picks: np.ndarray
    departures: np.ndarray
    dry_cell: DryRange | None

    def at(self, rows: np.ndarray) -> np.ndarray:
        scale, moves = self.scale, self.departures @ self.slopes[rows].T
        knee = scale.knee_for(moves, rows)
        moves /= np.hypot(knee, np.nan_to_num(scale.anchor[rows]))
        centres = np.arcsinh(self.forecasts[:, rows] / knee)[self.picks]
        values = scale.widened(centres + np.clip(moves, -_FARTHEST, _FARTHEST), knee, rows)
        if self.dry_cell:
            values[self.dry_cell.take(rows).reached(values)] = np.nan
        return values

    def less(self, base: Self, rows: np.ndarray) -> Self:
        return replace(
            super().less(base, rows),
            forecasts=self.forecasts - base.forecasts[:, rows],
            slopes=self.slopes - base.slopes[rows],
            dry_cell=None,
        )


def in_parts(spread: Spread, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield `rows` in parts along their first axis, each with the members' values there."""
    for part in np.array_split(rows, rows.size * len(spread) // _VALUES_AT_ONCE + 1):
        if len(part):
            yield part, spread.at(part.ravel()).reshape(len(spread), *part.shape)


def in_bands(spread: Spread, values: np.ndarray) -> np.ndarray:
    """Keep the members that make the bands: those that ran, and whose pumps kept going.

    Where the pumps stop in most, the reported forecast is one of that kind, and they all count.
    A member whose rates are only cut back always counts, since it is among the most drawn down.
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
        found[part] = quotable(*chance_range(sure, possible, spread.failed, spread.short))
    return found
