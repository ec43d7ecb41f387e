"""Build a deck from an aquifer description."""

import tempfile
from pathlib import Path

from gwcv.aquifer.grid import check_size
from gwcv.decks.builders import mf6, mf2005
from gwcv.decks.deck import Deck
from gwcv.study.aquifer import AquiferDescription
from gwcv.study.schema import FlowProgramName

_BUILDERS = {"modflow-2005": mf2005.build, "modflow6": mf6.build}


def build_deck(aquifer: AquiferDescription, program: FlowProgramName = "modflow-2005") -> Deck:
    """Build the deck of an aquifer description for one of the flow programs."""
    grid = aquifer.grid
    cells = len(grid.spacing(0)) * len(grid.spacing(1)) * len(grid.bottoms)
    check_size("The aquifer description", cells)
    with tempfile.TemporaryDirectory(prefix="gwcv-") as scratch:
        return _BUILDERS[program](aquifer, Path(scratch))
