"""However a MODFLOW 6 deck is damaged, reading it gives a deck or an InputError."""

import numpy as np
import pytest
from helpers.corrupting import survey
from helpers.mf6_advanced import advanced
from helpers.mf6_decks import build, opened
from helpers.mf6_typed import arrays, blocks, listed, recharge, reopened, timing, typed

from gwcv.aquifer.outputs import Request
from gwcv.aquifer.quantities import Quantity
from gwcv.study.solver import Solver

FORMS = ["structured", "disv", "external", "binary", "disv binary", "apart", "advanced", "typed"]


def typed_deck(folder):
    """Two simulations with the options that FloPy's decks lack."""
    clock = timing((100, 2), (100, 2), options="START_DATE_TIME 2020-01-01\nATS6 FILEIN steps.ats")
    drains = "AUXILIARY depth\nAUXDEPTHNAME depth\nOBS6 FILEIN drains.obs"
    typed(
        folder,
        "apart",
        newton=True,
        convertible=1,
        salt_tdis=clock,
        steps_ats=blocks(DIMENSIONS="MAXATS 1", PERIODDATA="1 5 1 5 1 1"),
        flow_rch=recharge(arrays(irch=1, recharge=1e-3, salt=5), arrays(recharge=2e-3)),
        flow_drn=listed("OPEN/CLOSE drains.txt", "1 2 7 3 50 1", options=drains),
        drains_txt="1 1 7 3 50 1\n",
        drains_obs="BEGIN CONTINUOUS FILEOUT q.csv\nq DRN 1 1 7\nEND CONTINUOUS\n",
        flow_evt=blocks(DIMENSIONS="MAXBOUND 1\nNSEG 2", PERIOD_1="1 3 3 0 1e-4 5 0.5 0.5"),
    )


def made(folder, form):
    """Writes the deck, and returns what reads it."""
    if form == "typed":
        typed_deck(folder)
        return reopened
    build(folder, form, extra=advanced if form == "advanced" else None)
    return opened


def use(deck, copy):
    """Everything that a study asks of a deck, since much of it is read only on first use."""
    first, second, lengths = deck.grid.contacts()
    assert deck.grid.corners.size and len(first) == len(second) == len(lengths)
    assert deck.fixed_head.shape == deck.source_cells.shape == deck.active("head").shape
    assert dict(deck.identity[1]) == deck.texts
    assert deck.start is None or deck.start.tzinfo is None
    changed = {name: own.values + 0.5 for name, own in deck.properties.items()}
    names = [
        *deck.observed,
        *deck.outputs,
        *(Quantity("flow", name) for name in deck.flow_packages),
    ]
    times = np.array([deck.end("head")])
    deck.write(copy, changed, {name: Request(np.array([0]), times, times) for name in names})
    deck.commands(frozenset(names))
    deck.with_solver(Solver(complexity="simple", head_closure=1e-3)).extended(1.5 * times[0])


def surveyed(tmp_path, form, seeds):
    folder = tmp_path / "deck"
    read = made(folder, form)
    use(read(folder), tmp_path / "copy")
    tally = survey(folder, lambda: use(read(folder), tmp_path / "copy"), seeds)
    print(form, tally)
    assert not tally.failures, str(tally)
    assert tally.counts["read"] and tally.counts["refused"]


@pytest.mark.parametrize("form", FORMS)
def test_a_few_damaged_decks(tmp_path, form):
    surveyed(tmp_path, form, range(10))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_many_damaged_decks(tmp_path, form):
    surveyed(tmp_path, form, range(40_000, 40_400))
