"""The small reference aquifer's leaking pond, sampled for 17 years and forecast to year 50."""

import numpy as np

from gwcv.study.aquifer import read_aquifer
from gwcv.study.shipped import shipped
from untidy_sites.conductivity import true_conductivity
from untidy_sites.errors import Mistakes, measured
from untidy_sites.parts import YEAR, UntidySite, at_times, built, drilled, in_rounds, simulated

_WELLS = [
    *((300, 450, 1), (350, 350, 1), (375, 550, 1), (475, 450, 1), (500, 300, 1)),
    *((525, 600, 1), (650, 375, 1), (650, 525, 1), (800, 475, 1), (950, 425, 1)),
]


def draw(mistakes: Mistakes, pattern: str) -> UntidySite:
    random = mistakes.random
    aquifer = read_aquifer(shipped("models") / "small.toml").model_dump()
    aquifer["conductivity"]["zones"] = [[5.0]]
    deck = built(aquifer)
    mistakes.spoil(aquifer)
    wells = drilled(random, _WELLS, 40)
    truth = built(aquifer), {"conductivity": true_conductivity(deck, pattern, mistakes)}, wells
    record = in_rounds(random, wells["well"], ["head", "concentration"], YEAR * np.arange(1, 18))
    future = at_times(wells["well"], "concentration", YEAR / 10 * np.arange(170, 501))
    samples = measured(random, simulated(*truth, record))
    return UntidySite(deck, wells, samples, simulated(*truth, future))
