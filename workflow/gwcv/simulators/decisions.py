"""Tell the part of a scenario's rates that the base model also has from the part that it adds.

The first part is as uncertain as the base model's own rates. The second is a decision, and exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Property
from gwcv.aquifer.timing import TIME_TOLERANCE, first_reaching

# Shares that differ by less than this differ only by the rounding of the decks' numbers.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Inherited:
    """The `share` of each of a scenario's rates that the base model also has, from zero to one.

    If it `varies` while an entry lasts, that entry has its mean over time.
    """

    share: np.ndarray
    varies: bool


def inherited(base: Outline, scenario: Outline, name: str, alike: np.ndarray) -> Inherited:
    """Compare a rate of the two models, cell by cell and time by time.

    Of several entries in a cell, those that are `alike` in both models have the first claim.
    """
    theirs, own = base.properties[name], scenario.properties[name]
    sizes = [np.abs(rate.values * rate.multiplier) for rate in (theirs, own)]
    # Water that goes in and water that comes out are counted apart.
    keys = [2 * rate.cells + (rate.values * rate.multiplier > 0) for rate in (theirs, own)]
    places = np.union1d(*keys)
    their_place, own_place = (np.searchsorted(places, key) for key in keys)
    ever = np.bincount(their_place, sizes[0], len(places)) > 0
    ever &= base.grid.active.ravel()[places // 2]

    count = len(own.values)
    total, duration, latest, varies = np.zeros(count), np.zeros(count), np.zeros(count), False
    for before, now, length in _spells(base, theirs, scenario, own):
        place, size, first = own_place[now], sizes[1][now], alike[now]
        offered = np.bincount(their_place[before], sizes[0][before], len(places)).astype(float)
        if name == "recharge":
            offered = _under_new_climate(offered, np.bincount(place, size, len(places)), ever)
        share = np.zeros(len(now))
        for turn in (first, ~first):
            claimed = np.bincount(place[turn], size[turn], len(places))
            met = np.divide(offered, claimed, out=np.ones(len(places)), where=offered < claimed)
            share[turn] = met[place[turn]]
            offered = np.maximum(offered - claimed, 0)
        share[(share > 1 - _ROUNDING) | (size == 0)] = 1
        varies |= bool((np.abs(share - latest[now]) > _ROUNDING)[duration[now] > 0].any())
        total[now] += length * share
        duration[now] += length
        latest[now] = share
    return Inherited(np.divide(total, duration, out=np.ones(count), where=duration > 0), varies)


def _under_new_climate(theirs: np.ndarray, own: np.ndarray, ever: np.ndarray) -> np.ndarray:
    """Raise the base model's recharge by whatever rise the scenario has over the whole model.

    `ever` marks the places that the base model recharges at some time.
    """
    if (wet := ever & (theirs > 0)).any():
        return theirs * max(float(np.median(own[wet] / theirs[wet])), 1.0)
    # In a dry spell of the base model there is no ratio, and rain is what falls on most of it.
    return own if 2 * np.count_nonzero(own[ever]) > ever.sum() else theirs


def _spells(
    base: Outline, theirs: Property, scenario: Outline, own: Property
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Yield the entries that act in each model, and a length, for each spell with no change."""
    their_periods, own_periods, lengths = _overlaps(base, scenario)
    rosters = _Roster(theirs), _Roster(own)
    stages = np.array([rosters[0].stage(their_periods), rosters[1].stage(own_periods)])
    begins = np.flatnonzero(np.diff(stages, prepend=-1).any(axis=0))
    for n, length in zip(begins, np.add.reduceat(lengths, begins), strict=True):
        yield rosters[0].acting(their_periods[n]), rosters[1].acting(own_periods[n]), length


def _overlaps(base: Outline, scenario: Outline) -> tuple[np.ndarray, ...]:
    """Cut the scenario's time at both models' periods. Return each piece's periods and length.

    The base model's last period lasts for ever.
    """
    theirs, own = (deck.period_starts[: len(deck.periods)] for deck in (base, scenario))
    ends = np.append(own[1:], scenario.period_starts[-1])
    first = np.searchsorted(theirs, own * (1 + TIME_TOLERANCE), "right") - 1
    last = np.searchsorted(theirs, ends * (1 - TIME_TOLERANCE)) - 1
    # A period of no length meets the base model's own such period, if it has one at that time.
    instant = np.minimum(first, first_reaching(theirs, own))
    first = np.where(ends > own, first, instant)
    pieces = [
        (other, period)
        for period in range(len(own))
        for other in range(first[period], max(first[period], last[period]) + 1)
    ]
    others, periods = np.transpose(pieces)
    stops = np.minimum(np.append(theirs[1:], np.inf)[others], ends[periods])
    lengths = stops - np.maximum(theirs[others], own[periods])
    # A steady period of no length must still count for an entry that acts in no other.
    return others, periods, np.maximum(lengths, TIME_TOLERANCE * (ends[-1] or 1))


class _Roster:
    """A stress's entries in groups that start and stop together, so that each period is quick."""

    def __init__(self, stress: Property) -> None:
        assert stress.periods is not None and stress.lasting is not None
        starts, stops = stress.periods, stress.periods + stress.lasting
        order = np.lexsort((stops, starts))
        begins = np.flatnonzero(np.diff([starts[order], stops[order]], prepend=-1).any(axis=0))
        self._groups = np.split(order, begins[1:])
        self._starts, self._stops = starts[order[begins]], stops[order[begins]]

    def stage(self, periods: np.ndarray) -> np.ndarray:
        """Number these periods so that two have the same number only if the same entries act."""
        return np.searchsorted(np.union1d(self._starts, self._stops), periods, "right")

    def acting(self, period: int) -> np.ndarray:
        groups = np.flatnonzero((self._starts <= period) & (period < self._stops))
        return np.concatenate([np.zeros(0, int), *(self._groups[n] for n in groups)])
