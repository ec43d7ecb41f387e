"""Gather the real programs' heads and boundary flows, from which the nearest model is built."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gwcv.aquifer.model import Aquifer
from gwcv.aquifer.properties import Properties
from gwcv.aquifer.quantities import HEAD, Quantity
from gwcv.aquifer.timing import first_reaching, period_ends
from gwcv.errors import InputError, RunError
from gwcv.simulators.probes import Probes
from gwcv.simulators.programs.simulator import ProgramSimulator
from gwcv.simulators.protocol import TRIES, RealRun, persist

# A long run of a large grid is surveyed in only some of its periods.
_MOST_VALUES = 500_000
# A second run with this much more conductivity shows how the omitted flows follow the heads.
_NUDGE = 1.1
# How a boundary of these natures follows the head is known without that.
GIVEN = ("well", "fixed head")


@dataclass(frozen=True)
class Survey:
    """The heads, and each omitted boundary's flows, at the ends of some `periods` of a real run.

    The arrays are [surveyed period, cell]. The head of a dry cell is NaN. `nudged` is the same for
    a run in which the heads were a little different, if one was made.
    """

    periods: np.ndarray
    starting_head: np.ndarray
    heads: np.ndarray
    flows: Mapping[str, np.ndarray]
    nudged: "Survey | None" = None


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

    def survey_at(given: Properties, tries: int) -> Survey:
        found, rows = np.zeros((len(places), len(times), len(cells))), np.arange(len(probes))
        found[0] = np.nan
        found[code, moment, cell] = persist(lambda: run(simulator, [given], rows)[0], tries)
        flows = dict(zip(omitted, np.nan_to_num(found[1:, 1:]), strict=True))
        return Survey(periods, found[0, 0], found[0, 1:], flows)

    survey = survey_at(properties, tries=TRIES)
    if any(own.nature not in GIVEN for own in omitted.values()):
        conductivity = properties.get("conductivity", aquifer.properties["conductivity"].values)
        with suppress(RunError, InputError):
            nudged = survey_at({**properties, "conductivity": _NUDGE * conductivity}, tries=1)
            survey = replace(survey, nudged=nudged)
    return survey
