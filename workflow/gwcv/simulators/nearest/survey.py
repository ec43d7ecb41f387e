"""Gather one real run's heads and boundary flows, from which the nearest model is built."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.aquifer.timing import first_reaching, period_ends
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import RealRun, persist

# A long run of a large grid is surveyed in only some of its periods.
_MOST_VALUES = 500_000


@dataclass(frozen=True)
class Survey:
    """The heads, and each omitted boundary's flows, at the ends of some `periods` of a real run.

    The arrays are [surveyed period, cell]. The head of a dry cell is NaN.
    """

    periods: np.ndarray
    starting_head: np.ndarray
    heads: np.ndarray
    flows: Mapping[str, np.ndarray]


def surveyed(
    programs: ProgramSimulator, aquifer: Aquifer, properties: Properties, until: float, run: RealRun
) -> Survey:
    """Run the real programs up to this time, and gather what simplifying the aquifer needs."""
    cells, omitted = aquifer.cells, aquifer.omitted_boundaries
    places = {HEAD: np.flatnonzero(cells.active)}
    places |= {Quantity("flow", label): boundary.cells for label, boundary in omitted.items()}
    ends = period_ends(aquifer.periods)
    most = max(_MOST_VALUES // sum(map(len, places.values())), 2)
    last = int(first_reaching(ends, until))
    periods = np.unique(np.linspace(0, last, min(last + 1, most)).round().astype(int))
    times = np.append(0.0, np.minimum(ends[periods], until))

    cell = np.concatenate(list(places.values()))
    code = np.repeat(np.arange(len(places)), list(map(len, places.values())))
    moment, code, cell = np.repeat(range(len(times)), len(cell)), *np.tile([code, cell], len(times))
    probes = Probes.in_cells(list(places), code, cell, times[moment])
    simulator = programs.watching(probes)

    found = np.zeros((len(places), len(times), len(cells)))
    found[0] = np.nan
    rows = np.arange(len(probes))
    found[code, moment, cell] = persist(lambda: run(simulator, [properties], rows)[0])
    return Survey(
        periods, found[0, 0], found[0, 1:], dict(zip(omitted, found[1:, 1:], strict=True))
    )
