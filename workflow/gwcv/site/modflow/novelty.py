"""Find the stresses of a forecast that the record never saw, and so could not test."""

from collections.abc import Iterator

import numpy as np

from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Property, kind_of
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.candidates.targets import in_words

# A stress is new if it leaves the record's range by this share of its size.
_MARGIN = 0.1
# For a boundary's level, in the deck's length unit.
_LEVEL_MARGIN = 0.1
_MOVING_HEADS = ("conductivity", "recharge", "pumping", "inflow", "level", "conductance")


def unseen_stresses(base: Outline, record_end: float, deck: Outline, end: float) -> Iterator[str]:
    for name in sorted(deck.flow_packages.keys() - base.flow_packages.keys()):
        yield f"the {name} package is new"
    for name in sorted(base.flow_packages.keys() - deck.flow_packages.keys()):
        yield f"the {name} package is gone"
    for name in sorted(deck.properties.keys() & base.properties.keys()):
        own, level = deck.properties[name], kind_of(name) == "level"
        if own.periods is None:
            theirs = base.properties[name].values
            if own.values.shape == theirs.shape:
                yield from _differing(name, ~np.isclose(own.values, theirs, 1e-3, 0, True))
            continue
        seen_low, seen_high = _range(base, base.properties[name], record_end, level)
        low, high = _range(deck, own, end, level)
        margin = _LEVEL_MARGIN if level else _MARGIN * np.maximum(abs(seen_low), abs(seen_high))
        beyond = (low < seen_low - margin) | (high > seen_high + margin)
        if level:
            beyond |= np.isnan(low) != np.isnan(seen_low)
        else:
            # A stress held lower throughout is new too, though it lies between off and on.
            beyond |= np.maximum(abs(low), abs(high)) < (1 - _MARGIN) / _MARGIN * margin
        yield from _differing(name, beyond)


def _differing(name: str, cells: np.ndarray) -> Iterator[str]:
    if count := int(cells.sum()):
        yield f"{in_words(name)} differs from the record in {count:,} cell{'s' * (count > 1)}"


def flow_differs_by(base: Outline, deck: Outline, time: float) -> str | None:
    """Name a property that gives the two models different heads by this time, if any does."""
    if time == 0 and not (base.periods[0].steady or deck.periods[0].steady):
        return None
    starts = np.union1d(base.period_starts, deck.period_starts)
    moments = starts[(starts == 0) | (starts < time * (1 - TIME_TOLERANCE))]
    for name in sorted(base.properties.keys() | deck.properties.keys()):
        for moment in moments if kind_of(name) in _MOVING_HEADS else ():
            if not np.allclose(_total(base, name, moment), _total(deck, name, moment), 1e-5, 0):
                return in_words(name)
    return None


def _total(deck: Outline, name: str, time: float) -> np.ndarray:
    """Return a property's sum in each cell, just after this time."""
    own = deck.properties.get(name)
    if own is None:
        return np.zeros(deck.grid.size)
    acting = np.ones(len(own.cells), bool)
    if own.periods is not None and own.lasting is not None:
        begun = np.searchsorted(deck.period_starts, time * (1 + TIME_TOLERANCE), "right")
        period = min(int(begun), len(deck.periods)) - 1
        acting = (own.periods <= period) & (period < own.periods + own.lasting)
    return np.bincount(own.cells[acting], own.values[acting], deck.grid.size)


def _range(
    deck: Outline, stress: Property, end: float, level: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's least and greatest value before `end`. An absent rate counts as zero."""
    assert stress.periods is not None
    starts, size = deck.period_starts[:-1], deck.grid.size
    count = max(int((starts < end * (1 - TIME_TOLERANCE)).sum()), 1)
    acting = np.flatnonzero(stress.periods < count)
    cells, values = stress.cells[acting], stress.values[acting]
    if not level:
        # Two wells in one cell act as one.
        keys = cells + size * stress.periods[acting].astype(np.int64)
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        acting, cells, values = acting[first], cells[first], np.bincount(group, values)
    low, high = np.full(size, np.nan), np.full(size, np.nan)
    np.fmin.at(low, cells, values)
    np.fmax.at(high, cells, values)
    if not level:
        lasting = np.full(len(stress.cells), count) if stress.lasting is None else stress.lasting
        # The flow model's one period lasts through all of MT3D's.
        lasting = np.where(stress.periods + lasting == len(deck.periods), len(starts), lasting)
        spans = np.minimum(lasting, count - stress.periods)[acting]
        idle = np.bincount(cells, spans, size) < count
        low[idle], high[idle] = np.fmin(low[idle], 0), np.fmax(high[idle], 0)
    return low, high
