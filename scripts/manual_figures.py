"""Draw the pictures of the README and the manual into docs/, by running their studies.

    python scripts/manual_figures.py [LAKE_RESULTS]

LAKE_RESULTS is the results folder of the Pleasant Lake tutorial. The pictures of pages need the
`browser` extra, and Chromium on PATH.
"""

import argparse
import io
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import gwcv
from gwcv.report.drawing import curves, figures, ladder
from gwcv.report.formatting import with_unit
from gwcv.report.timeline import Timeline
from gwcv.results.reading import Results
from gwcv.study.shipped import shipped

DOCS = Path(__file__).parents[1] / "docs"


def draw_choice(results: Results, path: Path) -> None:
    """Draw the demo's choice, and its forecast at the two farthest wells."""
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


def save_small(picture: Image.Image, name: str) -> None:
    picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        DOCS / name, optimize=True
    )


def photograph(results: Path, name: str, first: str = "header", last: str = "header") -> None:
    """Save the part of a report from one element to another, as it prints."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 713, "height": 1100}, device_scale_factor=1.5)
        page.emulate_media(media="print")
        page.goto((results.absolute() / "report.html").as_uri())
        page.add_style_tag(content="body { padding: 20px }")
        top, bottom = (page.locator(own).first.bounding_box() for own in (first, last))
        assert top and bottom
        height = bottom["y"] + bottom["height"] - top["y"] + 12
        shot = page.screenshot(clip={"x": 0, "y": top["y"] - 6, "width": 713, "height": height})
    save_small(Image.open(io.BytesIO(shot)), name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lake_results", type=Path, nargs="?")
    lake, templates = parser.parse_args().lake_results, shipped("templates")
    with figures.report_style():
        draw_choice(
            gwcv.run(templates / "synthetic-zones" / "study.toml"), DOCS / "demo-choice.png"
        )
    with tempfile.TemporaryDirectory() as scratch:
        first, second = Path(scratch, "first"), Path(scratch, "second")
        gwcv.run(templates / "contaminated-site" / "first-try.toml", first)
        gwcv.run(templates / "contaminated-site" / "study.toml", second)
        photograph(first, "plume-first-try.png")
        photograph(second, "plume-answer.png")
        photograph(second, "plume-forecast.png", ".pair", ".pair")
        save_small(Image.open(second / "figures" / "complexity.png"), "plume-choice.png")
    if lake:
        photograph(lake, "lake-answer.png")
        save_small(Image.open(lake / "figures" / "complexity.png"), "lake-choice.png")


if __name__ == "__main__":
    main()
