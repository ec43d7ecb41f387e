"""Everything that is forecast: the base deck, the scenarios, maps and water budgets."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from gwcv.aquifer.outputs import Budget
from gwcv.aquifer.properties import Properties
from gwcv.comparison.contest import Workshop
from gwcv.comparison.scores import Comparison
from gwcv.errors import RunError
from gwcv.execution.graph import Job, run_graph
from gwcv.forecast.blending import Blender, Forecast
from gwcv.forecast.drying import Drying, find_drying
from gwcv.forecast.fields import Field, as_fields, changes, field_probes
from gwcv.simulators.probes import Probes
from gwcv.simulators.protocol import Simulator
from gwcv.site.engine import Engine


@dataclass(frozen=True)
class Course:
    """Some probes of one deck, and their forecast."""

    simulator: Simulator
    probes: Probes
    forecast: Forecast


@dataclass(frozen=True)
class Forecasts:
    """`courses` are at the wells and `mapped` in every cell, by scenario; the base's name is blank.

    `drying` is by scenario too. `budgets` cover the record, by candidate; the deck's own has a
    blank name.
    """

    courses: dict[str, Course]
    drying: dict[str, Drying]
    mapped: dict[str, Course]
    fields: list[Field]
    budgets: dict[str, Budget]

    @property
    def base(self) -> Forecast:
        return self.courses[""].forecast


def make_forecasts(
    engine: Engine, comparison: Comparison, workshop: Workshop, full: bool
) -> Forecasts:
    """Maps and budgets serve only the report, and are made only if `full`."""
    site = engine.site
    blender = Blender(
        comparison, comparison.weights(site.study.forecast.method == "average"), workshop
    )

    def course(simulator: Simulator, probes: Probes, title: str) -> Course:
        return Course(simulator, probes, blender.forecast(simulator, len(probes), title))

    courses = {"": course(engine.forecaster, site.probes, "the forecast")}
    for scenario in site.scenarios:
        name = scenario.name
        courses[name] = course(engine.futures[name], scenario.probes, f'scenario "{name}"')
    drying = {
        scenario.name if scenario else "": find_drying(engine, blender, scenario)
        for scenario in (None, *site.scenarios)
    }
    if not full:
        return Forecasts(courses, drying, {}, [], {})
    mapped = {
        scenario.name if scenario else "": course(
            engine.watching(probes, scenario), probes, "the maps"
        )
        for scenario in (None, *site.scenarios)
        if (probes := field_probes(site, scenario))
    }
    found = {
        name: as_fields(site, name, "value", c.probes, c.forecast.reported)
        for name, c in mapped.items()
    }
    base = found.pop("", [])
    fields = base + [f for own in found.values() for f in own + changes(site, base, own)]
    return Forecasts(courses, drying, mapped, fields, _budgets(engine, blender))


def _budgets(engine: Engine, blender: Blender) -> dict[str, Budget]:
    site, comparison, workshop = engine.site, blender.comparison, blender.workshop
    until = site.samples.time.max() or site.probes.time.max()

    def run(properties: Properties) -> Budget | None:
        workshop.progress.model_runs(1)
        with suppress(RunError):
            return engine.forecaster.budget(properties, until)
        return None

    entries = [comparison.entries[n] for n in comparison.leaders]
    models: dict[str, Properties] = {"": {}}
    models |= {entry.name: entry.properties for entry in entries}
    workshop.progress.stage("Drawing up water budgets", len(models))
    jobs = {name: Job(partial(run, properties)) for name, properties in models.items()}
    done = run_graph(jobs, workshop.jobs, workshop.progress)
    return {name: done[name] for name in models if done[name]}
