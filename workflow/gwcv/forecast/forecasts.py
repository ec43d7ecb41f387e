"""Everything that is forecast: the base deck, the scenarios, maps and water budgets."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.comparison.scores import Comparison
from gwcv.errors import RunError
from gwcv.execution.runtime import Runtime
from gwcv.forecast.blending import Blender, Forecast
from gwcv.forecast.drying import Drying, may_dry
from gwcv.forecast.fields import Field, as_fields, changes, field_probes
from gwcv.forecast.run_budget import RunBudget, runs_programs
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


def runs_a_forecast(site: StudySite) -> int:
    """Count the real runs that take one model through every future."""
    return sum(1 + may_dry(site, future) for future in site.futures if runs_programs(future))


def make_forecasts(site: StudySite, blender: Blender) -> Forecasts:
    """Run the final fits through every future."""
    at_wells = {}
    for future in site.futures:
        title = f'scenario "{future.name}"' if future.name else "the forecast"
        at_wells[future.name] = blender.forecast(future.simulator, future.probes, title)
    if site.map is None:
        return Forecasts(at_wells)
    drying = {future.name: Drying(site, site.map, future, blender) for future in site.futures}
    return Forecasts(at_wells, drying)


def with_maps_and_balances(
    site: StudySite, site_map: SiteMap, forecasts: Forecasts, blender: Blender, budget: RunBudget
) -> Forecasts:
    """Add what only the report needs, as far as the budget goes."""
    comparison, is_real = blender.comparison, runs_programs(site.base)
    if budget.tries_or_give_up(is_real * (len(comparison.leaders) + 1), "the water budgets"):
        forecasts = replace(forecasts, budgets=_budgets(site, comparison, blender.runtime))
    # Only the checks of the grid for transport need these.
    if site.has_transport and (tries := budget.tries_or_give_up(is_real, "the checks of the grid")):
        heads = _heads(site, site_map, comparison.final.properties, tries)
        forecasts = replace(forecasts, heads=heads)
    watched = [
        (own, probes) for own in site.futures if (probes := field_probes(site, site_map, own))
    ]
    runs = len(blender.wanted) * sum(runs_programs(future) for future, _ in watched)
    if not (tries := budget.tries_or_give_up(runs, "the maps of the forecast")):
        return forecasts
    mapped = {
        future.name: replace(blender, tries=tries).forecast(
            future.watching(probes), probes, "the maps"
        )
        for future, probes in watched
    }
    found = {
        name: as_fields(site_map.grid, name, "value", own.probes, own.reported)
        for name, own in mapped.items()
    }
    base = found.pop("", [])
    fields = base + [f for own in found.values() for f in own + changes(site, base, own)]
    return replace(forecasts, mapped=mapped, fields=fields)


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


def _heads(
    site: StudySite, site_map: SiteMap, properties: Properties, tries: int
) -> list[np.ndarray]:
    times = np.setdiff1d([site.samples.time.max(), site.probes.time.max()], 0)
    probes = site_map.everywhere("", [VARIABLES["head"]], times)
    heads = np.full((len(times), site_map.grid.size), np.nan)
    try:
        values = needed_run(site.base.watching(probes), properties, np.arange(len(probes)), tries)
    except RunError:
        return []
    heads[np.searchsorted(times, probes.time), probes.well] = values
    return list(heads)
