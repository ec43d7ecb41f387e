"""Draw docs/headline.png from the demo: the choice, and the forecast at the two farthest wells."""

from dataclasses import replace
from pathlib import Path

import gwcv
from gwcv.report.drawing import curves, figures, ladder
from gwcv.report.formatting import with_unit
from gwcv.report.timeline import Timeline
from gwcv.results.reading import Results
from gwcv.study.shipped import shipped


def draw(results: Results, path: Path) -> None:
    table, timeline = results.candidates, Timeline(results)
    layers = [
        replace(layer, name="Sample", rows=results.samples) if "sample" in layer.name else layer
        for layer in curves.forecast_layers(results)
        if layer.name
        in ("Reported forecast", "90% band", "Truth", table["name"][0], "Training sample")
    ]
    key = [*ladder.ERROR_KEY, *(layer.in_key for layer in layers)]
    figure, (choice, *panels) = figures.panels(3, 3, 2.3, key, gap=0.65, x_label=timeline.label)
    ladder.draw_errors(choice, table, "loss", (table["name"] == results.selected).to_numpy())
    ladder.scale_errors(choice)
    choice.set_xticks(range(len(table)), table["n_parameters"])
    choice.set(xlabel="Number of K zones", ylabel="Loss", title="Held-out samples choose")
    for panel, well in zip(panels, results.wells.nlargest(2, "x")["well"][::-1], strict=True):
        for layer in layers:
            layer.draw(panel, well, timeline)
        label = with_unit(results, "Concentration", "concentration")
        panel.set(ylabel=label, title=f"Forecast at {well}")
    figure.savefig(path, dpi=150)


if __name__ == "__main__":
    study = gwcv.load_study(shipped("templates") / "synthetic-zones" / "study.toml")
    with figures.report_style():
        draw(gwcv.run(study), Path(__file__).parents[1] / "docs" / "headline.png")
