"""One real run's heads and boundary flows, which fill in what the nearest model lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import (
    HEAD,
    Quantity,
)
from gwcv.aquifer.timing import first_reaching, period_ends
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import RealRun, persist

# A long run of a large grid is surveyed in only some of its periods.
_MOST_VALUES = 500_000


@dataclass(frozen=True)
class Survey:
    """`heads` and `flows` are [one of the `periods`, cell] at its end. Dry heads are NaN."""

    periods: np.ndarray
    starting_head: np.ndarray
    heads: np.ndarray
    flows: Mapping[str, np.ndarray]


def surveyed(
    programs: ProgramSimulator,
    packages: Sequence[str],
    properties: Properties,
    until: float,
    run: RealRun,
) -> Survey:
    deck, grid = programs.deck, programs.deck.grid
    places = {HEAD: np.flatnonzero(grid.active)}
    places |= {Quantity("flow", name): deck.flow_packages[name].cells for name in packages}
    ends, most = period_ends(deck.periods), max(_MOST_VALUES // sum(map(len, places.values())), 2)
    last = int(first_reaching(ends, until))
    periods = np.unique(np.linspace(0, last, min(last + 1, most)).round().astype(int))
    times = np.append(0.0, np.minimum(ends[periods], until))

    cell = np.concatenate(list(places.values()))
    code = np.repeat(np.arange(len(places)), [len(cells) for cells in places.values()])
    moment, code, cell = np.repeat(range(len(times)), len(cell)), *np.tile([code, cell], len(times))
    probes = Probes.in_cells(list(places), code, cell, times[moment])
    simulator = programs.watching(probes)

    found = np.zeros((len(places), len(times), grid.size))
    found[0] = np.nan
    found[code, moment, cell] = persist(lambda: run(simulator, properties, np.arange(len(probes))))
    return Survey(
        periods, found[0, 0], found[0, 1:], dict(zip(packages, found[1:, 1:], strict=True))
    )
