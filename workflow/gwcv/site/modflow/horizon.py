"""Decide how far the base deck and each scenario run, and the times at which they report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.timing import TIME_TOLERANCE, period_ends, step_ends
from gwcv.decks.deck import Deck
from gwcv.errors import InputError
from gwcv.site.modflow.model import model_end
from gwcv.site.protocol import among_times, matched_times
from gwcv.study.calendar import Calendar
from gwcv.study.schema import Study
from gwcv.study.variables import Variable

MOST_CURVE_VALUES = 5_000_000
# The most values on the curves, and in the grids that a run saves for them, that following the
# transient steps may add. Following the periods may add ten times as many.
_STEP_VALUES, _STEP_CELLS = 100_000, 50_000_000


@dataclass(frozen=True)
class Horizon:
    """A deck, lengthened if the study allows, with the `times` of its curves.

    `reported` holds those of the times that the study asks for.
    """

    deck: Deck
    times: np.ndarray
    reported: np.ndarray


def horizons(
    study: Study, decks: Sequence[Deck], calendar: Calendar, variables: list[Variable], wells: int
) -> list[Horizon]:
    """Return each deck's horizon, the base deck's first. All share their times while they run."""
    settings, ends, kept = study.forecast, [], []
    titles = ["the deck", *(f'the deck of scenario "{s.name}"' for s in study.scenarios)]
    limits = [usual := study.model.periods]
    for scenario, deck in zip(study.scenarios, decks[1:], strict=True):
        limits.append(scenario.periods or (usual and min(usual, len(deck.periods))))
    for title, deck, periods in zip(titles, decks, limits, strict=True):
        for variable in variables:
            if deck.active(variable.basis) is None:
                raise InputError(
                    f"The study needs {variable}, but {title} has no transport model. Set "
                    f"{'[model]' if deck is decks[0] else 'its'} transport."
                )
        ends.append(min(model_end(periods, deck, variable) for variable in variables))
    until = max(ends) if settings.hold_last_period else None
    if settings.until is not None:
        until = calendar.model_time(settings.until, "forecast.until")
        if until <= 0:
            raise InputError("forecast.until must come after the model's start. Make it later.")
    for title, deck, periods, end in zip(titles, decks, limits, ends, strict=True):
        longer = until is not None and until > end * (1 + TIME_TOLERANCE)
        if longer and periods:
            raise InputError("forecast.until lies beyond model.periods. Change one of them.")
        if longer and not settings.hold_last_period:
            raise InputError(
                f"forecast.until is time {until:g}, but {title} ends at {end:g}. Make it earlier, "
                "or set forecast.hold_last_period = true to hold the last period's stresses."
            )
        kept.append(_held(title, deck, until, variables) if until and longer else deck)
    ends = matched_times([until or end for end in ends]).tolist()
    times = np.zeros(0)
    # A steady period may have no length, and then time zero is the only time.
    for end in filter(None, (ends[0], max(ends))):
        every = settings.every or end / 50
        if end / every * wells * len(variables) > MOST_CURVE_VALUES:
            raise InputError(
                f"forecast.every asks for over {MOST_CURVE_VALUES:,} values. Lengthen it."
            )
        steps = every * np.arange(1, np.ceil(end / every * (1 - 1e-9)))
        times = np.concatenate([times, steps[steps > times.max(initial=0) * (1 + 1e-9)], [end]])
    reported = np.unique(matched_times(ends, times))
    times = _with_turning_points(_filled_in(reported), kept, wells * len(variables))
    return [
        Horizon(deck, times[times <= end], reported[reported <= end])
        for deck, end in zip(kept, ends, strict=True)
    ]


def _held(title: str, deck: Deck, until: float, variables: list[Variable]) -> Deck:
    longer = deck.extended(until)
    if any(model_end(None, longer, v) < until * (1 - 2 * TIME_TOLERANCE) for v in variables):
        raise InputError(
            f"The transport of {title} stops before its flow does, so its last period cannot be "
            "held. Give both the same periods."
        )
    return longer


def _filled_in(reported: np.ndarray) -> np.ndarray:
    """Add times between the reported ones, so that a coarse forecast misses no peak."""
    if not reported[-1]:
        return reported
    edges = np.append(0.0, reported[reported > 0])
    parts = np.ceil(np.diff(edges) / reported[-1] * 50 * (1 - 1e-9)).astype(int)
    times = [np.linspace(edges[n], edges[n + 1], count + 1) for n, count in enumerate(parts)]
    # Pumping and flushing change things fastest at the start.
    return np.unique(np.concatenate([*times, times[0][1] / 2.0 ** np.arange(1, 5)]))


def _with_turning_points(times: np.ndarray, decks: Sequence[Deck], curves: int) -> np.ndarray:
    """Add the ends of periods and of transient steps, at which a curve can turn.

    Evenly spaced times alone can fall in every winter, and miss each summer's drawdown.
    """
    most = min(_STEP_VALUES // curves, _STEP_CELLS // decks[0].grid.size)
    periods = np.concatenate([period_ends(deck.periods) for deck in decks])
    steps = [
        step_ends(deck.periods)[
            np.concatenate([[not p.steady] * len(p.steps) for p in deck.periods])
        ]
        for deck in decks
    ]
    ends = np.unique(matched_times(periods, *steps))
    if (ends < times[-1]).sum() > most:
        ends = np.unique(matched_times(periods))
    ends = ends[ends < times[-1]]
    ends = ends[np.linspace(0, len(ends) - 1, min(len(ends), 10 * most)).astype(int)]
    return np.union1d(times, ends[~among_times(ends, times)])
