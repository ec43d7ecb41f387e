"""The tables of wells that dry and of pumps that fall short."""

from collections.abc import Iterator
from typing import Any

from gwcv.report.formatting import Cell, Table, fixed, number, with_unit
from gwcv.report.timeline import Timeline
from gwcv.results.reading import Results

_WEIGHT_NOTE = (
    "Weight is the share of the forecast that is made up by the candidates in which it happens."
)


def _onset_cells(timeline: Timeline, row: Any) -> list[str]:
    """Return the period and time at which the drying begins, and its weight in the forecast."""
    return [fixed(row.period, "d"), timeline.band(row.start, row.end), fixed(row.weight, ".0%")]


def _scenario_label(row: Any) -> str:
    return f"{row.scenario if isinstance(row.scenario, str) else 'Base'}, {row.during}"


def dry_wells(results: Results) -> Iterator[Table]:
    if len(found := results.dry_wells):
        timeline, level = Timeline(results), with_unit(results, "Dry below", "length")
        yield Table(
            "dry-wells",
            "Wells that dry",
            ["Future", "Well", "Period", timeline.label, "Weight", level],
            [
                [
                    _scenario_label(row),
                    row.well,
                    *_onset_cells(timeline, row),
                    fixed(row.level, ",.2f"),
                ]
                for row in found.itertuples()
            ],
            "A well is dry when its cells are, or when the head is below its screen. The time is "
            f"that of the first step in which it is dry. {_WEIGHT_NOTE}",
            words=2,
        )


def lost_pumping(results: Results) -> Iterator[Table]:
    if not len(found := results.lost_pumping):
        return
    timeline, length = Timeline(results), results.summary["units"]["length"]
    unit = f" ({length}³)" if length else ""
    place = ("layer", "row", "column") if results.maps["structured"] else ("layer", "column")
    yield Table(
        "lost-pumping",
        "Pumped cells that dry or do not deliver their rate",
        [
            *("Future", "Layer, row, column" if len(place) == 3 else "Layer, cell", "Cause"),
            *("Period", timeline.label, "Weight", f"Asked{unit}", f"Not delivered{unit}"),
        ],
        [
            [
                _scenario_label(row),
                Cell(cell := ", ".join(str(getattr(row, part)) for part in place), cell),
                "dries" if row.dries else "rate cut",
                *_onset_cells(timeline, row),
                *map(number, (row.asked, row.undelivered)),
            ]
            for row in found.itertuples()
        ],
        f"The time is that of the first step in which it dries or falls short. {_WEIGHT_NOTE}",
        words=3,
    )
