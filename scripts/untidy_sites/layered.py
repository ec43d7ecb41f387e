"""Two or three layers with a water table, a river, a supply well and a source of uncertain date.

The deck's source leaks from year 7 to year 16. Years 12 to 24 are sampled, and the forecast runs
to year 40.
"""

from typing import Any

import numpy as np

from gwcv.decks.deck import Deck
from gwcv.decks.mf2005.deck import Mf2005Deck
from untidy_sites.conductivity import true_conductivity
from untidy_sites.errors import Mistakes, measured
from untidy_sites.parts import (
    YEAR,
    UntidySite,
    at_times,
    built,
    completed,
    drilled,
    in_rounds,
    simulated,
)

_START, _STOP, _END = 7, 16, 40
# The plume crosses only a fraction of a cell in this time, and the study stays quick.
_STEP = 0.8 * YEAR


def draw(mistakes: Mistakes, pattern: str) -> UntidySite:
    random = mistakes.random
    layers = int(random.integers(2, 4))
    aquifer = _described(layers)
    deck = _with_water_table(aquifer)
    mistakes.spoil(aquifer)
    start = np.clip(_START + mistakes.offset(2.0), 0.5, _STOP - 2)
    before, leaking, _ = aquifer["periods"]
    before["length"] = round(start * YEAR)
    leaking["length"] = _STOP * YEAR - before["length"]
    shallow = [(300, 450, 1), (400, 250, 1), (500, 450, 1), (650, 350, 1), (850, 450, 1)]
    deep = [(350, 350, 2), (600, 450, 2), (500, 350, layers), (700, 250, layers)]
    wells = drilled(random, [*shallow, *deep, (900, 350, layers)], 40)
    conductivity = true_conductivity(deck, pattern, mistakes)
    truth = _with_water_table(aquifer), {"conductivity": conductivity}, wells
    # Rounds fall early in each year, clear of the day on which the leak stops.
    starts = YEAR * np.arange(12, 25) + 30
    record = in_rounds(random, wells["well"], ["head", "concentration"], starts)
    times = YEAR / 10 * np.arange(240, 10 * _END + 1)
    future = at_times(wells["well"], "concentration", times)
    samples = measured(random, simulated(*truth, record))
    return UntidySite(deck, wells, samples, simulated(*truth, future))


def _described(layers: int) -> dict[str, Any]:
    # Of three layers, the middle one is silty. The top one is too thick for the well to drain.
    bottoms, factors = ([15, 0], [1, 1.5]) if layers == 2 else ([15, 8, -5], [1, 0.3, 1.5])
    years = _START, _STOP - _START, _END - _STOP
    source = {"infiltration": 1e-3, "concentration": 4000, "periods": [2]}
    reactions = {"decay": 5e-5, "sorption": 0.08, "bulk_density": 1.6}
    river = {"stage": 30, "bed": 27, "conductance": 0.02}
    return completed(
        {
            "grid": {"size": [1200, 700], "cell": 100, "top": 50, "bottoms": bottoms},
            "conductivity": {"zones": [[5]], "layer_factors": factors, "anisotropy": 10},
            "boundaries": [
                {"side": "west", "kind": "general-head", "head": 36, "conductance": 0.05}
            ],
            "rivers": [{"x": [1100, 1200], "y": [0, 700], **river}],
            "periods": [{"length": YEAR * length, "recharge": 2e-4} for length in years],
            "wells": [{"x": 850, "y": 150, "layer": layers, "rate": -200}],
            "sources": [{"x": [100, 200], "y": [300, 500], **source}],
            "transport": {"porosity": 0.25, "dispersivity": [25, 4, 0.3], "step": _STEP}
            | reactions,
        }
    )


def _with_water_table(aquifer: dict[str, Any]) -> Deck:
    """Build a deck whose top layer is convertible, which a description cannot say."""
    deck = built(aquifer)
    assert isinstance(deck, Mf2005Deck)
    texts = dict(deck.texts)
    # These lines hold LAYTYP and LAYCON, which start with the top layer's.
    for name, line in (("flow.lpf", 2), ("transport.btn", 5)):
        lines = texts[name].splitlines(keepends=True)
        assert lines[line].split() == ["0"] * deck.grid.shape[0]
        lines[line] = lines[line].replace("0", "1", 1)
        texts[name] = "".join(lines)
    return Mf2005Deck(texts, deck.entries)
