"""The scenarios: all of them together, then what each one changes."""

from collections.abc import Iterator

from gwcv.report.cells import Table
from gwcv.report.drawing import curves, fields
from gwcv.report.drawing.figures import Heading, Plate
from gwcv.report.sections import forecasts
from gwcv.results.reading import Results


def scenarios(results: Results) -> Iterator[str | Heading | Table | Plate]:
    if not results.summary["scenarios"]:
        return
    yield Heading("Scenarios")
    yield "Each scenario keeps its own stresses, and takes each candidate's calibrated parameters."
    yield from curves.scenario_curves(results)
    for number, scenario in enumerate(results.summary["scenarios"], 1):
        name, unseen = scenario["name"], "; ".join(scenario["unseen_stresses"])
        yield Heading(f'Scenario "{name}"')
        if unseen:
            yield (
                f"The record never saw these stresses: {unseen}. The held-out scores do not test "
                "the response to them, so compare the candidates' answers."
            )
        else:
            yield "Its stresses all lie within the range that the record saw."
        yield from forecasts.scenario_tables(results, name, number)
        yield from curves.change_curves(results, name, number)
        yield from fields.change_maps(results, name, number)
