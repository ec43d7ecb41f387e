"""Open a study's deck, and place its grid on the map."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.properties import kind_of
from gwcv.aquifer.timing import TIME_TOLERANCE, period_ends
from gwcv.candidates.inputs import WEATHER
from gwcv.candidates.targets import property_name, species_numbers
from gwcv.decks.deck import Deck
from gwcv.decks.reading import read_deck
from gwcv.errors import InputError
from gwcv.site.modflow.map_scale import map_scale
from gwcv.study.parameters import Delay
from gwcv.study.schema import DeckSource, ModelSettings, Study
from gwcv.study.variables import Variable

# Past this many values, writing a stress out for every period would slow each run too much.
_MOST_WRITTEN_OUT = 2_000_000


def open_deck(study: Study, files: DeckSource) -> Deck:
    settings = study.model
    if files.flow:
        deck = read_deck(files.flow, files.transport)
    else:
        # FloPy takes a second to import, which a study with its own deck need not pay.
        from gwcv.decks.builders.build import build_deck
        from gwcv.study.aquifer import read_aquifer

        assert files.aquifer
        deck = build_deck(read_aquifer(files.aquifer), settings.program)
    if settings.transport_program:
        deck = deck.with_transport_program(settings.transport_program, files is not settings)
    if files is settings:
        _check_steady_periods(study, deck)
    if settings.solver:
        deck = deck.with_solver(settings.solver)
    for name in calibrated_by_period(study, deck):
        deck = deck.by_period(name)
    return deck


def on_the_base_program(name: str, base: Deck, deck: Deck) -> Deck:
    """Return a scenario's deck, set to run on the same MT3D as the base deck.

    Otherwise the difference between the two programs would pass for the scenario's effect.
    """
    ours, theirs = base.transport_program, deck.transport_program
    if not (ours and theirs) or ours.name == theirs.name:
        return deck
    if ours.is_required:
        return deck.with_transport_program("mt3d-usgs")
    raise InputError(
        f'The deck of scenario "{name}" is for MT3D-USGS, but the base deck is for MT3DMS, and the '
        "two programs differ. Set [model] transport_program to the one that is to run both."
    )


def _check_steady_periods(study: Study, deck: Deck) -> None:
    """Refuse a later `steady_period` of no length, whose time is that of the period before."""
    for table in (study.observations, *study.observations.more):
        number = table.steady_period or 1
        if 1 < number <= len(deck.periods) and not deck.periods[number - 1].length:
            raise InputError(
                f"steady_period is {number}, but that period has no length, so its heads have the "
                f"same time as those of period {number - 1}. Give it a length in the deck."
            )


def calibrated_by_period(study: Study, deck: Deck) -> Iterator[str]:
    """Yield the deck's properties that have a parameter for each period."""
    species = species_numbers(deck, study.model.species)
    for parameters in (study.parameters, *(c.parameters for c in study.candidates if c.parameters)):
        for key, setting in parameters.given.items():
            if not isinstance(setting, Delay) and setting.layout == "periods":
                # A scenario need not have every package, and the ladder checks the base deck's.
                with suppress(InputError):
                    yield from {property_name(deck, species, key)} & deck.properties.keys()


def with_own_periods(deck: Deck, record_end: float) -> Deck:
    """Write a stress out afresh in each period, where a prior needs to tell the periods apart.

    That is so for sources, whose start may move, and for the weather after the last sample.
    """
    starts = deck.period_starts
    for name in list(deck.properties):
        own = deck.properties[name]
        if own.periods is None or own.lasting is None or own.lasting.sum() > _MOST_WRITTEN_OUT:
            continue
        last = np.minimum(own.periods + own.lasting, len(starts) - 1) - 1
        runs_on = (own.lasting > 1) & ((own.values != 0) | (kind_of(name) == "level"))
        outlasts = runs_on & (starts[last] >= record_end * (1 - TIME_TOLERANCE))
        if (kind_of(name) == "source" and runs_on.any()) or (
            kind_of(name) in WEATHER and outlasts.any()
        ):
            with suppress(InputError):
                deck = deck.by_period(name)
    return deck


def placed_grid(settings: ModelSettings, deck: Deck) -> Grid:
    placement = deck.grid.placement
    if scale := map_scale(settings, deck):
        placement = placement.rescaled(scale)
    if settings.origin:
        placement = replace(placement, x=settings.origin[0], y=settings.origin[1])
    if settings.rotation is not None:
        placement = replace(placement, rotation=settings.rotation)
    return replace(deck.grid, placement=placement)


def model_end(periods: int | None, deck: Deck, variable: Variable) -> float:
    """Return the time at which a variable ends, in the deck or in its first `periods`."""
    end = deck.end(variable.basis)
    if periods is None:
        return end
    if periods > len(deck.periods):
        raise InputError(
            f"model.periods is {periods}, but the deck has {len(deck.periods)}. Lower it."
        )
    return min(end, float(period_ends(deck.periods)[periods - 1]))
