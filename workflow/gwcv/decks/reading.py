"""Open a deck from its name files."""

import re
from pathlib import Path

from gwcv.decks.deck import Deck
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.decks.mf2005.loading import load_files
from gwcv.errors import InputError

_BLOCK = re.compile(rb"^[ \t]*BEGIN[ \t]", re.IGNORECASE | re.MULTILINE)


def read_deck(flow: Path, transport: Path | None = None) -> Deck:
    """Read a deck from its flow name file and any transport name file, for either MODFLOW."""
    if transport and _is_modflow6(transport) != _is_modflow6(flow):
        raise InputError(
            f"Only one of {flow.name} and {transport.name} is written for MODFLOW 6. Pair "
            "MODFLOW 6 flow with a GWT model, and MODFLOW-2005 or NWT with MT3D."
        )
    if not _is_modflow6(flow):
        return Mf2005Deck(*load_files(flow, transport))
    # Every model run under PEST++ pays for this module's imports.
    from gwcv.decks.mf6.deck import Mf6Deck

    return Mf6Deck.read(flow, transport)


def _is_modflow6(name_file: Path) -> bool:
    return bool(_BLOCK.search(name_file.read_bytes()))
