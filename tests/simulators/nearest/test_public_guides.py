"""Every public deck in ../shared is either covered or guided."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.places import ROOT
from helpers.public_decks import DECKS
from helpers.random_decks import probes_at, values_from

from gwcv.decks.reading import read_deck
from gwcv.simulators.builtin.coverage import uncovered
from gwcv.simulators.composing import DeckSimulator
from gwcv.simulators.programs.simulator import ProgramSimulator

NAME_FILES = {name: files[:2] for name, files in DECKS.items()}
NAME_FILES["rma_mt3d"] = "rma.nam", "rma.mt_nam"
# gwcv does not read MODFLOW-USG.
FOLDERS = {p.parent.name for p in ROOT.parent.glob("shared/decks/*/SOURCE.txt")} - {"freyberg_usg"}


def opened(folder):
    if folder.name in NAME_FILES:
        return read_deck(*(name and folder / name for name in NAME_FILES[folder.name]))
    return read_deck(next(folder.rglob("mfsim.nam"), None) or next(folder.glob("*.nam")))


@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.programs("mf6", "mf2005", "mfnwt", "mt3dms")
@pytest.mark.parametrize("name", sorted(FOLDERS))
def test_what_is_not_covered_has_a_guide(shared, name):
    deck = opened(shared / "decks" / name)
    own = deck.properties["conductivity"].values
    along = own * np.linspace(0.2, 1, len(own))
    guided = 0
    for variable in ["head", "concentration"][: 1 + bool(deck.species)]:
        cells = np.random.default_rng(0).choice(np.flatnonzero(deck.active(variable)), 200)
        probes = replace(probes_at(cells, **{variable: [deck.end(variable)]}), required=0)
        if not uncovered(deck.aquifer, probes.quantities):
            continue
        guided += 1
        programs, rows = ProgramSimulator(deck, probes), np.arange(len(probes))
        guide = DeckSimulator(None, programs).nearest({}, rows, lambda s, *given: s.run(*given))
        slopes = guide.sensitivities({}, {"conductivity": along[:, None]})[:, 0]
        assert np.isfinite(slopes).all() and slopes.any()
        # Particles scatter too much for finite differences to judge the concentrations.
        if variable == "head":
            # A real run jumps if other cells go dry, so either side may bear the guide out.
            base, steps = values_from(programs), (0.05, -0.05)
            changes = (
                (values_from(programs, {"conductivity": own + h * along}) - base) / h for h in steps
            )
            assert any(np.nansum((slopes - c) ** 2) < 0.3**2 * np.nansum(c**2) for c in changes)
    if not guided:
        pytest.skip("the deck is covered, and needs no guide")
