"""Write report.html, which needs no other file, and save its figures and tables beside it."""

import base64
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from gwcv.report.drawing import (
    curves,
    forecast_maps,
    identifiability,
    ladder,
    maps,
    residuals,
    site_map,
)
from gwcv.report.drawing.figures import Plate, report_style
from gwcv.report.focus import Focus
from gwcv.report.formatting import Heading, Table
from gwcv.report.sections import (
    answer,
    checks,
    choice,
    drying,
    forecasts,
    method,
    scores,
    setup,
    sloppiness,
)
from gwcv.report.sections.first_page import first_page
from gwcv.report.spotlight import Spotlight
from gwcv.report.units import in_users_units
from gwcv.results.reading import Results, read_results

# A part yields paragraphs, tables or figures, or nothing where it does not apply to the study.
_Blocks = Iterable[str | Heading | Table | Plate]


@dataclass(frozen=True)
class _Selective:
    """A part that draws only the selected wells and scenarios."""

    part: Callable[[Spotlight], _Blocks]


_Part = Callable[[Results], _Blocks] | _Selective

CHOICE: tuple[_Part, ...] = (
    choice.sentences,
    ladder.complexity,
    scores.candidates,
    choice.optimism,
    choice.forecast_method,
    scores.forecast_weights,
)
APPENDIX: dict[str, tuple[_Part, ...]] = {
    "Forecasts": (
        drying.dry_wells,
        drying.lost_pumping,
        setup.forecasts_by_candidate,
        forecasts.bands,
        forecasts.band_check,
        forecasts.answers,
        forecasts.by_candidate,
        forecasts.curves_note,
        setup.groups_shown,
        _Selective(curves.well_curves),
        _Selective(forecast_maps.chance_maps),
        _Selective(forecasts.scenarios),
    ),
    "Maps": (site_map.site_map, maps.conductivity_maps, _Selective(forecast_maps.value_maps)),
    "Checks": (
        checks.tally,
        checks.named_checks,
        checks.budgets,
        checks.hold_out,
        checks.model_runs,
        checks.program_check,
        checks.fit_endings,
    ),
    "More on the choice": (scores.dropped, scores.other_rules, ladder.regularisation_paths),
    "Folds": (method.scheme, curves.fold_spans, method.folds, ladder.iterations),
    "Fit statistics": (
        scores.statistics_by_variable,
        scores.candidate_errors,
        scores.statistics_by_well,
    ),
    "Residuals": (residuals.plots, residuals.residual_maps),
    "Sloppiness and data worth": (
        sloppiness.stiffness,
        identifiability.spectrum,
        identifiability.directions,
        sloppiness.parameters,
        sloppiness.correlations,
        identifiability.surface,
        sloppiness.unconstrained,
        sloppiness.worth,
        identifiability.worth_maps,
    ),
    "Method": (method.procedure, method.noise, scores.loss_shares, method.provenance),
}


@dataclass(frozen=True)
class Picture:
    """A figure that has been saved, in the form that the page embeds."""

    name: str
    caption: str
    svg_base64: str


def _saved(plate: Plate, folder: Path) -> Picture:
    """Save a figure as PNG and SVG, and return what the page needs of it."""
    svg = folder / f"{plate.name}.svg"
    plate.figure.savefig(folder / f"{plate.name}.png", pil_kwargs={"compress_level": 3})
    plate.figure.savefig(svg, metadata={"Date": None})
    return Picture(plate.name, plate.caption, base64.b64encode(svg.read_bytes()).decode())


def answer_in_words(results: Path) -> list[str]:
    """Return the first page's answer alone, from a results folder."""
    return answer.sentences(Focus(Spotlight(in_users_units(read_results(results)))))


def write_report(results: Path, into: Path, everything: bool = False) -> None:
    """Write report.html, figures/ and tables/ into a folder, from a results folder.

    Where wells or scenarios are many, only some get figures, unless `everything` is asked for.
    """
    found = in_users_units(read_results(results))
    figures, sheets = into / "figures", into / "tables"
    # These may have millions of rows, and categories are far quicker to search than text.
    for table in (found.scenarios, found.scenario_curves, found.candidate_scenarios):
        table[["scenario", "variable"]] = table[["scenario", "variable"]].astype("category")
    for folder in (figures, sheets):
        folder.mkdir(parents=True, exist_ok=True)

    spotlight = Spotlight(found, everything)

    def made(part: _Part) -> _Blocks:
        return part.part(spotlight) if isinstance(part, _Selective) else part(found)

    def saved(blocks: _Blocks) -> Iterator[str | Heading | Table | Picture]:
        # Each figure is saved as it is drawn, so that hundreds of panels are never held at once.
        for block in blocks:
            if isinstance(block, Table):
                block.save(sheets)
            yield _saved(block, figures) if isinstance(block, Plate) else block

    def section(parts: tuple[_Part, ...]) -> list[str | Heading | Table | Picture]:
        return list(saved(block for part in parts for block in made(part)))

    with report_style():
        first = first_page(Focus(spotlight))
        first_tables, first_figures = list(saved(first.tables)), list(saved(first.plates))
        chosen = section(CHOICE)
        appendix = {title: own for title, parts in APPENDIX.items() if (own := section(parts))}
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
        first=first,
        first_tables=first_tables,
        first_figures=first_figures,
        chosen=chosen,
        appendix=appendix,
    )
    (into / "report.html").write_text(page, "utf-8")
