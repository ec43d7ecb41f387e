"""Every input of a deck that is uncertain, with the prior that it has unless a study gives one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.properties import Property, kind_of
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.candidates.blocks import Block, Penalty
from gwcv.candidates.onset import onset, release_times
from gwcv.candidates.targets import in_words, study_key
from gwcv.study.parameters import Delay

# One standard deviation of each kind of input, as a factor. docs/priors.md gives the reasons.
FACTORS = {
    "anisotropy": 3.0,
    "specific_storage": 3.0,
    "specific_yield": 1.5,
    "recharge": 1.5,
    "conductance": 3.0,
    "inflow": 1.3,
    "pumping": 1.15,
    "porosity": 1.3,
    "dispersivity": 2.0,
    "source": 2.0,
    "initial_plume": 1.5,
    "sorption": 2.0,
    "decay": 2.5,
}
# One standard deviation of a boundary's level is half a metre, which is this much in other units.
_LEVEL = {"ft": 1.6, "cm": 50.0}
# That of a source's start is this share of its age at the last sample, but no more than this share
# of the time for which it is on.
_OF_AGE, _OF_DURATION = 0.15, 1 / 3
# The bounds lie this many standard deviations either way.
_REACH = 5
_OF_SOLUTES = ("porosity", "dispersivity", "source", "initial_plume", "sorption", "decay")
_FRACTIONS = ("porosity", "specific_yield")
# Where these lie in a few separate places, each place has an error of its own.
_BY_PLACE, _MOST_PLACES = ("level", "pumping", "source"), 4
# These follow the weather, which the record cannot foresee. The future is taken in a few spans.
WEATHER, _FUTURE_SPANS = ("recharge", "level", "inflow"), 4
# In a record of several periods, each one's recharge is out by this factor beyond the whole's.
_SEASONAL_FACTOR, _FEWEST_PERIODS, _RECORD_SPANS = 1.3, 4, 24


@dataclass(frozen=True)
class Input:
    """An uncertain input, as a block whose parameters have a prior of zero plus or minus `spread`.

    `key` is its table in the study's [parameters], or blank if it has none. The samples can tell
    nothing of an input that is not `seen`, though the forecast depends on it. One that
    `is_weather` varies a stress from one span of time to the next.
    """

    key: str
    words: str
    block: Block
    spread: float
    seen: bool = True
    is_weather: bool = False

    def is_source_of(self, block: Block) -> bool:
        """Tell whether a candidate's block is this input, and not one that the study laid out.

        A study can lay out an equal block under another prior, so equality would not tell.
        """
        return block.weights is self.block.weights

    @property
    def prior(self) -> Penalty:
        count = len(self.block.names)
        return Penalty(np.eye(count) / self.spread, np.zeros(count), np.zeros(count, bool))


@dataclass(frozen=True)
class Scope:
    """What a study samples and forecasts, which decides the inputs that matter to it."""

    record_end: float
    forecast_end: float
    samples_solutes: bool
    forecasts_solutes: bool
    has_transient_scenario: bool
    # Any periods that begin from this time on only hold the deck's last one.
    deck_end: float = np.inf


def uncertain_inputs(
    deck: Outline, grid: Grid, species: Mapping[str, int], scope: Scope
) -> list[Input]:
    """List the inputs other than K on which the samples or the forecast depend."""
    found = []
    for name, own in deck.properties.items():
        kind = kind_of(name)
        movable = _movable(deck, name, own, scope)
        if not movable.any():
            continue
        spread = _LEVEL.get(deck.length_unit, 0.5) if kind == "level" else np.log10(FACTORS[kind])
        names, column = _places(grid, own.cells, movable, kind in _BY_PLACE)
        block = _block(name, own, names, column, movable, spread)
        seen, key = _is_seen(deck, kind, own, movable, scope), study_key(name, species)
        found.append(Input(key, in_words(name), block, spread, seen))
        if kind == "source":
            found += source_start(deck, name, key, scope, Delay())
        if kind in WEATHER:
            found += _future(deck, name, own, movable, spread, scope)
        if kind == "recharge":
            found += _seasons(deck, name, own, movable, scope)
    return found


def _movable(deck: Outline, name: str, own: Property, scope: Scope) -> np.ndarray:
    """Mark the values of a property that a prior could move, and that the study would feel."""
    kind, transient = kind_of(name), not all(period.steady for period in deck.periods)
    matters = {
        "anisotropy": deck.grid.layer_count > 1,
        "specific_storage": transient or scope.has_transient_scenario,
        "specific_yield": (transient or scope.has_transient_scenario) and deck.can_dry.any(),
    }
    matters |= dict.fromkeys(_OF_SOLUTES, scope.samples_solutes or scope.forecasts_solutes)
    if name in deck.locked or not matters.get(kind, kind in FACTORS or kind == "level"):
        return np.zeros(len(own.values), bool)
    # Recharge falls through inactive cells, and a solute comes in with it.
    movable = deck.grid.active.flat[own.cells] | (kind in ("recharge", "source"))
    movable &= np.isfinite(own.values) & ((own.values != 0) | (kind == "level"))
    return movable & (own.values < 1) if kind in _FRACTIONS else movable


def _is_seen(deck: Outline, kind: str, own: Property, movable: np.ndarray, scope: Scope) -> bool:
    if kind in _OF_SOLUTES and not scope.samples_solutes:
        return False
    if kind in ("specific_storage", "specific_yield"):
        starts = np.cumsum([0, *(period.length for period in deck.periods)])
        during = zip(deck.periods, _in_record(starts, scope), strict=False)
        return any(is_seen and not period.steady for period, is_seen in during)
    if own.periods is None:
        return True
    return bool(_in_record(deck.period_starts, scope)[own.periods[movable]].any())


def _in_record(starts: np.ndarray, scope: Scope) -> np.ndarray:
    return (starts == 0) | (starts < scope.record_end * (1 - TIME_TOLERANCE))


def _places(
    grid: Grid, cells: np.ndarray, movable: np.ndarray, by_place: bool
) -> tuple[tuple[str, ...], np.ndarray]:
    """Name the separate places in which some values lie, and give each value its place's number.

    The places are numbered from the north-west. Too many of them count as one.
    """
    if by_place:
        plan = grid.uppermost(cells)
        used, (first, second, _) = np.unique(plan[movable]), grid.contacts()
        ends = np.array([first, second])[:, np.isin(first, used) & np.isin(second, used)]
        pairs = np.ones(ends.shape[1]), tuple(np.searchsorted(used, ends))
        count, place = connected_components(sparse.coo_array(pairs, (len(used),) * 2), False)
        if 1 < count <= _MOST_PLACES:
            column = place[np.minimum(np.searchsorted(used, plan), len(used) - 1)]
            return tuple(f"part-{n + 1}" for n in range(count)), column
    return ("all",), np.zeros(len(cells), int)


def _block(
    name: str,
    own: Property,
    names: Sequence[str],
    column: np.ndarray,
    movable: np.ndarray,
    spread: float,
) -> Block:
    """Build the factors, or for a level the offsets, that move the values in each `column`."""
    is_level, start = kind_of(name) == "level", np.zeros(len(names))
    reach = _REACH * spread if is_level else min(_REACH * spread, 2)
    upper = min(reach, -np.log10(own.values[movable].max())) if name in _FRACTIONS else reach
    basis = column[:, None], movable.astype(float)[:, None]
    limits = start, start - reach, start + upper
    floor = own.floor if is_level else None
    return Block(name, tuple(names), not is_level, own.values, *basis, *limits, floor)


def source_start(
    deck: Outline, name: str, source_key: str, scope: Scope, setting: Delay
) -> Iterator[Input]:
    """Yield the delay of a source's beginning, if the source begins before the last sample."""
    own = deck.properties[name]
    if own.periods is None or own.lasting is None:
        return
    starts, ends = release_times(own, deck.period_starts)
    on = (own.values != 0) & (ends > starts)
    if not on.any() or (age := scope.record_end - starts[on].min()) <= 0:
        return
    duration = ends[on].max() - starts[on].min()
    spread = setting.spread or min(_OF_AGE * age, _OF_DURATION * duration)
    # A source that never began would leave the fit no slope to follow.
    bounds = setting.bounds or (-_REACH * spread, min(_REACH * spread, 0.9 * min(age, duration)))
    carriers = (one for n, one in deck.properties.items() if kind_of(n) in ("recharge", "pumping"))
    inflows = [one for one in carriers if one.periods is not None and one.lasting is not None]
    block = onset(name, own, deck.period_starts, spread, bounds, inflows)
    key = source_key and f"{source_key}_start"
    yield Input(key, f"start of the {in_words(name)}", block, spread, scope.samples_solutes)


def _future(
    deck: Outline, name: str, own: Property, movable: np.ndarray, spread: float, scope: Scope
) -> Iterator[Input]:
    """Yield the departures of a stress in the periods that begin after the last sample."""
    if own.periods is None:
        return
    starts = deck.period_starts
    ahead = movable & (~_in_record(starts, scope) & (starts < scope.forecast_end))[own.periods]
    if ahead.any():
        spans = _spans("future", starts[own.periods], ahead, _FUTURE_SPANS)
        block = _block(name, own, *spans, ahead, spread)
        yield Input("", f"future {in_words(name)}", block, spread, seen=False, is_weather=True)


def _seasons(
    deck: Outline, name: str, own: Property, movable: np.ndarray, scope: Scope
) -> Iterator[Input]:
    """Yield the departures of a stress in each period of the record, if it has several."""
    if own.periods is None:
        return
    past = movable & _in_record(deck.period_starts, scope)[own.periods]
    if len(np.unique(own.periods[past])) >= _FEWEST_PERIODS:
        spread = np.log10(_SEASONAL_FACTOR)
        spans = _spans("span", deck.period_starts[own.periods], past, _RECORD_SPANS)
        block = _block(name, own, *spans, past, spread)
        yield Input("", f"{in_words(name)} by period", block, spread, is_weather=True)


def _spans(
    label: str, starts: np.ndarray, wanted: np.ndarray, most: int
) -> tuple[list[str], np.ndarray]:
    """Gather the wanted values' periods into a few named spans, and give each value its number."""
    times = np.unique(starts[wanted])
    count = min(len(times), most)
    number = np.minimum(np.searchsorted(times, starts), len(times) - 1) * count // len(times)
    return [f"{label}-{n + 1}" for n in range(count)], number
