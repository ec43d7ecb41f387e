"""Heads and concentrations in every cell at a few times, for maps."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.timing import TIME_TOLERANCE
from gwcv.errors import InputError
from gwcv.simulators.probes import Probes
from gwcv.site.map import SiteMap
from gwcv.site.protocol import Scenario, StudySite, matched_times


@dataclass(frozen=True)
class Field:
    """One map, as [layer, row, column] and NaN where the cell is dry or inactive.

    `kind` is "value", "change" from the base forecast, or "chance" of passing a limit. The base
    forecast's `scenario` is blank.
    """

    scenario: str
    variable: str
    time: float
    kind: str
    values: np.ndarray


def map_times(site: StudySite) -> np.ndarray:
    """Return the times of the maps. Raises InputError for one that lies outside the forecast."""
    ends = [future.probes.time.max() for future in site.futures]
    asked = site.study.forecast.maps
    if asked is None:
        return np.unique(matched_times(ends, [site.samples.time.max() or ends[0]]))
    given = [site.calendar.model_time(time, "forecast.maps") for time in asked]
    times = np.unique(matched_times(ends, given)[len(ends) :])
    if len(times) and not 0 < times[0] <= times[-1] <= max(ends) * (1 + TIME_TOLERANCE):
        raise InputError(
            f"forecast.maps has a time outside the forecast, from 0 to {max(ends):g}. Change it."
        )
    return times


def field_probes(site: StudySite, site_map: SiteMap, scenario: Scenario) -> Probes | None:
    times, end = map_times(site), scenario.probes.time.max()
    variables = sorted({site.study.variables[v.solute or "head"] for v in site.reported})
    if not scenario.name and times.max(initial=0) > end:
        times = np.union1d(times, end)
    times = times[times <= end * (1 + TIME_TOLERANCE)]
    return site_map.everywhere(scenario.name, variables, times) if len(times) else None


def as_fields(
    grid: Grid, scenario: str, kind: str, probes: Probes, values: np.ndarray
) -> list[Field]:
    found = []
    for variable in np.unique(probes.variable).tolist():
        for time in np.unique(probes.time).tolist():
            mine = (probes.variable == variable) & (probes.time == time)
            cells = np.full(grid.shape, np.nan)
            cells.flat[probes.well[mine]] = values[mine]
            found.append(Field(scenario, variable, time, kind, cells))
    return found


def changes(site: StudySite, base: list[Field], fields: list[Field]) -> list[Field]:
    end, found = site.probes.time.max(), []
    for field in fields:
        holds = site.base.holds_after(end, site.study.variables[field.variable])
        time = min(field.time, end) if holds else field.time
        found += [
            Field(field.scenario, field.variable, field.time, "change", field.values - other.values)
            for other in base
            if (other.variable, other.time) == (field.variable, time)
        ]
    return found
