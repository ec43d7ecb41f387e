"""The stresses of a forecast that the record never saw, and so could not test."""

from collections.abc import Iterator

import numpy as np

from gwcv.decks.deck import Deck, Property
from gwcv.decks.quantities import kind_of, subject_of
from gwcv.decks.timing import TIME_TOLERANCE
from gwcv.site.model import period_starts

# A stress is new if it leaves the record's range by this share of its size.
_MARGIN = 0.1
# For a boundary's level, in the deck's length unit.
_LEVEL_MARGIN = 0.1


def unseen_stresses(base: Deck, record_end: float, deck: Deck, end: float) -> Iterator[str]:
    for name in sorted(deck.flow_packages.keys() - base.flow_packages.keys()):
        yield f"the {name} package is new"
    for name in sorted(base.flow_packages.keys() - deck.flow_packages.keys()):
        yield f"the {name} package is gone"
    for name in sorted(deck.properties.keys() & base.properties.keys()):
        own, level = deck.properties[name], kind_of(name) == "level"
        if own.periods is None:
            continue
        seen_low, seen_high = _range(base, base.properties[name], record_end, level)
        low, high = _range(deck, own, end, level)
        margin = _LEVEL_MARGIN if level else _MARGIN * np.maximum(abs(seen_low), abs(seen_high))
        beyond = (low < seen_low - margin) | (high > seen_high + margin)
        if not level:
            # A stress held lower throughout is new too, though it lies between off and on.
            beyond |= np.maximum(abs(low), abs(high)) < (1 - _MARGIN) / _MARGIN * margin
        if count := int(beyond.sum()):
            what = f"{kind_of(name)} of {subject_of(name)}".removesuffix(" of ")
            yield f"{what} differs from the record in {count:,} cell{'s' * (count > 1)}"


def _range(deck: Deck, stress: Property, end: float, level: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's least and greatest value before `end`. An absent rate counts as zero."""
    assert stress.periods is not None
    starts, size = period_starts(deck)[:-1], deck.grid.size
    count = max(int((starts < end * (1 - TIME_TOLERANCE)).sum()), 1)
    acting = stress.periods < count
    cells, values = stress.cells[acting], stress.values[acting]
    low, high = np.full(size, np.nan), np.full(size, np.nan)
    np.fmin.at(low, cells, values)
    np.fmax.at(high, cells, values)
    if not level:
        lasting = np.full(len(acting), count) if stress.lasting is None else stress.lasting
        # The flow model's one period lasts through all of MT3D's.
        lasting = np.where(stress.periods + lasting == len(deck.periods), len(starts), lasting)
        spans = np.minimum(lasting, count - stress.periods)[acting]
        idle = np.bincount(cells, spans, size) < count
        low[idle], high[idle] = np.fmin(low[idle], 0), np.fmax(high[idle], 0)
    return low, high
