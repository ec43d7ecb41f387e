"""Heads and concentrations in every cell at a few times, for maps."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.errors import InputError
from gwcv.simulators.probes import Probes
from gwcv.site.modflow.reading import Site
from gwcv.site.modflow.scenarios import Scenario, holds_after
from gwcv.study.variables import basis, solute_in


@dataclass(frozen=True)
class Field:
    """[layer, row, column], NaN where dry or inactive. The base forecast's scenario is blank.

    `kind` is "value", "change" from the base forecast, or "chance" of passing a limit.
    """

    scenario: str
    variable: str
    time: float
    kind: str
    values: np.ndarray


def map_times(site: Site) -> np.ndarray:
    ends = [probes.time.max() for probes in (site.probes, *(s.probes for s in site.scenarios))]
    asked = site.study.forecast.maps
    if asked is None:
        return np.unique([site.samples.time.max() or ends[0], *ends])
    times = np.unique([site.calendar.model_time(time, "forecast.maps") for time in asked])
    if len(times) and not 0 < times[0] <= times[-1] <= max(ends) * (1 + TIME_TOLERANCE):
        raise InputError(
            f"forecast.maps has a time outside the forecast, from 0 to {max(ends):g}. Change it."
        )
    return times


def field_probes(site: Site, scenario: Scenario | None) -> Probes | None:
    deck, probes = (scenario.deck, scenario.probes) if scenario else (site.deck, site.probes)
    times, end = map_times(site), probes.time.max()
    variables = sorted({"head" if basis(v) == "head" else solute_in(v) for v in site.reported})
    if not scenario and times.max(initial=0) > end:
        times = np.union1d(times, end)
    times = times[times <= end * (1 + TIME_TOLERANCE)]
    return site.network.everywhere(deck, variables, times) if len(times) else None


def as_fields(
    site: Site, scenario: str, kind: str, probes: Probes, values: np.ndarray
) -> list[Field]:
    found = []
    for variable in np.unique(probes.variable).tolist():
        for time in np.unique(probes.time).tolist():
            mine = (probes.variable == variable) & (probes.time == time)
            cells = np.full(site.grid.shape, np.nan)
            cells.flat[probes.well[mine]] = values[mine]
            found.append(Field(scenario, variable, time, kind, cells))
    return found


def changes(site: Site, base: list[Field], fields: list[Field]) -> list[Field]:
    end, found = site.probes.time.max(), []
    for field in fields:
        time = min(field.time, end) if holds_after(site.deck, end, field.variable) else field.time
        found += [
            Field(field.scenario, field.variable, field.time, "change", field.values - other.values)
            for other in base
            if (other.variable, other.time) == (field.variable, time)
        ]
    return found
