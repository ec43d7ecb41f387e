"""Everything that is forecast: the base deck, the scenarios, maps and water budgets."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from gwcv.comparison.contest import Workshop
from gwcv.comparison.scores import Comparison
from gwcv.decks.deck import Balance, Properties
from gwcv.errors import RunError
from gwcv.execution.graph import Job, run_graph
from gwcv.forecast.blending import Blender, Forecast
from gwcv.forecast.fields import Field, as_fields, changes, field_probes
from gwcv.site.engine import Engine


@dataclass(frozen=True)
class Outlook:
    """`budgets` cover the record, by candidate; the deck's own has a blank name."""

    base: Forecast
    scenarios: dict[str, Forecast]
    fields: list[Field]
    budgets: dict[str, Balance]


def make_outlook(engine: Engine, comparison: Comparison, workshop: Workshop, full: bool) -> Outlook:
    """Maps and budgets serve only the report, and are made only if `full`."""
    site, leaders = engine.site, comparison.leaders
    weights = comparison.weights(site.study.forecast.method == "average")
    blender = Blender(comparison, weights, workshop)
    base = blender.forecast(engine.forecaster, len(site.probes), "the forecast", leaders)
    scenarios = {
        s.name: blender.forecast(
            engine.futures[s.name], len(s.probes), f'scenario "{s.name}"', leaders
        )
        for s in site.scenarios
    }
    if not full:
        return Outlook(base, scenarios, [], {})
    return Outlook(base, scenarios, _fields(engine, blender), _budgets(engine, blender))


def _fields(engine: Engine, blender: Blender) -> list[Field]:
    site, found = engine.site, {}
    for scenario in (None, *site.scenarios):
        name = scenario.name if scenario else ""
        if probes := field_probes(site, scenario):
            simulator = engine.watching(probes, scenario)
            values = blender.forecast(simulator, len(probes), "the maps", ()).reported
            found[name] = as_fields(site, name, "value", probes, values)
    base = found.pop("", [])
    return base + [f for fields in found.values() for f in fields + changes(site, base, fields)]


def _budgets(engine: Engine, blender: Blender) -> dict[str, Balance]:
    site, comparison, workshop = engine.site, blender.comparison, blender.workshop
    until = site.samples.time.max() or site.probes.time.max()

    def run(properties: Properties) -> Balance | None:
        workshop.progress.model_runs(1)
        with suppress(RunError):
            return engine.forecaster.balance(properties, until)
        return None

    entries = [comparison.entries[n] for n in comparison.leaders]
    models = {"": {}} | {entry.name: entry.properties for entry in entries}
    workshop.progress.stage("Drawing up water budgets", len(models))
    jobs = {name: Job(partial(run, properties)) for name, properties in models.items()}
    done = run_graph(jobs, workshop.jobs, workshop.progress)
    return {name: done[name] for name in models if done[name]}
