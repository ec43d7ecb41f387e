"""A study's model: its deck, and where its grid lies on the map."""

from dataclasses import replace

from gwcv.decks.deck import Deck
from gwcv.decks.grid import Grid
from gwcv.decks.reading import read_deck
from gwcv.decks.timing import period_ends
from gwcv.errors import InputError
from gwcv.study.aquifer import Aquifer
from gwcv.study.schema import Model
from gwcv.study.tables import read_toml

_METRES = {"m": 1.0, "cm": 0.01, "ft": 0.3048, "us-ft": 1200 / 3937}


def open_deck(settings: Model) -> Deck:
    if settings.flow:
        deck = read_deck(settings.flow, settings.transport)
    else:
        # FloPy takes a second to import, which a study with its own deck need not pay.
        from gwcv.decks.build import build_deck

        assert settings.aquifer
        deck = build_deck(read_toml(settings.aquifer, Aquifer), settings.program)
    return deck.with_solver(settings.solver) if settings.solver else deck


def placed_grid(settings: Model, deck: Deck) -> Grid:
    if settings.crs:
        from gwcv.gis import is_known

        if not is_known(settings.crs):
            raise InputError(
                f'model.crs "{settings.crs}" is unknown. Give a code such as "EPSG:3070".'
            )
    placement = deck.grid.placement
    if settings.origin:
        placement = replace(placement, x=settings.origin[0], y=settings.origin[1])
    if settings.rotation is not None:
        placement = replace(placement, rotation=settings.rotation)
    if settings.map_unit:
        if deck.length_unit not in _METRES:
            raise InputError(
                "model.map_unit needs the deck's length unit, which is undefined. Set it in the "
                "deck's DIS package."
            )
        placement = replace(placement, scale=_METRES[deck.length_unit] / _METRES[settings.map_unit])
    return replace(deck.grid, placement=placement)


def model_end(settings: Model, deck: Deck, variable: str) -> float:
    """When the deck ends for a variable, or the last period that the study runs."""
    if settings.periods is None:
        return deck.end(variable)
    if settings.periods > len(deck.periods):
        raise InputError(
            f"model.periods is {settings.periods}, but the deck has {len(deck.periods)}. Lower it."
        )
    return min(deck.end(variable), float(period_ends(deck.periods)[settings.periods - 1]))
