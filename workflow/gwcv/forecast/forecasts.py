"""Everything that is forecast: the base deck, the scenarios, maps and water budgets."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.comparison.scores import Comparison
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.forecast.blending import Blender, Forecast
from gwcv.forecast.drying import Drying
from gwcv.forecast.fields import Field, as_fields, changes, field_probes
from gwcv.simulators.protocol import needed_run
from gwcv.site.map import SiteMap
from gwcv.site.protocol import StudySite
from gwcv.study.variables import VARIABLES


@dataclass(frozen=True)
class Forecasts:
    """Everything that the final fits forecast. Scenarios go by name, and the base's is blank.

    `at_wells` are the curves, and `mapped` are in every cell. `budgets` cover the record, by
    candidate, and the uncalibrated model's has a blank name. `heads` are the chosen model's, in
    every cell, at the ends of the record and of the forecast.
    """

    at_wells: dict[str, Forecast]
    drying: dict[str, Drying] = field(default_factory=dict)
    mapped: dict[str, Forecast] = field(default_factory=dict)
    fields: list[Field] = field(default_factory=list)
    budgets: dict[str, Budget] = field(default_factory=dict)
    heads: Sequence[np.ndarray] = ()

    @property
    def base(self) -> Forecast:
        return self.at_wells[""]


def make_forecasts(
    site: StudySite, comparison: Comparison, runtime: Runtime, for_report: bool
) -> Forecasts:
    """Run the final fits through every future. Maps and budgets are made only `for_report`."""
    weights = comparison.weights(site.study.forecast.method == "average")
    blender, site_map = Blender(comparison, weights, runtime), site.map
    at_wells = {}
    for future in site.futures:
        title = f'scenario "{future.name}"' if future.name else "the forecast"
        at_wells[future.name] = blender.forecast(future.simulator, future.probes, title)
    if site_map is None:
        return Forecasts(at_wells)
    drying = {future.name: Drying(site, site_map, future, blender) for future in site.futures}
    if not for_report:
        return Forecasts(at_wells, drying)
    mapped = {
        future.name: blender.forecast(future.watching(probes), probes, "the maps")
        for future in site.futures
        if (probes := field_probes(site, site_map, future))
    }
    found = {
        name: as_fields(site_map.grid, name, "value", own.probes, own.reported)
        for name, own in mapped.items()
    }
    base = found.pop("", [])
    fields = base + [f for own in found.values() for f in own + changes(site, base, own)]
    budgets = _budgets(site, comparison, runtime)
    # Only the checks of the grid for transport need these.
    heads = _heads(site, site_map, comparison.final.properties) if site.has_transport else []
    return Forecasts(at_wells, drying, mapped, fields, budgets, heads)


def _budgets(site: StudySite, comparison: Comparison, runtime: Runtime) -> dict[str, Budget]:
    until = site.samples.time.max() or site.probes.time.max()

    def run(properties: Properties) -> Budget | None:
        with suppress(RunError):
            return site.base.simulator.budget(properties, until)
        return None

    models: dict[str, Properties] = {"": {}}
    models |= {entry.name: entry.final.properties for entry in comparison.leading}
    done = runtime.run_models("Drawing up water budgets", run, list(models.values()))
    return {name: budget for name, budget in zip(models, done, strict=True) if budget}


def _heads(site: StudySite, site_map: SiteMap, properties: Properties) -> list[np.ndarray]:
    times = np.setdiff1d([site.samples.time.max(), site.probes.time.max()], 0)
    probes = site_map.everywhere("", [VARIABLES["head"]], times)
    heads = np.full((len(times), site_map.grid.size), np.nan)
    try:
        values = needed_run(site.base.watching(probes), properties, np.arange(len(probes)))
    except RunError:
        return []
    heads[np.searchsorted(times, probes.time), probes.well] = values
    return list(heads)
