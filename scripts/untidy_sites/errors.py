"""The errors that every family shares: those of a deck's inputs, and those of the samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

# Draws stop at this many standard deviations, which keeps a doubled error physical.
_FURTHEST = 2.5
_TYPO_SHARE = 0.01
# A digit is misread in the units or the tens of a level.
_HEAD_TYPOS = (-10, -2, -1, 1, 2, 10)
_DETECTION_LIMITS = (1, 2, 5)


@dataclass(frozen=True)
class Mistakes:
    """Draws of how the truth differs from the deck. `scale` multiplies each usual error."""

    random: np.random.Generator
    scale: float

    def offsets(self, usual: float, count: int) -> np.ndarray:
        """Draw errors to add, whose usual standard deviation is given."""
        return self.scale * usual * self.random.standard_normal(count).clip(-_FURTHEST, _FURTHEST)

    def factors(self, usual: float, count: int) -> np.ndarray:
        """Draw errors to multiply by. A `usual` of 2 is a standard deviation of a factor of 2."""
        return np.exp(self.offsets(np.log(usual), count))

    def offset(self, usual: float) -> float:
        return float(self.offsets(usual, 1)[0])

    def factor(self, usual: float) -> float:
        return float(self.factors(usual, 1)[0])

    def spoil(self, aquifer: dict[str, Any]) -> None:
        """Change an aquifer description's inputs to their true values, apart from K's pattern."""
        recharge = self.factor(1.4)
        for period in aquifer["periods"]:
            period["recharge"] *= recharge
        aquifer["specific_storage"] *= self.factor(1.7)
        aquifer["conductivity"]["anisotropy"] *= self.factor(2.0)
        for side in aquifer["boundaries"]:
            side["head"] += self.offset(0.3)
            if side["conductance"]:
                side["conductance"] *= self.factor(2.0)
        for river in aquifer["rivers"]:
            river["stage"] += self.offset(0.2)
            river["conductance"] *= self.factor(2.0)
        for well in aquifer["wells"]:
            well["rate"] *= self.factor(1.15)
        for source in aquifer["sources"]:
            source["infiltration"] *= self.factor(1.25)
            source["concentration"] = [source["concentration"][0] * self.factor(1.7)]
        if medium := aquifer["transport"]:
            medium["porosity"] = min(medium["porosity"] * self.factor(1.25), 0.45)
            # The three dispersivities are wrong together, and their ratios a little too.
            wrong = self.factor(1.8) * self.factors(1.3, 3)
            medium["dispersivity"] = (wrong * medium["dispersivity"]).tolist()
            medium["sorption"] = [medium["sorption"][0] * self.factor(1.7)]
            medium["decay"] = [medium["decay"][0] * self.factor(2.0)]


def wandering(random: np.random.Generator, times: np.ndarray, memory: float) -> np.ndarray:
    """Draw a series of unit variance, whose correlation falls by e over the time `memory`."""
    series = random.standard_normal(len(times))
    for n, kept in enumerate(np.exp(-np.diff(times) / memory), 1):
        series[n] = kept * series[n - 1] + np.sqrt(1 - kept**2) * series[n]
    return series


# The usual standard deviations of a well's offset, a round's shift, drift and independent noise.
# Those of heads are in metres, and the others are in natural logarithms.
_USUAL = {
    "head": (0.08, 0.06, 0.04, 0.02),
    "concentration": (0.2, 0.08, 0.15, 0.1),
    "flow": (0.08, 0.0, 0.06, 0.06),
}


def measured(random: np.random.Generator, exact: pd.DataFrame) -> pd.DataFrame:
    """Turn exact values into the text of a samples table.

    `exact` is in order of time. Its `round` is -1 for a logger, which shares no round's shift.
    """
    parts = [_measured(random, name, rows) for name, rows in exact.groupby("variable")]
    return exact[["well", "time", "variable"]].assign(value=pd.concat(parts))


def _measured(random: np.random.Generator, variable: str, exact: pd.DataFrame) -> pd.Series:
    # Each part is from half to twice its usual size, so that no one error model suits all sites.
    offset, shift, drift, noise = _USUAL[variable] * 2 ** random.uniform(-1, 1, 4)
    time, rounds, value = (exact[name].to_numpy() for name in ("time", "round", "value"))
    memory = np.ptp(time) * random.uniform(0.05, 0.3)
    error = random.normal(0, noise, len(exact))
    error += np.append(random.normal(0, shift, rounds.max() + 1), 0)[rounds]
    for rows in exact.groupby("well").indices.values():
        error[rows] += random.normal(0, offset) + drift * wandering(random, time[rows], memory)
    # Nobody types a logger's readings.
    is_typo = (random.random(len(exact)) < _TYPO_SHARE) & (rounds >= 0)
    if variable == "head":
        value = value + error + is_typo * random.choice(_HEAD_TYPOS, len(exact))
        return pd.Series([f"{level:.2f}" for level in value], exact.index)
    value, limit = value * np.exp(error), -np.inf
    if variable == "concentration":
        limit = random.choice(_DETECTION_LIMITS)
        value += random.normal(0, limit / 3, len(exact))
    else:
        # A gain is the difference of two gaugings, so one near zero is not known exactly.
        value += random.normal(0, 0.02 * np.abs(value).mean(), len(exact))
    typed = value * np.where(is_typo, random.choice((0.1, 10), len(exact)), 1)
    texts = [f"{float(f'{number:.3g}'):g}" for number in typed]
    return pd.Series(np.where(value < limit, f"<{limit}", texts), exact.index)
