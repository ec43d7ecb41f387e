"""Open a deck from its name files."""

from pathlib import Path

from gwcv.decks.deck import Deck
from gwcv.decks.mf2005 import Mf2005Deck


def read_deck(flow: Path, transport: Path | None = None) -> Deck:
    return Mf2005Deck.read(flow, transport)
