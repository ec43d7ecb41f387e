"""report.html: one page that needs no other file, with its figures also saved beside it."""

import base64
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from gwcv.report import curves, ladder, maps, prose, tables
from gwcv.report.drawing import Plate, report_style
from gwcv.report.tables import Table
from gwcv.results.reading import Results, read_results

# A part yields paragraphs, tables or figures, or nothing where it does not apply to the study.
Part = Callable[[Results], Iterable[str | Table | Plate]]

ANSWER: tuple[Part, ...] = (prose.forecast, prose.optimism)
SECTIONS: dict[str, tuple[Part, ...]] = {
    "Error against complexity": (
        ladder.complexity,
        tables.candidates,
        tables.other_rules,
        ladder.regularisation_paths,
    ),
    "Forecasts": (prose.curves, curves.well_curves, tables.forecast_weights),
    "Checks": (prose.checks, tables.hold_out, tables.program_check, tables.failures),
    "Folds": (prose.scheme, curves.fold_spans, tables.folds, ladder.iterations),
    "Fit statistics": (tables.fit_statistics,),
    "Maps": (maps.site_map, maps.conductivity_maps),
    "Method": (prose.method, tables.noise),
}


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    svg_base64: str


def _saved(plate: Plate, folder: Path) -> Picture:
    svg = folder / f"{plate.name}.svg"
    plate.figure.savefig(folder / f"{plate.name}.png", pil_kwargs={"compress_level": 3})
    plate.figure.savefig(svg, metadata={"Date": None})
    return Picture(plate.name, plate.caption, base64.b64encode(svg.read_bytes()).decode())


def write_report(results: Path, into: Path) -> None:
    found, figures = read_results(results), into / "figures"
    figures.mkdir(parents=True, exist_ok=True)

    def blocks(parts: tuple[Part, ...]) -> list[str | Table | Picture]:
        # Each figure is saved as it is drawn, so that hundreds of panels are never held at once.
        made = (block for part in parts for block in part(found))
        return [_saved(block, figures) if isinstance(block, Plate) else block for block in made]

    with report_style():
        answer = blocks(ANSWER)
        sections = {title: made for title, parts in SECTIONS.items() if (made := blocks(parts))}
    environment = Environment(
        loader=PackageLoader("gwcv.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    page = environment.get_template("page.html").render(
        summary=found.summary, scope=prose.scope(found), answer=answer, sections=sections
    )
    (into / "report.html").write_text(page, "utf-8")
