"""report.html: one page that needs no other file, with its figures and tables saved beside it."""

import base64
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from gwcv.report.cells import Table
from gwcv.report.drawing import curves, fields, ladder, maps
from gwcv.report.drawing.figures import Heading, Plate, report_style
from gwcv.report.sections import (
    answer,
    checks,
    drying,
    forecasts,
    prose,
    residuals,
    scenarios,
    sloppiness,
    tables,
)
from gwcv.results.reading import Results, read_results

# A part yields paragraphs, tables or figures, or nothing where it does not apply to the study.
Part = Callable[[Results], Iterable[str | Heading | Table | Plate]]

PREFACE: tuple[Part, ...] = (checks.tally, prose.forecast, prose.optimism)
SECTIONS: dict[str, tuple[Part, ...]] = {
    "Error against complexity": (
        ladder.complexity,
        tables.candidates,
        tables.other_rules,
        ladder.regularisation_paths,
    ),
    "Forecasts": (
        drying.dry_wells,
        drying.lost_pumping,
        prose.bands,
        forecasts.answers,
        forecasts.by_candidate,
        tables.forecast_weights,
        prose.curves,
        curves.well_curves,
        fields.chance_maps,
        scenarios.scenarios,
    ),
    "Checks": (
        checks.named_checks,
        checks.budgets,
        tables.hold_out,
        prose.checks,
        tables.program_check,
        tables.failures,
    ),
    "Folds": (prose.scheme, curves.fold_spans, tables.folds, ladder.iterations),
    "Fit statistics": (residuals.by_variable, tables.fit_statistics, residuals.by_well),
    "Residuals": (residuals.plots, residuals.residual_maps),
    "Maps": (maps.site_map, maps.conductivity_maps, fields.value_maps),
    "Sloppiness and data worth": (
        sloppiness.spectrum,
        sloppiness.directions,
        sloppiness.parameters,
        sloppiness.surface,
        sloppiness.unconstrained,
        sloppiness.worth,
    ),
    "Method": (prose.method, tables.noise, tables.provenance),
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
    found, figures, sheets = read_results(results), into / "figures", into / "tables"
    for folder in (figures, sheets):
        folder.mkdir(parents=True, exist_ok=True)

    def blocks(parts: tuple[Part, ...]) -> Iterator[str | Heading | Table | Picture]:
        # Each figure is saved as it is drawn, so that hundreds of panels are never held at once.
        for block in (block for part in parts for block in part(found)):
            if isinstance(block, Table):
                block.save(sheets)
            yield _saved(block, figures) if isinstance(block, Plate) else block

    with report_style():
        preface = list(blocks(PREFACE))
        sections = {title: list(blocks(parts)) for title, parts in SECTIONS.items()}
    environment = Environment(
        loader=PackageLoader("gwcv.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["heading"] = lambda block: isinstance(block, Heading)
    page = environment.get_template("page.html").render(
        summary=found.summary,
        scope=prose.scope(found),
        answer=answer.sentences(found),
        cautions=answer.cautions(found),
        preface=preface,
        sections=sections,
    )
    (into / "report.html").write_text(page, "utf-8")
