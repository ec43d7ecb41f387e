"""A model run is given Requests, and returns a Series for each or a Budget."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.quantities import Quantity

# The name of the line in a budget that is not a boundary's.
STORAGE = "storage"


@dataclass(frozen=True)
class Budget:
    """The mean rates of water into and out of the aquifer from time zero, by label or "storage".

    `solute_error` is the worst species' (in - out) over their mean, if any was simulated.
    """

    inflow: Mapping[str, float]
    outflow: Mapping[str, float]
    solute_error: float | None = None


@dataclass(frozen=True)
class Request:
    """A request gives the cells and times at which one quantity is wanted from a run.

    `all_times` are those that any run of the study may want. Output settings that would alter
    the time steps depend on these alone, so that every fold sees the same steps. With
    `every_step`, the series must hold each step up to the last time, to be integrated.
    """

    cells: np.ndarray
    times: np.ndarray
    all_times: np.ndarray
    every_step: bool = False


Requests = Mapping[Quantity, Request]


@dataclass(frozen=True)
class Series:
    """One quantity at the requested cells, from time zero: [time, cell], NaN where dry.

    Values are linear between times, except that one which `holds` stands for the whole
    interval that it ends. `slopes` are [time, cell, direction], where they were asked for.
    """

    times: np.ndarray
    values: np.ndarray
    holds: np.ndarray | None = None
    slopes: np.ndarray | None = None
