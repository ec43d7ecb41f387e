"""Seasonal heads and baseflow, read monthly for two years and forecast for two more.

The first month is steady. A scenario adds a well, which starts after the last reading.
"""

from typing import Any

import numpy as np
import pandas as pd

from gwcv.aquifer.properties import Properties
from gwcv.decks.deck import Deck
from untidy_sites.conductivity import true_conductivity
from untidy_sites.errors import Mistakes, measured, wandering
from untidy_sites.parts import (
    GAUGE,
    UntidySite,
    at_times,
    built,
    completed,
    drilled,
    in_rounds,
    simulated,
)

_MONTH, _RECORDED, _MONTHS = 30, 25, 50
_WELLS = [
    *((350, 450, 1), (450, 1150, 1), (750, 750, 1), (950, 250, 1)),
    *((1050, 1250, 1), (1250, 650, 1), (1550, 1050, 1), (1650, 350, 1)),
]


def draw(mistakes: Mistakes, pattern: str) -> UntidySite:
    random, aquifer = mistakes.random, _described()
    x, y = random.integers((9, 4), (15, 11)) * 100 + 50
    # The new well's rate is the question asked, so it alone is the same in the truth.
    new_well = {"x": x, "y": y, "rate": -500, "periods": list(range(_RECORDED + 2, _MONTHS + 1))}
    deck, scenario = built(aquifer), built(_with_well(aquifer, new_well))
    mistakes.spoil(aquifer)
    weather = mistakes.factors(1.3, _MONTHS)
    weather[_RECORDED:] *= mistakes.factor(1.15)
    for period, factor in zip(aquifer["periods"], weather, strict=True):
        period["recharge"] *= factor
    rise = 0.08 * mistakes.scale * wandering(random, np.arange(_MONTHS), 3)
    conductivity = true_conductivity(deck, pattern, mistakes)
    wells = drilled(random, _WELLS, 80)
    base = *_true_model(aquifer, conductivity, rise), wells
    pumped = *_true_model(_with_well(aquifer, new_well), conductivity, rise), wells

    names, starts = wells["well"].tolist(), _MONTH * np.arange(2, _RECORDED + 1) - 5
    logger = names.pop(random.integers(len(names)))
    weekly = at_times([logger], "head", np.arange(starts[0], starts[-1], 7)).assign(round=-1)
    by_hand = in_rounds(random, names, ["head"], starts)
    record = pd.concat([by_hand, weekly, in_rounds(random, [GAUGE], ["flow"], starts)])
    times = _MONTH * np.arange(_RECORDED - 1, _MONTHS + 1)
    future = pd.concat([at_times(wells["well"], "head", times), at_times([GAUGE], "flow", times)])
    truth = simulated(*base, future)
    changes = truth.assign(value=simulated(*pumped, future)["value"] - truth["value"])
    samples = measured(random, simulated(*base, record))
    return UntidySite(deck, wells, samples, truth, scenario, changes)


def _described() -> dict[str, Any]:
    season = np.sin(2 * np.pi * np.arange(_MONTHS) / 12)
    periods = [
        {"length": _MONTH, "recharge": 4e-4 * (1 + 0.9 * wetness), "steady": n == 0}
        for n, wetness in enumerate(season)
    ]
    summers = (np.flatnonzero(season < -0.4) + 1).tolist()
    river = {"stage": 30, "bed": 27, "conductance": 0.02}
    return completed(
        {
            # Over the layer's 40 m, this stores as much as a specific yield of 0.06.
            "specific_storage": 1.5e-3,
            "grid": {"size": [2000, 1500], "cell": 100, "top": 40, "bottoms": [0]},
            "conductivity": {"zones": [[8]]},
            "boundaries": [
                {"side": "west", "kind": "general-head", "head": 35, "conductance": 0.01}
            ],
            "rivers": [{"x": [1800, 1900], "y": [0, 1500], **river}],
            "periods": periods,
            "wells": [
                {"x": 650, "y": 950, "rate": -250},
                {"x": 1150, "y": 350, "rate": -600, "periods": summers},
            ],
        }
    )


def _with_well(aquifer: dict[str, Any], well: dict[str, Any]) -> dict[str, Any]:
    return aquifer | {"wells": [*aquifer["wells"], well]}


def _true_model(
    aquifer: dict[str, Any], conductivity: np.ndarray, rise: np.ndarray
) -> tuple[Deck, Properties]:
    """Give a deck and its true properties, with the river higher by `rise` in each period."""
    deck = built(aquifer).by_period("level:RIV")
    stage = deck.properties["level:RIV"]
    return deck, {"conductivity": conductivity, "level:RIV": stage.values + rise[stage.periods]}
